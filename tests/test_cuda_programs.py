"""A GPU's programs, lowered for CUDA on any machine: their precision, memory and foreign calls."""

import math
import re

import jax
import numpy as np
import pytest
from families import CLASSICAL, NETWORKS, pretend_gpu

import tempered_jax as tj
from tempered_jax.measurement.draws import draw_batch
from tempered_jax.measurement.scoring import score
from tempered_jax.profiles.planning import unit_bytes
from tempered_jax.profiles.study import prepare
from tempered_jax.solvers import sgd_step

SEEDS, NOISE = 2, np.array([0, 0.3])
# At this size a whole Gram matrix would break the plan of a learner that promises to need none.
LARGE = {"eigenpro", "1-nn", "7-nn", "nadaraya-watson", "piecewise-linear"}
ON_THE_CARD = ("cu", "mhlo.", "stablehlo.", "AllocateBuffer")  # the first is cuSOLVER and cuBLAS
USES_FLOAT32 = {"eigenpro"}  # only to sort rows into batches


@pytest.fixture(autouse=True)
def on_a_gpu(monkeypatch):
    pretend_gpu(monkeypatch)


def for_cuda(function, *arguments):
    """`export` itself refuses a program with a callback to the host."""
    text = jax.export.export(jax.jit(function), platforms=["cuda"])(*arguments).mlir_module()
    targets = set(re.findall(r"custom_call @([\w.$]+)", text))
    assert not [name for name in targets if not name.startswith(ON_THE_CARD)]
    return text


def products(text, dtype):
    lines = re.findall(r"stablehlo\.(?:dot_general|convolution)\b.*", text)
    return [line for line in lines if re.search(rf": \(tensor<[\dx]*{dtype}>", line)]


def largest_array_bytes(text):
    arrays = set(re.findall(r"tensor<([\dx]+)x[a-z]+(\d+)>", text))
    return max(math.prod(map(int, shape.split("x"))) * int(bits) / 8 for shape, bits in arrays)


def test_the_checks_can_fail():
    x = np.ones((3, 5), np.float32)
    (product,) = products(for_cuda(lambda x: x @ x.T, x), "f32")
    assert "HIGHEST" not in product
    assert largest_array_bytes(for_cuda(lambda x: x.T @ x, x)) == 4 * 5 * 5
    with pytest.raises((NotImplementedError, ValueError), match=r"callback|lowering platform"):
        for_cuda(lambda x: jax.pure_callback(np.sin, x, x), x)


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("name", CLASSICAL)
def test_a_unit_keeps_its_precision_and_its_plan_and_stays_on_the_card(name, precision):
    features = 1 if name in ("piecewise-linear", "polynomial") else 37
    task = tj.tasks.cube(features, lambda x: x[:, 0], test_size=203)
    n = 50_021 if name in LARGE else 509
    study, _, job = prepare(CLASSICAL[name].learner(), task, [n], NOISE, SEEDS, 0)

    def unit(keys):
        batch, labels = draw_batch(task, keys, [n], NOISE)
        return score(*study.procedure.fit.many(batch), labels, 0, None)

    with jax.enable_x64(precision == "float64"):
        text = for_cuda(unit, study.keys(range(SEEDS)))
    narrow = products(text, "f32")
    assert not [line for line in narrow if "precision = [HIGHEST, HIGHEST]" not in line]
    assert not narrow or precision == "float32" or name in USES_FLOAT32
    assert largest_array_bytes(text) <= SEEDS * unit_bytes(study, job)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_training_step_is_narrow_and_can_be_made_deterministic(name, monkeypatch):
    x, texts = np.zeros((50, 6, 7, 3)), []

    def lower(trainer, *arrays):
        texts.append(for_cuda(lambda *own: sgd_step.descend(trainer, *own), *arrays))
        raise InterruptedError

    def many(keys):
        batch, _ = draw_batch(tj.tasks.from_arrays(x, np.arange(50)), keys, [16], NOISE)
        return NETWORKS[name].learner().fit.many(batch)

    monkeypatch.setattr("tempered_jax.solvers.sgd_loop.descend", lower)
    with jax.enable_x64(True), pytest.raises(InterruptedError):
        jax.eval_shape(many, jax.random.split(jax.random.key(0), SEEDS))
    (text,) = texts
    assert "f64>" not in text
    assert "select_and_scatter" not in text
    assert products(text, "bf16" if "bfloat16" in name else "f32")
    # A CPU's own gradient of a convolution would bring a loop for each layer.
    assert text.count("stablehlo.while") < 4

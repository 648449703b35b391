"""A folder resumes if its settings, its data and its replayed cells agree, and only then."""

import dataclasses
import functools
import json
import os
import subprocess
import sys
import threading

import jax
import numpy as np
import pytest
import xarray as xr
from long_runs import Diary, files_in, least_squares, noting, table

import tempered_jax as tj
from tempered_jax import kernels, procedures
from tempered_jax.profiles import replay
from tempered_jax.profiles.settings import settings_of
from tempered_jax.profiles.study import Grid, Study
from tempered_jax.profiles.units import UnitResult

IMPORTS = """
import dataclasses, datetime, enum, functools, pathlib, typing
import flax.linen as nn, jax, jax.numpy as jnp, numpy as np, pandas as pd, scipy.sparse
from sklearn import linear_model, model_selection, pipeline, preprocessing
import tempered_jax as tj
"""
# Code that defines `value`, with two ways to fill its gap that must be told apart.
DECLARED = {
    "set": ("value = {{'a', 'b', 'c', {}}}", "'d'", "'e'"),
    "dict": ("value = {{1: 2, 'a': {}}}", "1", "2"),
    "partial": ("value = functools.partial(np.round, decimals={})", "1", "2"),
    "array": ("value = np.zeros(5000)\nvalue[2500] = {}", "0", "1e-300"),
    "array shape": ("value = jnp.zeros({})", "(2, 3)", "(3, 2)"),
    "sparse": ("value = scipy.sparse.eye_array(9, k={})", "1", "2"),
    "key": ("value = jax.random.key({})", "0", "1"),
    "path": ("value = pathlib.Path({})", "'a'", "'b'"),
    "frame": ("value = pd.DataFrame(dict(a=[1.5, None], b=['x', {}]))", "'y'", "None"),
    "dates": ("value = pd.DataFrame([pd.Timestamp({}, 1, 1, tz='UTC')])", "2020", "2021"),
    "kernel": ("value = tj.kernels.{}", "laplace(1.0)", "gaussian(1.0)"),
    "ntk": ("value = tj.kernels.relu_ntk(weight_std={})", "1.1", "1.2"),
    "sphere target": ("value = tj.spectra.sphere_target([0, {}])", "1", "2"),
    "flax": ("value = nn.Sequential([nn.Dense(4), {}])", "nn.relu", "nn.gelu"),
    "own flax": ("class Net(nn.Module):\n k: int = 2\nvalue = Net({})", "1", "2"),
    "dataclass": ("@dataclasses.dataclass\nclass C:\n k: int\nvalue = C({})", "2", "3"),
    "named tuple": ("class C(typing.NamedTuple):\n k: int\nvalue = C({})", "1", "2"),
    "enum": ("class C(enum.Enum):\n A = 1\n B = 2\nvalue = C.{}", "A", "B"),
    "splitter": ("value = linear_model.RidgeCV(cv=model_selection.KFold({}))", "2", "3"),
    "pipeline": (
        "value = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge({}))",
        "1",
        "2",
    ),
}
GRID = {"sizes": [10, 20, 40], "noise": [0, 1], "progress": False}


def declared(source):
    namespace = {"__name__": "__main__"}
    exec(IMPORTS + source, namespace)
    procedure = procedures.Procedure("p", None, {"value": namespace["value"]})
    return settings_of(Study(procedure, table(), 0, {}, None))


def first_settings():
    return {name: declared(source.format(first)) for name, (source, first, _) in DECLARED.items()}


@pytest.mark.parametrize("name", DECLARED)
def test_equal_settings_are_recognised_and_a_change_is_seen(name):
    source, first, second = DECLARED[name]
    assert declared(source.format(first)) == declared(source.format(first))
    assert declared(source.format(first)) != declared(source.format(second))


def test_settings_are_the_same_in_another_process(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    script = (
        f"import json, runpy; names = runpy.run_path({__file__!r}); "
        "print(json.dumps(names['first_settings']()))"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", script])) == first_settings()


def assert_refused(out, before, after, message="has changed"):
    """Each of `before` and `after` runs a sweep with the keywords that it is given."""
    whole, files = before(seeds=2, out=out, **GRID), files_in(out)
    for run in (tj.noise_profile, tj.dry_run):
        with pytest.raises(ValueError, match=message):
            after(run, seeds=3, out=out, **GRID)
    assert files_in(out) == files
    xr.testing.assert_equal(tj.load_profile(out), whole)


def sweep_of(*arguments, **fixed):
    return lambda run=tj.noise_profile, **options: run(*arguments, **fixed, **options)


@pytest.mark.parametrize(
    "edit",
    [
        lambda n, scale: 1.001 * scale,
        lambda n, scale: 2 * scale if n == 20 else scale,
        lambda n, scale: 2 * scale if n == 40 else scale,
        lambda n, scale: 1 / 0,
    ],
    ids=["slight", "middle size", "largest size", "broken"],
)
def test_a_change_that_no_setting_shows_is_found(tmp_path, edit):
    def learner(change):
        return lambda key, x, y, x_test: change(len(x), 0.5) * least_squares(key, x, y, x_test)

    before, after = (sweep_of(learner(each), table()) for each in (lambda n, scale: scale, edit))
    assert_refused(tmp_path, before, after, "_risk was")


def test_a_changed_file_noise_model_metric_or_built_in_is_found(tmp_path, monkeypatch):
    def shift():
        return float((tmp_path / "shift").read_text())

    kernel = procedures.kernel_regression(lambda a, b: a @ b.T, ridge=lambda n: shift())
    cases = [
        sweep_of(lambda key, x, y, x_test: x_test[:, 1] + shift(), table()),
        sweep_of(least_squares, table(), noise_model=lambda key, y, level: y + shift()),
        sweep_of(least_squares, table(), metrics={"m": lambda y, predicted: shift()}),
        sweep_of(least_squares, tj.tasks.sphere(2, lambda x: shift() * x[:, 0])),
        sweep_of(kernel, table()),
    ]
    for place, sweep in enumerate(cases):

        def with_shift(value, *run, sweep=sweep, **options):
            (tmp_path / "shift").write_text(value)
            return sweep(*run, **options)

        runs = (functools.partial(with_shift, value) for value in ("2", "2.1"))
        assert_refused(tmp_path / str(place), *runs)


def test_a_change_is_found_where_only_the_clean_cells_were_saved(tmp_path):
    def learner(scale):
        def fit(key, x, y, x_test):
            assert scale != 1 or (y == x[:, 0]).all()
            return scale * least_squares(key, x, y, x_test)

        return fit

    assert_refused(tmp_path, sweep_of(learner(1), table()), sweep_of(learner(2), table()))


def test_what_changes_no_number_resumes(tmp_path):
    lock, calls = threading.Lock(), []

    def learner(key, x, y, x_test):
        with lock:
            calls.append(len(x))
            return eval("least_squares(key, x, y, x_test)"), {"calls": len(calls)}

    tj.noise_profile(learner, table(), seeds=1, out=tmp_path, **GRID)
    renamed = dataclasses.replace(table(), name="renamed")
    profile = tj.noise_profile(learner, renamed, seeds=2, out=tmp_path, **GRID)
    assert (len(calls), profile.attrs["task"]) == (12 + 3, "renamed")


@pytest.mark.parametrize(
    "learner",
    [
        procedures.kernel_regression(kernels.gaussian(8.0)),  # all but singular
        procedures.kernel_regression(kernels.laplace(), solver="eigenpro"),
        procedures.mlp(16, 2, batch_size=5, stop=procedures.AfterEpochs(20)),
        procedures.from_function(lambda key, x, y, q: jax.nn.softmax(q @ x.T) @ y, jit=True),
    ],
    ids=lambda learner: learner.name,
)
def test_batched_learners_resume_though_the_replay_is_batched_otherwise(tmp_path, learner):
    grid = {**GRID, "sizes": [40], "noise": [0, 0.5, 1], "seeds": 2, "out": tmp_path}
    first = tj.noise_profile(learner, table(), **grid)
    xr.testing.assert_identical(tj.noise_profile(learner, table(), **grid), first)


def test_a_learner_that_does_not_repeat_is_held_to_its_own_scatter(tmp_path):
    chance = np.random.default_rng(0)

    def learner(bias):
        return lambda key, x, y, x_test: x_test[:, 0] + bias + 0.01 * chance.standard_normal()

    for seeds in range(1, 12):
        tj.noise_profile(learner(1), table(), seeds=seeds, out=tmp_path / "same", **GRID)
    assert_refused(tmp_path / "other", *(sweep_of(learner(bias), table()) for bias in (1, 1.3)))


def test_the_replay_keeps_to_a_small_share_of_the_saved_work():
    def result(sizes, seconds):
        cells = {"status": np.full((2, len(sizes), 1), "ok")}
        return UnitResult(Grid((0, 1), sizes, (0,)), cells, seconds, "cpu", {})

    def replayed(results, shares_work):
        return [each.unit for each in replay.witnesses(results, shares_work)]

    apart = [result((10,), 20), result((20,), 200), result((40,), 4000)]
    assert replayed(apart, False) == [Grid((1,), (10,), (0,)), Grid((1,), (20,), (0,))]
    assert replayed([result((10, 40), 1)], True) == [Grid((1,), (10, 40), (0,))]
    assert replayed([result((10, 40), 900)], True) == [Grid((1,), (10,), (0,))]


def test_a_finished_folder_that_is_read_only_still_answers(tmp_path, monkeypatch):
    out, learner = tmp_path / "out", noting(Diary(tmp_path / "diary"))
    whole = tj.noise_profile(learner, table(), seeds=2, out=out, **GRID)
    (out / "profile.sweep/lock").unlink(missing_ok=True)
    times = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    xr.testing.assert_identical(tj.noise_profile(learner, table(), seeds=2, out=out, **GRID), whole)
    xr.testing.assert_identical(tj.load_profile(out), whole)
    with pytest.raises(ValueError, match="is read-only, and lacks"):
        tj.noise_profile(learner, table(), seeds=3, out=out, **GRID)
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == times


def test_a_refusal_quotes_the_measurement_that_changed(tmp_path):
    before, after = (
        sweep_of(least_squares, table(), metrics={"m": lambda y, predicted, x=x: x}) for x in (2, 3)
    )
    assert_refused(tmp_path, before, after, "test_m was 2 and is now 3")

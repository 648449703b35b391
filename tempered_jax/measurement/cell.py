"""The pure function at the centre."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray
from scipy import sparse

from .._checks import check_count, check_number, check_numbers
from .._precision import eager_float64, is_eager, is_traced
from ..procedures import Job, Procedure, Status, from_function
from ..procedures.functions import compiled
from ..solvers.status import in_full
from ..tasks import Draw, NoiseModel, Task
from .draws import draw_batch, with_arrays
from .host import call_on_host, fit_each
from .scoring import score

_log = logging.getLogger("tempered_jax")


class Cell(NamedTuple):
    """One fit's risks. They are NaN unless `status`, a `procedures.Status` code, has a value."""

    test_risk: Any
    train_risk: Any
    status: Any
    diagnostics: dict[str, Any]  # a profile's other variables, such as "realised_noise"


@eager_float64
def measure(
    procedure: Procedure | Callable[..., Any],
    task: Task,
    key: PRNGKeyArray,
    n: int,
    noise: Any = 0.0,
    *,
    noise_model: NoiseModel | None = None,
) -> Cell:
    """Draw `n` examples, add noise to their labels, fit, and score on clean test labels.

    It works under `jit`, `vmap` and `grad`: `n` is static, while `key`, `noise` and the learner's
    numeric settings may be traced. Code that JAX cannot trace is called back, and has no gradient.
    Seed i of `noise_profile(..., seed=s)` is this with the key `fold_in(key(s), i)`.
    """
    procedure = checked_procedure(procedure, task, noise_model)
    n = check_count("n", n)
    check_size("n", n, task)
    check_number("noise", noise)
    check_noise(noise, task, noise_model)
    try:
        return _measure(procedure, task, key, n, noise, noise_model)
    except Exception as error:
        # A plain fit may fail in any way on a tracer. A learner in JAX has real errors to show.
        is_plain = procedure.runs_on_host and not getattr(procedure.fit, "theory", None)
        if is_eager() or not (is_plain or isinstance(error, jax.errors.JAXTypeError)):
            raise

    def on_host(key: PRNGKeyArray, noise: float) -> Cell:
        try:
            check_noise(noise, task, noise_model)
        except ValueError:
            return Cell(np.nan, np.nan, Status.FAILED, dict.fromkeys(names, np.nan))
        cell = measure(procedure, task, key, n, noise, noise_model=noise_model)
        return cell._replace(diagnostics={name: cell.diagnostics[name] for name in names})

    names = ["constant_risk", "realised_noise"]
    names += ["score_variance", "score_signal", "score_misfit"] if task.n_classes else []
    return call_on_host(on_host, Cell(0.0, 0.0, 0, dict.fromkeys(names, 0.0)), key, noise * 1.0)


def _measure(
    procedure: Procedure, task: Task, key: Any, n: int, noise: Any, model: NoiseModel | None
) -> Cell:
    levels = (jnp if is_traced(noise) else np).asarray(noise, float)[None]
    batch, labels = draw_batch(task, key[None], [n], levels, model)
    drawn = Draw(batch.x[0], labels.clean[0], batch.x_test[0], labels.test[0])
    procedure = procedure.for_job(job_of(task, drawn, (n,), levels=1))
    fit: Any = procedure.fit
    if procedure.runs_on_host and is_eager():
        fits = fit_each(procedure, batch, batch.labels[0])
    else:
        batch = with_arrays(batch)
        (fits,) = (compiled(fit) if procedure.runs_on_host else fit).many(batch)
    if not is_eager():  # an eager call has refused all this
        is_valid = (noise >= 0) & ((noise <= 1) | (not task.n_classes or model is not None))
        if not procedure.runs_on_host:
            is_valid &= jnp.isfinite(batch.x).all() & jnp.isfinite(batch.x_test).all()
        fits = fits._replace(test=jnp.where(is_valid, fits.test, jnp.nan))

    values = {name: x[0, 0] for name, x in score(fits, labels, 0, task.n_classes).items()}
    status = values.pop("status")
    if is_eager() and (status := Status(status)) != Status.OK:
        reason = np.ravel(fits.diagnostics.get("reason", ""))[0]
        _log.warning("%s: %s", procedure.name, in_full(reason) or status.advice)
    return Cell(values.pop("test_risk"), values.pop("train_risk"), status, values)


def job_of(task: Task, drawn: Draw, sizes: tuple[int, ...], levels: int) -> Job:
    shapes = len(drawn.y_test), drawn.x.shape[1:], task.n_classes or 1
    kinds = sparse.issparse(drawn.x), task.labels, task.columns, drawn.x.dtype
    return Job(sizes, levels, *shapes, *kinds)


def checked_procedure(procedure: Any, task: Task, noise_model: NoiseModel | None) -> Procedure:
    procedure = procedure if isinstance(procedure, Procedure) else from_function(procedure)
    if not isinstance(task, Task):
        raise TypeError(
            f"task must come from tempered_jax.tasks, but is a {type(task).__name__}. "
            "Wrap arrays in tasks.from_arrays, and a sampling function in tasks.from_sampler."
        )
    if noise_model is not None and not callable(noise_model):
        raise TypeError("noise_model must be a function (key, y, level) -> noisy labels.")
    return procedure


def check_size(name: str, n: int, task: Task) -> None:
    if task.max_size is not None and n > task.max_size:
        raise ValueError(
            f"{name} goes up to {n}, but the task has only {task.max_size} training examples. "
            f"Use sizes of at most {task.max_size}."
        )


def check_noise(levels: Any, task: Task, noise_model: NoiseModel | None) -> None:
    check_numbers("noise", levels, at_least=0)
    is_share = task.n_classes and noise_model is None and not is_traced(levels)
    if is_share and (most := np.max(np.asarray(levels))) > 1:
        raise ValueError(
            f"noise is the share of labels changed, from 0 to 1, but got {most:g}. "
            "Write 20% as 0.2."
        )

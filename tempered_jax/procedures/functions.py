"""A user's own function as a procedure."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ..solvers.batch import Batch, Fits
from .contract import Batched, Fit, FitFunction, Procedure


def from_function(
    learner: Callable[..., Any], *, jit: bool = False, name: str | None = None
) -> Procedure:
    """A procedure from `learner(key, x, y, x_test)`. A sweep wraps a bare function this way itself.

    The function returns predictions, or `(predictions, diagnostics)` with a dict of scalars. A
    classifier gets one-hot labels, and returns a score a class or whole class numbers.

    Args:
        jit: For pure JAX functions. Compiles it once a size, vmapped over noise levels and seeds.
            Otherwise it is called once a cell with NumPy arrays, and may do anything.
    """
    if not callable(learner) or isinstance(learner, type):
        hint = " Wrap an estimator in procedures.from_sklearn." if hasattr(learner, "fit") else ""
        raise TypeError(
            f"A procedure must be a function (key, x, y, x_test) -> predictions, "
            f"not {learner!r}.{hint}"
        )

    def fit(key: PRNGKeyArray, x: Any, y: Any, x_test: Any) -> Fit:
        result = learner(key, x, y, x_test)
        paired = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
        predictions, diagnostics = result if paired else (result, {})
        return Fit(_as_scores(predictions, x_test.shape[0], y.shape[1:]), dict(diagnostics))

    name = name or getattr(learner, "__name__", type(learner).__name__)
    return Procedure(name, compiled(fit) if jit else fit, {"function": learner})


def compiled(fit: FitFunction) -> Batched:
    """A fit in pure JAX, vmapped over noise levels and seeds."""

    @jax.jit
    @jax.vmap
    def fit_size(batch: Batch) -> Fits:
        queries = jnp.concatenate([batch.x_test, batch.x])
        fits = jax.vmap(lambda y: fit(batch.keys, batch.x, y, queries))(batch.labels[0])
        test, train = jnp.split(fits.predictions, [len(batch.x_test)], axis=1)
        return Fits(test, train, fits.diagnostics)

    return Batched(lambda batch: [fit_size(part) for part in batch.by_size()])


def _as_scores(predictions: Any, rows: int, label_shape: tuple[int, ...]) -> Any:
    scores: Any = predictions if isinstance(predictions, jax.Array) else np.asarray(predictions)
    if scores.shape == (rows, *label_shape):
        return scores
    if not label_shape and scores.shape == (rows, 1):
        return scores[:, 0]
    if label_shape and scores.shape == (rows,) and scores.dtype.kind in "biu":
        one_hot = scores[:, None] == np.arange(label_shape[0])
        return jnp.where(one_hot.any(axis=1, keepdims=True), one_hot, jnp.nan)
    wanted = "a score a class, or an integer class," if label_shape else "one number"
    raise ValueError(
        f"The learner must return {wanted} for each row of x_test: shape {(rows, *label_shape)}, "
        f"not {scores.shape}."
    )

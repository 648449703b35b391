"""The one way in for code that JAX cannot trace: NumPy functions, estimators and tables."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from ..procedures import Batch, Fit, Fits, Procedure, Status
from ..solvers.status import Reason
from ..tasks.inputs import stacked


def call_on_host[R](function: Callable[..., R], like: R, key: PRNGKeyArray, *values: Any) -> R:
    """`function(key, *values)` from within a trace, for a result with the shapes of `like`."""
    like = jax.eval_shape(lambda: jax.tree.map(jax.numpy.asarray, like))
    is_typed = jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
    impl = jax.random.key_impl(key) if is_typed else None

    # As bytes, since the callback's thread may not share the caller's precision.
    def to_bytes(array: Any) -> jax.Array:
        return jax.numpy.ravel(array).view(np.uint8)

    def run(key_data: Any, *parts: Any) -> Any:
        numbers = (np.asarray(part).view(kind)[0] for part, kind in zip(parts, kinds, strict=True))
        with jax.core.eval_context():
            result = function(jax.random.wrap_key_data(key_data, impl=impl), *numbers)
        return jax.tree.map(lambda x, y: np.ravel(x).astype(y.dtype).view(np.uint8), result, like)

    kinds = [jax.numpy.result_type(value) for value in values]
    arguments = jax.random.key_data(key), *map(to_bytes, values)
    shapes = jax.eval_shape(lambda tree: jax.tree.map(to_bytes, tree), like)
    result = jax.pure_callback(run, shapes, *arguments, vmap_method="sequential")
    return jax.tree.map(lambda x, y: x.view(y.dtype).reshape(y.shape), result, like)


def fit_each(procedure: Procedure, batch: Batch, labels: np.ndarray) -> Fits:
    """The plain fit, once for each seed and noise level of one size's labels."""
    (seeds, levels, n), test_size = labels.shape[:3], batch.x_test[0].shape[0]
    predictions = np.empty((seeds, levels, test_size + n, *labels.shape[3:]))
    diagnostics: dict[str, np.ndarray] = {}
    for seed, level in np.ndindex(seeds, levels):
        # Copies, since a user's function may well change its arguments in place.
        x, y = batch.x[seed][:n].copy(), labels[seed, level].copy()
        fit = _guarded(procedure, batch.keys[seed], x, y, stacked(batch.x_test[seed], x))
        predictions[seed, level] = fit.predictions
        for name, value in fit.diagnostics.items():
            if np.ndim(value) or (name != "reason" and isinstance(value, str | None)):
                raise TypeError(f"The diagnostic {name!r} must be one number, not {value!r}.")
            blank = {"status": Status.OK, "reason": ""}.get(name, np.nan)
            diagnostics.setdefault(name, np.full((seeds, levels), blank, object))
            diagnostics[name][seed, level] = value if name == "reason" else float(value)
    return Fits(predictions[:, :, :test_size], predictions[:, :, test_size:], diagnostics)


def _guarded(procedure: Procedure, *arguments: Any) -> Fit:
    try:
        return procedure.fit(*arguments)
    except Exception as error:  # anyone's code may run here, and it costs this cell alone
        return Fit(np.nan, {"status": Status.FAILED, "reason": Reason.of(error)})

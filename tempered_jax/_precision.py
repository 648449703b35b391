"""Float64 for eager calls, and the caller's own precision under a JAX transformation."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import get_opaque_trace_state


def is_eager() -> bool:
    """Whether no `jit`, `vmap` or `grad` is tracing the caller."""
    current = get_opaque_trace_state()
    with jax.core.eval_context():
        return current == get_opaque_trace_state()


def array_module() -> Any:
    """NumPy, which compiles nothing, unless a trace needs `jax.numpy`."""
    return np if is_eager() else jnp


def widest_float() -> np.dtype:
    """What `float` means to JAX just now, for NumPy to follow."""
    return jax.dtypes.canonicalize_dtype(float)


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def without_gradient[R](tree: R) -> R:
    """`stop_gradient`, which would turn an eager call's NumPy arrays into JAX's."""
    return tree if is_eager() else jax.lax.stop_gradient(tree)


def fresh(tree: Any) -> Any:
    """New views of NumPy arrays. JAX keeps an array at the precision of the first trace it met."""
    return jax.tree.map(lambda leaf: leaf.view() if isinstance(leaf, np.ndarray) else leaf, tree)


def to_host[R](tree: R) -> R:
    """Turn JAX arrays into NumPy ones, which stay float64 when JAX's own setting is float32."""

    def convert(leaf: Any) -> Any:
        return np.asarray(leaf)[()] if isinstance(leaf, jax.Array) else leaf

    # Ctrl-C can end this wait, but not the one inside a conversion to NumPy.
    return jax.tree.map(convert, jax.block_until_ready(tree))


def eager_float64[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run an eager call with 64-bit types and return NumPy arrays; leave a traced call alone."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        if not is_eager():
            return function(*args, **kwargs)
        with jax.enable_x64(True):
            return to_host(function(*args, **kwargs))

    return wrapper

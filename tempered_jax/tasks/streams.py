"""Random numbers that are the same in either precision, traced or not, however many are drawn."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from .._precision import array_module, is_eager

_BLOCK = 4096


def uniforms(key: PRNGKeyArray, n: int) -> Any:
    """Two independent rows of n, uniform on [0, 1), in float32."""
    return _first(key, n)[:2]


def normals(key: PRNGKeyArray, n: int) -> Any:
    return _first(key, n)[2].astype(float)


def permutation(key: PRNGKeyArray, n: int) -> Any:
    return array_module().lexsort(uniforms(key, n))  # the second row breaks ties


def numpy_generator(key: PRNGKeyArray) -> np.random.Generator:
    """A NumPy generator decided by a JAX key, for code that runs on the host."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def _first(key: PRNGKeyArray, n: int) -> Any:
    if not is_eager():
        return _stream(key, 0, n)
    return np.hstack([_block(key, start) for start in range(0, max(n, 1), _BLOCK)])[:, :n]


def _stream(key: PRNGKeyArray, start: Any, length: int) -> Array:
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, start + jnp.arange(length))
    rows = jax.vmap(lambda key: jax.random.uniform(key, (3,), jnp.float32))(keys).T
    # The middle of each of float32's 2²³ steps, since the ends would give an infinite normal.
    return rows.at[2].set(np.float32(np.sqrt(2)) * jax.lax.erf_inv(2 * rows[2] - 1 + 2.0**-23))


# One quick compilation serves every size.
_block = jax.jit(
    functools.partial(_stream, length=_BLOCK),
    compiler_options={"xla_backend_optimization_level": 1},
)

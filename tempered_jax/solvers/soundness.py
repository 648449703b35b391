"""When a kernel fit is too close to round-off, or to doing nothing, to be taken at face value."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from ..kernels import Kernel

LARGEST_ROUND_OFF = 1e-2
"""The most that a solver's overestimate of its relative error may be."""

_SIMILARITY_ROWS = 64
_NEAR_IDENTITY = 0.02


def is_near_identity(kernel: Kernel, x: Array, sizes: Int[Any, " sizes"]) -> Bool[Array, " sizes"]:
    """Whether, on a few rows, the largest off-diagonal entry is a tiny share of K(x, x)."""
    rows = kernel(x[:_SIMILARITY_ROWS], x)
    others = jnp.where(jnp.eye(len(rows), len(x), dtype=bool), 0, jnp.abs(rows))
    in_size = jnp.arange(len(x)) < sizes[:, None]
    nearest = jnp.max(jnp.where(in_size, others[:, None], 0), axis=2) / jnp.diagonal(rows)[:, None]
    mean = jnp.mean(nearest, axis=0, where=jnp.arange(len(rows))[:, None] < sizes)
    return (sizes > 1) & (mean < _NEAR_IDENTITY)

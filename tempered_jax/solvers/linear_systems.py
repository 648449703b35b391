"""What the solvers of (K + ridge·I) α = y share: when to doubt α, and how to differentiate it."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, Int, PyTree
from scipy import linalg

from .._precision import array_module, is_eager
from .status import Status

LARGEST_ROUND_OFF = 1e-2
"""The most that a solver's overestimate of its relative error may be."""

SIMILARITY_ROWS = 64
_NEAR_IDENTITY = 0.02


def similarity_status(rows: Float[Array, "few n"], sizes: Int[Any, " sizes"]) -> Array:
    """NEAR_IDENTITY where the first rows of K have next to nothing off the diagonal, else OK."""
    xp, (few, n) = array_module(), rows.shape
    others = xp.where(np.eye(few, n, dtype=bool), 0, abs(rows))
    nearest = xp.where(np.arange(n) < sizes[:, None], others[:, None], 0).max(axis=2)
    nearest /= xp.diagonal(rows)[:, None]
    mean = xp.mean(nearest, axis=0, where=np.arange(few)[:, None] < sizes)
    return xp.where((sizes > 1) & (mean < _NEAR_IDENTITY), Status.NEAR_IDENTITY, Status.OK)


def substitute(lower: Float[Any, "n n"], right: Float[Any, "n columns"], trans: str = "N") -> Any:
    """L⁻¹ `right`, or with "T" L⁻ᵀ `right`. A zero on the diagonal gives no error."""
    if not is_eager():
        return solve_triangular(lower, right, trans, lower=True)
    trsm = linalg.get_blas_funcs("trsm", [lower])
    return trsm(1, lower.T, right, trans_a=trans == "N")  # BLAS is column-major


def differentiated_as(formula: Callable[..., PyTree], value: PyTree, *arguments: PyTree) -> PyTree:
    """`value`, with the derivatives of `formula(*arguments)`, which must equal it.

    A solver's own loops and factors have no derivatives, or NaN ones at repeated rows and at
    ridge 0. The formula runs only when the caller differentiates.
    """
    return value if is_eager() else _differentiated(formula, value, *arguments)


_differentiated = jax.custom_jvp(lambda formula, value, *_: value, nondiff_argnums=(0,))


@_differentiated.defjvp
def _by_formula(formula: Callable[..., PyTree], primals: Any, tangents: Any) -> PyTree:
    return _differentiated(formula, *primals), jax.jvp(formula, primals[1:], tangents[1:])[1]


def implicit_solve(
    multiply: Callable[[Array], Array], solve: Callable[[Array], Array], right: Array
) -> Array:
    """`solve(right)`, differentiated through the symmetric matrix of `multiply` alone."""
    return jax.lax.custom_linear_solve(multiply, right, lambda _, b: solve(b), symmetric=True)

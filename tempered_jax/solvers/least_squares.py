"""Least squares on inputs or random features, by QR: a Gram matrix would square the condition."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Float, PRNGKeyArray

from .._precision import array_module, is_eager, without_gradient
from .blocks import map_blocks
from .linear_systems import LARGEST_ROUND_OFF, differentiated_as, implicit_solve, substitute
from .smoothers import Problem, Smoothed
from .status import Status

_PROBES = 4
_GAP = 1e3  # how far above round-off the singular values must end, for the rank to be clear


@functools.partial(jax.jit, static_argnums=(1, 2))
def draw_waves(
    keys: PRNGKeyArray, p: int, dim: int
) -> tuple[Float[Array, "keys p dim"], Float[Array, "keys p"]]:
    """For each key, p frequencies and phases. A smaller p gives the first of them."""
    # Flat, since each further axis makes a draw several times slower to compile on a CPU.
    own = jax.vmap(jax.random.fold_in)(jnp.repeat(keys, p), jnp.tile(jnp.arange(p), len(keys)))
    # A key gives other numbers in float64, so they are drawn in float32 in either precision. Its
    # normals would round differently from one program to the next.
    steps = jax.vmap(lambda key: jax.random.uniform(key, (dim + 1,), jnp.float32))(own)
    uniform = (2 * steps.astype(float) - 1 + 2.0**-24).reshape(len(keys), p, -1)
    return 2 * jax.lax.erf_inv(uniform[..., 1:]), np.pi * uniform[..., 0]


def on_inputs(ridge: Array | None, problem: Problem) -> Smoothed:
    return _regress(lambda x: x, _of_any_rank, ridge, problem)


def on_cosines(bandwidth: Array, indices: Array, ridge: Array | None, problem: Problem) -> Smoothed:
    """Regress on as many of the problem's waves as there are `indices`."""
    frequencies, phases = (part[: len(indices)] for part in problem.draws)

    def cosines(x: Array) -> Array:
        angles = x @ frequencies.T / bandwidth + phases
        return math.sqrt(2 / len(phases)) * array_module().cos(angles)

    return _regress(cosines, least_squares, ridge, problem)


def on_relus(indices: Array, ridge: Array | None, problem: Problem) -> Smoothed:
    """Regress on units whose weights are the waves' frequencies, of variance 2."""
    weights = problem.draws[0][: len(indices)] / math.sqrt(len(indices))

    def relus(x: Array) -> Array:
        inputs = x @ weights.T
        return array_module().where(inputs <= 0, 0, inputs)

    return _regress(relus, _of_any_rank, ridge, problem)


@jax.default_matmul_precision("highest")
def _regress(
    features: Callable[[Array], Array], solve: Callable, ridge: Array | None, problem: Problem
) -> Smoothed:
    weights, status = solve(design := features(problem.x), ridge, problem)
    test = map_blocks(lambda queries: features(queries) @ weights, problem.x_test, len(weights))
    return Smoothed(test, design @ weights, status)


def _of_any_rank(design: Array, ridge: Array | None, problem: Problem) -> tuple[Array, Array]:
    """`least_squares`, or the slower pseudo-inverse where features depend on each other."""
    xp, penalty = array_module(), 0.0 if ridge is None else ridge

    def by_svd() -> tuple[Array, Array]:
        left, values, right = xp.linalg.svd(design, full_matrices=False)
        floor = np.finfo(values.dtype).eps * max(design.shape) ** 0.5 * values[0]
        kept, squares = values > floor, values**2 + penalty
        gains = kept * values / xp.where(kept, squares, 1)
        is_clear = xp.all(~kept | (squares > (_GAP * floor) ** 2))
        weights = right.T @ (gains[:, None] * (left.T @ problem.y))
        return weights, xp.where(is_clear, Status.OK, Status.SINGULAR)

    solved = least_squares(design, ridge, problem)
    if is_eager():
        return solved if solved[1] == Status.OK else by_svd()
    return jax.lax.cond(solved[1] == Status.OK, lambda: solved, by_svd)


def least_squares(
    design: Float[Array, "n p"], ridge: Array | None, problem: Problem
) -> tuple[Float[Array, "p columns"], Array]:
    """The weights of least norm, and a status. A ridge of None is 0, in a smaller matrix."""
    xp, (n, p), penalty = array_module(), design.shape, 0.0 if ridge is None else ridge

    def stacked(tall: Array, diagonal: Array) -> Array:
        if ridge is not None:
            tall = xp.vstack([tall, xp.diag(diagonal**0.5)], dtype=tall.dtype)
        return without_gradient(tall)

    if p < n:
        tall = stacked(design, xp.full(p, penalty))
        y = xp.pad(without_gradient(problem.y), ((0, len(tall) - n), (0, 0)))
        # Factoring the labels along with the features gives Qᵀy without forming Q.
        both = xp.linalg.qr(xp.hstack([tall, y]), mode="r")
        factor, weights = both[:p, :p], substitute(both[:p, :p].T, both[:p, p:], "T")
        weights = differentiated_as(_primal, weights, factor, design, penalty, problem.y)
    else:
        # With the repeats last, the leading block of the factor is that of the distinct rows.
        order = xp.argsort(problem.counts == 0, stable=True)
        counts = problem.counts[order]
        rows, y = (xp.where(counts[:, None] > 0, a[order], 0) for a in (design, problem.merged))
        diagonal = penalty / xp.maximum(counts, 1)  # c equal rows share one ridge
        basis, factor = xp.linalg.qr(stacked(rows.T, diagonal))
        factor = xp.where(counts > 0, factor, xp.eye(n, dtype=factor.dtype))
        weights = basis[:p] @ substitute(factor.T, without_gradient(y))
        weights = differentiated_as(_dual, weights, factor, rows, diagonal[:, None], y)

    # ε · |R| · |R⁻¹|, in Frobenius norms, overestimates the relative error of the predictions.
    probes = np.random.default_rng(0).standard_normal((len(factor), _PROBES))
    inverse_norm = xp.linalg.norm(substitute(factor.T, probes, "T")) / np.sqrt(_PROBES)
    round_off = np.finfo(factor.dtype).eps * xp.linalg.norm(factor) * inverse_norm
    return weights, xp.where(round_off < LARGEST_ROUND_OFF, Status.OK, Status.SINGULAR)


@jax.default_matmul_precision("highest")
def _primal(factor: Array, design: Array, ridge: Array, y: Array) -> Array:
    return _normal_solve(factor, design, ridge, design.T @ y)


@jax.default_matmul_precision("highest")
def _dual(factor: Array, design: Array, ridge: Array, y: Array) -> Array:
    return design.T @ _normal_solve(factor, design.T, ridge, y)


def _normal_solve(factor: Array, tall: Array, ridge: Array, right: Array) -> Array:
    return implicit_solve(
        lambda w: tall.T @ (tall @ w) + ridge * w, lambda b: cho_solve((factor, False), b), right
    )

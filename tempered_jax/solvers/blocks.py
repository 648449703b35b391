"""Work on many query points a block at a time, so that memory does not grow with their number."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree
from scipy import linalg

from .._cores import map_in_threads, serial_blas
from .._devices import on_cpu, usable_devices
from .._precision import is_eager, to_host
from ..kernels.kernel import Kernel, evaluate, is_quicker_in_numpy

BLOCK_ENTRIES = 2**22
_FEWEST_ROWS = 256  # below this a matrix product waits on memory
_TILE = 256


def over_seeds(
    shared: int, **options: Any
) -> Callable[[Callable[..., PyTree]], Callable[..., PyTree]]:
    """Map over the leading axis of all but the first `shared` arguments: `jit` of `vmap`, on a GPU.

    A CPU loops instead. There, vmap makes every `cond` run both branches, and `top_k` a full sort.
    The function is written in `array_module`, so an eager call's NumPy arrays go through it
    uncompiled: LAPACK is quicker than XLA, and needs no wait. `options` are for `jit`.
    """

    def decorate(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
        @jax.jit(**options)
        @functools.wraps(function)
        def compiled(*arguments: PyTree) -> PyTree:
            one_seed, own = functools.partial(function, *arguments[:shared]), arguments[shared:]
            if len(jax.tree.leaves(own)[0]) > 1:
                if on_cpu() and len(usable_devices()) == 1:
                    return jax.lax.map(lambda parts: one_seed(*parts), own)
                return jax.vmap(one_seed)(*own)
            result = one_seed(*jax.tree.map(lambda part: part[0], own))
            return jax.tree.map(lambda part: jnp.asarray(part)[None], result)

        @functools.wraps(function)
        @np.errstate(all="ignore")  # as in XLA
        def call(*arguments: PyTree) -> PyTree:
            own, layout = jax.tree.flatten(arguments[shared:])
            if not (isinstance(own[0], np.ndarray) and is_eager() and on_cpu()):
                return compiled(*arguments)
            seeds = (jax.tree.unflatten(layout, seed) for seed in zip(*to_host(own), strict=True))
            common = to_host(arguments[:shared])
            results = [function(*common, *seed) for seed in seeds]
            if len(results) == 1:  # as large jobs are, and stacking would copy
                return jax.tree.map(lambda part: np.asarray(part)[None], results[0])
            return jax.tree.map(lambda *parts: np.stack(parts), *results)

        return call

    return decorate


def map_blocks(function: Callable[[Any], PyTree], queries: Any, n: int) -> PyTree:
    """`function(queries)`, for a row-wise function that compares each query with `n` points."""
    blocks = math.ceil(len(queries) / max(BLOCK_ENTRIES // n, _FEWEST_ROWS))
    if blocks <= 1:
        return function(queries)
    if is_eager():
        results = map(function, np.array_split(queries, blocks))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *results)
    rows = math.ceil(len(queries) / blocks)
    padded = jnp.concatenate([queries, queries[: blocks * rows - len(queries)]])
    results = jax.lax.map(function, padded.reshape(blocks, rows, *queries.shape[1:]))
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:])[: len(queries)], results)


def block_bytes(queries: int, n: int) -> float:
    """The size of one block of float64 values, one for each query and point."""
    return 8 * min(queries * n, max(BLOCK_ENTRIES, _FEWEST_ROWS * n))


def gram(kernel: Kernel, x: Any, others: Any = None) -> Any:
    """K(x, others), or K(x, x), whose upper triangle may be left unset beyond the first columns.

    Eagerly it is made of tiles of one size, so that a new n compiles nothing.
    """
    if not is_eager():
        return kernel(x, x if others is None else others)
    columns, in_numpy = x if others is None else others, is_quicker_in_numpy(kernel, x)
    matrix, side = np.empty((len(x), len(columns)), x.dtype), _TILE * (1 + in_numpy)

    @np.errstate(all="ignore")  # which each thread keeps for itself
    def fill(corner: tuple[int, int]) -> None:
        i, j = (slice(start, start + side) for start in corner)
        if in_numpy:
            matrix[i, j] = kernel.gram(x[i], columns[j], **kernel.params)
        else:
            a, b = (part.take(np.arange(side), 0, mode="wrap") for part in (x[i], columns[j]))
            matrix[i, j] = np.asarray(evaluate(kernel, a, b))[: len(x[i]), : len(columns[j])]

    corners = itertools.product(*(range(0, length, side) for length in matrix.shape))
    first, *rest = ((i, j) for i, j in corners if others is not None or j <= i)
    with serial_blas():
        fill(first)  # alone, or every thread would compile
        list((map_in_threads if len(rest) > 1 else map)(fill, rest))
    return matrix


def kernel_product(
    kernel: Kernel, queries: Array, x: Array, weights: Float[Array, "n columns"]
) -> Float[Any, "queries columns"]:
    """K(queries, x) @ weights."""
    if not is_eager():
        product = functools.partial(jnp.matmul, precision="highest")
        return map_blocks(lambda block: product(kernel(block, x), weights), queries, len(x))
    gemm, rows = linalg.get_blas_funcs("gemm", [x]), 8 * _TILE  # NumPy's BLAS is another
    blocks = np.split(queries.astype(x.dtype), range(rows, len(queries), rows))
    return np.vstack([gemm(1, weights.T, gram(kernel, block, x).T).T for block in blocks])

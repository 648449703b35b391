"""Work on many query points a block at a time, so that memory does not grow with their number."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from ..kernels import Kernel

BLOCK_ENTRIES = 2**22
_FEWEST_ROWS = 256  # below this a matrix product waits on memory


def over_seeds(shared: int) -> Callable[[Callable[..., PyTree]], Callable[..., PyTree]]:
    """Map over the leading axis of all but the first `shared` arguments: `jax.vmap`, on a GPU.

    A CPU loops instead. There, vmap makes every `cond` run both branches, and `top_k` a full sort.
    """

    def decorate(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
        @functools.wraps(function)
        def mapped(*arguments: PyTree) -> PyTree:
            one_seed, own = functools.partial(function, *arguments[:shared]), arguments[shared:]
            if len(jax.tree.leaves(own)[0]) > 1:
                if jax.default_backend() == "cpu" and jax.local_device_count() == 1:
                    return jax.lax.map(lambda parts: one_seed(*parts), own)
                return jax.vmap(one_seed)(*own)
            result = one_seed(*jax.tree.map(lambda part: part[0], own))
            return jax.tree.map(lambda part: jnp.asarray(part)[None], result)

        return mapped

    return decorate


def map_blocks(function: Callable[[Array], PyTree], queries: Array, n: int) -> PyTree:
    """`function(queries)`, for a row-wise function that compares each query with `n` points."""
    blocks = math.ceil(len(queries) / max(BLOCK_ENTRIES // n, _FEWEST_ROWS))
    if blocks <= 1:
        return function(queries)
    rows = math.ceil(len(queries) / blocks)
    padded = jnp.concatenate([queries, queries[: blocks * rows - len(queries)]])
    results = jax.lax.map(function, padded.reshape(blocks, rows, *queries.shape[1:]))
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:])[: len(queries)], results)


def block_bytes(queries: int, n: int) -> float:
    """The size of one block of float64 values, one for each query and point."""
    return 8 * min(queries * n, max(BLOCK_ENTRIES, _FEWEST_ROWS * n))


def kernel_product(
    kernel: Kernel, queries: Array, x: Array, weights: Float[Array, "n columns"]
) -> Float[Array, "queries columns"]:
    """K(queries, x) @ weights."""

    def product(block: Array) -> Array:
        return jnp.matmul(kernel(block, x), weights, precision="highest")

    return map_blocks(product, queries, len(x))

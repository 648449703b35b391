"""One pair of pure functions for a network, whichever library defines it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from ...kernels.distances import as_rows
from ...kernels.neural import relu_mlp
from ...solvers.sgd_step import Model

# The usual names of the argument that tells a Linen module its mode, and their values in training.
_TRAINING_FLAGS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


def from_linen(module: nn.Module) -> Model:
    flags = _TRAINING_FLAGS.keys() & inspect.signature(module.__call__).parameters.keys()

    def mode(train: bool) -> dict[str, Any]:
        return {flag: _TRAINING_FLAGS[flag] == train for flag in flags}

    def init(key: PRNGKeyArray, x: Array) -> tuple[PyTree, PyTree]:
        variables = dict(module.init(key, x, **mode(True)))
        if "params" not in variables:
            raise ValueError(f"module has no parameters to train: {type(module).__name__}.")
        return variables.pop("params"), variables

    def apply(
        params: PyTree, buffers: PyTree, x: Array, key: PRNGKeyArray, train: bool
    ) -> tuple[Array, PyTree]:
        variables = {"params": params, **buffers}
        # Flax derives every other stream of keys, such as dropout's, from this one.
        outputs, changed = module.apply(
            variables, x, rngs={"params": key}, mutable=list(buffers), **mode(train)
        )
        return outputs, dict(changed)

    return Model(init, apply)


def from_nnx(build: Callable[[Any], Any]) -> Model:
    # NNX uses JAX's internals and can lag a release behind, which must not break the other models.
    from flax import nnx

    if isinstance(build, nnx.Module):
        raise TypeError(
            "Each run needs new weights, so pass a function that builds the NNX module: "
            f"from_flax(lambda rngs: {type(build).__name__}(..., rngs=rngs))."
        )

    def split(module: nnx.Module) -> tuple[PyTree, PyTree]:
        params, _, buffers = nnx.state(module, nnx.Param, nnx.RngState, ...)
        return nnx.to_pure_dict(params), nnx.to_pure_dict(buffers)

    def init(key: PRNGKeyArray, x: Array) -> tuple[PyTree, PyTree]:
        module = build(nnx.Rngs(key))
        if not isinstance(module, nnx.Module):
            raise TypeError(f"module(rngs) must return an nnx.Module, not {module!r}.")
        return split(module)

    def apply(
        params: PyTree, buffers: PyTree, x: Array, key: PRNGKeyArray, train: bool
    ) -> tuple[Array, PyTree]:
        # Building it anew gives it fresh keys for dropout. XLA drops the unused initial weights.
        module = build(nnx.Rngs(key))
        nnx.update(module, params, buffers)
        (module.train if train else module.eval)()
        return module(x), split(module)[1]  # type: ignore[operator]

    return Model(init, apply)


@functools.cache  # the same functions each time, so that `jit` reuses its compilations
def built_in(architecture: type[nn.Module], *settings: object) -> Model:
    return from_linen(architecture(*settings))._replace(is_built_in=True)


@functools.cache
def centred_stax_mlp(width: int, depth: int, outputs: int) -> Model:
    init_fn, apply_fn, _ = relu_mlp(depth, width, outputs)

    def init(key: PRNGKeyArray, x: Array) -> tuple[PyTree, PyTree]:
        params = init_fn(key, as_rows(x).shape)[1]
        return params, params

    def apply(
        params: PyTree, initial: PyTree, x: Array, key: PRNGKeyArray, train: bool
    ) -> tuple[Array, PyTree]:
        x = as_rows(x).astype(jnp.float32)
        return apply_fn(params, x) - apply_fn(initial, x), initial

    return Model(init, apply)

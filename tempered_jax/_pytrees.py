"""Dataclasses that pass through JAX's transformations."""

import dataclasses
from typing import Any

import jax


def pytree[T](cls: type[T]) -> type[T]:
    """Register a dataclass, whose fields are leaves unless their metadata says `static`.

    With `jax.tree_util.register_dataclass`, two classes with like fields have equal structures,
    so `jit` now and then answers for one with the program that it compiled for the other.
    """
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    static = [field.name for field in fields if field.metadata.get("static")]
    leaves = [field.name for field in fields if field.name not in static]

    def flatten(node: T) -> tuple[list[Any], tuple[Any, ...]]:
        children = [(jax.tree_util.GetAttrKey(name), getattr(node, name)) for name in leaves]
        return children, tuple(getattr(node, name) for name in static)

    def unflatten(settings: tuple[Any, ...], children: Any) -> T:
        return cls(**dict(zip(static + leaves, (*settings, *children), strict=True)))

    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
    return cls

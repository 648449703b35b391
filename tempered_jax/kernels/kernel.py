"""The kernel record, and kernels made from a user's own function."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._checks import BySize, at_size, check_number
from .._precision import eager_float64
from .._pytrees import pytree
from .distances import as_rows, inner_products

type GramFunction = Callable[[Array, Array], Array]


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class Kernel:
    """`gram(x1, x2, **params)` with a name.

    A kernel is a pytree whose leaves are its parameters, so a new bandwidth compiles nothing and
    can be differentiated. Parameters are positive numbers, functions of n, or other kernels.
    """

    name: str = dataclasses.field(metadata={"static": True})
    gram: Callable[..., Array] = dataclasses.field(metadata={"static": True})
    params: dict[str, Any] = dataclasses.field(default_factory=dict)

    @eager_float64
    def __call__(self, x1: ArrayLike, x2: ArrayLike) -> Float[Array, "n1 n2"]:
        if self.varies_with_size:
            raise ValueError(f"{self} has a setting that depends on n: call kernel.at(n)(x1, x2).")
        return _evaluate(self, jnp.asarray(x1, float), jnp.asarray(x2, float))

    @property
    def varies_with_size(self) -> bool:
        return any(map(callable, jax.tree.leaves(self)))

    def at(self, n: int) -> "Kernel":
        """The kernel used for `n` training examples."""

        def resolve(path: jax.tree_util.KeyPath, setting: Any) -> Any:
            return _positive(f"{path[-1].key} at n = {n}", at_size(setting, n))

        return jax.tree.map_with_path(resolve, self)

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            if isinstance(value, float):
                return f"{value:.4g}"
            return "f(n)" if callable(value) and not isinstance(value, Kernel) else str(value)

        settings = ", ".join(f"{name}={show(value)}" for name, value in self.params.items())
        return f"{self.name}({settings})" if settings else self.name


def positive_settings(**settings: BySize[float]) -> dict[str, BySize[float]]:
    """A kernel's parameters, checked now unless they are functions of n."""
    return {
        name: value if callable(value) else _positive(name, value)
        for name, value in settings.items()
    }


def _positive(name: str, value: Any) -> Any:
    check_number(name, value, above=0)
    # JAX holds an array to the precision of the first trace that met it, but not a Python number.
    is_scalar = isinstance(value, np.ndarray) and value.ndim == 0
    return value.item() if is_scalar else value


@jax.jit
def _evaluate(kernel: Kernel, x1: Array, x2: Array) -> Array:
    if as_rows(x1).shape[1] != as_rows(x2).shape[1]:
        raise ValueError(f"x1 and x2 need the same features, but have {x1.shape} and {x2.shape}.")
    try:
        # Recent GPUs would otherwise round float32 products to ten bits.
        with jax.default_matmul_precision("highest"):
            gram = kernel.gram(x1, x2, **kernel.params)
    except jax.errors.JAXTypeError as error:
        raise TypeError(
            f"JAX cannot trace the kernel {kernel}. Write it with jax.numpy, not NumPy or SciPy."
        ) from error
    if getattr(gram, "shape", None) != (len(x1), len(x2)):
        raise TypeError(
            f"The kernel {kernel} must return a {len(x1)}×{len(x2)} Gram matrix for these inputs. "
            "Wrap a neural-tangents kernel_fn in kernels.from_neural_tangents."
        )
    return gram


def as_kernel(kernel: Kernel | GramFunction) -> Kernel:
    """Accept a `Kernel`, or any JAX function from two sets of inputs to their Gram matrix."""
    if isinstance(kernel, Kernel):
        return kernel
    if not callable(kernel):
        raise TypeError(f"kernel must be a function such as kernels.laplace(), not {kernel!r}.")
    return Kernel(getattr(kernel, "__name__", type(kernel).__name__), kernel)


def dot_product(profile: Callable[[Array], Array]) -> Kernel:
    """The kernel `profile(x · y)`, for an elementwise JAX function `profile`."""

    def gram(x1: Array, x2: Array) -> Array:
        return profile(inner_products(x1, x2))

    return Kernel("dot_product", gram)

"""The kernel record, the kernels in closed form, and those made from a user's own function."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from scipy.spatial.distance import pdist

from .._checks import BySize, at_size, check_finite, check_number
from .._precision import eager_float64
from .._pytrees import pytree
from .distances import DIRECT_FEATURES, as_rows, distances, inner_products, squared_distances

type GramFunction = Callable[[Array, Array], Array]

_BANDWIDTH_SAMPLE = 1000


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
        return evaluate(self, jnp.asarray(x1, float), jnp.asarray(x2, float))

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


def _positive_settings(**settings: BySize[float]) -> dict[str, BySize[float]]:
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
def evaluate(kernel: Kernel, x1: Array, x2: Array) -> Array:
    """The Gram matrix in the type of the inputs, whereas `kernel(x1, x2)` is in the widest."""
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
    return gram.astype(x1.dtype)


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


def linear() -> Kernel:
    """x · y, which makes kernel regression minimum-norm linear regression, with no intercept.

    With more examples than features the Gram matrix is singular. Give it a ridge, or use
    `procedures.least_squares`.
    """
    return Kernel("linear", inner_products)


def arc_cosine() -> Kernel:
    """|x| |y| (sin θ + (π − θ) cos θ) / π: the limit of `procedures.relu_features`."""
    return Kernel("arc_cosine", _arc_cosine)


def gaussian(bandwidth: BySize[float] = 1.0) -> Kernel:
    """exp(−|x − y|² / w²). Without a ridge it overfits catastrophically."""
    return Kernel("gaussian", _gaussian, _positive_settings(bandwidth=bandwidth))


def laplace(bandwidth: BySize[float] = 1.0) -> Kernel:
    """exp(−|x − y| / w), with the Euclidean norm. Without a ridge it is tempered."""
    return Kernel("laplace", _laplace, _positive_settings(bandwidth=bandwidth))


def spiky_smooth(
    smooth: Kernel | GramFunction, spike_bandwidth: BySize[float], weight: BySize[float]
) -> Kernel:
    """smooth(x, y) + weight · exp(−|x − y| / spike_bandwidth), after Haas et al. (2023).

    Regression with it interpolates. Yet away from the training inputs, a spike far narrower than
    the gaps between them acts as a ridge of `weight`. So it is benign in fixed dimension d if the
    spike shrinks faster than the gaps: `spike_bandwidth=lambda n: n ** (-3 / d)`, say.
    """
    settings = _positive_settings(spike_bandwidth=spike_bandwidth, weight=weight)
    return Kernel("spiky_smooth", _spiky_smooth, {"smooth": as_kernel(smooth), **settings})


def median_distance(x: ArrayLike) -> float:
    """The median distance between distinct rows: a sound bandwidth for either kernel.

    It looks at up to 1,000 evenly spaced rows of `x`.
    """
    x = np.atleast_1d(np.asarray(x))
    check_finite("x", x)
    sample = x[np.linspace(0, len(x) - 1, min(len(x), _BANDWIDTH_SAMPLE)).astype(int)]
    apart = pdist(sample.reshape(len(sample), -1).astype(float))
    if not apart.any():
        raise ValueError("x needs at least two different rows for a bandwidth to be chosen.")
    return float(np.median(apart[apart > 0]))


def _arc_cosine(x1: Array, x2: Array) -> Array:
    lengths = jnp.outer(*(jnp.linalg.norm(as_rows(x), axis=1) for x in (x1, x2)))
    cosine = jnp.clip(inner_products(x1, x2) / jnp.where(lengths > 0, lengths, 1), -1, 1)
    angle = jnp.arccos(cosine)
    return lengths * (jnp.sin(angle) + (np.pi - angle) * cosine) / np.pi


def _gaussian(x1: Any, x2: Any, bandwidth: float) -> Any:
    xp = x1.__array_namespace__()
    return xp.exp(squared_distances(x1, x2) / -xp.square(xp.asarray(bandwidth, x1.dtype)))


def _laplace(x1: Any, x2: Any, bandwidth: float) -> Any:
    xp = x1.__array_namespace__()
    return xp.exp(distances(x1, x2) / -xp.asarray(bandwidth, x1.dtype))


def is_quicker_in_numpy(kernel: Kernel, x: Any) -> bool:
    """The radial kernels take NumPy's arrays too, and on wide rows they are mostly a product."""
    return kernel.gram in (_gaussian, _laplace) and as_rows(x).shape[1] > DIRECT_FEATURES


def _spiky_smooth(
    x1: Array, x2: Array, smooth: Kernel, spike_bandwidth: float, weight: float
) -> Array:
    return smooth(x1, x2) + weight * laplace(spike_bandwidth)(x1, x2)

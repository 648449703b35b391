"""The paper's networks, and anyone's Flax module, as procedures.

Each takes a `recipe`: a `Recipe`, or the name of one of the paper's. Further keywords change its
fields, as in `mlp(recipe="mnist", stop=AfterEpochs(1))`.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import optax

from ..._checks import BySize, at_size, check_choice, check_count, check_number, count_at
from ...kernels import neural_tangents_module
from ..contract import Procedure
from .architectures import MLP, VGG, VGG_STAGES, WideResNet
from .models import built_in, centred_stax_mlp, from_linen, from_nnx
from .network import Network
from .recipes import AfterEpochs, Recipe, as_recipe

_LARGEST_ADAM_RATE = 1e-2


def mlp(
    width: BySize[int] = 1024,
    depth: int = 3,
    *,
    recipe: Recipe | str | None = None,
    dtype: Any = "float32",
    **changes: Any,
) -> Procedure:
    """A ReLU network with `depth` hidden layers, trained to interpolation unless told otherwise.

    Interpolating, it is tempered. With `stop=CrossValidated()` it is close to benign.

    Args:
        recipe: The paper's are "mnist" and "sphere". Further keywords change the recipe's fields.
        dtype: "float32", or "bfloat16" for faster products on a GPU.
    """
    depth, dtype = check_count("depth", depth), _checked_dtype(dtype)
    if not callable(width):
        width = check_count("width", width)

    def width_at(n: int) -> int:
        return count_at("width", width, n)

    network = Network(
        lambda n, outputs: built_in(MLP, width_at(n), depth, outputs, dtype),
        as_recipe(recipe, changes),
        # Adam moves every weight by about the rate, so a layer's output moves by rate × width.
        adam_rate=lambda n: min(1 / width_at(n), _LARGEST_ADAM_RATE),
        scales_inputs=True,
    )
    settings = {"width": width, "depth": depth, "dtype": dtype}
    return network.as_procedure("mlp", settings | network.recipe.settings)


def wide_resnet(
    depth: int = 28,
    width: int = 10,
    *,
    recipe: Recipe | str | None = None,
    dtype: Any = "float32",
    **changes: Any,
) -> Procedure:
    """WRN-`depth`-`width` on images, trained to interpolation unless told otherwise.

    The paper's WRN-28-10 needs a GPU. On a CPU, try `wide_resnet(10, 1)`.

    Args:
        depth: 10, 16, 22, 28 and so on.
        recipe: The paper's are "cifar10", "cifar10-binary" and "svhn". Further keywords change the
            recipe's fields.
        dtype: "float32", or "bfloat16" for faster products on a GPU.
    """
    if (depth := check_count("depth", depth, at_least=10)) % 6 != 4:
        raise ValueError(f"depth must be one of 10, 16, 22, 28 and so on, but got {depth}.")
    return _convolutional(
        "wide_resnet", WideResNet, depth, width, dtype, as_recipe(recipe, changes)
    )


def vgg(
    depth: int = 19,
    width: int = 64,
    *,
    recipe: Recipe | str | None = None,
    dtype: Any = "float32",
    **changes: Any,
) -> Procedure:
    """VGG with batch norm on images, trained to interpolation unless told otherwise.

    The paper's VGG-19 needs a GPU. On a CPU, try `vgg(11, 16)`.

    Args:
        depth: 11, 13, 16 or 19.
        width: The channels of the first stage. Those of the last are eight times as many.
        recipe: The paper's is "cinic10". Further keywords change the recipe's fields.
        dtype: "float32", or "bfloat16" for faster products on a GPU.
    """
    if (depth := check_count("depth", depth)) not in VGG_STAGES:
        raise ValueError(f"depth must be 11, 13, 16 or 19, but got {depth}.")
    return _convolutional("vgg", VGG, depth, width, dtype, as_recipe(recipe, changes))


def from_flax(
    module: nn.Module | Callable[[Any], Any],
    optimiser: optax.GradientTransformation | str | None = None,
    *,
    recipe: Recipe | str | None = None,
    name: str | None = None,
    **changes: Any,
) -> Procedure:
    """Your own network, trained to interpolation unless told otherwise. It gets `x` as it is.

    It returns one number for regression, and a logit for each class, or one logit for two classes.

    Args:
        module: A Linen module, which is told its mode if `__call__` has an argument such as `train`
            or `deterministic`. Or a function from `nnx.Rngs` to a new NNX module.
        optimiser: Any Optax optimiser, in place of the recipe's. The schedule scales its updates.
        recipe: A `Recipe` or the name of one. Further keywords change its fields.
    """
    if isinstance(module, nn.Module):
        model = from_linen(module)
    elif callable(module) and not (isinstance(module, type) and issubclass(module, nn.Module)):
        model = from_nnx(module)
    else:
        raise TypeError(
            "module must be an instance of a Linen module, or a function from nnx.Rngs to an NNX "
            f"module, not {module!r}."
        )
    if optimiser is not None:
        changes["optimiser"] = optimiser
    network = Network(lambda n, outputs: model, as_recipe(recipe, changes))
    name = name or (type(module).__name__ if isinstance(module, nn.Module) else "nnx_module")
    procedure = network.as_procedure("from_flax", {"module": module} | network.recipe.settings)
    return dataclasses.replace(procedure, name=name)


def stax_mlp(
    width: int = 512, depth: int = 4, *, time: BySize[float] = 1000.0, learning_rate: float = 0.25
) -> Procedure:
    """Figure 8's ReLU network from neural-tangents' `stax`, under full-batch gradient descent.

    It descends half the mean squared error, and its initial function is subtracted from it. So as
    it widens it tends to `gradient_flow(kernels.relu_ntk(depth), time)`.

    Args:
        time: When it stops: the learning rate times the epochs, rounded up to a whole epoch.
        learning_rate: The default is stable for standardised features. On the unit sphere, 1 is.
    """
    width, depth = check_count("width", width), check_count("depth", depth)
    check_number("learning_rate", learning_rate, above=0)
    if not callable(time):
        check_number("time", time, above=0)
    neural_tangents_module("stax")  # if it is missing, say so now

    def stop(n: int) -> AfterEpochs:
        check_number(f"time at n = {n}", end := at_size(time, n), above=0)
        return AfterEpochs(max(1, math.ceil(round(end / learning_rate, 6))))

    recipe = Recipe("gd", learning_rate / 2, None, None, "squared", stop, standardise=False)
    network = Network(
        lambda n, outputs: centred_stax_mlp(width, depth, outputs),
        recipe,
        time_per_epoch=learning_rate,
    )
    settings = {"width": width, "depth": depth, "time": time, "learning_rate": learning_rate}
    return network.as_procedure("stax_mlp", settings)


def _convolutional(
    name: str, architecture: Any, depth: int, width: int, dtype: Any, recipe: Recipe
) -> Procedure:
    width, dtype = check_count("width", width), _checked_dtype(dtype)
    network = Network(
        lambda n, outputs: built_in(architecture, depth, width, outputs, dtype), recipe
    )
    settings = {"depth": depth, "width": width, "dtype": dtype}
    return network.as_procedure(name, settings | recipe.settings)


def _checked_dtype(dtype: Any) -> str:
    name = dtype if isinstance(dtype, str) else jnp.dtype(dtype).name
    check_choice("dtype", name, ["float32", "bfloat16"])
    return name

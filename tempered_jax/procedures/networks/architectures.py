"""The paper's three networks, in Flax. Weights are float32 whatever `dtype` computes in."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..._devices import accelerator_bytes
from .convolution import convolve

# The number of convolutions before each pooling, by depth (Simonyan and Zisserman, 2015).
VGG_STAGES = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class MLP(nn.Module):
    """`depth` hidden layers of `width` ReLU units."""

    width: int
    depth: int
    outputs: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Array) -> Float[Array, "batch outputs"]:
        x = x.reshape(len(x), -1)
        for _ in range(self.depth):
            x = nn.relu(_dense(x, self.width, self.dtype))
        return _dense(x, self.outputs, jnp.float32)


class WideResNet(nn.Module):
    """WRN-`depth`-`width` (Zagoruyko and Komodakis, 2016) after the code that the paper cites.

    That code strides in a block's second convolution. Striding in the first saves two fifths of the
    arithmetic at depth 10. Its convolutions have biases too, all of which batch norm cancels.
    """

    depth: int
    width: int
    outputs: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Float[Array, "batch outputs"]:
        conv = functools.partial(_conv, dtype=self.dtype, is_xavier=True)
        activate = functools.partial(_normalised_relu, train=train, dtype=self.dtype)
        x = conv(_as_images(x), 16)
        for stage in range(3):
            channels = 16 * self.width * 2**stage
            for block in range((self.depth - 4) // 6):
                stride = 2 if stage and not block else 1
                residual = conv(activate(conv(activate(x), channels, stride=stride)), channels)
                if stride > 1 or x.shape[-1] != channels:
                    x = conv(x, channels, size=1, stride=stride)
                x = x + residual
        return _dense(activate(x).mean(axis=(1, 2)), self.outputs, jnp.float32)


class VGG(nn.Module):
    """VGG with batch norm and one linear layer on top, as is usual for small images."""

    depth: int
    width: int
    outputs: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Float[Array, "batch outputs"]:
        x = _as_images(x)
        for stage, layers in enumerate(VGG_STAGES[self.depth]):
            for _ in range(layers):
                x = _conv(x, self.width * min(2**stage, 8), dtype=self.dtype)
                x = _normalised_relu(x, train, self.dtype)
            x = _halve(x)
        return _dense(x.mean(axis=(1, 2)), self.outputs, jnp.float32)


def _dense(x: Array, features: int, dtype: Any) -> Array:
    # PyTorch's initialisation, which the paper's learning rates were chosen for.
    uniform = _uniform(1 / math.sqrt(x.shape[-1]))
    return nn.Dense(features, dtype=dtype, kernel_init=uniform, bias_init=uniform)(x)


def _conv(
    x: Array, channels: int, *, dtype: Any, size: int = 3, stride: int = 1, is_xavier: bool = False
) -> Array:
    """With He's initialisation, or Xavier's with a gain of √2."""
    fan = size**2 * ((x.shape[-1] + channels) / 2 if is_xavier else x.shape[-1])
    return nn.Conv(
        channels,
        (size, size),
        stride,
        padding=size // 2,
        use_bias=False,
        dtype=dtype,
        kernel_init=_uniform(math.sqrt(6 / fan)),
        conv_general_dilated=None if accelerator_bytes() else convolve,
    )(x)


def _uniform(bound: float) -> Any:
    def draw(key: Array, shape: Any, dtype: Any = jnp.float32) -> Array:
        # On a CPU, a draw with four axes takes seven times as long to compile.
        return jax.random.uniform(key, (math.prod(shape),), dtype, -bound, bound).reshape(shape)

    return draw


def _normalised_relu(x: Array, train: bool, dtype: Any) -> Array:
    # With Flax's momentum of 0.99, the running statistics lag far behind a short run.
    return nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9, dtype=dtype)(x))


def _halve(x: Array) -> Array:
    """2×2 max pooling of values that are at least zero. Odd edges are kept."""
    x = jnp.pad(x, ((0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)))
    batch, height, width, channels = x.shape
    return x.reshape(batch, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))


def _as_images(x: Array) -> Float[Array, "batch height width channels"]:
    if x.ndim not in (3, 4):
        raise ValueError(
            "A convolutional network needs each row of x to be an image, (height, width) or "
            f"(height, width, channels), but it has shape {x.shape[1:]}. Reshape x, or use mlp."
        )
    return x if x.ndim == 4 else x[..., None]

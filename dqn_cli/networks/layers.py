"""Layers with float32 weights, whose products run in the dtype of their input."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.networks.convolution import patch_convolution, stock_convolution
from dqn_cli.networks.products import dense_product

Initializer = Callable[[Array, tuple[int, ...]], Array]


def _initializers(scheme: str, fan_in: int) -> tuple[Initializer, Initializer]:
    """Return the kernel's initializer and the bias's."""

    def uniform(key: Array, shape: tuple[int, ...]) -> Array:
        return jax.random.uniform(key, shape, minval=-1, maxval=1) / math.sqrt(fan_in)

    schemes: dict[str, tuple[Initializer, Initializer]] = {
        "uniform": (uniform, uniform),
        "lecun": (nn.initializers.normal(1 / math.sqrt(fan_in)), nn.initializers.zeros),
        "small_normal": (nn.initializers.normal(0.01), nn.initializers.constant(0.1)),
    }
    return schemes[scheme]


class Dense(nn.Module):
    features: int
    scheme: str

    @nn.compact
    def __call__(self, x: Array) -> Array:
        init_kernel, init_bias = _initializers(self.scheme, fan_in=x.shape[1])
        kernel = self.param("kernel", init_kernel, (x.shape[1], self.features))
        bias = self.param("bias", init_bias, (self.features,))
        return dense_product(x, kernel) + bias[None]


class Convolution(nn.Module):
    filters: int
    size: int
    stride: int
    scheme: str
    centered: bool = False  # Each filter sums to zero, so a flat background gives it no input.

    @nn.compact
    def __call__(self, x: Array, input_scale: float) -> Array:
        """Convolve `x * input_scale`. Scaling afterwards keeps bytes exact in bfloat16."""
        shape = (self.size, self.size, x.shape[3], self.filters)
        init_kernel, init_bias = _initializers(self.scheme, fan_in=math.prod(shape[:3]))
        kernel = self.param("kernel", init_kernel, shape)
        bias = self.param("bias", init_bias, (self.filters,))
        if self.centered:
            kernel = kernel - kernel.mean(axis=(0, 1, 2), keepdims=True)
        convolve = patch_convolution if jax.default_backend() == "cpu" else stock_convolution
        return convolve(x, kernel, self.stride) * input_scale + jnp.expand_dims(bias, (0, 1, 2))

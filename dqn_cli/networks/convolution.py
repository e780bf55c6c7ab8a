"""An unpadded convolution as matrix products, for the CPU.

XLA's own CPU convolution gains nothing from bfloat16, and its gradient is 10 to 20 times slower
inside a compiled loop than outside one. Its matrix product has neither fault.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dqn_cli.networks.products import product


def stock_convolution(x: Array, kernel: Array, stride: int) -> Array:
    """[batch, height, width, channels] with [size, size, channels, filters] -> float32."""
    layout = ("NHWC", "HWIO", "NHWC")
    y = lax.conv_general_dilated(
        x, kernel.astype(x.dtype), (stride, stride), "VALID", dimension_numbers=layout
    )
    return y.astype(jnp.float32)


def patch_convolution(x: Array, kernel: Array, stride: int) -> Array:
    """Compute `stock_convolution` by patches. The stride must divide the kernel's size.

    Folding each stride x stride block of pixels into the channels leaves a convolution of
    stride 1, whose patches are a few long runs of memory.
    """
    return _convolve(_fold_blocks(x, stride), _fold_blocks(kernel[None], stride)[0])


def _fold_blocks(x: Array, side: int) -> Array:
    """[n, height, width, channels, ...] -> [n, height / side, width / side, more channels, ...]."""
    n, rows, columns = len(x), x.shape[1] // side, x.shape[2] // side
    blocks = x[:, : rows * side, : columns * side].reshape(n, rows, side, columns, side, -1)
    return blocks.swapaxes(2, 3).reshape(n, rows, columns, -1, *x.shape[4:])


def _patches(x: Array, size: int) -> Array:
    """[batch, height, width, channels] -> a row of size * size * channels for every position."""
    batch, height, width, channels = x.shape
    corners = np.indices((batch, height - size + 1, width - size + 1), np.int32).reshape(3, -1)
    corners[2] *= channels
    patches = lax.gather(
        lax.optimization_barrier(x.reshape(batch, height, width * channels)),
        corners.T,
        lax.GatherDimensionNumbers(
            offset_dims=(1, 2), collapsed_slice_dims=(0,), start_index_map=(0, 1, 2)
        ),
        slice_sizes=(1, size, size * channels),
        mode="promise_in_bounds",
    )
    # A gather that is fused with a reshape copies single elements instead of runs.
    return lax.optimization_barrier(patches).reshape(len(patches), -1)


@jax.custom_vjp
def _convolve(x: Array, kernel: Array) -> Array:
    return _forward(x, kernel)[0]


def _forward(x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    size, filters = kernel.shape[0], kernel.shape[3]
    patches, rounded = _patches(x, size), kernel.astype(x.dtype)
    y = product(patches, rounded.reshape(-1, filters))
    return y.reshape(len(x), x.shape[1] - size + 1, -1, filters), (patches, rounded)


def _backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    patches, kernel = saved
    size, filters = kernel.shape[0], kernel.shape[3]
    dy = dy.astype(kernel.dtype)
    # The sum over all positions is one long, thin product. In parts, threads can share it.
    parts = math.gcd(len(dy), 8)
    shares = product(
        dy.reshape(parts, -1, filters).mT, patches.reshape(parts, -1, patches.shape[1])
    )
    dkernel = shares.sum(0).T.reshape(kernel.shape)
    margin = (size - 1, size - 1)
    padded = jnp.pad(dy, [(0, 0), margin, margin, (0, 0)])
    dx, _ = _forward(padded, kernel[::-1, ::-1].swapaxes(2, 3))
    return dx.astype(kernel.dtype), dkernel


_convolve.defvjp(_forward, _backward)

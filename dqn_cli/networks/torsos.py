"""From an observation to features. These functions add their layers to the calling module."""

import math
from functools import reduce
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.envs.observations import Observation
from dqn_cli.imports import import_object
from dqn_cli.networks.layers import Convolution
from dqn_cli.networks.settings import NetworkSettings


def torso(settings: NetworkSettings, observation: Observation, precision: str) -> Array:
    """Return [batch, features] float32."""
    image, vector, _ = observation
    image = None if image is None else jnp.moveaxis(image, 1, -1)
    if image is not None and settings.convolutional:
        convolve = _impala if settings.impala else _convolutions
        scale = _scale(image) * (settings.contrast_gain or 1)
        image = convolve(settings, image.astype(precision), scale)
    parts = [part * jnp.float32(_scale(part)) for part in (image, vector) if part is not None]
    if settings.module:
        parts = [import_object(settings.module)(**settings.kwargs, name="module")(*parts)]
    return jnp.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


def activate(settings: NetworkSettings, x: Array, name: str) -> Array:
    return nn.relu(nn.LayerNorm(name=f"norm_of_{name}")(x) if settings.layer_norm else x)


def _scale(x: Array) -> float:
    return 1 / 255 if x.dtype == jnp.uint8 else 1.0


def _convolutions(settings: NetworkSettings, x: Array, scale: float) -> Array:
    precision = x.dtype
    for i, shape in enumerate(settings.convolutions):
        centered, name = i == 0 and settings.contrast_gain is not None, f"convolution_{i}"
        plain, padded = not settings.layer_norm, settings.padding == "same"
        layer = Convolution(*shape, settings.init, centered, padded, rectified=plain, name=name)
        x, scale = layer(x.astype(precision), scale), 1.0
        x = x if plain else activate(settings, x, name)
    return x


def _impala(settings: NetworkSettings, x: Array, scale: float) -> Array:
    """Espeholt et al. (2018): each stage is a convolution, a pooling and two residual blocks."""
    precision = x.dtype

    def layer(channels: int, name: str, **options: Any) -> Convolution:
        return Convolution(channels, 3, 1, settings.init, padded=True, name=name, **options)

    for i, channels in enumerate(settings.impala):
        centered = i == 0 and settings.contrast_gain is not None
        x = layer(channels, f"stage_{i}", centered=centered)(x.astype(precision), scale)
        x, scale = max_pool(x), 1.0
        for block in range(2):
            change = x
            for name in (f"stage_{i}_block_{block}_{half}" for half in "ab"):
                change = activate(settings, change, name).astype(precision)
                change = layer(channels, name, spectral_norm=settings.spectral_norm)(change)
            x += change
    x = activate(settings, x, "impala")
    return adaptive_max_pool(x, settings.impala_pool) if settings.impala_pool else x


@jax.custom_vjp
def max_pool(x: Array) -> Array:
    """Windows of 3 x 3 at stride 2, with a margin of 1. XLA's own gradient is slow on a CPU."""
    return reduce(jnp.maximum, _windows(x))


def _windows(x: Array) -> list[Array]:
    padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=-jnp.inf)
    height, width = x.shape[1:3]
    return [padded[:, i : i + height : 2, j : j + width : 2] for i in range(3) for j in range(3)]


def _pool_forward(x: Array) -> tuple[Array, tuple[Array, Array]]:
    windows = _windows(x)
    y = reduce(jnp.maximum, windows)
    winner = jnp.zeros(y.shape, jnp.int8)
    for place, window in reversed(list(enumerate(windows))):  # The first of equals wins.
        winner = jnp.where(window == y, jnp.int8(place), winner)
    return y, (lax.optimization_barrier(winner), x[:0])  # The empty slice keeps only the shape.


def _pool_backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array]:
    """An even row of x lies in the middle of one window, and an odd row on the edges of two."""
    winner, like = saved
    batch, rows, columns, channels = dy.shape
    winner, dy = (jnp.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)]) for x in (winner, dy))
    sources = [(1, 0)], [(2, 0), (0, 1)]  # A place in a window, and how far on that window is.

    def share(i: int, down: int, j: int, right: int) -> Array:
        window = jnp.s_[:, down : down + rows, right : right + columns]
        return jnp.where(winner[window] == 3 * i + j, dy[window], 0)

    by_parity = [
        jnp.concatenate(
            [reduce(jnp.add, [share(*a, *b) for a in above for b in aside]) for aside in sources], 3
        )
        for above in sources
    ]
    dx = jnp.stack(by_parity, axis=2).reshape(batch, 2 * rows, 2 * columns, channels)
    return (dx[:, : like.shape[1], : like.shape[2]],)


max_pool.defvjp(_pool_forward, _pool_backward)


def adaptive_max_pool(x: Array, side: int) -> Array:
    """Cover each axis with `side` windows, which overlap where they do not divide it."""
    for axis in (1, 2):
        size = x.shape[axis]
        bounds = [(i * size // side, math.ceil((i + 1) * size / side)) for i in range(side)]
        x = jnp.stack([lax.slice_in_dim(x, *each, axis=axis).max(axis) for each in bounds], axis)
    return x

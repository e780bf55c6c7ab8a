"""Fixed features of a small vector, for values that are a weighted sum of them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from dqn_cli.networks.settings import TILINGS, NetworkSettings


def features(settings: NetworkSettings, x: Array) -> Array:
    """[batch, dimensions] in [-1, 1] -> [batch, features], of a length near 1."""
    size, unit = settings.feature_size, (jnp.clip(x, -1, 1) + 1) / 2
    if settings.features == "tiles":
        return _tiles(unit, size)
    grid = np.indices((size,) * x.shape[1]).reshape(x.shape[1], -1).astype(np.float32)
    if settings.features == "fourier":  # Konidaris et al. (2011), who damp high frequencies too.
        damping = 1 / np.maximum(np.linalg.norm(grid, axis=0, keepdims=True), 1)
        return jnp.cos(jnp.pi * unit @ grid) * (damping / np.linalg.norm(damping))
    # Gaussians one grid step apart, and about as wide. They sum to 1, and so average their weights.
    distances = ((unit[:, :, None] * (size - 1) - grid[None]) ** 2).sum(axis=1)
    return jax.nn.softmax(-distances)


def _tiles(unit: Array, size: int) -> Array:
    """Several grids, each shifted by odd multiples of a step (Sutton and Barto, section 9.5.4)."""
    dimensions = unit.shape[1]
    shifts = np.outer(np.arange(TILINGS), 2 * np.arange(dimensions) + 1) % TILINGS / TILINGS
    cells = jnp.floor(unit[:, None] * (size - 1) + shifts[None]).astype(jnp.int32)
    tiles = (cells * (size ** np.arange(dimensions))[None, None]).sum(axis=2)
    return jax.nn.one_hot(tiles, size**dimensions).reshape(len(unit), -1) / np.sqrt(TILINGS)

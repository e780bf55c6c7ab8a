"""Fixed features of a small vector, for values that are a weighted sum of them."""

from typing import Annotated, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.networks.scaling import Scaling
from dqn_cli.networks.torsos.base import OwnModule, Torso, flatten
from dqn_cli.parts import Key

TILINGS = 8
MAX_FEATURES = 100_000


class FixedFeatures(Torso):
    learns = False
    needs_bias = False  # One would also spread every update to distant states.

    scaling: Scaling  # type: ignore[assignment]
    basis: Annotated[Literal["none", "tiles", "fourier", "radial"], Key("network.features")] = (
        "none"
    )
    feature_size: Annotated[int, Field(ge=2)] = 9  # Along each dimension.

    @property
    def count(self) -> int:
        cells = int(self.feature_size**self.run.spaces.blank.vector.size)
        return cells * TILINGS if self.basis == "tiles" else cells

    def check(self) -> None:
        if self.basis == "none":
            raise UsageError("This needs network.features: tiles, fourier or radial.")
        if self.run.spaces.blank.image is not None or self.count > MAX_FEATURES:
            raise UsageError(
                f"network.features={self.basis} covers every combination of a few numbers, "
                f"and these observations would need over {MAX_FEATURES:,} features. Lower "
                "network.feature_size, or pass preset=fast."
            )

    def features(self, observation: Observation) -> Array:
        return fixed_features(observation.vector, self.basis, self.feature_size)


class ModuleOnFeatures(FixedFeatures, OwnModule):
    learns = True

    scaling: Scaling  # type: ignore[assignment]
    own_shape: ClassVar[bool] = False  # type: ignore[misc]

    def check(self) -> None:
        FixedFeatures.check(self)
        OwnModule.check(self)

    def features(self, observation: Observation) -> Array:
        return flatten(self.encode(None, super().features(observation)))


def fixed_features(x: Array, basis: str, size: int) -> Array:
    """[batch, dimensions] in [-1, 1] -> [batch, features], of a length near 1."""
    unit = (jnp.clip(x, -1, 1) + 1) / 2
    if basis == "tiles":
        return _tiles(unit, size)
    grid = np.indices((size,) * x.shape[1]).reshape(x.shape[1], -1).astype(np.float32)
    if basis == "fourier":  # Konidaris et al. (2011), who damp high frequencies too.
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

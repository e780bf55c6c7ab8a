"""The torso for boards and small maps."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.networks.cpu.control import materialize
from dqn_cli.networks.layers import Convolution, Layers
from dqn_cli.networks.scaling import StandardizeChannels
from dqn_cli.networks.torsos.base import Torso, as_floats, flatten
from dqn_cli.settings import PositiveCount

POOLED_GAIN = 3.0  # The pooled features are few, and would be drowned by the others.
LEAST_PLACES = 5  # Along each side. A grid that would give a filter fewer is padded.


class Grid(Torso):
    """One layer: a few filters say where their pattern is, and the rest whether it is anywhere.

    What is learnt from a pooled filter in one cell holds in all, which takes far fewer steps.
    """

    prefix = "network.grid_"
    large = True

    scaling: StandardizeChannels
    layers: Layers
    placed_filters: PositiveCount = 8
    pooled_filters: PositiveCount = 24
    kernel_size: PositiveCount = 3

    def check(self) -> None:
        if not self.run.spaces.encoder.grids or self.run.spaces.blank.image is not None:
            raise UsageError(
                f"network.torso=grid is for small grids, and this environment observes "
                f"{self.run.spaces.observation}. Leave it out."
            )

    def features(self, observation: Observation) -> Array:
        vector, features = as_floats(observation.vector), []
        assert vector is not None
        others = np.ones(vector.shape[1], bool)
        for i, grid in enumerate(self.run.spaces.encoder.grids):
            others[grid.start : grid.start + grid.channels.size] = False
            picture = grid.picture(vector).astype(self.run.precision)
            small = min(picture.shape[1:3]) < self.kernel_size + LEAST_PLACES - 1
            shape = self.placed_filters + self.pooled_filters, self.kernel_size, 1
            layer = Convolution(*shape, self.layers.init, padded=small, name=f"grid_{i}")
            x = layer(materialize(picture)).reshape(len(picture), -1, shape[0])
            placed, pooled = materialize(jnp.split(materialize(x), [self.placed_filters], axis=2))
            pooled = pooled.max(axis=1)
            features += [jax.nn.relu(placed), POOLED_GAIN * jax.nn.relu(pooled)]
        return flatten(*features, vector[:, others] if others.any() else None)

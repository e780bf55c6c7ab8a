"""HL-Gauss (Farebrother et al., 2024): learn the scalar TD target as a classification.

Unlike C51's, the histogram is not the distribution of the return. It is a Gaussian around the
target.
"""

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.networks.values.base import Target
from dqn_cli.networks.values.categorical import Categorical
from dqn_cli.settings import Positive


class HLGauss(Categorical):
    """Each atom is the centre of a bin."""

    smoothing: Positive = 0.75  # The Gaussian's standard deviation, in widths of a bin.

    def target_probs(self, target: Target) -> Array:
        width = (self.v_max - self.v_min) / (self.atoms - 1)
        edges = self.v_min + width * (jnp.arange(self.atoms + 1) - 0.5)
        mean = jnp.clip(target.mean, self.v_min, self.v_max)
        below = jax.scipy.stats.norm.cdf(edges, mean, self.smoothing * width)
        return jnp.diff(below) / (below[-1] - below[0])

    def priority(self, loss: Array, td_error: Array) -> Array:
        """The loss stays at the Gaussian's entropy even where there is nothing left to learn."""
        return jnp.abs(td_error)

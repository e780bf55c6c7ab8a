"""What a kind of value output is."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from dqn_cli.networks.weights import Params, map_output_layers
from dqn_cli.parts import Part


class Target(NamedTuple):
    """What one action's outputs are trained towards.

    A distribution keeps the shape of the next state's, shrunk by the discount, around `mean`.
    """

    mean: Array  # []; the TD target.
    discount: Array  # []; 0 after a terminal state.
    outputs_t: Array  # [actions, size]; the target network's, at the next state.
    probs_t: Array  # [actions]; of each next action.
    clip_weight: Array  # []; a clipped error is multiplied by this before it is clipped.


class ValueOutput(Part):
    prefix = "network."
    choice_key = "network.distribution"
    kind = "a kind of value output"
    choices: ClassVar = {
        "none": "dqn_cli.networks.values.scalar:Scalar",
        "categorical": "dqn_cli.networks.values.categorical:Categorical",
        "quantile": "dqn_cli.networks.values.quantile:Quantile",
        "implicit": "dqn_cli.networks.values.quantile:Implicit",
        "hl_gauss": "dqn_cli.networks.values.hl_gauss:HLGauss",
    }

    own_code_implies: ClassVar = {"network.units": "raw"}  # Its maths may depend on them.
    needs_learnt_features: ClassVar[bool] = False

    @property
    def size(self) -> int:
        """How many numbers the last layer gives for each action."""
        return 1

    def mean(self, outputs: Array) -> Array:
        """[..., size] -> [...]: the Q-values that the outputs stand for."""
        return outputs.mean(axis=-1)

    def loss(self, outputs: Array, fractions: Array, target: Target) -> Array:
        """Return the loss of one action's outputs. `fractions` say which quantiles they are."""
        raise NotImplementedError(f"{type(self).__name__} must define loss")

    def priority(self, loss: Array, td_error: Array) -> Array:
        return jnp.abs(td_error)

    def rescaled(self, params: Params, ratio: Array) -> Params:
        """Return a network's weights for values that are `ratio` times as large, up to 1."""
        return map_output_layers(lambda _, weights: ratio * weights, params)

    def overflow(self, td_targets: Array) -> Array | None:
        """Return the room that these need over the room that outputs have, if that is limited."""
        return None

    def fractions(self, batch: int, key: Array | None) -> Array:
        """Return [batch, size]: the quantile midpoints τ, for the kinds that use them."""
        return evenly_spaced(batch, self.size)

    def outputs(self, features: Array, fractions: Array, head: Callable[[Array], Array]) -> Array:
        """[batch, features] -> [batch, heads, actions, size], inside the Flax module."""
        return head(features)


def evenly_spaced(batch: int, count: int) -> Array:
    return jnp.broadcast_to((jnp.arange(count)[None] + 0.5) / count, (batch, count))

"""The networks for continuous actions: an actor that chooses, and critics that value a choice."""

from typing import Annotated, Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.observations import Observation
from dqn_cli.networks.layers import Dense, Layers
from dqn_cli.networks.q_network import only_params
from dqn_cli.networks.torsos.base import Torso
from dqn_cli.networks.weights import Weights
from dqn_cli.parts import Key, Part
from dqn_cli.settings import Count, PositiveCount


class ActorCriticNetwork(Part):
    prefix = "network."

    torso: Torso
    layers: Layers
    hidden: tuple[PositiveCount, ...]
    action_layer: Count = 0  # The hidden layer at which a critic takes the action.
    twin_critics: Annotated[bool, Key("agent.actor.twin_critics")] = False

    def init(self, key: Array) -> Weights:
        spaces, fixed = self.run.spaces, self.torso.scaling.init()
        observation = self.torso.scaling.apply(fixed, spaces.blank.map(jnp.asarray))
        actor_key, *keys = jax.random.split(key, 3 if self.twin_critics else 2)
        critics = {
            f"critic_{i}": only_params(_Mlp(self).init(key, observation, spaces.actions.blank))
            for i, key in enumerate(keys)
        }
        actor = only_params(_Mlp(self).init(actor_key, observation))
        return Weights({"actor": actor, "critics": critics}, fixed)

    def action(self, weights: Weights, observation: Observation) -> Array:
        """Return [batch, dimensions], between -1 and 1."""
        observation = self.torso.scaling.apply(weights.fixed, observation)
        output: Any = _Mlp(self).apply({"params": weights.trained["actor"]}, observation)
        return jnp.tanh(output)

    def q_values(self, weights: Weights, observation: Observation, action: Array) -> list[Array]:
        """Return [batch] from each critic. The compiler drops those that go unused."""
        observation = self.torso.scaling.apply(weights.fixed, observation)
        outputs: list[Any] = [
            _Mlp(self).apply({"params": critic}, observation, action)
            for critic in weights.trained["critics"].values()
        ]
        return [output[:, 0] for output in outputs]


class _Mlp(nn.Module):
    """A critic if it is given an action, and otherwise the actor."""

    network: ActorCriticNetwork

    @nn.compact
    def __call__(self, observation: Observation, action: Array | None = None) -> Array:
        network, layers = self.network, self.network.layers
        x = network.torso.features(observation)
        for i, width in enumerate([*network.hidden, None]):
            if action is not None and i == min(network.action_layer, len(network.hidden)):
                x = jnp.concatenate([x, action], axis=1)
            elif width and i > 0:
                # Only between hidden layers: rounding a state or an action would save little.
                x = x.astype(network.run.precision)
            if width:
                x = layers.activate(Dense(width, layers.init, name=f"dense_{i}")(x), str(i))
        outputs = network.run.spaces.actions.blank.size if action is None else 1
        return Dense(outputs, "near_zero", name="output")(x)

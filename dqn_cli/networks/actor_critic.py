"""The networks for continuous actions: an actor that chooses, and critics that value a choice."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.observations import Observation
from dqn_cli.envs.spaces import Spaces
from dqn_cli.networks.layers import Dense
from dqn_cli.networks.q_network import Params
from dqn_cli.networks.settings import NetworkSettings
from dqn_cli.networks.standardize import Standardize, StandardizeImage
from dqn_cli.networks.torsos import activate, torso


class _Mlp(nn.Module):
    settings: NetworkSettings
    outputs: int
    precision: str

    @nn.compact
    def __call__(self, observation: Observation, action: Array | None = None) -> Array:
        settings = self.settings
        x = torso(settings, observation, self.precision)
        joins = min(settings.action_layer, len(settings.hidden))
        for i, width in enumerate([*settings.hidden, None]):
            joining = action is not None and i == joins
            x = jnp.concatenate([x, action], axis=1) if action is not None and joining else x
            if width:
                # Rounding would blur the state and the action themselves, and save little.
                x = x if joining or i == 0 else x.astype(self.precision)
                x = activate(settings, Dense(width, settings.init, name=f"dense_{i}")(x), str(i))
        return Dense(self.outputs, "near_zero", name="output")(x)


@dataclass(frozen=True)
class ActorCriticNetwork:
    settings: NetworkSettings
    dimensions: int
    critics: int
    precision: str = "float32"

    def init_params(self, key: Array, spaces: Spaces) -> Params:
        observation, action = spaces.blank.map(jnp.asarray), jnp.zeros((1, self.dimensions))
        actor_key, *keys = jax.random.split(key, 1 + self.critics)
        critics = [self._mlp(1).init(key, observation, action)["params"] for key in keys]
        params = {
            "actor": self._mlp(self.dimensions).init(actor_key, observation)["params"],
            "critics": {f"critic_{i}": critic for i, critic in enumerate(critics)},
        }
        vector = observation.vector
        if self.settings.standardize and vector is not None and vector.dtype != bool:
            params["input"] = Standardize().init(key, vector)["params"]
        if self.settings.standardize_image and observation.image is not None:
            params["image_input"] = StandardizeImage().init(key, observation.image)["params"]
        return params

    def choose(self, params: Params, observation: Observation) -> Array:
        """Return [batch, dimensions], between -1 and 1."""
        actor = {"params": params["actor"]}
        output: Any = self._mlp(self.dimensions).apply(actor, _scaled(params, observation))
        return jnp.tanh(output)

    def values(self, params: Params, observation: Observation, action: Array) -> list[Array]:
        """Return [batch] from each critic. The compiler drops those that go unused."""
        critic, observation = self._mlp(1), _scaled(params, observation)
        outputs: list[Any] = [
            critic.apply({"params": each}, observation, action)
            for each in params["critics"].values()
        ]
        return [output[:, 0] for output in outputs]

    def _mlp(self, outputs: int) -> _Mlp:
        return _Mlp(self.settings, outputs, self.precision)


def _scaled(params: Params, observation: Observation) -> Observation:
    if "image_input" in params:
        image = StandardizeImage().apply({"params": params["image_input"]}, observation.image)
        observation = observation._replace(image=image)
    if "input" not in params:
        return observation
    vector = Standardize().apply({"params": params["input"]}, observation.vector)
    return observation._replace(vector=vector)

"""Acting with trained weights: no exploration, no noise, and always float32."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from dqn_cli.agents.base import Move
from dqn_cli.agents.exploration import only_allowed
from dqn_cli.envs.observations import Observation
from dqn_cli.networks.q_network import Params, Past, QNetwork


def greedy(q: Array, mask: Array | None, state: Array) -> Move:
    return Move(only_allowed(q, mask).argmax(axis=1), q, state)


@dataclass(frozen=True)
class QPlayer:
    network: QNetwork

    @property
    def state_size(self) -> int:
        return 2 * self.network.settings.lstm

    def play(self, weights: Params, observation: Observation, state: Array) -> Move:
        network = self.network.clone(precision="float32")
        past = Past(state, jnp.zeros((1, len(state)), bool))
        outputs, state = network.run(weights, observation, past=past)
        return greedy(network.means(outputs.values).mean(axis=1), observation.mask, state)

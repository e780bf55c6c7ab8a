"""One number for each action: its Q-value."""

from typing import Annotated, Literal

import jax.numpy as jnp
import optax
from jax import Array

from dqn_cli.networks.values.base import Target, ValueOutput
from dqn_cli.parts import Key, Needs
from dqn_cli.settings import Positive

NEEDS_HUBER = Needs("agent.loss", "agent.loss=huber", lambda loss: loss == "huber")


class Scalar(ValueOutput):
    loss_name: Annotated[Literal["huber", "squared"], Key("agent.loss")] = "huber"
    huber_delta: Annotated[Positive, Key("agent.huber_delta"), NEEDS_HUBER] = 1.0

    def loss(self, outputs: Array, fractions: Array, target: Target) -> Array:
        return self.td_loss(target.mean - outputs[0], target.clip_weight)

    def td_loss(self, td_error: Array, clip_weight: Array | float = 1.0) -> Array:
        if self.loss_name == "squared":
            return td_error**2 / 2
        return jnp.asarray(optax.huber_loss(td_error, delta=self.huber_delta / clip_weight))

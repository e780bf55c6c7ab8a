"""Munchausen targets (Vieillard et al., 2020): a soft value, and a bonus for likely actions."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.agents.dqn.samples import Sample
from dqn_cli.agents.target_network import NEEDS_TARGET
from dqn_cli.parts import Part
from dqn_cli.settings import Positive, Share

LOG_POLICY_MIN = -1.0  # τ log π is clipped here, as it has no lower bound of its own.


class Munchausen(Part):
    prefix = "agent.munchausen_"

    alpha: Share = 0.9
    tau: Positive = 0.03
    # The bonus is the online network's, which saves a pass through the target network.
    online: Annotated[bool, NEEDS_TARGET] = False

    def policy(self, q: Array) -> Array:
        return jax.nn.softmax(q / self.tau)

    def bonus(self, sample: Sample) -> Array:
        """α τ log π(a | s), for the action that was taken."""
        q = sample.q_tm1 if self.online else sample.q_target_tm1
        log_prob = jax.nn.log_softmax(q / self.tau)[sample.transition.action]
        return self.alpha * jnp.maximum(self.tau * log_prob, LOG_POLICY_MIN)

    def soft_value(self, q_target: Array, q_selector: Array) -> Array:
        """The sum over a of π(a) (Q_target(a) - τ log π(a))."""
        probs = self.policy(q_selector)
        expected = jnp.where(probs > 0, probs * q_target, 0).sum()
        return expected + self.tau * jax.scipy.special.entr(probs).sum()

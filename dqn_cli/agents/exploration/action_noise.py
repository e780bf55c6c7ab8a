"""Explore with continuous actions, which lie between -1 and 1."""

from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.base import Timestep
from dqn_cli.parts import Key, Part
from dqn_cli.settings import NonNegative, Share


class ActionNoise(Part):
    prefix = "exploration."
    choice_key = "exploration.name"
    kind = "a way to explore continuous actions"
    choices: ClassVar = {
        "gaussian": "dqn_cli.agents.exploration.action_noise:Gaussian",
        "ornstein_uhlenbeck": "dqn_cli.agents.exploration.action_noise:OrnsteinUhlenbeck",
    }
    chosen_by: ClassVar = {"schedule.action_noise.reversion": "ornstein_uhlenbeck"}

    def init(self) -> Any:
        """Return the carry: a pytree of whatever `act` remembers from step to step."""
        return None

    def act(
        self, action: Array, carry: Any, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Any, Array]:
        """Return the new carry, and what to do in place of action [env, dimensions]."""
        raise NotImplementedError(f"{type(self).__name__} must define act")


class Gaussian(ActionNoise):
    """Fresh noise at each step. During the warm-up, actions are uniformly random."""

    scale: Annotated[NonNegative, Key("schedule.action_noise.scale")]  # Its standard deviation.

    def act(
        self, action: Array, carry: Any, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Any, Array]:
        noise_key, warmup_key = jax.random.split(key)
        fresh = self.scale * jax.random.normal(noise_key, action.shape)
        carry, noise = self.noise(carry, fresh, timestep.first)
        random = jax.random.uniform(warmup_key, action.shape, minval=-1, maxval=1)
        warming_up = step < self.run.schedule.warmup_steps
        return carry, jnp.where(warming_up, random, jnp.clip(action + noise, -1, 1))

    def noise(self, carry: Any, fresh: Array, first: Array) -> tuple[Any, Array]:
        return carry, fresh


class OrnsteinUhlenbeck(Gaussian):
    """Noise that drifts: each step drops a share of the old noise, and adds fresh."""

    reversion: Annotated[Share, Key("schedule.action_noise.reversion")] = 1.0

    def init(self) -> Array:
        return jnp.zeros((self.run.num_envs, self.run.spaces.actions.blank.size))

    def noise(self, carry: Array, fresh: Array, first: Array) -> tuple[Array, Array]:
        noise = jnp.where(first[:, None], 0, (1 - self.reversion) * carry) + fresh
        return noise, noise

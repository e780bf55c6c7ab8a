"""Choose among discrete actions while learning.

Noisy networks and bootstrapped heads change the Q-values themselves, so they combine with any of
these.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.agents.base import Metrics, only_allowed
from dqn_cli.envs.base import Timestep
from dqn_cli.parts import Part
from dqn_cli.settings import Count, NonNegative, PositiveCount, Share

GREEDY = -1


class Exploration(Part):
    prefix = "exploration."
    choice_key = "exploration.name"
    kind = "a way to explore discrete actions"
    choices: ClassVar = {
        "epsilon": "dqn_cli.agents.exploration.discrete:EpsilonGreedy",
        "boltzmann": "dqn_cli.agents.exploration.discrete:Boltzmann",
    }
    chosen_by: ClassVar = {"schedule.temperature": "boltzmann"}

    def init(self) -> Any:
        """Return the carry: a pytree of whatever `act` remembers from step to step."""
        return None

    def act(
        self, q: Array, carry: Any, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Any, Array]:
        """Return the new carry and [env] actions. In q [env, actions], the forbidden are -inf."""
        raise NotImplementedError(f"{type(self).__name__} must define act")

    def schedules(self, step: Array) -> Metrics:
        return {}


class Epsilon(Part):
    prefix = "schedule.epsilon."

    start: Share = 1.0
    end: Share
    steps: Count  # From the end of the warm-up.
    hold_steps: PositiveCount = 1  # How long, on average, a random action is repeated.
    exponential: bool = False  # If so, `steps` is the time constant of its fall.
    off_steps: Count = 0  # If not 0, ε is 0 from this step on.

    def at(self, step: Array | int) -> Array:
        """Return 1 during the warm-up, then a value that falls from `start` to `end`."""
        since_warmup = step - self.run.schedule.warmup_steps
        left = _fraction_left(since_warmup, self.steps)
        if self.exponential and self.steps:
            left = jnp.exp(-jnp.maximum(since_warmup, 0) / self.steps)
        value = self.end + left * (self.start - self.end)
        if self.off_steps:
            value = jnp.where(step >= self.off_steps, 0, value)
        return jnp.where(since_warmup < 0, 1.0, value)


class EpsilonGreedy(Exploration):
    epsilon: Epsilon

    def init(self) -> Array:
        """Return each environment's last choice: a random action, or GREEDY."""
        return jnp.full(self.run.num_envs, GREEDY, jnp.int32)

    def act(
        self, q: Array, carry: Array, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Array, Array]:
        mask, first, hold_steps = timestep.observation.mask, timestep.first, self.epsilon.hold_steps
        return epsilon_greedy(q, mask, carry, first, self.epsilon.at(step), hold_steps, key)

    def schedules(self, step: Array) -> Metrics:
        return {"epsilon": self.epsilon.at(step)}


class Temperature(Part):
    prefix = "schedule.temperature."

    start: NonNegative = 0.0  # At 0, the best action is taken.
    end: NonNegative = 0.0
    steps: Count = 0  # From the end of the warm-up.

    def at(self, step: Array | int) -> Array:
        left = _fraction_left(step - self.run.schedule.warmup_steps, self.steps)
        return self.end + left * (self.start - self.end)


class Boltzmann(EpsilonGreedy):
    """Where ε does not choose at random, an action is drawn from softmax(Q / temperature)."""

    temperature: Temperature

    def act(
        self, q: Array, carry: Array, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Array, Array]:
        noise = jax.random.gumbel(jax.random.fold_in(key, 2), q.shape)  # The Gumbel-max trick.
        return super().act(q + self.temperature.at(step) * noise, carry, timestep, step, key)

    def schedules(self, step: Array) -> Metrics:
        return super().schedules(step) | {"temperature": self.temperature.at(step)}


def _fraction_left(elapsed: Array | int, steps: int) -> Array:
    return jnp.clip((steps - elapsed) / max(steps, 1), 0, 1)


def epsilon_greedy(
    q: Array,  # [env, actions]
    mask: Array | None,  # [env, actions] bool
    held: Array,  # [env] int32
    first: Array,  # [env] bool; a new episode gets a new choice.
    epsilon: Array,
    hold_steps: int,
    key: Array,
) -> tuple[Array, Array]:
    """Return the choices to hold, and the actions. Each environment draws its own.

    A choice lasts `hold_steps` on average, so 1 is plain ε-greedy. Whatever it is, a share ε of
    the actions are random. Repeating one explores further than dithering does.
    """
    resample, explore, pick = jax.random.uniform(key, (3, len(q)))
    random = (pick * q.shape[1]).astype(jnp.int32)
    resample = first | (resample < 1 / hold_steps)
    if mask is not None:
        ranks = jnp.cumsum(mask, axis=1)
        random = jnp.argmax(ranks > pick[:, None] * ranks[:, -1:], axis=1)
        resample |= (held != GREEDY) & ~mask[jnp.arange(len(q)), held]
    held = jnp.where(resample, jnp.where(explore < epsilon, random, GREEDY), held)
    return held, jnp.where(held == GREEDY, only_allowed(q, mask).argmax(axis=1), held)

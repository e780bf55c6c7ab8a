"""Acting while learning. The ways to explore are independent, and combine.

Noise and bootstrapped heads change the Q-values, a temperature makes the choice among them soft,
and ε replaces that choice with a random one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.agents.base import Metrics
from dqn_cli.agents.schedule import Schedule
from dqn_cli.envs.base import Timestep
from dqn_cli.networks.q_network import Params, Past, QNetwork

GREEDY = -1


class Carry(NamedTuple):
    held: Array  # [env] int32; the last choice: a random action, or GREEDY.
    head: Array | None  # [env] int32; the bootstrapped head that plays this episode.
    state: Array | None  # [env, 2 * lstm]


@dataclass(frozen=True)
class Explorer:
    network: QNetwork
    schedule: Schedule
    num_envs: int

    def init(self) -> Carry:
        held, settings = jnp.full(self.num_envs, GREEDY, jnp.int32), self.network.settings
        head = jnp.zeros_like(held) if settings.heads > 1 else None
        return Carry(held, head, self.network.no_past(len(held)).state if settings.lstm else None)

    def act(
        self, params: Params, carry: Carry, timestep: Timestep, step: Array, key: Array
    ) -> tuple[Carry, Array]:
        (held, head, state), first = carry, timestep.first
        network_key, head_key, soft_key = (jax.random.fold_in(key, i) for i in range(3))
        past = None if state is None else Past(state, first[None])
        outputs, after = self.network.run(
            params, timestep.observation, network_key, past, noise_draws=self.num_envs
        )
        by_head = self.network.means(outputs.values)
        q = by_head[:, 0]
        if head is not None:
            drawn = jax.random.randint(head_key, head.shape, 0, by_head.shape[1])
            head = jnp.where(first, drawn, head)
            q = by_head[jnp.arange(len(head)), head]
        if self._soft:  # The largest of these is a draw from softmax(q / temperature).
            q += temperature_at(self.schedule, step) * jax.random.gumbel(soft_key, q.shape)
        epsilon, hold_steps = epsilon_at(self.schedule, step), self.schedule.epsilon.hold_steps
        mask = timestep.observation.mask
        held, action = epsilon_greedy(q, mask, held, first, epsilon, hold_steps, key)
        return Carry(held, head, None if state is None else after), action

    def schedules(self, step: Array) -> Metrics:
        values = {"epsilon": epsilon_at(self.schedule, step)}
        return (
            values | {"temperature": temperature_at(self.schedule, step)} if self._soft else values
        )

    @property
    def _soft(self) -> bool:
        return bool(self.schedule.temperature.start or self.schedule.temperature.end)


def epsilon_at(schedule: Schedule, step: Array | int) -> Array:
    """Return 1 during the warm-up, then a value that falls from `start` to `end`."""
    epsilon, since_warmup = schedule.epsilon, step - schedule.warmup_steps
    left = _share_left(since_warmup, epsilon.steps)
    if epsilon.exponential and epsilon.steps:
        left = jnp.exp(-jnp.maximum(since_warmup, 0) / epsilon.steps)
    value = epsilon.end + left * (epsilon.start - epsilon.end)
    if epsilon.off_steps:
        value = jnp.where(step >= epsilon.off_steps, 0, value)
    return jnp.where(since_warmup < 0, 1.0, value)


def temperature_at(schedule: Schedule, step: Array | int) -> Array:
    temperature = schedule.temperature
    left = _share_left(step - schedule.warmup_steps, temperature.steps)
    return temperature.end + left * (temperature.start - temperature.end)


def _share_left(elapsed: Array | int, steps: int) -> Array:
    return jnp.clip((steps - elapsed) / max(steps, 1), 0, 1)


def only_allowed(q: Array, mask: Array | None) -> Array:
    return q if mask is None else jnp.where(mask, q, -jnp.inf)


def epsilon_greedy(
    q: Array,  # [env, actions]
    mask: Array | None,  # [env, actions] bool
    held: Array,  # [env] int32
    first: Array,  # [env] bool; a new episode gets a new choice.
    epsilon: Array,
    hold_steps: int,
    key: Array,
) -> tuple[Array, Array]:
    """Return the choices to hold, and the actions. Each environment tosses its own coins.

    A choice lasts `hold_steps` on average, so 1 is plain ε-greedy. Whatever it is, a share ε of
    the actions are random. Held ones travel further.
    """
    renew, coin, pick = jax.random.uniform(key, (3, len(q)))
    random, renew = (pick * q.shape[1]).astype(jnp.int32), first | (renew < 1 / hold_steps)
    if mask is not None:
        ranks = jnp.cumsum(mask, axis=1)
        random = jnp.argmax(ranks > pick[:, None] * ranks[:, -1:], axis=1)
        renew |= (held != GREEDY) & ~mask[jnp.arange(len(q)), held]
    held = jnp.where(renew, jnp.where(coin < epsilon, random, GREEDY), held)
    return held, jnp.where(held == GREEDY, only_allowed(q, mask).argmax(axis=1), held)

"""What a Q-value is trained towards. The maths covers one transition; `vmap` adds the batch."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dqn_cli.agents.exploration import only_allowed
from dqn_cli.agents.settings import AgentSettings
from dqn_cli.replay.windows import Transition

MUNCHAUSEN_FLOOR = -1.0  # Of tau * log(policy), which has no lower bound of its own.


class Backup(NamedTuple):
    """The target is `offset + discount * Z`, where Z is the next return under `policy`."""

    offset: Array  # []
    discount: Array  # []; 0 after a terminal state. A time limit is not one.
    policy: Array  # [actions]; the chance of each next action.


def n_step_at(settings: AgentSettings, step: Array) -> Array:
    """Long returns spread a reward fast, but hold the value to the mistakes of older policies."""
    drops = np.linspace(0, settings.n_step_anneal_steps, settings.n_step)[1:]
    return 1 + (step < np.ceil(drops).astype(np.int32)).sum()


def discounted(settings: AgentSettings, transition: Transition) -> tuple[Array, Array]:
    """Return the sum of the rewards, and the weight of whatever comes after them."""
    rewards = jnp.clip(transition.rewards, -1, 1) if settings.clip_rewards else transition.rewards
    discounts = settings.gamma ** jnp.arange(len(rewards) + 1)
    later = jnp.where(transition.terminated, 0.0, discounts[transition.steps])
    return jnp.sum(discounts[:-1] * rewards), later


def backup(
    settings: AgentSettings,
    transition: Transition,
    q_valuer_tm1: Array,  # [actions], at the transition's start.
    q_chooser_t: Array,  # [actions], at the state reached. For Double DQN, the online network's.
) -> Backup:
    offset, discount = discounted(settings, transition)
    q_t = only_allowed(q_chooser_t, _usable(transition.next_observation.mask))
    if not settings.munchausen:
        return Backup(offset, discount, jax.nn.one_hot(jnp.argmax(q_t), len(q_t)))
    # Vieillard et al. (2020): a soft policy's entropy counts, and so does the action's log-chance.
    tau = settings.munchausen_tau
    q_tm1 = only_allowed(q_valuer_tm1, _usable(transition.observation.mask))
    log_chance = jax.nn.log_softmax(q_tm1 / tau)[transition.action]
    bonus = settings.munchausen_alpha * jnp.maximum(tau * log_chance, MUNCHAUSEN_FLOOR)
    policy = jax.nn.softmax(q_t / tau)
    entropy = jax.scipy.special.entr(policy).sum()
    return Backup(offset + bonus + discount * tau * entropy, discount, policy)


def _usable(mask: Array | None) -> Array | None:
    """A sequence can run on into rows that were never written, whose masks allow nothing."""
    return None if mask is None else mask | ~mask.any()


def lambda_returns(
    rewards: Array,  # [time]
    discounts: Array,  # [time]; 0 after a terminal state.
    next_values: Array,  # [time]; the best Q-value at the state reached.
    continued: Array,  # [time] bool; the next entry starts from the state reached.
    trace_decay: float,
) -> Array:
    """Peng's Q(λ), for one environment's rollout. The last entry is never continued."""

    def step(later: Array, now: tuple[Array, Array, Array, Array]) -> tuple[Array, Array]:
        reward, discount, value, goes_on = now
        target = reward + discount * (value + trace_decay * goes_on * (later - value))
        return target, target

    entries = rewards, discounts, next_values, continued
    return lax.scan(step, jnp.float32(0), entries, reverse=True)[1]

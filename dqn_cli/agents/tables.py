"""A table of Q-values over discrete states, and a model of the world made by counting."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dqn_cli.agents.base import Move
from dqn_cli.agents.exploration import only_allowed
from dqn_cli.envs.observations import Observation
from dqn_cli.networks.q_network import Params

MAX_SWEEPS, TOLERANCE = 1000, 1e-4


@dataclass(frozen=True)
class TablePlayer:
    """Its weights are `q` and `visits`, both [states, actions]."""

    sizes: tuple[int, ...]  # Of each choice that a state consists of.
    state_size = 0

    @property
    def states(self) -> int:
        return math.prod(self.sizes)

    def number(self, observation: Observation) -> Array:
        """Return each state's row. The last choice counts fastest."""
        strides = self.states // np.cumprod(self.sizes)
        worth = np.concatenate([np.arange(n) * k for n, k in zip(self.sizes, strides, strict=True)])
        return jnp.where(observation.vector, worth[None].astype(np.int32), 0).sum(axis=1)

    def play(self, weights: Params, observation: Observation, state: Array) -> Move:
        rows = self.number(observation)
        q = weights["q"][rows]
        # An action that was never tried still has its initial value, which means nothing.
        known = jnp.where(weights["visits"][rows] > 0, q, jnp.finfo(q.dtype).min)
        return Move(only_allowed(known, observation.mask).argmax(axis=1), q, state)


class Counts(NamedTuple):
    outcomes: Array  # [states, actions, states + 1]; how often each followed. The last is the end.
    rewards: Array  # [states, actions]; their sum.
    allowed: Array  # [states, actions] bool; the mask that was last seen there.


def init_counts(states: int, actions: int) -> Counts:
    shape = (states, actions)
    return Counts(jnp.zeros((*shape, states + 1)), jnp.zeros(shape), jnp.ones(shape, bool))


def imagine(counts: Counts, tried: Array, key: Array, size: int) -> tuple[Array, ...]:
    """Draw from the pairs that were tried: states, actions, mean rewards, and what followed."""
    first, second = jax.random.uniform(key, (2, size))
    ranks = jnp.cumsum(tried.ravel())
    pairs = jnp.searchsorted(ranks, (first * ranks[-1]).astype(int), side="right")
    states, actions = jnp.divmod(pairs, tried.shape[1])
    outcomes = jnp.cumsum(counts.outcomes[states, actions], axis=1)
    visits = jnp.maximum(outcomes[:, -1], 1)
    followed = (outcomes <= (second * visits)[:, None]).sum(axis=1)
    return states, actions, counts.rewards[states, actions] / visits, followed


def value_iteration(
    counts: Counts, q: Array, gamma: float, bonus: Array | float, untried: Array | float
) -> Array:
    """Solve the counted model, starting from `q`. A pair never tried is worth `untried`."""
    visits = counts.outcomes.sum(axis=2)
    tries = jnp.maximum(visits, 1)

    def sweep(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        q, _, sweeps = state
        values = jnp.append(only_allowed(q, counts.allowed).max(axis=1), 0)
        new = bonus + (counts.rewards + gamma * counts.outcomes @ values) / tries
        new = jnp.where(visits > 0, new, untried)
        return new, jnp.abs(new - q).max() / jnp.abs(new).max(), sweeps + 1

    def unsettled(state: tuple[Array, Array, Array]) -> Array:
        return (state[1] > TOLERANCE * (1 - gamma)) & (state[2] < MAX_SWEEPS)

    return lax.while_loop(unsettled, sweep, (q, jnp.float32(jnp.inf), jnp.int32(0)))[0]

"""A model of a world of discrete states, made by counting, and value iteration on it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.agents.base import only_allowed

MAX_SWEEPS, TOLERANCE = 1000, 1e-4


class Counts(NamedTuple):
    outcomes: Array  # [states, actions, states + 1]; counts of next states. The last is terminal.
    rewards: Array  # [states, actions]; their sum.
    allowed: Array  # [states, actions] bool; the mask that was last seen there.


def init_counts(states: int, actions: int) -> Counts:
    shape = (states, actions)
    return Counts(jnp.zeros((*shape, states + 1)), jnp.zeros(shape), jnp.ones(shape, bool))


def sample_model(counts: Counts, tried: Array, key: Array, size: int) -> tuple[Array, ...]:
    """Sample among the pairs that were tried: states, actions, mean rewards and next states."""
    pair_draw, outcome_draw = jax.random.uniform(key, (2, size))
    ranks = jnp.cumsum(tried.ravel())
    pairs = jnp.searchsorted(ranks, (pair_draw * ranks[-1]).astype(int), side="right")
    states, actions = jnp.divmod(pairs, tried.shape[1])
    outcomes = jnp.cumsum(counts.outcomes[states, actions], axis=1)
    visits = jnp.maximum(outcomes[:, -1], 1)
    next_states = (outcomes <= (outcome_draw * visits)[:, None]).sum(axis=1)
    return states, actions, counts.rewards[states, actions] / visits, next_states


def value_iteration(
    counts: Counts, q: Array, gamma: float, bonus: Array | float, untried: Array | float
) -> Array:
    """Solve the counted model, starting from `q`. A pair never tried has the value `untried`."""
    visits = counts.outcomes.sum(axis=2)
    safe_visits = jnp.maximum(visits, 1)

    def sweep(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        q, _, sweeps = state
        values = jnp.append(only_allowed(q, counts.allowed).max(axis=1), 0)
        new = bonus + (counts.rewards + gamma * counts.outcomes @ values) / safe_visits
        new = jnp.where(visits > 0, new, untried)
        return new, jnp.abs(new - q).max() / jnp.abs(new).max(), sweeps + 1

    def not_converged(state: tuple[Array, Array, Array]) -> Array:
        return (state[1] > TOLERANCE * (1 - gamma)) & (state[2] < MAX_SWEEPS)

    return lax.while_loop(not_converged, sweep, (q, jnp.float32(jnp.inf), jnp.int32(0)))[0]

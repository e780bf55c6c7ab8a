"""A copy of the weights that follows them, in jumps or softly, once in every period."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import optax
from jax import Array, lax

from dqn_cli.networks.q_network import Params
from dqn_cli.networks.standardize import calibrated
from dqn_cli.replay.windows import Transition


class Target(NamedTuple):
    weights: Params
    periods: Array  # [] int32; whole periods that had passed when it last moved.


def init_target(weights: Params, first_step: int, period: int) -> Target | None:
    return Target(weights, jnp.int32(first_step // period)) if period else None


def follow(
    target: Target | None,
    online: Params,
    step: Array,
    period: int,
    tau: float,
    copy: Callable[[Params], Params] = lambda weights: weights,
) -> Target | None:
    if target is None:
        return None
    due = step // period

    def move(old: Target) -> Target:
        if tau == 1:
            return Target(copy(online), due)
        share = 1 - (1 - tau) ** (due - old.periods)
        return Target(optax.incremental_update(online, old.weights, share), due)

    # A loop of one turn or none. Unlike `cond` and `where`, it costs nothing when not due.
    return lax.while_loop(lambda old: old.periods < due, move, target)


def calibrate(
    online: Params, target: Target | None, batch: Transition
) -> tuple[Params, Target | None]:
    """Give both networks the same scale for their inputs, which only the first batch changes."""
    observation = batch.observation
    if (vectors := observation.vector) is not None:
        # A sequence can run on into rows that were never written. Its first step is always real.
        real = batch.steps[:, None] > 0
        observation = observation._replace(vector=jnp.where(real, vectors, vectors[:1]))
    if target:
        target = target._replace(weights=calibrated(target.weights, observation))
    return calibrated(online, observation), target

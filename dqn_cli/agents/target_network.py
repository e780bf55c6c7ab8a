"""Delayed copies of the weights: the target network, and a moving average to evaluate."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array
from pydantic import Field

from dqn_cli.networks.cpu.control import update_if
from dqn_cli.networks.weights import Params, Weights
from dqn_cli.parts import Key, Needs, Part
from dqn_cli.settings import Count, Share

PERIOD = "schedule.target_period_steps"
NEEDS_TARGET = Needs(PERIOD, "a target network")
AVERAGE_UPDATES = 32  # In each time constant. Each takes a pass over all the weights.

Copy = Callable[[Params], Params]


class Trailing(NamedTuple):
    weights: Params
    periods: Array  # [] int32; whole periods that had passed at its last update.


class TargetNetwork(Part):
    prefix = "agent."

    period_steps: Annotated[Count, Key(PERIOD)] = 0  # 0 means no target network.
    target_tau: Annotated[Share, Field(gt=0), NEEDS_TARGET] = 1.0

    def init(self, online: Weights, copy: Copy = dict) -> Trailing | None:
        """`copy` may round the weights. A soft (Polyak) update would be lost in that."""
        weights = copy(online.trained) if self.target_tau == 1 else online.trained
        return _start(weights, self.run.schedule.first_step, self.period_steps)

    def update_target(
        self, target: Trailing | None, online: Weights, step: Array, copy: Copy = dict
    ) -> Trailing | None:
        """Once in each period, copy the online weights, or move `target_tau` of the way to them."""
        return _trail(target, online.trained, step, self.period_steps, self.target_tau, copy)

    def weights(self, target: Trailing | None, online: Weights) -> Weights:
        return replace(online, trained=target.weights) if target else online


class WeightAverage(Part):
    """An exponential moving average, which checkpoints hold. Training never sees it."""

    prefix = "agent."

    average_steps: Count = 0  # Its time constant, or 0 for none.

    @property
    def _period_steps(self) -> int:
        return -(-self.average_steps // AVERAGE_UPDATES)

    def init(self, online: Weights) -> Trailing | None:
        zeros = optax.tree.zeros_like(online.trained)
        return _start(zeros, self.run.schedule.first_step, self._period_steps)

    def update(self, average: Trailing | None, online: Weights, step: Array) -> Trailing | None:
        return _trail(average, online.trained, step, self._period_steps, 1 / AVERAGE_UPDATES, dict)

    def weights(self, average: Trailing | None, online: Weights) -> Weights:
        """The average takes in the newest weights here, so that a NaN in them cannot go unseen."""
        if average is None:
            return online
        # It started from zero, so it takes the same bias correction as Adam's moments.
        updates = 1 + average.periods - self.run.schedule.first_step // self._period_steps
        biased = optax.incremental_update(online.trained, average.weights, 1 / AVERAGE_UPDATES)
        correction = 1 - (1 - 1 / AVERAGE_UPDATES) ** updates
        return replace(online, trained=optax.tree.scale(1 / correction, biased))


def map_trailing(function: Copy, old: Trailing | None) -> Trailing | None:
    return old._replace(weights=function(old.weights)) if old else None


def _start(weights: Params, first_step: int, period_steps: int) -> Trailing | None:
    return Trailing(weights, jnp.int32(first_step // period_steps)) if period_steps else None


def _trail(
    old: Trailing | None, online: Params, step: Array, period_steps: int, tau: float, copy: Copy
) -> Trailing | None:
    if old is None:
        return None
    periods = step // period_steps

    def update(old: Trailing) -> Trailing:
        if tau == 1:
            return Trailing(copy(online), periods)
        share = 1 - (1 - tau) ** (periods - old.periods)
        return Trailing(optax.incremental_update(online, old.weights, share), periods)

    return update_if(lambda old: old.periods < periods, update, old)

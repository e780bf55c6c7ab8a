"""Batches that are partly the agent's own experience, and partly demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.base import Timestep
from dqn_cli.replay.sampling import Draw, Memory, Replay
from dqn_cli.replay.storage import Storage


class Part(NamedTuple):
    """The parts' weighted mean losses add up to the batch's."""

    storage: Storage
    draw: Draw
    demonstrated: bool


@dataclass(frozen=True)
class Mixture:
    whole: Replay

    @cached_property
    def _demos(self) -> Replay | None:
        settings = self.whole.settings
        if not settings.demo_capacity:
            return None
        size = min(
            max(round(settings.demo_share * settings.batch_size), 1), settings.batch_size - 1
        )
        settings = replace(settings, capacity=settings.demo_capacity, batch_size=size)
        return Replay(settings, self.whole.spaces, num_envs=1, window_steps=1)

    @cached_property
    def _own(self) -> Replay:
        settings = self.whole.settings
        size = settings.batch_size - (self._demos.settings.batch_size if self._demos else 0)
        return replace(self.whole, settings=replace(settings, batch_size=size))

    def init(self) -> Memory:
        return self._own.init()._replace(demos=self._demos.init() if self._demos else None)

    def add_demo(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        assert self._demos and memory.demos
        return memory._replace(demos=self._demos.add(memory.demos, action, timestep))

    def draw(self, memory: Memory, step: Array, key: Array) -> list[Part]:
        """Before step 0, which is pre-training, only the demonstrations count."""
        own = self._own.draw(memory, step, key)
        if not (self._demos and memory.demos):
            return [Part(memory.storage, own, False)]
        demos = self._demos.draw(memory.demos, step, jax.random.fold_in(key, 2**31 - 2))
        share = jnp.where(step < 0, 1, len(demos.rows) / self.whole.settings.batch_size)
        return [
            Part(memory.storage, own._replace(weights=(1 - share) * own.weights), False),
            Part(memory.demos.storage, demos._replace(weights=share * demos.weights), True),
        ]

    def reprioritize(
        self, memory: Memory, parts: Sequence[Part], errors: Sequence[Array]
    ) -> Memory:
        own = jnp.where(parts[0].draw.weights > 0, errors[0], 0)  # A filler row has no priority.
        memory = self._own.reprioritize(memory, parts[0].draw, own)
        if not (self._demos and memory.demos):
            return memory
        return memory._replace(
            demos=self._demos.reprioritize(memory.demos, parts[1].draw, errors[1])
        )

"""A replay whose batches are partly demonstrations, from a second replay that keeps them all."""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from dqn_cli.envs.base import Timestep
from dqn_cli.parts import Part
from dqn_cli.replay.replay import Batch, Cut, Memory, Replay
from dqn_cli.settings import Count, Share

DEMO_KEY = 2**31 - 2  # Folded into a key. A uniform draw folds in its attempts, from 0 upwards.


class Demos(Part):
    prefix = "replay."

    demo_share: Annotated[Share, Field(gt=0, lt=1)] = 0.25  # Of each batch.
    demo_capacity: Count = 0  # The rows that they take, which follows from the data.


class Memories(NamedTuple):
    own: Memory
    demos: Memory


class ReplayWithDemos:
    """It has `Replay`'s methods, so an agent cannot tell the two apart."""

    def __init__(self, replay: Replay, demos: Demos) -> None:
        self._size, self.schedules = replay.batch_size, replay.schedules
        size = min(max(round(demos.demo_share * self._size), 1), self._size - 1)
        one_env = replace(replay.run, num_envs=1)
        self._own = replace(replay, batch_size=self._size - size)
        self._demos = replace(replay, run=one_env, capacity=demos.demo_capacity, batch_size=size)

    def init(self) -> Memories:
        return Memories(self._own.init(), self._demos.init())

    def add(self, memory: Memories, action: Array, timestep: Timestep) -> Memories:
        return memory._replace(own=self._own.add(memory.own, action, timestep))

    def add_demo(self, memory: Memories, action: Array, timestep: Timestep) -> Memories:
        """All are stored before any is drawn, so none need wait for the steps after it."""
        at_once = replace(self._demos, n_step=1, sequences=None)
        return memory._replace(demos=at_once.add(memory.demos, action, timestep))

    def sample(self, memory: Memories, step: Array, key: Array, cut: Cut | None = None) -> Batch:
        """Before step 0, which is pre-training, only the demonstrations have any weight."""
        own = self._own.sample(memory.own, step, key, cut)
        demos = self._demos.sample(memory.demos, step, jax.random.fold_in(key, DEMO_KEY))
        own = own._replace(weights=jnp.where(step < 0, 0, own.weights))
        weights = demos.weights * jnp.where(step < 0, self._size / self._demos.batch_size, 1)
        demos = demos._replace(weights=weights, demonstrated=~demos.demonstrated)
        batch: Batch = jax.tree.map(self._join, own, demos)
        return batch

    def update_priorities(self, memory: Memories, batch: Batch, errors: Array) -> Memories:
        own, demos = slice(self._own.batch_size), slice(self._own.batch_size, None)
        return Memories(
            self._own.update_priorities(memory.own, *self._columns((batch, errors), own)),
            self._demos.update_priorities(memory.demos, *self._columns((batch, errors), demos)),
        )

    def _join(self, own: Array, demos: Array) -> Array:
        """Each is [time * its batch size, ...], where time is 1 outside sequences."""
        time, rest = len(own) // self._own.batch_size, own.shape[1:]
        parts = [part.reshape(time, -1, *rest) for part in (own, demos)]
        return jnp.concatenate(parts, axis=1).reshape(-1, *rest)

    def _columns(self, tree: Any, columns: slice) -> Any:
        def take(x: Array) -> Array:
            return x.reshape(-1, self._size, *x.shape[1:])[:, columns].reshape(-1, *x.shape[1:])

        return jax.tree.map(take, tree)

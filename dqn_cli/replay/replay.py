"""The replay memory: store each step, and sample batches of transitions."""

import math
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from dqn_cli.envs.base import Timestep
from dqn_cli.errors import UsageError
from dqn_cli.parts import Key, Needs, Part
from dqn_cli.replay.priorities import Priorities, Prioritization
from dqn_cli.replay.sampling import Draw, draw_newest, draw_uniform
from dqn_cli.replay.sequences import Sequences, Window, offset
from dqn_cli.replay.storage import Storage, init_storage, ring_length, store
from dqn_cli.replay.windows import Transition, read_transitions
from dqn_cli.settings import Count, PositiveCount

BatchSize = Annotated[PositiveCount, Field(le=65_536), Key("replay.batch_size")]
Placement = Annotated[Literal["auto", "device", "host"], Key("replay.placement")]
NEEDS_LONG_RETURNS = Needs("agent.n_step", "agent.n_step above 1", lambda n: n > 1)
# From rows and their environments, to the most steps of each.
Cut = Callable[[Array, Array], Array]


class Memory(NamedTuple):
    storage: Storage
    priorities: Priorities | None


class Batch(NamedTuple):
    """Each field has an entry for each transition. In sequences, they are [time * batch]."""

    transitions: Transition
    weights: Array  # Importance weights in the loss, and 0 where a row is only padding.
    clip_weights: Array  # What an error is multiplied by before Huber's loss clips it.
    demonstrated: Array  # bool
    rows: Array  # Where each transition is stored.
    envs: Array
    window: Window | None  # What a recurrent network reads.

    @property
    def real(self) -> Array:
        return self.weights > 0


class Replay(Part):
    prefix = "replay."

    capacity: PositiveCount  # Steps, over all environments.
    batch_size: BatchSize
    placement: Placement = "auto"  # Of the observations.
    n_step: Annotated[PositiveCount, Field(le=1000), Key("agent.n_step")] = 1
    n_step_anneal_steps: Annotated[  # If not 0, n falls evenly, and is 1 from this step on.
        Count, Key("agent.n_step_anneal_steps"), NEEDS_LONG_RETURNS
    ] = 0
    consecutive: bool = False  # No replay: a batch is the newest steps of one environment.
    prioritized: Prioritization | None = None
    sequences: Annotated[Sequences | None, Needs("network.lstm", "network.lstm above 0")] = None

    def check(self) -> None:
        schedule = self.run.schedule
        if self.capacity < min(self.batch_size, schedule.total_steps):
            raise UsageError(
                f"replay.capacity={self.capacity} cannot fill one batch of {self.batch_size}. "
                "Raise it, or lower replay.batch_size."
            )
        if self.consecutive and (self.prioritized or schedule.steps_per_round > 1):
            raise UsageError(
                "replay=none learns from each step as it comes, so it has no priorities, and "
                "schedule.steps_per_round must be 1."
            )

    @property
    def ring_shape(self) -> tuple[int, int]:
        """[time, env]"""
        envs = self.run.num_envs
        return ring_length(self.run.spaces, envs, self.capacity), envs

    def init(self) -> Memory:
        storage = init_storage(self.run.spaces, self.run.num_envs, self.capacity)
        return Memory(storage, self.prioritized.init(storage) if self.prioritized else None)

    def add(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        storage = store(memory.storage, action, timestep, self.run.spaces.frame_stack)
        if not (self.prioritized and memory.priorities):
            return Memory(storage, None)
        window = self.n_step + (self.sequences.sequence_steps - 1 if self.sequences else 0)
        priorities = self.prioritized.admit(memory.priorities, storage, timestep.truncated, window)
        return Memory(storage, priorities)

    def sample(self, memory: Memory, step: Array, key: Array, cut: Cut | None = None) -> Batch:
        """At least one step must have been stored."""
        storage, draw, window = memory.storage, self.draw(memory, step, key), None
        if self.sequences:
            window = self.sequences.read(storage, draw, self.n_step)
            draw = offset(draw, 0, self.sequences.sequence_steps)
        (rows, envs, weights), stack = draw, self.run.spaces.frame_stack
        limit = self.n_step_at(step) if self.n_step_anneal_steps else None
        if cut:
            limit = jnp.minimum(cut(rows, envs), self.n_step if limit is None else limit)
        transitions = read_transitions(storage, rows, envs, stack, self.n_step, limit)
        clip_weights = jnp.ones(len(rows))
        if self.prioritized and self.prioritized.clip_weighted_error:
            clip_weights = weights
        if self.sequences:
            # No transition starts at a truncated episode's last row, or past the write head.
            real = transitions.steps > 0
            weights = weights * real / jnp.maximum(real.mean(), 1e-9)
        demonstrated = jnp.zeros(len(rows), bool)
        return Batch(transitions, weights, clip_weights, demonstrated, rows, envs, window)

    def draw(self, memory: Memory, step: Array, key: Array) -> Draw:
        storage, size, stack = memory.storage, self.batch_size, self.run.spaces.frame_stack
        if self.consecutive:  # Each update takes the next environment.
            update = (step - 1) // math.ceil(self.run.schedule.steps_per_update)
            return draw_newest(storage, update % self.run.num_envs, size, stack)
        if self.prioritized and memory.priorities:
            return self.prioritized.draw(memory.priorities, storage, size, step, key)
        return draw_uniform(storage, key, size, stack)

    def update_priorities(self, memory: Memory, batch: Batch, errors: Array) -> Memory:
        if not (self.prioritized and memory.priorities):
            return memory
        errors, size = jnp.where(batch.real, errors, 0), self.batch_size
        if self.sequences:
            errors = self.sequences.priorities(errors, batch.real)
        draw = Draw(batch.rows[:size], batch.envs[:size], batch.weights[:size])
        priorities = self.prioritized.update(memory.priorities, memory.storage, draw, errors)
        return memory._replace(priorities=priorities)

    def n_step_at(self, step: Array) -> Array:
        """Long returns propagate a reward fast, but are biased by older policies."""
        drops = np.linspace(0, self.n_step_anneal_steps, self.n_step)[1:]
        return 1 + (step < np.ceil(drops).astype(np.int32)).sum()

    def schedules(self, step: Array) -> dict[str, Array]:
        values = {"n_step": self.n_step_at(step)} if self.n_step_anneal_steps else {}
        if self.prioritized:
            values["importance"] = self.prioritized.importance_at(step)
        return values

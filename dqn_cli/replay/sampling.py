"""Choose the rows to learn from: uniformly, by priority (Schaul et al., 2016), or as they come."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.envs.base import Timestep
from dqn_cli.envs.spaces import Spaces
from dqn_cli.replay import sum_tree
from dqn_cli.replay.settings import ReplaySettings
from dqn_cli.replay.storage import Storage, init_storage, store
from dqn_cli.replay.windows import oldest_rows, starts_a_transition

UNIFORM_SHARE = 0.001  # Of prioritized draws, so that a priority of zero is not for ever.
MAX_REDRAWS = 1000  # Only storage with no transition gets this far, and it must not spin for ever.


class Priorities(NamedTuple):
    tree: sum_tree.SumTree  # Priority to its exponent, for each place in the ring.
    largest: Array  # [] float32; so far. A new transition gets it.


class Memory(NamedTuple):
    storage: Storage
    priorities: Priorities | None
    demos: "Memory | None" = None  # A second replay, which is filled once.


class Draw(NamedTuple):
    """Where each transition of a batch starts, and its weight in the loss."""

    rows: Array  # [batch] int32
    envs: Array  # [batch] int32
    weights: Array  # [batch] float32


@dataclass(frozen=True)
class Replay:
    settings: ReplaySettings
    spaces: Spaces
    num_envs: int
    window_steps: int  # How far beyond its first row a sample reads.
    turn_steps: int = 1  # Consecutive samples take the environments in turns of this many steps.

    def init(self) -> Memory:
        storage = init_storage(self.spaces, self.num_envs, self.settings.capacity)
        if not self.settings.prioritized:
            return Memory(storage, None)
        tree = sum_tree.init_tree(storage.length * self.num_envs)
        return Memory(storage, Priorities(tree, jnp.float32(1)))

    def add(self, memory: Memory, action: Array, timestep: Timestep) -> Memory:
        storage = store(memory.storage, action, timestep, self.spaces.frame_stack)
        priorities = memory.priorities and self._admit(
            memory.priorities, storage, timestep.truncated
        )
        return Memory(storage, priorities, memory.demos)

    def draw(self, memory: Memory, step: Array, key: Array) -> Draw:
        """Draw with replacement. At least one step must have been stored."""
        storage, size = memory.storage, self.settings.batch_size
        if self.settings.consecutive:
            return self._newest(storage, env=(step - 1) // self.turn_steps % self.num_envs)
        if memory.priorities is None:
            rows, envs = draw_uniform(storage, key, size, self.spaces.frame_stack)
            return Draw(rows, envs, jnp.ones(size))
        return self._by_priority(storage, memory.priorities.tree, step, key)

    def _newest(self, storage: Storage, env: Array) -> Draw:
        size, stack = self.settings.batch_size, self.spaces.frame_stack
        newest = storage.written[env] - 2
        newest -= ~starts_a_transition(storage, newest, env, stack)  # After a truncation.
        rows = newest - jnp.arange(size)
        real = starts_a_transition(storage, rows, env, stack)
        weights = real / jnp.maximum(real.mean(), 1e-9)
        return Draw(jnp.where(real, rows, newest), jnp.full(size, env), weights)

    def _by_priority(
        self, storage: Storage, tree: sum_tree.SumTree, step: Array, key: Array
    ) -> Draw:
        size, (key, uniform_key) = self.settings.batch_size, jax.random.split(key)
        rows, envs = draw_uniform(storage, uniform_key, size, self.spaces.frame_stack)
        offsets, coins = jax.random.uniform(key, (2, size))
        total = sum_tree.total(tree)
        uniform_share = jnp.where(total > 0, UNIFORM_SHARE, 1.0)
        found = sum_tree.find(tree, (jnp.arange(size) + offsets) / size)  # One from each stratum.
        leaves = jnp.where(coins < uniform_share, self._leaves(storage, rows, envs), found)
        places, envs = jnp.divmod(leaves, self.num_envs)
        newest = storage.written[envs] - 1
        stored = (storage.written - 1 - oldest_rows(storage, self.spaces.frame_stack)).sum()
        chances = (1 - uniform_share) * sum_tree.get(tree, leaves) / jnp.where(total > 0, total, 1)
        chances += uniform_share / jnp.maximum(stored, 1)
        weights = (chances.min() / chances) ** self.importance_at(step)
        return Draw(newest - (newest - places) % storage.length, envs, weights)

    def reprioritize(self, memory: Memory, draw: Draw, errors: Array) -> Memory:
        if memory.priorities is None:
            return memory
        values, (tree, largest) = errors**self.settings.priority_exponent, memory.priorities
        tree = sum_tree.put(tree, self._leaves(memory.storage, draw.rows, draw.envs), values)
        return memory._replace(priorities=Priorities(tree, jnp.maximum(largest, values.max())))

    def importance_at(self, step: Array) -> Array:
        start, end = self.settings.importance_start, self.settings.importance_end
        return start + (end - start) * jnp.clip(step / max(self.settings.importance_steps, 1), 0, 1)

    def _admit(self, priorities: Priorities, storage: Storage, truncated: Array) -> Priorities:
        """Clear the places that the head has reached, and give rows that have ripened a priority.

        A row waits until its whole window is written. At the largest priority it is drawn almost
        at once, and would otherwise be learnt mostly from a short return.
        """
        stack, written = self.spaces.frame_stack, storage.written[:, None]
        envs = jnp.arange(self.num_envs)[:, None]
        # The newest row or two, and once the ring is full, the oldest stack's history after them.
        cleared = written + jnp.arange(-2, stack - 1)[None]
        cleared = cleared.at[:, 0].add(~truncated)
        cleared = jnp.where(
            (cleared >= written) & (written <= storage.length), written - 1, cleared
        )
        ripe = (
            written - 1 - self.window_steps - jnp.stack([jnp.zeros_like(truncated), truncated], 1)
        )
        admitted = starts_a_transition(storage, ripe, envs, stack)
        rows = jnp.concatenate([cleared, jnp.where(admitted, ripe, written - 1)], axis=1)
        values = jnp.concatenate([jnp.zeros(cleared.shape), admitted * priorities.largest], axis=1)
        leaves = self._leaves(storage, rows, envs).ravel()
        return priorities._replace(tree=sum_tree.put(priorities.tree, leaves, values.ravel()))

    def _leaves(self, storage: Storage, rows: Array, envs: Array) -> Array:
        return rows % storage.length * self.num_envs + envs


def draw_uniform(storage: Storage, key: Array, size: int, frame_stack: int) -> tuple[Array, Array]:
    """Return the row numbers and environments of `size` rows at which a transition starts.

    A draw that lands on any other row is repeated, which keeps the rest exactly uniform.
    """
    num_envs, oldest = len(storage.written), oldest_rows(storage, frame_stack)
    span = (storage.written - 1 - oldest).max()

    def redraw(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        attempt, rows, envs, accepted = state
        flat = jax.random.randint(jax.random.fold_in(key, attempt), (size,), 0, span * num_envs)
        envs = jnp.where(accepted, envs, flat % num_envs)
        rows = jnp.where(accepted, rows, oldest[envs] + flat // num_envs)
        return attempt + 1, rows, envs, starts_a_transition(storage, rows, envs, frame_stack)

    def unfinished(state: tuple[Array, Array, Array, Array]) -> Array:
        return ~state[3].all() & (span > 0) & (state[0] < MAX_REDRAWS)

    zeros = jnp.zeros(size, jnp.int32)
    _, rows, envs, _ = lax.while_loop(
        unfinished, redraw, (jnp.int32(0), zeros, zeros, jnp.zeros(size, bool))
    )
    return rows, envs

"""A ring of rows for each environment, stored as [time, env]. A row is written once.

A row holds one observation's newest frame, and the action and reward that led to it. So a
transition is two consecutive rows, and frame stacks and n-step returns are longer windows.

A truncated episode takes one more row, for its last observation. Each environment therefore
has its own write head.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.base import Timestep
from dqn_cli.envs.spaces import Spaces


class Row(NamedTuple):
    frame: Array
    first: Array  # bool; the frame opens an episode.
    action: Array  # int32; taken at the previous row.
    reward: Array  # float32; for that action.
    terminated: Array  # bool; by that action, so this frame's value does not count towards it.

    @property
    def follows_truncation(self) -> Array:
        """Whether the previous row is an episode's last observation, where nobody acted."""
        return self.first & ~self.terminated


class Storage(NamedTuple):
    rows: Row  # [length + 1, env, ...]; the extra row stays zero, to pad frame stacks.
    written: Array  # [env] int32; rows so far. Row number t lives at index t % length.

    @property
    def length(self) -> int:
        return len(self.rows.first) - 1


def init_storage(spaces: Spaces, num_envs: int, capacity: int) -> Storage:
    # Transitions that fill the capacity also need the frames before them, and a row after them.
    length = -(-capacity // num_envs) + spaces.frame_stack + 1
    shape = (length + 1, num_envs)
    frame_shape = (spaces.shape[0] // spaces.frame_stack, *spaces.shape[1:])
    rows = Row(
        frame=jnp.zeros((*shape, *frame_shape), spaces.dtype),
        first=jnp.zeros(shape, bool),
        action=jnp.zeros(shape, jnp.int32),
        reward=jnp.zeros(shape, jnp.float32),
        terminated=jnp.zeros(shape, bool),
    )
    return Storage(rows, jnp.zeros(num_envs, jnp.int32))


def store(storage: Storage, action: Array, timestep: Timestep) -> Storage:
    """Record one step of every environment."""
    channels = storage.rows.frame.shape[2]
    row = Row(
        frame=timestep.observation[:, -channels:],
        first=timestep.episode_over,
        action=action,
        reward=timestep.reward,
        terminated=timestep.terminated,
    )
    final_row = row._replace(
        frame=timestep.final_observation[:, -channels:], first=jnp.zeros_like(row.first)
    )
    # Both go to the head, and the head moves past the final row only where that row is wanted.
    storage = _write(storage, final_row, advance=timestep.truncated)
    return _write(storage, row, advance=True)


def _write(storage: Storage, row: Row, advance: Array | bool) -> Storage:
    head = storage.written % storage.length, jnp.arange(len(storage.written))
    rows = jax.tree.map(
        lambda ring, value: ring.at[head].set(value, mode="promise_in_bounds", unique_indices=True),
        storage.rows,
        row,
    )
    return Storage(rows, storage.written + advance)

"""A ring of rows for each environment, stored as [time, env]. A row is written once.

A row holds one observation's newest frame, and the action and reward that led to it. So a
transition is two consecutive rows, and frame stacks, n-step returns and sequences are longer
windows.

A truncated episode takes one more row, for its last observation. Each environment therefore
has its own write head.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.envs.spaces import Spaces
from dqn_cli.replay.rings import HostRing, map_rings, put


class Row(NamedTuple):
    frame: Observation  # Of a stacked image, only the newest frame.
    first: Array  # bool; the frame opens an episode.
    action: Array  # Taken at the previous row.
    reward: Array  # float32; for that action.
    terminated: Array  # bool; by that action, so this frame's value does not count towards it.

    @property
    def follows_a_truncation(self) -> Array:
        """Whether the previous row is an unfinished episode's last, where nobody acted."""
        return self.first & ~self.terminated


class Storage(NamedTuple):
    rows: Row  # [length + 1, env, ...]; the extra row stays zero, to pad frame stacks.
    written: Array  # [env] int32; rows so far. Row number t lives at index t % length.

    @property
    def length(self) -> int:
        return len(self.rows.first) - 1


def ring_length(spaces: Spaces, num_envs: int, capacity: int) -> int:
    """Transitions that fill the capacity also need the frames before them, and a row after them."""
    return -(-capacity // num_envs) + spaces.frame_stack + 1


def init_storage(spaces: Spaces, num_envs: int, capacity: int) -> Storage:
    length = ring_length(spaces, num_envs, capacity)
    blank = _row(spaces.actions.blank, first_timestep(spaces.blank, 1), spaces.frame_stack)
    rows = jax.tree.map(lambda x: jnp.zeros((length + 1, num_envs, *x.shape[1:]), x.dtype), blank)
    return Storage(rows, jnp.zeros(num_envs, jnp.int32))


def is_storage(node: Any) -> bool:
    return isinstance(node, Storage)


def storages_in(tree: Any) -> list[Storage]:
    return list(filter(is_storage, jax.tree.leaves(tree, is_leaf=is_storage)))


def on_host(memory: Any) -> Any:
    """Move the observations of every empty storage in a pytree to the host."""

    def move(node: Any) -> Any:
        if not is_storage(node):
            return node
        frame = node.rows.frame.map(HostRing.zeros_like)
        return node._replace(rows=node.rows._replace(frame=frame))

    return jax.tree.map(move, memory, is_leaf=is_storage)


def store(storage: Storage, action: Array, timestep: Timestep, frame_stack: int) -> Storage:
    """Record one step of every environment."""
    row = _row(action, timestep, frame_stack)
    final_row = row._replace(
        frame=_newest_frame(timestep.final_observation, frame_stack),
        first=jnp.zeros_like(row.first),
    )
    # Both go to the head, and the head moves past the final row only where that row is wanted.
    storage = _write(storage, final_row, advance=timestep.truncated)
    return _write(storage, row, advance=True)


def _row(action: Array, timestep: Timestep, frame_stack: int) -> Row:
    frame = _newest_frame(timestep.observation, frame_stack)
    return Row(frame, timestep.first, action, timestep.reward, timestep.terminated)


def _newest_frame(observation: Observation, frame_stack: int) -> Observation:
    if frame_stack == 1:
        return observation
    channels = observation.image.shape[1] // frame_stack
    return observation._replace(image=observation.image[:, -channels:])


def _write(storage: Storage, row: Row, advance: Array | bool) -> Storage:
    head = storage.written % storage.length, jnp.arange(len(storage.written))
    rows = map_rings(lambda ring, value: put(ring, head, value, unique=True), storage.rows, row)
    return Storage(rows, storage.written + advance)

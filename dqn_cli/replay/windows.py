"""Read windows of one environment's rows: frame stacks, n-step transitions and sequences."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.observations import Observation
from dqn_cli.networks.cpu.control import materialize
from dqn_cli.replay.rings import map_rings
from dqn_cli.replay.storage import Row, Storage


class Transition(NamedTuple):
    """Up to n steps of one episode. A batch adds a leading axis to each field."""

    observation: Observation
    action: Array
    rewards: Array  # [n] float32; zero after the first `steps`.
    steps: Array  # [] int32; below n where the episode, the life or the stored rows end sooner.
    terminated: Array  # [] bool; if so, `next_observation` has no meaning.
    next_observation: Observation


def oldest_rows(storage: Storage, frame_stack: int) -> Array:
    """Once the ring has wrapped, the rows before these serve only as the history of stacks."""
    overwritten = storage.written - storage.length
    return jnp.where(overwritten > 0, overwritten + frame_stack - 1, 0)


def starts_a_transition(storage: Storage, row: Array, env: Array, frame_stack: int) -> Array:
    return (row >= oldest_rows(storage, frame_stack)[env]) & _ends_a_step(storage, row + 1, env)


def read_transition(
    storage: Storage,
    row: Array,
    env: Array,
    frame_stack: int,
    n_step: int,
    limit: Array | None = None,
) -> Transition:
    """Return the transition that starts at one row. It has 0 steps if none starts there.

    `n_step` fixes its shapes. `limit` can cut it shorter, and may change in compiled code.
    """
    later = row + 1 + jnp.arange(n_step)
    window = _rows(storage, later, env)
    after_terminal = jnp.cumsum(window.terminated) - window.terminated > 0
    included = jnp.cumsum(after_terminal | ~_ends_a_step(storage, later, env)) == 0
    if limit is not None:
        included &= jnp.arange(n_step) < limit
    steps = included.sum()
    return Transition(
        observation=read_observation(storage, row, env, frame_stack),
        action=window.action[0],
        rewards=jnp.where(included, window.reward, 0),
        steps=steps,
        terminated=(window.terminated & included).any(),
        next_observation=read_observation(storage, row + steps, env, frame_stack),
    )


def read_transitions(
    storage: Storage,
    rows: Array,
    envs: Array,
    frame_stack: int,
    n_step: int,
    limit: Array | None = None,  # One for all, or one for each.
) -> Transition:
    limits = None if limit is None else jnp.broadcast_to(limit, rows.shape)
    return jax.vmap(read_transition, (None, 0, 0, None, None, 0))(
        storage, rows, envs, frame_stack, n_step, limits
    )


def read_everything(storage: Storage) -> Transition:
    """Return single steps from every place in a storage of unstacked frames, real or not."""
    ages, envs = jnp.indices((storage.length, len(storage.written))).reshape(2, -1)
    return read_transitions(storage, oldest_rows(storage, 1)[envs] + ages, envs, 1, 1)


def read_observation(storage: Storage, row: Array, env: Array, frame_stack: int) -> Observation:
    """Rebuild the observation at a row, with zeros for frames from before its episode."""
    observation = _rows(storage, row, env).frame
    if observation.image is None:
        return observation
    window = row + jnp.arange(1 - frame_stack, 1)
    first = _rows(storage, window, env).first
    before_episode = jnp.cumsum(first) < first.sum()
    # Reading the row of zeros is cheaper than masking frames after reading them.
    index = jnp.where(before_episode, storage.length, window % storage.length)
    frames = materialize(storage.rows.frame.image[index, env])
    return observation._replace(image=frames.reshape(-1, *frames.shape[2:]))


def has_no_past(storage: Storage, row: Array, env: Array, frame_stack: int) -> Array:
    """Whether a row opens an episode, or what came before it has been overwritten."""
    return _rows(storage, row, env).first | (row <= oldest_rows(storage, frame_stack)[env])


def _rows(storage: Storage, row: Array, env: Array) -> Row:
    """Look rows up by number. XLA drops the reads of fields that go unused."""
    rows: Row = map_rings(lambda ring: ring[row % storage.length, env], storage.rows)
    return rows


def _ends_a_step(storage: Storage, row: Array, env: Array) -> Array:
    """Whether this row has been written, and an action led to it from the row before."""
    return (row < storage.written[env]) & ~_rows(storage, row, env).follows_a_truncation

"""Draw transitions from storage, building frame stacks and n-step windows on the way."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.replay.storage import Row, Storage


class Transition(NamedTuple):
    """Up to n steps of one episode. A batch adds a leading axis to each field."""

    observation: Array
    action: Array  # [] int32
    rewards: Array  # [n] float32; zero after the first `steps`.
    steps: Array  # [] int32; below n where the episode, the life or the stored rows end sooner.
    terminated: Array  # [] bool; if so, `next_observation` has no meaning.
    next_observation: Array


def sample(storage: Storage, key: Array, size: int, frame_stack: int, n_step: int) -> Transition:
    """Draw a batch uniformly, with replacement. At least one step must have been stored."""
    rows, envs = draw_uniform(storage, key, size, frame_stack)
    return jax.vmap(lambda row, env: read(storage, row, env, frame_stack, n_step))(rows, envs)


def draw_uniform(storage: Storage, key: Array, size: int, frame_stack: int) -> tuple[Array, Array]:
    """Return the row numbers and environments of `size` rows at which a transition starts.

    A draw that lands on any other row is repeated, which keeps the rest exactly uniform.
    """
    num_envs, length = len(storage.written), storage.length
    # Once the ring has wrapped, its oldest rows serve only as the history of later stacks.
    oldest = jnp.where(storage.written > length, storage.written - length + frame_stack - 1, 0)
    span = (storage.written - 1 - oldest).max()

    def redraw(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        attempt, rows, envs, accepted = state
        flat = jax.random.randint(jax.random.fold_in(key, attempt), (size,), 0, span * num_envs)
        envs = jnp.where(accepted, envs, flat % num_envs)
        rows = jnp.where(accepted, rows, oldest[envs] + flat // num_envs)
        return attempt + 1, rows, envs, _ends_a_step(storage, rows + 1, envs)

    zeros = jnp.zeros(size, jnp.int32)
    start = jnp.int32(0), zeros, zeros, jnp.zeros(size, bool)
    # An empty storage has no row to accept, and must not spin for ever.
    _, rows, envs, _ = lax.while_loop(lambda state: ~state[3].all() & (span > 0), redraw, start)
    return rows, envs


def read(storage: Storage, row: Array, env: Array, frame_stack: int, n_step: int) -> Transition:
    """Return the transition that starts at one row."""
    later = row + 1 + jnp.arange(n_step)
    window = _rows(storage, later, env)
    after_terminal = jnp.cumsum(window.terminated) - window.terminated > 0
    counts = jnp.cumsum(after_terminal | ~_ends_a_step(storage, later, env)) == 0
    steps = counts.sum()
    return Transition(
        observation=_stack(storage, row, env, frame_stack),
        action=window.action[0],
        rewards=jnp.where(counts, window.reward, 0),
        steps=steps,
        terminated=(window.terminated & counts).any(),
        next_observation=_stack(storage, row + steps, env, frame_stack),
    )


def _rows(storage: Storage, row: Array, env: Array) -> Row:
    """Look rows up by number. XLA drops the reads of fields that go unused."""
    rows: Row = jax.tree.map(lambda ring: ring[row % storage.length, env], storage.rows)
    return rows


def _ends_a_step(storage: Storage, row: Array, env: Array) -> Array:
    """Whether this row has been written, and an action led to it from the row before."""
    return (row < storage.written[env]) & ~_rows(storage, row, env).follows_truncation


def _stack(storage: Storage, row: Array, env: Array, frame_stack: int) -> Array:
    """Rebuild the observation at a row, with zeros for frames from before its episode."""
    window = row + jnp.arange(1 - frame_stack, 1)
    first = _rows(storage, window, env).first
    before_episode = jnp.cumsum(first) < first.sum()
    # Reading the row of zeros is cheaper than masking frames after reading them.
    index = jnp.where(before_episode, storage.length, window % storage.length)
    frames = lax.optimization_barrier(storage.rows.frame[index, env])
    return frames.reshape(-1, *frames.shape[2:])

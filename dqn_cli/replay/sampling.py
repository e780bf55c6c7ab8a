"""Choose the rows to learn from: uniformly, or as they come."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.replay.storage import Storage
from dqn_cli.replay.windows import oldest_rows, starts_a_transition

MAX_REDRAWS = 1000  # Only storage with no transition gets this far, and it must not spin for ever.


class Draw(NamedTuple):
    """Where each transition of a batch starts, and its weight in the loss."""

    rows: Array  # [batch] int32
    envs: Array  # [batch] int32
    weights: Array  # [batch] float32


def draw_newest(storage: Storage, env: Array, size: int, frame_stack: int) -> Draw:
    """Return one environment's last steps. A place that holds none repeats the newest."""
    newest = storage.written[env] - 2
    newest -= ~starts_a_transition(storage, newest, env, frame_stack)  # After a truncation.
    rows = newest - jnp.arange(size)
    real = starts_a_transition(storage, rows, env, frame_stack)
    weights = real / jnp.maximum(real.mean(), 1e-9)
    return Draw(jnp.where(real, rows, newest), jnp.full(size, env), weights)


def draw_uniform(storage: Storage, key: Array, size: int, frame_stack: int) -> Draw:
    """Draw, with replacement, `size` rows at which a transition starts.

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
    return Draw(rows, envs, jnp.ones(size))

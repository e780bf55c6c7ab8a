"""ε-greedy acting."""

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.agents.schedule import Schedule

GREEDY = -1


def epsilon_at(schedule: Schedule, step: Array | int) -> Array:
    """Return 1 during the warm-up, then a value that falls linearly from `start` to `end`."""
    epsilon, since_warmup = schedule.epsilon, step - schedule.warmup_steps
    left = jnp.clip((epsilon.steps - since_warmup) / max(epsilon.steps, 1), 0, 1)
    return jnp.where(since_warmup < 0, 1.0, epsilon.end + left * (epsilon.start - epsilon.end))


def epsilon_greedy(
    q: Array,  # [env, actions]
    held: Array,  # [env] int32; each environment's last choice: a random action, or GREEDY.
    first: Array,  # [env] bool; a new episode gets a new choice.
    epsilon: Array,
    hold_steps: int,
    key: Array,
) -> tuple[Array, Array]:
    """Return the choices to hold, and the actions. Each environment tosses its own coins.

    A choice lasts `hold_steps` on average, so 1 is plain ε-greedy. Whatever it is, a share ε of
    the actions are random. Held ones travel further.
    """
    renew, coin, pick = jax.random.uniform(key, (3, len(q)))
    fresh = jnp.where(coin < epsilon, (pick * q.shape[1]).astype(jnp.int32), GREEDY)
    held = jnp.where(first | (renew < 1 / hold_steps), fresh, held)
    return held, jnp.where(held == GREEDY, q.argmax(axis=1), held)

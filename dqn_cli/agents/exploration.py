"""ε-greedy acting."""

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.agents.schedule import Schedule


def epsilon_at(schedule: Schedule, step: Array | int) -> Array:
    """Return 1 during the warm-up, then a value that falls linearly from `start` to `end`."""
    epsilon, since_warmup = schedule.epsilon, step - schedule.warmup_steps
    left = jnp.clip((epsilon.steps - since_warmup) / max(epsilon.steps, 1), 0, 1)
    return jnp.where(since_warmup < 0, 1.0, epsilon.end + left * (epsilon.start - epsilon.end))


def epsilon_greedy(q: Array, epsilon: Array, key: Array) -> Array:
    """[env, actions] -> [env] int32. Each environment tosses its own coin."""
    coin, pick = jax.random.uniform(key, (2, len(q)))
    return jnp.where(coin < epsilon, (pick * q.shape[1]).astype(jnp.int32), q.argmax(axis=1))

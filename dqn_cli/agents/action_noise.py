"""Exploration with continuous actions, which lie between -1 and 1."""

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.agents.schedule import Schedule


def explore(
    schedule: Schedule,
    action: Array,  # [env, dimensions]
    noise: Array,  # The same; as it was at the last step.
    first: Array,  # [env] bool
    step: Array,
    key: Array,
) -> tuple[Array, Array]:
    """Return the new noise and the actions, which are uniformly random during the warm-up.

    The noise is an Ornstein-Uhlenbeck process. With a reversion of 1 it is plain Gaussian.
    """
    settings, (noise_key, warmup_key) = schedule.action_noise, jax.random.split(key)
    noise = jnp.where(first[:, None], 0, (1 - settings.reversion) * noise)
    noise += settings.scale * jax.random.normal(noise_key, noise.shape)
    random = jax.random.uniform(warmup_key, noise.shape, minval=-1, maxval=1)
    return noise, jnp.where(step < schedule.warmup_steps, random, jnp.clip(action + noise, -1, 1))

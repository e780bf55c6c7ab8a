"""What a Q-value is trained towards. The maths covers one transition; `vmap` adds the batch."""

import jax.numpy as jnp
from jax import Array, lax


def td_target(
    rewards: Array,  # [n]; zero after the first `steps`.
    steps: Array,  # [] int32
    terminated: Array,  # [] bool; a time limit is False, so it bootstraps.
    q_chooser: Array,  # [actions], at the state reached; chooses the action.
    q_valuer: Array,  # [actions], at the state reached; values that choice.
    gamma: float,
) -> Array:
    """Return the n-step target. It is Double Q-learning when the chooser is not the valuer."""
    discounts = gamma ** jnp.arange(len(rewards) + 1)
    future = jnp.where(terminated, 0.0, q_valuer[jnp.argmax(q_chooser)])
    return lax.stop_gradient(jnp.sum(discounts[:-1] * rewards) + discounts[steps] * future)

"""Linear models of what each action does, fitted to all steps or around each of many anchors."""

import jax
import jax.numpy as jnp
from jax import Array

RIDGE = 1e-4


def fit_around(
    anchors: Array, states: Array, outcomes: Array, weights: Array, width: Array
) -> Array:
    """Regress outcomes [n, k] on states [n, d], with Gaussian weights around each anchor.

    Return [anchors, d + 1, k]: the slopes, then the value at the anchor itself.
    """

    def fit(anchor: Array) -> Array:
        offsets = states - anchor[None]
        # Scaled so that the nearest step counts fully, however far away it is.
        log_kernel = jnp.where(weights > 0, -(offsets**2).sum(axis=1) / (2 * width**2), -jnp.inf)
        kernel = weights * jnp.exp(log_kernel - jnp.nan_to_num(log_kernel.max(), neginf=0))
        inputs = jnp.column_stack([offsets, jnp.ones(len(states))])
        weighted = (inputs * kernel[:, None]).T
        ridge = jnp.diag(jnp.append(jnp.full(len(anchor), RIDGE), 1e-9))
        return jnp.linalg.solve(weighted @ inputs + ridge, weighted @ outcomes)

    fitted: Array = jax.lax.map(fit, anchors, batch_size=16)
    return fitted


def predict(anchors: Array, models: Array, state: Array) -> Array:
    """Use the nearest anchor's models [anchors, actions, d + 1, k], and return [actions, k]."""
    nearest = ((anchors - state[None]) ** 2).sum(axis=1).argmin()
    return jnp.einsum("d,adk->ak", jnp.append(state - anchors[nearest], 1), models[nearest])

"""Bring a vector's features to a common scale, whatever units its environment chose."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.envs.observations import Observation

NEARLY_CONSTANT = 1e-5  # A spread below this share of the feature's size is rounding error.


class Standardize(nn.Module):
    """Its weights come from `calibrated`, and are never trained."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        if x.dtype == bool:
            return x
        shift, scale = (
            lax.stop_gradient(self.param(name, nn.initializers.zeros, (1, x.shape[1])))
            for name in ("shift", "scale")
        )
        # Play soon leaves the range of the first batch. Beyond it, this grows as a logarithm.
        return jnp.arcsinh((x - shift) / jnp.where(scale > 0, scale, 1))


def calibrated(params: dict[str, Any], observation: Observation) -> dict[str, Any]:
    """Map this batch to [-1, 1], unless an earlier one has set the scale."""
    if "input" not in params:
        return params
    x = observation.vector.astype(jnp.float32)
    shift = x.mean(axis=0, keepdims=True)
    spread, size = jnp.abs(x - shift).max(axis=0, keepdims=True), jnp.maximum(jnp.abs(shift), 1)
    fitted = {
        "shift": shift,
        "scale": jnp.where(spread > NEARLY_CONSTANT * jnp.abs(shift), spread, size),
    }
    old = params["input"]
    return params | {"input": {k: jnp.where(old["scale"] > 0, old[k], fitted[k]) for k in fitted}}

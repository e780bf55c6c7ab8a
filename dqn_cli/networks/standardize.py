"""Bring a vector's features to a common scale, whatever units its environment chose."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.envs.observations import Observation
from dqn_cli.envs.spaces import Spaces

NEARLY_CONSTANT = 1e-5  # A spread below this share of the feature's size is rounding error.


class Standardize(nn.Module):
    """Its weights come from `calibrated` or `from_bounds`, and are never trained."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        if x.dtype == bool:
            return x
        zeros = nn.initializers.zeros
        scaling = {name: self.param(name, zeros, (1, x.shape[1])) for name in ("shift", "scale")}
        # Play soon leaves the range of the first batch. Beyond it, this grows as a logarithm.
        return jnp.arcsinh(scaled(lax.stop_gradient(scaling), x))


def scaled(scaling: dict[str, Array], x: Array) -> Array:
    return (x - scaling["shift"]) / jnp.where(scaling["scale"] > 0, scaling["scale"], 1)


def from_bounds(spaces: Spaces) -> dict[str, Array]:
    """Map the declared bounds to [-1, 1]. A scale of 0 leaves a feature to `calibrated`."""
    low, high = spaces.encoder.bounds()
    return {"shift": jnp.array((high + low)[None] / 2), "scale": jnp.array((high - low)[None] / 2)}


def calibrated(params: dict[str, Any], observation: Observation) -> dict[str, Any]:
    """Map this batch to [-1, 1], in the features that have no scale yet."""
    if "input" not in params:
        return params
    x, old = observation.vector.astype(jnp.float32), params["input"]
    shift = x.mean(axis=0, keepdims=True)
    spread, size = jnp.abs(x - shift).max(axis=0, keepdims=True), jnp.abs(shift)
    scale = jnp.where(spread > NEARLY_CONSTANT * size, spread, jnp.maximum(size, 1))
    fitted = {"shift": shift, "scale": scale}
    return params | {"input": {k: jnp.where(old["scale"] > 0, old[k], fitted[k]) for k in fitted}}

"""Bring observations to a common scale, whatever units their environment chose."""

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


class StandardizeImage(nn.Module):
    """Magnifies an image that uses little of its declared range. `calibrated` sets its scale."""

    @nn.compact
    def __call__(self, image: Array) -> Array:
        scale = lax.stop_gradient(self.param("scale", nn.initializers.zeros, (image.shape[1],)))
        unset = 256 if image.dtype == jnp.uint8 else 1
        return image * (1 / jnp.where(scale > 0, scale, unset))[None, :, None, None]


def _image_scale(images: Array) -> Array:
    """A power of two keeps bytes exact in bfloat16. Channels of floats may differ in units."""
    peaks = jnp.abs(images).max(axis=(0, 2, 3)).astype(jnp.float32)
    peaks = jnp.where((peaks > 0) & (images.dtype != jnp.uint8), peaks, peaks.max())
    return jnp.where(peaks > 0, jnp.ldexp(1.0, jnp.ceil(jnp.log2(peaks)).astype(int)), 0)


def scaled(scaling: dict[str, Array], x: Array) -> Array:
    return (x - scaling["shift"]) / jnp.where(scaling["scale"] > 0, scaling["scale"], 1)


def from_bounds(spaces: Spaces) -> dict[str, Array]:
    """Map the declared bounds to [-1, 1]. A scale of 0 leaves a feature to `calibrated`."""
    low, high = spaces.encoder.bounds()
    return {"shift": jnp.array((high + low)[None] / 2), "scale": jnp.array((high - low)[None] / 2)}


def calibrated(params: dict[str, Any], observation: Observation) -> dict[str, Any]:
    """Map this batch to [-1, 1], in the features that have no scale yet."""
    if "image_input" in params:
        known = params["image_input"]["scale"]
        scale = lax.cond(known.any(), lambda: known, lambda: _image_scale(observation.image))
        params = params | {"image_input": {"scale": scale}}
    if "input" not in params:
        return params
    x, old = observation.vector.astype(jnp.float32), params["input"]
    shift = x.mean(axis=0, keepdims=True)
    spread, size = jnp.abs(x - shift).max(axis=0, keepdims=True), jnp.abs(shift)
    scale = jnp.where(spread > NEARLY_CONSTANT * size, spread, jnp.maximum(size, 1))
    fitted = {"shift": shift, "scale": scale}
    return params | {"input": {k: jnp.where(old["scale"] > 0, old[k], fitted[k]) for k in fitted}}

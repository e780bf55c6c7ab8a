"""Bring observations to a common scale, whatever units their environment chose."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.networks.weights import Fixed, Params, Weights
from dqn_cli.parts import Part

NEARLY_CONSTANT = 1e-5  # A spread below this share of the feature's size is rounding error.


class Scaling(Part):
    """Maps a vector's declared bounds to [-1, 1]. A scale of 0 is one that is not yet known."""

    prefix = "network."

    def init(self) -> Fixed:
        low, high = self.run.spaces.encoder.bounds()
        shift, scale = jnp.array((high + low)[None] / 2), jnp.array((high - low)[None] / 2)
        return Fixed(input={"shift": shift, "scale": scale})

    def apply(self, fixed: Fixed, observation: Observation) -> Observation:
        image, vector, mask = observation
        if fixed.input:
            scale = fixed.input["scale"]
            vector = (vector - fixed.input["shift"]) / jnp.where(scale > 0, scale, 1)
        if fixed.image_input:
            scale, unknown = fixed.image_input["scale"], 256 if image.dtype == jnp.uint8 else 1
            image = image * (1 / jnp.where(scale > 0, scale, unknown))[None, :, None, None]
        return Observation(image, vector, mask)

    def groups(self) -> np.ndarray:
        """Return a label for each feature. Those with the same label share a scale."""
        return np.arange(self.run.spaces.blank.vector.size)

    def calibrate(self, weights: Weights, batch: Observation, real: Array | None = None) -> Weights:
        """Take the scales that are not yet known from a batch, or from its `real` rows."""
        fixed = weights.fixed
        if fixed.input:
            vectors = batch.vector
            if real is not None:
                vectors = jnp.where(real[:, None], vectors, vectors[real.argmax()][None])
            known, floats = fixed.input, vectors.astype(jnp.float32)
            fit = partial(_fit_vector, known, floats, self.groups())
            fixed = fixed._replace(input=lax.cond(known["scale"].all(), lambda: known, fit))
        if fixed.image_input:
            peaks = fixed.image_input["scale"]
            scale = lax.cond(peaks.any(), lambda: peaks, lambda: _image_scale(batch.image))
            fixed = fixed._replace(image_input={"scale": scale})
        return replace(weights, fixed=fixed)


class Standardize(Scaling):
    """Scales by the first batch alone, since declared bounds are often far from what occurs."""

    standardize: bool = False  # The vector.
    standardize_image: bool = False  # Magnify an image until its brightest pixel is near 1.

    def check(self) -> None:
        if self.standardize_image and self.run.spaces.blank.image is None:
            raise UsageError("network.standardize_image needs an environment with images.")

    def init(self) -> Fixed:
        (image, vector, _), fixed = self.run.spaces.blank, Fixed()
        if self.standardize and vector is not None and vector.dtype != bool:
            fixed = Fixed({"shift": jnp.zeros(vector.shape), "scale": jnp.zeros(vector.shape)})
        if self.standardize_image:
            fixed = fixed._replace(image_input={"scale": jnp.zeros(image.shape[1])})
        return fixed

    def apply(self, fixed: Fixed, observation: Observation) -> Observation:
        scaled = super().apply(fixed, observation)
        # Play soon leaves the range of the first batch. Beyond it, this grows as a logarithm.
        return scaled._replace(vector=jnp.arcsinh(scaled.vector)) if fixed.input else scaled


class StandardizeChannels(Standardize):
    """All cells of a channel share their scale, so that a thing looks the same wherever it is."""

    def groups(self) -> np.ndarray:
        groups = super().groups()
        for grid in self.run.spaces.encoder.grids:
            channels = grid.channels.ravel()
            groups[grid.start : grid.start + len(channels)] = grid.start + channels
        return groups


def _fit_vector(known: Params, x: Array, groups: np.ndarray) -> Params:
    means = x.mean(axis=0) / np.bincount(groups)[groups]
    shift = jax.ops.segment_sum(means, groups, len(groups))[groups][None]
    spread = jax.ops.segment_max(jnp.abs(x - shift).max(axis=0), groups, len(groups))[groups][None]
    size = jnp.abs(shift)
    scale = jnp.where(spread > NEARLY_CONSTANT * size, spread, jnp.maximum(size, 1))
    fitted = {"shift": shift, "scale": scale}
    return {name: jnp.where(known["scale"] > 0, known[name], fitted[name]) for name in fitted}


def _image_scale(images: Array) -> Array:
    """A power of two keeps bytes exact in bfloat16. Channels of floats may differ in units."""
    peaks = jnp.abs(images).max(axis=(0, 2, 3)).astype(jnp.float32)
    peaks = jnp.where((peaks > 0) & (images.dtype != jnp.uint8), peaks, peaks.max())
    return jnp.where(peaks > 0, jnp.ldexp(1.0, jnp.ceil(jnp.log2(peaks)).astype(int)), 0)

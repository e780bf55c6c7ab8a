"""What a torso is, and the two that have no layers of ours."""

from dataclasses import field
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.imports import import_object
from dqn_cli.networks.scaling import Standardize
from dqn_cli.parts import Part
from dqn_cli.settings import Arguments


class Torso(Part):
    """Its methods run inside a Flax module, so they create layers as `nn.compact` methods do."""

    prefix = "network."
    choice_key = "network.torso"
    kind = "a torso"
    choices: ClassVar = {
        "flatten": "dqn_cli.networks.torsos.base:Flatten",
        "convolutional": "dqn_cli.networks.torsos.convolutional:Convolutional",
        "impala": "dqn_cli.networks.torsos.convolutional:Impala",
        "grid": "dqn_cli.networks.torsos.grid:Grid",
        "features": "dqn_cli.networks.torsos.features:FixedFeatures",
        "module": "dqn_cli.networks.torsos.base:OwnModule",
        "module_on_features": "dqn_cli.networks.torsos.features:ModuleOnFeatures",
    }
    chosen_by: ClassVar = {
        "network.convolutions": "convolutional",
        "network.impala": "impala",
        "network.features": "features",
        "network.module": "module",
    }

    learns: ClassVar[bool] = True  # Whether it has weights.
    needs_bias: ClassVar[bool] = True  # False if a sum of its features can give any constant.
    large: ClassVar[bool] = False  # Whether its products gain from bfloat16.

    scaling: Standardize

    def encode(self, image: Array | None, vector: Array | None) -> Array:
        """Return features [batch, ...]. An image is [batch, height, width, channels], as floats."""
        raise NotImplementedError(f"{type(self).__name__} must define encode")

    def features(self, observation: Observation) -> Array:
        """Return [batch, features] float32, from an observation as it is stored."""
        image = None if observation.image is None else jnp.moveaxis(observation.image, 1, -1)
        return flatten(self.encode(as_floats(image), as_floats(observation.vector)))


class Flatten(Torso):
    learns = False

    def encode(self, image: Array | None, vector: Array | None) -> Array:
        return flatten(image, vector)


class OwnModule(Torso):
    """Any Flax module, with its arguments."""

    module: str | None = None
    kwargs: Arguments = field(default_factory=dict)
    own_shape: bool = True  # If not, a board or a table comes flat, in the vector.

    def check(self) -> None:
        if not self.module:
            raise UsageError("network.torso=module needs network.module=my_module:MyNetwork.")

    def encode(self, image: Array | None, vector: Array | None) -> Array:
        module = import_object(str(self.module))(**self.kwargs, name="module")
        tables = self.run.spaces.encoder.tables
        if self.own_shape and image is None and len(tables) == 1:
            image, vector = tables[0].split(vector)
        return jnp.asarray(module(*(part for part in (image, vector) if part is not None)))


def unit_scale(x: Array) -> float:
    return 1 / 255 if x.dtype == jnp.uint8 else 1.0


def as_floats(x: Array | None) -> Array | None:
    return None if x is None else x * jnp.float32(unit_scale(x))


def flatten(*parts: Array | None) -> Array:
    return jnp.concatenate([x.reshape(len(x), -1) for x in parts if x is not None], axis=1)

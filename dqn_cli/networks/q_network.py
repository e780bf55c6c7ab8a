"""The Q-network: optional convolutions, dense layers, and one output per action."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from dqn_cli.envs.spaces import Spaces
from dqn_cli.networks.layers import Convolution, Dense
from dqn_cli.networks.settings import NetworkSettings

Params = dict[str, Any]  # {layer: {"kernel": array, "bias": array}}, all float32.


class QNetwork(nn.Module):
    settings: NetworkSettings
    num_actions: int
    precision: str = "float32"  # Of the products' inputs. The heads are always float32.

    @nn.compact
    def __call__(self, observations: Array) -> Array:
        """[batch, channels, height, width] or [batch, features] -> [batch, actions] float32."""
        x, scheme = observations, self.settings.init
        scale = 1 / 255 if x.dtype == jnp.uint8 else 1.0
        gain = self.settings.contrast_gain
        if self.settings.convolutions:
            x, scale = jnp.moveaxis(x, 1, -1), scale * (gain or 1)
        for i, (filters, size, stride) in enumerate(self.settings.convolutions):
            centered = i == 0 and gain is not None
            layer = Convolution(filters, size, stride, scheme, centered, name=f"convolution_{i}")
            x, scale = nn.relu(layer(x.astype(self.precision), scale)), 1.0
        x = x.reshape(len(x), -1) * scale
        for i, features in enumerate(self.settings.hidden):
            x = nn.relu(Dense(features, scheme, name=f"dense_{i}")(x.astype(self.precision)))
        # The gaps between actions' values are often below bfloat16's resolution.
        q = Dense(self.num_actions, scheme, name="q")(x)
        if self.settings.dueling:
            return Dense(1, scheme, name="value")(x) + q - q.mean(axis=1, keepdims=True)
        return q

    @nn.nowrap
    def init_params(self, key: Array, spaces: Spaces) -> Params:
        return dict(self.init(key, jnp.zeros((1, *spaces.shape), spaces.dtype))["params"])

    @nn.nowrap
    def q_values(self, params: Params, observations: Array) -> Array:
        q: Any = self.apply({"params": params}, observations)
        return q

    @nn.nowrap
    def rounded(self, params: Params) -> Params:
        """Round the large kernels ahead of time, for weights that seldom change."""
        return {
            name: layer | {"kernel": layer["kernel"].astype(self.precision)}
            if name.startswith("dense_")
            else layer
            for name, layer in params.items()
        }

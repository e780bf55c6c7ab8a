"""From features to outputs for each action. The methods add their layers to the calling module."""

from collections.abc import Sequence
from typing import Annotated, Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax
from pydantic import Field

from dqn_cli.errors import UsageError
from dqn_cli.networks.layers import NEEDS_HIDDEN, RANDOMNESS, Dense, Layers
from dqn_cli.parts import Key, Needs, Part
from dqn_cli.settings import Positive, PositiveCount


class Head(Part):
    prefix = "network."

    layers: Layers
    hidden: tuple[PositiveCount, ...]
    # Each hidden layer's sums get a root mean square of 1. It has no weights, and so costs little.
    rms_norm: Annotated[bool, NEEDS_HIDDEN] = False
    dueling: bool = False  # Q = V + A - mean(A) (Wang et al., 2016).
    two_streams: Annotated[bool, Needs("network.dueling", "network.dueling=true")] = False
    shared_bias: bool = False  # One bias for all actions' outputs.
    action_input: bool = False  # The action goes in beside the state, and one value comes out.
    noisy: bool = False  # Fortunato et al. (2018),
    noise_scale: Annotated[Positive, Needs("network.noisy", "network.noisy=true")] = 0.5  # sigma_0.
    count: Annotated[PositiveCount, Field(le=1000), Key("network.heads")] = 1

    def check(self) -> None:
        if self.action_input and (self.dueling or self.shared_bias):
            raise UsageError(
                "network.action_input gives one value at a time, and network.dueling and "
                "network.shared_bias work across all actions' outputs. Turn them off."
            )


class HeadLayers:
    """Builds a head's layers, for one call of the network."""

    def __init__(self, head: Head, size: int, biased: bool, noise_draws: int) -> None:
        self._head, self._size, self._actions = head, size, head.run.spaces.actions.count
        self._biased, self._noise_draws = biased or bool(head.hidden), noise_draws

    def __call__(self, x: Array, layers: Sequence[int]) -> Array:
        """[rows, features] -> [rows, heads, actions, size], through these of the hidden layers."""
        if self._head.count == 1:
            return self.outputs(x, layers)[:, None]
        rngs: Any = {"params": True, RANDOMNESS: True}
        axes: Any = {"in_axes": None, "out_axes": 1, "variable_axes": {"params": 0}}
        heads = nn.vmap(_BootstrapHead, split_rngs=rngs, axis_size=self._head.count, **axes)
        outputs: Array = heads(self, tuple(layers), name="heads")(x)
        return outputs

    def hidden(self, x: Array, layers: Sequence[int], prefix: str = "dense") -> Array:
        for i in layers:
            layer = self._dense(self._head.hidden[i], f"{prefix}_{i}")
            x = layer(x.astype(self._head.run.precision))
            if self._head.rms_norm:
                x *= lax.rsqrt((x * x).mean(axis=1, keepdims=True) + 1e-6)
            x = self._head.layers.activate(x, f"{prefix}_{i}")
        return x

    def outputs(self, x: Array, layers: Sequence[int]) -> Array:
        head, actions, size = self._head, self._actions, self._size
        # The last layers stay float32: the gaps between actions are often below bfloat16's step.
        if head.action_input:  # Q(state, action) takes a pass through the layers for every action.
            pairs = jnp.hstack([x.repeat(actions, axis=0), jnp.tile(jnp.eye(actions), (len(x), 1))])
            hidden = self.hidden(pairs, layers).astype(jnp.float32)
            return self._dense(size, "q")(hidden).reshape(len(x), actions, size)
        hidden = self.hidden(x, layers).astype(jnp.float32)
        q = self._dense(actions * size, "q", head.shared_bias)(hidden).reshape(-1, actions, size)
        if not head.dueling:
            return q
        if head.two_streams:
            hidden = self.hidden(x, layers, prefix="value_dense").astype(jnp.float32)
        return self._dense(size, "value")(hidden)[:, None] + q - q.mean(axis=1, keepdims=True)

    def _dense(self, features: int, name: str, shared_bias: bool = False) -> Dense:
        noise = self._head.noise_scale if self._head.noisy else 0.0
        options = noise, self._noise_draws, shared_bias, self._biased
        return Dense(features, self._head.layers.init, *options, name=name)


class _BootstrapHead(nn.Module):
    head: HeadLayers
    layers: tuple[int, ...]

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return self.head.outputs(x, self.layers)

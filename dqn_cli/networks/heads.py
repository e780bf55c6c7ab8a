"""From features to each action's value, or to the distribution of its return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.networks.layers import RANDOMNESS, Dense
from dqn_cli.networks.settings import NetworkSettings
from dqn_cli.networks.torsos import activate

COSINES = 64


@dataclass(frozen=True)
class Head:
    """Its methods add their layers to the calling module."""

    settings: NetworkSettings
    num_actions: int
    precision: str
    noise_draws: int

    def __call__(self, x: Array, layers: Sequence[int]) -> Array:
        """[rows, features] -> [rows, heads, actions, atoms], through these of the hidden layers."""
        count = self.settings.heads
        if count == 1:
            return self.outputs(x, layers)[:, None]
        rngs: Any = {"params": True, RANDOMNESS: True}
        axes: Any = {"in_axes": None, "out_axes": 1, "variable_axes": {"params": 0}}
        heads = nn.vmap(_OneOfMany, split_rngs=rngs, axis_size=count, **axes)
        values: Array = heads(self, tuple(layers), name="heads")(x)
        return values

    def hidden(self, x: Array, layers: Sequence[int], prefix: str = "dense") -> Array:
        for i in layers:
            layer = self._dense(self.settings.hidden[i], f"{prefix}_{i}")
            x = activate(self.settings, layer(x.astype(self.precision)), f"{prefix}_{i}")
        return x

    def with_fractions(self, x: Array, fractions: Array) -> Array:
        """Give a row for each of fractions [batch, atoms], as IQN does (Dabney et al., 2018)."""
        cosines = jnp.cos(jnp.pi * jnp.outer(fractions, jnp.arange(COSINES)))
        layer = Dense(x.shape[1], self.settings.init, name="fractions")
        embedding = nn.relu(layer(cosines.astype(self.precision))).reshape(*fractions.shape, -1)
        # Rounded and kept apart from the reshape, this large array is written once, and fast.
        rows = lax.optimization_barrier((x[:, None] * embedding).astype(self.precision))
        return rows.reshape(fractions.size, -1)

    def outputs(self, x: Array, layers: Sequence[int]) -> Array:
        settings = self.settings
        atoms = settings.atoms if settings.distribution in ("categorical", "quantile") else 1
        if settings.action_input:
            return self._each_action(x, layers, atoms)
        # These last layers stay float32: the gaps between actions are often below bfloat16's step.
        hidden = self.hidden(x, layers).astype(jnp.float32)
        q = self._dense(self.num_actions * atoms, "q", settings.shared_bias)(hidden)
        q = q.reshape(len(x), self.num_actions, atoms)
        if not settings.dueling:
            return q
        if settings.two_streams:
            hidden = self.hidden(x, layers, prefix="value_dense").astype(jnp.float32)
        return self._dense(atoms, "value")(hidden)[:, None] + q - q.mean(axis=1, keepdims=True)

    def _each_action(self, x: Array, layers: Sequence[int], atoms: int) -> Array:
        """Q(state, action) takes a pass through the layers for every action."""
        count = self.num_actions
        pairs = jnp.hstack([x.repeat(count, axis=0), jnp.tile(jnp.eye(count), (len(x), 1))])
        hidden = self.hidden(pairs, layers).astype(jnp.float32)
        return self._dense(atoms, "q")(hidden).reshape(len(x), count, atoms)

    def _dense(self, features: int, name: str, shared_bias: bool = False) -> Dense:
        noise = self.settings.noise_scale if self.settings.noisy else 0.0
        # Fixed features span the constants already, and a bias would spread every update afar.
        biased = self.settings.features == "none" or bool(self.settings.hidden)
        options = noise, self.noise_draws, shared_bias, biased
        return Dense(features, self.settings.init, *options, name=name)


class _OneOfMany(nn.Module):
    head: Head
    layers: tuple[int, ...]

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return self.head.outputs(x, self.layers)

"""C51 (Bellemare et al., 2017): the probabilities of evenly spaced returns, as logits."""

from typing import Annotated

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from pydantic import Field

from dqn_cli.errors import UsageError
from dqn_cli.networks.values.base import Target, ValueOutput
from dqn_cli.networks.weights import Params, map_output_layers
from dqn_cli.settings import Number

Atoms = Annotated[int, Field(ge=2, le=2000)]

MEANS_SHARE = 0.6  # Of a support that follows the returns.
UNLIKELY = 5.0  # In logits.


class Categorical(ValueOutput):
    atoms: Atoms = 51
    v_min: Number = -10.0
    v_max: Number = 10.0

    @property
    def size(self) -> int:
        return self.atoms

    @property
    def support(self) -> Array:
        return jnp.linspace(self.v_min, self.v_max, self.atoms)

    def check(self) -> None:
        if self.v_min >= self.v_max:
            raise UsageError(f"network.v_min={self.v_min:g} must be below v_max={self.v_max:g}.")

    def mean(self, outputs: Array) -> Array:
        return jax.nn.softmax(outputs) @ self.support

    def loss(self, outputs: Array, fractions: Array, target: Target) -> Array:
        return jnp.asarray(optax.softmax_cross_entropy(outputs, self.target_probs(target)))

    def target_probs(self, target: Target) -> Array:
        probs = (target.probs_t[:, None] * jax.nn.softmax(target.outputs_t)).sum(axis=0)
        returns = target.mean + target.discount * (self.support - (probs * self.support).sum())
        return project(returns, probs, self.support)

    def priority(self, loss: Array, td_error: Array) -> Array:
        return loss

    def rescaled(self, params: Params, ratio: Array) -> Params:
        """Each atom takes the logits of the place that its return had. New ones start unlikely."""
        places = self.support / ratio
        shares = _nearness(places, self.support)
        new = (places < self.v_min) | (places > self.v_max)

        def move(name: str, weights: Array) -> Array:
            if weights.shape[-1] % self.atoms:  # One bias for all.
                return weights
            moved = weights.reshape(-1, self.atoms) @ shares
            return (moved - UNLIKELY * new[None] * (name == "bias")).reshape(weights.shape)

        return lax.cond(ratio < 1, lambda: map_output_layers(move, params), lambda: params)

    def overflow(self, td_targets: Array) -> Array:
        """A distribution needs room around its mean."""
        return jnp.abs(td_targets).max() / (MEANS_SHARE * max(-self.v_min, self.v_max))


def project(returns: Array, probs: Array, support: Array) -> Array:
    """Share each return's probability between the two nearest atoms."""
    return (_nearness(returns, support) * probs[None]).sum(axis=1)


def _nearness(returns: Array, support: Array) -> Array:
    """Return [atoms, returns], whose columns sum to 1."""
    distances = jnp.abs(jnp.clip(returns, support[0], support[-1])[None] - support[:, None])
    return jnp.maximum(1 - distances / (support[1] - support[0]), 0)

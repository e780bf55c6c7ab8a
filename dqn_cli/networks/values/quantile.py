"""Quantiles of the return: at fixed fractions (QR-DQN) or at sampled ones (IQN).

Both are from Dabney et al. (2018).
"""

from collections.abc import Callable
from typing import Annotated

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.networks.cpu.control import materialize
from dqn_cli.networks.layers import Dense, Layers
from dqn_cli.networks.values.base import Target, ValueOutput, evenly_spaced
from dqn_cli.networks.values.categorical import Atoms
from dqn_cli.parts import Key
from dqn_cli.settings import Positive

COSINES = 64


class Quantile(ValueOutput):
    atoms: Atoms = 51
    kappa: Annotated[Positive, Key("agent.huber_delta")] = 1.0

    @property
    def size(self) -> int:
        return self.atoms

    def loss(self, outputs: Array, fractions: Array, target: Target) -> Array:
        quantiles_t = (target.probs_t[:, None] * target.outputs_t).sum(axis=0)
        returns = target.mean + target.discount * (quantiles_t - quantiles_t.mean())
        return quantile_loss(outputs, fractions, returns, self.kappa)

    def priority(self, loss: Array, td_error: Array) -> Array:
        return loss


class Implicit(Quantile):
    """Each fraction is an input, and takes a pass through the head for its one quantile."""

    needs_learnt_features = True

    layers: Layers

    @property
    def size(self) -> int:
        return 1

    def fractions(self, batch: int, key: Array | None) -> Array:
        if key is None:
            return evenly_spaced(batch, self.atoms)
        return jax.random.uniform(key, (batch, self.atoms))

    def outputs(self, features: Array, fractions: Array, head: Callable[[Array], Array]) -> Array:
        cosines = jnp.cos(jnp.pi * jnp.outer(fractions, jnp.arange(COSINES)))
        layer = Dense(features.shape[1], self.layers.init, name="fractions")
        embedding = nn.relu(layer(cosines.astype(self.run.precision))).reshape(*fractions.shape, -1)
        rows = materialize((features[:, None] * embedding).astype(self.run.precision))
        quantiles = head(rows.reshape(fractions.size, -1))
        return jnp.moveaxis(quantiles.reshape(*fractions.shape, *quantiles.shape[1:3]), 1, 3)


@jax.custom_vjp
def quantile_loss(quantiles: Array, fractions: Array, returns: Array, kappa: float) -> Array:
    """The quantile Huber loss: a sum over quantiles, and a mean over returns."""
    return _loss_and_gradient(quantiles, fractions, returns, kappa)[0]


def _loss_and_gradient(
    quantiles: Array, fractions: Array, returns: Array, kappa: float
) -> tuple[Array, Array]:
    """Written out, the gradient needs none of the [returns, quantiles] arrays to be kept."""
    errors = returns[:, None] - quantiles[None]
    slopes = jnp.clip(errors / kappa, -1, 1)
    weighted = jnp.where(errors < 0, 1 - fractions[None], fractions[None]) * slopes
    return (weighted * (errors - kappa * slopes / 2)).mean(axis=0).sum(), -weighted.mean(axis=0)


quantile_loss.defvjp(_loss_and_gradient, lambda gradient, dy: (dy * gradient, None, None, None))

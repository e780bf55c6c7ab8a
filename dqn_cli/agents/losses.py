"""How far one action's output is from its target, for each kind of output."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from dqn_cli.agents.exploration import only_allowed
from dqn_cli.agents.settings import AgentSettings
from dqn_cli.agents.targets import Backup
from dqn_cli.networks.q_network import QNetwork
from dqn_cli.replay.windows import Transition


class Miss(NamedTuple):
    loss: Array
    priority: Array
    td_error: Array  # The target's mean less the Q-value.


def miss(
    settings: AgentSettings,
    network: QNetwork,
    output_tm1: Array,  # [atoms], of the action taken.
    fractions: Array,  # [atoms]
    backup: Backup,
    outputs_t: Array,  # [actions, atoms]
) -> Miss:
    def expected(per_action: Array) -> Array:
        return (backup.policy[:, None] * per_action).sum(axis=0)

    if network.settings.distribution == "categorical":
        support, chances = network.support(), expected(jax.nn.softmax(outputs_t))
        returns = backup.offset + backup.discount * support
        loss = optax.softmax_cross_entropy(output_tm1, project(returns, chances, support))
        return Miss(loss, loss, chances @ returns - network.means(output_tm1))
    returns = backup.offset + backup.discount * expected(outputs_t)
    td_error = returns.mean() - output_tm1.mean()
    if network.settings.distribution == "none":
        return Miss(scalar_loss(settings, td_error), jnp.abs(td_error), td_error)
    loss = quantile_loss(output_tm1, fractions, returns, settings.huber_delta)
    return Miss(loss, loss, td_error)


def scalar_loss(settings: AgentSettings, error: Array) -> Array:
    if settings.loss == "huber":
        return jnp.asarray(optax.huber_loss(error, delta=settings.huber_delta))
    return error**2 / 2


def margin_loss(q: Array, demonstrated: Transition, margin: float) -> Array:
    """How far q [heads, actions] is from favouring the action by a margin (Hester et al., 2018)."""
    action, mask = demonstrated.action, demonstrated.observation.mask
    others = jnp.arange(q.shape[1]) != action
    rivals = only_allowed(
        q + margin * others[None], None if mask is None else (mask | ~others)[None]
    )
    return rivals.max(axis=1) - q[:, action]


def project(returns: Array, chances: Array, support: Array) -> Array:
    """Share each return's chance between the two nearest atoms (Bellemare et al., 2017)."""
    distances = jnp.abs(jnp.clip(returns, support[0], support[-1])[None] - support[:, None])
    return (jnp.maximum(1 - distances / (support[1] - support[0]), 0) * chances[None]).sum(axis=1)


@jax.custom_vjp
def quantile_loss(quantiles: Array, fractions: Array, returns: Array, delta: float) -> Array:
    """The quantile Huber loss (Dabney et al., 2018): a sum over quantiles, a mean over returns."""
    return _quantile_forward(quantiles, fractions, returns, delta)[0]


def _quantile_forward(
    quantiles: Array, fractions: Array, returns: Array, delta: float
) -> tuple[Array, Array]:
    """Written out, the gradient needs none of the [returns, quantiles] arrays to be kept."""
    errors = returns[:, None] - quantiles[None]
    slopes = jnp.clip(errors / delta, -1, 1)
    pulls = jnp.where(errors < 0, 1 - fractions[None], fractions[None]) * slopes
    return (pulls * (errors - delta * slopes / 2)).mean(axis=0).sum(), -pulls.mean(axis=0)


quantile_loss.defvjp(_quantile_forward, lambda slopes, dy: (dy * slopes, None, None, None))

"""The Q-network: a torso, an optional memory, and heads with an output for each action."""

from dataclasses import replace
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from dqn_cli.envs.observations import Observation
from dqn_cli.envs.spaces import Spaces
from dqn_cli.networks.features import features
from dqn_cli.networks.heads import Head
from dqn_cli.networks.layers import RANDOMNESS, Lstm
from dqn_cli.networks.settings import NetworkSettings
from dqn_cli.networks.standardize import Standardize, StandardizeImage, from_bounds, scaled
from dqn_cli.networks.torsos import torso

Params = dict[str, Any]  # {layer: {"kernel": array, "bias": array}}, all float32.


class Outputs(NamedTuple):
    values: Array  # [batch, heads, actions, atoms]: values, quantiles, or logits over the support.
    fractions: Array  # [batch, atoms]; which quantiles they are, if they are quantiles.


class Past(NamedTuple):
    """What a recurrent network needs. Its observations are [time * batch, ...]."""

    state: Array  # [batch, 2 * lstm]
    first: Array  # [time, batch] bool; the state is wiped before this step.


class QNetwork(nn.Module):
    settings: NetworkSettings
    num_actions: int
    precision: str = "float32"  # Of the products' inputs. The last layer is always float32.

    @nn.compact
    def __call__(
        self, observation: Observation, past: Past, noise_draws: int, fractions: Array | None = None
    ) -> tuple[Outputs, Array]:
        settings = self.settings
        head = Head(settings, self.num_actions, self.precision, noise_draws)
        if settings.features != "none":
            blank = {
                name: jnp.zeros((1, observation.vector.shape[1])) for name in ("shift", "scale")
            }
            scaling = lax.stop_gradient(self.param("input", lambda _: blank))
            observation = Observation(
                vector=features(settings, scaled(scaling, observation.vector))
            )
        elif settings.standardize and observation.vector is not None:
            observation = observation._replace(vector=Standardize(name="input")(observation.vector))
        if settings.standardize_image and observation.image is not None:
            image = StandardizeImage(name="image_input")(observation.image)
            observation = observation._replace(image=image)
        x = torso(settings, observation, self.precision)
        if settings.torso_gradient_scale != 1:
            x = optax.scale_gradient(x, settings.torso_gradient_scale)
        layers, state, batch = range(len(settings.hidden)), past.state, len(x)
        implicit = settings.distribution == "implicit"
        if (settings.lstm or implicit) and not (settings.convolutional or settings.module):
            x, layers = head.hidden(x, layers[:1]), layers[1:]  # Both need learnt features.
        if settings.lstm:
            x, state = Lstm(settings.lstm, settings.init, name="lstm")(
                x.astype(self.precision), *past
            )
        fractions = self._fractions(batch) if fractions is None else fractions
        if implicit:
            values = head(head.with_fractions(x, fractions), layers)
            values = jnp.moveaxis(values.reshape(batch, settings.atoms, *values.shape[1:3]), 1, 3)
        else:
            values = head(x, layers)
        if settings.prior_scale:  # Osband et al. (2018). No gradient reaches it, so it stays.
            fixed = replace(
                settings,
                prior_scale=0,
                noisy=False,
                standardize=False,
                standardize_image=False,
                features="none",
            )
            prior = QNetwork(fixed, self.num_actions, self.precision, name="prior")
            offsets = prior(observation, past, noise_draws, fractions)[0].values
            values += settings.prior_scale * lax.stop_gradient(offsets)
        return Outputs(values, fractions), state

    def _fractions(self, batch: int) -> Array:
        shape = (batch, self.settings.atoms)
        if self.settings.distribution == "implicit" and self.has_rng(RANDOMNESS):
            return jax.random.uniform(self.make_rng(RANDOMNESS), shape)
        return jnp.broadcast_to((jnp.arange(shape[1])[None] + 0.5) / shape[1], shape)

    @nn.nowrap
    def init_params(self, key: Array, spaces: Spaces) -> Params:
        observation = spaces.blank.map(jnp.asarray)
        variables = self.init({"params": key}, observation, self.no_past(1), 1)
        if others := variables.keys() - {"params"}:
            raise ValueError(f"it keeps {', '.join(others)}, and only params are supported")
        bounds = {} if self.settings.features == "none" else {"input": from_bounds(spaces)}
        return dict(variables["params"]) | bounds

    @nn.nowrap
    def no_past(self, batch: int) -> Past:
        return Past(jnp.zeros((batch, 2 * self.settings.lstm)), jnp.ones((1, batch), bool))

    @nn.nowrap
    def run(
        self,
        params: Params,
        observation: Observation,
        key: Array | None = None,  # Without one there is no noise, and fractions are evenly spaced.
        past: Past | None = None,
        noise_draws: int = 1,
    ) -> tuple[Outputs, Array]:
        """Return the outputs, and the recurrent state after them."""
        past = past or self.no_past(len(jax.tree.leaves(observation)[0]))
        rngs = {} if key is None else {RANDOMNESS: key}
        result: Any = self.apply({"params": params}, observation, past, noise_draws, rngs=rngs)
        return result

    @nn.nowrap
    def means(self, values: Array) -> Array:
        """[..., atoms] -> [...]: the Q-values that the outputs stand for."""
        if self.settings.distribution == "categorical":
            return nn.softmax(values) @ self.support()
        return values.mean(axis=-1)

    @nn.nowrap
    def support(self) -> Array:
        return jnp.linspace(self.settings.v_min, self.settings.v_max, self.settings.atoms)

    @nn.nowrap
    def rounded(self, params: Params) -> Params:
        """Round the large kernels ahead of time, for weights that seldom change."""

        def round_if_large(path: tuple[Any, ...], weights: Array) -> Array:
            layer, name = path[0].key, path[-1].key
            large = layer.startswith(("dense_", "value_dense_")) and name.startswith("kernel")
            return weights.astype(self.precision) if large else weights

        rounded: Params = jax.tree.map_with_path(round_if_large, params)
        return rounded

"""Optimisers whose learning rate follows the run's steps, not their own count of updates."""

from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import optax
from jax import Array
from pydantic import Field

from dqn_cli.errors import UsageError
from dqn_cli.networks.layers import NEEDS_HIDDEN
from dqn_cli.networks.weights import is_in_output_layer
from dqn_cli.parts import Key, Needs, Part
from dqn_cli.settings import Count, NonNegative, Positive, Share

NEEDS_ADAPTIVE = Needs("optimizer.name", "an optimizer other than sgd", lambda name: name != "sgd")


class LearningRate(Part):
    prefix = "optimizer."

    learning_rate: Positive
    final_rate_share: Share = 1.0  # The rate falls linearly to this share of itself,
    anneal_steps: Count  # over this many steps from the run's start.

    def check(self) -> None:
        if self.final_rate_share == 0 and self.anneal_steps <= self.run.schedule.warmup_steps:
            raise UsageError(
                "The learning rate would be 0 before the first update. Raise "
                "optimizer.anneal_steps."
            )

    def rate_at(self, step: Array | int) -> Array:
        progress = jnp.clip(step / max(self.anneal_steps, 1), 0, 1)
        return self.learning_rate * (1 - progress * (1 - self.final_rate_share))

    def schedules(self, step: Array) -> dict[str, Array]:
        return {"learning_rate": self.rate_at(step)}


class Optimizer(LearningRate):
    name: Literal["sgd", "adam", "radam", "adadelta", "rmsprop", "centered_rmsprop"]
    eps: Annotated[Positive, NEEDS_ADAPTIVE] = 1e-8
    # The decay of the squared gradient's running mean, which RMSProp and Adadelta call rho.
    beta2: Annotated[Share, Field(lt=1), Key("optimizer.square_decay"), NEEDS_ADAPTIVE] = 0.999
    max_grad_norm: Positive | None = None
    weight_decay: NonNegative = 0.0  # An L2 penalty on the kernels, added to the gradient.
    # AdamW's, on the hidden layers' kernels. On the last it would shrink the values themselves.
    decoupled_decay: Annotated[NonNegative, NEEDS_HIDDEN] = 0.0

    def init(self, params: Any) -> optax.OptState:
        return self.transform().init(params)

    def apply_gradients(
        self, params: Any, gradients: Any, state: optax.OptState, step: Array
    ) -> tuple[Any, optax.OptState]:
        """Return the weights and the optimiser's state after one update."""

        def with_penalty(path: tuple[Any, ...], gradient: Array, weight: Array) -> Array:
            return gradient + self.weight_decay * weight if _is_kernel(path) else gradient

        def with_decay(path: tuple[Any, ...], direction: Array, weight: Array) -> Array:
            hidden = _is_kernel(path) and not is_in_output_layer(path)
            return direction + self.decoupled_decay * weight if hidden else direction

        if self.weight_decay:
            gradients = jax.tree.map_with_path(with_penalty, gradients, params)
        direction, state = self.transform().update(gradients, state)
        if self.decoupled_decay:
            direction = jax.tree.map_with_path(with_decay, direction, params)
        rate = self.rate_at(step)
        return jax.tree.map(lambda weight, d: weight - rate * d, params, direction), state

    def transform(self) -> optax.GradientTransformation:
        """Return the optimiser, short of its multiplication by the learning rate."""
        beta2, eps = self.beta2, self.eps
        scaling = {
            "adam": optax.scale_by_adam(b2=beta2, eps=eps),
            "radam": optax.scale_by_radam(b2=beta2, eps=eps),
            "sgd": optax.identity(),
            "adadelta": optax.scale_by_adadelta(beta2, eps),
            "rmsprop": optax.scale_by_rms(beta2, eps, eps_in_sqrt=True),
            "centered_rmsprop": optax.scale_by_stddev(beta2, eps, eps_in_sqrt=True),
        }[self.name]
        clip = [optax.clip_by_global_norm(self.max_grad_norm)] if self.max_grad_norm else []
        return optax.chain(*clip, scaling)


def _is_kernel(path: tuple[Any, ...]) -> bool:
    return jax.tree_util.keystr(path[-1:], simple=True) == "kernel"

"""Optimisers whose learning rate follows the run's steps, not their own count of updates."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from dqn_cli.agents.settings import OptimizerSettings


def descent_direction(settings: OptimizerSettings) -> optax.GradientTransformation:
    """Return the optimiser, short of its multiplication by the learning rate."""
    decay, eps = settings.square_decay, settings.eps
    scaling = {
        "adam": optax.scale_by_adam(b2=decay, eps=eps),
        "radam": optax.scale_by_radam(b2=decay, eps=eps),
        "sgd": optax.identity(),
        "adadelta": optax.scale_by_adadelta(decay, eps),
        "rmsprop": optax.scale_by_rms(decay, eps, eps_in_sqrt=True),
        "centered_rmsprop": optax.scale_by_stddev(decay, eps, eps_in_sqrt=True),
    }[settings.name]
    clip = [optax.clip_by_global_norm(settings.max_grad_norm)] if settings.max_grad_norm else []
    return optax.chain(*clip, scaling)


def learning_rate_at(settings: OptimizerSettings, step: Array | int) -> Array:
    progress = jnp.clip(step / max(settings.anneal_steps, 1), 0, 1)
    return settings.learning_rate * (1 - progress * (1 - settings.final_rate_share))


def descend(
    settings: OptimizerSettings, params: Any, gradients: Any, state: optax.OptState, step: Array
) -> tuple[Any, optax.OptState]:
    """Return the weights and the optimiser's state after one update."""

    def with_penalty(path: tuple[Any, ...], gradient: Array, weight: Array) -> Array:
        trained = path[0].key != "prior" and path[-1].key == "kernel"
        return gradient + settings.weight_decay * weight if trained else gradient

    if settings.weight_decay:
        gradients = jax.tree.map_with_path(with_penalty, gradients, params)
    direction, state = descent_direction(settings).update(gradients, state)
    rate = learning_rate_at(settings, step)
    return jax.tree.map(lambda weight, d: weight - rate * d, params, direction), state

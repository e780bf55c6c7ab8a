"""Run the online and the target network over a batch, so that the maths can take one transition."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.agents.base import LOSS_KEY, Metrics, only_allowed
from dqn_cli.errors import UsageError
from dqn_cli.networks.q_network import Outputs, Past, QNetwork
from dqn_cli.networks.weights import Weights
from dqn_cli.replay.replay import Batch
from dqn_cli.replay.windows import Transition


class Sample(NamedTuple):
    """One transition from s (`tm1`) to s' (`t`), as one head sees it.

    Each `q` is [actions], with -inf for the forbidden. Only `q_tm1` and `outputs_tm1` have a
    gradient. The compiler drops any pass through a network whose result goes unused.
    """

    transition: Transition
    q_tm1: Array
    q_t: Array
    q_target_tm1: Array
    q_target_t: Array
    outputs_tm1: Array  # [size]; the online network's, for the action taken.
    outputs_t: Array  # [actions, size]; the target network's.
    fractions: Array  # [size]
    clip_weight: Array  # []
    key: Array  # This transition's own, for a target or a loss that is random.
    step: Any = 0  # [] int32; the run's count of steps.
    state: Any = None  # What `init_state` and `update_state` keep.

    @property
    def q_taken(self) -> Array:
        return self.q_tm1[self.transition.action]


def for_each(function: Callable[..., Any], samples: Sample, *arguments: Array) -> Any:
    """Apply a function of one sample to all of them, and return [batch, heads]."""
    by_row: Any = Sample._make([0] * len(samples))._replace(step=None, state=None)
    by_head = by_row._replace(transition=None, fractions=None, clip_weight=None, key=None)
    rest = [0] * len(arguments)
    return jax.vmap(jax.vmap(function, (by_head, *rest)), (by_row, *rest))(samples, *arguments)


def batch_means(metrics: Metrics, batch: Batch) -> Metrics:
    """Average each [batch, heads] over the rows that are not padding."""
    for name, values in metrics.items():
        if values.ndim != 2:
            raise UsageError(
                f"The metric {name!r} has the shape {values.shape[2:]}. Return one number for "
                "each sample, such as its mean."
            )
    return {name: values.mean(where=batch.real[:, None]) for name, values in metrics.items()}


def make_samples(
    network: QNetwork, online: Weights, target: Weights | None, batch: Batch, key: Array
) -> Sample:
    """With no target network, the online one stands in for it."""
    transitions, (online_key, target_key) = batch.transitions, jax.random.split(key)
    run = _run_on_sequences if batch.window else _run_on_transitions
    online_tm1, online_t = run(network, online, batch, online_key)
    target_tm1, target_t = lax.stop_gradient(online_tm1), online_t
    if target:
        target_tm1, target_t = run(network, target, batch, target_key)
    mask_tm1, mask_t = transitions.observation.mask, transitions.next_observation.mask
    if mask_t is not None:  # Even a row of padding must give finite values, for its weight of 0.
        mask_tm1 |= jax.nn.one_hot(transitions.action, mask_t.shape[1], dtype=bool)
        mask_t |= ~mask_t.any(axis=1, keepdims=True)

    def q(outputs: Outputs, mask: Array | None) -> Array:
        return jax.vmap(only_allowed, (1, None), 1)(network.output.mean(outputs.values), mask)

    return Sample(
        transitions,
        q_tm1=q(online_tm1, mask_tm1),
        q_t=q(online_t, mask_t),
        q_target_tm1=q(target_tm1, mask_tm1),
        q_target_t=q(target_t, mask_t),
        outputs_tm1=jax.vmap(lambda x, a: x[:, a])(online_tm1.values, transitions.action),
        outputs_t=target_t.values,
        fractions=online_tm1.fractions,
        clip_weight=batch.clip_weights,
        key=jax.random.split(jax.random.fold_in(key, LOSS_KEY), len(batch.weights)),
    )


def _run_on_transitions(
    network: QNetwork, weights: Weights, batch: Batch, key: Array
) -> tuple[Outputs, Outputs]:
    key_tm1, key_t = jax.random.split(key)
    tm1, _ = network.apply(weights, batch.transitions.observation, key_tm1)
    t, _ = network.apply(lax.stop_gradient(weights), batch.transitions.next_observation, key_t)
    return tm1, t


def _run_on_sequences(
    network: QNetwork, weights: Weights, batch: Batch, key: Array
) -> tuple[Outputs, Outputs]:
    """The burn-in starts from a blank state, and has no gradient."""
    assert batch.window
    (burn_in, steps), count = batch.window, len(batch.rows)
    n_step = batch.transitions.rewards.shape[1]
    sequences = (len(steps.first) - count) // n_step  # Each has n more steps than transitions.
    state = network.no_past(sequences).state
    if burn_in:
        past = Past(state, burn_in.first.reshape(-1, sequences))
        _, state = network.apply(lax.stop_gradient(weights), burn_in.observation, key, past)
    past = Past(state, steps.first.reshape(-1, sequences))
    outputs, _ = network.apply(weights, steps.observation, key, past)
    next_rows = jnp.arange(count) + batch.transitions.steps * sequences
    tm1 = jax.tree.map(lambda x: x[:count], outputs)
    return tm1, jax.tree.map(lambda x: lax.stop_gradient(x)[next_rows], outputs)

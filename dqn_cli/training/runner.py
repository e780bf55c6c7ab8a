"""An agent, compiled, together with its state."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dqn_cli.agents.base import AgentState, Apprentice, Metrics
from dqn_cli.envs.base import Timestep
from dqn_cli.networks.q_network import Params
from dqn_cli.replay.rings import HostRing
from dqn_cli.replay.storage import on_host, storages_in
from dqn_cli.seeds import Stream, derive_seeds
from dqn_cli.training.compiler import full_precision, jit
from dqn_cli.training.plan import Plan

MAX_BURST = 256  # Updates in one dispatch.


class Saved(NamedTuple):
    agent: AgentState
    actions: Any  # Chosen, and not yet taken.
    updates: Any


class Runner:
    """Keys derive from the seed and the count of steps or updates, so none is ever stored."""

    def __init__(self, plan: Plan, weights: Params | None = None) -> None:
        config, agent = plan.config, plan.agent
        self._agent, self._schedule = agent, config.schedule
        self._on_host = plan.replay_on_host
        # As arguments and not constants, so that all seeds share one cached compilation.
        streams = Stream.WEIGHTS, Stream.ACTING, Stream.LEARNING
        weights_seed, self._acting_seed, self._learning_seed = (
            jax.device_put(np.int32(derive_seeds(config.seed, stream)[0])) for stream in streams
        )
        self.state: AgentState = jit(self._init)(weights, weights_seed)
        self.updates = 0
        self._actions = jax.device_put(plan.spaces.actions.blank.repeat(config.env.num_envs, 0))
        # A user's network may hold XLA's own convolution, which a compiled loop slows tenfold.
        self._max_burst = 1 if config.network.module else MAX_BURST
        # Donating the memory lets XLA write into it, where it would otherwise copy it all.
        self._step = jit(self._observe_and_act, brief=True, donate_argnames="memory")
        self._burst = jit(self._learn_burst, donate_argnames=("learner", "memory"))
        self._update = jax.jit(agent.learn)  # So that it is traced once, here and in a burst.
        self._schedules, self._weights = jax.jit(agent.schedules), jax.jit(agent.weights)
        key = jax.eval_shape(lambda: jax.random.key(0))
        with full_precision():
            *_, metrics = self._update.eval_shape(*self.state[:2], np.int32(0), key)
        self._no_metrics = jax.device_put({name: np.float32(0) for name in metrics})
        self._metric_sums, self._summed_from = self._no_metrics, 0

    @property
    def actions(self) -> np.ndarray:
        return np.asarray(self._actions)

    def act(self, timestep: Timestep, steps: int) -> None:
        """Remember what the previous actions led to, and choose the next ones."""
        memory, carry, self._actions = self._step(
            *self.state, self._actions, timestep, np.int32(steps), self._acting_seed
        )
        self.state = self.state._replace(memory=memory, carry=carry)

    def demonstrate(self, steps: Iterable[tuple[np.ndarray, Timestep]]) -> None:
        assert isinstance(self._agent, Apprentice)
        add = jax.jit(self._agent.demonstrate, donate_argnames="memory")
        for action, timestep in steps:
            self.state = self.state._replace(memory=add(self.state.memory, action, timestep))

    def learn(self, steps: int, limit: float = np.inf) -> bool:
        """Start the updates that are due after `steps`, up to a limit, in the background.

        Return whether none is left.
        """
        due = self._schedule.updates_due(steps)
        stop = int(min(due, self.updates + limit))
        while self.updates < stop:
            count = min(stop - self.updates, self._max_burst)
            update_steps = np.zeros(self._max_burst, np.int32)
            update_steps[:count] = [
                self._schedule.update_step(self.updates + i) for i in range(count)
            ]
            first = np.uint32(self.updates % 2**32)
            learner, memory, self._metric_sums = self._burst(
                *self.state[:2],
                self._metric_sums,
                first,
                np.int32(count),
                update_steps,
                self._learning_seed,
            )
            self.state = self.state._replace(learner=learner, memory=memory)
            self.updates += count
        return self.updates >= due

    def metrics(self) -> dict[str, float]:
        """Return the mean of each metric over the updates since `clear_metrics`."""
        count, sums = self.updates - self._summed_from, jax.device_get(self._metric_sums)
        return {name: float(total) / count for name, total in sums.items()} if count else {}

    def clear_metrics(self) -> None:
        self._metric_sums, self._summed_from = self._no_metrics, self.updates

    def schedules(self, steps: int) -> dict[str, float]:
        values = jax.device_get(self._schedules(np.int32(steps)))
        return {name: float(value) for name, value in values.items()}

    def weights(self) -> Params:
        """Return a copy of the weights, which later updates leave alone."""
        weights: Params = jax.tree.map(np.array, self._weights(self.state.learner))
        return weights

    def wait(self) -> None:
        jax.block_until_ready(self.state)

    def save(self) -> Saved:
        return Saved(self.state, self._actions, np.array(divmod(self.updates, 2**31), np.int32))

    def restore(self, saved: Saved) -> None:
        self.state, self._actions, (high, low) = saved
        self.updates = self._summed_from = int(high) * 2**31 + int(low)

    def close(self) -> None:
        """Free the memory now, for the next run in this process."""
        for storage in storages_in(self.state) if self._on_host else ():
            storage.rows.frame.map(HostRing.release)
        del self.state

    def _init(self, weights: Params | None, seed: Array) -> AgentState:
        if weights is None:
            state = self._agent.init(self._agent.init_weights(_key(seed, 0)))
        else:  # Returned as they came, the online and the target weights would share buffers.
            state = self._agent.init(lax.optimization_barrier(weights))
        return state._replace(memory=on_host(state.memory)) if self._on_host else state

    def _observe_and_act(
        self,
        learner: Any,
        memory: Any,
        carry: Any,
        action: Array,
        timestep: Timestep,
        step: Array,
        seed: Array,
    ) -> tuple[Any, Any, Array]:
        memory = self._agent.observe(memory, action, timestep)
        key = _key(seed, step)
        return memory, *self._agent.act(learner, carry, timestep, step, key)

    def _learn_burst(
        self,
        learner: Any,
        memory: Any,
        sums: Metrics,
        first: Array,
        count: Array,
        steps: Array,
        seed: Array,
    ) -> tuple[Any, Any, Metrics]:
        """`count` is not static, so bursts of every length share one compilation."""

        def update(i: Array, state: tuple[Any, Any, Metrics]) -> tuple[Any, Any, Metrics]:
            learner, memory, sums = state
            key = _key(seed, first + i.astype(jnp.uint32))
            learner, memory, metrics = self._update(learner, memory, steps[i], key)
            return learner, memory, jax.tree.map(jnp.add, sums, metrics)

        if len(steps) == 1:
            return update(jnp.int32(0), (learner, memory, sums))
        result: tuple[Any, Any, Metrics] = lax.fori_loop(0, count, update, (learner, memory, sums))
        return result


def _key(seed: Array, index: Array | int) -> Array:
    return jax.random.fold_in(jax.random.key(seed), index)

"""An agent, compiled, together with its state."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dqn_cli.agents.base import Agent, Metrics
from dqn_cli.agents.schedule import Schedule
from dqn_cli.envs.base import Timestep
from dqn_cli.networks.q_network import Params
from dqn_cli.seeds import Stream, derive_seeds
from dqn_cli.training.device import compiler_options

MAX_BURST = 256  # Updates in one dispatch.


class Runner:
    """Keys derive from the seed and the count of steps or updates, so none is ever stored."""

    def __init__(self, agent: Agent, schedule: Schedule, seed: int, num_envs: int) -> None:
        self.agent, self._schedule, self._seed = agent, schedule, seed
        self.state = jax.jit(lambda: agent.init(self._key(Stream.WEIGHTS, 0)))()
        self.updates = 0
        self._actions = jax.device_put(np.zeros(num_envs, np.int32))
        # Donating the memory lets XLA write into it, where it would otherwise copy it all.
        options: dict[str, Any] = {"compiler_options": compiler_options()}
        self._step = jax.jit(self._observe_and_act, donate_argnames="memory", **options)
        self._burst = jax.jit(self._learn_burst, donate_argnames=("learner", "memory"), **options)
        *_, metrics = jax.eval_shape(
            agent.learn, *self.state[:2], np.int32(0), self._key(Stream.LEARNING, 0)
        )
        self._no_metrics = jax.device_put({name: np.float32(0) for name in metrics})
        self._metric_sums, self._summed_from = self._no_metrics, 0

    def act(self, timestep: Timestep, steps: int) -> np.ndarray:
        """Remember what the previous actions led to, and return the next ones."""
        memory, carry, self._actions = self._step(
            *self.state, self._actions, timestep, np.int32(steps)
        )
        self.state = self.state._replace(memory=memory, carry=carry)
        return np.asarray(self._actions)

    def learn(self, steps: int) -> None:
        """Start all the updates that are due after `steps`. They run in the background."""
        due = self._schedule.updates_due(steps)
        while self.updates < due:
            count = min(due - self.updates, MAX_BURST)
            update_steps = np.zeros(MAX_BURST, np.int32)
            update_steps[:count] = [
                self._schedule.update_step(self.updates + i) for i in range(count)
            ]
            first = np.uint32(self.updates % 2**32)
            learner, memory, self._metric_sums = self._burst(
                *self.state[:2], self._metric_sums, first, np.int32(count), update_steps
            )
            self.state = self.state._replace(learner=learner, memory=memory)
            self.updates += count

    def take_metrics(self) -> dict[str, float]:
        """Return the mean of each metric over the updates since the last call."""
        count, sums = self.updates - self._summed_from, jax.device_get(self._metric_sums)
        self._metric_sums, self._summed_from = self._no_metrics, self.updates
        return {name: float(total) / count for name, total in sums.items()} if count else {}

    def weights(self) -> Params:
        """Return a copy of the weights, which later updates leave alone."""
        weights: Params = jax.tree.map(np.array, self.agent.weights(self.state.learner))
        return weights

    def wait(self) -> None:
        jax.block_until_ready(self.state)

    def _key(self, stream: Stream, index: Array | int) -> Array:
        return jax.random.fold_in(jax.random.key(derive_seeds(self._seed, stream)[0]), index)

    def _observe_and_act(
        self, learner: Any, memory: Any, carry: Any, action: Array, timestep: Timestep, step: Array
    ) -> tuple[Any, Any, Array]:
        memory = self.agent.observe(memory, action, timestep)
        key = self._key(Stream.ACTING, step)
        return memory, *self.agent.act(learner, carry, timestep, step, key)

    def _learn_burst(
        self, learner: Any, memory: Any, sums: Metrics, first: Array, count: Array, steps: Array
    ) -> tuple[Any, Any, Metrics]:
        """`count` is not static, so bursts of every length share one compilation."""

        def update(i: Array, state: tuple[Any, Any, Metrics]) -> tuple[Any, Any, Metrics]:
            learner, memory, sums = state
            key = self._key(Stream.LEARNING, first + i.astype(jnp.uint32))
            learner, memory, metrics = self.agent.learn(learner, memory, steps[i], key)
            return learner, memory, jax.tree.map(jnp.add, sums, metrics)

        result: tuple[Any, Any, Metrics] = lax.fori_loop(0, count, update, (learner, memory, sums))
        return result

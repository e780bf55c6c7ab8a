"""An agent, compiled, together with its state."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from dqn_cli.agents.base import AgentState, LearnsFromDemos
from dqn_cli.envs.base import Timestep
from dqn_cli.replay.rings import HostRing
from dqn_cli.replay.storage import on_host, storages_in
from dqn_cli.seeds import Stream, derive_seeds
from dqn_cli.training.compiler import jit
from dqn_cli.training.finalists import Finalists
from dqn_cli.training.plan import Plan
from dqn_cli.training.programs import derive_key


class Saved(NamedTuple):
    agent: AgentState
    actions: Any  # Chosen, and not yet taken.
    updates: Any
    finalists: Finalists | None


class Runner:
    def __init__(self, plan: Plan, weights: Any = None) -> None:
        config, agent = plan.config, plan.agent
        self._agent, self._programs, self._schedule = agent, plan.programs, config.schedule
        self._on_host = plan.replay_on_host
        # As arguments and not constants, so that all seeds share one cached compilation.
        streams = Stream.WEIGHTS, Stream.ACTING, Stream.LEARNING
        weights_seed, self._acting_seed, self._learning_seed = (
            jax.device_put(np.int32(derive_seeds(config.seed, stream)[0])) for stream in streams
        )
        self.state = jit(self._init)(weights, weights_seed)
        self.updates = 0
        self._actions: Any = plan.spaces.actions.blank.repeat(config.env.num_envs, 0)
        self._schedules, self._weights = jax.jit(agent.schedules), jax.jit(agent.weights)
        self.finalists = None
        if (earlier := config.eval.finalists - 1) > 0:
            self.finalists = Finalists.blank(earlier, self._weights.eval_shape(self._learner))
        self._no_metrics = jax.device_put(self._programs.no_metrics)
        self._metric_sums, self._summed_from = self._no_metrics, 0

    @property
    def state(self) -> AgentState:
        self._store_waiting_steps()
        return AgentState(self._learner, self._memory, self._carry)

    @state.setter
    def state(self, state: AgentState) -> None:
        self._learner, self._memory, self._carry = state
        self._for_acting = self._programs.for_acting(self._learner)
        self._waiting = 0  # Rows that are not yet in the memory.

    @property
    def actions(self) -> np.ndarray:
        self._actions = actions = np.asarray(self._actions)
        return actions

    def act(self, timestep: Timestep, steps: int) -> None:
        """Remember what the previous actions led to, and choose the next ones."""
        programs, packing = self._programs, self._programs.packing
        if timestep.task_reward is not None:  # It is for the records alone.
            timestep = timestep._replace(task_reward=None)
        if self._waiting == programs.max_waiting > 0:
            self._store_waiting_steps()
        if not self._waiting:  # A call that is still running may be reading the old ones.
            self._rows = packing.blank_rows(programs.max_waiting or 1)
        message, row = (self.actions, timestep, steps), self._rows[self._waiting]
        packing.pack(message, row)
        memory = None if programs.max_waiting else self._memory
        memory, self._carry, self._actions = programs.step(
            self._for_acting, memory, self._carry, row, packing.large_in(message), self._acting_seed
        )
        if programs.max_waiting:
            self._waiting += 1
        else:
            self._memory = memory

    def _store_waiting_steps(self) -> None:
        if self._waiting:
            self._memory = self._programs.store(self._memory, self._rows, np.int32(self._waiting))
            self._waiting = 0

    def demonstrate(self, steps: Iterable[tuple[np.ndarray, Timestep]]) -> None:
        assert isinstance(self._agent, LearnsFromDemos)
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
            count = min(stop - self.updates, self._programs.max_burst)
            update_steps = np.zeros(self._programs.max_burst, np.int32)
            update_steps[:count] = [
                self._schedule.update_step(self.updates + i) for i in range(count)
            ]
            first = np.uint32(self.updates % 2**32)
            learner, memory, self._metric_sums = self._programs.burst(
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

    def weights(self) -> Any:
        """Return a copy of the weights, which later updates leave alone."""
        weights: Any = jax.device_get(self._weights(self._learner))
        return weights

    def wait(self) -> None:
        jax.block_until_ready(self.state)

    def save(self) -> Saved:
        updates = np.array(divmod(self.updates, 2**31), np.int32)
        return Saved(self.state, self._actions, updates, self.finalists)

    def restore(self, saved: Saved) -> None:
        self.state, self._actions, (high, low), finalists = saved
        self.finalists = jax.device_get(finalists)
        self.updates = self._summed_from = int(high) * 2**31 + int(low)

    def close(self) -> None:
        """Free the memory now, for the next run in this process."""
        for storage in storages_in(self.state) if self._on_host else ():
            storage.rows.frame.map(HostRing.release)
        del self._learner, self._memory, self._for_acting

    def _init(self, weights: Any, seed: Array) -> AgentState:
        if weights is None:
            state = self._agent.init(self._agent.init_weights(derive_key(seed, 0)))
        else:  # Returned as they came, the online and the target weights would share buffers.
            state = self._agent.init(lax.optimization_barrier(weights))
        return state._replace(memory=on_host(state.memory)) if self._on_host else state

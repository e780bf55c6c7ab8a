"""The programs that act and learn. Each is traced once, both to size a run and to run it."""

from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.stages import Traced

from dqn_cli.agents.base import Agent, AgentState, Metrics
from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.networks.cpu.control import is_slow_in_a_loop
from dqn_cli.training.compiler import full_precision, jit

MAX_BURST = 256  # Updates in one dispatch.


class Programs:
    """Keys derive from the seed and the count of steps or updates, so none is ever stored."""

    def __init__(self, agent: Agent, state: AgentState) -> None:
        """The state may hold only shapes."""
        self._agent, self._state = agent, state
        # Donating the memory lets XLA write into it, where it would otherwise copy it all.
        self.step = jit(self._observe_and_act, brief=True, donate_argnames="memory")
        self.burst = jit(self._learn_burst, donate_argnames=("learner", "memory"))
        self._update = jax.jit(agent.learn)  # So that its metrics and a burst share one trace.

    @cached_property
    def _traced_update(self) -> Any:
        key = jax.eval_shape(lambda: jax.random.key(0))
        with full_precision():
            return self._update.trace(*self._state[:2], np.int32(0), key)

    @property
    def no_metrics(self) -> dict[str, np.float32]:
        return {name: np.float32(0) for name in self._traced_update.out_info[2]}

    @cached_property
    def max_burst(self) -> int:
        return 1 if is_slow_in_a_loop(self._traced_update.jaxpr.jaxpr) else MAX_BURST

    def trace(self) -> tuple[Traced, Traced]:
        """Return `step` and `burst` as a run calls them."""
        state, spaces = self._state, self._agent.run.spaces

        def batched(blank: np.ndarray) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((self._agent.run.num_envs, *blank.shape[1:]), blank.dtype)

        actions, timestep = jax.tree.map(
            batched, (spaces.actions.blank, first_timestep(spaces.blank, 1))
        )
        zero, steps, sums = np.int32(0), np.zeros(self.max_burst, np.int32), self.no_metrics
        return (
            self.step.trace(*state, actions, timestep, zero, zero),
            self.burst.trace(*state[:2], sums, np.uint32(0), zero, steps, zero),
        )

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
        key = derive_key(seed, step)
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
            key = derive_key(seed, first + i.astype(jnp.uint32))
            learner, memory, metrics = self._update(learner, memory, steps[i], key)
            return learner, memory, jax.tree.map(jnp.add, sums, metrics)

        if len(steps) == 1:
            return update(jnp.int32(0), (learner, memory, sums))
        result: tuple[Any, Any, Metrics] = lax.fori_loop(0, count, update, (learner, memory, sums))
        return result


def derive_key(seed: Array, index: Array | int) -> Array:
    return jax.random.fold_in(jax.random.key(seed), index)

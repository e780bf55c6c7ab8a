"""The programs that act and learn. Each is traced once, both to size a run and to run it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.stages import Traced

from dqn_cli.agents.base import Agent, AgentState, Metrics
from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.envs.spaces import Spaces
from dqn_cli.training.compiler import full_precision, jit
from dqn_cli.training.settings import TrainConfig

MAX_BURST = 256  # Updates in one dispatch.


class Programs:
    """Keys derive from the seed and the count of steps or updates, so none is ever stored."""

    def __init__(self, agent: Agent, config: TrainConfig) -> None:
        self._agent, self._num_envs = agent, config.env.num_envs
        # A user's network may hold XLA's own convolution, which a compiled loop slows tenfold.
        self.max_burst = 1 if config.network.module else MAX_BURST
        # Donating the memory lets XLA write into it, where it would otherwise copy it all.
        self.step = jit(self._observe_and_act, brief=True, donate_argnames="memory")
        self.burst = jit(self._learn_burst, donate_argnames=("learner", "memory"))
        self._update = jax.jit(agent.learn)  # So that its metrics and a burst share one trace.

    def no_metrics(self, state: AgentState) -> dict[str, np.float32]:
        key = jax.eval_shape(lambda: jax.random.key(0))
        with full_precision():
            *_, metrics = self._update.eval_shape(*state[:2], np.int32(0), key)
        return {name: np.float32(0) for name in metrics}

    def trace(self, state: AgentState, spaces: Spaces) -> tuple[Traced, Traced]:
        """Return `step` and `burst` as a run calls them. The state may hold only shapes."""

        def batched(blank: np.ndarray) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((self._num_envs, *blank.shape[1:]), blank.dtype)

        actions, timestep = jax.tree.map(
            batched, (spaces.actions.blank, first_timestep(spaces.blank, 1))
        )
        zero, steps, sums = np.int32(0), np.zeros(self.max_burst, np.int32), self.no_metrics(state)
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

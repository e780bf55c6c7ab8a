"""From a checked config to a run that is ready to start, without allocating or writing anything."""

from dataclasses import dataclass, replace
from typing import Any

import jax

from dqn_cli.agents.base import Agent
from dqn_cli.agents.exploration import Explorer
from dqn_cli.agents.q_learner import QLearner
from dqn_cli.agents.rollout_learner import RolloutLearner
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.networks.q_network import Params, QNetwork
from dqn_cli.replay.sampling import Replay
from dqn_cli.training.device import best_precision, describe_device, memory_limit_bytes
from dqn_cli.training.settings import TrainConfig

GIB = 2**30
OVERHEAD_BYTES = GIB  # The libraries, compiled code and an update's scratch space.


@dataclass(frozen=True)
class Plan:
    config: TrainConfig  # With `precision=auto` resolved.
    spaces: Spaces
    agent: Agent
    device: str
    replay_bytes: int
    total_bytes: int
    evaluate_at_end: bool = False  # Even with no periodic evaluation.

    def check_memory(self) -> None:
        limit, capacity = memory_limit_bytes(), self.config.replay.capacity
        if self.total_bytes > limit:
            room = limit - (self.total_bytes - self.replay_bytes)
            fits = int(0.9 * capacity * room / self.replay_bytes)
            fix = f"Pass replay.capacity={fits} or less." if fits > 0 else "Use a smaller network."
            raise UsageError(
                f"With replay.capacity={capacity} this run needs {self.total_bytes / GIB:.1f} GiB, "
                f"and {self.device} has {limit / GIB:.1f} GiB. {fix}"
            )


def make_plan(config: TrainConfig, spaces: Spaces) -> Plan:
    if config.precision == "auto":
        config = replace(config, precision=best_precision(config.network))
    agent = make_agent(config, spaces)
    state = jax.eval_shape(agent.init, weight_shapes(agent, config))
    total_bytes = _size(state) + OVERHEAD_BYTES
    return Plan(config, spaces, agent, describe_device(), _size(state.memory), total_bytes)


def make_agent(config: TrainConfig, spaces: Spaces) -> Agent:
    network = QNetwork(config.network, spaces.actions.count, config.precision)
    explorer = Explorer(network, config.schedule, config.env.num_envs)
    settings = config.agent, config.optimizer, config.schedule
    if config.agent.learner == "rollout":
        return RolloutLearner(*settings, config.replay.batch_size, spaces, network, explorer)
    window = config.agent.n_step + (config.replay.sequence_steps - 1) * bool(config.network.lstm)
    replay = Replay(config.replay, spaces, config.env.num_envs, window)
    return QLearner(*settings, replay, network, explorer)


def weight_shapes(agent: Agent, config: TrainConfig) -> Params:
    try:
        shapes: Params = jax.eval_shape(lambda: agent.init_weights(jax.random.key(0)))
    except Exception as error:
        if not config.network.module or isinstance(error, UsageError):
            raise
        raise UsageError(
            f"network.module={config.network.module} failed: {type(error).__name__}: {error}. It "
            "must be a flax.linen.Module that turns a batch of observations into features."
        ) from error
    return shapes


def _size(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))

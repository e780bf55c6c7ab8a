"""Build the agent that a config describes. Nothing else knows which agents there are."""

import math

import jax

from dqn_cli.agents.actor_critic import ActorCritic
from dqn_cli.agents.base import Agent
from dqn_cli.agents.exploration import Explorer
from dqn_cli.agents.fitted_values import FittedValueIteration, Lookahead
from dqn_cli.agents.q_learner import QLearner
from dqn_cli.agents.rollout_learner import RolloutLearner
from dqn_cli.agents.settings import ActorSettings, LqrSettings, ModelSettings, TableSettings
from dqn_cli.agents.table_learner import Planner, TableLearner
from dqn_cli.agents.tables import TablePlayer
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.networks.actor_critic import ActorCriticNetwork
from dqn_cli.networks.q_network import Params, QNetwork
from dqn_cli.replay.sampling import Replay
from dqn_cli.training.settings import TrainConfig


def make_agent(config: TrainConfig, spaces: Spaces) -> Agent:
    agent, schedule, actions = config.agent, config.schedule, spaces.actions
    window = agent.n_step + (config.replay.sequence_steps - 1) * bool(config.network.lstm)
    turn_steps = math.ceil(schedule.steps_per_update)
    replay = Replay(config.replay, spaces, config.env.num_envs, window, turn_steps)
    if agent.learner == "lqr":
        from dqn_cli.agents.lqr import LinearPlayer, Lqr  # Only this agent waits for SciPy.

        player = LinearPlayer(tuple(actions.middle), tuple(actions.reach))
        return Lqr(agent.lqr or LqrSettings(), schedule, replay, player)
    if agent.learner == "actor_critic":
        actor = agent.actor or ActorSettings()
        sizes = len(actions.middle), 1 + actor.twin_critics
        networks = ActorCriticNetwork(config.network, *sizes, config.precision)
        return ActorCritic(agent, actor, config.optimizer, schedule, replay, networks)
    if agent.learner == "fitted":
        lookahead = Lookahead(config.network, agent.gamma)
        return FittedValueIteration(
            agent, agent.model or ModelSettings(), schedule, replay, lookahead
        )
    if agent.learner in ("table", "planner"):
        kind = TableLearner if agent.learner == "table" else Planner
        table = TablePlayer(spaces.encoder.state_sizes or ())
        return kind(
            agent, agent.table or TableSettings(), config.optimizer, schedule, replay, table
        )
    network = QNetwork(config.network, actions.count, config.precision)
    explorer = Explorer(network, schedule, config.env.num_envs)
    settings = agent, config.optimizer, schedule
    if agent.learner == "rollout":
        return RolloutLearner(*settings, config.replay.batch_size, spaces, network, explorer)
    return QLearner(*settings, replay, network, explorer, config.seed)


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

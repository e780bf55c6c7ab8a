"""Everything that your own agent, torso, value output or way to explore builds on.

docs/extending.md shows how. Names that are not here may change in any release.
"""

from dqn_cli.agents.base import (
    Agent,
    AgentState,
    LearnsFromDemos,
    LearnsFromRewards,
    Metrics,
    Move,
    greedy,
    only_allowed,
)
from dqn_cli.agents.dqn.agent import DQN
from dqn_cli.agents.dqn.samples import Sample
from dqn_cli.agents.exploration.action_noise import ActionNoise
from dqn_cli.agents.exploration.discrete import EpsilonGreedy, Exploration
from dqn_cli.agents.optimizers import Optimizer
from dqn_cli.agents.pqn.agent import PQN
from dqn_cli.agents.target_network import TargetNetwork
from dqn_cli.agents.td3.agent import TD3
from dqn_cli.contract import check_contract
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.errors import UsageError
from dqn_cli.networks.q_network import QNetwork
from dqn_cli.networks.torsos.base import Torso
from dqn_cli.networks.values.base import Target, ValueOutput
from dqn_cli.networks.weights import Weights
from dqn_cli.parts import Key, Needs, Part, Run
from dqn_cli.replay.replay import Batch, Replay
from dqn_cli.replay.windows import Transition
from dqn_cli.settings import Count, NonNegative, Positive, PositiveCount, Share

__all__ = [
    "DQN",
    "PQN",
    "TD3",
    "ActionNoise",
    "Agent",
    "AgentState",
    "Batch",
    "Count",
    "EpsilonGreedy",
    "Exploration",
    "Key",
    "LearnsFromDemos",
    "LearnsFromRewards",
    "Metrics",
    "Move",
    "Needs",
    "NonNegative",
    "Observation",
    "Optimizer",
    "Part",
    "Positive",
    "PositiveCount",
    "QNetwork",
    "Replay",
    "Run",
    "Sample",
    "Share",
    "Target",
    "TargetNetwork",
    "Timestep",
    "Torso",
    "Transition",
    "UsageError",
    "ValueOutput",
    "Weights",
    "check_contract",
    "greedy",
    "only_allowed",
]

"""Build the agent that a config describes. This imports any class of the user's that it names."""

from typing import Any

import jax

from dqn_cli.agents.base import Agent
from dqn_cli.assembly import Assembly
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.parts import Run
from dqn_cli.training.settings import TrainConfig


def make_agent(config: TrainConfig, spaces: Spaces) -> Agent:
    return Assembly(Agent, config.to_json(), run_of(config, spaces)).root


def run_of(config: TrainConfig, spaces: Spaces) -> Run:
    precision = "float32" if config.precision == "auto" else config.precision
    return Run(spaces, config.env.num_envs, config.schedule, precision, config.seed)


def weight_shapes(agent: Agent, config: TrainConfig) -> Any:
    try:
        return jax.eval_shape(lambda: agent.init_weights(jax.random.key(0)))
    except Exception as error:
        if not config.get("network.module") or isinstance(error, UsageError):
            raise
        raise UsageError(
            f"network.module={config.get('network.module')} failed: {type(error).__name__}: "
            f"{error}. It must be a flax.linen.Module that turns a batch of observations into "
            "features."
        ) from error

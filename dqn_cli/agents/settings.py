"""The Q-learner's settings, and its optimiser's."""

from typing import Annotated, Literal

from pydantic import Field

from dqn_cli.settings import Count, Positive, PositiveCount, Share, settings


@settings
class AgentSettings:
    gamma: Share  # Per step.
    n_step: Annotated[PositiveCount, Field(le=1000)]
    double: bool
    loss: Literal["huber", "squared"]
    clip_rewards: bool  # To [-1, 1], in targets only.


@settings
class OptimizerSettings:
    name: Literal["adam", "rmsprop", "centered_rmsprop"]
    learning_rate: Positive
    final_rate_share: Share  # The rate falls linearly to this share of itself,
    anneal_steps: Count  # over this many steps from the run's start.
    eps: Positive
    square_decay: Annotated[Share, Field(lt=1)]  # Of the squared gradient's running mean.
    max_grad_norm: Positive | None

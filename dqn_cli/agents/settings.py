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
    learner: Literal["replay", "rollout"] = "replay"  # DQN's way, or PQN's.
    huber_delta: Positive = 1.0
    target_tau: Annotated[Share, Field(gt=0)] = 1.0  # How far the target moves in each period.
    munchausen: bool = False
    munchausen_alpha: Share = 0.9
    munchausen_tau: Positive = 0.03
    bootstrap_share: Annotated[Share, Field(gt=0)] = 1.0  # Of the steps, for each of several heads.
    trace_decay: Share = 0.65  # The rollout learner's lambda.


@settings
class OptimizerSettings:
    name: Literal["adam", "radam", "adadelta", "rmsprop", "centered_rmsprop"]
    learning_rate: Positive
    final_rate_share: Share  # The rate falls linearly to this share of itself,
    anneal_steps: Count  # over this many steps from the run's start.
    eps: Positive
    square_decay: Annotated[Share, Field(lt=1)]  # Of the squared gradient's running mean.
    max_grad_norm: Positive | None

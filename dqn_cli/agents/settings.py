"""The agents' settings, and their optimiser's."""

from typing import Annotated, Literal

from pydantic import Field

from dqn_cli.settings import Count, NonNegative, Number, Positive, PositiveCount, Share, settings


@settings
class ActorSettings:
    twin_critics: bool = False  # Targets take the lower of two critics' values.
    delay: PositiveCount = 1  # The critics' updates for each of the actor's.
    smoothing: NonNegative = 0.0  # The spread of the noise on a target's action,
    smoothing_clip: NonNegative = 0.5  # and its limit. Both are in halves of the action's range.
    rate_share: Positive = 1.0  # Of optimizer.learning_rate, which is the critics'.


@settings
class LqrSettings:
    """Each is one number for all dimensions, or one for each."""

    goal: Number | tuple[Number, ...] = 0.0
    state_cost: NonNegative | tuple[NonNegative, ...] = 1.0
    action_cost: Positive | tuple[Positive, ...] = 1.0


@settings
class AgentSettings:
    gamma: Share  # Per step.
    n_step: Annotated[PositiveCount, Field(le=1000)]
    double: bool
    loss: Literal["huber", "squared"]
    clip_rewards: bool  # To [-1, 1], in targets only.
    learner: Literal["replay", "rollout", "actor_critic", "lqr"] = "replay"
    huber_delta: Positive = 1.0
    target_tau: Annotated[Share, Field(gt=0)] = 1.0  # How far the target moves in each period.
    munchausen: bool = False
    munchausen_alpha: Share = 0.9
    munchausen_tau: Positive = 0.03
    bootstrap_share: Annotated[Share, Field(gt=0)] = 1.0  # Of the steps, for each of several heads.
    trace_decay: Share = 0.65  # The rollout learner's lambda.
    actor: ActorSettings | None = None
    lqr: LqrSettings | None = None

    @property
    def continuous(self) -> bool:
        return self.learner in ("actor_critic", "lqr")


@settings
class OptimizerSettings:
    name: Literal["sgd", "adam", "radam", "adadelta", "rmsprop", "centered_rmsprop"]
    learning_rate: Positive
    final_rate_share: Share  # The rate falls linearly to this share of itself,
    anneal_steps: Count  # over this many steps from the run's start.
    eps: Positive
    square_decay: Annotated[Share, Field(lt=1)]  # Of the squared gradient's running mean.
    max_grad_norm: Positive | None
    weight_decay: NonNegative = 0.0  # An L2 penalty on the kernels, added to the gradient.

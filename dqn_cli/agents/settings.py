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
class TableSettings:
    initial_value: Number = 0.0
    visit_decay: Share = 0.0  # The step size is the learning rate over visits to this power.
    imagined_updates: Annotated[Count, Field(le=10_000)] = 0  # After each real one.
    bonus: NonNegative = 0.0  # A planner's optimism, as a share of the range of the rewards.


@settings
class ModelSettings:
    """For fitted value iteration."""

    anchors: PositiveCount = 1  # Each has a linear model. One alone is fitted to all steps alike.
    width: Positive = 0.1  # Of the weights around an anchor, where states range from -1 to 1.
    noise: bool = False  # Average the next value over noise like the model's own misses.
    backups: PositiveCount = 100  # In each update.


@settings
class AgentSettings:
    gamma: Share  # Per step.
    n_step: Annotated[PositiveCount, Field(le=1000)]
    double: bool
    loss: Literal["huber", "squared"]
    clip_rewards: bool  # To [-1, 1], in targets only.
    learner: Literal["replay", "rollout", "actor_critic", "lqr", "table", "planner", "fitted"] = (
        "replay"
    )
    huber_delta: Positive = 1.0
    target_tau: Annotated[Share, Field(gt=0)] = 1.0  # How far the target moves in each period.
    munchausen: bool = False
    munchausen_alpha: Share = 0.9
    munchausen_tau: Positive = 0.03
    bootstrap_share: Annotated[Share, Field(gt=0)] = 1.0  # Of the steps, for each of several heads.
    trace_decay: Share = 0.65  # The rollout learner's lambda.
    demo_margin: NonNegative = 0.0  # By how much a demonstrated action should beat the others,
    demo_margin_weight: NonNegative = 1.0  # and what a shortfall costs.
    table: TableSettings | None = None
    model: ModelSettings | None = None
    actor: ActorSettings | None = None
    lqr: LqrSettings | None = None
    munchausen_online: bool = False  # The log-chance is the online network's, which saves a pass.
    average_steps: Count = 0  # If not 0, the time constant of the weights' mean, which is saved.
    n_step_anneal_steps: Count = 0  # If not 0, n falls evenly, and is 1 from this step on.
    clip_weighted_error: bool = False  # Huber's bound applies after a priority's weight.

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

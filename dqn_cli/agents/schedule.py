"""When things happen, counted in steps.

The schedule is defined for a single environment. Parallel environments only batch its updates,
so their number changes neither how many updates there are nor the step that each one sees.
"""

from dataclasses import field
from fractions import Fraction
from functools import cached_property

from dqn_cli.errors import UsageError
from dqn_cli.settings import Count, NonNegative, Positive, PositiveCount, Share, settings


@settings
class EpsilonSettings:
    start: Share
    end: Share
    steps: Count  # From the end of the warm-up.
    hold_steps: PositiveCount  # How long, on average, a random action is kept up.
    exponential: bool = False  # If so, `steps` is the time constant of its fall.
    off_steps: Count = 0  # If not 0, ε is 0 from this step on.


@settings
class TemperatureSettings:
    """For Boltzmann exploration. At 0, the best action is taken."""

    start: NonNegative = 0.0
    end: NonNegative = 0.0
    steps: Count = 0  # From the end of the warm-up.


@settings
class ActionNoiseSettings:
    """For continuous actions."""

    scale: NonNegative = 0.0  # Of each step's new noise, in halves of the action's range.
    reversion: Share = 1.0  # The share of the old noise that is dropped at each step.


@settings
class Schedule:
    total_steps: PositiveCount
    warmup_steps: Count  # Of random play, before the first update.
    steps_per_update: Positive
    steps_per_round: PositiveCount  # Updates wait for the end of their round.
    target_period_steps: Count  # 0 means no target network.
    max_minutes: Positive | None
    epsilon: EpsilonSettings
    temperature: TemperatureSettings = field(default_factory=TemperatureSettings)
    action_noise: ActionNoiseSettings = field(default_factory=ActionNoiseSettings)
    pretrain_updates: Count = 0  # On demonstrations, before the first step.

    def __post_init__(self) -> None:
        if self.steps_per_update < 0.001:
            raise UsageError(
                f"schedule.steps_per_update={self.steps_per_update:g} is below the limit of 0.001."
            )
        if self.updates_due(self.total_steps) == 0:
            raise UsageError(
                f"schedule.total_steps={self.total_steps} ends the run before its first update, "
                f"given schedule.warmup_steps={self.warmup_steps} and "
                f"schedule.steps_per_update={self.steps_per_update:g}. Make the run longer, "
                "or lower one of those two."
            )

    def check_target_period(self) -> None:
        if self.target_period_steps > self.total_steps - self.first_step:
            raise UsageError(
                f"schedule.target_period_steps={self.target_period_steps} is longer than the run "
                f"of schedule.total_steps={self.total_steps}, so the target network would never "
                "leave its random start. Lower the first, or raise the second."
            )

    @cached_property
    def _ratio(self) -> tuple[int, int]:
        """Steps to updates, exactly, so that 0.1 gives ten updates a step and never nine."""
        return Fraction(self.steps_per_update).limit_denominator(100_000).as_integer_ratio()

    def _steps_for(self, updates: int) -> int:
        steps, per = self._ratio
        return -(-updates * steps // per)

    def updates_due(self, steps: int) -> int:
        """Return how many updates a run should have made after this many steps."""
        if steps < self.total_steps:  # The end of the run closes its last round.
            steps -= steps % self.steps_per_round
        per, updates = self._ratio
        return self.pretrain_updates + max(0, steps - self.warmup_steps) * updates // per

    @property
    def first_step(self) -> int:
        """Pre-training counts up to step 0, so that periods pass in it at their usual pace."""
        return -self._steps_for(self.pretrain_updates)

    def update_step(self, update: int) -> int:
        """Return the first step at which an update is due. Updates are numbered from 0."""
        update -= self.pretrain_updates
        if update < 0:
            return -self._steps_for(-update)
        earned = self.warmup_steps + self._steps_for(update + 1)
        round_end = earned + -earned % self.steps_per_round
        return min(round_end, max(earned, self.total_steps))

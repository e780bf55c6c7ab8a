"""The size of the replay memory, and how it is sampled."""

from typing import Annotated, Literal

from pydantic import Field

from dqn_cli.settings import Count, PositiveCount, Share, settings


@settings
class ReplaySettings:
    capacity: PositiveCount  # Steps, over all environments.
    batch_size: Annotated[PositiveCount, Field(le=65_536)]
    prioritized: bool = False
    consecutive: bool = False  # No replay: a batch is the newest steps of one environment.
    priority_exponent: Share = 0.6  # The paper's alpha.
    importance_start: Share = 0.4  # Its beta, which moves linearly
    importance_end: Share = 1.0  # to this,
    importance_steps: Count = 0  # over this many steps from the run's start.
    sequence_steps: Annotated[PositiveCount, Field(le=1000)] = 1  # For a recurrent network:
    burn_in_steps: Annotated[Count, Field(le=1000)] = 0  # the steps before, that it only reads.
    demo_share: Annotated[Share, Field(gt=0, lt=1)] = 0.25  # Of each batch.
    demo_capacity: Count = 0  # The rows that they take, which follows from the data.
    placement: Literal["auto", "device", "host"] = "auto"  # Of the observations.

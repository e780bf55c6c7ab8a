"""The size of the replay memory and of its samples."""

from dqn_cli.settings import PositiveCount, settings


@settings
class ReplaySettings:
    capacity: PositiveCount  # Steps, over all environments.
    batch_size: PositiveCount

"""Deep Q-learning experiments. `load` opens a trained policy."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dqn_cli.training.policy import Policy

__all__ = ["load"]


def load(path: str | os.PathLike[str], trust: bool = False) -> "Policy":
    """Open a checkpoint, `RUN/best`, or a run's folder (meaning its newest checkpoint).

    `trust` lets someone else's checkpoint import the network module that it names.
    """
    # Imported here so that `dqn --help` does not wait for JAX.
    from dqn_cli.records.checkpoint import find_checkpoint
    from dqn_cli.training.policy import open_policy, read_trained

    return open_policy(read_trained(find_checkpoint(path)), trust)

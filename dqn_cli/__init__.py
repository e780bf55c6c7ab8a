"""Deep Q-learning experiments. `load` opens a trained policy."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dqn_cli.training.policy import Policy

__all__ = ["load"]


def load(path: str | os.PathLike[str]) -> "Policy":
    """Open a checkpoint, `RUN/best`, or a run's folder (meaning its newest checkpoint)."""
    # Imported here so that `dqn --help` does not wait for JAX.
    from dqn_cli.records.checkpoint import find_checkpoint
    from dqn_cli.training.policy import open_checkpoint

    return open_checkpoint(find_checkpoint(path)).policy

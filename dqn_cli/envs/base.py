"""The contract between environments and everything above them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dqn_cli.envs.spaces import Spaces


class Timestep(NamedTuple):
    """What one action did in each environment. An episode that ends restarts in the same step.

    The fields are NumPy arrays on the host, and JAX arrays inside compiled code.
    """

    observation: Any  # [env, ...]; what to act on next, so a new episode's first if one ended.
    reward: Any  # [env] float32; never clipped.
    terminated: Any  # [env] bool; no later reward counts: a terminal state, or a lost life.
    episode_over: Any  # [env] bool; by a terminal state or by a time limit.
    final_observation: Any  # [env, ...]; the episode's last. Meaningful only where truncated.

    @property
    def truncated(self) -> Any:
        """Where a time limit ended the episode, so that its last state still has a value."""
        return self.episode_over & ~self.terminated


def first_timestep(observation: np.ndarray) -> Timestep:
    """Present a reset as the end of an episode that leaves nothing to learn from."""
    over = np.ones(len(observation), bool)
    return Timestep(observation, np.zeros(len(over), np.float32), over, over, observation)


class Envs(Protocol):
    """A batch of environments. Actions are indices from 0 to `spaces.num_actions - 1`."""

    spaces: Spaces

    def reset(self, seeds: Sequence[int]) -> Timestep:
        """Start an episode in each environment, each with its own seed."""

    def send(self, actions: np.ndarray) -> None:
        """Start a step. The caller can do other work until it calls `recv`."""

    def recv(self) -> Timestep:
        """Finish the step. The arrays are the caller's to keep."""

    def render(self) -> np.ndarray:
        """Return the first environment's screen as [height, width, 3] uint8."""

    @property
    def steps_per_second(self) -> float:
        """The pace at which the environment is meant to be watched."""

    def close(self) -> None: ...

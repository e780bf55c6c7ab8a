"""The contract between environments and everything above them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dqn_cli.envs.observations import Observation
from dqn_cli.errors import RunError


class Timestep(NamedTuple):
    """What one action did in each environment. An episode that ends restarts in the same step.

    The arrays are NumPy's on the host, and JAX's inside compiled code.
    """

    observation: Observation  # What to act on next, so a new episode's first if one ended.
    reward: Any  # [env] float32; never clipped.
    terminated: Any  # [env] bool; no later reward counts: a terminal state, or a lost life.
    truncated: Any  # [env] bool; a time limit ended the episode, so its last state has a value.
    first: Any  # [env] bool; `observation` opens an episode. After a reset, only this is set.
    final_observation: Observation  # The episode's last. Meaningful only where truncated.
    task_reward: Any = None  # [env]; beneath the wrappers that may reshape it. None if none may.

    @property
    def score(self) -> Any:
        """What the step adds to a reported return. The agent learns from `reward`."""
        return self.reward if self.task_reward is None else self.task_reward

    def only_restarts(self, env: int) -> bool:
        """Some batched environments spend a step on a reset, and ignore its action."""
        return bool(self.first[env] and not (self.terminated[env] or self.truncated[env]))


def first_timestep(observation: Observation, count: int) -> Timestep:
    no, yes = np.zeros(count, bool), np.ones(count, bool)
    return Timestep(observation, np.zeros(count, np.float32), no, no, yes, observation)


def check_actions(actions: np.ndarray) -> None:
    if actions.dtype.kind == "f" and not np.isfinite(actions).all():
        raise RunError("The agent chose an action that is NaN. Lower optimizer.learning_rate.")


class Envs(Protocol):
    """A batch of environments, which take actions as `Spaces.actions` encodes them."""

    def reset(self, seeds: Sequence[int]) -> Timestep:
        """Start an episode in each environment, each with its own seed."""

    def send(self, actions: np.ndarray) -> None:
        """Start a step. The caller can do other work until it calls `recv`."""

    def recv(self) -> Timestep:
        """Finish the step. The arrays are the caller's to keep."""

    def save(self) -> Any:
        """Return JSON data for `restore`, as of the last complete step."""

    def restore(self, saved: Any, on_progress: Callable[[float], None]) -> bool:
        """Return to a saved state. False means that this failed, and that `reset` must follow."""

    def render(self) -> np.ndarray:
        """Return the first environment's screen as [height, width, 3] uint8."""

    @property
    def steps_per_second(self) -> float:
        """The pace at which the environment is meant to be watched."""

    def close(self) -> None: ...

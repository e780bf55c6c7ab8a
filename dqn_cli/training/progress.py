"""How far a run has come, and who is told."""

import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from dqn_cli.envs.base import Timestep
from dqn_cli.training.watchdog import Hung

RECENT_EPISODES = 20


@dataclass
class Progress:
    """This is the body of summary.json."""

    status: str = "running"
    steps: int = 0
    updates: int = 0
    episodes: int = 0
    checkpoint_steps: int | None = None
    wall_s: float = 0.0
    steps_per_s: float | None = None  # From the end of the warm-up and of compilation.
    train_return: float | None = None  # The mean of the most recent episodes.
    eval: dict[str, Any] | None = None  # The newest evaluation.
    best: dict[str, Any] | None = None  # The one with the highest mean.
    resumes: list[dict[str, Any]] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)  # The agent's, on its newest weights.
    code: list[str] = field(default_factory=list)  # Hashes of the user's code, oldest first.
    error: str | None = None

    def end_early(self, error: BaseException, asked_to_stop: bool) -> None:
        stopped = isinstance(error, KeyboardInterrupt) or (
            isinstance(error, Hung) and asked_to_stop
        )
        self.status = "interrupted" if stopped else "failed"
        self.error = str(error) or type(error).__name__


class Watcher(NamedTuple):
    """Whoever started the run."""

    show: Callable[[Progress], None] = lambda progress: None
    note: Callable[[str], None] = lambda text: None
    interrupted: Callable[[], bool] = lambda: False
    # The run is saved, and its environment will never let it return: report, and end the process.
    exit: Callable[[Progress], None] = lambda progress: os._exit(1)


class Abandoned(Exception):
    """A signal came during work that need not be finished."""


class Tally:
    """Counts episodes and time, over all the resumes of a run."""

    def __init__(self, num_envs: int, max_minutes: float | None = None) -> None:
        self.progress, self._budget_s = Progress(), 60 * (max_minutes or math.inf)
        self._started = time.perf_counter()
        self._earlier_s = 0.0
        self._steady_since: tuple[float, int] | None = None  # A time and its step.
        self._steady = self._earlier_steady = (0.0, 0)  # Seconds, and the steps made in them.
        self._returns, self._episode_starts = np.zeros(num_envs), np.zeros(num_envs, int)
        self._recent: list[float] = []

    @property
    def elapsed_s(self) -> float:
        """Since this start or resume."""
        return time.perf_counter() - self._started

    def time_is_up(self) -> bool:
        return time.perf_counter() - self._started >= self._budget_s

    @property
    def steady(self) -> bool:
        return self._steady_since is not None

    def start_steady(self) -> None:
        self._steady_since = time.perf_counter(), self.progress.steps

    def count(self, timestep: Timestep) -> Iterator[tuple[int, float, int]]:
        """Add up one step of every environment. Yield each ended episode's step, return and length.

        Environments count as taking turns, since TensorBoard keeps one point of a tag at a step.
        """
        num_envs = len(self._returns)
        self.progress.steps = steps = self.progress.steps + num_envs
        self._returns += timestep.score
        for env in timestep.first.nonzero()[0]:
            score = float(self._returns[env])
            length = (steps - self._episode_starts[env]) // num_envs
            yield steps - num_envs + 1 + int(env), score, length
            self._returns[env], self._episode_starts[env] = 0, steps
            self._recent = [*self._recent, score][-RECENT_EPISODES:]
            self.progress.episodes += 1

    def forget_episodes(self) -> None:
        self._returns[:], self._episode_starts[:] = 0, self.progress.steps

    def measure(self) -> Progress:
        progress = self.progress
        progress.wall_s = self._earlier_s + self.elapsed_s
        progress.train_return = fmean(self._recent) if self._recent else None
        if self._steady_since:
            (then, steps_then), (seconds, steps) = self._steady_since, self._earlier_steady
            steps += progress.steps - steps_then
            if steps > self._steady[1]:  # The clock stops at the last step.
                self._steady = seconds + time.perf_counter() - then, steps
                progress.steps_per_s = steps / self._steady[0]
        return progress

    def save(self) -> dict[str, Any]:
        return {
            "progress": asdict(self.measure()),
            "steady": self._steady,
            "returns": self._returns.tolist(),
            "episode_starts": self._episode_starts.tolist(),
            "recent": self._recent,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.progress = Progress(**saved["progress"] | {"status": "running", "error": None})
        self._earlier_s, self._recent = self.progress.wall_s, saved["recent"]
        self._steady = self._earlier_steady = tuple(saved["steady"])
        self._returns[:], self._episode_starts[:] = saved["returns"], saved["episode_starts"]

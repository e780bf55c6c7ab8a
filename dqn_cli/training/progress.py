"""How far a run has come, and who is told."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from dqn_cli.envs.base import Timestep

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
    error: str | None = None


class Watcher(NamedTuple):
    """Whoever started the run."""

    show: Callable[[Progress], None] = lambda progress: None
    note: Callable[[str], None] = lambda text: None
    interrupted: Callable[[], bool] = lambda: False


class Abandoned(Exception):
    """A signal came during work that need not be finished."""


class Tally:
    """Counts episodes and time, over all the resumes of a run."""

    def __init__(self, num_envs: int) -> None:
        self.progress = Progress()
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

    @property
    def steady(self) -> bool:
        return self._steady_since is not None

    def start_steady(self) -> None:
        self._steady_since = time.perf_counter(), self.progress.steps

    def count(self, timestep: Timestep) -> Iterator[tuple[float, int]]:
        """Add up one step of every environment. Yield each ended episode's return and length."""
        num_envs = len(self._returns)
        self.progress.steps = steps = self.progress.steps + num_envs
        self._returns += timestep.reward
        for env in timestep.first.nonzero()[0]:
            score = float(self._returns[env])
            yield score, (steps - self._episode_starts[env]) // num_envs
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

"""Keeps a run's records while it trains: logs, evaluations, checkpoints and the summary.

It only reads the agent, so none of this changes what is learnt.
"""

import math
import platform
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np

from dqn_cli.envs.base import Timestep
from dqn_cli.envs.protocols import make_protocol
from dqn_cli.errors import RunError
from dqn_cli.records.checkpoint import Checkpoint, checkpoint_path, write_checkpoint
from dqn_cli.records.events import EventLog
from dqn_cli.records.run_folder import write_summary
from dqn_cli.training.evaluation import evaluate
from dqn_cli.training.plan import Plan
from dqn_cli.training.policy import Policy, flatten_weights
from dqn_cli.training.runner import Runner

LIBRARIES = ("dqn-cli", "jax", "jaxlib", "flax", "optax", "numpy", "gymnasium", "ale-py")
RECENT_EPISODES = 20
SHOW_PERIOD_S = 0.2


@dataclass
class Progress:
    """How far a run has come. This is the body of summary.json."""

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
    error: str | None = None


class _Abandoned(Exception):
    """A signal arrived during an evaluation."""


class Recorder:
    def __init__(
        self,
        plan: Plan,
        folder: Path,
        show: Callable[[Progress], None],
        interrupted: Callable[[], bool],
    ) -> None:
        config = plan.config
        self._plan, self._config, self._folder, self._show = plan, config, folder, show
        self._interrupted, self._progress = interrupted, Progress()
        self._started = self._shown = time.perf_counter()
        self._steady_since: tuple[float, int] | None = None  # A time and its step.
        self._logged_at = self._started, 0
        self._kept_steps = 0
        self._returns = np.zeros(config.env.num_envs)
        self._episode_starts = np.zeros(config.env.num_envs, int)
        self._recent: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._protocol = make_protocol(config.eval.protocol, config.env, config.eval.episodes)
        self._versions = {"python": platform.python_version()} | {
            name: version(name) for name in LIBRARIES
        }
        self._events = EventLog(folder)

    def __enter__(self) -> Self:
        self._events.hyperparameters(self._config.to_json())
        self._write_summary()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self._events.close()
            return
        self._progress.status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        self._progress.error = str(error) or type(error).__name__
        with suppress(OSError):  # If the disk is the trouble, the first error says so.
            self._write_summary()
        with suppress(OSError):
            self._events.close()

    def must_stop(self) -> bool:
        minutes = self._config.schedule.max_minutes or math.inf
        return self._interrupted() or time.perf_counter() - self._started >= 60 * minutes

    def count(self, timestep: Timestep, steps: int) -> None:
        """Add up one step of every environment, and log the episodes that it ended."""
        self._progress.steps = steps
        self._returns += timestep.reward
        for env in timestep.episode_over.nonzero()[0]:
            score = float(self._returns[env])
            length = (steps - self._episode_starts[env]) // len(self._returns)
            self._events.scalars(steps, {"train/return": score, "train/length": length})
            self._returns[env], self._episode_starts[env] = 0, steps
            self._recent.append(score)
            self._progress.episodes += 1

    def keep_records(self, runner: Runner) -> None:
        """Do whatever has fallen due since the last call."""
        config, steps = self._config, self._progress.steps
        self._progress.updates = runner.updates
        if self._steady_since is None and runner.updates:
            runner.wait()
            self._steady_since = time.perf_counter(), steps

        def due(period: int) -> bool:
            return period > 0 and steps // period > self._kept_steps // period

        if due(config.log.every_steps):
            self._log(runner)
        if due(config.checkpoint.every_steps) or due(config.eval.every_steps):
            self._save(runner, and_evaluate=due(config.eval.every_steps))
        self._kept_steps = steps
        if time.perf_counter() - self._shown >= SHOW_PERIOD_S:
            self._measure()
            self._show(self._progress)
            self._shown = time.perf_counter()

    def rescue(self, runner: Runner) -> None:
        """Keep what a failing run has learnt, if its weights are sound and the disk allows."""
        with suppress(RuntimeError, OSError):
            self._save(runner, and_evaluate=False)

    def finish(self, runner: Runner) -> Progress:
        runner.wait()
        self._progress.updates = runner.updates
        self._measure()
        self._show(self._progress)
        self._log(runner)
        self._save(runner, and_evaluate=self._config.eval.every_steps > 0)
        self._progress.status = "interrupted" if self._interrupted() else "finished"
        self._write_summary()
        return self._progress

    def _measure(self) -> None:
        progress, now = self._progress, time.perf_counter()
        progress.wall_s = now - self._started
        progress.train_return = fmean(self._recent) if self._recent else None
        if self._steady_since and progress.steps > self._steady_since[1]:
            then, steps_then = self._steady_since
            progress.steps_per_s = (progress.steps - steps_then) / (now - then)

    def _log(self, runner: Runner) -> None:
        steps, metrics = self._progress.steps, runner.take_metrics()
        if not all(map(math.isfinite, metrics.values())):
            raise self._diverged("loss")
        now, (then, steps_then) = time.perf_counter(), self._logged_at
        self._logged_at = now, steps
        values = {f"learn/{name}": value for name, value in metrics.items()}
        values |= {f"schedule/{k}": v for k, v in runner.agent.schedules(steps).items()}
        values["speed/steps_per_s"] = (steps - steps_then) / (now - then)
        self._events.scalars(steps, values)
        self._events.flush()

    def _save(self, runner: Runner, and_evaluate: bool) -> None:
        """Every evaluation has a checkpoint, so that `RUN/best` can point at it."""
        steps, weights = self._progress.steps, runner.weights()
        flat = flatten_weights(weights)
        if not all(np.isfinite(array).all() for array in flat.values()):
            raise self._diverged("network")
        checkpoint = Checkpoint(steps, self._config.to_json(), self._plan.spaces.to_json(), flat)
        write_checkpoint(checkpoint_path(self._folder, steps), checkpoint)
        self._progress.checkpoint_steps = steps
        self._write_summary()
        if and_evaluate and not self._interrupted():
            with suppress(_Abandoned):
                self._evaluate(Policy(self._config.network, self._plan.spaces, weights))
            self._write_summary()

    def _evaluate(self, policy: Policy) -> None:
        def give_way(*_: int) -> None:
            if self._interrupted():
                raise _Abandoned

        progress = self._progress
        mean = evaluate(policy, self._protocol, self._config.seed, on_step=give_way).mean_return
        label = self._protocol.label
        self._events.scalars(progress.steps, {f"eval/{label}/mean_return": mean})
        progress.eval = {
            "steps": progress.steps,
            "mean_return": mean,
            "episodes": self._protocol.episodes,
            "protocol": label,
        }
        if progress.best is None or mean >= progress.best["mean_return"]:
            progress.best = progress.eval

    def _diverged(self, what: str) -> RunError:
        return RunError(
            f"The {what} holds NaN or infinity at step {self._progress.steps:,}. Check that the "
            "environment's rewards and observations are finite, or lower optimizer.learning_rate."
        )

    def _write_summary(self) -> None:
        self._progress.wall_s = time.perf_counter() - self._started
        about = {"device": self._plan.device, "precision": self._config.precision}
        write_summary(self._folder, asdict(self._progress) | about | {"versions": self._versions})

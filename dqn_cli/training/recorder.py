"""Keeps a run's records while it trains: logs, evaluations, checkpoints and the summary.

It only reads the agent and the environments, so none of this changes what is learnt.
"""

import math
import platform
import time
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from dqn_cli.envs.base import Envs, Timestep
from dqn_cli.envs.protocols import Protocol, make_protocol
from dqn_cli.errors import EnvError, RunError
from dqn_cli.records.checkpoint import Checkpoint, checkpoint_path, thin_out, write_checkpoint
from dqn_cli.records.events import EventLog
from dqn_cli.records.run_folder import write_summary
from dqn_cli.records.state import StateStore
from dqn_cli.records.trees import flatten
from dqn_cli.seeds import global_randomness_kept
from dqn_cli.training.evaluation import evaluate
from dqn_cli.training.plan import Plan
from dqn_cli.training.policy import make_policy
from dqn_cli.training.progress import Abandoned, Progress, Tally, Watcher
from dqn_cli.training.runner import Runner

LIBRARIES = ("dqn-cli", "jax", "jaxlib", "flax", "optax", "numpy", "gymnasium", "ale-py")
SHOW_PERIOD_S = 0.2


class Recorder:
    def __init__(
        self,
        plan: Plan,
        folder: Path,
        runner: Runner,
        envs: Envs,
        store: StateStore,
        tally: Tally,
        watcher: Watcher,
    ) -> None:
        self._plan, self._config, self._folder, self._watcher = plan, plan.config, folder, watcher
        self._runner, self._envs, self._store, self._tally = runner, envs, store, tally
        self._progress = progress = tally.progress
        self._first_updates, self._shown = runner.updates, time.perf_counter()
        self._logged_at = self._shown, progress.steps
        self._saved_at = (progress.steps, runner.updates) if progress.resumes else None
        self._versions = {"python": platform.python_version()} | {
            name: version(name) for name in LIBRARIES
        }
        self._events = EventLog(folder, first_step=progress.steps and progress.steps + 1)

    def __enter__(self) -> Self:
        self._events.hyperparameters(self._config.to_json())
        if self._saved_at and not checkpoint_path(self._folder, self._progress.steps).exists():
            self._save()  # The run was killed between its state and its weights.
        self._write_summary()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self._events.close()
            return
        if isinstance(error, EnvError) and self._progress.steps:
            with suppress(RunError, OSError):  # The first error is the one to report.
                self._save()
        self._progress.status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        self._progress.error = str(error) or type(error).__name__
        with suppress(OSError):  # If the disk is the trouble, the first error says so.
            self._write_summary()
        with suppress(OSError):
            self._events.close()

    def count(self, timestep: Timestep) -> None:
        for score, length in self._tally.count(timestep):
            values = {"train/return": score, "train/length": length}
            self._events.scalars(self._progress.steps, values)

    def log_if_due(self) -> None:
        if self._due(self._config.log.every_steps, self._logged_at[1]):
            self._log()

    def keep_records(self) -> None:
        """Evaluate, save and show, as each has fallen due since the last call."""
        config, progress = self._config, self._progress
        progress.updates = self._runner.updates
        if not self._tally.steady and progress.updates > self._first_updates:
            self._runner.wait()
            self._tally.start_steady()
        if self._due(config.eval.every_steps, progress.eval["steps"] if progress.eval else 0):
            self._evaluate()
        elif self._due(config.checkpoint.every_steps, progress.checkpoint_steps):
            self._save()
        self._store.keep_up(self._runner.state, progress.steps)
        if time.perf_counter() - self._shown >= SHOW_PERIOD_S:
            self._watcher.show(self._tally.measure())
            self._shown = time.perf_counter()

    def finish(self) -> Progress:
        progress = self._progress
        self._runner.wait()
        self._watcher.show(self._tally.measure())
        self._log()
        if self._saved_at != (progress.steps, self._runner.updates):
            self._save()
        evaluated = progress.eval and progress.eval["steps"] == progress.steps
        if (self._config.eval.every_steps or self._plan.evaluate_at_end) and not evaluated:
            self._evaluate()
        progress.status = "interrupted" if self._watcher.interrupted() else "finished"
        self._write_summary()
        return progress

    def _due(self, period: int, last_steps: int | None) -> bool:
        return period > 0 and self._progress.steps // period > (last_steps or 0) // period

    def _log(self) -> None:
        steps, metrics = self._progress.steps, self._sound_metrics()
        now, (then, steps_then) = time.perf_counter(), self._logged_at
        if steps == steps_then:
            return
        self._logged_at = now, steps
        self._runner.clear_metrics()
        values = {f"learn/{name}": value for name, value in metrics.items()}
        values |= {f"schedule/{k}": v for k, v in self._runner.schedules(steps).items()}
        values["speed/steps_per_s"] = (steps - steps_then) / (now - then)
        values["time/wall_s"] = self._tally.measure().wall_s
        self._events.scalars(steps, values)
        self._events.flush()

    def _sound_metrics(self) -> dict[str, float]:
        metrics = self._runner.metrics()
        if not all(map(math.isfinite, metrics.values())):
            raise self._diverged("loss")
        return metrics

    def _save(self) -> None:
        """The state goes first, so that a resumed run never finds weights from its future."""
        progress, config = self._progress, self._config.to_json()
        self._sound_metrics()
        tree = self._runner.weights()
        steps, weights = progress.steps, flatten(tree)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise self._diverged("network")
        progress.remarks = self._plan.agent.remarks(tree)
        progress.updates, spaces = self._runner.updates, self._plan.spaces.to_json()
        tally = self._tally.save()
        tally["progress"]["checkpoint_steps"] = steps
        description: dict[str, Any] = {"config": config, "spaces": spaces, "tally": tally}
        description |= {"envs": self._envs.save(), "events": self._events.sync()}
        self._store.save(self._runner.save(), description)
        write_checkpoint(
            checkpoint_path(self._folder, steps), Checkpoint(steps, config, spaces, weights)
        )
        progress.checkpoint_steps, self._saved_at = steps, (steps, progress.updates)
        self._write_summary()
        best_steps = progress.best["steps"] if progress.best else None
        thin_out(self._folder, self._config.checkpoint.keep, spare={steps, best_steps})

    def _evaluate(self) -> None:
        """Every evaluation has a checkpoint, so that `RUN/best` can point at it."""

        def give_way(*_: int) -> None:
            if self._watcher.interrupted():
                raise Abandoned

        progress, config = self._progress, self._config
        if self._saved_at != (progress.steps, self._runner.updates):
            self._save()
        with suppress(Abandoned), global_randomness_kept():
            give_way()
            policy = make_policy(config, self._plan.spaces, self._runner.weights())
            mean = evaluate(policy, self._protocol, config.seed, on_step=give_way).mean_return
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
            self._save()

    @cached_property
    def _protocol(self) -> Protocol:
        config = self._config
        return make_protocol(config.eval.protocol, config.env, config.eval.episodes or 10)

    def _diverged(self, what: str) -> RunError:
        return RunError(
            f"The {what} holds NaN or infinity at step {self._progress.steps:,}. Lower "
            "optimizer.learning_rate, or check the scale of the environment's rewards."
        )

    def _write_summary(self) -> None:
        about = {"device": self._plan.device, "precision": self._config.precision}
        summary = asdict(self._tally.measure()) | about | {"versions": self._versions}
        write_summary(self._folder, summary)

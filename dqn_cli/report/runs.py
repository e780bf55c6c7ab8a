"""One run, read from its files as plain data, so that any version's runs can be reported."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from pydantic import BaseModel, ValidationError

from dqn_cli.records.curves import Curve, read_curves
from dqn_cli.records.run_folder import CONFIG, SUMMARY

RETURN, WALL, SPEED = "train/return", "time/wall_s", "speed/steps_per_s"
EVALUATION, TRAINING = "evaluation", "training"


class UnreadableRun(Exception):
    """A run's config or summary is damaged, or is not one of ours."""


class Measure(NamedTuple):
    """What a return measures. Returns are only ever averaged within one of these."""

    kind: str  # EVALUATION or TRAINING.
    protocol: str  # For training, what makes the game differ from the plain one, if anything.

    def __str__(self) -> str:
        return f"{self.kind}, {self.protocol}" if self.protocol else self.kind


class History(NamedTuple):
    steps: np.ndarray  # [points]
    wall_s: np.ndarray  # [points]
    returns: np.ndarray  # [points]


class _Evaluation(BaseModel):
    steps: int
    mean_return: float
    episodes: int = 0
    protocol: str


class Summary(BaseModel):
    """The part of summary.json that a report needs. A job that failed early has little of it."""

    status: str = "running"
    steps: int = 0
    wall_s: float = 0.0
    train_return: float | None = None
    eval: _Evaluation | None = None
    error: str | None = None


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    env: str
    seed: int
    settings: dict[str, Any]  # config.yaml, by dotted key.
    summary: Summary
    scores: dict[Measure, float]  # At the run's last step.
    histories: dict[Measure, History]


def read_run(folder: Path) -> Run:
    settings, summary = _read_settings(folder / CONFIG), _read_summary(folder / SUMMARY)
    curves = read_curves(folder, (RETURN, WALL, SPEED, "eval/"))
    clock = _clock(curves, summary)

    def history(steps: np.ndarray, returns: np.ndarray) -> History:
        steps, returns = steps[np.isfinite(returns)], returns[np.isfinite(returns)]
        return History(steps, np.interp(steps, *clock), returns)

    departures = [key for key in ("sticky", "flicker") if settings.get(f"env.{key}")]
    training = Measure(TRAINING, "+".join(f"{k}={settings[f'env.{k}']}" for k in departures))
    scores, histories = {training: summary.train_return}, {}
    if RETURN in curves:
        histories[training] = history(curves[RETURN].steps, curves[RETURN].values)
    for protocol, by_step in _evaluations(folder, curves, summary).items():
        measure = Measure(EVALUATION, protocol)
        histories[measure] = history(*np.array(sorted(by_step.items())).T)
        # An earlier checkpoint may have been picked for its score, so only the last one is final.
        scores[measure] = by_step.get(summary.steps)
    return Run(
        folder,
        settings["env.id"],
        settings["seed"],
        settings,
        summary,
        {m: score for m, score in scores.items() if score is not None and math.isfinite(score)},
        {m: history for m, history in histories.items() if len(history.steps)},
    )


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        config = yaml.load(path.read_bytes(), yaml.CSafeLoader)  # Ten times safe_load's speed.
    except (yaml.YAMLError, ValueError) as error:
        raise UnreadableRun(f"{path} is not YAML") from error
    settings = dict(_flatten(config)) if isinstance(config, dict) else {}
    if not (isinstance(settings.get("env.id"), str) and isinstance(settings.get("seed"), int)):
        raise UnreadableRun(f"{path} has no env.id and seed")
    return settings


def _flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _read_summary(path: Path) -> Summary:
    try:
        return Summary.model_validate_json(path.read_bytes() if path.exists() else "{}")
    except ValidationError as error:
        raise UnreadableRun(f"{path} is damaged ({error.errors()[0]['msg']})") from error


def _clock(curves: dict[str, Curve], summary: Summary) -> tuple[np.ndarray, np.ndarray]:
    """Return some steps, and the seconds of training that it took to reach each."""
    if WALL in curves:
        steps, seconds = curves[WALL].steps, curves[WALL].values
    elif SPEED in curves:
        steps, seconds = curves[SPEED].steps, curves[SPEED].elapsed_s
    elif RETURN in curves:
        steps, seconds = curves[RETURN].steps, curves[RETURN].elapsed_s
    else:
        steps, seconds = np.array([summary.steps]), np.array([summary.wall_s])
    return np.append(0, steps), np.append(0, seconds)


def _evaluations(
    folder: Path, curves: dict[str, Curve], summary: Summary
) -> dict[str, dict[int, float]]:
    """Return each protocol's mean return by step. Of two at one step, more episodes win."""
    found = list(_logged_evaluations(curves))
    for logdir in sorted(folder.glob("eval/*/")):
        found += _logged_evaluations(read_curves(logdir, ("eval/",)))
    if summary.eval:  # It goes last to win a tie, since events round their values to float32.
        found.append(summary.eval)
    evaluations: dict[str, dict[int, float]] = {}
    for one in sorted(found, key=lambda one: one.episodes):
        evaluations.setdefault(one.protocol, {})[one.steps] = one.mean_return
    return evaluations


def _logged_evaluations(curves: dict[str, Curve]) -> Iterator[_Evaluation]:
    for tag, means in curves.items():
        if tag.startswith("eval/") and tag.endswith("/mean_return"):
            protocol = tag.removeprefix("eval/").removesuffix("/mean_return")
            returns = curves.get(f"eval/{protocol}/return")  # Only `dqn eval` logs each episode.
            for steps, mean in zip(means.steps, means.values, strict=True):
                episodes = int(np.sum(returns.steps == steps)) if returns else 0
                yield _Evaluation(
                    steps=int(steps), mean_return=mean, episodes=episodes, protocol=protocol
                )

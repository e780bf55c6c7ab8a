"""One run, read from its files as plain data, so that any version's runs can be reported."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from dqn_cli.errors import UsageError
from dqn_cli.records.curves import Curve, read_curves
from dqn_cli.records.run_folder import CONFIG, SUMMARY, read_config
from dqn_cli.records.user_code import Named, named_code
from dqn_cli.report.configs import dotted_settings, typed_keys
from dqn_cli.report.damage import evaluation_damage, training_damage
from dqn_cli.report.summary import BUILT_IN, LEARN, RETURN, SPEED, WALL, Evaluation, Summary

EVALUATION, TRAINING = "evaluation", "training"


class UnreadableRun(Exception):
    """A run's config or summary is damaged, or is not one of ours."""


class Measure(NamedTuple):
    """What a value measures. Values are only ever averaged within one of these."""

    kind: str  # EVALUATION or TRAINING for a return, and otherwise the tag of a logged metric.
    protocol: str = ""  # For training, what makes the game differ from the plain one, if anything.

    @property
    def is_return(self) -> bool:
        return self.kind in (EVALUATION, TRAINING)

    def __str__(self) -> str:
        return f"{self.kind}, {self.protocol}" if self.protocol else self.kind


class History(NamedTuple):
    steps: np.ndarray  # [points]
    wall_s: np.ndarray  # [points]
    values: np.ndarray  # [points]; NaN where events were lost.


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    env: str
    seed: int
    settings: dict[str, Any]  # config.yaml, by dotted key.
    typed: set[str]  # The settings that the user chose.
    named_code: tuple[Named, ...]
    summary: Summary
    scores: dict[Measure, float]  # At the run's last step.
    histories: dict[Measure, History]
    damage: list[str]  # To its event files.

    @property
    def ended_early(self) -> bool:
        total = self.settings.get("schedule.total_steps", 0)
        return bool(self.settings.get("schedule.max_minutes")) and self.summary.steps < total


def read_run(folder: Path) -> Run:
    config, summary = _read_config(folder), _read_summary(folder / SUMMARY)
    settings = dotted_settings(config)
    if not (isinstance(settings.get("env.id"), str) and isinstance(settings.get("seed"), int)):
        raise UnreadableRun(f"{folder / CONFIG} has no env.id and seed")
    curves = read_curves(folder, (RETURN, WALL, SPEED, LEARN, "eval/"))
    damage, evaluations = training_damage(folder, curves, summary), list(_evaluations(curves))
    for logdir in sorted(folder.glob("eval/*/")):
        later = list(_evaluations(logged := read_curves(logdir, ("eval/",))))
        damage += evaluation_damage(logdir, logged, sum(one.episodes for one in later))
        evaluations += later
    if summary.eval:  # It goes last to win a tie, since events round their values to float32.
        evaluations.append(summary.eval)
    clock, holes = _clock(curves, summary), [steps for one in damage for steps in one.steps]

    def history(steps: np.ndarray, values: np.ndarray) -> History:
        steps, values = steps[np.isfinite(values)], values[np.isfinite(values)]
        if len(steps) > 1:  # No line may be drawn across a hole.
            places = steps.searchsorted(holes)
            steps, values = np.insert(steps, places, holes), np.insert(values, places, np.nan)
        return History(steps, np.interp(steps, *clock), values)

    departures = [key for key in ("sticky", "flicker") if settings.get(f"env.{key}")]
    training = Measure(TRAINING, "+".join(f"{k}={settings[f'env.{k}']}" for k in departures))
    scores, histories = {training: summary.train_return}, {}
    if RETURN in curves:
        histories[training] = history(curves[RETURN].steps, curves[RETURN].values)
    for tag, curve in curves.items():
        if tag.startswith(LEARN) and tag not in BUILT_IN:
            histories[Measure(tag)] = history(curve.steps, curve.values)
    for protocol, by_step in _by_protocol(evaluations).items():
        measure = Measure(EVALUATION, protocol)
        histories[measure] = history(*np.array(sorted(by_step.items())).T)
        # An earlier checkpoint may have been picked for its score, so only the last one is final.
        scores[measure] = by_step.get(summary.steps)
    return Run(
        folder,
        settings["env.id"],
        settings["seed"],
        settings,
        typed_keys(folder, config, settings),
        tuple(named_code(config)),
        summary,
        {m: score for m, score in scores.items() if score is not None and math.isfinite(score)},
        {m: history for m, history in histories.items() if len(history.steps)},
        [one.text for one in damage],
    )


def _read_config(folder: Path) -> dict[str, Any]:
    try:
        return read_config(folder)
    except UsageError as error:
        cause = str(error).rstrip(".")
        raise UnreadableRun(cause if str(folder) in cause else f"{folder}: {cause}") from error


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
    if steps[-1] < summary.steps and seconds[-1] < summary.wall_s:
        steps, seconds = np.append(steps, summary.steps), np.append(seconds, summary.wall_s)
    return np.append(0, steps), np.append(0, seconds)


def _by_protocol(found: list[Evaluation]) -> dict[str, dict[int, float]]:
    """Return each protocol's mean return by step. Of two at one step, more episodes win."""
    evaluations: dict[str, dict[int, float]] = {}
    for one in sorted(found, key=lambda one: one.episodes):
        evaluations.setdefault(one.protocol, {})[one.steps] = one.mean_return
    return evaluations


def _evaluations(curves: dict[str, Curve]) -> Iterator[Evaluation]:
    for tag, means in curves.items():
        if tag.startswith("eval/") and tag.endswith("/mean_return"):
            protocol = tag.removeprefix("eval/").removesuffix("/mean_return")
            for steps, mean in zip(means.steps, means.values, strict=True):
                episodes = _episodes(curves, f"eval/{protocol}", steps)
                yield Evaluation(
                    steps=int(steps), mean_return=mean, episodes=episodes, protocol=protocol
                )


def _episodes(curves: dict[str, Curve], prefix: str, steps: float) -> int:
    """Events with no count have every return at the checkpoint's step, or have no returns."""
    if counts := curves.get(f"{prefix}/episodes"):
        return int(counts.values[counts.steps == steps].max(initial=0))
    returns = curves.get(f"{prefix}/return")
    return int(np.sum(returns.steps == steps)) if returns else 0

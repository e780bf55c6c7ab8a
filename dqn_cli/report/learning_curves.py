"""A group's mean return against steps and against wall time, and its metrics against steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dqn_cli.report.estimates import Band, mean_band
from dqn_cli.report.groups import Group
from dqn_cli.report.runs import EVALUATION, Measure

AXES = ("steps", "wall_s")
WINDOWS = (
    40  # A run's training episodes, or its metrics, are averaged within this many equal spans.
)
MAX_POINTS = 80


@dataclass(frozen=True, eq=False)
class LearningCurve:
    group: Group
    measure: Measure
    axis: str  # One of AXES.
    seeds: int
    band: Band


def learning_curves(groups: Sequence[Group]) -> Iterator[LearningCurve]:
    for group in groups:
        for measure in sorted({measure for run in group.counted for measure in run.histories}):
            histories = [
                run.histories[measure] for run in group.counted if measure in run.histories
            ]
            for axis in AXES if measure.is_return else AXES[:1]:
                lines = [(getattr(history, axis), history.values) for history in histories]
                if measure.kind != EVALUATION:
                    lines = [_smooth(*line) for line in lines]
                # A seed with one point would shrink the span that the others share to that point.
                long, points = [], defaultdict(list)
                for x, values in lines:
                    if len(x) > 1:
                        long.append((x, values))
                    else:
                        points[x[0] if axis == "steps" else None].append((x, values))
                for alike in filter(None, [long, *points.values()]):
                    if band := _band(alike, to_the_last=axis == "wall_s"):
                        yield LearningCurve(group, measure, axis, len(alike), band)


def _band(lines: list[tuple[np.ndarray, np.ndarray]], to_the_last: bool) -> Band | None:
    """Leave out the points that depend on events which a seed has lost."""
    grid = _shared_grid([x for x, _ in lines], to_the_last)
    curves = np.stack([np.interp(grid, *line) for line in lines], axis=-1)
    known = np.isfinite(curves).all(axis=-1)
    return mean_band(grid[known], curves[known]) if known.any() else None


def _smooth(x: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean position and value of the points in each window that has any."""
    edges = np.linspace(0, x.max(), WINDOWS + 1)[1:-1]
    _, window, counts = np.unique(edges.searchsorted(x), return_inverse=True, return_counts=True)
    return np.bincount(window, x) / counts, np.bincount(window, values) / counts


def _shared_grid(xs: list[np.ndarray], to_the_last: bool) -> np.ndarray:
    """Give every seed a value at every point, or the mean would jump where one drops out.

    One seed may end before another's first point, as on a machine whose load varies. Going on
    `to_the_last` one's end, those that have ended keep their last value.
    """
    start, end = max(x[0] for x in xs), min(x[-1] for x in xs)
    if to_the_last or end <= start:
        end = max(x[-1] for x in xs)
    grid = np.unique(np.concatenate(xs))
    grid = grid[(start <= grid) & (grid <= end)]
    return grid if len(grid) <= MAX_POINTS else np.linspace(start, end, MAX_POINTS)

"""Statistics for a few runs on several tasks, after Agarwal et al. 2021.

A statistic takes an array for each task, `[..., runs]`, and reduces the last axes. Tasks may have
different numbers of runs, and each counts equally.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dqn_cli.envs.suites import SUITES

Statistic = Callable[..., np.ndarray]

RESAMPLES = 10_000
BAND_RESAMPLES = 1_000  # A band is only drawn, so it can be rougher than a printed interval.
ATARI5_WEIGHTS = dict(zip(SUITES["atari5"], (0.3820, 0.0679, 0.3108, 0.1241, 0.0805), strict=True))


class Estimate(NamedTuple):
    """A value with its 95% interval, which one run cannot give."""

    value: float
    low: float | None = None
    high: float | None = None


class Band(NamedTuple):
    """The same along a curve."""

    x: np.ndarray
    value: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None


def estimate(statistic: Statistic, tasks: Sequence[np.ndarray]) -> Estimate:
    return Estimate(*map(float, _bootstrap(statistic, tasks, RESAMPLES)))


def mean_band(x: np.ndarray, curves: np.ndarray) -> Band:
    """Average curves that are `[len(x), runs]`."""
    return Band(x, *_bootstrap(mean, [curves], BAND_RESAMPLES))


def profile(thresholds: np.ndarray, tasks: Sequence[np.ndarray]) -> Band:
    """Return the share of runs that score above each threshold."""
    above = [task > thresholds[:, None] for task in tasks]
    return Band(thresholds, *_bootstrap(mean, above, BAND_RESAMPLES))


def _bootstrap(
    statistic: Statistic, tasks: Sequence[np.ndarray], resamples: int
) -> tuple[np.ndarray, ...]:
    """Return the statistic and its percentile interval, drawing runs again within each task.

    A task with one run adds no width. SciPy's bootstrap refuses such a task.
    """
    value = statistic(*tasks)
    if all(task.shape[-1] < 2 for task in tasks):
        return (value,)
    random = np.random.default_rng(0)  # The same runs always give the same report.
    drawn = [t[..., random.integers(t.shape[-1], size=(resamples, t.shape[-1]))] for t in tasks]
    return value, *np.percentile(statistic(*drawn), [2.5, 97.5], axis=-1)


def mean(*tasks: np.ndarray) -> np.ndarray:
    return np.mean([task.mean(axis=-1) for task in tasks], axis=0)


def median(*tasks: np.ndarray) -> np.ndarray:
    return np.median([task.mean(axis=-1) for task in tasks], axis=0)


def interquartile_mean(*tasks: np.ndarray) -> np.ndarray:
    """Average the middle half of all runs. For equal tasks, this is `trim_mean(runs, 0.25)`."""
    scores = np.concatenate(tasks, axis=-1)
    sizes = np.array([task.shape[-1] for task in tasks])
    order = scores.argsort(axis=-1)
    weights = np.repeat(1 / (sizes * len(tasks)), sizes)[order]
    cut = (sizes.sum() // 4) / sizes.sum()
    kept = np.diff(weights.cumsum(axis=-1).clip(cut, 1 - cut), axis=-1, prepend=cut)
    return np.average(np.take_along_axis(scores, order, axis=-1), axis=-1, weights=kept)


def atari5(*games: np.ndarray) -> np.ndarray:
    """Predict the median over 57 games from those of ATARI5_WEIGHTS (Aitchison et al. 2023).

    The regression was fitted to percentages, with scores below random play raised to it.
    """
    logs = [np.log10(1 + 100 * game.mean(axis=-1).clip(min=0)) for game in games]
    return (10 ** np.tensordot(list(ATARI5_WEIGHTS.values()), logs, axes=1) - 1) / 100


def probability_of_improvement(*tasks: np.ndarray) -> np.ndarray:
    """Take one method's tasks and then another's, and return how often a run of the first wins."""
    half = len(tasks) // 2
    chances = []
    for ours, theirs in zip(tasks[:half], tasks[half:], strict=True):
        outcomes = np.sign(ours[..., :, None] - theirs[..., None, :])  # A tie is half a win.
        chances.append((1 + outcomes.mean(axis=(-2, -1))) / 2)
    return np.mean(chances, axis=0)

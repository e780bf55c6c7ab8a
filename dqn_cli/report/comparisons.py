"""Methods compared over several environments, all by one measure."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.envs.suites import SUITES
from dqn_cli.report import estimates
from dqn_cli.report.estimates import Band, Estimate, estimate
from dqn_cli.report.groups import Result
from dqn_cli.report.published import Paper, scores_to_compare
from dqn_cli.report.runs import Measure

METRICS = {"iqm": "IQM", "median": "Median", "mean": "Mean", "atari5": "Atari-5"}
MAX_METHODS_IN_PAIRS = 5  # Among more, only the leader is compared with each of the others.
PROFILE_POINTS = 81

Scores = dict[str, np.ndarray]  # For each environment, `[runs]`.


class Aggregate(NamedTuple):
    """Human-normalised scores over games, where 0 is random play and 1 is the human tester."""

    method: str
    steps: list[int]  # Each run's.
    seeds: list[int]  # Each game's.
    metrics: dict[str, Estimate]
    profile: Band


class Improvement(NamedTuple):
    method: str
    over: str
    probability: Estimate


@dataclass(frozen=True)
class Comparison:
    measure: Measure
    envs: list[str]
    left_out: list[str]  # The environments and methods that have this measure, but too few others.
    aggregates: list[Aggregate]  # Empty outside the 57 games that have human scores.
    published: dict[Paper, dict[str, Estimate]]
    improvements: list[Improvement]
    results: dict[str, list[Result]]  # Each method's, on each of `envs`.

    def notes(self, *methods: str) -> list[str]:
        """Say what weakens a statistic of these methods."""
        rows = [self.results[method] for method in methods]
        results, notes = [result for row in rows for result in row], []
        single = sorted({result.group.env for result in results if len(result.runs) == 1})
        if not all(map(_has_interval, rows)):
            notes.append("single seed")
        elif single:
            where = ", ".join(single) if len(single) <= 3 else f"{len(single)} environments"
            notes.append(f"single seed on {where}, which narrows the interval")
        if early := sum(run.ended_early for result in results for run in result.runs):
            notes.append(f"{early} ended at the time budget")
        return notes


def compare(results: Sequence[Result]) -> Iterator[Comparison]:
    tables: defaultdict[tuple[Measure, bool], dict[str, dict[str, Result]]] = defaultdict(dict)
    for result in results:
        group = result.group
        if result.measure and group.finished:
            table = tables[result.measure, group.env in SUITES["atari57"]]
            table.setdefault(group.method, {})[group.env] = result
    for (measure, normalise), table in sorted(tables.items()):
        methods, envs = _common_ground(table)
        if len(envs) < 2 or (len(methods) < 2 and not normalise):
            continue
        left_out = sorted(set().union(*table.values()) - set(envs))
        left_out += [method for method in table if method not in methods]
        chosen = {method: [table[method][env] for env in envs] for method in methods}
        yield Comparison(
            measure,
            envs,
            left_out,
            _aggregates(chosen) if normalise else [],
            _published(envs, measure) if normalise else {},
            _improvements(chosen),
            chosen,
        )


def _common_ground(table: Mapping[str, Mapping[str, Result]]) -> tuple[list[str], list[str]]:
    """Return methods, and the environments that all of them have.

    One failed job costs the comparison an environment. A method that would cost it more than half
    of them stays out instead.
    """
    widest, *others = sorted(table, key=lambda method: -len(table[method]))
    methods, envs = {widest}, set(table[widest])
    for method in others:
        shared = envs & table[method].keys()
        if len(shared) >= max(2, len(table[widest]) / 2):
            methods.add(method)
            envs = shared
    return [method for method in table if method in methods], sorted(envs)


def _aggregates(table: Mapping[str, Sequence[Result]]) -> list[Aggregate]:
    normalised = {
        method: {result.group.env: _normalise(result.group.env, result.scores) for result in row}
        for method, row in table.items()
    }
    everything = np.concatenate([s for scores in normalised.values() for s in scores.values()])
    # A few games score many times the human's, and would squeeze the rest into a corner.
    top = 1.05 * np.quantile(everything, 0.95)
    thresholds = np.linspace(min(0, np.quantile(everything, 0.05)), max(top, 0.01), PROFILE_POINTS)
    return [
        Aggregate(
            method,
            [run.summary.steps for result in table[method] for run in result.runs],
            [len(result.runs) for result in table[method]],
            _metrics(scores),
            estimates.profile(thresholds, list(scores.values())),
        )
        for method, scores in normalised.items()
    ]


def _published(games: list[str], measure: Measure) -> dict[Paper, dict[str, Estimate]]:
    papers: defaultdict[Paper, Scores] = defaultdict(dict)
    for game, paper, score, _ in scores_to_compare(games, [measure.protocol]):
        papers[paper][game] = _normalise(game, np.array([score]))
    return {
        paper: _metrics(scores) for paper, scores in papers.items() if len(scores) == len(games)
    }


def _normalise(game: str, scores: np.ndarray) -> np.ndarray:
    return np.array([human_normalised(game, score) for score in scores])


def _metrics(scores: Scores) -> dict[str, Estimate]:
    games = list(scores.values())
    metrics = {
        "iqm": estimate(estimates.interquartile_mean, games),
        "median": estimate(estimates.median, games),
        "mean": estimate(estimates.mean, games),
    }
    if scores.keys() >= estimates.ATARI5_WEIGHTS.keys():
        metrics["atari5"] = estimate(
            estimates.atari5, [scores[g] for g in estimates.ATARI5_WEIGHTS]
        )
    return metrics


def _improvements(results: Mapping[str, Sequence[Result]]) -> list[Improvement]:
    """Ranks within an environment are all that this needs, so raw returns will do."""
    table = {method: [result.scores for result in row] for method, row in results.items()}
    chance = estimates.probability_of_improvement
    field = [np.concatenate(runs) for runs in zip(*table.values(), strict=True)]
    ranked = sorted(table, key=lambda method: -float(chance(*table[method], *field)))
    pairs = list(itertools.combinations(ranked, 2))
    if len(ranked) > MAX_METHODS_IN_PAIRS:
        pairs = pairs[: len(ranked) - 1]
    improvements = []
    for a, b in pairs:
        probability = estimate(chance, [*table[a], *table[b]])
        if not (_has_interval(results[a]) and _has_interval(results[b])):
            probability = Estimate(probability.value)
        improvements.append(Improvement(a, b, probability))
    return improvements


def _has_interval(row: Sequence[Result]) -> bool:
    return any(len(result.runs) > 1 for result in row)

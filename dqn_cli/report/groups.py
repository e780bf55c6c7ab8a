"""The seeds of one method on one environment: which of them count, and what they scored."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqn_cli.report.estimates import Estimate, estimate, mean
from dqn_cli.report.runs import EVALUATION, Measure, Run


@dataclass(frozen=True, eq=False)
class Group:
    env: str
    method: str
    runs: list[Run]
    counted: list[Run]  # One for each seed. They are unfinished only if no run has finished.

    @property
    def finished(self) -> bool:
        return any(run.summary.status == "finished" for run in self.counted)

    def exclusion(self, run: Run) -> str | None:
        """Say why a run does not count."""
        if run in self.counted:
            return None
        if run.summary.status == "failed":
            return "failed"
        if self.finished and run.summary.status != "finished":
            return "unfinished"
        return "same seed"


class Result(NamedTuple):
    """A group's final score by one measure. A group with no score has one that is empty."""

    group: Group
    measure: Measure | None
    runs: list[Run]
    scores: np.ndarray  # [runs]
    mean: Estimate | None

    @property
    def notes(self) -> list[str]:
        group = self.group
        notes = [] if self.runs else ["no score"]
        if group.counted and not group.finished:
            notes.append("unfinished")
        if len(self.runs) == 1:
            notes.append("single seed")
        if group.finished and (early := sum(run.ended_early for run in self.runs)):
            notes.append(f"{early} ended at the time budget")
        if damaged := sum(bool(run.damage) for run in group.counted):
            notes.append(f"{damaged} with damaged events")
        reasons = Counter(filter(None, map(group.exclusion, group.runs)))
        if self.runs:
            reasons["without this measure"] = len(group.counted) - len(self.runs)
        if left_out := [f"{count} {reason}" for reason, count in reasons.items() if count]:
            notes.append(f"left out: {', '.join(left_out)}")
        return notes


def make_groups(methods: Mapping[str, Sequence[Run]]) -> list[Group]:
    members = defaultdict(list)
    for method, runs in methods.items():
        for run in runs:
            members[run.env, method].append(run)
    groups = [Group(env, method, runs, _counted(runs)) for (env, method), runs in members.items()]
    return sorted(groups, key=lambda group: group.env)


def _counted(runs: list[Run]) -> list[Run]:
    sound = [run for run in runs if run.summary.status != "failed"]
    finished = [run for run in sound if run.summary.status == "finished"]
    # A second run of one seed is no new evidence, and would narrow the interval.
    ranked = sorted(finished or sound, key=lambda run: (run.summary.steps, len(run.scores)))
    return sorted({run.seed: run for run in ranked}.values(), key=lambda run: run.seed)


def final_results(groups: Sequence[Group]) -> list[Result]:
    """Score each group under every protocol that its runs were evaluated with.

    Training returns are added for a whole environment if a finished run there has no evaluation,
    since they are then the only measure that all can be compared by.
    """
    unevaluated = {
        group.env
        for group in groups
        for run in group.counted
        if group.finished and run.scores and all(m.kind != EVALUATION for m in run.scores)
    }
    results = []
    for group in groups:
        measures = sorted({measure for run in group.counted for measure in run.scores})
        if group.env not in unevaluated:
            measures = [measure for measure in measures if measure.kind == EVALUATION] or measures
        for measure in measures:
            runs = [run for run in group.counted if measure in run.scores]
            scores = np.array([run.scores[measure] for run in runs])
            results.append(Result(group, measure, runs, scores, estimate(mean, [scores])))
        if not measures:
            results.append(Result(group, None, [], np.empty(0), None))
    return results

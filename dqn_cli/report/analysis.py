"""From runs' folders to everything that a report says about them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dqn_cli.errors import UsageError
from dqn_cli.report.comparisons import Comparison, compare
from dqn_cli.report.groups import Group, Result, final_results, make_groups
from dqn_cli.report.learning_curves import LearningCurve, learning_curves
from dqn_cli.report.maps import ValueMap, value_maps
from dqn_cli.report.methods import differing_settings, find_methods
from dqn_cli.report.runs import Run, UnreadableRun, read_run


@dataclass(frozen=True)
class Report:
    methods: list[str]
    groups: list[Group]
    settings: dict[Run, dict[str, str]]  # Only those that differ.
    results: list[Result]
    curves: list[LearningCurve]
    comparisons: list[Comparison]
    unreadable: list[str]  # What is wrong with each run that was skipped.
    maps: list[ValueMap]
    unmapped: list[str]  # Why each map that is missing could not be made.

    @property
    def damage(self) -> list[str]:
        return [text for run in self.settings for text in run.damage]

    @property
    def envs(self) -> list[str]:
        return list(dict.fromkeys(group.env for group in self.groups))


def analyse(folders: Sequence[Path], show: Callable[[float, str], None]) -> Report:
    runs, unreadable = [], []
    for count, folder in enumerate(folders):
        show(count / len(folders), f"reading run {count + 1} of {len(folders)}")
        try:
            runs.append(read_run(folder))
        except (UnreadableRun, OSError) as error:  # One bad run must not hide a whole sweep.
            unreadable.append(str(error))
    if not runs:
        raise UsageError(f"No run could be read: {unreadable[0]}.")
    show(1, "computing intervals")
    methods = find_methods(runs)
    groups = make_groups(methods)
    results = final_results(groups)
    return Report(
        list(methods),
        groups,
        differing_settings(runs),
        results,
        list(learning_curves(groups)),
        list(compare(results)),
        unreadable,
        *value_maps(results, show),
    )

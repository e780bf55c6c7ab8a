"""The report's numbers for programs: one JSON value, and CSV files."""

import csv
import io
from collections.abc import Callable, Iterator
from typing import Any

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.report.analysis import Report
from dqn_cli.report.comparisons import Comparison
from dqn_cli.report.estimates import Band, Estimate
from dqn_cli.report.groups import Group, Result
from dqn_cli.report.published import published_curves, published_scores
from dqn_cli.report.runs import Measure, Run

Row = dict[str, Any]


def to_json(report: Report) -> Row:
    return {
        "groups": [
            _result(result)
            | {"scores": result.scores.tolist(), "runs": [str(run.folder) for run in result.runs]}
            for result in report.results
        ],
        "comparisons": [
            _measure(comparison.measure)
            | {"envs": comparison.envs, "left_out": comparison.left_out}
            | {"aggregates": list(_aggregates(comparison))}
            | {"improvements": list(_improvements(comparison))}
            for comparison in report.comparisons
        ],
        "runs": [
            _run(group, run) | {"settings": report.settings[run], "damage": run.damage}
            for group in report.groups
            for run in group.runs
        ],
        "unreadable": report.unreadable,
        "damage": report.damage,
    }


def to_csv_files(report: Report) -> dict[str, bytes]:
    def each_comparison(rows_of: Callable[[Comparison], Iterator[Row]]) -> Iterator[Row]:
        for one in report.comparisons:
            for row in rows_of(one):
                yield _measure(one.measure) | {"envs": " ".join(one.envs)} | row

    tables = {
        "groups": map(_result, report.results),
        "runs": _run_rows(report),
        "curves": _curves(report),
        "aggregates": each_comparison(_aggregates),
        "improvements": each_comparison(_improvements),
        "profiles": each_comparison(_profiles),
        "published_scores": (
            {"env": one.env, **one.paper._asdict(), "score": one.score, "source": one.source}
            for one in published_scores(report.envs)
        ),
        "published_curves": (
            one._asdict() | {"steps": steps, "mean_return": mean}
            for one in published_curves(report.envs)
            for steps, mean in zip(one.steps, one.mean_return, strict=True)
        ),
    }
    listed = {name: list(rows) for name, rows in tables.items()}
    return {f"{name}.csv": _csv(rows) for name, rows in listed.items() if rows}


def _measure(measure: Measure | None) -> Row:
    return {"measure": measure and measure.kind, "protocol": (measure and measure.protocol) or None}


def _result(result: Result) -> Row:
    group, steps = result.group, [run.summary.steps for run in result.runs]
    mean, low, high = result.mean or (None, None, None)
    return {
        "env": group.env,
        "method": group.method,
        **_measure(result.measure),
        "finished": group.finished,
        "seeds": len(result.runs),
        "min_steps": min(steps, default=None),
        "max_steps": max(steps, default=None),
        "mean_return": mean,
        "low": low,
        "high": high,
        "human_normalised": None if mean is None else human_normalised(group.env, mean),
        "notes": result.notes,
    }


def _run(group: Group, run: Run) -> Row:
    about = {"run": str(run.folder), "env": run.env, "method": group.method, "seed": run.seed}
    progress = run.summary.model_dump(include={"status", "steps", "wall_s", "error"})
    return about | progress | {"left_out": group.exclusion(run)}


def _run_rows(report: Report) -> Iterator[Row]:
    """Give a row to each score of each run, and one to a run that has none."""
    for group in report.groups:
        for run in group.runs:
            scores = [_measure(m) | {"score": score} for m, score in sorted(run.scores.items())]
            for score in scores or [_measure(None) | {"score": None}]:
                yield _run(group, run) | score | report.settings[run]


def _curves(report: Report) -> Iterator[Row]:
    for curve in report.curves:
        about = {"env": curve.group.env, "method": curve.group.method} | _measure(curve.measure)
        for x, point in _points(curve.band):
            yield about | {"seeds": curve.seeds, "axis": curve.axis, "x": x} | point._asdict()


def _aggregates(comparison: Comparison) -> Iterator[Row]:
    for one in comparison.aggregates:
        for metric, estimate in one.metrics.items():
            about = {"method": one.method, "metric": metric}
            yield about | estimate._asdict() | {"notes": comparison.notes(one.method)}


def _improvements(comparison: Comparison) -> Iterator[Row]:
    for one in comparison.improvements:
        about = {"method": one.method, "over": one.over}
        notes = comparison.notes(one.method, one.over)
        yield about | one.probability._asdict() | {"notes": notes}


def _profiles(comparison: Comparison) -> Iterator[Row]:
    for one in comparison.aggregates:
        for threshold, point in _points(one.profile):
            yield {"method": one.method, "threshold": threshold} | point._asdict()


def _points(band: Band) -> Iterator[tuple[float, Estimate]]:
    for x, *point in zip(*(part.tolist() for part in band if part is not None), strict=True):
        yield x, Estimate(*point)


def _csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, rows[0]))
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _cell(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, list):
        value = "; ".join(value)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value

"""The tables that people read, in the terminal and on the page."""

from collections.abc import Sequence
from typing import NamedTuple

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.report.analysis import Report
from dqn_cli.report.comparisons import METRICS, Comparison
from dqn_cli.report.estimates import Estimate
from dqn_cli.report.published import published_scores
from dqn_cli.report.wording import (
    compact,
    interval,
    paper_label,
    printable,
    ratio,
    score,
    span,
)

NUMERIC = {"seeds", "seed", "steps", "seconds", "mean", "score", "human-normalised", "probability"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    @property
    def numeric(self) -> list[bool]:
        return [name in NUMERIC for name in self.header]


def _table(title: str, rows: Sequence[dict[str, str]]) -> Table:
    """Leave out the columns that are empty."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    header = [name for name in header if any(row.get(name) for row in rows)]
    cells = [[printable(row.get(name, "")) for name in header] for row in rows]
    return Table(printable(title), [printable(name) for name in header], cells)


def results_table(report: Report) -> Table:
    rows = []
    for result in report.results:
        group, mean = result.group, result.mean
        human = human_normalised(group.env, mean.value) if mean else None
        rows.append(
            {
                "environment": group.env,
                "method": group.method,
                "measure": str(result.measure or ""),
                "steps": span([run.summary.steps for run in result.runs]),
                "seeds": str(len(result.runs)),
                "mean": score(mean.value) if mean else "",
                "95% interval": interval(mean, score) if mean else "",
                "human-normalised": "" if human is None else ratio(human),
                "notes": "; ".join(result.notes),
            }
        )
    return _table("Final scores", rows)


def comparison_tables(comparison: Comparison) -> list[Table]:
    aggregates = [
        {"method": one.method, "steps": span(one.steps), "seeds": span(one.seeds)}
        | _metric_cells(one.metrics)
        | {"notes": "; ".join(comparison.notes(one.method))}
        for one in comparison.aggregates
    ]
    aggregates += [
        {"method": f"published: {paper_label(paper)}"} | _metric_cells(metrics)
        for paper, metrics in comparison.published.items()
    ]
    improvements = [
        {
            "method": one.method,
            "beats": one.over,
            "probability": f"{one.probability.value:.2f}",
            "95% interval": interval(one.probability, "{:.2f}".format),
            "notes": "; ".join(comparison.notes(one.method, one.over)),
        }
        for one in comparison.improvements
    ]
    tables = [
        _table("Human-normalised score", aggregates),
        _table("Probability of improvement", improvements),
    ]
    return [table for table in tables if table.rows]


def _metric_cells(metrics: dict[str, Estimate]) -> dict[str, str]:
    return {
        METRICS[name]: f"{ratio(one.value)} {interval(one, ratio)}".strip()
        for name, one in metrics.items()
    }


def runs_table(report: Report) -> Table:
    rows = [
        {
            "run": str(run.folder),
            "method": group.method,
            "seed": str(run.seed),
            "status": run.summary.status,
            "steps": f"{run.summary.steps:,}",
            "seconds": f"{run.summary.wall_s:,.0f}",
            "scores": "; ".join(f"{score(value)} ({m})" for m, value in sorted(run.scores.items())),
            "left out": group.exclusion(run) or "",
            "error": run.summary.error or "",
        }
        for group in report.groups
        for run in group.runs
    ]
    return _table("Runs", rows)


def settings_table(report: Report) -> Table:
    rows = [
        {"environment": group.env, "method": group.method} | report.settings[group.runs[0]]
        for group in report.groups
    ]
    return _table("Settings that differ", rows)


def published_table(report: Report) -> Table:
    rows = [
        {
            "environment": one.env,
            "agent": one.paper.agent,
            "protocol": one.paper.protocol,
            "steps": compact(one.paper.steps),
            "score": score(one.score),
            "source": one.source,
        }
        for one in published_scores(report.envs)
    ]
    return _table("Published scores", rows)

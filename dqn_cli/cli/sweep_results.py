"""What a sweep prints at its end: a row for each job, or one JSON value."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dqn_cli.cli.terminal import columns, duration, table
from dqn_cli.report.wording import printable
from dqn_cli.sweeps.jobs import Outcome

SHOWN_FAILURES, SHOWN_TRIALS = 5, 10

Json = dict[str, Any]


def job_json(outcome: Outcome) -> Json:
    job = outcome.job
    return {
        "name": job.name,
        "out": str(job.folder),
        "overrides": job.point,
        "status": outcome.status,
        "skipped": outcome.skipped,
        "other_code": job.ran_other_code(),
        "error": outcome.error,
        "log": str(job.log),
        "summary": job.summary() or None,
    }


def jobs_text(jobs: Sequence[Json]) -> str:
    header = ["Job", "Status", "Steps", "Time", "Evaluation", "Protocol"]
    return columns([header, *map(_cells, jobs)], numeric=[False, False, True, True, True, False])


def trials_text(trials: Sequence[Json], measure: str) -> str:
    def cells(trial: Json) -> list[str]:
        words = shlex.join(f"{key}={text}" for key, text in trial["overrides"].items())
        score = trial["status"] if trial["score"] is None else f"{trial['score']:.4g}"
        return [str(trial["trial"]), printable(words), score]

    header = ["Trial", "Settings, best first", f"Mean {measure}"]
    return columns([header, *map(cells, trials[:SHOWN_TRIALS])], numeric=[True, False, True])


def closing_text(folder: Path, jobs: Sequence[Json], trials: Sequence[Json], status: str) -> str:
    errors = [f"{job['name']}: {job['error']} See {job['log']}" for job in jobs if job["error"]]
    errors += [f"Trial {trial['trial']}: {trial['error']}" for trial in trials if trial["error"]]
    lines = [printable(error) for error in errors[:SHOWN_FAILURES]]
    if len(errors) > SHOWN_FAILURES:
        lines.append(f"format=json lists {len(errors) - SHOWN_FAILURES} more failures.")
    if any(job["other_code"] for job in jobs):
        lines.append(
            "Your code has changed since some jobs ran. To repeat them, pass another out=."
        )
    counts = Counter(job["status"] for job in jobs)
    rows = {"Jobs": ", ".join(f"{count} {name}" for name, count in counts.items()) or "none ran"}
    if status == "interrupted" or counts.keys() & {"interrupted", "waiting"}:
        rows["Resume"] = "repeat this command"
    rows["Next"] = shlex.join(["dqn", "report", str(folder)])
    return "\n".join([*lines, table(rows)])


def _cells(job: Json) -> list[str]:
    summary, status = job["summary"], job["status"]
    if job["skipped"]:
        status += " before"
    if job["other_code"]:
        status += ", other code"
    if not summary:
        return [job["name"], status, "", "", "", ""]
    last = summary["eval"] if job["status"] == "finished" else None
    score = [f"{last['mean_return']:.1f}", last["protocol"]] if last else ["", ""]
    return [job["name"], status, f"{summary['steps']:,}", duration(summary["wall_s"]), *score]

"""All of a sweep's jobs at once: live bars in a terminal, and plain lines in a log file."""

import sys
import time
from collections import Counter
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from dqn_cli.cli.run_status import run_status
from dqn_cli.cli.terminal import duration, is_live
from dqn_cli.report.wording import printable
from dqn_cli.sweeps.jobs import Job, Outcome

LIVE_PERIOD_S, LOG_PERIOD_S = 1, 60

Row = tuple[float, str, str]  # A job's share, name and status.


class SweepDisplay:
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, transient=True, auto_refresh=False)
        self._period_s = LIVE_PERIOD_S if is_live() else LOG_PERIOD_S
        self._began = self._shown = time.monotonic()
        self._running: list[Job] = []
        self._counts: Counter[str] = Counter()

    def __enter__(self) -> Self:
        if is_live():
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def started(self, job: Job) -> None:
        self._running.append(job)
        if not is_live():
            _note(f"{'Started':<12} {job.name}")

    def ended(self, outcome: Outcome) -> None:
        self._counts[outcome.status] += 1
        if not outcome.skipped:
            self._running.remove(outcome.job)
            cause = f": {outcome.error}" if outcome.error else ""
            _note(f"{outcome.status.capitalize():<12} {outcome.job.name}{cause}")

    def stopping(self) -> None:
        _note("Saving the running jobs. A second Ctrl-C does not wait for them.")

    def refresh(self, size: int) -> None:
        if time.monotonic() - self._shown < self._period_s:
            return
        self._shown = time.monotonic()
        rows = sorted(map(_row, self._running), key=lambda row: row[0] == 0)
        share = (self._counts.total() + sum(row[0] for row in rows)) / size
        counts = "".join(f", {count} {status}" for status, count in self._counts.items())
        total = f"{share:4.0%}  of {size} jobs{counts}, after {duration(self._shown - self._began)}"
        if is_live():
            self._live.update(self._bars(total, rows), refresh=True)
        else:
            _note(total, *(f"{share:4.0%}  {name}  {text}" for share, name, text in rows if share))

    def _bars(self, total: str, rows: list[Row]) -> Group:
        shown = rows[: max(1, self._console.height - 4)]
        if len(shown) < len(rows):
            total += f" ({len(rows) - len(shown)} more are under way)"
        # In a narrow terminal the names fold, since what tells them apart may be at either end.
        columns = Column(width=8), Column(overflow="fold"), Column(no_wrap=True)
        grid = Table.grid(*columns, padding=(0, 1))
        for share, name, text in shown:
            grid.add_row(ProgressBar(1, share), Text(name), Text(text))
        return Group(grid, Text(total))


def _row(job: Job) -> Row:
    progress, schedule = job.posted(), job.config.schedule
    if progress is None:
        return 0, job.name, "starting"
    share, text = run_status(progress, schedule)
    if progress.status == "interrupted":
        text = "saved"
    elif progress.steps >= schedule.total_steps:
        text = "evaluating"
    return share, job.name, text


def _note(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)

"""What the commands show: a live bar in a terminal, and plain lines in a log file."""

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

LOG_PERIOD_S = 10


def table(rows: Mapping[str, str]) -> str:
    width = max(map(len, rows))
    return "\n".join(f"{label:<{width}}  {text}" for label, text in rows.items())


def columns(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> str:
    """Align cells, with numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = zip(row, widths, numeric, strict=True)
        padded = (cell.rjust(width) if right else cell.ljust(width) for cell, width, right in cells)
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def score(value: float) -> str:
    """Rewards may be in any unit, so a small one keeps its digits."""
    return f"{value:,.1f}" if abs(value) >= 10 or round(value, 1) == value else f"{value:.3g}"


def size(count_bytes: int) -> str:
    if count_bytes >= 2**30:
        return f"{count_bytes / 2**30:.1f} GiB"
    return f"{count_bytes / 2**20:.1f} MiB"


@contextmanager
def stdout_reserved() -> Iterator[int]:
    """Send whatever an environment prints to standard error, since results own standard output.

    Yield a descriptor that still leads there.
    """
    saved = os.dup(1)
    os.dup2(2, 1)  # For native code, which knows nothing of `sys.stdout`.
    try:
        with redirect_stdout(sys.stderr):
            yield saved
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def _if_anyone_listens() -> Iterator[None]:
    """A run must outlive a closed pipe or terminal. From then on, what it says goes nowhere."""
    try:
        yield
    except OSError:
        with open(os.devnull, "w") as nowhere:
            for descriptor in (1, 2):
                os.dup2(nowhere.fileno(), descriptor)


def is_live() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


class StatusLine:
    """Shows how far some work has come, on standard error."""

    def __init__(self) -> None:
        self._live = is_live()
        self._bar = Progress(
            BarColumn(bar_width=12),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("starting", total=1)
        self._logged = time.perf_counter()

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._live:
            with _if_anyone_listens():
                self._bar.stop()

    def note(self, text: str) -> None:
        """Print a line that stays. While the bar is live, it is moved out of the way."""
        with _if_anyone_listens():
            print(text, file=sys.stderr, flush=True)

    def show(self, share: float, text: str) -> None:
        if self._live:
            self._bar.update(self._task, completed=share, description=text)
        elif time.perf_counter() - self._logged >= LOG_PERIOD_S:
            self.note(f"{share:4.0%}  {text}")
            self._logged = time.perf_counter()

"""Find the runs under some folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from dqn_cli.errors import UsageError, suggest
from dqn_cli.records.run_folder import CHECKPOINTS, CONFIG, SUMMARY

RUN_PARTS = {CHECKPOINTS, "state", "eval", "pretrain"}  # They can be large, and hold no other run.


def find_runs(paths: Sequence[Path]) -> list[Path]:
    """Return each run's folder once, however many of the paths and links lead to it."""
    runs: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            hint = suggest(str(path), map(str, path.parent.glob("*")))
            raise UsageError(f"{path} does not exist. {hint}".strip())
        found = list(_walk(path))
        if not found:
            raise UsageError(
                f"{path} holds no run. Pass a folder that dqn train wrote, or one above it."
            )
        for folder in found:
            runs.setdefault(folder.resolve(), folder)
    return list(runs.values())


def _walk(top: Path) -> Iterator[Path]:
    seen = set()
    for folder, inner, files in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:  # A link may lead back up.
            inner.clear()
            continue
        seen.add(real)
        is_run = CONFIG in files and (SUMMARY in files or CHECKPOINTS in inner)
        if is_run:
            yield Path(folder)
        inner[:] = sorted(
            name for name in inner if name[0] != "." and not (is_run and name in RUN_PARTS)
        )

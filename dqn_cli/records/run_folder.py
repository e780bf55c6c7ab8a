"""A run's folder: claiming it, and its config.yaml and summary.json."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import yaml

from dqn_cli.errors import UsageError
from dqn_cli.records.atomic import write_atomically

FORMAT_VERSION = 1
CHECKPOINTS, CONFIG, SUMMARY = "checkpoints", "config.yaml", "summary.json"


def new_folder(parent: Path, name: str) -> Path:
    """Create a folder that no one else has, adding a number to the name if it is taken."""
    name = re.sub(r"[^\w.+-]+", "_", name)
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def check_unused(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise _used(folder)


def claim_run(folder: Path, config: dict[str, Any]) -> None:
    """Start a run in an empty folder. Of two processes that try at once, one is refused."""
    check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (folder / CHECKPOINTS).mkdir()
    except FileExistsError:
        raise _used(folder) from None
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    write_atomically(folder / CONFIG, text.encode())


def _used(folder: Path) -> UsageError:
    return UsageError(
        f"out={folder} is already in use, and a new run never overwrites anything. "
        "Choose another folder, or leave out= to get a new one."
    )


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION} | summary, indent=2)
    write_atomically(folder / SUMMARY, f"{text}\n".encode())


def read_summary(folder: Path) -> dict[str, Any]:
    try:
        summary: dict[str, Any] = json.loads((folder / SUMMARY).read_bytes())
    except ValueError as error:
        raise UsageError(
            f"{folder / SUMMARY} is damaged ({error}). Name a file in {folder / CHECKPOINTS}."
        ) from error
    return summary

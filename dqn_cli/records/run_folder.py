"""A run's folder: claiming it, and its config.yaml and summary.json."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import yaml

from dqn_cli.errors import UsageError
from dqn_cli.records.atomic import PARTIAL, write_atomically
from dqn_cli.records.migrations import upgrade_config
from dqn_cli.records.yaml_files import read_yaml

FORMAT_VERSION = 1
CHECKPOINTS, STATE, CONFIG, SUMMARY = "checkpoints", "state", "config.yaml", "summary.json"
LOCK = ".lock"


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
    """A run that was killed before it wrote its config has left nothing worth keeping."""

    def is_scrap(path: Path) -> bool:
        return path.name == LOCK or path.match(PARTIAL)

    if folder.exists() and not (folder.is_dir() and all(map(is_scrap, folder.iterdir()))):
        resume = f" To continue that run, pass resume={folder}." * (folder / CONFIG).exists()
        raise UsageError(
            f"out={folder} is already in use, and a new run never overwrites anything. "
            f"Choose another folder, or leave out= to get a new one.{resume}"
        )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(
            f"{folder} is already in use by a run that is still going. Stop that one first, or "
            "choose another folder."
        ) from None
    with lock:
        yield


def delete_partial_files(folder: Path) -> None:
    for place in (folder, folder / CHECKPOINTS, folder / STATE):
        for path in place.glob(PARTIAL):
            path.unlink()


def config_text(config: dict[str, Any]) -> str:
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


def read_config(folder: Path) -> dict[str, Any]:
    return upgrade_config(read_yaml(folder / CONFIG))


def write_config(folder: Path, config: dict[str, Any]) -> None:
    write_atomically(folder / CONFIG, config_text(config).encode())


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

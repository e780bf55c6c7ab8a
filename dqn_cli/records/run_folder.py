"""A run's folder: claiming it, and its config.yaml and summary.json."""

import itertools
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import filelock
import yaml

from dqn_cli.errors import UsageError
from dqn_cli.records.atomic import PARTIAL, sync_folder, write_atomically
from dqn_cli.records.migrations import upgrade_config
from dqn_cli.records.outputs import writing
from dqn_cli.records.yaml_files import read_yaml

FORMAT_VERSION = 1
CHECKPOINTS, STATE, CONFIG, SUMMARY = "checkpoints", "state", "config.yaml", "summary.json"
PRETRAIN, EVENTS, LOCK = "pretrain", "events.out.tfevents.*.dqn", ".lock"


def numbered(parent: Path, name: str) -> Iterator[Path]:
    """Yield NAME, NAME-2, NAME-3 and so on."""
    name = re.sub(r"[^\w.+-]+", "_", name)
    for number in itertools.count(1):
        yield parent / (name if number == 1 else f"{name}-{number}")


def new_folder(parent: Path, name: str) -> Path:
    """Create a folder that no one else has, adding a number to the name if it is taken."""
    parent.mkdir(parents=True, exist_ok=True)
    for folder in numbered(parent, name):
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


@contextmanager
def new_run(places: Iterable[Path], config: dict[str, Any]) -> Iterator[Path]:
    """Put a run's config in the first place that is free. If the run is then refused, undo that."""
    with writing("out"):
        for folder in places:
            existed = folder.exists()
            if _claim(folder, config_text(config).encode()):
                break
        else:
            raise _in_use(folder)
    try:
        yield folder
    except UsageError:
        with suppress(OSError, UsageError):
            _discard(folder, keep_folder=existed)
        raise


def _claim(folder: Path, config: bytes) -> bool:
    """A new folder appears with its config, so that a kill leaves nothing or a run that resumes."""
    if not _is_unused(folder):
        return False
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        if folder.exists():
            write_atomically(folder / CONFIG, config, overwrite=False)
            return True
        with TemporaryDirectory(".partial", ".", folder.parent) as private:
            # One level down, it has the usual permissions, and is not taken for a sweep's job.
            staged = Path(private, "run")
            staged.mkdir()
            write_atomically(staged / CONFIG, config)
            staged.rename(folder)
    except OSError as error:
        if _is_unused(folder):
            raise OSError(error.errno, error.strerror, str(folder)) from error
        return False  # Another command came first.
    sync_folder(folder.parent)
    return True


def _discard(folder: Path, keep_folder: bool) -> None:
    """Delete only what a run writes, and nothing if it has saved."""
    with locked(folder):
        if any((folder / STATE).glob("*")):
            return
        for name in (CHECKPOINTS, STATE, PRETRAIN):
            shutil.rmtree(folder / name, ignore_errors=True)
        for pattern in (EVENTS, SUMMARY, CONFIG):
            for path in folder.glob(pattern):
                path.unlink()
    (folder / LOCK).unlink(missing_ok=True)
    if not keep_folder:
        folder.rmdir()


def check_unused(folder: Path) -> None:
    if not _is_unused(folder):
        raise _in_use(folder)


def _is_unused(folder: Path) -> bool:
    """A run that was killed before it wrote its config has left nothing worth keeping."""

    def is_scrap(path: Path) -> bool:
        return path.name == LOCK or path.match(PARTIAL)

    return not folder.exists() or (folder.is_dir() and all(map(is_scrap, folder.iterdir())))


def _in_use(folder: Path) -> UsageError:
    resume = f" To continue that run, pass resume={folder}." if (folder / CONFIG).exists() else ""
    return UsageError(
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
        for path in filter(Path.is_file, place.glob(PARTIAL)):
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

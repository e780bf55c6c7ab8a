"""The report's folder. Writing a report again replaces its own files, and no others."""

from collections.abc import Mapping
from pathlib import Path

from dqn_cli.errors import UsageError
from dqn_cli.records.atomic import write_atomically
from dqn_cli.records.outputs import writing

MANIFEST = ".dqn-report"  # The names of the files that the report wrote, one on each line.


def claim_folder(folder: Path) -> None:
    """Refuse a folder that cannot be used, before any work is done."""
    with writing("out"):
        in_use = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        if in_use and not (folder / MANIFEST).is_file():
            raise UsageError(
                f"{folder} is in use, and is not an earlier report. Choose a new or empty folder "
                "with out=."
            )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MANIFEST).touch()


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    present = {path.name for path in folder.iterdir()}
    ours = present & set((folder / MANIFEST).read_text(errors="replace").splitlines())
    if foreign := sorted((present - ours) & files.keys()):
        raise UsageError(
            f"{folder / foreign[0]} was not written by dqn report, and is in its way. Move it, or "
            "choose another folder with out=."
        )
    for name in ours:
        (folder / name).unlink()
    # The list goes first, so that the files of an interrupted report are still known as ours.
    write_atomically(folder / MANIFEST, "".join(f"{name}\n" for name in files).encode())
    for name, data in files.items():
        (folder / name).write_bytes(data)

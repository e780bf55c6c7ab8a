"""Files that are either whole or absent, whenever the process or the power stops."""

import os
from pathlib import Path

PARTIAL = ".*.partial"  # The pattern of what a kill leaves behind.


def write_atomically(path: Path, data: bytes, overwrite: bool = True) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            partial.replace(path)
        else:
            _rename_to_new(partial, path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A rename lasts only once its folder is on disk."""
    if os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _rename_to_new(source: Path, path: Path) -> None:
    """Raise FileExistsError if the name is taken."""
    try:
        path.hardlink_to(source)
    except OSError:  # Either it is, or this file system has no hard links.
        path.touch(exist_ok=False)
        source.replace(path)
    source.unlink(missing_ok=True)

"""Files that the user names with a key, such as video=. None is ever overwritten."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dqn_cli.errors import UsageError
from dqn_cli.records.atomic import write_atomically


@contextmanager
def writing(key: str) -> Iterator[None]:
    """Blame a failure on the place that `key` chose."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot write to {error.filename}: {error.strerror}. Choose another place with {key}=."
        ) from error


def check_new_file(key: str, path: Path) -> None:
    """Refuse now what `write_new_file` would refuse once the work is done."""
    if os.path.lexists(path):
        raise _in_use(key, path)
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        with writing(key):
            raise OSError(None, "it is not a writable folder", str(folder))


def write_new_file(key: str, path: Path, data: bytes) -> None:
    with writing(key):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_atomically(path, data, overwrite=False)
        except FileExistsError:
            raise _in_use(key, path) from None


def _in_use(key: str, path: Path) -> UsageError:
    return UsageError(
        f"{key}={path} is already in use, and dqn never overwrites a file. Choose another name, "
        "or delete that file."
    )

"""A search's Optuna study, in a journal that a kill may have cut at any byte."""

import json
from collections.abc import Set
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileSymlinkLock, JournalStorage
from optuna.trial import TrialState

from dqn_cli.errors import UsageError
from dqn_cli.records.atomic import write_atomically

JOURNAL, STUDY = "optuna.journal", "dqn"


class _NoLock(JournalFileSymlinkLock):
    """The sweep's own lock keeps other writers out, and unlike Optuna's, it ends with a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def open_study(folder: Path, keys: Set[str]) -> optuna.Study:
    """Only the holder of the sweep's lock may call this. Every trial has a value for `keys`."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    path = folder / JOURNAL
    Path(f"{path}.lock").unlink(missing_ok=True)  # It would hang Optuna's own tools.
    lines = _whole_lines(path)
    while True:
        write_atomically(path, b"".join(lines))
        # Unlike SQLite, a journal is safe on the network file system of a cluster.
        storage = JournalStorage(JournalFileBackend(str(path), _NoLock(str(path))))
        if not _is_half_asked(storage, keys):
            break
        lines.pop()
    return optuna.create_study(
        storage=storage, study_name=STUDY, direction="maximize", load_if_exists=True
    )


def _whole_lines(path: Path) -> list[bytes]:
    *lines, _torn = path.read_bytes().split(b"\n") if path.exists() else [b""]
    for number, line in enumerate(lines, 1):
        try:
            json.loads(line)
        except ValueError:
            if number < len(lines):
                raise UsageError(
                    f"Line {number} of {path} is damaged. Restore the file from a copy, or delete "
                    "that line and all after it, which forgets the later trials."
                ) from None
            lines.pop()
    return [line + b"\n" for line in lines]


def _is_half_asked(storage: JournalStorage, keys: Set[str]) -> bool:
    """Optuna writes a trial's values one by one, and cannot ask for the rest of them later."""
    if not storage.get_all_studies():
        return False
    trials = storage.get_all_trials(storage.get_study_id_from_name(STUDY), deepcopy=False)
    return any(t.state == TrialState.RUNNING and t.params.keys() != keys for t in trials[-1:])

"""All that a run needs in order to go on, in RUN/state.

One file is replaced atomically, and names the blocks of replay that it rests on. A block is
deleted only once neither that file nor the live replay needs it.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax

from dqn_cli.records.archive import Archive, read_archive, write_archive
from dqn_cli.records.journal import Journal
from dqn_cli.records.migrations import STATE_VERSION, upgrade_state
from dqn_cli.records.run_folder import STATE
from dqn_cli.records.trees import flatten, unflatten
from dqn_cli.replay.storage import Storage, is_storage, storages_in

NEWEST = "newest.zst"


def read_state(run: Path) -> Archive | None:
    """Return None for a run that has saved no state."""
    path = run / STATE / NEWEST
    if not path.exists():
        return None
    return Archive(*upgrade_state(*read_archive(path), source=str(path)))


class StateStore:
    """Saves any pytree. The replay storages in it get a journal each."""

    def __init__(self, run: Path, tree: Any) -> None:
        self._folder, self._writer = run / STATE, ThreadPoolExecutor(max_workers=1)
        self._folder.mkdir(exist_ok=True)
        self._journals = {
            name: Journal(self._folder, name, storage, self._writer)
            for name, storage in _storages(tree).items()
        }
        self._committed: set[str] = set()
        self._on_disk: set[str] = set()

    def is_behind(self, steps: int) -> bool:
        return any(journal.due(steps) for journal in self._journals.values())

    def keep_up(self, tree: Any, steps: int) -> None:
        """Write the replay's new rows, if there are enough for a block."""
        for name, journal in self._journals.items():
            if journal.due(steps):
                journal.start_block(_storages(tree)[name], steps)
                self._delete_unneeded()

    def save(self, tree: Any, description: dict[str, Any]) -> None:
        arrays, journals = flatten(_without_storages(tree)), {}
        for name, storage in _storages(tree).items():
            journals[name], rows = self._journals[name].save(storage)
            arrays |= {f"{name}/{key}": array for key, array in rows.items()}
        header = {"format_version": STATE_VERSION, "journals": journals}
        write_archive(self._folder / NEWEST, Archive(header | description, arrays))
        self._committed = self._live_files()
        self._delete_unneeded()

    def load(self, tree: Any, saved: Archive) -> Any:
        """Return `tree`, which this consumes, with the saved values."""
        rest = jax.device_put(unflatten(saved.arrays, _without_storages(tree)))
        filled = []
        for name, storage in _storages(tree).items():
            prefix = f"{name}/"
            rows = {k.removeprefix(prefix): v for k, v in saved.arrays.items() if prefix in k}
            tail = Archive(saved.description["journals"][name], rows)
            filled.append(self._journals[name].load(storage, tail))
        self._committed = self._live_files()
        return jax.tree.map(
            lambda old, new: filled.pop(0) if is_storage(old) else new,
            tree,
            rest,
            is_leaf=is_storage,
        )

    def delete_leftovers(self) -> None:
        """Remove the blocks that a killed run wrote after its last checkpoint."""
        self._on_disk = {path.name for path in self._folder.glob("replay*.zst")}
        self._delete_unneeded()

    def close(self) -> None:
        self._writer.shutdown()

    def _live_files(self) -> set[str]:
        return {name for journal in self._journals.values() for name in journal.files}

    def _delete_unneeded(self) -> None:
        needed = self._live_files() | self._committed
        for name in self._on_disk - needed:
            (self._folder / name).unlink(missing_ok=True)
        self._on_disk = needed


def _storages(tree: Any) -> dict[str, Storage]:
    return {f"replay{number}": storage for number, storage in enumerate(storages_in(tree))}


def _without_storages(tree: Any) -> Any:
    return jax.tree.map(lambda node: None if is_storage(node) else node, tree, is_leaf=is_storage)

"""One replay storage on disk, as blocks of rows that are written once and never changed.

Blocks go to disk as the run goes, in the background. A checkpoint then adds only the rows since
the last block, so it takes a moment however large the replay is.
"""

import re
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import numpy as np

from dqn_cli.records.archive import Archive, DamagedError, read_archive, write_archive
from dqn_cli.records.trees import flatten, unflatten
from dqn_cli.replay.storage import Storage
from dqn_cli.replay.transfer import Span, piece_rows, put_rows, row_shapes, rows_since

SMALL_PIECES = 4  # A ring no larger than this is simply saved whole.


class Journal:
    def __init__(self, folder: Path, name: str, storage: Storage, writer: Executor) -> None:
        self._folder, self._name, self._writer = folder, name, writer
        self._blocks: list[dict[str, Any]] = []  # The file, checksum and `stop` of each.
        self._writing: Future[dict[str, Any]] | None = None
        self._cursor, self._length = np.zeros(len(storage.written), int), storage.length
        size = piece_rows(storage)
        large = storage.rows.first.size > SMALL_PIECES * size
        # A little under one piece, which leaves room for the rows of truncated episodes.
        self._period_steps = 0.9 * size - len(self._cursor) if large else float("inf")
        self._steps = 0  # At the last block.

    def due(self, steps: int) -> bool:
        return steps - self._steps >= max(self._period_steps, 1)

    def start_block(self, storage: Storage, steps: int) -> None:
        self._settle()
        if np.array_equal(storage.written, self._cursor):  # Demonstrations never grow.
            self._steps = steps
            return
        archive, path = self._unsaved(storage), self._folder / f"{self._name}_{steps:010d}.zst"
        self._steps, self._cursor = steps, np.array(archive.description["stop"])
        block = {"file": path.name, "stop": archive.description["stop"]}
        self._writing = self._writer.submit(
            lambda: block | {"sha256": write_archive(path, archive)}
        )

    @property
    def files(self) -> set[str]:
        """The finished blocks that the ring still has rows from."""
        return {block["file"] for block in self._blocks}

    def save(self, storage: Storage) -> Archive:
        """Return what a checkpoint must hold in order to rebuild the storage."""
        self._settle()
        span, arrays = self._unsaved(storage)
        return Archive(span | {"blocks": self._blocks, "steps": self._steps}, arrays)

    def load(self, storage: Storage, saved: Archive) -> Storage:
        """Fill an empty storage, which this consumes."""
        self._blocks, self._steps = saved.description["blocks"], saved.description["steps"]
        for block in self._blocks:
            # Blocks are deleted by name later, so a stranger's must not point anywhere else.
            if not re.fullmatch(rf"{self._name}_\d+\.zst", block["file"]):
                raise DamagedError(f"{block['file']!r} is not the name of one of its blocks")
            path = self._folder / block["file"]
            storage = _apply(storage, read_archive(path, block["sha256"]))
            self._cursor = np.array(block["stop"])
        return _apply(storage, saved)

    def _unsaved(self, storage: Storage) -> Archive:
        span, rows = rows_since(storage, self._cursor)
        return Archive({"start": span.start.tolist(), "stop": span.stop.tolist()}, flatten(rows))

    def _settle(self) -> None:
        """Wait for the block that is being written, and forget those that it has overwritten."""
        if self._writing:
            blocks, self._writing = [*self._blocks, self._writing.result()], None
            oldest = self._cursor - self._length
            self._blocks = [block for block in blocks if (block["stop"] > oldest).any()]


def _apply(storage: Storage, archive: Archive) -> Storage:
    span = Span(*(np.array(archive.description[key]) for key in Span._fields))
    count = int((span.stop - span.start).sum())
    return put_rows(storage, span, unflatten(archive.arrays, row_shapes(storage, count)))

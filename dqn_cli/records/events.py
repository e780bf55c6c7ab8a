"""TensorBoard's event files, written without TensorFlow."""

import os
import socket
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from dqn_cli.records.run_folder import EVENTS
from dqn_cli.settings import flatten_config


class EventLog:
    """Writes in the caller's thread, so that a full disk is an error and never a hang."""

    def __init__(self, folder: Path, first_step: int = 0) -> None:
        # Readers take files in order of name, and the clock may stand still or go back.
        stamps = [int(path.name.split(".")[3]) + 1 for path in folder.glob(EVENTS)]
        stamp = max([int(time.time()), *stamps])
        self._name = f"events.out.tfevents.{stamp}.{socket.gethostname()}.{os.getpid()}.dqn"
        self._file = (folder / self._name).open("xb")
        self._records = RecordWriter(self._file)
        self._write(file_version="brain.Event:2")
        # A TensorBoard that is already open forgets what it has read from this step on.
        self._write(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        points = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        self._write(step=step, summary=Summary(value=points))

    def hyperparameters(self, config: Mapping[str, Any]) -> None:
        flat = flatten_config(config).items()
        values = {k: value if isinstance(value, int | float) else str(value) for k, value in flat}
        self._write(summary=hparams_pb(values))

    def flush(self) -> None:
        self._records.flush()

    def sync(self) -> dict[str, Any]:
        """Put all events so far on disk, and return a place that `rewind_events` can go back to."""
        self.flush()
        os.fsync(self._file.fileno())
        return {"file": self._name, "bytes": self._file.tell()}

    def close(self) -> None:
        self._records.close()

    def _write(self, **fields: Any) -> None:
        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())


def rewind_events(folder: Path, place: dict[str, Any] | None) -> None:
    """Drop what a killed run logged after its last checkpoint, so that no curve doubles back."""
    for path in folder.glob(EVENTS):
        if place is None or path.name > place["file"]:
            path.unlink()
        elif path.name == place["file"] and path.stat().st_size > place["bytes"]:
            os.truncate(path, place["bytes"])

"""Read scalars back from TensorBoard's event files.

TensorBoard's own reader checks every record's CRC in Python, which is too slow for a large sweep.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event

_HEADER = struct.Struct("<Q4x")  # A record's length, and that length's checksum.
_FOOTER_BYTES = 4  # The record's checksum.


class Curve(NamedTuple):
    steps: np.ndarray  # [points]
    values: np.ndarray  # [points]
    elapsed_s: np.ndarray  # [points]; by the events' clock, less the pauses between files.


def read_curves(folder: Path, prefixes: tuple[str, ...]) -> dict[str, Curve]:
    """Return the scalars whose tags start with one of these, joined over a run's resumes."""
    points: defaultdict[str, list[float]] = defaultdict(list)
    elapsed_s = 0.0
    for path in sorted(folder.glob("events.out.tfevents.*")):
        origin = None
        for event in _events(path.read_bytes()):
            if origin is None:
                origin = event.wall_time - elapsed_s
            elapsed_s = event.wall_time - origin
            for value in event.summary.value:
                if (tag := value.tag).startswith(prefixes):
                    points[tag] += event.step, value.simple_value, elapsed_s
    return {tag: Curve(*np.array(flat).reshape(-1, 3).T) for tag, flat in points.items()}


def _events(data: bytes) -> Iterator[Event]:
    """Stop at a torn record: a kill leaves a short one, and a power cut may leave zeros."""
    offset = 0
    while (start := offset + _HEADER.size) <= len(data):
        (length,) = _HEADER.unpack_from(data, offset)
        offset = start + length + _FOOTER_BYTES
        if not length or offset > len(data):
            return
        try:
            yield Event.FromString(data[start : start + length])
        except DecodeError:
            return

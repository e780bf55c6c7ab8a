"""Read scalars back from TensorBoard's event files, and say where those are damaged.

TensorBoard's own reader computes checksums in Python, which is too slow for a large sweep, and it
stops in silence at the first wrong one.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event

_HEADER = struct.Struct("<QI")  # A record's length, and that length's checksum.
_FOOTER = struct.Struct("<I")  # The record's checksum.
_LIKELY_HEADER = re.compile(rb"(?=(?!\0\0)..\0{6})", re.DOTALL)  # A length under 64 KiB.


class Curve(NamedTuple):
    steps: np.ndarray  # [points]
    values: np.ndarray  # [points]
    elapsed_s: np.ndarray  # [points]; by the events' clock, less the pauses between files.


class Loss(NamedTuple):
    """Bytes of an event file that could not be read."""

    path: Path
    offset: int
    after_step: int  # Of the last sound event before them.
    torn: bool  # The file ends in the middle of a record, as after a kill or a power cut.


class Curves(dict[str, Curve]):
    losses: list[Loss]


def read_curves(folder: Path, prefixes: tuple[str, ...]) -> Curves:
    """Return the sound scalars whose tags start with one of these, joined over a run's resumes."""
    points: defaultdict[str, list[float]] = defaultdict(list)
    losses, elapsed_s, step = [], 0.0, 0
    for path in sorted(folder.glob("events.out.tfevents.*")):
        origin, data = None, path.read_bytes()
        for offset, event in _events(data):
            if event is None:
                losses.append(Loss(path, offset, step, _is_torn(data, offset)))
                continue
            if origin is None:
                origin = event.wall_time - elapsed_s
            elapsed_s, step = event.wall_time - origin, event.step or step
            for value in event.summary.value:
                if (tag := value.tag).startswith(prefixes):
                    points[tag] += event.step, value.simple_value, elapsed_s
    curves = Curves({tag: Curve(*np.array(flat).reshape(-1, 3).T) for tag, flat in points.items()})
    curves.losses = losses
    return curves


def _events(data: bytes) -> Iterator[tuple[int, Event | None]]:
    """Yield each record's offset and event, with None for each stretch that is not sound."""
    offset = 0
    while offset < len(data):
        end = _record_end(data, offset)
        event = _decode(data, offset, end) if end else None
        yield offset, event
        if not end:
            starts = (match.start() for match in _LIKELY_HEADER.finditer(data, offset + 1))
            end = next((start for start in starts if _record_end(data, start)), len(data))
        offset = end


def _record_end(data: bytes, offset: int) -> int | None:
    """Return None unless a sound header is here."""
    if offset + _HEADER.size > len(data):
        return None
    length, checksum = _HEADER.unpack_from(data, offset)
    if checksum != _length_checksum(length):
        return None
    return int(offset + _HEADER.size + length + _FOOTER.size)


def _decode(data: bytes, offset: int, end: int) -> Event | None:
    footer = end - _FOOTER.size
    record = data[offset + _HEADER.size : footer]
    if end > len(data) or _FOOTER.unpack_from(data, footer)[0] != _checksum(record):
        return None
    try:
        return Event.FromString(record)
    except DecodeError:
        return None


def _is_torn(data: bytes, offset: int) -> bool:
    """A kill leaves a short record, and a power cut may leave zeros in place of its end."""
    return len(data.rstrip(b"\0")) < (_record_end(data, offset) or offset + _HEADER.size)


def _checksum(data: bytes) -> int:
    """TFRecord's masked CRC-32C."""
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@lru_cache(maxsize=1024)
def _length_checksum(length: int) -> int:
    return _checksum(length.to_bytes(8, "little"))

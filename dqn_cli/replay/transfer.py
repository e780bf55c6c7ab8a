"""Copy rows between storage and the host a piece at a time, so that memory never doubles."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from dqn_cli.replay.rings import map_rings, put
from dqn_cli.replay.storage import Row, Storage

PIECE_BYTES = 2**24


class Span(NamedTuple):
    """For each environment, the rows from `start` up to `stop`."""

    start: np.ndarray
    stop: np.ndarray


def piece_rows(storage: Storage) -> int:
    row = jax.tree.leaves(row_shapes(storage, 1))
    row_bytes = sum(part.size * part.dtype.itemsize for part in row)
    return int(np.clip(PIECE_BYTES // row_bytes, 1, storage.rows.first.size))


def row_shapes(storage: Storage, count: int) -> Row:
    """Return the shapes and dtypes of so many rows, as `rows_since` gives them."""
    shapes: Row = map_rings(
        lambda ring: jax.ShapeDtypeStruct((count, *ring.shape[2:]), ring.dtype), storage.rows
    )
    return shapes


def rows_since(storage: Storage, cursor: np.ndarray) -> tuple[Span, Row]:
    """Return the rows from the cursor on that the ring still holds, one environment after another.

    In that order neighbouring frames are alike, and compress well.
    """
    stop = np.array(storage.written)
    span = Span(np.maximum(cursor, stop - storage.length), stop)
    pieces = [_take(storage.rows, *index) for index in _pieces(storage, span)]
    count = (span.stop - span.start).sum()

    def join(*parts: jax.Array) -> np.ndarray:
        return (np.concatenate(parts) if len(parts) > 1 else np.asarray(parts[0]))[:count]

    return span, jax.tree.map(join, *pieces)


def put_rows(storage: Storage, span: Span, rows: Row) -> Storage:
    """Write back what `rows_since` gave. This consumes `storage`."""
    size, rings = piece_rows(storage), storage.rows
    for number, index in enumerate(_pieces(storage, span)):
        piece = jax.tree.map(partial(_padded_slice, start=number * size, size=size), rows)
        # Waiting keeps pieces from piling up in the device's queue.
        rings = jax.block_until_ready(_put(rings, *index, piece))
    return Storage(rings, jax.device_put(span.stop.astype(np.int32)))


def _pieces(storage: Storage, span: Span) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """All pieces have one size, and so one compilation. Padding points at the row of zeros."""
    size, length = piece_rows(storage), storage.length
    places = np.concatenate([np.arange(*bounds) for bounds in zip(*span, strict=True)]) % length
    envs = np.repeat(np.arange(len(span.start)), span.stop - span.start)
    for start in range(0, max(len(places), 1), size):
        index = _padded_slice(places, start, size, length), _padded_slice(envs, start, size)
        yield index[0].astype(np.int32), index[1].astype(np.int32)


def _padded_slice(array: np.ndarray, start: int, size: int, fill: int = 0) -> np.ndarray:
    part = array[start : start + size]
    padding = [(0, size - len(part))] + [(0, 0)] * (part.ndim - 1)
    return np.pad(part, padding, constant_values=fill)


@jax.jit
def _take(rings: Row, places: jax.Array, envs: jax.Array) -> Row:
    rows: Row = map_rings(lambda ring: ring[places, envs], rings)
    return rows


@partial(jax.jit, donate_argnums=0)
def _put(rings: Row, places: jax.Array, envs: jax.Array, piece: Row) -> Row:
    rows: Row = map_rings(lambda ring, part: put(ring, (places, envs), part, False), rings, piece)
    return rows

"""Recognise images in any layout, and bring them to [channels, height, width]."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from PIL import Image

from dqn_cli.envs import casts

MIN_SIDE = 36  # The least that the Nature network's convolutions fit into.
MAX_SIDE = 128
MAX_BOUND = 1e6  # People write float32's largest value to mean "no bound".


def is_image(space: Space[Any]) -> bool:
    """A table of unbounded numbers is not an image, however large it is."""
    if not isinstance(space, Box) or _height_axis(space.shape) is None:
        return False
    return len(space.shape) > 2 or is_bounded(space)


def blank(spaces: Sequence[Box], lossless: bool) -> np.ndarray:
    """Return a batch of one black image, with room for all of these."""
    sizes = [_size(space.shape) for space in spaces]
    channels = sum(math.prod(s.shape) // (h * w) for s, (h, w) in zip(spaces, sizes, strict=True))
    height, width = sizes[0]
    factor = math.ceil(max(height, width) / MAX_SIDE)
    shape = (1, channels, max(height // factor, MIN_SIDE), max(width // factor, MIN_SIDE))
    in_bytes = all(_fits_bytes(space, lossless) for space in spaces)
    return np.zeros(shape, np.uint8 if in_bytes else np.float32)


class Converter:
    """Gives a batch of images the size and dtype of `like`. A bounded one spans its whole range."""

    def __init__(self, space: Box, like: np.ndarray, lossless: bool) -> None:
        self._space, self._like, self._lossless = space, like, lossless
        self._axis, self._size = (_height_axis(space.shape) or 0) + 1, _size(space.shape)
        bounds = float(space.low.min()), float(space.high.max())
        self._bounds = bounds if is_bounded(space) else None

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        like, axis = self._like, self._axis
        planes: np.ndarray = np.moveaxis(batch, (axis, axis + 1), (-2, -1)).reshape(-1, *self._size)
        planes = self._to_bytes(planes) if like.dtype == np.uint8 else self._to_floats(planes)
        if planes.shape[1:] != like.shape[2:]:
            size, box = (like.shape[3], like.shape[2]), Image.Resampling.BOX
            planes = np.stack([Image.fromarray(plane).resize(size, box) for plane in planes])
        return planes.reshape(len(batch), -1, *like.shape[2:])

    def _to_bytes(self, planes: np.ndarray) -> np.ndarray:
        assert self._bounds
        low, high = self._bounds
        if (planes.dtype, low, high) == (np.uint8, 0, 255):
            return planes
        casts.check_finite(planes)
        if self._lossless:
            whole = casts.cast(planes, np.int32, self._space)
            casts.refuse(planes, (whole < low) | (whole > high), self._space)
            planes = whole
        scaled: np.ndarray = ((planes - low) * (255 / (high - low))).round().clip(0, 255)
        return scaled.astype(np.uint8)

    def _to_floats(self, planes: np.ndarray) -> np.ndarray:
        if self._lossless:
            planes = casts.cast(planes, np.float32, self._space)
        if self._bounds:
            low, high = self._bounds
            planes = (planes - low) / (high - low)
        return planes.astype(np.float32, copy=False)


def _height_axis(shape: tuple[int, ...]) -> int | None:
    """The height and width are the two neighbouring axes with the largest area."""
    large = [axis for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= MIN_SIDE]
    return max(reversed(large), key=lambda axis: shape[axis] * shape[axis + 1], default=None)


def _size(shape: tuple[int, ...]) -> tuple[int, int]:
    axis = _height_axis(shape) or 0
    return shape[axis], shape[axis + 1]


def is_bounded(space: Box) -> bool:
    """Wider bounds on floats are mostly a loose guess, far outside the values that occur."""
    low, high = float(space.low.min()), float(space.high.max())
    if np.issubdtype(space.dtype, np.integer):
        return -MAX_BOUND < low < high < MAX_BOUND
    return -1 <= low < high <= 255


def _fits_bytes(space: Box, lossless: bool) -> bool:
    span = float(space.high.max()) - float(space.low.min())
    if lossless:
        return is_bounded(space) and span <= 255 and not np.issubdtype(space.dtype, np.floating)
    return is_bounded(space) and span <= 256

"""Recognise images in any layout, and bring them to [channels, height, width]."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from PIL import Image

MIN_SIDE = 36  # The least that the Nature network's convolutions fit into.
MAX_SIDE = 128
MAX_BOUND = 1e6  # People write float32's largest value to mean "no bound".


def is_image(space: Space[Any]) -> bool:
    """A table of unbounded numbers is not an image, however large it is."""
    if not isinstance(space, Box) or _height_axis(space.shape) is None:
        return False
    return len(space.shape) > 2 or _is_bounded(space)


def blank(spaces: Sequence[Box]) -> np.ndarray:
    """Return a batch of one black image, with room for all of these."""
    sizes = [_size(space.shape) for space in spaces]
    channels = sum(math.prod(s.shape) // (h * w) for s, (h, w) in zip(spaces, sizes, strict=True))
    height, width = sizes[0]
    factor = math.ceil(max(height, width) / MAX_SIDE)
    shape = (1, channels, max(height // factor, MIN_SIDE), max(width // factor, MIN_SIDE))
    return np.zeros(shape, np.uint8 if all(map(_fits_bytes, spaces)) else np.float32)


def convert(batch: np.ndarray, space: Box, like: np.ndarray) -> np.ndarray:
    """Give a batch of images the size and dtype of `like`. A bounded one spans its whole range."""
    axis = (_height_axis(space.shape) or 0) + 1
    planes: np.ndarray = np.moveaxis(batch, (axis, axis + 1), (-2, -1)).reshape(
        -1, *_size(space.shape)
    )
    if _is_bounded(space):
        low, high = float(space.low.min()), float(space.high.max())
        if planes.dtype.kind == "f" and not np.isfinite(planes).all():
            raise ValueError("an observation holds NaN or infinity")
        if like.dtype != np.uint8:
            planes = (planes - low) / (high - low)
        elif (planes.dtype, low, high) != (np.uint8, 0, 255):
            planes = ((planes - low) * (255 / (high - low))).round().clip(0, 255)
    planes = planes.astype(like.dtype, copy=False)
    if planes.shape[1:] != like.shape[2:]:
        size, box = (like.shape[3], like.shape[2]), Image.Resampling.BOX
        planes = np.stack([Image.fromarray(plane).resize(size, box) for plane in planes])
    return planes.reshape(len(batch), -1, *like.shape[2:])


def _height_axis(shape: tuple[int, ...]) -> int | None:
    """The height and width are the two neighbouring axes with the largest area."""
    large = [axis for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= MIN_SIDE]
    return max(reversed(large), key=lambda axis: shape[axis] * shape[axis + 1], default=None)


def _size(shape: tuple[int, ...]) -> tuple[int, int]:
    axis = _height_axis(shape) or 0
    return shape[axis], shape[axis + 1]


def _is_bounded(space: Box) -> bool:
    """Wider bounds on floats are mostly a loose guess, far outside the values that occur."""
    low, high = float(space.low.min()), float(space.high.max())
    if np.issubdtype(space.dtype, np.integer):
        return -MAX_BOUND < low < high < MAX_BOUND
    return -1 <= low < high <= 255


def _fits_bytes(space: Box) -> bool:
    return _is_bounded(space) and float(space.high.max()) - float(space.low.min()) <= 256

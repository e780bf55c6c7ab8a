"""Recognise boards and small maps. They are stored in the vector, as any other numbers are."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, MultiBinary, MultiDiscrete

from dqn_cli.envs.images import is_bounded

MIN_SIDE = 3


class Table(NamedTuple):
    """A part of the observation with several axes, and where the vector holds it."""

    start: int
    shape: tuple[int, ...]
    height_axis: int | None  # The width follows it. None if the table is no grid.

    def split(self, vector: Any) -> tuple[Any, Any]:
        """Return a batch of tables in their own shape, and the other features or None."""
        stop = self.start + math.prod(self.shape)
        others = np.r_[: self.start, stop : vector.shape[1]]
        table = vector[:, self.start : stop].reshape(-1, *self.shape)
        return table, vector[:, others] if len(others) else None

    def picture(self, vector: Any) -> Any:
        """Return a batch of grids as [batch, height, width, channels]."""
        table, axis = self.split(vector)[0], 1 + (self.height_axis or 0)
        others = [other for other in range(1, table.ndim) if other not in (axis, axis + 1)]
        picture = table.transpose(0, axis, axis + 1, *others)
        return picture.reshape(*picture.shape[:3], -1)

    @property
    def channels(self) -> np.ndarray:
        """Return each of a grid's numbers' channel, in the table's own shape."""
        axis = self.height_axis or 0
        across = (*self.shape[:axis], 1, 1, *self.shape[axis + 2 :])
        return np.broadcast_to(np.arange(math.prod(across)).reshape(across), self.shape)


def table_of(space: Any, start: int) -> Table | None:
    if not isinstance(space, Box | MultiBinary | MultiDiscrete) or len(space.shape) < 2:
        return None
    shape, axis = space.shape, _height_axis(space.shape)
    if isinstance(space, MultiDiscrete):  # Each cell is one-hot.
        if np.ptp(space.nvec):
            return None
        shape = (*shape, int(space.nvec.max()))
    elif isinstance(space, Box) and len(shape) == 2 and not _has_cells_alike(space):
        axis = None
    return Table(start, shape, axis)


def _has_cells_alike(space: Box) -> bool:
    """Otherwise its columns are different quantities, as in a window of past readings."""
    same_bounds = all((bound == bound.flat[0]).all() for bound in (space.low, space.high))
    return same_bounds and (space.dtype == bool or is_bounded(space))


def _height_axis(shape: tuple[int, ...]) -> int | None:
    """Of two neighbouring axes, a square pair is likeliest to be a grid, and then a large one."""
    axes = [axis for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= MIN_SIDE]
    return max(
        axes, key=lambda i: (shape[i] == shape[i + 1], shape[i] * shape[i + 1]), default=None
    )

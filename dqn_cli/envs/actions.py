"""Number the actions of any discrete space, and read its masks."""

import copy
import itertools
import math
from functools import reduce
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

from dqn_cli.errors import UsageError

MAX_ACTIONS = 10_000


class DiscreteActions:
    """An agent's action is an index. A compound space has one for each combination."""

    blank = np.zeros(1, np.int32)

    def __init__(self, space: Space[Any]) -> None:
        self._space, self._actions = space, _list_actions(space)
        self.count = len(self._actions)
        self._indices = {_numbers(action): index for index, action in enumerate(self._actions)}

    def encode(self, action: Any) -> int:
        """Return the index of an action that the environment took."""
        if (numbers := _numbers(action)) not in self._indices:
            raise ValueError(f"the action {action} is outside {self._space}")
        return self._indices[numbers]

    def decode(self, index: Any) -> Any:
        """Return an action as the environment takes it."""
        action = self._actions[index]
        return action if isinstance(action, int) else copy.deepcopy(action)

    def encode_mask(self, mask: Any) -> np.ndarray:
        """Take a flag for each action, or a mask for each part as Gymnasium's `sample` does."""
        return _flags(self._space, mask)


def _list_actions(space: Space[Any]) -> list[Any]:
    match space:
        case Discrete():
            return [start for (start,) in _combine([range(space.start, space.start + space.n)])]
        case Tuple():
            return _combine([_list_actions(part) for part in space])
        case Dict():
            combinations = _combine([_list_actions(part) for part in space.values()])
            return [dict(zip(space.keys(), each, strict=True)) for each in combinations]
        case MultiDiscrete():
            starts, stops = space.start, space.start + space.nvec
        case MultiBinary():
            starts, stops = np.zeros(space.shape, int), np.full(space.shape, 2)
        case Box() if space.dtype is not None and space.dtype.kind in "biu":
            starts, stops = space.low, space.high.astype(object) + 1
        case _:
            raise UsageError(
                f"The action space {space} is not discrete, and Q-learning needs to compare "
                "every action. Choose an environment with discrete actions."
            )
    ranges = [range(int(a), int(b)) for a, b in zip(starts.flat, stops.flat, strict=True)]
    return [np.array(each, space.dtype).reshape(starts.shape) for each in _combine(ranges)]


def _numbers(action: Any) -> tuple[Any, ...]:
    if isinstance(action, dict):
        return tuple(_numbers(action[key]) for key in sorted(action))
    return tuple(map(_numbers, action) if isinstance(action, tuple) else np.ravel(action).tolist())


def _combine(parts: list[Any]) -> list[tuple[Any, ...]]:
    count = math.prod(p.stop - p.start if isinstance(p, range) else len(p) for p in parts)
    if count > MAX_ACTIONS:
        raise UsageError(
            f"The environment has more than {MAX_ACTIONS:,} actions, which is the limit because "
            "the network has an output for each. Wrap it to offer fewer."
        )
    return list(itertools.product(*parts))


def _flags(space: Any, mask: Any) -> np.ndarray:
    if isinstance(space, Dict) and isinstance(mask, dict):
        parts = [_flags(part, mask[key]) for key, part in space.items()]
    elif isinstance(space, Tuple | MultiDiscrete) and not np.isscalar(mask[0]):
        parts = [_flags(space[i], part) for i, part in enumerate(mask)]
    else:
        return np.array(mask, bool).ravel()
    return reduce(np.logical_and.outer, parts).ravel()

"""Translate between an environment's actions and an agent's: an index, or numbers in [-1, 1]."""

import copy
import itertools
import math
from functools import reduce
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple
from gymnasium.spaces.utils import flatten, flatten_space, unflatten

from dqn_cli.errors import UsageError

MAX_ACTIONS = 10_000
UNBOUNDED = 1e30  # People write float32's largest value to mean "no bound".


class DiscreteActions:
    """An agent's action is an index. A compound space has one for each combination."""

    blank = np.zeros(1, np.int32)

    def __init__(self, space: Space[Any], levels: int = 0) -> None:
        """Each continuous dimension gets `levels` evenly spaced values, from bound to bound."""
        self._space, self._actions = space, _list_actions(space, levels)
        self.count, self._choices = len(self._actions), _choices(space)
        self._indices = {_numbers(action): index for index, action in enumerate(self._actions)}

    def encode(self, action: Any) -> int:
        """Return the index of an action that the environment took."""
        if (numbers := _numbers(action)) not in self._indices:
            raise ValueError(f"the action {action} is outside {self._space}")
        return self._indices[numbers]

    def __str__(self) -> str:
        return f"{self.count:,} actions"

    def decode(self, index: Any) -> Any:
        """Return an action as the environment takes it."""
        action = self._actions[index]
        return action if isinstance(action, int) else copy.deepcopy(action)

    def encode_mask(self, mask: Any, joined: bool = False, strict: bool = False) -> np.ndarray:
        """Take a flag for each action, or a mask for each part as Gymnasium's `sample` does.

        The parts' masks may also be joined end to end, as in sb3-contrib and RLlib. Where both
        readings have the same length, `joined` decides. `strict` takes only 0 and 1 for flags.
        """
        flat = len(self._choices) > 1 and not isinstance(mask, dict) and np.isscalar(mask[0])
        if flat and len(mask) == sum(self._choices) and (joined or len(mask) != self.count):
            parts = np.split(_flat_flags(mask, strict), np.cumsum(self._choices)[:-1])
            return reduce(np.logical_and.outer, parts).ravel()
        return _flags(self._space, mask, strict)


class ContinuousActions:
    count = 0

    def __init__(self, space: Space[Any]) -> None:
        self._space = space
        self._low, self._high = _bounds(flatten_space(space))
        self.middle, self.reach = (self._high + self._low) / 2, (self._high - self._low) / 2
        self.blank = np.zeros((1, len(self.middle)), np.float32)

    def __str__(self) -> str:
        return f"{len(self.middle)}-dimensional continuous actions"

    def decode(self, action: Any) -> Any:
        flat = np.clip(self.middle + self.reach * np.asarray(action), self._low, self._high)
        return unflatten(self._space, flat)

    def encode(self, action: Any) -> np.ndarray:
        offset = np.asarray(flatten(self._space, action)) - self.middle
        return (offset / np.where(self.reach > 0, self.reach, 1)).astype(np.float32)


def is_continuous(space: Space[Any]) -> bool:
    """Whether every part of the space is."""
    parts = leaf_spaces(space)
    return all(isinstance(part, Box) and np.issubdtype(part.dtype, np.floating) for part in parts)


def leaf_spaces(space: Space[Any]) -> list[Space[Any]]:
    if not isinstance(space, Tuple | Dict):
        return [space]
    parts = space.values() if isinstance(space, Dict) else space
    return [leaf for part in parts for leaf in leaf_spaces(part)]


def _bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    low, high = (bound.ravel().astype(float) for bound in (space.low, space.high))
    if max(np.abs(low).max(), np.abs(high).max()) > UNBOUNDED:
        raise UsageError(
            f"The action space {space} is unbounded, and an agent needs a range to explore. "
            "Declare it with finite bounds, such as Box(-1, 1, ...), or set them in a wrapper."
        )
    return low, high


def _list_actions(space: Space[Any], levels: int) -> list[Any]:
    match space:
        case Discrete():
            return [start for (start,) in _combine([range(space.start, space.start + space.n)])]
        case Tuple():
            return _combine([_list_actions(part, levels) for part in space])
        case Dict():
            combinations = _combine([_list_actions(part, levels) for part in space.values()])
            return [dict(zip(space.keys(), each, strict=True)) for each in combinations]
        case MultiDiscrete():
            starts, stops = space.start, space.start + space.nvec
        case MultiBinary():
            starts, stops = np.zeros(space.shape, int), np.full(space.shape, 2)
        case Box() if space.dtype is not None and space.dtype.kind in "biu":
            starts, stops = space.low, space.high.astype(object) + 1
        case Box() if levels:
            grid = _combine(list(np.linspace(*_bounds(space), levels, axis=1)))
            return [np.array(each, space.dtype).reshape(space.shape) for each in grid]
        case Box():
            raise UsageError(
                f"The actions are partly discrete and partly continuous ({space}). Pass "
                "env.discretize=5 to make them all discrete."
            )
        case _:
            raise UsageError(f"The action space {space} is not made of choices or of numbers.")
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
            "the network has an output for each. Wrap it to offer fewer, or lower env.discretize."
        )
    return list(itertools.product(*parts))


def _choices(space: Space[Any]) -> list[int]:
    """Return the number of values of each dimension. A `Box` has no masks of that kind."""
    match space:
        case Discrete():
            return [int(space.n)]
        case MultiDiscrete():
            return [int(n) for n in space.nvec.flat]
        case MultiBinary():
            return [2] * math.prod(space.shape)
        case Tuple() | Dict():
            parts = [_choices(leaf) for leaf in leaf_spaces(space)]
            return [n for part in parts for n in part] if all(parts) else []
    return []


def _flags(space: Any, mask: Any, strict: bool) -> np.ndarray:
    if isinstance(space, Discrete):
        return _flat_flags(mask, strict)
    if isinstance(space, Dict) and isinstance(mask, dict):
        parts = [_flags(part, mask[key], strict) for key, part in space.items()]
    elif isinstance(space, Tuple | MultiDiscrete) and not np.isscalar(mask[0]):
        parts = [_flags(space[i], part, strict) for i, part in enumerate(mask)]
    else:
        return _flat_flags(mask, strict)
    return reduce(np.logical_and.outer, parts).ravel()


def _flat_flags(mask: Any, strict: bool) -> np.ndarray:
    flags = np.array(mask, bool)
    if strict and np.count_nonzero(flags != mask):
        raise ValueError(f"an action mask must hold 1 for allowed and 0 for forbidden: {mask}")
    return flags.ravel()

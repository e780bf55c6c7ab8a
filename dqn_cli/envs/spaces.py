"""Translate between an environment's own spaces and a network's arrays and action indices."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces as gym_spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

from dqn_cli.errors import UsageError

MAX_ACTIONS = 10_000
MIN_IMAGE_SIDE = 36  # The least that the Nature network's convolutions fit into.


class Spaces:
    """Encodes observations as [channels, height, width] or [features], and numbers the actions.

    An encoded observation is uint8 when it holds bytes from 0 to 255, and float32 otherwise.
    """

    def __init__(self, observation: Space[Any], action: Space[Any], frame_stack: int = 1) -> None:
        self.observation, self.action = observation, action
        self.frame_stack = frame_stack  # How many steps' frames the channels hold, oldest first.
        self._json = {
            "observation": _space_to_json(observation),
            "action": _space_to_json(action),
            "frame_stack": frame_stack,
        }
        self._actions = _list_actions(action)
        self.num_actions = len(self._actions)
        is_bytes = (
            isinstance(observation, Box)
            and observation.dtype == np.uint8
            and observation.high.max() == 255
        )
        self.dtype = np.dtype(np.uint8 if is_bytes else np.float32)
        shape = observation.shape or ()
        self._channels_last = len(shape) == 3 and shape[2] < shape[0]
        if self._channels_last:
            shape = (shape[2], *shape[:2])
        self.is_image = bool(
            is_bytes and len(shape) in (2, 3) and min(shape[-2:]) >= MIN_IMAGE_SIDE
        )
        self.shape = (1, *shape)[-3:] if self.is_image else (gym_spaces.flatdim(observation),)

    def encode(self, observation: Any) -> np.ndarray:
        """Return a copy of one observation, as the network takes it."""
        if not self.is_image:
            observation = gym_spaces.flatten(self.observation, observation)
        elif self._channels_last:
            observation = np.moveaxis(observation, -1, 0)
        return np.array(observation, self.dtype).reshape(self.shape)

    def decode(self, index: int) -> Any:
        """Return the action with this index, as the environment takes it."""
        action = self._actions[index]
        return action.copy() if isinstance(action, np.ndarray) else action

    def to_json(self) -> dict[str, Any]:
        """Describe the spaces as plain data, so that a policy opens without its environment."""
        return self._json

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Spaces":
        observation, action = (_space_from_json(data[key]) for key in ("observation", "action"))
        return cls(observation, action, data["frame_stack"])


def _list_actions(space: Space[Any]) -> list[Any]:
    """List every action of a discrete space. A compound one has an action per combination."""
    match space:
        case Discrete():
            return [start for (start,) in _combine([range(space.start, space.start + space.n)])]
        case MultiDiscrete() | MultiBinary():
            if isinstance(space, MultiDiscrete):
                bounds = zip(space.start.flat, (space.start + space.nvec).flat, strict=True)
                parts = [range(start, stop) for start, stop in bounds]
            else:
                parts = [range(2)] * math.prod(space.shape)
            return [np.array(each, space.dtype).reshape(space.shape) for each in _combine(parts)]
        case Tuple():
            return _combine([_list_actions(part) for part in space])
        case Dict():
            combinations = _combine([_list_actions(part) for part in space.values()])
            return [dict(zip(space.keys(), each, strict=True)) for each in combinations]
    raise UsageError(
        f"The action space {space} is not discrete, and Q-learning needs to compare every "
        "action. Choose an environment with discrete actions."
    )


def _combine(parts: list[Any]) -> list[tuple[Any, ...]]:
    count = math.prod(len(part) for part in parts)
    if count > MAX_ACTIONS:
        raise UsageError(
            f"The environment has {count:,} actions, and the limit is {MAX_ACTIONS:,} because "
            "the network has an output for each. Wrap it to offer fewer."
        )
    return list(itertools.product(*parts))


def _space_to_json(space: Space[Any]) -> dict[str, Any]:
    match space:
        case Box():
            # The bounds are text because JSON has no infinity.
            low, high = (str(float(bound)) for bound in (space.low.min(), space.high.max()))
            shape, dtype = list(space.shape), str(space.dtype)
            return {"type": "Box", "low": low, "high": high, "shape": shape, "dtype": dtype}
        case Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case MultiDiscrete():
            nvec, start, dtype = space.nvec.tolist(), space.start.tolist(), str(space.dtype)
            return {"type": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}
        case MultiBinary():
            return {"type": "MultiBinary", "shape": list(space.shape)}
        case Tuple():
            return {"type": "Tuple", "parts": [_space_to_json(part) for part in space]}
        case Dict():
            parts = [[key, _space_to_json(part)] for key, part in space.items()]
            return {"type": "Dict", "parts": parts}
    raise UsageError(
        f"The space {space} is not supported. Wrap the environment so that it uses only "
        "Box, Discrete, MultiDiscrete, MultiBinary, Tuple and Dict."
    )


def _space_from_json(data: dict[str, Any]) -> Space[Any]:
    match data["type"]:
        case "Box":
            dtype = np.dtype(data["dtype"])
            low, high = (np.full(data["shape"], float(data[key])) for key in ("low", "high"))
            if dtype.kind != "f":  # Keep the extremes of int64 in range after their trip as floats.
                low, high = (bound.clip(-(2**62), 2**62) for bound in (low, high))
            return Box(low.astype(dtype), high.astype(dtype), dtype=dtype.type)
        case "Discrete":
            return Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return MultiDiscrete(data["nvec"], start=data["start"], dtype=data["dtype"])
        case "MultiBinary":
            return MultiBinary(data["shape"])
        case "Tuple":
            return Tuple([_space_from_json(part) for part in data["parts"]])
        case "Dict":
            return Dict([(key, _space_from_json(part)) for key, part in data["parts"]])
    raise ValueError(f"unknown space {data['type']!r}")

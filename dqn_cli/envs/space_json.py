"""Gymnasium's spaces as plain data, so that a policy opens without its environment."""

from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Text, Tuple

from dqn_cli.errors import UsageError

MAX_LISTED_BOUNDS = 1024


def space_to_json(space: Space[Any]) -> dict[str, Any]:
    match space:
        case Box():
            # The bounds are text because JSON has no infinity.
            low, high = (str(float(bound)) for bound in (space.low.min(), space.high.max()))
            shape, dtype = list(space.shape), str(space.dtype)
            data = {"type": "Box", "low": low, "high": high, "shape": shape, "dtype": dtype}
            if space.low.size <= MAX_LISTED_BOUNDS:  # An image needs only its extremes.
                data |= {
                    k: [str(float(x)) for x in getattr(space, k).flat] for k in ("low", "high")
                }
            return data
        case Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case MultiDiscrete():
            nvec, start, dtype = space.nvec.tolist(), space.start.tolist(), str(space.dtype)
            return {"type": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}
        case MultiBinary():
            return {"type": "MultiBinary", "shape": list(space.shape)}
        case Tuple():
            return {"type": "Tuple", "parts": [space_to_json(part) for part in space]}
        case Dict():
            parts = [[key, space_to_json(part)] for key, part in space.items()]
            return {"type": "Dict", "parts": parts}
    with suppress(NotImplementedError):
        if isinstance(space.sample(), str):  # Text, or a space of its kind, as in MiniGrid.
            return {"type": "Text"}
    raise UsageError(
        f"The space {space} has no fixed size, or is of a kind that dqn does not know. Add one of "
        "env.wrappers to turn it into Box, Discrete, MultiDiscrete, MultiBinary, Text, Tuple or "
        "Dict."
    )


def space_from_json(data: dict[str, Any]) -> Space[Any]:
    match data["type"]:
        case "Box":
            dtype = np.dtype(data["dtype"])
            low, high = (
                np.resize(np.array(data[k], float), data["shape"]) for k in ("low", "high")
            )
            if dtype.kind != "f":  # Keep the extremes of int64 in range after their trip as floats.
                for bound in (low, high):
                    bound.clip(-(2**62), 2**62, out=bound)
            return Box(low.astype(dtype), high.astype(dtype), low.shape, dtype=dtype.type)
        case "Discrete":
            return Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return MultiDiscrete(data["nvec"], start=data["start"], dtype=data["dtype"])
        case "MultiBinary":
            return MultiBinary(data["shape"])
        case "Text":
            return Text(max_length=1)  # Text of any length is encoded alike.
        case "Tuple":
            return Tuple([space_from_json(part) for part in data["parts"]])
        case "Dict":
            return Dict([(key, space_from_json(part)) for key, part in data["parts"]])
    raise ValueError(f"unknown space {data['type']!r}")

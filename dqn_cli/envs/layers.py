"""Look into a stack of wrappers."""

import copy
from dataclasses import dataclass
from itertools import pairwise
from operator import getitem
from typing import Any

import gymnasium
import numpy as np

Env = gymnasium.Env[Any, Any]


def layers_of(env: Env) -> list[Env]:
    """Outermost first."""
    env = env._tapped if type(env) is _Tap else env
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def is_gymnasiums(layer: Env) -> bool:
    return type(layer).__module__.startswith("gymnasium.")


def snapshot(value: Any) -> Any:
    """A deep copy that is quick for the usual observations."""
    kind = type(value)
    if kind is np.ndarray:
        return value.copy()
    if kind is dict:
        return {key: snapshot(part) for key, part in value.items()}
    if kind is tuple:
        return tuple(map(snapshot, value))
    return value if isinstance(value, (int, float, np.generic)) else copy.deepcopy(value)


@dataclass(slots=True)
class Notes:
    """What one layer has given to the next."""

    observation: Any = None
    rewards: list[Any] | None = None  # If a list, it collects them: a wrapper may skip frames.
    copies: bool = False  # For wrappers that keep what the layer will overwrite.


class _Tap:
    """Stands in for a layer before the wrapper above it, and takes notes.

    A wrapper would show in `env.spec`, and would hide the layer's attributes. The layer itself is
    left alone, since it may call its own `step`, or look ahead on a copy of itself.
    """

    _tapped: Any
    _notes: Notes

    def __init__(self, layer: Env) -> None:
        vars(self).update(_tapped=layer, _notes=Notes())

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        result = self._tapped.reset(*arguments, **keywords)
        paired = type(result) is tuple and len(result) == 2 and isinstance(result[1], dict)
        return (self._note(result[0]), result[1]) if paired else result

    def step(self, *arguments: Any, **keywords: Any) -> Any:
        observation, reward, *rest = self._tapped.step(*arguments, **keywords)
        if self._notes.rewards is not None:
            self._notes.rewards.append(reward)
        return self._note(observation), reward, *rest

    def _note(self, observation: Any) -> Any:
        notes = self._notes
        notes.observation = snapshot(observation) if notes.copies else observation
        return notes.observation

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._tapped)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._tapped, name, value)

    def __str__(self) -> str:
        return str(self._tapped)

    def __copy__(self) -> Any:
        return copy.copy(self._tapped)

    def __reduce_ex__(self, _protocol: Any) -> Any:
        return getitem, ((self._tapped,), 0)  # A deep copy or a pickle is of the layer alone.


def tapped(env: Env) -> tuple[Env, Notes]:
    """Return what a wrapper should get in place of `env`, and the notes that it will fill."""
    tap: Any = env if type(env) is _Tap else _Tap(env)
    return tap, tap._notes


def tap_beneath(env: Env, layer: Env) -> Notes | None:
    """Take notes of an inner layer of `env`. Return None for its outermost."""
    for above, below in pairwise(layers_of(env)):
        if below is layer and isinstance(above, gymnasium.Wrapper):
            above.env, notes = tapped(above.env)
            return notes
    return None


def number(reward: Any) -> float:
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)

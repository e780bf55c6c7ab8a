"""Look into a stack of wrappers."""

import copy
from typing import Any

import gymnasium
import numpy as np

from dqn_cli.envs.other_apis import check_reset, check_step

Env = gymnasium.Env[Any, Any]


def layers_of(env: Env) -> list[Env]:
    """Outermost first."""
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


class Tap:
    """Notes what one layer gives to the next.

    It takes the place of the layer's two methods. A wrapper would show in `env.spec`, and would
    hide the layer's attributes from the wrapper above it.
    """

    def __init__(self, layer: Any) -> None:
        self._reset, self._step = layer.reset, layer.step
        layer.reset, layer.step = self.reset, self.step
        self.observation: Any = None
        self.earned = 0.0  # A wrapper that skips frames takes several steps for one.
        self.copies = False  # For wrappers that keep what the layer will overwrite.

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        observation, info = check_reset(self._reset, arguments, keywords)
        self.observation = snapshot(observation) if self.copies else observation
        return self.observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = check_step(self._step(action))
        self.observation = snapshot(observation) if self.copies else observation
        self.earned += reward if type(reward) is float else number(reward)
        return self.observation, reward, terminated, truncated, info


def number(reward: Any) -> float:
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)

"""What people call each action, or each dimension of a continuous one."""

import enum
from functools import partial
from typing import Any

import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Discrete

from dqn_cli.envs.hosts import ask
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.envs.spaces import Spaces

# By the environment's class, so that they serve every version and variant of a task.
DISCRETE = {
    "AcrobotEnv": ["torque left", "no torque", "torque right"],
    "BlackjackEnv": ["stick", "hit"],
    "CarRacing": ["coast", "steer right", "steer left", "gas", "brake"],
    "CartPoleEnv": ["push left", "push right"],
    "CliffWalkingEnv": ["up", "right", "down", "left"],
    "FrozenLakeEnv": ["left", "down", "right", "up"],
    "LunarLander": ["coast", "left engine", "main engine", "right engine"],
    "MountainCarEnv": ["push left", "coast", "push right"],
    "TaxiEnv": ["south", "north", "east", "west", "pick up", "drop off"],
}
CONTINUOUS = {
    "BipedalWalker": ["hip 1", "knee 1", "hip 2", "knee 2"],
    "CarRacing": ["steering", "gas", "brake"],
    "Continuous_MountainCarEnv": ["force"],
    "LunarLander": ["main engine", "side engines"],
    "PendulumEnv": ["torque"],
}


def action_names(env: EnvSettings, spaces: Spaces) -> list[str]:
    if env.atari:
        game = AtariVectorEnv(env.id, 1, full_action_space=env.atari.full_action_space)
        return [action.name for action in game.ale.get_action_set()]
    count = spaces.actions.count
    names = ask(env.gym, partial(_names, CONTINUOUS if spaces.continuous else DISCRETE))
    if spaces.continuous:
        dimensions = range(spaces.actions.blank.size)
        return names if len(names) == len(dimensions) else [f"action[{i}]" for i in dimensions]
    # A wrapper may have changed the actions, and then the names no longer apply.
    if isinstance(spaces.action, Discrete) and len(names) == count:
        return names
    actions = [spaces.actions.decode(index) for index in range(count)]
    return [f"action {each}" if isinstance(each, int) else _text(each) for each in actions]


def _names(known: dict[str, list[str]], env: Any) -> list[str]:
    return _own_names(env) or known.get(type(env.unwrapped).__name__, [])


def _own_names(env: Any) -> list[str]:
    """Follow ALE's convention, or MiniGrid's."""
    if env.has_wrapper_attr("get_action_meanings"):
        return [str(name) for name in env.get_wrapper_attr("get_action_meanings")()]
    actions = getattr(env.unwrapped, "actions", None)
    return list(actions.__members__) if isinstance(actions, enum.EnumType) else []


def _text(action: Any) -> str:
    if isinstance(action, dict):
        return " ".join(f"{key}={_text(part)}" for key, part in action.items())
    if isinstance(action, tuple):
        return " ".join(map(_text, action))
    return ",".join(f"{part:.4g}" for part in np.ravel(action))

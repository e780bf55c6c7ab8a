"""Gymnasium environments, stepped one after another in this process."""

import os
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import RunError, UsageError, suggest


def make_gym_env(env_id: str, kwargs: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """Call `gymnasium.make`, and turn its complaints into messages that name the fix."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        with warnings.catch_warnings(action="ignore"):
            return gymnasium.make(env_id, **{"disable_env_checker": True} | kwargs)
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
        hint = suggest(env_id.rpartition(":")[2], gymnasium.registry, otherwise=str(error))
        raise UsageError(f"There is no Gymnasium environment {env_id!r}. {hint}") from error
    except gymnasium.error.DependencyNotInstalled as error:
        raise UsageError(f"{env_id} needs a package that is missing: {error}") from error
    except Exception as error:  # The constructor is the user's code, given the user's arguments.
        given = f" with env.kwargs={kwargs}" if kwargs else ""
        raise UsageError(
            f"Could not create {env_id}{given}: {type(error).__name__}: {error}"
        ) from error


class GymEnvs:
    def __init__(self, env_id: str, kwargs: dict[str, Any], count: int, render: bool) -> None:
        first = make_gym_env(env_id, kwargs)
        if render:
            modes = first.metadata.get("render_modes", [])
            first.close()
            if "rgb_array" not in modes:
                raise UsageError(f"{env_id} cannot render to rgb_array. Leave out video=.")
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
            os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
            first = make_gym_env(env_id, kwargs | {"render_mode": "rgb_array"})
        self._id = env_id
        self.spaces = Spaces(first.observation_space, first.action_space)
        self.steps_per_second: float = first.metadata.get("render_fps") or 30
        self.time_limit_steps = first.spec.max_episode_steps if first.spec else None
        self._envs = [first, *(make_gym_env(env_id, kwargs) for _ in range(count - 1))]

    def reset(self, seeds: Sequence[int]) -> Timestep:
        try:
            starts = [env.reset(seed=seed)[0] for env, seed in zip(self._envs, seeds, strict=True)]
            return first_timestep(np.stack([self.spaces.encode(start) for start in starts]))
        except Exception as error:
            raise self._failure("reset", error) from error

    def send(self, actions: np.ndarray) -> None:
        self._actions = actions.tolist()

    def recv(self) -> Timestep:
        try:
            timestep = self._step()
        except Exception as error:
            raise self._failure("step", error) from error
        if not np.isfinite(timestep.reward).all():
            raise RunError(f"{self._id} gave a reward that is NaN or infinite. Fix its step().")
        return timestep

    def _failure(self, method: str, error: Exception) -> RunError:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        return RunError(
            f"{self._id} failed in {method}(), or returned something that does not fit its spaces "
            f"or Gymnasium's API. {type(error).__name__}: {error} "
            f"({origin.filename}, line {origin.lineno})"
        )

    def _step(self) -> Timestep:
        count, spaces = len(self._envs), self.spaces
        observations, finals = np.zeros((2, count, *spaces.shape), spaces.dtype)
        rewards = np.zeros(count, np.float32)
        terminated, over = np.zeros((2, count), bool)
        for i, (env, action) in enumerate(zip(self._envs, self._actions, strict=True)):
            observation, rewards[i], terminated[i], truncated, _ = env.step(spaces.decode(action))
            if terminated[i] or truncated:
                over[i], finals[i] = True, spaces.encode(observation)
                observation, _ = env.reset()
            observations[i] = spaces.encode(observation)
        return Timestep(observations, rewards, terminated, over, finals)

    def render(self) -> np.ndarray:
        try:
            return np.array(self._envs[0].render())
        except gymnasium.error.DependencyNotInstalled as error:
            raise UsageError(f"Rendering needs a package that is missing: {error}") from error

    def close(self) -> None:
        for env in self._envs:
            env.close()

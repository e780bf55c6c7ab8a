"""Gymnasium environments that are stepped one after another, in one process."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np

from dqn_cli.envs.base import Timestep
from dqn_cli.envs.gym_factory import MASK_KEY, blamed_on, declared_spaces, make_gym_env
from dqn_cli.envs.observations import Observation, concatenate
from dqn_cli.envs.rendering import picture_of
from dqn_cli.envs.settings import GymSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.trails import Trail
from dqn_cli.errors import UsageError

FLOAT32_MAX = float(np.finfo(np.float32).max)


class GymGroup:
    def __init__(
        self, settings: GymSettings, spaces: dict[str, Any], count: int, render: bool
    ) -> None:
        self._settings, self._spaces = settings, Spaces.from_json(spaces)
        self._envs = [make_gym_env(settings, render and i == 0) for i in range(count)]
        now = declared_spaces(self._envs[0], settings)
        if not now.fits(self._spaces):
            raise UsageError(
                f"{settings.id} has changed since this run began: it had {self._spaces}, and now "
                f"has {now}. Go back to the version of the environment that was trained on."
            )

    def reset(self, seeds: Sequence[int]) -> Observation:
        with blamed_on(self._settings.id, "reset"):
            starts = [env.reset(seed=seed) for env, seed in zip(self._envs, seeds, strict=True)]
            return self._encode(starts)

    def step(self, actions: Sequence[Any]) -> tuple[Timestep, dict[int, Any]]:
        """Also return the generator from which each new episode started."""
        count, decode = len(self._envs), self._spaces.actions.decode
        rewards = np.zeros(count, np.float32)
        terminated, truncated = np.zeros((2, count), bool)
        seen, finals, generators = [], {}, {}
        with blamed_on(self._settings.id, "step"):
            for i, (env, action) in enumerate(zip(self._envs, actions, strict=True)):
                observation, reward, terminated[i], cut, info = env.step(decode(action))
                reward = reward.item() if isinstance(reward, np.ndarray) else reward
                if not abs(float(reward)) <= FLOAT32_MAX:
                    raise ValueError(f"it gave a reward that is NaN or infinite: {reward}")
                rewards[i] = reward
                if terminated[i] or cut:
                    if not terminated[i]:  # Encoded now, as a reset may overwrite the array.
                        truncated[i], finals[i] = True, self._encode_last(observation, info)
                    generators[i] = _generator_state(env)
                    observation, info = env.reset()
                seen.append((observation, info))
            final = batch = self._encode(seen)
        if finals:
            final = concatenate([finals.get(i, self._spaces.blank) for i in range(count)])
        first = terminated | truncated
        return Timestep(batch, rewards, terminated, truncated, first, final), generators

    def retrace(self, trails: Sequence[Trail]) -> Observation | None:
        """Return what each environment shows after its trail, or None if one went astray."""
        seen = []
        # In an episode that has come out differently, an old action can well be an error.
        with suppress(Exception):
            for env, trail in zip(self._envs, trails, strict=True):
                (observation, info), earned = env.reset(seed=trail.seed), 0.0
                if trail.generator is not None:
                    env.unwrapped.np_random.bit_generator.state = trail.generator
                    observation, info = env.reset()
                for action in map(self._spaces.actions.decode, trail.actions):
                    observation, reward, terminated, truncated, info = env.step(action)
                    earned += np.array(reward, np.float32).item()
                    if terminated or truncated:
                        return None
                if earned != trail.earned:
                    return None
                seen.append((observation, info))
            return self._encode(seen)
        return None

    def _encode(self, seen: Sequence[tuple[Any, dict[str, Any]]]) -> Observation:
        masks = [info.get(MASK_KEY) for _, info in seen]
        unexpected = self._settings.action_mask and not (
            self._spaces.masked or self._spaces.continuous
        )
        if unexpected and any(mask is not None for mask in masks):
            raise ValueError(
                f"it gave an {MASK_KEY}, but none with its first reset. Give one there too, or "
                "pass env.action_mask=false"
            )
        return self._spaces.encode([observation for observation, _ in seen], masks)

    def _encode_last(self, observation: Any, info: dict[str, Any]) -> Observation:
        """Nobody acts in an episode's last state, so its mask may be empty."""
        mask = info.get(MASK_KEY) if self._spaces.masked else None
        usable = mask is not None and self._spaces.actions.encode_mask(mask).any()
        return self._spaces.encode([observation], [mask if usable else None])

    def render(self) -> np.ndarray:
        with blamed_on(self._settings.id, "render"):
            try:
                return picture_of(self._envs[0])
            except gymnasium.error.DependencyNotInstalled as error:
                missing = error
        raise UsageError(f"Rendering needs a package that is missing: {missing}") from missing

    def steps_per_second(self) -> float:
        return float(self._envs[0].metadata.get("render_fps") or 30)

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _generator_state(env: gymnasium.Env[Any, Any]) -> dict[str, Any]:
    """An empty state, for a generator of another kind, will fail to restore."""
    generator = env.unwrapped.np_random
    return dict(generator.bit_generator.state) if hasattr(generator, "bit_generator") else {}

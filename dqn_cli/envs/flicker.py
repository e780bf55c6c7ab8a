"""Flickering Atari (Hausknecht and Stone, 2015): each frame is black with some probability."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dqn_cli.envs.atari import AtariEnvs
from dqn_cli.envs.base import Timestep
from dqn_cli.envs.observations import Observation


class FlickeringEnvs:
    """A black frame stays black as it moves through the stack. Videos show the whole game."""

    def __init__(self, envs: AtariEnvs, probability: float) -> None:
        self._envs, self._probability = envs, probability
        self.steps_per_second = envs.steps_per_second

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self._random = np.random.default_rng(seeds)
        self._shown = np.ones((len(seeds), self._envs.spaces.frame_stack), bool)
        return self._darken(self._envs.reset(seeds))

    def send(self, actions: np.ndarray) -> None:
        self._envs.send(actions)

    def recv(self) -> Timestep:
        return self._darken(self._envs.recv())

    def _darken(self, timestep: Timestep) -> Timestep:
        newest = self._random.random(len(self._shown)) >= self._probability
        self._shown = np.column_stack([self._shown[:, 1:], newest])
        shown = self._shown[:, :, None, None]
        return timestep._replace(
            observation=Observation(timestep.observation.image * shown),
            final_observation=Observation(timestep.final_observation.image * shown),
        )

    def save(self) -> dict[str, Any]:
        generator, shown = self._random.bit_generator.state, self._shown.tolist()
        return {"games": self._envs.save(), "generator": generator, "shown": shown}

    def restore(self, saved: dict[str, Any], on_progress: Callable[[float], None]) -> bool:
        self._random, self._shown = np.random.default_rng(), np.array(saved["shown"])
        self._random.bit_generator.state = saved["generator"]
        return self._envs.restore(saved["games"], on_progress)

    def render(self) -> np.ndarray:
        return self._envs.render()

    def close(self) -> None:
        self._envs.close()

"""Keep the episodes of one environment as they were played, for a recording.

A Gymnasium environment's observations are kept as it gave them, before any encoding. An Atari
game's are single preprocessed frames, from which a stack of any depth can be built again.
"""

import copy
import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import gymnasium
import numpy as np
import zstandard

from dqn_cli.envs.base import Envs, Timestep
from dqn_cli.envs.gym_factory import MASK_KEY
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.settings import WRAPPER_KEY, EnvSettings
from dqn_cli.envs.spaces import Spaces

LIFE_LOST_KEY = "life_lost"


class Step(NamedTuple):
    """An observation and what led to it. An episode's first has no action."""

    observation: Any
    info: dict[str, Any]
    action: Any = None
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


Keep = Callable[[list[Step]], None]
# Settings hold only plain data, so a wrapper is told its tape by number.
_TAPES: "WeakValueDictionary[int, _Tape]" = WeakValueDictionary()


def make_taped_env(env: EnvSettings, spaces: Spaces, keep: Keep, render: bool = False) -> Envs:
    """Return a batch of one that gives `keep` each episode, and the unfinished one on `close`."""
    if env.atari:
        # The one way to see lost lives. The game plays the same, and `first` still marks its end.
        env = replace(env, atari=replace(env.atari, life_loss_terminal=True))
        return _TapedAtari(make_envs(env, spaces, 1, render), _Tape(), keep)
    # Above the user's wrappers and below the encoding, which only a last wrapper can be.
    tape = _Tape()
    _TAPES[id(tape)] = tape
    tap = {WRAPPER_KEY: f"{__name__}:{_Tap.__name__}", "tape": id(tape), "spaces": spaces.to_json()}
    env = replace(env, wrappers=(*env.wrappers, tap), workers=0)
    return _Taped(make_envs(env, spaces, 1, render), tape, keep)


class _Tape:
    """Packing a step copies it out of the environment's buffers, and shrinks a frame manyfold."""

    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._steps: list[bytes] = []
        self._ended: list[list[bytes]] = []

    def add(self, step: Step) -> None:
        if step.action is None:
            self.cut()
        self._steps.append(self._compressor.compress(pickle.dumps(step)))

    def cut(self) -> None:
        if len(self._steps) > 1:
            self._ended.append(self._steps)
        self._steps = []

    def hand_over(self, keep: Keep) -> None:
        while self._ended:
            keep([pickle.loads(zstandard.decompress(step)) for step in self._ended.pop(0)])


class _Tap(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], tape: int, spaces: dict[str, Any]) -> None:
        super().__init__(env)
        self._tape, self._spaces = _TAPES[tape], Spaces.from_json(spaces)

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        self._tape.add(Step(observation, self._kept(info)))
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        taken = copy.deepcopy(action)  # The environment may change it in place.
        observation, reward, terminated, truncated, info = self.env.step(action)
        number = float(np.asarray(reward).item())
        self._tape.add(Step(observation, self._kept(info), taken, number, terminated, truncated))
        return observation, reward, terminated, truncated, info

    def _kept(self, info: dict[str, Any]) -> dict[str, Any]:
        if not self._spaces.masked:
            return {}
        actions, mask = self._spaces.actions, info.get(MASK_KEY)
        flags = np.ones(actions.count) if mask is None else actions.encode_mask(mask)
        return {MASK_KEY: flags.astype(np.int8)}


class _Taped:
    """Episodes are handed over out here, so that a full disk is not blamed on the environment."""

    def __init__(self, envs: Envs, tape: _Tape, keep: Keep) -> None:
        self._envs, self._tape, self._keep = envs, tape, keep
        self.render, self.save, self.restore = envs.render, envs.save, envs.restore
        self.steps_per_second = envs.steps_per_second

    def reset(self, seeds: Sequence[int]) -> Timestep:
        return self._note(self._envs.reset(seeds))

    def send(self, actions: np.ndarray) -> None:
        self._envs.send(actions)

    def recv(self) -> Timestep:
        return self._note(self._envs.recv())

    def _note(self, timestep: Timestep) -> Timestep:
        self._tape.hand_over(self._keep)
        return timestep

    def close(self) -> None:
        try:
            self._tape.cut()
            self._tape.hand_over(self._keep)
        finally:
            self._envs.close()


class _TapedAtari(_Taped):
    _action: int | None = None

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self._action = None
        return super().reset(seeds)

    def send(self, actions: np.ndarray) -> None:
        self._action = int(actions[0])
        super().send(actions)

    def _note(self, timestep: Timestep) -> Timestep:
        first, terminated = bool(timestep.first[0]), bool(timestep.terminated[0])
        if self._action is not None:
            game_over, truncated = terminated and first, bool(timestep.truncated[0])
            # ALE has no true frame for a finished game, so the one before stands in for it.
            if not game_over:
                seen = timestep.final_observation if truncated else timestep.observation
                self._frame: np.ndarray = seen.image[0, -1]
            info, reward = {LIFE_LOST_KEY: terminated and not first}, float(timestep.reward[0])
            self._tape.add(Step(self._frame, info, self._action, reward, game_over, truncated))
        if first:
            self._frame = timestep.observation.image[0, -1]
            self._tape.add(Step(self._frame, {LIFE_LOST_KEY: False}))
        return super()._note(timestep)

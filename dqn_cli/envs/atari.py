"""Atari games, through ALE's C++ vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode

from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.envs.settings import AtariSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError, suggest

FRAME_STACK, SIDE = 4, 84
UNCROPPED_HEIGHT, CROP = 110, slice(18, 102)  # Drops the score, and 8 rows at the bottom.
FRAMES_PER_SECOND = 60


def games() -> list[str]:
    return roms.get_all_rom_ids()


def check_game(game: str) -> None:
    rom = roms.get_rom_path(game) if game in games() else None
    if rom is None:
        raise UsageError(f"There is no Atari game {game!r}. {suggest(game, games())}".strip())
    ALEInterface.setLoggerMode(LoggerMode.Error)
    # Loading one of these would end the process from inside C++.
    if ALEInterface.isSupportedROM(rom) is None:
        raise UsageError(f"ALE cannot run {game} for a single player. Choose another game.")


class AtariEnvs:
    """Observations are the last four grey frames, [4, 84, 84] uint8, with zeros before a start."""

    def __init__(
        self, game: str, atari: AtariSettings, sticky: float, count: int, render: bool
    ) -> None:
        check_game(game)
        rules: dict[str, Any] = {
            "frameskip": atari.frame_skip,
            "maxpool": atari.max_pool,
            "noop_max": atari.noop_max + 1,  # ALE's bound is exclusive.
            # ALE's own cap leaves a stale last frame, so `recv` applies ours.
            "max_num_frames_per_episode": 2**31 - 2,
            "repeat_action_probability": sticky,
            "full_action_space": False,
            "use_fire_reset": False,
            "reward_clipping": False,
            "episodic_life": False,  # It would restart the whole game at a lost life.
            "life_loss_info": False,
            "autoreset_mode": AutoresetMode.SAME_STEP,
        }
        self._ale = AtariVectorEnv(
            game,
            count,
            img_height=UNCROPPED_HEIGHT if atari.crop else SIDE,
            img_width=SIDE,
            grayscale=True,
            stack_num=FRAME_STACK,
            **rules,
        )
        # The vector environment cannot render, so a twin with the same seed plays along in colour.
        screen: dict[str, Any] = {"img_height": 210, "img_width": 160, "grayscale": False}
        self._twin = AtariVectorEnv(game, 1, stack_num=1, **screen, **rules) if render else None
        self._rows = CROP if atari.crop else slice(None)
        self._life_loss_terminal = atari.life_loss_terminal
        self._max_steps = atari.max_steps
        self.steps_per_second = FRAMES_PER_SECOND / atari.frame_skip
        stack = Box(0, 255, (FRAME_STACK, SIDE, SIDE), np.uint8)
        self.spaces = Spaces(stack, self._ale.single_action_space, FRAME_STACK)

    def reset(self, seeds: Sequence[int]) -> Timestep:
        stacks, info = self._ale.reset(seed=np.array(seeds))
        self._lives, self._steps = info["lives"], np.zeros(len(seeds), int)
        if self._twin:
            self._screens = self._twin.reset(seed=np.array(seeds[:1]))[0]
        return first_timestep(stacks[:, :, self._rows])

    def send(self, actions: np.ndarray) -> None:
        if actions.min() < 0 or actions.max() >= self.spaces.num_actions:
            raise ValueError(f"actions {actions} are out of range, which would hang ALE")
        self._ale.send(actions)
        if self._twin:
            self._screens = self._twin.step(actions[:1])[0]

    def recv(self) -> Timestep:
        stacks, reward, game_over, _, info = self._ale.recv()
        # Where the game is over, these are already the next game's lives.
        life_lost = (info["lives"] < self._lives) & ~game_over
        self._steps += 1
        capped = (self._steps >= self._max_steps) & ~game_over
        final_stacks = stacks
        if capped.any():
            stacks, info = self._ale.reset(options={"reset_mask": capped})
            if self._twin and capped[0]:
                self._screens = self._twin.reset()[0]
        self._lives, self._steps[game_over | capped] = info["lives"], 0
        return Timestep(
            observation=stacks[:, :, self._rows],
            reward=reward.astype(np.float32),
            terminated=game_over | (life_lost & self._life_loss_terminal),
            episode_over=game_over | capped,
            final_observation=final_stacks[:, :, self._rows],
        )

    def render(self) -> np.ndarray:
        return self._screens[0, 0]

    def close(self) -> None:
        del self._ale, self._twin  # Only ALE's destructor stops its threads.

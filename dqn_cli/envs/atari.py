"""Atari games, through ALE's C++ vector environment."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode

from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.envs.cores import usable_cores
from dqn_cli.envs.observations import Observation
from dqn_cli.envs.settings import AtariSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.trails import Trail, arrived, load_trails, save_trails
from dqn_cli.errors import UsageError, suggest
from dqn_cli.seeds import Stream, derive_seeds

SIDE = 84
UNCROPPED_HEIGHT, CROP = 110, slice(18, 102)  # Drops the score, and 8 rows at the bottom.
FRAMES_PER_SECOND = 60
# A seeded reset reloads the ROM, which costs as much as a short episode. Rarer ones leave more
# steps to repeat when a run resumes.
RESEED_STEPS = 5_000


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
    """Observations are the last grey frames, [stack, 84, 84] uint8, with zeros before a start."""

    _observation: Observation
    _lives: np.ndarray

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
            "full_action_space": atari.full_action_space,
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
            stack_num=atari.frame_stack,
            num_threads=min(count, usable_cores()),  # ALE would count the machine's.
            **rules,
        )
        # The vector environment cannot render, so a twin with the same seed plays along in colour.
        screen: dict[str, Any] = {"img_height": 210, "img_width": 160, "grayscale": False}
        self._twin = AtariVectorEnv(game, 1, stack_num=1, **screen, **rules) if render else None
        self._rows = CROP if atari.crop else slice(None)
        self._life_loss_terminal = atari.life_loss_terminal
        self._max_steps = atari.max_steps
        self.steps_per_second = FRAMES_PER_SECOND / atari.frame_skip
        stack = Box(0, 255, (atari.frame_stack, SIDE, SIDE), np.uint8)
        self.spaces = Spaces(stack, self._ale.single_action_space, atari.frame_stack)

    def reset(self, seeds: Sequence[int]) -> Timestep:
        count = len(seeds)
        self._trails, self._steps = [Trail(seed) for seed in seeds], np.zeros(count, int)
        self._restart(np.ones(count, bool), seeds)
        return first_timestep(self._observation, count)

    def send(self, actions: np.ndarray) -> None:
        if actions.min() < 0 or actions.max() >= self.spaces.actions.count:
            raise ValueError(f"actions {actions} are out of range, which would hang ALE")
        self._ale.send(actions)
        self._actions = actions.tolist()
        if self._twin:
            self._screens = self._twin.step(actions[:1])[0]

    def recv(self) -> Timestep:
        stacks, reward, game_over, _, info = self._ale.recv()
        # Where the game is over, these are already the next game's lives.
        life_lost = (info["lives"] < self._lives) & ~game_over
        final = self._observation = Observation(stacks[:, :, self._rows])
        self._lives, self._steps = info["lives"], np.where(game_over, 0, self._steps + 1)
        for trail, action in zip(self._trails, self._actions, strict=True):
            trail.actions.append(action)
        capped = self._steps >= self._max_steps
        if capped.any():
            self._restart(capped)
        first = game_over | capped
        if first.any():
            self._shorten_trails(first)
        terminated = game_over | (life_lost & self._life_loss_terminal)
        reward = reward.astype(np.float32)
        return Timestep(self._observation, reward, terminated, capped & ~terminated, first, final)

    def _shorten_trails(self, first: np.ndarray) -> None:
        """This does not depend on checkpoints, so that they do not change what is played."""
        due = first & [len(trail.actions) >= RESEED_STEPS for trail in self._trails]
        if due.any():
            old = [self._trails[env].seed for env in due.nonzero()[0]]
            self._restart(due, [derive_seeds(seed, Stream.RESEEDING)[0] for seed in old])

    def _restart(self, where: np.ndarray, seeds: Sequence[int] = ()) -> None:
        options = None if where.all() else {"reset_mask": where}
        stacks, info = self._ale.reset(seed=np.array(seeds) if seeds else None, options=options)
        self._observation = Observation(stacks[:, :, self._rows])
        self._lives, self._steps[where] = info["lives"], 0
        for env, seed in zip(where.nonzero()[0], seeds, strict=False):
            self._trails[env] = Trail(seed)
        if self._twin and where[0]:
            self._screens = self._twin.reset(seed=seeds[0] if seeds else None)[0]

    def save(self) -> dict[str, Any]:
        return save_trails(self._trails, self._observation)

    def restore(self, saved: dict[str, Any], on_progress: Callable[[float], None]) -> bool:
        """The games step together, so each one idles until its trail will end with the others."""
        trails = load_trails(saved)
        lengths, seeds = np.array([(len(t.actions), t.seed) for t in trails]).T
        self.reset(seeds.tolist())
        for left in range(lengths.max(), 0, -1):
            on_progress(1 - left / lengths.max())
            self.send(np.array([t.actions[-left] if len(t.actions) >= left else 0 for t in trails]))
            self.recv()
            joining = lengths == left - 1
            if joining.any():
                self._restart(joining, seeds[joining].tolist())
        return arrived(saved, self._observation)

    def render(self) -> np.ndarray:
        return self._screens[0, 0]

    def close(self) -> None:
        del self._ale, self._twin  # Only ALE's destructor stops its threads.

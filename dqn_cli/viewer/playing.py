"""Play at the keyboard, in the environment that training would use, and record it."""

import secrets
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from dqn_cli.envs.action_names import action_names
from dqn_cli.envs.base import Envs, Timestep
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.taping import make_taped_env
from dqn_cli.records.recordings import Recording, new_recording
from dqn_cli.viewer.console import Scene, draw_console
from dqn_cli.viewer.controls import Controls, make_controls
from dqn_cli.viewer.settings import PlayConfig
from dqn_cli.viewer.window import Keys, Window, require_display

WAITING_POLL_S = 0.03


def play(
    env: EnvSettings,
    spaces: Spaces,
    config: PlayConfig,
    folder: Path,
    interrupted: Callable[[], bool],
) -> Recording:
    """However the sitting ends, the recording holds every step of it."""
    controls = make_controls(env.id, action_names(env, spaces))
    require_display("dqn play needs a screen and a keyboard. dqn eval record= records an agent.")
    seed = secrets.randbits(31) if config.seed is None else config.seed % 2**31  # As ALE takes it.
    player = {"kind": config.player, "speed": config.speed, "seed": seed}
    with (
        new_recording(folder, env, spaces, player) as recording,
        closing(make_taped_env(env, spaces, recording.add, render=True, seed=seed)) as envs,
    ):
        game = _Game(envs, controls, config.episodes, seed)
        period_s = 1 / (config.speed * envs.steps_per_second)
        picture = draw_console(env.id, controls, game.scene, held=())
        with closing(Window(f"dqn play: {env.id}", picture)) as window:
            while not (window.closed or game.finished or interrupted()):
                live = game.running and not (controls.turn_based or window.paused)
                window.wait(period_s if live else WAITING_POLL_S)
                keys = window.take_keys()
                game.advance(keys, window.paused)
                window.show(draw_console(env.id, controls, game.scene, keys.held))
    return recording


class _Game:
    """An episode starts at a key press, so that no recording opens with a player not yet ready."""

    def __init__(self, envs: Envs, controls: Controls, episodes: int | None, seed: int) -> None:
        self._envs, self._controls, self._episodes = envs, controls, episodes
        self._invitation = "Press a key to start"
        self._action: int | None = None
        self.running = self.finished = False
        allowed = _allowed(envs.reset([seed]))
        self.scene = Scene(envs.render(), allowed, banner=self._invitation)

    def advance(self, keys: Keys, paused: bool) -> None:
        controls, scene = self._controls, self.scene
        if not paused and controls.turn_based:
            for key in keys.pressed:
                self._step(controls.choose([key], scene.allowed))
        elif not paused and (self.running or keys.pressed):
            self._step(controls.live_action(keys, scene.allowed, self._action))
        scene.banner = "Paused" if paused else "" if self.running else self._invitation

    def _step(self, action: int | None) -> None:
        if action is None or self.finished:
            return
        scene, self._action, self.running = self.scene, action, True
        self._envs.send(np.array([action], np.int32))
        timestep = self._envs.recv()
        scene.screen, scene.allowed = self._envs.render(), _allowed(timestep)
        scene.steps += 1
        scene.score += float(timestep.score[0])
        if timestep.first[0]:
            self._invitation = f"Return {scene.score:g}. Press a key to play again"
            self.running, self._action = False, None
            self.finished = scene.episode == self._episodes
            scene.episode, scene.steps, scene.score = scene.episode + 1, 0, 0.0


def _allowed(timestep: Timestep) -> np.ndarray | None:
    mask = timestep.observation.mask
    return None if mask is None else mask[0]

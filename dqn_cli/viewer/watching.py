"""Show checkpoints playing side by side, in a window or a video."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dqn_cli.envs.action_names import action_names
from dqn_cli.envs.base import Envs
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.protocols import Protocol, make_protocol
from dqn_cli.records import trust
from dqn_cli.records.checkpoint import run_of
from dqn_cli.records.video import MAX_VIDEO_STEPS, Video
from dqn_cli.training.evaluation import episode_seeds
from dqn_cli.training.policy import Policy, Trained, open_policy, read_trained
from dqn_cli.viewer.panels import Layout, Panel
from dqn_cli.viewer.performance import Performance
from dqn_cli.viewer.settings import WatchConfig
from dqn_cli.viewer.window import Window

ENDING_S = 2.0  # How long an episode's last picture stays.
PAUSED_POLL_S = 0.05


class Outcome(NamedTuple):
    checkpoint: Path
    score: float
    steps: int
    complete: bool  # Neither the cap nor the viewer ended it.


@dataclass(frozen=True)
class _Player:
    trained: Trained
    policy: Policy
    protocol: Protocol
    names: list[str]
    envs: Envs


class _Shot(NamedTuple):
    picture: np.ndarray
    periods: int  # Of a frame, for which it stays.


def watch(
    paths: Sequence[Path],
    config: WatchConfig,
    video: Path | None,
    show: Callable[[float, str], None],
    interrupted: Callable[[], bool],
) -> list[Outcome]:
    """Return how each episode went. A video that is interrupted is saved as far as it came."""
    checkpoints = [read_trained(path) for path in paths]
    for trained in checkpoints:
        trust.require(trained.config.to_json(), trained.path, config.trust)
    with ExitStack() as stack:
        stage = _Stage(_players(checkpoints, config, video is not None, stack), config, show)
        if video:
            _film(stage, video, interrupted)
        else:
            _present(stage, interrupted)
        return stage.outcomes()


def _players(
    checkpoints: list[Trained], config: WatchConfig, filmed: bool, stack: ExitStack
) -> list[_Player]:
    """Each environment is asked its questions once, and before any is open for playing."""
    keys = [repr((each.config.env, each.config.eval.protocol)) for each in checkpoints]
    distinct = dict(zip(keys, checkpoints, strict=True))
    protocols = {key: _protocol(each, config, filmed) for key, each in distinct.items()}
    names = {key: action_names(each.config.env, each.spaces) for key, each in distinct.items()}
    players, ((seed, _),) = [], episode_seeds(config.seed, 1)
    for key, trained in zip(keys, checkpoints, strict=True):
        env = replace(protocols[key].env, workers=0)
        envs = stack.enter_context(closing(make_envs(env, trained.spaces, 1, True, seed)))
        policy = open_policy(trained, config.trust)
        players.append(_Player(trained, policy, protocols[key], names[key], envs))
    return players


def _protocol(trained: Trained, config: WatchConfig, filmed: bool) -> Protocol:
    name, env = config.protocol or trained.config.eval.protocol, trained.config.env
    protocol = make_protocol(name, env, config.episodes, config.epsilon, config.max_steps)
    if filmed and not config.max_steps:
        return replace(protocol, max_steps=min(protocol.max_steps, MAX_VIDEO_STEPS))
    return protocol


class _Stage:
    """Every player gets the same seeds, and waits for the others at an episode's end."""

    def __init__(
        self, players: list[_Player], config: WatchConfig, show: Callable[[float, str], None]
    ) -> None:
        self._players, self._show = players, show
        self._seeds = episode_seeds(config.seed, players[0].protocol.episodes)
        steps_per_second = config.speed * players[0].envs.steps_per_second
        self._stride = math.ceil(steps_per_second / config.fps)
        self.frames_per_second = steps_per_second / self._stride
        self.title = f"dqn watch: {players[0].trained.config.env.id}"
        self._panels: list[Panel] = []
        self._outcomes: list[Outcome] = []

    def shots(self) -> Iterator[_Shot]:
        layout, limit = None, max(player.protocol.max_steps for player in self._players)
        for episode, seeds in enumerate(self._seeds):
            self._outcomes = self.outcomes()
            self._panels = [self._panel(player, episode, seeds) for player in self._players]
            layout = layout or Layout(self._panels)
            performances = [panel.performance for panel in self._panels]
            while not all(each.over for each in performances):
                yield _Shot(layout.draw(self._panels), 1)
                for performance in performances:
                    performance.advance(self._stride)
                steps = max(each.steps for each in performances)
                share = (episode + steps / limit) / len(self._seeds)
                self._show(share, f"episode {episode + 1}, step {steps:,}")
            yield _Shot(layout.draw(self._panels), math.ceil(ENDING_S * self.frames_per_second))

    def outcomes(self) -> list[Outcome]:
        played = (panel.performance for panel in self._panels)
        return self._outcomes + [
            Outcome(player.trained.path, each.score, each.steps, each.over and not each.capped)
            for player, each in zip(self._players, played, strict=False)
        ]

    def _panel(self, player: _Player, episode: int, seeds: tuple[int, int]) -> Panel:
        trained = player.trained
        title, details = trained.config.env.id, [f"after {trained.steps:,} steps of training"]
        if len({run_of(each.trained.path) for each in self._players}) > 1:
            title = run_of(trained.path).resolve().name
        elif len(self._players) > 1:
            title, details = f"{trained.steps:,} steps", [title]
        if len(self._seeds) > 1:
            details.append(f"episode {episode + 1} of {len(self._seeds)}")
        performance = Performance(player.policy, player.envs, player.protocol, seeds)
        return Panel(title, ", ".join(details), player.names, performance)


def _film(stage: _Stage, path: Path, interrupted: Callable[[], bool]) -> None:
    video = Video(path, stage.frames_per_second)
    for shot in stage.shots():
        video.add(*shot)
        if interrupted():
            break
    video.save()


def _present(stage: _Stage, interrupted: Callable[[], bool]) -> None:
    with ExitStack() as stack:
        window = None
        for picture, periods in stage.shots():
            window = window or stack.enter_context(closing(Window(stage.title, picture)))
            window.show(picture)
            window.wait(periods / stage.frames_per_second)
            while window.paused and not (window.closed or interrupted()):
                window.wait(PAUSED_POLL_S)
            if window.closed or interrupted():
                break

"""Play whole episodes in parallel.

Exactly the requested number of episodes start, and each one is played to its end. Counting the
first to finish out of more would favour short episodes.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from dqn_cli.envs.base import Envs
from dqn_cli.envs.gym_factory import ConstructorError
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.observations import Observation, concatenate
from dqn_cli.envs.protocols import Protocol
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.taping import Keep, make_taped_env
from dqn_cli.errors import EnvError, UsageError
from dqn_cli.records.video import MAX_VIDEO_STEPS, Video
from dqn_cli.seeds import Stream, derive_seeds
from dqn_cli.training.policy import Policy

MAX_LANES = 16


@dataclass(frozen=True)
class Scores:
    returns: list[float]
    lengths: list[int]
    capped: int  # Episodes that the protocol's cap cut short.

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)

    @property
    def std_return(self) -> float:
        return stdev(self.returns) if len(self.returns) > 1 else 0.0


@dataclass
class _Lane:
    """One environment on its own, so that it costs nothing once its last episode is over."""

    envs: Envs
    observation: Observation
    state: np.ndarray  # The policy's, in this episode.
    random: np.random.Generator  # For exploring, in this episode.
    episode: int


def episode_seeds(seed: int, episodes: int, selecting: bool = False) -> list[tuple[int, int]]:
    """Return each episode's seeds, for the environment and for exploring.

    A checkpoint that was chosen on some episodes scores too well on them, so no other evaluation
    plays those, whatever its seed.
    """
    streams = Stream.EVAL_ENVS, Stream.EVAL_ACTING
    if selecting:
        streams = Stream.SELECTING_ENVS, Stream.SELECTING_ACTING
    envs, acting = (derive_seeds(seed, stream, episodes) for stream in streams)
    return list(zip(envs, acting, strict=True))


def evaluate(
    policy: Policy,
    protocol: Protocol,
    seed: int,
    video: Path | None = None,
    on_step: Callable[[int, int], None] = lambda over, episodes: None,
    keep: Keep | None = None,
    selecting: bool = False,
) -> Scores:
    """Score a policy. `video` gets its first episode, and `keep` gets every one as it ends.

    `selecting` is for evaluations during training, which choose the best checkpoint.
    """
    episodes = protocol.episodes
    seeds = episode_seeds(seed, episodes, selecting)
    returns, lengths, capped = [0.0] * episodes, [0] * episodes, 0

    def begin(episode: int, envs: Envs, observation: Observation | None) -> _Lane:
        env_seed, acting_seed = seeds[episode]
        observation = observation or envs.reset([env_seed]).observation
        random = np.random.default_rng(acting_seed)
        return _Lane(envs, observation, policy.blank_state(), random, episode)

    with ExitStack() as stack:
        firsts = [env_seed for env_seed, _ in seeds[: 1 if policy.spaces.copies else MAX_LANES]]
        opened = _open(protocol.env, policy.spaces, firsts, video is not None, keep)
        lanes = [
            begin(episode, stack.enter_context(closing(envs)), observation)
            for episode, (envs, observation) in enumerate(opened)
        ]
        filmed, started = lanes[0].envs, len(lanes)
        film = Video(video, filmed.steps_per_second) if video else None
        while lanes:
            if film and film.frames < MAX_VIDEO_STEPS and lanes[0].episode == 0:
                film.add(filmed.render())
            actions = _act(policy, lanes, protocol.epsilon)
            for lane, action in zip(lanes, actions[:, None], strict=True):
                lane.envs.send(action)
            playing = []
            for lane in lanes:
                timestep = lane.envs.recv()
                lane.observation = timestep.observation
                returns[lane.episode] += float(timestep.score[0])
                lengths[lane.episode] += 1
                over = timestep.first[0]
                cut = not over and lengths[lane.episode] >= protocol.max_steps
                capped += cut
                if not (over or cut):
                    playing.append(lane)
                elif started < episodes:
                    # A seeded reset reloads an Atari game, whose lanes are always as many.
                    goes_on = over and protocol.env.atari
                    playing.append(begin(started, lane.envs, lane.observation if goes_on else None))
                    started += 1
            lanes = playing
            on_step(started - len(lanes), episodes)
        if film:
            film.save()
    return Scores(returns, lengths, capped)


def _open(
    env: EnvSettings, spaces: Spaces, seeds: list[int], filmed: bool, keep: Keep | None
) -> Iterator[tuple[Envs, Observation]]:
    """Yield an environment and its first observation for each seed, while more can be open.

    A simulator that allows one instance in a process refuses in its constructor or in its reset.
    """

    def start(lane: int, workers: int) -> tuple[Envs, Observation]:
        hosted, render, seed = replace(env, workers=workers), filmed and lane == 0, seeds[lane]
        with ExitStack() as stack:
            if keep:
                envs = make_taped_env(hosted, spaces, keep, render, seed)
            else:
                envs = make_envs(hosted, spaces, 1, render, seed, overflow=lane == 0)
            stack.callback(envs.close)
            observation = envs.reset([seed]).observation
            stack.pop_all()
        return envs, observation

    try:
        first = start(0, min(env.workers, 1))
    except EnvError as error:
        try:
            first = start(0, workers=1)
        except EnvError, UsageError:
            raise error from error.__cause__
    yield first
    with suppress(ConstructorError, EnvError):  # Any other fault recurs when its episode is due.
        for lane in range(1, len(seeds)):
            yield start(lane, int(lane < env.workers))


def _act(policy: Policy, lanes: list[_Lane], epsilon: float) -> np.ndarray:
    count = len(lanes)
    # Each size of batch takes a compilation. Only with images does the padding cost anything.
    size = MAX_LANES if lanes[0].observation.image is None else 1 << (count - 1).bit_length()
    padded = lanes + [lanes[0]] * (size - count)
    observation = concatenate([lane.observation for lane in padded])
    actions, states = policy.batch_act(observation, np.concatenate([lane.state for lane in padded]))
    for i, lane in enumerate(lanes):
        lane.state = states[i : i + 1]
        mask = None if observation.mask is None else observation.mask[i]
        actions[i] = explore(policy.spaces, actions[i], mask, epsilon, lane.random)
    return actions[:count]


def explore(
    spaces: Spaces, best: Any, mask: np.ndarray | None, epsilon: float, random: np.random.Generator
) -> Any:
    """Return the best action, or with a chance of `epsilon` any that is allowed."""
    return best if random.random() >= epsilon else spaces.random_action(mask, random)

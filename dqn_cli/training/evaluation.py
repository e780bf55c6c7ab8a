"""Play whole episodes in parallel.

Exactly the requested number of episodes start, and each one is played to its end. Counting the
first to finish out of more would favour short episodes.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from dqn_cli.envs.base import Envs
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.observations import Observation, concatenate
from dqn_cli.envs.protocols import Protocol
from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.taping import Keep, make_taped_env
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
    episode: int


def evaluate(
    policy: Policy,
    protocol: Protocol,
    seed: int,
    video: Path | None = None,
    on_step: Callable[[int, int], None] = lambda over, episodes: None,
    keep: Keep | None = None,
    selecting: bool = False,
) -> Scores:
    """Score a policy. `video` gets its first episode, and `keep` gets every one as it ends."""
    episodes, width = protocol.episodes, min(protocol.episodes, MAX_LANES)
    seeds = derive_seeds(seed, Stream.EVAL_ENVS, episodes)
    random = np.random.default_rng(derive_seeds(seed, Stream.EVAL_ACTING))
    returns, lengths, capped = [0.0] * episodes, [0] * episodes, 0
    with ExitStack() as stack:
        lanes = []
        for episode in range(width):
            env = replace(protocol.env, workers=int(episode < protocol.env.workers))
            render = video is not None and episode == 0
            if keep:
                envs = make_taped_env(env, policy.spaces, keep, render)
            else:
                envs = make_envs(env, policy.spaces, 1, render)
            stack.enter_context(closing(envs))
            observation = envs.reset([seeds[episode]]).observation
            lanes.append(_Lane(envs, observation, policy.blank_state(), episode))
        filmed, started = lanes[0], width
        film = Video(video, filmed.envs.steps_per_second) if video else None
        while lanes:
            if film and film.frames < MAX_VIDEO_STEPS and lanes[0].episode == 0:
                film.add(filmed.envs.render())
            actions = _act(policy, lanes, protocol.epsilon, random)
            for lane, action in zip(lanes, actions[:, None], strict=True):
                lane.envs.send(action)
            playing = []
            for lane in lanes:
                timestep = lane.envs.recv()
                lane.observation = timestep.observation
                returns[lane.episode] += float(timestep.reward[0])
                lengths[lane.episode] += 1
                over = timestep.first[0]
                cut = not over and lengths[lane.episode] >= protocol.max_steps
                capped += cut
                if over or cut:
                    if started == episodes:
                        continue
                    lane.episode, started = started, started + 1
                    lane.state = policy.blank_state()
                    if cut:
                        lane.observation = lane.envs.reset([seeds[lane.episode]]).observation
                playing.append(lane)
            lanes = playing
            on_step(started - len(lanes), episodes)
        if film:
            film.save()
    return Scores(returns, lengths, capped)


def _act(
    policy: Policy, lanes: list[_Lane], epsilon: float, random: np.random.Generator
) -> np.ndarray:
    count = len(lanes)
    # Padding to a power of two leaves only a few batch sizes to compile.
    padded = lanes + [lanes[0]] * ((1 << (count - 1).bit_length()) - count)
    observation = concatenate([lane.observation for lane in padded])
    actions, states = policy.batch_act(observation, np.concatenate([lane.state for lane in padded]))
    for i, lane in enumerate(lanes):
        lane.state = states[i : i + 1]
        mask = None if observation.mask is None else observation.mask[i]
        actions[i] = explore(policy.spaces, actions[i], mask, epsilon, random)
    return actions[:count]


def explore(
    spaces: Spaces, best: Any, mask: np.ndarray | None, epsilon: float, random: np.random.Generator
) -> Any:
    """Return the best action, or with a chance of `epsilon` any that is allowed."""
    if random.random() >= epsilon:
        return best
    if spaces.continuous:
        return random.uniform(-1, 1, best.shape).astype(best.dtype)
    return random.choice(spaces.encode_mask(mask).nonzero()[0])

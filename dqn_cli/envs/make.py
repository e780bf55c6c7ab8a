"""Build the environments that the settings describe."""

from contextlib import closing

from dqn_cli.envs.atari import AtariEnvs
from dqn_cli.envs.base import Envs
from dqn_cli.envs.batched import BatchedEnvs
from dqn_cli.envs.flicker import FlickeringEnvs
from dqn_cli.envs.gym import GymEnvs
from dqn_cli.envs.probe import read_gym_spaces
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.envs.spaces import Spaces
from dqn_cli.seeds import Stream, derive_seeds


def make_envs(
    env: EnvSettings,
    spaces: Spaces,
    count: int,
    render: bool = False,
    seed: int = 0,
    overflow: bool = True,
) -> Envs:
    """`spaces` are those that `read_spaces` found when the run began.

    `seed` seeds what constructors draw. With `overflow`, an environment that cannot be opened
    beside others gets a process of its own.
    """
    if not env.atari:
        seeds = derive_seeds(seed, Stream.CONSTRUCTORS, count)
        if spaces.batched and count > 1:
            return BatchedEnvs(env.gym, spaces, count, seeds[0])
        return GymEnvs(env.gym, spaces, seeds, env.workers, render, overflow)
    games = AtariEnvs(env.id, env.atari, env.sticky, count, render)
    return FlickeringEnvs(games, env.flicker) if env.flicker else games


def read_spaces(env: EnvSettings) -> Spaces:
    if not env.atari:
        return read_gym_spaces(env.gym)
    with closing(AtariEnvs(env.id, env.atari, env.sticky, count=1, render=False)) as games:
        return games.spaces

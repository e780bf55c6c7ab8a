"""Build the environments that the settings describe."""

from contextlib import closing

from dqn_cli.envs.atari import AtariEnvs
from dqn_cli.envs.base import Envs
from dqn_cli.envs.gym import GymEnvs
from dqn_cli.envs.settings import EnvSettings
from dqn_cli.envs.spaces import Spaces


def make_envs(env: EnvSettings, count: int, render: bool = False) -> Envs:
    if env.atari:
        return AtariEnvs(env.id, env.atari, env.sticky, count, render)
    return GymEnvs(env.id, env.kwargs, count, render)


def read_spaces(env: EnvSettings) -> Spaces:
    with closing(make_envs(env, 1)) as envs:
        return envs.spaces

"""Work out what `env=NAME` means, which decides the YAML files to compose."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

import gymnasium
import yaml

from dqn_cli.envs.atari import check_game, games
from dqn_cli.envs.gym import GymEnvs
from dqn_cli.errors import UsageError, suggest
from dqn_cli.experiments.catalogue import CONF, tuned_envs
from dqn_cli.experiments.compose import compose
from dqn_cli.experiments.overrides import OPEN_KEY, unquote


@dataclass(frozen=True)
class Environment:
    id: str
    file: str  # In conf/env.
    kind: str  # In conf/kind.
    sticky: float = 0.0  # What the id itself asks for.

    @property
    def short_name(self) -> str:
        return self.id if self.file == "atari" else self.file


def resolve_environment(overrides: Mapping[str, str]) -> Environment:
    if "env" not in overrides and "env.id" not in overrides:
        raise UsageError("Say what to train on, such as env=cartpole or env=breakout.")
    name = unquote(overrides.get("env", "gym"))
    if name in ("gym", "atari"):
        if "env.id" not in overrides:
            raise UsageError(f"env={name} needs env.id, such as env.id=CartPole-v1.")
        name = unquote(overrides["env.id"])
    elif "env.id" in overrides:
        raise UsageError(f"env={name} and env.id both name an environment. Use env=gym env.id=...")

    name = name.removeprefix("ale_py:")  # Gymnasium's way to import ALE, which is done already.
    tuned = {_tuned_id(short): short for short in tuned_envs()}
    short_names = {short: env_id for env_id, short in tuned.items()} | {g: g for g in games()}
    by_letters = {_letters(short): env_id for short, env_id in short_names.items()}
    env_id = name if name in gymnasium.registry else by_letters.get(_letters(name), name)

    spec = gymnasium.registry.get(env_id)
    if spec and "ale_py" in str(spec.entry_point):
        return _from_ale_id(env_id, spec.kwargs)
    if env_id in games():
        check_game(env_id)
        return Environment(env_id, "atari", "atari")
    if not spec and ":" not in env_id:
        hint = suggest(name, [*short_names, *gymnasium.registry], "See dqn train --help.")
        raise UsageError(f"Unknown environment {name!r}. {hint}")
    with closing(GymEnvs(env_id, _kwargs(overrides), count=1, render=False)) as envs:
        kind = "pixels" if envs.spaces.is_image else "vector"
    return Environment(env_id, tuned.get(env_id, "gym"), kind)


def _tuned_id(short_name: str) -> str:
    return str(yaml.safe_load((CONF / "env" / f"{short_name}.yaml").read_bytes())["env"]["id"])


def _letters(name: str) -> str:
    """`SpaceInvaders`, `space-invaders` and `space_invaders` are one name."""
    return re.sub("[_ -]", "", name).lower()


def _from_ale_id(env_id: str, kwargs: Mapping[str, object]) -> Environment:
    game = str(kwargs["game"])
    if not isinstance(kwargs["frameskip"], int):
        raise UsageError(
            f"{env_id} skips a random number of frames, which ALE's vector environment cannot "
            f"do. Pass env={game}."
        )
    check_game(game)
    return Environment(game, "atari", "atari", float(str(kwargs["repeat_action_probability"])))


def _kwargs(overrides: Mapping[str, str]) -> dict[str, object]:
    """The arguments can decide the spaces, so they are needed before the rest is composed."""
    values = {key: text for key, text in overrides.items() if key.startswith(OPEN_KEY)}
    kwargs = compose(None, {}, values).get("env", {}).get("kwargs", {})
    if not isinstance(kwargs, dict):
        raise UsageError(f"{OPEN_KEY} takes named arguments, such as {OPEN_KEY}.size=9.")
    return kwargs

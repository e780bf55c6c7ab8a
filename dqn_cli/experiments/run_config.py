"""From layers to a checked config, which holds the keys of the chosen parts and no others."""

import glob
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dqn_cli.agents.base import Agent, LearnsFromDemos
from dqn_cli.agents.target_network import PERIOD as TARGET_PERIOD
from dqn_cli.assembly import Assembly
from dqn_cli.envs.actions import is_continuous, leaf_spaces
from dqn_cli.envs.make import read_spaces
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import Layer, Rank, merge, source_of
from dqn_cli.experiments.environments import Environment
from dqn_cli.experiments.overrides import as_path, check_key
from dqn_cli.experiments.train_keys import RUN_KEYS
from dqn_cli.records.checkpoint import read_checkpoint
from dqn_cli.settings import is_within, updated
from dqn_cli.training.make_agent import run_of
from dqn_cli.training.settings import TrainConfig

COUNTERPARTS = {"agent.n_step": "agent.trace_decay", "agent.trace_decay": "agent.n_step"}


class Composed(NamedTuple):
    config: TrainConfig
    spaces: Spaces
    sources: dict[str, str]  # Where each key's value comes from.


def new_config(layers: list[Layer], env: Environment) -> Composed:
    for key in _set_by_user(layers):
        if key.startswith("env.atari.") and env.kind != "atari":
            raise UsageError(f"{key} is for Atari games, and {env.id} is not one. Leave it out.")
    # A run's config lists the keys that were its user's. The rest of it was nobody's choice.
    inherited = [key for layer in layers for key in layer.values.get("overrides") or []]
    layers = [layer.without("overrides") for layer in layers]
    chosen = [
        key
        for layer in layers
        for key, value in layer.values.items()
        if layer.rank > Rank.INIT and not layer.recorded and not _is_derived(layer, value)
    ]
    overrides = sorted({*inherited, *chosen} - {"env.id", "seed"})
    data = merge(layers)
    data["env"].setdefault("atari", {} if env.kind == "atari" else None)
    config = TrainConfig.from_json(data | {"overrides": overrides, "demos": datasets(data)})
    spaces = starting_spaces(config, env.spaces)
    config, assembly = with_chosen_parts(_with_room_for_demos(config, spaces), spaces, layers)
    if TARGET_PERIOD in chosen:
        _check_target_period(config)
    owned = [key for key in overrides if _is_run_key(key) or assembly.has(key)]
    defaults = {key: f"the default of {cls.__name__}" for key, cls in assembly.defaults.items()}
    defaults |= {key: f"implied by {cause}" for key, cause in assembly.implied.items()}
    keys = [key for key in RUN_KEYS if config.env.atari or not is_within(key, "env.atari")]
    keys += assembly.values
    sources = {key: defaults.get(key) or source_of(key, layers) or "the default" for key in keys}
    return Composed(replace(config, overrides=tuple(owned)), spaces, sources)


def starting_spaces(config: TrainConfig, probed: Spaces | None = None) -> Spaces:
    spaces = probed or read_spaces(config.env)
    if not config.init:
        return spaces
    trained = Spaces.from_json(read_checkpoint(Path(config.init), header_only=True).spaces)
    return spaces.for_weights_of(trained) if trained.fits(spaces) else spaces


def with_chosen_parts(
    config: TrainConfig, spaces: Spaces, layers: Sequence[Layer]
) -> tuple[TrainConfig, Assembly[Agent]]:
    """Drop what our files set for parts that are not in use, and refuse what the user set so."""
    assembly = Assembly(Agent, config.to_json(), run_of(config, spaces), _set_by_user(layers))
    _check_suits(config, spaces, assembly.root)
    for place, layer in enumerate(layers):
        if layer.rank > Rank.INIT:
            _check_keys(layers[: place + 1], assembly)
    for part in assembly.parts:
        part.check()
    return replace(config, parts=updated({}, assembly.values)), assembly


def class_values(layers: Sequence[Layer]) -> dict[str, Any]:
    with suppress(UsageError):  # `new_config` reports it.
        return Assembly(Agent, merge(layers), None, _set_by_user(layers)).class_values
    return {}


def _set_by_user(layers: Sequence[Layer]) -> list[str]:
    """Within a layer, a part that is named beats one that a key implies."""
    return [
        key
        for layer in layers
        if layer.rank > Rank.OURS_WHEN
        for key in sorted(layer.values, key=lambda key: key.endswith((".name", ".torso", ".units")))
    ]


def _is_derived(layer: Layer, value: Any) -> bool:
    """A formula in one of our files follows each environment's sizes, whoever chose that file."""
    return layer.built_in and "${" in str(value)


def _is_run_key(key: str) -> bool:
    return any(is_within(key, own) for own in RUN_KEYS)


def _check_keys(layers: Sequence[Layer], assembly: Assembly[Agent]) -> None:
    """Check the last layer. A stronger one may have turned its parts off, as an ablation does."""
    layer = layers[-1]
    unowned = [key for key in layer.values if not (_is_run_key(key) or assembly.has(key))]
    if unowned and layer.rank < Rank.TYPED:
        with suppress(UsageError):
            before = Assembly(Agent, merge(layers), None, _set_by_user(layers))
            unowned = [key for key in unowned if not before.has(key)]
    for key in unowned:
        try:
            check_key(key, [*assembly.known_keys(), *RUN_KEYS])
            if not layer.recorded:
                assembly.check_no_effect(key, layer.values[key])
        except UsageError as error:
            where = "" if layer.rank == Rank.TYPED else f"In {layer.source}: "
            other = COUNTERPARTS.get(key, "")
            hint = f" This agent has {other} instead." if assembly.has(other) else ""
            raise UsageError(f"{where}{error}{hint}") from error


def _check_suits(config: TrainConfig, spaces: Spaces, agent: Agent) -> None:
    env, name = config.env, f"preset={config.preset}"
    if "agent.name" in config.overrides:
        name = f"agent={config.get('agent.name')}"
    if spaces.continuous and not agent.continuous:
        raise UsageError(
            f"{env.id} has continuous actions, and {name} compares every action. Pass preset=td3, "
            "or env.discretize=5."
        )
    if agent.continuous and not spaces.continuous:
        after = " after env.discretize" if env.discretize else ""
        raise UsageError(
            f"{name} is for continuous actions, and {env.id} has discrete ones{after}. "
            "Leave it out."
        )
    if spaces.copies and env.num_envs != spaces.copies:
        raise UsageError(
            f"{env.id} makes a batch of {spaces.copies}, and env.num_envs is {env.num_envs}. Leave "
            "that out, or give the function a parameter num_envs."
        )
    if spaces.batched and env.workers:
        raise UsageError(f"{env.id} steps its own batch, so env.workers cannot apply. Pass 0.")
    if env.discretize and not any(map(is_continuous, leaf_spaces(spaces.action))):
        raise UsageError(f"env.discretize is for continuous actions, and {env.id} has none.")
    if config.demos and not isinstance(agent, LearnsFromDemos):
        raise UsageError(f"demos= go into a replay, and {name} learns from none. Try preset=dqfd.")
    if config.schedule.pretrain_updates and not config.demos:
        raise UsageError(
            f"{name} is set to learn from demonstrations. Pass demos=PATH, which dqn play or dqn "
            "eval record= can make, or schedule.pretrain_updates=0 to go without."
        )


def _check_target_period(config: TrainConfig) -> None:
    period, schedule = config.get(TARGET_PERIOD, 0), config.schedule
    if period > schedule.total_steps - schedule.first_step:
        raise UsageError(
            f"{TARGET_PERIOD}={period} is longer than the run of schedule.total_steps="
            f"{schedule.total_steps}, so the target network would never leave its random start. "
            "Lower the first, or raise the second."
        )


def _with_room_for_demos(config: TrainConfig, spaces: Spaces) -> TrainConfig:
    if not config.demos:
        return config
    from dqn_cli.records.demonstrations import open_demonstrations  # Minari is slow to import.

    demos = open_demonstrations(config.demos, config.env, spaces)
    rows = {"replay.demo_capacity": demos.steps + demos.episodes}
    return replace(config, parts=updated(config.parts, rows))


def datasets(config: Mapping[str, Any]) -> list[str]:
    """Take one dataset, a list as `[a,b]`, or a glob. What is no folder may be Minari's id."""
    value = config.get("demos")
    names = [value] if isinstance(value, str) else value or []
    if isinstance(value, str) and value[0] + value[-1] == "[]" and not os.path.exists(value):
        names = [name.strip() for name in value[1:-1].split(",") if name.strip()]
    found = []
    for path in filter(None, map(as_path, map(str, names))):
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))
        found += [str(match.resolve()) for match in matches] or [str(path)]
    return found

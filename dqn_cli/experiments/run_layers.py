"""Gather the layers of a run's config: our files, the user's, and the command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dqn_cli.errors import UsageError, suggest
from dqn_cli.experiments.catalogue import GROUPS, choices
from dqn_cli.experiments.compose import (
    Layer,
    Rank,
    in_order,
    read_choice,
    read_root,
    source_of,
    values_of,
)
from dqn_cli.experiments.config_files import (
    LABEL,
    check_config_dir,
    config_dir_of,
    inherited,
    named_files,
)
from dqn_cli.experiments.environments import Environment, resolve_environment
from dqn_cli.experiments.overrides import check_key
from dqn_cli.experiments.train_keys import RUN_DIR, RUN_KEYS, SWEEP_DIR, possible_keys
from dqn_cli.records.migrations import upgrade_keys

# `agent=mine:Sarsa` names a class where `network=mlp` names a file.
CLASS_KEYS = {"agent": "agent.name", "network": "network.torso", "exploration": "exploration.name"}
ENV_KEYS = ("env", "env.id")
ATARI_ONLY = ("env.atari.", "env.sticky", "eval.protocol")


def users_layers(typed: Mapping[str, Any], trusted: bool) -> list[Layer]:
    """Return what the user set, and every file that they chose, from weak to strong."""
    config_dir = config_dir_of(typed)
    if config_dir:
        check_config_dir(config_dir)
    layers = _with_chosen_files("experiment", named_files(typed, trusted), config_dir)
    keys = values_of(layers).keys()
    if typed.get("init") and not keys & ENV_KEYS:  # Then the old run gives the settings.
        layers.insert(0, inherited(Path(typed["init"]), not keys & {"preset", LABEL}, trusted))
    layers = _with_own_env_file(layers, config_dir)
    for group in GROUPS:
        layers = _with_chosen_files(group, layers, config_dir)
    for layer in layers:
        _check_keys(layer)
    return [layer._replace(values=upgrade_keys(layer.values)) for layer in layers]


def run_layers(users: Sequence[Layer]) -> tuple[list[Layer], Environment]:
    """Put our files under the user's layers. The environment decides which of them apply."""
    values, names = values_of(users), env_names(users)
    env = resolve_environment({k: v for k, v in values.items() if k not in ENV_KEYS} | names)
    ours = [layer for layer in users if layer.rank == Rank.OURS]
    if not any(layer.source.startswith("preset/") for layer in ours):
        ours = [*read_choice("preset", _default_preset(env, values)), *ours]
    ours = [read_root("train"), *ours, *read_choice("env", env.file)]
    layers = [*ours, *(layer for layer in users if layer.rank > Rank.OURS)]
    layers = in_order(layers, env.conditions, _class_values(in_order(layers, env.conditions)))
    if env.kind != "atari":
        layers = [each.without(*ATARI_ONLY) if each.rank < Rank.INIT else each for each in layers]

    chooser = source_of(LABEL, users) or source_of("preset", users) or "the default for this task"
    preset = values.get(LABEL) or values.get("preset") or _default_preset(env, values)
    namer = next(layer.source for layer in reversed(users) if env_names([layer]))
    found: dict[str, Any] = {"env.id": env.id} | ({} if "env.sticky" in values else env.implied)
    if env.spaces and env.spaces.copies and "env.num_envs" not in values:
        found["env.num_envs"] = env.spaces.copies
    return [
        *(layer.without(*ENV_KEYS, "preset", LABEL) for layer in layers),
        Layer(namer, Rank.TYPED, found, recorded=True),
        Layer(chooser, Rank.TYPED, {"preset": str(preset)}, recorded=True),
    ], env


def env_names(layers: Sequence[Layer]) -> dict[str, Any]:
    """The last layer to name an environment wins, whichever key it uses."""
    named = ({k: v for k, v in layer.values.items() if k in ENV_KEYS} for layer in layers[::-1])
    return next(filter(None, named), {})


def _with_chosen_files(group: str, layers: list[Layer], config_dir: Path | None) -> list[Layer]:
    """A chosen file beats what comes before the layer that chose it. A preset beats nothing."""
    places = [place for place, layer in enumerate(layers) if layer.values.get(group) is not None]
    if not places:
        return [layer.without(group) for layer in layers]
    place, chooser = places[-1], layers[places[-1]]
    name, known = str(chooser.values[group]), choices(group, config_dir)
    if name in known:
        files = read_choice(group, name, config_dir)
    elif group == "agent" or (group in CLASS_KEYS and ":" in name):
        files = [chooser._replace(values={CLASS_KEYS[group]: name}, when={})]
    else:
        where = "" if chooser.rank == Rank.TYPED else f"In {chooser.source}: "
        raise UsageError(f"{where}Unknown {group} {name!r}. {_hint(group, name, known)}")
    if group == "preset":
        return [*files, *layers]
    return [layer.without(group) for layer in (*layers[:place], *files, *layers[place:])]


def _hint(group: str, name: str, known: list[str]) -> str:
    if not known:
        return f"Write conf/{group}/{name}.yaml, or name another folder with --config-dir."
    own = ", or a .yaml file of your own" if group == "preset" else ""
    return f"{suggest(name, known)} The choices are {', '.join(known)}{own}.".strip()


def _with_own_env_file(layers: list[Layer], config_dir: Path | None) -> list[Layer]:
    """Its values are the weakest of the user's, but its id counts where it was chosen."""
    name = str(values_of(layers).get("env"))
    if name not in choices("env", config_dir) or name in choices("env"):
        return layers
    files = read_choice("env", name, config_dir)
    if not (env_id := values_of(files).get("env.id")):
        raise UsageError(f"{files[-1].source} must say which environment it is, as env.id.")
    named = {"env.id": env_id}
    return files + [
        layer._replace(values=named | layer.without("env").values)
        if layer.values.get("env") == name
        else layer
        for layer in layers
    ]


def _check_keys(layer: Layer) -> None:
    """Refuse what could be no part's key, in a file of the user's."""
    if layer.rank != Rank.USERS or layer.built_in:
        return
    allowed = ["env", *RUN_KEYS, LABEL, "overrides", RUN_DIR, SWEEP_DIR]
    keys = possible_keys(layer.values, allowed)
    try:
        for key in layer.values:
            check_key(key, keys)
    except UsageError as error:
        raise UsageError(f"In {layer.source}: {error}") from error


def _class_values(layers: Sequence[Layer]) -> dict[str, Any]:
    """Return the defaults in the user's own classes, which `when` sections must see too."""
    values = values_of(layers)
    if not any(
        ":" in str(values.get(key)) for key in (*CLASS_KEYS.values(), "network.distribution")
    ):
        return {}
    from dqn_cli.experiments.run_config import class_values

    return class_values([layer.without("env", "preset") for layer in layers])


def _default_preset(env: Environment, values: Mapping[str, Any]) -> str:
    if "agent.name" not in values:
        return env.default_preset
    from dqn_cli.agents.base import Agent
    from dqn_cli.assembly import find_class

    cls = find_class(Agent, str(values["agent.name"]))
    return cls.default_preset or ("td3" if cls.continuous else "fast")

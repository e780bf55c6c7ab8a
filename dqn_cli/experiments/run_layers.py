"""Gather the layers of a new run's config: our files, the user's, and the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dqn_cli.errors import UsageError, suggest
from dqn_cli.experiments.catalogue import GROUPS, choices
from dqn_cli.experiments.compose import Layer, Rank, in_order, layer_of, read_files
from dqn_cli.experiments.config_files import LABEL, check_config_dir, read_file
from dqn_cli.experiments.environments import Environment, resolve_environment
from dqn_cli.experiments.overrides import as_path
from dqn_cli.records import trust
from dqn_cli.records.checkpoint import read_checkpoint

# `agent=mine:Sarsa` names a class where `network=mlp` names a file.
CLASS_KEYS = {"agent": "agent.name", "network": "network.torso", "exploration": "exploration.name"}
ATARI_ONLY = ("env.atari.", "env.sticky", "eval.protocol")


def run_layers(typed: Mapping[str, Any], trusted: bool) -> tuple[list[Layer], Environment]:
    """Return the layers from weak to strong. The environment decides which of ours apply."""
    layers, chosen = users_layers(typed, trusted)
    names_env = [layer for layer in layers if layer.values.keys() & {"env", "env.id"}]
    for layer in names_env[:-1]:  # The last to name one wins, whichever key it uses.
        for key in ("env", "env.id"):
            layer.values.pop(key, None)
    values = {key: value for layer in layers for key, value in layer.values.items()}
    env = resolve_environment(({} if names_env else chosen) | values)
    # A preset of the user's own, in their folder, has already brought in any of ours.
    preset = chosen.get("preset") or _default_preset(env, values.get("agent.name"))
    files, _ = read_files("train", _ours({"preset": preset}) | {"env": env.file})
    ours = [layer for layer in layers if layer.rank == Rank.OURS]
    ours = [*(layer for layer in files if layer not in ours), *ours]
    ours.sort(key=lambda layer: layer.source.startswith("env/"))
    found: dict[str, Any] = {"env.id": env.id, "preset": str(values.get(LABEL, preset))}
    if env.sticky is not None and "env.sticky" not in values:
        found["env.sticky"] = env.sticky
    layers = [*ours, *(layer for layer in layers if layer.rank > Rank.OURS)]
    layers = in_order(layers, [env.kind, env.short_name])
    layers = [_without_unused(layer, env) for layer in layers]
    return [
        *layers,
        Layer("as chosen, or found from the environment", Rank.TYPED, found, recorded=True),
    ], env


def users_layers(typed: Mapping[str, Any], trusted: bool) -> tuple[list[Layer], dict[str, str]]:
    """Return what the user set, from weak to strong, and the file that each group ended with."""
    typed = dict(typed)
    config_dir = as_path(typed.pop("config_dir", "conf" if "experiment" in typed else None))
    config_dir = config_dir and check_config_dir(config_dir)
    layers = [*_from_files(typed, trusted), Layer("the command line", Rank.TYPED, typed)]
    on_command_line = tuple(f"{group}/" for group in GROUPS if group in typed)
    chosen: dict[str, str] = {}
    for layer in layers:
        chosen |= _take_choices(layer.values, config_dir)
    if config_dir:  # Its files may choose further groups, in their values too.
        files, _ = read_files("train", _as_overrides(chosen), config_dir)
        for layer in files:
            chosen = _take_choices(layer.values, config_dir) | chosen
    files, chosen = read_files("train", _as_overrides(chosen), config_dir) if chosen else ([], {})
    for layer in files:
        _take_choices(layer.values, config_dir)
    files = [
        layer._replace(rank=Rank.CHOSEN)
        if layer.rank == Rank.CHOSEN_IN_FILE and layer.source.startswith(on_command_line)
        else layer
        for layer in files
        if not layer.source.startswith("env/")
    ]
    chosen = {group: name for group, name in chosen.items() if name and "/" not in group}
    return sorted([*files, *layers], key=lambda layer: layer.rank), chosen


def _take_choices(values: dict[str, Any], config_dir: Path | None) -> dict[str, str]:
    """Move the choices of files out of `values`, and spell out the choices of classes."""
    chosen = {}
    if config_dir and (config_dir / "env" / f"{values.get('env')}.yaml").is_file():
        chosen["env"] = str(values.pop("env"))
    for group in values.keys() & set(GROUPS):
        name, known = str(values.pop(group)), choices(group, config_dir)
        if name in known:
            chosen[group] = name
        elif group == "agent" or (group in CLASS_KEYS and ":" in name):
            values[CLASS_KEYS[group]] = name
        elif not known:
            raise UsageError(f"There is no {group}/{name}.yaml in {config_dir}. Pass --config-dir.")
        else:
            hint = f"{suggest(name, known)} The choices are {', '.join(known)}".strip()
            own = ", or a .yaml file of your own" if group == "preset" else ""
            raise UsageError(f"Unknown {group} {name!r}. {hint}{own}.")
    return chosen


def _as_overrides(chosen: Mapping[str, str]) -> dict[str, str]:
    return {"+experiment" if group == "experiment" else group: n for group, n in chosen.items()}


def _ours(chosen: Mapping[str, str]) -> dict[str, str]:
    return {group: name for group, name in chosen.items() if name in choices(group)}


def _default_preset(env: Environment, agent: str | None) -> str:
    if agent is None:
        return env.default_preset
    from dqn_cli.agents.base import Agent
    from dqn_cli.assembly import find_class

    cls = find_class(Agent, agent)
    return cls.default_preset or ("td3" if cls.continuous else "fast")


def _without_unused(layer: Layer, env: Environment) -> Layer:
    unused: tuple[str, ...] = ()
    if env.kind != "atari" and layer.rank <= Rank.OURS_WHEN:
        unused = ATARI_ONLY
    values = {k: v for k, v in layer.values.items() if not k.startswith(unused)}
    return layer._replace(values={k: v for k, v in values.items() if k not in ("env", LABEL)})


def _from_files(typed: dict[str, Any], trusted: bool) -> list[Layer]:
    """Take the keys that name files out of `typed`, and return those files."""
    layers = []
    if path := as_path(typed.pop("config", None)):
        layers.append(read_file(path, trusted))
    if is_file(typed.get("preset")):
        own = read_file(path := Path(typed.pop("preset")).expanduser(), trusted)
        layers.append(own._replace(values={LABEL: path.stem} | own.values))
    elif (
        layers
        and "preset" in typed
        and layers[0].values.get(LABEL, typed["preset"]) != typed["preset"]
    ):
        raise UsageError(f"config= sets every value, so preset={typed['preset']} cannot apply.")
    keys = {key for values in (typed, *(layer.values for layer in layers)) for key in values}
    if typed.get("init") and not keys & {"env", "env.id"}:
        path = Path(typed["init"])  # With no environment named, the old run gives the settings.
        old = read_checkpoint(path, header_only=True).config
        trust.require(old, path, trusted)
        kept = {"env": {key: value for key, value in old["env"].items() if value is not None}}
        if not keys & {"preset", LABEL}:
            kept |= {"network": old.get("network", {}), "agent": {"name": old["agent"]["name"]}}
            kept |= _ours({"preset": old["preset"]})  # type: ignore[arg-type]
        layers.insert(0, layer_of(str(path), Rank.INIT, kept)._replace(recorded=True))
    return layers


def is_file(preset: Any) -> bool:
    return str(preset).lower().endswith((".yaml", ".yml"))

"""The user's own YAML: a preset of theirs, a folder of groups, or the config.yaml of a run."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from omegaconf._utils import get_yaml_loader

from dqn_cli.envs.settings import GymSettings
from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import CONF, GROUPS, choices
from dqn_cli.experiments.compose import COMMAND_LINE, Layer, Rank, layer_of, values_of
from dqn_cli.experiments.overrides import as_path
from dqn_cli.records import trust
from dqn_cli.records.checkpoint import read_checkpoint
from dqn_cli.records.migrations import is_whole_config, upgrade_config
from dqn_cli.records.run_folder import CHECKPOINTS, CONFIG, STATE, SUMMARY
from dqn_cli.records.yaml_files import read_yaml
from dqn_cli.settings import as_json, check, updated
from dqn_cli.training.settings import TrainConfig

SECTIONS = {"env", "agent", "schedule", "checkpoint", "eval", "log"}  # A run's config has them all.
LABEL = "preset_label"  # What the run calls its preset, where that is none of ours.


def named_files(typed: Mapping[str, Any], trusted: bool) -> list[Layer]:
    """Return what `init=`, `config=` and `preset=FILE` bring, and last the command line itself."""
    typed, layers = dict(typed), []
    if name := typed.pop("config_name", None):
        path = Path(config_dir_of(typed) or "conf", f"{name.removesuffix('.yaml')}.yaml")
        if path.stem != "train" or (path.exists() and not path.parent.samefile(CONF)):
            layers += _read_file(path, trusted)
    if config := as_path(typed.pop("config", None)):
        layers += _read_file(config, trusted)
    preset = typed.get("preset")
    if is_file(preset):
        path = Path(typed.pop("preset")).expanduser()
        layers += [Layer(str(path), Rank.USERS, {LABEL: path.stem}), *_read_file(path, trusted)]
    elif preset and any(layer.recorded for layer in layers):
        if values_of(layers).get(LABEL, preset) != preset:
            raise UsageError(f"config= sets every value, so preset={preset} cannot apply.")
        typed.pop("preset")
    elif preset:
        layers = [layer.without(LABEL) for layer in layers]
    layers.append(Layer(COMMAND_LINE, Rank.TYPED, typed).without("config_dir"))
    return layers


def is_file(preset: Any) -> bool:
    return str(preset).lower().endswith((".yaml", ".yml"))


def inherited(checkpoint: Path, with_network: bool, trusted: bool) -> Layer:
    """Return what a new run takes from the one that its weights come from."""
    old = TrainConfig.from_json(read_checkpoint(checkpoint, header_only=True).config).to_json()
    trust.require(old, checkpoint, trusted)
    kept = {"env": {key: value for key, value in old["env"].items() if value is not None}}
    if with_network:
        kept |= {"network": old.get("network", {}), "agent": {"name": old["agent"]["name"]}}
        kept |= {"preset": old["preset"]} if old["preset"] in choices("preset") else {}
    return layer_of(str(checkpoint), Rank.INIT, kept)._replace(recorded=True)


def config_dir_of(typed: Mapping[str, Any]) -> Path | None:
    """./conf may be a stranger's, so it is searched only for a file that the command names."""
    folder = as_path(typed.get("config_dir"))
    if folder and not folder.is_dir():
        raise UsageError(f"--config-dir {folder} is not a folder.")
    if not folder and typed.keys() & {"experiment", "config_name"} and Path("conf").is_dir():
        folder = Path("conf")
    return folder


def check_config_dir(folder: Path) -> None:
    """Hydra would read aliases with no bound, and pass over a file with the name of one of ours."""
    for path in (path for group in ("env", *GROUPS) for path in (folder / group).rglob("*.yaml")):
        read_yaml(path)
        ours = CONF / path.relative_to(folder)
        if ours.exists() and ours.read_bytes() != path.read_bytes():
            raise UsageError(
                f"{path} has the name of one of dqn's own files. Rename it. To build on dqn's, "
                f"start it with `defaults: [{path.stem}]`."
            )


def _read_file(path: Path, trusted: bool, within: tuple[Path, ...] = ()) -> list[Layer]:
    """Return a file that stands on its own, after any beside it that it includes."""
    in_named_folder, path = path.is_dir(), path / CONFIG if path.is_dir() else path
    data = read_yaml(path, get_yaml_loader())  # This one reads 1e-4 as a number.
    recorded = is_whole_config(data)
    data = upgrade_config(data) if recorded else data
    data.pop("format_version", None)
    # In a run's config, or beside a list of defaults, this is only a name.
    name = data.pop("preset", None) if "defaults" in data or recorded else None
    chosen = {LABEL: name} | ({"preset": name} if name in choices("preset") else {}) if name else {}
    included = []
    for group, choice in _defaults(data.pop("defaults", None) or []):
        beside = path.with_name(f"{Path(str(choice)).stem}.yaml")
        if group:
            chosen[group] = choice
        elif beside.is_file() and beside not in (*within, path) and not recorded:
            included += _read_file(beside, trusted, (*within, path))
        elif choice != "train":
            chosen["preset"] = beside.stem
    layer = layer_of(str(path), Rank.USERS, data)._replace(recorded=recorded)
    # An empty section, or `atari: null`, sets nothing.
    sections = {*SECTIONS, *GROUPS, "env.atari", "schedule.epsilon"}
    values = chosen | {k: v for k, v in layer.values.items() if v is not None or k not in sections}
    in_run = any(path.with_name(name).exists() for name in (SUMMARY, CHECKPOINTS, STATE))
    if data.keys() >= SECTIONS or in_named_folder or (in_run and path.name == CONFIG):
        if layer.when or included:
            raise UsageError(
                f"{path} is taken for a run's config, which has no `when` and includes no file. "
                "Move it to conf/experiment/, and choose it with +experiment=NAME."
            )
        trust.require(_as_config(values), path, trusted)  # It may be a stranger's.
    return [*included, layer._replace(values=values)]


def _as_config(values: dict[str, Any]) -> dict[str, Any]:
    """Nest the values of a file that may lack any key, as far as trust reads them."""
    short = {"env": "env.id"} | {group: f"{group}.name" for group in GROUPS}
    values = as_json(values)  # As they will be read: YAML's bytes become text.
    named = {short[key]: values[key] for key in short if re.search(r":|\$\{", str(values.get(key)))}
    config = updated({"env": {"id": ""}}, {k: v for k, v in values.items() if "." in k} | named)
    env = {key: config["env"][key] for key in config["env"].keys() & {"id", "kwargs", "wrappers"}}
    return config | {"env": vars(check(GymSettings, env, section="env"))}


def _defaults(defaults: Any) -> Iterator[tuple[str, Any]]:
    """Read `- rainbow` and `- override /network: mlp` in a file outside Hydra's search path."""
    for entry in defaults if isinstance(defaults, list) else [defaults]:
        if isinstance(entry, dict):
            for group, name in entry.items():
                if name is not None:
                    yield str(group).removeprefix("override ").strip("/ "), name
        elif entry != "_self_":
            yield "", entry

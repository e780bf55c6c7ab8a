"""The user's own YAML: a preset of theirs, or the config.yaml of a run to repeat."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from omegaconf._utils import get_yaml_loader

from dqn_cli.envs.settings import GymSettings
from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import choices
from dqn_cli.experiments.compose import check, updated
from dqn_cli.experiments.overrides import check_key
from dqn_cli.records import trust
from dqn_cli.records.migrations import upgrade_config
from dqn_cli.records.run_folder import CHECKPOINTS, CONFIG, STATE, SUMMARY
from dqn_cli.records.yaml_files import read_yaml
from dqn_cli.training.settings import TrainConfig

SECTIONS = {"env", "network", "agent", "schedule", "optimizer", "replay", "eval"}
LABEL = "preset_label"  # What the run calls its preset, where that is none of ours.
OVERRIDES = "overrides"


def read_settings(path: Path, keys: Collection[str], trusted: bool) -> dict[str, Any]:
    """Return a file's values by their keys, and as `overrides` the keys that its author set.

    A run's config may be a stranger's, so the code that it names must be trusted.
    """
    in_named_folder, path = path.is_dir(), path / CONFIG if path.is_dir() else path
    data = read_yaml(path, get_yaml_loader())  # This one reads 1e-4 as a number.
    whole = data.keys() >= SECTIONS
    if whole:
        data = upgrade_config(data)
        # It lacks the keys that are newer than it, which our tuning must not turn on.
        with suppress(UsageError):
            data = check(TrainConfig, data).to_json()
    data.pop("format_version", None)
    overrides = data.pop(OVERRIDES, [])
    chosen = dict(_choices(data.get("defaults") or []))
    # In a file that stands on its own, this is a name. Elsewhere it is the preset to start from.
    if ("defaults" in data or whole) and "preset" in data:
        name = data.pop("preset")
        chosen = ({"preset": name} if name in choices("preset") else {}) | chosen | {LABEL: name}
    data.pop("defaults", None)
    try:
        values = chosen | dict(dotted(data, keys))
    except UsageError as error:
        raise UsageError(f"In {path}: {error}") from error
    in_run = any(path.with_name(name).exists() for name in (SUMMARY, CHECKPOINTS, STATE))
    if whole or in_named_folder or (in_run and path.name == CONFIG):
        trust.require(_named_code(values), path, trusted)
    return values | {OVERRIDES: overrides if whole else list(values)}


def _named_code(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parts of a config that can name code, from a file that may lack any of them."""
    blank = {"env": {"id": str(values.get("env", ""))}, "network": {"module": None, "kwargs": {}}}
    config = updated(blank, {k: v for k, v in values.items() if k.startswith(("env.", "network."))})
    env = {key: config["env"][key] for key in config["env"].keys() & {"id", "kwargs", "wrappers"}}
    if ":" in str(values.get("env")):
        env["id"] = values["env"]
    return config | {"env": vars(check(GymSettings, env, section="env"))}


def dotted(
    data: Mapping[str, Any], keys: Collection[str], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for name, value in data.items():
        key = f"{prefix}{name}"
        is_section = any(known.startswith(f"{key}.") for known in keys)
        if is_section and isinstance(value, dict):
            yield from dotted(value, keys, f"{key}.")
        elif not (is_section and value is None):  # An empty section, or `atari: null`.
            check_key(key, keys)
            yield key, value


def _choices(defaults: Any) -> Iterator[tuple[str, Any]]:
    """Read a defaults list as our own presets have: `- rainbow`, or `- override /network: mlp`."""
    for entry in defaults if isinstance(defaults, list) else [defaults]:
        if isinstance(entry, dict):
            for group, name in entry.items():
                yield str(group).removeprefix("override ").strip("/ "), name
        elif entry != "_self_":
            yield "preset", Path(str(entry)).stem

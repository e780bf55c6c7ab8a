"""The user's own YAML: a preset of theirs, or the config.yaml of a run to repeat."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import choices
from dqn_cli.experiments.compose import check
from dqn_cli.experiments.overrides import check_key
from dqn_cli.records.migrations import upgrade_config
from dqn_cli.training.settings import TrainConfig

SECTIONS = {"env", "network", "agent", "schedule", "optimizer", "replay", "eval"}
LABEL = "preset_label"  # What the run calls its preset, where that is none of ours.


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:  # As bytes, YAML's own rules decide the encoding.
            data: Any = OmegaConf.to_container(OmegaConf.load(file))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise UsageError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(data, dict):
        raise UsageError(f"{path} must hold settings, as `agent: {{gamma: 0.9}}` does.")
    return data


def read_settings(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """Return a file's values by the keys that the command line has for them."""
    data = read_yaml(path)
    # A whole config lacks the keys that are newer than it, which our tuning must not turn on.
    with suppress(UsageError):
        data = check(TrainConfig, upgrade_config(data)).to_json()
    chosen = dict(_choices(data.get("defaults") or []))
    # In a file that stands on its own, this is a name. Elsewhere it is the preset to start from.
    if ("defaults" in data or data.keys() >= SECTIONS) and "preset" in data:
        name = data.pop("preset")
        chosen = ({"preset": name} if name in choices("preset") else {}) | chosen | {LABEL: name}
    data.pop("defaults", None)
    try:
        return chosen | dict(dotted(data, keys))
    except UsageError as error:
        raise UsageError(f"In {path}: {error}") from error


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

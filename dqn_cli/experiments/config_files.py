"""The user's own YAML: a preset of theirs, a folder of groups, or the config.yaml of a run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from omegaconf._utils import get_yaml_loader

from dqn_cli.envs.settings import GymSettings
from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import GROUPS, choices
from dqn_cli.experiments.compose import Layer, Rank, layer_of
from dqn_cli.records import trust
from dqn_cli.records.migrations import upgrade_config
from dqn_cli.records.run_folder import CHECKPOINTS, CONFIG, STATE, SUMMARY
from dqn_cli.records.yaml_files import read_yaml
from dqn_cli.settings import check, updated

SECTIONS = {"env", "agent", "schedule", "checkpoint", "eval", "log"}  # A run's config has them all.
LABEL = "preset_label"  # What the run calls its preset, where that is none of ours.


def read_file(path: Path, trusted: bool) -> Layer:
    """A run's config may be a stranger's, so the code that it names must be trusted."""
    in_named_folder, path = path.is_dir(), path / CONFIG if path.is_dir() else path
    data = read_yaml(path, get_yaml_loader())  # This one reads 1e-4 as a number.
    recorded = data.keys() >= SECTIONS
    data = upgrade_config(data) if recorded else data
    data.pop("format_version", None)
    chosen = dict(_choices(data.get("defaults") or []))
    # In a file that stands on its own, this is a name. Elsewhere it is the preset to start from.
    if ("defaults" in data or recorded) and "preset" in data:
        name = data.pop("preset")
        chosen = ({"preset": name} if name in choices("preset") else {}) | chosen | {LABEL: name}
    data.pop("defaults", None)
    layer = layer_of(str(path), Rank.USERS_FILE, data)
    # An empty section, or `atari: null`, sets nothing.
    sections = {*SECTIONS, *GROUPS, "env.atari", "schedule.epsilon"}
    values = chosen | {k: v for k, v in layer.values.items() if v is not None or k not in sections}
    in_run = any(path.with_name(name).exists() for name in (SUMMARY, CHECKPOINTS, STATE))
    if recorded or in_named_folder or (in_run and path.name == CONFIG):
        if layer.when:
            raise UsageError(f"{path} is a run's config, which has no `when`. Copy it elsewhere.")
        trust.require(_as_config(values), path, trusted)
    return layer._replace(values=values, recorded=recorded)


def check_config_dir(folder: Path) -> Path:
    """Hydra would read these files with no bound on their aliases."""
    if not folder.is_dir():
        raise UsageError(f"--config-dir {folder} is not a folder.")
    for group in ("env", *GROUPS):
        for path in (folder / group).rglob("*.yaml"):
            read_yaml(path)
    return folder.resolve()


def _as_config(values: dict[str, Any]) -> dict[str, Any]:
    """Nest the values of a file that may lack any key, as far as trust reads them."""
    short = {"env": "env.id"} | {group: f"{group}.name" for group in GROUPS}
    named = {short[key]: values[key] for key in short if ":" in str(values.get(key))}
    config = updated({"env": {"id": ""}}, {k: v for k, v in values.items() if "." in k} | named)
    env = {key: config["env"][key] for key in config["env"].keys() & {"id", "kwargs", "wrappers"}}
    return config | {"env": vars(check(GymSettings, env, section="env"))}


def _choices(defaults: Any) -> Iterator[tuple[str, Any]]:
    """Read `- rainbow` and `- override /network: mlp` in a file outside Hydra's search path."""
    for entry in defaults if isinstance(defaults, list) else [defaults]:
        if isinstance(entry, dict):
            for group, name in entry.items():
                yield str(group).removeprefix("override ").strip("/ "), name
        elif entry != "_self_":
            yield "preset", Path(str(entry)).stem

"""Let Hydra find a config's files, and merge their values while remembering where each is from."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf

from dqn_cli.errors import UsageError
from dqn_cli.experiments.interpolation import check_references, own_hydra, resolve
from dqn_cli.experiments.overrides import OPEN_KEYS
from dqn_cli.settings import is_within, updated

WHEN = "when"
# What goes to the user's own code is text as it stands, whatever it holds.
LITERAL_KEYS = (*OPEN_KEYS, "env.id", "env.wrappers", "network.module", "preset", "init", "demos")


class Rank(IntEnum):
    """A higher one wins."""

    OURS = 0
    OURS_WHEN = 1  # The `when` sections of our files.
    INIT = 2  # What `init=` takes from the old run.
    CHOSEN_IN_FILE = 3  # As `override /network: mlp` in the user's file.
    USERS_FILE = 4
    CHOSEN = 5  # As `network=mlp` on the command line.
    TYPED = 6


class Layer(NamedTuple):
    source: str
    rank: Rank
    values: dict[str, Any]  # By dotted key.
    when: Mapping[str, Any] = {}
    recorded: bool = False  # From a run's config, which holds more than anyone chose.


def layer_of(source: str, rank: Rank, data: Mapping[str, Any]) -> Layer:
    values = dict(_dotted({key: value for key, value in data.items() if key != WHEN}))
    return Layer(source, rank, values, data.get(WHEN) or {})


def _dotted(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in data.items():
        if isinstance(value, Mapping) and not f"{prefix}{name}".startswith(OPEN_KEYS):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def read_files(
    root: str, choices: Mapping[str, str], config_dir: Path | None = None
) -> tuple[list[Layer], dict[str, Any]]:
    """Return the files that the defaults lists lead to, and each group's choice at the end."""
    overrides = [f"{group}={choice}" for group, choice in choices.items()]
    layers = []
    try:
        with own_hydra(config_dir) as loader:
            defaults = loader.compute_defaults_list(root, overrides, RunMode.RUN)
            for default in defaults.defaults:
                if not default.config_path.startswith("hydra/"):
                    file = loader.repository.load_config(default.config_path)
                    layers.append(_file_layer(file, default.package, default.config_path))
    except HydraException as error:
        raise UsageError(f"Could not compose the config: {str(error).splitlines()[0]}") from error
    return layers, dict(defaults.overrides.known_choices)


def _file_layer(file: Any, package: str, name: str) -> Layer:
    data: Any = OmegaConf.to_container(file.config)
    data.pop("defaults", None)
    data = updated({}, {package: data}) if package else data
    name = f"{name.removesuffix('.yaml')}.yaml"
    if file.provider != "main":
        return layer_of(f"{file.path.removeprefix('file://')}/{name}", Rank.USERS_FILE, data)
    is_choice = name.startswith(("network/", "optimizer/", "replay/", "exploration/"))
    return layer_of(name, Rank.CHOSEN_IN_FILE if is_choice else Rank.OURS, data)


def in_order(layers: Sequence[Layer], names: Collection[str] = ()) -> list[Layer]:
    """Sort layers from weak to strong, and add the `when` sections that apply."""
    layers = sorted(layers, key=lambda layer: layer.rank)
    values = {key: value for layer in layers for key, value in layer.values.items()}
    true = {"always", *names, *(f"{key}={value}".lower() for key, value in values.items())}

    def with_sections(layer: Layer) -> Iterator[Layer]:
        yield layer
        for condition, data in layer.when.items():
            if condition in true:
                rank = max(layer.rank, Rank.OURS_WHEN)
                yield from with_sections(layer_of(f"{layer.source}, {condition}", rank, data or {}))

    return sorted((each for layer in layers for each in with_sections(layer)), key=lambda x: x.rank)


def merge(layers: Sequence[Layer]) -> dict[str, Any]:
    """Return the nested config, with each `${...}` resolved."""
    plain: dict[str, Any] = {}
    literal: dict[str, Any] = {}
    for layer in layers:
        kept = {k: v for k, v in layer.values.items() if k.startswith(LITERAL_KEYS)}
        plain |= {key: value for key, value in layer.values.items() if key not in kept}
        literal = updated(literal, kept)
    check_references(plain)
    return updated(resolve(updated({}, plain)), dict(_dotted(literal)))


def source_of(key: str, layers: Sequence[Layer]) -> str | None:
    """Name the strongest layer that sets a key, with the formula that it uses, if any."""
    for layer in reversed(layers):
        for own, value in layer.values.items():
            if is_within(own, key) or is_within(key, own):
                is_formula = str(value).startswith("${") and not own.startswith(LITERAL_KEYS)
                return f"{layer.source}: {value}" if is_formula else layer.source
    return None


def compose(root: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the config of a command that has one file, with these values set."""
    return merge([*read_files(root, {})[0], Layer("the command line", Rank.TYPED, dict(values))])


def parse_value(key: str, text: str) -> Any:
    """Read a value in Hydra's grammar. An argument for the user's code may also be any text."""
    may_be_text = key.startswith(tuple(f"{open_key}." for open_key in OPEN_KEYS))
    may_be_text &= not text.startswith(("[", "{"))
    try:
        (override,) = OverridesParser.create().parse_overrides([f"value={text}"])
    except HydraException as error:
        if may_be_text:
            return os.path.expanduser(text)
        raise UsageError(
            f"Could not read the value in {key}={text}. Write a list as [1,2], and put text "
            f"with special characters in inner quotes: \"{key}='...'\"."
        ) from error
    if not override.is_sweep_override():
        return override.value()
    if may_be_text and re.search(r"[/\\]|\.[a-zA-Z]", text):  # A path with a comma in it.
        return text
    raise UsageError(
        f"{key}={text} has several values, and a command takes one. Write a list as "
        f"{key}=[1,2], and a large number as 1e6 or 1_000_000."
    )

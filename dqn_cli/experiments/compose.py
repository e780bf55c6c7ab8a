"""Compose YAML files and overrides with Hydra, and check the result against the settings."""

import copy
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import hydra
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import TypeAdapter, ValidationError

from dqn_cli.errors import UsageError, suggest
from dqn_cli.experiments.catalogue import CONF
from dqn_cli.experiments.interpolation import check_references, own_hydra, resolve
from dqn_cli.experiments.overrides import OPEN_KEYS, leaf_types
from dqn_cli.settings import flatten_config

T = TypeVar("T")

EXPLORATION = "exploration"
LATE_GROUPS = ("network", "optimizer", "replay", EXPLORATION)
LITERAL_KEYS = (
    *OPEN_KEYS,
    "env.id",
    "env.wrappers",
    "network.module",
    "preset",
    "init",
    "demos",
    "overrides",
)


def compose(root: str, groups: Mapping[str, str], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the root file's config as plain data, with these groups chosen and values set."""
    overrides = [f"{group}={choice}" for group, choice in groups.items() if group != EXPLORATION]
    try:
        with own_hydra():
            config: Any = OmegaConf.to_container(hydra.compose(root, overrides))
        # A preset's way to explore must overrule an environment's ε, so it cannot be Hydra's group.
        if preferred := config.pop(EXPLORATION, None):
            if preferred == "noisy" and values.get("network.noisy") is False:
                preferred = "epsilon"  # Without its noise, the preset must still explore.
            config = updated(
                config, group_values({EXPLORATION: groups.get(EXPLORATION, preferred)})
            )
        # What goes to the user's own code is text as it stands, whatever it holds.
        literal = {key: value for key, value in values.items() if key.startswith(LITERAL_KEYS)}
        others = {key: value for key, value in values.items() if key not in literal}
        check_references(others)
        config = updated(config, others)
        resolved = resolve(config)
    except (HydraException, OmegaConfBaseException) as error:
        raise UsageError(f"Could not compose the config: {str(error).splitlines()[0]}") from error
    return updated(resolved, literal)


def group_values(groups: Mapping[str, str]) -> dict[str, Any]:
    """Return what chosen files set. Hydra puts them early, where a preset would overrule them."""
    values: dict[str, Any] = {}
    for group in LATE_GROUPS:
        if group in groups:
            text = (CONF / group / f"{groups[group]}.yaml").read_text(encoding="utf-8")
            prefix = "" if text.startswith("# @package _global_") else f"{group}."
            values |= flatten_config(yaml.safe_load(text) or {}, prefix)
    return values


def updated(config: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy with values set by their dotted keys. Named arguments add to those there."""
    result = copy.deepcopy(dict(config))
    for key, value in values.items():
        *sections, name = key.split(".")
        section = result
        for part in sections:
            if not isinstance(section.get(part), dict):
                section[part] = {}
            section = section[part]
        merge = isinstance(value, dict) and isinstance(section.get(name), dict)
        section[name] = section[name] | value if merge else copy.deepcopy(value)
    return result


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


def converted(settings: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Give "2000" and "false" their keys' types, so that what derives from them sees those."""
    types, result = dict(leaf_types(settings)), dict(values)
    for key, value in values.items():
        if key in types and isinstance(value, str):
            with suppress(ValidationError):  # An interpolation, or a mistake that `check` reports.
                result[key] = TypeAdapter(types[key]).validate_python(value)
    return result


def check(settings: type[T], data: Mapping[str, Any], section: str = "") -> T:
    """Build the settings, or describe the first thing that is wrong with the data."""
    try:
        return TypeAdapter(settings).validate_python(data)
    except ValidationError as error:
        problem = error.errors()[0]
    context = problem.get("ctx", {})
    if isinstance(context.get("error"), UsageError):
        raise context["error"]
    key = ".".join(part for part in (section, *problem["loc"]) if part and isinstance(part, str))
    if problem["type"] == "missing":
        raise UsageError(f"The config has no {key}. It has been cut short or edited.")
    value, reason = problem["input"], re.sub(r"^(Input|Value error,) ", "it ", problem["msg"])
    reason = reason.replace("valid tuple", "list, such as [64,64]")
    hint = suggest(str(value), re.findall(r"'(\w+)'", context.get("expected", "")))
    raise UsageError(f"{key}={value} is not valid: {reason}. {hint}".strip())

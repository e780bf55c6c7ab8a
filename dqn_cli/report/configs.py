"""A run's settings as a report compares them, whichever release wrote them."""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

from dqn_cli.records.sweep_definition import swept_keys
from dqn_cli.training.settings import TrainConfig

NOT_SETTINGS = ("overrides", "format_version")


def dotted_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    whole = _with_defaults(config, TrainConfig)
    return dict(_flatten({key: whole[key] for key in whole if key not in NOT_SETTINGS}))


def typed_keys(folder: Path, config: Mapping[str, Any], settings: Mapping[str, Any]) -> set[str]:
    """Return the settings that the user chose. A word such as `optimizer=` names a file of them."""
    overrides = config.get("overrides")
    typed = set(map(str, overrides if isinstance(overrides, list) else [])) or swept_keys(folder)
    mappings = tuple(f"{key}." for key in typed if "." in key)
    return {key for key in settings if key in typed or key.startswith(mappings)}


def _with_defaults(config: Mapping[str, Any], cls: Any) -> dict[str, Any]:
    """Fill in the keys that are newer than the run. Validating it would refuse too much."""
    filled = dict(config)
    for field in fields(cls):
        if field.name not in filled and field.default is not MISSING:
            filled[field.name] = field.default
        section = next(filter(is_dataclass, (field.type, *get_args(field.type))), None)
        if section and field.name not in filled and field.default_factory is not MISSING:
            filled[field.name] = {}
        if section and isinstance(filled.get(field.name), Mapping):
            filled[field.name] = _with_defaults(filled[field.name], section)
    return filled


def _flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value

"""A run's settings as a report compares them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dqn_cli.records.sweep_definition import swept_keys

NOT_SETTINGS = ("overrides", "format_version")


def dotted_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    return dict(_flatten({key: config[key] for key in config if key not in NOT_SETTINGS}))


def typed_keys(folder: Path, config: Mapping[str, Any], settings: Mapping[str, Any]) -> set[str]:
    """Return the settings that the user chose. A word such as `optimizer=` names a file of them."""
    overrides = config.get("overrides")
    typed = set(map(str, overrides if isinstance(overrides, list) else [])) or swept_keys(folder)
    mappings = tuple(f"{key}." for key in typed if "." in key)
    return {key for key in settings if key in typed or key.startswith(mappings)}


def _flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value

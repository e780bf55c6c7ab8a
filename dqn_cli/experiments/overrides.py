"""The user's `key=value` words: checking their keys, and keeping paths out of Hydra's grammar."""

import dataclasses
import os
import typing
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from dqn_cli.errors import UsageError, suggest
from dqn_cli.experiments.interpolation import resolve_path
from dqn_cli.settings import is_within

OPEN_KEYS = ("env.kwargs", "network.kwargs")  # Any key may follow these.
NICKNAMES = {
    "lr": "learning_rate",
    "steps": "total_steps",
    "output": "out",
    "beta2": "square_decay",
}


def split_overrides(words: Sequence[str], keys: Collection[str]) -> dict[str, str]:
    """Return each key with its last value, as text. A leading + is allowed, and changes nothing."""
    overrides = {}
    for word in words:
        key, equals, value = word.partition("=")
        key = key.lstrip("+")
        if not equals and not key.startswith("~"):
            hint = suggest(key.lstrip("-"), keys, "Add --help to see examples.")
            raise UsageError(f"Expected key=value, got {word!r}. {hint.replace('?', '=...?')}")
        check_key(key, keys)
        if not value:
            raise UsageError(f"{key}= has no value. Write it as {key}=VALUE, with no spaces.")
        overrides[key] = value
    return overrides


def is_key(key: str, keys: Collection[str]) -> bool:
    return key in keys or any(is_within(key, k) for k in OPEN_KEYS if k in keys)


def check_key(key: str, keys: Collection[str]) -> None:
    if is_key(key, keys):
        return
    if key.startswith(("hydra.", "hydra/")):
        raise UsageError(
            f"{key} is one of Hydra's own settings, and has no effect here. Leave it out. dqn "
            "train takes hydra.run.dir, and with -m hydra.sweep.dir and, on the command line, "
            "hydra/launcher and hydra.launcher.*."
        )
    if key.startswith("~"):
        raise UsageError(f"{key} cannot be deleted. Give it another value, such as null.")
    if named := keys_named(key, keys):
        raise UsageError(f"Unknown key {key!r}. Did you mean {' or '.join(named[:4])}?")
    raise UsageError(f"Unknown key {key!r}. {suggest(key, keys, 'Add --help to see the keys.')}")


def keys_named(wrong: str, keys: Collection[str]) -> list[str]:
    """Find the keys with the same name in them, since people leave out or misplace the section."""
    name = wrong.lstrip("-").replace("-", "_").rpartition(".")[2]
    return [key for key in keys if NICKNAMES.get(name, name) in key.split(".")[-2:]]


def unquote(text: str) -> str:
    """Take text as typed, less the inner quotes that Hydra's users put around paths."""
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else text


def as_path(text: str | None, config: Mapping[str, Any] | None = None) -> Path | None:
    """A path that exists is taken as typed. Any other may refer to the keys of `config`."""
    if text is None or text == "null":
        return None
    path = os.path.expanduser(unquote(str(text)))
    return Path(path if os.path.exists(path) else resolve_path(path, config or {}))


def leaf_keys(settings: Any, prefix: str = "") -> list[str]:
    return list(leaf_types(settings, prefix))


def leaf_types(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Return the type of each dotted key of a settings class."""
    found: dict[str, Any] = {}
    for field in dataclasses.fields(settings):
        types = [t for t in (field.type, *typing.get_args(field.type)) if isinstance(t, type)]
        section, key = next(filter(dataclasses.is_dataclass, types), None), prefix + field.name
        found |= leaf_types(section, f"{key}.") if section else {key: field.type}
    return found

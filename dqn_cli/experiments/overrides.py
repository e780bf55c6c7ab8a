"""The user's `key=value` words: checking their keys, and keeping paths out of Hydra's grammar."""

import dataclasses
import os
import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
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
        if not equals:
            hint = suggest(key.lstrip("-"), keys, "Add --help to see examples.")
            raise UsageError(f"Expected key=value, got {word!r}. {hint.replace('?', '=...?')}")
        check_key(key, keys)
        if not value:
            raise UsageError(f"{key}= has no value. Write it as {key}=VALUE, with no spaces.")
        overrides[key] = value
    return overrides


def check_key(key: str, keys: Collection[str]) -> None:
    if key not in keys and not any(is_within(key, k) for k in OPEN_KEYS if k in keys):
        raise UsageError(f"Unknown key {key!r}. {_nearest_key(key, keys)}")


def _nearest_key(key: str, keys: Collection[str]) -> str:
    """Prefer a key that has the same name in it, since people leave out or misplace the section."""
    name = key.lstrip("-").replace("-", "_").rpartition(".")[2]
    name = NICKNAMES.get(name, name)
    matches = [candidate for candidate in keys if name in candidate.split(".")[-2:]]
    if matches:
        return f"Did you mean {' or '.join(matches[:4])}?"
    return suggest(key, keys, "Add --help to see the keys.")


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


def leaf_keys(settings: Any, prefix: str = "") -> Iterator[str]:
    """List the dotted keys of a settings class."""
    for field in dataclasses.fields(settings):
        types = [t for t in (field.type, *typing.get_args(field.type)) if isinstance(t, type)]
        section = next(filter(dataclasses.is_dataclass, types), None)
        if section:
            yield from leaf_keys(section, f"{prefix}{field.name}.")
        else:
            yield f"{prefix}{field.name}"

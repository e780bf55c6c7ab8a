"""Tell one version of the user's own code from another."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from dqn_cli.envs.settings import WRAPPER_KEY
from dqn_cli.errors import UsageError
from dqn_cli.imports import import_module, split_path
from dqn_cli.records.script_code import SCRIPT, describe
from dqn_cli.records.sources import Sources, file_digest

IMPORT_PATH = re.compile(r"([\w.]+|.+\.py):[^\W\d][\w./-]*")
NOT_CODE = ("preset", "init", "demos", "overrides")


class Named(NamedTuple):
    text: str
    imported: bool  # Otherwise it is an argument, which may or may not name code.


def code_digest(config: dict[str, Any]) -> str | None:
    """Return a short hash of the user's code that a run's config names, if it names any.

    Only modules that the run itself imports are imported. Comments, formatting and the place of
    the files do not count. Nor does data, since a file that the code writes differs for each seed.
    """
    sources = Sources()
    for text, imported in named_code(config):
        module, name = split_path(text)
        if imported:
            with suppress(UsageError):  # The part that needs it has the better message.
                _add_object(sources, import_module(module), name)
        elif text.endswith(".py") and os.path.isfile(text):
            sources.parts.add(file_digest(Path(text)))
        elif IMPORT_PATH.fullmatch(text):
            sources.add_module(module)
    env_id = config["env"]["id"].rpartition(":")[2]
    for spec in list(gymnasium.registry.values()):
        if env_id in (spec.id, spec.id.rpartition("-v")[0]):
            _add_registered(sources, spec)
    if not sources.parts:
        return None
    text = "\0".join(sorted(sources.parts))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]


def named_code(config: dict[str, Any]) -> list[Named]:
    """List the config's text that may name code, with no look at the disk."""
    return list(_named({k: v for k, v in config.items() if k not in NOT_CODE}, "", False))


def _named(value: Any, key: str, is_argument: bool) -> Iterator[Named]:
    if isinstance(value, dict):
        for name, inner in value.items():
            beside_target = WRAPPER_KEY in value and name != WRAPPER_KEY
            yield from _named(inner, str(name), is_argument or beside_target or name == "kwargs")
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _named(inner, key, is_argument)
    elif isinstance(value, str):
        if is_argument:
            if value.endswith(".py") or IMPORT_PATH.fullmatch(value):
                yield Named(value, imported=False)
        elif key in ("module", "wrappers", WRAPPER_KEY) or IMPORT_PATH.fullmatch(value):
            yield Named(value, imported=True)


def _add_object(sources: Sources, module: Any, name: str) -> None:
    if module.__name__ == SCRIPT:
        sources.parts.add(describe(getattr(module, name, None), sources))
    else:
        sources.add_named(module.__name__)


def _add_registered(sources: Sources, spec: gymnasium.envs.registration.EnvSpec) -> None:
    """A script may register an id, with arguments of its own, and the config then names no code."""
    own = Sources()
    for entry in spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers):
        if isinstance(entry, str):
            module, _, name = entry.partition(":")
            with suppress(UsageError):
                _add_object(own, import_module(module), name)
        elif getattr(entry, "__module__", SCRIPT) in (SCRIPT, "functools"):
            own.parts.add(describe(entry, own))
        else:
            own.add_named(entry.__module__)
    if own.parts:
        # A path that is built from `__file__` changes with the folder's place.
        arguments = {
            key: os.path.basename(value)
            if isinstance(value, str | Path) and os.path.isabs(value)
            else value
            for key, value in spec.kwargs.items()
        }
        own.parts.add(describe((spec.max_episode_steps, *sorted(arguments.items())), own))
        sources.parts |= own.parts

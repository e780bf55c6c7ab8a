"""Which code this user has chosen to run.

A config can name modules to import. One from someone else must not be able to cause that, so
training leaves a mark in the user's own state folder. The mark says where the run was started,
so that its modules are found from any folder.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from dqn_cli.envs.settings import WRAPPER_KEY
from dqn_cli.errors import UsageError
from dqn_cli.imports import home_of, set_home, split_path
from dqn_cli.records.migrations import earlier_forms
from dqn_cli.settings import flatten_config, lookup

Config = dict[str, Any]  # As in config.yaml.

PARTS = ("agent", "network", "exploration")  # The sections whose keys can name a class.


def remember(config: Config) -> None:
    if names := _named_code(config):
        # With no writable home the run is still good, and opening it needs trust=true.
        with suppress(OSError):
            folder = home_of(split_path(names[0])[0])
            if folder not in _homes(config):
                _mark(config).parent.mkdir(parents=True, exist_ok=True)
                with _mark(config).open("a", encoding="utf-8") as file:
                    print(json.dumps(folder), file=file)


def require(config: Config, source: Path, trusted: bool, network_only: bool = False) -> None:
    """Make a config's code importable, or refuse it unless the user trusts its `source`."""
    names = _named_code(config, network_only)
    if not names:
        return
    homes = next(filter(None, map(_homes, [config, *earlier_forms(config)])), [])
    if not (homes or trusted):
        raise UsageError(
            f"{source} asks to import and run {', '.join(map(repr, names))}, and you did not "
            "train it from this account. Pass trust=true to allow that."
        )
    home = homes[-1] if homes and os.getcwd() not in homes else os.getcwd()
    for name in names:
        set_home(split_path(name)[0], home)


def _named_code(config: Config, network_only: bool = False) -> list[str]:
    env, module = config["env"], lookup(config, "network.module")
    names = [*([module] if module else []), *_named_classes(config)]
    if not network_only:
        names += [env["id"]] if ":" in env["id"] else []
        names += [each if isinstance(each, str) else each[WRAPPER_KEY] for each in env["wrappers"]]
    return names


def _named_classes(config: Config) -> list[str]:
    """A class of the user's can choose further ones by keys of its own, so any key may name one.

    So may a `${...}`, once it is filled in.
    """
    values = flatten_config({name: config.get(name) or {} for name in PARTS})
    others = (
        v for k, v in values.items() if not k.startswith(("network.module", "network.kwargs"))
    )
    return [value for value in others if isinstance(value, str) and re.search(r":|\$\{", value)]


def _homes(config: Config) -> list[str]:
    mark = _mark(config)
    lines = mark.read_text(encoding="utf-8").splitlines() if mark.exists() else []
    return [json.loads(line) for line in lines]


def _mark(config: Config) -> Path:
    """The key covers everything that is passed to the named code."""
    env = {key: config["env"][key] for key in ("id", "kwargs", "wrappers")}
    module = {
        "module": lookup(config, "network.module"),
        "kwargs": lookup(config, "network.kwargs", {}),
    }
    parts = [config.get(name) for name in PARTS] if _named_classes(config) else []
    name = hashlib.sha256(json.dumps([env, module, *parts], sort_keys=True).encode()).hexdigest()
    return platformdirs.user_state_path("dqn") / "trusted" / name

"""Which environments this user has chosen to run.

An id such as `my_module:Maze-v0` makes Gymnasium import `my_module`. A checkpoint from someone
else must not be able to cause that, so training leaves a mark in the user's own state folder.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import platformdirs

from dqn_cli.envs.settings import EnvSettings
from dqn_cli.errors import UsageError


def remember(env: EnvSettings) -> None:
    if _imports_code(env):
        # With no writable home the run is still good, and evaluating it needs trust=true.
        with suppress(OSError):
            _mark(env).parent.mkdir(parents=True, exist_ok=True)
            _mark(env).touch()


def check_trusted(env: EnvSettings, checkpoint: Path) -> None:
    if _imports_code(env) and not _mark(env).exists():
        raise UsageError(
            f"{checkpoint} asks to import the module {env.id.partition(':')[0]!r} for its "
            "environment, which you have not trained on here. Pass trust=true to allow that."
        )


def _imports_code(env: EnvSettings) -> bool:
    return ":" in env.id


def _mark(env: EnvSettings) -> Path:
    name = hashlib.sha256(json.dumps([env.id, env.kwargs], sort_keys=True).encode()).hexdigest()
    return platformdirs.user_state_path("dqn") / "trusted" / name

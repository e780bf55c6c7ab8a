"""Import the code that a config names: environments, wrappers and networks."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from dqn_cli.errors import UsageError, suggest


def import_module(name: str) -> ModuleType:
    """A file can also be named by its path, as `envs/maze.py`."""
    path = Path(name).expanduser()
    if path.suffix == ".py" and str(path.parent.resolve()) not in sys.path:
        sys.path.append(str(path.parent.resolve()))
    try:
        return importlib.import_module(path.stem if path.suffix == ".py" else name)
    except Exception as error:  # Importing runs the user's code.
        hint = ""
        if isinstance(error, ModuleNotFoundError):
            hint = ". Install it, or run dqn in the folder that holds it."
        message = f"Could not import {name}: {type(error).__name__}: {error}{hint}"
        raise UsageError(message) from error


def import_object(path: str) -> Any:
    """Return what `module:name` or `module.name` means."""
    module_name, _, name = path.rpartition(":" if ":" in path else ".")
    if not module_name:
        raise UsageError(f"{path!r} is not an import path. Write it as my_module:{path}.")
    module = import_module(module_name)
    if not hasattr(module, name):
        raise UsageError(f"{module_name} has no {name!r}. {suggest(name, dir(module))}".strip())
    return getattr(module, name)

"""The file that says which sweep a folder holds."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dqn_cli.errors import UsageError
from dqn_cli.records.atomic import write_atomically
from dqn_cli.records.migrations import SWEEP_VERSION, check_version, upgrade_config, upgrade_sweep

OWN = ".sweep"  # In the sweep's folder, beside the jobs' folders.
GRID, SEARCH = f"{OWN}/grid", f"{OWN}/search"


class Definition(NamedTuple):
    axes: dict[str, Any]
    configs: list[dict[str, Any]]  # All of a grid's, or a search's at the ends of its axes.
    code: list[str | None] | None = None  # Each config's digest of the user's code, if it is known.


def write_definition(path: Path, definition: Definition) -> None:
    stored = {"format_version": SWEEP_VERSION} | definition._asdict()
    write_atomically(path, json.dumps(stored).encode())


def read_definition(path: Path) -> Definition:
    """Return it with its configs in today's form."""
    try:
        stored = upgrade_sweep(json.loads(path.read_bytes()))
        check_version(stored["format_version"], SWEEP_VERSION, str(path))
        configs = [upgrade_config(config) for config in stored["configs"]]
        return Definition(dict(stored["axes"]), configs, stored["code"])
    except UsageError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UsageError(
            f"{path} is damaged ({error}). Delete it, and repeat the sweep's first command."
        ) from error


def swept_keys(run: Path) -> set[str]:
    """Return the keys that vary in the sweep that a run is a job of, if it is one."""
    run = run.resolve()
    if not (run.parent / OWN).is_dir():
        return set()
    with suppress(OSError, ValueError, TypeError, KeyError):
        return set(upgrade_sweep(json.loads((run.parent / SEARCH).read_bytes()))["axes"])
    return set(re.findall(r"(?:^|,)([\w.]+)=", run.name))

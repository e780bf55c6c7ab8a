"""The checkpoint format: one safetensors file of float32 weights, with a JSON description."""

import glob
import hashlib
import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from dqn_cli.errors import UsageError, suggest
from dqn_cli.records.atomic import write_atomically
from dqn_cli.records.migrations import check_version, upgrade_config, upgrade_spaces
from dqn_cli.records.run_folder import CHECKPOINTS, SUMMARY, read_summary

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    steps: int
    config: dict[str, Any]  # As in the run's config.yaml.
    spaces: dict[str, Any]
    weights: dict[str, np.ndarray]  # By path, such as "dense_0/kernel".


def checkpoint_path(run: Path, steps: int) -> Path:
    return run / CHECKPOINTS / f"step_{steps:010d}.safetensors"


def list_checkpoints(run: Path) -> list[Path]:
    """Oldest first."""
    return sorted((run / CHECKPOINTS).glob(f"step_{'[0-9]' * 10}.safetensors"))


def thin_out(run: Path, keep: int, spare: Collection[int | None]) -> None:
    """Delete checkpoints from where they are densest, until `keep` are left. 0 keeps all."""
    steps = [int(path.stem.removeprefix("step_")) for path in list_checkpoints(run)]
    while 0 < keep < len(steps):
        around = zip([0, *steps], steps, steps[1:], strict=False)
        gaps = {this: after - before for before, this, after in around if this not in spare}
        if not gaps:
            return
        densest = min(gaps, key=gaps.__getitem__)
        checkpoint_path(run, densest).unlink()
        steps.remove(densest)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    weights = {name: np.asarray(array, order="C") for name, array in checkpoint.weights.items()}
    description = json.dumps(
        {"steps": checkpoint.steps, "config": checkpoint.config, "spaces": checkpoint.spaces}
    )
    metadata = {
        "dqn_format_version": str(FORMAT_VERSION),
        "description": description,
        "sha256": _digest(description, weights),
    }
    write_atomically(path, safetensors.numpy.save(weights, metadata))


def read_checkpoint(path: Path, header_only: bool = False) -> Checkpoint:
    """The header alone comes with no weights, and so with no check of its checksum."""
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get("dqn_format_version"))
            weights = {name: file.get_tensor(name) for name in ([] if header_only else file.keys())}
        description = metadata.get("description", "")
        if not header_only and metadata.get("sha256") != _digest(description, weights):
            raise UsageError(f"{path} is damaged: its checksum does not match. Choose another.")
        steps, config, spaces = itemgetter("steps", "config", "spaces")(json.loads(description))
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError) as error:
        raise UsageError(
            f"{path} is damaged or is not a checkpoint ({error}). Choose another."
        ) from error
    return Checkpoint(steps, upgrade_config(config), upgrade_spaces(spaces), weights)


def _check_version(path: Path, version: str | None) -> None:
    if version is None:
        raise UsageError(f"{path} is not a dqn checkpoint. Pass a folder that dqn train wrote.")
    check_version(version, FORMAT_VERSION, str(path))


def _digest(description: str, weights: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(weights[name].tobytes())
    return digest.hexdigest()


def find_checkpoints(pattern: str) -> list[Path]:
    """Expand what `checkpoint=` takes: anything that `find_checkpoint` does, or a glob of them."""
    pattern = os.path.expanduser(pattern)
    path = Path(pattern)
    folder, name = (path.parent, "best") if path.name == "best" else (path, "")
    # A path that exists is never a pattern, whatever characters it holds.
    if folder.exists() or not glob.has_magic(pattern):
        return [find_checkpoint(path)]
    if folder.parent.exists():
        folder = Path(glob.escape(str(folder.parent))) / folder.name
    matches = sorted(glob.glob(str(folder), recursive=True))
    # A run that has no checkpoint yet must not stop the others from being evaluated.
    matches = [m for m in matches if os.path.isfile(m) or list_checkpoints(_run_at(Path(m)))]
    if not matches:
        raise UsageError(f"No checkpoint matches {pattern}. Try RUN/{CHECKPOINTS}/*.")
    return list(dict.fromkeys(find_checkpoint(Path(match, name)) for match in matches))


def find_checkpoint(location: str | os.PathLike[str]) -> Path:
    """Return the file meant by a checkpoint, `RUN/best`, or a run's folder (its newest)."""
    path = Path(location).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        saved = list_checkpoints(_run_at(path))
        if not saved:
            inner = sorted(summary.parent for summary in path.glob(f"*/{SUMMARY}"))
            hint = f"Did you mean {inner[-1]}?" if inner else "Pass a folder that dqn train wrote."
            raise UsageError(f"{path} holds no checkpoint. {hint}")
        return saved[-1]
    if path.name == "best" and (path.parent / SUMMARY).is_file():
        best = read_summary(path.parent)["best"]
        if best is None:
            raise UsageError(
                f"{path.parent} was not evaluated while it trained (see eval.every_steps), so it "
                f"has no best checkpoint. Pass {path.parent} for its newest."
            )
        return find_checkpoint(checkpoint_path(path.parent, best["steps"]))
    raise UsageError(f"{path} does not exist. {nearest_path(path)}".strip())


def _run_at(folder: Path) -> Path:
    return folder.parent if folder.name == CHECKPOINTS else folder


def nearest_path(path: Path) -> str:
    while not path.parent.exists():
        path = path.parent
    return suggest(str(path), map(str, path.parent.glob("*")))


def run_of(checkpoint: Path) -> Path:
    """Return the folder of the run that a checkpoint belongs to, or the one a lone file is in."""
    return _run_at(checkpoint.parent)

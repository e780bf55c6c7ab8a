"""Trace a dataset from `minari.combine_datasets` to its parts, whose metadata the merge drops."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from minari.dataset.minari_storage import METADATA_FILE_NAME, MinariStorage
from minari.storage.datasets_root_dir import get_dataset_path

from dqn_cli.envs.settings import EnvSettings
from dqn_cli.errors import UsageError
from dqn_cli.records.recordings import DATA, OUR_KEY

Metadata = Mapping[str, Any]


def states_spaces(metadata: Metadata) -> bool:
    """To find a missing space, Minari would create the environment that the data names."""
    return {"observation_space", "action_space"} <= metadata.keys()


def origins(path: Path, folder: Path, metadata: Metadata, env: EnvSettings) -> list[Metadata]:
    """Return the metadata that says where a dataset's episodes were played."""
    ids = metadata.get("combined_datasets")
    if not ids or OUR_KEY in metadata or (metadata.get("env_spec") and not env.atari):
        return [metadata]
    # An id is only a name, which another recording may have too.
    untraced, found = _episode_digests(folder), []
    for part, about in _recordings_near(folder, ids):
        if traced := untraced & _episode_digests(part):
            untraced -= traced
            found.append(about)
    if untraced:
        raise UsageError(
            f"{path} was merged by Minari, which drops the environment's settings, and its parts "
            f"({', '.join(ids)}) were not found as recordings of dqn. Pass the parts' folders "
            "instead, as in demos=[recordings/a,recordings/b]."
        )
    return found


def _recordings_near(folder: Path, ids: list[str]) -> Iterator[tuple[Path, Metadata]]:
    """Look in Minari's own folder, beside the merged dataset, and under the current folder."""
    places = get_dataset_path(), folder.parent.parent, Path()
    patterns = [f"{parents}/{DATA}/{METADATA_FILE_NAME}" for parents in ("*", "*/*")]
    files = {file.resolve() for place in places for each in patterns for file in place.glob(each)}
    for file in sorted(files):
        with suppress(OSError, ValueError, AttributeError):  # It may be another tool's file.
            about = MinariStorage.read_raw_metadata(file.parent)
            if about.get("dataset_id") in ids and OUR_KEY in about and states_spaces(about):
                yield file.parent, about


def _episode_digests(folder: Path) -> set[bytes]:
    storage = MinariStorage.read(folder)
    return {
        _digest((episode["observations"], episode["actions"], episode["rewards"]))
        for episode in storage.get_episodes(range(storage.total_episodes))
    }


def _digest(values: Any) -> bytes:
    if isinstance(values, dict):
        values = tuple(values[key] for key in sorted(values))
    if isinstance(values, tuple):
        return hashlib.sha256(b"".join(map(_digest, values))).digest()
    return hashlib.sha256(np.asarray(values).tobytes()).digest()

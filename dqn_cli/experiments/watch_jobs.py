"""From `dqn watch`'s words to a job whose every setting has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import compose, parse_value
from dqn_cli.experiments.overrides import as_path, leaf_types, split_overrides, unquote
from dqn_cli.records.checkpoint import find_checkpoints, list_checkpoints, run_of
from dqn_cli.records.video import check_video_path
from dqn_cli.settings import check
from dqn_cli.viewer.settings import MAX_PANELS, WatchConfig

KEYS = {"checkpoint": str, "video": str} | leaf_types(WatchConfig)


@dataclass(frozen=True)
class WatchJob:
    config: WatchConfig
    checkpoints: list[Path]  # From left to right.
    video: Path | None


def watch_job(words: Sequence[str]) -> WatchJob:
    texts = split_overrides(words, KEYS)
    if "checkpoint" not in texts:
        raise UsageError("Say what to watch, such as checkpoint=runs/my-run.")
    pattern, video = unquote(texts.pop("checkpoint")), as_path(texts.pop("video", None))
    data = compose("watch", {key: parse_value(key, text) for key, text in texts.items()})
    config, checkpoints = check(WatchConfig, data), find_checkpoints(pattern)
    if video:
        check_video_path(video)
    if config.stages > 1:
        checkpoints = _stages(checkpoints, config.stages)
    if len(checkpoints) > MAX_PANELS:
        raise UsageError(
            f"{pattern} matches {len(checkpoints)} checkpoints, and {MAX_PANELS} fit side by side. "
            "Pass stages=3 for an early, a middle and a late one."
        )
    return WatchJob(config, checkpoints, video)


def _stages(found: list[Path], count: int) -> list[Path]:
    """Spread out over what a glob matched, or over a run as far as the checkpoint named."""
    if len(found) == 1:
        saved = list_checkpoints(run_of(found[0]))
        found = saved[: saved.index(found[0]) + 1] if found[0] in saved else found
    if len(found) < count:
        raise UsageError(
            f"stages={count} needs as many checkpoints, and there {'are' if found[1:] else 'is'} "
            f"only {len(found)} up to {found[-1]}. Lower it, or train with a smaller "
            "checkpoint.every_steps."
        )
    return [found[place] for place in np.linspace(0, len(found) - 1, count).astype(int)]

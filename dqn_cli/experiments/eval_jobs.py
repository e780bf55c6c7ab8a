"""From `dqn eval`'s words to a job whose every setting has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import check, compose, parse_value
from dqn_cli.experiments.overrides import as_path, leaf_keys, split_overrides, unquote
from dqn_cli.records.checkpoint import find_checkpoints
from dqn_cli.records.video import check_video_path
from dqn_cli.settings import settings
from dqn_cli.training.settings import EvalConfig


@settings
class Output:
    format: Literal["text", "json"]


@dataclass(frozen=True)
class EvalJob:
    config: EvalConfig
    checkpoints: list[Path]
    out: Path | None
    video: Path | None
    record: Path | None
    output: Output


def eval_job(words: Sequence[str]) -> EvalJob:
    keys = ["checkpoint", "out", "video", "record", *leaf_keys(Output), *leaf_keys(EvalConfig)]
    texts = split_overrides(words, keys)
    if "checkpoint" not in texts:
        raise UsageError("Say what to evaluate, such as checkpoint=runs/my-run.")
    pattern = unquote(texts.pop("checkpoint"))
    out, video, record = (as_path(texts.pop(key, None)) for key in ("out", "video", "record"))
    data = compose("eval", {}, {key: parse_value(key, text) for key, text in texts.items()})
    output = check(Output, {key: data.pop(key) for key in leaf_keys(Output)})
    config, checkpoints = check(EvalConfig, data), find_checkpoints(pattern)
    if video:
        check_video_path(video)
    if (video or record) and len(checkpoints) > 1:
        use = "video= shows" if video else "record= records"
        raise UsageError(f"{use} one checkpoint, and {pattern} matches several. Name one.")
    return EvalJob(config, checkpoints, out, video, record, output)

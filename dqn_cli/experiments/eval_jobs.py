"""From `dqn eval`'s words to a job whose every setting has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dqn_cli.envs.spaces import Spaces
from dqn_cli.envs.worlds import MAX_LISTED_STATES, can_list_states
from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import compose, parse_value
from dqn_cli.experiments.overrides import as_path, leaf_keys, leaf_types, split_overrides, unquote
from dqn_cli.records.checkpoint import find_checkpoints, read_checkpoint
from dqn_cli.records.outputs import check_new_file
from dqn_cli.records.video import check_video_path
from dqn_cli.settings import check, settings
from dqn_cli.training.settings import EvalConfig

PATH_KEYS = ("out", "video", "record", "q_csv")


@settings
class Output:
    format: Literal["text", "json"]
    q_table: bool


KEYS = dict.fromkeys(["checkpoint", *PATH_KEYS], str) | leaf_types(Output) | leaf_types(EvalConfig)


@dataclass(frozen=True)
class EvalJob:
    config: EvalConfig
    checkpoints: list[Path]
    out: Path | None
    video: Path | None
    record: Path | None
    q_csv: Path | None
    output: Output


def eval_job(words: Sequence[str]) -> EvalJob:
    texts = split_overrides(words, KEYS)
    if "checkpoint" not in texts:
        raise UsageError("Say what to evaluate, such as checkpoint=runs/my-run.")
    pattern = unquote(texts.pop("checkpoint"))
    out, video, record, q_csv = (as_path(texts.pop(key, None)) for key in PATH_KEYS)
    data = compose("eval", {key: parse_value(key, text) for key, text in texts.items()})
    output = check(Output, {key: data.pop(key) for key in leaf_keys(Output)})
    config, checkpoints = check(EvalConfig, data), find_checkpoints(pattern)
    if video:
        check_video_path(video)
    if q_csv:
        if q_csv.suffix.lower() != ".csv" or q_csv.is_dir():
            raise UsageError(f"q_csv={q_csv} must name a CSV file, such as q_csv=table.csv.")
        check_new_file("q_csv", q_csv)
    uses = {
        "video= shows": video,
        "record= records": record,
        "q_table= prints": output.q_table,
        "q_csv= exports": q_csv,
    }
    for use, asked in uses.items():
        if asked and len(checkpoints) > 1:
            raise UsageError(f"{use} one checkpoint, and {pattern} matches several. Name one.")
    if output.q_table or q_csv:
        _check_q_table(checkpoints[0])
    return EvalJob(config, checkpoints, out, video, record, q_csv, output)


def _check_q_table(checkpoint: Path) -> None:
    spaces = Spaces.from_json(read_checkpoint(checkpoint, header_only=True).spaces)
    if not can_list_states(spaces):
        raise UsageError(
            f"A Q-table needs discrete actions and up to {MAX_LISTED_STATES:,} discrete states, "
            f"which {checkpoint} does not have. Leave out q_table and q_csv. dqn watch shows the "
            "Q-values along an episode."
        )

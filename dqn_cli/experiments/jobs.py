"""From a command's words to a job whose every setting has been checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dqn_cli.envs.make import read_spaces
from dqn_cli.envs.protocols import make_protocol
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError, suggest
from dqn_cli.experiments.catalogue import GROUPS, choices
from dqn_cli.experiments.compose import check, compose
from dqn_cli.experiments.environments import resolve_environment
from dqn_cli.experiments.overrides import leaf_keys, split_overrides, unquote
from dqn_cli.records.checkpoint import find_checkpoints
from dqn_cli.records.run_folder import check_unused
from dqn_cli.settings import settings
from dqn_cli.training.settings import EvalConfig, TrainConfig


@settings
class Output:
    format: Literal["text", "json"]


@settings
class TrainOutput(Output):
    dry_run: bool


@dataclass(frozen=True)
class TrainJob:
    config: TrainConfig
    spaces: Spaces
    out: Path | None
    output: TrainOutput


@dataclass(frozen=True)
class EvalJob:
    config: EvalConfig
    checkpoints: list[Path]
    out: Path | None
    video: Path | None
    output: Output


def train_job(words: Sequence[str]) -> TrainJob:
    keys = ["env", *GROUPS, "out", *leaf_keys(TrainOutput), *leaf_keys(TrainConfig)]
    values = split_overrides(words, keys)
    out = _take_path(values, "out")
    groups = {group: _choice(group, values.pop(group)) for group in GROUPS if group in values}
    env = resolve_environment(values)
    values.pop("env", None)
    values["env.id"] = repr(env.id)
    if env.sticky:
        values.setdefault("env.sticky", str(env.sticky))
    for key in values:
        if key.startswith("env.atari.") and env.kind != "atari":
            raise UsageError(f"{key} is for Atari games, and {env.id} is not one. Leave it out.")
    preset = groups.get("preset", "fast")
    tuning = f"[{preset}/all,{preset}/{env.short_name}]"
    data = compose("train", groups | {"kind": env.kind, "env": env.file, "tuning": tuning}, values)
    output = check(TrainOutput, {key: data.pop(key) for key in leaf_keys(TrainOutput)})
    config = check(TrainConfig, data)
    spaces = read_spaces(config.env)
    config.network.check_input(spaces.shape)
    make_protocol(config.eval.protocol, config.env)
    if out:
        check_unused(out)
    return TrainJob(config, spaces, out, output)


def eval_job(words: Sequence[str]) -> EvalJob:
    keys = ["checkpoint", "out", "video", *leaf_keys(Output), *leaf_keys(EvalConfig)]
    values = split_overrides(words, keys)
    if "checkpoint" not in values:
        raise UsageError("Say what to evaluate, such as checkpoint=runs/my-run.")
    pattern = unquote(values.pop("checkpoint"))
    out, video = _take_path(values, "out"), _take_path(values, "video")
    data = compose("eval", {}, values)
    output = check(Output, {key: data.pop(key) for key in leaf_keys(Output)})
    config, checkpoints = check(EvalConfig, data), find_checkpoints(pattern)
    if video and (video.suffix.lower() != ".gif" or video.is_dir()):
        raise UsageError(f"video={video} must name a GIF file, such as video=play.gif.")
    if video and len(checkpoints) > 1:
        raise UsageError(f"video= shows one checkpoint, and {pattern} matches several. Name one.")
    return EvalJob(config, checkpoints, out, video, output)


def _take_path(values: dict[str, str], key: str) -> Path | None:
    text = values.pop(key, "null")
    return None if text == "null" else Path(os.path.expanduser(unquote(text)))


def _choice(group: str, name: str) -> str:
    known = choices(group)
    if name not in known:
        hint = f"{suggest(name, known)} The choices are {', '.join(known)}.".strip()
        raise UsageError(f"Unknown {group} {name!r}. {hint}")
    return name

"""From `dqn train`'s words to a job whose every setting has been checked."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError
from dqn_cli.experiments.compose import Layer, Rank, parse_value
from dqn_cli.experiments.environments import identify
from dqn_cli.experiments.overrides import as_path, leaf_keys, split_overrides, unquote
from dqn_cli.experiments.run_layers import is_file, run_layers, users_layers
from dqn_cli.experiments.train_keys import COMMAND_KEYS, TEXT_KEYS, TrainKeys, TrainOptions
from dqn_cli.records import trust
from dqn_cli.records.checkpoint import (
    find_checkpoint,
    list_checkpoints,
    nearest_path,
    read_checkpoint,
    run_of,
)
from dqn_cli.records.run_folder import CONFIG, SUMMARY, check_unused, read_config, read_summary
from dqn_cli.settings import check, flatten_config, updated
from dqn_cli.training.resumable import cannot_apply, check_resumable
from dqn_cli.training.settings import TrainConfig


@dataclass(frozen=True)
class TrainJob:
    config: TrainConfig
    spaces: Spaces
    out: Path | None
    options: TrainOptions
    resume: bool = False
    finished: bool = False  # It resumes a run that has nothing left to do.
    sources: dict[str, str] = field(default_factory=dict)  # Of each value of a new run.


def train_job(words: Sequence[str]) -> TrainJob:
    values: dict[str, Any] = {
        key: unquote(text) if key in TEXT_KEYS and text != "null" else parse_value(key, text)
        for key, text in split_overrides(words, TrainKeys(*COMMAND_KEYS)).items()
    }
    options = check(
        TrainOptions, {k: values.pop(k) for k in leaf_keys(TrainOptions) if k in values}
    )
    out_text, resume = values.pop("out", None), as_path(values.pop("resume", None))
    if values.get("init"):
        values["init"] = str(find_checkpoint(as_path(values["init"]) or "").resolve())
    if resume and not _never_began(resume, values):
        job = _resumed_job(resume, values, options)
    else:
        if out_text and "${" not in out_text:  # This much can be refused at once.
            check_unused(Path(out_text).expanduser())
        job = _new_job(values, resume, options)
    out = as_path(out_text, job.config.to_json())
    if out and resume and out.resolve() != resume.resolve():
        raise UsageError(
            f"out={out} cannot apply to a resumed run, which stays in {resume}. To branch "
            "off, copy that folder and resume the copy."
        )
    if out and not resume:
        check_unused(out)
        job = replace(job, out=out)
    return job


def _new_job(typed: Mapping[str, Any], out: Path | None, options: TrainOptions) -> TrainJob:
    layers, env = run_layers(typed, options.trust)
    from dqn_cli.experiments.run_config import new_config  # The parts wait for JAX.

    config, spaces, sources = new_config(layers, env)
    return TrainJob(config, spaces, out, options, sources=sources)


def _never_began(folder: Path, typed: Mapping[str, Any]) -> bool:
    """An empty folder starts again, if the command says with what."""
    if not folder.is_dir():
        return False
    try:
        check_unused(folder)
    except UsageError:
        return False
    if not typed.keys() & {"env", "env.id", "config", "init"}:
        raise UsageError(
            f"{folder} is empty, so there is nothing to resume. Repeat the run's first command."
        )
    return True


def _resumed_job(folder: Path, typed: Mapping[str, Any], options: TrainOptions) -> TrainJob:
    """A value may be repeated from the run's first command, as long as it is the same."""
    if not (folder / CONFIG).is_file():
        is_part = (run_of(folder) / CONFIG).is_file()
        hint = f"Did you mean {run_of(folder)}?" if is_part else nearest_path(folder)
        raise UsageError(f"resume={folder} is not the folder of a run. {hint}".strip())
    old, typed = TrainConfig.from_json(read_config(folder)), dict(typed)
    trust.require(old.to_json(), folder, options.trust)
    from dqn_cli.experiments.run_config import datasets, with_chosen_parts

    layers = _repeated_or_changed(typed, old)
    values = {key: value for layer in layers for key, value in layer.values.items()}
    values |= {"demos": datasets(values)} if "demos" in values else {}
    config = TrainConfig.from_json(updated(old.to_json(), values))
    spaces = run_spaces(folder, config)
    stored = Layer(CONFIG, Rank.INIT, flatten_config(old.parts), recorded=True)
    config, _ = with_chosen_parts(config, spaces, [stored, *layers])
    check_resumable(old, config)
    before, after = flatten_config(old.to_json()), flatten_config(config.to_json())
    changed = {key for key in after if before.get(key) != after[key]}
    config = replace(config, overrides=tuple(sorted({*old.overrides, *changed})))
    same_ending = config.schedule == old.schedule and config.eval.episodes == old.eval.episodes
    finished = same_ending and _is_finished(folder, old)
    return TrainJob(config, spaces, folder, options, resume=True, finished=finished)


def _repeated_or_changed(typed: dict[str, Any], old: TrainConfig) -> list[Layer]:
    for key in typed.keys() & {"config", "experiment"}:
        raise cannot_apply(key, typed[key], CONFIG)
    fixed: dict[str, Any] = {}
    if preset := typed.pop("preset", None):
        fixed["preset"] = Path(preset).stem if is_file(preset) else preset
    if typed.keys() & {"env", "env.id"}:
        env = identify(typed)
        if env.id != old.env.id:
            raise cannot_apply("env", typed.get("env.id") or typed["env"], old.env.id)
        fixed |= {"env.sticky": env.sticky} if env.sticky else {}
        typed = {key: value for key, value in typed.items() if key not in ("env", "env.id")}
    layers = [layer for layer in users_layers(typed, False)[0] if layer.rank > Rank.OURS]
    for layer in layers[:-1]:  # What a chosen file derives was fixed at the first start.
        for key in [key for key, value in layer.values.items() if str(value).startswith("${")]:
            del layer.values[key]
    return [Layer("the command line", Rank.TYPED, fixed), *layers]


def run_spaces(folder: Path, config: TrainConfig) -> Spaces:
    """A run that has begun goes on reading its environment as it did then."""
    for path in reversed(list_checkpoints(folder)):
        with suppress(UsageError):  # A resume needs only the state, so it outlives damaged weights.
            return Spaces.from_json(read_checkpoint(path).spaces)
    from dqn_cli.experiments.run_config import starting_spaces

    return starting_spaces(config)


def _is_finished(folder: Path, config: TrainConfig) -> bool:
    summary = read_summary(folder) if (folder / SUMMARY).exists() else {}
    return summary.get("status") == "finished" and summary["steps"] >= config.schedule.total_steps

"""From `dqn train`'s words to a job whose every setting has been checked."""

import glob
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from dqn_cli.envs.make import read_spaces
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError, suggest
from dqn_cli.experiments.catalogue import GROUPS, choices
from dqn_cli.experiments.compose import (
    check,
    compose,
    converted,
    group_values,
    parse_value,
    updated,
)
from dqn_cli.experiments.config_files import LABEL, OVERRIDES, read_settings
from dqn_cli.experiments.environments import Environment, identify, resolve_environment
from dqn_cli.experiments.overrides import as_path, leaf_keys, split_overrides, unquote
from dqn_cli.records import trust
from dqn_cli.records.checkpoint import (
    find_checkpoint,
    list_checkpoints,
    nearest_path,
    read_checkpoint,
    run_of,
)
from dqn_cli.records.run_folder import CONFIG, SUMMARY, check_unused, read_config, read_summary
from dqn_cli.settings import flatten_config, settings
from dqn_cli.training.combinations import check_in_use, check_spaces
from dqn_cli.training.resumable import cannot_apply, check_resumable
from dqn_cli.training.settings import TrainConfig


@settings
class TrainOptions:
    """These steer the command, and are no part of the run."""

    format: Literal["text", "json"] = "text"
    dry_run: bool = False
    trust: bool = False


@dataclass(frozen=True)
class TrainJob:
    config: TrainConfig
    spaces: Spaces
    out: Path | None
    options: TrainOptions
    resume: bool = False
    finished: bool = False  # It resumes a run that has nothing left to do.


RECORDED_KEYS = (OVERRIDES, "format_version")  # In a run's config, and nobody's to set.
SETTING_KEYS = [
    key
    for key in dict.fromkeys(["env", *GROUPS, *leaf_keys(TrainConfig)])
    if key not in RECORDED_KEYS
]
KEYS = [*SETTING_KEYS, "out", "config", "resume", *leaf_keys(TrainOptions)]
TEXT_KEYS = {"env", "env.id", "network.module", "init", "demos", "out", "config", "resume", *GROUPS}


def train_job(words: Sequence[str]) -> TrainJob:
    values: dict[str, Any] = {
        key: unquote(text) if key in TEXT_KEYS and text != "null" else parse_value(key, text)
        for key, text in split_overrides(words, KEYS).items()
    }
    options = check(
        TrainOptions, {k: values.pop(k) for k in leaf_keys(TrainOptions) if k in values}
    )
    out_text, resume = values.pop("out", None), as_path(values.pop("resume", None))
    if values.get("init"):
        values["init"] = str(find_checkpoint(as_path(values["init"]) or "").resolve())
    if "demos" in values:
        values["demos"] = _datasets(values["demos"])
    if resume and not _never_began(resume, values):
        job = _resumed_job(resume, values, options)
    else:
        if out_text and "${" not in out_text:  # This much can be refused at once.
            check_unused(Path(out_text).expanduser())
        job = TrainJob(*_new_run(values, options), resume, options)
    out = as_path(out_text, job.config.to_json())
    if out and resume and out.resolve() != resume.resolve():
        raise UsageError(
            f"out={out} cannot apply to a resumed run, which stays in {resume}. To branch "
            "off, copy that folder and resume the copy."
        )
    if out and not resume:
        check_unused(out)
        job = replace(job, out=out)
    check_spaces(job.config, job.spaces)
    typed = [
        key + "." * (key in GROUPS) for key, value in values.items() if value not in (None, [])
    ]
    check_in_use(job.config, typed)
    return job


def _datasets(value: Any) -> list[str]:
    """Take one dataset, a list as `[a,b]`, or a glob. What is no folder may be Minari's id."""
    names = [value] if isinstance(value, str) else value or []
    if isinstance(value, str) and value[0] + value[-1] == "[]" and not os.path.exists(value):
        names = [name.strip() for name in value[1:-1].split(",") if name.strip()]
    found = []
    for path in filter(None, map(as_path, map(str, names))):
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))
        found += [str(match.resolve()) for match in matches] or [str(path)]
    return found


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


def _new_run(typed: Mapping[str, Any], options: TrainOptions) -> tuple[TrainConfig, Spaces]:
    """Later wins: our YAML files, the user's, the groups that they chose, the values they typed."""
    typed = dict(typed)
    filed = _from_files(typed, options)
    overrides = _keys_set([*filed.pop(OVERRIDES, []), *typed], filed | typed)
    if typed.keys() & {"env", "env.id"}:
        filed = {key: value for key, value in filed.items() if key not in ("env", "env.id")}
    groups = {g: _choice(g, v[g]) for v in (filed, typed) for g in GROUPS if g in v}
    values = {
        key: value
        for layer in (filed, typed)
        for key, value in (
            group_values({g: groups[g] for g in GROUPS if g in layer}) | layer
        ).items()
        if key not in GROUPS
    }
    values = converted(TrainConfig, values)
    if "demos" in values:
        values["demos"] = _datasets(values["demos"])
    env = resolve_environment(values)
    values |= {"env.id": env.id, OVERRIDES: overrides}
    values.pop("env", None)
    if env.sticky is not None:
        values.setdefault("env.sticky", env.sticky)
    for key in values:
        if key.startswith("env.atari.") and env.kind != "atari":
            raise UsageError(f"{key} is for Atari games, and {env.id} is not one. Leave it out.")
    if "exploration" in groups:
        _check_exploration(groups["exploration"], env)
    preset = groups.setdefault("preset", env.default_preset)
    values["preset"] = str(values.pop(LABEL, preset))
    tuning = ",".join(
        f"{preset}/{name}" for name in dict.fromkeys(["all", env.kind, env.short_name])
    )
    groups |= {"kind": env.kind, "env": env.file, "tuning": f"[{tuning}]"}
    config = check(TrainConfig, compose("train", groups, values))
    spaces = env.spaces or read_spaces(config.env)
    if "schedule.target_period_steps" in overrides:
        config.schedule.check_target_period()
    return _with_room_for_demos(config, spaces), spaces


def _keys_set(keys: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """A chosen file, as in `replay=prioritized`, counts as the keys that it sets."""
    chosen = group_values({g: _choice(g, values[g]) for g in GROUPS if g in keys and g in values})
    return sorted({*keys, *chosen} - {*GROUPS, LABEL, "env", "env.id", "seed"})


def _check_exploration(name: str, env: Environment) -> None:
    for_continuous = "schedule.action_noise.scale" in group_values({"exploration": name})
    if for_continuous != env.kind.startswith("continuous"):
        kind = "continuous" if for_continuous else "discrete"
        raise UsageError(f"exploration={name} is for {kind} actions, and {env.id} has none.")


def _with_room_for_demos(config: TrainConfig, spaces: Spaces) -> TrainConfig:
    rows = 0
    if config.demos:
        from dqn_cli.records.demonstrations import open_demonstrations  # Minari is slow to import.

        demos = open_demonstrations(config.demos, config.env, spaces)
        rows = demos.steps + demos.episodes
    return replace(config, replay=replace(config.replay, demo_capacity=rows))


def _from_files(typed: dict[str, Any], options: TrainOptions) -> dict[str, Any]:
    """Take the keys that name files out of `typed`, and return those files' values."""
    filed: dict[str, Any] = {}
    if path := as_path(typed.pop("config", None)):
        filed = read_settings(path, SETTING_KEYS, options.trust)
    if _is_file(typed.get("preset")):
        path = Path(typed.pop("preset")).expanduser()
        own = {LABEL: path.stem} | read_settings(path, SETTING_KEYS, options.trust)
        filed |= own | {OVERRIDES: [*filed.get(OVERRIDES, []), *own[OVERRIDES]]}
    elif "preset" in typed and filed.get(LABEL, typed["preset"]) != typed["preset"]:
        raise UsageError(f"config= sets every value, so preset={typed['preset']} cannot apply.")
    if typed.get("init") and not (filed | typed).keys() & {"env", "env.id"}:
        path = Path(typed["init"])  # With no environment named, the old run gives the settings.
        old = check(TrainConfig, read_checkpoint(path).config).to_json()
        trust.require(old, path, options.trust)
        parts = ["env"] if (filed | typed).keys() & {"preset", LABEL} else ["env", "network"]
        kept = {f"{part}.{k}": v for part in parts for k, v in old[part].items()}
        atari = {f"env.atari.{k}": v for k, v in (kept.pop("env.atari") or {}).items()}
        base = {"preset": old["preset"]} if old["preset"] in choices("preset") else {}
        filed = base | kept | atari | filed
    return filed


def _resumed_job(folder: Path, typed: Mapping[str, Any], options: TrainOptions) -> TrainJob:
    """A value may be repeated from the run's first command, as long as it is the same."""
    if not (folder / CONFIG).is_file():
        is_part = (run_of(folder) / CONFIG).is_file()
        hint = f"Did you mean {run_of(folder)}?" if is_part else nearest_path(folder)
        raise UsageError(f"resume={folder} is not the folder of a run. {hint}".strip())
    old, values = check(TrainConfig, read_config(folder)), dict(typed)
    if values.pop("config", None):
        raise cannot_apply("config", typed["config"], folder / CONFIG)
    if _is_file(values.get("preset")):
        values["preset"] = Path(values["preset"]).stem
    if values.keys() & {"env", "env.id"}:
        env = identify(values)
        if env.id != old.env.id:
            raise cannot_apply("env", values.get("env.id") or values["env"], old.env.id)
        values |= {"env.id": env.id} | ({"env.sticky": env.sticky} if env.sticky else {})
        values.pop("env", None)
    groups = {g: _choice(g, values.pop(g)) for g in GROUPS if g in values and g != "preset"}
    # What a chosen file derives from other values was fixed at the first start.
    chosen = {k: v for k, v in group_values(groups).items() if not str(v).startswith("${")}
    config = check(TrainConfig, updated(old.to_json(), chosen | values))
    check_resumable(old, config)
    before, after = flatten_config(old.to_json()), flatten_config(config.to_json())
    changed = {key for key in after if before.get(key) != after[key]}
    config = replace(config, overrides=tuple(sorted({*old.overrides, *changed})))
    trust.require(config.to_json(), folder, options.trust)
    job = TrainJob(config, run_spaces(folder, config), folder, options, resume=True)
    same_ending = config.schedule == old.schedule and config.eval.episodes == old.eval.episodes
    return replace(job, finished=same_ending and _is_finished(folder, old))


def run_spaces(folder: Path, config: TrainConfig) -> Spaces:
    """A run that has begun goes on reading its environment as it did then."""
    for path in reversed(list_checkpoints(folder)):
        with suppress(UsageError):  # A resume needs only the state, so it outlives damaged weights.
            return Spaces.from_json(read_checkpoint(path).spaces)
    return read_spaces(config.env)


def _is_finished(folder: Path, config: TrainConfig) -> bool:
    summary = read_summary(folder) if (folder / SUMMARY).exists() else {}
    return summary.get("status") == "finished" and summary["steps"] >= config.schedule.total_steps


def _is_file(preset: Any) -> bool:
    return str(preset).lower().endswith((".yaml", ".yml"))


def _choice(group: str, name: Any) -> str:
    known = choices(group)
    if name not in known:
        hint = f"{suggest(str(name), known)} The choices are {', '.join(known)}".strip()
        own = ", or a .yaml file of your own" if group == "preset" else ""
        raise UsageError(f"Unknown {group} {name!r}. {hint}{own}.")
    return str(name)

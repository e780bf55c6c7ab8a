"""`dqn train`, and `dqn_cli.train`."""

import json
import os
import shlex
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dqn_cli.agents.schedule import Schedule
from dqn_cli.cli.run_status import run_status
from dqn_cli.cli.signals import deferred_signals
from dqn_cli.cli.terminal import StatusLine, duration, size, stdout_reserved, table
from dqn_cli.errors import UsageError
from dqn_cli.experiments.sweep_requests import FLAGS, asks_for_sweep
from dqn_cli.experiments.train_jobs import TrainJob, train_job
from dqn_cli.records.run_folder import config_text, new_folder, read_summary
from dqn_cli.training.progress import Watcher

if TYPE_CHECKING:
    from dqn_cli.training.plan import Plan


class Ending(NamedTuple):
    result: dict[str, Any]  # What `format=json` prints.
    signal: int | None = None  # The one that cut the run short.


def run(words: Sequence[str]) -> int:
    if set(words) & set(FLAGS):
        from dqn_cli.cli import sweep

        return sweep.run(words)
    with stdout_reserved():
        job = _single_job(words, "That looks like a sweep: add -m.")
        plan = _plan(job)
        ending = None if job.options.dry_run else _train(job, plan)
    as_json = job.options.format == "json"
    if ending:
        print(json.dumps(ending.result) if as_json else _result(ending.result, job.config.schedule))
        return 128 + ending.signal if ending.signal else 0
    assert plan
    print(json.dumps(_plan_json(plan)) if as_json else _plan_text(plan))
    plan.check_memory()
    return 0


def call(words: Sequence[str]) -> dict[str, Any]:
    """`dqn_cli.train`. A signal takes its usual course, once the run is saved."""
    if not {"", os.getcwd()} & set(sys.path):  # A script's own folder may be another.
        sys.path.append(os.getcwd())
    job = _single_job(words, "This runs one job. Call it in a loop, or use dqn train -m.")
    plan = _plan(job)
    if plan and job.options.dry_run:
        plan.check_memory()
        return _plan_json(plan)
    result, number = _train(job, plan)
    if number:
        print(f"Saved. To go on: dqn_cli.train({'resume=' + result['out']!r})", file=sys.stderr)
        signal.raise_signal(number)
    return result


def _single_job(words: Sequence[str], sweep_hint: str) -> TrainJob:
    try:
        return train_job(words)
    except UsageError as error:
        if asks_for_sweep(words):
            raise UsageError(f"{error} {sweep_hint}") from error
        raise


def _plan(job: TrainJob) -> "Plan | None":
    """Return None for a run that has nothing left to do."""
    if job.finished and not job.options.dry_run:
        return None
    # A mistake in the command has been reported by now, without a wait for JAX.
    from dqn_cli.training.plan import make_plan
    from dqn_cli.training.warm_start import initial_weights

    plan = make_plan(job.config, job.spaces)
    if not job.resume:
        initial_weights(plan.config, plan.spaces)  # Refuses a misfit before a folder is made.
    return plan


def _train(job: TrainJob, plan: "Plan | None") -> Ending:
    if plan is None:
        assert job.out
        print("This run is complete. A larger schedule.total_steps extends it.", file=sys.stderr)
        return Ending({"out": str(job.out)} | read_summary(job.out))
    from dqn_cli.training.device import unused_gpu_note
    from dqn_cli.training.launch import train

    plan.check_memory()
    folder = job.out or _new_folder(plan)
    with deferred_signals() as signals, StatusLine() as line:
        line.note(table(_overview(plan) | {"Folder": str(folder)}) + "\n")
        if note := unused_gpu_note():
            line.note(note)
        watcher = Watcher(
            show=lambda progress: line.show(*run_status(progress, plan.config.schedule)),
            note=line.note,
            interrupted=lambda: bool(signals),
        )
        progress = train(plan, folder, job.resume, watcher)
    result = {"out": str(folder)} | read_summary(folder) | vars(progress)
    return Ending(result, signals[0] if progress.status == "interrupted" else None)


def _new_folder(plan: "Plan") -> Path:
    config = plan.config
    name = f"{config.env.id}-{config.preset}-seed{config.seed}-{time.strftime('%Y%m%d-%H%M%S')}"
    try:
        return new_folder(Path("runs"), name)
    except OSError as error:
        raise UsageError(
            f"Cannot write to {error.filename}: {error.strerror}. Choose another folder with out=."
        ) from error


def _overview(plan: "Plan") -> dict[str, str]:
    config, memory = plan.config, "the host's memory" if plan.replay_on_host else "memory"
    return {
        "Environment": f"{config.env.id}, {plan.spaces.actions}, {config.env.num_envs} in parallel",
        "Preset": f"{config.preset}, {config.schedule.total_steps:,} steps, seed {config.seed}",
        "Device": f"{plan.device}, {config.precision}",
        "Replay": f"{config.replay.capacity:,} steps, {size(plan.replay_bytes)} of {memory}",
    }


def _plan_json(plan: "Plan") -> dict[str, Any]:
    sizes = {"replay_bytes": plan.replay_bytes, "total_bytes": plan.total_bytes}
    return {"config": plan.config.to_json(), "device": plan.device} | sizes


def _plan_text(plan: "Plan") -> str:
    overview = table(_overview(plan) | {"Memory": f"about {size(plan.total_bytes)} in all"})
    comments = (f"# {line}" for line in overview.splitlines())
    return "\n".join([config_text(plan.config.to_json()), *comments])


def _result(summary: dict[str, Any], schedule: Schedule) -> str:
    folder = summary["out"]
    outcome, steps, speed = summary["status"].capitalize(), summary["steps"], summary["steps_per_s"]
    if outcome == "Finished" and steps < schedule.total_steps:
        outcome = "Time is up"
    rows = {outcome: f"{steps:,} steps in {duration(summary['wall_s'])}"}
    if speed:
        rows[outcome] += f", {speed:,.0f} steps/s"
    if not summary["updates"]:
        rows[outcome] += ", before the first update: the network is untrained"
    if summary["train_return"] is not None:
        rows["Return"] = f"{summary['train_return']:.1f} in the last training episodes, exploring"
    if summary["eval"]:
        rows["Evaluation"] = (
            "{mean_return:.1f} over {episodes} episodes at step {steps:,} (protocol {protocol})"
        ).format(**summary["eval"])
    rows |= summary.get("remarks", {})
    if outcome != "Finished":
        rows["Resume"] = shlex.join(["dqn", "train", f"resume={folder}"])
    rows["Next"] = shlex.join(["dqn", "eval", f"checkpoint={folder}"])
    rows["Curves"] = shlex.join(["tensorboard", "--logdir", folder])
    return table(rows)

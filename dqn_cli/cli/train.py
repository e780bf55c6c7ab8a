"""`dqn train`."""

import json
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dqn_cli.agents.schedule import Schedule
from dqn_cli.cli.signals import deferred_signals
from dqn_cli.cli.terminal import StatusLine, duration, size, stdout_reserved, table
from dqn_cli.errors import UsageError
from dqn_cli.experiments.train_jobs import TrainJob, train_job
from dqn_cli.records.run_folder import config_text, new_folder, read_summary
from dqn_cli.training.progress import Progress, Watcher

if TYPE_CHECKING:
    from dqn_cli.training.plan import Plan


def run(words: Sequence[str]) -> int:
    with stdout_reserved():
        job = train_job(words)
    if job.out and job.finished and not job.options.dry_run:
        print("This run is complete. A larger schedule.total_steps extends it.", file=sys.stderr)
        _show_result(job, job.out)
        return 0
    # A mistake in the command has been reported by now, without a wait for JAX.
    from dqn_cli.training.launch import train
    from dqn_cli.training.plan import make_plan
    from dqn_cli.training.warm_start import initial_weights

    with stdout_reserved():
        plan = make_plan(job.config, job.spaces)
        if not job.resume:
            initial_weights(plan.config, plan.spaces)  # Refuses a misfit before a folder is made.
    if job.options.dry_run:
        _show_plan(plan, as_json=job.options.format == "json")
        plan.check_memory()
        return 0
    plan.check_memory()
    folder = job.out or _new_folder(plan)
    with stdout_reserved(), deferred_signals() as signals, StatusLine() as line:
        line.note(table(_overview(plan) | {"Folder": str(folder)}) + "\n")
        watcher = Watcher(
            show=lambda progress: line.show(*_status(progress, plan.config.schedule)),
            note=line.note,
            interrupted=lambda: bool(signals),
        )
        progress = train(plan, folder, job.resume, watcher)
    _show_result(job, folder, progress)
    return 128 + signals[0] if progress.status == "interrupted" else 0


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
    config = plan.config
    return {
        "Environment": f"{config.env.id}, {plan.spaces.actions}, {config.env.num_envs} in parallel",
        "Preset": f"{config.preset}, {config.schedule.total_steps:,} steps, seed {config.seed}",
        "Device": f"{plan.device}, {config.precision}",
        "Replay": f"{config.replay.capacity:,} steps, {size(plan.replay_bytes)} of memory",
    }


def _show_plan(plan: "Plan", as_json: bool) -> None:
    config = plan.config.to_json()
    if as_json:
        sizes = {"replay_bytes": plan.replay_bytes, "total_bytes": plan.total_bytes}
        print(json.dumps({"config": config, "device": plan.device} | sizes))
        return
    print(config_text(config))
    overview = table(_overview(plan) | {"Memory": f"about {size(plan.total_bytes)} in all"})
    print("\n".join(f"# {line}" for line in overview.splitlines()))


def _status(progress: Progress, schedule: Schedule) -> tuple[float, str]:
    share, parts = progress.steps / schedule.total_steps, [f"step {progress.steps:,}"]
    spent_s = progress.wall_s - (progress.resumes[-1]["wall_s"] if progress.resumes else 0)
    budget_s = 60 * (schedule.max_minutes or float("inf"))
    if progress.train_return is not None:
        parts.append(f"return {progress.train_return:.1f}")
    if progress.steps_per_s:
        left_s = (schedule.total_steps - progress.steps) / progress.steps_per_s
        left_s = max(0, min(left_s, budget_s - spent_s))
        parts += [f"{progress.steps_per_s:,.0f} steps/s", f"{duration(left_s)} left"]
    else:
        parts.append("warming up")
    return min(1, max(share, spent_s / budget_s)), "  ".join(parts)


def _show_result(job: TrainJob, folder: Path, progress: Progress | None = None) -> None:
    summary = read_summary(folder) | (vars(progress) if progress else {})
    if job.options.format == "json":
        print(json.dumps({"out": str(folder)} | summary))
    else:
        print(_result(summary, job.config.schedule, folder))


def _result(summary: dict[str, Any], schedule: Schedule, folder: Path) -> str:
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
    rows["Curves"] = shlex.join(["tensorboard", "--logdir", str(folder)])
    return table(rows)

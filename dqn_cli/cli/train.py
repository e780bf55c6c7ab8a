"""`dqn train`."""

import json
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from dqn_cli.agents.schedule import Schedule
from dqn_cli.cli.signals import deferred_signals
from dqn_cli.cli.terminal import StatusLine, duration, size, stdout_reserved, table
from dqn_cli.errors import UsageError
from dqn_cli.experiments.jobs import TrainJob, train_job
from dqn_cli.records import trust
from dqn_cli.records.run_folder import claim_run, new_folder, read_summary

if TYPE_CHECKING:
    from dqn_cli.training.plan import Plan
    from dqn_cli.training.recorder import Progress


def run(words: Sequence[str]) -> int:
    with stdout_reserved():
        job = train_job(words)
    # A mistake in the command has been reported by now, without a wait for JAX.
    from dqn_cli.training.loop import train
    from dqn_cli.training.plan import make_plan

    plan, as_json = make_plan(job.config, job.spaces), job.output.format == "json"
    if job.output.dry_run:
        _show_plan(plan, as_json)
        plan.check_memory()
        return 0
    plan.check_memory()
    folder = _claim_folder(job, plan)
    trust.remember(plan.config.env)
    print(table(_overview(plan) | {"Folder": str(folder)}), end="\n\n", file=sys.stderr)
    with stdout_reserved(), deferred_signals() as signals, StatusLine() as line:
        progress = train(
            plan,
            folder,
            show=lambda progress: line.show(*_status(progress, plan.config.schedule)),
            interrupted=lambda: bool(signals),
        )
    if as_json:
        print(json.dumps({"out": str(folder)} | read_summary(folder)))
    else:
        print(_result(progress, plan.config.schedule, folder))
    return 128 + signals[0] if signals else 0


def _claim_folder(job: TrainJob, plan: "Plan") -> Path:
    config = plan.config
    name = f"{config.env.id}-{config.preset}-seed{config.seed}-{time.strftime('%Y%m%d-%H%M%S')}"
    try:
        folder = job.out or new_folder(Path("runs"), name)
        claim_run(folder, config.to_json())
    except OSError as error:
        raise UsageError(
            f"Cannot write to {error.filename}: {error.strerror}. Choose another folder with out=."
        ) from error
    return folder


def _overview(plan: "Plan") -> dict[str, str]:
    config = plan.config
    return {
        "Environment": f"{config.env.id}, {plan.spaces.num_actions} actions, "
        f"{config.env.num_envs} in parallel",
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
    print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    overview = table(_overview(plan) | {"Memory": f"about {size(plan.total_bytes)} in all"})
    print("\n".join(f"# {line}" for line in overview.splitlines()))


def _status(progress: "Progress", schedule: Schedule) -> tuple[float, str]:
    share, parts = progress.steps / schedule.total_steps, [f"step {progress.steps:,}"]
    budget_s = 60 * (schedule.max_minutes or float("inf"))
    if progress.train_return is not None:
        parts.append(f"return {progress.train_return:.1f}")
    if progress.steps_per_s:
        left_s = (schedule.total_steps - progress.steps) / progress.steps_per_s
        left_s = max(0, min(left_s, budget_s - progress.wall_s))
        parts += [f"{progress.steps_per_s:,.0f} steps/s", f"{duration(left_s)} left"]
    else:
        parts.append("warming up")
    return min(1, max(share, progress.wall_s / budget_s)), "  ".join(parts)


def _result(progress: "Progress", schedule: Schedule, folder: Path) -> str:
    outcome = progress.status.capitalize()
    if progress.status == "finished" and progress.steps < schedule.total_steps:
        outcome = "Time is up"
    speed = f", {progress.steps_per_s:,.0f} steps/s" if progress.steps_per_s else ""
    rows = {outcome: f"{progress.steps:,} steps in {duration(progress.wall_s)}{speed}"}
    if not progress.updates:
        rows[outcome] += ", before the first update: the network is untrained"
    if progress.train_return is not None:
        rows["Return"] = f"{progress.train_return:.1f} in the last training episodes, exploring"
    if progress.eval:
        rows["Evaluation"] = (
            "{mean_return:.1f} over {episodes} episodes at step {steps:,} (protocol {protocol})"
        ).format(**progress.eval)
    rows["Next"] = shlex.join(["dqn", "eval", f"checkpoint={folder}"])
    rows["Curves"] = shlex.join(["tensorboard", "--logdir", str(folder)])
    return table(rows)

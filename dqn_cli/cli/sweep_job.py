"""One job of a sweep, inside the process that a launcher made for it."""

import os
import sys
import time
import traceback
import warnings
from contextlib import nullcontext
from dataclasses import replace

from dqn_cli.cli.allocator import reuse_freed_memory
from dqn_cli.cli.run_status import run_status
from dqn_cli.cli.signals import deferred_signals
from dqn_cli.cli.terminal import StatusLine
from dqn_cli.errors import RunError, UsageError
from dqn_cli.experiments.train_jobs import run_spaces
from dqn_cli.sweeps.jobs import Job, continued, recorded_config
from dqn_cli.sweeps.processes import Stopped
from dqn_cli.training.progress import Progress, Watcher
from dqn_cli.training.watchdog import Hung, Watchdog

POST_PERIOD_S = 1


def run_job(job: Job, stopped: Stopped) -> bool:
    """Start or resume the job, and return whether it was cut short."""
    if not sys.warnoptions:
        warnings.simplefilter("ignore", FutureWarning)
    reuse_freed_memory()
    with deferred_signals() as signals:
        try:
            progress = _train(job, lambda: bool(signals) or stopped())
        except (UsageError, RunError, OSError) as error:
            print(f"dqn: error: {error}", file=sys.stderr)
            progress = Progress("failed", error=str(error))
        except Hung as hung:
            progress = _hung_at_start(hung)
        except Exception as error:
            traceback.print_exc()
            progress = Progress("failed", error=f"{type(error).__name__}: {error}")
        _report(job, progress)
    return progress.status == "interrupted"


def _report(job: Job, progress: Progress) -> None:
    job.post(progress)
    print(f"The job has ended: {progress.status}.", file=sys.stderr, flush=True)


def _hung_at_start(hung: Hung) -> Progress:
    print(f"dqn: error: {hung}", file=sys.stderr)
    return Progress("interrupted", error=str(hung))


def _train(job: Job, interrupted: Stopped) -> Progress:
    from dqn_cli.training.launch import start_run, train
    from dqn_cli.training.plan import make_plan

    def exit_now(progress: Progress) -> None:
        try:
            _report(job, progress)
        finally:
            os._exit(1)

    recorded = recorded_config(job.folder)
    config = continued(job.config, recorded) if recorded else job.config
    with Watchdog(interrupted, lambda hung: exit_now(_hung_at_start(hung))):
        spaces = run_spaces(job.folder, config)
    plan = replace(make_plan(config, spaces), evaluate_at_end=True)
    plan.check_memory()
    if interrupted():
        return Progress("interrupted")
    line, posted_at = StatusLine(), 0.0
    line.note(f"Running on {plan.device}, {plan.config.precision}.")

    def show(progress: Progress) -> None:
        nonlocal posted_at
        line.show(*run_status(progress, config.schedule))
        if (
            time.monotonic() - posted_at >= POST_PERIOD_S
            or progress.steps >= config.schedule.total_steps
        ):
            job.post(progress)
            posted_at = time.monotonic()

    with nullcontext() if recorded else start_run(plan, [job.folder]):
        return train(plan, job.folder, Watcher(show, line.note, interrupted, exit_now))

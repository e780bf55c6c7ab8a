"""A sweep's folder: claiming it, and finding out what an earlier command left there."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from dqn_cli.errors import UsageError
from dqn_cli.records.outputs import writing
from dqn_cli.records.run_folder import CONFIG, check_unused, locked
from dqn_cli.records.sweep_definition import OWN
from dqn_cli.sweeps.configs import fingerprint, job_settings
from dqn_cli.sweeps.jobs import LOGS, Job, continued, recorded_config
from dqn_cli.training.settings import TrainConfig


def check_folder(folder: Path) -> None:
    """An earlier sweep's folder may hold anything else besides, such as its report."""
    if not (folder / OWN).is_dir():
        check_unused(folder)


def find_folder(default: Path, holds_this_sweep: Callable[[Path], bool]) -> Path:
    """A default name ends in a digest of the configs, and a release with new keys changes that."""
    if default.exists():
        return default
    stem = default.name.rpartition("-")[0]
    earlier = [p for p in default.parent.glob(f"{stem}-*") if p.name.rpartition("-")[0] == stem]
    # Of two that a sweep could go on in, the fuller saves more work.
    for folder in sorted(earlier, key=lambda path: (-len(list(path.glob(f"*/{CONFIG}"))), path)):
        with suppress(UsageError):  # Another sweep's damage is no reason to stop this one.
            if holds_this_sweep(folder):
                return folder
    return default


def is_run_of(config: TrainConfig, recorded: TrainConfig) -> bool:
    return fingerprint(continued(config, recorded)) == fingerprint(recorded)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with writing("out"):
            try:
                stack.enter_context(locked(folder / OWN))
            except UsageError:
                raise UsageError(
                    f"{folder} is in use by a sweep that is still going. Stop that one first, or "
                    "choose another folder with out=."
                ) from None
            (folder / LOGS).mkdir(exist_ok=True)
        yield


def adopt_runs(folder: Path, jobs: Sequence[Job]) -> list[Job]:
    """Give each job the run that has its config already, whatever that run is called.

    Names change when a sweep grows by an axis, or when its words come in another order.
    """
    runs = defaultdict(list)
    for path in sorted(folder.glob(f"*/{CONFIG}")):
        with suppress(UsageError):  # `check_job` reports a damaged one that matters.
            if config := recorded_config(path.parent):
                runs[fingerprint(config, without="precision")].append((path.parent, config))
    taken = {job.folder for job in jobs}

    def adopt(job: Job) -> Job:
        alike = runs[fingerprint(job.config, without="precision")]
        same = [run for run, config in alike if is_run_of(job.config, config)]
        free = [run for run in same if run not in taken]
        if job.folder in same or not free:
            return job
        taken.add(free[0])
        return replace(job, folder=free[0])

    return [adopt(job) for job in jobs]


def check_job(job: Job) -> None:
    """Refuse a folder that holds anything but this very job."""
    try:
        recorded = recorded_config(job.folder)
    except UsageError as error:
        raise UsageError(f"{error} Delete {job.folder} to run that job afresh.") from error
    if recorded is None:
        check_unused(job.folder)
    else:
        _check_same(job.folder, recorded, continued(job.config, recorded))


def _check_same(folder: Path, old: TrainConfig, new: TrainConfig) -> None:
    before, after = job_settings(old), job_settings(new)
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    if changed:
        # Many values derive from the length, and the user knows only of the one that they typed.
        key = "schedule.total_steps" if "schedule.total_steps" in changed else changed[0]
        raise UsageError(
            f"{folder} was run with {key}={before.get(key)}, and this command has "
            f"{key}={after.get(key)}. Repeat the first command to continue that sweep, or choose "
            "another folder with out=."
        )

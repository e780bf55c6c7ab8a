"""Run jobs on Slurm, with the settings of Hydra's submitit launcher.

This calls submitit as that launcher does. Its own `launch` blocks, shows nothing, cannot be
stopped, gives up at the first failed job, and requeues a job without letting it save.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from dqn_cli.errors import RunError, UsageError
from dqn_cli.experiments.slurm_settings import SlurmSettings
from dqn_cli.imports import search_path
from dqn_cli.records.sweep_definition import OWN
from dqn_cli.sweeps.jobs import Job
from dqn_cli.sweeps.schedule import RunJob

QUEUE_PERIOD_S = 10  # The controller serves the whole cluster.
MAX_ARRAY = 1000  # Slurm's default limit.


def check_slurm() -> None:
    if not shutil.which("sbatch"):
        raise UsageError(
            "There is no sbatch here. Run this on a cluster's login node, or leave out "
            "hydra/launcher= to run the sweep on this machine."
        )


class SlurmLauncher:
    def __init__(self, run_job: RunJob, settings: SlurmSettings, folder: Path, width: int) -> None:
        self.width, self._task = width, _Task(run_job, search_path())
        self._executor = submitit.AutoExecutor(
            settings.folder or folder / OWN / "slurm",
            cluster="slurm",
            slurm_max_num_timeout=settings.max_num_timeout,
        )
        self._executor.update_parameters(**settings.parameters)
        self._ids: dict[Job, str] = {}
        self._missing: set[Job] = set()
        self._asked_at, self._period_s = time.monotonic(), QUEUE_PERIOD_S

    def start(self, jobs: Sequence[Job]) -> None:
        """A job that an earlier command left in the queue is followed, not submitted again."""
        queue = _queue()
        if queue is None:
            raise RunError(
                "squeue failed, so Slurm may be down. Repeat this command once it is up."
            )
        for job in jobs:
            record = job.own_file("slurm")
            if record.exists() and (earlier := record.read_text()) in queue:
                self._ids[job] = earlier
        new = [job for job in jobs if job not in self._ids]
        for first in range(0, len(new), MAX_ARRAY):
            self._submit(new[first : first + MAX_ARRAY])

    def ended(self) -> dict[Job, str]:
        """This asks squeue, since submitit's sacct needs an accounting database."""
        if time.monotonic() - self._asked_at < self._period_s:
            return {}
        queue, self._asked_at = _queue(), time.monotonic()
        if queue is None:
            return {}
        gone = {job for job, number in self._ids.items() if number not in queue}
        # A network file system may show a job's last words late, so it gets one more period.
        ended = [job for job in gone if job in self._missing or job.is_finished()]
        self._missing = gone
        return {job: self._describe(self._ids.pop(job)) for job in ended}

    def stop(self) -> None:
        if self._ids:
            subprocess.run(["scancel", *self._ids.values()], capture_output=True)
        self._period_s = 1

    def close(self) -> None:
        """Jobs that are left go on in the cluster, where the same command finds them."""

    def _submit(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            job.forget_post()
        try:
            submitted = self._executor.map_array(self._task, jobs)
        except FailedJobError as error:
            reason = str(error).strip().rpartition("error: ")[2]
            raise UsageError(f"Slurm refused the jobs: {reason}. Check hydra.launcher.*") from error
        for job, handle in zip(jobs, submitted, strict=True):
            self._ids[job] = handle.job_id
            job.own_file("slurm").write_text(handle.job_id)

    def _describe(self, number: str) -> str:
        folder = str(self._executor.folder).replace("%j", number)
        return f"Slurm job {number} ended early. Slurm's own messages are in {folder}."


@dataclass
class _Task(submitit.helpers.Checkpointable):
    """What runs on the node. Being checkpointable makes submitit requeue it as it is."""

    run_job: RunJob
    path: list[str]

    def __call__(self, job: Job) -> None:
        sys.path[:] = dict.fromkeys([*self.path, *sys.path])
        with job.log.open("ab") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
        if not self.run_job(job, lambda: False):
            return
        # It has saved. If it was cancelled, or Slurm is requeueing it, it is no longer running.
        environment = submitit.JobEnvironment()
        if (_queue() or {}).get(environment.job_id, "RUNNING") == "RUNNING":
            signal.raise_signal(signal.Signals[f"SIG{environment.USR_SIG}"])


def _queue() -> dict[str, str] | None:
    """Return the state of each of the user's jobs, or None if Slurm does not answer."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i %T"]
    variables = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}  # Filters.
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    rows = (line.partition(" ") for line in done.stdout.splitlines())
    return None if done.returncode else {number: state for number, _, state in rows}

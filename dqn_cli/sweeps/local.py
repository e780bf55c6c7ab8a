"""Run jobs on this machine, each in a process of its own, which takes its memory with it."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from dqn_cli.sweeps import processes
from dqn_cli.sweeps.jobs import Job
from dqn_cli.sweeps.schedule import RunJob
from dqn_cli.sweeps.slots import Slot


class LocalLauncher:
    def __init__(self, run_job: RunJob, slots: Sequence[Slot]) -> None:
        self.width, self._run_job, self._free = len(slots), run_job, list(slots)
        self._running: dict[Job, tuple[subprocess.Popen[bytes], Slot]] = {}
        self._kill_at = math.inf

    def start(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            job.forget_post()
            slot = self._free.pop(0)
            with job.log.open("ab") as log, _pinned(slot.cores):
                process = processes.start(partial(self._run_job, job), slot.variables(), log)
                self._running[job] = process, slot

    def ended(self) -> dict[Job, str]:
        ended = {}
        for job, (process, slot) in list(self._running.items()):
            if time.monotonic() > self._kill_at:  # Native code that holds the GIL stops all else.
                process.kill()
            if (status := process.poll()) is not None:
                processes.ask_to_stop(process)  # Frees the pipe.
                del self._running[job]
                self._free.append(slot)
                ended[job] = _describe(status)
        return ended

    def stop(self) -> None:
        self._kill_at = time.monotonic() + processes.PATIENCE_S
        for process, _ in self._running.values():
            processes.ask_to_stop(process)

    def close(self) -> None:
        """Jobs are left only if the sweep itself fails. They save, unless Ctrl-C came twice."""
        self.stop()
        for process, _ in self._running.values():
            if isinstance(sys.exception(), KeyboardInterrupt):
                process.kill()
            process.wait()


@contextmanager
def _pinned(cores: Sequence[int]) -> Iterator[None]:
    """A child inherits this thread's cores, so its libraries size their thread pools to them."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _describe(status: int) -> str:
    if status >= 0:
        return f"Its process ended early, with exit status {status}."
    hint = " The system may have run out of memory: lower parallel=." * (status == -9)
    return f"Its process died of signal {-status} ({signal.strsignal(-status)}).{hint}"

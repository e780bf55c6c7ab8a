"""Keep a launcher busy with a sweep's jobs, until all have ended or the user stops them."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from dqn_cli.sweeps.jobs import Job, Outcome
from dqn_cli.sweeps.processes import Stopped

POLL_S = 0.2

RunJob = Callable[[Job, Stopped], bool]  # It returns whether a signal cut the job short.


class Sweep(Protocol):
    folder: Path
    size: int  # How many jobs there will be.
    jobs: list[Job]  # Those known so far.
    samples: list[Job]  # Enough to show whether the unfinished ones can run, and in what memory.

    def take(self) -> list[Job]:
        """Return more jobs, or none if that was all."""

    def tell(self, outcome: Outcome) -> None: ...


class Launcher(Protocol):
    width: int  # The most jobs at a time.

    def start(self, jobs: Sequence[Job]) -> None: ...

    def ended(self) -> dict[Job, str]:
        """Return the jobs that have ended since the last call, each with the way it went."""

    def stop(self) -> None:
        """Ask every job to save and end."""

    def close(self) -> None: ...


class Display(Protocol):
    def started(self, job: Job) -> None: ...

    def ended(self, outcome: Outcome) -> None: ...

    def stopping(self) -> None: ...

    def refresh(self, size: int) -> None: ...


def run_sweep(
    sweep: Sweep, launcher: Launcher, display: Display, stopped: Stopped
) -> list[Outcome]:
    outcomes: dict[Job, Outcome] = {}
    waiting: deque[Job] = deque()
    running, stopping = 0, False

    def settle(outcome: Outcome) -> None:
        outcomes[outcome.job] = outcome
        sweep.tell(outcome)
        display.ended(outcome)

    while True:
        if stopped() and not stopping:
            stopping = True
            launcher.stop()
            display.stopping()
        for job, how in launcher.ended().items():
            running -= 1
            settle(_outcome(job, how, stopping))
        room = 0 if stopping else launcher.width - running
        # A search is asked as late as can be, so that it knows the most.
        while len(waiting) < room and (jobs := sweep.take()):
            for job in jobs:
                if job.is_finished():
                    settle(Outcome(job, "finished", skipped=True))
                else:
                    waiting.append(job)
        if batch := [waiting.popleft() for _ in range(min(room, len(waiting)))]:
            launcher.start(batch)
            running += len(batch)
            for job in batch:
                display.started(job)
        if not running:
            return [outcomes.get(job, Outcome(job, "waiting")) for job in sweep.jobs]
        display.refresh(sweep.size)
        time.sleep(POLL_S)


def _outcome(job: Job, how: str, stopping: bool) -> Outcome:
    if job.is_finished():
        return Outcome(job, "finished")
    posted = job.posted()
    if posted and posted.status == "interrupted":
        return Outcome(job, "interrupted", posted.error)
    error = posted and posted.error
    if stopping and not error:
        return Outcome(job, "interrupted" if posted else "waiting")
    job.record_failure(error or how)
    return Outcome(job, "failed", error or how)

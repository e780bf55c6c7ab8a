"""Share this machine out: how many jobs run at once, and on which cores and GPU."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dqn_cli.errors import UsageError
from dqn_cli.sweeps.survey import NO_PREALLOCATION, Survey

GIB = 2**30
GPU_JOB_HOST_BYTES = 3 * GIB  # The CUDA libraries, and the compiler.
VISIBLE = "CUDA_VISIBLE_DEVICES"


class Slot(NamedTuple):
    cores: tuple[int, ...]
    gpu: int | None  # Among those that JAX sees.

    def variables(self) -> dict[str, str]:
        if self.gpu is None:
            return NO_PREALLOCATION
        named = os.environ.get(VISIBLE)
        gpu = named.split(",")[self.gpu].strip() if named else str(self.gpu)
        return NO_PREALLOCATION | {VISIBLE: gpu}


def local_slots(survey: Survey, jobs: int, processes: int, parallel: int | None) -> list[Slot]:
    """Unless the user chose a number, each of a job's `processes` gets a core."""
    cores = usable_cores()
    wanted = parallel or max(1, int(min(len(cores), core_quota())) // processes)
    return share_out(survey, cores, min(jobs, wanted), insist=bool(parallel))


def share_out(survey: Survey, cores: Sequence[int], wanted: int, insist: bool) -> list[Slot]:
    """Return up to `wanted` slots. If the user insists, jobs share cores, but never memory."""
    # Each GPU gets a first job before any gets a second.
    room = [max(1, size // survey.job_bytes) for size in survey.gpu_bytes]
    gpus = [gpu for n in range(max(room, default=0)) for gpu, most in enumerate(room) if n < most]
    on_host = GPU_JOB_HOST_BYTES + survey.spilled_bytes if gpus else survey.job_bytes
    fitting = max(1, survey.host_bytes // on_host)
    fitting = min(fitting, len(gpus) or fitting)
    if insist and wanted > fitting:
        needed = survey.job_bytes + survey.spilled_bytes
        raise UsageError(
            f"A job needs {needed / GIB:.1f} GiB, so the free memory holds {fitting} at "
            f"a time, not {wanted}. Pass parallel={fitting}, or lower replay.capacity."
        )
    count = min(wanted, fitting)
    slots = []
    for number in range(count):
        first, end = number * len(cores) // count, (number + 1) * len(cores) // count
        slots.append(
            Slot(tuple(cores[first : max(end, first + 1)]), gpus[number] if gpus else None)
        )
    return slots


def usable_cores() -> list[int]:
    """The threads of one physical core come together, so that one job gets them all."""

    def first_sibling(core: int) -> int:
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        with suppress(OSError, ValueError):
            return int(siblings.read_text().replace("-", ",").split(",")[0])
        return core

    if not hasattr(os, "sched_getaffinity"):
        return list(range(os.cpu_count() or 1))
    return sorted(os.sched_getaffinity(0), key=lambda core: (first_sibling(core), core))


def core_quota(limit: Path = Path("/sys/fs/cgroup/cpu.max")) -> float:
    """A container may see every core of its host, and have the time of only a few."""
    with suppress(OSError, ValueError):  # There is no such file, or the quota is "max".
        quota, period = map(int, limit.read_text().split())
        return quota / period
    return math.inf

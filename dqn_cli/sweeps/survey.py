"""The checks that need JAX. They run in a child, so that the sweep itself never holds a GPU."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from dqn_cli.errors import RunError, UsageError
from dqn_cli.settings import flatten_config
from dqn_cli.sweeps import processes
from dqn_cli.sweeps.configs import fingerprint, in_job
from dqn_cli.sweeps.jobs import Job
from dqn_cli.training.settings import TrainConfig

NO_PREALLOCATION = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
SHAPELESS = ("seed", "overrides", "checkpoint.", "eval.", "log.", "schedule.", "optimizer.anneal")


class Survey(NamedTuple):
    job_bytes: int  # Of the largest job, on its device.
    host_bytes: int  # What is free.
    gpu_bytes: list[int]  # What JAX may use of each GPU.
    spilled_bytes: int = 0  # Of the largest replay that a job on a GPU keeps on the host.


def survey(jobs: Sequence[Job], here: bool) -> Survey:
    """Jobs that do not run `here` need not fit this machine."""
    settings = list({fingerprint(job.config, without="seed"): job for job in jobs[::-1]}.values())
    variables = NO_PREALLOCATION if here else {"JAX_PLATFORMS": "cpu"}
    child = processes.start(partial(measure, settings[::-1], here), variables, log=None)
    reply: Survey | UsageError | None = processes.result(child)
    if reply is None:
        raise RunError("The process that checks the jobs died, and no job was started.")
    if isinstance(reply, UsageError):
        raise reply
    return reply


def measure(jobs: Sequence[Job], here: bool, stopped: processes.Stopped) -> Survey | UsageError:
    warnings.simplefilter("ignore", FutureWarning)
    import jax

    from dqn_cli.envs.make import read_spaces
    from dqn_cli.training.device import cgroup_limits
    from dqn_cli.training.plan import Scratch, make_plan
    from dqn_cli.training.warm_start import initial_weights

    job_bytes, spilled_bytes, spaces = 0, 0, {}
    scratch: dict[str, Scratch] = {}
    for job in jobs:
        if stopped():
            break
        try:
            env = repr(job.config.env)
            if env not in spaces:
                spaces[env] = read_spaces(job.config.env)
            shapes = _shapes(job.config)
            plan = make_plan(job.config, spaces[env], scratch.get(shapes))
            if shapes not in scratch:
                initial_weights(plan.config, plan.spaces)
                scratch[shapes] = plan.scratch
            if here:
                plan.check_memory()
        except UsageError as error:
            return in_job(job.point, error)
        job_bytes = max(job_bytes, plan.total_bytes - plan.host_bytes)
        spilled_bytes = max(spilled_bytes, plan.host_bytes)
    gpus = [device for device in jax.local_devices() if device.platform == "gpu"]
    gpu_bytes = [(gpu.memory_stats() or {}).get("bytes_limit", job_bytes) for gpu in gpus]
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return Survey(job_bytes, min([free, *cgroup_limits(Path("/"))]), gpu_bytes, spilled_bytes)


def _shapes(config: TrainConfig) -> str:
    """Return what decides the sizes of a run's activations. A rate counts only as on or off."""
    values = flatten_config(config.to_json())
    for key, value in values.items():
        if key.startswith(("agent.", "optimizer.", "replay.")) and isinstance(value, float):
            values[key] = bool(value)
    return repr({key: value for key, value in values.items() if not key.startswith(SHAPELESS)})

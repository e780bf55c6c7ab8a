"""The hardware: what it is, what it is fast at, and how much memory it has."""

import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import jax
import psutil

from dqn_cli.training.settings import TrainConfig


def describe_device() -> str:
    device = jax.devices()[0]
    if device.platform != "cpu":
        return str(device.device_kind)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"CPU ({platform.machine()}, {cores} {'core' if cores == 1 else 'cores'})"


def best_precision(config: TrainConfig) -> Literal["float32", "bfloat16"]:
    """Choose bfloat16 where large products take the time, if the hardware multiplies it."""
    large = config.network.convolutional or config.agent.learner == "actor_critic"
    return "bfloat16" if large and _has_bfloat16() else "float32"


def _has_bfloat16() -> bool:
    device = jax.devices()[0]
    if device.platform != "cpu":
        major = str(getattr(device, "compute_capability", "")).partition(".")[0]
        return device.platform == "tpu" or (major.isdigit() and int(major) >= 8)
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()


def memory_limit_bytes() -> int:
    """Return the memory of the device that will hold the replay, or a container's share of it."""
    stats = jax.devices()[0].memory_stats()
    if stats and "bytes_limit" in stats:
        return int(stats["bytes_limit"])
    return min([int(psutil.virtual_memory().total), *cgroup_limits(Path("/"))])


def cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's control group and of those above it.

    Docker, Kubernetes, Slurm and systemd all set them there, under either version of the interface.
    """
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents) if name else ():
            with suppress(OSError, ValueError):  # The group is out of sight, or its limit is "max".
                yield int((root / f"sys/fs/cgroup/{controllers}/{folder}/{name}").read_text())


def compiler_options() -> dict[str, Any]:
    """Return the XLA options for anything that runs a network."""
    if jax.default_backend() != "cpu":
        return {}
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}  # Where the CPU has AVX-512.
    if jax.__version_info__ < (0, 11):
        # This pass removes the barriers of networks/products.py before they have done their job.
        options["xla_disable_hlo_passes"] = "cse_barrier_expander"
    return options

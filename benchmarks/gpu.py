"""Every GPU figure and check, sized for ten minutes on one H100 with 16 cores.

    python benchmarks/gpu.py

The timings come first, each alone on the machine. The checks then run side by side.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import full_replay
import minutes
import numpy as np
from emulators import alone
from speed import contestants
from timing import compare, dqn

from dqn_cli.records.checkpoint import find_checkpoint, read_checkpoint
from dqn_cli.sweeps.survey import NO_PREALLOCATION

SHORT = """train env=pong env.num_envs=16 schedule.total_steps=6_000 replay.capacity=400_000
schedule.warmup_steps=1_000 checkpoint.every_steps=0 optimizer.anneal_steps=6_000
schedule.epsilon.steps=1_000 replay.importance_steps=6_000 replay=prioritized
agent.average_steps=240"""


def pqn(folder: Path) -> None:
    words = "train env=breakout preset=pqn schedule.total_steps=250_000 checkpoint.every_steps=0"
    ours = dqn(*words.split(), f"out={folder}/pqn")["steps_per_s"]
    limit = alone("breakout", 128, 80_000)
    print(f"pqn {ours:.0f} steps/s, emulators alone {limit:.0f}: {ours / limit:.0%}", flush=True)


def portability(folder: Path) -> None:
    """One run is unbroken. The other starts with its replay on the host, and ends on the device."""
    whole, broken = folder / "whole", folder / "broken"
    dqn(*SHORT.split(), f"out={whole}")
    dqn(*SHORT.split(), "schedule.total_steps=3_200", "replay.placement=host", f"out={broken}")
    dqn("train", f"resume={broken}", "schedule.total_steps=6_000", "replay.placement=device")
    ours, theirs = (read_checkpoint(find_checkpoint(run)).weights for run in (whole, broken))
    same = all(np.array_equal(ours[name], theirs[name]) for name in ours)
    print(f"Resumed from a host replay, a run has an unbroken one's weights: {same}", flush=True)
    on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
    dqn("eval", f"checkpoint={whole}", "episodes=1", "max_steps=100", env=on_cpu)
    dqn("train", f"resume={whole}", "schedule.total_steps=6_100", env=on_cpu)
    print("A CPU evaluates and resumes the GPU's run.", flush=True)
    assert same, "The weights differ."


def main() -> None:
    device = dqn("train", "env=pong", "dry_run=true")["device"]
    if device.startswith("CPU"):
        sys.exit("JAX finds no GPU here. `make bench` has the figures for a CPU.")
    print(f"{device}, {os.cpu_count()} cores", flush=True)
    os.environ |= NO_PREALLOCATION
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ThreadPoolExecutor(max_workers=1) as pool:  # A stage that fails stops no other.
            stages = [
                pool.submit(compare, contestants("breakout", 50_000, 32, []), rounds=1),
                pool.submit(pqn, folder),
                pool.submit(minutes.measure, "pong", 1, folder, target=18, limit=2.5),
            ]
        print("Checks, whose times mean little", flush=True)
        with ThreadPoolExecutor() as pool:
            stages += [
                pool.submit(full_replay.measure, "pong", 1_000_000, "env.num_envs=64"),
                pool.submit(portability, folder),
            ]
    if failures := [repr(error) for stage in stages if (error := stage.exception())]:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()

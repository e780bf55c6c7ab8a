"""Fill a million-step Atari replay through the command, and measure memory, saving and resuming.

    python benchmarks/full_replay.py [--game pong] [--capacity 1_000_000]

Random play fills it, to save time. The Nature learner then runs until SIGTERM stops it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from timing import DQN, summaries

from dqn_cli.records.run_folder import read_summary

GIB, MIB = 2**30, 2**20


def watch(
    words: list[str], run: Path, steps: int
) -> tuple[subprocess.Popen, list[tuple[int, int]]]:
    """Train until a checkpoint reaches `steps`. Return the memory in use at each checkpoint."""
    command = [*DQN, "train", *words]
    process, memory = subprocess.Popen(command, stdout=subprocess.DEVNULL), {}
    for summary in summaries(process, run, period_s=0.1):
        if process.returncode is None:
            memory[summary["checkpoint_steps"] or 0] = psutil.Process(process.pid).memory_info().rss
            if max(memory) >= steps:
                return process, sorted(memory.items())
    sys.exit("The run ended early.")


def stop(process: subprocess.Popen) -> None:
    status = Path(f"/proc/{process.pid}/status")
    started, peak_kib = time.perf_counter(), 0
    process.terminate()
    while process.poll() is None:
        lines = [line for line in status.read_text().splitlines() if line.startswith("VmHWM")]
        peak_kib = int(lines[0].split()[1]) if lines else peak_kib
        time.sleep(0.01)
    seconds = time.perf_counter() - started
    print(f"SIGTERM to exit: {seconds:.2f} s. Peak memory: {peak_kib * 1024 / GIB:.2f} GiB")


def measure(game: str, capacity: int, *overrides: str) -> None:
    full = capacity + 20_000
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder)
        words = [f"env={game}", "preset=nature", f"replay.capacity={capacity}"]
        words += [f"schedule.warmup_steps={full}", "checkpoint.every_steps=10_000", f"out={run}"]
        process, memory = watch([*words, *overrides], run, full + 10_000)
        stop(process)
        speed = read_summary(run)["steps_per_s"]
        print(f"Learning from the full replay: {speed:.0f} steps/s")
        print("GiB at the last checkpoints:", [f"{rss / GIB:.2f}" for _, rss in memory[-5:]])
        for pattern in ("state/replay*", "state/newest.zst", "checkpoints/*"):
            sizes = [path.stat().st_size for path in run.glob(pattern)]
            print(f"{pattern}: {len(sizes)} files, {sum(sizes) / MIB:.1f} MiB")
        saved = read_summary(run)["checkpoint_steps"]
        started = time.perf_counter()
        process, _ = watch([f"resume={run}", "checkpoint.every_steps=16"], run, saved + 1)
        print(f"Resume to the next step's checkpoint: {time.perf_counter() - started:.0f} s")
        stop(process)
        (resume,) = read_summary(run)["resumes"]
        assert resume["exact"], "The emulators were not restored."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pong")
    parser.add_argument("--capacity", type=int, default=1_000_000)
    args = parser.parse_args()
    measure(args.game, args.capacity)


if __name__ == "__main__":
    main()

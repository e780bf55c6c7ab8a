"""Time the short waits: help, a repeated command's first step, and a small task from end to end.

    python benchmarks/waits.py [--rounds 3]

Every command runs once beforehand, so that Python's bytecode and the compiled agent are cached.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from timing import DQN, summaries


def whole(*words: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run([*DQN, *words], cwd=folder, capture_output=True, check=True)
        return time.perf_counter() - started


def first_step(*words: str) -> float:
    """A run writes its first summary once it has chosen its first actions."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        process = subprocess.Popen([*DQN, *words, f"out={folder}"], stderr=subprocess.DEVNULL)
        next(summaries(process, Path(folder), period_s=0.02), None)
        seconds = time.perf_counter() - started
        assert process.poll() is None, f"{words} failed"
        process.kill()
        process.wait()
        return seconds


WAITS = [
    (whole, "--help"),
    (first_step, "train env=cartpole"),
    (first_step, "train env=pong"),
    (whole, "train env=taxi"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    for measure, text in WAITS:
        _, *times = (measure(*text.split()) for _ in range(rounds + 1))
        print(f"dqn {text:<20} {measure.__name__:<11} {median(times):.2f} s", flush=True)


if __name__ == "__main__":
    main()

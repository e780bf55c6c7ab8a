"""Run commands for the benchmarks, and compare them in turns."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

DQN = [sys.executable, "-m", "dqn_cli"]
OUT = "out={fresh folder}"  # `compare` gives every round its own.


def run(command: list[str], **options: Any) -> dict[str, Any]:
    """Return the JSON on the command's last line, and its whole time as `seconds`."""
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1]) | {"seconds": time.perf_counter() - started}


def dqn(*words: str, **options: Any) -> dict[str, Any]:
    return run([*DQN, *words, "format=json"], **options)


def summaries(process: subprocess.Popen, run: Path, period_s: float) -> Iterator[dict[str, Any]]:
    """Yield a run's summary in every period, the last time after its process has ended."""
    while process.returncode is None:
        time.sleep(period_s)
        process.poll()
        if (run / "summary.json").exists():
            yield json.loads((run / "summary.json").read_bytes())


def compare(commands: dict[str, list[str]], rounds: int, whole: bool = False) -> None:
    """Print each command's steady speed as a ratio to the first's, and with `whole` its time."""
    results: dict[str, list[dict[str, Any]]] = {name: [] for name in commands}
    for number in range(1, rounds + 1):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as out:
                result = run([f"out={out}" if word == OUT else word for word in command])
            results[name].append(result)
            line = f"{name:<9} {result['steps_per_s']:6.0f} steps/s, {result['seconds']:.1f} s"
            print(f"round {number}: {line}", flush=True)
    baseline = next(iter(commands))
    for key, unit, power in [("steps_per_s", "steps/s", 1), *[("seconds", "s in all", -1)] * whole]:
        print()
        for name, rows in results.items():
            pairs = zip(rows, results[baseline], strict=True)
            ratios = [(ours[key] / theirs[key]) ** power for ours, theirs in pairs]
            print(
                f"{name:<9} {median(row[key] for row in rows):8.1f} {unit}  {median(ratios):.2f}x "
                f"{baseline} (rounds: {min(ratios):.2f} to {max(ratios):.2f})",
                flush=True,
            )

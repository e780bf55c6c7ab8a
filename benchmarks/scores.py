"""Train the defaults on several seeds, and print each last checkpoint's evaluation mean.

python benchmarks/scores.py [ENV ...] [--seeds 5] [--first-seed 100] [--set KEY=VALUE]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from statistics import median
from typing import Any

CLASSIC = ["cartpole", "acrobot", "mountain_car", "lunar_lander"]


def dqn(*words: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "dqn_cli", *words, "format=json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("envs", nargs="*", default=CLASSIC)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--set", action="append", default=[], help="passed on to dqn train")
    args = parser.parse_args()

    for env in args.envs:
        means = []
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            with tempfile.TemporaryDirectory() as out:
                started = time.perf_counter()
                dqn("train", f"env={env}", f"seed={seed}", f"out={out}", *args.set)
                seconds = time.perf_counter() - started
                result = dqn("eval", f"checkpoint={out}", f"episodes={args.episodes}", "seed=1")
            means.append(result["mean_return"])
            print(f"{env} seed {seed}: {means[-1]:.1f}, trained in {seconds:.0f} s", flush=True)
        print(f"{env}: median {median(means):.1f}, from {min(means):.1f} to {max(means):.1f}\n")


if __name__ == "__main__":
    main()

"""Time `preset=nature` beside a plain JAX DQN, in turns, and print the ratio.

Both play Breakout with the Nature network, and make one update of batch 32 every 4 steps.
Run it on an idle machine. Ratios carry from one run to the next far better than speeds do.

    python benchmarks/speed.py [--rounds 3] [--peer 'COMMAND'] [KEY=VALUE ...]
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

# The baseline's exploration, target period and warm-up, so that both do the same work.
SAME_WORK = [
    "schedule.total_steps=12_000",
    "schedule.warmup_steps=1_000",
    "schedule.target_period_steps=1_000",
    "schedule.epsilon.end=0.01",
    "schedule.epsilon.steps=0",
    "replay.capacity=100_000",
    "checkpoint.every_steps=0",
]


def steps_per_s(command: list[str]) -> float:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
    return float(json.loads(done.stdout.splitlines()[-1])["steps_per_s"])


def compare(commands: dict[str, list[str]], rounds: int) -> None:
    """Run the commands in turns, and print each one's speed as a ratio to the first's."""
    speeds: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(1, rounds + 1):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as out:
                speeds[name].append(steps_per_s(command + [f"out={out}"] * (name == "dqn")))
            print(f"round {number}: {name:<9} {speeds[name][-1]:6.0f} steps/s", flush=True)
    print()
    baseline = next(iter(commands))
    for name, values in speeds.items():
        ratios = [value / base for value, base in zip(values, speeds[baseline], strict=True)]
        print(
            f"{name:<9} {median(values):6.0f} steps/s  {median(ratios):.2f}x {baseline} "
            f"(rounds: {min(ratios):.2f} to {max(ratios):.2f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", help="passed on to dqn train")
    parser.add_argument("--game", default="breakout")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", help="a command whose last line is JSON with steps_per_s")
    args = parser.parse_args()

    baseline = [sys.executable, str(Path(__file__).with_name("plain_jax_dqn.py")), args.game]
    ours = [sys.executable, "-m", "dqn_cli", "train", f"env={args.game}", "preset=nature"]
    commands = {"plain JAX": baseline, "dqn": [*ours, *SAME_WORK, *args.overrides, "format=json"]}
    compare(commands | ({"peer": shlex.split(args.peer)} if args.peer else {}), args.rounds)


if __name__ == "__main__":
    main()

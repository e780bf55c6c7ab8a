"""Time `preset=nature` beside a plain JAX DQN, in turns, and print the ratio.

Both play Breakout with the Nature network, and make one update of batch 32 every 4 steps.
Run it on an idle machine. Ratios carry from one run to the next far better than speeds do.

    python benchmarks/speed.py [--rounds 3] [--batch 32] [--peer 'COMMAND'] ['KEY=VALUE ...' ...]

Each quoted set of overrides is one more contestant, as in: precision=float32 env.num_envs=128
"""

import argparse
import shlex
import sys
from pathlib import Path

from timing import DQN, OUT, compare

# The baseline's exploration, target period and warm-up, so that both do the same work.
SAME_WORK = [
    "schedule.warmup_steps=1_000",
    "schedule.target_period_steps=1_000",
    "schedule.epsilon.end=0.01",
    "schedule.epsilon.steps=0",
    "replay.capacity=100_000",
    "checkpoint.every_steps=0",
]


def contestants(game: str, steps: int, batch: int, variants: list[str]) -> dict[str, list[str]]:
    baseline = [sys.executable, str(Path(__file__).with_name("plain_jax_dqn.py")), game]
    baseline += ["--batch", str(batch), "--steps", str(min(steps, 4000))]
    ours = [*DQN, "train", f"env={game}", "preset=nature", *SAME_WORK, "format=json", OUT]
    ours += [f"schedule.total_steps={steps}", f"replay.batch_size={batch}"]
    return {"plain JAX": baseline, "dqn": ours} | {v: [*ours, *v.split()] for v in variants}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("variants", nargs="*", help="passed on to dqn train")
    parser.add_argument("--game", default="breakout")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--peer", help="a command whose last line is JSON with steps_per_s")
    args = parser.parse_args()
    commands = contestants(args.game, args.steps, args.batch, args.variants)
    compare(commands | ({"peer": shlex.split(args.peer)} if args.peer else {}), args.rounds)


if __name__ == "__main__":
    main()

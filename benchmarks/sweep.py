"""Time a sweep of two Atari jobs, side by side and one after the other, in turns.

The times are of the whole command, with its checks, compilation and final evaluations.
Run it on an idle machine. On a large one, `taskset -c 0,1` in front gives the case of two cores.

    python benchmarks/sweep.py [--rounds 3] [--steps 50_000] [KEY=VALUE ...]
"""

import argparse
import tempfile
from statistics import median

from timing import dqn

WAYS = {"side by side": 2, "one after the other": 1}


def seconds(words: list[str]) -> float:
    with tempfile.TemporaryDirectory() as out:
        return dqn("train", "-m", *words, f"out={out}")["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", help="passed on to dqn train")
    parser.add_argument("--game", default="pong")
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    words = [f"env={args.game}", "seed=0,1", f"schedule.total_steps={args.steps}"]
    words += ["eval.episodes=2", *args.overrides]
    times: dict[str, list[float]] = {way: [] for way in WAYS}
    for number in range(1, args.rounds + 1):
        for way, parallel in WAYS.items():
            times[way].append(seconds([*words, f"parallel={parallel}"]))
            print(f"round {number}: {way:<19} {times[way][-1]:6.1f} s", flush=True)
    gains = [serial / together for together, serial in zip(*times.values(), strict=True)]
    print(
        f"\nSide by side is {median(gains):.2f}x as fast "
        f"(rounds: {min(gains):.2f} to {max(gains):.2f})"
    )


if __name__ == "__main__":
    main()

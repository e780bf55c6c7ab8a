"""Train the default on each task, and score its last checkpoint from 0 (random play) to 1.

cd benchmarks && python -m suite [TASK ...] [--set-aside] [--seeds 3] [--set KEY=VALUE]
"""

import argparse
import contextlib
import io
import tempfile
from statistics import fmean

import dqn_cli
from suite import results, tasks, yardsticks


def train_and_play(name: str, words: list[str]) -> tuple[float, dict]:
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stderr(io.StringIO()):
        summary = dqn_cli.train(f"env=suite.tasks:{name}", *words, f"out={out}")
        return tasks.mean_return(name, dqn_cli.load(out).act, yardsticks.EPISODES), summary


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", default=tasks.FOR_TUNING)
    parser.add_argument("--set-aside", action="store_true", help="add the tasks that are set aside")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--record", action="store_true", help="write the runs to results.csv")
    parser.add_argument("--set", action="append", default=[], help="passed on to dqn train")
    args = parser.parse_args()

    scores = []
    for name in [*args.tasks, *(tasks.SET_ASIDE if args.set_aside else ())]:
        seeds = range(args.first_seed, args.first_seed + args.seeds)
        runs = [train_and_play(name, [*args.set, f"seed={seed}"]) for seed in seeds]
        returns, summaries = zip(*runs, strict=True)
        for seed, (score, summary) in zip(seeds, runs, strict=True) if args.record else ():
            results.record(name, "dqn", seed, summary["steps"], score, summary["wall_s"])
        scores.append(fmean(yardsticks.normalized(name, each) for each in returns))
        print(
            f"{name:<18} {scores[-1]:5.2f}  {summaries[0]['steps']:>9,} steps in "
            f"{fmean(summary['wall_s'] for summary in summaries):4.0f} s  "
            f"returns {', '.join(f'{each:.4g}' for each in returns)}",
            flush=True,
        )
    print(f"mean {fmean(scores):.2f}, lowest {min(scores):.2f}")


main()

"""Score the default recipe after 500,000 steps with sticky actions, beside Dopamine's DQN at 2.5M.

    python benchmarks/sticky.py [GAME ...] [--parallel 1]

Ours is 20 episodes under `sticky_train`, the rules of the training episodes that Dopamine reports.
"""

import argparse
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

from timing import dqn

from dqn_cli.report.published import published_curves
from dqn_cli.sweeps.survey import NO_PREALLOCATION

GAMES = ["battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert", "pong", "breakout"]
RUN = """train env.sticky=0.25 seed=201 schedule.total_steps=500_000 checkpoint.every_steps=0
eval.every_steps=500_000 eval.protocol=sticky_train eval.episodes=20"""


def compare(game: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        ours = dqn(*RUN.split(), f"env={game}", f"out={out}")["eval"]["mean_return"]
    theirs = [
        f"{curve.source} {curve.agent} {score:.1f}"
        for curve in published_curves([game])
        for steps, score in zip(curve.steps, curve.mean_return, strict=True)
        if curve.agent.startswith("dqn") and 2_250_000 < steps <= 2_500_000
    ]
    print(f"{game:<15} {ours:8.1f}   {', '.join(theirs)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=GAMES)
    parser.add_argument("--parallel", type=int, default=1)
    args = parser.parse_args()
    os.environ |= NO_PREALLOCATION
    with ThreadPoolExecutor(args.parallel) as pool:
        list(pool.map(compare, args.games))


if __name__ == "__main__":
    main()

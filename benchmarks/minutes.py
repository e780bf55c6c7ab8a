"""Time the default recipe from the command's start to a score, and plot score against minutes.

    python benchmarks/minutes.py train pong --target 18 --seeds 3
    python benchmarks/minutes.py train breakout
    python benchmarks/minutes.py plot docs/minutes.png

Checkpoints are evaluated after training, so that takes none of the time. With a target, a run stops
once its training episodes reach it, and its time is that of the first checkpoint from which every
evaluation does. Without one, a run goes on to its end or the limit, and its last is evaluated.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from timing import DQN, dqn, summaries

from dqn_cli.records.checkpoint import checkpoint_path

RESULT = "minutes.json"
FIRST_SEED = 201  # The recipe was chosen on seed 100.


def train(game: str, seed: int, run: Path, target: float | None, limit: float) -> list[dict]:
    """Return the steps, minutes and training return at each checkpoint."""
    words = [f"env={game}", f"seed={seed}", f"out={run}", f"schedule.max_minutes={limit}"]
    words += ["checkpoint.every_steps=25_000", "checkpoint.keep=0"] if target else []
    started, points = time.perf_counter(), {}
    process = subprocess.Popen([*DQN, "train", *words], stdout=subprocess.DEVNULL)
    for summary in summaries(process, run, period_s=0.2):
        steps, score = summary["checkpoint_steps"], summary["train_return"]
        if steps and steps not in points and summary["status"] != "interrupted":
            minutes = (time.perf_counter() - started) / 60
            points[steps] = {"steps": steps, "minutes": minutes, "train_return": score}
            if target and score is not None and score >= target:
                process.terminate()
    if process.returncode not in (0, 143):
        sys.exit(f"{run} failed.")
    return list(points.values())


def judge(run: Path, points: list[dict], target: float | None, episodes: int) -> dict | None:
    """Evaluate from the end backwards. Return the earliest point that counts, if any does."""
    reached = None
    for point in reversed(points):
        path = checkpoint_path(run, point["steps"])
        point["eval"] = dqn("eval", f"checkpoint={path}", f"episodes={episodes}")["mean_return"]
        print(point, flush=True)
        if target and point["eval"] < target:
            break
        reached = point
        if not target:
            break
    return reached


def measure(game: str, seeds: int, out: Path, target: float | None, limit: float) -> None:
    times = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        run = out / f"{game}-{seed}"
        points = train(game, seed, run, target, limit)
        point = judge(run, points, target, episodes=10 if target else 30)
        (run / RESULT).write_text(json.dumps({"game": game, "points": points}))
        times.append(point["minutes"] if point else float("inf"))
        text = "{eval:.1f} after {minutes:.2f} minutes and {steps:,} steps"
        print(f"{game}, seed {seed}:", text.format(**point) if point else "missed", flush=True)
    print(f"{game}: median {median(times):.2f} minutes", flush=True)


def plot(out: Path, picture: Path) -> None:
    import matplotlib.pyplot as plt

    results = [json.loads(path.read_text()) for path in sorted(out.glob(f"*/{RESULT}"))]
    games = sorted({result["game"] for result in results}, reverse=True)
    figure, (panels,) = plt.subplots(1, len(games), figsize=(9, 3.2), squeeze=False)
    for game, axes in zip(games, panels, strict=True):
        for seed, points in enumerate(each["points"] for each in results if each["game"] == game):
            for key, style, label in (
                ("train_return", "-", "Last 20 training episodes"),
                ("eval", "o", "Evaluation"),
            ):
                known = [(p["minutes"], p[key]) for p in points if p.get(key) is not None]
                axes.plot(
                    *zip(*known, strict=True), f"C{seed}{style}", label=None if seed else label
                )
        axes.set(title=game.title(), xlabel="Minutes", ylabel="Score", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
    panels[-1].legend(frameon=False)
    figure.tight_layout()
    figure.savefig(picture, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["train", "plot"])
    parser.add_argument("subject", help="the game, or the picture's path")
    parser.add_argument("--target", type=float)
    parser.add_argument("--limit", type=float, default=60, help="minutes of training")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/minutes"))
    args = parser.parse_args()
    if args.command == "plot":
        return plot(args.out, Path(args.subject))
    return measure(args.subject, args.seeds, args.out, args.target, args.limit)


if __name__ == "__main__":
    main()

"""Human-normalised Atari scores.

The table holds the no-op-start baselines of Wang et al. (2016), as tabulated by John Quan and
Georg Ostrovski in DeepMind's dqn_zoo.
"""

import csv
from importlib.resources import files


def human_normalised(game: str, score: float) -> float | None:
    """Return 0 for random play and 1 for the human tester, or None outside the 57 games."""
    table = (files("dqn_cli.envs") / "atari_human_random.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(table.splitlines()):
        if row["game"] == game:
            random, human = float(row["random"]), float(row["human"])
            return (score - random) / (human - random)
    return None

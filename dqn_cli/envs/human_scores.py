"""Human-normalised Atari scores.

The table holds the no-op-start baselines of Wang et al. (2016), as tabulated by John Quan and
Georg Ostrovski in DeepMind's dqn_zoo.
"""

import csv
from importlib.resources import files


def human_normalised(game: str, score: float) -> float | None:
    """Return 0 for random play and 1 for the human tester, or None outside the 57 games."""
    row = _row(game)
    return (score - row["random"]) / (row["human"] - row["random"]) if row else None


def random_score(game: str) -> float | None:
    return _row(game).get("random")


def _row(game: str) -> dict[str, float]:
    table = (files("dqn_cli.envs") / "atari_human_random.csv").read_text(encoding="utf-8")
    rows = [row for row in csv.DictReader(table.splitlines()) if row["game"] == game]
    return {player: float(row[player]) for row in rows for player in ("random", "human")}

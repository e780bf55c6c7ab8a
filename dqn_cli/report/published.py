"""Published Atari scores and learning curves. data/README.md gives their sources."""

import csv
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import NamedTuple

FRAMES_PER_STEP = 4
DOPAMINE_WINDOW_FRAMES = 1_000_000
AGENTS = {
    "dqn_2013": "DQN 2013",
    "dqn_nature": "Nature DQN",
    "dqn_nature_30min": "Nature DQN",
    "double_dqn": "Double DQN",
    "double_dqn_tuned": "Double DQN, tuned",
    "prioritized_rank": "Prioritised, rank",
    "prioritized_proportional": "Prioritised, proportional",
    "dueling": "Dueling",
    "prioritized_dueling": "Prioritised dueling",
    "c51": "C51",
    "qr_dqn": "QR-DQN",
    "iqn": "IQN",
    "rainbow": "Rainbow",
    "bbf": "BBF",
}
# Every agent at once would crowd out our own scores. The others are in the page's last table.
LANDMARKS = {"DQN 2013", "Nature DQN", "Double DQN", "Rainbow", "BBF"}


class Paper(NamedTuple):
    agent: str
    protocol: str
    steps: int


class PublishedScore(NamedTuple):
    env: str
    paper: Paper
    score: float
    source: str


class PublishedCurve(NamedTuple):
    env: str
    source: str
    agent: str
    protocol: str
    seeds: int
    steps: list[int]  # The middle of the span that each mean is over, as in our own curves.
    mean_return: list[float]


def published_scores(games: Collection[str]) -> list[PublishedScore]:
    scores = []
    rows = [row for row in _rows("paper_scores.csv") if row["game"] in games]
    for row in sorted(rows, key=lambda row: (row["game"], list(AGENTS).index(row["agent"]))):
        # The 2013 paper's "frames" are read as steps, as in its preset.
        steps = int(row["frames"]) // (1 if row["agent"] == "dqn_2013" else FRAMES_PER_STEP)
        paper = Paper(AGENTS[row["agent"]], row["protocol"], steps)
        scores.append(PublishedScore(row["game"], paper, float(row["score"]), row["source"]))
    return scores


def scores_to_compare(games: Collection[str], protocols: Collection[str]) -> list[PublishedScore]:
    """Return the landmarks under our protocols or, if there are none, the Nature paper's."""
    scores = [score for score in published_scores(games) if score.paper.agent in LANDMARKS]
    matching = [score for score in scores if score.paper.protocol in protocols]
    return matching or [score for score in scores if score.paper[:2] == ("Nature DQN", "noop_5min")]


def published_curves(games: Collection[str]) -> list[PublishedCurve]:
    points = defaultdict(list)
    for row in _rows("dopamine_curves.csv"):
        if row["game"] in games:
            key = row["game"], row["source"], row["agent"], row["protocol"], int(row["seeds"])
            steps = (int(row["frames"]) - DOPAMINE_WINDOW_FRAMES // 2) // FRAMES_PER_STEP
            points[key].append((steps, float(row["mean_return"])))
    return [
        PublishedCurve(*key, [steps for steps, _ in line], [value for _, value in line])
        for key, line in points.items()
    ]


@cache
def _rows(name: str) -> list[dict[str, str]]:
    text = (files("dqn_cli.report") / "data" / name).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))

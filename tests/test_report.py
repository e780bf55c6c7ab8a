import csv
import json
import shutil
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import TINY
from PIL import Image
from report_runs import write_run

from dqn_cli.envs.suites import SUITES

EPISODES = [(steps, {"train/return": steps / 1000}) for steps in range(10_000, 1_000_001, 10_000)]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def svg_text(path):
    return " ".join(ElementTree.parse(path).getroot().itertext())


def test_a_real_run_reports_its_own_evaluations(dqn):
    summary = dqn(f"train {TINY} eval.every_steps=200 eval.episodes=2 out=run format=json").json
    later = dqn("eval checkpoint=run episodes=3 epsilon=0.5 format=json").json
    report = dqn("report run format=json").json
    scores = {group["protocol"]: group["mean_return"] for group in report["groups"]}
    assert scores == pytest.approx(
        {"greedy": summary["eval"]["mean_return"], "greedy+epsilon=0.5": later["mean_return"]}
    )
    assert {"evaluation_steps.png", "training_time.svg", "index.html"} <= set(report["files"])
    assert all(Path("run/report", name).stat().st_size for name in report["files"])


def test_a_sweep_over_games_gets_every_figure_on_a_page_that_stands_alone(dqn):
    for game in SUITES["atari5"]:
        for preset, score in ("fast", 5000), ("rainbow", 9000):
            for seed in range(2):
                folder, run = f"sweep/{game}-{preset}-{seed}", {"env": game, "seed": seed}
                run |= {"score": score + seed, "protocol": "noop_30min", "scalars": EPISODES}
                write_run(folder, {"preset": preset, "schedule.total_steps": 1_000_000}, **run)
    outcome = dqn("report sweep")
    assert outcome.status == 0
    assert "Atari-5" in outcome.out
    assert "published: Rainbow (noop_30min, 50M steps)" in outcome.out
    folder = Path("sweep/report")
    names = {"scores", "training_steps", "training_time", "aggregates", "profiles", "improvement"}
    names |= {"evaluation_steps", "evaluation_time"}
    assert {path.stem for path in folder.glob("*.png")} == names
    assert all(Image.open(folder / f"{name}.png").width > 1000 for name in names)
    page = Page(folder / "index.html")
    assert all(link.startswith("data:") for link in page.links)
    shown = {b64decode(link.partition(",")[2]) for link in page.links if "svg" in link[:20]}
    assert shown == {(folder / f"{name}.svg").read_bytes() for name in names}
    assert "Dopamine's DQN (sticky_train, 5 seeds" in svg_text(folder / "training_steps.svg")
    (improvement,) = rows(folder / "improvements.csv")
    assert (improvement["method"], improvement["value"]) == ("preset=rainbow", "1.0")
    assert len(rows(folder / "runs.csv")) == 20


def test_names_stay_text_everywhere(dqn):
    values = ["<script>alert(1)</script>", r"$\nonsense{$", "=1+1", "_\x1b[2J"]
    for index, value in enumerate(values):
        settings = {"env.kwargs.name": value}
        write_run(f"@runs/{index}", settings, env="_my$env$-v0", scalars=EPISODES[:3])
    outcome = dqn("report @runs out=out")
    assert outcome.status == 0
    assert "\x1b" not in outcome.out
    page = Page("out/index.html")
    assert "script" not in page.tags
    for text in page.text, svg_text("out/scores.svg"), svg_text("out/training_steps.svg"):
        assert all(name in text for name in [*values[:3], "_my$env$-v0", r"_\x1b[2J"])
    runs = rows("out/runs.csv")
    assert {run["run"][:2] for run in runs} == {"'@"}
    assert "'=1+1" in {run["env.kwargs.name"] for run in runs}


def test_a_users_metrics_get_a_figure_each_whatever_their_names(dqn):
    tags = ["learn/../Gap", "learn/gap", "learn/<script>$\\x{$\x1b" + "é" * 300]
    events = [(n, dict.fromkeys([*tags, "learn/loss"], n / 2)) for n in (10, 20)]
    write_run("run", protocol=None, scalars=events)
    files = dqn("report run format=json").json["files"]
    names = ["metric_learn_gap", "metric_learn_gap-6", "metric_learn_script_x_"]
    figures = {f"{name}.{kind}" for name in names for kind in ("png", "svg")}
    assert {name for name in files if name.startswith("metric")} == figures
    assert "learn/../Gap" in svg_text("run/report/metric_learn_gap.svg")
    page = Page("run/report/index.html")
    assert "script" not in page.tags
    assert all(text in page.text for text in [*tags[:2], r"learn/<script>$\x{$\x1b"])
    points = {(row["measure"], row["x"], row["value"]) for row in rows("run/report/curves.csv")}
    assert points == {(tag, *at) for tag in tags for at in [("10.0", "5.0"), ("20.0", "10.0")]}


def test_negative_scores_stay_numbers_in_csv(dqn):
    write_run("run", score=-21.0)
    dqn("report run")
    assert rows("run/report/groups.csv")[0]["mean_return"] == "-21.0"


def test_paths_are_taken_as_typed_and_a_run_counts_once(dqn):
    odd = "lr=0.1,é [a] b"
    write_run(f"{odd}/one", status="failed")
    write_run("home/two", status="failed", seed=1)
    Path(odd, "loop").symlink_to(Path(odd).resolve())
    report = dqn("report format=json ~/two", odd, f"{odd}/one", "out=~/a=b, é").json
    assert len(report["runs"]) == 2
    assert Path("home/a=b, é/index.html").exists()


def test_it_never_looks_inside_a_runs_state(dqn):
    write_run("run", status="failed")
    write_run("run/state/decoy")
    assert len(dqn("report run format=json").json["runs"]) == 1


def test_failed_and_damaged_runs_are_named_and_the_rest_reported(dqn):
    write_run("runs/good")
    write_run("runs/failed", seed=1, status="failed", protocol=None, error="out of memory")
    (write_run("runs/damaged", seed=2) / "summary.json").write_text("{")
    outcome = dqn("report runs")
    assert outcome.status == 0
    assert "single seed; left out: 1 failed" in outcome.out
    for text in outcome.err, Page("runs/report/index.html").text:
        assert "out of memory" in text
        assert "damaged/summary.json is damaged" in text


def test_only_the_best_of_many_methods_are_drawn(dqn):
    for steps in range(1, 13):
        write_run(f"runs/{steps}", {"agent.n_step": steps}, score=steps)
    assert len(dqn("report runs format=json").json["groups"]) == 12
    drawn = svg_text("runs/report/scores.svg")
    assert [n for n in range(1, 13) if f"n_step={n} " not in drawn] == [1, 2]
    assert "Only the best 10" in Page("runs/report/index.html").text


def test_a_new_report_replaces_its_own_files_and_no_others(dqn):
    write_run("runs/a")
    dqn("report runs")
    Path("runs/report/notes.txt").write_text("mine")
    shutil.rmtree("runs/a")
    write_run("runs/a", status="failed")
    assert dqn("report runs").status == 0
    assert not Path("runs/report/scores.png").exists()
    Path("runs/report/scores.png").write_text("mine")
    write_run("runs/b", seed=1)
    outcome = dqn("report runs")
    assert outcome.status == 2
    assert "scores.png was not written by dqn report" in outcome.err
    assert {Path("runs/report", n).read_text() for n in ("notes.txt", "scores.png")} == {"mine"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Say which runs"),
        ("rnu", "rnu does not exist. Did you mean run?"),
        ("empty", "holds no run"),
        ("run/config.yaml", "holds no run"),
        ("run fromat=json", "Did you mean format?"),
        ("run --out", "Did you mean out=...?"),
        ("run format=csv", "text and json"),
        ("run out=", "has no value"),
        ("run out=run", "is not an earlier report"),
        ("run out=run/config.yaml", "is not an earlier report"),
        ("run out=run/config.yaml/x", "Cannot write"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(dqn, words, message):
    write_run("run")
    Path("empty").mkdir()
    before = set(Path().rglob("*"))
    outcome = dqn(f"report {words}")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert set(Path().rglob("*")) == before


def test_it_needs_no_jax_and_prints_only_json():
    write_run("run")
    command = [sys.executable, "-X", "importtime", "-m", "dqn_cli", "report", "run", "format=json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["groups"][0]["mean_return"] == 1
    assert "jax" not in {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

"""A broken run, resumed, against an unbroken one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import TESTS, TINY, assert_same_weights, events, stop_after, summary, weights

from dqn_cli.records.archive import write_archive
from dqn_cli.records.checkpoint import list_checkpoints
from dqn_cli.records.state import read_state
from dqn_cli.replay import transfer


def curve(run, tag):
    return [(event.step, event.value) for event in events(run).Scalars(tag)]


@pytest.mark.parametrize(
    "text",
    [
        "env=lunar_lander schedule.steps_per_round=50 eval.every_steps=400 eval.episodes=1",
        "env=Taxi-v4 preset=prioritized env.num_envs=3 env.workers=2",
    ],
)
def test_a_run_that_is_stopped_and_moved_ends_as_an_unbroken_one(dqn, monkeypatch, text):
    monkeypatch.setattr(transfer, "PIECE_BYTES", 2000)  # So that the replay takes many blocks.
    train = f"train {text} network.hidden=[8] schedule.total_steps=1200 replay.capacity=300"
    whole = dqn(f"{train} env.workers=0 out=whole format=json").json
    stop_after(monkeypatch, 770)
    status, out, _ = dqn(f"{train} out=run")
    assert (status, "dqn train resume=run" in out) == (143, True)
    assert len(list(Path("run/state").iterdir())) > 4
    shutil.move("run", "new place")
    resumed = dqn("train format=json", "resume=new place").json
    assert_same_weights("new place", "whole")
    for key in ("status", "steps", "updates", "episodes", "train_return", "eval", "best"):
        assert resumed[key] == whole[key]
    assert [each["exact"] for each in resumed["resumes"]] == [True]
    assert curve("new place", "train/return") == curve("whole", "train/return")
    # The ring holds 300 of the 1,200 steps, and the disk holds little more than the ring.
    (journal,) = read_state(Path("whole")).description["journals"].values()
    assert len(list(Path("whole/state").iterdir())) == len(journal["blocks"]) + 1
    assert sum(journal["blocks"][0]["stop"]) > 800


def test_an_extended_run_equals_one_that_was_longer_from_the_start(dqn):
    dqn(f"train {TINY} schedule.steps_per_round=1 out=run")
    dqn("train config=run/config.yaml schedule.total_steps=800 out=whole")
    before = Path("run/summary.json").read_bytes()
    status, _, err = dqn("train resume=run")
    assert (status, "is complete" in err, Path("run/summary.json").read_bytes()) == (
        0,
        True,
        before,
    )
    assert dqn("train resume=run schedule.total_steps=8e2 env=CartPole-v1 seed=0").status == 0
    assert_same_weights("run", "whole")
    assert yaml.safe_load(Path("run/config.yaml").read_text())["schedule"]["total_steps"] == 800
    assert len(dqn("eval checkpoint=run/checkpoints/* episodes=1 format=json").json) == 20
    assert len(list(Path("run/eval").iterdir())) == 1


def test_what_a_killed_run_logged_after_its_checkpoint_is_dropped(dqn, monkeypatch):
    stop_after(monkeypatch, 200)
    dqn(f"train {TINY} out=run")
    shutil.copytree("run", "killed")
    dqn("train resume=run")
    for path in Path("run").glob("events.*"):  # As if it had gone on, and saved nothing.
        shutil.copy(path, "killed")
    list_checkpoints(Path("killed"))[-1].unlink()  # And had died between its state and weights.
    dqn("train resume=killed")
    for tag in ("train/return", "schedule/epsilon"):
        assert curve("killed", tag) == curve("run", tag)
    assert len(list(Path("killed").glob("events.*"))) == 2
    assert len(list_checkpoints(Path("killed"))) == len(list_checkpoints(Path("run")))


def test_episodes_that_cannot_be_restored_restart_and_the_replay_stays_true(dqn, monkeypatch):
    stop_after(monkeypatch, 200)
    text = "env=toy_envs:Unrepeatable-v0 env.num_envs=1 schedule.total_steps=400 network.hidden=[4]"
    dqn(f"train {text} replay.capacity=1000 out=run")
    status, _, err = dqn("train resume=run")
    assert (status, "could not be restored" in err) == (0, True)
    assert summary("run")["resumes"][0]["exact"] is False
    rows = read_state(Path("run")).arrays
    seen, first, terminated = (
        rows[f"replay0/{k}"] for k in ("frame/vector", "first", "terminated")
    )
    assert (np.diff(seen, axis=0)[~first[1:]] == [0, 0, 1]).all()
    real = (~first | terminated)[1:]
    assert real.sum() == 400
    paid = 10 * seen[:-1, 2] + rows["replay0/action"][1:]
    np.testing.assert_array_equal(rows["replay0/reward"][1:][real], paid[real])


AWKWARD = "train env=toy_envs:Awkward-v0 network.hidden=[4] schedule.total_steps=400"


@pytest.mark.parametrize(
    ("habit", "exact"), [("philox", True), ("legacy", False), ("cards", False), ("count", False)]
)
def test_an_awkward_environment_resumes_and_says_how(dqn, monkeypatch, habit, exact):
    stop_after(monkeypatch, 200)
    assert dqn(f"{AWKWARD} env.kwargs.habit={habit} out=run").status == 143
    assert dqn("train resume=run format=json").json["resumes"][0]["exact"] is exact


def test_evaluation_leaves_the_global_generator_alone(dqn):
    dqn(f"{AWKWARD} env.kwargs.habit=global out=quiet")
    dqn(f"{AWKWARD} env.kwargs.habit=global eval.every_steps=200 out=busy")
    assert_same_weights("quiet", "busy")


def test_a_sequences_unwritten_rows_do_not_set_the_scale(dqn):
    dqn(f"{AWKWARD} env.kwargs.habit=philox network.lstm=2 replay.batch_size=8 out=run")
    assert weights("run")["input/scale"] == pytest.approx(0.5, abs=0.3)


def test_an_extension_that_could_learn_nothing_is_refused(dqn):
    dqn(f"train {TINY} optimizer.final_rate_share=0 out=run")
    assert "would learn nothing more" in dqn("train resume=run schedule.total_steps=800").err


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(TESTS / "fixtures" / "v1_resumable", tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def test_a_run_of_format_version_1_resumes_in_another_precision(dqn, old):
    result = dqn("train resume=run precision=bfloat16 format=json").json
    assert (result["status"], result["steps"], result["precision"]) == (
        "finished",
        1000,
        "bfloat16",
    )


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("seed=5", "seed=5 cannot apply"),
        ("env=acrobot", "env=acrobot cannot apply"),
        ("preset=nature", "preset=nature cannot apply"),
        ("replay=uniform", "replay.prioritized=False cannot apply"),
        ("network.hidden=[9]", "network.hidden=[9] cannot apply"),
        ("out=elsewhere", "out=elsewhere cannot apply"),
        ("schedule.total_steps=200", "has already made"),
    ],
)
def test_an_override_that_cannot_apply_is_refused_by_name(dqn, old, word, message):
    before = contents(old)
    status, _, err = dqn(f"train resume=run {word}")
    assert (status, message in err, contents(old)) == (2, True, before)


@pytest.mark.parametrize("pattern", ["newest.zst", "replay*"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-2]),
        lambda path: path.write_bytes(
            path.read_bytes().replace(path.read_bytes()[200:204], b"dqn!")
        ),
        Path.unlink,
    ],
)
def test_damaged_state_is_refused_and_the_weights_still_open(dqn, old, pattern, damage):
    damage(next((old / "state").glob(pattern)))
    before = contents(old)
    status, _, err = dqn("train resume=run")
    assert (status, "run/state" in err, "init=run" in err, contents(old)) == (2, True, True, before)
    assert weights("run")


def test_a_state_cannot_name_a_file_outside_itself(dqn, old):
    state = read_state(old)
    block = state.description["journals"]["replay0"]["blocks"][0]
    block["file"] = f"../../{block['file']}"
    write_archive(old / "state" / "newest.zst", state)
    assert "not the name of one of its blocks" in dqn("train resume=run").err


def test_a_config_that_was_edited_by_hand_is_refused(dqn, old):
    path = old / "config.yaml"
    path.write_text(path.read_text().replace("gamma: 0.995", "gamma: 0.5"))
    assert "agent.gamma=0.5 cannot apply" in dqn("train resume=run").err


def test_a_run_that_saved_nothing_starts_again(dqn):
    dqn(f"train {TINY} out=whole")
    Path("run").mkdir()
    shutil.copy("whole/config.yaml", "run")
    assert dqn("train resume=run").status == 0
    assert_same_weights("run", "whole")


def test_init_starts_a_new_run_from_old_weights(dqn):
    shutil.copytree(TESTS / "fixtures" / "v1_cartpole", "old")
    status, _, err = dqn("train env=cartpole init=old out=run")
    assert (status, "network.hidden=[32,32]" in err, Path("run").exists()) == (2, True, False)
    assert "of the same form" in dqn("train env=acrobot init=old").err
    text = "schedule.total_steps=200 optimizer.learning_rate=1e-9 eval.episodes=2"
    result = dqn(f"train init=old {text} out=run format=json").json
    assert (result["steps"], result["eval"]["mean_return"] > 475) == (200, True)


def test_snapshots_are_thinned_evenly_and_the_best_stays(dqn):
    dqn(f"train {TINY} eval.every_steps=16 eval.episodes=1 checkpoint.keep=6 out=run")
    steps = [int(path.stem[5:]) for path in list_checkpoints(Path("run"))]
    best = json.loads(Path("run/summary.json").read_text())["best"]["steps"]
    assert (len(steps), steps[-1], best in steps) == (6, 400, True)
    assert np.diff([0, *steps]).max() <= 2 * 400 / 5

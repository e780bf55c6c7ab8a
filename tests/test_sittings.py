"""How a run starts and ends: its folder, its pre-training, its evaluations and its saves."""

import itertools
import os
import shutil
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
import safetensors
from helpers import assert_same_weights, config, events, stop_after, summary
from moody_envs import MOODY
from viewing import untrained

from dqn_cli.cli.run_status import run_status
from dqn_cli.records import state
from dqn_cli.training import recorder, scoring
from dqn_cli.training.progress import Progress
from dqn_cli.training.runner import Runner

TRAIN = f"train {MOODY} checkpoint.every_steps=0"


class Killed(BaseException):
    """Nothing is saved on its way out, as after SIGKILL."""


def curve(folder, tag):
    return [(event.step, event.value) for event in events(folder).Scalars(tag)]


def spy(monkeypatch, owner, name, before=lambda *_: None):
    """Return a list that gets the arguments of each call."""
    calls, function = [], getattr(owner, name)

    def noted(*arguments, **options):
        calls.append(arguments)
        before(*arguments)
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, noted)
    return calls


def test_every_episode_has_a_step_of_its_own(dqn, monkeypatch):
    dqn(f"{TRAIN} checkpoint.every_steps=4 schedule.total_steps=20 out=run")
    assert [step for step, _ in curve("run", "train/return")] == [9, 10, 19, 20]
    monkeypatch.setattr(scoring, "HELD_BYTES", 200, raising=False)  # Some are read again.
    results = dqn("eval checkpoint=run/checkpoints/* episodes=6 format=json").json
    returns = [score for result in results for score in result["returns"]]
    assert curve("run/eval/greedy", "eval/greedy/return") == list(enumerate(returns, start=4))
    assert curve("run/eval/greedy", "eval/greedy/episodes") == [(4 * n, 6) for n in range(1, 6)]


def test_a_run_ends_with_the_evaluation_that_was_asked_for(dqn):
    assert dqn(f"{TRAIN} eval.every_steps=0 out=plain format=json").json["eval"] is None
    last = dqn(f"{TRAIN} eval.every_steps=0 eval.episodes=3 out=run format=json").json["eval"]
    assert (last["steps"], last["episodes"]) == (200, 3)
    assert len(dqn("eval checkpoint=run format=json").json["returns"]) == 3
    assert dqn("train resume=run eval.episodes=4 format=json").json["eval"]["episodes"] == 4
    assert len(dqn("eval checkpoint=run format=json").json["returns"]) == 4
    assert_same_weights("run", "plain")


def test_a_simulator_with_one_licence_is_evaluated_once_training_has_closed_it(dqn):
    text = "env.kwargs.single=true env.num_envs=1 eval.every_steps=100 eval.episodes=2"
    outcome = dqn(f"{TRAIN} {text} format=json")
    assert (outcome.json["status"], outcome.json["eval"]["steps"]) == ("finished", 200)
    assert outcome.err.count("evaluated only at its end") == 1


def test_an_evaluation_costs_one_save_and_outlives_a_kill(dqn, monkeypatch):
    text = f"{TRAIN} eval.every_steps=50 eval.episodes=2 eval.finalists=1"
    saves, copies = spy(monkeypatch, state.StateStore, "save"), spy(monkeypatch, Runner, "weights")
    walks = spy(monkeypatch, state, "storages_in")
    whole = dqn(f"{text} out=whole format=json").json
    assert (len(saves), len(copies), len(walks)) == (4, 4, 1 + 4)

    def kill(self, _timestep):
        if self._progress.steps == 100:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        spy(patch, recorder.Recorder, "count", kill)
        dqn(f"{text} out=run")
    evaluations = spy(monkeypatch, recorder.Judge, "score")
    resumed = dqn("train resume=run format=json").json
    assert (resumed["best"], resumed["eval"], len(evaluations)) == (whole["best"], whole["eval"], 2)
    tag = "eval/greedy/mean_return"
    assert curve("run", tag) == curve("whole", tag)


def test_a_checkpoints_weights_are_read_once(dqn, monkeypatch):
    untrained(MOODY, folder="old")
    reads, safe_open = [], safetensors.safe_open

    @contextmanager
    def watched(*arguments, **options):
        with safe_open(*arguments, **options) as file:
            reads.append(Mock(wraps=file))
            yield reads[-1]

    monkeypatch.setattr(safetensors, "safe_open", watched)
    for words in (f"{TRAIN} init=old", "eval checkpoint=old episodes=1 record=episodes"):
        reads.clear()
        assert (dqn(words).status, sum(file.get_tensor.called for file in reads)) == (0, 1)


def test_pre_training_stops_on_time_outlives_a_kill_and_has_its_own_curves(dqn, monkeypatch):
    untrained(MOODY, folder="teacher")
    assert dqn("eval checkpoint=teacher episodes=2 record=demos trust=true").status == 0
    text = f"train {MOODY} demos=demos schedule.pretrain_updates=1000 checkpoint.every_steps=1000"
    dqn(f"{text} out=whole")
    now, hours = time.perf_counter, itertools.count(1)

    def from_update(updates, action):
        return lambda self, *_: self.updates >= updates and action()

    def an_hour_passes():
        hour = next(hours)
        patch.setattr(time, "perf_counter", lambda: now() + 3600 * hour)

    def kill():
        raise Killed

    with monkeypatch.context() as patch:
        spy(patch, Runner, "learn", from_update(250, an_hour_passes))
        status, out, _ = dqn(f"{text} schedule.max_minutes=30 eval.episodes=1 out=run")
    stopped = summary("run")
    assert (status, stopped["steps"], 250 < stopped["updates"] <= 260) == (0, 0, True)
    assert f"update {stopped['updates']} of 1,000" in out
    with monkeypatch.context() as patch, pytest.raises(Killed):
        spy(patch, Runner, "learn", from_update(700, kill))
        dqn("train resume=run")
    assert 600 < state.read_state(Path("run")).description["tally"]["progress"]["updates"] < 700
    # The weights that were evaluated at step 0 have gone.
    assert dqn("train resume=run format=json").json["best"]["steps"] == 200
    assert_same_weights("run", "whole")
    ours, theirs = (curve(f"{run}/pretrain", "pretrain/loss") for run in ("run", "whole"))
    assert [step for step, _ in ours] == list(range(10, 1001, 10))
    assert ours[30:] == theirs[30:]
    schedule = config(text.removeprefix("train")).schedule
    assert run_status(Progress(updates=250), schedule) == (
        0.25,
        "pre-training  update 250 of 1,000",
    )


@pytest.mark.parametrize("out", ["out=runs/run", ""])
def test_a_folder_never_exists_without_its_config(dqn, monkeypatch, out):
    def kill_if_there(*_):  # What a kill would leave, just before any change to the disk.
        if not Path("killed").exists() and (found := list(Path("runs").glob("[!.]*"))):
            os.rename(found[0], "killed")
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        for name in ("open", "mkdir", "replace", "link"):
            spy(patch, os, name, kill_if_there)
        dqn(f"{TRAIN} {out}")
    assert dqn("train resume=killed format=json").json["steps"] == 200


@pytest.mark.parametrize("existed", [False, True])
def test_a_start_that_is_refused_leaves_nothing_in_the_way(dqn, existed):
    if existed:
        Path("run").mkdir()
    status, _, err = dqn(f"{TRAIN} env.kwargs.single=true out=run")  # It needs two instances.
    assert (status, "Could not create" in err) == (2, True)
    assert (Path("run").exists(), list(Path("run").glob("*"))) == (existed, [])


def test_a_run_records_each_version_of_the_code_that_trained_it(dqn, monkeypatch):
    source = shutil.copy(Path(__file__).with_name("moody_envs.py"), "edited.py")
    code = Path(source).read_text().replace("Moody-v0", "Edited-v0")
    notes = []
    for steps, payment in ((20, 100), (40, 100), (60, 7)):
        Path(source).write_text(code.replace("integers(100)", f"integers({payment})"))
        sys.modules.pop("edited", None)
        stop_after(monkeypatch, steps)
        words = "train resume=run" if notes else f"{TRAIN} env=edited:Edited-v0 out=run"
        notes.append("code has changed" in dqn(words).err)
    assert (notes, len(set(summary("run")["code"]))) == ([False, False, True], 2)
    Path(source).write_text(code.replace("Discrete(2)", "Discrete(30)"))
    del sys.modules["edited"]
    status, _, err = dqn("train resume=run")
    assert (status, "has changed since this run began" in err) == (2, True)


def test_the_overview_says_that_masks_are_on(dqn):
    assert "action masks on" in dqn("train env=Taxi-v4 dry_run=true").out
    assert "masks on" not in dqn("train env=frozen_lake dry_run=true").out


def test_signals_that_the_tests_inherit_as_ignored_are_not_passed_on():
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        assert signal.getsignal(number) != signal.SIG_IGN


@pytest.mark.parametrize(
    "words",
    ["eval q_csv=mine.csv", "eval video=mine.gif", "watch video=mine.gif", "eval q_csv=late.csv"],
)
def test_no_output_is_overwritten(dqn, monkeypatch, words):
    mine = Path(words.rpartition("=")[2])
    untrained("env=frozen_lake")
    if mine.stem == "late":
        spy(monkeypatch, scoring, "evaluate", lambda *_: mine.write_text("mine"))
    else:
        mine.write_text("mine")
    status, _, err = dqn(f"{words} checkpoint=run episodes=1")
    assert (status, "never overwrites" in err, mine.read_bytes()) == (2, True, b"mine")
    assert Path("run/eval").exists() == (mine.stem == "late")

"""What a run leaves on disk."""

import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import LOOP, TINY, events
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import dqn_cli
from dqn_cli.errors import UsageError
from dqn_cli.records import checkpoint
from dqn_cli.records.atomic import write_atomically

FIXTURES = Path(__file__).parent / "fixtures"


def test_tensorboards_own_reader_finds_every_metric(dqn):
    text = "schedule.total_steps=400 env.num_envs=4 log.every_steps=100 schedule.warmup_steps=150"
    dqn(f"train {LOOP} {text} agent.gamma=0.75 out=run")
    log = events("run")
    assert [event.value for event in log.Scalars("train/return")] == [5] * 80
    assert [event.value for event in log.Scalars("train/length")] == [5] * 80
    for tag in ("loss", "q_mean", "q_max", "td_error"):
        assert [event.step for event in log.Scalars(f"learn/{tag}")] == [200, 300, 400]
    for tag in ("schedule/epsilon", "schedule/learning_rate", "speed/steps_per_s"):
        assert [event.step for event in log.Scalars(tag)] == [100, 200, 300, 400]
    assert log.Scalars("schedule/epsilon")[0].value == 1
    (content,) = log.PluginTagToContent("hparams").values()
    hparams = parse_session_start_info_plugin_data(content).hparams
    assert hparams["agent.gamma"].number_value == 0.75


def test_the_folder_describes_the_run(dqn):
    out = Path(dqn(f"train {TINY} seed=3 format=json").json["out"])
    assert out.parent == Path("runs")
    summary = json.loads((out / "summary.json").read_text())
    assert summary["status"] == "finished"
    assert summary["steps"] == summary["checkpoint_steps"] == 400
    assert summary["steps_per_s"] > 400 / summary["wall_s"]
    assert {"jax", "gymnasium"} <= summary["versions"].keys()
    config = yaml.safe_load((out / "config.yaml").read_text())
    assert (config["seed"], config["precision"]) == (3, "float32")
    assert config["schedule"]["warmup_steps"] == 40


@pytest.mark.parametrize("name", ["lr=0.1,x [é] ${a}", "~/run", "007"])
def test_a_path_is_taken_as_typed_and_never_reused(dqn, name):
    assert dqn(f"train {TINY}", f"out={name}").status == 0
    summary = Path(name).expanduser() / "summary.json"
    before = summary.read_bytes()
    status, _, err = dqn(f"train {TINY}", f"out={name}")
    assert (status, "already in use" in err, summary.read_bytes()) == (2, True, before)
    assert dqn("eval episodes=1", f"checkpoint={name}").status == 0


def test_a_time_budget_ends_the_run_with_a_checkpoint(dqn):
    text = "schedule.total_steps=1e9 schedule.max_minutes=0.05"
    summary = dqn(f"train {LOOP} {text} format=json").json
    assert summary["status"] == "finished"
    assert summary["checkpoint_steps"] == summary["steps"] < 1e9


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space left"):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.fixture
def saved():
    return Path(shutil.copy(checkpoint.find_checkpoint(FIXTURES / "v1_cartpole"), "copy"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-10], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"CartPole-v1", b"CartPole-v0"), "checksum"),
        (lambda data: data.replace(b'version":"1"', b'version":"9"'), "Upgrade dqn"),
        (lambda data: data.replace(b"dqn_format", b"any_format"), "not a dqn checkpoint"),
    ],
)
def test_a_damaged_or_foreign_checkpoint_is_refused(saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(UsageError, match=message):
        dqn_cli.load(saved)


def test_weights_of_the_wrong_shape_are_refused(saved):
    good = checkpoint.read_checkpoint(saved)
    bad = replace(good, weights=good.weights | {"q/bias": np.zeros(3, np.float32)})
    checkpoint.write_checkpoint(saved, bad)
    with pytest.raises(UsageError, match="do not fit"):
        dqn_cli.load(saved)


def test_a_run_of_format_version_1_still_balances_the_pole(dqn):
    shutil.copytree(FIXTURES / "v1_cartpole", "run")
    for path in ("run", "run/best"):
        assert dqn(f"eval checkpoint={path} episodes=3 format=json").json["mean_return"] > 475


def test_a_misspelt_path_gets_the_nearest(dqn):
    shutil.copytree(FIXTURES / "v1_cartpole", "runs/cartpole")
    assert "Did you mean runs/cartpole?" in dqn("eval checkpoint=runs/cartpol").err
    assert "Did you mean runs/cartpole?" in dqn("eval checkpoint=runs").err

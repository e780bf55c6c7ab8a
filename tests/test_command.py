"""The installed command, in a process of its own."""

import json
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import start_dqn
from PIL import Image

import dqn_cli
from dqn_cli.experiments.catalogue import CONF

OVERVIEW = ["Environment", "Preset", "Device", "Replay", "Folder"]


def own_labels(log):
    """Return the first word of each line that is not a progress line."""
    return [line.split()[0] for line in log.splitlines() if line and "% " not in line]


@pytest.mark.usefixtures("optimised")
def test_a_real_atari_run_trains_evaluates_and_loads():
    train = start_dqn(
        "train env=breakout env.num_envs=2 schedule.total_steps=600 "
        "schedule.steps_per_update=20 out=run"
    )
    out, err = train.communicate()
    assert train.returncode == 0, err
    assert "dqn eval checkpoint=run" in out
    assert own_labels(err) == OVERVIEW
    assert "\x1b" not in out + err

    evaluation = start_dqn("eval checkpoint=run episodes=2 epsilon=1 video=a.gif format=json")
    out, err = evaluation.communicate()
    assert evaluation.returncode == 0, err
    result = json.loads(out)
    assert min(result["lengths"]) > 100  # All five lives.
    assert result["human_normalised"] == pytest.approx((result["mean_return"] - 1.7) / 28.8)
    with Image.open("a.gif") as gif:
        assert (gif.size, gif.n_frames > 50) == ((160, 210), True)

    policy = dqn_cli.load("run")
    assert policy.act(np.zeros((4, 84, 84), np.uint8)) in range(4)
    with pytest.raises(ValueError, match=r"shape \(4, 84, 84\)"):
        policy.act(np.zeros((84, 84, 4), np.uint8))


@pytest.mark.long
def test_libraries_make_no_noise():
    """Acrobot sets off a NumPy warning, and Box2D brings in pygame, which prints a greeting."""
    for env in ("acrobot", "lunar_lander"):
        _, err = start_dqn(
            f"train env={env} schedule.total_steps=200 eval.every_steps=0"
        ).communicate()
        assert own_labels(err) == OVERVIEW


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_saves_the_run(number):
    Path("mine.py").write_text(Path(__file__).with_name("toy_envs.py").read_text())
    train = start_dqn(
        "train env=gym env.id=mine:Loop-v0 schedule.total_steps=1e9 checkpoint.every_steps=2000 "
        "eval.every_steps=2000 eval.episodes=1e6 out=run"  # The signal comes during an evaluation.
    )
    while not any(Path("run/checkpoints").glob("step_*")):
        assert train.poll() is None, train.communicate()
        time.sleep(0.1)
    train.send_signal(number)
    train.communicate()
    assert train.returncode == 128 + number
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["status"], summary["checkpoint_steps"]) == ("interrupted", summary["steps"])


@pytest.mark.parametrize("words", ["--help", "train --help", "eval -h"])
def test_help_imports_no_heavy_library(words):
    command = [sys.executable, "-X", "importtime", "-m", "dqn_cli", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "dqn_cli.cli.help" in imported
    assert not imported & {"jax", "numpy", "hydra", "gymnasium", "pydantic"}


def test_the_wheel_carries_its_configs_and_data(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CONF.parent, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall("site")
    assert Path("site/dqn_cli/envs/atari_human_random.csv").exists()
    code = (
        "from dqn_cli.experiments import catalogue, train_jobs; print(catalogue.CONF);"
        "job = train_jobs.train_job(['env=pong', 'preset=nature']);"
        "print(job.config.get('replay.capacity'))"
    )
    out = subprocess.check_output([sys.executable, "-c", code], cwd="site", text=True)
    assert out.splitlines() == [str(tmp_path / "site/dqn_cli/conf"), "1000000"]

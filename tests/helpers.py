import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dqn_cli.envs.make import make_envs
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.parts import Run
from dqn_cli.records.checkpoint import find_checkpoint, read_checkpoint
from dqn_cli.schedule import Schedule
from dqn_cli.training.make_agent import make_agent
from dqn_cli.training.plan import make_plan
from dqn_cli.training.recorder import Recorder

Q_NETWORK_PRESETS = (
    *("fast", "dqn2013", "nature", "double", "prioritized", "dueling", "c51", "qr", "iqn"),
    *("munchausen", "rainbow", "der", "btr", "pqn", "drqn"),
)
TESTS = Path(__file__).parent
LOOP = "env=gym env.id=toy_envs:Loop-v0 network.hidden=[16] eval.every_steps=0"
TINY = "env=cartpole network.hidden=[8] schedule.total_steps=400 eval.every_steps=0"


def config(text):
    return train_job(text.split()).config


def events(folder):
    return EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()


def start_dqn(text):
    """Start the installed command as a user would."""
    return subprocess.Popen(
        [Path(sys.executable).with_name("dqn"), *text.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={key: value for key, value in os.environ.items() if key != "DISPLAY"}
        | {"PYTHONPATH": os.pathsep.join(map(str, [TESTS, TESTS.parent]))},
    )


def plan(text):
    job = train_job(text.split())
    return make_plan(job.config, job.spaces)


def agent_of(text):
    """Quicker than `plan(text).agent`, since nothing is traced."""
    job = train_job(text.split())
    return make_agent(job.config, job.spaces)


def small_run(spaces=None, num_envs=1, warmup_steps=0):
    """All that a part needs in order to be built with no config."""
    return Run(spaces, num_envs, Schedule(500, warmup_steps, 1), "float32", seed=0)


def envs_of(text, count=1, render=False):
    job = train_job(text.split())
    return make_envs(job.config.env, job.spaces, count, render), job.spaces


def summary(run):
    return json.loads(Path(run, "summary.json").read_text())


def weights(run):
    return read_checkpoint(find_checkpoint(run)).weights


def assert_same_weights(run, other):
    ours, theirs = weights(run), weights(other)
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def stop_after(monkeypatch, steps):
    """Have SIGTERM arrive at an exact step of the next run in this process."""
    count = Recorder.count

    def count_then_signal(self, timestep):
        count(self, timestep)
        if self._progress.steps >= steps:
            monkeypatch.setattr(Recorder, "count", count)
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Recorder, "count", count_then_signal)


def train_briefly(dqn, text):
    """Train into `run`, with no evaluation and one checkpoint, and return the summary."""
    return dqn(f"train {text} out=run eval.every_steps=0 checkpoint.every_steps=0 format=json").json

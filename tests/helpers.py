import os
import subprocess
import sys
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dqn_cli.experiments.train_jobs import train_job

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
        env={key: value for key, value in os.environ.items() if key != "DISPLAY"},
    )

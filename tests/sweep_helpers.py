"""What the tests of sweeps share. `env=sweep_helpers:Gated-v0` imports this file."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

from dqn_cli.records.checkpoint import find_checkpoint, read_checkpoint

GATED = (
    "env=sweep_helpers:Gated-v0 env.num_envs=1 network.hidden=[8] schedule.total_steps=600 "
    "checkpoint.every_steps=0 eval.episodes=2"
)
GATE_STEP = 100


class Gated(CartPoleEnv):
    """CartPole, with files in the current folder that steer its process, and not its physics.

    From its 100th step, it crawls while `slow` exists, and leaves `reached-PID` to say so. If
    `signal` exists, it sends its own process the signal named there.
    """

    def __init__(self):
        super().__init__()
        self.steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps >= GATE_STEP and Path("slow").exists():
            Path(f"reached-{os.getpid()}").touch()
            time.sleep(0.5)
        if self.steps == GATE_STEP and Path("signal").exists():
            signal.raise_signal(signal.Signals[Path("signal").read_text()])
        return super().step(action)


gymnasium.register("Gated-v0", Gated, max_episode_steps=100)


def start_sweep(text):
    """The sweep leads a process group, as it does in a shell."""
    return subprocess.Popen(
        [sys.executable, "-m", "dqn_cli", "train", "-m", *text.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
    )


def wait_for(condition, sweep=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert sweep is None or sweep.poll() is None, sweep.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def at_the_gate():
    """Return the ids of the processes that have reached it."""
    return [int(path.name.removeprefix("reached-")) for path in Path().glob("reached-*")]


def assert_same_weights(first, second):
    one, other = (read_checkpoint(find_checkpoint(run)) for run in (first, second))
    assert one.steps == other.steps
    np.testing.assert_equal(one.weights, other.weights)

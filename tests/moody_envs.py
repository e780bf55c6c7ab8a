"""`env=moody_envs:Moody-v0` hangs, or allows one instance, on request."""

import ctypes
import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

MOODY = "env=moody_envs:Moody-v0 env.num_envs=2 network.hidden=[4] schedule.total_steps=200"


class Moody(gymnasium.Env):
    """Episodes last five steps, and each step pays a random amount more than its action.

    If the file `hang` exists, one call deletes it, sends the run a signal and hangs. The file
    holds the method, the number of its call, the signal, the run's process and the way to hang.
    """

    observation_space, action_space = Box(0, 5, (1,)), Discrete(2)

    def __init__(self, single=False):
        self.calls, self.licence = dict.fromkeys(["reset", "step", "close"], 0), None
        if single:
            Path("licence").touch(exist_ok=False)
            self.licence = Path("licence")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count("reset")
        self.age = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count("step")
        self.age += 1
        reward = float(action + self.np_random.integers(100))
        return np.full(1, self.age, np.float32), reward, self.age == 5, False, {}

    def close(self):
        if self.licence:
            self.licence.unlink(missing_ok=True)
        if self.calls["step"] > 50:
            self.count("close")

    def count(self, method):
        self.calls[method] += 1
        if Path("hang").exists():
            wanted, call, number, process, how = Path("hang").read_text().split()
            if (wanted, int(call)) == (method, self.calls[method]) and Path("run").exists():
                Path("hang").unlink()
                hang(int(number), int(process), how)


def hang(number, process, how):
    if number and how != "native":
        os.kill(process, number)
    if how == "native":  # No signal ends this wait, but it releases the GIL.
        mutex, libc = ctypes.create_string_buffer(128), ctypes.CDLL(None)
        libc.pthread_mutex_lock(mutex)
        Path("hanging").touch()
        libc.pthread_mutex_lock(mutex)
    time.sleep(30)


def hang_at(method, call, number=signal.SIGTERM, how="sleep"):
    Path("hang").write_text(f"{method} {call} {int(number)} {os.getpid()} {how}")


gymnasium.register("Moody-v0", Moody, max_episode_steps=10)

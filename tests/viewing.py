"""What the tests of watching, playing and recordings share."""

import ctypes
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

WAIT_S = 60  # Only a failure waits this long.


class Lamp(gymnasium.Env):
    """Counts its steps, on its screen too. The reward is the action, and odd ones are masked."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = Box(0, np.inf, (1,))

    def __init__(self, render_mode=None, actions=4, length=6, chatty=False):
        self.render_mode, self.length, self.chatty = render_mode, length, chatty
        self.action_space = Discrete(actions)
        self.info = {"action_mask": (np.arange(actions) % 2 == 0).astype(np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), self.info

    def step(self, action):
        self.steps += 1
        if self.chatty:
            print("stepped", flush=True)
        observation = np.full(1, self.steps, np.float32)
        return observation, float(action), self.steps == self.length, False, self.info

    def render(self):
        return np.full((45, 61, 3), self.steps % 25 * 10, np.uint8)


LAMP = "env=gym env.id=viewing:Lamp"


def untrained(text, steps=(100,), folder="run"):
    """Write checkpoints of random weights, which spares the compilation of a learner."""
    import jax  # Not at the top, since `dqn play` imports this file for its environment.

    from dqn_cli.experiments.train_jobs import train_job
    from dqn_cli.records.checkpoint import Checkpoint, checkpoint_path, write_checkpoint
    from dqn_cli.records.trees import name_of
    from dqn_cli.training.make_agent import weight_shapes
    from dqn_cli.training.plan import make_plan

    job = train_job(text.split())
    plan = make_plan(job.config, job.spaces)
    shapes = jax.tree.leaves_with_path(weight_shapes(plan.agent, plan.config))
    for step in steps:
        random, path = np.random.default_rng(step), checkpoint_path(Path(folder), step)
        weights = {name_of(at): random.uniform(0, 0.2, x.shape).astype(x.dtype) for at, x in shapes}
        path.parent.mkdir(parents=True, exist_ok=True)
        write_checkpoint(
            path, Checkpoint(step, plan.config.to_json(), job.spaces.to_json(), weights)
        )


def has_desktop():
    return all(map(shutil.which, ["Xvfb", "xdotool"]))


class Desktop:
    """A virtual display of its own, on which a script presses the keys."""

    def __init__(self, display):
        paths = os.pathsep.join(str(folder) for folder in Path(__file__).resolve().parents[:2])
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SDL_", "WAYLAND_"))}
        self.display = display
        self._environment = inherited | {"DISPLAY": display, "PYTHONPATH": paths}

    @contextmanager
    def run(self, text):
        """Start a command, and give its window the keyboard."""
        command, pipe = [sys.executable, "-m", "dqn_cli", *text.split()], subprocess.PIPE
        with subprocess.Popen(
            command, env=self._environment, stdout=pipe, stderr=pipe, text=True
        ) as process:
            try:
                self.window = int(self.xdotool(f"search --sync --onlyvisible --pid {process.pid}"))
                self.xdotool(f"windowfocus --sync {self.window}")
                yield process
            finally:
                process.kill()

    def xdotool(self, text):
        command = ["xdotool", *text.split()]
        return subprocess.check_output(command, env=self._environment, text=True, timeout=WAIT_S)

    def click_close(self):
        """Send the message that a window manager sends for a click on the window's cross."""
        x11, long = ctypes.CDLL("libX11.so.6"), ctypes.c_long
        x11.XOpenDisplay.restype = ctypes.c_void_p
        display = ctypes.c_void_p(x11.XOpenDisplay(self._environment["DISPLAY"].encode()))
        kind, request = (
            x11.XInternAtom(display, name, 0) for name in (b"WM_PROTOCOLS", b"WM_DELETE_WINDOW")
        )
        client_message, window, bits = 33, self.window, 32
        event = (long * 24)(client_message, 0, 0, 0, window, kind, bits, request)
        x11.XSendEvent(display, long(window), 0, long(0), event)
        x11.XCloseDisplay(display)


@contextmanager
def virtual_desktop():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Desktop(f":{int(server.stdout.readline())}")
        finally:
            server.terminate()

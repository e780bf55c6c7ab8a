"""Pictures from Gymnasium environments, and MuJoCo's with no display."""

import os
import time
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import envs_of
from PIL import ImageGrab
from viewing import LAMP, WAIT_S, Lamp, has_desktop, untrained, virtual_desktop

from dqn_cli.envs import rendering
from dqn_cli.errors import UsageError


@pytest.fixture
def headless(monkeypatch):
    pytest.importorskip("mujoco")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", rendering.BACKEND):
        monkeypatch.setenv(name, "")  # Unlike `delenv`, this undoes what the test sets later.


@pytest.mark.usefixtures("headless")
def test_mujoco_draws_with_no_display_and_each_environment_in_its_own_context():
    try:
        first, _ = envs_of("env=inverted_pendulum", render=True)
    except UsageError as error:
        pytest.skip(str(error))
    second, _ = envs_of("env=hopper", render=True)
    with closing(first), closing(second):
        first.reset([0])
        second.reset([0])
        alone = first.render()
        assert alone.std() > 0 and second.render().std() > 0
        np.testing.assert_array_equal(first.render(), alone)


@pytest.mark.usefixtures("headless")
def test_with_no_opengl_the_message_says_what_to_install(dqn, monkeypatch):
    monkeypatch.setattr(rendering, "_works", lambda backend: backend == "glfw")
    untrained("env=inverted_pendulum network.hidden=[8]")
    for command in ("eval", "watch"):
        status, _, err = dqn(f"{command} checkpoint=run video=a.gif")
        assert (status, "apt install libosmesa6" in err) == (2, True), err
    monkeypatch.setenv(rendering.BACKEND, "egl")
    assert "Unset MUJOCO_GL" in dqn("watch checkpoint=run video=a.gif").err
    assert os.listdir("run") == ["checkpoints"] and not Path("a.gif").exists()


@pytest.mark.skipif(not has_desktop(), reason="needs Xvfb and xdotool")
def test_a_window_goes_on_painting_while_mujoco_draws():
    pytest.importorskip("mujoco")
    command = "play env=inverted_pendulum env.discretize=3 player=scripted"
    with virtual_desktop() as desktop, desktop.run(command):
        seen, deadline = set(), time.monotonic() + WAIT_S
        while len(seen) < 4:  # Blank and the first picture make two.
            assert time.monotonic() < deadline
            desktop.xdotool("key 1")
            time.sleep(0.2)
            seen.add(hash(ImageGrab.grab(xdisplay=desktop.display).tobytes()))


def test_a_missing_mujoco_names_its_extra(dqn, monkeypatch):
    def missing(*_, **__):
        raise gymnasium.error.DependencyNotInstalled("MuJoCo is not installed")

    monkeypatch.setattr("gymnasium.make", missing)
    assert "pip install '.[mujoco]'" in dqn("train env=hopper").err


@pytest.mark.parametrize(
    ("render", "message"),
    [
        (lambda _: None, "it gave None"),
        (lambda _: np.zeros((4, 5, 3)), "it gave [4, 5, 3] float64"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_failure_to_render_is_blamed_on_the_environment(dqn, monkeypatch, render, message):
    untrained(f"{LAMP} network.hidden=[8]")
    monkeypatch.setattr(Lamp, "render", render)
    status, _, err = dqn("watch checkpoint=run trust=true video=a.gif")
    assert (status, "failed in render()" in err, message in err) == (1, True, True), err


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 4)])
def test_grey_and_transparent_pictures_become_rgb(monkeypatch, shape):
    monkeypatch.setattr(Lamp, "render", lambda _: np.full(shape, 7, np.uint8))
    np.testing.assert_array_equal(rendering.picture_of(Lamp()), np.full((4, 5, 3), 7))

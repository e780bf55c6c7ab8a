import shutil

import numpy as np
import pytest
from helpers import LOOP
from PIL import Image, ImageSequence
from viewing import LAMP, WAIT_S, Lamp, has_desktop, untrained, virtual_desktop

import dqn_cli
from dqn_cli.envs.action_names import action_names
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.experiments.watch_jobs import watch_job
from dqn_cli.records.video import Video
from dqn_cli.viewer import canvas, performance
from dqn_cli.viewer.panels import Layout

SMALL = "network.hidden=[8]"


@pytest.fixture
def drawn(monkeypatch):
    """Collect what each picture says."""
    pictures, draw, write = [], Layout.draw, canvas.Canvas.text

    def noting_draw(self, panels):
        pictures.append([])
        return draw(self, panels)

    def noting_write(self, x, y, text, *arguments, **named):
        pictures[-1].append(text)
        write(self, x, y, text, *arguments, **named)

    monkeypatch.setattr(Layout, "draw", noting_draw)
    monkeypatch.setattr(canvas.Canvas, "text", noting_write)
    return pictures


def gif_frames(path):
    with Image.open(path) as gif:
        frames = ImageSequence.Iterator(gif)
        return [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in frames]


def test_a_gif_keeps_every_pixel_and_the_pace(tmp_path):
    random, video = np.random.default_rng(0), Video(tmp_path / "a.gif", frames_per_second=15)
    colours, picture, pictures = random.integers(256, size=(200, 3)), np.zeros((31, 43, 3)), []
    for side in [30, 1, 2, 20, 1, 9]:
        picture[-side:, 1 : side + 1] = colours[random.integers(200, size=(side, side))]
        pictures.append(picture.astype(np.uint8))
        video.add(pictures[-1])
        video.add(pictures[-1])  # Nothing has moved.
    video.save()
    shown, durations = zip(*gif_frames("a.gif"), strict=True)
    np.testing.assert_array_equal(shown, pictures)
    assert sum(durations) == 400


def test_a_gif_of_a_fast_environment_is_not_in_slow_motion(tmp_path):
    video = Video(tmp_path / "a.gif", frames_per_second=125)
    for step in range(150):
        video.add(np.full((4, 4, 3), step, np.uint8))
    video.save()
    durations = [duration for _, duration in gif_frames("a.gif")]
    assert (sum(durations), min(durations)) == (1200, 20)


@pytest.mark.parametrize(("slow_s", "rendered"), [(1e-12, [0, 1, 5, 10]), (60, [*range(13)])])
def test_a_slow_environment_renders_only_what_is_shown(dqn, monkeypatch, slow_s, rendered):
    monkeypatch.setattr(performance, "SLOW_RENDER_S", slow_s)
    steps, render = [], Lamp.render
    monkeypatch.setattr(Lamp, "render", lambda self: steps.append(self.steps) or render(self))
    untrained(f"{LAMP} {SMALL} +env.kwargs.length=13")
    assert "in 13 steps" in dqn("watch checkpoint=run trust=true video=a.gif fps=2").out
    assert steps == rendered


def test_the_bars_show_the_policys_values_and_its_masks(dqn, drawn):
    untrained(f"{LAMP} {SMALL}")
    status, out, _ = dqn("watch checkpoint=run trust=true video=new/a.gif")
    policy = dqn_cli.load("run")
    assert (status, len(drawn), len(gif_frames("new/a.gif"))) == (0, 7, 7)
    score = 0
    for step, texts in enumerate(drawn[:-1]):
        q = policy.q_values(np.array([step]))
        readings = [texts[texts.index(f"action {action}") + 1] for action in range(4)]
        assert readings == [f"{q[0]:.2f}", "masked", f"{q[2]:.2f}", "masked"]
        assert f"return {score}" in texts
        score += 2 * int(q[2] > q[0])
    assert "Episode over" in drawn[-1]
    assert f"return {score} in 6 steps" in out


def test_hundreds_of_actions_show_the_best_and_an_endless_episode_ends(dqn, drawn, monkeypatch):
    monkeypatch.setattr(performance, "HISTORY_STEPS", 8)
    monkeypatch.setattr("dqn_cli.viewer.watching.MAX_VIDEO_STEPS", 30)
    untrained(f"{LAMP} {SMALL} +env.kwargs.actions=300 +env.kwargs.length=-1")
    out = dqn("watch checkpoint=run trust=true video=a.gif speed=10 fps=10").out
    assert "in 30 steps, cut short" in out
    assert len(drawn) == 4
    q = dqn_cli.load("run").q_values(np.zeros(1))
    best = [f"action {2 * place}" for place in np.argsort(-q[::2])[:18]]
    assert [text for text in drawn[0] if text.startswith("action")] == best
    assert "the best 18 of 300" in drawn[0]


def test_a_recurrent_policy_plays_the_episode_that_eval_does(dqn):
    untrained(f"env=cartpole preset=drqn {SMALL} network.lstm=8")
    keys = "checkpoint=run epsilon=0.5 seed=3"
    (length,) = dqn(f"eval {keys} episodes=1 format=json").json["lengths"]
    assert f"return {length} in {length} steps\n" in dqn(f"watch {keys} video=a.gif fps=5").out


def test_stages_go_side_by_side_in_an_mp4(dqn, drawn):
    av = pytest.importorskip("av")
    untrained(f"{LAMP} {SMALL}", steps=range(100, 1100, 100))
    assert dqn("watch checkpoint=run trust=true stages=3 episodes=2 video=a.mp4").status == 0
    titles = [text for text in drawn[0] if text.endswith(" steps")]
    assert titles == ["100 steps", "500 steps", "1,000 steps"]
    with av.open("a.mp4") as video:
        assert video.streams.video[0].average_rate == 10
        assert len(list(video.decode(video=0))) == 2 * (6 + 20)  # An ending stays for 2 seconds.
    stages = watch_job(["checkpoint=run/checkpoints/step_0000000300.safetensors", "stages=2"])
    assert [path.stem[-3:] for path in stages.checkpoints] == ["100", "300"]


@pytest.mark.parametrize(("preset", "chart"), [("td3", "Value"), ("lqr", "Rewards")])
def test_continuous_actions_get_a_bar_each_and_a_value_if_there_is_one(dqn, drawn, preset, chart):
    untrained(f"env=pendulum preset={preset}")
    assert dqn("watch checkpoint=run max_steps=3 epsilon=0.5 video=a.gif").status == 0
    for texts in drawn:
        assert -1 <= float(texts[texts.index("torque") + 1]) <= 1
        assert chart in texts


@pytest.mark.parametrize(
    ("env", "names"),
    [
        ("breakout", ["NOOP", "FIRE", "RIGHT", "LEFT"]),
        ("pendulum env.discretize=3", ["-2", "0", "2"]),
        ("FrozenLake8x8-v1", ["left", "down", "right", "up"]),
        (
            "gym env.id=toy_envs:Cue-v0 +env.kwargs.form=nested +env.kwargs.actions=multi",
            ["0,1", "0,2", "0,3", "1,1", "1,2", "1,3"],
        ),
    ],
)
def test_actions_have_names(env, names):
    job = train_job(f"env={env}".split())
    assert action_names(job.config.env, job.spaces) == names


def test_mistakes_are_named(dqn, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    untrained(f"{LOOP} {SMALL}", steps=range(1, 7))
    shutil.copy("run/checkpoints/step_0000000001.safetensors", "lone.safetensors")
    for words, message in {
        "": "Say what to watch",
        "checkpoint=run": "no display to open a window on. Pass video=",
        "checkpoint=run video=a.avi": "must name a GIF or MP4",
        "checkpoint=run video=a.gif": "Pass trust=true",
        "checkpoint=run video=a.gif trust=true": "cannot render",
        "checkpoint=run video=a.gif speed=0": "speed=0 is not valid",
        "checkpoint=run/checkpoints/* video=a.gif": "Pass stages=3",
        "checkpoint=lone.safetensors stages=3": "there is only 1",
    }.items():
        status, _, err = dqn(f"watch {words}")
        assert (status, message in err) == (2, True), err


@pytest.mark.skipif(not has_desktop(), reason="needs Xvfb and xdotool")
def test_the_window_closes_at_a_key():
    untrained(f"{LAMP} {SMALL} +env.kwargs.length=-1")
    with virtual_desktop() as desktop, desktop.run("watch checkpoint=run trust=true") as process:
        desktop.xdotool("key p Escape")
        out, err = process.communicate(timeout=WAIT_S)
    assert (process.returncode, "cut short" in out) == (0, True), err

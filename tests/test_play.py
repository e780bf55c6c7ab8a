"""The player here is a script, which presses real keys on a virtual display."""

import signal
from pathlib import Path

import minari
import numpy as np
import pytest
from viewing import LAMP, WAIT_S, has_desktop, virtual_desktop

from dqn_cli.envs.action_names import DISCRETE
from dqn_cli.experiments.play_jobs import play_job
from dqn_cli.viewer.controls import make_controls
from dqn_cli.viewer.window import Keys

PLAY = "play player=scripted record=played"


@pytest.fixture(scope="module")
def desktop():
    if not has_desktop():
        pytest.skip("needs Xvfb and xdotool")
    with virtual_desktop() as desktop:
        yield desktop


def played(process, status=0):
    _, err = process.communicate(timeout=WAIT_S)
    assert process.returncode == status, err
    return minari.MinariDataset("played/data")


def test_a_held_key_plays_atari_with_the_presets_preprocessing(desktop):
    keys = "env=breakout preset=dqn2013 env.atari.max_frames=40 episodes=1"
    with desktop.run(f"{PLAY} {keys}") as process:
        desktop.xdotool("keydown Left")
        try:
            dataset = played(process)
        finally:
            desktop.xdotool("keyup Left")
    (episode,) = dataset
    assert episode.actions.tolist() == [3] * 10
    assert episode.observations.shape == (11, 84, 84)
    ours = dataset.storage.metadata["dqn"]
    assert (ours["player"]["kind"], ours["env"]["atari"]["crop"]) == ("scripted", True)


def test_a_grid_takes_a_step_for_each_press_and_keeps_the_unfinished_episode(desktop):
    with desktop.run(f"{PLAY} env=FrozenLake-v1 +env.kwargs.is_slippery=false") as process:
        desktop.xdotool("key Down Down Right Right Down Right x Right Right Escape")
        won, unfinished = played(process)
    assert won.observations.tolist() == [0, 4, 8, 9, 10, 14, 15]
    assert (won.rewards.sum(), won.terminations[-1], won.truncations[-1]) == (1, True, False)
    assert unfinished.observations.tolist() == [0, 1, 2]
    assert unfinished.truncations.tolist() == [False, True]


@pytest.mark.parametrize("ending", ["cross", "ctrl-c"])
def test_any_ending_keeps_what_was_played(desktop, ending):
    with desktop.run(f"{PLAY} {LAMP} +env.kwargs.chatty=true") as process:
        desktop.xdotool("key 3 2 1")  # The second action is masked.
        steps = (line for line in process.stderr if line == "stepped\n")
        assert next(steps) == next(steps)
        if ending == "cross":
            desktop.click_close()
        else:
            process.send_signal(signal.SIGINT)
        (episode,) = played(process, status=0 if ending == "cross" else 130)
    assert (episode.actions.tolist(), episode.truncations[-1]) == ([2, 0], True)


def test_keys_combine_as_on_a_joystick():
    names = ["NOOP", "FIRE", "UP", "RIGHT", "LEFT", "UPRIGHT", "RIGHTFIRE"]
    controls = make_controls("some_game", names)

    def action(held, pressed=()):
        return names[controls.live_action(Keys(held, pressed), None, last=1)]

    assert action([]) == action(["x"]) == "NOOP"
    assert action(["space", "right"]) == "RIGHTFIRE"
    assert action(["right", "left"]) == "LEFT"
    assert action(["right"], pressed=["up"]) == "UPRIGHT"
    assert controls.legend() == [1, 2, 3, 4]
    assert controls.choose(["right", "left"], allowed=np.arange(7) != 4) == 3


@pytest.mark.parametrize(("task", "names"), DISCRETE.items())
def test_known_tasks_have_natural_keys(task, names):
    controls = make_controls(task, names)
    assert not any(key.isdigit() for chord in controls.chords for key in chord)
    turn_based = {"BlackjackEnv", "CliffWalkingEnv", "FrozenLakeEnv", "TaxiEnv"}
    assert controls.turn_based == (task in turn_based)


def test_mistakes_are_named_and_leave_nothing(dqn, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    for words, message in {
        "": "Say what to play",
        "env=cartpole": "no display",
        "env=cartpole agent.gamma=0.9": "Unknown key",
        "env=pendulum": "continuous actions",
        f"{LAMP} +env.kwargs.actions=50": "has 50 actions",
    }.items():
        status, _, err = dqn(f"play {words}")
        assert (status, message in err) == (2, True), err
    assert not Path("recordings").exists()


def test_the_next_command_has_a_preset_that_takes_demonstrations():
    assert play_job(["env=taxi", "preset=tabular"]).training_words == ["env=taxi", "preset=dqfd"]
    assert play_job(["env=cartpole"]).training_words == ["env=cartpole"]

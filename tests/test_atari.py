"""Real games. Several of these pin facts about ALE that we rely on."""

import json
import os
from dataclasses import replace

import jax
import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv
from helpers import config, envs_of
from PIL import Image
from test_replay import one_by_one, sample

from dqn_cli.envs import atari
from dqn_cli.envs.action_names import action_names
from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.envs.protocols import make_protocol
from dqn_cli.replay.storage import init_storage, store
from dqn_cli.seeds import Stream, derive_seeds
from dqn_cli.viewer.controls import make_controls


def play(text, steps, num_envs=1):
    """Return a random player's timesteps, starting with the reset."""
    (envs, spaces), random = envs_of(text, num_envs), np.random.default_rng(0)
    timesteps = [envs.reset(range(num_envs))]
    for _ in range(steps):
        envs.send(random.integers(spaces.actions.count, size=num_envs))
        timesteps.append(envs.recv())
    return envs, timesteps


@pytest.mark.parametrize(("terminal", "terminations"), [(True, 5), (False, 1)])
def test_a_game_of_breakout_spans_five_lives(terminal, terminations):
    _, timesteps = play(f"env=breakout env.atari.life_loss_terminal={terminal}", 1200)
    over, terminated = np.array([(t.first[0], t.terminated[0]) for t in timesteps[1:]]).T
    per_game = np.diff(np.cumsum(terminated)[over])
    assert len(per_game) >= 3
    assert set(per_game) == {terminations}


def test_rewards_are_not_clipped():
    _, timesteps = play("env=space_invaders", 400)
    assert max(t.reward[0] for t in timesteps) >= 5


@pytest.mark.parametrize(("skip", "length"), [(4, 30), (3, 40)])
def test_the_frame_cap_truncates(skip, length):
    _, timesteps = play(f"env=pong env.atari.max_frames=120 env.atari.frame_skip={skip}", 85)
    assert [i for i, t in enumerate(timesteps) if t.truncated[0]] == [length, 2 * length]
    last, (_, uncapped) = timesteps[length], play(f"env=pong env.atari.frame_skip={skip}", length)
    np.testing.assert_array_equal(last.final_observation.image, uncapped[-1].observation.image)
    assert not last.observation.image[0, :3].any()
    assert last.observation.image[0, 3].any()


def test_replay_rebuilds_the_stacks_that_the_emulator_gave():
    envs, timesteps = play("env=breakout env.atari.max_frames=640", 400, num_envs=2)
    storage, add = init_storage(envs.spaces, 2, 1000), jax.jit(store, static_argnums=3)
    for t, timestep in enumerate(timesteps):
        storage = add(storage, np.array([2 * t, 2 * t + 1]), timestep, 4)  # The action says where.
    batch = sample(storage, jax.random.key(0), 3000, 4, 1)
    kinds = set()
    for got in one_by_one(batch):
        t, env = divmod(got.action, 2)
        now = timesteps[t]
        kinds.add((now.terminated[env], now.first[env]))
        assert np.array_equal(got.observation.image, timesteps[t - 1].observation.image[env])
        assert got.terminated == now.terminated[env]
        after = now.final_observation.image if now.truncated[env] else now.observation.image
        assert got.terminated or np.array_equal(got.next_observation.image, after[env])
    assert len(kinds) == 4


def test_2013_crops_the_playing_area_out_of_110_rows():
    _, (start,) = play("env=pong preset=dqn2013", 0)
    whole = AtariVectorEnv("pong", 1, img_height=110, noop_max=0, use_fire_reset=False)
    np.testing.assert_array_equal(start.observation.image, whole.reset(seed=0)[0][:, :, 18:102])


def test_ale_counts_no_ops_up_to_one_less_than_its_bound():
    ale = AtariVectorEnv("pong", 1, noop_max=3, use_fire_reset=False)
    ale.reset(seed=0)
    assert {ale.reset()[1]["episode_frame_number"][0] for _ in range(25)} == {0, 1, 2}


def test_the_video_shows_the_game_that_is_scored():
    envs, _ = envs_of("env=breakout env.sticky=0.25", render=True)
    random = np.random.default_rng(0)
    envs.reset([3])
    for _ in range(400):
        envs.send(random.integers(4, size=1))
        frame, screen = envs.recv().observation.image[0, 3], envs.render()
        # The rows of the paddle, whose place depends on every sticky action so far.
        small = np.asarray(Image.fromarray(screen).convert("L").resize((84, 84), Image.BOX))
        assert np.abs(small[76].astype(int) - frame[76]).max() < 45
    assert screen.shape == (210, 160, 3)


def test_an_action_out_of_range_is_an_error_and_not_a_hang():
    envs, _ = play("env=breakout", 0)
    with pytest.raises(ValueError, match="out of range"):
        envs.send(np.array([4]))


@pytest.mark.parametrize(("cores", "threads"), [({5}, 1), ({0, 1, 2}, 3), (set(range(64)), 4)])
def test_ale_gets_a_thread_for_each_core_that_the_process_may_use(monkeypatch, cores, threads):
    env, asked = config("env=pong").env, []

    def make(*arguments, **keywords):
        asked.append(keywords.get("num_threads"))
        return AtariVectorEnv(*arguments, **keywords)

    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: cores, raising=False)
    monkeypatch.setattr(atari, "AtariVectorEnv", make)
    atari.AtariEnvs(env.id, env.atari, 0, count=4, render=False).close()
    assert asked == [threads]


def test_the_full_action_space_has_18_named_actions_with_keys_of_their_own():
    text = "env=breakout env.atari.full_action_space=true"
    envs, spaces = envs_of(text, render=True)
    names = action_names(config(text).env, spaces)
    assert (spaces.actions.count, len(names), names[-1]) == (18, 18, "DOWNLEFTFIRE")
    assert make_controls("breakout", names).chords[-1] == ("down", "left", "space")
    envs.reset([0])
    envs.send(np.array([17]))
    assert not envs.recv().first[0]
    assert make_protocol("auto", config(text).env).label == "noop_30min+full_action_space"


def test_neighbouring_runs_share_no_environment_seed():
    streams = (Stream.TRAIN_ENVS, Stream.SELECTING_ENVS, Stream.EVAL_ENVS)
    seeds = [s for run in range(4) for stream in streams for s in derive_seeds(run, stream, 32)]
    assert len(set(seeds)) == 384
    assert all(0 <= seed < 2**31 for seed in seeds)


@pytest.mark.parametrize(
    ("name", "epsilon", "noop_max", "sticky", "max_steps"),
    [
        ("noop_5min", 0.05, 30, 0, 4500),
        ("noop_30min", 0.001, 30, 0, 27_000),
        ("sticky_train", 0.01, 0, 0.25, 27_000),
        ("atari100k", 0.001, 30, 0, 27_000),
    ],
)
def test_protocols_have_their_published_rules(name, epsilon, noop_max, sticky, max_steps):
    protocol = make_protocol(name, config("env=pong env.sticky=0.1").env)
    assert (protocol.label, protocol.epsilon, protocol.max_steps) == (name, epsilon, max_steps)
    assert (protocol.env.atari.noop_max, protocol.env.sticky) == (noop_max, sticky)


def test_a_label_names_every_departure():
    env = config("env=pong").env
    assert make_protocol("auto", env, epsilon=0.001).label == "noop_30min"
    assert make_protocol("auto", env, epsilon=0).label == "noop_30min+epsilon=0"
    assert make_protocol("auto", env, max_steps=9).label == "noop_30min+max_steps=9"
    assert make_protocol("auto", replace(env, sticky=0.25)).label == "sticky_train"
    assert make_protocol("auto", replace(env, sticky=0.1)).label == "sticky_train+sticky=0.1"


def test_human_normalised_scores():
    assert human_normalised("breakout", 1.7) == 0
    assert human_normalised("breakout", 30.5) == 1
    assert human_normalised("tetris", 5) is None


@pytest.mark.parametrize("text", ["env.sticky=0.25", "env.atari.max_frames=300 env.flicker=0.5"])
def test_restored_games_go_on_exactly(monkeypatch, text):
    monkeypatch.setattr(atari, "RESEED_STEPS", 100)
    envs, _ = play(f"env=breakout {text}", 330, num_envs=3)
    saved = json.loads(json.dumps(envs.save()))
    trails = saved.get("games", saved)["trails"]
    assert max(len(trail["actions"]) for trail in trails) < 330  # They have been reseeded.
    copy, _ = envs_of(f"env=breakout {text}", 3)
    assert copy.restore(saved, lambda share: None)
    for actions in np.random.default_rng(1).integers(4, size=(300, 3)):
        for each in (envs, copy):
            each.send(actions)
        jax.tree.map(np.testing.assert_array_equal, envs.recv(), copy.recv())
    assert copy.save() == envs.save()


def test_a_game_that_comes_out_differently_is_not_taken_for_restored():
    envs, _ = play("env=breakout", 60)
    saved = envs.save()
    saved["trails"][0]["actions"][-10:] = [2] * 10
    assert not envs.restore(saved, lambda share: None)


def test_flicker_blanks_frames_at_its_rate_and_a_blank_frame_stays_blank():
    _, plain = play("env=pong", 400)
    _, flickering = play("env=pong env.flicker=0.3", 400)
    clear, dark = (np.array([t.observation.image[0] for t in run]) for run in (plain, flickering))
    shown = dark.any(axis=(2, 3))
    assert 1 - shown[:, -1].mean() == pytest.approx(0.3, abs=0.06)
    np.testing.assert_array_equal(dark[shown], clear[shown])
    np.testing.assert_array_equal(dark[1:, :-1], dark[:-1, 1:])
    assert make_protocol("auto", config("env=pong env.flicker=0.5").env).label.endswith(
        "flicker=0.5"
    )

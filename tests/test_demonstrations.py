import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from viewing import LAMP, untrained

from dqn_cli.envs.make import make_envs
from dqn_cli.envs.taping import make_taped_env
from dqn_cli.errors import UsageError
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.records.demonstrations import open_demonstrations
from dqn_cli.records.recordings import new_recording
from dqn_cli.training.evaluation import explore

CUE = "env=gym env.id=toy_envs:Cue-v0 +env.kwargs.form"


def environment(text):
    job = train_job(text.split())
    return job.config.env, job.spaces


def play(envs, spaces, steps):
    """Return what the environment gave for random actions, as `timesteps` should."""
    random = np.random.default_rng(0)
    with closing(envs):
        seen = [(spaces.actions.blank, envs.reset([7]))]
        for _ in range(steps):
            masks, blank = seen[-1][1].observation.mask, spaces.actions.blank
            mask = None if masks is None else masks[0]
            action = np.array([explore(spaces, blank[0], mask, 1, random)], blank.dtype)
            envs.send(action)
            seen.append((action, envs.recv()))
    return seen


def record(text, steps, folder="data"):
    env, spaces = environment(text)
    with new_recording(Path(folder), env, spaces, {"kind": "scripted"}) as recording:
        play(make_taped_env(env, spaces, recording.add), spaces, steps)


def assert_same(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


@pytest.mark.parametrize(
    ("recorded", "changed", "steps"),
    [
        ("env=gym env.id=toy_envs:Counter-v0", "", 60),
        ("env=Taxi-v4 +env.kwargs.max_episode_steps=9", "", 30),
        ("env=pendulum +env.kwargs.max_episode_steps=4", "", 9),
        ("env=pendulum +env.kwargs.max_episode_steps=4 env.discretize=7", "", 9),
        ("env=Blackjack-v1", "", 9),
        (f"{CUE}=rgb", "", 5),
        (f"{CUE}=discrete", "", 5),
        (f"{CUE}=nested", "", 5),
        ("env=breakout env.atari.life_loss_terminal=false", "", 300),
        (
            "env=breakout env.atari.life_loss_terminal=false",
            "env.atari.life_loss_terminal=true",
            300,
        ),
        ("env=pong preset=dqn2013 env.atari.max_frames=60", "env.atari.frame_stack=2", 40),
        ("env=pong env.flicker=0.5 env.atari.max_frames=60", "", 40),
    ],
)
def test_a_recording_gives_what_the_environment_would(recorded, changed, steps):
    record(recorded, steps)
    env, spaces = environment(f"{recorded} {changed}")
    expected = play(make_envs(env, spaces, 1), spaces, steps)
    demonstrations = open_demonstrations(Path("data"), env, spaces)
    read = list(demonstrations.timesteps())
    assert demonstrations.steps == steps == len(read) - 1
    assert demonstrations.episodes == sum(step.first[0] for _, step in expected[:-1]) > 1
    # The sitting ended here, wherever the episode was.
    action, last = expected[-1]
    final = last.final_observation if last.first[0] else last.observation
    opening = expected[0][1]
    ending = {"first": opening.first, "truncated": ~last.terminated, "final_observation": final}
    expected[-1] = action, last._replace(observation=opening.observation, **ending)
    for (action, step), (true_action, truth) in zip(read, expected, strict=True):
        assert_same([action, *step[1:5]], [true_action, *truth[1:5]])
        assert_same(step.observation, truth.observation)
        if truth.truncated[0]:
            assert_same(step.final_observation, truth.final_observation)
    if "life_loss_terminal=true" in changed:
        assert any(step.terminated[0] and not step.first[0] for _, step in read)


def test_eval_records_an_agent_for_minari_and_never_overwrites(dqn, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    untrained("env=cartpole network.hidden=[8]")
    command = "eval checkpoint=run episodes=20 epsilon=0.5 max_steps=12 format=json"
    result = dqn(f"{command} record=datasets/agent-v0").json
    assert result["returns"] == dqn(command).json["returns"]
    dataset = minari.load_dataset("agent-v0")
    assert list(minari.list_local_datasets()) == [dataset.spec.dataset_id]
    assert sorted(episode.rewards.sum() for episode in dataset) == sorted(result["returns"])
    assert sum(not episode.terminations[-1] for episode in dataset) == result["capped"] > 0
    assert dataset.recover_environment().spec.id == "CartPole-v1"
    assert dataset.storage.metadata["dqn"]["player"]["kind"] == "agent"
    status, _, err = dqn(f"{command} record=datasets/agent-v0")
    assert (status, "never overwrites" in err) == (2, True)


def test_a_recording_of_nothing_leaves_nothing():
    record(LAMP, steps=0)
    assert not Path("data").exists()


def test_frames_are_stored_small():
    record("env=breakout", steps=200)
    assert Path("data/data/main_data.hdf5").stat().st_size < 200 * 84 * 84 / 10


def collect(env, name, **options):
    """Make a dataset as someone else would, with Minari alone."""
    collector = minari.DataCollector(env, **options)
    collector.action_space.seed(0)
    for seed in range(2):
        collector.reset(seed=seed)
        for _ in range(5):
            collector.step(collector.action_space.sample())
    return collector.create_dataset(name)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_peoples_datasets_open_by_id_or_folder():
    timed = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))
    theirs, (env, spaces) = collect(timed, "them/cart-v0"), environment("env=cartpole")
    by_id = open_demonstrations(Path("them/cart-v0"), env, spaces)
    steps = [step for _, step in by_id.timesteps()]
    assert (by_id.steps, by_id.episodes) == (10, 2)
    assert [step.truncated[0] for step in steps[1:]] == [False] * 4 + [True] + [False] * 4 + [True]
    assert_same(steps[5].final_observation.vector, theirs[0].observations[-1:])
    assert_same(steps[5].observation.vector, theirs[1].observations[:1])
    shutil.copytree(theirs.spec.data_path, "copy")
    assert open_demonstrations(Path("copy"), env, spaces).steps == by_id.steps

    collect(gymnasium.make("Taxi-v4"), "taxi-v0")
    collect(gymnasium.make("Taxi-v4"), "masks-v0", record_infos=True)
    collect(gymnasium.wrappers.ClipReward(gymnasium.make("CartPole-v1"), 0, 0.5), "clipped-v0")
    masked = open_demonstrations(Path("masks-v0"), *environment("env=Taxi-v4"))
    actions, steps = zip(*masked.timesteps(), strict=True)
    assert all(s.observation.mask[0, a[0]] for s, a in zip(steps, actions[1:], strict=False))
    for name, text, message in [
        ("them/cart-v0", "env=acrobot", "recorded in CartPole-v1, and this run is for Acrobot-v1"),
        ("them/cart-v0", "env=pong", "does not have the preprocessing"),
        ("them/cart-v0", "env=cartpole +env.kwargs.sutton_barto_reward=true", "sutton_barto"),
        ("clipped-v0", "env=cartpole", "ClipReward"),
        ("taxi-v0", "env=Taxi-v4", "env.action_mask=false"),
        ("absent-v0", "env=cartpole", "neither a folder nor the id"),
    ]:
        with pytest.raises(UsageError, match=message):
            open_demonstrations(Path(name), *environment(text))


def test_another_game_or_preprocessing_is_refused_by_name():
    record("env=pong", steps=3)
    file = Path("data/data/metadata.json")
    file.write_text(file.read_text().replace('"discretize": 0, ', ""))  # As if the key were new.
    assert open_demonstrations(Path("data"), *environment("env=pong")).steps == 3
    for text, message in {
        "env=breakout": "recorded in pong, and this run is for breakout",
        "env=pong preset=dqn2013": "env.atari.crop=false, where this run has true; env.atari.max_p",
        "env=pong env.sticky=0.25": "env.sticky=0.0, where this run has 0.25",
    }.items():
        with pytest.raises(UsageError, match=message):
            open_demonstrations(Path("data"), *environment(text))


def test_a_dataset_runs_no_code_and_damage_is_named(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("planted.py").write_text("open('ran', 'w').close()")
    record("env=cartpole", steps=3)
    file, cartpole = Path("data/data/metadata.json"), environment("env=cartpole")
    metadata = json.loads(file.read_text())
    del metadata["dqn"]
    spec = json.loads(metadata["env_spec"]) | {"entry_point": "planted:Env"}
    metadata["env_spec"] = json.dumps(spec)
    file.write_text(json.dumps(metadata))
    assert len(list(open_demonstrations(Path("data"), *cartpole).timesteps())) == 4
    Path("data/data/main_data.hdf5").write_bytes(b"cut short")
    with pytest.raises(UsageError, match="cannot be used: OSError"):
        open_demonstrations(Path("data"), *cartpole)
    del metadata["action_space"]
    file.write_text(json.dumps(metadata))
    with pytest.raises(UsageError, match="does not state its observation and action spaces"):
        open_demonstrations(Path("data"), *cartpole)
    assert not Path("ran").exists()


def test_the_reader_does_not_import_jax():
    code = "import sys, dqn_cli.records.demonstrations; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

import json
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from minari.dataset.minari_storage import MinariStorage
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
    demonstrations = open_demonstrations(["data"], env, spaces)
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
    by_id = open_demonstrations(["them/cart-v0"], env, spaces)
    steps = [step for _, step in by_id.timesteps()]
    assert (by_id.steps, by_id.episodes) == (10, 2)
    assert [step.truncated[0] for step in steps[1:]] == [False] * 4 + [True] + [False] * 4 + [True]
    assert_same(steps[5].final_observation.vector, theirs[0].observations[-1:])
    assert_same(steps[5].observation.vector, theirs[1].observations[:1])
    shutil.copytree(theirs.spec.data_path, "copy")
    assert open_demonstrations(["copy"], env, spaces).steps == by_id.steps

    collect(gymnasium.make("Taxi-v4"), "taxi-v0")
    collect(gymnasium.make("Taxi-v4"), "masks-v0", record_infos=True)
    collect(gymnasium.wrappers.ClipReward(gymnasium.make("CartPole-v1"), 0, 0.5), "clipped-v0")
    masked = open_demonstrations(["masks-v0"], *environment("env=Taxi-v4"))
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
            open_demonstrations([name], *environment(text))


def test_another_game_or_preprocessing_is_refused_by_name():
    record("env=pong", steps=3)
    file = Path("data/data/metadata.json")
    file.write_text(file.read_text().replace('"discretize": 0, ', ""))  # As if the key were new.
    assert open_demonstrations(["data"], *environment("env=pong")).steps == 3
    for text, message in {
        "env=breakout": "recorded in pong, and this run is for breakout",
        "env=pong preset=dqn2013": "env.atari.crop=false, where this run has true; env.atari.max_p",
        "env=pong env.sticky=0.25": "env.sticky=0.0, where this run has 0.25",
    }.items():
        with pytest.raises(UsageError, match=message):
            open_demonstrations(["data"], *environment(text))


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
    assert len(list(open_demonstrations(["data"], *cartpole).timesteps())) == 4
    Path("data/data/main_data.hdf5").write_bytes(b"cut short")
    with pytest.raises(UsageError, match="cannot be used: OSError"):
        open_demonstrations(["data"], *cartpole)
    del metadata["action_space"]
    file.write_text(json.dumps(metadata))
    with pytest.raises(UsageError, match="does not state its observation and action spaces"):
        open_demonstrations(["data"], *cartpole)
    assert not Path("ran").exists()


def test_the_reader_does_not_import_jax():
    code = "import sys, dqn_cli.records.demonstrations; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_two_sittings_are_used_together_or_merged(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("datasets").resolve()))
    record("env=pong", 3, "recordings/a")
    record("env=pong", 5, "recordings/b")
    both = train_job(["env=pong", "demos=[recordings/a,recordings/b]"])
    assert both.config.get("replay.demo_capacity") == 3 + 5 + 2
    env, spaces = both.config.env, both.spaces

    def read(*paths):
        _, *steps = (step for _, step in open_demonstrations(paths, env, spaces).timesteps())
        return [(step.final_observation.image.tobytes(), step.truncated[0]) for step in steps]

    expected = read("recordings/a") + read("recordings/b")
    assert read("recordings/a", "recordings/b", "recordings/a/data") == expected
    parts = [minari.MinariDataset(Path("recordings", name, "data").resolve()) for name in "ab"]
    minari.combine_datasets(parts, "both-v0")
    assert read("both-v0") == expected
    with pytest.raises(UsageError, match="full_action_space=false, where this run has true"):
        atari = replace(env.atari, full_action_space=True)
        open_demonstrations(["both-v0"], replace(env, atari=atari), spaces)

    shutil.copytree("datasets/both-v0", "copy")
    shutil.rmtree("recordings/b")
    record("env=pong env.sticky=0.25", 4, "recordings/b")  # The name alone proves nothing.
    with pytest.raises(UsageError, match="Pass the parts"):
        read("copy")
    with pytest.raises(UsageError, match=r"recordings/b was recorded with env\.sticky"):
        read("recordings/a", "recordings/b")


def test_a_dataset_is_opened_once_until_its_files_change(monkeypatch):
    opened, read = [], MinariStorage.read
    monkeypatch.setattr(MinariStorage, "read", lambda path: opened.append(path) or read(path))
    record("env=cartpole", 3)
    job = train_job(["env=cartpole", "demos=data"])
    assert open_demonstrations(job.config.demos, job.config.env, job.spaces).steps == 3
    assert len(opened) == 1
    shutil.rmtree("data")
    record("env=cartpole", 4)
    assert open_demonstrations(job.config.demos, job.config.env, job.spaces).steps == 4


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_default_may_be_spelt_out_on_either_side():
    lake, wrapper = "env=gym env.id=FrozenLake-v1 preset=fast", "gymnasium.wrappers.ClipReward"
    plain = f"{lake} env.wrappers=[{{_target_:{wrapper},max_reward:2}}]"
    spelt = f"{lake} env.wrappers=[{{_target_:{wrapper},max_reward:2,min_reward:null}}]"
    spelt += " +env.kwargs.is_slippery=true +env.kwargs.map_name=4x4"
    for name, kwargs in {"plain-v0": {}, "spelt-v0": {"is_slippery": True}}.items():
        env = gymnasium.make("FrozenLake-v1", **kwargs)
        collect(gymnasium.wrappers.ClipReward(env, max_reward=2), name)
    record(plain, 3, "plain")
    record(spelt, 3, "spelt")
    for name in "plain", "spelt", "plain-v0", "spelt-v0":
        for text in plain, spelt:
            assert (
                train_job([*text.split(), f"demos={name}"]).config.get("replay.demo_capacity") > 3
            )
        with pytest.raises(UsageError, match="is_slippery=true, where this run has false"):
            train_job([*plain.split(), "+env.kwargs.is_slippery=false", f"demos={name}"])
        with pytest.raises(UsageError, match="max_reward"):
            train_job([*plain.replace(":2", ":3").split(), f"demos={name}"])


class Gate(gymnasium.Env):
    """Its mask is in its observation, as in PettingZoo."""

    action_space = gymnasium.spaces.Discrete(3)
    observation_space = gymnasium.spaces.Dict(action_mask=gymnasium.spaces.MultiBinary(3))

    def reset(self, *, seed=None, options=None):
        return {"action_mask": np.int8([1, 0, 1])}, {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_masks_are_read_from_a_datasets_observations(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Gate-v0", f"{__name__}:Gate")
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    collect(gymnasium.make(spec.id), "gate-v0")
    demonstrations = open_demonstrations(["gate-v0"], *environment("env=Gate-v0 preset=fast"))
    actions, steps = zip(*demonstrations.timesteps(), strict=True)
    masks = [step.observation.mask[0].tolist() for step in steps[:-1]]
    assert masks == [[True, action[0] == 1, True] for action in actions[1:]]

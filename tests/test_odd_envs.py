"""Environments are read as they mean it, or refused."""

import json
import random
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import jax
import minari
import numpy as np
import odd_envs
import pytest
from helpers import envs_of
from viewing import untrained

import dqn_cli
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import EnvError, UsageError
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.records.migrations import upgrade_spaces

SMALL = "network.hidden=[4] schedule.total_steps=200"
FLATTEN = "env.wrappers=[gymnasium.wrappers.FlattenObservation]"
STACK = "env.wrappers=[{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:2}]"


def advance(envs, steps, count=1):
    timesteps = []
    for _ in range(steps):
        envs.send(np.zeros(count, int))
        timesteps.append(envs.recv())
    return timesteps


def play(text, steps, seeds=(1,)):
    with closing(envs_of(f"env=odd_envs:{text}", len(seeds))[0]) as envs:
        return [envs.reset(seeds), *advance(envs, steps, len(seeds))]


def vectors(timesteps):
    return np.array([timestep.observation.vector for timestep in timesteps])


def as_in_0_4(spaces):
    keys = ("observation", "action", "frame_stack", "discretize")
    stored = {key: spaces.to_json()[key] for key in keys} | {"masked": False}
    return Spaces.from_json(upgrade_spaces(stored))


@pytest.mark.parametrize(
    "place",
    [
        *("action_masks", "observation", "nested", "tianshou", "method", "singular"),
        *(f"observation {FLATTEN}", f"observation {STACK}", f"method {STACK}"),
    ],
)
def test_a_mask_is_found_wherever_it_is_given(place):
    text = f"Gated env.kwargs.place={place}"
    masks = [timestep.observation.mask for timestep in play(text, 5)]
    np.testing.assert_array_equal(masks, np.eye(3)[[0, 1, 0, 1, 0, 1], None])
    assert play(f"{text} env.action_mask=false", 1)[-1].observation.mask is None


@pytest.mark.parametrize(
    ("binary", "allowed"), [(True, [[1, 0], [1, 1]]), (False, [[1, 0], [1, 1], [1, 2]])]
)
def test_masks_that_are_joined_end_to_end_bind_each_dimension(binary, allowed):
    envs, spaces = envs_of(f"env=odd_envs:Dials env.kwargs.binary={binary}")
    with closing(envs):
        (mask,) = envs.reset([0]).observation.mask
    assert [spaces.actions.decode(i).tolist() for i in mask.nonzero()[0]] == allowed


def test_a_mask_in_the_observation_binds_in_eval_in_recordings_and_in_a_loaded_policy(dqn):
    untrained("env=odd_envs:Gated env.kwargs.place=observation network.hidden=[4]")
    result = dqn("eval checkpoint=run trust=true epsilon=0.5 record=data format=json").json
    assert result["returns"] == [6] * 10
    masks = minari.MinariDataset("data/data")[0].infos["action_mask"]
    np.testing.assert_array_equal(masks[:4], np.eye(3)[[0, 1, 0, 1]])
    policy = dqn_cli.load("run")
    for action, mask in enumerate(np.eye(3, dtype=np.int8)):
        assert policy.act({"observation": [0], "action_mask": mask}) == action
    with pytest.raises(ValueError, match="1 for allowed"):
        policy.act({"observation": [0], "action_mask": [1, 1, 1]}, mask=[0, -np.inf, 0])


def test_copies_that_share_an_array_each_show_their_own():
    text = "Shared env.kwargs.cards=[1]"
    together = vectors(play(text, 6, seeds=(1, 2)))
    for env, seed in enumerate((1, 2)):
        np.testing.assert_array_equal(together[:, env], vectors(play("Shared", 6, [seed]))[:, 0])
    stacked = vectors(play(f"Shared {STACK}", 3))[:, 0]
    np.testing.assert_array_equal(stacked[1:], np.hstack([together[:3, 0], together[1:4, 0]]))


@pytest.mark.parametrize(
    ("space", "later"),
    [
        *(("picture", 0.9), ("picture", 256), ("picture", -1), ("stencil", 255)),
        *(("bytes", 0.5), ("bytes", 256), ("flags", 2), ("choice", 1.5), ("count", 2**24 + 1)),
    ],
)
def test_a_cast_that_loses_a_value_is_refused_at_whichever_step(space, later):
    text = f"Shows env.kwargs.space={space} env.kwargs.later={later}"
    assert len(play(f"{text} env.kwargs.first=1.0", 2)) == 3
    with pytest.raises(EnvError, match=f"holds {later}, which .* would lose"):
        play(f"{text} env.kwargs.first=1", 3)
    if space != "count":
        with pytest.raises(UsageError, match="would lose"):
            play(f"{text} env.kwargs.first={later}", 0)


def test_an_image_of_floats_is_not_rounded_to_bytes():
    text = "Shows env.kwargs.space=float_picture env.kwargs.first=0.4 env.kwargs.later=0.9"
    first, *_, later = (timestep.observation.image for timestep in play(text, 3))
    np.testing.assert_allclose([255 * first.max(), 255 * later.min()], [0.4, 0.9], rtol=1e-6)


@pytest.mark.parametrize(("space", "first"), [("real", 1e9), ("count", 1_700_000_000 * 10**9)])
def test_a_small_change_in_a_huge_feature_is_kept(space, first):
    text = f"Shows env.kwargs.space={space} env.kwargs.first={first} env.kwargs.later={first + 1}"
    assert vectors(play(text, 3)).ravel().tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("first", "later", "dtype"),
    [(1e9, 0.25, "float64"), (1e9, 0.25, "float32"), (3, 25_000_005, "int64")],
)
def test_a_huge_feature_that_moves_far_is_only_rounded(first, later, dtype):
    text = f"Shows env.kwargs.space=real +env.kwargs={{first:{first},later:{later},dtype:{dtype}}}"
    assert vectors(play(text, 3)).ravel().tolist() == np.float32([first] * 3 + [later]).tolist()


def test_an_origin_that_would_wipe_later_values_is_refused():
    spaces = Spaces(odd_envs.SPACES["real"], odd_envs.Walk.action_space)
    encoder = spaces.replace(origin=spaces.encoder.find_origin([[1e9 + 1], [1e9 + 2]])).encoder
    assert encoder.encode([[0.0], [1e9 + 2]]).vector.tolist() == [[-1e9], [2]]
    with pytest.raises(ValueError, match=r"holds 3\.0, .* too far from the feature's first value"):
        encoder.encode([[3.0]])


@pytest.mark.parametrize(
    "text",
    [
        "Plans",
        "Walk env.wrappers=[odd_envs:LooksAhead]",
        "adapted",
        "scalarized",
        "Vectorial env.wrappers=[odd_envs:Summed]",
    ],
)
def test_copies_own_calls_and_mending_wrappers_work_as_they_do_in_gymnasium(text):
    timesteps = play(text, 3)
    assert vectors(timesteps).ravel().tolist() == [0, 1, 2, 3]
    assert [timestep.score[0] for timestep in timesteps[1:]] == [1, 1, 1]


def test_evaluation_meets_more_than_one_draw_of_the_constructor(dqn):
    untrained("env=odd_envs:Level network.hidden=[4]")
    assert len(set(dqn("eval checkpoint=run trust=true format=json").json["returns"])) == 10


@pytest.mark.parametrize(
    ("text", "part", "expected"),
    [
        ("Shows env.kwargs.space=float_picture env.kwargs.first=0.9", "image", np.uint8(1)),
        ("Shows env.kwargs.space=real env.kwargs.first=1e9", "vector", np.float32(1e9)),
    ],
)
def test_an_older_run_goes_on_encoding_as_it_did(text, part, expected):
    job = train_job(f"env=odd_envs:{text} env.kwargs.later=0".split())
    old = as_in_0_4(job.spaces)
    with closing(make_envs(job.config.env, old, 1)) as envs:
        value = getattr(envs.reset([0]).observation, part).max()
    assert (value, value.dtype, old.fits(job.spaces)) == (expected, expected.dtype, True)


@pytest.mark.parametrize("place", ["action_masks", "observation", "method"])
def test_an_older_run_that_missed_its_masks_goes_on_without(place):
    job = train_job(f"env=odd_envs:Gated env.kwargs.place={place}".split())
    with closing(make_envs(job.config.env, as_in_0_4(job.spaces), 1)) as envs:
        envs.reset([0])
        assert advance(envs, 5)[-1].observation.mask is None


@pytest.mark.parametrize(
    "source", ["numpy", "python", "python_late", "np_random", "space", "constructor", "any_seed"]
)
def test_randomness_from_anywhere_follows_the_seed_and_resumes(source):
    text = f"Dice env.kwargs.source={source}"
    whole = vectors(play(text, 14, seeds=(1, 2)))
    assert len(np.unique(whole[[3, 7]])) == (2 if source == "constructor" else 4)
    np.testing.assert_array_equal(vectors(play(text, 14))[:, 0], whole[:, 0])
    with closing(envs_of(f"env=odd_envs:{text}", 2)[0]) as envs:
        envs.reset([1, 2])
        advance(envs, 10, 2)
        saved = json.loads(json.dumps(envs.save()))
    with closing(envs_of(f"env=odd_envs:{text}", 2)[0]) as envs:
        assert envs.restore(saved, lambda share: None)
        np.testing.assert_array_equal(vectors(advance(envs, 4, 2)), whole[11:])


def test_the_global_generators_act_as_if_the_environment_were_alone_and_are_left_as_they_were():
    alone = odd_envs.Dice("fixed")
    expected = [alone.reset()[0], *(alone.step(0)[0] for _ in range(3))]
    before = random.getstate(), np.random.get_state()
    seen = vectors(play("Dice env.kwargs.source=fixed", 3, seeds=(1, 2)))
    np.testing.assert_array_equal(seen, np.stack([expected, expected], axis=1))
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)


def test_workers_change_neither_global_draws_nor_scores():
    text = "Dice env.kwargs.source=numpy env.wrappers=[odd_envs:Twice]"
    here, there = (play(f"{text} env.workers={n}", 5, seeds=(1, 2, 3)) for n in (0, 2))
    jax.tree.map(np.testing.assert_array_equal, here, there)


@pytest.mark.parametrize(
    "text",
    [
        "cartpole env.wrappers=[gymnasium.wrappers.NormalizeObservation]",
        "odd_envs:normalized_observations",
        "cartpole env.wrappers=[odd_envs:Centred]",
        "odd_envs:Walk env.wrappers=[odd_envs:Centred]",
    ],
)
def test_running_statistics_are_refused(dqn, text):
    status, _, err = dqn(f"train env={text} dry_run=true")
    assert (status, "network.standardize" in err) == (2, True)


@pytest.mark.parametrize("wrapper", ["odd_envs:Noisy", "{_target_:odd_envs.Noisy,seed:0}"])
def test_noise_is_not_taken_for_running_statistics(wrapper):
    assert len(play(f"Walk env.wrappers=[{wrapper}]", 1)) == 2


@pytest.mark.parametrize(
    "text",
    [
        "Walk env.wrappers=[gymnasium.wrappers.NormalizeReward]",
        "Walk env.wrappers=[odd_envs:Twice]",
        "normalized_rewards",
    ],
)
def test_scores_are_the_tasks_own_and_recordings_keep_what_is_learnt(dqn, text):
    untrained(f"env=odd_envs:{text} network.hidden=[4]")
    keys = "checkpoint=run trust=true episodes=1 epsilon=1"
    (score,) = dqn(f"eval {keys} record=data format=json").json["returns"]
    (episode,) = minari.MinariDataset("data/data")
    assert score == np.mean(episode.actions + 1) * 4
    assert score != pytest.approx(episode.rewards.sum())
    assert f"return {score:g} in" in dqn(f"watch {keys} video=play.gif").out


@pytest.fixture
def licence():
    yield
    held, odd_envs.Licensed.holder = odd_envs.Licensed.holder, None
    assert held is None


def test_a_simulator_with_one_licence_trains_and_is_evaluated_and_watched(dqn, licence):
    text = f"env=odd_envs:Licensed {SMALL} env.num_envs=2 checkpoint.every_steps=100"
    summary = dqn(f"train {text} eval.every_steps=200 out=run format=json").json
    assert summary["eval"]["steps"] == 200
    assert dqn("eval checkpoint=run record=data format=json").json["lengths"] == [4] * 10
    assert dqn("watch checkpoint=run stages=2 video=play.gif").status == 0


def test_a_licence_may_be_taken_in_reset(dqn, licence):
    text = f"env=odd_envs:LicensedLate {SMALL} env.num_envs=1 eval.every_steps=100 eval.episodes=2"
    assert dqn(f"train {text} out=run format=json").json["eval"]["steps"] == 200
    assert dqn("eval checkpoint=run format=json").json["lengths"] == [4] * 2


def test_scores_do_not_depend_on_how_many_instances_can_be_open(dqn, licence):
    returns = []
    for name in ("Licensed", "Unlicensed"):
        untrained(f"env=odd_envs:{name} env.kwargs.lucky=true network.hidden=[4]", folder=name)
        text = f"eval checkpoint={name} trust=true episodes=20 epsilon=0.5 format=json"
        returns.append(dqn(text).json["returns"])
    assert returns[0] == returns[1]
    assert len(set(returns[0])) == 20


def test_a_licence_is_given_back_when_the_rest_fails(licence):
    with pytest.raises(UsageError, match="Could not apply"):
        envs_of("env=odd_envs:Licensed env.wrappers=[gymnasium.wrappers.TimeLimit]")
    with pytest.raises(UsageError, match=r"env\.num_envs=1"):
        envs_of("env=odd_envs:Licensed env.kwargs.lock=lock", 3)
    assert not Path("lock").exists()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *(
            (f"odd_envs:{n}", "old Gym API")
            for n in ("NoSeed", "NoInfo", "FourValues-v0", "OldGym")
        ),
        *((n, "PettingZoo") for n in ("tictactoe_v3", "pettingzoo.classic:tictactoe_v3")),
        *((f"odd_envs:{n}", "PettingZoo") for n in ("Game", "wrapped_game")),
        ("odd_envs:Control", "dm_env environment"),
        ("cartpole_v1", "Did you mean"),
    ],
)
def test_another_api_is_named(dqn, name, words):
    status, _, err = dqn(f"train env={name} out=run")
    assert (status, words in err, Path("run").exists()) == (2, True, False)


def test_an_environment_that_registers_through_an_entry_point_is_found(monkeypatch):
    info = Path("site/arcade-1.0.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: arcade\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[gymnasium.envs]\nA = gone:x\nToy = arcade:register\n")
    Path("site/arcade.py").write_text(
        "import gymnasium\ndef register(): gymnasium.register('Toy/Walk-v1', 'odd_envs:Walk')"
    )
    monkeypatch.syspath_prepend(Path("site").resolve())
    with closing(envs_of("env=Toy/Walk-v1 env.workers=1")[0]) as envs:
        del gymnasium.registry["Toy/Walk-v1"], sys.modules["arcade"]
        envs.reset([0])
        assert vectors(advance(envs, 2)).ravel().tolist() == [1, 2]


@pytest.mark.parametrize("last", ["null", "'nan'"])
def test_an_episode_that_ends_with_no_observation_is_recorded(dqn, last):
    text = f"env=odd_envs:EndsBlank env.kwargs.last={last} network.hidden=[4]"
    untrained(text)
    assert dqn("eval checkpoint=run trust=true episodes=2 record=data").status == 0
    assert minari.MinariDataset("data/data")[1].observations.ravel().tolist() == [0, 1, 2, 3, 3]
    assert dqn(f"train {text} preset=dqfd demos=data dry_run=true").status == 0

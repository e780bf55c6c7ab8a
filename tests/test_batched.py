"""Environments that step all their copies in one call."""

from contextlib import closing

import jax
import numpy as np
import pytest
from helpers import assert_same_weights, config, envs_of, events, stop_after

from dqn_cli.replay.storage import init_storage, store
from dqn_cli.replay.windows import read_everything


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_every_stored_transition_is_true_in_each_way_to_restart(mode):
    envs, spaces = envs_of(f"env=grid_envs:batch env.kwargs.mode={mode}", count=3)
    add, random = jax.jit(store, static_argnums=3), np.random.default_rng(0)
    with closing(envs):
        storage = add(init_storage(spaces, 3, 600), np.zeros(3, np.int32), envs.reset([0, 1, 2]), 1)
        idle = 0
        for _ in range(60):
            envs.send(actions := random.integers(3, size=3, dtype=np.int32))
            storage = add(storage, actions, timestep := envs.recv(), 1)
            idle += sum(map(timestep.only_restarts, range(3)))
    found = jax.device_get(jax.jit(read_everything)(storage))
    steps = jax.tree.map(lambda x: x[found.steps > 0], found)
    before, after = steps.observation.vector, steps.next_observation.vector
    assert (len(before), idle > 0) == (180 - idle, mode == "NextStep")
    np.testing.assert_array_equal(steps.rewards[:, 0], 10 * before[:, 2] + steps.action)
    assert ((after - before)[~steps.terminated] == [0, 0, 1]).all()
    assert 10 < steps.terminated.sum() < 40 and before[:, 1].max() > 8


def test_gymnasiums_batched_cartpole_trains_and_resumes_exactly(dqn, monkeypatch):
    text = "train env=cartpole env.batched=true preset=pqn network.hidden=[8] eval.episodes=2"
    text += " schedule.total_steps=3200 format=json"
    assert dqn(f"{text} out=whole").json["eval"]["mean_return"] >= 8
    returns, lengths = (events("whole").Scalars(f"train/{tag}") for tag in ("return", "length"))
    assert [each.value for each in returns] == [each.value for each in lengths] != []
    stop_after(monkeypatch, 1500)
    assert dqn(f"{text} out=run").status == 143
    assert dqn("train resume=run format=json").json["resumes"][0]["exact"]
    assert_same_weights("run", "whole")


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_each_copy_has_its_own_mask(mode):
    envs, _ = envs_of(f"env=grid_envs:batch env.kwargs.mode={mode} env.kwargs.name=Taxi-v4", 4)
    with closing(envs):
        seen, taxi = envs.reset([0] * 4).observation, envs._batch.envs[0].unwrapped
        np.testing.assert_array_equal(seen.mask, [*map(taxi.action_mask, seen.vector.argmax(1))])


def test_a_batch_of_a_fixed_size_sets_the_number_of_copies(dqn):
    assert config("env=grid_envs:three").env.num_envs == 3
    for word, message in [
        ("env.num_envs=4", "makes a batch of 3"),
        ("env.workers=2", "steps its own batch"),
        ("env.wrappers=[gymnasium.wrappers.TimeAwareObservation]", "env.wrappers"),
    ]:
        status, _, err = dqn(f"train env=grid_envs:three {word}")
        assert (status, message in err) == (2, True)

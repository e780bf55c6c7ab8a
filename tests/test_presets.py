"""One contract for every preset: it trains, saves, resumes exactly, evaluates and loads."""

import gymnasium
import numpy as np
import pytest
from helpers import Q_NETWORK_PRESETS, assert_same_weights, config, stop_after, weights

import dqn_cli
from dqn_cli.api import check_contract
from dqn_cli.experiments.catalogue import choices

# Real Atari with every part of the preset, at sizes that keep the test short.
ATARI = "env=breakout env.num_envs=2 replay.batch_size=2 schedule.steps_per_update=8"
NARROW = "network.convolutions=[[4,12,12]] network.hidden=[8]"
SETUPS = dict.fromkeys([*Q_NETWORK_PRESETS, "naive"], f"{ATARI} {NARROW}") | {
    "btr": f"{ATARI} network.impala=[2] network.hidden=[8]",
    "drqn": f"{ATARI} {NARROW} network.lstm=8 replay.burn_in_steps=2 env.flicker=0.5",
    "dqfd": f"{ATARI} {NARROW} demos=demos",
    "td3": "env=hopper network.hidden=[8] replay.batch_size=8",
    "ddpg": "env=pendulum network.hidden=[8,8] replay.batch_size=8 replay=prioritized",
    "lqr": "env=inverted_pendulum",
    "tabular": "env=taxi",
    "dyna": "env=frozen_lake",
    "value_iteration": "env=cliff_walking",
    "linear": "env=mountain_car",
    "fitted_vi": "env=mountain_car network.feature_size=4 agent.model.anchors=4 "
    "replay.batch_size=32",
}


@pytest.mark.parametrize("preset", choices("preset"))
def test_the_contract(dqn, monkeypatch, preset):
    short = "schedule.total_steps=160 checkpoint.every_steps=64 eval.every_steps=0"
    if preset == "dqfd":
        dqn(f"train {SETUPS['fast']} {short} out=teacher")
        assert dqn("eval checkpoint=teacher episodes=1 max_steps=30 record=demos").status == 0
    words = f"preset={preset} {SETUPS[preset]} {short}"
    whole = dqn(f"train {words} out=whole format=json").json
    assert whole["updates"] > 0

    stop_after(monkeypatch, 100)
    assert dqn(f"train {words} out=run").status == 143
    halfway = weights("run")
    resumed = dqn("train resume=run format=json").json
    assert_same_weights("run", "whole")
    assert resumed["updates"] == whole["updates"]
    assert any((halfway[name] != array).any() for name, array in weights("run").items())

    result = dqn("eval checkpoint=run episodes=1 max_steps=10 format=json").json
    assert 0 < result["lengths"][0] <= 10
    policy, env = dqn_cli.load("run"), config(words).env
    if env.atari:
        observation, info = np.zeros((env.atari.frame_stack, 84, 84), np.uint8), {}
    else:
        observation, info = gymnasium.make(env.id).reset(seed=0)
    policy.reset()
    assert policy.spaces.action.contains(policy.act(observation, info.get("action_mask")))


@pytest.mark.parametrize("preset", ["tabular", "td3"])
def test_our_agents_pass_the_check_that_users_run_on_theirs(preset):
    check_contract(f"preset={preset}", *SETUPS[preset].split(), "schedule.total_steps=160")

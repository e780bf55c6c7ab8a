"""Whole runs on tasks with known answers."""

import numpy as np
import pytest
from helpers import LOOP, TINY

import dqn_cli

KNOWN = (
    f"train {LOOP} agent.gamma=0.9 schedule.total_steps=8960 schedule.warmup_steps=224 "
    "schedule.steps_per_update=2 schedule.target_period_steps=50 optimizer.learning_rate=0.01 "
    "optimizer.final_rate_share=0.01 schedule.epsilon.end=1 out=run format=json "
    "network.units=raw"  # Normalised, a constant reward has its value with no learning at all.
)


def loop_q_values():
    return dqn_cli.load("run").q_values(np.ones(1))


@pytest.mark.parametrize("num_envs", [1, 7, 32])
def test_loop_reaches_ten_with_the_same_updates_for_any_number_of_envs(dqn, num_envs):
    summary = dqn(f"{KNOWN} env.num_envs={num_envs}").json
    assert (summary["steps"], summary["updates"]) == (8960, (8960 - 224) // 2)
    np.testing.assert_allclose(loop_q_values(), 1 / (1 - 0.9), atol=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "agent.n_step=1 agent.double=false network.dueling=false",
        "agent.n_step=3 agent.double=true network.dueling=true",
        "agent.n_step=20 agent.loss=squared schedule.steps_per_round=64",
        "preset=nature",
        "preset=rainbow network.v_min=0 network.v_max=20",
        "network.distribution=hl_gauss network.v_min=0 network.v_max=20 replay=prioritized",
        "preset=iqn agent.target_tau=0.5",
        "preset=drqn replay=prioritized network.lstm=8 replay.sequence_steps=7",
        "preset=pqn schedule.target_period_steps=0 schedule.steps_per_round=100 env.num_envs=7",
        "preset=dqn2013 schedule.target_period_steps=0",
    ],
)
def test_loop_reaches_ten_with_every_switch(dqn, text):
    assert dqn(f"{KNOWN} replay.batch_size=14 {text}").status == 0
    np.testing.assert_allclose(loop_q_values(), 10, atol=0.05)


def test_a_terminal_state_ends_the_return(dqn):
    """One step in five is terminal, so Q = 1 + 0.9 * 0.8 * Q."""
    assert dqn(f"{KNOWN} +env.kwargs.terminal=true agent.n_step=1 agent.loss=squared").status == 0
    np.testing.assert_allclose(loop_q_values(), 1 / (1 - 0.9 * 0.8), atol=0.15)


def test_clipping_changes_the_targets_and_not_the_scores(dqn):
    summary = dqn(f"{KNOWN} +env.kwargs.reward=7 agent.clip_rewards=true").json
    assert summary["train_return"] == 35
    np.testing.assert_allclose(loop_q_values(), 10, atol=0.01)


@pytest.mark.usefixtures("optimised")
def test_the_default_solves_cartpole(dqn):
    assert dqn("train env=cartpole format=json").json["eval"]["mean_return"] >= 475


def test_a_run_depends_on_its_seed_and_not_on_its_records(dqn):
    def q_values(text, out):
        assert dqn(f"train {TINY} {text} out={out}").status == 0
        return dqn_cli.load(out).q_values(np.ones(4)).tolist()

    quiet = q_values("checkpoint.every_steps=0 log.every_steps=1e6", "quiet")
    assert quiet == q_values("eval.every_steps=100 log.every_steps=1", "busy")
    assert quiet != q_values("seed=1", "other")

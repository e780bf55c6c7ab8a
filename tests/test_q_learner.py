"""The optimisers, the target network and the compiled step."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import LOOP, agent_of, envs_of, plan

from dqn_cli.agents.optimizers import LearningRate
from dqn_cli.envs.base import first_timestep
from dqn_cli.networks.weights import Fixed, Weights
from dqn_cli.replay.replay import Replay
from dqn_cli.replay.transfer import rows_since
from dqn_cli.training.programs import MAX_BURST
from dqn_cli.training.runner import Runner


@pytest.mark.parametrize(
    ("preset", "denominator"),
    [
        ("nature", np.sqrt(0.05 * 0.01**2 - (0.05 * 0.01) ** 2 + 0.01 / 32**2)),
        ("dqn2013", np.sqrt(0.01 * 0.01**2 + 1e-6)),
    ],
)
def test_the_papers_optimisers_take_the_papers_first_step(preset, denominator):
    optimizer = agent_of(f"env=pong preset={preset}").optimizer.transform()
    direction, _ = optimizer.update(jnp.array(0.01), optimizer.init(jnp.array(0.0)))
    assert direction == pytest.approx(0.01 / denominator, rel=1e-5)


def test_the_learning_rate_falls_and_then_stays():
    rate = LearningRate(run=None, learning_rate=2.0, final_rate_share=0.25, anneal_steps=100)
    assert [rate.rate_at(step) for step in (0, 50, 100, 999)] == [2, 1.25, 0.5, 0.5]


@pytest.mark.parametrize(("n", "expected"), [(3, [3, 3, 2, 2, 1, 1]), (1, [1] * 6)])
def test_n_falls_evenly_to_1(n, expected):
    replay = Replay(run=None, capacity=1, batch_size=1, n_step=n, n_step_anneal_steps=100)
    assert [replay.n_step_at(jnp.int32(step)) for step in (-5, 49, 50, 99, 100, 10**9)] == expected


def started_runner(text, steps=1):
    """Return a runner with a few steps in its replay."""
    ready = plan(text)
    num_envs = ready.config.env.num_envs
    runner, (envs, _) = Runner(ready), envs_of(text, num_envs)
    runner.act(envs.reset(range(num_envs)), 0)
    for _ in range(steps):
        envs.send(runner.actions)
        runner.act(envs.recv(), num_envs)
    return runner


PERIODS = (
    f"{LOOP} schedule.warmup_steps=0 schedule.steps_per_update=2 schedule.target_period_steps=10 "
    "network.standardize=false schedule.steps_per_round=1 agent.average_steps=0 network.units=raw "
    "agent.cut_traces=false"
)


def test_the_target_is_a_copy_from_the_start_of_its_period():
    runner = started_runner(PERIODS)
    expected = runner.weights().trained
    for step in range(1, 45):
        if step % 10 == 0:
            expected = runner.weights().trained
        runner.learn(step)
        jax.tree.map(np.testing.assert_array_equal, runner.state.learner.target.weights, expected)
    assert not np.array_equal(expected["q"]["bias"], runner.weights().trained["q"]["bias"])


def test_how_updates_are_batched_changes_nothing():
    results = []
    for stride in (1, 7, 700):
        runner = started_runner(PERIODS)
        for step in range(stride, 701, stride):
            runner.learn(step)
        assert runner.updates == 350 > MAX_BURST
        results.append(jax.device_get(runner.state.learner))
    for other in results[1:]:
        jax.tree.map(np.testing.assert_array_equal, results[0], other)


@pytest.mark.parametrize("period", [1, 10])
def test_a_soft_target_moves_its_share_in_every_period(period):
    runner = started_runner(f"{PERIODS} schedule.target_period_steps={period} agent.target_tau=0.1")
    expected = runner.weights().trained["q"]["bias"]
    for step in range(2, 45, 2):
        for _ in range(step // period - (step - 2) // period):
            expected = 0.9 * expected + 0.1 * runner.weights().trained["q"]["bias"]
        runner.learn(step)
        np.testing.assert_allclose(
            runner.state.learner.target.weights["q"]["bias"], expected, rtol=1e-5
        )


def test_the_saved_weights_are_a_running_mean_that_learning_never_sees():
    text = f"{PERIODS} optimizer.learning_rate=3e-3 optimizer.final_rate_share=1"
    plain, averaged = started_runner(text), started_runner(f"{text} agent.average_steps=64")
    history = [plain.weights()]
    for step in range(2, 100, 2):
        plain.learn(step)
        averaged.learn(step)
        history.append(plain.weights())
        shares = (31 / 32) ** np.arange(len(history))[::-1]
        stacks = jax.tree.map(lambda *each: np.stack(each), *history)
        expected = jax.tree.map(partial(np.average, axis=0, weights=shares), stacks)
        saved = averaged.weights()
        jax.tree.map(partial(np.testing.assert_allclose, atol=1e-6), saved, expected)
    assert np.abs(saved.trained["q"]["bias"] - plain.weights().trained["q"]["bias"]).max() > 1e-3


@pytest.mark.parametrize("average_steps", [1, 100, 10**6])
def test_the_mean_of_weights_that_stand_still_is_those_weights(average_steps):
    still = "optimizer.learning_rate=1e-30 network.heads=2 network.prior_scale=1"
    runner = started_runner(f"{PERIODS} {still} agent.average_steps={average_steps}")
    for step in (0, 2, 50):
        runner.learn(step)
        close = partial(np.testing.assert_allclose, atol=1e-5)
        jax.tree.map(close, runner.weights(), runner.state.learner.online)


def test_the_mean_has_the_scale_that_was_learnt_with_and_shows_a_new_nan():
    runner = started_runner(f"{PERIODS} network.standardize=true agent.average_steps=10_000")
    runner.learn(2)
    learner = runner.state.learner
    jax.tree.map(np.testing.assert_array_equal, runner.weights().fixed, learner.online.fixed)
    assert runner.weights().fixed.input["scale"].all()
    all_nan = jax.tree.map(lambda x: x * np.nan, learner.online)
    runner.state = runner.state._replace(learner=learner._replace(online=all_nan))
    assert np.isnan(runner.weights().trained["q"]["bias"]).all()


def test_once_n_has_fallen_the_updates_are_those_of_single_steps():
    kernels = []
    for variant in (
        "agent.n_step=1",
        "agent.n_step=3 agent.n_step_anneal_steps=1",
        "agent.n_step=3",
    ):
        runner = started_runner(f"{PERIODS} optimizer=sgd agent.loss=squared {variant}", steps=5)
        runner.learn(20)
        kernels.append(runner.weights().trained["q"]["kernel"])
    single, fallen, long = kernels
    np.testing.assert_allclose(fallen, single, atol=1e-6)
    assert np.abs(long - single).max() > 1e-5


def test_acting_learning_and_saving_leave_the_replay_where_it_is():
    text = "env=pong env.num_envs=2 replay.capacity=300 schedule.warmup_steps=0 replay=prioritized"
    runner, (envs, _) = started_runner(text), envs_of(text, 2)
    address = runner.state.memory.storage.rows.frame.image.unsafe_buffer_pointer()
    runner.learn(16)
    kept = rows_since(runner.state.memory.storage, np.zeros(2, int))
    runner.act(envs.reset([0, 1]), 16)
    assert runner.state.memory.storage.rows.frame.image.unsafe_buffer_pointer() == address
    assert len(kept[1].action) == 4


def test_boltzmann_draws_actions_from_the_softmax():
    agent = agent_of(
        f"{LOOP} exploration=boltzmann env.num_envs=4000 network.hidden=[] network.dueling=false "
        "network.standardize=false schedule.warmup_steps=0 schedule.temperature.start=3 "
        "schedule.temperature.end=1 schedule.temperature.steps=100"
    )
    params = {"q": {"kernel": jnp.zeros((1, 2)), "bias": jnp.array([0, 8 * np.log(3)])}}
    units = {"unit": jnp.float32(0.25)}  # The temperature is in the environment's units.
    learner, _, carry = agent.init(Weights(params, Fixed(units=units)))
    timestep = first_timestep(agent.run.spaces.blank.map(lambda x: x.repeat(4000, 0)), 4000)
    _, actions = jax.jit(agent.act)(learner, carry, timestep, 50, jax.random.key(0))
    assert actions.mean() == pytest.approx(3 / 4, abs=0.02)


def test_a_bootstrapped_head_plays_a_whole_episode_and_its_prior_never_learns():
    runner = started_runner(f"{PERIODS} exploration=bootstrapped env.num_envs=64")
    before, heads = runner.weights(), np.array(runner.state.carry.head)
    envs, _ = envs_of(LOOP, 64)
    first = np.arange(64) < 32
    runner.act(envs.reset(range(64))._replace(first=first), 128)
    changed = np.array(runner.state.carry.head) != heads
    assert (changed[first].mean() > 0.7, changed[~first].any()) == (True, False)
    runner.learn(40)
    jax.tree.map(np.testing.assert_array_equal, runner.weights().fixed.prior, before.fixed.prior)
    old, new = (weights.trained["heads"]["q"]["bias"] for weights in (before, runner.weights()))
    assert (new != old).all()

"""The learner's maths, against values worked out by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import LOOP, config

from dqn_cli.agents.optimizers import descent_direction, learning_rate_at
from dqn_cli.agents.q_learner import Learner
from dqn_cli.envs.make import make_envs
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.replay.sampling import Transition
from dqn_cli.training.plan import make_plan
from dqn_cli.training.runner import MAX_BURST, Runner


def plan(text):
    job = train_job(text.split())
    return make_plan(job.config, job.spaces)


def linear_agent(text):
    return plan(f"{LOOP} network.hidden=[] network.dueling=false agent.gamma=0.5 {text}").agent


def linear(*slopes):
    """Weights for Q(s, a) = slopes[a] * s."""
    return {"q": {"kernel": jnp.array([slopes]), "bias": jnp.zeros(2)}}


BATCH = Transition(
    observation=jnp.array([[1.0], [1.0], [2.0]]),
    action=jnp.array([0, 1, 1]),
    rewards=jnp.array([[2.0, -4.0, 0.5], [3.0, 0.0, 0.0], [1.0, 2.0, 0.0]]),
    steps=jnp.array([3, 1, 2]),
    terminated=jnp.array([False, False, True]),
    next_observation=jnp.array([[1.0], [1.0], [1e6]]),
)
RETURNS = np.array([2 - 4 / 2 + 0.5 / 4, 3, 1 + 2 / 2])
CLIPPED = np.array([1 - 1 / 2 + 0.5 / 4, 1, 1 + 1 / 2])
DISCOUNTS = np.array([1 / 8, 1 / 2, 0])


@pytest.mark.parametrize(
    ("text", "returns", "future"),
    [
        ("agent.double=false", RETURNS, 80),
        ("agent.double=true", RETURNS, 16),
        ("agent.double=false schedule.target_period_steps=0", RETURNS, 2),
        ("agent.double=false agent.clip_rewards=true", CLIPPED, 80),
    ],
)
def test_targets(text, returns, future):
    learner = Learner(linear(1.0, 2.0), linear(80.0, 16.0), 0, None)
    targets = linear_agent(text).targets(learner, BATCH)
    np.testing.assert_allclose(targets, returns + DISCOUNTS * future)


@pytest.mark.parametrize(
    ("name", "losses", "slopes"),
    [("squared", [0.125, 4.5, 0], [0.5, -3]), ("huber", [0.125, 2.5, 0], [0.5, -1])],
)
def test_loss_and_gradient(name, losses, slopes):
    targets = jnp.array([0.5, 5.0, 4.0])  # The Q-values taken are 1, 2 and 4.
    loss = linear_agent(f"agent.loss={name}").loss
    gradients, metrics = jax.grad(loss, has_aux=True)(linear(1.0, 2.0), BATCH, targets)
    assert metrics["loss"] == pytest.approx(np.mean(losses))
    np.testing.assert_allclose(gradients["q"]["bias"], np.array(slopes) / 3, rtol=1e-6)


@pytest.mark.parametrize(
    ("preset", "denominator"),
    [
        ("nature", np.sqrt(0.05 * 0.01**2 - (0.05 * 0.01) ** 2 + 0.01 / 32**2)),
        ("dqn2013", np.sqrt(0.01 * 0.01**2 + 1e-6)),
    ],
)
def test_the_papers_optimisers_take_the_papers_first_step(preset, denominator):
    optimizer = descent_direction(config(f"env=pong preset={preset}").optimizer)
    direction, _ = optimizer.update(jnp.array(0.01), optimizer.init(jnp.array(0.0)))
    assert direction == pytest.approx(0.01 / denominator, rel=1e-5)


def test_the_learning_rate_falls_and_then_stays():
    text = "optimizer.learning_rate=2 optimizer.final_rate_share=0.25 optimizer.anneal_steps=100"
    optimizer = config(f"{LOOP} {text}").optimizer
    assert [learning_rate_at(optimizer, step) for step in (0, 50, 100, 999)] == [2, 1.25, 0.5, 0.5]


def started_runner(text):
    """Return a runner with a few steps in its replay."""
    ready = plan(text)
    num_envs = ready.config.env.num_envs
    runner = Runner(ready.agent, ready.config.schedule, 0, num_envs)
    envs = make_envs(ready.config.env, num_envs)
    envs.send(runner.act(envs.reset(range(num_envs)), 0))
    runner.act(envs.recv(), num_envs)
    return runner


PERIODS = (
    f"{LOOP} schedule.warmup_steps=0 schedule.steps_per_update=2 schedule.target_period_steps=10"
)


def test_the_target_is_a_copy_from_the_start_of_its_period():
    runner = started_runner(PERIODS)
    expected = runner.weights()
    for step in range(1, 45):
        if step % 10 == 0:
            expected = runner.weights()
        runner.learn(step)
        jax.tree.map(np.testing.assert_array_equal, runner.state.learner.target, expected)
    assert not np.array_equal(expected["q"]["bias"], runner.weights()["q"]["bias"])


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


def test_acting_and_learning_leave_the_replay_where_it_is():
    runner = started_runner("env=pong env.num_envs=2 replay.capacity=300 schedule.warmup_steps=0")
    envs = make_envs(config("env=pong").env, 2)
    address = runner.state.memory.rows.frame.unsafe_buffer_pointer()
    runner.learn(16)
    runner.act(envs.reset([0, 1]), 16)
    assert runner.state.memory.rows.frame.unsafe_buffer_pointer() == address

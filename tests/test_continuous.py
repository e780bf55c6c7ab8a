"""DDPG, TD3 and LQR on tasks with known answers."""

from functools import partial

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import agent_of, plan, weights
from toy_envs import Aim, Linear

import dqn_cli
from dqn_cli.envs.base import first_timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.envs.rendering import follow_the_body
from dqn_cli.networks.weights import Fixed, Weights
from dqn_cli.records.demonstrations import open_demonstrations
from dqn_cli.replay.windows import Transition
from dqn_cli.training.runner import Runner

AIM = "env=toy_envs:Aim-v0 agent.gamma=0.5 network.hidden=[32,32] replay.batch_size=32"


@pytest.mark.parametrize(
    "text",
    [
        "preset=td3 agent.actor.smoothing=0.02",
        "preset=ddpg optimizer.weight_decay=0 agent.actor.rate_share=0.3",
    ],
)
def test_the_actor_finds_the_point_and_the_critic_its_value(dqn, text):
    """The best action pays 1 for ever, since only a time limit ends an episode."""
    rates = "optimizer.learning_rate=0.005 optimizer.final_rate_share=0.02 agent.target_tau=0.05"
    assert dqn(f"train {AIM} {text} {rates} schedule.total_steps=5000 out=run").status == 0
    policy = dqn_cli.load("run")
    np.testing.assert_allclose((policy.act([1]) - Aim.POINT) / [5, 0.002], 0, atol=0.2)
    np.testing.assert_allclose(policy.q_values([1]), [1 / (1 - 0.5)], atol=0.08)


def test_td3s_target_takes_the_lower_critic_at_a_smoothed_action():
    """The critics are 10 a + 3 and 10 a + 1 in the action's first number, and the actor says 0."""
    text = "network.hidden=[] network.standardize=false agent.actor.smoothing=1"
    agent = agent_of(f"{AIM} {text} agent.actor.smoothing_clip=0.25")

    def layer(kernel, bias):
        return {"output": {"kernel": jnp.array(kernel), "bias": jnp.array(bias)}}

    critics = {f"critic_{i}": layer([[0.0], [10], [0]], [b]) for i, b in enumerate([3.0, 1.0])}
    params, size = {"actor": layer([[0.0, 0]], [0.0, 0]), "critics": critics}, 4000
    state, terminated = Observation(vector=jnp.ones((size, 1))), jnp.arange(size) == 0
    steps = Transition(
        state, None, jnp.full((size, 1), 2.0), jnp.ones(size, int), terminated, state
    )
    td_targets = jax.jit(agent.td_targets)(Weights(params, Fixed()), steps, jax.random.key(0))
    ended, *rest = np.asarray(td_targets)
    assert (ended, min(rest), max(rest)) == (2, 2 + 0.5 * (1 - 2.5), 2 + 0.5 * (1 + 2.5))
    assert np.mean(rest) == pytest.approx(2.5, abs=0.06)


def test_td3s_actor_learns_at_every_second_update(dqn):
    text = "env.num_envs=1 schedule.warmup_steps=2 schedule.total_steps=8 checkpoint.every_steps=1"
    dqn(f"train {AIM} {text} replay.batch_size=4 out=run")
    saved = [weights(f"run/checkpoints/step_{step:010}.safetensors") for step in range(2, 9)]
    for name, expected in [("actor", [0, 1] * 3), ("critics/critic_1", [1] * 6)]:
        biases = [each[f"{name}/output/bias"][0] for each in saved]
        assert (np.diff(biases) != 0).tolist() == expected


@pytest.mark.parametrize(("name", "memory"), [("gaussian", 0), ("ornstein_uhlenbeck", 0.85)])
def test_the_noise_has_its_spread_and_its_memory(name, memory):
    text = f"{AIM} exploration={name} schedule.action_noise.scale=0.1 schedule.warmup_steps=0"
    noise, zeros = agent_of(text).exploration, jnp.zeros((20_000, 1))
    act, start = jax.jit(noise.act), first_timestep(Observation(), len(zeros))
    carry, first = act(zeros, zeros + 9, start, 1, jax.random.key(0))
    _, second = act(zeros, carry, start._replace(first=~start.first), 1, jax.random.key(1))
    assert first.std() == pytest.approx(0.1, rel=0.03)
    assert (first * second).mean() / first.var() == pytest.approx(memory, abs=0.03)


def test_lqr_finds_the_analytic_controller(dqn):
    """The twin iterates the Riccati recursion on the true system, with a constant state of 1."""
    costs = "agent.lqr.goal=[1,0] agent.lqr.state_cost=[2,0.5] agent.lqr.action_cost=0.3"
    status, out, _ = dqn(
        f"train env=toy_envs:Linear-v0 preset=lqr {costs} schedule.total_steps=600 out=run"
    )
    assert (status, "predicts 100.0%" in out, "stabilised" in out) == (0, True, False)
    env = Linear()
    a, b = np.block([[env.A, env.C[:, None]], [0, 0, 1]]), np.vstack([env.B, 0])
    error = np.array([[1, 0, -1], [0, 1, 0]])
    cost = value = error.T @ np.diag([2, 0.5]) @ error
    for _ in range(500):
        gain = np.linalg.solve(0.3 + b.T @ value @ b, b.T @ value @ a)
        value = cost + a.T @ value @ (a - b @ gain)
    np.testing.assert_allclose(weights("run")["gain"], gain[:, :2], rtol=1e-3)
    np.testing.assert_allclose(dqn_cli.load("run").act([2, -1]), -gain @ [2, -1, 1], atol=2e-3)


def test_lqr_says_when_the_system_cannot_be_stabilised(dqn):
    """The first number grows by itself, and nothing that the action moves reaches it."""
    text = "env=toy_envs:Linear-v0 env.kwargs.coupling=0 preset=lqr schedule.total_steps=600"
    status, out, _ = dqn(f"train {text}")
    assert (status, "cannot be stabilised" in out) == (0, True)


def test_a_dqn_preset_drives_a_discretized_space(dqn):
    """Five levels from 10 to 20 and from -0.004 to 0, of which (15, -0.003) is nearest."""
    assert dqn(f"train {AIM} env.discretize=5 schedule.total_steps=4000 out=run").status == 0
    policy = dqn_cli.load("run")
    assert len(policy.q_values([1])) == 25
    np.testing.assert_allclose(policy.act([1]), [15, -0.003], rtol=1e-6)


@pytest.mark.parametrize(
    ("env_id", "kwargs", "camera"),
    [("Hopper-v5", {}, 0), ("Hopper-v5", {"camera_id": -1}, -1), ("InvertedPendulum-v5", {}, -1)],
)
def test_the_camera_follows_a_body_that_travels_unless_one_was_chosen(env_id, kwargs, camera):
    env = gymnasium.make(env_id, **kwargs).unwrapped
    follow_the_body(env)
    assert env.mujoco_renderer.camera_id == camera


def test_in_pretraining_the_actor_learns_from_the_demonstrations_alone(dqn):
    """With one recorded state, the share that they take of a batch must not matter."""
    sizes = "env=toy_envs:Aim-v0 network.hidden=[8] network.standardize=false"
    assert dqn(f"train {sizes} schedule.total_steps=40 out=teacher").status == 0
    assert dqn("eval checkpoint=teacher episodes=1 record=demos").status == 0
    actors = []
    for share in (0.25, 0.75):
        words = f"replay.demo_share={share} schedule.pretrain_updates=20 agent.actor.smoothing=0"
        ready = plan(f"{sizes} {words} optimizer=sgd demos=demos")
        runner = Runner(ready)
        demos = open_demonstrations(ready.config.demos, ready.config.env, ready.spaces)
        runner.demonstrate(demos.timesteps())
        runner.learn(0)
        actors.append(runner.weights().trained["actor"])
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-6), *actors)

"""The rungs below DQN, against closed forms and twins too simple to be wrong."""

from contextlib import closing
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import agent_of, config, envs_of, plan, train_briefly

import dqn_cli
from dqn_cli.agents.classic.counted_model import Counts, sample_model, value_iteration
from dqn_cli.agents.classic.local_models import fit_around, predict
from dqn_cli.envs.make import read_spaces
from dqn_cli.envs.observations import Observation
from dqn_cli.envs.taping import make_taped_env
from dqn_cli.envs.worlds import read_world
from dqn_cli.records.demonstrations import open_demonstrations
from dqn_cli.records.recordings import new_recording
from dqn_cli.replay.windows import read_everything, read_transitions
from dqn_cli.training.runner import Runner

SHORT_LAKE = "env=frozen_lake +env.kwargs.max_episode_steps=4 +env.kwargs.reward_schedule=[9,-3,1]"
SHORT_TAXI = "env=taxi +env.kwargs.max_episode_steps=5"


def play(text, rounds, count=3):
    """Train by hand, and return the runner and every step: (s, a, r, terminated, s', its mask)."""
    text += f" env.num_envs={count}"
    runner, (envs, _), steps = Runner(plan(text)), envs_of(text, count), []
    with closing(envs):
        now = envs.reset(range(count))
        runner.act(now, 0)
        for _ in range(rounds):
            before, actions = now.observation.vector, runner.actions.copy()
            envs.send(actions)
            now = envs.recv()
            for i in range(count):
                after = now.final_observation if now.truncated[i] else now.observation
                mask = slice(None) if after.mask is None else after.mask[i]
                outcome = now.reward[i], now.terminated[i], after.vector[i].argmax(), mask
                steps.append((before[i].argmax(), actions[i], *outcome))
            runner.act(now, len(steps))
            runner.learn(len(steps))
    return runner, steps


@pytest.mark.parametrize(("env", "rate", "decay"), [(SHORT_TAXI, 0.3, 0), (SHORT_LAKE, 1, 0.6)])
def test_the_table_follows_the_textbook_update(env, rate, decay):
    table = f"agent.table.visit_decay={decay} agent.table.initial_value=2 agent.gamma=0.9"
    runner, steps = play(f"{env} preset=tabular optimizer.learning_rate={rate} {table}", rounds=100)
    learnt = runner.weights()
    q, visits = np.full(learnt["q"].shape, 2.0), np.zeros(learnt["q"].shape)
    for state, action, reward, terminated, following, mask in steps:
        visits[state, action] += 1
        target = reward + (0 if terminated else 0.9 * q[following, mask].max())
        q[state, action] += rate / visits[state, action] ** decay * (target - q[state, action])
    np.testing.assert_array_equal(learnt["visits"], visits)
    np.testing.assert_allclose(learnt["q"], q, atol=1e-4)


def test_dyna_counts_each_step_once_and_learns_the_values_of_those_counts():
    slow = "agent.gamma=0.5 agent.table.imagined_updates=100 agent.table.visit_decay=0"
    runner, steps = play(f"{SHORT_LAKE} +env.kwargs.is_slippery=false preset=dyna {slow}", 100)
    outcomes, rewards = np.zeros((16, 4, 17)), np.zeros((16, 4))
    for state, action, reward, terminated, following, _ in steps:
        outcomes[state, action, 16 if terminated else following] += 1
        rewards[state, action] += reward
    counts = runner.state.memory.counts
    np.testing.assert_array_equal(counts.outcomes, outcomes)
    np.testing.assert_array_equal(counts.rewards, rewards)
    solved = value_iteration(counts, jnp.zeros((16, 4)), 0.5, 0.0, untried=0.0)
    np.testing.assert_allclose(runner.weights()["q"], solved, atol=0.05)


def two_states():
    """In state 0, action 0 pays 1 and stays 3 times in 4. Action 1 leads to state 1.

    There, action 0 pays 10 and ends, and action 1 was never tried.
    """
    outcomes = jnp.array([[[30.0, 0, 10], [0, 2, 0]], [[0, 0, 1], [0, 0, 0]]])
    return Counts(outcomes, jnp.array([[40.0, 0], [10, 0]]), jnp.ones((2, 2), bool))


def test_dyna_draws_tried_pairs_evenly_and_outcomes_as_they_were_seen():
    counts = two_states()
    drawn = sample_model(counts, counts.outcomes.sum(axis=2) > 0, jax.random.key(0), 30_000)
    rows, times = np.unique(np.column_stack(drawn), axis=0, return_counts=True)
    assert rows.tolist() == [[0, 0, 1, 0], [0, 0, 1, 2], [0, 1, 0, 1], [1, 0, 10, 2]]
    np.testing.assert_allclose(times / 30_000, [1 / 4, 1 / 12, 1 / 3, 1 / 3], atol=0.01)


@pytest.mark.parametrize(
    ("bonus", "untried", "allowed", "expected"),
    [
        (0, -5, True, [[1 + 0.6 * 8, 0.8 * 10], [10, -5]]),
        (0, 50, True, [[1 + 0.6 * 40, 0.8 * 50], [10, 50]]),
        (0, 50, False, [[1 + 0.6 * 8, 0.8 * 10], [10, 50]]),
        (9, -5, True, [[10 / (1 - 0.6), 9 + 0.8 * 19], [19, -5]]),  # Staying now pays best.
    ],
)
def test_value_iteration_solves_the_counted_model(bonus, untried, allowed, expected):
    counts = two_states()._replace(allowed=jnp.array([[True, True], [True, allowed]]))
    q = value_iteration(counts, jnp.zeros((2, 2)), 0.8, float(bonus), float(untried))
    np.testing.assert_allclose(q, expected, rtol=1e-3)


def features_of(kind, size, x):
    words = f"network.features={kind} network.feature_size={size}"
    torso = agent_of(f"env=mountain_car preset=linear {words}").network.torso
    values = np.asarray(torso.features(Observation(vector=jnp.array(x, float))))
    assert values.shape == (len(x), torso.count)
    return values


def test_tiles_overlap_by_how_near_two_states_are():
    # With 5 tiles a side, one is 0.5 wide. Each eighth of that leaves one more of the 8 tilings.
    moves = [[0.01 + eighths / 16, 0.01] for eighths in range(9)]
    tiles = features_of("tiles", 5, [*moves, [-1, -1], [1, 1], [7, 7]])
    assert ((tiles > 0).reshape(len(tiles), 8, 25).sum(axis=2) == 1).all()
    np.testing.assert_allclose(tiles[:9] @ tiles[0], np.linspace(1, 0, 9), atol=1e-6)
    np.testing.assert_array_equal(tiles[-1], tiles[-2])


def test_fourier_and_radial_features_have_their_closed_forms():
    x, y = 0.75, 0.25  # The state below, as shares of its range.
    fourier = np.cos(np.pi * np.array([0, y, x, x + y])) * [1, 1, 1, 0.5**0.5] / 3.5**0.5
    radial = np.exp([-((x - i) ** 2) - (y - j) ** 2 for i in (0, 1) for j in (0, 1)])
    np.testing.assert_allclose(features_of("fourier", 2, [[0.5, -0.5]])[0], fourier, atol=1e-6)
    np.testing.assert_allclose(
        features_of("radial", 2, [[0.5, -0.5]])[0], radial / radial.sum(), 1e-5
    )


@pytest.mark.parametrize(("anchors", "width"), [(1, np.inf), (5, 0.3)])
def test_local_models_recover_a_linear_system(anchors, width):
    states = np.random.default_rng(0).uniform(-1, 1, (400, 2)).astype(np.float32)
    slopes, offset = np.array([[1.05, 0.0], [0.2, 0.9]]), np.array([[0.05, -0.1]])
    usable = np.arange(400) % 4 > 0
    outcomes = np.where(usable[:, None], states @ slopes + offset, 1000)  # Decoys, of no weight.
    models = fit_around(jnp.array(states[:anchors]), states, outcomes, usable, jnp.float32(width))
    state = jnp.array([0.3, -0.6])
    predicted = predict(jnp.array(states[:anchors]), models[:, None], state)
    np.testing.assert_allclose(predicted, np.array([state]) @ slopes + offset, atol=1e-3)


def test_local_models_follow_a_bend():
    states, anchors = jnp.linspace(-1, 1, 201)[:, None], jnp.array([[-0.6], [0.6]])
    models = fit_around(anchors, states, jnp.abs(states), jnp.ones(201), jnp.float32(0.1))
    np.testing.assert_allclose(models[..., 0], [[-1, 0.6], [1, 0.6]], atol=1e-3)
    assert predict(anchors, models[:, None], jnp.array([-0.2])) == pytest.approx(0.2, abs=1e-3)


def test_fitted_noise_has_the_covariance_of_the_residuals():
    model = "agent.model.anchors=1 agent.model.noise=true agent.model.backups=1"
    sizes = "network.feature_size=3 replay.batch_size=64 schedule.total_steps=600"
    once = "schedule.warmup_steps=599 schedule.steps_per_update=1"
    runner, _ = play(f"env=mountain_car preset=fitted_vi {model} {sizes} {once}", rounds=200)
    learnt, steps = runner.weights(), jax.device_get(read_everything(runner.state.memory))
    scale, residuals = learnt.fixed.input["scale"], []
    for action in range(3):
        rows = (steps.steps > 0) & (steps.action == action)
        inputs = np.column_stack([steps.observation.vector[rows] / scale, np.ones(rows.sum())])
        outputs = steps.next_observation.vector[rows] / scale
        residuals += list(outputs - inputs @ np.linalg.lstsq(inputs, outputs)[0])
    covariance = np.cov(learnt.trained["noise"].T, ddof=0)
    np.testing.assert_allclose(covariance, np.cov(np.array(residuals).T), 0.05)


@pytest.mark.parametrize(("count", "batch"), [(3, 1), (2, 4)])
def test_without_replay_each_step_is_the_newest_of_exactly_one_batch(count, batch):
    text = f"env=gym env.id=toy_envs:Counter-v0 replay=none env.num_envs={count}"
    text += f" replay.batch_size={batch} replay.capacity={13 * count} schedule.steps_per_update=1"
    replay, (envs, _) = agent_of(text).replay, envs_of(text, count)
    add, truncations = jax.jit(replay.add), 0

    @jax.jit
    def sample(memory, step):
        rows, envs, weights = replay.draw(memory, step, jax.random.key(0))
        return read_transitions(memory.storage, rows, envs, 1, 1), weights

    actions, now = np.zeros(count, np.int32), envs.reset(range(count))
    memory, history = add(replay.init(), actions, now), [[] for _ in range(count)]
    for rounds in range(60):
        before = now.observation.vector
        envs.send(actions)
        now = envs.recv()
        memory, truncations = add(memory, actions, now), truncations + now.truncated.sum()
        for env in range(count):
            history[env].insert(0, before[env].tolist())
            drawn, weights = jax.device_get(sample(memory, rounds * count + env + 1))
            used = drawn.observation.vector[weights > 0].tolist()
            assert weights[0] > 0 and used == history[env][: len(used)]
            assert (drawn.steps == 1).all() and weights.mean() == pytest.approx(1)
    assert truncations > 3


def world_of(text):
    env = config(text).env
    return read_world(env, read_spaces(env))


@pytest.mark.parametrize(
    ("env", "cap", "optimum"),
    [
        ("taxi", 200, 7.93),
        ("cliff_walking", 10_000, -13),
        ("cliff_walking", 5, -5),
        ("frozen_lake", 100, 0.744),
        ("frozen_lake +env.kwargs.is_slippery=false", 5, 0),  # The goal is 6 steps away.
        ("frozen_lake +env.kwargs.is_slippery=false", 6, 1),
    ],
)
def test_the_exact_optima(env, cap, optimum):
    world = world_of(f"env={env}")
    assert world.model.optimum(world.allowed, cap) == pytest.approx(optimum, abs=5e-4)


@pytest.mark.parametrize(
    "env",
    [
        "taxi +env.kwargs.fickle_passenger=true",
        "taxi env.wrappers=[gymnasium.wrappers.NormalizeReward]",
        "Blackjack-v1",
    ],
)
def test_a_model_that_is_absent_or_untrue_is_not_used(env):
    assert world_of(f"env={env}").model is None


def record(text, teacher, steps=30):
    """Record a function of the encoded state in `demos`, and return the states that it met."""
    env, states = config(text).env, set()
    spaces = read_spaces(env)
    with (
        new_recording(Path("demos"), env, spaces, {"kind": "scripted"}) as recording,
        closing(make_taped_env(env, spaces, recording.add)) as envs,
    ):
        now = envs.reset([0])
        for _ in range(steps):
            states.add(tuple(now.observation.vector[0].tolist()))
            envs.send(np.array([teacher(now.observation.vector[0])], spaces.actions.blank.dtype))
            now = envs.recv()
    return states


def test_pre_training_alone_imitates(dqn):
    shown = record("env=frozen_lake", lambda state: (state.argmax() + 1) % 3, steps=200)
    sizes = "network.hidden=[32] schedule.pretrain_updates=600 schedule.total_steps=2"
    train_briefly(
        dqn, f"env=frozen_lake preset=dqfd demos=demos {sizes} optimizer.learning_rate=0.01"
    )
    policy, states = dqn_cli.load("run"), np.argmax(list(shown), axis=1)
    assert len(states) > 5
    assert [policy.act(state) for state in states] == list((states + 1) % 3)


def test_demonstrations_stay_in_every_batch_after_the_replay_has_wrapped():
    env = "env=gym env.id=toy_envs:Counter-v0 network.hidden=[4] env.num_envs=1"
    shown = record(env, lambda _: 1)
    text = f"{env} demos=demos replay.capacity=16 replay.batch_size=12 replay.demo_share=0.25"
    made, (envs, spaces) = plan(text), envs_of(text)
    runner = Runner(made)
    runner.demonstrate(open_demonstrations(["demos"], made.config.env, spaces).timesteps())
    runner.act(envs.reset([0]), 0)
    for step in range(1, 200):
        envs.send(runner.actions)
        runner.act(envs.recv(), step)

    sample, seen = jax.jit(made.agent.replay.sample), set()
    for i in range(100):
        batch = jax.device_get(sample(runner.state.memory, jnp.int32(200), jax.random.key(i)))
        assert batch.demonstrated.tolist() == [False] * 9 + [True] * 3
        seen |= set(map(tuple, batch.transitions.observation.vector[9:].tolist()))
    assert seen == shown


@pytest.mark.parametrize("preset", ["td3", "drqn"])
def test_other_replay_presets_learn_from_demonstrations(dqn, preset):
    """The run makes too few steps of its own for an update, so all it knows was recorded."""
    random, seen = np.random.default_rng(0), np.ones(1, np.float32)
    if preset == "td3":
        env, own = "env=gym env.id=toy_envs:Aim-v0", "agent.gamma=0 replay.batch_size=128"
        own += " network.units=raw"
        record(env, lambda _: random.uniform(-1, 1, 2), steps=200)
    else:
        env = "env=gym env.id=toy_envs:Loop-v0"
        own = "agent.gamma=0.5 network.lstm=4 replay.batch_size=8 schedule.target_period_steps=20"
        record(env, lambda _: random.integers(2), steps=200)
    sizes = "network.hidden=[32] optimizer=adam optimizer.learning_rate=0.005 env.num_envs=1"
    steps = "schedule.pretrain_updates=1000 schedule.total_steps=2 schedule.warmup_steps=2"
    result = train_briefly(dqn, f"{env} preset={preset} demos=demos {own} {sizes} {steps}")
    assert result["updates"] == 1000
    policy = dqn_cli.load("run")
    if preset == "td3":
        error = (policy.act(seen) - [14, -0.003]) / [5, 0.002]  # Untrained, it is (0.2, 0.5).
        assert np.abs(error).max() < 0.1
    else:
        np.testing.assert_allclose(policy.q_values(seen), 1 / (1 - 0.5), atol=0.05)


def test_a_model_too_large_to_count_is_refused(dqn):
    rows = ",".join(["S" + "F" * 99, *["F" * 100] * 98, "F" * 99 + "G"])
    outcome = dqn(f"train env=frozen_lake preset=dyna +env.kwargs.desc=[{rows}]")
    assert outcome.status == 2 and "preset=tabular" in outcome.err

"""What overrides mean, and what a wrong one is told."""

from pathlib import Path

import pytest
import yaml
from helpers import config

from dqn_cli.experiments.catalogue import choices, tuned_envs


def test_nature_has_the_papers_values():
    c = config("env=pong preset=nature")
    schedule, agent = c.schedule, c.agent
    assert (schedule.total_steps, schedule.warmup_steps) == (50_000_000, 50_000)
    assert (schedule.steps_per_update, schedule.target_period_steps) == (4, 10_000)
    assert (schedule.epsilon.start, schedule.epsilon.end, schedule.epsilon.steps) == (1, 0.1, 1e6)
    assert (c.replay.capacity, c.replay.batch_size) == (1_000_000, 32)
    assert (agent.gamma, agent.n_step, agent.loss, agent.clip_rewards) == (0.99, 1, "huber", True)
    assert (c.optimizer.learning_rate, c.optimizer.final_rate_share) == (2.5e-4, 1)
    assert (agent.double, c.network.dueling, c.eval.protocol) == (False, False, "noop_5min")


def test_2013_has_the_papers_and_the_replicas_values():
    c = config("env=pong preset=dqn2013")
    assert (c.schedule.steps_per_update, c.schedule.target_period_steps) == (1, 0)
    assert (c.schedule.warmup_steps, c.schedule.epsilon.steps) == (100, 1_000_000)
    assert (c.agent.gamma, c.agent.loss, c.optimizer.learning_rate) == (0.95, "squared", 2e-4)
    assert (c.env.atari.crop, c.env.atari.frame_skip) == (True, 4)
    assert config("env=space_invaders preset=dqn2013").env.atari.frame_skip == 3
    assert config("env=space_invaders preset=nature").env.atari.frame_skip == 4


@pytest.mark.parametrize("preset", choices("preset"))
@pytest.mark.parametrize("env", ["pong", "Taxi-v4", "Blackjack-v1", *tuned_envs()])
def test_a_shortened_run_shrinks_its_defaults(env, preset):
    c = config(f"env={env} preset={preset} schedule.total_steps=1e3")
    assert c.preset == preset
    assert c.schedule.warmup_steps + c.schedule.epsilon.steps <= 600
    assert c.replay.capacity <= 1000


def test_the_users_values_never_shrink():
    c = config("env=pong schedule.total_steps=1000 replay.capacity=1e5 schedule.warmup_steps=900")
    assert (c.replay.capacity, c.schedule.warmup_steps) == (100_000, 900)


def test_the_preset_gives_the_algorithm_and_the_environment_the_size():
    c, default = config("env=cartpole preset=nature"), config("env=cartpole")
    assert (c.optimizer.name, c.network.dueling, c.agent.n_step) == ("centered_rmsprop", False, 1)
    assert (c.network.convolutions, c.replay) == ((), default.replay)
    assert config("env=cartpole preset=dqn2013").schedule.target_period_steps == 0


def test_a_chosen_network_or_optimiser_beats_the_preset():
    c = config("env=pong network=nature optimizer=centered_rmsprop optimizer.square_decay=0.5")
    assert (c.network.hidden, c.network.dueling) == ((512,), True)
    assert (c.optimizer.eps, c.optimizer.square_decay) == (0.01 / 32**2, 0.5)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("env=cartpole", "env=CartPole-v1"),
        ("env=cartpole", "env=gym env.id=CartPole-v1"),
        ("env=space_invaders", "env=SpaceInvaders"),
        ("env=pong", "env=PongNoFrameskip-v4"),
        ("env=pong env.sticky=0.25", "env=ALE/Pong-v5"),
        ("env=pong env.sticky=0.25", "env=ale_py:ALE/Pong-v5"),
        ("env=pong replay.capacity=1_000_000", "env=pong replay.capacity=1e6"),
        ("env=FrozenLake-v1 +env.kwargs.map_name=8x8", "env=FrozenLake-v1 env.kwargs.map_name=8x8"),
    ],
)
def test_two_spellings_give_one_config(one, other):
    assert config(one) == config(other)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "Did you mean train?"),
        ("train", "env=cartpole"),
        ("train env=breakuot", "Did you mean breakout?"),
        ("train env=CartPole-v9", "Did you mean CartPole-v1?"),
        ("train env=gym", "needs env.id"),
        ("train env=gym env.id=toy_envs:Lop-v0", "Did you mean Loop-v0?"),
        ("train env=gym env.id=nowhere:Maze-v0", "No module named 'nowhere'"),
        ("train env=Pendulum-v1", "not discrete"),
        ("train env=combat", "single player"),
        ("train env=Pong-v4", "Pass env=pong"),
        ("train env=pong preset=natur", "Did you mean nature?"),
        ("train env=pong +typo=1", "Unknown key 'typo'"),
        ("train env=pong agent.gama=0.9", "Did you mean agent.gamma?"),
        ("train env=pong lr=0.1", "Did you mean optimizer.learning_rate?"),
        ("train env=pong epsilon=0.1", "Did you mean schedule.epsilon.start or"),
        ("train env=pong --seed 1", "Did you mean seed=...?"),
        ("train env=pong seed=", "has no value"),
        ("train env=pong seed=0,1", "several values"),
        ("train env=pong seed=-1", "seed=-1 is not valid"),
        ("train env=pong seed=true", "should be a number"),
        ("train env=pong agent.gamma=1.5", "agent.gamma=1.5 is not valid"),
        ("train env=pong optimizer.learning_rate=nan", "finite"),
        ("train env=pong schedule.total_steps=lots", "schedule.total_steps=lots is not valid"),
        ("train env=pong schedule.total_steps=0", "schedule.total_steps=0 is not valid"),
        ("train env=pong schedule.warmup_steps=1e8", "before its first update"),
        ("train env=pong precision=bfloat", "Did you mean bfloat16?"),
        ("train env=pong network.hidden=[64", "Could not read the value"),
        ("train env=pong network.convolutions=[[8,99,1]]", "shrinks the 84 x 84 image"),
        ("train env=pong replay.capacity=2e9", "Pass replay.capacity="),
        ("train env=pong env.kwargs.size=9", "env.kwargs is for Gymnasium"),
        ("train env=cartpole env.kwargs.size=9", "unexpected keyword argument 'size'"),
        ("train env=cartpole env.sticky=0.25", "is for Atari games"),
        ("train env=cartpole env.atari.crop=true", "is for Atari games"),
        ("train env=cartpole eval.protocol=noop_5min", "is for Atari games"),
        ("train env=cartpole network=nature", "Pass network=mlp"),
        ("eval", "checkpoint="),
        ("eval checkpoint=nowhere", "does not exist"),
        ("eval checkpoint=.", "holds no checkpoint"),
        ("eval checkpoint=runs/*", "No checkpoint matches"),
        ("eval checkpoint=. episode=3", "Did you mean episodes?"),
        ("eval checkpoint=. episodes=0", "episodes=0 is not valid"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(dqn, command, message):
    status, out, err = dqn(command)
    assert (status, out) == (2, "")
    assert message in err
    assert err.count("\n") == 1
    assert not list(Path().iterdir())


def test_a_dry_run_shows_the_config_and_the_memory_and_stops(dqn):
    status, out, _ = dqn("train env=pong preset=nature replay.capacity=200_000 dry_run=true")
    assert status == 0
    assert yaml.safe_load(out)["schedule"]["total_steps"] == 50_000_000
    assert yaml.safe_load(out)["precision"] in ("float32", "bfloat16")
    assert "200,000 steps, 1.3 GiB" in out
    assert not list(Path().iterdir())

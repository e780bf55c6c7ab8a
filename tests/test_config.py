"""What overrides mean, and what a wrong one is told."""

import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from helpers import Q_NETWORK_PRESETS, config

from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import tuned_envs
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.records.run_folder import config_text
from dqn_cli.settings import flatten_config


def values(text, section=""):
    flat = flatten_config(config(text).to_json())
    return {key: value for key, value in flat.items() if key.startswith(section)}


def assert_has(text, words):
    ours, theirs = values(text), dict(word.split("=") for word in words.split())
    assert {key: ours[key] for key in theirs} == {k: yaml.safe_load(v) for k, v in theirs.items()}


def test_2013_skips_fewer_frames_on_space_invaders():
    assert config("env=space_invaders preset=dqn2013").env.atari.frame_skip == 3
    assert config("env=space_invaders preset=nature").env.atari.frame_skip == 4


@pytest.mark.parametrize(
    "text",
    [f"env={env}" for env in ["Blackjack-v1", *tuned_envs()]]
    + [f"env={env} preset={name}" for env in ("pong", "cartpole") for name in Q_NETWORK_PRESETS],
)
def test_a_shortened_run_shrinks_its_defaults(text):
    c = config(f"{text} schedule.total_steps=1e3")
    assert c.schedule.warmup_steps + c.get("schedule.epsilon.steps", 0) <= 600
    assert c.get("replay.capacity", 0) <= 1000
    assert c.get("schedule.target_period_steps", 0) <= 250


PAPERS = {
    "nature": "schedule.total_steps=50000000 schedule.warmup_steps=50000 "
    "schedule.steps_per_update=4 schedule.target_period_steps=10000 schedule.epsilon.start=1 "
    "schedule.epsilon.end=0.1 schedule.epsilon.steps=1000000 replay.capacity=1000000 "
    "replay.batch_size=32 agent.gamma=0.99 agent.n_step=1 agent.loss=huber agent.clip_rewards=true "
    "optimizer.learning_rate=2.5e-4 optimizer.final_rate_share=1 agent.double=false "
    "network.dueling=false eval.protocol=noop_5min",
    "dqn2013": "schedule.steps_per_update=1 schedule.target_period_steps=0 "
    "schedule.warmup_steps=100 schedule.epsilon.steps=1000000 agent.gamma=0.95 agent.loss=squared "
    "optimizer.learning_rate=2.0e-4 env.atari.crop=true env.atari.frame_skip=4",
    "double": "agent.double=true schedule.target_period_steps=30000 network.shared_bias=true",
    "prioritized": "replay.priority_exponent=0.6 replay.prioritized=true agent.double=true "
    "optimizer.learning_rate=6.25e-5 replay.importance_steps=50000000 "
    "agent.clip_weighted_error=true",
    "dueling": "network.two_streams=true optimizer.max_grad_norm=10 agent.double=true",
    "c51": "network.atoms=51 optimizer.learning_rate=2.5e-4 optimizer.eps=3.125e-4",
    "qr": "network.atoms=201 optimizer.learning_rate=5.0e-5 schedule.epsilon.end=0.01",
    "iqn": "network.atoms=64 schedule.warmup_steps=20000 optimizer.max_grad_norm=null",
    "munchausen": "env.sticky=0.25 agent.munchausen_tau=0.03 schedule.epsilon.steps=250000",
    "rainbow": "agent.n_step=3 replay.priority_exponent=0.5 network.noise_scale=0.1 "
    "schedule.epsilon.start=0 schedule.target_period_steps=8000 network.noisy=true",
    "der": "agent.n_step=20 schedule.warmup_steps=1600 schedule.steps_per_update=1 "
    "schedule.total_steps=100000 network.hidden=[256] schedule.target_period_steps=2000",
    "btr": "agent.gamma=0.997 replay.batch_size=256 network.impala=[32,64,64] network.atoms=8 "
    "agent.munchausen_online=true",
    "pqn": "env.num_envs=128 schedule.steps_per_round=4096 agent.trace_decay=0.65",
    "drqn": "network.lstm=512 env.atari.frame_stack=1 replay.sequence_steps=10 "
    "agent.loss=squared env.atari.frame_skip=5 env.atari.max_pool=false env.atari.noop_max=0 "
    "env.atari.life_loss_terminal=false eval.protocol=dqn2013",
}


@pytest.mark.parametrize("preset", PAPERS)
def test_a_preset_has_its_papers_values(preset):
    assert_has(f"env=pong preset={preset}", PAPERS[preset])


def test_an_ablation_is_one_override():
    rainbow = "env=cartpole preset=rainbow"
    assert_has(rainbow, "schedule.epsilon.end=0")
    assert_has(f"{rainbow} network.noisy=false", "network.noisy=false schedule.epsilon.start=1")
    uniform, prioritized = values(f"{rainbow} replay=uniform", "replay"), values(rainbow)
    assert [key for key in uniform if uniform[key] != prioritized[key]] == ["replay.prioritized"]


@pytest.mark.parametrize(
    "text",
    [
        "preset: rainbow\nagent:\n  gamma: 0.9\nreplay:\n  capacity: 1e4\n",
        "\ufeff# @package _global_\r\ndefaults:\r\n  - rainbow\r\n  - _self_\r\npreset: mine\r\n"
        "agent.gamma: 0.9\r\nreplay: {capacity: 10_000}\r\nschedule:\r\n",
    ],
)
def test_a_users_preset_builds_on_ours_and_beats_the_tuning(text):
    Path("mine.yaml").write_text(text, newline="")
    expected = config("env=cartpole preset=rainbow agent.gamma=0.9 replay.capacity=1e4 seed=2")
    assert config("env=cartpole preset=mine.yaml seed=2") == replace(expected, preset="mine")


def test_arguments_that_would_change_when_saved_are_refused():
    Path("mine.yaml").write_text("env: {kwargs: {chatty: {0: 1.0}}}")
    with pytest.raises(UsageError, match="whose keys are text"):
        config("env=toy_envs:Loop-v0 config=mine.yaml")
    endless = config("env=toy_envs:Loop-v0 env.kwargs.length=inf").to_json()
    assert endless["env"]["kwargs"] == {"length": float("inf")}


def test_turning_off_noise_that_was_never_on_changes_nothing():
    assert config("env=pendulum network.noisy=false") == config("env=pendulum")


def test_a_typo_in_a_users_file_is_refused():
    Path("mine.yaml").write_text("agent:\n  gama: 0.9\n")
    with pytest.raises(UsageError, match=r"In mine.yaml: .* Did you mean agent.gamma"):
        config("env=cartpole preset=mine.yaml")


@pytest.mark.parametrize("text", ["env=pong preset=btr", "env=pendulum", "env=cartpole preset=pqn"])
def test_a_runs_config_file_gives_the_same_config(text):
    Path("config.yaml").write_text(config_text(config(text).to_json()))
    assert config("config=config.yaml") == config(text)


@pytest.mark.parametrize("text", ["data/a b,é=1.csv", "${HOME}", "x=y"])
def test_text_for_the_users_code_stays_as_typed(text):
    job = train_job(["env=toy_envs:Loop-v0", f"env.kwargs.chatty={text}"])
    assert job.config.env.kwargs == {"chatty": text}


def test_the_users_values_never_shrink():
    typed = "replay.capacity=100000 schedule.warmup_steps=900"
    assert_has(f"env=pong schedule.total_steps=1000 {typed}", typed)


def test_the_preset_gives_the_algorithm_and_the_environment_the_size():
    nature = "env=cartpole preset=nature"
    assert_has(nature, "optimizer.name=centered_rmsprop network.dueling=false agent.n_step=1")
    assert_has(nature, "network.torso=flatten")
    assert_has(nature, "replay.capacity=50_000 replay.batch_size=64")
    assert_has("env=cartpole preset=dqn2013", "schedule.target_period_steps=0")


def test_a_chosen_network_or_optimiser_beats_the_preset():
    c = config("env=pong network=nature optimizer=centered_rmsprop optimizer.square_decay=0.5")
    assert (c.get("network.hidden"), c.get("network.dueling")) == ([512], True)
    assert (c.get("optimizer.eps"), c.get("optimizer.square_decay")) == (0.01 / 32**2, 0.5)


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
        ("train env=Pendulum-v1 preset=rainbow", "Pass preset=td3, or env.discretize=5"),
        ("train env=cartpole preset=td3", "is for continuous actions"),
        ("train env=toy_envs:Aim-v0 env.kwargs.high=inf", "is unbounded"),
        ("train env=pendulum env.discretize=1", "2 or more"),
        ("train env=pendulum network.dueling=true", "It needs agent=dqn or agent=pqn"),
        ("train env=pendulum preset=lqr agent.lqr.goal=[1,2]", "needs 3"),
        ("train env=cartpole replay.capacity=10", "cannot fill one batch"),
        ("train env=cartpole preset=pqn replay=prioritized", "It needs agent=dqn or agent=td3"),
        ("train env=cartpole preset=pqn agent.n_step=3", "agent.trace_decay"),
        ("train env=Pendulum-v1 preset=nature", "has continuous actions"),
        ("train env=Pendulum-v1 preset=dqn2013", "Pass preset=td3, or env.discretize=5"),
        ("train env=cartpole schedule.target_period_steps=1e6", "never leave its random start"),
        ("train env=cartpole out=runs/${sed}", "Did you mean seed?"),
        ("train env=cartpole out=runs/${nw:%Y}", "Could not fill in"),
        ("train -m env=cartpole seed=0,1 out=runs/${seed}", "in which seed varies"),
        ("train env=cartpole overrides=[seed]", "Unknown key"),
        ("train env=cartpole network.v_max=5", "needs network.distribution=categorical"),
        ("train env=cartpole network.contrast_gain=4", "needs network.torso=convolutional"),
        ("train env=cartpole env.wrappers=[gymnasium.wrappers.TimeLimt]", "mean TimeLimit?"),
        ("train env=cartpole env.wrappers=[gymnasium.wrappers.TimeLimit]", "max_episode_steps"),
        ("train env=cartpole env.wrappers=[{size:1}]", "_target_"),
        ("train env=cartpole network.module=toy_envs:Loop", "flax.linen.Module"),
        ("train env=cartpole preset=absent.yaml", "Cannot read absent.yaml"),
        ("train env=pendulum exploration=boltzmann", "not a way to explore continuous"),
        ("train env=cartpole exploration=gaussian", "not a way to explore discrete"),
        ("train env=cartpole env.discretize=5", "is for continuous actions"),
        ("train env=pendulum preset=lqr optimizer=sgd", "would have no effect"),
        ("train env=cartpole preset=pqn agent.average_steps=9", "It needs agent=dqn."),
        ("train env=cartpole agent.munchausen_online=true", "needs agent.munchausen=true"),
        ("train env=cartpole network.init=zeros", "No gradient"),
        ("train resume=nowhere", "not the folder of a run"),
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
        ("train env=pong network.convolutions=[[8,[1,99],1]]", "shrinks the 84 x 84 image"),
        ("train env=pong env.atari.frame_stack=1 network.motion_gain=8", "has no such stack"),
        ("train env=pong network.convolutions=[[8,0,1]]", "network.convolutions=0 is not valid"),
        ("train env=pong network.convolutions=[[8,[1,0],1]]", "convolutions=0 is not valid"),
        ("train env=pong network.convolutions=[[8,[3],1]]", "[3] is not valid: it has too few"),
        ("train env=pong network.convolutions=[[8,4]]", "[8, 4] is not valid: it has too few"),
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


def test_double_targets_change_nothing_else_in_the_atari_default():
    plain, changed = values("env=breakout"), {"agent.double": True, "overrides": ["agent.double"]}
    assert plain["agent.munchausen"]
    assert values("env=breakout agent.double=true") == plain | changed


@pytest.mark.parametrize(
    ("quoted", "plain"),
    [
        ('schedule: {total_steps: "2000"}', "schedule.total_steps=2000"),
        ("schedule: {total_steps: '${oc.env:STEPS}'}", "schedule.total_steps=2000"),
        ("{preset: rainbow, network: {noisy: 'false'}}", "preset=rainbow network.noisy=false"),
    ],
)
def test_quotes_around_a_value_change_nothing(quoted, plain, monkeypatch):
    monkeypatch.setenv("STEPS", "2000")
    Path("mine.yaml").write_text(quoted)
    assert config("env=cartpole config=mine.yaml") == config(f"env=cartpole {plain}")


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 11)
)
CHAIN = ["gamma", "n_step", "huber_delta", "target_tau", "trace_decay", "demo_margin", "loss"]


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAUGHS, "aliases add over 10,000 values"),
        ("env: &env {kwargs: *env}", "inside itself"),
        ("env: " + "[" * 900 + "]" * 900, "levels deep"),
        (
            "".join(f"agent.{a}: '{f'${{agent.{b}}}' * 30}'\n" for a, b in pairwise(CHAIN)),
            "Write them out",
        ),
    ],
    ids=["aliases", "loop", "depth", "references"],
)
def test_yaml_that_would_expand_for_ever_is_refused(dqn, text, message):
    Path("mine.yaml").write_text(text)
    status, _, err = dqn("train env=cartpole config=mine.yaml")
    assert (status, message in err) == (2, True)


def test_ordinary_aliases_work():
    Path("mine.yaml").write_text("schedule: {total_steps: &n 3000}\nreplay: {capacity: *n}")
    assert config("env=cartpole config=mine.yaml").get("replay.capacity") == 3000


def test_out_may_refer_to_the_time_and_to_the_config():
    job = train_job(["env=cartpole", "seed=7", "out=runs/${now:%Y}/${env.id}-${seed}"])
    assert job.out == Path("runs", time.strftime("%Y"), "CartPole-v1-7")


def test_a_config_records_which_keys_the_user_set():
    Path("mine.yaml").write_text("agent: {gamma: 0.9}")
    first = config("env=cartpole seed=1 config=mine.yaml agent.double=false replay=uniform")
    expected = ["agent.double", "agent.gamma", "replay.consecutive", "replay.prioritized"]
    assert list(first.overrides) == expected
    Path("config.yaml").write_text(config_text(first.to_json()))
    again = config("config=config.yaml schedule.total_steps=9000")
    assert list(again.overrides) == [*expected, "schedule.total_steps"]

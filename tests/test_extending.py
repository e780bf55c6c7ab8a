"""Users' own parts: the examples of docs/extending.md, and the rules that they come in by."""

import re
import shutil
import sys
from base64 import b64encode
from pathlib import Path

import numpy as np
import pytest
from helpers import LOOP, TESTS, config, events

import dqn_cli
from dqn_cli.api import check_contract
from dqn_cli.imports import HOMES

PAGE = (TESTS.parent / "docs" / "extending.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
FILES = {named[1]: code for _, code in BLOCKS if (named := re.match(r"# (\w+)\.py\n", code))}
COMMANDS = [line for kind, code in BLOCKS if kind == "sh" for line in code.splitlines()]
SINGLE_RUNS = [line for line in COMMANDS if line.startswith("dqn train env=cartpole")]
ODD_PARTS = """
from typing import Annotated
import jax.numpy as jnp
from dqn_cli.api import DQN, Exploration, Key, Needs, Share, UsageError

class Soft(DQN):
    gamma = 0.5
    soft: bool = False
    tau: Annotated[Share, Needs("agent.soft", "agent.soft=true")] = 0.1

    def check(self):
        if self.tau > 0.5:
            raise UsageError("agent.tau is too large.")

class Hasty(DQN):
    learning_rate = 0.1

class Wide(DQN):
    hidden = [32]

class Misspelt(DQN):
    def next_values(self, q_target, q_selector):
        return 0.0

class Wordy(DQN):
    def metrics(self, sample, td_target):
        return {"q": sample.q_tm1}

class Doubling:
    double = True
    n_step = 2

class Mixed(Doubling, DQN):
    pass

class Quiet(DQN):
    noisy: Annotated[bool, Key("network.noisy")] = False

class Counting(DQN):
    def init_state(self):
        return jnp.zeros(())

    def update_state(self, state, metrics):
        return state + 1

    def metrics(self, sample, td_target):
        return {"updates": sample.state, "now": 1.0 * sample.step}

class Warm(Exploration):
    start: Annotated[float, Key("schedule.temperature.start")] = 1.0

    def act(self, q, carry, timestep, step, key):
        return carry, jnp.zeros(len(q), int)

class Leaky(Exploration):
    traces = []

    def act(self, q, carry, timestep, step, key):
        self.traces.append(None)
        return carry, jnp.full(len(q), len(self.traces) % 2)
"""


@pytest.fixture(autouse=True)
def own_files(monkeypatch):
    monkeypatch.setenv(HOMES, "{}")
    for name, code in (FILES | {"odd": ODD_PARTS}).items():
        Path(f"{name}.py").write_text(code)
    yield
    for name in (*FILES, "odd"):
        sys.modules.pop(name, None)


def test_mellowmax_takes_at_most_20_lines_and_learns_its_own_fixed_point(dqn):
    """Action a pays a, and 2 is allowed in half of the states. With mm for the mellowmax, the
    next state is worth V = E[mm(rewards)] / (1 - 0.5), and Q(a) = a + 0.5 V.
    """
    assert len(FILES["mellow"].splitlines()) <= 20
    sizes = "network.hidden=[16] schedule.total_steps=8000 optimizer.learning_rate=0.01"
    plain = "agent.n_step=1 agent.gamma=0.5 agent.loss=squared optimizer.final_rate_share=0"
    words = f"env=toy_envs:Masked-v0 agent=mellow:Mellowmax agent.omega=1 {sizes} {plain}"
    assert dqn(f"train {words} schedule.epsilon.end=1 out=run").status == 0
    soft = np.mean([np.log(np.exp(np.arange(count)).mean()) for count in (2, 3)])
    np.testing.assert_allclose(dqn_cli.load("run").q_values([1]), np.arange(3) + soft, atol=0.12)


@pytest.mark.parametrize("command", SINGLE_RUNS)
def test_each_example_keeps_the_contract(command):
    check_contract(*command.split()[2:], "network.hidden=[8]")


def test_the_whole_agent_finds_the_optimum(dqn):
    train, evaluate = (line.removeprefix("dqn ") for line in COMMANDS if "runs/linear" in line)
    assert dqn(f"{train} schedule.total_steps=30000").status == 0
    result = dqn(f"{evaluate} max_steps=100 format=json").json
    assert result["exact_return"] == result["optimal_return"] == -13
    check_contract("env=cliff_walking", "agent=linear:LinearQ")


def test_a_field_can_be_swept_and_a_metric_is_logged_and_drawn(dqn):
    words = f"{LOOP} agent=regularised:Regularised schedule.total_steps=300"
    assert dqn(f"train -m {words} agent.value_cost=0,1 out=runs").status == 0
    assert events("runs/agent.value_cost=1,seed=0").Scalars("learn/action_gap")
    status, out, _ = dqn("report runs")
    assert (status, "agent.value_cost=1" in out) == (0, True)
    assert list(Path("runs/report").glob("*action_gap*.png"))
    again = f"train -m {words} agent.value_cost=0,1 out=runs"
    assert "other code" not in dqn(again).out
    Path("regularised.py").write_text(FILES["regularised"].replace("+ self", "- self"))
    assert dqn(again).out.count("finished before, other code") == 2


def test_a_default_in_the_class_beats_the_preset_and_the_command_line_beats_it(dqn):
    def dry_run(words):
        return dqn(f"train env=cartpole agent=odd:Soft {words} dry_run=true format=json").json

    plan = dry_run("")
    assert plan["config"]["agent"]["gamma"] == 0.5
    assert plan["sources"]["agent.gamma"] == "the default of Soft"
    assert dry_run("agent.gamma=0.7")["config"]["agent"]["gamma"] == 0.7


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("agent=odd:Mixed", {"agent.double": True, "agent.n_step": 2}),
        ("preset=rainbow agent=odd:Quiet", {"network.noisy": False, "schedule.epsilon.start": 1}),
        ("exploration=odd:Warm schedule.temperature.start=2", {"exploration.name": "odd:Warm"}),
        ("preset=linear network.distribution=categorical", {"network.v_max": 100}),
    ],
)
def test_a_class_and_its_defaults_are_never_overruled_in_silence(words, expected):
    settled = config(f"env=cartpole {words}")
    assert {key: settled.get(key) for key in expected} == expected


def test_a_sample_has_the_step_and_the_agents_own_state(dqn):
    words = "schedule.total_steps=300 schedule.warmup_steps=100 network.hidden=[8]"
    updates = dqn(f"train {LOOP} agent=odd:Counting {words} out=run format=json").json["updates"]
    last = {name: events("run").Scalars(f"learn/{name}")[-1].value for name in ("updates", "now")}
    assert (updates - 1) / 2 <= last["updates"] < updates
    assert 100 < last["now"] <= 300


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("agent=mellow:Mellowmax agent.omega=-1", "agent.omega=-1 is not valid"),
        ("agent=mellow:Mellowmax agent.omgea=1", "Did you mean agent.omega?"),
        ("agent.omega=1", "Unknown key 'agent.omega'"),
        ("agent=odd:Soft agent.tau=0.2", "It needs agent.soft=true"),
        ("agent=odd:Soft agent.soft=true agent.tau=0.9", "agent.tau is too large"),
        ("agent=odd:Hasty", "For optimizer.learning_rate, write"),
        ("agent=odd:Wide", "For network.hidden, write"),
        ("agent=odd:Misspelt", "Did you mean next_value?"),
        ("agent=odd:Wordy", "The metric 'q' has the shape (2,)"),
        ("network.torso=flatten network.features=tiles", "needs network.torso=features"),
        ("agent=residual:Residual", "Subclass dqn_cli.api.Agent"),
        ("exploration=rare:RareActions schedule.epsilon.end=0.5", "needs exploration=epsilon"),
    ],
)
def test_a_mistake_with_an_own_part_gets_a_message(dqn, words, message):
    status, _, err = dqn(f"train env=cartpole {words}")
    assert (status, message in err) == (2, True), err


def test_the_contract_finds_state_that_is_kept_outside_the_agents():
    with pytest.raises(AssertionError, match="A resumed run ends with another"):
        check_contract("env=cartpole", "exploration=odd:Leaky", "network.hidden=[8]")


def test_the_contract_finds_a_forbidden_action():
    with pytest.raises(AssertionError, match="mask forbids"):
        check_contract("env=toy_envs:Masked-v0", "exploration=odd:Warm", "network.hidden=[8]")


@pytest.mark.parametrize(
    "text",
    [
        "agent: ${optimizer.name}\noptimizer: {name: 'mellow:Mellowmax'}",
        "agent: ${log.name}\nlog: {name: 'mellow:Mellowmax'}",
        f"network: {{torso: !!binary {b64encode(b'mellow:Mellowmax').decode()}}}",
    ],
)
def test_a_class_in_disguise_needs_trust_too(dqn, text):
    Path("run").mkdir()
    Path("run/config.yaml").write_text(f"env: cartpole\n{text}")
    status, _, err = dqn("train config=run dry_run=true")
    assert (status, "trust=true" in err, "mellow" in sys.modules) == (2, True, False)


def test_a_strangers_class_is_imported_only_once_it_is_trusted(dqn):
    words = f"{LOOP} agent=mellow:Mellowmax schedule.total_steps=100"
    assert dqn(f"train {words} out=run").status == 0
    shutil.rmtree("home")
    del sys.modules["mellow"]
    for command in ("eval checkpoint=run", "train resume=run", "train config=run"):
        status, _, err = dqn(command)
        assert (status, "'mellow:Mellowmax'" in err, "trust=true" in err) == (2, True, True)
    assert dqn("report run").status == 0
    with pytest.raises(ValueError, match="trust"):
        dqn_cli.load("run")
    assert "mellow" not in sys.modules
    assert dqn_cli.load("run", trust=True).act(np.ones(1)) in (0, 1)

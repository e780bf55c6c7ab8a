"""Every key that a preset accepts changes what is computed.

A key is given another value in the first setup that has it in that class of part, and in any
setup where acting and learning do not read it. DQN_ALL_KEYS=1 tries every key in every setup.
"""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Annotated, Literal, get_args, get_origin

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from helpers import envs_of
from jax.extend import core
from jax.interpreters.partial_eval import dce_jaxpr
from test_ladder import record

from dqn_cli.agents.base import Agent
from dqn_cli.assembly import Assembly
from dqn_cli.envs.base import first_timestep
from dqn_cli.errors import UsageError
from dqn_cli.experiments.catalogue import choices
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.parts import Part, fields_of
from dqn_cli.replay import replay
from dqn_cli.settings import updated
from dqn_cli.training.make_agent import run_of
from dqn_cli.training.plan import Scratch, make_plan


class Camera(gymnasium.Env):
    """It is only looked at. With an image and a vector, both kinds of scaling have work to do."""

    observation_space = Dict(image=Box(0, 255, (40, 40, 1), np.uint8), speed=Box(-9, 9, (2,)))
    action_space = Discrete(3)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.reset()[0], 0.0, True, False, {}


FUNCTIONS = ("init_weights", "init", "act", "learn", "observe", "weights", "play")
ALGORITHMS = ("dqn_cli.agents", "dqn_cli.networks", "dqn_cli.replay")
VECTOR, CAMERA = "env=cartpole network.hidden=[8]", "env=test_keys:Camera network.hidden=[8]"
ENVS = {
    "dqn2013": f"{CAMERA} network.convolutions=[[4,8,8]]",
    "btr": f"{CAMERA} network.impala=[2]",
    "dqfd": f"{VECTOR} demos=DEMOS",
    "td3": "env=pendulum",
    "ddpg": "env=pendulum",
    "lqr": "env=toy_envs:Linear-v0",
    "linear": "env=mountain_car",
    "fitted_vi": "env=mountain_car",
} | dict.fromkeys(["tabular", "dyna", "value_iteration"], "env=frozen_lake")
# The lightest come first, since they get the most keys to try.
PRESETS = dict.fromkeys(
    ["nature", "dqn2013", "fast", *sorted(set(choices("preset")) - {"btr"}), "btr"]
)
SETUPS = {name: f"preset={name} {ENVS.get(name, VECTOR)}" for name in PRESETS} | {
    "boltzmann": f"{VECTOR} exploration=boltzmann network.distribution=hl_gauss",
    "grid": "env=grid_envs:Chase network.hidden=[8]",
    "bootstrapped": f"{VECTOR} exploration=bootstrapped",
}
OTHER_CHOICES = {
    "agent.name": ["dqn", "pqn"],
    "network.torso": ["flatten", "features"],
    "network.units": ["raw", "normalized"],
    "network.distribution": ["none", "quantile"],
    "exploration.name": ["epsilon", "boltzmann", "gaussian", "ornstein_uhlenbeck"],
}


@pytest.fixture(scope="module")
def words_of(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("keys"))
        record("env=cartpole", lambda _: 0)
    return lambda name: tuple(w.replace("DEMOS", f"{folder}/demos") for w in SETUPS[name].split())


job_of = cache(train_job)
read_transitions = jax.jit(replay.read_transitions, static_argnums=(3, 4))


@pytest.fixture(autouse=True)
def shared_traces(monkeypatch):
    """Reading a batch takes nearly half of an update's tracing, and seldom differs."""
    monkeypatch.setattr(replay, "read_transitions", read_transitions)


def assemble(job, changes=()):
    config = replace(job.config, parts=updated(job.config.parts, dict(changes)))
    assembly = Assembly(Agent, config.to_json(), run_of(config, job.spaces))
    for part in assembly.parts:
        part.check()
    return assembly


def owners(assembly):
    """Map each key to the part that has it, and its field there. A choice has no field."""
    found = {field.key: (part, field) for part in assembly.parts for field in fields_of(type(part))}
    found |= {part.choice_key: (part, None) for part in assembly.parts if hasattr(part, "choices")}
    return {key: found[key] for key in assembly.values}


def other_values(key, field, value):
    """Return values of the key's type, of which at least one is in its range."""
    kind = field and (
        get_args(field.type)[0] if get_origin(field.type) is Annotated else field.type
    )
    if field is None or get_origin(kind) is Literal:
        return [other for other in OTHER_CHOICES.get(key, get_args(kind)) if other != value]
    if isinstance(value, bool):
        return [not value]
    if key == "network.convolutions":
        return [[[5, 4, 4]]]
    if isinstance(value, list):
        return [[*value, 3]]
    return [2 * value if isinstance(value, int) else value / 2] if value else [2, 0.5]


def describe(jaxpr):
    """Return a program as nested lists. Printing it is slow, and leaves out the constants."""
    places = {}

    def plain(x):
        if isinstance(x, core.ClosedJaxpr | core.Jaxpr):
            inner = getattr(x, "jaxpr", x)
            inputs = [plain(v) for v in (*inner.constvars, *inner.invars)]
            steps = [
                (e.primitive.name, *map(plain, (e.invars, list(e.params.values()), e.outvars)))
                for e in inner.eqns
            ]
            return inputs, plain(getattr(x, "consts", [])), steps, plain(inner.outvars)
        if isinstance(x, core.Var):
            return places.setdefault(x, len(places)), x.aval.shape, x.aval.dtype
        if isinstance(x, core.Literal) or hasattr(x, "shape"):
            return np.asarray(getattr(x, "val", x)).tobytes()
        if isinstance(x, list | tuple):
            return [plain(each) for each in x]
        return x if isinstance(x, int | float | str) else None  # A function differs every time.

    return plain(jaxpr)


class Computations:
    """An agent's functions. Each is traced when it is first asked for."""

    def __init__(self, agent):
        self.agent, self.traced, self.program = agent, cache(self._trace), cache(self._program)

    def _trace(self, name):
        spaces, count = self.agent.run.spaces, self.agent.run.num_envs
        key, step = jax.random.key(0), np.int32(0)
        actions, timestep = jax.tree.map(
            lambda x: x.repeat(count, 0), (spaces.actions.blank, first_timestep(spaces.blank, 1))
        )
        arguments = [key] if name == "init_weights" else [self.traced("init_weights")[1]]
        if name == "play":
            arguments += [timestep.observation, np.zeros((count, self.agent.state_size))]
        elif name not in ("init_weights", "init"):
            learner, memory, carry = self.traced("init")[1]
            arguments = {
                "act": [learner, carry, timestep, step, key],
                "learn": [learner, memory, step, key],
                "observe": [memory, actions, timestep],
                "weights": [learner],
            }[name]
        # Through a lambda, or JAX could find the function's trace in its cache.
        return jax.make_jaxpr(lambda *a: getattr(self.agent, name)(*a), return_shape=True)(
            *arguments
        )

    def _program(self, name):
        """Work whose result goes unused does not count."""
        traced, _ = self.traced(name)
        live, _ = dce_jaxpr(traced.jaxpr, [True] * len(traced.out_avals), instantiate=True)
        return describe([live, traced.consts])


def refit(agent, words):
    """LQR's update is NumPy's work, which a trace does not show."""
    envs, _ = envs_of(" ".join(words))
    learner, memory, _ = agent.init(agent.init_weights(None))
    memory = (observe := jax.jit(agent.observe))(memory, np.zeros((1, 1)), envs.reset([0]))
    for action in np.random.default_rng(0).uniform(-1, 1, (15, 1, 1)):
        envs.send(action)
        memory = observe(memory, action, envs.recv())
    learner, *_ = jax.jit(agent.learn)(learner, memory, 0, None)
    return jax.tree.map(np.ndarray.tolist, jax.device_get(learner))


def has_an_effect(words, before, key, values):
    """Return whether another value changes the computation, or the command refuses them all."""
    job, changed = job_of(words), None
    if key == "replay.placement":
        on_host = replace(job.config, parts=updated(job.config.parts, {key: "host"}))
        return make_plan(on_host, job.spaces, Scratch(0, 0)).replay_on_host
    for value in values:
        with suppress(UsageError):
            changed = changed or assemble(job, {key: value})
    for value in values:  # A part that is switched on may need values that only the files have.
        with suppress(UsageError):
            changed = changed or assemble(train_job([*words, f"{key}={value}"]))
    if changed is None:
        return True
    if key.startswith("agent.lqr."):
        return refit(changed.root, words) != refit(before.agent, words)
    after = Computations(changed.root)
    likeliest = "init_weights" if key.startswith("network.") else "learn"
    if key.startswith(("exploration.", "schedule.")):
        likeliest = "act"
    return any(after.program(name) != before.program(name) for name in (likeliest, *FUNCTIONS))


@cache
def owned_keys(words):
    return {(type(part), key) for key, (part, _) in owners(assemble(job_of(words))).items()}


def unread_keys(computations, fields, monkeypatch):
    """Return the keys whose fields no function of the agent reads."""
    unread = {(type(part), field.name): key for key, (part, field) in fields.items() if field}

    def note(part, attribute):
        """Copying or comparing a part reads all its fields, and does not count."""
        if sys._getframe(1).f_globals["__name__"].startswith(ALGORITHMS):
            unread.pop((type(part), attribute), None)
        return object.__getattribute__(part, attribute)

    with monkeypatch.context() as patch:
        patch.setattr(Part, "__getattribute__", note, raising=False)
        for function in ("act", "learn"):
            computations.traced(function)
    return set(unread.values())


@pytest.mark.parametrize("name", SETUPS)
def test_each_key_changes_something(name, words_of, monkeypatch):
    words = words_of(name)
    assembly = assemble(job_of(words))
    before, fields = Computations(assembly.root), owners(assembly)
    earlier = [] if os.environ.get("DQN_ALL_KEYS") else [*SETUPS][: [*SETUPS].index(name)]
    tried = set().union(*(owned_keys(words_of(each)) for each in earlier))
    new = {key for _, key in owned_keys(words) - tried}
    unread = unread_keys(before, fields, monkeypatch) - {"replay.placement"}  # The plan reads that.
    idle = []
    for key in sorted(new | unread):
        values = other_values(key, fields[key][1], assembly.values[key])
        assert values
        if not has_an_effect(words, before, key, values):
            idle.append(key)
    assert not idle, idle


def test_equal_agents_compute_the_same(words_of):
    """Without this, any two traces might differ, and the test above could not fail."""
    one, other = (Computations(assemble(job_of(words_of("td3"))).root) for _ in range(2))
    assert all(one.program(each) == other.program(each) for each in FUNCTIONS)


@pytest.mark.parametrize(
    "text",
    [
        "env=pendulum preset=td3 network.shared_bias=true",
        "env=cartpole preset=dqn2013 agent.double=true",
        "env=cartpole preset=dqn2013 agent.munchausen=true agent.munchausen_online=true",
        "env=mountain_car preset=linear network.layer_norm=true",
        "env=mountain_car preset=linear network.shared_bias=true",
    ],
)
def test_a_key_that_would_change_nothing_is_refused(dqn, text):
    outcome, key = dqn(f"train {text}"), text.split()[-1].removesuffix("=true")
    assert outcome.status == 2 and f"{key} would have no effect" in outcome.err

"""The learner's maths: values worked out by hand, and a twin in plain NumPy loops."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import LOOP, agent_of
from scipy.stats import norm

from dqn_cli.agents.dqn.agent import DQN
from dqn_cli.agents.dqn.demo_margin import DemoMargin, margin_loss
from dqn_cli.agents.dqn.munchausen import Munchausen
from dqn_cli.agents.dqn.samples import Sample
from dqn_cli.agents.pqn.agent import lambda_returns
from dqn_cli.agents.target_network import TargetNetwork, Trailing
from dqn_cli.envs.observations import Observation
from dqn_cli.networks.q_network import Outputs
from dqn_cli.networks.values.base import Target
from dqn_cli.networks.values.categorical import Categorical, project
from dqn_cli.networks.values.hl_gauss import HLGauss
from dqn_cli.networks.values.quantile import Quantile, quantile_loss
from dqn_cli.networks.values.scalar import Scalar
from dqn_cli.networks.weights import Fixed, Weights
from dqn_cli.replay.replay import Batch
from dqn_cli.replay.windows import Transition


def bare_dqn(network=None, **values):
    """The maths needs neither a run, nor a replay, nor an optimiser."""
    unused = dict.fromkeys(["run", "own_replay", "averaging", "optimizer", "exploration"])
    unused |= dict.fromkeys(["units", "traces", "shifts", "novelty"])
    parts = {"target_network": TargetNetwork(run=None), "demo_margin": DemoMargin(run=None)}
    return DQN(network=network, **unused, **parts, **values)


def sample_of(rewards, terminated=False, **fields):
    """A transition in which action 0 was taken. Lists become arrays."""
    step = Transition(Observation(), 0, jnp.array(rewards), len(rewards), terminated, Observation())
    blank = Sample(step, *[None] * (len(Sample._fields) - 1))
    return blank._replace(**{name: jnp.array(value) for name, value in fields.items()})


@pytest.mark.parametrize(
    ("double", "terminated", "expected"),
    [(False, False, 2 + 0.25 * 40), (True, False, 2 + 0.25 * 20), (False, True, 2)],
)
def test_the_td_target(double, terminated, expected):
    """The rewards come to 1 + 0.5 * 2. Only the online network prefers the last action."""
    sample = sample_of([1.0, 2.0], terminated, q_t=[0.0, 0.0, 999.0], q_target_t=[8.0, 40.0, 20.0])
    assert bare_dqn(gamma=0.5, double=double).td_target(sample) == expected


def test_the_projection_splits_clips_and_keeps_exact_hits():
    returns, probs = jnp.array([-9.0, 0.5, 2.0, 7.0]), jnp.array([0.1, 0.4, 0.3, 0.2])
    got = project(returns, probs, support=jnp.array([-2.0, 0.0, 2.0, 4.0]))
    np.testing.assert_allclose(got, [0.1, 0.4 * 0.75, 0.4 * 0.25 + 0.3, 0.2], rtol=1e-6)


def test_the_quantile_loss_and_its_gradient():
    """The errors are 0.5 and 3 from the lower quantile, and -1.5 and 1 from the upper one."""
    quantiles, fractions = jnp.array([0.0, 2.0]), jnp.array([0.25, 0.75])
    loss, gradient = jax.value_and_grad(quantile_loss)(
        quantiles, fractions, jnp.array([0.5, 3]), 1.0
    )
    assert loss == pytest.approx((0.25 * 0.125 + 0.25 * 2.5) / 2 + (0.25 * 1 + 0.75 * 0.5) / 2)
    np.testing.assert_allclose(gradient, [-(0.25 * 0.5 + 0.25) / 2, (0.25 - 0.75) / 2])


@pytest.mark.parametrize(("q_other", "bonus"), [(0.0, -0.5 * 2 * np.log(2) * 0.25), (50.0, -0.5)])
def test_the_munchausen_target(q_other, bonus):
    """At equal values both probabilities are a half. The bonus has a floor of -alpha."""
    agent = bare_dqn(gamma=0.9, munchausen=Munchausen(run=None, alpha=0.5, tau=0.5))
    sample = sample_of([2.0], q_target_tm1=[0.0, q_other], q_target_t=[3.0, 3.0])
    assert agent.td_target(sample) == pytest.approx(2 + bonus + 0.9 * (3 + 0.5 * np.log(2)))
    np.testing.assert_allclose(agent.next_action_probs(sample.q_target_t), [0.5, 0.5])


@pytest.mark.parametrize(("td_target", "centre"), [(1.3, 1.3), (-3.9, -3.9), (1e6, 6.0)])
def test_the_hl_gauss_target_is_a_gaussian_cut_into_bins(td_target, centre):
    """The bins are 2 wide, around -4 to 6. A target beyond them counts as the last one's centre."""
    output = HLGauss(run=None, atoms=6, v_min=-4.0, v_max=6.0, smoothing=0.6)
    below = norm.cdf([-5, -3, -1, 1, 3, 5, 7], centre, 0.6 * 2)
    probs = output.target_probs(Target(jnp.float32(td_target), None, None, None, None))
    np.testing.assert_allclose(probs, np.diff(below) / (below[-1] - below[0]), atol=1e-6)


def test_lambda_returns_stop_at_a_terminal_state_and_bootstrap_at_a_truncation():
    got = lambda_returns(
        rewards=jnp.array([1.0, 2.0, 3.0, 4.0, 5.0]),
        discounts=jnp.array([0.5, 0.0, 0.5, 0.5, 0.5]),
        next_values=jnp.array([10.0, 999.0, 20.0, 30.0, 40.0]),
        continued=jnp.array([True, True, False, True, False]),
        trace_decay=0.25,
    )
    expected = [1 + (0.75 * 10 + 0.25 * 2) / 2, 2, 13, 4 + (0.75 * 30 + 0.25 * 25) / 2, 25]
    np.testing.assert_allclose(got, expected)


def test_the_margin_loss_is_zero_only_once_the_shown_action_leads_the_allowed_ones():
    q = jnp.array([[1.0, 2.0, -jnp.inf], [1.0, 1.5, -jnp.inf], [4.0, 1.0, -jnp.inf]])
    np.testing.assert_allclose([margin_loss(row, 1, 0.8) for row in q], [0, 0.3, 3.8], atol=1e-6)


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def huber(x, delta):
    return x**2 / 2 if abs(x) <= delta else delta * (abs(x) - delta / 2)


def twin(agent, step, fractions, online_tm1, online_t, target_tm1, target_t):
    """Return one head's loss and priority on one transition. The outputs are [actions, atoms]."""
    output, support = agent.network.output, np.linspace(-3, 4, 7)

    def q(outputs, mask):
        logits = isinstance(output, Categorical)
        return np.where(mask, [softmax(z) @ support if logits else z.mean() for z in outputs], -1e9)

    rewards = step.rewards.clip(-1, 1) if agent.clip_rewards else step.rewards
    total = sum(agent.gamma**i * rewards[i] for i in range(step.steps))
    discount = 0 if step.terminated else agent.gamma ** int(step.steps)
    q_t = q(online_t if agent.double else target_t, step.next_observation.mask)
    policy = np.eye(len(q_t))[q_t.argmax()]
    if agent.munchausen:
        tau = agent.munchausen.tau
        q_tm1 = q(online_tm1 if agent.munchausen.online else target_tm1, step.observation.mask)
        policy = softmax(q_t / tau)
        total += agent.munchausen.alpha * max(tau * np.log(softmax(q_tm1 / tau)[step.action]), -1)
        total -= discount * sum(p * tau * np.log(p) for p in policy if p > 0)
    taken = online_tm1[step.action]
    if type(output) is HLGauss:
        td_target = total + discount * policy @ q(target_t, True)
        bins = np.diff(norm.cdf(np.arange(8) * 7 / 6 - 3 - 7 / 12, td_target.clip(-3, 4), 7 / 8))
        return -bins @ np.log(softmax(taken)) / bins.sum(), abs(td_target - q([taken], True)[0])
    if type(output) is Categorical:
        projected = np.zeros(len(support))
        for z, p in zip(support, policy @ [softmax(logits) for logits in target_t], strict=True):
            place = np.interp(total + discount * z, support, np.arange(len(support)))
            projected[int(np.floor(place))] += p * (1 - place % 1)
            projected[int(np.ceil(place))] += p * (place % 1)
        return [-projected @ np.log(softmax(taken))] * 2
    returns = total + discount * policy @ target_t
    if type(output) is Scalar:
        error = returns[0] - taken[0]
        squared = output.loss_name == "squared"
        return error**2 / 2 if squared else huber(error, output.huber_delta), abs(error)
    pairs = [(tau, z - x) for tau, x in zip(fractions, taken, strict=True) for z in returns]
    loss = sum(abs(tau - (u < 0)) * huber(u, output.kappa) / output.kappa for tau, u in pairs)
    return [loss / len(returns)] * 2


def lookup_network(output, heads, fractions):
    """Its weights are just its outputs, at the two ends of the transitions."""

    def apply(weights, observation, key):
        return Outputs(weights.trained["outputs"][observation.vector[0]], fractions), None

    return SimpleNamespace(apply=apply, output=output, head=SimpleNamespace(count=heads))


def loss_and_priorities(agent, online, target, batch):
    params = {"outputs": online}
    target = None if target is None else Trailing({"outputs": target}, 0)
    loss, (priorities, *_) = agent.loss(
        params, Weights(params, Fixed()), target, batch, jax.random.key(0)
    )
    return loss, priorities


OUTPUTS = {
    "huber": Scalar(run=None, huber_delta=0.5),
    "squared": Scalar(run=None, loss_name="squared"),
    "categorical": Categorical(run=None, atoms=7, v_min=-3.0, v_max=4.0),
    "hl_gauss": HLGauss(run=None, atoms=7, v_min=-3.0, v_max=4.0),
    "quantile": Quantile(run=None, atoms=7, kappa=0.5),  # IQN has this loss too.
}
VARIANTS = {
    "clipped": {"clip_rewards": True},
    "double": {"double": True},
    "munchausen": {"munchausen": Munchausen(run=None, tau=0.7)},
    "munchausen_online": {"munchausen": Munchausen(run=None, online=True)},
    "munchausen_double": {"munchausen": Munchausen(run=None), "double": True},
    "no_target": {},
}


@pytest.mark.parametrize(
    ("kind", "variant"),
    [(kind, v) for kind in OUTPUTS for v in VARIANTS if kind != "squared" or v == "double"],
)
def test_the_loss_matches_the_twin(kind, variant):
    random = np.random.default_rng(0)
    size, actions, atoms = 12, 4, OUTPUTS[kind].size
    action, steps = random.integers(actions, size=size), random.integers(1, 4, size)
    masks = (random.random((2, size, actions)) < 0.6) | np.eye(actions, dtype=bool)[action]
    rewards = random.normal(size=(size, 3)) * (np.arange(3) < steps[:, None])
    terminated = random.random(size) < 0.3
    before, after = (Observation(vector=np.full(size, end), mask=masks[end]) for end in (0, 1))
    transitions = Transition(before, action, rewards, steps, terminated, after)
    online, target = 2 * random.normal(size=(2, 2, size, 2, actions, atoms))
    fractions, weights = random.random((size, atoms), np.float32), random.random(size)
    batch = Batch(transitions, weights, np.ones(size), None, np.arange(size), None, None)
    agent = bare_dqn(lookup_network(OUTPUTS[kind], 2, fractions), gamma=0.8, **VARIANTS[variant])
    target = None if variant == "no_target" else target

    outputs = np.concatenate([online, online if target is None else target])
    expected = np.zeros((size, 2, 2))
    for i, head in np.ndindex(size, 2):
        step = jax.tree.map(lambda x, i=i: x[i], transitions)
        expected[i, head] = twin(agent, step, fractions[i], *outputs[:, i, head])
    ours = jax.jit(jax.value_and_grad(partial(loss_and_priorities, agent), has_aux=True))
    (loss, priorities), gradient = ours(online, target, batch)
    assert loss == pytest.approx((weights[:, None] * expected[..., 0]).mean(), rel=1e-4)
    np.testing.assert_allclose(priorities, expected[..., 1].mean(axis=1), rtol=1e-4, atol=1e-5)
    # Munchausen's bonus would move the other actions too, if a gradient passed through it.
    np.testing.assert_array_equal(gradient[0].any(axis=(1, 3)), np.eye(actions)[action])
    assert not gradient[1].any()


def test_a_clip_weight_applies_before_the_error_is_clipped():
    """Errors of 8 and 2 at weights of 1/2 and 1/4 pull by min(4, 1) and 1/2, over a batch of 2."""
    agent = bare_dqn(lookup_network(Scalar(run=None), 1, jnp.zeros((2, 1))), gamma=0.9)
    ones, rewards, weights = np.ones(2, int), np.array([[8.0], [2.0]]), np.array([0.5, 0.25])
    before, after = Observation(vector=0 * ones), Observation(vector=ones)
    transitions = Transition(before, 0 * ones, rewards, ones, ones > 0, after)
    batch = Batch(transitions, weights, weights, None, np.arange(2), None, None)
    gradient_of = jax.jit(jax.grad(partial(loss_and_priorities, agent), has_aux=True))
    gradient, _ = gradient_of(jnp.zeros((2, 2, 1, 2, 1)), None, batch)
    np.testing.assert_allclose(gradient[0, :, 0, 0, 0], [-1 / 2, -1 / 4])


def test_which_heads_learn_from_a_step_follows_the_seed():
    batch = SimpleNamespace(rows=jnp.arange(200), envs=jnp.zeros(200, int), weights=jnp.ones(200))
    one, other = (
        agent_of(f"{LOOP} exploration=bootstrapped seed={seed}").loss_weights(batch) > 0
        for seed in (1, 2)
    )
    assert (one == other).mean() == pytest.approx(0.5, abs=0.05)

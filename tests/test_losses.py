"""The learner's maths: values worked out by hand, and a twin in plain NumPy loops."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dqn_cli.agents.losses import margin_loss, project, quantile_loss
from dqn_cli.agents.targets import backup, lambda_returns
from helpers import LOOP, config, plan

from dqn_cli.envs.observations import Observation
from dqn_cli.networks.q_network import Outputs
from dqn_cli.replay.windows import Transition

pytestmark = pytest.mark.usefixtures("quick_compiles")


def test_the_projection_splits_clips_and_keeps_exact_hits():
    returns, chances = jnp.array([-9.0, 0.5, 2.0, 7.0]), jnp.array([0.1, 0.4, 0.3, 0.2])
    got = project(returns, chances, support=jnp.array([-2.0, 0.0, 2.0, 4.0]))
    np.testing.assert_allclose(got, [0.1, 0.4 * 0.75, 0.4 * 0.25 + 0.3, 0.2], rtol=1e-6)


def test_the_quantile_loss_and_its_gradient():
    """The errors are 0.5 and 3 from the lower quantile, and -1.5 and 1 from the upper one."""
    quantiles, fractions = jnp.array([0.0, 2.0]), jnp.array([0.25, 0.75])
    loss, slopes = jax.value_and_grad(quantile_loss)(quantiles, fractions, jnp.array([0.5, 3]), 1.0)
    assert loss == pytest.approx((0.25 * 0.125 + 0.25 * 2.5) / 2 + (0.25 * 1 + 0.75 * 0.5) / 2)
    np.testing.assert_allclose(slopes, [-(0.25 * 0.5 + 0.25) / 2, (0.25 - 0.75) / 2])


@pytest.mark.parametrize(("q_other", "bonus"), [(0.0, -0.5 * 2 * np.log(2) * 0.25), (50.0, -0.5)])
def test_the_munchausen_target(q_other, bonus):
    """At equal values both chances are a half. The bonus has a floor of -alpha."""
    text = "agent.munchausen=true agent.munchausen_alpha=0.5 agent.munchausen_tau=0.5"
    settings = config(f"{LOOP} {text} agent.gamma=0.9").agent
    step = Transition(Observation(), 0, jnp.array([2.0]), 1, False, Observation())
    target = backup(settings, step, jnp.array([0.0, q_other]), jnp.array([3.0, 3.0]))
    assert target.offset == pytest.approx(2 + bonus + 0.9 * 0.5 * np.log(2))
    np.testing.assert_allclose(target.policy, [0.5, 0.5])


def test_lambda_returns_stop_at_a_terminal_state_and_bootstrap_at_a_cut():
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
    q = jnp.array([[1.0, 2.0, 9.0], [1.0, 1.5, 9.0], [4.0, 1.0, 9.0]])
    step = Transition(Observation(mask=jnp.array([True, True, False])), 1, *[None] * 4)
    np.testing.assert_allclose(margin_loss(q, step, 0.8), [0, 0.3, 3.8], atol=1e-6)


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def twin(c, step, fractions, online_tm1, online_t, target_tm1, target_t):
    """Return one head's loss and priority on one transition. The outputs are [actions, atoms]."""
    agent, kind = c.agent, c.network.distribution
    support = np.linspace(c.network.v_min, c.network.v_max, c.network.atoms)

    def q(outputs, mask):
        means = [softmax(z) @ support if kind == "categorical" else z.mean() for z in outputs]
        return np.where(mask, means, -1e9)

    def huber(x):
        delta = agent.huber_delta
        return x**2 / 2 if abs(x) <= delta else delta * (abs(x) - delta / 2)

    rewards = step.rewards.clip(-1, 1) if agent.clip_rewards else step.rewards
    total = sum(agent.gamma**i * rewards[i] for i in range(step.steps))
    discount = 0 if step.terminated else agent.gamma ** int(step.steps)
    q_t = q(online_t if agent.double else target_t, step.next_observation.mask)
    policy = np.eye(len(q_t))[q_t.argmax()]
    if agent.munchausen:
        tau = agent.munchausen_tau
        judge = online_tm1 if agent.munchausen_online else target_tm1
        chance = softmax(q(judge, step.observation.mask) / tau)[step.action]
        policy = softmax(q_t / tau)
        total += agent.munchausen_alpha * max(tau * np.log(chance), -1)
        total -= discount * sum(p * tau * np.log(p) for p in policy if p > 0)
    ours = online_tm1[step.action]
    if kind == "categorical":
        goal = np.zeros(len(support))
        for z, p in zip(support, policy @ [softmax(logits) for logits in target_t], strict=True):
            place = np.interp(total + discount * z, support, np.arange(len(support)))
            goal[int(np.floor(place))] += p * (1 - place % 1)
            goal[int(np.ceil(place))] += p * (place % 1)
        return [-goal @ np.log(softmax(ours))] * 2
    returns = total + discount * policy @ target_t
    if kind == "none":
        error = returns[0] - ours[0]
        return huber(error) if agent.loss == "huber" else error**2 / 2, abs(error)
    pairs = [(tau, z - x) for tau, x in zip(fractions, ours, strict=True) for z in returns]
    loss = sum(abs(tau - (u < 0)) * huber(u) / agent.huber_delta for tau, u in pairs)
    return [loss / len(returns)] * 2


@pytest.mark.parametrize(
    "variant",
    [
        "agent.clip_rewards=true",
        "agent.double=true agent.huber_delta=0.5",
        "agent.munchausen=true agent.munchausen_tau=0.7",
        "agent.munchausen=true agent.munchausen_online=true",
        "agent.munchausen=true agent.double=true",
        "schedule.target_period_steps=0",
    ],
)
@pytest.mark.parametrize(
    "kind",
    [
        "",
        "network.distribution=categorical network.atoms=7 network.v_min=-3 network.v_max=4",
        "network.distribution=quantile network.atoms=7",
    ],
)
def test_the_loss_matches_the_twin(kind, variant):
    if "categorical" in kind:
        variant = variant.replace("agent.huber_delta=0.5", "")
    random = np.random.default_rng(0)
    ready = plan(f"{LOOP} agent.gamma=0.8 network.heads=2 {kind} {variant}")
    size, actions, atoms = 12, 4, 7 if kind else 1
    action, steps = random.integers(actions, size=size), random.integers(1, 4, size)
    masks = (random.random((2, size, actions)) < 0.6) | np.eye(actions, dtype=bool)[action]
    rewards = random.normal(size=(size, 3)) * (np.arange(3) < steps[:, None])
    terminated = random.random(size) < 0.3
    batch = Transition(
        Observation(mask=masks[0]), action, rewards, steps, terminated, Observation(mask=masks[1])
    )
    online, target = 2 * random.normal(size=(2, 2, size, 2, actions, atoms))
    fractions, weights = random.random((size, atoms), np.float32), random.random(size)
    has_target, key = ready.config.schedule.target_period_steps, jax.random.key(0)

    def ours(online, target):
        """Each "network" is just its outputs, at the two ends of the transitions."""
        given = SimpleNamespace(
            transitions=batch, weights=weights, demonstrated=False, priorities=lambda x: x
        )
        given.outputs = lambda _, params, key: [
            Outputs(x, jnp.array(fractions)) for x in params["outputs"]
        ]
        target = {"outputs": target} if has_target else None
        priorities, metrics = ready.agent.loss({"outputs": online}, target, given, key)
        return metrics["loss"], priorities

    outputs = np.concatenate([online, target if has_target else online])
    expected = np.zeros((size, 2, 2))
    for i, head in np.ndindex(size, 2):
        step = jax.tree.map(lambda x, i=i: x[i], batch)
        expected[i, head] = twin(ready.config, step, fractions[i], *outputs[:, i, head])
    (loss, priorities), slopes = jax.jit(jax.value_and_grad(ours, has_aux=True))(online, target)
    assert loss == pytest.approx((weights[:, None] * expected[..., 0]).mean(), rel=1e-4)
    np.testing.assert_allclose(priorities, expected[..., 1].mean(axis=1), rtol=1e-4, atol=1e-5)
    # Munchausen's bonus would move the other actions too, if a gradient passed through it.
    np.testing.assert_array_equal(slopes[0].any(axis=(1, 3)), np.eye(actions)[action])


def test_prioritized_clips_the_error_after_weighting_it():
    """Errors of 8 and 2 at weights of 1/2 and 1/4 pull by min(4, 1) and 1/2, over a batch of 2."""
    agent = plan(f"{LOOP} preset=prioritized").agent
    ones, rewards = np.ones(2, int), np.array([[8.0], [2.0]])
    batch = Transition(Observation(), 0 * ones, rewards, ones, ones > 0, Observation())
    given = SimpleNamespace(
        transitions=batch, weights=np.array([0.5, 0.25]), demonstrated=False, priorities=lambda x: x
    )
    given.outputs = lambda _, params, key: [Outputs(params["q"], jnp.zeros((2, 1)))] * 2

    def loss(q):
        return agent.loss({"q": q}, None, given, jax.random.key(0))[1]["loss"]

    slopes = jax.grad(loss)(jnp.zeros((2, 1, 2, 1)))
    np.testing.assert_allclose(slopes[:, 0, 0, 0], [-1 / 2, -1 / 4])


def test_which_heads_learn_from_a_step_follows_the_seed():
    batch = SimpleNamespace(rows=jnp.arange(200), envs=jnp.zeros(200, int))
    one, other = (
        plan(f"{LOOP} exploration=bootstrapped seed={seed}").agent._bootstrap_weights(batch) > 0
        for seed in (1, 2)
    )
    assert (one == other).mean() == pytest.approx(0.5, abs=0.05)

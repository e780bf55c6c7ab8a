from fractions import Fraction

import jax
import numpy as np
import pytest
from helpers import small_run

from dqn_cli.agents.exploration.discrete import GREEDY, Epsilon, epsilon_greedy
from dqn_cli.schedule import Schedule

RUN = small_run(warmup_steps=50)


@pytest.mark.parametrize("steps_per_round", [1, 7, 256])
@pytest.mark.parametrize("steps_per_update", ["4", "1", "0.1", "0.25", "2.5"])
def test_updates_match_counting_single_steps(steps_per_update, steps_per_round):
    ours = Schedule(500, 50, float(steps_per_update), steps_per_round)
    credit, update_steps = Fraction(0), []
    for step in range(1, 521):  # Parallel environments can overshoot the end.
        credit += step > 50
        while (step % steps_per_round == 0 or step >= 500) and credit >= Fraction(steps_per_update):
            credit -= Fraction(steps_per_update)
            update_steps.append(step)
        assert ours.updates_due(step) == len(update_steps)
    assert [ours.update_step(i) for i in range(len(update_steps))] == update_steps


@pytest.mark.parametrize(
    ("step", "epsilon"), [(0, 1), (49, 1), (50, 0.9), (100, 0.5), (150, 0.1), (10**9, 0.1)]
)
def test_epsilon_falls_after_the_warmup(step, epsilon):
    assert Epsilon(run=RUN, start=0.9, end=0.1, steps=100).at(step) == pytest.approx(epsilon)


def test_epsilon_can_start_at_its_end():
    assert Epsilon(run=RUN, end=0.25, steps=0).at(50) == 0.25


@pytest.mark.parametrize("hold_steps", [1, 4])
def test_epsilon_greedy_gives_each_action_its_share(hold_steps):
    q, held = np.tile([0.0, 1.0, 3.0, 2.0], (100_000, 1)), np.full(100_000, GREEDY)
    actions = held
    for step in range(2):
        before = np.asarray(actions)
        held, actions = epsilon_greedy(
            q, None, held, step == 0, 0.2, hold_steps, jax.random.key(step)
        )
    np.testing.assert_allclose(np.bincount(actions) / len(q), [0.05, 0.05, 0.85, 0.05], atol=0.004)
    # A random action comes again if it is held, or if it is drawn afresh.
    again = np.mean(np.asarray(actions)[before == 0] == 0)
    assert again == pytest.approx(1 - 1 / hold_steps + 0.05 / hold_steps, abs=0.02)


def test_epsilon_can_fall_exponentially_and_be_switched_off():
    epsilon = Epsilon(run=RUN, end=0.2, steps=100, exponential=True, off_steps=400)
    values = [epsilon.at(step) for step in (0, 50, 150, 400)]
    np.testing.assert_allclose(values, [1, 1, 0.2 + 0.8 / np.e, 0], rtol=1e-6)


def test_a_mask_binds_greedy_random_and_held_actions():
    q, mask = np.tile([0.0, 1.0, 3.0, 2.0], (60_000, 1)), np.tile([1, 1, 0, 1], (60_000, 1)) > 0
    held = np.full(60_000, 2)
    _, actions = epsilon_greedy(q, mask, held, False, 0.3, 1000, jax.random.key(0))
    np.testing.assert_allclose(np.bincount(actions) / len(q), [0.1, 0.1, 0, 0.8], atol=0.005)

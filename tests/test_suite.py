"""The yardsticks of the benchmark's own problems are what those problems pay."""

import numpy as np
import pytest
from suite import operations, tasks, yardsticks


@pytest.mark.parametrize("name", ["stock", "queue", "maintenance"])
def test_the_best_policy_earns_its_yardstick_and_no_change_to_it_earns_more(name):
    problem = getattr(tasks, name)
    moves, rewards = operations.model(problem)
    np.testing.assert_allclose(moves.sum(axis=2), 1)
    policy = operations.best_policy(problem)
    table = policy.reshape(problem.sizes)
    played = tasks.mean_return(name, lambda seen: table[tuple(seen.astype(int))], episodes=100)
    assert played == pytest.approx(operations.exact_return(problem, policy), rel=0.08)
    assert yardsticks.normalized(name, operations.exact_return(problem, policy)) > 0.9999

    # The policy improvement theorem, at a discount near enough to 1.
    chosen = range(len(policy)), policy
    values = np.linalg.solve(np.eye(len(policy)) - 0.99999 * moves[chosen], rewards[chosen])
    np.testing.assert_allclose((rewards + 0.99999 * moves @ values).max(axis=1), values, rtol=1e-8)

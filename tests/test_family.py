"""Each part does what its paper claims. benchmarks/family.py has the tasks, and the slow ones."""

import family
import numpy as np
import pytest

pytestmark = pytest.mark.long


def test_double_removes_the_overestimate():
    plain, double = (family.overestimate(0, double) for double in (False, True))
    assert plain > 0.35
    assert abs(double) < plain / 2


def test_priorities_need_far_fewer_updates_on_the_blind_cliffwalk():
    uniform, prioritized = (
        family.cliffwalk_updates(0, each) for each in ("uniform", "prioritized")
    )
    assert prioritized <= uniform / 3


@pytest.mark.parametrize("distribution", ["categorical", "quantile", "implicit"])
def test_a_two_peaked_return_is_recovered(distribution):
    """A quarter of the 40 quantiles lie at -1. Those next to the jump may fall on either side."""
    quantiles = family.quantiles(0, distribution)
    np.testing.assert_allclose(quantiles[1:7], -1, atol=0.25)
    np.testing.assert_allclose(quantiles[13:39], 3, atol=0.25)


def test_bootstrapped_heads_cross_a_deep_sea_that_epsilon_greedy_does_not():
    assert family.deep_sea(0, "bootstrapped", size=14, episodes=700) == pytest.approx(0.99)
    assert family.deep_sea(0, "epsilon", size=14, episodes=700) <= 0


def test_only_a_recurrent_network_recalls_the_cue():
    assert family.recall(0, lstm=16) == 1
    assert family.recall(0, lstm=0) < 0.62

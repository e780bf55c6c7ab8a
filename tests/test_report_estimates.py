import numpy as np
import pytest
from ale_py import roms
from scipy import stats

from dqn_cli.envs.human_scores import human_normalised
from dqn_cli.envs.suites import SUITES
from dqn_cli.report import estimates
from dqn_cli.report.published import published_scores

# A row for each task. The expected values are rliable 1.2.0's, on the transposes of these.
X = np.array(
    [
        [0.12, 0.31, 0.05, 0.44, 0.27, 0.6, 0.18],
        [0.95, 0.7, 1.3, 0.82, 1.05, 0.4, 1.6],
        [2.4, 1.1, 5.6, 1.9, 3.0, 0.9, 2.2],
        [-0.05, 0.2, 0.0, 0.35, 0.1, 0.15, 0.5],
    ]
)
Y = np.array(
    [
        [0.1, 0.2, 0.31, 0.02, 0.15],
        [0.5, 0.9, 0.6, 1.2, 0.75],
        [1.1, 2.0, 0.8, 1.5, 2.6],
        [0.0, 0.3, 0.05, 0.1, -0.1],
    ]
)


@pytest.mark.parametrize(
    ("statistic", "tasks", "value", "interval"),
    [
        (estimates.interquartile_mean, [*X], 0.61357143, (0.500, 0.765)),
        (estimates.median, [*X], 0.62785714, (0.486, 0.779)),
        (estimates.mean, [*X], 0.96928571, (0.719, 1.277)),
        (estimates.probability_of_improvement, [*X, *Y], 0.67857143, (0.514, 0.825)),
    ],
)
def test_estimates_match_rliable(statistic, tasks, value, interval):
    ours = estimates.estimate(statistic, tasks)
    assert ours.value == pytest.approx(value, abs=1e-8)
    assert ours[1:] == pytest.approx(interval, abs=0.012)  # Both are Monte Carlo estimates.


def test_the_profile_matches_rliable():
    profile = estimates.profile(np.array([0, 0.5, 1, 2]), [*X])
    assert 28 * profile.value == pytest.approx([26, 14, 9, 4])
    assert 28 * profile.low == pytest.approx([24, 12, 6, 1], abs=1.01)  # To within one run of 28.
    assert 28 * profile.high == pytest.approx([28, 17, 12, 6], abs=1.01)


@pytest.mark.parametrize(("tasks", "runs"), [(1, 1), (2, 1), (3, 3), (5, 2), (26, 5)])
def test_the_iqm_of_equal_tasks_is_the_trimmed_mean(tasks, runs):
    scores = np.random.default_rng(0).normal(size=(tasks, runs))
    expected = stats.trim_mean(scores, 0.25, axis=None)
    assert estimates.interquartile_mean(*scores) == pytest.approx(expected)


def test_a_task_with_more_runs_weighs_no_more():
    assert estimates.interquartile_mean(np.zeros(2), np.ones(10)) == pytest.approx(0.5)


def test_atari5_raises_negative_scores_to_zero():
    games = [np.array([0.99]), *[np.array([-3.0])] * 4]
    assert estimates.atari5(*games) == pytest.approx((100**0.3820 - 1) / 100)


@pytest.mark.parametrize("agent", ["Rainbow", "IQN", "Dueling", "QR-DQN"])
def test_atari5_predicts_published_medians(agent):
    scores = {
        one.env: np.array([human_normalised(one.env, one.score)])
        for one in published_scores(SUITES["atari57"])
        if one.paper.agent == agent
    }
    predicted = estimates.atari5(*(scores[game] for game in SUITES["atari5"]))
    assert predicted == pytest.approx(estimates.median(*scores.values()), rel=0.15)


def test_the_suites_are_playable_games_with_human_scores():
    assert [len(set(games)) for games in SUITES.values()] == [5, 26, 57]
    games = set().union(*SUITES.values())
    assert games <= set(roms.get_all_rom_ids())
    assert all(human_normalised(game, 0) is not None for game in games)

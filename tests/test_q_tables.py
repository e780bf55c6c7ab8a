"""What eval and the report show of a policy over all its states."""

import csv
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import train_briefly

import dqn_cli
from dqn_cli.report.analysis import analyse


def test_eval_and_the_report_show_what_a_planner_has_learnt(dqn):
    train_briefly(dqn, "env=cliff_walking preset=value_iteration")
    result = dqn("eval checkpoint=run q_table=true q_csv=new/q.csv episodes=1 format=json").json
    assert result["exact_return"] == result["optimal_return"] == result["mean_return"] == -13
    header, *rows = csv.reader(Path("new/q.csv").read_text().splitlines())
    assert header == ["state", "up", "right", "down", "left", "best"]
    start = -(1 - 0.99**13) / (1 - 0.99)
    assert float(rows[36][1]) == result["q_table"]["q"][36][0] == pytest.approx(start, abs=1e-3)
    assert rows[36][-1] == "up" and rows[40] == ["40", *[""] * 5]  # Nobody stands on the cliff.
    text = dqn("eval checkpoint=run q_table=true episodes=1").out
    assert text.splitlines()[1 + 36].split()[:2] == ["36", f"{start:.3f}"]
    assert "Optimum       -13.000" in text

    noisy = dqn("eval checkpoint=run epsilon=0.2 max_steps=8 episodes=300 format=json").json
    assert noisy["optimal_return"] == -8
    assert abs(noisy["exact_return"] - noisy["mean_return"]) < 4 * noisy["std_return"] / 300**0.5

    (drawn,) = analyse([Path("run")], lambda *_: None).maps
    assert drawn.values[3, 0] == pytest.approx(start, abs=1e-3)
    assert np.isnan(drawn.values[3, 1:]).all() and not np.isnan(drawn.values[:3]).any()
    assert [drawn.names[a] for a in drawn.actions[2]] == [*["right"] * 11, "down"]
    assert "maps.png" in dqn("report run format=json").json["files"]


def test_a_network_has_a_q_table_with_its_states_and_masks(dqn):
    train_briefly(dqn, "env=taxi preset=fast network.hidden=[8] schedule.total_steps=64")
    table = dqn("eval checkpoint=run q_table=true episodes=1 format=json").json["q_table"]
    policy, taxi = dqn_cli.load("run"), gymnasium.make("Taxi-v4").unwrapped
    for state in 0, 123, 499:
        mask = taxi.action_mask(state)
        expected = np.where(mask, policy.q_values(state), np.nan)
        np.testing.assert_allclose(np.array(table["q"][state], float), expected, atol=1e-5)
        assert table["best"][state] == table["actions"][policy.act(state, mask)]


def test_a_plane_is_mapped_the_right_way_round_and_has_no_q_table(dqn):
    train_briefly(dqn, "env=mountain_car preset=linear schedule.total_steps=800")
    assert dqn("eval checkpoint=run episodes=1 format=json").json["optimal_return"] is None
    (drawn,), policy = analyse([Path("run")], lambda *_: None).maps, dqn_cli.load("run")
    state = [drawn.axes[0].points[30], drawn.axes[1].points[41]]
    assert drawn.values[41, 30] == pytest.approx(policy.q_values(state).max()) != 0
    for words, cause in {"q_table=true": "discrete states", "q_csv=q.txt": "CSV file"}.items():
        outcome = dqn(f"eval checkpoint=run {words}")
        assert outcome.status == 2 and cause in outcome.err


def test_a_report_imports_nothing_that_a_stranger_names(dqn, monkeypatch):
    Path("their_lake.py").write_text("from gymnasium.envs.toy_text import FrozenLakeEnv as Lake")
    train_briefly(dqn, "env=gym env.id=their_lake:Lake schedule.total_steps=400")
    assert analyse([Path("run")], lambda *_: None).maps
    del sys.modules["their_lake"]
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("someone_else").resolve()))
    outcome = dqn("report run format=json")
    assert "maps.png" not in outcome.json["files"] and "No map of run" in outcome.err
    assert "their_lake" not in sys.modules

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import events
from report_runs import write_events, write_run

from dqn_cli.records.curves import read_curves
from dqn_cli.report.analysis import analyse
from dqn_cli.report.discovery import find_runs
from dqn_cli.report.export import to_json

NUMBERS = itertools.count()
ENVS = ("CartPole-v1", "Acrobot-v1")


def add(settings=None, **run):
    return write_run(f"runs/{next(NUMBERS)}", settings, **run)


def report():
    return analyse(find_runs([Path("runs")]), lambda *_: None)


def methods():
    groups = report().groups
    return {g.method: sum(len(h.runs) for h in groups if h.method == g.method) for g in groups}


def finals():
    return {(r.group.method, str(r.measure)): r.scores.tolist() for r in report().results}


def test_the_reader_agrees_with_tensorboard():
    write_events(Path("log"), [(n, {"a/x": n / 7, "b": 1.0}) for n in range(1, 50)])
    ((tag, curve),) = read_curves(Path("log"), ("a/",)).items()
    expected = [(point.step, point.value) for point in events("log").Scalars(tag)]
    assert list(zip(curve.steps, curve.values, strict=True)) == expected


@pytest.mark.parametrize(("cut", "padding"), [(1, 0), (9, 0), (30, 0), (10, 64)])
def test_the_reader_joins_resumes_over_a_torn_record(monkeypatch, cut, padding):
    for start, steps in (1000, (1, 2, 3)), (5000, (3, 4)):
        monkeypatch.setattr("time.time", itertools.count(start).__next__)
        write_events(Path("log"), [(step, {"x": step}) for step in steps])
    first = min(Path("log").iterdir())
    first.write_bytes(first.read_bytes()[:-cut] + bytes(padding))
    curve = read_curves(Path("log"), ("x",))["x"]
    assert curve.values.tolist() == [1, 2, 3, 4]
    assert curve.elapsed_s.tolist() == [2, 3, 5, 6]  # Each file starts with two other events.


def test_settings_that_cannot_change_results_do_not_split_seeds():
    keys = [
        "checkpoint.keep",
        "log.every_steps",
        "env.workers",
        "eval.every_steps",
        "eval.episodes",
    ]
    for seed, key in enumerate(keys):
        add({key: 7}, seed=seed)
    assert methods() == {"preset=fast": 5}


def test_a_missing_key_means_off_except_among_an_environments_arguments():
    add(seed=0)
    add({"network.noisy": False}, seed=1)
    add({"network.noisy": True})
    assert methods() == {"network.noisy=false": 2, "network.noisy=true": 1}
    add({"env.kwargs.is_slippery": False}, seed=2)
    assert sorted(methods().values()) == [1, 1, 2]


def test_presets_line_up_across_environments_whatever_their_tuning():
    for tuning, env in enumerate(ENVS, 5):
        add({"preset": "fast", "agent.n_step": tuning, "agent.gamma": tuning / 10}, env=env)
        add({"preset": "rainbow", "agent.n_step": 3, "agent.gamma": 0.9}, env=env)
        add({"preset": "rainbow", "agent.n_step": 1, "agent.gamma": 0.9}, env=env)
    assert methods() == {
        "preset=fast": 2,
        "preset=rainbow agent.n_step=1": 2,
        "preset=rainbow agent.n_step=3": 2,
    }


def test_a_grid_is_labelled_by_its_causes_in_numeric_order():
    for env, steps, rate in itertools.product(ENVS, (10_000, 2000), (1e-3, 1e-5)):
        derived = {"schedule.warmup_steps": steps // len(env), "agent.average_steps": steps}
        add(derived | {"schedule.total_steps": steps, "optimizer.learning_rate": rate}, env=env)
    assert report().methods == [
        f"schedule.total_steps={steps} optimizer.learning_rate={rate}"
        for steps in (2000, 10_000)
        for rate in ("1e-05", "0.001")
    ]


def test_each_environments_default_is_one_baseline():
    for default, env in enumerate(ENVS, 5):
        add({"agent.n_step": default}, env=env)
        add({"agent.n_step": 1}, env=env)
    assert methods() == {"agent.n_step=1": 2, "agent.n_step=(per environment)": 2}


def test_only_finished_runs_of_distinct_seeds_count():
    add(seed=0, score=10)
    add(seed=0, score=10)
    add(seed=1, score=20)
    add(seed=2, score=1000, status="failed")
    add(seed=3, score=1000, status="interrupted")
    (result,) = report().results
    assert result.mean == (15, 10, 20)
    assert sorted(result.notes[0].removeprefix("left out: ").split(", ")) == [
        "1 failed",
        "1 same seed",
        "1 unfinished",
    ]


def test_groups_without_a_sound_mean_say_why():
    add({"preset": "a"}, status="failed", protocol=None)
    add({"preset": "b"}, status="running", steps=5)
    add({"preset": "c", "schedule.max_minutes": 1}, steps=5)
    add({"preset": "d"}, score=float("nan"))
    assert [result.notes for result in report().results] == [
        ["no score", "left out: 1 failed"],
        ["unfinished", "single seed"],
        ["single seed", "1 ended at the time budget"],
        ["no score"],
    ]


def test_measures_and_protocols_never_share_a_mean():
    add(seed=0, score=10, train_return=1)
    add(seed=1, score=20, train_return=2, protocol="greedy+flicker=0.5")
    add(seed=2, train_return=3, protocol=None)
    assert finals() == {
        ("preset=fast", "evaluation, greedy"): [10],
        ("preset=fast", "evaluation, greedy+flicker=0.5"): [20],
        ("preset=fast", "training"): [1, 2, 3],
    }


def test_the_final_score_is_the_last_checkpoints_over_the_most_episodes():
    run = add(score=10, steps=100)
    for name, steps, episodes, mean in ("a", 100, 30, 12), ("b", 100, 3, 99), ("c", 50, 90, 99):
        points = [(steps, {"eval/greedy/return": mean})] * episodes
        write_events(run / "eval" / name, [*points, (steps, {"eval/greedy/mean_return": mean})])
    assert finals() == {("preset=fast", "evaluation, greedy"): [12]}


def test_curves_follow_the_logged_clock_and_a_seed_that_has_ended_keeps_its_return():
    for seed, pace in enumerate((1, 2)):
        values = [(n, {"eval/greedy/mean_return": n, "time/wall_s": pace * n}) for n in (1, 2, 4)]
        add(seed=seed, steps=4, score=4, scalars=values)
    by_steps, by_time = (curve.band for curve in report().curves)
    assert by_steps.value.tolist() == by_steps.x.tolist() == [1, 2, 4]
    assert np.array(by_time).tolist() == [[2, 4, 8], [1.5, 3, 4], [1, 2, 4], [2, 4, 4]]


def test_seeds_that_share_no_time_still_have_a_curve():
    for seed, pace in enumerate((1, 10)):
        values = [(n, {"eval/greedy/mean_return": n, "time/wall_s": pace * n}) for n in (2, 4)]
        add(seed=seed, steps=4, score=4, scalars=values)
    by_time = report().curves[1].band
    assert (by_time.x.tolist(), by_time.value.tolist()) == ([20, 40], [3, 4])


def test_a_comparison_keeps_to_one_protocol_and_to_shared_games():
    for game in "pong", "breakout", "qbert":
        status = "failed" if game == "qbert" else "finished"
        add({"preset": "a"}, env=game, protocol="noop_30min")
        add({"preset": "b"}, env=game, protocol="noop_30min", status=status)
        add({"preset": "c"}, env=game, protocol="noop_5min")
    add({"preset": "d"}, env="pong", protocol="noop_30min")
    long, short = report().comparisons
    assert (long.envs, long.left_out) == (["breakout", "pong"], ["qbert", "preset=d"])
    assert [one.method for one in long.aggregates] == ["preset=a", "preset=b"]
    assert [one.method for one in short.aggregates] == ["preset=c"]
    assert {paper.protocol for paper in short.published} == {"noop_5min"}
    # A score of 1, against random and human scores of 1.7 and 30.5, and of -20.7 and 14.6.
    expected = (-0.7 / 28.8 + 21.7 / 35.3) / 2
    assert long.aggregates[0].metrics["mean"] == (pytest.approx(expected), None, None)


def test_other_environments_are_compared_by_rank_alone():
    for env, double, seed in itertools.product(ENVS, (False, True), range(2)):
        add({"agent.double": double}, env=env, seed=seed, score=seed + double)
    (comparison,) = report().comparisons
    ((method, _, probability),) = comparison.improvements
    assert not comparison.aggregates
    assert (method, probability.value) == ("agent.double=true", 3.5 / 4)


def typed(settings):
    return settings | {"overrides": list(settings)}


@pytest.mark.parametrize("other", [typed({"agent.double": False}), {"agent.double": False}])
def test_a_typed_value_is_never_taken_for_tuning(other):
    add(typed({"agent.double": True}), env=ENVS[0])
    add(other, env=ENVS[1])
    assert methods() == {"agent.double=false": 1, "agent.double=true": 1}


def test_only_defaults_are_pooled_into_a_baseline():
    for default, env in enumerate(ENVS, 5):
        add({"agent.n_step": default}, env=env)
        add(typed({"agent.n_step": default - 4}), env=env)
    assert methods() == {
        "agent.n_step=1": 1,
        "agent.n_step=2": 1,
        "agent.n_step=(per environment)": 2,
    }


def test_a_dataset_for_each_environment_is_one_method():
    for env in ENVS:
        add(env=env)
        add(typed({"demos": [f"recordings/{env}"]}), env=env)
    assert methods() == {"demos=(per environment)": 2, "demos=[]": 2}


def test_old_and_new_runs_of_one_setting_are_one_method(dqn):
    shutil.copytree(Path(__file__).parent / "fixtures/v1_resumable", "runs/old")
    new = dqn("train config=runs/old/config.yaml seed=77 dry_run=true")
    (add() / "config.yaml").write_text(new.out)
    assert list(methods().values()) == [2]


@pytest.mark.parametrize("mark", [typed, dict])
def test_a_label_names_the_switch_and_not_the_keys_that_a_run_lacks(mark):
    add()
    add({"agent.munchausen_tau": 0.03} | mark({"agent.munchausen": True}))
    assert methods() == {"agent.munchausen=false": 1, "agent.munchausen=true": 1}


def test_a_users_agent_is_labelled_by_its_name_and_its_own_keys():
    add()
    for omega in 0, 5:
        add(typed({"agent.name": "mine:Mellow", "agent.omega": omega}), code=["a"])
    assert report().methods == [
        "agent.name=dqn",
        "agent.name=mine:Mellow agent.omega=0",
        "agent.name=mine:Mellow agent.omega=5",
    ]


def test_a_users_metric_is_averaged_over_seeds_and_ours_are_left_out():
    for seed in 0, 2:
        values = [(n, {"learn/gap": n + seed, "learn/loss": 9}) for n in (10, 20)]
        add(seed=seed, protocol=None, scalars=values)
    (curve,) = report().curves
    assert (curve.measure.kind, curve.axis, curve.seeds) == ("learn/gap", "steps", 2)
    assert np.array(curve.band).tolist() == [[10, 20], [11, 21], [10, 20], [12, 22]]


@pytest.mark.parametrize("source", ["overrides", "definition", "names"])
def test_a_label_shows_every_searched_key(source):
    keys, points = ["agent.gamma", "optimizer.learning_rate"], [(0.9, 0.01), (0.95, 0.001)]
    Path("runs/.sweep").mkdir(parents=True)
    if source == "definition":
        Path("runs/.sweep/search").write_text(json.dumps([dict.fromkeys(keys), []]))
    for number, point in enumerate(points):
        settings = dict(zip(keys, point, strict=True))
        name = ",".join(f"{k}={v}" for k, v in settings.items()) if source == "names" else number
        write_run(f"runs/{name}", typed(settings) if source == "overrides" else settings)
    assert report().methods == [f"{keys[0]}={gamma} {keys[1]}={rate}" for gamma, rate in points]


def test_runs_of_different_code_are_not_one_method():
    for seed, (code, score) in enumerate([(["a"], 1), (["a"], 3), (["b"], 100), (["a", "b"], 7)]):
        add(env="mine:Maze-v0", seed=seed, code=code, score=score)
    add(env="mine:Maze-v0", seed=4, score=9)
    assert {method: scores for (method, _), scores in finals().items()} == {
        "preset=fast code=a": [1, 3],
        "preset=fast code=b": [100],
        "preset=fast code=a+b": [7],
        "preset=fast code=(not recorded)": [9],
    }


def test_code_that_the_settings_explain_is_not_labelled():
    for env in "a:A-v0", "b:B-v0":
        add(env=env, code=[env])
        add(typed({"network.module": "nets:Wide"}), env=env, code=[f"{env} with nets"])
        add(env=env, seed=1, status="failed", steps=0)
    assert methods() == {"network.module=nets:Wide": 2, "preset=fast": 4}


@pytest.mark.timeout(60)
def test_a_config_that_aliases_itself_is_skipped():
    add()
    (add(seed=1) / "config.yaml").write_text("seed: 1\nenv: &env {id: x, again: *env}")
    (problem,) = report().unreadable
    assert "inside itself" in problem


def test_episodes_count_whether_or_not_they_share_a_step():
    run = add(score=10, steps=100)
    count = (100, {"eval/greedy/mean_return": 12, "eval/greedy/episodes": 30})
    write_events(
        run / "eval/a", [count, *((100 + k, {"eval/greedy/return": 1}) for k in range(30))]
    )
    old = [(100, {"eval/greedy/return": 1})] * 20 + [(100, {"eval/greedy/mean_return": 99})]
    write_events(run / "eval/b", old)
    assert finals() == {("preset=fast", "evaluation, greedy"): [12]}


def test_a_curve_of_one_point_is_kept():
    for seed in range(2):
        add(seed=seed, steps=4, score=seed)
    add(seed=2, steps=4, score=9, scalars=[(2, {"eval/greedy/mean_return": 5})])
    by_steps = [(c.seeds, np.array(c.band).tolist()) for c in report().curves[:2] if c.seeds == 2]
    assert by_steps == [(2, [[4], [0.5], [0], [1]])]
    assert report().curves[0].band.value.tolist() == [5, 9]


def test_a_game_with_one_seed_leaves_the_interval_and_a_note():
    for preset, bonus in ("a", 0), ("b", 10):
        settings = {"preset": preset, "schedule.max_minutes": 1}
        add(settings, env="pong", score=14.6, protocol="noop_30min", steps=5)
        for seed, score in enumerate([1.7, 30.5]):  # Random play's score, and the human's.
            add(settings, env="breakout", seed=seed, score=score + bonus, protocol="noop_30min")
    (comparison,) = to_json(report())["comparisons"]
    mean = next(one for one in comparison["aggregates"] if one["metric"] == "mean")
    assert [mean["value"], mean["low"], mean["high"]] == pytest.approx([0.75, 0.5, 1])
    single = "single seed on pong, which narrows the interval"
    assert mean["notes"] == [single, "1 ended at the time budget"]
    (improvement,) = comparison["improvements"]
    assert (improvement["low"], improvement["high"]) == (0.25, 0.75)
    assert improvement["notes"] == [single, "2 ended at the time budget"]

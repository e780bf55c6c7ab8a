"""Sweeps whose jobs really train, each in its own process."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest
from sweep_helpers import GATED, assert_same_weights, at_the_gate, start_sweep, wait_for

from dqn_cli.records.run_folder import read_summary
from dqn_cli.sweeps.survey import Survey

FRAGILE = """
import os, gymnasium

class Fragile(gymnasium.Wrapper):
    def reset(self, **kwargs):
        print("cores", len(os.sched_getaffinity(0)))
        if self.spec.max_episode_steps == 99 and os.path.exists("sweep"):  # The checks are over.
            os.kill(os.getpid(), 9)
        return super().reset(**kwargs)
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(autouse=True)
def compile_once(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "jax"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


@pytest.mark.long
def test_a_sweep_that_is_interrupted_and_then_killed_ends_as_a_single_run_does(dqn, monkeypatch):
    command, job = f"{GATED} out=a,b format=json", Path("a,b/seed=0")
    Path("slow").touch()
    sweep = start_sweep(f"{command} seed=0,1 parallel=1")
    wait_for(at_the_gate, sweep)
    os.killpg(sweep.pid, signal.SIGINT)
    result = json.loads(sweep.communicate()[0])
    assert (sweep.returncode, result["status"]) == (130, "interrupted")
    assert [each["status"] for each in result["jobs"]] == ["interrupted", "waiting"]
    first = read_summary(job)["checkpoint_steps"]

    sweep = start_sweep(command)
    wait_for(lambda: len(at_the_gate()) == 2, sweep)
    children = psutil.Process(sweep.pid).children(recursive=True)
    sweep.kill()
    sweep.communicate()
    wait_for(lambda: all(map(is_gone, children)))
    assert read_summary(job)["status"] == "interrupted"
    assert first <= read_summary(job)["checkpoint_steps"] < 600

    Path("slow").unlink()
    monkeypatch.setattr("dqn_cli.cli.sweep.survey", lambda *_, **__: Survey(1, 1, []))  # Saves 3 s.
    summary = dqn(f"train -m {command}").json["jobs"][0]["summary"]
    assert summary["eval"]["steps"] == summary["steps"] == 600
    assert dqn(f"train {GATED} out=alone").status == 0
    assert_same_weights(job, "alone")
    assert dqn(f"train -m {command}").json["jobs"][0]["skipped"]


def test_failed_jobs_are_shown_and_do_not_stop_the_others(dqn):
    Path("fragile.py").write_text(FRAGILE)  # Jobs must find a module in the current folder.
    words = "env.wrappers=[fragile.Fragile] env.kwargs.max_episode_steps=99,100 parallel=2"
    outcome = dqn(f"train -m {GATED} {words} out=sweep")
    rows = [line.split()[:2] for line in outcome.out.splitlines()[1:3]]
    assert outcome.status == 1 and [status for _, status in rows] == ["failed", "finished"]
    assert "signal 9" in read_summary(Path("sweep", rows[0][0]))["error"]
    log = Path("sweep/logs", f"{rows[1][0]}.log").read_text()
    assert f"cores {-(-len(os.sched_getaffinity(0)) // 2)}" in log

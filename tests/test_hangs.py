"""An environment that never returns from a call."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import TESTS, assert_same_weights, config, stop_after, summary, wait_until
from moody_envs import MOODY, Moody, hang_at

from dqn_cli.cli import sweep_job
from dqn_cli.envs import hosts
from dqn_cli.sweeps.jobs import OWN, Job
from dqn_cli.training import watchdog

TRAIN = f"train {MOODY} checkpoint.every_steps=0"
PLACE = r" \(.*moody_envs.py, line \d+\)"


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    for name in ("STOP_PATIENCE_S", "TIME_UP_PATIENCE_S"):
        monkeypatch.setattr(watchdog, name, 0.2)
    monkeypatch.setattr(hosts, "CLOSE_TIMEOUT_S", 0.01)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return tmp_path_factory.mktemp("unbroken") / "run"


@pytest.fixture
def assert_resumes_exactly(dqn, unbroken):
    def check():
        if not unbroken.exists():
            dqn(TRAIN, f"out={unbroken}")
        assert dqn("train resume=run env.workers=0").status == 0
        assert_same_weights("run", unbroken)

    return check


@pytest.mark.parametrize(
    ("method", "call", "workers", "number", "steps"),
    [
        ("step", 60, 0, signal.SIGTERM, 118),
        ("step", 60, 1, signal.SIGINT, 118),
        ("reset", 11, 0, signal.SIGUSR1, 98),
    ],
)
def test_a_signal_saves_a_run_that_hangs(
    dqn, assert_resumes_exactly, method, call, workers, number, steps
):
    hang_at(method, call, number)
    status, _, err = dqn(f"{TRAIN} env.workers={workers} out=run")
    saved = summary("run")
    assert (status, saved["checkpoint_steps"]) == (128 + number, steps)
    assert re.search(rf"hung in {method}\(\){'' if workers else PLACE}\.", saved["error"])
    assert (saved["status"], saved["error"] in err) == ("interrupted", True)
    assert_resumes_exactly()


def test_a_hang_at_the_start_in_a_restore_or_in_close_loses_nothing(
    dqn, assert_resumes_exactly, monkeypatch
):
    hang_at("reset", 1)
    status, _, err = dqn(f"{TRAIN} out=run")
    assert (status, "hung in reset()" in err) == (143, True)
    stop_after(monkeypatch, 86)
    dqn("train resume=run")
    for method, call, steps in (("step", 2, 86), ("close", 1, 200)):
        hang_at(method, call)
        status, _, err = dqn("train resume=run")
        assert (status, f"hung in {method}()" in err, summary("run")["steps"]) == (143, True, steps)
    assert_resumes_exactly()


def test_each_copy_has_its_own_time_to_close(dqn, monkeypatch):
    closed = []

    def close_slowly(self):
        if self.calls["step"] > 9:
            if not closed:
                signal.raise_signal(signal.SIGTERM)
            time.sleep(0.3)
            closed.append(self)

    monkeypatch.setattr(watchdog, "STOP_PATIENCE_S", 0.9)
    monkeypatch.setattr(Moody, "close", close_slowly)
    assert "hung" not in dqn(f"{TRAIN} env.num_envs=5 out=run").err
    assert len(closed) == 5


def test_an_evaluation_that_hangs_is_made_after_the_resume(dqn):
    hang_at("step", 120)  # A training environment makes 100 steps, and this one 5 an episode.
    status, _, err = dqn(f"{TRAIN} eval.episodes=400 out=run")
    assert (status, "hung in step()" in err, summary("run")["checkpoint_steps"]) == (143, True, 200)
    assert dqn("train resume=run eval.episodes=2 format=json").json["eval"]["steps"] == 200


def test_a_hang_ends_the_run_once_its_time_is_up(dqn, monkeypatch):
    started, step = time.perf_counter, Moody.step

    def step_an_hour_later(self, action):
        if self.calls["step"] == 59:
            monkeypatch.setattr(time, "perf_counter", lambda: started() + 3600)
        return step(self, action)

    monkeypatch.setattr(Moody, "step", step_an_hour_later)
    hang_at("step", 60, number=0)
    status, out, err = dqn(f"{TRAIN} schedule.max_minutes=30 out=run")
    assert (status, "hung in step()" in err, "resume=run" in out) == (1, True, True)
    assert (summary("run")["status"], summary("run")["checkpoint_steps"]) == ("failed", 118)


def test_a_sweep_stops_a_job_that_hangs(monkeypatch):
    monkeypatch.setattr(sweep_job, "reuse_freed_memory", lambda: None)
    monkeypatch.setattr("moody_envs.hang", lambda *_: (Path("stop").touch(), time.sleep(30)))
    Path(OWN).mkdir()
    job = Job(Path("run"), {}, config(MOODY))
    hang_at("step", 60)
    assert sweep_job.run_job(job, Path("stop").exists)
    assert (job.posted().checkpoint_steps, "hung in step()" in job.posted().error) == (118, True)


def test_native_code_that_never_returns_is_left_behind(assert_resumes_exactly):
    hang_at("step", 60, how="native")
    code = (
        f"import sys; sys.path.append({str(TESTS)!r}); from dqn_cli.training import watchdog;"
        "watchdog.STOP_PATIENCE_S = watchdog.UNWIND_S = 0.2;"
        "import jax; jax.config.update('jax_disable_most_optimizations', True);"
        "from dqn_cli.cli.main import main; main()"
    )
    command = [sys.executable, "-c", code, *TRAIN.split(), "out=run", "format=json"]
    train = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(Path("hanging").exists, train)
    time.sleep(0.1)
    train.terminate()
    out, err = train.communicate(timeout=30)
    assert (train.returncode, json.loads(out)["checkpoint_steps"]) == (143, 118)
    assert re.search(rf"hung in step\(\){PLACE}", err)
    assert_resumes_exactly()

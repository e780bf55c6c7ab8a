"""What can go wrong while a run trains, through the installed command."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import (
    LOOP,
    TINY,
    assert_same_weights,
    events,
    start_dqn,
    summary,
    wait_until,
    weights,
)

from dqn_cli.records.checkpoint import list_checkpoints
from dqn_cli.training.device import cgroup_limits

FAULTY = "train env=toy_envs:Faulty-v0 network.hidden=[8] schedule.total_steps=600"
KILLS = int(os.environ.get("DQN_KILLS", "3"))  # `make crash-test` asks for many more.


def processes_here():
    """Every process that a test starts runs in the test's own folder."""
    return [
        process
        for process in psutil.process_iter(["cwd", "status"])
        if process.info["cwd"] == os.getcwd()
        and process.pid != os.getpid()
        and process.info["status"] != psutil.STATUS_ZOMBIE
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env.kwargs.fault=raise", "OSError: the simulator went away"),
        ("env.kwargs.fault=reward", "a reward that is NaN"),
        ("env.kwargs.fault=observation env.workers=1", "an observation holds NaN"),
        ("env.kwargs.fault=die env.workers=2", "died with SIGKILL"),
    ],
)
def test_a_failing_environment_is_named_and_no_step_is_lost(dqn, text, message):
    status, _, err = dqn(f"{FAULTY} {text} out=run")
    assert (status, message in err, "Traceback" in err, processes_here()) == (1, True, False, [])
    failed = summary("run")
    assert (failed["status"], message in failed["error"]) == ("failed", True)
    assert failed["checkpoint_steps"] == 39 * 8
    if "die" in text:
        Path("mended").touch()
        assert dqn("train resume=run env.workers=0").status == 0
        dqn(f"{FAULTY} env.kwargs.fault=die out=whole")
        assert_same_weights("run", "whole")


def test_a_loss_that_diverges_stops_the_run_and_keeps_the_last_sound_checkpoint(dqn):
    text = "optimizer.learning_rate=1e30 agent.loss=squared schedule.warmup_steps=200"
    status, _, err = dqn(f"train {LOOP} {text} schedule.total_steps=400 out=run")
    assert (status, "holds NaN or infinity" in err) == (1, True)
    assert summary("run")["checkpoint_steps"] == 200
    assert all(np.isfinite(array).all() for array in weights("run").values())


def test_a_full_disk_is_named_and_the_run_resumes_afterwards(dqn):
    text = f"train {TINY} schedule.total_steps=4000 log.every_steps=1e6"
    train = start_dqn(f"{text} out=run")
    resource.prlimit(train.pid, resource.RLIMIT_FSIZE, (30_000, 30_000))
    _, err = train.communicate()
    assert (train.returncode, "File too large" in err, "Traceback" in err) == (1, True, False)
    assert 0 < summary("run")["checkpoint_steps"] < 4000
    assert not list(Path("run").rglob("*.partial"))
    assert dqn("train resume=run").status == dqn(f"{text} out=whole").status == 0
    assert_same_weights("run", "whole")


def test_an_actor_that_diverges_is_not_blamed_on_the_environment(dqn):
    text = "env=pendulum optimizer.learning_rate=1e12 schedule.total_steps=400 log.every_steps=1e6"
    status, _, err = dqn(f"train {text} checkpoint.every_steps=0")
    assert (status, "Lower optimizer.learning_rate" in err) == (1, True)


def test_a_run_outlives_the_reader_of_its_log():
    train = start_dqn(f"train {TINY} out=run")
    train.stderr.close()
    assert (train.wait(), summary("run")["status"]) == (0, "finished")


def test_an_unwritable_folder_is_refused(dqn):
    Path("file").touch()
    status, _, err = dqn(f"train {TINY} out=file/run")
    assert (status, "Cannot write to file" in err) == (2, True)


def test_a_live_run_keeps_others_out_and_its_workers_die_with_it(dqn):
    train = start_dqn(f"train {LOOP} schedule.total_steps=1e9 env.workers=2 out=run")
    wait_until(Path("run/summary.json").exists, train)
    for words in ("resume=run", f"{TINY} out=run"):
        status, _, err = dqn(f"train {words}")
        assert (status, "already in use" in err) == (2, True)
    workers = psutil.Process(train.pid).children()
    train.kill()
    train.communicate()  # This returns only once the workers have closed its pipes.
    assert len(workers) == 2
    psutil.wait_procs(workers, timeout=5)
    assert processes_here() == []


def test_a_signal_does_not_wait_for_a_long_burst_of_updates(dqn):
    text = "schedule.steps_per_update=0.001 schedule.steps_per_round=1e4 schedule.warmup_steps=0"
    train = start_dqn(
        f"train {LOOP} schedule.total_steps=1e6 {text} checkpoint.every_steps=9992 out=run"
    )
    wait_until(lambda: list_checkpoints(Path("run")), train)
    time.sleep(1)
    train.send_signal(signal.SIGUSR1)
    train.communicate()
    assert train.returncode == 128 + signal.SIGUSR1
    assert 0 < summary("run")["updates"] < 10_000_000


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("0::/", "memory.max"),
        ("5:cpu:/x\n4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, membership, file):
    files = {"proc/self/cgroup": membership, "sys/fs/cgroup/slurm/memory.max": "max"}
    for name, text in (files | {f"sys/fs/cgroup/{file}": "123\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_limits(tmp_path)) == [123]


@pytest.mark.usefixtures("optimised")
def test_a_run_killed_at_random_moments_ends_with_the_unbroken_runs_weights(dqn):
    """Its frames go to disk in blocks, and many of the kills land in a save."""
    text = (
        "train env=breakout env.sticky=0.25 env.num_envs=4 replay=prioritized network.hidden=[8] "
        "network.convolutions=[[2,12,12]] replay.capacity=10_000 replay.batch_size=4 "
        f"schedule.total_steps={3000 + 250 * KILLS} checkpoint.every_steps=100 log.every_steps=40"
    )
    assert dqn(f"{text} checkpoint.every_steps=0 out=whole").status == 0
    moments, run = random.Random(0), Path("run")
    for kill in range(KILLS):
        train = start_dqn("train resume=run" if kill else f"{text} out=run")
        goal = 2400 + 200 * kill + moments.randrange(200)
        starts = set(run.glob("events.*"))

        def is_time(starts=starts, goal=goal):
            started = set(run.glob("events.*")) - starts and (run / "summary.json").exists()
            return started and summary(run)["steps"] >= goal

        wait_until(is_time, train)
        if moments.random() < 0.5:  # Aim for the middle of a write.
            while not any(run.glob("*/.*.partial")) and train.poll() is None:
                pass
        else:
            time.sleep(moments.uniform(0, 0.05))
        train.kill()
        train.communicate()
        assert train.returncode == -signal.SIGKILL
        assert weights(run)
    assert dqn("train resume=run").status == 0
    assert_same_weights(run, "whole")
    ours, theirs = (events(each).Scalars("train/return") for each in (run, "whole"))
    assert [(e.step, e.value) for e in ours] == [(e.step, e.value) for e in theirs]
    assert np.diff([event.step for event in events(run).Scalars("learn/loss")]).min() > 0
    assert not list(run.rglob("*.partial"))

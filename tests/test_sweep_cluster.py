"""Sweeps on a real Slurm, which `make test-slurm` starts. They take about four minutes."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from sweep_helpers import GATED, assert_same_weights, at_the_gate, start_sweep, wait_for

import dqn_cli
from dqn_cli.records.run_folder import read_summary

pytestmark = pytest.mark.skipif("DQN_TEST_SLURM" not in os.environ, reason="needs make test-slurm")

SLURM = f"{GATED} hydra/launcher=submitit_slurm hydra.launcher.partition=main format=json out=sweep"


def queue():
    return subprocess.check_output(["squeue", "--noheader", "--array"], text=True).splitlines()


def finish(sweep):
    out, err = sweep.communicate(timeout=300)
    assert sweep.returncode == 0, out + err
    return json.loads(out)["jobs"]


def assert_unbroken(job, resumes):
    assert [each["exact"] for each in job["summary"]["resumes"]] == [True] * resumes
    assert 0 < job["summary"]["resumes"][0]["steps"] < 600
    assert_same_weights(job["out"], dqn_cli.train(*GATED.split())["out"])


def test_a_job_that_times_out_is_requeued_and_ends_as_an_unbroken_one():
    Path("slow").touch()
    # Slurm looks at the clock every 30 s, and so warns this job 30 to 60 s after its start.
    sweep = start_sweep(f"{SLURM} hydra.launcher.timeout_min=2 hydra.launcher.signal_delay_s=60")
    wait_for(at_the_gate, sweep)
    wait_for(lambda: read_summary(Path("sweep/seed=0"))["status"] == "interrupted", sweep)
    Path("slow").unlink()
    assert_unbroken(finish(sweep)[0], resumes=1)


def test_jobs_outlast_pre_emption_a_lost_terminal_and_ctrl_c():
    Path("slow").touch()
    command = f"{SLURM} seed=0,1"
    sweep = start_sweep(command)
    wait_for(lambda: len(at_the_gate()) == 2, sweep)
    urgent = ["sbatch", "--partition=urgent", "--cpus-per-task=2", "--wrap=true"]
    subprocess.run(urgent, check=True)
    wait_for(lambda: len(at_the_gate()) == 4, sweep)

    sweep.send_signal(signal.SIGHUP)
    sweep.communicate()
    sweep = start_sweep(command)
    while "Started" not in sweep.stderr.readline():
        assert sweep.poll() is None
    assert len(queue()) == 2

    sweep.send_signal(signal.SIGINT)
    out, _ = sweep.communicate(timeout=300)
    assert sweep.returncode == 130 and not queue()
    assert [job["summary"]["status"] for job in json.loads(out)["jobs"]] == ["interrupted"] * 2

    Path("slow").unlink()
    assert_unbroken(finish(start_sweep(command))[0], resumes=2)


def test_a_partition_that_does_not_exist_is_a_usage_error():
    sweep = start_sweep(f"{SLURM} hydra.launcher.partition=nowhere")
    out, err = sweep.communicate(timeout=300)
    assert (sweep.returncode, out) == (2, "") and "Slurm refused" in err
    assert "invalid partition" in err.lower()

"""`dqn_cli.train`."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sweep_helpers import GATE_STEP, GATED

import dqn_cli
from dqn_cli.records.run_folder import read_summary


def test_ctrl_c_saves_and_a_thread_can_resume(capfd):
    Path("signal").write_text("SIGINT")
    with pytest.raises(KeyboardInterrupt):
        dqn_cli.train(*GATED.split(), "out=run")
    summary = read_summary(Path("run"))
    assert (summary["status"], summary["checkpoint_steps"]) == ("interrupted", GATE_STEP)
    Path("signal").unlink()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(dqn_cli.train, "resume=run").result()
    assert (result["out"], result["status"], result["steps"]) == ("run", "finished", 600)
    assert dqn_cli.train("resume=run")["steps"] == 600
    assert capfd.readouterr().out == ""


def test_a_module_in_the_current_folder_is_found(monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    entry_point = "gymnasium.envs.classic_control:CartPoleEnv"
    Path("nearby.py").write_text(f"import gymnasium; gymnasium.register('N-v0', {entry_point!r})")
    assert dqn_cli.train("env=nearby:N-v0", "dry_run=true")["config"]["env"]["id"] == "nearby:N-v0"


def test_mistakes_raise():
    with pytest.raises(ValueError, match="Call it in a loop"):
        dqn_cli.train("env=cartpole", "seed=0,1")
    with pytest.raises(TypeError, match="env=cartpole"):
        dqn_cli.train(["env=cartpole"])

"""What 0.4.0 left on disk still works. It made the runs in fixtures/v0.4.0, and their values."""

import json
import shutil
from pathlib import Path

import numpy as np
import platformdirs
import pytest
import yaml
from helpers import TESTS, config, weights

import dqn_cli
from dqn_cli.errors import UsageError
from dqn_cli.records import trust
from dqn_cli.records.migrations import upgrade_config
from dqn_cli.records.run_folder import config_text, read_config
from dqn_cli.settings import lookup, updated
from dqn_cli.training.resumable import identity
from dqn_cli.training.settings import TrainConfig

RUNS = TESTS / "fixtures" / "v0.4.0"


def stored(name):
    return yaml.safe_load((RUNS / name / "config.yaml").read_text())


@pytest.mark.parametrize(
    "name", ["bootstrapped", "pqn", "td3", "value_iteration", "demonstrations"]
)
def test_an_old_run_opens_and_resumes_as_it_did(dqn, name):
    shutil.copytree(RUNS / name, "run")
    expected, policy = json.loads(Path("run/expected.json").read_text()), dqn_cli.load("run")
    answer = policy.act if name == "td3" else policy.q_values
    outputs = [answer(np.array(each)) for each in expected["observations"]]
    np.testing.assert_allclose(outputs, expected["outputs"], rtol=1e-5, atol=1e-5)

    assert dqn("train resume=run schedule.total_steps=240 format=json").json["steps"] == 240
    ours = weights("run")
    assert ours.keys() == expected["weights_at_240"].keys()
    for key, theirs in expected["weights_at_240"].items():
        np.testing.assert_allclose(ours[key], theirs, rtol=1e-5, atol=1e-5, err_msg=key)


@pytest.mark.parametrize("name", ["bootstrapped", "pqn", "td3", "value_iteration"])
def test_an_old_config_file_repeats_its_run(name):
    shutil.copy(RUNS / name / "config.yaml", ".")
    repeated = config("config=config.yaml").to_json()
    assert repeated == read_config(RUNS / name) | {"overrides": []}


def test_an_old_config_file_gains_no_newer_part():
    data = stored("bootstrapped")
    data["env"] |= {"id": "pong", "atari": {}}
    del data["demos"]
    for key in ("munchausen", "munchausen_online", "average_steps", "n_step_anneal_steps"):
        del data["agent"][key]
    Path("config.yaml").write_text(config_text(data))
    keys = ("agent.munchausen", "agent.average_steps", "agent.n_step_anneal_steps")
    assert all(map(config("env=pong").get, keys))
    assert [*map(config("config=config.yaml").get, keys)] == [False, 0, 0]


def test_a_file_with_many_sections_is_not_taken_for_an_old_run():
    words = "env.num_envs=2 agent.gamma=0.5 schedule.total_steps=9000 checkpoint.keep=3 "
    words += "eval.every_steps=0 log.every_steps=7"
    pairs = (word.split("=") for word in words.split())
    Path("mine.yaml").write_text(config_text(updated({}, {k: json.loads(v) for k, v in pairs})))
    assert config("env=pong config=mine.yaml") == config(f"env=pong {words}")


def test_the_old_name_of_the_agents_key_still_works():
    assert config("env=cartpole agent.learner=rollout") == config("env=cartpole agent=pqn")


@pytest.mark.parametrize(
    ("network", "name"),
    [
        ({}, "3d9da54d1073aa473c98abb146569a2f83e4ca238a27d97a916c83521504cb7a"),
        (
            {"network.module": "nets:Small", "network.kwargs": {"width": 3}},
            "095d14a21a6221f39ca770b06abc8fd1de9d31dc27075214795ee81ba6d80078",
        ),
    ],
)
def test_an_old_mark_of_trust_is_found(monkeypatch, network, name):
    monkeypatch.setattr(trust, "set_home", lambda *_: None)
    old = yaml.safe_load((TESTS / "fixtures/v1_resumable/config.yaml").read_text())
    upgraded = upgrade_config(updated(old, {"env.id": "toy_envs:Loop-v0"} | network))
    with pytest.raises(UsageError, match="trust=true"):
        trust.require(upgraded, Path("run"), trusted=False)
    mark = platformdirs.user_state_path("dqn") / "trusted" / name
    mark.parent.mkdir(parents=True)
    mark.write_text(json.dumps(str(Path.cwd())) + "\n")
    trust.require(upgraded, Path("run"), trusted=False)


@pytest.mark.parametrize("name", ["pong", "drqn", "pqn", "cartpole"])
@pytest.mark.parametrize("version", ["v2", "v3"])
def test_an_upgraded_config_has_every_key_of_its_parts(version, name):
    """A missing key would forbid a resume, and take today's default in `config=`."""
    Path("run").mkdir()
    shutil.copy(TESTS / f"fixtures/configs/{version}/{name}.yaml", "run/config.yaml")
    upgraded = read_config(Path("run"))
    assert config("resume=run").to_json() == config("config=run").to_json() == upgraded
    assert identity(config("resume=run")) == identity(TrainConfig.from_json(upgraded))
    assert not lookup(upgraded, "agent.shift_pixels")
    assert lookup(upgraded, "network.motion_gain", 1) == 1


def old_pong(version):
    return yaml.safe_load((TESTS / f"fixtures/configs/{version}/pong.yaml").read_text())


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_an_old_run_with_a_class_of_the_users_stays_trusted(monkeypatch, version):
    monkeypatch.setattr(trust, "set_home", lambda *_: None)
    old = updated(old_pong(version), {"agent.name": "mine:Mine"})
    trust.remember(old)
    trust.require(upgrade_config(old), Path("run"), trusted=False)
    altered = updated(upgrade_config(old), {"agent.shift_pixels": "other:Code"})
    with pytest.raises(UsageError, match="trust=true"):
        trust.require(altered, Path("run"), trusted=False)


def test_a_users_torso_with_a_padding_is_not_taken_for_ours():
    old = updated(old_pong("v2"), {"network.torso": "mine:Padded"})
    del old["network"]["convolutions"]
    assert "motion_gain" not in upgrade_config(old)["network"]

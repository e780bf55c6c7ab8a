"""What a user of Hydra expects: experiments, a config folder, --cfg job and tab completion."""

import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from helpers import TINY, config

from dqn_cli.cli.completion import complete
from dqn_cli.experiments.sweep_requests import sweep_request
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.experiments.train_keys import with_flags_as_keys
from dqn_cli.records.run_folder import write_config
from dqn_cli.sweeps.grid import Grid

GLOBAL = "# @package _global_\n"
FILES = {
    "experiment/base": GLOBAL + "defaults: [override /preset: rainbow, override /env: cartpole]\n"
    "agent: {gamma: 0.9, n_step: 2}",
    "experiment/longer": GLOBAL + "defaults: [base, override /network: mlp]\nagent: {n_step: 4}",
    "experiment/game": GLOBAL + "defaults: [override /env: breakout, override /agent: pqn]",
    "experiment/headless": "defaults: [override /env: cartpole]",
    "experiment/misspelt": "sed: 1",
    "experiment/by_id": GLOBAL + "defaults: [override /env: Blackjack-v1]\nseed: 3",
    "experiment/plain": "env: acrobot\npreset: double\noptimizer: sgd",
    "experiment/own": GLOBAL + "defaults: [override /env: pole, override /preset: mine, "
    "override /network: thin]",
    "experiment/placed": GLOBAL + "defaults: [base]\n"
    "hydra: {run: {dir: 'runs/${now:%Y}/${seed}'}, sweep: {dir: 'sweeps/${now:%Y}'}}",
    "experiment/typo": GLOBAL + "defaults: [override /preset: rainbw]",
    "experiment/lost": GLOBAL + "defaults: [absent]",
    "experiment/chdir": GLOBAL + "defaults: [base]\nhydra: {job: {chdir: true}}",
    "preset/mine": GLOBAL + "defaults: [double, override /optimizer: sgd]\n"
    "network: {hidden: [7]}\noptimizer: {learning_rate: 0.5}",
    "preset/bare": GLOBAL + "agent: {gamma: 0.5}\nschedule: {total_steps: 7000}",
    "env/pole": GLOBAL + "defaults: [cartpole]\nschedule: {total_steps: 9000}",
    "env/lake": "id: FrozenLake-v1\nkwargs: {map_name: 8x8}",
    "env/nameless": "num_envs: 2",
    "network/thin": "hidden: [3]",
    "agent/myopic": "gamma: 0.1",
    "common": "agent: {gamma: 0.8}",
    "main": "defaults: [common, preset: mine, env: cartpole, experiment: null, _self_]\nseed: 4",
}
BASE = "env=cartpole preset=rainbow agent.gamma=0.9"
MINE = "preset=double optimizer=sgd optimizer.learning_rate=0.5"


@pytest.fixture(autouse=True)
def conf(private_folders):
    for name, text in FILES.items():
        path = Path("conf", f"{name}.yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def job(text):
    return train_job(with_flags_as_keys(text.split()))


@pytest.mark.parametrize(
    ("hydras", "spelt_out"),
    [
        ("+experiment=base", f"{BASE} agent.n_step=2"),
        ("experiment=longer", f"{BASE} agent.n_step=4 network=mlp"),
        (
            "+experiment=base env=pong preset=c51 agent.n_step=7",
            "env=pong preset=c51 agent.n_step=7 agent.gamma=0.9",
        ),
        ("+experiment=game", "env=breakout preset=pqn"),
        ("+experiment=by_id", "env=Blackjack-v1 seed=3"),
        ("+experiment=plain", "env=acrobot preset=double optimizer=sgd"),
        ("+experiment=own", f"env=cartpole {MINE} network.hidden=[3] schedule.total_steps=9000"),
        ("-cd conf env=cartpole preset=mine", f"env=cartpole {MINE} network.hidden=[7]"),
        ("-cd conf env=pole preset=bare", "env=cartpole agent.gamma=0.5 schedule.total_steps=9000"),
        ("--config-dir=conf env=lake", "env=frozen_lake env.kwargs.map_name=8x8"),
        (
            "+experiment=base agent=myopic network=thin",
            f"{BASE} agent.n_step=2 agent.gamma=0.1 network.hidden=[3]",
        ),
        ("--config-name main", f"env=cartpole {MINE} network.hidden=[7] agent.gamma=0.8 seed=4"),
        ("--config-name train env=cartpole", "env=cartpole"),
    ],
)
def test_files_give_what_the_command_line_would(hydras, spelt_out):
    assert replace(job(hydras).config, preset="") == replace(config(spelt_out), preset="")


def test_a_config_dir_may_lie_anywhere_and_names_its_preset():
    shutil.move("conf", "else where")
    found = train_job(["config_dir=else where", "+experiment=own"])
    assert found.config.preset == "mine"
    assert found.sources["network.hidden"] == "else where/network/thin.yaml"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train +experiment=bsae", "Did you mean base?"),
        ("train +experiment=typo", "In conf/experiment/typo.yaml: Unknown preset 'rainbw'"),
        ("train +experiment=headless", "# @package _global_"),
        ("train +experiment=misspelt", "misspelt.yaml: Unknown key 'sed'. Did you mean seed?"),
        ("train +experiment=lost", "Could not load 'experiment/absent'"),
        ("train +experiment=chdir", "chdir.yaml: hydra.job.chdir is one of Hydra's own"),
        ("train env=cartpole hydra.verbose=true", "one of Hydra's own"),
        ("train env=cartpole hydra.sweep.dir=x", "with -m hydra.sweep.dir"),
        ("train env=cartpole ~seed", "cannot be deleted"),
        ("train -cd conf env=nameless", "must say which environment"),
        ("train -cd nowhere env=cartpole", "is not a folder"),
        ("train -cd conf/env +experiment=base", "--config-dir"),
        ("train --config-name absent", "Cannot read conf/absent.yaml"),
        ("train env=cartpole --cfg hydra", "--cfg takes job"),
        ("train env=cartpole --info", "--cfg job prints"),
        ("train -m env=cartpole seed=0,1 --cfg job", "pass dry_run=true"),
        ("eval checkpoint=. --cfg job", "--cfg is for dqn train"),
        ("-sc install=csh", "install=bash"),
    ],
)
def test_a_mistake_gets_one_line(dqn, command, message):
    status, out, err = dqn(command)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_file_that_one_of_ours_would_hide_is_refused(dqn):
    Path("conf/preset/rainbow.yaml").write_text("agent: {gamma: 0.1}")
    assert "conf/preset/rainbow.yaml has the name of" in dqn("train +experiment=base").err


@pytest.mark.parametrize(
    "words", ["+experiment=own", "env=pong replay.capacity=2e9", "env=toy_envs:Loop-v0"]
)
def test_cfg_job_prints_what_config_takes_and_plans_nothing(dqn, monkeypatch, words):
    monkeypatch.setattr("dqn_cli.training.plan.make_plan", None)
    status, out, _ = dqn(f"train {words} --cfg job --resolve")
    assert (status, yaml.safe_load(out)) == (0, config(words).to_json())
    Path("saved.yaml").write_text(out)
    assert config("config=saved.yaml").to_json() == config(words).to_json()


def test_hydras_folders_are_honoured():
    year = time.strftime("%Y")
    assert job("env=cartpole hydra.run.dir=a/${now:%Y}").out == Path("a", year)
    assert job("+experiment=placed seed=5").out == Path("runs", year, "5")
    assert job("+experiment=placed out=b").out == Path("b")
    assert sweep_request(["+experiment=placed", "seed=0,1"]).out == Path("sweeps", year)
    assert sweep_request(["+experiment=placed", "hydra.sweep.dir=c"]).out == Path("c")


@pytest.mark.parametrize("names", ["base,longer", "glob([base,long*])"])
def test_a_sweep_over_experiments(names):
    jobs = Grid(sweep_request(["-m", f"+experiment={names}"]), lambda *_: None).jobs
    found = {each.name: each.config.get("agent.n_step") for each in jobs}
    assert found == {"experiment=base,seed=0": 2, "experiment=longer,seed=0": 4}


def test_a_sweep_over_presets_may_turn_off_what_only_some_have():
    words = "env=taxi preset=rainbow,pqn,tabular network.noisy=false agent.n_step=1"
    jobs = Grid(sweep_request(words.split()), lambda *_: None).jobs
    assert [each.config.get("agent.n_step") for each in jobs] == [1, None, None]


@pytest.mark.parametrize(
    "words",
    [
        "+experiment=own",
        "+experiment=placed",
        "--config-name main",
        "env=cartpole preset=tuned.yaml exploration=boltzmann network=mlp",
        "env=cartpole config=tuned.yaml exploration=bootstrapped network.heads=3",
    ],
)
def test_a_resume_takes_the_first_commands_words_again(words):
    Path("tuned.yaml").write_text(
        "agent: {gamma: 0.7}\nreplay: {capacity: '${fit:900,1}'}\n"
        "when: {cartpole: {agent: {gamma: 0.6}}}"
    )
    first = job(words).config
    Path("run").mkdir()
    write_config(Path("run"), first.to_json())
    assert job(f"{words} resume=run").config.to_json() == first.to_json()


def test_a_dry_run_says_where_each_value_comes_from(dqn):
    sources = dqn(f"train {TINY} preset=double dry_run=true format=json").json["sources"]
    assert {sources[key] for key in ("env.id", "preset", "network.hidden")} == {"the command line"}
    assert sources["agent.double"] == "preset/double.yaml"
    assert sources["agent.gamma"] == "sizes/classic_tasks.yaml, cartpole"
    assert sources["precision"].startswith("train.yaml: auto, which is float32")

    Path("run").mkdir()
    write_config(Path("run"), config(TINY).to_json())
    sources = job("resume=run schedule.total_steps=500").sources
    assert sources.pop("schedule.total_steps") == "the command line"
    assert set(sources.values()) == {"run/config.yaml"}


def test_a_mistake_that_needs_no_part_does_not_wait_for_jax():
    mistakes = ["env=breakuot", "env=pong preset=natur", "env=pong sed=1", "env=pong --seed 1"]
    mistakes += ["env=pong steps=9", "env=pong out=conf", "+experiment=typo", "hydra.verbose=true"]
    code = (
        "import sys; from dqn_cli.cli.main import main\n"
        f"print({{main(['train', *words.split()]) for words in {mistakes}}}, 'jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{2} False\n"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("tr", "train"),
        ("train sch", "schedule."),
        ("train agent", "agent. agent="),
        ("train schedule.eps", "schedule.epsilon."),
        ("train agent.gam", "agent.gamma="),
        ("train agent.loss=", "agent.loss=huber agent.loss=squared"),
        ("train agent.munchausen=t", "agent.munchausen=true"),
        ("train network.distribution=q", "network.distribution=quantile"),
        ("train agent=td", "agent=td3"),
        ("train env=breako", "env=breakout"),
        ("train env=CartPole-v1", "env=CartPole-v1"),
        ("train -m preset=c51,rai", "preset=c51,rainbow"),
        ("train -m par", "parallel="),
        ("train +experiment=ba", "+experiment=base"),
        ("train --config-dir conf network=th", "network=thin"),
        ("train --cfg ", "job"),
        ("train resume=", ""),
        ("eval protocol=noop", "protocol=noop_30min protocol=noop_5min"),
        ("watch st", "stages="),
        ("play env=cartp", "env=cartpole"),
        ("report runs format=j", "format=json"),
    ],
)
def test_completion(line, expected):
    assert complete(f"dqn {line}") == expected.split()


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_gets_only_what_follows_the_equals_sign():
    script = """eval "$("$0" -sc install=bash)"
    COMP_LINE="dqn train preset=rai seed=1" COMP_POINT=20; _dqn "$0" rai; echo "${COMPREPLY[*]}|"
    eval "$("$0" train --shell-completion uninstall=bash)"; complete -p"""
    command = ["bash", "-c", script, Path(sys.executable).with_name("dqn")]
    assert subprocess.check_output(command, text=True) == "rainbow |\n"

"""A user's own environments, wrappers and networks."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Sequence
from helpers import TESTS, start_dqn
from toy_envs import FORMS, Cue

import dqn_cli
from dqn_cli.envs.spaces import Spaces
from dqn_cli.errors import UsageError


@pytest.mark.parametrize(
    ("form", "actions"),
    [
        ("rgb", "discrete"),
        ("image_and_mission", "tuple"),
        ("discrete", "multi"),
        ("nested", "binary"),
        ("far_from_zero", "box"),
        ("tiny", "discrete"),
    ],
)
@pytest.mark.long
def test_other_spaces_learn_and_load(dqn, form, actions):
    text = f"env.kwargs.form={form} env.kwargs.actions={actions} schedule.total_steps=1500"
    assert dqn(f"train env=toy_envs:Cue-v0 {text} out=run").status == 0
    policy, env = dqn_cli.load("run"), Cue(form, actions)
    for which, answer in enumerate(env.answers):
        assert env.action_space.contains(policy.act(env.draw(which)))
        np.testing.assert_array_equal(policy.act(env.draw(which)), answer)
    assert dqn("eval checkpoint=run format=json").json["mean_return"] == 1


IMAGES = {
    "rgb": (3, 42, 50),
    "large": (3, 96, 128),
    "grey": (1, 40, 48),
    "stacked_rgb": (6, 40, 48),
    "float_channels_first": (3, 40, 48),
    "unbounded_image": (1, 40, 48),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_encoded_alike_in_a_run_and_from_its_checkpoint(form):
    space, draw = FORMS[form]
    spaces = Spaces(space, Discrete(2))
    ours = spaces.encoder.encode([draw(0), draw(1)])
    loaded = Spaces.from_json(spaces.to_json()).encoder.encode([draw(0), draw(1)])
    ours.map(np.testing.assert_array_equal, loaded)
    assert any(part is not None and (part[0] != part[1]).any() for part in ours)
    assert ours.map(lambda x: (x.shape[1:], x.dtype)) == spaces.blank.map(
        lambda x: (x.shape[1:], x.dtype)
    )
    if form in IMAGES:
        assert ours.image.shape[1:] == IMAGES[form]
        left, right = np.split(ours.image[0], 2, axis=2)
        white = 1 if form == "float_channels_first" else 255
        assert (left.min(), right.max() <= 0) == (white, True)


def test_what_does_not_fit_its_space_is_refused():
    with pytest.raises(ValueError, match="outside Discrete"):
        Spaces(Discrete(3), Discrete(2)).encoder.encode([-1])
    with pytest.raises(ValueError, match=r"shape \(4,\)"):
        Spaces(Box(0, 1, (4,)), Discrete(2)).encoder.encode([np.zeros(3)])
    with pytest.raises(UsageError, match="no fixed size"):
        Spaces(Sequence(Discrete(3)), Discrete(2))


def test_a_compound_space_takes_a_mask_for_each_part():
    spaces = Spaces(Discrete(2), Dict(a=Discrete(2), b=MultiDiscrete([2, 3])), masked=True)
    flags = spaces.encode_mask(
        {"a": np.array([0, 1]), "b": (np.array([1, 0]), np.array([1, 0, 1]))}
    )
    allowed = [spaces.actions.decode(index) for index in flags.nonzero()[0]]
    assert [(each["a"], each["b"].tolist()) for each in allowed] == [(1, [0, 0]), (1, [0, 2])]


@pytest.mark.parametrize(
    "text",
    [
        "agent.double=true agent.n_step=1",
        "preset=pqn agent.trace_decay=0 schedule.steps_per_update=4",
    ],
)
def test_a_mask_is_honoured_in_acting_and_in_targets(dqn, text):
    """The best allowed action pays 1.5 on average, so Q(a) = a + 0.5 * 1.5 / (1 - 0.5).

    The environment raises at a forbidden action.
    """
    sizes = "network.hidden=[16] schedule.total_steps=8000 optimizer.learning_rate=0.01"
    words = f"env=toy_envs:Masked-v0 {sizes} {text} agent.gamma=0.5 optimizer.final_rate_share=0"
    assert dqn(f"train {words} agent.loss=squared schedule.epsilon.end=1 out=run").status == 0
    np.testing.assert_allclose(dqn_cli.load("run").q_values([1]), [1.5, 2.5, 3.5], atol=0.12)
    assert dqn("eval checkpoint=run epsilon=0.5").status == 0


def test_the_docs_page_takes_a_reader_to_a_trained_policy(dqn):
    """Each block that starts with a file's name is saved, and the others are run in order."""
    page = (TESTS.parent / "docs" / "own-environment.md").read_text()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if named := re.match(r"# (\w+\.\w+)\n", code):
            Path(named[1]).write_text(code)
        elif language == "python":
            printed = subprocess.check_output([sys.executable, "-c", code], text=True)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                short = " schedule.total_steps=300" * ("train" in line and "out=" not in line)
                done = subprocess.run(
                    f"{sys.executable} -m dqn_cli {line.removeprefix('dqn ')}{short}",
                    shell=True,
                    capture_output=True,
                    text=True,
                )
                assert done.returncode == 0, done.stderr
    assert printed == "Reached the goal in 8 steps\n"


NETWORK = """
import pathlib
import flax.linen as nn

pathlib.Path("imported").touch()

class Net(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.width)(x)
"""


def test_own_code_is_found_from_any_folder_and_a_strangers_is_never_imported(monkeypatch):
    def run(text):
        process = start_dqn(text)
        return process.communicate()[1], process.returncode

    Path("project").mkdir()
    Path("project/my_net.py").write_text(NETWORK)
    with monkeypatch.context() as there:
        there.chdir("project")
        net = "network.module=my_net:Net network.kwargs.width=3 network.hidden=[]"
        assert run(f"train env=cartpole {net} schedule.total_steps=200 out=../run")[1] == 0
    assert run("eval checkpoint=run episodes=1")[1] == 0

    shutil.rmtree("home")
    Path("imported").unlink()
    shutil.copy("project/my_net.py", ".")
    for words in ("eval checkpoint=run", "train resume=run", "train init=run", "train config=run"):
        err, status = run(words)
        assert (status, "'my_net:Net'" in err, "trust=true" in err) == (2, True, True)
    with pytest.raises(ValueError, match="trust"):
        dqn_cli.load("run")
    assert not Path("imported").exists()
    monkeypatch.syspath_prepend(".")
    assert dqn_cli.load("run", trust=True).act(np.zeros(4)) in (0, 1)

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import LOOP, TINY, config, events
from PIL import Image
from toy_envs import Loop

import dqn_cli
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.protocols import make_protocol
from dqn_cli.training.evaluation import episode_seeds, evaluate, explore

SHORT = "network.hidden=[8] schedule.total_steps=200 eval.every_steps=0"


def test_short_episodes_are_not_favoured(dqn):
    dqn(f"train env=gym env.id=toy_envs:ShortOrLong-v0 {SHORT} out=run")
    lengths = []
    for seed in range(30):
        result = dqn(f"eval checkpoint=run episodes=20 seed={seed} format=json").json
        assert result["returns"] == result["lengths"]
        lengths += result["lengths"]
    assert len(lengths) == 600
    assert set(lengths) == {1, 50}
    assert lengths.count(50) / 600 == pytest.approx(0.5, abs=0.06)


def test_an_endless_environment_is_cut_short_and_says_so(dqn):
    dqn(f"train {LOOP} {SHORT} +env.kwargs.length=-1 out=run")
    result = dqn("eval checkpoint=run episodes=2 format=json").json
    assert (result["lengths"], result["capped"]) == ([10_000] * 2, 2)
    out = dqn("eval checkpoint=run episodes=20 max_steps=7").out
    assert "20 cut short at the cap of 7" in out
    assert "greedy+max_steps=7" in out


def test_the_best_checkpoint_repeats_the_score_that_selected_it(dqn):
    summary = dqn(f"train {TINY} eval.every_steps=80 out=run format=json").json
    protocol = make_protocol("auto", config(TINY).env)
    newest, best = (
        evaluate(dqn_cli.load(path), protocol, seed=0, selecting=True).mean_return
        for path in ("run", "run/best")
    )
    assert newest == pytest.approx(summary["eval"]["mean_return"])
    curve = {e.step: e.value for e in events("run").Scalars("eval/greedy/mean_return")}
    assert list(curve) == [80, 160, 240, 320, 400]
    steps = dqn("eval checkpoint=run/best format=json").json["steps"]
    assert best == pytest.approx(curve[steps])
    assert curve[steps] == max(curve.values())


class Lottery(Loop):
    """Each episode has a reward of its own."""

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.reward = self.np_random.random()
        return start


def test_eval_plays_none_of_the_episodes_that_selected_the_best(dqn):
    text = f"env=test_evaluation:Lottery {SHORT} eval.every_steps=200 eval.episodes=1"
    selected = dqn(f"train {text} out=run format=json").json["best"]["mean_return"]
    returns = dqn("eval checkpoint=run/best episodes=20 format=json").json["returns"]
    assert len({selected, *returns}) == 21


def test_many_checkpoints_make_a_curve_in_tensorboard(dqn):
    dqn(f"train {TINY} checkpoint.every_steps=160", "out=a [b]")
    results = dqn("eval episodes=3 format=json", "checkpoint=a [b]/checkpoints/*").json
    assert [result["steps"] for result in results] == [160, 320, 400]
    logged = events(results[0]["logdir"]).Scalars("eval/greedy/return")
    expected = [(r["steps"] + i, score) for r in results for i, score in enumerate(r["returns"])]
    assert [(event.step, event.value) for event in logged] == expected
    table = dqn("eval episodes=3", "checkpoint=a [b]/checkpoints/*").out.splitlines()
    assert [line.split()[0] for line in table] == ["step", "160", "320", "400"]
    assert len(events(results[0]["logdir"]).Scalars("eval/greedy/return")) == 9


def test_a_checkpoint_needs_nothing_from_its_run(dqn):
    dqn(f"train {TINY} out=run")
    before = dqn("eval checkpoint=run format=json").json
    shutil.move(before["checkpoint"], "agent.safetensors")
    shutil.rmtree("run")
    assert dqn("eval checkpoint=agent.safetensors format=json").json["returns"] == before["returns"]


def test_a_gif_has_a_frame_for_each_step_of_the_first_episode(dqn):
    dqn(f"train {TINY} out=run")
    plain = dqn("eval checkpoint=run episodes=20 format=json").json
    filmed = dqn("eval checkpoint=run episodes=20 video=new/play.gif format=json").json
    assert filmed["returns"] == plain["returns"]
    with Image.open("new/play.gif") as gif:
        assert gif.size == (600, 400)
        assert plain["lengths"][0] - 3 <= gif.n_frames <= plain["lengths"][0]  # Less still ones.


def test_a_loaded_policy_plays_greedily_within_its_mask(dqn):
    dqn(f"train env=Taxi-v4 network.units=raw {SHORT} out=run")
    policy = dqn_cli.load(Path("run"))
    observation, _ = gymnasium.make("Taxi-v4").reset(seed=0)
    worst, *_, second, best = np.argsort(policy.q_values(observation))
    with pytest.raises(ValueError, match="learnt with action masks"):
        policy.act(observation)
    assert policy.act(observation, mask=np.ones(6)) == best
    assert policy.act(observation, mask=np.arange(6) != best) == second
    assert policy.act(observation, mask=np.eye(6, dtype=np.int8)[worst]) == worst
    with pytest.raises(ValueError, match="one or more set"):
        policy.act(observation, mask=np.zeros(6))


def test_someone_elses_checkpoint_imports_nothing_without_leave(dqn):
    dqn(f"train {LOOP} {SHORT} out=run")
    assert dqn("eval checkpoint=run").status == 0
    shutil.rmtree("home")
    status, _, err = dqn("eval checkpoint=run")
    assert status == 2
    assert "'toy_envs:Loop-v0'" in err
    assert dqn("eval checkpoint=run trust=true").status == 0


def test_a_chatty_environment_leaves_the_json_clean(dqn):
    trained = dqn(f"train {LOOP} {SHORT} +env.kwargs.chatty=true out=run format=json")
    assert trained.json["status"] == "finished"
    assert dqn("eval checkpoint=run episodes=2 format=json").json["returns"] == [5, 5]


def test_atari_episodes_played_together_are_those_played_one_by_one(dqn):
    dqn("train env=breakout env.num_envs=1 network=squeeze schedule.total_steps=40 out=run")
    policy, counts = dqn_cli.load("run"), []
    protocol = make_protocol("noop_5min", config("env=breakout").env, episodes=3, epsilon=0.5)
    scores = evaluate(policy, protocol, seed=0, on_step=lambda over, _: counts.append(over))
    assert counts == sorted(counts) and set(counts) == {0, 1, 2, 3}

    def play_alone(env_seed, acting_seed):
        envs, random = make_envs(protocol.env, policy.spaces, 1), np.random.default_rng(acting_seed)
        timestep, rewards = envs.reset([env_seed]), []
        while not (rewards and timestep.first[0]):
            best, _ = policy.batch_act(timestep.observation, policy.blank_state())
            envs.send(np.array([explore(policy.spaces, best[0], None, 0.5, random)]))
            timestep = envs.recv()
            rewards.append(timestep.score[0])
        return sum(rewards), len(rewards)

    expected = [play_alone(*seeds) for seeds in episode_seeds(0, 3)]
    assert list(zip(scores.returns, scores.lengths, strict=True)) == expected

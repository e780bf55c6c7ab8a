"""Show that each part of the DQN family does what its paper claims, and draw docs/family.png.

    python benchmarks/family.py [--seeds 3] [--only NAME ...]

The tests run the quick ones on one seed.
"""

import argparse
import contextlib
import io
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from known_answers import one_hot

import dqn_cli
from dqn_cli.envs.make import make_envs
from dqn_cli.envs.observations import Observation
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.records.checkpoint import find_checkpoint, list_checkpoints
from dqn_cli.training.make_agent import make_agent
from dqn_cli.training.plan import make_plan
from dqn_cli.training.policy import fitted_weights, read_trained
from dqn_cli.training.runner import Runner

PLAIN = (
    "preset=nature optimizer=adam optimizer.learning_rate=1e-3 "
    "optimizer.final_rate_share=0.1 network.units=raw network.standardize=false "
    "eval.every_steps=0 checkpoint.every_steps=0"
)
RANDOM_PLAY = "schedule.epsilon.end=1"
FIGURE = Path(__file__).parent.parent / "docs" / "family.png"


@contextlib.contextmanager
def trained(task: str, words: str, seed: int) -> Iterator[tuple[Path, dict]]:
    with tempfile.TemporaryDirectory() as out:
        with contextlib.redirect_stderr(io.StringIO()):
            all_words = f"env=known_answers:{task}-v0 {PLAIN} {words} seed={seed}"
            summary = dqn_cli.train(*all_words.split(), f"out={out}")
        yield Path(out), summary


def overestimate(seed: int, double: bool) -> float:
    """The first state's mean value over the run. A brisk step size keeps the estimates noisy."""
    words = (
        f"{RANDOM_PLAY} agent.double={double} agent.loss=squared network.hidden=[] optimizer=sgd "
        "optimizer.learning_rate=1 optimizer.final_rate_share=1 replay.batch_size=8 "
        "schedule.total_steps=20_000 schedule.warmup_steps=10_000 schedule.steps_per_update=1 "
        "checkpoint.every_steps=1000"
    )
    with trained("NoisyChoices", words, seed) as (run, _):
        paths = list_checkpoints(run)[-9:]
        return float(np.mean([dqn_cli.load(path).q_values(one_hot(0, 2)) for path in paths]))


def cliffwalk_updates(seed: int, replay: str, size: int = 10) -> int:
    """Updates on single transitions until Q is nearly right.

    As in the paper, the memory holds every sequence of actions once, so one episode in it pays.
    """
    words = (
        f"env=known_answers:BlindCliffwalk-v0 env.kwargs.size={size} env.num_envs=1 {PLAIN} "
        f"replay={replay} agent.gamma={1 - 1 / size} agent.loss=squared network.hidden=[] "
        "network.init=lecun optimizer=sgd optimizer.learning_rate=0.25 replay.batch_size=1 "
        "optimizer.final_rate_share=1 schedule.target_period_steps=0 schedule.warmup_steps=0 "
        f"schedule.steps_per_update=1 replay.capacity={2 ** (size + 1)} seed={seed}"
    )
    job = train_job(words.split())
    plan = make_plan(job.config, job.spaces)
    runner, envs = Runner(plan), make_envs(plan.config.env, plan.spaces, 1)
    observe = jax.jit(plan.agent.observe)
    memory = observe(runner.state.memory, plan.spaces.actions.blank, envs.reset([0]))
    for actions in np.indices((2,) * size, np.int32).reshape(size, -1, 1).swapaxes(0, 1):
        for action in actions:
            envs.send(action)
            memory = observe(memory, action, timestep := envs.recv())
            if timestep.first[0]:
                break
    runner.state = runner.state._replace(memory=memory)

    truth = np.zeros((size, 2))
    truth[np.arange(size), np.arange(size) % 2] = (1 - 1 / size) ** np.arange(size)[::-1]
    while runner.updates < 100_000:
        runner.learn(runner.updates + 100)
        q = runner.weights().trained["q"]
        if ((q["kernel"] + q["bias"] - truth) ** 2).mean() < 1e-3:
            break
    return runner.updates


def quantiles(seed: int, distribution: str) -> list[float]:
    """The learnt return of the first state, at 40 evenly spaced fractions."""
    shape = {
        "categorical": "network.v_min=-5 network.v_max=5 network.atoms=41",
        "quantile": "network.atoms=40 agent.huber_delta=0.05",
        "implicit": "network.atoms=40 agent.huber_delta=0.05 replay.batch_size=16",
    }[distribution]
    words = (
        f"{RANDOM_PLAY} network.distribution={distribution} {shape} agent.gamma=0.5 "
        "network.hidden=[64,64] optimizer.learning_rate=0.003 optimizer.final_rate_share=0.01 "
        "schedule.total_steps=8000 schedule.warmup_steps=2000"
    )
    with trained("TwoPeaks", words, seed) as (run, _):
        checkpoint = read_trained(find_checkpoint(run))
    network = make_agent(checkpoint.config, checkpoint.spaces).network
    weights, start = fitted_weights(checkpoint, checkpoint.config), one_hot(0, 2)[None]
    values = jax.jit(network.apply)(weights, Observation(vector=start))[0].values[0, 0, 0]
    if distribution != "categorical":
        return values.tolist()
    below = np.cumsum(jax.nn.softmax(values))
    return network.output.support[np.searchsorted(below, (np.arange(40) + 0.5) / 40)].tolist()


def deep_sea(seed: int, exploration: str, size: int = 20, episodes: int = 3000) -> float:
    """The greedy policy's return at the end. The treasure makes it 0.99, and missing it 0."""
    words = (
        f"env.kwargs.size={size} exploration={exploration} network.hidden=[32] agent.loss=squared "
        f"replay.batch_size=64 schedule.total_steps={size * episodes} schedule.warmup_steps=100 "
        "schedule.steps_per_update=2 schedule.target_period_steps=16 optimizer.final_rate_share=1 "
        "env.num_envs=2 eval.every_steps=1e9 eval.episodes=1"
    )
    with trained("DeepSea", words, seed) as (_, summary):
        return summary["eval"]["mean_return"]


def recall(seed: int, lstm: int) -> float:
    """The share of 200 cues that are named rightly. Chance is a half."""
    memory = "replay.sequence_steps=8 replay.burn_in_steps=8 replay.batch_size=16" if lstm else ""
    words = (
        f"network.lstm={lstm} {memory} network.hidden=[16] optimizer.learning_rate=0.005 "
        "schedule.total_steps=6000 schedule.steps_per_update=4 eval.every_steps=1e9 "
        "eval.episodes=200"
    )
    with trained("Recall", words, seed) as (_, summary):
        return summary["eval"]["mean_return"]


EXPERIMENTS = {
    "double": (overestimate, {"plain": False, "double": True}),
    "priorities": (cliffwalk_updates, {"uniform": "uniform", "prioritized": "prioritized"}),
    "distributions": (quantiles, {"C51": "categorical", "QR": "quantile", "IQN": "implicit"}),
    "heads": (deep_sea, {"ε-greedy": "epsilon", "bootstrapped": "bootstrapped"}),
    "memory": (recall, {"feed-forward": 0, "recurrent": 16}),
}
PANELS = {
    "double": ("Noisy rewards", "value of the first state (truth: 0)"),
    "priorities": ("Blind Cliffwalk", "updates until Q is right"),
    "distributions": ("Two-peaked return", "return at each quantile"),
    "heads": ("Deep Sea, size 20", "final return (best: 0.99)"),
    "memory": ("Cue recall", "share right (chance: 0.5)"),
}


def draw(results: dict[str, dict[str, list]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 2.9), layout="constrained")
    for axes, (name, arms) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        axes.set(title=PANELS[name][0], ylabel=PANELS[name][1])
        axes.spines[["top", "right"]].set_visible(False)
        if name == "distributions":
            axes.plot([0, 0.25, 0.25, 1], [-1, -1, 3, 3], color="0.8", linewidth=6, label="truth")
            for label, runs in arms.items():
                axes.plot((np.arange(40) + 0.5) / 40, np.mean(runs, axis=0), label=label)
            axes.legend(frameon=False)
            continue
        axes.bar(list(arms), [np.mean(runs) for runs in arms.values()], color=["0.75", "C0"])
        for place, runs in enumerate(arms.values()):
            axes.plot(place + np.linspace(-0.15, 0.15, len(runs)), runs, "k.")
    figure.savefig(FIGURE, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, help="print, and do not draw")
    args = parser.parse_args()
    results: dict[str, dict[str, list]] = {}
    for name in args.only or EXPERIMENTS:
        experiment, arms = EXPERIMENTS[name]
        for label, setting in arms.items():
            runs = [experiment(100 + seed, setting) for seed in range(args.seeds)]
            results.setdefault(name, {})[label] = runs
            print(f"{name}, {label}: {json.dumps(np.round(runs, 2).tolist())}", flush=True)
    if not args.only:
        draw(results)


if __name__ == "__main__":
    main()

"""The contract that every agent keeps: it trains, saves, resumes exactly, and plays when loaded."""

import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from dqn_cli.agents.base import Agent
from dqn_cli.envs.base import first_timestep
from dqn_cli.envs.protocols import make_protocol
from dqn_cli.experiments.train_jobs import train_job
from dqn_cli.records.checkpoint import find_checkpoint, list_checkpoints
from dqn_cli.training.evaluation import evaluate
from dqn_cli.training.launch import start_run, train
from dqn_cli.training.plan import Plan, make_plan
from dqn_cli.training.policy import open_policy, read_trained
from dqn_cli.training.progress import Watcher

SHORT = ("schedule.total_steps=400", "eval.every_steps=0")


def check_contract(*words: str) -> None:
    """Run the words of `dqn train` briefly, and raise `AssertionError` if a promise is broken.

    For example: `check_contract("env=cartpole", "agent=mine:Sarsa")`. It leaves no run behind.
    """
    job = train_job([*SHORT, *words])
    halfway = job.config.schedule.total_steps // 2
    config = replace(job.config, checkpoint=replace(job.config.checkpoint, every_steps=halfway))
    first_plan = make_plan(config, job.spaces)
    if job.spaces.masked:
        _check_mask_binds(first_plan.agent)
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
        _train(first_plan, whole, Watcher())
        plan = make_plan(config, job.spaces)
        _train(plan, broken, Watcher(interrupted=lambda: bool(list_checkpoints(broken))))
        stopped = read_trained(find_checkpoint(broken))
        train(make_plan(config, job.spaces), broken, Watcher())
        expected, resumed = (read_trained(find_checkpoint(run)) for run in (whole, broken))
    if stopped.steps == resumed.steps:
        raise AssertionError("The run was too short to be stopped. Raise schedule.total_steps.")
    for name, array in expected.arrays.items():
        if not np.array_equal(array, resumed.arrays[name]):
            raise AssertionError(
                f"A resumed run ends with another {name} than an unbroken one. Keep all that "
                "changes in the AgentState, and take all randomness from the key that is passed in."
            )
    if all(np.array_equal(array, stopped.arrays[name]) for name, array in resumed.arrays.items()):
        raise AssertionError("No weight changed in the second half of the run.")
    protocol = make_protocol(config.eval.protocol, config.env, episodes=1, max_steps=10)
    evaluate(open_policy(resumed, trusted=True), protocol, seed=0)


def _check_mask_binds(agent: Agent) -> None:
    run, key = agent.run, jax.random.key(0)
    learner, _, carry = agent.init(agent.init_weights(key))
    blank = run.spaces.blank.map(lambda x: jnp.repeat(x, run.num_envs, axis=0))
    act = jax.jit(agent.act)
    for step, allowed in product((0, run.schedule.total_steps), (0, blank.mask.shape[1] - 1)):
        observation = blank._replace(mask=jnp.zeros_like(blank.mask).at[:, allowed].set(True))
        timestep = first_timestep(observation, run.num_envs)
        if (act(learner, carry, timestep, jnp.int32(step), key)[1] != allowed).any():
            raise AssertionError("It takes an action that timestep.observation.mask forbids.")


def _train(plan: Plan, folder: Path, watcher: Watcher) -> None:
    with start_run(plan, [folder]):
        train(plan, folder, watcher)

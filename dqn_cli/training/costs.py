"""Time a run's steps and its updates, in a short trial that leaves nothing behind."""

import time
from collections.abc import Callable
from contextlib import closing
from statistics import fmean
from typing import NamedTuple

from dqn_cli.envs.make import make_envs
from dqn_cli.training.plan import Plan
from dqn_cli.training.runner import Runner

TRIAL_S = 0.5
FEWEST_TIMINGS = 3
UPDATES_PER_TIMING = 8


class Costs(NamedTuple):
    step_s: float  # Of one environment, with acting.
    waiting_share: float  # Of that time, in which this process does nothing.
    update_s: float
    start_s: float  # Opening the environments, and compiling.


def measure_costs(plan: Plan) -> Costs:
    plan.check_memory()
    config, started = plan.config, time.perf_counter()
    count, total_steps = config.env.num_envs, config.schedule.total_steps
    with (
        closing(make_envs(config.env, plan.spaces, count, seed=config.seed)) as envs,
        closing(Runner(plan)) as runner,
    ):

        def step() -> int:
            envs.send(runner.actions)
            runner.act(envs.recv(), 0)
            return count

        def learn() -> int:
            before = runner.updates
            runner.learn(total_steps, UPDATES_PER_TIMING)
            runner.wait()
            return runner.updates - before

        runner.act(envs.reset(range(count)), 0)
        step()
        runner.learn(total_steps, 1)
        runner.wait()
        start_s, busy_s = time.perf_counter() - started, time.process_time()
        step_s = _seconds_for_each(step)
        busy_share = (time.process_time() - busy_s) / (time.perf_counter() - started - start_s)
        return Costs(step_s, 1 - busy_share, _seconds_for_each(learn), start_s)


def _seconds_for_each(work: Callable[[], int]) -> float:
    """`work` returns how many things it did."""
    started, timings = time.perf_counter(), list[float]()
    while len(timings) < FEWEST_TIMINGS or time.perf_counter() - started < TRIAL_S:
        before = time.perf_counter()
        if not (done := work()):
            break
        timings.append((time.perf_counter() - before) / done)
    return fmean(timings) if timings else 0.0

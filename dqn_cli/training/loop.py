"""The training loop. It does not know which agent it has."""

import math
import time

from dqn_cli.agents.schedule import Schedule
from dqn_cli.envs.base import Envs
from dqn_cli.training.progress import Tally, Watcher
from dqn_cli.training.recorder import Recorder
from dqn_cli.training.runner import Runner

PATIENCE_S = 0.5  # Roughly the longest that updates keep a signal waiting.


def run_loop(
    schedule: Schedule,
    envs: Envs,
    runner: Runner,
    recorder: Recorder,
    tally: Tally,
    watcher: Watcher,
) -> None:
    """Go on from actions that the runner has chosen, until the run ends or must stop."""
    progress, budget_s = tally.progress, 60 * (schedule.max_minutes or math.inf)
    pace = _Pace(runner)
    while not watcher.interrupted():
        last = progress.steps >= schedule.total_steps or tally.elapsed_s >= budget_s
        if not last:
            envs.send(runner.actions)
            recorder.log_if_due()  # The device is idle now, so its metrics take no waiting.
        while not pace.learn(progress.steps):  # The environments run meanwhile.
            if watcher.interrupted():
                return
        if last:
            return
        recorder.keep_records()
        timestep = envs.recv()
        recorder.count(timestep)
        runner.act(timestep, progress.steps)


class _Pace:
    """Splits a long burst of updates, which cannot be stopped once it has started."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._limit = runner, 1

    def learn(self, steps: int) -> bool:
        """Start some of the updates that are due, and return whether that was all of them."""
        started = time.perf_counter()
        if self._runner.learn(steps, self._limit):
            return True
        self._runner.wait()
        fitting = self._limit * PATIENCE_S / (time.perf_counter() - started)
        self._limit = max(1, int(min(fitting, 4 * self._limit)))
        return False

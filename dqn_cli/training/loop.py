"""The training loop. It does not know which agent it has."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from dqn_cli.envs.base import Envs
from dqn_cli.envs.make import make_envs
from dqn_cli.seeds import Stream, derive_seeds
from dqn_cli.training.plan import Plan
from dqn_cli.training.recorder import Progress, Recorder
from dqn_cli.training.runner import Runner


def train(
    plan: Plan,
    folder: Path,
    show: Callable[[Progress], None],
    interrupted: Callable[[], bool],
) -> Progress:
    """Run the plan in a claimed folder, until it ends or `interrupted()` is true."""
    config = plan.config
    with (
        Recorder(plan, folder, show, interrupted) as recorder,
        closing(make_envs(config.env, config.env.num_envs)) as envs,
    ):
        runner = Runner(plan.agent, config.schedule, config.seed, config.env.num_envs)
        try:
            _run(plan, envs, runner, recorder)
        except Exception:
            recorder.rescue(runner)
            raise
        return recorder.finish(runner)


def _run(plan: Plan, envs: Envs, runner: Runner, recorder: Recorder) -> None:
    num_envs, schedule = plan.config.env.num_envs, plan.config.schedule
    steps = 0
    timestep = envs.reset(derive_seeds(plan.config.seed, Stream.TRAIN_ENVS, num_envs))
    actions = runner.act(timestep, steps)
    while steps < schedule.total_steps and not recorder.must_stop():
        envs.send(actions)
        runner.learn(steps)  # The environments run meanwhile.
        recorder.keep_records(runner)
        timestep = envs.recv()
        steps += num_envs
        recorder.count(timestep, steps)
        actions = runner.act(timestep, steps)
    runner.learn(steps)

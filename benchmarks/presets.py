"""Time every Atari preset on Breakout, and set each update's time beside its arithmetic.

    python benchmarks/presets.py [--seconds 4] [PRESET ...]

`nature+priorities` is `nature` with `replay=prioritized`. The presets are built first, and then
timed in turns, through the same calls as the training loop makes.
"""

import argparse
import time
from statistics import median

from dqn_cli.cli.allocator import reuse_freed_memory

reuse_freed_memory()  # As the command does, before any thread starts.

import jax.extend  # noqa: E402
import numpy as np  # noqa: E402

from dqn_cli.envs.make import make_envs  # noqa: E402
from dqn_cli.experiments.train_jobs import train_job  # noqa: E402
from dqn_cli.training.plan import make_plan  # noqa: E402
from dqn_cli.training.runner import Runner  # noqa: E402

PRESETS = [
    *("fast", "dqn2013", "nature", "nature+priorities", "double", "prioritized", "dueling"),
    *("c51", "qr", "iqn", "munchausen", "rainbow", "der", "btr", "pqn", "drqn"),
]
TURNS = 3


def products_flop(jaxpr) -> int:
    """Count the matrix products of every update. Those in a scan count once for each iteration."""
    total = 0
    for equation in jaxpr.eqns:
        if equation.primitive.name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            depth = np.prod([equation.invars[0].aval.shape[axis] for axis in summed], dtype=int)
            total += 2 * depth * equation.outvars[0].aval.size
        elif equation.primitive.name not in ("while", "cond"):
            inner = jax.extend.core.jaxprs_in_params(equation.params)
            total += equation.params.get("length", 1) * sum(map(products_flop, inner))
    return total


class Timed:
    def __init__(self, name: str) -> None:
        preset, _, priorities = name.partition("+")
        words = f"env=breakout preset={preset} schedule.warmup_steps=0"
        if priorities:
            words += " replay=prioritized"
        if preset != "pqn":
            words += " replay.capacity=20_000"
        job = train_job(words.split())
        self.plan = plan = make_plan(job.config, job.spaces)
        self.num_envs, self.steps, self.speeds = plan.config.env.num_envs, 0, []
        self.envs, self.runner = (
            make_envs(plan.config.env, plan.spaces, self.num_envs),
            Runner(plan),
        )
        self.runner.act(self.envs.reset(range(self.num_envs)), 0)
        self.run(seconds=0)

    def run(self, seconds: float) -> float:
        """Return the steps per second over whole rounds of updates."""
        started, first, runner = time.perf_counter(), self.steps, self.runner
        while True:
            updates = runner.updates
            self.envs.send(runner.actions)
            runner.learn(self.steps)
            self.steps += self.num_envs
            runner.act(self.envs.recv(), self.steps)
            if runner.updates > updates and time.perf_counter() - started >= seconds:
                runner.wait()
                self.spent_s = time.perf_counter() - started
                return (self.steps - first) / self.spent_s

    def gflop(self) -> float:
        from jax.interpreters.partial_eval import dce_jaxpr

        arguments = *self.runner.state[:2], np.int32(0), jax.random.key(0)
        jaxpr = jax.make_jaxpr(self.plan.agent.learn)(*arguments).jaxpr
        return products_flop(dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[0]) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=PRESETS)
    parser.add_argument("--seconds", type=float, default=4, help="for each preset")
    args = parser.parse_args()
    presets = {name: Timed(name) for name in args.presets}
    for _ in range(TURNS):
        for timed in presets.values():
            if not timed.speeds or timed.spent_s < args.seconds:  # A round can be very long.
                timed.speeds.append(timed.run(args.seconds / TURNS))
    print("preset              steps/s  GFLOP an update  GFLOP/s in updates")
    for name, timed in presets.items():
        speed, gflop = median(timed.speeds), timed.gflop()
        rate = speed / timed.plan.config.schedule.steps_per_update * gflop
        print(f"{name:<18} {speed:8.0f} {gflop:16.1f} {rate:19.0f}")


if __name__ == "__main__":
    main()

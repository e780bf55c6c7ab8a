"""Time evaluation beside the emulators alone, which are its limit, in turns.

    python benchmarks/emulators.py RUN [--episodes 16] [--max-steps 1000] [--rounds 3]

The clock runs from the first step to the last, so starting the emulators is left out of both.
"""

import argparse
import time
from pathlib import Path
from statistics import median

import numpy as np
from ale_py.vector_env import AtariVectorEnv


def alone(game: str, count: int, steps: int) -> float:
    """Return the steps per second of random play, with nothing else to do."""
    envs, random = AtariVectorEnv(game, count, use_fire_reset=False), np.random.default_rng(0)
    envs.reset(seed=0)
    started = time.perf_counter()
    for _ in range(steps // count):
        envs.step(random.integers(envs.single_action_space.n, size=count))
    return steps // count * count / (time.perf_counter() - started)


def main() -> None:
    from dqn_cli.envs.protocols import make_protocol
    from dqn_cli.records.checkpoint import find_checkpoint
    from dqn_cli.training.evaluation import evaluate
    from dqn_cli.training.policy import open_policy, read_trained

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--episodes", type=int, default=16)
    parser.add_argument("--max-steps", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    trained = read_trained(find_checkpoint(args.run))
    policy, env = open_policy(trained, trusted=False), trained.config.env
    protocol = make_protocol("auto", env, args.episodes, max_steps=args.max_steps)
    shares, times = [], []
    for _ in range(args.rounds):
        times.clear()
        scores = evaluate(policy, protocol, 0, on_step=lambda *_: times.append(time.perf_counter()))
        ours = sum(scores.lengths) / (times[-1] - times[0])
        limit = alone(env.id, args.episodes, sum(scores.lengths))
        shares.append(ours / limit)
        print(f"evaluation {ours:.0f} steps/s, emulators alone {limit:.0f}", flush=True)
    print(f"{median(shares):.0%} of the emulators (rounds: {min(shares):.0%} to {max(shares):.0%})")


if __name__ == "__main__":
    main()

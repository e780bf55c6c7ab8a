"""Time TD3 beside Stable-Baselines3 and SBX on the same work, in turns.

    python benchmarks/td3.py --python PEERS_PYTHON [--rounds 3] [KEY=VALUE ...]

PEERS_PYTHON has `pip install stable-baselines3 sbx-rl 'gymnasium[mujoco]'`. All play Hopper in
4 environments, with 256-256 networks and one update of batch 256 for each step.
"""

import argparse
import importlib
import json
import sys
import time

from timing import DQN, OUT, compare

WARMUP_STEPS, STEPS, NUM_ENVS = 1000, 3000, 4


def peer(library: str) -> None:
    import numpy as np
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise

    model = importlib.import_module(library).TD3(
        "MlpPolicy",
        make_vec_env("Hopper-v5", NUM_ENVS),
        learning_starts=WARMUP_STEPS,
        gradient_steps=NUM_ENVS,
        batch_size=256,
        action_noise=NormalActionNoise(np.zeros(3), np.full(3, 0.1)),
        policy_kwargs={"net_arch": [256, 256]},
    )
    model.learn(WARMUP_STEPS + 200)  # This includes any compilation.
    started = time.perf_counter()
    model.learn(STEPS, reset_num_timesteps=False)
    print(json.dumps({"steps_per_s": STEPS / (time.perf_counter() - started)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="passed on to dqn train")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return peer(args.peer)
    ours = [*DQN, "train", "env=hopper", OUT, "eval.every_steps=0"]
    ours += [
        f"schedule.warmup_steps={WARMUP_STEPS}",
        f"schedule.total_steps={WARMUP_STEPS + STEPS}",
    ]
    ours += ["checkpoint.every_steps=0", "format=json", *args.overrides]
    peers = {"SBX": "sbx", "SB3": "stable_baselines3"}
    commands = {name: [args.python, __file__, "--peer", module] for name, module in peers.items()}
    return compare(commands | {"dqn": ours}, args.rounds)


if __name__ == "__main__":
    main()

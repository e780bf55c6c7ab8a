"""Time DQN on CartPole beside SBX, both with RL Zoo's settings, in turns.

    python benchmarks/cartpole.py --python PEERS_PYTHON [--rounds 3] ['KEY=VALUE ...' ...]

PEERS_PYTHON has `pip install sbx-rl`. Both play 50,000 steps in one environment, and after every
256 they make 128 updates of batch 64 to a 256-256 network. Each quoted set of overrides is one
more contestant.
"""

import argparse
import json
import sys
import time

from timing import DQN, OUT, compare

STEPS, UNTIMED_STEPS = 50_000, 1400
RL_ZOO = f"""env=cartpole preset=nature optimizer=adam env.num_envs=1 network.hidden=[256,256]
agent.gamma=0.99 agent.loss=squared optimizer.learning_rate=2.3e-3 optimizer.final_rate_share=1
optimizer.eps=1e-8 replay.capacity=100_000 replay.batch_size=64 schedule.total_steps={STEPS}
schedule.warmup_steps=1_000 schedule.steps_per_update=2 schedule.steps_per_round=256
schedule.target_period_steps=10 schedule.epsilon.end=0.04 schedule.epsilon.steps=7_000
network.units=raw eval.every_steps=0 checkpoint.every_steps=0"""


def peer() -> None:
    import sbx

    model = sbx.DQN(
        "MlpPolicy",
        "CartPole-v1",
        learning_rate=2.3e-3,
        buffer_size=100_000,
        learning_starts=1000,
        batch_size=64,
        target_update_interval=10,
        train_freq=256,
        gradient_steps=128,
        exploration_fraction=0.16,
        exploration_final_eps=0.04,
        policy_kwargs={"net_arch": [256, 256]},
    )
    times = []
    model.learn(STEPS, callback=lambda *_: times.append(time.perf_counter()) or True)
    steady = times[UNTIMED_STEPS:]
    print(json.dumps({"steps_per_s": len(steady) / (steady[-1] - steady[0])}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", help="passed on to dqn train")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return peer()
    ours = [*DQN, "train", *RL_ZOO.split(), "format=json", OUT]
    commands = {"SBX": [args.python, __file__, "--peer"], "dqn": ours}
    commands |= {variant: [*ours, *variant.split()] for variant in args.variants}
    return compare(commands, args.rounds, whole=True)


if __name__ == "__main__":
    main()

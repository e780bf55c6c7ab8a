"""Write yardsticks.csv: each task's return under random play, and the return that counts as 1.

cd benchmarks && python -m suite.yardsticks
"""

import copy
import csv
from collections import deque
from pathlib import Path
from statistics import fmean

from suite import operations, tasks

TABLE = Path(__file__).with_name("yardsticks.csv")
EPISODES = 100  # For a score. Random play gets five times as many.
TUNED, PPO = "dqn 0.4.0, tuned for it", "gymnax's tuned PPO"
KNOWN = {
    "cartpole": (500, "optimum"),
    "mountain_car": (-98.5, TUNED),
    "acrobot": (-80.8, TUNED),
    "lunar_lander": (224.1, TUNED),
    "minatar_breakout": (28, PPO),
    "minatar_asterix": (15, PPO),
    "minatar_freeway": (58, PPO),
    "catch_noise": (1, "optimum"),
    "catch_scale": (1, "optimum"),
    "deep_sea": (0.99, "optimum"),
    "umbrella": (1, "optimum"),
    "discounting_chain": (1.1, "optimum"),
}


def shortest_way(env) -> float:
    """Return the reward for the fewest steps to a MiniGrid's goal, by breadth-first search."""
    waiting, seen = deque([env]), {env.hash()}
    while True:
        start = waiting.popleft()
        for action in range(env.action_space.n):
            after = copy.deepcopy(start)
            _, reward, terminated, _, _ = after.step(action)
            if reward:
                return reward
            if not terminated and (state := after.hash()) not in seen:
                seen.add(state)
                waiting.append(after)


def best(name: str) -> tuple[float, str]:
    if name in KNOWN:
        return KNOWN[name]
    env = getattr(tasks, name)().unwrapped
    if isinstance(env, operations.Problem):
        return operations.exact_return(type(env), operations.best_policy(type(env))), "optimum"
    if name == "flappy_bird":  # One that never crashes.
        env.reset(seed=0)
        env._check_crash = lambda: False
        return sum(env.step(0)[1] for _ in range(tasks.FLAPPY_STEPS)), "optimum"
    rewards = []
    for episode in range(EPISODES):
        env.reset(seed=tasks.FIRST_EPISODE_SEED + episode)
        rewards.append(shortest_way(env))
    return fmean(rewards), "optimum"


def random_play(name: str) -> float:
    actions = getattr(tasks, name)().action_space
    actions.seed(0)
    return tasks.mean_return(name, lambda _: actions.sample(), 5 * EPISODES)


def normalized(name: str, mean_return: float) -> float:
    """0 is random play, and the score is capped at 1."""
    with TABLE.open() as file:
        row = next(row for row in csv.DictReader(file) if row["task"] == name)
    low, high = float(row["random"]), float(row["best"])
    return min(1.0, (mean_return - low) / (high - low))


def main() -> None:
    rows = [("task", "random", "best", "source")]
    for name in (*tasks.FOR_TUNING, *tasks.SET_ASIDE):
        high, source = best(name)
        rows.append((name, f"{random_play(name):.5g}", f"{high:.5g}", source))
        print(*rows[-1], flush=True)
    with TABLE.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()

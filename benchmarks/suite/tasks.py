"""Each task is a function, so that it reaches dqn under no name that has tuning of its own."""

from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from suite.operations import Maintenance, Queue, Stock

FIRST_EPISODE_SEED = 10**6
FLAPPY_STEPS = 1_000
MINATAR_STEPS = 5_000  # Some of its games can go on for ever.


def cartpole():
    return gymnasium.make("CartPole-v1")


def mountain_car():
    return gymnasium.make("MountainCar-v0")


def acrobot():
    return gymnasium.make("Acrobot-v1")


def lunar_lander():
    return gymnasium.make("LunarLander-v3")


def _minatar(game):
    from minatar.gym import BaseEnv

    return gymnasium.wrappers.TimeLimit(BaseEnv(game, use_minimal_action_set=True), MINATAR_STEPS)


def minatar_breakout():
    return _minatar("breakout")


def minatar_asterix():
    return _minatar("asterix")


def minatar_freeway():
    return _minatar("freeway")


def _minigrid(name):
    from minigrid.wrappers import ImgObsWrapper

    return ImgObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0"))


def door_key():
    return _minigrid("DoorKey-5x5")


def lava_gap():
    return _minigrid("LavaGapS6")


def flappy_bird():
    name = "flappy_bird_gymnasium:FlappyBird-v0"
    return gymnasium.make(name, use_lidar=False, max_episode_steps=FLAPPY_STEPS)


class Bsuite(gymnasium.Env):
    """Where bsuite counts regret, `info["score"]` is 1 less that, which is free of noise."""

    def __init__(self, make: Callable) -> None:
        self._make, self._env = make, make(seed=0)
        self.observation_space = Box(-np.inf, np.inf, self._env.observation_spec().shape)
        self.action_space = Discrete(self._env.action_spec().num_values)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self._env = self._make(seed=seed % 2**32)
        self._regret = self._env.bsuite_info().get("total_regret")
        return self._env.reset().observation, {}

    def step(self, action):
        step, info = self._env.step(int(action)), {}
        if step.last() and self._regret is not None:
            info["score"] = 1 + self._regret - self._env.bsuite_info()["total_regret"]
        return step.observation, float(step.reward), step.last(), False, info


def catch_noise():
    from bsuite.experiments.catch_noise.catch_noise import load

    return Bsuite(partial(load, noise_scale=1.0))


def catch_scale():
    from bsuite.experiments.catch_scale.catch_scale import load

    return Bsuite(partial(load, reward_scale=1000.0))


def deep_sea():
    from bsuite.environments.deep_sea import DeepSea

    return Bsuite(partial(DeepSea, size=14, mapping_seed=42))


def umbrella():
    from bsuite.environments.umbrella_chain import UmbrellaChain

    return Bsuite(partial(UmbrellaChain, chain_length=10, n_distractor=20))


def discounting_chain():
    from bsuite.environments.discounting_chain import DiscountingChain

    return Bsuite(lambda seed: DiscountingChain(mapping_seed=2))


stock, queue, maintenance = Stock, Queue, Maintenance

FOR_TUNING = (
    *("cartpole", "mountain_car", "lunar_lander", "minatar_breakout", "minatar_asterix"),
    *("door_key", "catch_noise", "catch_scale", "deep_sea", "umbrella", "stock", "queue"),
)
# Choose nothing by these. They are run once, when a recipe is settled.
SET_ASIDE = (
    *("acrobot", "minatar_freeway", "lava_gap"),
    *("flappy_bird", "discounting_chain", "maintenance"),
)


def mean_return(name: str, act: Callable, episodes: int) -> float:
    """Every policy plays the same seeded episodes."""
    env, returns = globals()[name](), []
    for episode in range(episodes):
        observation, _ = env.reset(seed=FIRST_EPISODE_SEED + episode)
        total, over = 0.0, False
        while not over:
            observation, reward, terminated, truncated, info = env.step(act(observation))
            total, over = total + reward, terminated or truncated
        returns.append(info["score"] if isinstance(env, Bsuite) and info else total)
    env.close()
    return float(np.mean(returns))

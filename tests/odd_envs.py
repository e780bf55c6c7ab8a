"""Environments with the habits of real ones, each of which is easy to misread."""

import copy
import os
import random
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from gymnasium.wrappers import NormalizeObservation, NormalizeReward


class Walk(gymnasium.Env):
    """Counts its four steps. Each pays the action, plus 1."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = Box(0, 4, (1,))
    action_space = Discrete(3)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def show(self):
        return np.float32([self.steps]), {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show()

    def step(self, action):
        self.steps += 1
        observation, info = self.show()
        return observation, 1.0 + np.sum(action), self.steps == 4, False, info

    def render(self):
        return np.zeros((40, 40, 3), np.uint8)


class Gated(Walk):
    """Action 2 is never allowed, and the other two are in turn. Copies share the mask's array."""

    mask = np.zeros(3, np.int8)

    def __init__(self, place):
        seen, mask, self.place = Walk.observation_space, MultiBinary(3), place
        self.observation_space = {
            "observation": Dict(observation=seen, action_mask=mask),
            "nested": Dict(agent=Dict(observation=seen, action_mask=mask)),
            "tianshou": Dict(obs=seen, mask=mask),
        }.get(place, seen)
        if place == "method":
            self.action_masks = lambda: self.mask
        if place == "singular":
            self.action_mask = lambda: self.mask

    def show(self):
        seen, self.mask[:] = np.float32([self.steps]), np.arange(3) == self.steps % 2
        both = {"observation": seen, "action_mask": self.mask}
        forms = {"observation": both, "nested": {"agent": both}}
        forms["tianshou"] = {"obs": seen, "mask": self.mask}
        return forms.get(self.place, seen), {self.place: self.mask}


class Dials(Walk):
    """Two dials, with sb3-contrib's mask: the first must be at 1."""

    def __init__(self, binary):
        self.action_space = MultiBinary(2) if binary else MultiDiscrete([2, 3])

    def action_masks(self):
        return [False, True, True, True] + [True] * isinstance(self.action_space, MultiDiscrete)


class Shows(Walk):
    """Shows `first` until its third step, and then `later`."""

    def __init__(self, space, first, later, dtype=None):
        self.observation_space, self.values, self.dtype = SPACES[space], (first, later), dtype

    def show(self):
        value = self.values[self.steps >= 3]
        return np.full(self.observation_space.shape, value, self.dtype), {}


SPACES = {
    "picture": Box(0, 255, (40, 40, 1), np.uint8),
    "stencil": Box(0, 1, (40, 40, 1), np.uint8),
    "float_picture": Box(0, 255, (40, 40, 1), np.float32),
    "bytes": Box(0, 255, (2,), np.uint8),
    "flags": MultiBinary(2),
    "choice": Discrete(3),
    "count": Box(0, 2**62, (1,), np.int64),
    "real": Box(-np.inf, np.inf, (1,), np.float64),
}


class Shared(Walk):
    """Every copy draws into one array, and uses up the list that it is given."""

    buffer = np.zeros(1, np.float32)

    def __init__(self, cards=(1,)):
        self.card = cards.pop() if isinstance(cards, list) else 1

    def show(self):
        self.buffer[:] = self.np_random.random()
        return self.buffer, {}


class Dice(Walk):
    """Takes its randomness from where Gymnasium does not seed it."""

    def __init__(self, source):
        self.source, self.own = source, np.random.default_rng(0)
        self.bias = np.random.random() + random.random() if source == "constructor" else 0

    def reset(self, *, seed=None, options=None):
        if self.source == "any_seed":
            self.own = np.random.default_rng(seed)
        if self.source == "fixed":
            random.seed(7)
            np.random.seed(7)
        self.steps = 0
        return self.show()

    def show(self):
        draw = {
            "numpy": np.random.randn,
            "python": random.random,
            "python_late": lambda: random.random() if self.steps > 1 else 0,
            "np_random": lambda: self.np_random.random(),
            "space": lambda: self.observation_space.sample()[0],
            "constructor": lambda: self.bias,
            "any_seed": self.own.random,
            "fixed": lambda: random.random() + np.random.random(),
        }[self.source]
        return np.float32([draw()]), {}


class Licensed(Walk):
    """Allows one open instance in a process, or with `lock`, on the machine."""

    holder = None

    def __init__(self, render_mode=None, lock=None, lucky=False):
        if Licensed.holder == os.getpid():
            raise RuntimeError("the simulator is already open")
        self.render_mode, self.lock, self.lucky = render_mode, lock and Path(lock), lucky
        if self.lock:
            self.lock.touch(exist_ok=False)
        Licensed.holder = os.getpid()

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.lucky * self.np_random.random(), *rest

    def close(self):
        Licensed.holder = None
        if self.lock:
            self.lock.unlink()


class LicensedLate(Walk):
    def reset(self, *, seed=None, options=None):
        if Licensed.holder not in (None, self):
            raise RuntimeError("the simulator is already open")
        Licensed.holder = self
        return super().reset(seed=seed)

    def close(self):
        if Licensed.holder is self:
            Licensed.holder = None


class Level(Walk):
    def __init__(self):
        self.pay = np.random.random()

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.pay, *rest


class Plans(Walk):
    """Tries each step out on a copy first."""

    def step(self, action, trial=False):
        if not trial:
            copy.copy(self).step(action, trial=True)
        return super().step(action)


class LooksAhead(gymnasium.Wrapper):
    def step(self, action):
        assert isinstance(self.env, gymnasium.wrappers.OrderEnforcing)
        copy.copy(self.unwrapped).step(action)
        copy.deepcopy(self.env).step(action)
        return self.env.step(action)


class Vectorial(Walk):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, np.array([reward, 0]), *rest


class Summed(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward.sum()


def scalarized():
    return Summed(Vectorial())


class Unlicensed(Licensed):
    def __init__(self, lucky=False):
        self.lock, self.lucky = None, lucky


class EndsBlank(Walk):
    def __init__(self, last=None):
        self.last = last and np.float32([float(last)])

    def show(self):
        return (self.last, {}) if self.steps == 4 else super().show()


class NoSeed(Walk):
    def reset(self):
        return super().reset()[0]


class NoInfo(Walk):
    def reset(self, *, seed=None, options=None):
        return super().reset()[0]


class FourValues(Walk):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, terminated, info


class Adapter(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        return observation, reward, done, False, info


def adapted():
    return Adapter(FourValues())


OldGym = type("OldGym", (type("Env", (), {"__module__": "gym.core"}),), {})
Game = type("Game", (type("AECEnv", (), {"__module__": "pettingzoo.utils.env"}),), {})
Control = type("Control", (type("Environment", (), {"__module__": "dm_env._environment"}),), {})


def wrapped_game():
    return type("OrderEnforcingWrapper", (), {"__module__": "pettingzoo.utils.wrappers"})()


class Centred(gymnasium.ObservationWrapper):
    total = count = 0

    def observation(self, observation):
        self.total, self.count = self.total + observation, self.count + 1
        return observation - self.total / self.count


class Noisy(gymnasium.ObservationWrapper):
    def __init__(self, env, seed=None):
        super().__init__(env)
        self.noise, self.hidden = np.random.default_rng(seed), [np.random.default_rng()]
        self.seeded = seed is not None

    def observation(self, observation):
        return observation + (self.noise if self.seeded else self.hidden[0]).random()


class Twice(gymnasium.Wrapper):
    """Repeats each action, and pays a hundredth."""

    def step(self, action):
        self.env.step(action)
        observation, reward, *rest = self.env.step(action)
        return observation, reward / 100, *rest


def normalized_observations():
    return NormalizeObservation(Walk())


def normalized_rewards(render_mode=None):
    return NormalizeReward(Walk(render_mode))


normalized_rewards.metadata = Walk.metadata
gymnasium.register("FourValues-v0", FourValues, max_episode_steps=9)

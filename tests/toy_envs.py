"""Tiny environments with known answers. `env.id=toy_envs:Loop-v0` imports this file."""

import os

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple


class Loop(gymnasium.Env):
    """One state and a constant reward. Five steps end it, by a time limit or a terminal state."""

    observation_space = Box(0, 1, (1,))
    action_space = Discrete(2)

    def __init__(self, reward=1.0, terminal=False, length=5, chatty=False, crash_at=None):
        self.crash_at = crash_at
        self.reward, self.terminal, self.length, self.chatty = reward, terminal, length, chatty

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.chatty:
            print("a new episode")
            os.write(1, b"as native code would print")
        self.steps = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.steps == self.crash_at:
            raise OSError("the simulator went away")
        over = self.steps == self.length
        return np.ones(1, np.float32), self.reward, over and self.terminal, over, {}


class Counter(gymnasium.Env):
    """Observes [identity, episode, step], in one buffer that it overwrites.

    The reward is 10 * step + action. Episodes end at random, in either way.
    """

    observation_space = Box(0, np.inf, (3,))
    action_space = Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.state = np.array([seed % 100_000, 0, 0], np.float32)
        self.state[1:] = self.state[1] + 1, 0
        return self.state, {}

    def step(self, action):
        reward = 10 * self.state[2] + action
        self.state[2] += 1
        terminated, truncated = self.np_random.random(2) < 0.15
        return self.state, reward, terminated, truncated, {}


class ShortOrLong(gymnasium.Env):
    """Pays 1 a step, for 1 step or for 50, with equal chance."""

    observation_space = Box(0, 1, (1,))
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.choice([1, 50])
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.left -= 1
        return np.ones(1, np.float32), 1.0, self.left == 0, False, {}


class Cue(gymnasium.Env):
    """Shows one of two cues, and pays 1 for the action that goes with it."""

    def __init__(self, form):
        self.form = form
        self.observation_space, self.action_space = {
            "image": (Box(0, 255, (42, 50, 3), np.uint8), Discrete(2, start=5)),
            "discrete": (Discrete(2, start=-1), MultiDiscrete([2, 3], start=[0, 1])),
            "nested": (
                Dict([("z", Tuple([Discrete(2), MultiBinary(2)])), ("a", Box(-np.inf, 9, (2, 2)))]),
                MultiBinary(2),
            ),
        }[form]

    def cue(self, which):
        """Return the observation and its paying action."""
        if self.form == "image":
            image = np.zeros((42, 50, 3), np.uint8)
            image[10:20, 10:20, 2 * which] = 255
            return image, 5 + which
        if self.form == "discrete":
            return which - 1, [[0, 3], [1, 2]][which]
        parts = {"a": np.ones((2, 2), np.float32), "z": (which, np.zeros(2, np.int8))}
        return parts, [which, 1 - which]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation, self.answer = self.cue(int(self.np_random.integers(2)))
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation, float(np.array_equal(action, self.answer)), True, False, {}


for env in (Loop, Counter, ShortOrLong, Cue):
    gymnasium.register(f"{env.__name__}-v0", env)

"""Small tasks on which one part of the DQN family has a known effect."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


def one_hot(index: int, size: int) -> np.ndarray:
    return (np.arange(size) == index).astype(np.float32)


class NoisyChoices(gymnasium.Env):
    """One step leads to a state whose 10 actions all pay noise. Every true value is 0."""

    observation_space, action_space = Box(0, 1, (2,)), Discrete(10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.chosen = False
        return one_hot(0, 2), {}

    def step(self, action):
        last, self.chosen = self.chosen, True
        return one_hot(1, 2), last * self.np_random.normal(), last, False, {}


class TwoPeaks(gymnasium.Env):
    """Pays 1, and then -4 or, three times in four, 4. At a gamma of 0.5, that is -1 or 3."""

    observation_space, action_space = Box(0, 1, (2,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.last = False
        return one_hot(0, 2), {}

    def step(self, action):
        last, self.last = self.last, True
        reward = self.np_random.choice([-4.0, 4.0], p=[0.25, 0.75]) if last else 1.0
        return one_hot(1, 2), reward, last, False, {}


class BlindCliffwalk(gymnasium.Env):
    """One action in each state goes on, and the other ends it. Only the last step pays.

    From Schaul et al. (2016). Random play is paid once in 2 ** size episodes.
    """

    def __init__(self, size=8):
        self.size = size
        self.observation_space, self.action_space = Box(0, 1, (size,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return one_hot(0, self.size), {}

    def step(self, action):
        fell = action != self.place % 2
        self.place += not fell
        won = self.place == self.size
        return one_hot(self.place, self.size), float(won), fell or won, False, {}


class DeepSea(gymnasium.Env):
    """Each step sinks a row, and moves left or right. Right costs a little, and its corner pays 1.

    From Osband et al. (2018). Which action means right differs from cell to cell.
    """

    def __init__(self, size=20):
        self.size, self.right = size, np.random.default_rng(0).integers(2, size=(size, size))
        self.observation_space, self.action_space = Discrete(size * (size + 1) // 2), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = self.column = 0
        return 0, {}

    def step(self, action):
        right = action == self.right[self.row, self.column]
        self.row, self.column = self.row + 1, self.column + 1 if right else max(self.column - 1, 0)
        over, reward = self.row == self.size, (self.column == self.size) - right * 0.01 / self.size
        cell = 0 if over else self.row * (self.row + 1) // 2 + self.column
        return cell, reward, over, False, {}


class Recall(gymnasium.Env):
    """Shows one of two cues, then nothing for a while, then pays 1 for naming the cue."""

    observation_space, action_space = Box(-1, 1, (2,)), Discrete(2)

    def __init__(self, delay=6):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = self.np_random.integers(2), 0
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.steps += 1
        over = self.steps > self.delay
        asking = np.float32([0, self.steps == self.delay])
        return asking, float(over and action == self.cue), over, False, {}


for task in (NoisyChoices, TwoPeaks, BlindCliffwalk, DeepSea, Recall):
    gymnasium.register(f"{task.__name__}-v0", task)

"""Tiny environments with known answers. `env.id=toy_envs:Loop-v0` imports this file."""

import os
import signal

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple


class Loop(gymnasium.Env):
    """One state and a constant reward. Five steps end it, by a time limit or a terminal state."""

    observation_space = Box(0, 1, (1,))
    action_space = Discrete(2)

    def __init__(self, reward=1.0, terminal=False, length=5, chatty=False):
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


class Faulty(CartPoleEnv):
    """Goes wrong at its 40th step, unless a file named `mended` exists."""

    def __init__(self, fault):
        super().__init__()
        self.fault, self.left = fault, 40

    def step(self, action):
        self.left -= 1
        observation, reward, *rest = super().step(action)
        if self.left == 0 and not os.path.exists("mended"):
            if self.fault == "raise":
                raise OSError("the simulator went away")
            if self.fault == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.fault == "reward":
                reward = np.nan
            else:
                observation = np.full(4, np.nan)
        return observation, reward, *rest


class Sentences(gymnasium.spaces.Space):
    """A space of sentences that is not Gymnasium's Text, like MiniGrid's missions."""

    def sample(self):
        return "go left"


def picture(shape, high=255, dtype=np.uint8, low=0):
    """A space of images, and a way to draw the cue as a bright half."""

    def draw(which):
        image = np.full(shape, max(low, -1), dtype)
        halves = np.split(image, 2, axis=int(np.argmax(shape)))
        halves[which][...] = min(high, 255)
        return image

    return Box(low, high, shape, dtype), draw


FORMS = {
    "rgb": picture((42, 50, 3)),
    "large": picture((480, 640, 3)),
    "grey": picture((40, 48)),
    "stacked_rgb": picture((2, 40, 48, 3)),
    "float_channels_first": picture((3, 40, 48), 1.0, np.float32),
    "unbounded_image": picture((40, 48, 1), np.inf, np.float32, -np.inf),
    "loose_table": picture((50, 40), 1e5, np.float32, -1e5),
    "small_bool": picture((10, 10, 4), 1, bool),
    "discrete": (Discrete(2, start=-1), lambda which: which - 1),
    "scalar": (Box(0, 1, ()), float),
    "far_from_zero": (Box(-np.inf, np.inf, (2,)), lambda which: [50_000 + 3 * which, 1e-4]),
    "tiny": (Box(-1, 1, (1,)), lambda which: [1e-5 * which]),
    "text": (Text(20), lambda which: ["red on blue", "blue on red"][which]),
    "nested": (
        Dict([("z", Tuple([Discrete(2), MultiBinary(2)])), ("a", Box(-np.inf, 9, (2, 2)))]),
        lambda which: {"a": np.ones((2, 2), np.float32), "z": (which, np.zeros(2, np.int8))},
    ),
    "image_and_mission": (
        Dict(image=Box(0, 255, (40, 40, 3), np.uint8), mission=Sentences()),
        lambda which: {"image": np.zeros((40, 40, 3), np.uint8), "mission": f"go {which}"},
    ),
}
ANSWERS = {
    "discrete": (Discrete(2, start=5), [5, 6]),
    "multi": (MultiDiscrete([2, 3], start=[0, 1]), [[0, 3], [1, 2]]),
    "binary": (MultiBinary(2), [[0, 1], [1, 0]]),
    "box": (Box(np.array([-1, 3]), np.array([0, 4]), dtype=int), [[-1, 4], [0, 3]]),
    "tuple": (Tuple([Discrete(2), Discrete(2, start=1)]), [(0, 2), (1, 1)]),
}


class Cue(gymnasium.Env):
    """Shows one of two cues, and pays 1 for the action that goes with it."""

    def __init__(self, form, actions="discrete"):
        self.observation_space, self.draw = FORMS[form]
        self.action_space, self.answers = ANSWERS[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.which = int(self.np_random.integers(2))
        return self.draw(self.which), {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = float(np.array_equal(action, self.answers[self.which]))
        return self.draw(self.which), reward, True, False, {}


class Masked(gymnasium.Env):
    """Action a pays a. The best one, 2, is allowed in half of the steps, at random."""

    observation_space = Box(0, 1, (1,))
    action_space = Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show()

    def show(self):
        self.mask = np.array([1, 1, self.np_random.integers(2)], np.int8)
        return np.ones(1, np.float32), {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action], "a forbidden action"
        self.steps += 1
        observation, info = self.show()
        return observation, float(action), False, self.steps == 4, info


class Unrepeatable(Counter):
    """Its episodes are numbered from a source that no seed controls."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state[0] = int.from_bytes(os.urandom(2))
        return self.state, {}


class Awkward(gymnasium.Env):
    """Takes its randomness from where Gymnasium does not look, or pays by a hidden count."""

    observation_space = Box(1000, 1001, (1,))
    action_space = Discrete(2)
    episodes = 0

    def __init__(self, habit):
        self.habit = habit

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            np.random.seed(seed)
            philox = np.random.Generator(np.random.Philox(seed))
            self.np_random = np.random.RandomState(seed) if self.habit == "legacy" else philox
        self.steps, self.episodes = 0, self.episodes + 1
        return self.show()

    def show(self):
        source = np.random if self.habit == "global" else self.np_random
        self.legal = os.urandom(1)[0] % 2 if self.habit == "cards" else 0
        return np.float32([1000 + source.random()]), {"action_mask": np.arange(2) == self.legal}

    def step(self, action):
        assert action == self.legal, "an illegal move"
        self.steps += 1
        (observation, info), reward = self.show(), self.episodes if self.habit == "count" else 1
        return observation, reward, self.steps == 7, False, info


class Linear(gymnasium.Env):
    """s' = A s + B a + C, exactly."""

    C = np.array([0.05, -0.1])
    observation_space = Box(-np.inf, np.inf, (2,), np.float64)
    action_space = Box(-20, 30, (1,))

    def __init__(self, b=(0.0, 0.5), coupling=0.2):
        self.B, self.A = np.array(b)[:, None], np.array([[1.05, coupling], [0.0, 0.9]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.np_random.normal(size=2), 0
        return self.state, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.state, self.steps = self.A @ self.state + self.B @ action + self.C, self.steps + 1
        return self.state, -self.state @ self.state, False, self.steps == 20, {}


class Aim(gymnasium.Env):
    """Pays 1, less the squared miss of a point inside lopsided bounds. A time limit ends it."""

    POINT = np.array([14.0, -0.003])
    observation_space = Box(0, 1, (1,))

    def __init__(self, high=20.0):
        self.action_space = Box(np.float32([10, -0.004]), np.float32([high, 0]))

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        miss = (action - self.POINT) / [5, 0.002]
        return np.ones(1, np.float32), 1 - miss @ miss, False, True, {}


for env in (Loop, Counter, ShortOrLong, Faulty, Cue, Masked, Unrepeatable, Awkward, Linear, Aim):
    gymnasium.register(f"{env.__name__}-v0", env)

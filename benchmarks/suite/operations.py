"""Problems from operations, small enough that any policy's return can be computed exactly.

None of them ends by itself. They show raw counts, and pay in their own currency.
"""

import itertools
from collections.abc import Iterator
from functools import cache

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from scipy.stats import binom, poisson

HORIZON = 200

State = tuple[int, ...]
Outcome = tuple[float, float, State]  # Its probability, its reward and the next state.


class Problem(gymnasium.Env):
    sizes: State  # How many values each number of the state has. Each starts at 0.
    actions: int

    @staticmethod
    def outcomes(state: State, action: int) -> Iterator[Outcome]:
        raise NotImplementedError

    def __init__(self) -> None:
        self.observation_space = Box(0, np.float32(self.sizes) - 1)
        self.action_space = Discrete(self.actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = (0,) * len(self.sizes), 0
        return np.float32(self.state), {}

    def step(self, action):
        cumulative, outcomes = _table(type(self), self.state, int(action))
        _, reward, self.state = outcomes[cumulative.searchsorted(self.np_random.random())]
        self.steps += 1
        return np.float32(self.state), reward, False, self.steps == HORIZON, {}


@cache
def _table(problem: type[Problem], state: State, action: int) -> tuple[np.ndarray, list[Outcome]]:
    outcomes = list(problem.outcomes(state, action))
    cumulative = np.cumsum([probability for probability, _, _ in outcomes])
    return cumulative / cumulative[-1], outcomes


class Stock(Problem):
    """Order up to 8 items, which arrive a day later. Demand that finds none is lost."""

    sizes, actions = (21, 9), 9  # On the shelf, and on their way.
    demands = np.diff(poisson.cdf(range(12), 4), prepend=0, append=1)

    @staticmethod
    def outcomes(state, action):
        shelf = min(20, sum(state))
        for demand, probability in enumerate(Stock.demands):
            sold = min(shelf, demand)
            cost = 300 * (action > 0) + 120 * action + 25 * (shelf - sold)
            yield probability, 300.0 * sold - cost, (shelf - sold, action)


class Queue(Problem):
    """One server chooses between two queues, and loses a step in moving. Waiting costs."""

    sizes, actions = (11, 11, 2), 2  # Each queue's length, and where the server is.

    @staticmethod
    def outcomes(state, action):
        *lengths, place = state
        service = (0.9, 0.7)[place] if action == place and lengths[place] else 0
        cost = 0.01 * lengths[0] + 0.03 * lengths[1]
        for events in itertools.product((0, 1), repeat=3):
            *after, served = events
            after = np.add(after, lengths)
            after[place] -= served
            probability = binom.pmf(events, 1, (0.3, 0.2, service)).prod()
            if probability:
                turned_away = np.count_nonzero(after > 10)
                yield probability, -cost - turned_away, (*np.minimum(after, 10).tolist(), action)


class Maintenance(Problem):
    """Two machines wear, and stop at level 7. Servicing both at once shares the call-out fee."""

    sizes, actions = (8, 8), 4  # Each bit of an action services one machine.

    @staticmethod
    def outcomes(state, action):
        reward, wear = -40.0 * (action > 0), []
        for machine, level in enumerate(state):
            if action >> machine & 1:
                reward -= 150 if level == 7 else 15
                wear.append([(1, 0)])
            else:
                reward += 0 if level == 7 else 20 - level
                rate = (0.15, 0.25)[machine]
                wear.append([(binom.pmf(n, 2, rate), min(7, level + n)) for n in range(3)])
        for (p, first), (q, second) in itertools.product(*wear):
            yield p * q, reward, (first, second)


def model(problem: type[Problem]) -> tuple[np.ndarray, np.ndarray]:
    """Return the transitions [state, action, state] and the mean rewards [state, action]."""
    states = list(np.ndindex(problem.sizes))
    moves = np.zeros((len(states), problem.actions, len(states)))
    rewards = np.zeros(moves.shape[:2])
    for (index, state), action in itertools.product(enumerate(states), range(problem.actions)):
        for probability, reward, after in problem.outcomes(state, action):
            moves[index, action, np.ravel_multi_index(after, problem.sizes)] += probability
            rewards[index, action] += probability * reward
    return moves, rewards


def best_policy(problem: type[Problem]) -> np.ndarray:
    """Return the actions with the best reward in the long run, since an agent sees no clock."""
    moves, rewards = model(problem)
    q = rewards
    for _ in range(10 * HORIZON):
        q = rewards + moves @ q.max(axis=1)
    return q.argmax(axis=1)


def exact_return(problem: type[Problem], policy: np.ndarray) -> float:
    moves, rewards = (each[range(len(policy)), policy] for each in model(problem))
    values = np.zeros(len(policy))
    for _ in range(HORIZON):
        values = rewards + moves @ values
    return float(values[0])

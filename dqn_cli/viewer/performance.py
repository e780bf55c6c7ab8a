"""One checkpoint playing one episode, and what it thinks along the way."""

import numpy as np

from dqn_cli.envs.base import Envs
from dqn_cli.envs.protocols import Protocol
from dqn_cli.training.evaluation import explore
from dqn_cli.training.policy import Policy

HISTORY_STEPS = 512
SPREAD_DECAY = 0.95  # Per step, so that one dire moment does not flatten the bars for good.


class Performance:
    """Between steps, the values and the action are those for the screen that is showing."""

    def __init__(
        self, policy: Policy, envs: Envs, protocol: Protocol, seed: int, random: np.random.Generator
    ) -> None:
        self._policy, self._envs, self._protocol, self._random = policy, envs, protocol, random
        self._state = policy.blank_state()
        self.continuous = policy.spaces.continuous
        self.steps, self.score = 0, 0.0
        self.over = self.capped = False
        # The newest steps' values, and the rewards that followed. NaN is "no value".
        self.values: list[float] = []
        self.rewards: list[float] = []
        self.spread = 0.0  # The widest gap between two allowed actions' values, of late.
        self._observation = envs.reset([seed]).observation
        self._think()

    def step(self) -> None:
        if self.over:
            return
        self._envs.send(self.action)
        timestep = self._envs.recv()
        self.steps += 1
        self.rewards.append(float(timestep.reward[0]))
        self.score += self.rewards[-1]
        self.capped = not timestep.first[0] and self.steps >= self._protocol.max_steps
        self.over = self.capped or bool(timestep.first[0])
        if not self.over:
            self._observation = timestep.observation
            self._think()

    def _think(self) -> None:
        # Taken at every step, because an episode's end comes with the next one's screen.
        self.screen = self._envs.render()
        policy, observation = self._policy, self._observation
        self.q = policy.batch_q_values(observation, self._state)[0][0]
        best, self._state = policy.batch_act(observation, self._state)
        mask = None if observation.mask is None else observation.mask[0]
        epsilon = self._protocol.epsilon
        self.action = np.array([explore(policy.spaces, best[0], mask, epsilon, self._random)])
        self.allowed = np.ones(len(self.q), bool) if mask is None else mask
        self.spread = max(SPREAD_DECAY * self.spread, float(np.ptp(self.q[self.allowed])))
        if len(self.values) == HISTORY_STEPS:  # A jump is easier to read than a crawl.
            half = HISTORY_STEPS // 2
            del self.values[:half], self.rewards[:half]
        self.values.append(float(self.q[self.allowed].max()))

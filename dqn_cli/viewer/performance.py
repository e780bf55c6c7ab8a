"""One checkpoint playing one episode, and what it thinks along the way."""

import time

import numpy as np

from dqn_cli.envs.base import Envs
from dqn_cli.envs.protocols import Protocol
from dqn_cli.training.evaluation import explore
from dqn_cli.training.policy import Policy

HISTORY_STEPS = 512
SLOW_RENDER_S = 0.02  # MuJoCo with no GPU takes several times this.
SPREAD_DECAY = 0.95  # Per step, so that one dire moment does not flatten the bars for good.


class Performance:
    """Between steps, the values and the action are those for the screen that is showing."""

    def __init__(
        self, policy: Policy, envs: Envs, protocol: Protocol, seeds: tuple[int, int]
    ) -> None:
        self._policy, self._envs, self._protocol = policy, envs, protocol
        seed, self._random = seeds[0], np.random.default_rng(seeds[1])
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
        self.screen, self._render_s = envs.render(), 0.0

    def advance(self, steps: int) -> None:
        """Any screen may be the last, since an episode's end comes with the next one's.

        So all are rendered, unless that is slow. Then only the one that will be shown is.
        """
        for left in reversed(range(steps)):
            if not self.over:
                self._step()
            if not self.over and (not left or self._render_s < SLOW_RENDER_S):
                began = time.perf_counter()
                self.screen = self._envs.render()
                self._render_s = time.perf_counter() - began

    def _step(self) -> None:
        self._envs.send(self.action)
        timestep = self._envs.recv()
        self.steps += 1
        self.rewards.append(float(timestep.score[0]))
        self.score += self.rewards[-1]
        self.capped = not timestep.first[0] and self.steps >= self._protocol.max_steps
        self.over = self.capped or bool(timestep.first[0])
        if not self.over:
            self._observation = timestep.observation
            self._think()

    def _think(self) -> None:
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

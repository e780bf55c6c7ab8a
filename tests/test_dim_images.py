"""An image that uses little of its declared range is magnified."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete


class DimCue(gymnasium.Env):
    """The brighter half says which action pays 1."""

    action_space = Discrete(2)

    def __init__(self, dtype, bright):
        self.observation_space, self.bright = Box(0, 255, (40, 40, 1), np.dtype(dtype)), bright

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        picture = np.zeros((40, 40, 1), self.observation_space.dtype)
        picture[20 * self.side : 20 * self.side + 20] = self.bright
        return picture, {}

    def step(self, action):
        reward = float(action == self.side)
        return self.reset()[0], reward, False, False, {}


gymnasium.register("DimCue-v0", DimCue, max_episode_steps=10)


@pytest.mark.parametrize(("dtype", "bright"), [("float32", 0.3), ("uint8", 1)])
def test_a_dim_cue_is_learnt(dqn, dtype, bright):
    words = f"env.kwargs.dtype={dtype} env.kwargs.bright={bright} schedule.total_steps=1500"
    assert dqn(f"train env=DimCue-v0 {words} out=run").status == 0
    assert dqn("eval checkpoint=run format=json").json["mean_return"] == 10

"""Watkins's cut traces: an n-step return stops before the first action that is not greedy.

Such returns converge to the greedy policy's values, whatever exploring costs. Asking the network
about every step of every return would take n passes, so a step keeps the verdict from when it was
last learnt from. One that has none yet stops a return.
"""

from typing import Annotated

import jax.numpy as jnp
from jax import Array

from dqn_cli.parts import Part
from dqn_cli.replay.notes import Notes
from dqn_cli.replay.replay import NEEDS_LONG_RETURNS, Batch, Cut, Replay


class Traces(Part):
    prefix = "agent."

    cut_traces: Annotated[bool, NEEDS_LONG_RETURNS] = False

    def init(self, replay: Replay) -> Notes | None:
        return Notes.blank(replay.ring_shape) if self.cut_traces else None

    def cut(self, greedy: Notes | None, n_step: int) -> Cut | None:
        if greedy is None:
            return None

        def most_steps(rows: Array, envs: Array) -> Array:
            goes_on = greedy.read(rows + 1, envs, n_step - 1) == 1
            return 1 + jnp.cumprod(goes_on, axis=1).sum(axis=1)

        return most_steps

    def update(self, greedy: Notes | None, batch: Batch, best_actions: Array) -> Notes | None:
        return greedy and greedy.write(batch, batch.transitions.action == best_actions)

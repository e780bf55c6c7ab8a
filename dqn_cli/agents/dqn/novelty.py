"""A bonus for rare pairs of a state and an action, counted by hashing (Tang et al., 2017).

It is measured against the batch's mean. So it is nothing where every state is new, and gives no
reason to make an episode longer. It is added as a batch is learnt from, and falls to zero, so
the final values are those of the task's own rewards.
"""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dqn_cli.agents.units import NEEDS_UNITS
from dqn_cli.errors import UsageError
from dqn_cli.parts import Key, Needs, Part
from dqn_cli.replay.notes import BLANK, Notes
from dqn_cli.replay.replay import Batch, Replay
from dqn_cli.settings import NonNegative, PositiveCount

BONUS = "exploration.novelty"
HASH_BITS = 18
CELLS = 1000  # About so many cover the states of the first batch, unless it has many features.


class Visits(NamedTuple):
    counts: Array  # [2 ** HASH_BITS] float32
    hashes: Notes  # Of each stored step. It is counted when it is first sampled.


class Novelty(Part):
    prefix = "exploration.novelty_"

    bonus: Annotated[NonNegative, Key(BONUS), NEEDS_UNITS] = 0.0  # In those units.
    steps: Annotated[PositiveCount, Needs(BONUS, f"{BONUS} above 0")] = 100_000  # Until it is 0.

    def check(self) -> None:
        if self.bonus and self.run.spaces.blank.vector is None:
            raise UsageError(f"{BONUS} counts vectors and small grids, and not images. Pass 0.")

    def init(self, replay: Replay) -> Visits | None:
        if not self.bonus:
            return None
        return Visits(jnp.zeros(2**HASH_BITS), Notes.blank(replay.ring_shape))

    def bonus_at(self, step: Array) -> Array:
        return self.bonus * jnp.clip(1 - step / self.steps, 0, 1)

    def add_bonus(
        self, visits: Visits | None, batch: Batch, scaled: Array, step: Array
    ) -> tuple[Visits | None, Batch]:
        """`scaled` [batch, features] is the batch's first vectors, as the network sees them."""
        if visits is None:
            return None, batch
        transitions, own = batch.transitions, batch.real & ~batch.demonstrated
        n_step, first = transitions.rewards.shape[1], _hash(scaled, transitions.action)
        hashes = visits.hashes.read(batch.rows, batch.envs, n_step)
        counts = visits.counts.at[first].add(jnp.float32(own & (hashes[:, 0] == BLANK)))
        hashes = hashes.at[:, 0].set(first)
        rarity = lax.rsqrt(jnp.maximum(counts[hashes], 1))
        bonus = self.bonus_at(step) * (rarity / rarity[:, 0].mean(where=own) - 1)
        taken = jnp.arange(n_step)[None] < transitions.steps[:, None]
        rewards = transitions.rewards + jnp.where(
            own[:, None] & taken & (hashes != BLANK), bonus, 0
        )
        visits = Visits(counts, visits.hashes.write(batch, first))
        return visits, batch._replace(transitions=transitions._replace(rewards=rewards))

    def schedules(self, step: Array) -> dict[str, Array]:
        return {"novelty": self.bonus_at(step)} if self.bonus else {}


def _hash(scaled: Array, actions: Array) -> Array:
    """Round each feature to a grid, and take a multiply-shift hash of it with the action."""
    features = scaled.shape[1]
    cells = jnp.round(scaled * max(1.0, CELLS ** (1 / features) / 4)).astype(jnp.int32)
    odd = np.random.RandomState(0).randint(2**31, size=1 + features).astype(np.uint32) * 2 + 1
    sums = (cells.astype(jnp.uint32) * odd[None, 1:]).sum(axis=1) + jnp.uint32(actions) * odd[0]
    return jnp.asarray((sums >> (32 - HASH_BITS)).astype(jnp.int32))

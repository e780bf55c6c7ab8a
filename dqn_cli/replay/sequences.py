"""Sequences for a recurrent network. One starts at each drawn row, and may span episodes."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from dqn_cli.envs.observations import Observation
from dqn_cli.parts import Part
from dqn_cli.replay.sampling import Draw
from dqn_cli.replay.storage import Storage
from dqn_cli.replay.windows import has_no_past, read_observation
from dqn_cli.settings import Count, PositiveCount

ETA = 0.9  # A sequence's priority is η max + (1 - η) mean (Kapturowski et al., 2019).


class Steps(NamedTuple):
    observation: Observation  # [time * batch]
    first: Array  # [time * batch] bool; nothing before this step belongs to its episode.


class Window(NamedTuple):
    burn_in: Steps | None
    steps: Steps  # Those that are learnt from, and the n after them.


class Sequences(Part):
    prefix = "replay."

    sequence_steps: Annotated[PositiveCount, Field(le=1000)] = 20
    burn_in_steps: Annotated[Count, Field(le=1000)] = 10  # Before those; they are only read.

    def read(self, storage: Storage, draw: Draw, n_step: int) -> Window:
        stack = self.run.spaces.frame_stack

        def steps(start: int, stop: int) -> Steps:
            rows, envs, _ = offset(draw, start, stop)
            read = jax.vmap(lambda row, env: read_observation(storage, row, env, stack))
            return Steps(read(rows, envs), has_no_past(storage, rows, envs, stack))

        burn_in = steps(-self.burn_in_steps, 0) if self.burn_in_steps else None
        return Window(burn_in, steps(0, self.sequence_steps + n_step))

    def priorities(self, errors: Array, real: Array) -> Array:
        """[time * batch] -> [batch]."""
        errors, real = (x.reshape(self.sequence_steps, -1) for x in (errors, real))
        mean = errors.sum(axis=0) / jnp.maximum(real.sum(axis=0), 1)
        return ETA * errors.max(axis=0) + (1 - ETA) * mean


def offset(draw: Draw, start: int, stop: int) -> Draw:
    """Return [time * batch] rows, from `start` to `stop` steps after each drawn one."""
    rows, envs, weights = (jnp.tile(x, stop - start) for x in draw)
    return Draw(rows + jnp.repeat(jnp.arange(start, stop), len(draw.rows)), envs, weights)

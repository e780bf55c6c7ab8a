"""Random shifts of the image (Kostrikov et al., 2020), so that a lesson holds nearby too.

Only a transition's first state moves, for all that reads it, such as Munchausen's bonus. The next
state stays as it was seen.
"""

from typing import Annotated

import jax
import jax.numpy as jnp
from jax import Array, lax

from dqn_cli.errors import UsageError
from dqn_cli.networks.cpu.control import materialize
from dqn_cli.parts import Needs, Part
from dqn_cli.replay.replay import Batch
from dqn_cli.settings import Count

SHIFT_KEY = 2**31 - 3  # Folded into an update's key, to keep the shifts apart from sampling.
NEEDS_NO_LSTM = Needs("network.lstm", "network.lstm=0", lambda width: not width)


class Shifts(Part):
    prefix = "agent."

    shift_pixels: Annotated[Count, NEEDS_NO_LSTM] = 0  # The most, along each axis.

    def check(self) -> None:
        image = self.run.spaces.blank.image
        if self.shift_pixels and image is None:
            raise UsageError("agent.shift_pixels moves images, and this task has none. Pass 0.")
        if image is not None and self.shift_pixels >= (side := min(image.shape[2:])):
            raise UsageError(
                f"agent.shift_pixels={self.shift_pixels} could move all of the image out of "
                f"sight. Pass less than {side}."
            )

    def apply(self, batch: Batch, key: Array) -> Batch:
        if not (most := self.shift_pixels):
            return batch
        observation, key = batch.transitions.observation, jax.random.fold_in(key, SHIFT_KEY)
        offsets = jax.random.randint(key, (len(batch.rows), 2), -most, most + 1)
        observation = observation._replace(image=shifted(observation.image, offsets, most))
        return batch._replace(transitions=batch.transitions._replace(observation=observation))


def shifted(images: Array, offsets: Array, most: int) -> Array:
    """Move each of [batch, channels, height, width] up and left by its [batch, 2] offsets.

    A strip that this uncovers keeps its pixels. Zeros there would draw an edge that is never seen
    in play, and repeating the border takes a CPU three times as long.
    """
    batch, channels, height, width = images.shape

    def crop(padded: Array, offset: Array) -> Array:
        return lax.dynamic_slice(padded, (0, *(most + offset)), images.shape[1:])

    def has_source(side: int, offsets: Array) -> Array:
        sources = jnp.arange(side)[None] + offsets[:, None]
        return (sources >= 0) & (sources < side)

    padded = materialize(jnp.pad(images, [(0, 0), (0, 0), (most, most), (most, most)]))
    moved = materialize(jax.vmap(crop)(padded, offsets))
    rows, columns = has_source(height, offsets[:, 0]), has_source(width, offsets[:, 1])
    covered = materialize((rows[:, :, None] & columns[:, None]).reshape(batch, 1, -1))
    moved, still = (each.reshape(batch, channels, -1) for each in (moved, images))
    return materialize(jnp.where(covered, moved, still)).reshape(images.shape)

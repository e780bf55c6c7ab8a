"""Give an environment the global generators to itself, as if it were alone in its process."""

import random
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.spaces import Space


class OwnGenerators:
    """Inside `with`, `random`, `np.random` and the spaces' `sample` draw from streams of its own.

    Python's generator is not put back afterwards, since reading its state costs as much as a small
    environment's step. `global_randomness_kept` does that once, for the environment's whole life.
    """

    def __init__(self) -> None:
        self._bits = np.random.MT19937(0)  # NumPy's own kind, so `np.random.seed` means the same.
        self._sampler = np.random.Generator(self._bits)
        self.spaces: Iterable[Space[Any]] = ()  # Copies share those that belong to their class.
        self._key: int | None = None

    def start(self, seed: int, episode: int) -> int:
        """Seed the streams for the next `with`, and return a seed that is this episode's alone."""
        self._key = seed + (episode << 64)
        twin = random.Random(self._key)
        self._first_draw, self._numpy_seed = twin.random(), twin.getrandbits(32)
        return twin.getrandbits(31)

    def __enter__(self) -> None:
        self._outer = np.random.get_bit_generator()
        np.random.set_bit_generator(self._bits)
        for space in self.spaces:
            space._np_random = self._sampler
        if self._key is None:
            random.setstate(self._state)
        else:
            random.seed(self._key)
            np.random.seed(self._numpy_seed)

    def __exit__(self, *_: object) -> None:
        """Most environments never use `random`, and one draw shows whether this one has."""
        np.random.set_bit_generator(self._outer)
        if self._key is not None:
            self._key, self._state = None, random.getstate()
            self._used = random.random() != self._first_draw
        elif self._used or random.random() != self._first_draw:
            self._used, self._state = True, random.getstate()

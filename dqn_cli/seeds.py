"""Independent streams of randomness, all derived from the run's seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum, unique

import numpy as np


@unique
class Stream(IntEnum):
    WEIGHTS = 0
    ACTING = 1
    LEARNING = 2
    TRAIN_ENVS = 3
    SELECTING_ENVS = 4  # Evaluations during training, which choose the best checkpoint.
    SELECTING_ACTING = 5
    RESEEDING = 6
    RESTARTED_ENVS = 7
    EVAL_ENVS = 8
    EVAL_ACTING = 9
    CONSTRUCTORS = 10


def derive_seeds(seed: int, stream: Stream, count: int = 1) -> list[int]:
    """Return `count` seeds that neighbouring runs do not share, as `seed + i` would be.

    They have 31 bits, because ALE takes a negative int32 to mean "unseeded".
    """
    words = np.random.SeedSequence([seed, int(stream)]).generate_state(count)
    return [int(word) >> 1 for word in words]


@contextmanager
def global_randomness_kept() -> Iterator[None]:
    """Some environments draw from these, and another instance of one must not disturb them."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)

"""Random shifts of the images in a batch."""

from itertools import product

import jax
import numpy as np
import pytest
from helpers import agent_of, config
from test_q_learner import started_runner

from dqn_cli.agents.dqn.shifts import shifted
from dqn_cli.errors import UsageError

OFFSETS = list(product(range(-2, 3), repeat=2))


def naively_shifted(image, down, right):
    result = image.copy()
    for row, column in np.ndindex(image.shape[1:]):
        if 0 <= row + down < image.shape[1] and 0 <= column + right < image.shape[2]:
            result[:, row, column] = image[:, row + down, column + right]
    return result


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_shift_moves_all_channels_together_and_leaves_the_uncovered_strip(dtype):
    images = np.random.default_rng(0).integers(256, size=(len(OFFSETS), 3, 5, 7)).astype(dtype)
    expected = [naively_shifted(x, *offset) for x, offset in zip(images, OFFSETS, strict=True)]
    np.testing.assert_array_equal(shifted(images, np.array(OFFSETS), 2), expected, strict=True)


def test_every_offset_is_drawn_and_only_the_first_state_moves():
    text = "env=pong env.num_envs=1 replay.capacity=300 replay.batch_size=200 agent.shift_pixels="
    learner, memory, _ = started_runner(f"{text}2", steps=30).state
    plain, moved = (
        jax.jit(agent_of(f"{text}{most}").sample_batch)(learner, memory, 0, jax.random.key(0))[1]
        for most in (0, 2)
    )
    before, after = (np.asarray(b.transitions.observation.image) for b in (plain, moved))
    every = [shifted(before, np.tile(offset, (200, 1)), 2) for offset in OFFSETS]
    matches = (np.stack(every) == after).all(axis=(2, 3, 4))
    assert (matches.sum(axis=0) == 1).all()
    assert matches.any(axis=1).all()
    rest = (
        b._replace(transitions=b.transitions._replace(observation=None)) for b in (plain, moved)
    )
    jax.tree.map(np.testing.assert_array_equal, *rest)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env=cartpole agent.shift_pixels=2", "has none"),
        ("env=pong agent.shift_pixels=84", "less than 84"),
        ("env=pong preset=drqn agent.shift_pixels=2", "needs network.lstm=0"),
    ],
)
def test_a_shift_that_cannot_apply_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        config(text)

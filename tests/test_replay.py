"""Replay against a twin that keeps every whole transition in a list."""

from collections import Counter
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from helpers import envs_of

from dqn_cli.envs.actions import DiscreteActions
from dqn_cli.envs.base import Timestep, first_timestep
from dqn_cli.envs.observations import Observation
from dqn_cli.envs.spaces import Spaces
from dqn_cli.replay.sampling import draw_uniform
from dqn_cli.replay.storage import init_storage, store
from dqn_cli.replay.transfer import Span, put_rows, rows_since
from dqn_cli.replay.windows import read_observation, read_transitions

store = jax.jit(store, static_argnums=3, donate_argnums=0)


@partial(jax.jit, static_argnums=(2, 3, 4))
def sample(storage, key, size, stack, n_step):
    rows, envs, _ = draw_uniform(storage, key, size, stack)
    return read_transitions(storage, rows, envs, stack, n_step)


def one_by_one(batch):
    batch = jax.device_get(batch)
    return (jax.tree.map(lambda x, i=i: x[i], batch) for i in range(len(batch.action)))


class NumberedFrames:
    """Every frame is a new number. Episodes and lives end at random."""

    def __init__(self, num_envs, stack, truncation):
        blank = Observation(np.zeros((1, stack), np.float32))
        self.spaces = SimpleNamespace(blank=blank, frame_stack=stack, actions=DiscreteActions)
        self.random, self.truncation = np.random.default_rng(0), truncation
        self.stacks, self.frames = np.zeros((num_envs, stack), np.float32), 0
        self.history = [[] for _ in range(num_envs)]
        self.push(np.ones(num_envs, bool))

    def push(self, where):
        numbers = self.frames + 1 + np.arange(where.sum())
        self.frames += where.sum()
        self.stacks[where] = np.column_stack([self.stacks[where, 1:], numbers])

    def step(self):
        count = len(self.stacks)
        actions, rewards = self.random.integers(5, size=count), self.random.normal(size=count)
        game_over, life_lost = self.random.random((2, count)) < 0.1
        over = game_over | (self.random.random(count) < self.truncation)
        terminated, before = game_over | life_lost, self.stacks.copy()
        self.push(np.ones(count, bool))
        after = self.stacks.copy()
        self.stacks[over] = 0
        self.push(over)
        for env, history in enumerate(self.history):
            history.append([x[env] for x in (before, actions, rewards, terminated, over, after)])
        truncated = over & ~terminated
        now, decoys = self.stacks.copy(), np.where(truncated[:, None], after, -999)
        timestep = Observation(now), rewards, terminated, truncated, over, Observation(decoys)
        return actions, Timestep(*timestep)

    def restart(self):
        """Leave every episode unfinished, as a resume does that cannot restore them."""
        self.stacks[:] = 0
        self.push(np.ones(len(self.stacks), bool))
        for history in filter(None, self.history):
            history[-1][4] = True
        count = len(self.stacks)
        return np.zeros(count, int), first_timestep(Observation(self.stacks.copy()), count)

    def transitions(self, n_step):
        """Map each observation's newest frame to its age and its n-step transition."""
        expected = {}
        for history in self.history:
            for t, (before, action, *_) in enumerate(history):
                rewards = []
                for *_, reward, terminated, over, after in history[t : t + n_step]:  # noqa: B007
                    rewards.append(reward)
                    if terminated or over:
                        break
                age = len(history) - t
                expected[before[-1]] = age, before, action, rewards, terminated, after
        return expected


def fill(source, capacity, steps, restart_at=None):
    num_envs, stack = source.stacks.shape
    storage = init_storage(source.spaces, num_envs, capacity)
    storage = store(storage, *source.restart(), stack)
    for step in range(steps):
        if step == restart_at:
            storage = store(storage, *source.restart(), stack)
        storage = store(storage, *source.step(), stack)
        yield storage


@pytest.mark.parametrize(
    ("num_envs", "capacity", "stack", "n_step", "truncation"),
    [
        (1, 7, 1, 1, 0.1),
        (3, 31, 4, 3, 0.1),
        (7, 50, 4, 5, 0.3),
        (2, 9, 3, 20, 0.0),
        (2, 1, 4, 2, 1.0),
    ],
)
def test_every_sample_matches_the_twin(num_envs, capacity, stack, n_step, truncation):
    source = NumberedFrames(num_envs, stack, truncation)
    for step, storage in enumerate(fill(source, capacity, steps=60, restart_at=25)):
        batch = jax.device_get(sample(storage, jax.random.key(step), 48, stack, n_step))
        expected = source.transitions(n_step)
        for got in one_by_one(batch):
            _, before, action, rewards, terminated, after = expected[got.observation.image[-1]]
            assert (got.action, got.steps, got.terminated) == (action, len(rewards), terminated)
            assert got.observation.image.tolist() == before.tolist()
            padded = np.pad(rewards, (0, n_step - len(rewards))).astype(np.float32)
            assert got.rewards.tolist() == padded.tolist()
            assert terminated or got.next_observation.image.tolist() == after.tolist()


@pytest.mark.parametrize("limit", [1, 2])
def test_a_limit_gives_the_transitions_of_that_n(limit):
    *_, storage = fill(NumberedFrames(3, 4, 0.1), 60, steps=50)
    rows, envs = jnp.indices((60, 3)).reshape(2, -1)
    limited = read_transitions(storage, rows, envs, 4, 4, jnp.int32(limit))
    short = read_transitions(storage, rows, envs, 4, limit)
    padded = short._replace(rewards=jnp.pad(short.rewards, [(0, 0), (0, 4 - limit)]))
    jax.tree.map(np.testing.assert_array_equal, limited, padded)


@pytest.mark.parametrize(("steps", "truncation"), [(8, 0.4), (100, 0.4), (100, 0.0)])
def test_sampling_is_uniform_over_the_newest_transitions(steps, truncation):
    source = NumberedFrames(3, 4, truncation)
    *_, storage = fill(source, 60, steps)
    draws = 100_000
    batch = sample(storage, jax.random.key(0), draws, 4, 3)
    counts = Counter(np.asarray(batch.observation.image)[:, -1].tolist())
    mean = draws / len(counts)
    assert all(abs(count - mean) < 4.5 * mean**0.5 for count in counts.values())
    # A truncation takes a row of its own, so at worst half of the capacity is transitions.
    kept_age = 10 if truncation else 20
    newest = {frame for frame, (age, *_) in source.transitions(3).items() if age <= kept_age}
    assert newest <= counts.keys()


@pytest.mark.parametrize("num_envs", [1, 7])
def test_transitions_from_a_real_environment_never_join_two_episodes(num_envs):
    envs, spaces = envs_of("env=toy_envs:Counter-v0", num_envs)
    random, actions = np.random.default_rng(0), np.zeros(num_envs, int)
    storage = store(init_storage(spaces, num_envs, 90), actions, envs.reset(range(num_envs)), 1)
    for _ in range(150):
        actions = random.integers(3, size=num_envs)
        envs.send(actions)
        storage = store(storage, actions, envs.recv(), 1)
    batch = jax.device_get(sample(storage, jax.random.key(0), 2000, 1, 3))
    np.testing.assert_array_equal(
        batch.rewards[:, 0], 10 * batch.observation.vector[:, 2] + batch.action
    )
    change, live = batch.next_observation.vector - batch.observation.vector, ~batch.terminated
    np.testing.assert_array_equal(change[live], np.outer(batch.steps[live], [0, 0, 1]))
    assert set(batch.steps[live]) == {1, 2, 3}
    assert set(batch.observation.vector[:, 0]) == set(range(num_envs))


def test_an_atari_frame_is_stored_once_as_bytes():
    spaces = Spaces(Box(0, 255, (4, 84, 84), np.uint8), Discrete(4), frame_stack=4)
    storage = jax.eval_shape(lambda: init_storage(spaces, 16, 1_000_000))
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(storage))
    assert 84 * 84 < size / 1_000_000 < 84 * 84 + 12


@pytest.mark.long
def test_rows_past_two_to_the_31_elements_are_stored_read_and_saved_in_their_places():
    spaces = Spaces(Box(0, 255, (4, 84, 84), np.uint8), Discrete(4), frame_stack=4)
    storage = jax.jit(lambda: init_storage(spaces, 2, 310_000))()
    start = np.full(2, 154_000, np.int32)
    assert start.sum(dtype=int) * 84 * 84 > 2**31
    storage = storage._replace(written=jax.device_put(start.copy()))
    frames = np.random.default_rng(0).integers(1, 256, (2, 4, 84, 84), np.uint8)
    for t in range(4):
        timestep = first_timestep(Observation(np.roll(frames, 3 - t, axis=1)), 2)
        storage = store(storage, np.zeros(2, int), timestep._replace(first=np.full(2, t == 0)), 4)
    span, rows = rows_since(storage, start)
    storage = put_rows(storage, Span(span.start + 500, span.stop + 500), rows)
    read = jax.jit(read_observation, static_argnums=3)
    for row in (154_003, 154_503):
        np.testing.assert_array_equal(read(storage, row, 1, 4).image, frames[1])
    assert not storage.rows.frame.image[:3000].any()  # Where an index that wrapped would land.

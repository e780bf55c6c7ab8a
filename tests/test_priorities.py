"""Prioritized replay against cumulative sums and a list of transitions."""

import jax
import numpy as np
import pytest
from helpers import small_run
from test_replay import NumberedFrames

from dqn_cli.replay import sum_tree
from dqn_cli.replay.priorities import UNIFORM_SHARE, Prioritization
from dqn_cli.replay.replay import Replay
from dqn_cli.replay.sampling import Draw
from dqn_cli.replay.windows import starts_a_transition

put, find = jax.jit(sum_tree.put), jax.jit(sum_tree.find)


@pytest.mark.parametrize("size", [1, 33, 5000])
def test_the_tree_matches_a_cumulative_sum(size):
    random, tree, values = np.random.default_rng(0), sum_tree.init_tree(size), np.zeros(size)
    for _ in range(20):
        leaves = random.choice(size, min(size, 20), replace=False)
        values[leaves] = random.integers(size == 1, 9, len(leaves))
        tree = put(tree, leaves, values[leaves])
        assert sum_tree.total(tree) == values.sum()
        points = random.integers(values.sum(), size=50) + 0.5
        expected = np.searchsorted(values.cumsum(), points)
        np.testing.assert_array_equal(find(tree, points / values.sum()), expected)


def test_rounding_never_finds_an_empty_leaf():
    values = np.where(np.arange(3000) % 7 == 3, np.logspace(-20, 8, 3000), 0)
    tree = put(sum_tree.init_tree(3000), np.arange(3000), values)
    assert values[find(tree, np.r_[np.linspace(0, 1, 5000), 1.0001])].all()


def test_the_trees_depth_grows_with_the_logarithm_of_its_size():
    depths = [len(jax.eval_shape(lambda n=n: sum_tree.init_tree(32**n))) for n in (2, 4, 6)]
    assert depths == [2, 4, 6]


def filling(steps, stack, window, batch_size=1, **options):
    source = NumberedFrames(3, stack, truncation=0.2)
    run = small_run(source.spaces, 3)
    by_error = Prioritization(run=run, priority_exponent=0.5, importance_steps=100, **options)
    replay = Replay(
        run=run, capacity=45, batch_size=batch_size, n_step=window, prioritized=by_error
    )
    add = jax.jit(replay.add)
    memory = add(replay.init(), *source.restart())
    for step in range(steps):
        memory = add(memory, *(source.restart() if step == 30 else source.step()))
        yield replay, memory


def places(storage):
    """Return the row and the environment at each leaf."""
    place, env = np.divmod(np.arange(storage.length * 3), 3)
    newest = np.asarray(storage.written)[env] - 1
    return newest - (newest - place) % storage.length, env, newest


@pytest.mark.parametrize(("stack", "window"), [(1, 1), (4, 3), (2, 40)])
def test_exactly_the_transitions_with_a_whole_window_have_a_priority(stack, window):
    starts = jax.jit(starts_a_transition, static_argnums=3)
    for _, (storage, priorities) in filling(70, stack, window):
        rows, envs, newest = places(storage)
        expected = starts(storage, rows, envs, stack) & (rows + window <= newest)
        np.testing.assert_array_equal(np.ravel(priorities.tree[0])[: len(rows)], expected)


def test_frequencies_and_weights_follow_the_priorities():
    *_, (replay, memory) = filling(60, 4, 1, batch_size=60_000)
    rows, envs, _ = places(memory.storage)
    live = np.ravel(memory.priorities.tree[0])[: len(rows)] > 0
    errors = np.random.default_rng(0).uniform(0.1, 9, live.sum())
    storage, drawn = memory.storage, Draw(rows[live], envs[live], None)
    priorities = replay.prioritized.update(memory.priorities, storage, drawn, errors)
    memory = memory._replace(priorities=priorities)
    assert memory.priorities.largest == pytest.approx(errors.max() ** 0.5)

    draw = jax.device_get(jax.jit(replay.draw)(memory, 50, jax.random.key(0)))
    probs = (1 - UNIFORM_SHARE) * errors**0.5 / (errors**0.5).sum() + UNIFORM_SHARE / len(errors)
    for row, env, prob in zip(rows[live], envs[live], probs, strict=True):
        hits = (draw.rows == row) & (draw.envs == env)
        assert hits.mean() == pytest.approx(prob, abs=3e-4)
        np.testing.assert_allclose(draw.weights[hits], (probs.min() / prob) ** 0.7, rtol=2e-3)


def test_before_any_window_is_whole_the_draw_is_uniform():
    *_, (replay, memory) = filling(3, 4, 20, batch_size=500)
    draw = jax.jit(replay.draw)(memory, 0, jax.random.key(0))
    assert len(set(zip(draw.rows.tolist(), draw.envs.tolist(), strict=True))) == 9
    np.testing.assert_array_equal(draw.weights, 1)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_importance_weights_scale_hubers_bound_only_if_asked(weighted):
    *_, (replay, memory) = filling(20, 1, 1, batch_size=50, clip_weighted_error=weighted)
    sample, key = jax.jit(replay.sample), jax.random.key(0)
    memory = jax.jit(replay.update_priorities)(memory, sample(memory, 0, key), np.arange(50.0))
    batch = sample(memory, 0, key)
    assert batch.weights.min() < 0.9
    np.testing.assert_array_equal(batch.clip_weights, batch.weights if weighted else 1)

"""A replay with demonstrations, against two replays that are drawn from and updated apart."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from helpers import small_run
from test_replay import NumberedFrames

from dqn_cli.replay.demos import DEMO_KEY, Demos, ReplayWithDemos
from dqn_cli.replay.priorities import Prioritization
from dqn_cli.replay.replay import Replay
from dqn_cli.replay.sequences import Sequences

OWN, SHOWN = 6, 2  # Of a batch of 8.


def filled(add, memory, source):
    add = jax.jit(add)
    memory = add(memory, *source.restart())
    for _ in range(30):
        memory = add(memory, *source.step())
    return memory


def side_by_side(own, demos):
    """At each step of the sequences come the agent's own rows, and then the demonstrations'."""
    time = len(own) // OWN
    pairs = zip(np.split(own, time), np.split(demos, time), strict=True)
    return np.concatenate([part for pair in pairs for part in pair])


@pytest.mark.parametrize("time", [1, 3])
def test_a_joined_batch_and_its_priorities_are_those_of_the_two_replays(time):
    source, teacher = NumberedFrames(3, 2, 0.1), NumberedFrames(1, 2, 0.1)
    run = small_run(source.spaces, 3)
    replay = Replay(
        run=run,
        capacity=45,
        batch_size=OWN + SHOWN,
        n_step=2,
        prioritized=Prioritization(run=run, importance_steps=100),
        sequences=Sequences(run=run, sequence_steps=time, burn_in_steps=2) if time > 1 else None,
    )
    joined = ReplayWithDemos(replay, Demos(run=run, demo_share=0.25, demo_capacity=40))
    own = replace(replay, batch_size=OWN)
    demos = replace(replay, run=replace(run, num_envs=1), capacity=40, batch_size=SHOWN)
    memory = filled(joined.add, filled(joined.add_demo, joined.init(), teacher), source)
    random, key = np.random.default_rng(0), jax.random.key(0)

    @jax.jit
    def apart(memory, own_errors, demo_errors):
        mine = own.sample(memory.own, 50, key)
        shown = demos.sample(memory.demos, 50, jax.random.fold_in(key, DEMO_KEY))
        updated = (
            own.update_priorities(memory.own, mine, own_errors),
            demos.update_priorities(memory.demos, shown, demo_errors),
        )
        return (mine, shown._replace(demonstrated=~shown.demonstrated)), updated

    @jax.jit
    def together(memory, errors, step):
        batch = joined.sample(memory, step, key)
        return batch, joined.update_priorities(memory, batch, errors)

    for _ in range(2):  # The second draw has unequal priorities.
        errors = [random.uniform(0.1, 9, time * size) for size in (OWN, SHOWN)]
        batches, expected = jax.device_get(apart(memory, *errors))
        batch, memory = together(memory, side_by_side(*errors), 50)
        close = partial(np.testing.assert_allclose, rtol=1e-6)
        jax.tree.map(close, batch, jax.tree.map(side_by_side, *batches))
        jax.tree.map(close, tuple(memory), expected)
    assert len(set(batch.weights.tolist())) > 2

    pretraining, _ = together(memory, side_by_side(*errors), -1)
    assert not pretraining.weights[~pretraining.demonstrated].any()
    alone = jax.jit(demos.sample)(memory.demos, -1, jax.random.fold_in(key, DEMO_KEY))
    assert pretraining.weights.mean() == pytest.approx(alone.weights.mean())

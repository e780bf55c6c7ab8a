"""Prioritized experience replay (Schaul et al., 2016), the proportional variant."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dqn_cli.networks.values.scalar import NEEDS_HUBER
from dqn_cli.parts import Key, Part
from dqn_cli.replay import sum_tree
from dqn_cli.replay.sampling import Draw, draw_uniform
from dqn_cli.replay.storage import Storage
from dqn_cli.replay.windows import oldest_rows, starts_a_transition
from dqn_cli.settings import Count, Share

UNIFORM_SHARE = 0.001  # Of the draws, so that a priority of zero can still be updated.


class Priorities(NamedTuple):
    tree: sum_tree.SumTree  # priority ** alpha, for each place in the ring.
    largest: Array  # [] float32; so far.


class Prioritization(Part):
    prefix = "replay."

    priority_exponent: Share = 0.6  # The paper's alpha.
    importance_start: Share = 0.4  # Its beta, which moves linearly
    importance_end: Share = 1.0  # to this,
    importance_steps: Count  # over this many steps from the run's start.
    # Huber's bound applies to the error times its importance weight, as in DeepMind's dqn_zoo.
    clip_weighted_error: Annotated[bool, Key("agent.clip_weighted_error"), NEEDS_HUBER] = False

    def init(self, storage: Storage) -> Priorities:
        return Priorities(sum_tree.init_tree(storage.length * len(storage.written)), jnp.float32(1))

    def importance_at(self, step: Array) -> Array:
        start, end = self.importance_start, self.importance_end
        return start + (end - start) * jnp.clip(step / max(self.importance_steps, 1), 0, 1)

    def draw(
        self, priorities: Priorities, storage: Storage, size: int, step: Array, key: Array
    ) -> Draw:
        tree, stack = priorities.tree, self.run.spaces.frame_stack
        key, uniform_key = jax.random.split(key)
        rows, envs, _ = draw_uniform(storage, uniform_key, size, stack)
        offsets, mixture_draws = jax.random.uniform(key, (2, size))
        total = sum_tree.total(tree)
        uniform_share = jnp.where(total > 0, UNIFORM_SHARE, 1.0)
        found = sum_tree.find(tree, (jnp.arange(size) + offsets) / size)  # One from each stratum.
        leaves = jnp.where(mixture_draws < uniform_share, _leaves(storage, rows, envs), found)
        places, envs = jnp.divmod(leaves, len(storage.written))
        newest = storage.written[envs] - 1
        stored = (storage.written - 1 - oldest_rows(storage, stack)).sum()
        probs = (1 - uniform_share) * sum_tree.get(tree, leaves) / jnp.where(total > 0, total, 1)
        probs += uniform_share / jnp.maximum(stored, 1)
        weights = (probs.min() / probs) ** self.importance_at(step)
        return Draw(newest - (newest - places) % storage.length, envs, weights)

    def update(
        self, priorities: Priorities, storage: Storage, draw: Draw, errors: Array
    ) -> Priorities:
        values = errors**self.priority_exponent
        tree = sum_tree.put(priorities.tree, _leaves(storage, draw.rows, draw.envs), values)
        return Priorities(tree, jnp.maximum(priorities.largest, values.max()))

    def admit(
        self, priorities: Priorities, storage: Storage, truncated: Array, window_steps: int
    ) -> Priorities:
        """A transition gets the highest priority once all `window_steps` after it are stored.

        Any sooner, it would be drawn almost at once, and learnt mostly from a short return. The
        places that the write head has reached are cleared.
        """
        stack, written = self.run.spaces.frame_stack, storage.written[:, None]
        envs = jnp.arange(len(written))[:, None]
        # The newest row or two, and once the ring is full, the oldest stack's history after them.
        cleared = written + jnp.arange(-2, stack - 1)[None]
        cleared = cleared.at[:, 0].add(~truncated)
        cleared = jnp.where(
            (cleared >= written) & (written <= storage.length), written - 1, cleared
        )
        ready = written - 1 - window_steps - jnp.stack([jnp.zeros_like(truncated), truncated], 1)
        admitted = starts_a_transition(storage, ready, envs, stack)
        rows = jnp.concatenate([cleared, jnp.where(admitted, ready, written - 1)], axis=1)
        values = jnp.concatenate([jnp.zeros(cleared.shape), admitted * priorities.largest], axis=1)
        leaves = _leaves(storage, rows, envs).ravel()
        return priorities._replace(tree=sum_tree.put(priorities.tree, leaves, values.ravel()))


def _leaves(storage: Storage, rows: Array, envs: Array) -> Array:
    return rows % storage.length * len(storage.written) + envs

"""A tree of sums, which finds a leaf in proportion to its value in logarithmic time.

It is wide and shallow, because a compiled step pays for each level far more than for its width.
A parent is always summed afresh from its children, so rounding errors never build up.
"""

import jax.numpy as jnp
from jax import Array

FAN_OUT = 32

SumTree = tuple[Array, ...]  # [nodes, FAN_OUT] float32 for each level, from the leaves upwards.


def init_tree(leaves: int) -> SumTree:
    nodes = -(-leaves // FAN_OUT)
    level = jnp.zeros((nodes, FAN_OUT), jnp.float32)
    return (level,) if nodes == 1 else (level, *init_tree(nodes))


def total(tree: SumTree) -> Array:
    return tree[-1].sum()


def get(tree: SumTree, leaves: Array) -> Array:
    return tree[0][leaves // FAN_OUT, leaves % FAN_OUT]


def put(tree: SumTree, leaves: Array, values: Array) -> SumTree:
    """Set some leaves. One that is named twice takes either of its values."""
    levels, index = [], leaves
    for level in tree:
        index, child = jnp.divmod(index, FAN_OUT)
        levels.append(level.at[index, child].set(values, mode="promise_in_bounds"))
        values = levels[-1][index].sum(axis=1)
    return tuple(levels)


def find(tree: SumTree, shares: Array) -> Array:
    """Return the leaves at these shares of the total. A leaf of zero is never one of them."""
    index, left = jnp.zeros(len(shares), jnp.int32), shares * total(tree)
    before = jnp.tri(FAN_OUT, k=-1, dtype=bool)[None]
    for level in reversed(tree):
        children = level[index]
        starts = jnp.where(before, children[:, None, :], 0).sum(axis=2)
        # The last child that is not empty and starts in time. Rounding cannot carry us past it.
        reached = (starts <= left[:, None]) & (children > 0)
        child = jnp.where(reached, jnp.arange(FAN_OUT)[None], 0).max(axis=1)
        left -= jnp.take_along_axis(starts, child[:, None], axis=1)[:, 0]
        index = index * FAN_OUT + child
    return index

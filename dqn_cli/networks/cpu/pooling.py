"""Max-pooling with a gradient that is fast on a CPU."""

from functools import reduce

import jax
import jax.numpy as jnp
from jax import Array, lax


@jax.custom_vjp
def max_pool(x: Array) -> Array:
    """Windows of 3 x 3 at stride 2, with a margin of 1. XLA's own gradient is slow on a CPU."""
    return reduce(jnp.maximum, _windows(x))


def _windows(x: Array) -> list[Array]:
    padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=-jnp.inf)
    height, width = x.shape[1:3]
    return [padded[:, i : i + height : 2, j : j + width : 2] for i in range(3) for j in range(3)]


def _pool_forward(x: Array) -> tuple[Array, tuple[Array, Array]]:
    windows = _windows(x)
    y = reduce(jnp.maximum, windows)
    argmax = jnp.zeros(y.shape, jnp.int8)
    for place, window in reversed(list(enumerate(windows))):  # A tie goes to the first.
        argmax = jnp.where(window == y, jnp.int8(place), argmax)
    return y, (lax.optimization_barrier(argmax), x[:0])  # The empty slice keeps only the shape.


def _pool_backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array]:
    """An even row of x lies in the middle of one window, and an odd row on the edges of two."""
    argmax, like = saved
    batch, rows, columns, channels = dy.shape
    argmax, dy = (jnp.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)]) for x in (argmax, dy))
    sources = [(1, 0)], [(2, 0), (0, 1)]  # A place in a window, and how far on that window is.

    def share(i: int, down: int, j: int, right: int) -> Array:
        window = jnp.s_[:, down : down + rows, right : right + columns]
        return jnp.where(argmax[window] == 3 * i + j, dy[window], 0)

    by_parity = [
        jnp.concatenate(
            [reduce(jnp.add, [share(*a, *b) for a in above for b in aside]) for aside in sources], 3
        )
        for above in sources
    ]
    dx = jnp.stack(by_parity, axis=2).reshape(batch, 2 * rows, 2 * columns, channels)
    return (dx[:, : like.shape[1], : like.shape[2]],)


max_pool.defvjp(_pool_forward, _pool_backward)

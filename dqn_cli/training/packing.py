"""Send a pytree's small arrays to compiled code as one row of bytes.

Each NumPy argument of a compiled function costs about as much as a small environment's step.
"""

from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

LARGE_BYTES = 2**16  # Copying such an array would cost more than passing it on its own.


class Packing:
    def __init__(self, like: Any) -> None:
        """`like` may hold only shapes and dtypes."""
        leaves, self._structure = jax.tree.flatten(like)
        self._is_small = [leaf.size * leaf.dtype.itemsize <= LARGE_BYTES for leaf in leaves]
        small = compress(leaves, self._is_small)
        self._row = np.dtype([(str(i), leaf.dtype, leaf.shape) for i, leaf in enumerate(small)])
        self.all_small, self.row_bytes = all(self._is_small), self._row.itemsize

    def blank_rows(self, count: int) -> np.ndarray:
        return np.zeros((count, self.row_bytes), np.uint8)

    def pack(self, tree: Any, row: np.ndarray) -> None:
        row.view(self._row)[0] = tuple(compress(jax.tree.leaves(tree), self._is_small))

    def large_in(self, tree: Any) -> list[Any]:
        if self.all_small:
            return []
        return [
            x for x, small in zip(jax.tree.leaves(tree), self._is_small, strict=True) if not small
        ]

    def unpack(self, row: Array, large: list[Any]) -> Any:
        def read(field: np.dtype[Any], start: int) -> Array:
            data, dtype = row[start : start + field.itemsize], field.base
            if dtype.itemsize == 1:
                return data.reshape(field.shape).astype(dtype)
            return lax.bitcast_convert_type(jnp.reshape(data, (*field.shape, -1)), dtype)

        fields: Any = self._row.fields
        small, rest = (read(*field) for field in fields.values()), iter(large)
        leaves = [next(small if is_small else rest) for is_small in self._is_small]
        return jax.tree.unflatten(self._structure, leaves)

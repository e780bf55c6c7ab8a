"""Pytrees as flat dictionaries of arrays, named by their paths."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dqn_cli.records.archive import DamagedError


def name_of(path: tuple[Any, ...]) -> str:
    return "/".join(filter(None, (jax.tree_util.keystr((key,), simple=True) for key in path)))


def flatten(tree: Any) -> dict[str, np.ndarray]:
    """bfloat16 is widened, so that a file opens in either precision."""

    def portable(array: np.ndarray) -> np.ndarray:
        return array.astype(np.float32) if array.dtype == jnp.bfloat16 else array

    return {name_of(path): portable(np.asarray(x)) for path, x in jax.tree.leaves_with_path(tree)}


def unflatten(arrays: Mapping[str, np.ndarray], like: Any) -> Any:
    """Return a tree of the same form as `like`, which may hold only shapes and dtypes."""

    def fill(path: tuple[Any, ...], expected: Any) -> np.ndarray:
        array = arrays.get(name_of(path))
        if array is None or array.shape != expected.shape:
            raise DamagedError(f"its arrays do not fit its config, at {name_of(path)}")
        return array.astype(expected.dtype, copy=False)

    return jax.tree.map_with_path(fill, like)

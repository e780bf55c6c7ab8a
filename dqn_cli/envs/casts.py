"""Change an array's dtype, and refuse to lose a value in doing so."""

from typing import Any

import numpy as np

MAX_EXACT = 2**24  # float32 holds every whole number up to this.


def numbers(values: Any, space: Any) -> np.ndarray:
    """Return a new array."""
    array = np.array(values)
    if array.dtype.kind == "O":
        array = np.array(array.tolist())
    if array.dtype.kind not in "biuf":
        raise ValueError(f"an observation holds {array.flat[0]!r}, and {space} needs numbers")
    return array


def check_finite(array: np.ndarray) -> None:
    if array.dtype.kind == "f" and np.count_nonzero(np.isfinite(array)) != array.size:
        raise ValueError("an observation holds NaN or infinity, or a number too large for float32")


def cast(array: np.ndarray, dtype: Any, space: Any) -> np.ndarray:
    """Only a float may be rounded, and only to the nearest float32."""
    if array.dtype == dtype:
        return array
    if dtype == np.float32 and (array.dtype.kind == "f" or array.itemsize <= 2):
        return array.astype(dtype)
    check_finite(array)
    with np.errstate(invalid="ignore"):
        result = array.astype(dtype)
        lost = result.astype(array.dtype) != array
    if dtype == np.float32:
        fix = f"float32 skips whole numbers above {MAX_EXACT:,}. Return it in parts, or as a float"
        refuse(array, lost, space, fix)
    else:
        refuse(array, lost | ((array < 0) != (result < 0)), space)
    return result


def refuse(array: np.ndarray, lost: np.ndarray, space: Any, fix: str = "") -> None:
    if np.count_nonzero(lost):
        fix = fix or "Return only values of that space, or declare a Box that holds this one"
        raise ValueError(
            f"an observation holds {array[lost][0]!s}, which {space} would lose. {fix}"
        )

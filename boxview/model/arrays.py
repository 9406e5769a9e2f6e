"""Names for the array types that the columns use, and what numpy is slow at."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Number = TypeVar("Number", bound=np.integer[Any])

NONE = -1  # in a column of images, rows or class ids


def different(*arrays: NDArray[Number]) -> NDArray[Number]:
    """Return the values that occur, in order: np.unique is slower, and imports much at first."""
    values = np.concatenate(arrays, axis=None)
    values.sort()
    first = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return values[first]


def distinct(values: Ints) -> tuple[Ints, Ints]:
    """Return the different values in order, and each value's index among them."""
    low = int(values.min()) if len(values) else 0
    if not len(values) or int(values.max()) - low > 8 * len(values):
        return np.unique(values, return_inverse=True)
    present = np.bincount(offsets := values - low) > 0
    return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[offsets]


def stable_order(values: Ints) -> Ints:
    """Return a stable argsort of 32-bit values. Sorting them with their places is far quicker."""
    keys = values.astype(np.int64) << 32 | np.arange(len(values))
    keys.sort()
    return keys & 0xFFFFFFFF

"""Names for the array types that the columns use, and what numpy is slow at."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

NONE = -1  # in a column of images, rows or class ids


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

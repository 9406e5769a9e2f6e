"""Names for the array types that the columns use, and what numpy is slow at."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Number = TypeVar("Number", bound=np.integer[Any])

NONE = -1  # in a column of images, rows or class ids
NO_ROWS: Ints = np.empty(0, dtype=np.int64)


def unique(*arrays: NDArray[Number]) -> NDArray[Number]:
    """Return the values that occur, in order: np.unique is slower, and imports much at first."""
    values = np.concatenate(arrays, axis=None)
    if (dense := _present(values)) is not None:
        return (np.flatnonzero(dense[0]) + dense[1]).astype(values.dtype)
    values.sort()
    first = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return values[first]


def unique_inverse(values: Ints) -> tuple[Ints, Ints]:
    """Return the different values in order, and each value's index among them."""
    if (dense := _present(values)) is None:
        return np.unique(values, return_inverse=True)
    present, low = dense
    return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[values - np.int64(low)]


def _present(values: Ints) -> tuple[Bools, int] | None:
    """Tell which numbers from the lowest on occur, unless they are too far apart for a table."""
    if not len(values) or values.dtype == np.uint64:
        return None
    low, high = int(values.min()), int(values.max())
    if high - low > 8 * len(values):
        return None
    present = np.zeros(high - low + 1, dtype=bool)
    present[values - np.int64(low)] = True
    return present, low


def among(items: Ints, sorted_items: Ints) -> Bools:
    """Like np.isin, but no slower with a million to look among."""
    if not len(sorted_items):
        return np.zeros(len(items), dtype=bool)
    found: Bools = sorted_items.take(sorted_items.searchsorted(items), mode="clip") == items
    return found


def ascending(values: Ints) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def stable_order(values: Ints) -> Ints:
    """Return a stable argsort of values under 2³² apart. Only numpy's plain sort is vectorized."""
    places = np.arange(len(values))
    if ascending(values):
        return places
    keys: NDArray[np.int64] = np.subtract(values, values.min(), dtype=np.int64, casting="unsafe")
    keys <<= 31
    keys |= places
    keys.sort()
    keys &= (1 << 31) - 1
    return keys


def pack_array(array: NDArray[Any]) -> msgspec.msgpack.Ext:
    """The enc_hook with which MessagePack holds arrays."""
    kind, data = (array.dtype.str, array.shape), np.ascontiguousarray(array)
    if data.nbytes < 1 << 20:
        return msgspec.msgpack.Ext(0, msgspec.msgpack.encode((*kind, data.data)))
    # The same bytes, but numpy lets other threads run while it copies.
    head = msgspec.msgpack.encode((*kind, b""))[:-2] + b"\xc6" + data.nbytes.to_bytes(4)
    parts = np.frombuffer(head, np.uint8), data.ravel().view(np.uint8)
    return msgspec.msgpack.Ext(0, np.concatenate(parts).data)


def unpack_array(_code: int, packed: memoryview) -> NDArray[Any]:
    """The matching ext_hook."""
    dtype, shape, data = msgspec.msgpack.decode(packed)
    return np.frombuffer(data, dtype).reshape(shape)


def positions_of(values: Ints, wanted: Ints) -> list[Ints]:
    """Return the positions that hold each wanted value, in their order."""
    order = np.argsort(values, kind="stable")
    starts, ends = (values[order].searchsorted(wanted, side) for side in ("left", "right"))
    return [order[start:end] for start, end in zip(starts, ends, strict=True)]

"""Getting the numbers of many decoded records into numpy without a Python step for each."""

from __future__ import annotations

import msgspec
import numpy as np

from boxview.model.arrays import Floats, Ints

_FLOAT = 0xCB  # announces one in MessagePack


class Packing:
    """As MessagePack, records of floats all take the same bytes. Raw fields must come last."""

    def __init__(self, zeros: msgspec.Struct) -> None:
        sample = msgspec.msgpack.encode(zeros)
        offsets = [at + 1 for at, byte in enumerate(sample) if byte == _FLOAT]
        names = [str(offset) for offset in offsets]
        self.size = len(sample)  # of a record, without what its raw fields hold
        self._stored = np.dtype(
            {"names": names, "formats": [">f8"] * len(names), "offsets": offsets}
        )
        self._native = np.dtype([(name, np.float64) for name in names])

    def numbers(self, packed: bytes, starts: Ints) -> Floats:
        """Return a row of numbers for each record that starts at one of these bytes."""
        width = self._stored.itemsize
        anywhere = np.ndarray(max(len(packed) - width + 1, 0), f"V{width}", packed, strides=(1,))
        rows = anywhere[starts].view(self._stored).astype(self._native)
        return rows.view(np.float64).reshape(-1, self._native.itemsize // 8)


def are_exact_integers(numbers: Floats) -> bool:
    return bool((numbers == numbers.round()).all() and np.abs(numbers).max(initial=0) < 2**53)

"""Changes to a file as byte splices, which stay small however large the file is."""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

Reader = Callable[[int, int], bytes]  # the bytes from start to end, or fewer at the file's end
END = sys.maxsize // 2  # beyond any file
_BLOCK = 4 << 20

Piece = bytes | tuple[int, int]  # new bytes, or a range of the input


class Splice(NamedTuple):
    """Replace the bytes from start to end. Lists of splices are sorted and never overlap."""

    start: int
    end: int
    data: bytes


def in_order(splices: Iterable[Splice]) -> list[Splice]:
    """Sort splices; insertions at one place keep their order."""
    return sorted(splices, key=lambda splice: splice[:2])


def reader_of(data: bytes) -> Reader:
    return lambda start, end: data[start:end]


def apply(data: bytes, splices: Iterable[Splice]) -> bytes:
    return b"".join(stream(reader_of(data), splices))


def stream(read: Reader, splices: Iterable[Splice]) -> Iterator[bytes]:
    """Yield the spliced file block by block."""
    for piece in _pieces(splices):
        if isinstance(piece, bytes):
            yield piece
            continue
        start, end = piece
        while start < end and (block := read(start, min(end, start + _BLOCK))):
            yield block
            start += len(block)


def invert(splices: Iterable[Splice], read: Reader) -> list[Splice]:
    """Return the splices that lead back, leaving out any that changed nothing."""
    inverse, shift = [], 0
    for start, end, data in splices:
        old = read(start, end)
        if old != data:
            inverse.append(Splice(start + shift, start + shift + len(data), old))
        shift += len(data) - len(old)
    return inverse


def compose(first: Sequence[Splice], second: Sequence[Splice]) -> list[Splice]:
    """Return splices that do what the first list and then the second do."""
    middle = SplicedView(first)
    result: list[Splice] = []
    position = 0
    pending: list[bytes] = []
    for outer in _pieces(second):
        for piece in [outer] if isinstance(outer, bytes) else middle.pieces(*outer):
            if isinstance(piece, bytes):
                pending.append(piece)
                continue
            if piece[0] > position or any(pending):
                result.append(Splice(position, piece[0], b"".join(pending)))
            position, pending = piece[1], []
    return result


class SplicedView:
    """Random access to what a file would be after some splices."""

    def __init__(self, splices: Sequence[Splice]) -> None:
        self._pieces = list(_pieces(splices))
        self._starts = [0]
        for piece in self._pieces:
            length = len(piece) if isinstance(piece, bytes) else piece[1] - piece[0]
            self._starts.append(self._starts[-1] + length)

    def pieces(self, start: int, end: int) -> Iterator[Piece]:
        for index in range(bisect_right(self._starts, start) - 1, len(self._pieces)):
            piece, origin = self._pieces[index], self._starts[index]
            if origin >= end:
                return
            low, high = max(start - origin, 0), min(end, self._starts[index + 1]) - origin
            yield piece[low:high] if isinstance(piece, bytes) else (piece[0] + low, piece[0] + high)

    def read(self, read: Reader, start: int, end: int) -> bytes:
        return b"".join(p if isinstance(p, bytes) else read(*p) for p in self.pieces(start, end))


def _pieces(splices: Iterable[Splice]) -> Iterator[Piece]:
    position = 0
    for start, end, data in splices:
        if start < position:
            raise ValueError(f"splices overlap at byte {start}")
        if start > position:
            yield position, start
        if data:
            yield data
        position = end
    yield position, END

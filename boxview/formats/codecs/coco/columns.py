"""Blocks of annotations in the usual form, decoded straight into columns by any process."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct

from boxview.files.stamp import reader
from boxview.files.workers import Helpers, Results
from boxview.formats.carriers.json import Span
from boxview.formats.carriers.json_blocks import Boundary
from boxview.formats.codecs.coco.packing import Packing, are_exact_integers
from boxview.model import limits
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.shapes import Kind

NO_ID = -(2**63) + 1
LOWEST_NUMBER_ID = NO_ID + 2**32  # the codes below stand for ids that are texts
FLAG_SETS = [(crowd, ignored) for ignored in (False, True) for crowd in (None, False, True)]
NOTHING = Raw(b"")
BLOCKS_PER_TASK = 16
_BLOCKS_PER_RUN = 4  # enough to spread the cost of numpy's calls, and they fit the cache
_LONGEST_EMPTY = 100  # bytes of an outline that may hold no point


class Annotation(Struct, gc=False):
    """The usual form. Other records are brought into it one by one.

    All numbers are floats, for Packing. Ids that no float can hold are passed beside it.
    """

    image_id: float
    category_id: float
    bbox: tuple[float, float, float, float]
    id: float = math.nan
    iscrowd: float = math.nan
    score: float = math.nan
    ignore: float = 0.0
    segmentation: Raw = NOTHING
    keypoints: Raw = NOTHING
    attributes: Raw = NOTHING


class _Ids(Struct, gc=False):
    image_id: int
    category_id: int
    id: int = NO_ID


_ANNOTATIONS = msgspec.json.Decoder(list[Annotation])
_IDS = msgspec.json.Decoder(list[_Ids])
_ZEROS = Annotation(0.0, 0.0, (0.0, 0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0.0)
_PACKING = Packing(_ZEROS)
_OUTLINE_AT = msgspec.msgpack.encode(_ZEROS).index(b"segmentation") + len("segmentation")


def field_column(items: Sequence[Any], name: str, dtype: type[np.generic] = np.int64) -> np.ndarray:
    return np.fromiter(map(attrgetter(name), items), dtype, len(items))


class Decoded(Struct):
    id: Ints
    image_id: Ints
    category_id: Ints
    bbox: Floats
    score: Floats
    kind: Ints
    extra: Ints  # index into extras
    extras: list[tuple[int, bytes]]  # an index into FLAG_SETS, and the text of the attributes

    @classmethod
    def decoded(cls, blocks: Sequence[bytes]) -> tuple[Decoded, list[int]]:
        """Take comma-separated records, and count those of each block.

        Raises ValueError, OverflowError or RecursionError.
        """
        texts = [b"".join((b"[", block, b"]")) for block in blocks]

        def ids(numbers: Floats) -> Ints:
            absent = np.isnan(numbers)
            numbers[absent] = 0
            if are_exact_integers(numbers):
                return np.where(absent, NO_ID, numbers.astype(np.int64))
            exact = list(chain.from_iterable(map(_IDS.decode, texts)))
            codes = np.stack([field_column(exact, name) for name in _Ids.__struct_fields__], 1)
            if (codes[~absent] < LOWEST_NUMBER_ID).any():
                raise ValueError("an id would pass for the code of a text")
            return codes

        parts = list(map(_ANNOTATIONS.decode, texts))
        return cls.of(list(chain.from_iterable(parts)), ids), list(map(len, parts))

    @classmethod
    def of(cls, items: Sequence[Annotation], ids: Callable[[Floats], Ints]) -> Decoded:
        """Ids gives the codes for the items' rows of image id, category id and id."""
        packed = msgspec.msgpack.encode(items)
        plain = len(packed) == len(items) * _PACKING.size + _list_head(len(items))  # boxes alone
        outlines = np.zeros(len(items), np.int64) if plain else _lengths(items, "segmentation")
        sizes = outlines + _PACKING.size
        posed, written = [], None
        if len(packed) != sizes.sum() + _list_head(len(items)):  # the other raw fields occur
            points, attributes = _lengths(items, "keypoints"), _lengths(items, "attributes")
            sizes += points + attributes
            posed = [
                i for i in np.flatnonzero(points).tolist() if b"," in bytes(items[i].keypoints)
            ]
            written = [item.attributes for item in items] if attributes.any() else None
        starts = len(packed) - sizes[::-1].cumsum()[::-1]
        numbers = _PACKING.numbers(packed, starts)
        bbox, crowd, score = numbers[:, 2:6].copy(), numbers[:, 7], numbers[:, 8].copy()
        if (np.abs(numbers[:, [2, 3, 4, 5, 7, 8]]) > limits.COORDINATE).any():
            raise ValueError("a number is far too large")
        kinds = _outline_kinds(packed, starts + _OUTLINE_AT, outlines)
        kinds[posed] = Kind.POSE
        image_id, category_id, own_id = ids(numbers[:, [0, 1, 6]]).T
        return cls(
            own_id,
            image_id,
            category_id,
            bbox,
            score,
            kinds,
            *_extras(crowd, numbers[:, 9] != 0, written),
        )


def _extras(
    crowd: Floats, ignored: Bools, written: list[Raw] | None
) -> tuple[Ints, list[tuple[int, bytes]]]:
    flags = (np.where(np.isnan(crowd), 0, 1 + (crowd != 0)) + 3 * ignored).astype(np.int32)
    if written is None:
        return flags, [(each, b"") for each in range(6 if ignored.any() else 3)]
    known: dict[tuple[int, bytes], int] = {}
    pairs = zip(flags.tolist(), map(bytes, written), strict=True)
    return np.array([known.setdefault(pair, len(known)) for pair in pairs], np.int32), list(known)


def _list_head(count: int) -> int:
    """Return how many bytes MessagePack puts before so many items."""
    return 1 if count < 16 else 3 if count < 1 << 16 else 5


def _lengths(items: Sequence[Annotation], name: str) -> Ints:
    return np.fromiter(map(len, map(attrgetter(name), items)), np.int64, len(items))


def _outline_kinds(packed: bytes, starts: Ints, lengths: Ints) -> Ints:
    kinds = np.zeros(len(starts), dtype=np.uint8)
    if not lengths.any():
        return kinds
    kinds[lengths > 4] = Kind.POLYGON
    kinds[np.frombuffer(packed, np.uint8)[starts] == ord("{")] = Kind.MASK
    short = np.flatnonzero((lengths > 4) & (lengths < _LONGEST_EMPTY))
    for index, start, length in np.stack([short, starts[short], lengths[short]], 1).tolist():
        if packed.find(b",", start, start + length) < 0:  # an empty list, spread over lines
            kinds[index] = Kind.BOX
    return kinds


class Run(Struct):
    """Consecutive blocks, each with the number of its records."""

    blocks: list[tuple[Span, int]]
    columns: Decoded


class ReadAhead:
    """Has helpers decode a large file's annotations before the scan gets there.

    They only guess where records begin. A guess is used when the scan arrives at that very byte.
    """

    def __init__(self, helpers: Helpers, path: str, size: int) -> None:
        self._helpers, self._path, self._size = helpers, path, size
        self._results: Results[list[Run]] | None = None
        self._waiting: list[Span] = []
        self._taken = 0
        self._runs: dict[int, Run] = {}

    def run_at(self, start: int, boundary: Boundary) -> Run | None:
        if self._results is None:
            step = BLOCKS_PER_TASK * boundary.grid
            lines = range((start // boundary.grid + 1) * boundary.grid, self._size, step)
            self._waiting = [(line, line + step) for line in lines]
            decode = partial(_decode_range, self._path, boundary)
            self._results = self._helpers.start(decode, self._waiting)
        while self._taken < len(self._waiting) and self._waiting[self._taken][0] <= start:
            self._runs = {run.blocks[0][0][0]: run for run in self._results.take(self._taken)}
            self._taken += 1
        return self._runs.pop(start, None)

    def close(self) -> None:
        if self._results is not None:
            self._results.abandon()


def _decode_range(path: str, boundary: Boundary, between: Span) -> list[Run]:
    """Decode the blocks that start in a range, passing over those in any unusual form."""
    spans, runs = [], []
    with reader(path) as read:
        end = boundary.block_end(read, between[0] - 1)
        while end is not None and (start := end + boundary.gap) < between[1]:
            if (end := boundary.block_end(read, start)) is not None:
                spans.append((start, end))
        for first in range(0, len(spans), _BLOCKS_PER_RUN):
            some = spans[first : first + _BLOCKS_PER_RUN]
            with suppress(ValueError, OverflowError, RecursionError):
                columns, counts = Decoded.decoded([read(*span) for span in some])
                runs.append(Run(list(zip(some, counts, strict=True)), columns))
    return runs

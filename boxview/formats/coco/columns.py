"""Blocks of annotations in the usual form, decoded straight into columns by any process."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct

from boxview.files.stamp import reader
from boxview.files.workers import Helpers, Results
from boxview.formats.coco.scan import Joint, Span
from boxview.model import limits
from boxview.model.arrays import Floats, Ints
from boxview.model.shape import Kind

NO_ID = -(2**63) + 1
NOTHING = Raw(b"")
BLOCKS_PER_TASK = 32


class Annotation(Struct, gc=False):
    """The usual form. Other records are brought into it one by one."""

    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    id: int = NO_ID
    iscrowd: int = -1
    score: float = math.nan
    segmentation: Raw = NOTHING
    keypoints: Raw = NOTHING
    attributes: Raw = NOTHING


ANNOTATIONS = msgspec.json.Decoder(list[Annotation])


def field_column(items: Sequence[Any], name: str, dtype: type[np.generic] = np.int64) -> np.ndarray:
    return np.fromiter(map(attrgetter(name), items), dtype, len(items))


class Columns(Struct):
    id: Ints
    image_id: Ints
    category_id: Ints
    bbox: Floats
    score: Floats
    kind: Ints
    extra: Ints  # index into extras
    extras: list[tuple[int, bytes]]  # iscrowd (-1 when absent) and the text of the attributes

    @classmethod
    def of(cls, items: list[Annotation]) -> Columns:
        """Raises ValueError or OverflowError on an absurd number."""
        numbers = chain.from_iterable([item.bbox for item in items])
        bbox = np.fromiter(numbers, np.float64, 4 * len(items)).reshape(-1, 4)
        if np.abs(bbox).max(initial=0) > limits.COORDINATE:
            raise ValueError("a number is far too large")
        return cls(
            field_column(items, "id"),
            field_column(items, "image_id"),
            field_column(items, "category_id"),
            bbox,
            field_column(items, "score", np.float64),
            _kinds(items),
            *_extras(items),
        )

    @classmethod
    def joined(cls, parts: Sequence[Columns]) -> Columns:
        names = cls.__struct_fields__[:-2]
        starts = accumulate((len(part.extras) for part in parts), initial=0)
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(
            **columns,
            extra=np.concatenate([p.extra + s for p, s in zip(parts, starts, strict=False)]),
            extras=[extra for part in parts for extra in part.extras],
        )


def _extras(items: list[Annotation]) -> tuple[Ints, list[tuple[int, bytes]]]:
    crowd = field_column(items, "iscrowd")
    flags = np.where(crowd == -1, -1, crowd != 0).astype(np.int32)
    written = [item.attributes for item in items]
    if written.count(NOTHING) == len(items):
        return flags + 1, [(-1, b""), (0, b""), (1, b"")]
    known: dict[tuple[int, bytes], int] = {}
    pairs = zip(flags.tolist(), map(bytes, written), strict=True)
    return np.array([known.setdefault(pair, len(known)) for pair in pairs], np.int32), list(known)


def _kinds(items: list[Annotation]) -> Ints:
    kinds = np.zeros(len(items), dtype=np.uint8)
    outlines = [item.segmentation for item in items]
    lengths = np.fromiter(map(len, outlines), np.int64, len(items))
    if lengths.max(initial=0) > 4:
        text = b"".join(outlines)
        starts = np.minimum(np.cumsum(lengths) - lengths, len(text) - 1)
        kinds[lengths > 4] = Kind.POLYGON
        kinds[(np.frombuffer(text, np.uint8)[starts] == ord("{")) & (lengths > 0)] = Kind.MASK
        for index in np.flatnonzero((lengths > 4) & (lengths < 100)).tolist():
            if b"," not in bytes(outlines[index]):  # an empty list, spread over lines
                kinds[index] = Kind.BOX
    points = [item.keypoints for item in items]
    if points.count(NOTHING) < len(items):
        kinds[[b"," in bytes(each) for each in points]] = Kind.POSE
    return kinds


class Run(Struct):
    """Consecutive blocks, each with the number of its records."""

    blocks: list[tuple[Span, int]]
    columns: Columns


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

    def run_at(self, start: int, joint: Joint) -> Run | None:
        if self._results is None:
            step = BLOCKS_PER_TASK * joint.grid
            lines = range((start // joint.grid + 1) * joint.grid, self._size, step)
            self._waiting = [(line, line + step) for line in lines]
            decode = partial(_decode_range, self._path, joint)
            self._results = self._helpers.start(decode, self._waiting)
        while self._taken < len(self._waiting) and self._waiting[self._taken][0] <= start:
            self._runs = {run.blocks[0][0][0]: run for run in self._results.take(self._taken)}
            self._taken += 1
        return self._runs.pop(start, None)

    def close(self) -> None:
        if self._results is not None:
            self._results.abandon()


def _decode_range(path: str, joint: Joint, between: Span) -> list[Run]:
    """Decode the blocks that start in a range, passing over those in any unusual form."""
    runs: list[list[tuple[Span, Columns]]] = [[]]
    with reader(path) as read:
        end = joint.block_end(read, between[0] - 1)
        while end is not None and (start := end + joint.gap) < between[1]:
            if (end := joint.block_end(read, start)) is not None:
                try:
                    items = ANNOTATIONS.decode(b"".join((b"[", read(start, end), b"]")))
                    runs[-1].append(((start, end), Columns.of(items)))
                except (ValueError, OverflowError, RecursionError):
                    runs.append([])
    return [
        Run([(span, len(part.id)) for span, part in run], Columns.joined([p for _, p in run]))
        for run in runs
        if run
    ]

"""Decoding a large file's annotations in helper processes."""

from __future__ import annotations

from functools import partial

from msgspec import Struct

from boxview.files.stamp import reader
from boxview.files.workers import Helpers, Results
from boxview.formats.coco.columns import Columns
from boxview.formats.coco.scan import Joint, Span

BLOCKS_PER_TASK = 32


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
                    runs[-1].append(((start, end), Columns.decoded(read(start, end))))
                except (ValueError, OverflowError, RecursionError):
                    runs.append([])
    return [
        Run([(span, len(part.id)) for span, part in run], Columns.joined([p for _, p in run]))
        for run in runs
        if run
    ]

"""The files of an open dataset, each still readable as it was when first read."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct

from boxview.files import splicing
from boxview.files.commit import Write
from boxview.files.splicing import END, Reader, Splice, SplicedView
from boxview.files.stamp import LARGE_BYTES, Stamp, read_stamped, reader, same_content, stamp_of
from boxview.model import limits
from boxview.model.errors import BoxviewError, ConflictError, cause

_CLOCK_SLACK_NS = 2_000_000_000  # FAT keeps time in steps of two seconds


class PlannedWrite(Struct, frozen=True):
    write: Write
    way_back: list[Splice]  # from the bytes about to be written to the original ones


class TrackedFiles:
    """Formats always patch a file's original bytes, which is why undo after a save is exact.

    After a save the original is the file on disk plus the splices that lead back from it.
    """

    def __init__(self) -> None:
        self.stamps: dict[str, Stamp] = {}  # what should be on disk; no entry means no file
        self._ways_back: dict[str, list[Splice]] = {}
        self._views: dict[str, SplicedView] = {}
        self._created: set[str] = set()
        self._pinned: dict[str, bytes] = {}
        self._began_ns = time.time_ns()

    def load(self, path: str, limit: int) -> bytes:
        """Read a file for the first time and keep its bytes, or raise OSError."""
        data, self.stamps[path] = read_stamped(path, limit)
        self._pinned[path] = data
        return data

    def forget(self, path: str) -> None:
        for table in (self.stamps, self._ways_back, self._views, self._pinned):
            table.pop(path, None)
        self._created.discard(path)

    def checkpoint(self, path: str) -> Callable[[], None]:
        """Return a function that restores all that is known of a file now."""
        tables: list[dict[str, Any]] = [self.stamps, self._ways_back, self._pinned]
        entries = [(table, table[path]) for table in tables if path in table]
        created = {path} & self._created

        def restore() -> None:
            self.forget(path)
            self._created |= created
            for table, value in entries:
                table[path] = value

        return restore

    def pin(self, path: str) -> None:
        """Keep a small file's original in memory, in case someone else overwrites it."""
        if path not in self._pinned and self.stamps.get(path, (END,))[0] <= LARGE_BYTES:
            with suppress(BoxviewError):
                self._pinned[path] = self.original(path)

    def existed(self, path: str) -> bool:
        return path not in self._created and (path in self.stamps or path in self._ways_back)

    def in_memory(self, path: str) -> bool:
        """Tell whether the original can be had whatever happens on disk."""
        return path in self._pinned or not self.existed(path)

    def original(self, path: str) -> bytes:
        """Return the bytes as first read; none for a file that did not exist."""
        with self.original_reader(path) as read:
            return read(0, END)

    @contextmanager
    def original_reader(self, path: str) -> Iterator[Reader]:
        """Give random access to the original. Raises ConflictError if it is gone from disk."""
        if self.in_memory(path):
            yield splicing.reader_of(self._pinned.get(path, b""))
            return
        if path not in self._views and path in self._ways_back:
            self._views[path] = SplicedView(self._ways_back[path])
        view = self._views.get(path)
        try:
            with self._disk_reader(path) as read:
                yield read if view is None else lambda start, end: view.read(read, start, end)
        except FileNotFoundError:
            raise ConflictError([path]) from None
        except OSError as error:
            raise _unreadable(path, error) from error

    @contextmanager
    def _disk_reader(self, path: str) -> Iterator[Reader]:
        expected = self.stamps[path]
        if expected[0] > LARGE_BYTES:
            if not same_content(stamp_of(path, quick=True), expected):
                raise ConflictError([path])
            with reader(path) as read:
                yield read
        else:
            data, stamp = read_stamped(path, limits.JSON_FILE_BYTES)
            if not same_content(stamp, expected):
                raise ConflictError([path])
            yield splicing.reader_of(data)

    def plan(
        self, path: str, splices: Sequence[Splice], present: bool | None = None
    ) -> PlannedWrite | None:
        """Turn splices on the original into a write; None if the disk holds that already.

        Unless told, a file is to be present if it existed or has gained something.
        """
        so_far, expected = self._ways_back.get(path, []), self.stamps.get(path)
        way_back = []
        if splices:
            with self.original_reader(path) as read:
                way_back = splicing.invert(splices, read)
        if not (bool(way_back) or self.existed(path) if present is None else present):
            return None if expected is None else self._deletion(path, expected)
        if expected is not None and not way_back and not so_far:
            return None
        return PlannedWrite(Write(path, expected, splicing.compose(so_far, splices)), way_back)

    def plan_over(
        self, path: str, splices: Sequence[Splice], present: bool | None = None
    ) -> PlannedWrite:
        """Plan to replace whatever is on disk now. The original must be in memory."""
        with self.original_reader(path) as read:
            way_back = splicing.invert(splices, read)
            whole = [Splice(0, END, b"".join(splicing.stream(read, splices)))]
        try:
            theirs = stamp_of(path)
        except OSError as error:
            raise _unreadable(path, error) from error
        if not (bool(way_back) or self.existed(path) if present is None else present):
            return self._deletion(path, theirs)
        return PlannedWrite(Write(path, theirs, whole), way_back)

    def _deletion(self, path: str, expected: Stamp | None) -> PlannedWrite:
        way_back = [Splice(0, 0, self.original(path))] if self.existed(path) else []
        return PlannedWrite(Write(path, expected, None), way_back)

    def written(self, planned: PlannedWrite, stamp: Stamp | None) -> None:
        path = planned.write.path
        if stamp is None:
            self.forget(path)
            if planned.way_back:  # it existed, and an undo may bring it back
                self._ways_back[path] = planned.way_back
                self._pinned[path] = planned.way_back[0].data
            return
        if not self.existed(path):
            self._created.add(path)
        self.stamps[path] = stamp
        self._ways_back[path] = planned.way_back
        self._views.pop(path, None)

    def moved(self, moves: Mapping[str, str]) -> None:
        """Know some files by their new paths. None of those may be another's old one."""
        tables: list[dict[str, Any]] = [self.stamps, self._ways_back, self._views, self._pinned]
        for old, new in moves.items():
            for table in tables:
                if old in table:
                    table[new] = table.pop(old)
            if old in self._created:
                self._created ^= {old, new}

    def changed_on_disk(self, paths: Iterable[str], *, by_content: bool = False) -> list[str]:
        """Return the paths that someone else changed, created or removed.

        Unless by content, a file with its old size and time is taken to be unchanged.
        """
        return [path for path in paths if self._changed(path, by_content)]

    def lost(self, paths: Iterable[str]) -> list[str]:
        """Return the paths whose original can no longer be read."""
        return self.changed_on_disk(path for path in paths if not self.in_memory(path))

    def _changed(self, path: str, by_content: bool) -> bool:
        expected = self.stamps.get(path)
        try:
            status = os.stat(path)
            if expected and not by_content and (status.st_size, status.st_mtime_ns) == expected[:2]:
                return False
            touched = max(status.st_mtime_ns, status.st_ctime_ns)
            if not expected and touched < self._began_ns - _CLOCK_SLACK_NS:
                return False  # it was there all along, and reading passed it over
            return not same_content(stamp_of(path), expected)
        except OSError as error:
            if by_content and os.path.isfile(path):
                raise _unreadable(path, error) from error
            return expected is not None


def _unreadable(path: str, error: OSError) -> BoxviewError:
    return BoxviewError(f"Cannot read {path}: {cause(error)}. Check the file and try again.")

"""Journalling each edit as it is made, so that unsaved work survives a crash.

A journal is a series of checksummed frames: a head, and then for each edit a Delta from what is
saved to what is now. A frame that a crash cut short is ignored. Its window holds a lock on it.
"""

from __future__ import annotations

import os
import struct
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from boxview.document.document import Document
from boxview.document.editor import Change
from boxview.document.saving.pending import Pending
from boxview.files import durable
from boxview.files.dataset_state import dataset_folder
from boxview.model.arrays import NO_ROWS, Ints, pack_array, unique, unpack_array
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.delta import NO_CHANGE, Delta, TableDelta
from boxview.model.errors import cause
from boxview.model.images import ImageTable
from boxview.model.table import Values

if TYPE_CHECKING:
    from filelock import BaseFileLock

JOURNAL_VERSION = 2
_FRAME_HEAD = struct.Struct("<II")  # length and CRC-32
_MOST_SHAPES = 5000  # that one edit waits for, to have them read from their records
_Classes = list[tuple[str, int, bool, bool]]
_Columns = dict[str, Any]
_Table = tuple[Any, _Columns, _Columns, _Columns]  # a TableDelta; after lacks what is as before


class _Head(Struct):
    version: int
    format: str | None = None
    split: str | None = None  # the only ones that were read
    labels: list[bytes] = []  # the label files or folders

    @classmethod
    def of(cls, document: Document) -> _Head:
        storage, layout = document.storage, document.source.layout
        top = layout.root if storage.archive else storage.home
        places = [os.fsencode(place.removeprefix(top)) for place in layout.label_places]
        return cls(JOURNAL_VERSION, document.format, document.request.options.split, places)

    def fits(self, now: _Head) -> bool:
        """Tell whether a reading holds all that the journal's did."""
        return (
            self.version <= JOURNAL_VERSION
            and self.format in (None, now.format)
            and now.split in (None, self.split)
            and (not self.labels or not set(self.labels).isdisjoint(now.labels))
        )


class _Frame(Struct):
    """A Pending. Columns go by name, so a journal can be read after tables have gained some."""

    boxes: _Table
    images: _Table
    named: Any  # the images that have a path here
    paths: bytes  # with NUL between them
    pools: dict[str, dict[int, bytes]]
    classes: tuple[_Classes, _Classes] | None  # on disk and edited; None when as before

    @classmethod
    def of(cls, pending: Pending, *, with_classes: bool) -> _Frame:
        delta = pending.delta
        classes = (
            (_listed(delta.classes_before), _listed(delta.classes_after)) if with_classes else None
        )
        named = np.fromiter(pending.paths, np.int32, len(pending.paths))
        paths = os.fsencode("\0".join(pending.paths.values()))
        return cls(_table(delta.boxes), _table(delta.images), named, paths, pending.pools, classes)

    def pending(self, classes: Sequence[ClassTable]) -> Pending:
        boxes, images = (
            TableDelta(rows, Values(before), Values(before | after), Values(fixed))
            for rows, before, after, fixed in (self.boxes, self.images)
        )
        paths = dict(zip(self.named.tolist(), os.fsdecode(self.paths).split("\0"), strict=False))
        return Pending(Delta(classes[0], classes[1], boxes, images), paths, self.pools)


class _FrameOfVersion1(Struct):
    images: list[int]
    paths: bytes
    rows: bytes
    attributes: list[bytes]  # JSON of the attribute sets that earlier frames lack
    classes: tuple[_Classes, _Classes] | None


def _frames_of_version_1(bodies: list[bytes]) -> Iterator[_Frame]:
    """Version 1 knew only boxes, and held each as one record of a fixed layout."""
    side = [("edges", "<f8", 4), ("label", "<i4"), ("attributes", "<i4"), ("alive", "?")]
    record = [("row", "<i8"), ("image", "<i4"), ("alike", "<i4"), ("before", side), ("after", side)]
    names, known = ("edges", "label", "attributes", "alive"), 0
    for body in bodies:
        old = msgspec.msgpack.decode(body, type=_FrameOfVersion1)
        table = np.frombuffer(old.rows, dtype=record)
        before, after = ({n: table[s][n] for n in names} for s in ("before", "after"))
        boxes = table["row"], before, after, {"image": table["image"], "alike": table["alike"]}
        pools = {"attributes": dict(enumerate(old.attributes, known))}
        known += len(old.attributes)
        yield _Frame(boxes, _table(NO_CHANGE), np.array(old.images), old.paths, pools, old.classes)


class Journal:
    """Follows a Document until closed. On_failure hears when journalling stops working."""

    def __init__(self, document: Document, on_failure: Callable[[str], None]) -> None:
        self.path = _new_path(document)
        self.document, self._on_failure = document, on_failure
        self._lock: BaseFileLock | None = None
        self._file: BinaryIO | None = None
        self._size = 0  # of the whole frames
        self.up_to_date = True  # False while edits cannot be written
        self._flusher = ThreadPoolExecutor(1, thread_name_prefix="boxview-journal")
        self._flush: Future[None] | None = None
        self._owed = NO_ROWS, NO_ROWS  # the boxes and images that could not be written
        document.storage.journal = self
        if document.modified:
            self._append(NO_ROWS, NO_ROWS, classes=True)

    def record(self, change: Change) -> None:
        if not self.document.modified or change.cause == "save":
            self._end(keep=False)
        if self.document.modified:
            self._append(change.rows, change.image_rows, classes=change.classes)

    def close(self, *, keep: bool) -> None:
        """Stop following. Unless kept, the unsaved edits can no longer be recovered."""
        self.document.storage.journal = None
        self._flusher.shutdown()
        self._end(keep=keep and self.document.modified)

    def _append(self, rows: Ints, images: Ints, *, classes: bool) -> None:
        storage = self.document.storage
        if not self._size:
            rows, images = storage.unsaved_rows(), storage.unsaved_image_rows()
        elif len(images) or not self.up_to_date:
            # An image that returns brings back the edits of its boxes.
            images, unsaved = unique(images, self._owed[1]), storage.unsaved_rows()
            theirs = np.isin(self.document.data.boxes.image[unsaved], images, kind="table")
            rows = unique(rows, self._owed[0], unsaved[theirs])
        pending = Pending.of(self.document, rows, images, most_shapes=_MOST_SHAPES)
        frames: list[Struct] = [] if self._size else [_Head.of(self.document)]
        frames.append(
            _Frame.of(pending, with_classes=classes or not self._size or not self.up_to_date)
        )
        data = memoryview(b"".join(part for frame in frames for part in _framed(frame)))
        try:
            file = self._file = self._file or self._open()
            file.seek(self._size)  # over any frame that was cut short
            while data:
                data = data[file.write(data) :]
            self._size = file.tell()
        except OSError as error:
            if self.up_to_date:
                self._on_failure(
                    f"Cannot write {self.path}: {cause(error)}. Edits would not survive a crash, "
                    "so save often."
                )
            self.up_to_date, self._owed = False, (rows, images)
            return
        self.up_to_date, self._owed = True, (NO_ROWS, NO_ROWS)
        if self._flush is None or self._flush.running() or self._flush.done():
            self._flush = self._flusher.submit(self._sync)

    def _open(self) -> BinaryIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = self._lock or _lock_of(self.path)
        self._lock.acquire()
        return self.path.open("wb", buffering=0)

    def _sync(self) -> None:
        """Outlast a power cut too, without making the edit wait for the disk."""
        with suppress(OSError):  # a save may have removed it meanwhile
            durable.sync_file(self.path)
            durable.sync_folders([self.path.parent])

    def _end(self, *, keep: bool) -> None:
        if self._file is not None:
            with suppress(OSError), self._file:
                if not keep:  # Windows cannot remove it while it is being flushed
                    self._file.truncate(0)
        self._file, self._size, self.up_to_date = None, 0, True
        if self._lock is not None:
            self._lock.release(force=True)
            if not keep:
                _remove(self.path)
            self._lock, self.path = None, _new_path(self.document)


class Recovery(Struct):
    """The unsaved edits of a window that ended without saving or discarding them."""

    path: Path
    time: float  # of the last edit, in seconds since the epoch
    pending: Pending

    def discard(self) -> None:
        _remove(self.path)


def recoveries(document: Document) -> list[Recovery]:
    """Return what earlier windows left unsaved in this dataset, oldest first."""
    found, now = [], _Head.of(document)
    folder = _folder(document)
    for path in {each.with_suffix(".journal") for each in folder.glob("*.*")}:
        # A lock that is held means that its window is still open.
        with suppress(OSError, msgspec.DecodeError):
            with _lock_of(path):
                bodies = list(_bodies(path.read_bytes())) if path.exists() else []
            if len(bodies) < 2:
                _remove(path)
            elif (head := msgspec.msgpack.decode(bodies[0], type=_Head)).fits(now):
                pending = _pending(head.version, bodies[1:])
                if pending.delta.count and _has_known_columns(pending.delta):
                    found.append(Recovery(path, path.stat().st_mtime, pending))
    return sorted(found, key=lambda recovery: recovery.time)


def keep_list(document: Document, skipped: Sequence[str]) -> Path | None:
    """Write down the edits that could not be made again, since they exist nowhere else."""
    path = _folder(document).parent / f"not-restored-{time.strftime('%Y%m%d-%H%M%S')}.txt"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(f"{sentence}\n" for sentence in skipped)
    except OSError:
        return None
    return path


def _framed(frame: Struct) -> tuple[bytes, bytes]:
    body = msgspec.msgpack.encode(frame, enc_hook=pack_array)
    return _FRAME_HEAD.pack(len(body), zlib.crc32(body)), body


def _bodies(data: bytes) -> Iterator[bytes]:
    position = 0
    while position + _FRAME_HEAD.size <= len(data):
        length, checksum = _FRAME_HEAD.unpack_from(data, position)
        position += _FRAME_HEAD.size + length
        body = data[position - length : position]
        if not body or zlib.crc32(body) != checksum:  # a power cut may leave zeros
            return
        yield body


def _pending(version: int, bodies: list[bytes]) -> Pending:
    decode = msgspec.msgpack.Decoder(_Frame, ext_hook=unpack_array).decode
    frames = list(_frames_of_version_1(bodies) if version == 1 else map(decode, bodies))
    tables = next((frame.classes for frame in reversed(frames) if frame.classes), ([], []))
    classes = [ClassTable(tuple(ClassEntry(*entry) for entry in each)) for each in tables]
    return Pending.latest([frame.pending(classes) for frame in frames])


def _has_known_columns(delta: Delta) -> bool:
    """A later boxview may have more, whose edits must not be dropped unseen."""
    tables = (BoxTable, delta.boxes), (ImageTable, delta.images)
    return all(part.after.keys() <= table.EDITABLE.keys() for table, part in tables)


def _table(delta: TableDelta) -> _Table:
    before = delta.before
    after = {k: v for k, v in delta.after.items() if not np.array_equal(v, before[k])}
    return delta.rows, before, after, delta.fixed


def _listed(classes: ClassTable) -> _Classes:
    return [astuple(entry) for entry in classes.entries]


def _folder(document: Document) -> Path:
    return dataset_folder(document.storage.home) / "journals"


def _new_path(document: Document) -> Path:
    return _folder(document) / f"{uuid.uuid4().hex}.journal"


def _lock_of(journal: Path) -> BaseFileLock:
    from filelock import FileLock  # slow to import, and not needed until the first edit

    return FileLock(journal.with_suffix(".lock"), timeout=0, thread_local=False)


def _remove(journal: Path) -> None:
    for path in (journal, journal.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()

"""Journalling each edit as it is made, so that unsaved work survives a crash.

A journal is a series of checksummed frames: a head, and then the latest state of some boxes
for each edit. A frame that a crash cut short is ignored. Its window holds a lock on it.
"""

from __future__ import annotations

import json
import os
import struct
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from boxview.document.document import Document
from boxview.document.editor import Change
from boxview.document.saving.pending import Pending, count_alike, image_keys
from boxview.files import durable
from boxview.files.state import dataset_folder
from boxview.model.arrays import Ints, different
from boxview.model.boxes import BoxState
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.errors import cause

if TYPE_CHECKING:
    from filelock import BaseFileLock

JOURNAL_VERSION = 1
_FRAME_HEAD = struct.Struct("<II")  # length and CRC-32
_BOX = np.dtype([("edges", "<f8", 4), ("label", "<i4"), ("attributes", "<i4"), ("alive", "?")])
_BOX_FIELDS = ("edges", "label", "attributes", "alive")
_ROW = np.dtype(
    [("row", "<i8"), ("image", "<i4"), ("alike", "<i4"), ("before", _BOX), ("after", _BOX)]
)
_NO_ROWS = np.empty(0, dtype=np.int64)
_Classes = list[tuple[str, int, bool, bool]]


class _Head(msgspec.Struct):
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


class _Frame(msgspec.Struct):
    images: list[int]  # the numbers in rows
    paths: bytes  # of those images, with NUL between them
    rows: bytes  # an array of _ROW
    attributes: list[bytes]  # JSON of the attribute sets that earlier frames lack
    classes: tuple[_Classes, _Classes] | None  # on disk and edited; None when as before


class Journal:
    """Follows a Document until closed. On_failure hears when journalling stops working."""

    def __init__(self, document: Document, on_failure: Callable[[str], None]) -> None:
        self.path = _new_path(document)
        self.document, self._on_failure = document, on_failure
        self._lock: BaseFileLock | None = None
        self._file: BinaryIO | None = None
        self._size = 0  # of the whole frames
        self._attributes = 0
        self._owed: Ints | None = None  # rows that could not be written
        self._flusher = ThreadPoolExecutor(1, thread_name_prefix="boxview-journal")
        self._flush: Future[None] | None = None
        document.storage.journal = self
        if document.modified:
            self._append(_NO_ROWS, classes=True)

    @property
    def up_to_date(self) -> bool:
        return self._owed is None

    def record(self, change: Change) -> None:
        if not self.document.modified or change.cause == "save":
            self._end(keep=False)
        if self.document.modified:
            self._append(change.rows, classes=change.classes)

    def close(self, *, keep: bool) -> None:
        """Stop following. Unless kept, the unsaved edits can no longer be recovered."""
        self.document.storage.journal = None
        self._flusher.shutdown()
        self._end(keep=keep and self.document.modified)

    def _append(self, rows: Ints, *, classes: bool) -> None:
        if not self._size:
            rows = self.document.storage.unsaved_rows()
        elif self._owed is not None:
            rows = different(rows, self._owed)
        frames: list[msgspec.Struct] = [] if self._size else [_Head.of(self.document)]
        frames.append(self._frame(rows, classes or not self._size or not self.up_to_date))
        data = memoryview(b"".join(part for frame in frames for part in _framed(frame)))
        try:
            file = self._file = self._file or self._open()
            file.seek(self._size)  # over any frame that was cut short
            while data:
                data = data[file.write(data) :]
            self._size, self._attributes = file.tell(), len(self.document.data.attributes)
        except OSError as error:
            if self.up_to_date:
                self._on_failure(
                    f"Cannot write {self.path}: {cause(error)}. Edits would not survive a crash, "
                    "so save often."
                )
            self._owed = rows
            return
        self._owed = None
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

    def _frame(self, rows: Ints, classes: bool) -> _Frame:
        data, saved = self.document.data, self.document.storage.saved
        before, after = saved.boxes.state(rows), data.boxes.state(rows)
        table = np.zeros(len(rows), dtype=_ROW)
        table["row"], table["image"] = rows, data.boxes.image[rows]
        table["alike"] = count_alike(saved.boxes, data.boxes.image[rows], before, after)
        for side, state in (("before", before), ("after", after)):
            for name in _BOX_FIELDS:
                table[side][name] = getattr(state, name)
        images = np.flatnonzero(np.bincount(table["image"]))
        fresh = range(self._attributes, len(data.attributes))
        return _Frame(
            images.tolist(),
            os.fsencode("\0".join(image_keys(self.document, images))),
            table.tobytes(),
            [data.attributes.as_json(index).encode() for index in fresh],
            (_listed(saved.classes), _listed(data.classes)) if classes else None,
        )

    def _end(self, *, keep: bool) -> None:
        if self._file is not None:
            with suppress(OSError), self._file:
                if not keep:  # Windows cannot remove it while it is being flushed
                    self._file.truncate(0)
        self._file, self._size, self._attributes, self._owed = None, 0, 0, None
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
            elif msgspec.msgpack.decode(bodies[0], type=_Head).fits(now):
                pending = _pending([msgspec.msgpack.decode(b, type=_Frame) for b in bodies[1:]])
                if pending.count:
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


def _framed(frame: msgspec.Struct) -> tuple[bytes, bytes]:
    body = msgspec.msgpack.encode(frame)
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


def _pending(frames: list[_Frame]) -> Pending:
    table = np.concatenate([np.frombuffer(frame.rows, dtype=_ROW) for frame in frames])[::-1]
    table = table[np.unique(table["row"], return_index=True)[1]]

    def state(side: str) -> BoxState:
        return BoxState(*(table[side][name].copy() for name in _BOX_FIELDS))

    table = table[state("before").differs(state("after"))]
    names: dict[int, str] = {}
    for frame in frames:
        names.update(zip(frame.images, os.fsdecode(frame.paths).split("\0"), strict=False))
    tables = next((frame.classes for frame in reversed(frames) if frame.classes), ([], []))
    before, after = (ClassTable(tuple(ClassEntry(*entry) for entry in each)) for each in tables)
    attributes = [json.loads(each) for frame in frames for each in frame.attributes]
    images = [names[image] for image in table["image"].tolist()]
    return Pending(
        images, state("before"), state("after"), table["alike"], before, after, attributes
    )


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

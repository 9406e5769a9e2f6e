"""Journalling each edit as it is made, so that unsaved work survives a crash.

A journal is a series of checksummed frames. Each holds the latest state of some boxes; a frame
that a crash cut short is ignored. Its window holds a lock on it for as long as it lives.
"""

from __future__ import annotations

import json
import os
import struct
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from boxview.document.document import Document
from boxview.document.editor import Change
from boxview.document.pending import Pending, Replay, image_keys, replay
from boxview.files.state import dataset_folder
from boxview.model.arrays import Ints
from boxview.model.boxes import BoxState
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.errors import cause

JOURNAL_VERSION = 1
_FRAME_HEAD = struct.Struct("<II")  # length and CRC-32
_BOX = [("edges", "<f8", 4), ("label", "<i4"), ("attributes", "<i4"), ("alive", "?")]
_ROW = np.dtype([("row", "<i8"), ("image", "<i4"), ("before", _BOX), ("after", _BOX)])
_Classes = list[tuple[str, int, bool, bool]]


class _Frame(msgspec.Struct):
    version: int
    format: str | None
    labels: list[bytes]  # the label files or folders, relative to the root
    images: dict[int, bytes]  # by the numbers in rows
    rows: bytes  # an array of _ROW
    attributes: list[bytes]  # JSON of the attribute sets that earlier frames lack
    classes: tuple[_Classes, _Classes] | None  # on disk and edited; None when as before


class Journal:
    """Follows a Document until closed. On_failure hears, once, if journalling is impossible."""

    def __init__(self, document: Document, on_failure: Callable[[str], None]) -> None:
        self._document, self._on_failure = document, on_failure
        self.path = _folder(document) / f"{uuid.uuid4().hex}.journal"
        self._lock = _lock_of(self.path)
        self._file: BinaryIO | None = None
        self._attributes = 0
        self._warned = False
        self._flusher = ThreadPoolExecutor(1, thread_name_prefix="boxview-journal")
        self._unsubscribe = document.editor.subscribe(self._follow)
        if document.modified:
            self._append(document.storage.unsaved_rows(), classes=True)

    def close(self, *, keep: bool = False) -> None:
        """Stop following. Unless kept, the unsaved edits can no longer be recovered."""
        self._unsubscribe()
        self._end(keep=keep and self._document.modified)
        self._flusher.shutdown()

    def _follow(self, change: Change) -> None:
        if not self._document.modified or change.cause in ("save", "reload"):
            self._end(keep=False)
        if self._document.modified:
            rows = change.rows if self._file else self._document.storage.unsaved_rows()
            self._append(rows, classes=change.classes or self._file is None)

    def _append(self, rows: Ints, *, classes: bool) -> None:
        try:
            if self._file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._lock.acquire()
                self._file, self._attributes = self.path.open("wb"), 0
            body = msgspec.msgpack.encode(self._frame(rows, classes))
            self._file.write(_FRAME_HEAD.pack(len(body), zlib.crc32(body)) + body)
            self._file.flush()
            self._flusher.submit(os.fsync, self._file.fileno())
        except OSError as error:
            self._end(keep=True)  # the next edit starts it afresh
            if not self._warned:
                self._warned = True
                self._on_failure(
                    f"Cannot write {self.path}: {cause(error)}. Edits would not survive a crash, "
                    "so save often."
                )

    def _frame(self, rows: Ints, classes: bool) -> _Frame:
        document = self._document
        data, saved = document.data, document.storage.saved
        table = np.zeros(len(rows), dtype=_ROW)
        table["row"], table["image"] = rows, data.boxes.image[rows]
        for side, state in (("before", saved.boxes.state(rows)), ("after", data.boxes.state(rows))):
            for name, *_ in _BOX:
                table[side][name] = getattr(state, str(name))
        images = np.unique(table["image"])
        fresh, self._attributes = (
            range(self._attributes, len(data.attributes)),
            len(data.attributes),
        )
        return _Frame(
            JOURNAL_VERSION,
            document.format,
            _label_places(document),
            dict(zip(images.tolist(), map(os.fsencode, image_keys(document, images)), strict=True)),
            table.tobytes(),
            [data.attributes.as_json(index).encode() for index in fresh],
            (_listed(saved.classes), _listed(data.classes)) if classes else None,
        )

    def _end(self, *, keep: bool) -> None:
        if self._file is not None:
            self._flusher.submit(lambda: None).result()  # the descriptor must outlive its flush
            with suppress(OSError):
                self._file.close()
            self._file = None
        self._lock.release(force=True)
        if not keep:
            _remove(self.path)


@dataclass
class Recovery:
    """The unsaved edits of a window that ended without saving or discarding them."""

    path: Path
    time: float  # of the last edit, in seconds since the epoch
    pending: Pending

    def restore(self, document: Document) -> Replay:
        """Make the edits again as one undo step. Start the document's own Journal first."""
        report = replay(document, self.pending, "restore unsaved edits")
        if report.skipped:  # they exist nowhere else, so a copy of the list stays
            stamp = time.strftime("%Y%m%d-%H%M%S")
            with suppress(OSError):
                listing = self.path.parent.parent / f"not-restored-{stamp}.txt"
                listing.write_text("\n".join(report.skipped), "utf-8", "backslashreplace")
        self.discard()
        return report

    def discard(self) -> None:
        _remove(self.path)


def recoveries(document: Document) -> list[Recovery]:
    """Return what earlier windows left unsaved in this dataset, oldest first."""
    found = []
    places = set(_label_places(document))
    for path in _folder(document).glob("*.journal"):
        try:
            with _lock_of(path):
                frames, moment = list(_frames(path.read_bytes())), path.stat().st_mtime
        except (Timeout, OSError):
            continue  # its window is still open
        if not frames or frames[0].version > JOURNAL_VERSION:
            continue
        same_labels = not frames[0].labels or not places.isdisjoint(frames[0].labels)
        if frames[0].format in (None, document.format) and same_labels:
            pending = _pending(frames)
            if pending.count:
                found.append(Recovery(path, moment, pending))
    return sorted(found, key=lambda recovery: recovery.time)


def _frames(data: bytes) -> Iterator[_Frame]:
    position = 0
    while position + _FRAME_HEAD.size <= len(data):
        length, checksum = _FRAME_HEAD.unpack_from(data, position)
        position += _FRAME_HEAD.size + length
        body = data[position - length : position]
        if zlib.crc32(body) != checksum:
            return
        try:
            yield msgspec.msgpack.decode(body, type=_Frame)
        except msgspec.DecodeError:
            return


def _pending(frames: list[_Frame]) -> Pending:
    table = np.concatenate([np.frombuffer(frame.rows, dtype=_ROW) for frame in frames])[::-1]
    table = table[np.unique(table["row"], return_index=True)[1]]

    def state(side: str) -> BoxState:
        return BoxState(*(table[side][name].copy() for name, *_ in _BOX))

    table = table[state("before").differs(state("after"))]
    names = {image: os.fsdecode(key) for frame in frames for image, key in frame.images.items()}
    tables = next((frame.classes for frame in reversed(frames) if frame.classes), ([], []))
    before, after = (ClassTable(tuple(ClassEntry(*entry) for entry in each)) for each in tables)
    attributes = [json.loads(each) for frame in frames for each in frame.attributes]
    images = [names[image] for image in table["image"].tolist()]
    return Pending(images, state("before"), state("after"), before, after, attributes)


def _listed(classes: ClassTable) -> _Classes:
    return [astuple(entry) for entry in classes.entries]


def _label_places(document: Document) -> list[bytes]:
    layout = document.source.layout
    return [os.fsencode(place.removeprefix(layout.root)) for place in layout.label_places[:100]]


def _folder(document: Document) -> Path:
    return dataset_folder(document.storage.archive or document.source.layout.root) / "journals"


def _lock_of(journal: Path) -> FileLock:
    return FileLock(journal.with_suffix(".lock"), timeout=0, thread_local=False)


def _remove(journal: Path) -> None:
    for path in (journal, journal.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()

"""COCO files: reading each once, and finding any record's original text afterwards."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np
from msgspec import Struct, field

from boxview.files.splicing import Reader
from boxview.files.stamp import LARGE_BYTES, check_readable, read_stamped, reader, stamp_of
from boxview.files.text import NotText, Text, decode
from boxview.files.tracked import TrackedFiles
from boxview.files.workers import Helpers
from boxview.formats.carriers.json import DECODER
from boxview.formats.carriers.json_blocks import BadJson, Outline, ScannedFile, scan
from boxview.formats.codecs.coco.columns import ReadAhead
from boxview.formats.codecs.coco.records import Annotations, Category, CocoRecords, Ids, NotUtf8
from boxview.formats.discovery.listed import ListLayout
from boxview.model import limits
from boxview.model.arrays import Ints
from boxview.model.attributes import AttributePool
from boxview.model.errors import BoxviewError, cause
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_CATEGORIES = re.compile(rb'"categories"\s*:\s*(?=\[)')
_CATEGORY_BYTES = 32 * limits.MB


class CocoFile(Struct):
    path: str
    split: str
    files: TrackedFiles
    text: Text | None = None  # held in memory, unless the file is large and UTF-8
    outline: Outline = field(default_factory=Outline)
    categories: list[Category] = field(default_factory=list)
    class_codes: dict[int, int] = field(default_factory=dict)  # category id's code, by class id
    twins: dict[int, int] = field(default_factory=dict)  # class id, by a padded namesake's code
    _line_ends: Ints | None = None

    def load(
        self,
        ids: Ids,
        pool: AttributePool,
        encoding: str | None,
        helpers: Helpers,
        progress: Progress,
    ) -> CocoRecords:
        """Raises OSError, NotText or BadJson."""
        if (held := self.text) is not None:
            return self.scan(lambda a, b: held.utf8[a:b], 0, CocoRecords(ids, pool), progress)
        status = os.stat(self.path)
        check_readable(status, limits.JSON_FILE_BYTES)
        if status.st_size > LARGE_BYTES and (stamp := stamp_of(self.path, quick=True)):
            self.files.stamps[self.path] = stamp
            ahead = ReadAhead(helpers, self.path, status.st_size)
            with reader(self.path) as read, closing(ahead), suppress(NotUtf8):
                if b"\0" not in read(0, 4):
                    return self.scan(
                        read, status.st_size, CocoRecords(ids, pool, ahead.run_at), progress
                    )
        raw, self.files.stamps[self.path] = read_stamped(self.path, limits.RECODED_JSON_BYTES)
        self.text = text = decode(raw, encoding)
        return self.scan(
            lambda a, b: text.utf8[a:b], len(text.utf8), CocoRecords(ids, pool), progress
        )

    def scan(
        self, read: Reader, size: int, records: CocoRecords, progress: Progress
    ) -> CocoRecords:
        text = f"Reading {os.path.basename(self.path)}"
        self.outline = scan(read, records, lambda at: progress.report(text, at >> 10, size >> 10))
        if "images" not in self.outline.members:
            raise BadJson('it has no list of "images", so it is not COCO')
        self.categories, records.ahead = records.categories, None
        return records

    @contextmanager
    def opened(self) -> Iterator[ScannedFile]:
        if (text := self.text) is not None:
            yield ScannedFile(text, lambda start, end: text.utf8[start:end], self.outline)
        else:
            with self.files.original_reader(self.path) as read:
                yield ScannedFile(Text(b""), read, self.outline)

    def line_of(self, key: str, index: int) -> int | None:
        """Return a record's line; None in a file too large to count through."""
        if self.text is None:
            return None
        if self._line_ends is None:
            self._line_ends = np.flatnonzero(np.frombuffer(self.text.utf8, np.uint8) == ord("\n"))
        with self.opened() as file:
            return int(self._line_ends.searchsorted(file.root.items(key)[index].span[0])) + 1


class Part(Struct):
    file: CocoFile
    records: CocoRecords
    annotations: Annotations
    image: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # of each annotation


class Loaded(Struct):
    parts: list[Part] = field(default_factory=list)
    failures: list[Problem] = field(default_factory=list)  # files that could not be read
    files: TrackedFiles = field(default_factory=TrackedFiles)
    ids: Ids = field(default_factory=Ids)
    pool: AttributePool = field(default_factory=AttributePool)


def load_files(
    layout: ListLayout, encoding: str | None, helpers: Helpers, progress: Progress
) -> Loaded:
    loaded = Loaded()
    parts, failures = loaded.parts, loaded.failures
    for path, split in zip(layout.label_places, layout.splits, strict=True):
        file = CocoFile(path, split, loaded.files, Text(layout.excerpt) if layout.excerpt else None)
        try:
            records = file.load(loaded.ids, loaded.pool, encoding, helpers, progress)
            parts.append(Part(file, records, records.annotations()))
        except (OSError, NotText, BadJson) as error:
            offset, why = getattr(error, "offset", None), cause(error)
            if offset is not None:
                why = f"it is not valid JSON ({why}, at byte {offset:,})"
            message = f"Cannot read the file: {why}. Trainers fail on it: mend it, or use a backup."
            line = (
                file.text.utf8.count(b"\n", 0, offset) + 1
                if file.text and offset is not None
                else None
            )
            failures.append(Problem("bad-file", "error", message, path, line))
    if not parts:
        raise BoxviewError(str(failures[0]))
    if len(layout.label_places) == 1 and not len(parts[0].annotations.id):
        bad = [why for key, _, why in parts[0].records.bad if key == "annotations"]
        if len(bad) > 20 or (bad and not parts[0].file.categories):
            raise BoxviewError(
                f"{parts[0].file.path} holds no boxes. {bad[0]} Open an instances file."
            )
    return loaded


def categories_in(path: str, encoding: str | None) -> list[object]:
    """Find a file's categories without reading the rest of it; none if that fails."""
    with suppress(OSError, ValueError), open(path, "rb") as file:
        whole: bytes | mmap.mmap = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if len(whole) <= LARGE_BYTES:
            whole = decode(whole[:], encoding).utf8
        end = len(whole)
        while (end := whole.rfind(b'"categories"', 0, end)) >= 0:
            if key := _CATEGORIES.match(whole[end : end + 100]):
                text = whole[end + key.end() : end + _CATEGORY_BYTES].decode(errors="replace")
                listed: list[object] = DECODER.raw_decode(text)[0]
                if all(isinstance(each, dict) for each in listed):
                    return listed
    return []

"""What the next save will do: each change in words, its text diff, and taking it back."""

from __future__ import annotations

import difflib
import re

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.document.document import Document
from boxview.document.storage import Storage
from boxview.files import splicing
from boxview.files.paths import shared_start, shown
from boxview.files.splicing import Reader, Splice
from boxview.files.text import decode
from boxview.formats.sources.source import Edits
from boxview.model.arrays import NO_ROWS, Ints, among
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.delta import Delta
from boxview.model.errors import BoxviewError, counted
from boxview.model.progress import Progress
from boxview.model.table import Values

_WHOLE_FILE_BYTES = 128 << 10
_CONTEXT_BYTES = 400
_LONG_LINE = 100
_MOST_HUNKS = 200
_HUNK = re.compile(r"([-+])(\d+)")
_FIELD_START = re.compile(r'(?<=[,\[]) ?(?=\{|"[^"]*" ?:)|(?<=>)(?=<[^/])')


class Side(Struct, frozen=True):
    label: str
    edges: tuple[float, ...]


class Entry(Struct, frozen=True):
    """The change of one class, image or box."""

    summary: str  # such as "car moved" or "car → bus"
    verbs: tuple[str, ...] = ()  # of an image or a box
    image: int | None = None
    row: int | None = None  # of a box
    before: Side | None = None
    after: Side | None = None


class ChangeList:
    """The unsaved Delta as a list: classes, images, and then boxes, image by image."""

    def __init__(self, document: Document) -> None:
        # Our own hold on what was saved: a save swaps it from another thread.
        self._document, self._saved, data = document, document.storage.saved, document.data
        rows, images = document.storage.unsaved_rows(), document.storage.unsaved_image_rows()
        self._rows, self._data = rows, data.snapshot()  # a bulk edit may run while this is shown
        # Counting the rows by image finds any entry, with no sorting of millions.
        self._images = data.images.in_order(np.arange(len(data.images)))
        counts = np.bincount(data.boxes.image[rows], minlength=len(data.images))
        self._starts = np.cumsum(np.append(0, counts[self._images]))
        self._delta = Delta.between(self._saved, data, NO_ROWS, data.images.in_order(images))
        self._classes = self._delta.class_ids()
        self._first_box = len(self._classes) + len(images)  # where rows start in the list

    def __len__(self) -> int:
        return self._first_box + len(self._rows)

    def __getitem__(self, index: int) -> Entry:
        if index >= self._first_box:
            return self._box(index - self._first_box)
        if index >= len(self._classes):
            return self._image(index - len(self._classes))
        return Entry(self._class(self._classes[index]))

    def find(self, image: int, preferred: Ints = NO_ROWS) -> int | None:
        """Return the index of an image's first changed box; if possible, of a preferred one."""
        if not len(rows := self._rows_of(image)):
            return None
        start = self._first_box + self._starts[np.argmax(self._images == image)]
        return int(start + among(rows, preferred).argmax())

    def revert(self, index: int) -> None:
        """Take back one change, or raise BoxviewError."""
        entry, editor = self[index], self._document.editor
        if entry.row is not None:
            editor.revert(np.array([entry.row]), self._saved)
        elif entry.image is not None:
            editor.revert_images(np.array([entry.image]), self._saved)
        else:
            self._revert_class(self._classes[index])

    def revert_all(self) -> None:
        """Go back to what the files hold, as one undo step."""
        document, editor = self._document, self._document.editor
        with editor.step("revert all changes"):
            document.data.classes = self._saved.classes
            editor.revert(self._rows, self._saved)
            editor.revert_images(self._delta.images.rows, self._saved)

    def _rows_of(self, image: int) -> Ints:
        rows = self._data.boxes.rows_of(image, dead_too=True)
        return rows[among(rows, self._rows)]

    def _box(self, position: int) -> Entry:
        boxes, place = self._data.boxes, self._starts.searchsorted(position, "right") - 1
        row = int(self._rows_of(int(self._images[place]))[position - self._starts[place]])
        delta = Delta.between(self._saved, self._data, np.array([row]))

        def side(state: Values, classes: ClassTable) -> Side | None:
            if not state.alive[0]:
                return None
            return Side(classes[state.label[0]].name, tuple(state.edges[0].tolist()))

        before = side(delta.boxes.before, delta.classes_before)
        after = side(delta.boxes.after, delta.classes_after)
        verbs = delta.boxes.verbs(0, boxes)
        labels = [each.label for each in (before, after) if each is not None]
        subject = " → ".join(labels) if "relabelled" in verbs else labels[-1]
        rest = ", ".join(verb for verb in verbs if verb != "relabelled")
        return Entry(f"{subject} {rest}".rstrip(), verbs, int(boxes.image[row]), row, before, after)

    def _image(self, position: int) -> Entry:
        images, image = self._data.images, int(self._delta.images.rows[position])
        verbs = self._delta.images.verbs(position, images)
        where = f" to {images.split_of(image) or 'no split'}"
        mark = " as background" if images.labelled[image] else " as still to label"
        words = (
            verb + {"added": where, "moved": where, "marked": mark}.get(verb, "") for verb in verbs
        )
        return Entry(f"Image {', '.join(words)}", verbs, image)

    def _class(self, class_id: int) -> str:
        old, new = self._delta.classes_before, self._delta.classes_after
        if class_id not in old.order:
            return f"Class “{new[class_id].name}” added"
        was = old[class_id]
        if class_id not in new.order:
            return f"Class “{was.name}” removed"
        if was.name != new[class_id].name:
            return f"Class “{was.name}” renamed to “{new[class_id].name}”"
        return f"Class “{was.name}” renumbered from {was.number} to {new[class_id].number}"

    def _revert_class(self, class_id: int) -> None:
        """Only the renaming or the adding of a class can be taken back alone."""
        document, editor = self._document, self._document.editor
        old, new = self._delta.classes_before, self._delta.classes_after
        if class_id not in old.order:
            if count := int(document.data.boxes_per_class()[class_id]):
                name = new[class_id].name
                raise BoxviewError(f"“{name}” has {counted(count, 'box')}. Revert those first.")
            editor.delete_class(class_id)
            return
        was = old[class_id]
        if class_id not in new.order or new.find(was.name) is not None:
            raise BoxviewError("Other changes depend on this one. Use Undo or Revert all.")
        entries = list(new.entries)
        entries[class_id] = replace(was, number=new[class_id].number)
        with editor.step(f"revert the name of “{was.name}”"):
            document.data.classes = ClassTable(tuple(entries))


def file_diff(
    storage: Storage, current: Dataset, image: int | None, progress: Progress | None = None
) -> str:
    """Return the unified diff of an image's boxes in their file; with no image, of the classes.

    Off the thread that edits, pass a snapshot as current. Raises BoxviewError.
    """
    source, saved, progress = storage.source, storage.saved, progress or Progress()
    if image is not None and source.label_file(image) is None:
        return "This image has no label file yet."
    images = np.array([] if image is None else [image], dtype=np.int64)
    # Both sides come from the original bytes, so that other images' edits stay out of it.
    on_disk, wanted = (
        storage.patch(Edits(source.dataset, other, shown_data, images, only=True), progress).files
        for other, shown_data in ((current, saved), (saved, current))
    )
    paths = source.class_files() or list(wanted) if image is None else [source.label_file(image)]
    lines = []
    for path in filter(None, paths):
        progress.report("Comparing")
        with source.files.original_reader(path) as read:
            sides = on_disk.get(path, []), wanted.get(path, [])
            if source.codec.carrier.binary and path not in source.class_files():
                raws = (b"".join(splicing.stream(read, side)) for side in sides)
                body = _unified(*map(source.codec.carrier.readable, raws))
            else:
                body = _diff(read, *sides, source.reading.settled.encoding)
        if body:
            name = shown(path, storage.home)
            lines += [f"--- {name} (on disk)", f"+++ {name} (after saving)", *body]
    return "\n".join(lines)


def _diff(
    read: Reader, saved: list[Splice], wanted: list[Splice], encoding: str | None
) -> list[str]:
    """Compare two spliced versions of an original; of a large one, only around the changes."""
    wide = b"\0" in read(0, 4)  # UTF-16 cannot be decoded from the middle
    if wide or not read(_WHOLE_FILE_BYTES, _WHOLE_FILE_BYTES + 1):
        old, new = (
            decode(b"".join(splicing.stream(read, s)), encoding).string for s in (saved, wanted)
        )
        return _unified(old, new)
    windows: list[list[int]] = []
    for start, end, _ in splicing.in_order(set(saved) ^ set(wanted)):
        if windows and start - _CONTEXT_BYTES <= windows[-1][1]:
            windows[-1][1] = max(windows[-1][1], end + _CONTEXT_BYTES)
        else:
            windows.append([max(start - _CONTEXT_BYTES, 0), end + _CONTEXT_BYTES])
    lines = []
    for low, high in windows[:_MOST_HUNKS]:
        inside = [
            [Splice(a - low, b - low, d) for a, b, d in side if low <= a and b <= high]
            for side in (saved, wanted)
        ]
        old, new = (
            splicing.apply(read(low, high), side).decode(errors="replace") for side in inside
        )
        lines += [
            f"@@ near byte {low:,} @@" if line.startswith("@@") else line
            for line in _unified(old, new)
        ]
    return lines + [f"… and {len(windows) - _MOST_HUNKS:,} more places"] * (
        len(windows) > _MOST_HUNKS
    )


def _unified(old: str, new: str) -> list[str]:
    a, b = old.splitlines(), new.splitlines()
    if max(map(len, (*a, *b)), default=0) > _LONG_LINE:  # whole records, or all, on one line
        a, b = ([field for line in side for field in _FIELD_START.split(line)] for side in (a, b))
    # difflib is slow on long inputs, and most of a file is the same on both sides.
    first = max(shared_start(a, b) - 12, 0)
    last = max(shared_start(a[first:][::-1], b[first:][::-1]) - 12, 0)
    lines = list(
        difflib.unified_diff(a[first : len(a) - last], b[first : len(b) - last], lineterm="")
    )[2:]
    return [_displayed(line, first) for line in lines]


def _displayed(line: str, lines_left_out: int) -> str:
    if line.startswith("@@"):
        return _HUNK.sub(lambda match: f"{match[1]}{int(match[2]) + lines_left_out}", line)
    long_context = line.startswith(" ") and len(line) > _LONG_LINE
    return f"{line[: _LONG_LINE // 2]}…" if long_context else line

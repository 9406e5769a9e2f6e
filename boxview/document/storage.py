"""Which edits are not on disk yet, and saving them."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

import numpy as np

from boxview.document import memory
from boxview.document.editor import Change, Editor
from boxview.files import transaction
from boxview.formats.base import Edits, Source
from boxview.formats.registry import format_named
from boxview.model.arrays import Ints
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, ConflictError, counted
from boxview.model.progress import Progress

_MOST_PINNED = 50  # files per edit; a bulk edit must not wait for the disk


@dataclass(frozen=True)
class SaveReport:
    files: list[str] = field(default_factory=list)  # written, created or removed
    notes: list[str] = field(default_factory=list)


class Storage:
    def __init__(self, source: Source, editor: Editor, archive: str | None = None) -> None:
        self.source = source
        self.saved: Dataset = source.dataset  # what the files hold now
        self.archive = archive
        self._editor = editor
        self._unsaved = np.zeros(0, dtype=bool)
        self._made_folders: list[str] = []  # they go again once they are empty
        editor.subscribe(self._note)

    @property
    def read_only(self) -> str | None:
        """Why saving in place would fail, if that is known beforehand."""
        if self.archive is not None:
            return f"{self.archive} is an archive, which boxview never changes."
        for place in self.source.layout.label_places[:20] or [self.source.layout.root]:
            folder = place if os.path.isdir(place) else os.path.dirname(place)
            for path in (place, folder):
                if os.path.exists(path) and not transaction.is_writable(path):
                    return f"{path} is read-only."
        return None

    def unsaved_rows(self) -> Ints:
        """Return the rows that were added, changed or removed since the last save."""
        return np.flatnonzero(self._unsaved)

    def unsaved_images(self) -> Ints:
        return np.unique(self._editor.data.boxes.image[self.unsaved_rows()])

    def unsaved_classes(self) -> list[int]:
        """Return the ids of the classes that were added, changed or removed."""
        classes, saved = self._editor.data.classes, self.saved.classes
        return [] if classes is saved else classes.changes_since(saved)

    @property
    def change_count(self) -> int:
        return int(np.count_nonzero(self._unsaved)) + len(self.unsaved_classes())

    def choose_format(self, name: str) -> None:
        """Say how a folder of bare images is to be saved."""
        if self.source.layout.format is None:
            self.source = format_named(name).adopt(self.source)
        elif self.source.layout.format != name:
            raise BoxviewError(
                f"{self.source.layout.root} is saved as {self.source.layout.format}. "
                f"Export it to get {name}."
            )

    def save(self, progress: Progress | None = None) -> SaveReport:
        """Write the edits, all or none. It sends no event, so any thread may call it.

        No edit may be made until it returns.
        """
        source, progress = self.source, progress or Progress()
        if not self.change_count:
            return SaveReport()
        if self.archive is not None:
            raise BoxviewError(f"{self.read_only} Unpack it first, or export your version.")
        if source.layout.format is None:
            raise BoxviewError(
                f"{source.layout.root} has no labels yet, so it has no format. "
                'Name one: save(format="yolo"), "voc" or "coco".'
            )
        transaction.recover(source.layout.root)
        current = self._editor.data.snapshot()
        edits = Edits(source.dataset, self.saved, current, self.unsaved_images())
        try:
            patch = source.patch(edits, progress)
            plans = [source.files.plan(path, splices) for path, splices in patch.files.items()]
        except ConflictError as first:
            others = source.files.changed_on_disk(self.unsaved_files(), thorough=True)
            raise ConflictError(sorted({*first.paths, *others})) from None
        planned = [plan for plan in plans if plan is not None]
        written = []
        if planned:
            root, writes = source.layout.root, [plan.write for plan in planned]
            memory.settle_reading(root, source.layout.format, source.reading.settled)
            stale = source.stale_caches([write.path for write in writes])
            leftovers = transaction.Leftovers(stale, self._made_folders)
            committed = transaction.commit(root, writes, self._summary(), leftovers, progress)
            stamps = committed.stamps
            self._made_folders += committed.folders
            for plan in planned:
                source.files.written(plan, stamps[plan.write.path])
            written = [write.path for write in writes if stamps[write.path] != write.expected]
        self.saved = current
        self._unsaved = np.zeros(0, dtype=bool)
        self._editor.history.seal()
        return SaveReport(written, patch.notes)

    def unsaved_files(self) -> list[str]:
        """Return the label files of the images with unsaved edits."""
        files = map(self.source.label_file, self.unsaved_images().tolist())
        return [file for file in dict.fromkeys(files) if file is not None]

    def _summary(self) -> str:
        boxes, classes = len(self.unsaved_rows()), len(self.unsaved_classes())
        parts = [f"{counted(boxes, 'box')} in {counted(len(self.unsaved_images()), 'image')}"]
        return ", ".join(parts * bool(boxes) + [counted(classes, "class")] * bool(classes))

    def _note(self, change: Change) -> None:
        boxes, rows = self._editor.data.boxes, change.rows
        if len(self._unsaved) < len(boxes):
            self._unsaved = np.pad(self._unsaved, (0, len(boxes) + 1024 - len(self._unsaved)))
        self._unsaved[rows] = boxes.state(rows).differs(self.saved.boxes.state(rows))
        if change.cause == "edit" and len(change.images) <= _MOST_PINNED:
            for file in map(self.source.label_file, change.images.tolist()):
                if file is not None:
                    self.source.files.pin(file)

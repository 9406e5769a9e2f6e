"""Which edits are not on disk yet, and saving them."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np
from msgspec import Struct, field

from boxview.document import stored_options
from boxview.document.editor import Change, Editor
from boxview.document.sharing import remember_to_label
from boxview.files import backups, revert
from boxview.files.commit import Copy, Leftovers, Move, Operation, Write, is_writable
from boxview.files.paths import folders_of, shown
from boxview.files.plan import recover
from boxview.files.saves import commit_save
from boxview.files.survey import Survey
from boxview.files.tracked import PlannedWrite
from boxview.formats.discovery import roles
from boxview.formats.discovery.embedded import is_embedded
from boxview.formats.discovery.listed import ListLayout
from boxview.formats.discovery.place import Place
from boxview.formats.options import Options
from boxview.formats.placing.pictures import is_parked
from boxview.formats.registry import FORMATS, format_named
from boxview.formats.sources.source import Edits, Patch, Source
from boxview.model.arrays import NO_ROWS, Ints, unique
from boxview.model.dataset import Dataset
from boxview.model.delta import TableDelta
from boxview.model.errors import BoxviewError, ConflictError, cause, counted, some_of
from boxview.model.progress import Progress

_MOST_PINNED = 50  # files per edit; a bulk edit must not wait for the disk


class SaveReport(Struct, frozen=True):
    files: list[str] = field(default_factory=list)  # written, created or removed
    notes: list[str] = field(default_factory=list)


class Recorder(Protocol):
    """Keeps the unsaved edits in a file, which a save makes obsolete."""

    path: Path

    def record(self, change: Change) -> None: ...


class Storage:
    def __init__(self, source: Source, editor: Editor, archive: str | None = None) -> None:
        self.source = source
        self.saved: Dataset = source.dataset  # what the files hold now
        self.archive = archive
        self.journal: Recorder | None = None
        self._editor = editor
        self._patching = threading.Lock()  # a format may hand out ids as it patches
        self._unsaved = np.zeros(0, dtype=bool)  # by row of the boxes
        self._unsaved_images = NO_ROWS
        self._made_folders: list[str] = []  # they go again once they are empty
        self._told_of_others = False
        editor.subscribe(self._note)
        editor.check_classes = lambda before, after: self.source.check_classes(before, after)

    @property
    def home(self) -> str:
        """The path under which saves and journals are filed, whichever part was opened."""
        return self.archive or roles.climb(self.source.layout.root)

    @property
    def read_only(self) -> str | None:
        """Why saving in place would fail, if that is known beforehand."""
        if self.archive is not None:
            return f"{self.archive} is an archive, which boxview never changes."
        if self.source.layout.format is not None and not self.source.codec.writable:
            return f"boxview does not change {self.source.codec.title} files."
        for place in self.source.layout.label_places[:20] or [self.source.layout.root]:
            folder = place if os.path.isdir(place) else os.path.dirname(place)
            for path in (place, folder):
                if os.path.exists(path) and not is_writable(path):
                    return f"{path} is read-only."
        some = [path for path in list(islice(self.source.files.stamps, 20)) if os.path.exists(path)]
        if some and not any(map(is_writable, some)):
            return f"The label files in {self.source.layout.root} are read-only."
        return None

    def unsaved_rows(self) -> Ints:
        """Return the boxes that differ from what is saved. Those of a removed image go with it."""
        data, rows = self._editor.data, np.flatnonzero(self._unsaved)
        return (
            rows[data.images.alive[data.boxes.image[rows]]] if len(self._unsaved_images) else rows
        )

    def unsaved_image_rows(self) -> Ints:
        """Return the images that were themselves added, removed or changed, as by a new split."""
        return self._unsaved_images

    def unsaved_images(self) -> Ints:
        """Return the images with any unsaved edit."""
        return unique(self._editor.data.boxes.image[self.unsaved_rows()], self._unsaved_images)

    def unsaved_classes(self) -> list[int]:
        """Return the ids of the classes that were added, changed or removed."""
        classes, saved = self._editor.data.classes, self.saved.classes
        return [] if classes is saved else classes.changes_since(saved)

    @property
    def change_count(self) -> int:
        return len(self.unsaved_rows()) + len(self._unsaved_images) + len(self.unsaved_classes())

    @property
    def needs_format(self) -> bool:
        """Whether there are labels to save in a folder of bare images."""
        data = self._editor.data
        marked = (data.images.labelled & data.images.alive).any()
        has_labels = marked or len(self.unsaved_rows()) or self.unsaved_classes()
        return self.source.layout.format is None and bool(has_labels)

    def choose_format(self, name: str) -> None:
        """Say how a folder of bare images is to be saved."""
        if self.source.layout.format is None:
            if not format_named(name).layouts:
                raise BoxviewError(f"boxview does not start {format_named(name).title} datasets.")
            adopted = format_named(name).adopt(self.source)
            adopted.check_forms(self._editor.data)  # while another format can still be chosen
            self.source, adopted.placed = adopted, self.source.placed
        elif self.source.layout.format != name:
            raise BoxviewError(
                f"{self.source.layout.root} is saved as {self.source.layout.format}. "
                f"Export it to get {name}."
            )

    def save(self, progress: Progress | None = None, overwrite: Collection[str] = ()) -> SaveReport:
        """Write the edits, all or none. It sends no event, so any thread may call it.

        No edit may be made until it returns. Other people's changes raise ConflictError,
        except in the files to overwrite.
        """
        source, progress = self.source, progress or Progress()
        if not self.change_count:
            return SaveReport()
        if self.archive is not None:
            raise BoxviewError(f"{self.read_only} Unpack it first, or export your version.")
        if source.layout.format is not None and not source.codec.writable:
            raise BoxviewError(f"{self.read_only} Export your version.")
        if self.needs_format:
            raise BoxviewError(
                f"{source.layout.root} has no labels yet, so it has no format. "
                'Name one: save(format="yolo"), "voc" or "coco".'
            )
        recover([self.home, *source.layout.label_places], progress)
        current = self._editor.data.snapshot()
        edited_images = self.unsaved_images()
        edits = Edits(source.dataset, self.saved, current, edited_images)
        try:
            patch = self.patch(edits, progress)
            patch.notes += self._other_labels(patch)
            written = self._write(patch, edits, overwrite, progress)
        except ConflictError as first:
            edited = (path for path in self.unsaved_files() if path not in overwrite)
            others = source.files.changed_on_disk(edited, by_content=True)
            raise ConflictError(sorted({*first.paths, *others})) from None
        except OSError as error:
            raise BoxviewError(
                f"Cannot read {error.filename}: {cause(error)}. Nothing was saved."
            ) from error
        source.saved(patch)
        self._told_of_others |= bool(patch.arrangement.moves)
        if placed := patch.arrangement.placed:
            paths = current.images.paths
            moved = {k: each.picture for k, each in placed.items() if not is_embedded(paths[k])}
            for images in (current.images, self._editor.data.images):
                images.relocate(moved)
        try:
            remember_to_label(source, current, edited_images)
        except BoxviewError as error:  # the save itself stands
            patch.notes.append(f"Images still to label will open as background. {error}")
        self.saved = current
        self._unsaved, self._unsaved_images = np.zeros(0, dtype=bool), NO_ROWS
        self._editor.history.seal()
        return SaveReport(written, patch.notes)

    def patch(self, edits: Edits, progress: Progress) -> Patch:
        with self._patching:
            return self.source.patch(edits, progress)

    def past_saves(self) -> list[backups.PastSave]:
        """Return the saves that can be reverted, newest first. Any thread may call this."""
        return backups.past_saves(self.home)

    def revert_to_before(self, save: backups.PastSave, progress: Progress | None = None) -> None:
        """Undo a save and all later ones on disk. Open the dataset again afterwards."""
        names, files = (
            self._names(self.saved),
            filter(None, map(self.source.label_file, range(len(self.saved.images)))),
        )
        revert.revert_to_before(
            self.home, save, self.source.stale_caches, progress, names=names, label_files=files
        )

    def _write(
        self,
        patch: Patch,
        edits: Edits,
        overwrite: Collection[str],
        progress: Progress,
    ) -> list[str]:
        source, planned, arranged = self.source, self._plan(patch, overwrite), patch.arrangement
        writes = [plan.write for plan in planned]
        others: list[Operation] = [Move(old, new) for old, new in arranged.moves.items()]
        others += [Copy(origin, path) for path, origin in arranged.copies.items()]
        others += [Write(path, stamp, None) for path, stamp in arranged.deletions.items()]

        def verify() -> None:
            relied_on = (path for path in source.relied_on(edits) if path not in overwrite)
            if changed := source.files.changed_on_disk(relied_on, by_content=True):
                raise ConflictError(changed)

        if not writes and not others:
            verify()
            return []
        if (name := source.layout.format) is not None:
            stored_options.settle_reading(source.layout.root, name, source.reading.settled)
        labels = [path for path in patch.label_files.values() if not is_parked(path)]
        labels += filter(None, map(source.label_file, patch.label_files))
        stale = source.stale_caches([*(write.path for write in writes), *labels])
        # Or a crash just after the commit would offer to make the edits a second time.
        journal = None if self.journal is None else self.journal.path
        before, after = self._names(edits.saved), self._names(edits.current)
        committed = commit_save(
            self.home,
            [*writes, *others],
            self._summary(),
            Leftovers(stale, self._made_folders, journal),
            progress,
            verify=verify,
            numbering=(before, after) if before and after else None,
        )
        self._made_folders += committed.folders
        for plan in planned:
            source.files.written(plan, committed.stamps[plan.write.path])
        written = (each.path for each in writes if committed.stamps[each.path] != each.expected)
        moved = (arranged.moves.get(path, path) for path in written)
        return list(dict.fromkeys([*moved, *(each.path for each in others)]))

    def _other_labels(self, patch: Patch) -> list[str]:
        """Tell, once, of other labels whose pictures are about to move."""
        moved = set(folders_of(list(patch.arrangement.moves)))
        if not moved or self._told_of_others:
            return []
        place, notes = Place(self.home, Options(), Survey(Progress())), []
        layout = self.source.layout
        for name, other in FORMATS.items():
            with suppress(BoxviewError):
                found = [
                    x for x in other.find(place) if x.has_labels and moved & x.labelled_folders()
                ]
                if name != layout.format:
                    notes += [f"{other.title} labels"] * bool(found)
                elif lists := [x for x in found if isinstance(x, ListLayout)]:
                    files = {path for x in lists for path in (*x.label_places, *x.passed)}
                    files -= {*layout.label_places, *layout.unopened}
                    names = [shown(path, self.home) for path in sorted(files)]
                    notes += [f"labels in {some_of(names)}"] * bool(names)
        return [
            f"These pictures also have {what}, which did not follow them. "
            "Export those afresh, or revert this save."
            for what in notes
        ]

    def _names(self, data: Dataset) -> list[str] | None:
        """Return the classes by number, if that is how the label files know them."""
        name = self.source.layout.format
        by_number = name is not None and not format_named(name).holds.by_name
        return self.source.as_written(data.classes).names_by_number() if by_number else None

    def _plan(self, patch: Patch, overwrite: Collection[str]) -> list[PlannedWrite]:
        files = self.source.files
        plans = (
            (files.plan_over if path in overwrite else files.plan)(
                path, splices, patch.present.get(path)
            )
            for path, splices in patch.files.items()
        )
        return [plan for plan in plans if plan is not None]

    def unsaved_files(self) -> list[str]:
        """Return the label files of the images with unsaved edits."""
        files = map(self.source.label_file, self.unsaved_images().tolist())
        return [file for file in dict.fromkeys(files) if file is not None]

    def _summary(self) -> str:
        data, rows, parts = self._editor.data, self.unsaved_rows(), []
        if len(rows):
            images = unique(data.boxes.image[rows]).tolist()
            where = (
                data.images.name(images[0]) if len(images) == 1 else counted(len(images), "image")
            )
            parts.append(f"{counted(len(rows), 'box')} in {where}")
        delta = TableDelta.between(self.saved.images, data.images, self._unsaved_images)
        was, now = delta.before.alive, delta.after.alive
        moved = was & now & delta.before.differs_in("split", delta.after)
        verbs = {"added": now & ~was, "removed": was & ~now, "moved": moved}
        for verb, chosen in {**verbs, "marked": was & now & ~moved}.items():
            if chosen.any():
                parts.append(f"{counted(int(chosen.sum()), 'image')} {verb}")
        if classes := self.unsaved_classes():
            parts.append(counted(len(classes), "class"))
        return ", ".join(parts)

    def _note(self, change: Change) -> None:
        boxes, rows = self._editor.data.boxes, change.rows
        if len(self._unsaved) < len(boxes):
            self._unsaved = np.pad(self._unsaved, (0, len(boxes) + 1024 - len(self._unsaved)))
        self._unsaved[rows] = boxes.differs(self.saved.boxes, rows)
        if len(change.image_rows):
            images = unique(self._unsaved_images, change.image_rows)
            delta = TableDelta.between(self.saved.images, self._editor.data.images, images)
            self._unsaved_images = delta.changed().rows
        if self.journal is not None:  # before any view hears of it, since a view may fail
            self.journal.record(change)
        if change.cause != "reload" and len(change.images) <= _MOST_PINNED:
            for file in map(self.source.label_file, change.images.tolist()):
                if file is not None:
                    self.source.files.pin(file)

"""An open dataset tied to its files: what a save has to change in them, and what it may not."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import Struct, field

from boxview.files.paths import is_inside, stem_of
from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.files.tracked import TrackedFiles
from boxview.formats.codec import Codec, Reading
from boxview.formats.discovery import roles
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.split_lists import SplitSource
from boxview.formats.placing.homes import Homes
from boxview.formats.placing.pictures import Arrangement, Pictures, Placed, spelled_like
from boxview.formats.repairs import Repair
from boxview.formats.sources.class_lists import ClassLists
from boxview.formats.sources.records import (
    Records,
)
from boxview.model.arrays import Bools, Floats, Ints, unique
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, ConflictError
from boxview.model.forms import Form
from boxview.model.images import ImageTable
from boxview.model.problem import Problem, unread_records
from boxview.model.progress import Progress
from boxview.model.shape_faults import Measures, ShapeFaults
from boxview.model.splits import split_role

Aspect = Literal["name", "number"]
_FORMS_AT_ONCE = 500


class Edits(Struct, frozen=True):
    """What a save has to write. Rows keep their numbers across all three datasets."""

    original: Dataset  # as read
    saved: Dataset  # as on disk
    current: Dataset
    images: Ints  # those with a box that differs between saved and current
    only: bool = False  # a preview of these images, whatever else a save would change

    def classes_changed(self, *aspects: Aspect) -> list[int]:
        """Return the ids of the classes whose name or number differs from what is on disk."""
        pairs = enumerate(
            zip(self.saved.classes.entries, self.current.classes.entries, strict=False)
        )
        return [i for i, (a, b) in pairs if any(getattr(a, x) != getattr(b, x) for x in aspects)]


class Patch(Struct):
    """Splices on each file's bytes as they were first read.

    No splices mean those bytes again; for a file that did not exist, no file.
    """

    files: dict[str, list[Splice]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what the user should be told
    present: dict[str, bool] = field(default_factory=dict)  # whether a file is to be, regardless
    arrangement: Arrangement = field(default_factory=Arrangement)
    label_files: dict[int, str] = field(default_factory=dict)  # the new path, by image


class FileIds(Struct, frozen=True):
    """The ids of one label file, as it writes them. Two files may use the same ones."""

    file: str
    images: dict[int | str, int]  # the image, by its id
    classes: dict[int | str, int]  # the class id, by category id


class Source(Records):
    """A dataset as read, tied to the files that it came from. This one has no label files."""

    def __init__(
        self,
        codec: Codec[Any],
        layout: Layout,
        dataset: Dataset,
        reading: Reading,
        files: TrackedFiles,
        lists: ClassLists,
    ) -> None:
        super().__init__(codec, dataset, reading, files)
        self.layout, self.lists = layout, lists
        self.stated: set[Aspect] = {"name" if codec.holds.by_name else "number"}  # by records
        self.faults: ShapeFaults | None = None  # what shape_faults gave, once a check has taken it
        self.placed: dict[int, Placed] = {}  # the images whose files a save has had to do with
        self._split_homes: dict[str, str] = {}  # by the latest patch

    @property
    def lists_every_image(self) -> bool:
        """Whether a picture needs an entry or a label file to be in a split, labelled or not."""
        return False

    def class_files(self) -> list[str]:
        """Return the files that list the classes."""
        return self.lists.paths()

    def reread(self, image: int, saved: Dataset) -> tuple[BoxTable, list[Problem]] | None:
        """Read one image's own label file afresh; None if only opening again can do it."""
        return None

    def renew(self, dataset: Dataset) -> None:
        """Take a reading that has the boxes from reread. The old one may still be in use."""
        self.dataset, self._browsed = dataset, None

    def file_ids(self) -> list[FileIds]:
        """Return the ids by which results may refer to images and classes."""
        return []

    def stated_areas(self) -> Floats | None:
        """Return the area that each row's record states; NaN where it states none."""
        return None

    def shape_faults(self, progress: Progress) -> ShapeFaults:
        """Measure the shapes and keypoints of all rows as they were read. Any thread may call."""
        data = self.dataset
        faults, shaped = ShapeFaults.none(len(data.boxes)), np.flatnonzero(data.boxes.kind)
        for start in range(0, len(shaped), _FORMS_AT_ONCE):
            progress.report("Checking shapes", start, len(shaped))
            rows = shaped[start : start + _FORMS_AT_ONCE]
            sizes = data.images.size[data.boxes.image[rows]]
            with suppress(ConflictError):
                faults.put(rows, Measures.of(data.forms_of(rows)), data.boxes.edges[rows], sizes)
        return faults

    def stale_caches(self, label_files: Sequence[str]) -> list[str]:
        """Return other programs' caches that a change to these files would outdate."""
        return []

    def audit(self, saved: Dataset, progress: Progress) -> list[Problem]:
        return self.codec.audit(self.layout, saved)

    def repair(self, problem: Problem) -> Repair | None:
        """Return a way to mend, in the files, a problem that was found elsewhere."""
        return None

    # Classes

    def check_classes(self, before: ClassTable, after: ClassTable) -> None:
        """Raise BoxviewError if a change of classes would alter what some number means."""
        read = self.dataset.classes
        if "number" not in self.stated or self.layout.format is None:
            return
        renumbered = any(
            not after[i].alive or after[i].number != read[i].number for i in read.order
        )
        # Without a list, the number of a new class may be in use in the rest.
        invented = not self.class_files() and not self.codec.holds.by_name
        invented = invented and any(new.named for new in after.entries[len(before.entries) :])
        if (renumbered or invented) and (rest := self._unopened(after)):
            raise BoxviewError(
                "Only a part of this dataset is open, and this change of classes would alter what "
                f"the numbers mean in the rest, such as {rest}. Open the whole dataset, "
                f"{self.layout.top}, and make the change there."
            )
        self.lists.all  # noqa: B018, reading them tells which cannot be read
        unread = unread_records(self.dataset.problems) if renumbered else []
        faulty = [
            f"{p.file}{f':{p.line}' if p.line else ''}" for p in (*self.lists.unreadable, *unread)
        ]
        if faulty := faulty or self.layout.out_of_reach * renumbered:
            raise BoxviewError(
                f"{faulty[0]} could not be read, so its class numbers cannot follow this change. "
                "Mend it or take it out of the dataset first, and open that again."
            )

    def _unopened(self, classes: ClassTable) -> str | None:
        return next(iter(self.layout.unopened), None)

    def relied_on(self, edits: Edits) -> list[str]:
        """Return the files, written or not, that must be as they were read for a patch to hold.

        A record's number means something only while all files agree on the numbering.
        """
        if "number" not in self.stated:
            return []
        if edits.classes_changed("number"):
            return [*self.class_files(), *self._all_label_files()]
        boxes = edits.current.boxes
        rows = np.flatnonzero(boxes.alive & np.isin(boxes.image, edits.images))
        old = rows[rows < len(edits.saved.boxes)]
        same = edits.saved.boxes.alive[old] & (edits.saved.boxes.label[old] == boxes.label[old])
        return self.class_files() if same.sum() < len(rows) else []

    def _all_label_files(self) -> list[str]:
        return self.layout.label_files()

    # Where the pictures lie

    @cached_property
    def top(self) -> str:
        return roles.climb(self.layout.root)

    @cached_property
    def first_places(self) -> ImageTable:
        """The images as read, each at the path that it has within the dataset."""
        return self.dataset.images

    @cached_property
    def homes(self) -> Homes:
        images = self.first_places
        return Homes(self.top, images.paths, images.split_of_each(), self._stated_folders())

    def _stated_folders(self) -> Sequence[SplitSource]:
        return ()

    @property
    def by_folder(self) -> bool:
        """Whether a picture's folder follows its split."""
        return True

    def check_split(self, name: str) -> None:
        """Raise BoxviewError if a new split of that name would not be found again."""
        if not split_role(name) and not self._takes_any_split():
            raise BoxviewError(
                f"This dataset knows its splits by names such as train, val and test, so “{name}” "
                "would not be found again. Use one of those, with a number if you like: test2."
            )

    def _takes_any_split(self) -> bool:
        return False

    def _label_stems(self, folder: str) -> Iterable[str]:
        return ()

    def spelled(self, written: str, example: int, image: int) -> str:
        """Return an image's path as a file would write it, given how it writes a read image's."""
        read, path = self.dataset.images, self.images.paths[image]
        if not written:
            return stem_of(os.path.basename(path))
        if path == read.paths[example]:
            return written
        new = self._split_homes.get(self.images.split_of(image))
        homes = None if new is None else (self.homes.read[read.split_of(example)], new)
        return spelled_like(written, read.paths[example], path, homes)

    def _refuse_if_partial(self) -> None:
        if self.layout.unopened:
            raise BoxviewError(
                "Only a part of this dataset is open, and its lists of images would fall out of "
                f"step. Nothing was saved. Open all of {self.layout.top}, and do it there."
            )

    # Saving

    def misfit(self, form: Form, data: Dataset) -> str | None:
        """Say why a form that the format holds cannot join the annotations that there are."""
        return None

    def check_forms(self, data: Dataset) -> None:
        """Raise BoxviewError if a save could not hold the shapes and keypoints."""
        for form_id in unique(data.boxes.form[data.boxes.alive]).tolist():
            if form_id and (why := self.codec.refusal(data.forms[form_id])):
                raise BoxviewError(f"{why} Nothing was saved. Export to a format that can.")

    def patch(self, edits: Edits, progress: Progress) -> Patch:
        current, patch = edits.current, Patch()
        if not edits.only:
            self.check_forms(current)
        if not edits.only and not current.images.count and not self.layout.unopened:
            raise BoxviewError(
                "Nothing was saved, since no image would be left, and the dataset could not be "
                "opened again to revert that. Undo the removal, or add other pictures."
            )
        if not edits.only and (self.placed or current.images.differs_in_place(self.dataset.images)):
            read, stems = self.first_places, self._label_stems
            inside = all(is_inside(each, self.top) for each in self.layout.label_places)
            pictures = Pictures(
                self.top, read, current.images, self.homes, self.by_folder, stems, inside
            )
            patch.arrangement = pictures.arrange(self.placed, progress)
            if (
                patch.arrangement.left
                and (
                    edits.saved.images.alive & ~current.images.alive[: len(edits.saved.images)]
                ).any()
            ):
                patch.notes.append(
                    f"Only the labels were removed. Pictures outside {self.top} stay, since other "
                    "datasets may use them, and may open as still to label."
                )
        if len(current.images) >= len(self.images):
            self.images = current.images.copy() if patch.arrangement.placed else current.images
        if placed := patch.arrangement.placed:
            self.images.relocate({image: each.picture for image, each in placed.items()})
            self._split_homes = patch.arrangement.homes
        if self.layout.format is None:
            return patch
        self._patch_labels(edits, patch, progress)
        self._patch_classes(edits, patch)
        if not self.layout.has_labels:
            self._patch_first_files(edits, patch)
        if placed:
            self._patch_splits(current, patch)
        return patch

    def saved(self, patch: Patch) -> None:
        """Take note that a patch has been carried out."""
        self.files.moved(patch.arrangement.moves)
        self.placed |= patch.arrangement.placed
        self._browsed = None

    def _patch_labels(self, edits: Edits, patch: Patch, progress: Progress) -> None:
        raise NotImplementedError

    def _patch_splits(self, current: Dataset, patch: Patch) -> None:
        """Bring the files that say which images a split has in line."""

    def _patch_first_files(self, edits: Edits, patch: Patch) -> None:
        """Make what else trainers need in a dataset that had no labels."""

    def _rows_to_write(self, images: Ints, current: Dataset) -> dict[int, list[int]]:
        """Return, by image, the rows whose records are no longer as they were read."""
        owners, rows = current.boxes.image, dict[int, list[int]]()
        changed = self._changed(np.flatnonzero(np.isin(owners, images)), current)
        for row, image in zip(changed.tolist(), owners[changed].tolist(), strict=True):
            rows.setdefault(image, []).append(row)
        return rows

    def _stale_images(self, edits: Edits) -> Ints:
        """Return the images whose records a patch covers."""
        boxes, changed = edits.current.boxes, edits.classes_changed(*self.stated)
        if edits.only or not changed:
            return edits.images
        return unique(edits.images, boxes.image[boxes.alive & np.isin(boxes.label, changed)])

    def _changed(self, rows: Ints, current: Dataset) -> Ints:
        """Return those of some rows whose records are no longer as they were read."""
        boxes = current.boxes
        changed = boxes.differs(self.dataset.boxes, rows)
        return rows[changed | (boxes.alive[rows] & self._restated(rows, current))]

    def _restated(self, rows: Ints, current: Dataset) -> Bools:
        """Tell which rows' classes go by another name or number in their records now."""
        changed = Edits(self.dataset, self.dataset, current, rows).classes_changed(*self.stated)
        return np.isin(current.boxes.label[rows], changed)

    def _patch_classes(self, edits: Edits, patch: Patch) -> None:
        classes, original, layout = edits.current.classes, edits.original.classes, self.layout
        # A file of classes may name the splits too, and each patch of it starts afresh.
        shared = patch.arrangement.placed and classes != original
        if layout.has_labels and classes == edits.saved.classes and not shared:
            return
        classes = self.as_written(classes)
        patch.files |= self.lists.patch(classes, original)
        if "number" in self.stated and not self.codec.holds.by_name and not self.lists.all:
            made = self.lists.first_list(
                classes, original, os.path.dirname(self.label_file(0) or "")
            )
            patch.files |= made
            patch.notes += [
                f"The dataset had no list of class names: made {path}."
                for path, splices in made.items()
                if splices and path not in self.files.stamps
            ]

    def rewritten(self, image: int, current: Dataset, kept: Sequence[int]) -> bytes | None:
        """Return an image's own file as UTF-8, with the kept rows as they are now and no others.

        None if there is no such file to be had.
        """
        boxes, path = current.boxes, self.label_file(image) or ""
        if image in current.images.locked or not self.files.existed(path):
            return None
        with suppress(BoxviewError), self.opened(path, image) as file:
            file.carrier.text = Text(file.carrier.text.utf8)
            rows = np.array(kept, dtype=np.int64)
            self.write(file, self._changed(rows, current).tolist(), current, Progress())
            places = set(boxes.record[rows].tolist())
            for place, record in enumerate(self.entry(file, image).records):
                if record is not None and place not in places:
                    record.remove()
            return file.carrier.patched()
        return None

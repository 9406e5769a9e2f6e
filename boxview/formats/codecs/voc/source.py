"""An open VOC dataset, whose masks lie in pictures beside the XML.

The k-th object of a label file has the number k in its picture of objects.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files.paths import stem_of
from boxview.files.splicing import Splice
from boxview.formats.carriers.base import BadFile, Record
from boxview.formats.codec import Entry
from boxview.formats.codecs.voc import pictures
from boxview.formats.codecs.voc.pictures import BACKGROUND, FOLDERS, VOID, Numbers, Picture
from boxview.formats.export.losses import listed_name
from boxview.formats.placing.pictures import is_parked
from boxview.formats.repairs import Repair, true_size
from boxview.formats.sources.per_image import PerImageSource
from boxview.formats.sources.source import Edits, Patch
from boxview.model import limits
from boxview.model.arrays import unique
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, cause, some_of
from boxview.model.forms import Form
from boxview.model.problem import Problem
from boxview.model.progress import Progress
from boxview.model.shapes import Kind, Mask

_BAND_PIXELS = 8  # a box takes in the void band around its mask
_SAMPLED_OBJECTS = 3  # of each class, to learn its number
_COLOUR = re.compile(r"\s*:\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*:")
_ANNOTATIONS = f"{os.sep}Annotations{os.sep}"


class VocSource(PerImageSource):
    def __init__(self, *shared: Any) -> None:
        super().__init__(*shared)
        self._last: tuple[int, Numbers | None] = -1, None
        self.pictured = self._find_pictures()
        # Which objects a picture shows is not known until it is decoded.
        boxes = self.dataset.boxes
        if self.pictured:
            shapeless = np.isin(boxes.kind, (Kind.BOX, Kind.PARTS))
            boxes.kind[shapeless & np.isin(boxes.image, list(self.pictured))] = Kind.MASK

    def _find_pictures(self) -> dict[int, list[str | None]]:
        """Return the pictures of objects and of classes, by image."""
        there: dict[str, str] = {}
        for folder in {f for place in self.layout.label_places for f in _folders(place)}:
            with suppress(OSError):
                paths = (os.path.join(folder, name) for name in os.listdir(folder))
                there |= {path.casefold(): path for path in paths}
        found = {
            image: [there.get(path.casefold()) for path in _usual_paths(label)]
            for image, label in enumerate(self.layout.labels if there else ())
            if label is not None
        }
        return {image: paths for image, paths in found.items() if any(paths)}

    def companions(self, image: int) -> list[str]:
        paths = self._paths(image) if self.label_file(image) else []
        return [path for path in paths if path is not None and os.path.exists(path)]

    def _paths(self, image: int, patch: Patch | None = None) -> list[str | None]:
        """Return where an image's pictures lie, or where a patch would have to make them."""
        label = self.label_file(image) or ""
        new = patch.label_files.get(image, label) if patch else label
        pairs = zip(_usual_paths(label), _usual_paths(new), strict=True)
        return self.pictured.get(image) or [at if self._is_ours(at) else to for at, to in pairs]

    def _is_ours(self, path: str) -> bool:
        """Tell whether a save has made this picture."""
        return path in self.files.stamps and os.path.exists(path)

    def reread(self, image: int, saved: Dataset) -> tuple[BoxTable, list[Problem]] | None:
        return None if self.companions(image) else super().reread(image, saved)

    # Reading

    def _pictures(self, image: int) -> list[Picture | None]:
        """Return an image's two pictures as they were first read, or raise BoxviewError."""
        colours = pictures.usual_colours(), self._colours(self.dataset.classes)
        pairs = zip(self.pictured.get(image, [None, None]), colours, strict=True)
        return [None if path is None else self._picture(path, own) for path, own in pairs]

    def _picture(self, path: str, colours: Numbers) -> Picture:
        try:
            if not self.files.existed(path):
                self.files.load(path, limits.LABEL_FILE_BYTES)
            return Picture(self.files.original(path), colours)
        except (OSError, BadFile) as error:
            raise BoxviewError(f"Cannot read {path}: {cause(error)}. Mend or remove it.") from error

    def _objects(self, image: int, objects: Picture | None, classes: Picture | None) -> Numbers:
        """Without a picture of objects, each has the pixels of its class inside its box."""
        if objects is not None or classes is None:
            width, height = self.images.size_of(image)
            return objects.numbers if objects else np.zeros((height, width), dtype=np.uint8)
        boxes, numbers = self.dataset.boxes, self.class_numbers_in_pictures(self.dataset.classes)
        result = np.where(classes.numbers == VOID, classes.numbers, np.uint8(0))
        rows = [row for row in boxes.rows_of(image).tolist() if boxes.record[row] + 1 < VOID]
        for row in sorted(rows, key=lambda row: -Form(boxes.edges[row]).area):
            left, top, right, bottom = np.maximum(boxes.edges[row], 0).round().astype(int)
            own = classes.numbers[top:bottom, left:right] == numbers[int(boxes.label[row])]
            result[top:bottom, left:right][own] = boxes.record[row] + 1
        return result

    def object_numbers(self, image: int) -> Numbers | None:
        """Return each pixel's object as read; None without a picture that fits the image."""
        last, numbers = self._last
        if last != image:
            numbers = None
            with suppress(BoxviewError):  # check and save tell of it
                if image in self.pictured:
                    numbers = self._objects(image, *self._pictures(image))
            if numbers is not None and numbers.shape[::-1] != self.dataset.images.size_of(image):
                numbers = None
            self._last = image, numbers
        return numbers

    def _form(self, row: int, record: Record, entry: Entry[Any]) -> Form:
        form, boxes = super()._form(row, record, entry), self.dataset.boxes
        if boxes.kind[row] != Kind.MASK or (number := int(boxes.record[row]) + 1) >= VOID:
            return form
        numbers = self.object_numbers(int(boxes.image[row]))
        if numbers is None or not (own := numbers == number).any():
            return form
        return replace(form, shape=Mask(own), margin=_BAND_PIXELS if VOID in numbers else 0)

    def audit(self, saved: Dataset, progress: Progress) -> list[Problem]:
        from boxview.formats.codecs.voc.trainers import audit, picture_problems

        present = {image: self.companions(image) for image in self.pictured}
        problems = audit(self.layout, saved, self.reading.settled.encoding, progress)
        return problems + picture_problems(present, saved.images)

    def repair(self, problem: Problem) -> Repair | None:
        from boxview.formats.codecs.voc.trainers import resizing

        if problem.kind != "size-mismatch" or (image := problem.image_index) is None:
            return None
        size = true_size(self.dataset.images, image)
        return resizing(self.layout.labels[image] or "", size, self.codec.notation.offset)

    # The numbers and colours of classes

    @cached_property
    def _observed(self) -> dict[int, int]:
        """The number that lies under each class's objects, where both pictures exist."""
        boxes, observed = self.dataset.boxes, {}
        both = [image for image, paths in self.pictured.items() if all(paths)]
        rows = np.flatnonzero(np.isin(boxes.image, both) & boxes.alive & (boxes.record < VOID - 1))
        for class_id in unique(boxes.label[rows]).tolist():
            votes = []
            for row in rows[boxes.label[rows] == class_id][:_SAMPLED_OBJECTS].tolist():
                with suppress(BoxviewError):
                    objects, classes = self._pictures(int(boxes.image[row]))
                    if objects and classes and objects.numbers.shape == classes.numbers.shape:
                        under = classes.numbers[objects.numbers == boxes.record[row] + 1]
                        under = under[(under > 0) & (under < VOID)]
                        votes += [np.bincount(under).argmax()] if len(under) else []
            if votes:
                observed[class_id] = int(np.bincount(votes).argmax())
        return observed

    def _listed(self, classes: ClassTable) -> list[tuple[str, str]]:
        """Return the listed classes from the background on: each name, and the rest of its line."""
        lines = self.lists.lines(classes, self.dataset.classes)
        starts = not lines or lines[0][0].strip("_").casefold() in (BACKGROUND, "ignore")
        return lines if starts else [(BACKGROUND, ""), *lines]

    def _colours(self, classes: ClassTable) -> Numbers:
        colours = pictures.usual_colours()
        for number, (_, rest) in enumerate(self._listed(classes)[:VOID]):
            if match := _COLOUR.match(rest):
                colours[number] = [min(int(each), 255) for each in match.groups()]
        return colours

    def _needs_list(self, classes: ClassTable) -> bool:
        """Whether the first pictures would have numbers that nothing explains."""
        known = set(classes.names) <= set(pictures.CLASSES)
        return not self.pictured and not known and not self.lists.paths()

    def class_table(self, classes: ClassTable) -> list[str]:
        """Return the names by number: the dataset's list or VOC's own, if the pictures agree."""
        read = self.dataset.classes
        if self._needs_list(classes):
            return [BACKGROUND, *classes.names]
        listed = [[name for name, _ in self._listed(each)] for each in (read, classes)]
        for before, after in (listed, [list(pictures.CLASSES)] * 2):
            seen = self._observed.items()
            if before and all(before[n : n + 1] == [read[class_id].name] for class_id, n in seen):
                return after
        return []

    def class_numbers_in_pictures(self, classes: ClassTable) -> dict[int, int]:
        """A class that no table names keeps the number that it has, or gets a free one."""
        table = self.class_table(classes)
        numbers = {
            i: table.index(classes[i].name) for i in classes.order if classes[i].name in table
        }
        free = count(max(len(table), *(n + 1 for n in self._observed.values()), 1))
        for class_id in sorted(set(classes.order) - numbers.keys()):
            own = self._observed.get(class_id)
            numbers[class_id] = next(free) if own is None or own in numbers.values() else own
        return numbers

    # Saving

    def patch(self, edits: Edits, progress: Progress) -> Patch:
        patch, current = super().patch(edits, progress), edits.current
        moved = self._move_pictures(patch) - self.pictured.keys()
        masked = {*_masked(current.boxes), *_masked(edits.saved.boxes), *moved}
        if edits.only or not (masked or self.pictured):
            return patch
        read, on_disk, wanted = (
            self.class_numbers_in_pictures(data.classes)
            for data in (self.dataset, edits.saved, current)
        )
        placed = patch.arrangement.placed.items()
        parked = (image for image, each in placed if is_parked(each.picture))
        images = masked.union(self.pictured).difference(parked)
        if all(wanted.get(class_id) == number for class_id, number in on_disk.items()):
            images &= {*edits.images.tolist(), *moved}
        recoded = np.arange(VOID + 1, dtype=np.uint8)
        for class_id, number in read.items():
            recoded[min(number, VOID)] = min(wanted.get(class_id, VOID), VOID)
        covering = []
        for done, image in enumerate(sorted(images)):
            progress.report("Preparing the masks", done, len(images))
            if self._patch_pictures(image, current, wanted, recoded, patch):
                covering.append(current.images.name(image))
        if covering:
            patch.notes.append(
                f"Masks overlap in {some_of(covering)}. VOC's pictures give a pixel to one object, "
                "so it went to the one that was edited."
            )
        if new := masked - self.pictured.keys():
            self._patch_image_sets(current, new, patch)
        if not self.pictured:
            self._patch_first_labelmap(current, patch)
        return patch

    def _move_pictures(self, patch: Patch) -> set[int]:
        """They are found by their label file, so they go where it goes. Return their images."""
        arrangement, images = patch.arrangement, set()
        for image, label in patch.label_files.items():
            if self.label_file(image) not in arrangement.moves:
                continue
            for at, to in zip(self._paths(image), _usual_paths(label), strict=True):
                if at is not None and (image in self.pictured or self._is_ours(at)):
                    arrangement.move(at, arrangement.moves.get(at, to))
                    images.add(image)
        return images

    def saved(self, patch: Patch) -> None:
        super().saved(patch)
        moves = patch.arrangement.moves
        for paths in self.pictured.values() if moves else ():
            paths[:] = [path and moves.get(path, path) for path in paths]

    def _first_files(self, layout: Any, current: Dataset) -> dict[str, bytes]:
        from boxview.formats.codecs.voc.trainers import first_files

        counts = current.boxes_per_image()[current.images.alive]  # as the layout has them
        return first_files(layout, np.flatnonzero(counts).tolist())

    def _patch_pictures(
        self, image: int, current: Dataset, numbers: dict[int, int], recoded: Numbers, patch: Patch
    ) -> bool:
        """Bring an image's pictures in line. Tell whether a mask took another's pixels."""
        own, paths = self._pictures(image), self._paths(image, patch)
        boxes, read, size = current.boxes, self.dataset.boxes, current.images.size_of(image)
        old = self._objects(image, *own)
        before = own[1].numbers if own[1] else np.zeros_like(old)
        places, renumbered = self._places(image, boxes)
        if before.shape != old.shape:
            raise BoxviewError(f"{paths[0]} and {paths[1]} differ in size. Nothing was saved.")
        objects, classes, masks = renumbered[old], recoded[before], []
        rows = boxes.rows_of(image, dead_too=True)
        for row in rows[boxes.differs(read, rows)].tolist():
            was_read = row < len(read) and read.alive[row]
            pixels = old == read.record[row] + 1 if was_read else np.zeros(old.shape, dtype=bool)
            pixels &= old != VOID
            if not boxes.alive[row]:
                classes[pixels] = 0
                continue
            form, number = current.forms_of([row])[0], numbers[int(boxes.label[row])]
            mask = pictures.pixels_of(form, size)
            if number >= VOID or (mask is not None and places[row] >= VOID):
                raise BoxviewError(
                    f"VOC's pictures hold {VOID - 1} classes, and as many objects in "
                    f"{current.images.name(image)}. Nothing was saved. Export to COCO."
                )
            if was_read and image in self.pictured and form.shape == self._forms([row])[0].shape:
                classes[pixels] = number
                continue
            objects[pixels], classes[pixels] = 0, 0
            masks += [] if mask is None else [(mask, places[row], number)]
        if masks and old.shape[::-1] != size:
            raise BoxviewError(
                f"{paths[0] or paths[1]} has not its image's size. Nothing was saved."
            )
        covered = pictures.paint(objects, classes, masks)
        colours = pictures.usual_colours(), self._colours(current.classes)
        wanted = bool((boxes.kind[boxes.rows_of(image)] == Kind.MASK).any())
        for path, picture, new, palette in zip(
            paths, own, (objects, classes), colours, strict=True
        ):
            if path is None:
                continue
            if picture is not None:
                raw = picture.rewritten(new, palette)
            else:
                raw = pictures.written(new, palette) if wanted else None
                if not wanted:
                    patch.arrangement.moves.pop(path, None)
            patch.files[path] = [Splice(0, len(self.files.original(path)), raw)] if raw else []
        return covered

    def _places(self, image: int, boxes: BoxTable) -> tuple[dict[int, int], Numbers]:
        """Return each row's number among the saved objects, and what each old number becomes."""
        with self.browsed(self.label_file(image) or "", image) as file:
            records = self.entry(file, image).records
        total = sum(each is not None and each.tag == "object" for each in records)
        rows = boxes.rows_of(image, dead_too=True)
        old = rows[boxes.record[rows] >= 0]
        kept = np.ones(max(total, VOID) + 1, dtype=bool)
        kept[boxes.record[old[~boxes.alive[old]]] + 1] = False
        numbers = np.where(kept, kept.cumsum() - 1, 0)
        places = dict(zip(old.tolist(), numbers[boxes.record[old] + 1].tolist(), strict=True))
        new = rows[(boxes.record[rows] < 0) & boxes.alive[rows]].tolist()
        places |= zip(new, count(int(kept[: total + 1].sum())))
        return places, np.append(numbers[:VOID], VOID).astype(np.uint8)

    def _patch_image_sets(self, current: Dataset, masked: set[int], patch: Patch) -> None:
        """Trainers find the images that have pictures by a list for each split."""

        def place(image: int) -> tuple[str, str]:
            label = patch.label_files.get(image) or self.label_file(image) or ""
            home, below = _home(os.path.dirname(label))
            return home, (below + stem_of(os.path.basename(label))).replace(os.sep, "/")

        def spelled(written: str, example: int, image: int) -> str:
            return self.spelled(written, example, image) if written else place(image)[1]

        joining = {*_masked(current.boxes)} - self.pictured.keys()
        homes = {*map(_home, self.layout.label_places), *map(place, masked)}
        for home in {home for home, _ in homes}:
            if os.path.isdir(os.path.join(home, "JPEGImages")):
                folder = os.path.join(home, "ImageSets", "Segmentation")
                own = [image for image in joining if place(image)[0] == home]
                placed = patch.arrangement.placed
                patch.files |= self._split_lists.patch_task(folder, current, placed, own, spelled)

    def _patch_first_labelmap(self, current: Dataset, patch: Patch) -> None:
        """The first pictures need a list of their classes."""
        label = self.layout.labels[0] or self._label_of(self.layout.images[0])
        path = os.path.join(_home(os.path.dirname(label))[0], "labelmap.txt")
        if self.files.existed(path) or (path not in self.files.stamps and os.path.lexists(path)):
            return
        patch.files[path] = []
        if _masked(current.boxes) and self._needs_list(current.classes):
            names = map(listed_name, self.class_table(current.classes))
            patch.files[path] = [Splice(0, 0, pictures.labelmap(names).encode())]


def _masked(boxes: BoxTable) -> list[int]:
    """Return the images with a mask that was made or edited here."""
    rows = boxes.alive & (boxes.kind == Kind.MASK) & (boxes.form != 0)
    images: list[int] = unique(boxes.image[rows]).tolist()
    return images


def _home(labels: str) -> tuple[str, str]:
    """Return where the folders of pictures lie for a folder of labels, and the way down in them."""
    home, found, below = os.path.join(labels, "").rpartition(_ANNOTATIONS)
    return (home, below) if found else (labels, "")


def _folders(labels: str) -> list[str]:
    home, below = _home(labels)
    return [os.path.normpath(os.path.join(home, name, below)) for name in FOLDERS]


def _usual_paths(label: str) -> list[str]:
    labels, name = os.path.split(label)
    return [os.path.join(folder, f"{stem_of(name)}.png") for folder in _folders(labels)]

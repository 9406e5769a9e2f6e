"""An open COCO dataset: the ids that join its records, kept right through edits."""

from __future__ import annotations

import codecs
import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct, field

from boxview.files import splicing
from boxview.files.cache import ResultCache
from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.formats.carriers.base import Verbatim
from boxview.formats.carriers.json import JsonFile, Node
from boxview.formats.codec import Annotation, Entry
from boxview.formats.codecs.coco.categories import reordered, wanted_codes, write_categories
from boxview.formats.codecs.coco.columns import NO_ID
from boxview.formats.codecs.coco.fields import Fields, as_written, example_fields, fields_of
from boxview.formats.codecs.coco.file import CocoFile
from boxview.formats.codecs.coco.records import CocoRecords, Ids
from boxview.formats.repairs import Repair, true_size
from boxview.formats.sources.list_files import ImageIndex, ListSource
from boxview.formats.sources.records import LabelFile
from boxview.formats.sources.source import Edits, FileIds, Patch
from boxview.model.arrays import Bools, Floats, Ints, unique
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import ConflictError
from boxview.model.problem import Problem
from boxview.model.progress import Progress
from boxview.model.shape_faults import ShapeFaults
from boxview.model.shapes import Kind
from boxview.model.skeleton import Skeleton


class Keys(Struct):
    """The ids in a dataset's files, as codes."""

    ids: Ids
    parts: list[CocoFile]
    unopened: list[CocoFile]  # the other splits' files, of which only the categories are known
    image: Ints  # by image
    annotation: Ints  # by row, as read
    highest_image: int = 0
    highest_annotation: int = 0
    # Once given, an id is kept, so that a later save never renumbers a box or an image.
    new_images: dict[int, int] = field(default_factory=dict)
    new_annotations: dict[int, int] = field(default_factory=dict)

    def new_annotation_id(self, row: int) -> int:
        fresh = self.highest_annotation + len(self.new_annotations) + 1
        return self.new_annotations.setdefault(row, fresh)


_PER_IMAGE = ("images", "annotations")


class CocoSource(ListSource):
    def __init__(self, keys: Keys, listing: ImageIndex, *shared: Any) -> None:
        super().__init__(listing, *shared)
        self.keys, self._stamps_as_read = keys, dict(self.files.stamps)
        self._first_fields: Fields = {}  # what records imitate in a file that has none
        self._first_entries: dict[str, Fields] = {}  # by file
        self._names: dict[int, str] = {}  # as written, of the images that serve as examples
        self._numbers = {part.path: index for index, part in enumerate(keys.parts)}

    @contextmanager
    def opened(self, path: str, image: int = 0) -> Iterator[LabelFile]:
        with self.keys.parts[self._numbers[path]].opened() as carrier:
            annotations: Any = carrier.root.items("annotations")
            template = not self.files.existed(path)
            yield LabelFile(path, carrier, template, [Entry(annotations, annotations)])

    @contextmanager
    def browsed(self, path: str, image: int = 0) -> Iterator[LabelFile]:
        with self.opened(path) as file:
            yield file

    def _entry(self, file: LabelFile, image: int) -> Entry[Any]:
        if self._code(image) == NO_ID:
            self._add_entry(file, image)
        return Entry(file.entries[0].records, file.entries[0].home)

    def _line(self, row: int) -> int | None:
        part = self.keys.parts[int(self.listing.file[self.dataset.boxes.image[row]])]
        return part.line_of("annotations", int(self.dataset.boxes.record[row]))

    def image_fields(self, images: Ints) -> dict[int, Fields]:
        """Return the whole entry of each image that has one."""
        fields, listing = {}, self.listing
        listed = images[images < len(listing.entry)]
        listed = listed[listing.entry[listed] >= 0]
        for index in unique(listing.file[listed]).tolist():
            with self.keys.parts[index].opened() as file:
                entries = file.root.items("images")
                for image in listed[listing.file[listed] == index].tolist():
                    fields[image] = entries[int(listing.entry[image])].value
        return fields

    def file_ids(self) -> list[FileIds]:
        found, keys = [], self.keys
        for index, part in enumerate(keys.parts):
            own = np.flatnonzero((self.listing.file == index) & (keys.image != NO_ID))
            like = next(iter(self.image_fields(own[:1]).values()), {}).get("id")
            images = [keys.ids.value(code, like) for code in keys.image[own].tolist()]
            likes = {category.code: category.fields["id"] for category in part.categories}
            classes = {keys.ids.value(c, likes.get(c)): i for i, c in part.class_codes.items()}
            found.append(FileIds(part.path, dict(zip(images, own.tolist(), strict=True)), classes))
        return found

    def stated_areas(self) -> Floats:
        from boxview.formats.codecs.coco.shapes import areas_in

        records = self.dataset.boxes.record
        stated = np.full(len(records), np.nan)
        for listed, rows in self._annotations():
            stated[rows] = areas_in(listed)[records[rows]]
        return stated

    def shape_faults(self, progress: Progress) -> ShapeFaults:
        boxes, paths = self.dataset.boxes, self.listing.paths
        measure = partial(self._measure, progress)
        try:
            if all(part.text is not None for part in self.keys.parts):  # small enough to be held
                return measure()
            columns = boxes.record, boxes.image, self.dataset.images.size
            context = repr([self._stamps_as_read, *(zlib.crc32(c.tobytes()) for c in columns)])
            return ResultCache.of("shapes", paths).fetch(0, paths, measure, lambda _: True, context)
        except ConflictError:  # reloading measures them afresh
            return ShapeFaults.none(len(boxes))

    def _measure(self, progress: Progress) -> ShapeFaults:
        from boxview.formats.codecs.coco.shapes import add_faults

        faults = ShapeFaults.none(len(self.dataset.boxes))
        for listed, rows in self._annotations():
            add_faults(faults, listed, self.dataset, rows, progress)
        return faults

    def _annotations(self) -> Iterator[tuple[Node, Ints]]:
        """Yield each file's list of annotations, with the rows that were read from it."""
        boxes = self.dataset.boxes
        for index, part in enumerate(self.keys.parts):
            own = (self.listing.file[boxes.image] == index) & (boxes.record >= 0)
            with part.opened() as file:
                yield file.root.items("annotations"), np.flatnonzero(own)

    def audit(self, saved: Dataset, progress: Progress) -> list[Problem]:
        from boxview.formats.codecs.coco import trainers

        problems: list[Problem] = []
        for index, part in enumerate(self.keys.parts):
            if part.path not in self.files.stamps:
                continue
            own = np.flatnonzero((self.listing.file == index) & (self.listing.entry >= 0))
            ids = list(map(self.keys.ids.text, self.keys.image[own].tolist()))
            shared = {each for each, count in Counter(ids).items() if count > 1}
            images = {k: v for k, v in zip(ids, own.tolist(), strict=True) if k not in shared}
            problems += trainers.audit(part.path, saved.images, images, progress)
        return problems

    def repair(self, problem: Problem) -> Repair | None:
        from boxview.formats.codecs.coco import trainers

        if problem.kind == "duplicate-id" and problem.file is not None:
            index = self.class_files().index(problem.file)
            mine, keys = self.listing.file == index, self.keys
            categories = np.array([each.code for each in keys.parts[index].categories], np.int64)
            ids = keys.annotation[mine[self.dataset.boxes.image]], keys.image[mine], categories
            annotations, *owners = (bool(_repeated(codes) - {NO_ID}) for codes in ids)
            only = annotations and not any(owners)
            return trainers.renumbering(problem.file, only_annotations=only)
        if problem.kind != "size-mismatch" or (image := problem.image_index) is None:
            return None
        own, size = self.keys.ids.text(self._code(image)), true_size(self.dataset.images, image)
        return trainers.resizing(self.label_file(image) or "", own, size)

    # Classes

    def class_files(self) -> list[str]:
        return self.listing.paths

    def _unopened(self, classes: ClassTable) -> str | None:
        """Only reordering gives categories other ids."""
        return super()._unopened(classes) if reordered(classes) else None

    def relied_on(self, edits: Edits) -> list[str]:
        return []  # each file has its own categories

    def codes(
        self, part: CocoFile, data: Dataset, used: Sequence[int] | None = None
    ) -> dict[int, int]:
        """Return the category id that each class should have in a file."""
        if data is self.dataset and used is None:
            return part.class_codes
        if used is None:
            own = self.file_of[data.boxes.image] == self._numbers[part.path]
            used = np.flatnonzero(np.bincount(data.boxes.label[own & data.boxes.alive])).tolist()
        everywhere = [*self.keys.parts, *self.keys.unopened]
        return wanted_codes(
            part, everywhere, data.classes, len(self.dataset.classes.entries), {*used}
        )

    def class_numbers(self, file: LabelFile, data: Dataset) -> list[int | str | None]:
        part = self.keys.parts[self._numbers[file.path]]
        codes, value = self.codes(part, data), self.keys.ids.value
        like = part.categories[-1].fields["id"] if part.categories else 0
        return [
            value(codes[i], like) if i in codes else None for i in range(len(data.classes.entries))
        ]

    # Saving

    def _renews_all(self, edits: Edits) -> bool:
        return edits.current.classes != edits.saved.classes

    def _restated(self, rows: Ints, current: Dataset) -> Bools:
        recoded = np.zeros((len(self.keys.parts), len(current.classes.entries)), dtype=bool)
        for index, part in enumerate(self.keys.parts) if reordered(current.classes) else ():
            for class_id, code in self.codes(part, current).items():
                recoded[index, class_id] = code != part.class_codes.get(class_id)
        if not recoded.any():
            return np.zeros(len(rows), dtype=bool)
        result: Bools = recoded[self.file_of[current.boxes.image[rows]], current.boxes.label[rows]]
        return result

    def _patch_classes(self, edits: Edits, patch: Patch) -> None:
        """The categories are written with each file's annotations."""

    def write(
        self, file: LabelFile, rows: Sequence[int], current: Dataset, progress: Progress
    ) -> None:
        part, records = self.keys.parts[self._numbers[file.path]], current.boxes.record
        listed = file.carrier.root.items("categories")
        write_categories(
            listed,
            part,
            self.codes(part, current),
            current.classes,
            self.dataset.classes,
            self.keys.ids,
            self._new_skeletons(np.array(rows, dtype=np.int64), current),
        )
        first = self._example(file) is None
        self._first_fields = example_fields(current, current.boxes.living()) if first else {}
        in_file_order = sorted(rows, key=lambda row: (records[row] < 0, records[row]))
        super().write(file, in_file_order, current, progress)

    def _old_value(
        self, before: Annotation, after: Annotation, entry: Entry[Any], record: Any
    ) -> Any:
        values = super()._old_value(before, after, entry, record)
        return as_written(values, record.value) if after.form.mended else values

    def _new_skeletons(self, rows: Ints, current: Dataset) -> dict[int, Skeleton]:
        """Return the skeletons of the classes that gained poses among some rows."""
        read, boxes = self.dataset.boxes.state(rows), current.boxes
        same = read.alive & (read.kind == Kind.POSE) & (read.label == boxes.label[rows])
        return current.skeletons_of(rows[boxes.alive[rows] & ~same])

    def _neighbour(self, file: LabelFile, image: int) -> Any:
        own = self.label_file(image) == file.path
        return super()._neighbour(file, image) if own else self._example(file)

    def _example(self, file: LabelFile) -> Node | None:
        boxes = self.dataset.boxes
        own = boxes.record[self.listing.file[boxes.image] == self._numbers[file.path]]
        return file.entries[0].records[int(own.max())] if len(own) else None

    def _new_value(
        self, file: LabelFile, row: int, image: int, annotation: Annotation, like: Any
    ) -> Fields:
        keys = self.keys
        code, example = self._image_id(file, image), self._first_entry(file.path)
        owner = keys.ids.value(code, example.get("id") if like is None else None)
        fields = fields_of(annotation, self._first_fields if like is None else like.value)
        return {"id": keys.new_annotation_id(row), "image_id": owner, **fields}

    # Images that come, go and move

    def _code(self, image: int) -> int:
        return int(self.keys.image[image]) if image < len(self.keys.image) else NO_ID

    def _image_id(self, file: LabelFile, image: int) -> int:
        """An image takes its id to another file, unless files share that id."""
        code, keys = self._code(image), self.keys
        moves = self.label_file(image) != file.path
        if code == NO_ID or (moves and code in self._shared_ids[0]):
            return keys.new_images.setdefault(image, keys.highest_image + len(keys.new_images) + 1)
        return code

    @cached_property
    def _shared_ids(self) -> tuple[set[int], set[int]]:
        """Those of images, and of annotations."""
        return _repeated(self.keys.image), _repeated(self.keys.annotation)

    def _first_entry(self, path: str) -> Fields:
        if path not in self._first_entries:
            with self.opened(self._models.get(path, path)) as file:
                entries = file.carrier.root.items("images")
                first = entries[0].value if len(entries) else None
            self._first_entries[path] = first if isinstance(first, dict) else {}
        return self._first_entries[path]

    def _written_name(self, image: int) -> str:
        if image not in self._names:
            fields = self.image_fields(np.array([image]))[image]
            self._names[image] = str(fields.get("file_name", "")) or self.dataset.images.name(image)
        return self._names[image]

    def _add_entry(self, file: LabelFile, image: int) -> None:
        own = self.keys.ids.value(
            self._image_id(file, image), self._first_entry(file.path).get("id")
        )
        size = dict(zip(("width", "height"), self.images.size_of(image), strict=True))
        entry = {"id": own, "file_name": self._name_in(file.path, image), **size}
        file.carrier.root.items("images").append(entry)

    def _takes_any_split(self) -> bool:
        return all(os.path.basename(path).startswith("instances_") for path in self.listing.paths)

    def _start_file(self, path: str, model: str) -> None:
        """It has all that the model has, but for its images and annotations."""
        like = self.keys.parts[self._numbers[model]]
        with like.opened() as file:
            spans = (span for key, span in like.outline.members.items() if key in _PER_IMAGE)
            emptying = splicing.in_order(Splice(*span, b"[]") for span in spans)
            utf8 = b"".join(splicing.stream(file.read, emptying)).removeprefix(codecs.BOM_UTF8)
        part = CocoFile(path, "", self.files, Text(utf8), class_codes=like.class_codes)
        records = CocoRecords(self.keys.ids, self.dataset.attributes)
        part.scan(splicing.reader_of(utf8), len(utf8), records, Progress())
        self._numbers[path] = len(self.keys.parts)
        self.keys.parts.append(part)
        super()._start_file(path, model)

    def _restate_entry(self, file: LabelFile, image: int, name: str) -> None:
        entry = file.carrier.root.items("images")[int(self.listing.entry[image])]
        entry.change({}, {"file_name": name})

    def _drop_entries(self, file: LabelFile, images: list[int]) -> None:
        boxes, root, entries = self.dataset.boxes, file.carrier.root, self.listing.entry[images]
        for entry in entries[entries >= 0].tolist():
            root.items("images")[entry].remove()
        for record in boxes.record[np.isin(boxes.image, images)].tolist():
            root.items("annotations")[record].remove()

    def _drop_repeats(self, file: LabelFile, entries: list[int]) -> None:
        root, code = file.carrier.root, self.keys.ids.code
        listed = [root.items("images")[entry] for entry in entries]
        owners, annotations = {code(each.get("id")) for each in listed}, root.items("annotations")
        records = map(annotations.__getitem__, range(len(annotations)))
        for each in chain(listed, (r for r in records if code(r.get("image_id")) in owners)):
            each.remove()

    def _copy_entries(
        self,
        origin: str,
        file: LabelFile,
        images: list[int],
        rows: dict[int, list[int]],
        current: Dataset,
        progress: Progress,
    ) -> None:
        """Each record is edited apart from its file, and then keeps its very text."""
        keys, read, root = self.keys, self.dataset.boxes, file.carrier.root
        with self.opened(origin) as old:
            numbers = self.class_numbers(old, self.dataset), self.class_numbers(file, current)
            for done, image in enumerate(images):
                progress.report("Moving images", done, len(images))
                code, entry = self._image_id(file, image), self.entry(file, image)
                if (place := int(self.listing.entry[image])) >= 0:
                    own = _draft(old.carrier.root.items("images")[place])
                    own.change({}, {"file_name": self._name_in(file.path, image)})
                    root.items("images").append(self._with_ids(own, id=code))
                for row in filter(current.boxes.alive.__getitem__, read.rows_of(image).tolist()):
                    own = _draft(old.entries[0].records[int(read.record[row])])
                    self._update(own, entry, row, current, numbers)
                    ids = {"image_id": code}
                    if keys.annotation[row] in self._shared_ids[1]:
                        ids["id"] = keys.new_annotation_id(row)
                    entry.home.append(self._with_ids(own, **ids))
        new = [row for image in images for row in rows.get(image, ()) if row >= len(read)]
        super().write(file, new, current, progress)

    def _with_ids(self, draft: Node, **codes: int) -> Verbatim:
        ids = self.keys.ids
        changed = (key for key in codes if ids.code(draft.get(key)) != codes[key])
        draft.change({}, {key: ids.value(codes[key], draft.get(key)) for key in changed})
        return Verbatim(draft.file.patched().decode())


def _draft(record: Any) -> Node:
    return JsonFile(Text(record.raw)).root


def _repeated(codes: Ints) -> set[int]:
    values, counts = np.unique(codes, return_counts=True)
    return set(values[counts > 1].tolist())

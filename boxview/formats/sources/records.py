"""The records of an open dataset's files: decoding them on demand, and changing them."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from boxview.files.paths import written_path
from boxview.files.splicing import Splice
from boxview.files.tracked import TrackedFiles
from boxview.formats.carriers.base import Carrier, Record
from boxview.formats.codec import Annotation, Codec, Entry, Listed, Reading
from boxview.model.arrays import Ints
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError
from boxview.model.forms import Form
from boxview.model.progress import Progress
from boxview.model.skeleton import Skeleton, name_keys


class LabelFile(Struct):
    """A label file as it was first read, parsed and ready for changes."""

    path: str
    carrier: Carrier
    template: bool = False  # there was no such file
    entries: Sequence[Entry[Any]] = ()
    by_image: dict[int, Entry[Any]] = field(default_factory=dict)

    def splices(self) -> list[Splice]:
        if self.template:
            return [Splice(0, 0, self.carrier.patched())]
        return self.carrier.text.onto_file(self.carrier.splices())


class Records:
    """The part of a Source that deals in single records."""

    def __init__(
        self, codec: Codec[Any], dataset: Dataset, reading: Reading, files: TrackedFiles
    ) -> None:
        self.codec, self.reading, self.files = codec, reading, files
        self.encoder = codec  # of what a save writes
        self.dataset = dataset  # never edited
        self.images = dataset.images  # with those added since, where the latest patch puts them
        self._browsed: LabelFile | None = None
        dataset.forms.read = self._forms

    def label_file(self, image: int) -> str | None:
        """Return the file that holds, or would hold, an image's boxes."""
        return None

    # Reading

    @contextmanager
    def opened(self, path: str, image: int) -> Iterator[LabelFile]:
        """Open the original of an image's label file for changes, or raise ConflictError."""
        codec, template = self.codec, not self.files.existed(path)
        raw = self.files.original(path)
        if template:
            raw = self._template(path, image)
        carrier = codec.carrier(codec.carrier.decoded(raw, self.reading.settled.encoding))
        entries = codec.entries(carrier.root)  # a long file's may be made on demand
        listed = entries if isinstance(entries, Sequence) else list(entries)
        yield LabelFile(path, carrier, template, listed)

    def _template(self, path: str, image: int) -> bytes:
        return self.codec.carrier.written(self.codec.blank(self._blank_entry(path, image)))

    @contextmanager
    def browsed(self, path: str, image: int) -> Iterator[LabelFile]:
        """Open it for reading. The last stays parsed, since its records are asked for in turn."""
        if (file := self._browsed) is None or file.path != path:
            with self.opened(path, image) as file:
                self._browsed = file
        yield file

    def entry(self, file: LabelFile, image: int) -> Entry[Any]:
        """Return an image's entry, adding one if the file does not list it yet."""
        if (entry := file.by_image.get(image)) is None:
            entry = file.by_image[image] = self._entry(file, image)
            entry.size = self.images.size_of(image)
        return entry

    def _entry(self, file: LabelFile, image: int) -> Entry[Any]:
        return file.entries[0]

    def _blank_entry(self, path: str, image: int) -> Entry[Any]:
        images, home = self.images, os.path.dirname(path)
        name = written_path(images.paths[image], home)
        return Entry((), Listed(), name, images.size_of(image), images.split_of(image))

    def records(self, rows: Iterable[int]) -> Iterator[tuple[int, Any, Entry[Any]]]:
        """Yield each row that was read with its record and entry, file by file."""
        boxes = self.dataset.boxes
        read = [row for row in rows if row < len(boxes) and boxes.record[row] >= 0]
        for path, own in self._by_file(boxes, read).items():
            with self.browsed(path, int(boxes.image[own[0]])) as file:
                for row in own:
                    entry = self.entry(file, int(boxes.image[row]))
                    yield row, entry.records[int(boxes.record[row])], entry

    def _by_file(self, boxes: BoxTable, rows: list[int]) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        images = boxes.image[rows].tolist()
        paths = {image: self.label_file(image) or "" for image in set(images)}
        for row, image in zip(rows, images, strict=True):
            groups.setdefault(paths[image], []).append(row)
        return groups

    def _forms(self, rows: Sequence[int]) -> list[Form]:
        found = {row: self._form(row, record, entry) for row, record, entry in self.records(rows)}
        return [found.get(row) or Form(self.dataset.boxes.edges[row]) for row in rows]

    def _form(self, row: int, record: Record, entry: Entry[Any]) -> Form:
        boxes = self.dataset.boxes
        decoded = self.codec.decode(record, entry) if boxes.kind[row] else None
        if decoded is None:
            return Form(boxes.edges[row])
        form = replace(decoded.form, edges=boxes.edges[row])
        skeleton = self.dataset.skeletons.get(int(boxes.label[row]))
        return _aligned(form, skeleton) if skeleton and form.keypoint_names else form

    def unread_fields(self, rows: Sequence[int]) -> dict[int, str]:
        """Return, as text to compare, what records hold that the model does not: a track id."""
        return {row: rest for row, own, _ in self.records(rows) if (rest := self.codec.unread(own))}

    def locate(self, row: int) -> tuple[int | None, str]:
        """Return the line of a box's record, if known, and words such as "record 2"."""
        boxes = self.dataset.boxes
        if row >= len(boxes) or (place := int(boxes.record[row]) + 1) == 0:
            return None, ""
        if self.codec.records_are_lines:
            return place, f"line {place}"
        return self._line(row), f"record {place}"

    def _line(self, row: int) -> int | None:
        with suppress(BoxviewError):
            record: Record = next(self.records([row]))[1]
            return record.line
        return None

    # Writing

    def class_numbers(self, file: LabelFile, data: Dataset) -> Sequence[Any] | Ints:
        """Return the number by which a file knows each class id."""
        return self.as_written(data.classes).numbers

    def as_written(self, classes: ClassTable) -> ClassTable:
        return (
            classes.numbered_as(self.dataset.classes) if self.codec.holds.fixed_numbers else classes
        )

    def write(
        self, file: LabelFile, rows: Sequence[int], current: Dataset, progress: Progress
    ) -> None:
        """Bring the records of some of a file's rows in line with the current dataset."""
        read, boxes = self.dataset.boxes, current.boxes
        numbers = self.class_numbers(file, self.dataset), self.class_numbers(file, current)
        for done, row in enumerate(rows):
            if done % 1000 == 999:
                progress.report("Preparing the changes", done, len(rows))
            image = int(boxes.image[row])
            entry = self.entry(file, image)
            if row >= len(read) or not read.alive[row]:
                like = self._neighbour(file, image)
                after = annotation_of(current, row, current.forms_of([row])[0], numbers[1])
                entry.home.append(self._new_value(file, row, image, after, like), like)
                continue
            record = entry.records[int(read.record[row])]
            assert record is not None
            if not boxes.alive[row]:
                record.remove()
                continue
            self._update(record, entry, row, current, numbers)

    def _update(
        self, record: Any, entry: Entry[Any], row: int, current: Dataset, numbers: Sequence[Any]
    ) -> None:
        """Change a row's record. Numbers are the classes' in its file, as read and from now on."""
        read, boxes, codec = self.dataset.boxes, current.boxes, self.codec
        given = int(boxes.form[row])
        sides = [
            annotation_of(data, row, Form(read.edges[row]), own, new=False, place=0)
            for data, own in zip((self.dataset, current), numbers, strict=True)
        ]
        same = boxes.attributes[row] == read.attributes[row] and not given
        same = same and boxes.edges[row].tolist() == read.edges[row].tolist()
        values = [codec.encode_class(side, record) for side in sides] if same else [None]
        if values[0] is None:
            before, after = sides
            before.form = self._form(row, record, entry)
            after.form = (current.forms[given] if given else before.form).at(boxes.edges[row])
            after.form = _named(after.form, current, int(boxes.label[row]))
            before.place = after.place = _place(boxes, row)
            values = [
                self._old_value(before, after, entry, record),
                self.encoder.encode(after, entry, record),
            ]
        record.change(*values)

    def _old_value(
        self, before: Annotation, after: Annotation, entry: Entry[Any], record: Any
    ) -> Any:
        return self.codec.encode(before, entry, record)

    def _new_value(
        self, file: LabelFile, row: int, image: int, annotation: Annotation, like: Any
    ) -> Any:
        return self.encoder.encode(annotation, self.entry(file, image), like)

    def _neighbour(self, file: LabelFile, image: int) -> Any:
        """Return a record for a new one to imitate: the image's last of its usual kind."""
        boxes = self.dataset.boxes
        rows = boxes.rows_of(image)
        if not len(rows):
            return self._example(file)
        kinds = boxes.kind[rows]
        row = rows[kinds == np.bincount(kinds).argmax()][-1]
        return self.entry(file, image).records[int(boxes.record[row])]

    def _example(self, file: LabelFile) -> Any:
        return self._typical_record

    @cached_property
    def _typical_record(self) -> Any:
        boxes = self.dataset.boxes
        usual = boxes.alive & (boxes.kind == np.bincount(boxes.kind, minlength=1).argmax())
        with suppress(BoxviewError):
            return next((r for _, r, _ in self.records(np.flatnonzero(usual)[:1].tolist())), None)
        return None


def annotation_of(
    data: Dataset,
    row: int,
    form: Form,
    numbers: Sequence[Any] | Ints,
    *,
    new: bool = True,
    place: int | None = None,
) -> Annotation:
    boxes = data.boxes
    label, score = int(boxes.label[row]), float(boxes.score[row])
    number = numbers[label]
    return Annotation(
        data.classes[label].name,
        _named(form, data, label),
        data.attributes[int(boxes.attributes[row])],
        None if math.isnan(score) else score,
        number=int(number) if isinstance(number, np.integer) else number,
        place=_place(boxes, row) if place is None else place,
        new=new,
    )


def _named(form: Form, data: Dataset, class_id: int) -> Form:
    skeleton = None if form.keypoints is None else data.skeleton_of(class_id, form)
    return form if skeleton is None else replace(form, keypoint_names=skeleton.names)


def _aligned(form: Form, skeleton: Skeleton) -> Form:
    """Put named keypoints in their skeleton's order, so that a place means the same in all."""
    own = dict(form.named_keypoints())
    keys = dict.fromkeys([*name_keys(skeleton.names), *own])
    points = np.array([own.get(key, [0.0, 0, 0]) for key in keys])
    return replace(form, keypoints=points, keypoint_names=tuple(name for name, _ in keys))


def _place(boxes: BoxTable, row: int) -> int:
    return int(boxes.rows_of(int(boxes.image[row]), dead_too=True).searchsorted(row))

"""What a format says of itself: which records it has, and what they mean."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from msgspec import Struct, field

from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile, BadRecord, Carrier, Home, Record, number
from boxview.formats.columns import Columns, Fault
from boxview.formats.discovery.layout import Layout
from boxview.formats.options import Options
from boxview.model import limits
from boxview.model.arrays import Ints
from boxview.model.attributes import Attributes
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError
from boxview.model.forms import Form
from boxview.model.images import ImageTable
from boxview.model.names import unpadded
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.problem import Problem
from boxview.model.shapes import KIND_NAMES, Kind, Size
from boxview.model.skeleton import Skeleton

R = TypeVar("R", bound=Record)


class Holds(Struct, frozen=True):
    """What a format's records can store. Code outside this package asks this, never a name."""

    kinds: tuple[Kind, ...] = (Kind.BOX,)  # POSE stands for keypoints
    flags: tuple[str, ...] = ()  # the yes/no attributes to offer
    attributes: bool = False  # those of any name
    scores: bool = False
    by_name: bool = True  # records name their class, so only a list keeps order and unused ones
    values: tuple[str, ...] = ()  # other attributes that have a field, such as track_id
    fixed_numbers: bool = False  # other programs know the class numbers, so none is ever reused
    ignored_class: str | None = None  # its boxes are regions to ignore, and so have iscrowd

    def kept(self, attributes: Attributes) -> dict[str, Any]:
        """Return those of some attributes that a record can store."""
        named = (*self.flags, *self.values)
        return {k: v for k, v in attributes.items() if self.attributes or k in named}


class Folders(Struct, frozen=True):
    """Where an export puts things. {split} stands for the split's name."""

    title: str
    images: str = "{split}"
    labels: str = "{split}"  # a folder, or the file of a format that lists many images
    bare_names: bool = False  # that file names them without their folder


class Annotation(Struct):
    """What a record means. Decoding may give a class number as the label."""

    label: str | int
    form: Form
    attributes: Attributes = field(default_factory=dict)
    score: float | None = None
    kind: Kind | None = None  # where the record is richer than its form
    # For encoding:
    number: Any = 0  # by which the file knows the class
    place: int = 0  # among its image's annotations, removed ones included
    new: bool = True  # it has no record yet, so the record to imitate is a neighbour's


class Entry(Struct, Generic[R]):
    """One image's part of a label file."""

    records: Sequence[R | None]
    home: Home  # takes new records
    name: str = ""  # the image's path, as the file has it or should have it
    size: Size = (0, 0)  # as declared; decode and encode get the size that the boxes refer to
    split: str = ""
    record: Record | None = None  # its own, in a file of many; None where it is only its records
    fault: str = ""  # why that cannot be read; the entry then has no name, and is left out


class Listed(list[Any]):
    """A home for the records of an entry that is itself still to be written."""

    def append(self, value: Any, like: Any = None) -> None:
        super().append(value)


class Reading(Struct):
    """How the files were understood."""

    description: str  # for the status bar, such as "Pascal VOC, corners from 1"
    notation: Notation | None  # the dataset's own; for VOC, in its own origin
    settled: Options = field(default_factory=Options)  # detected values, kept from the first save
    reasons: list[str] = field(default_factory=list)  # why those values
    whole_pixels: bool = False  # the files hold integers, so edits should too
    likely_notation: str | None = None  # set when the rows do not fit the one they were read in
    possible_notation: str | None = None  # the same, on too little evidence to block an export

    @property
    def normalized(self) -> bool:
        """Whether the files give boxes relative to the image."""
        return self.notation is not None and self.notation.normalized


class Findings(Struct):
    """All that has been read, before it is settled what the numbers mean."""

    layout: Layout
    options: Options
    images: ImageTable
    columns: Any  # Columns, or what decode_many makes of them
    rest: Any  # the same of label files that are not open, where those matter
    listed: dict[int, str | None]  # class names by number; None for a class without one
    entry_images: Ints = field(default_factory=lambda: np.zeros(0, np.int32))  # -1 if not shown


class Codec(Generic[R]):
    """Maps records to annotations and back. Each open dataset has an instance of its own."""

    name: ClassVar[str] = ""
    title: ClassVar[str] = "Images without labels"
    described: ClassVar[str] = ""  # for someone who has yet to choose a format
    looks_for: ClassVar[str] = ""  # completes "boxview looked for …"
    extension: ClassVar[str] = ""  # of its label files
    carrier: ClassVar[type[Carrier]]
    per_image: ClassVar[bool] = True  # or else one file lists many images
    options: ClassVar[tuple[str, ...]] = ("names",)  # those of reading that not all formats heed
    export_options: ClassVar[tuple[str, ...]] = ()
    layouts: ClassVar[Mapping[str, Folders]] = {}  # for exports, the default first
    records_are_lines: ClassVar[bool] = False  # so that none is read to tell its line
    lists_classes: ClassVar[bool] = False  # the label files do, so no other list is looked for
    split_lists: ClassVar[tuple[str, ...]] = ()  # the folder of lists that name labelled images

    states_splits = False  # its entries say which split they are in
    lists_background = True  # a file can say that an image shows no objects
    holds = Holds()
    notation: Notation = NOTATIONS["xyxy"]  # shown as the dataset's own; normalized or in pixels
    class_indices: dict[str, int] = {}  # by name, where records give a number beside it

    def sniff(self, sample: str) -> bool | None:
        """Tell from a file's text, or parts of a long one, whether it is ours; None if unsure."""
        return False

    def entries(self, root: Any) -> Iterable[Entry[R]]:
        """Yield each image's entry in a file, or raise BadFile. Root is the carrier's."""
        yield Entry(root, root)

    def decode(self, record: R, entry: Entry[R]) -> Annotation | None:
        """Return None for a record that is no annotation, or raise BadRecord."""
        raise NotImplementedError

    def encode(self, annotation: Annotation, entry: Entry[R], like: R | None) -> Any:
        """Return a record's value. Like is its own record, or for a new one a neighbour's.

        An edit is saved by encoding before and after, and writing what differs.
        """
        raise NotImplementedError

    def blank(self, entry: Entry[R]) -> Any:
        """Return the value of a file without records: of one image, or of a list with none."""
        return []

    def add_entry(self, root: Any, entry: Entry[R]) -> Home:
        """Add an image to a file that lists many, and return where its records go."""
        home: Home = root
        return home

    def restate_classes(self, root: Any, read: ClassTable, current: Dataset) -> None:
        """Bring a label file's own list of classes in line."""

    def restate_entry(self, entry: Entry[R], name: str, split: str) -> None:
        """Change an image's path in a file that lists many, and its split if that is stated."""
        raise BoxviewError(f"{self.title} files cannot follow a picture's move. Nothing was saved.")

    def copy_entry(self, root: Any, entry: Entry[R]) -> None:
        """Add an image of another file to one that lists many, with all that it holds."""
        raise BoxviewError(f"Images cannot move between {self.title} files. Nothing was saved.")

    @property
    def writable(self) -> bool:
        """Whether edits can be saved in place."""
        return type(self).encode is not Codec.encode

    def refusal(self, form: Form) -> str | None:
        """Say why a shape or keypoints could not be saved; None if they can."""
        kinds = self.holds.kinds
        outlines = (Kind.ORIENTED,) if Kind.POLYGON in kinds else ()  # as its four corners
        if form.shape is not None and form.shape.kind not in (*kinds, *outlines):
            return f"These {self.title} files cannot hold {KIND_NAMES[form.shape.kind]}."
        if form.keypoints is not None and Kind.POSE not in kinds:
            return f"These {self.title} files cannot hold keypoints."
        return None

    # What follows is optional: bulk paths, dialects, and the habits of a format's trainers.

    def decode_many(self, texts: Sequence[bytes]) -> Columns:
        """Decode UTF-8 files, in any process; an empty text stands for no file."""
        return _Gatherer(self).gather(texts)

    def image_paths(self, layout: Any, file: str, split: str, columns: Columns) -> list[str | None]:
        """Return the image of each entry in a file that lists many; None leaves an entry out."""
        names: dict[str, list[str]] = {}
        for name, own in filter(itemgetter(0), columns.images):
            names.setdefault(own, []).append(name)
        if len(names) > 1:  # namesakes in two splits are two images, even if both are missing
            splits = Counter(name for own in names.values() for name in set(own))
            for own, listed in names.items():
                listed[:] = [f"{own}/{name}" if splits[name] > 1 else name for name in listed]
        found = {own: iter(layout.finder.paths(names[own], file, own or split)) for own in names}
        return [next(found[own]) if name else None for name, own in columns.images]

    def settle(self, found: Findings) -> Reading:
        """Decide, from the whole dataset, whatever its files leave open, classes included."""
        return Reading(self.title, self.notation)

    def to_pixels(self, columns: Any, sizes: Ints) -> dict[int, str]:
        """Finish what decode_many began, given each entry's size. Return faults, by annotation."""
        if self.notation.normalized:
            scales = sizes / np.where(columns.sizes > 0, columns.sizes, 1)
            columns.edges = columns.edges * np.tile(scales, 2)[columns.entry]
        return {}

    def skeletons(self, found: Findings, classes: ClassTable) -> dict[int, Skeleton]:
        """Return the skeletons by class id. Here they follow from the names in the records."""
        poses: dict[int | None, list[tuple[str, ...]]] = {}
        for label, names in found.columns.poses:
            poses.setdefault(classes.find(label), []).append(names)
        return {key: Skeleton.covering(own) for key, own in poses.items() if key is not None}

    def encode_class(self, annotation: Annotation, like: R) -> Any:
        """Return the part of encode's value that states the class, to renumber many quickly."""
        return None

    def unread(self, record: R) -> str:
        """Return what a record holds that the model does not, such as a track id, as text."""
        return "unknown"

    def unexported(self, target: Codec[Any]) -> str:
        """Name what these files hold beyond the model, if an export to a format leaves it."""
        return ""

    def label_folder(self, image_folder: str) -> str:
        """Say where labels go in a dataset that has none yet."""
        return image_folder

    def audit(self, layout: Layout, saved: Dataset) -> list[Problem]:
        """Return what boxview reads in the files on disk, but this format's trainers do not."""
        return []


def declared_size(width: object, height: object) -> Size:
    """Read a size as files state it; (0, 0) for none."""
    sides = [round(number(side) or 0) for side in (width, height)]
    return (sides[0], sides[1]) if all(0 < side < 2**31 for side in sides) else (0, 0)


def with_odd_files(
    codec: Codec[Any], texts: Sequence[bytes], scanned: Columns, odd: Collection[int]
) -> Columns:
    """Complete what a scanner made of some files, by decoding those that it left."""
    if not odd:
        return scanned
    parsed = _Gatherer(codec).gather([text if i in odd else b"" for i, text in enumerate(texts)])
    return Columns.joined([scanned, parsed], same_entries=True)


def file_by_file(
    codec: Codec[Any], texts: Sequence[bytes], decode: Callable[[Text], Columns]
) -> Columns:
    """Join files that each list many images. Decode takes one whole, or raises BadFile."""
    parts = []
    for text in filter(None, texts):
        try:
            parts.append(decode(Text(text)))
        except BadFile as error:
            parts.append(_Gatherer(codec).gather([]))
            parts[-1].bad_files.append((0, error.line, str(error)))
    return parts[0] if len(parts) == 1 else Columns.joined(parts or [_Gatherer(codec).gather([])])


class _Gatherer:
    """Decodes record by record into columns."""

    def __init__(self, codec: Codec[Any]) -> None:
        self._codec = codec
        self._sizes: list[Size] = []
        self._integers: list[int] = []  # entry, record, label, kind and attributes, by turns
        self._floats: list[float] = []  # edges and score
        self._names: dict[str, int] = {}
        self._sets: dict[str, tuple[int, Attributes]] = {"{}": (0, {})}
        self._images: list[tuple[str, str]] = []
        self._bad_records: list[Fault] = []
        self._bad_files: list[Fault] = []
        self._poses: dict[tuple[str, tuple[str, ...]], None] = {}

    def gather(self, texts: Sequence[bytes]) -> Columns:
        codec = self._codec
        for text in texts:
            first = len(self._sizes)
            try:
                entries = list(codec.entries(codec.carrier(Text(text)).root)) if text else []
            except BadFile as error:
                self._bad_files.append((first, error.line, str(error)))
                entries = []
            for entry in entries:
                self._entry(entry)
            self._sizes += [(0, 0)] * (codec.per_image and not entries)
        integers = np.array(self._integers, dtype=np.int32).reshape(-1, 5).T.copy()
        floats = np.array(self._floats, dtype=np.float64).reshape(-1, 5)
        return Columns(
            sizes=np.array(self._sizes, dtype=np.int32).reshape(-1, 2),
            entry=integers[0],
            record=integers[1],
            label=integers[2],
            kind=integers[3].astype(np.uint8),
            attributes=integers[4],
            edges=floats[:, :4].copy(),
            score=floats[:, 4].copy(),
            names=list(self._names),
            attribute_sets=[dict(each) for _, each in self._sets.values()],
            images=self._images,
            bad_records=self._bad_records,
            bad_files=self._bad_files,
            poses=list(self._poses),
        )

    def _entry(self, entry: Entry[Any]) -> None:
        index, most = len(self._sizes), len(self._bad_records) + limits.BAD_ROWS
        self._sizes.append(entry.size)
        self._images += [(entry.name, entry.split)] * (not self._codec.per_image)
        if entry.fault:
            line = entry.record.line if entry.record else None
            self._bad_records.append((index, line, entry.fault))
        entry.size = entry.size if all(entry.size) else (1, 1)  # to_pixels scales those
        for place, record in enumerate(entry.records):
            try:
                if len(self._bad_records) == most and record is not None:
                    why = f"After {limits.BAD_ROWS:,} bad records, the rest was not read."
                    self._bad_records.append((index, record.line, why))
                    break
                if record is not None and (found := self._codec.decode(record, entry)):
                    self._annotation(index, place, found)
            except BadRecord as error:
                self._bad_records.append((index, record and record.line, str(error)))

    def _annotation(self, entry: int, record: int, annotation: Annotation) -> None:
        label, attributes = annotation.label, annotation.attributes
        if isinstance(label, str):
            if not (name := unpadded(label).encode(errors="replace").decode()).strip():
                raise BadRecord("The record has no class.")
            label = -1 - self._names.setdefault(name, len(self._names))
            if annotation.form.keypoint_names:
                self._poses[name, annotation.form.keypoint_names] = None
        elif not 0 <= label <= limits.CLASS_NUMBER:
            raise BadRecord(f"The class {label} is not from 0 to {limits.CLASS_NUMBER:,}.")
        own_set = self._sets.setdefault(repr(attributes), (len(self._sets), attributes))[0]
        kind = annotation.form.kind if annotation.kind is None else annotation.kind
        self._integers += entry, record, label, kind, own_set
        score = math.nan if annotation.score is None else annotation.score
        self._floats += *annotation.form.edges.tolist(), score

"""Annotations as their source lists them, before any of it is matched with a dataset.

Also what the readers and writers of predictions are given.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from boxview.files.paths import stem_of
from boxview.files.text import NotText, read_text
from boxview.formats.carriers.base import normalized_decimals, rounded
from boxview.formats.sources.source import Source
from boxview.model import limits, shapes
from boxview.model.arrays import NONE, Bools, Floats, Ints
from boxview.model.attributes import AttributePool
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, cause, some_of
from boxview.model.forms import Form
from boxview.model.images import ImageFlag
from boxview.model.notation import NOTATIONS, VOC_ORIGINS, Notation, notation_named
from boxview.model.problem import Problem
from boxview.model.progress import Progress

UNIT = (1, 1)  # the image size on which normalized edges stand
_PIXEL_DECIMALS = 4


class Where(NamedTuple):
    file: str
    line: int | None = None
    words: str = ""  # such as "Entry 12", where a line says too little

    def fault(self, why: str) -> Problem:
        return Problem("bad-prediction", "error", self._saying(why), self.file, self.line)

    def warning(self, why: str) -> Problem:
        return Problem("unmatched-prediction", "warning", self._saying(why), self.file, self.line)

    def _saying(self, why: str) -> str:
        return f"{self.words}: {why}" if self.words else why


class ImageKey(NamedTuple):
    """How the source refers to an image."""

    name: str | None  # a path, file name or stem
    id: str | None = None
    size: tuple[int, int] = (0, 0)  # that its boxes refer to, if the source says
    split: str = ""
    where: Where | None = None

    def __str__(self) -> str:
        return self.name or self.id or ""


class ClassKey(NamedTuple):
    """How the source refers to a class."""

    number: int | None
    name: str | None = None

    def __str__(self) -> str:
        return self.name or str(self.number)


class Variant(Struct):
    """One way to understand the rows' numbers."""

    notation: Notation
    edges: Floats  # from 0 to 1 if the notation is normalized, and then so are the forms
    score: Floats  # NaN where a row has none
    score_at: str = ""  # "last" or "second", in text rows


class Listing(Struct, kw_only=True):
    path: str  # or a name, where there is no file
    title: str  # the kind of source
    image_keys: list[ImageKey]
    class_keys: list[ClassKey]
    image: Ints  # each row's index into image_keys; NONE for a row to leave out
    label: Ints  # each row's index into class_keys
    variants: list[Variant]  # the usual one first
    where: Callable[[int], Where]  # of a row
    kind: Ints | None = None
    forms: Callable[[Sequence[int]], list[Form]] | None = None  # of rows that are more than a box
    attributes: Ints | None = None  # ids in pool
    pool: AttributePool = field(default_factory=AttributePool)
    problems: list[Problem] = field(default_factory=list)  # rows that could not be read
    notes: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # from a list of classes that lay beside it
    numberings: tuple[str, ...] = ("0",)  # the format's convention, then others that it is met in
    strict: bool = False  # a submission: every image has a row, and scores run from 0 to 1
    boxed: bool = True  # its rows state boxes, and not only shapes
    needs_scores: bool = False  # without them it is malformed, rather than a set of labels

    @classmethod
    def of(
        cls, name: str, data: Dataset, images: Bools, notation: Notation = NOTATIONS["xyxy"]
    ) -> Listing:
        """List some images of any Dataset, such as one that a model has filled in memory."""
        table, boxes, chosen = data.images, data.boxes, np.flatnonzero(images).tolist()
        sizes = np.where(table.flagged(ImageFlag.NOMINAL_SIZE)[:, None], 0, table.size).tolist()
        scale = 1 / table.size if notation.normalized else np.ones(table.size.shape)
        score = boxes.score if np.isnan(boxes.score).all() else np.nan_to_num(boxes.score, nan=1)
        return cls(
            path=name,
            title=name,
            image_keys=[
                ImageKey(table.paths[i], size=tuple(sizes[i]), split=table.split_of(i))
                for i in chosen
            ],
            class_keys=[
                ClassKey(e.number, e.name if e.named else None) for e in data.classes.entries
            ],
            image=np.where(
                boxes.alive & images[boxes.image], images.cumsum()[boxes.image] - 1, NONE
            ),
            label=boxes.label,
            variants=[Variant(notation, boxes.edges * np.tile(scale, 2)[boxes.image], score)],
            where=lambda row: Where(name),
            kind=boxes.kind,
            forms=lambda rows: [*map(scaled, data.forms_of(rows), scale[boxes.image[list(rows)]])],
            attributes=boxes.attributes,
            pool=data.attributes,
        )


def scaled(form: Form, scale: Floats) -> Form:
    """Return a form on an image that is so many times as wide and as high."""
    if (scale == 1).all():
        return form
    if isinstance(form.shape, shapes.Mask):
        form = form.converted(shapes.Kind.POLYGON, UNIT)  # its pixels are the other image's
    return form.turned(lambda points: points * scale)


class Context(Struct, frozen=True):
    """What the readers need to know about the dataset and the user's wishes."""

    source: Source
    is_image: Callable[[str], bool]  # whether the dataset has an image of this name or stem
    notation_key: str | None
    encoding: str | None
    progress: Progress

    @property
    def notation(self) -> Notation | None:
        if self.notation_key == "voc":
            return devkit_notation(self.source)
        return None if self.notation_key is None else notation_named(self.notation_key)

    def text(self, path: str, limit: int = limits.RECODED_JSON_BYTES) -> bytes:
        """Return a file as UTF-8."""
        try:
            return read_text(path, limit, self.encoding).utf8
        except (OSError, NotText) as error:
            raise unreadable(Where(path), cause(error)) from error


class Job(Struct, frozen=True):
    """What the writers write."""

    source: Source
    data: Dataset  # whose boxes are written
    images: Ints
    rows: Ints  # grouped by image
    notation: Notation  # heeded by text rows
    progress: Progress
    warnings: list[str]

    def fields(
        self, rows: Ints, notation: Notation
    ) -> Iterator[tuple[int, int, float, list[float]]]:
        """Return each row's image, class id, score and four numbers. A label's score is 1."""
        boxes = self.data.boxes
        sizes = self.data.images.size[boxes.image[rows]]
        longest = int(sizes.max(initial=1))
        decimals = normalized_decimals(longest) if notation.normalized else _PIXEL_DECIMALS
        numbers = rounded(notation.from_edges(boxes.edges[rows], sizes), decimals)
        scores = np.nan_to_num(boxes.score[rows], nan=1).tolist()
        return zip(
            boxes.image[rows].tolist(), boxes.label[rows].tolist(), scores, numbers, strict=True
        )

    def each_image(self) -> Iterator[tuple[int, Ints]]:
        owners = self.data.boxes.image[self.rows]
        starts, ends = owners.searchsorted(self.images), owners.searchsorted(self.images, "right")
        for done, image in enumerate(self.images.tolist()):
            self.progress.report("Writing predictions", done, len(self.images))
            yield image, self.rows[starts[done] : ends[done]]

    def stems(self) -> dict[int, str]:
        """Return each image's stem, which has to tell it from the others."""
        stems = {image: stem_of(self.data.images.name(image)) for image in self.images.tolist()}
        if shared := [stem for stem, count in Counter(stems.values()).items() if count > 1]:
            raise BoxviewError(
                f"Several images in {self.source.layout.root} are called {some_of(shared)}, and "
                "this format knows an image by that alone. Write one split at a time (--split)."
            )
        return stems


def devkit_notation(source: Source) -> Notation:
    """The devkit compares numbers as written, so results count from where the XML files do."""
    own = source.reading.notation
    return own if own is not None and own in VOC_ORIGINS.values() else NOTATIONS["voc"]


def unreadable(where: Where, why: str) -> BoxviewError:
    place = where.file if where.line is None else f"{where.file}:{where.line}"
    return BoxviewError(f"Cannot read predictions from {place}: {why}. Mend it, or use another.")

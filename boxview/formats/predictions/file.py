"""What a file of predictions says, before any of it is matched with a dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from boxview.files.stamp import read_stamped
from boxview.files.text import NotText, decode_alone
from boxview.model import limits
from boxview.model.arrays import Floats, Ints
from boxview.model.errors import BoxviewError, cause
from boxview.model.notation import Notation
from boxview.model.problem import Problem

BAD_PREDICTION = "bad-prediction"
UNMATCHED_PREDICTION = "unmatched-prediction"
UNIT = (1, 1)  # the image size on which normalized edges stand


class Where(NamedTuple):
    file: str
    line: int | None = None
    words: str = ""  # such as "Entry 12", where a line says too little

    def fault(self, why: str) -> Problem:
        message = f"{self.words}: {why}" if self.words else why
        return Problem(BAD_PREDICTION, "error", message, self.file, self.line)


class ImageKey(NamedTuple):
    """How the file refers to an image."""

    name: str | None  # a path, file name or stem
    id: str | None = None
    size: tuple[int, int] = (0, 0)  # that its boxes refer to, if the file says
    where: Where | None = None

    def __str__(self) -> str:
        return self.name or self.id or ""


class ClassKey(NamedTuple):
    """How the file refers to a class."""

    number: int | None
    name: str | None = None

    def __str__(self) -> str:
        return self.name or str(self.number)


class Variant(Struct):
    """One way to understand the rows' numbers."""

    notation: Notation
    edges: Floats  # from 0 to 1 if the notation is normalized
    score: Floats  # NaN where a row has none
    words: str = ""  # such as "score second"


class PredictionFile(Struct):
    path: str
    title: str  # the kind of file
    image_keys: list[ImageKey]
    class_keys: list[ClassKey]
    image: Ints  # each row's index into image_keys; -1 for a row among the problems
    label: Ints  # each row's index into class_keys
    variants: list[Variant]  # the usual one first
    where: Callable[[int], Where]  # of a row
    problems: list[Problem] = field(default_factory=list)  # rows that could not be read
    notes: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # from a list of classes that lay beside it
    category_ids: bool = False  # class numbers are COCO's ids rather than positions
    lists_every_image: bool = False  # so one that it leaves out is worth a warning
    needs_scores: bool = False  # without them it is malformed, rather than a set of labels
    any_scale: bool = True  # its scores may be percentages or logits


def read_utf8(path: str, encoding: str | None, limit: int = limits.RECODED_JSON_BYTES) -> bytes:
    try:
        return decode_alone(read_stamped(path, limit)[0], encoding).utf8
    except (OSError, NotText) as error:
        raise unreadable(Where(path), cause(error)) from error


def unreadable(where: Where, why: str) -> BoxviewError:
    place = where.file if where.line is None else f"{where.file}:{where.line}"
    return BoxviewError(f"Cannot read predictions from {place}: {why}. Mend it, or use another.")


def keyed_numbers(numbers: Ints) -> tuple[list[ClassKey], Ints]:
    """Return the keys of the class numbers that occur, and each row's index into them."""
    used, label = np.unique(numbers, return_inverse=True)
    return [ClassKey(number) for number in used.tolist()], label

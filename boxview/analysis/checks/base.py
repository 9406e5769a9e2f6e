"""What a check is given and what it returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from msgspec import Struct

from boxview.analysis.checks.overlaps import near_twins
from boxview.model import geometry
from boxview.model.arrays import NONE, Floats, Ints, Mask
from boxview.model.dataset import Dataset
from boxview.model.problem import Severity


class Subject(Struct, frozen=True):
    """A dataset, with what its columns cannot tell."""

    data: Dataset
    normalized: bool = False  # the files give boxes relative to the image
    lists_classes: bool = True  # the files name classes, so a bare number is a fault


class Findings(Struct, frozen=True):
    """Problems of one kind as columns, in the order of images."""

    images: Ints
    rows: Ints  # the box at fault, or NONE when the image is
    others: Ints  # the box that it clashes with, or NONE

    @classmethod
    def of_images(cls, images: Ints) -> Findings:
        nothing = np.full(len(images), NONE)
        return cls(images, nothing, nothing)

    def __len__(self) -> int:
        return len(self.images)

    def replaced(self, images: Mask, new: Findings) -> Findings:
        """Return the findings with new ones in the place of those of some images."""
        stale = images.take(self.images)
        if not len(new) and not stale.any():
            return self
        kept = ~stale
        places = self.images[kept].searchsorted(new.images)
        return Findings(
            np.insert(self.images[kept], places, new.images),
            np.insert(self.rows[kept], places, new.rows),
            np.insert(self.others[kept], places, new.others),
        )


class Batch:
    """The living boxes of some images, with what several checks need worked out once."""

    def __init__(self, subject: Subject, images: Ints, rows: Ints) -> None:
        self.subject, self.data = subject, subject.data
        self.images, self.rows = images, rows
        self.image: Ints = self.data.boxes.image[rows]
        self.edges: Floats = self.data.boxes.edges.take(rows, axis=0)

    @cached_property
    def extents(self) -> Floats:
        return geometry.extents(self.edges)

    @cached_property
    def twins(self) -> tuple[Ints, Ints]:
        """The rows of boxes that nearly coincide: the later of each pair, and the earlier."""
        first, second = (self.rows[each] for each in near_twins(self.image, self.edges))
        return np.maximum(first, second), np.minimum(first, second)

    def found(self, faulty: Mask) -> Findings:
        rows = self.rows[faulty]
        return self.found_pairs(rows, np.full(len(rows), NONE))

    def found_pairs(self, rows: Ints, others: Ints) -> Findings:
        images = self.data.boxes.image[rows]
        order = np.argsort(images, kind="stable")
        return Findings(images[order], rows[order], others[order])


class Check(Struct, frozen=True):
    """Looks at each image alone, so that after an edit only the edited images are looked at."""

    kind: str
    severity: Severity
    find: Callable[[Batch], Findings]
    describe: Callable[[Dataset, int, int, int], str]  # takes the image, row and other row

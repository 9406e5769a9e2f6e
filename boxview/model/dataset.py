"""A dataset's contents, whatever format they came from."""

from __future__ import annotations

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from boxview.model.arrays import Ints
from boxview.model.attributes import AttributePool
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.images import ImageTable
from boxview.model.problem import Problem


class Dataset(Struct):
    images: ImageTable
    boxes: BoxTable
    classes: ClassTable
    attributes: AttributePool = field(default_factory=AttributePool)
    problems: list[Problem] = field(default_factory=list)  # what reading found

    def snapshot(self) -> Dataset:
        """Return a copy that later edits leave alone, for use on another thread."""
        return replace(self, boxes=self.boxes.copy())

    def label_of(self, row: int) -> str:
        return self.classes[int(self.boxes.label[row])].name

    def boxes_per_image(self) -> Ints:
        return self._count(self.boxes.image, len(self.images))

    def boxes_per_class(self) -> Ints:
        """Return a count for each class id."""
        return self._count(self.boxes.label, len(self.classes.entries))

    def _count(self, column: Ints, length: int) -> Ints:
        alive = self.boxes.alive
        return np.bincount(column if alive.all() else column[alive], minlength=length)

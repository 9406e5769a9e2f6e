"""All boxes of a dataset, as columns."""

from __future__ import annotations

from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from boxview.model.arrays import Floats, Ints, ascending, stable_order, unique
from boxview.model.table import Table, column


class BoxTable(Table):
    """A box's id is its row. Those that were read come first, by image and in file order."""

    image: Ints = column(np.int32)
    edges: Floats = column((np.float64, 4), edit="moved")
    label: Ints = column(np.int32, edit="relabelled")  # id in the ClassTable
    attributes: Ints = column(np.int32, edit="attributes changed", pool="attributes")
    form: Ints = column(np.int32, edit="reshaped", pool="forms")
    kind: Ints = column(np.uint8, edit="reshaped")  # a Kind
    score: Floats = column(np.float64, np.nan)  # NaN when there is none
    record: Ints = column(np.int32, -1)  # its place in its file; -1 when new

    def __init__(
        self,
        image: ArrayLike = (),
        edges: ArrayLike = (),
        label: ArrayLike = (),
        *,
        copy: bool = True,
        **columns: ArrayLike,
    ) -> None:
        """Take columns in any order of images; a single value stands for a whole column.

        With copy off, the table may keep the very arrays, so the caller must be done with them.
        """
        images = np.asarray(image, dtype=np.int32)
        count, grouped = len(images), ascending(images)
        columns |= {"image": images, "edges": np.reshape(edges, (count, 4)), "label": label}
        super().__init__(count, columns, copy=copy and grouped)
        if not grouped:
            vars(self).update(self.values(stable_order(images), self.COLUMNS))
        self._grouped = count
        self._appended: dict[int, tuple[range, ...]] = {}

    def rows_of(self, image: int, *, dead_too: bool = False) -> Ints:
        """Return an image's rows in file order."""
        limits = np.array([image, image + 1], dtype=np.int32)
        rows = np.arange(*self.image[: self._grouped].searchsorted(limits))
        if image in self._appended:
            rows = np.concatenate([rows, *self._appended[image]])
        return rows if dead_too else rows[self.alive[rows]]

    def append(self, other: BoxTable) -> Ints:
        start, rows = len(self), super().append(other)
        firsts = np.flatnonzero(np.diff(other.image, prepend=-1))
        runs = pairwise([*(firsts + start).tolist(), len(self)])
        for image, run in zip(other.image[firsts].tolist(), runs, strict=True):
            self._appended[image] = (*self._appended.get(image, ()), range(*run))
        return rows

    def truncate(self, count: int) -> None:
        for image in unique(self.image[count:]).tolist():
            if kept := tuple(run for run in self._appended.pop(image) if run.start < count):
                self._appended[image] = kept
        super().truncate(count)

    def pad_like(self, longer: BoxTable) -> None:
        """Take a later table's additions, as dead rows."""
        images = longer.image[len(self) :]
        dead = BoxTable(images, np.zeros((len(images), 4)), 0, alive=False)
        dead.image = images  # as they came, not grouped
        self.append(dead)

    def retire(self, rows: Ints) -> None:
        """Cut rows off from their file for good, as when that was replaced from outside."""
        self.record = self.record.copy()  # copies of the table share it
        self.own("alive")
        self.alive[rows], self.record[rows] = False, -1

    def copy(self) -> Self:
        twin = super().copy()
        twin._appended = dict(self._appended)
        return twin

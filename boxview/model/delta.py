"""The one description of an edit: the values before and after, and not how they came about."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from boxview.model.arrays import NO_ROWS, Bools, Ints
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.table import Table, Values


class TableDelta(Struct, frozen=True):
    """Some rows of one table. An added row is dead before, and a removed one dead after."""

    rows: Ints
    before: Values
    after: Values
    fixed: Values = field(default_factory=Values)  # more on each row, true of both sides

    @classmethod
    def between(cls, old: Table, new: Table, rows: Ints) -> TableDelta:
        return cls(rows, old.state(rows), new.state(rows))

    @classmethod
    def joined(cls, parts: Sequence[TableDelta], *, chained: bool = True) -> TableDelta:
        """Make one of several. Where a row recurs, the last part says what became of it.

        Chained parts each start where the one before ended; otherwise the last is taken whole.
        """
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return (filled or parts or [NO_CHANGE])[0]
        every = np.concatenate([part.rows for part in filled])
        order = np.argsort(every, kind="stable")
        starts = np.flatnonzero(np.diff(every[order], prepend=-1))
        first, last = order[starts], order[np.append(starts[1:], 0) - 1]
        return cls(
            every[last],
            Values.joined([part.before for part in filled]).take(first if chained else last),
            Values.joined([part.after for part in filled]).take(last),
            Values.joined([part.fixed for part in filled]).take(last),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Ints | Bools) -> TableDelta:
        sides = (side.take(chosen) for side in (self.before, self.after, self.fixed))
        return TableDelta(self.rows[chosen], *sides)

    def changed(self) -> TableDelta:
        """Return the rows that do differ."""
        differs = self.before.differs(self.after)
        return self if differs.all() else self.take(differs)

    def inverse(self) -> TableDelta:
        return TableDelta(self.rows, self.after, self.before, self.fixed)

    def verbs(self, position: int, table: Table) -> tuple[str, ...]:
        """Say what happened to a row: "added", "removed", or words such as "moved"."""
        one = self.take(np.array([position]))
        if one.before.alive[0] != one.after.alive[0]:
            return ("added",) if one.after.alive[0] else ("removed",)
        edited = (name for name in one.before if one.before.differs_in(name, one.after)[0])
        return tuple(dict.fromkeys(table.COLUMNS[name].edit for name in edited))


_NO_VALUES = Values(alive=np.empty(0, dtype=bool))
NO_CHANGE = TableDelta(NO_ROWS, _NO_VALUES, _NO_VALUES)


class Delta(Struct, frozen=True):
    """An undo step, the unsaved edits, a frame of the journal, or a file that was read again."""

    classes_before: ClassTable
    classes_after: ClassTable
    boxes: TableDelta = NO_CHANGE
    images: TableDelta = NO_CHANGE

    @classmethod
    def between(cls, old: Dataset, new: Dataset, rows: Ints, images: Ints = NO_ROWS) -> Delta:
        """Compare two versions of a dataset, in their classes and in some boxes and images."""
        return cls(
            old.classes,
            new.classes,
            TableDelta.between(old.boxes, new.boxes, rows),
            TableDelta.between(old.images, new.images, images),
        )

    @classmethod
    def joined(cls, parts: Sequence[Delta], *, chained: bool = True) -> Delta:
        return cls(
            parts[0 if chained else -1].classes_before,
            parts[-1].classes_after,
            TableDelta.joined([part.boxes for part in parts], chained=chained),
            TableDelta.joined([part.images for part in parts], chained=chained),
        )

    @property
    def changes_classes(self) -> bool:
        before, after = self.classes_before, self.classes_after
        return before is not after and before != after

    def class_ids(self) -> list[int]:
        """Return the classes that were added, changed or removed."""
        return self.classes_after.changes_since(self.classes_before) if self.changes_classes else []

    @property
    def count(self) -> int:
        return len(self.boxes) + len(self.images) + len(self.class_ids())

    def is_empty(self) -> bool:
        return not len(self.boxes) and not len(self.images) and not self.changes_classes

    def inverse(self) -> Delta:
        boxes, images = self.boxes.inverse(), self.images.inverse()
        return Delta(self.classes_after, self.classes_before, boxes, images)

    def apply(self, data: Dataset) -> None:
        for table, part in ((data.boxes, self.boxes), (data.images, self.images)):
            if len(part):
                table.assign(part.rows, part.after)
        data.classes = self.classes_after

"""Undo steps: the values before and after, and nothing about how they came about."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np
from msgspec import Struct, field

from boxview.model.arrays import Ints, different
from boxview.model.boxes import BoxState
from boxview.model.classes import ClassTable


class BoxEdit(Struct, frozen=True):
    rows: Ints
    before: BoxState
    after: BoxState


class Step(Struct):
    text: str  # completes "Undo …"
    classes_before: ClassTable
    classes_after: ClassTable
    edits: list[BoxEdit] = field(default_factory=list)
    merge_key: object = None
    # How to do and undo what lies outside the dataset, such as a class's colour.
    effects: list[tuple[Callable[[], object], Callable[[], object]]] = field(default_factory=list)

    def rows(self) -> Ints:
        if len(self.edits) == 1:
            return self.edits[0].rows
        return different(np.empty(0, np.int64), *(e.rows for e in self.edits))

    def changes_classes(self) -> bool:
        return self.classes_before != self.classes_after

    def is_empty(self) -> bool:
        return not self.edits and not self.effects and not self.changes_classes()


class History:
    def __init__(self) -> None:
        self.done: list[Step] = []
        self.undone: list[Step] = []

    def push(self, step: Step) -> None:
        last = self.done[-1] if self.done and not self.undone else None
        self.undone.clear()
        if last is not None and step.merge_key is not None and last.merge_key == step.merge_key:
            last.edits += step.edits
            last.classes_after = step.classes_after
        else:
            self.done.append(step)

    def seal(self) -> None:
        """Keep the next step from merging into the last."""
        if self.done:
            self.done[-1].merge_key = None

    def require_classes(self, class_ids: Collection[int]) -> None:
        """Drop the steps that lead to a time when one of these classes did not exist."""

        def lacks(table: ClassTable) -> bool:
            return not set(table.order).issuperset(class_ids)

        for steps, side in ((self.done, "classes_before"), (self.undone, "classes_after")):
            barred = [
                index
                for index, step in enumerate(steps)
                if step.changes_classes() and lacks(getattr(step, side))
            ]
            del steps[: max(barred, default=-1) + 1]

    def forget(self, rows: Ints) -> None:
        """Drop all memory of rows whose file was replaced from outside."""
        for steps in (self.done, self.undone):
            for step in steps:
                masks = [(edit, ~np.isin(edit.rows, rows)) for edit in step.edits]
                step.edits = [
                    BoxEdit(edit.rows[keep], edit.before.take(keep), edit.after.take(keep))
                    for edit, keep in masks
                    if keep.any()
                ]
            steps[:] = [step for step in steps if not step.is_empty()]

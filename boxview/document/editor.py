"""Every change to a dataset goes through here, so that it can be undone and observed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike

from boxview.document.history import BoxEdit, History, Step
from boxview.model.arrays import Ints, different
from boxview.model.attributes import Attributes
from boxview.model.boxes import BoxState, BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted

Cause = Literal["edit", "undo", "redo", "save", "reload"]


class Change(Struct, frozen=True):
    """Sent once per undo step. Rows may have been added, changed or removed."""

    cause: Cause
    rows: Ints
    images: Ints
    classes: bool  # the class table changed


class Editor:
    """Edits by row numbers and class ids. Each call is one undo step, unless inside step()."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.history = History()
        # Sees the classes before and after each step, and may refuse it with a BoxviewError.
        self.check_classes: Callable[[ClassTable, ClassTable], None] = lambda before, after: None
        self._open: Step | None = None
        self._listeners: list[Callable[[Change], None]] = []

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        """Call the listener after each change; return a function that ends that."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def announce(self, cause: Cause, rows: Ints, classes: bool = False) -> Change:
        change = Change(cause, rows, different(self.data.boxes.image[rows]), classes)
        for listener in list(self._listeners):
            listener(change)
        return change

    @contextmanager
    def step(self, text: str, merge_key: object = None) -> Iterator[Step]:
        """Group edits into one undo step, or none of them if the block fails.

        Consecutive steps with an equal merge_key become one, as for a held arrow key.
        """
        if self._open is not None:
            yield self._open
            return
        step = self._open = Step(text, self.data.classes, self.data.classes, merge_key=merge_key)
        count = len(self.data.boxes)
        try:
            yield step
            if self.data.classes is not step.classes_before:
                self.check_classes(step.classes_before, self.data.classes)
        except BaseException:
            self._rewind(step)
            # No event follows, so whatever listeners keep by row must still fit the table.
            self.data.boxes.truncate(count)
            raise
        finally:
            self._open = None
        step.classes_after = self.data.classes
        if not step.is_empty():
            self.history.push(step)
            self.announce("edit", step.rows(), step.changes_classes())

    def undo(self) -> Change | None:
        if not self.history.done:
            return None
        step = self.history.done.pop()
        self._rewind(step)
        self.history.undone.append(step)
        return self.announce("undo", step.rows(), step.changes_classes())

    def redo(self) -> Change | None:
        if not self.history.undone:
            return None
        step = self.history.undone.pop()
        for edit in step.edits:
            self.data.boxes.assign(edit.rows, edit.after)
        self.data.classes = step.classes_after
        for do, _ in step.effects:
            do()
        self.history.done.append(step)
        return self.announce("redo", step.rows(), step.changes_classes())

    def perform(self, text: str, do: Callable[[], object], undo: Callable[[], object]) -> None:
        """Give something that changes no data its place in the history."""
        with self.step(text) as step:
            do()
            step.effects.append((do, undo))

    def _rewind(self, step: Step) -> None:
        for _, undo in reversed(step.effects):
            undo()
        for edit in reversed(step.edits):
            self.data.boxes.assign(edit.rows, edit.before)
        self.data.classes = step.classes_before

    # Boxes

    def add(
        self, images: ArrayLike, edges: ArrayLike, labels: ArrayLike, attributes: ArrayLike = 0
    ) -> Ints:
        """Add boxes and return their rows, grouped by image. One value may stand for all."""
        edges = np.asarray(edges, dtype=np.float64).reshape(-1, 4)
        new = BoxTable(np.broadcast_to(images, len(edges)), edges, labels, attributes=attributes)
        self._refuse_locked(new.image)
        new.alive[:] = False
        rows = self.data.boxes.append(new)
        self._set(f"add {counted(len(rows), 'box')}", rows, alive=True)
        return rows

    def move(self, rows: ArrayLike, edges: ArrayLike) -> None:
        """Give boxes new edges."""
        self._set(f"move {_boxes(rows)}", rows, edges=edges)

    def relabel(self, rows: ArrayLike, labels: ArrayLike) -> None:
        self._set(f"relabel {_boxes(rows)}", rows, label=labels)

    def remove(self, rows: ArrayLike) -> None:
        self._set(f"delete {_boxes(rows)}", rows, alive=False)

    def set_attributes(self, rows: ArrayLike, values: Attributes) -> None:
        """Set some attributes and keep the others. A value of None removes one."""
        pool = self.data.attributes
        old, positions = np.unique(self.data.boxes.attributes[_rows(rows)], return_inverse=True)
        merged = ({**pool[index], **values} for index in old.tolist())
        new = [
            pool.intern({k: v for k, v in each.items() if v is not None or k not in values})
            for each in merged
        ]
        text = f"change {', '.join(values)} of {_boxes(rows)}"
        self._set(text, rows, attributes=np.array(new, dtype=np.int32)[positions])

    def restore(self, text: str, rows: Ints, state: BoxState) -> None:
        """Put rows into a state that they had before."""
        before = self.data.boxes.state(rows)
        changed = np.flatnonzero(before.differs(state))
        if not len(changed):
            return
        if not np.isfinite(state.edges).all():
            raise BoxviewError("A box needs four finite numbers.")
        if len(changed) < len(rows):
            before, state = before.take(changed), state.take(changed)
        edit = BoxEdit(rows[changed], before, state)
        self._refuse_locked(self.data.boxes.image[edit.rows])
        with self.step(text) as step:
            self.data.boxes.assign(edit.rows, edit.after)
            step.edits.append(edit)

    def _set(self, text: str, rows: ArrayLike, **values: ArrayLike) -> None:
        rows = _rows(rows)
        state = self.data.boxes.state(rows)
        for name, value in values.items():
            getattr(state, name)[...] = value
        self.restore(text, rows, state)

    def _refuse_locked(self, images: Ints) -> None:
        locked = self.data.images.locked
        if locked and (hits := locked.keys() & set(images.tolist())):
            raise BoxviewError(locked[min(hits)])

    # Classes

    def class_named(self, name: str) -> int:
        """Return the id of the class with this name, adding the class if it is new."""
        found = self.data.classes.find(name)
        if found is None:
            name = _checked_name(name)
            found = self.data.classes.find(name)
        if found is not None:
            return found
        with self.step(f"add class “{name}”"):
            self.data.classes = self.data.classes.added(name)
        return len(self.data.classes.entries) - 1

    def rename_class(self, class_id: int, name: str) -> None:
        """Rename a class, or merge it into the one that has the name."""
        name = _checked_name(name)
        old = self.data.classes[class_id].name
        other = self.data.classes.find(name)
        if other is None:
            classes = self.data.classes
            with self.step(f"rename “{old}” to “{name}”"):
                if classes[class_id].named or classes.added(name).entries[-1].named:
                    self.data.classes = classes.renamed(class_id, name)
                else:  # from one number to another
                    self.merge_classes(class_id, self.class_named(name))
        elif old != name:
            self.merge_classes(class_id, other)

    def merge_classes(self, class_id: int, into: int) -> None:
        classes = self.data.classes
        if class_id != into:
            with self.step(f"merge “{classes[class_id].name}” into “{classes[into].name}”"):
                self.relabel(self._rows_of_class(class_id), into)
                self.data.classes = classes.removed(class_id)

    def delete_class(self, class_id: int) -> None:
        """Delete a class and its boxes."""
        with self.step(f"delete class “{self.data.classes[class_id].name}”"):
            self.remove(self._rows_of_class(class_id))
            self.data.classes = self.data.classes.removed(class_id)

    def reorder_classes(self, order: Sequence[int]) -> None:
        """Take the ids of all living classes in their new order."""
        with self.step("reorder classes"):
            self.data.classes = self.data.classes.reordered(order)

    def revert(self, rows: Ints, to: Dataset) -> None:
        """Give rows the values that they have in an earlier snapshot."""
        old, now = to.boxes.state(rows), self.data.boxes.state(rows)
        labels = np.where(old.alive, old.label, now.label)
        with self.step(f"revert {_boxes(rows)}"):
            for class_id in different(old.label[old.alive]).tolist():
                entries = self.data.classes.entries
                if class_id >= len(entries) or not entries[class_id].alive:
                    revived = self.class_named(to.classes[class_id].name)
                    labels[old.alive & (old.label == class_id)] = revived
            edges = np.where(old.alive[:, None], old.edges, now.edges)
            self.restore("", rows, replace(old, edges=edges, label=labels))

    def _rows_of_class(self, class_id: int) -> Ints:
        boxes = self.data.boxes
        return np.flatnonzero(boxes.alive & (boxes.label == class_id))


def _rows(rows: ArrayLike) -> Ints:
    return np.atleast_1d(np.asarray(rows, dtype=np.int64))


def _boxes(rows: ArrayLike) -> str:
    return counted(np.size(rows), "box")


def _checked_name(name: object) -> str:
    text = name.strip() if isinstance(name, str) else ""
    if len(text.splitlines()) != 1 or any(c < " " or "\ud800" <= c <= "\udfff" for c in text):
        raise BoxviewError(f"{name!r} cannot be a class name. Use one line of text.")
    return text

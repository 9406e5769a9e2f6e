"""Every change to a dataset goes through here, so that it can be undone and observed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike

from boxview.model.arrays import Ints, unique
from boxview.model.attributes import Attributes
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.delta import Delta, TableDelta
from boxview.model.errors import BoxviewError, ConflictError, counted
from boxview.model.forms import Form
from boxview.model.images import ImageTable
from boxview.model.problem import unread_records
from boxview.model.shapes import Kind
from boxview.model.table import Table, Values

Cause = Literal["edit", "undo", "redo", "save", "reload"]
# How to do and undo what lies outside the dataset, such as a class's colour.
Effect = tuple[Callable[[], object], Callable[[], object]]


class Change(Struct, frozen=True):
    """What a step, a save or a reload has touched. Rows may have come, changed or gone."""

    cause: Cause
    rows: Ints  # of boxes
    images: Ints  # of those boxes, and the image_rows
    classes: bool  # the class table changed
    image_rows: Ints  # images that came, went or changed themselves, as by a new split


class Step(Struct):
    text: str  # completes "Undo …"
    delta: Delta
    effects: list[Effect]
    merge_key: object = None

    def is_empty(self) -> bool:
        return self.delta.is_empty() and not self.effects

    def undo(self, data: Dataset) -> None:
        for _, undo in reversed(self.effects):
            undo()
        self.delta.inverse().apply(data)

    def redo(self, data: Dataset) -> None:
        self.delta.apply(data)
        for do, _ in self.effects:
            do()


class History:
    def __init__(self) -> None:
        self.done: list[Step] = []
        self.undone: list[Step] = []

    def push(self, step: Step) -> None:
        last = self.done[-1] if self.done and not self.undone else None
        self.undone.clear()
        if last is not None and step.merge_key is not None and last.merge_key == step.merge_key:
            last.delta = Delta.joined([last.delta, step.delta])
        else:
            self.done.append(step)

    def seal(self) -> None:
        """Keep the next step from merging into the last."""
        if self.done:
            self.done[-1].merge_key = None

    def forget(self, rows: Ints, needed_classes: Collection[int]) -> None:
        """Drop all memory of boxes whose file was replaced from outside.

        Also drop the steps that lead to a time when a class of their successors did not exist.
        """

        def lacks(table: ClassTable) -> bool:
            return not set(table.order).issuperset(needed_classes)

        for steps, side in ((self.done, "classes_before"), (self.undone, "classes_after")):
            first = 0
            for index, step in enumerate(steps):
                boxes = step.delta.boxes
                step.delta = replace(step.delta, boxes=boxes.take(~np.isin(boxes.rows, rows)))
                if step.delta.changes_classes and lacks(getattr(step.delta, side)):
                    first = index + 1
            steps[:] = [step for step in steps[first:] if not step.is_empty()]


class Editor:
    """Edits by rows and ids. Each call is one undo step, unless inside step()."""

    def __init__(self, data: Dataset, ignored_class: str | None = None) -> None:
        self.data = data
        self._ignored_class = ignored_class
        self.history = History()
        # Sees the classes before and after each step, and may refuse it with a BoxviewError.
        self.check_classes: Callable[[ClassTable, ClassTable], None] = lambda before, after: None
        self._parts: list[Delta] = []  # of the open step
        self._effects: list[Effect] = []
        self._listeners: list[Callable[[Change], None]] = []

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        """Call the listener after each change; return a function that ends that."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def announce(self, cause: Cause, delta: Delta | None = None) -> Change:
        delta = delta or Delta(self.data.classes, self.data.classes)
        rows, image_rows = delta.boxes.rows, delta.images.rows
        images = unique(self.data.boxes.image[rows], image_rows)
        change = Change(cause, rows, images, delta.changes_classes, image_rows)
        for listener in list(self._listeners):
            listener(change)
        return change

    @contextmanager
    def step(self, text: str, merge_key: object = None) -> Iterator[None]:
        """Group edits into one undo step, or none of them if the block fails.

        Consecutive steps with an equal merge_key become one, as for a held arrow key.
        """
        if self._parts:
            yield
            return
        data = self.data
        classes, boxes, images = data.classes, len(data.boxes), len(data.images)
        self._parts, self._effects = [Delta(classes, classes)], []
        try:
            yield
            if data.classes is not classes:
                self.check_classes(classes, data.classes)
        except BaseException:
            self._close(text, merge_key).undo(data)
            # No event follows, so whatever listeners keep by row must still fit the tables.
            data.boxes.truncate(boxes)
            data.images.truncate(images)
            raise
        step = self._close(text, merge_key)
        if not step.is_empty():
            self.history.push(step)
            self.announce("edit", step.delta)

    def _close(self, text: str, merge_key: object) -> Step:
        parts, self._parts = self._parts, []
        delta = replace(Delta.joined(parts), classes_after=self.data.classes)
        return Step(text, delta, self._effects, merge_key)

    def undo(self) -> Change | None:
        if not self.history.done:
            return None
        step = self.history.done.pop()
        step.undo(self.data)
        self.history.undone.append(step)
        return self.announce("undo", step.delta)

    def redo(self) -> Change | None:
        if not self.history.undone:
            return None
        step = self.history.undone.pop()
        step.redo(self.data)
        self.history.done.append(step)
        return self.announce("redo", step.delta)

    def perform(self, text: str, do: Callable[[], object], undo: Callable[[], object]) -> None:
        """Give something that changes no data its place in the history."""
        with self.step(text):
            do()
            self._effects.append((do, undo))

    def _make(self, text: str, **tables: TableDelta) -> None:
        with self.step(text):
            self._parts.append(Delta(self.data.classes, self.data.classes, **tables))
            self._parts[-1].apply(self.data)

    # Boxes

    def add(
        self,
        images: ArrayLike,
        edges: ArrayLike,
        labels: ArrayLike,
        attributes: ArrayLike = 0,
        forms: Sequence[Form] | None = None,
    ) -> Ints:
        """Add boxes and return their rows, grouped by image. One value may stand for all."""
        edges = np.reshape(edges, (-1, 4))
        shapes = {} if forms is None else self._columns_of(forms)
        images = np.broadcast_to(images, len(edges))
        return self.add_table(
            BoxTable(images, edges, labels, copy=True, attributes=attributes, **shapes)
        )

    def add_table(self, new: BoxTable) -> Ints:
        with self.step(f"add {_boxes(new.image)}"):
            rows = self.data.boxes.append(new)
            self.data.boxes.alive[rows] = False
            self.set_boxes("", rows, alive=True)
            self._set_crowd(self._of_ignored_class(rows), True)
        return rows

    def move(self, rows: ArrayLike, edges: ArrayLike) -> None:
        """Give boxes new edges. Their shapes and keypoints follow as Form.at says."""
        data, rows = self.data, _rows(rows)
        poses, before = rows[data.boxes.kind[rows] == Kind.POSE], []
        with self.step(f"move {_boxes(rows)}"):
            with suppress(ConflictError):  # the save will tell of it
                before = data.forms_of(poses) if len(poses) else []
            self.set_boxes("", rows, edges=edges)
            if before:
                self._pin_keypoints(poses, before)

    def _pin_keypoints(self, rows: Ints, before: list[Form]) -> None:
        """Keypoints follow a move but not a resizing, so the edges alone may not place them."""
        pinned = {}
        for row, old, implied in zip(rows.tolist(), before, self.data.forms_of(rows), strict=True):
            new = old.at(implied.edges)
            if new.keypoints is None or implied.keypoints is None:
                continue
            if not np.allclose(new.keypoints, implied.keypoints):
                pinned[row] = new
        self.reshape(list(pinned), list(pinned.values()))

    def reshape(self, rows: ArrayLike, forms: Sequence[Form]) -> None:
        """Give boxes the edges, shapes and keypoints of the forms."""
        # Generators, since numpy would hold up all threads while it goes through a long list.
        edges = np.fromiter((form.edges for form in forms), (np.float64, 4), len(forms))
        self.set_boxes(f"reshape {_boxes(rows)}", rows, edges=edges, **self._columns_of(forms))

    def _columns_of(self, forms: Sequence[Form]) -> dict[str, ArrayLike]:
        return {
            "form": np.fromiter(map(self.data.forms.add, forms), np.int32),
            "kind": np.fromiter((form.kind for form in forms), np.uint8),
        }

    def relabel(self, rows: ArrayLike, labels: ArrayLike) -> None:
        regions = self._of_ignored_class(rows := _rows(rows))
        with self.step(f"relabel {_boxes(rows)}"):
            self.set_boxes("", rows, label=labels)
            now = self._of_ignored_class(rows)
            self._set_crowd(np.setdiff1d(regions, now), None)
            self._set_crowd(now, True)

    def _of_ignored_class(self, rows: Ints) -> Ints:
        found = self._ignored_class and self.data.classes.find(self._ignored_class)
        return rows[:0] if found is None else rows[self.data.boxes.label[rows] == found]

    def _set_crowd(self, rows: Ints, value: bool | None) -> None:
        if len(rows):
            self.set_attributes(rows, {"iscrowd": value})

    def remove(self, rows: ArrayLike) -> None:
        self.set_boxes(f"delete {_boxes(rows)}", rows, alive=False)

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
        self.set_boxes(text, rows, attributes=np.array(new, dtype=np.int32)[positions])

    def set_boxes(self, text: str, rows: ArrayLike, **columns: ArrayLike) -> None:
        """Set any editable columns, just as given. One value may stand for all rows."""
        delta = _setting(self.data.boxes, _rows(rows), columns)
        if not len(delta):
            return
        if not np.isfinite(delta.after.edges).all():
            raise BoxviewError("A box needs four finite numbers.")
        table, images = self.data.images, self.data.boxes.image[delta.rows]
        if table.locked and (hits := table.locked.keys() & set(images.tolist())):
            raise BoxviewError(table.locked[min(hits)])
        if len(absent := images[~table.alive[images]]):
            raise BoxviewError(f"{table.name(absent[0])} was removed. Undo that first.")
        self._make(text, boxes=delta)

    def revert(self, rows: Ints, to: Dataset) -> None:
        """Give boxes the values that they have in an earlier snapshot."""
        old = to.boxes.state(rows)
        kept = old.take(old.alive)
        labels = kept.label.copy()
        with self.step(f"revert {_boxes(rows)}"):
            for class_id in unique(labels).tolist():
                entries = self.data.classes.entries
                if class_id >= len(entries) or not entries[class_id].alive:
                    kept.label[labels == class_id] = self.class_named(to.classes[class_id].name)
            self.set_boxes("", rows[old.alive], **kept)
            self.remove(rows[~old.alive])

    # Images

    def add_images(self, new: ImageTable) -> Ints:
        """Add images, each in the split that it has there, and return their ids."""
        table = self.data.images
        present = {table.paths[image] for image in table.living().tolist()}
        for path in new.paths:
            if path in present:
                raise BoxviewError(f"{path} is in the dataset already.")
            present.add(path)
        with self.step(f"add {counted(len(new), 'image')}"):
            images = table.append(new)
            table.alive[images] = False
            self.set_images("", images, alive=True)
        return images

    def remove_images(self, images: ArrayLike) -> None:
        self.set_images(f"remove {_images(images)}", images, alive=False)

    def set_split(self, images: ArrayLike, name: str) -> None:
        """Move images to a split, which may be new; "" stands for none."""
        split = self.data.images.split_names.intern(name)
        self.set_images(f"move {_images(images)} to {name or 'no split'}", images, split=split)

    def set_background(self, images: ArrayLike, background: bool = True) -> None:
        """Say that images show no objects, or that those without boxes are still to label."""
        data, images = self.data, _rows(images)
        if hits := data.images.locked.keys() & set(images.tolist()):
            raise BoxviewError(data.images.locked[min(hits)])
        with self.step(f"mark {_images(images)} as {'background' if background else 'to label'}"):
            if background:
                self.remove(np.flatnonzero(data.boxes.alive & np.isin(data.boxes.image, images)))
            else:  # records that could not be read would go with their file
                unread = {problem.image_index for problem in unread_records(data.problems)}
                empty = images[data.boxes_per_image()[images] == 0].tolist()
                images = _rows([image for image in empty if image not in unread])
            self.set_images("", images, labelled=background)

    def set_images(self, text: str, images: ArrayLike, **columns: ArrayLike) -> None:
        """Set any editable columns. An image that goes takes its boxes along."""
        delta, boxes = _setting(self.data.images, _rows(images), columns), self.data.boxes
        if len(delta):
            leaving = np.isin(boxes.image, delta.rows[~delta.after.alive], kind="table")
            rows = np.flatnonzero(boxes.alive & leaving)
            self._make(text, images=delta, boxes=_setting(boxes, rows, {"alive": False}))

    def revert_images(self, images: Ints, to: Dataset) -> None:
        """Give images the values of an earlier snapshot, and those that return its boxes."""
        old = to.images.state(images)
        returning = images[old.alive & ~self.data.images.alive[images]]
        with self.step(f"revert {_images(images)}"):
            self.remove_images(images[~old.alive])
            self.set_images("", images[old.alive], **old.take(old.alive))
            self.revert(np.flatnonzero(to.boxes.alive & np.isin(to.boxes.image, returning)), to)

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

    def _rows_of_class(self, class_id: int) -> Ints:
        boxes = self.data.boxes
        return np.flatnonzero(boxes.alive & (boxes.label == class_id))


def _setting(table: Table, rows: Ints, columns: dict[str, ArrayLike]) -> TableDelta:
    """Return what would change if the rows got these values."""
    before = table.state(rows)
    after = Values(before)  # the other columns are held once, for both sides
    for name, value in columns.items():
        after[name] = np.empty_like(before[name])
        after[name][...] = value
    return TableDelta(rows, before, after).changed()


def _rows(rows: ArrayLike) -> Ints:
    return np.atleast_1d(np.asarray(rows, dtype=np.int64))


def _boxes(rows: ArrayLike) -> str:
    return counted(np.size(rows), "box")


def _images(images: ArrayLike) -> str:
    return counted(np.size(images), "image")


def _checked_name(name: object) -> str:
    text = name.strip() if isinstance(name, str) else ""
    if len(text.splitlines()) != 1 or any(c < " " or "\ud800" <= c <= "\udfff" for c in text):
        raise BoxviewError(f"{name!r} cannot be a class name. Use one line of text.")
    return text

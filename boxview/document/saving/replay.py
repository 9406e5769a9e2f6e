"""Making pending edits again on a fresh reading of files that may have changed meanwhile."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from boxview.document.document import Document
from boxview.document.saving.pending import Pending, count_alike, image_keys
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints, different
from boxview.model.progress import Progress

_ROUNDING_PIXELS = 0.51  # a saved box may have been rounded to whole pixels
_SAME_OBJECT_IOU = 0.3


class Outcome(Struct):
    restored: int = 0
    skipped: list[str] = field(default_factory=list)  # a sentence on each edit that no longer fits


class Replay:
    """Finds where each edit applies, on any thread; apply then makes them all.

    An edit applies where the box is still as it was. The overruled images instead get exactly
    the boxes of pending, which must then describe all of their rows.
    """

    def __init__(
        self,
        document: Document,
        pending: Pending,
        overruled: Collection[str] = (),
        progress: Progress | None = None,
    ) -> None:
        self._editor, self._data, self._pending = document.editor, document.data, pending
        self._outcome = Outcome()
        self._read_ids = self._classes_here(listed=bool(document.source.class_files()))
        self._class_ids = dict(self._read_ids)  # grows by the classes that the edits add
        self._attribute_ids = np.array(
            [self._data.attributes.intern(a) for a in pending.attributes]
        )
        self._updates: dict[int, int] = {}  # position in pending, by row
        self._insisting: list[int] = []  # positions whose every value beats the file's
        self._removals: list[int] = []
        self._additions: list[tuple[int, int]] = []  # image and position

        everything = np.arange(len(self._data.images))
        index_of = dict(zip(image_keys(document, everything), everything.tolist(), strict=True))
        self._labels = np.array(
            [self._label_here(index) for index in range(self._class_count())], dtype=np.int32
        )
        images = np.array([index_of.get(key, 0) for key in pending.images], dtype=np.int32)
        before, after = (
            # A dead box may bear the id of a class that was undone with it.
            replace(side, label=self._labels.take(side.label, mode="clip"))
            for side in (pending.before, pending.after)
        )
        self._alike = count_alike(self._data.boxes, images, before, after)
        groups: dict[str, list[int]] = {key: [] for key in overruled}
        insisted = set(groups)
        for position, key in enumerate(pending.images):
            groups.setdefault(key, []).append(position)
        for done, (key, positions) in enumerate(groups.items()):
            (progress or Progress()).report("Matching the edits", done, len(groups))
            image = index_of.get(key)
            if image is None or image in self._data.images.locked:
                why = "the image is gone" if image is None else "its label file cannot be read"
                self._outcome.skipped += [pending.sentence(each, why) for each in positions]
            elif key in insisted:
                self._overrule(image, positions)
            else:
                self._merge(image, positions)

    def apply(self, text: str) -> Outcome:
        """Make the edits as one undo step. The document must not have changed meanwhile."""
        after = self._pending.after
        with self._editor.step(text):
            self._rename_and_add_classes()
            labels = np.zeros(self._class_count(), dtype=np.int32)
            kept = np.array([*self._updates.values(), *(p for _, p in self._additions)], np.int64)
            for label in different(after.label[kept]).tolist():
                labels[label] = self._class_id(label)
            self._editor.remove(self._removals)
            self._update(labels)
            if self._additions:
                images, positions = np.array(self._additions).T
                new = after.take(positions)
                attributes = self._attribute_ids[new.attributes]
                self._editor.add(images, new.edges, labels[new.label], attributes)
            self._remove_classes()
            self._order_classes()
        return self._outcome

    # Finding

    def _class_count(self) -> int:
        tables = self._pending.classes_before, self._pending.classes_after
        return max(len(table.entries) for table in tables)

    def _classes_here(self, *, listed: bool) -> dict[int, int]:
        """Return the ids that the classes on disk have in this reading."""
        classes, before = self._data.classes, self._pending.classes_before
        at_number = {classes[index].number: index for index in classes.order}
        ids = {}
        for class_id in before.order:
            entry = before[class_id]
            in_place = at_number.get(entry.number)
            found = classes.find(entry.name)
            if in_place is not None:
                name = classes[in_place].name
                same_list = listed and len(classes.order) == len(before.order)
                renamed = same_list and found is None and before.find(name) is None
                found = in_place if renamed or name == entry.name else found
            if found is not None:
                ids[class_id] = found
        return ids

    def _label_here(self, class_id: int) -> int:
        found, after = self._read_ids.get(class_id), self._pending.classes_after
        if found is None and class_id < len(after.entries):
            found = self._data.classes.find(after[class_id].name)
        return -1 if found is None else found

    def _merge(self, image: int, positions: list[int]) -> None:
        pending, free = self._pending, self._data.boxes.rows_of(image).tolist()
        before, after, unmatched = pending.before, pending.after, []
        for position in positions:
            row = None
            twin_gone = self._alike[position] < pending.alike[position] > 1
            if before.alive[position] and not twin_gone:
                row = self._take(free, position, before.edges, before.label)
            if row is None:
                unmatched.append(position)
                continue
            self._outcome.restored += 1
            if after.alive[position]:
                self._updates[row] = position
            else:
                self._removals.append(row)
        for position in unmatched:
            if self._is_on_disk(position, free):
                self._outcome.restored += 1
            elif before.alive[position]:
                self._outcome.skipped.append(pending.sentence(position, "it has changed on disk"))
            else:
                self._outcome.restored += 1
                self._additions.append((image, position))

    def _is_on_disk(self, position: int, free: list[int]) -> bool:
        """Tell whether someone else has made the same edit."""
        before, after = self._pending.before, self._pending.after
        was, now = self._pending.alike[position], self._alike[position]
        if not after.alive[position]:
            overlaps = geometry.iou(self._data.boxes.edges[free], before.edges[position])
            return bool(now < was > 1 or not (overlaps > _SAME_OBJECT_IOU).any())
        if not before.alive[position] and 0 < was >= now:
            return False  # a copy of a box that was there all along
        return self._take(free, position, after.edges, after.label) is not None

    def _overrule(self, image: int, positions: list[int]) -> None:
        """Reuse the file's records where they overlap ours, so that polygons and ids survive."""
        before, after, boxes = self._pending.before, self._pending.after, self._data.boxes
        free, unmatched = boxes.rows_of(image).tolist(), []
        for position in positions:
            row = None
            if before.alive[position]:
                row = self._take(free, position, before.edges, before.label)
            if row is not None and after.alive[position]:
                self._updates[row] = position
            elif row is not None:
                self._removals.append(row)
            elif after.alive[position]:
                unmatched.append(position)
        for position in unmatched:
            overlaps = geometry.iou(boxes.edges[free], before.edges[position])
            if before.alive[position] and overlaps.max(initial=0) > _SAME_OBJECT_IOU:
                self._updates[free.pop(int(overlaps.argmax()))] = position
            else:
                self._additions.append((image, position))
        self._removals += free
        self._insisting += positions
        own = np.array(positions, dtype=np.int64)
        self._outcome.restored += int(before.take(own).differs(after.take(own)).sum())

    def _take(self, free: list[int], position: int, edges: Floats, labels: Ints) -> int | None:
        """Find the box among the free rows, and take it out of them."""
        if not free:
            return None
        boxes, rows = self._data.boxes, np.array(free)
        gaps = np.abs(boxes.edges[rows] - edges[position]).max(axis=1)
        fitting = (gaps <= _ROUNDING_PIXELS) & (boxes.label[rows] == self._labels[labels[position]])
        found = np.flatnonzero(fitting)
        if len(found) > 1:  # of duplicates, the later is the one that people delete
            attributes = self._attribute_ids[self._pending.before.attributes[position]]
            other = boxes.attributes[rows[found]] != attributes
            found = found[np.lexsort((-found, other, gaps[found]))]
        return free.pop(int(found[0])) if len(found) else None

    # Editing

    def _update(self, labels: Ints) -> None:
        rows = np.array(list(self._updates), dtype=np.int64)
        positions = np.array(list(self._updates.values()), dtype=np.int64)
        before, after = self._pending.before.take(positions), self._pending.after.take(positions)
        state = self._data.boxes.state(rows)
        # What neither side changed keeps the file's exact value.
        moved = (np.abs(state.edges - before.edges) > _ROUNDING_PIXELS) | (
            before.edges != after.edges
        )
        state.edges[moved] = after.edges[moved]
        state.label[:] = labels[after.label]
        marked = (before.attributes != after.attributes) | np.isin(positions, self._insisting)
        state.attributes[marked] = self._attribute_ids[after.attributes[marked]]
        self._editor.restore("", rows, state)

    def _class_id(self, class_id: int) -> int:
        if class_id not in self._class_ids:
            name = self._pending.classes_after[class_id].name
            self._class_ids[class_id] = self._editor.class_named(name)
        return self._class_ids[class_id]

    def _rename_and_add_classes(self) -> None:
        old, new, data = self._pending.classes_before, self._pending.classes_after, self._data
        self._outcome.restored += len(new.changes_since(old))
        ours = set(self._read_ids.values())
        for class_id in new.order:
            name = new[class_id].name
            if class_id not in self._read_ids or name == old[class_id].name:
                continue
            found, taken = self._read_ids[class_id], data.classes.find(name)
            if taken is None or taken in ours:
                data.classes = data.classes.renamed(found, name)
            else:
                self._skip_class(f"Renaming “{old[class_id].name}”: “{name}” now exists on disk.")
        leaving = {found for was, found in self._read_ids.items() if was not in new.order}
        for class_id in sorted(set(new.order) - set(old.order)):
            name = new[class_id].name
            # A class that is about to be removed may still have the new one's name.
            if data.classes.find(name) in leaving:
                data.classes = data.classes.added(name)
                self._class_ids[class_id] = len(data.classes.entries) - 1
            self._class_id(class_id)

    def _remove_classes(self) -> None:
        old, new = self._pending.classes_before, self._pending.classes_after
        counts, kept = self._data.boxes_per_class(), {self._class_ids.get(i) for i in new.order}
        for class_id, found in self._read_ids.items():
            if class_id in new.order or found in kept or not self._data.classes[found].alive:
                continue
            if counts[found]:
                self._skip_class(f"Removing “{old[class_id].name}”: it has other boxes on disk.")
            else:
                self._editor.delete_class(found)

    def _order_classes(self) -> None:
        old, new = self._pending.classes_before, self._pending.classes_after
        survivors = [class_id for class_id in old.order if class_id in new.order]
        if new.order != survivors + sorted(set(new.order) - set(survivors)):
            known = (self._class_ids[i] for i in new.order if i in self._class_ids)
            order = dict.fromkeys([*known, *self._data.classes.order])
            self._editor.reorder_classes(list(order))

    def _skip_class(self, sentence: str) -> None:
        self._outcome.restored -= 1
        self._outcome.skipped.append(sentence)

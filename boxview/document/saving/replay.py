"""Making pending edits again on a fresh reading of files that may have changed meanwhile."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from functools import cache, partial

import numpy as np
from msgspec import Struct

from boxview.document.document import Document
from boxview.document.saving.pending import Pending, count_alike, image_keys, key_folder
from boxview.model import geometry
from boxview.model.arrays import NONE, Bools, Ints, unique_inverse
from boxview.model.boxes import BoxTable
from boxview.model.delta import Delta, TableDelta
from boxview.model.forms import ROUNDING_PIXELS
from boxview.model.images import ImageTable
from boxview.model.progress import Progress
from boxview.model.shapes import Kind
from boxview.model.table import Column, Table, Values

_SAME_OBJECT_IOU = 0.3
_MATCHED_BY = ("alive", "edges", "label")  # the columns by which a box is found again
_CHANGED = "it has changed on disk"


class Outcome(Struct):
    restored: int
    skipped: list[str]  # a sentence on each edit that no longer fits


class _Found(Struct):
    """Where the edits of one table apply. Positions are those in its TableDelta."""

    updates: dict[int, int] = {}  # positions, by row
    insisting: list[int] = []  # positions whose every value beats the file's
    removals: list[int] = []  # rows
    additions: list[int] = []  # positions


class Replay:
    """Finds where each edit applies, on any thread; apply then makes them all.

    An edit applies where its box or image is still as it was. The overruled images instead get
    exactly the boxes of pending, which must then describe all of their rows.
    """

    def __init__(
        self,
        document: Document,
        pending: Pending,
        overruled: Collection[str] = (),
        progress: Progress | None = None,
    ) -> None:
        self._editor, self._data, self._pending = document.editor, document.data, pending
        self._folder, self._skipped = key_folder(document), list[str]()
        self._classes = _ClassReplay(document, pending.delta, self._skipped)
        self._images, self._boxes = _Found(), _Found()
        present = self._data.images.living()
        self._here = dict(zip(image_keys(document, present), present.tolist(), strict=True))
        self._find_images()

        edits, labels = pending.delta.boxes, self._classes.ids_on_disk()
        # A dead box may bear the id of a class that was undone with it.
        self._before, self._after = (
            Values(side, label=labels.take(side.label, mode="clip"))
            for side in (edits.before, edits.after)
        )
        keys = [pending.paths[image] for image in edits.fixed.image.tolist()]
        self._owners = np.array([self._here.get(key, 0) for key in keys], dtype=np.int32)
        self._alike = count_alike(self._data.boxes, self._owners, self._before, self._after)
        self._find_boxes(keys, set(overruled), progress or Progress())

    def apply(self, text: str) -> Outcome:
        """Make the edits as one undo step. The document must not have changed meanwhile."""
        with self._editor.step(text):
            self._classes.rename_and_add()
            self._edit_images()
            self._edit_boxes()
            self._classes.remove_and_order()
        return Outcome(max(self._pending.delta.count - len(self._skipped), 0), self._skipped)

    # Finding

    def _find_images(self) -> None:
        edits, found, here = self._pending.delta.images, self._images, self._here
        for position, image in enumerate(edits.rows.tolist()):
            key, was = self._pending.paths[image], edits.before.alive[position]
            if not edits.after.alive[position]:
                found.removals += [here.pop(key)] if key in here else []
            elif key in here:
                found.updates[here[key]] = position
                found.insisting += [] if was else [position]
            elif not was and os.path.exists(os.path.join(self._folder, key)):
                here[key] = len(self._data.images) + len(found.additions)
                found.additions.append(position)
            else:
                self._skipped.append(self._pending.image_sentence(position, "it is gone"))

    def _find_boxes(self, keys: list[str], overruled: set[str], progress: Progress) -> None:
        groups: dict[str, list[int]] = {key: [] for key in sorted(overruled)}
        for position, key in enumerate(keys):
            groups.setdefault(key, []).append(position)
        for done, (key, positions) in enumerate(groups.items()):
            progress.report("Matching the edits", done, len(groups))
            image = self._here.get(key)
            if image is None or image in self._data.images.locked:
                why = "the image is gone" if image is None else "its label file cannot be read"
                self._skipped += [self._pending.box_sentence(each, why) for each in positions]
            else:
                free = self._data.boxes.rows_of(image).tolist()
                (self._overrule if key in overruled else self._match)(free, positions)

    def _match(self, free: list[int], positions: list[int]) -> None:
        alike = self._pending.delta.boxes.fixed.alike
        twin_gone = [self._alike[each] < alike[each] > 1 for each in positions]
        pairs = zip(positions, twin_gone, strict=True)
        for position in [each for each, gone in pairs if gone or not self._claim(free, each)]:
            if self._is_on_disk(position, free):
                continue
            if self._before.alive[position]:
                self._skipped.append(self._pending.box_sentence(position, _CHANGED))
            else:
                self._boxes.additions.append(position)

    def _overrule(self, free: list[int], positions: list[int]) -> None:
        """Reuse the file's records where they overlap ours, so that their other fields survive."""
        before, found = self._before, self._boxes
        for position in [each for each in positions if not self._claim(free, each)]:
            if self._after.alive[position]:
                overlaps = geometry.iou(self._data.boxes.edges[free], before.edges[position])
                if before.alive[position] and overlaps.max(initial=0) > _SAME_OBJECT_IOU:
                    found.updates[free.pop(int(overlaps.argmax()))] = position
                else:
                    found.additions.append(position)
        found.removals += free
        found.insisting += positions

    def _claim(self, free: list[int], position: int) -> bool:
        """Give an edit the row that its box has here, if that is still as it was."""
        row = self._take(free, position, self._before)
        if row is not None and self._after.alive[position]:
            self._boxes.updates[row] = position
        elif row is not None:
            self._boxes.removals.append(row)
        return row is not None

    def _is_on_disk(self, position: int, free: list[int]) -> bool:
        """Tell whether someone else has made the same edit."""
        before, after = self._before, self._after
        was, now = self._pending.delta.boxes.fixed.alike[position], self._alike[position]
        if not after.alive[position]:
            overlaps = geometry.iou(self._data.boxes.edges[free], before.edges[position])
            return bool(now < was > 1 or not (overlaps > _SAME_OBJECT_IOU).any())
        if not before.alive[position] and 0 < was >= now:
            return False  # a copy of a box that was there all along
        return self._take(free, position, after) is not None

    def _take(self, free: list[int], position: int, side: Values) -> int | None:
        """Find the box among the free rows, and take it out of them."""
        if not free or not side.alive[position]:
            return None
        boxes, rows = self._data.boxes, np.array(free)
        gaps = np.abs(boxes.edges[rows] - side.edges[position]).max(axis=1)
        fitting = (gaps <= ROUNDING_PIXELS) & (boxes.label[rows] == side.label[position])
        found = np.flatnonzero(fitting)
        if len(found) > 1:  # of duplicates, the later is the one that people delete
            unlike = np.array([self._unlike(row, side, position) for row in rows[found]])
            found = found[np.lexsort((-found, unlike, gaps[found]))]
        return free.pop(int(found[0])) if len(found) else None

    def _unlike(self, row: int, side: Values, position: int) -> int:
        """Count the pooled values, such as attributes, in which a box is not the one sought."""
        ours = self._spelled_out(np.array([row]), np.array([True]))
        return sum(
            self._data.pool(column).pack(ours[name][0])
            != self._packed(column, side[name][position])
            for name, column in self._data.boxes.EDITABLE.items()
            if column.pool and name in side
        )

    # Editing

    def _edit_images(self) -> None:
        table, edits, found = self._data.images, self._pending.delta.images, self._images
        self._editor.remove_images(found.removals)
        if found.updates:
            rows, ours, insisting = _updates(edits, found)
            state = table.state(rows)
            kept = self._merge(table, state, ours, insisting)
            self._skip(self._pending.image_sentence, found, ~kept)
            self._editor.set_images("", rows[kept], **state.take(kept))
        if found.additions:
            new = edits.take(np.array(found.additions))
            paths = [os.path.join(self._folder, self._pending.paths[i]) for i in new.rows.tolist()]
            columns = self._unpacked(table, new.after) | new.fixed
            self._editor.add_images(ImageTable(paths, split_names=table.split_names, **columns))

    def _edit_boxes(self) -> None:
        table, edits, found = self._data.boxes, self._pending.delta.boxes, self._boxes
        self._editor.remove(found.removals)
        if found.updates:
            rows, ours, insisting = _updates(edits, found)
            before, after = ours.before, ours.after
            state = table.state(rows)
            theirs = Values(state)
            if "form" in after:
                theirs = self._spelled_out(rows, before.differs_in("form", after) | insisting)
            kept = self._merge(table, state, ours, insisting, theirs)
            self._skip(self._pending.box_sentence, found, ~kept)
            # What neither side changed keeps the file's exact value.
            moved = np.abs(state.edges - before.edges) > ROUNDING_PIXELS
            moved |= before.edges != after.edges
            state.edges[moved] = after.edges[moved]
            state["label"] = self._classes.ids(after.label)
            self._editor.set_boxes("", rows[kept], **state.take(kept))
        if found.additions:
            positions = np.array(found.additions)
            new = edits.after.take(positions)
            for lost in np.flatnonzero(new.get("form", 0) == NONE).tolist():
                new.kind[lost] = Kind.BOX
                why = "it is back as a plain box, since its shape was not kept"
                self._skipped.append(self._pending.box_sentence(positions[lost], why))
            new = Values(self._unpacked(table, new), label=self._classes.ids(new.label))
            self._editor.add_table(BoxTable(self._owners[positions], copy=False, **new))

    def _merge(
        self,
        table: Table,
        state: Values,
        ours: TableDelta,
        insisting: Bools,
        theirs: Values | None = None,
    ) -> Bools:
        """Put the values that we changed into the rows' state. Tell which rows have no clash."""
        kept, theirs = np.ones(len(ours), dtype=bool), theirs or state
        for name in ours.after.keys() - _MATCHED_BY:
            edited = ours.before.differs_in(name, ours.after) | insisting
            column = table.COLUMNS[name]
            if column.pool:
                sides = ours.before[name], ours.after[name], theirs[name], insisting
                merge = cache(partial(self._merge_pooled, column))
                merged = np.array(list(map(merge, *(side[edited].tolist() for side in sides))))
                kept[edited] &= merged != NONE
                state[name][edited] = np.where(
                    merged == theirs[name][edited], state[name][edited], merged
                )
            else:
                clash = theirs.differs_in(name, ours.before) & theirs.differs_in(name, ours.after)
                kept &= ~(edited & clash) | insisting
                state[name][edited] = ours.after[name][edited]
        return kept

    def _merge_pooled(
        self, column: Column, before: int, after: int, theirs: int, insist: bool
    ) -> int:
        pool = self._data.pool(column)
        if after == NONE:
            return theirs if insist else NONE
        base = pool.pack(theirs) if insist or before == NONE else self._packed(column, before)
        merged = pool.merge(base, self._packed(column, after), theirs)
        return NONE if merged is None else merged

    def _skip(self, sentence: Callable[[int, str], str], found: _Found, clashing: Bools) -> None:
        positions = np.array(list(found.updates.values()))[clashing]
        self._skipped += [sentence(position, _CHANGED) for position in positions.tolist()]

    def _spelled_out(self, rows: Ints, wanted: Bools) -> Values:
        """Return the state of boxes here, with the wanted shapes read from their records."""
        state = self._data.boxes.state(rows)
        unread = wanted & self._data.in_records(rows, state)
        state.form[unread] = self._data.read_forms(rows[unread])
        return state

    def _packed(self, column: Column, index: int) -> bytes:
        return (
            self._data.pool(column).pack(0)
            if index == NONE
            else self._pending.pools[column.pool][index]
        )

    def _unpacked(self, table: Table, values: Values) -> Values:
        """Return new rows' values with the ids that they have in this reading's pools."""
        values = Values(values)
        for name in values:
            if (column := table.COLUMNS[name]).pool:
                ids, places = unique_inverse(values[name])
                unpack = self._data.pool(column).unpack
                values[name] = np.take(
                    [unpack(self._packed(column, i)) for i in ids.tolist()], places
                )
        return values


def _updates(edits: TableDelta, found: _Found) -> tuple[Ints, TableDelta, Bools]:
    """Return the rows to update, their edits, and which of those insist."""
    rows, positions = np.array(list(found.updates.items())).T
    return rows, edits.take(positions), np.isin(positions, found.insisting)


class _ClassReplay:
    """Classes are found again by name, or by number where the list shows that one was renamed."""

    def __init__(self, document: Document, delta: Delta, skipped: list[str]) -> None:
        self._editor, self._data, self._skipped = document.editor, document.data, skipped
        self._old, self._new = delta.classes_before, delta.classes_after
        self._read_ids = self._classes_here(listed=bool(document.source.class_files()))
        self._class_ids = dict(self._read_ids)  # grows by the classes that the edits add

    def ids_on_disk(self) -> Ints:
        """Return for each id of the edits the one that its class has here now, or NONE."""
        ids = np.full(max(len(self._old.entries), len(self._new.entries), 1), NONE)
        for class_id, entry in enumerate(self._new.entries):
            if (found := self._data.classes.find(entry.name)) is not None:
                ids[class_id] = found
        ids[list(self._read_ids)] = list(self._read_ids.values())
        return ids

    def ids(self, labels: Ints) -> Ints:
        """Return the ids that edited boxes' classes have here, adding those that are missing."""
        wanted, places = unique_inverse(labels)
        return np.take(list(map(self._class_id, wanted.tolist())), places)

    def _classes_here(self, *, listed: bool) -> dict[int, int]:
        """Return the ids that the classes on disk have in this reading."""
        classes, before = self._data.classes, self._old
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

    def _class_id(self, class_id: int) -> int:
        if class_id not in self._class_ids:
            name = self._new[class_id].name
            self._class_ids[class_id] = self._editor.class_named(name)
        return self._class_ids[class_id]

    def rename_and_add(self) -> None:
        old, new, data = self._old, self._new, self._data
        ours = set(self._read_ids.values())
        for class_id in new.order:
            name = new[class_id].name
            if class_id not in self._read_ids or name == old[class_id].name:
                continue
            found, taken = self._read_ids[class_id], data.classes.find(name)
            if taken is None or taken in ours:
                data.classes = data.classes.renamed(found, name)
            else:
                self._skipped.append(
                    f"Renaming “{old[class_id].name}”: “{name}” now exists on disk."
                )
        leaving = {found for was, found in self._read_ids.items() if was not in new.order}
        for class_id in sorted(set(new.order) - set(old.order)):
            name = new[class_id].name
            # A class that is about to be removed may still have the new one's name.
            if data.classes.find(name) in leaving:
                data.classes = data.classes.added(name)
                self._class_ids[class_id] = len(data.classes.entries) - 1
            self._class_id(class_id)

    def remove_and_order(self) -> None:
        old, new = self._old, self._new
        counts, kept = self._data.boxes_per_class(), {self._class_ids.get(i) for i in new.order}
        for class_id, found in self._read_ids.items():
            if class_id in new.order or found in kept or not self._data.classes[found].alive:
                continue
            if counts[found]:
                self._skipped.append(
                    f"Removing “{old[class_id].name}”: it has other boxes on disk."
                )
            else:
                self._editor.delete_class(found)
        survivors = [class_id for class_id in old.order if class_id in new.order]
        if new.order != survivors + sorted(set(new.order) - set(survivors)):
            known = (self._class_ids[i] for i in new.order if i in self._class_ids)
            order = dict.fromkeys([*known, *self._data.classes.order])
            self._editor.reorder_classes(list(order))

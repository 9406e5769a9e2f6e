"""Unsaved edits, described by content so that they can be made again on a fresh reading.

Crash recovery, conflicts with other people's edits and reloading all go this way.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boxview.document.document import Document
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints
from boxview.model.boxes import BoxState
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset

_ROUNDING_PIXELS = 0.51  # a saved box may have been rounded to whole pixels


@dataclass
class Pending:
    """Columns of boxes, each with its state on disk and its edited state."""

    images: list[str]  # each box's image, relative to the dataset's root
    before: BoxState
    after: BoxState
    classes_before: ClassTable
    classes_after: ClassTable
    attributes: list[dict[str, Any]]  # by the ids in before and after

    @property
    def count(self) -> int:
        return len(self.images) + len(self.classes_after.changes_since(self.classes_before))


@dataclass
class Replay:
    restored: int = 0
    skipped: list[str] = field(default_factory=list)  # a sentence on each edit that no longer fits


def image_keys(document: Document, images: Ints) -> list[str]:
    prefix, paths = os.path.join(document.source.layout.root, ""), document.data.images.paths
    return [paths[image].removeprefix(prefix) for image in images.tolist()]


def pending_edits(document: Document, rows: Ints | None = None) -> Pending:
    """Describe the unsaved edits, or some rows whether edited or not."""
    data, saved = document.data, document.storage.saved
    rows = document.storage.unsaved_rows() if rows is None else rows
    return Pending(
        image_keys(document, data.boxes.image[rows]),
        saved.boxes.state(rows),
        data.boxes.state(rows),
        saved.classes,
        data.classes,
        [dict(data.attributes[index]) for index in range(len(data.attributes))],
    )


def replay(
    document: Document, pending: Pending, text: str, overruled: Collection[str] = ()
) -> Replay:
    """Make the edits that still apply, as one undo step.

    An edit applies where the box is still as it was. The overruled images instead get exactly
    the boxes of pending, which must then describe all of their rows.
    """
    data, report = document.data, Replay()
    everything = np.arange(len(data.images))
    index_of = dict(zip(image_keys(document, everything), everything.tolist(), strict=True))
    groups: dict[str, list[int]] = {key: [] for key in overruled}
    for position, key in enumerate(pending.images):
        groups.setdefault(key, []).append(position)
    with document.editor.step(text):
        player = _Player(document, pending, report)
        for key, positions in groups.items():
            image = index_of.get(key)
            if image is None or image in data.images.locked:
                why = "the image is gone" if image is None else "its label file cannot be read"
                report.skipped += [player.sentence(position, why) for position in positions]
            elif key in overruled:
                player.overrule(image, positions)
            else:
                player.merge(image, positions)
        player.finish()
    return report


class _Player:
    def __init__(self, document: Document, pending: Pending, report: Replay) -> None:
        self.editor, self.pending, self.report = document.editor, pending, report
        self.data: Dataset = document.data
        self.attribute_ids = [self.data.attributes.intern(each) for each in pending.attributes]
        classes, before = self.data.classes, pending.classes_before
        at_number = {classes[index].number: index for index in classes.order}
        self.read_ids: dict[int, int] = {}  # pending's class ids, in this reading
        for class_id in before.order:
            found = at_number.get(before[class_id].number)
            if found is None or classes[found].name != before[class_id].name:
                found = classes.find(before[class_id].name)
            if found is not None:
                self.read_ids[class_id] = found
        self.class_ids = dict(self.read_ids)
        self.updates: dict[int, int] = {}  # position in pending, by row
        self.removals: list[int] = []
        self.additions: list[tuple[int, int]] = []  # image and position

    def sentence(self, position: int, why: str) -> str:
        pending = self.pending
        was, now = pending.before.alive[position], pending.after.alive[position]
        state, classes = (
            (pending.after, pending.classes_after)
            if now
            else (pending.before, pending.classes_before)
        )
        edges = ", ".join(f"{value:.0f}" for value in state.edges[position])
        verb = "changed" if was and now else "added" if now else "deleted"
        name = classes[int(state.label[position])].name
        image = os.path.basename(pending.images[position])
        return f"{image}: the {verb} “{name}” box at ({edges}): {why}."

    def merge(self, image: int, positions: list[int]) -> None:
        before, after = self.pending.before, self.pending.after
        free = self.data.boxes.rows_of(image).tolist()
        for position in positions:
            row = self._take(free, before, position) if before.alive[position] else None
            if row is not None and after.alive[position]:
                self.updates[row] = position
            elif row is not None:
                self.removals.append(row)
            elif (
                before.alive[position]
                and not after.alive[position]
                and not self._near(free, before.edges[position])
            ):
                continue  # someone else deleted it too
            elif (
                after.alive[position] and self._take(free, after, position, saved=False) is not None
            ):
                continue  # it reached the disk after all
            elif before.alive[position]:
                self.report.skipped.append(self.sentence(position, "the box has changed on disk"))
                continue
            else:
                self.additions.append((image, position))
            self.report.restored += 1

    def overrule(self, image: int, positions: list[int]) -> None:
        """Reuse the file's records where they overlap ours, so that polygons and ids survive."""
        before, after, boxes = self.pending.before, self.pending.after, self.data.boxes
        free, unmatched = boxes.rows_of(image).tolist(), []
        for position in (position for position in positions if after.alive[position]):
            row = self._take(free, before, position) if before.alive[position] else None
            if row is None:
                unmatched.append(position)
            else:
                self.updates[row] = position
        for position in unmatched:
            overlaps = geometry.iou(boxes.edges[free], before.edges[position])
            if before.alive[position] and overlaps.max(initial=0) > 0:
                self.updates[free.pop(int(overlaps.argmax()))] = position
            else:
                self.additions.append((image, position))
        self.removals += free
        own = np.array(positions, dtype=np.int64)
        self.report.restored += int(before.take(own).differs(after.take(own)).sum())

    def _near(self, rows: list[int], edges: Floats) -> bool:
        return bool((geometry.iou(self.data.boxes.edges[rows], edges) > 0.3).any())

    def _take(
        self, free: list[int], state: BoxState, position: int, saved: bool = True
    ) -> int | None:
        """Find the box among the free rows, and take it out of them."""
        boxes, label = self.data.boxes, int(state.label[position])
        wanted = self.read_ids.get(label)
        if wanted is None and not saved:
            wanted = self.data.classes.find(self.pending.classes_after[label].name)
        gaps = np.abs(boxes.edges[free] - state.edges[position]).max(axis=1, initial=0)
        gaps[boxes.label[free] != wanted] = np.inf
        return (
            free.pop(int(gaps.argmin())) if gaps.min(initial=np.inf) <= _ROUNDING_PIXELS else None
        )

    def finish(self) -> None:
        before, after, editor = self.pending.before, self.pending.after, self.editor
        self._rename_classes()
        labels = {
            label: self._class_id(label) for label in np.unique(after.label[after.alive]).tolist()
        }
        editor.remove(self.removals)
        rows = np.array(list(self.updates), dtype=np.int64)
        positions = np.array(list(self.updates.values()), dtype=np.int64)
        state, attribute_ids = self.data.boxes.state(rows), np.array(self.attribute_ids)
        # What neither side changed keeps the file's exact value.
        far = np.abs(state.edges - before.edges[positions]) > _ROUNDING_PIXELS
        moved = far | (before.edges[positions] != after.edges[positions])
        state.edges[moved] = after.edges[positions][moved]
        state.label[:] = [labels[label] for label in after.label[positions].tolist()]
        marked = before.attributes[positions] != after.attributes[positions]
        state.attributes[marked] = attribute_ids[after.attributes[positions][marked]]
        editor.restore("", rows, state)
        if self.additions:
            images, positions = np.array(self.additions).T
            new_labels = [labels[label] for label in after.label[positions].tolist()]
            editor.add(
                images,
                after.edges[positions],
                new_labels,
                attribute_ids[after.attributes[positions]],
            )
        self._remove_and_order_classes()

    def _class_id(self, class_id: int) -> int:
        if class_id not in self.class_ids:
            self.class_ids[class_id] = self.editor.class_named(
                self.pending.classes_after[class_id].name
            )
        return self.class_ids[class_id]

    def _rename_classes(self) -> None:
        old, new = self.pending.classes_before, self.pending.classes_after
        for class_id in new.order:
            if class_id in self.read_ids and new[class_id].name != old[class_id].name:
                found = self.read_ids[class_id]
                self.data.classes = self.data.classes.renamed(found, new[class_id].name)
        for class_id in sorted(set(new.order) - set(old.order)):
            name = new[class_id].name
            # A class that is about to be removed may still have the new one's name.
            leaving = {found for was, found in self.read_ids.items() if was not in new.order}
            if self.data.classes.find(name) in leaving:
                self.data.classes = self.data.classes.added(name)
                self.class_ids[class_id] = len(self.data.classes.entries) - 1
            self._class_id(class_id)
        self.report.restored += len(new.changes_since(old))

    def _remove_and_order_classes(self) -> None:
        old, new = self.pending.classes_before, self.pending.classes_after
        counts, kept = self.data.boxes_per_class(), {self.class_ids.get(i) for i in new.order}
        for class_id, found in self.read_ids.items():
            if class_id in new.order or found in kept or not self.data.classes[found].alive:
                continue
            if counts[found]:
                self.report.restored -= 1
                self.report.skipped.append(
                    f"The removal of the class “{old[class_id].name}”: it has other boxes on disk."
                )
            else:
                self.editor.delete_class(found)
        survivors = [class_id for class_id in old.order if class_id in new.order]
        if new.order != survivors + sorted(set(new.order) - set(survivors)):
            first = list(dict.fromkeys(self.class_ids[i] for i in new.order if i in self.class_ids))
            self.editor.reorder_classes(
                first + [i for i in self.data.classes.order if i not in first]
            )

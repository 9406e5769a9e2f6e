"""A dataset's contents, whatever format they came from."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from boxview.model.arrays import Bools, Ints
from boxview.model.attributes import AttributePool
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.forms import Form, FormPool
from boxview.model.images import ImageTable
from boxview.model.problem import Problem
from boxview.model.shapes import Kind
from boxview.model.skeleton import Skeleton
from boxview.model.table import Column, Pool, Values


class Dataset(Struct):
    images: ImageTable
    boxes: BoxTable
    classes: ClassTable
    attributes: AttributePool = field(default_factory=AttributePool)
    problems: list[Problem] = field(default_factory=list)  # what reading found
    forms: FormPool = field(default_factory=FormPool)
    skeletons: dict[int, Skeleton] = field(default_factory=dict)  # by class id, as the files state

    def snapshot(self) -> Dataset:
        """Return a copy that later edits leave alone, for use on another thread."""
        return replace(self, images=self.images.copy(), boxes=self.boxes.copy())

    def pool(self, column: Column) -> Pool:
        pool: Pool = attrgetter(column.pool)(self)
        return pool

    def label_of(self, row: int) -> str:
        return self.classes[int(self.boxes.label[row])].name

    def having(self, rows: Ints | slice, *flags: str) -> Bools:
        """Tell for each row whether it has any of some flags, such as iscrowd."""
        having = np.any([self.attributes.having(flag) for flag in flags], axis=0)
        result: Bools = having[self.boxes.attributes[rows]]
        return result

    def forms_of(self, rows: Sequence[int] | Ints, state: Values | None = None) -> list[Form]:
        """Return each row's shape and keypoints as they are now, or were in some state.

        Raises ConflictError if they have yet to be read from a file that has changed since.
        """
        boxes, rows = self.boxes, np.asarray(rows, dtype=np.int64)
        state = boxes.values(rows, ("edges", "form", "kind")) if state is None else state
        unread = rows[self.in_records(rows, state)].tolist()
        read = {}
        if unread and self.forms.read is not None:
            read = dict(zip(unread, self.forms.read(unread), strict=True))
        return [
            (self.forms[form_id] if form_id else read.get(row) or Form(edges)).at(edges)
            for row, form_id, edges in zip(
                rows.tolist(), state.form.tolist(), state.edges, strict=True
            )
        ]

    def skeleton_of(self, class_id: int, form: Form | None = None) -> Skeleton | None:
        """Return the skeleton of a form's keypoints, or else the one for a new pose of a class.

        None if the form has no keypoints, and the dataset has none to go by.
        """
        own = self.skeletons.get(class_id)
        known = [*filter(None, [own]), *self.skeletons.values()]
        if form is None or form.keypoints is None:
            form = None if own else self._example_pose(class_id)
        if form is None or form.keypoints is None:
            return next(iter(known), None)
        names, count = form.keypoint_names, len(form.keypoints)
        if len(names) == count:
            return next((each for each in known if each.names == names), None) or Skeleton.of(names)
        return next((each for each in known if len(each.names) == count), None) or Skeleton.of(
            count
        )

    def skeletons_of(self, rows: Ints) -> dict[int, Skeleton]:
        """Return, by class id, the skeleton of each class's first pose among some rows."""
        poses = rows[self.boxes.kind[rows] == Kind.POSE]
        labels, firsts = np.unique(self.boxes.label[poses], return_index=True)
        pairs = zip(labels.tolist(), self.forms_of(poses[firsts]), strict=True)
        return {label: own for label, form in pairs if (own := self.skeleton_of(label, form))}

    def _example_pose(self, class_id: int) -> Form | None:
        poses = np.flatnonzero(self.boxes.alive & (self.boxes.kind == Kind.POSE))
        own = poses[self.boxes.label[poses] == class_id]
        return next(iter(self.forms_of((own if len(own) else poses)[:1])), None)

    def in_records(self, rows: Ints, state: Values) -> Bools:
        """Tell which rows, in some state, have a shape or keypoints that only their file holds."""
        result: Bools = (state.form == 0) & (state.kind > 0) & (self.boxes.record[rows] >= 0)
        return result

    def read_forms(self, rows: Ints) -> list[int]:
        """Put the forms of rows' records into the pool, and return their ids."""
        if self.forms.read is None or not len(rows):
            return [0] * len(rows)
        return list(map(self.forms.add, self.forms.read(rows.tolist())))

    def boxes_per_image(self) -> Ints:
        return self._count(self.boxes.image, len(self.images))

    def still_to_label(self) -> Bools:
        """Tell which images have no boxes, and are not known to show no objects."""
        result: Bools = ~self.images.labelled & (self.boxes_per_image() == 0)
        return result

    def boxes_per_class(self) -> Ints:
        """Return a count for each class id."""
        return self._count(self.boxes.label, len(self.classes.entries))

    def _count(self, column: Ints, length: int) -> Ints:
        alive = self.boxes.alive
        return np.bincount(column if alive.all() else column[alive], minlength=length)

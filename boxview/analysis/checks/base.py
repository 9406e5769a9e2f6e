"""The kinds of problem, what a check is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from msgspec import Struct

from boxview.analysis.checks.overlaps import near_twins
from boxview.analysis.shape_overlap import shape_overlaps
from boxview.model import geometry
from boxview.model.arrays import NONE, Bools, Floats, Ints, stable_order
from boxview.model.dataset import Dataset
from boxview.model.errors import ConflictError
from boxview.model.images import ImageTable
from boxview.model.problem import Problem, Severity
from boxview.model.shape_faults import Fault, Measures, ShapeFaults

_TWIN_SHAPES = 0.85  # the IoU of two drawings of one outline
_AS_WRITTEN = Fault.STALE_AREA | Fault.MISCOUNTED | Fault.FEW_POINTS  # no form shows these

# In the order in which problems of one severity are listed.
KINDS = {
    "wrong-notation": "Rows in another notation",
    "bad-config": "Splits and settings",
    "misplaced-label": "Labels that trainers miss",
    "bad-file": "Files that trainers refuse",
    "bad-row": "Records that trainers refuse",
    "duplicate-id": "Repeated or zero ids",
    "unknown-class": "Unknown classes",
    "size-mismatch": "Wrong image sizes",
    "out-of-bounds": "Boxes that leave the image",
    "inverted-box": "Inverted boxes",
    "empty-box": "Empty boxes",
    "bad-polygon": "Faulty polygons",
    "keypoint-count": "Wrong counts of keypoints",
    "unreadable-image": "Unreadable images",
    "refused-image": "Images that trainers skip",
    "missing-image": "Missing images",
    "bad-prediction": "Unreadable predictions",
    "suspected-label": "Suspected label errors",
    "unlike-its-class": "Unlike their class",
    "unmatched-prediction": "Predictions that fit no image",
    "split-leak": "Pictures in two splits",
    "no-validation": "No validation split",
    "absent-class": "Classes that a split lacks",
    "no-split": "Images in no split",
    "similar-class-names": "Similar class names",
    "conflicting-box": "One box, two classes",
    "duplicate-box": "Duplicate boxes",
    "loose-box": "Boxes that do not fit their shapes",
    "shape-outside": "Shapes that leave the image",
    "stale-area": "Stale areas",
    "tiny-box": "Tiny boxes",
    "duplicate-image": "Duplicate images",
    "exif-rotation": "Rotated photos",
    "unlabelled-image": "Images without labels",
}


class Subject(Struct, frozen=True):
    """A dataset, with what its columns cannot tell."""

    data: Dataset
    normalized: bool = False  # the files give boxes relative to the image
    lists_classes: bool = True  # the files name classes, so a bare number is a fault
    faults: ShapeFaults | None = None  # of the rows as they were read, once they are measured
    read_edges: Floats | None = None  # of those rows
    whole: bool = True  # all of its splits are open


class Findings(Struct, frozen=True):
    """Problems of one kind as columns, by the images' ids."""

    images: Ints
    rows: Ints  # the box at fault, or NONE when the image is
    others: Ints  # the box that it clashes with, or NONE

    @classmethod
    def of_images(cls, images: Ints) -> Findings:
        nothing = np.full(len(images), NONE)
        return cls(images, nothing, nothing)

    def __len__(self) -> int:
        return len(self.images)

    def replaced(self, images: Bools, new: Findings) -> Findings:
        """Return the findings with new ones in the place of those of some images."""
        stale = images.take(self.images)
        if not len(new) and not stale.any():
            return self
        kept = ~stale
        places = self.images[kept].searchsorted(new.images)
        return Findings(
            np.insert(self.images[kept], places, new.images),
            np.insert(self.rows[kept], places, new.rows),
            np.insert(self.others[kept], places, new.others),
        )


class Batch:
    """The living boxes of some images, with what several checks need worked out once."""

    def __init__(self, subject: Subject, images: Ints, rows: Ints) -> None:
        self.subject, self.data = subject, subject.data
        self.images, self.rows = images, rows
        self.image: Ints = self.data.boxes.image[rows]
        self.edges: Floats = self.data.boxes.edges.take(rows, axis=0)
        self._masks: dict[Callable[[Batch], Bools], Bools] = {}

    def once(self, test: Callable[[Batch], Bools]) -> Bools:
        if test not in self._masks:
            self._masks[test] = test(self)
        return self._masks[test]

    @cached_property
    def extents(self) -> Floats:
        return geometry.extents(self.edges)

    @cached_property
    def twins(self) -> tuple[Ints, Ints]:
        """The rows of boxes that nearly coincide: the later of each pair, and the earlier."""
        first, second = (self.rows[each] for each in near_twins(self.image, self.edges))
        alike = np.ones(len(first), dtype=bool)
        shaped = np.flatnonzero(
            (self.data.boxes.kind[first] > 0) & (self.data.boxes.kind[second] > 0)
        )
        with suppress(ConflictError):
            alike[shaped] = shape_overlaps(self.data, first[shaped], second[shaped]) >= _TWIN_SHAPES
        return np.maximum(first, second)[alike], np.minimum(first, second)[alike]

    @cached_property
    def faults(self) -> ShapeFaults:
        """What was measured in the files, and afresh for the rows whose geometry was edited."""
        boxes, read, rows = self.data.boxes, self.subject.faults, self.rows
        faults = ShapeFaults.none(len(rows))
        if read is None or self.subject.read_edges is None:
            return faults
        known = np.flatnonzero(rows < len(read.bits))
        faults.bits[known] = read.bits[rows[known]]
        faults.keypoints[known] = read.keypoints[rows[known]]
        edited = np.ones(len(rows), dtype=bool)
        edited[known] = (self.subject.read_edges[rows[known]] != self.edges[known]).any(axis=1)
        chosen = np.flatnonzero((edited & (boxes.kind[rows] > 0)) | (boxes.form[rows] != 0))
        with suppress(ConflictError):
            forms, written = self.data.forms_of(rows[chosen]), faults.bits[chosen] & _AS_WRITTEN
            sizes = self.data.images.size[self.image[chosen]]
            faults.put(chosen, Measures.of(forms), self.edges[chosen], sizes)
            faults.bits[chosen] |= np.where([form.mended for form in forms], 0, written).astype(
                np.uint8
            )
        return faults

    def has(self, fault: Fault) -> Bools:
        result: Bools = self.faults.bits & int(fault) > 0
        return result

    def found(self, faulty: Bools) -> Findings:
        rows = self.rows[faulty]
        return self.found_pairs(rows, np.full(len(rows), NONE))

    def found_pairs(self, rows: Ints, others: Ints) -> Findings:
        images = self.data.boxes.image[rows]
        order = np.argsort(images, kind="stable")
        return Findings(images[order], rows[order], others[order])


class Check(Struct, frozen=True):
    """Looks at each image alone, so that after an edit only the edited images are looked at."""

    kind: str
    severity: Severity
    find: Callable[[Batch], Findings]
    describe: Callable[[Dataset, int, int, int], str]  # takes the image, row and other row


class ProblemGroup(Struct, frozen=True):
    """Makes each Problem on demand, as there may be a million. An edit outdates it."""

    kind: str
    severity: Severity
    findings: Findings  # a problem of no one image has NONE there
    _problem_at: Callable[[int], Problem]

    @property
    def title(self) -> str:
        return KINDS.get(self.kind, self.kind)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, position: int) -> Problem:
        return self._problem_at(position)

    def __iter__(self) -> Iterator[Problem]:
        return map(self._problem_at, range(len(self)))

    def as_shown(self, table: ImageTable) -> ProblemGroup:
        """Leave out the problems of absent images, and follow the order of the others."""
        found = self.findings
        kept = np.flatnonzero(np.append(table.alive, True)[found.images])
        if table.rearranged:
            kept = kept[stable_order(np.append(table.rank, NONE)[found.images[kept]])]
        found = Findings(found.images[kept], found.rows[kept], found.others[kept])
        return ProblemGroup(self.kind, self.severity, found, lambda at: self[int(kept[at])])


def checked_group(check: Check, findings: Findings, data: Dataset) -> ProblemGroup:
    def problem_at(position: int) -> Problem:
        columns = findings.images, findings.rows, findings.others
        image, row, other = (int(column[position]) for column in columns)
        return Problem(
            check.kind,
            check.severity,
            check.describe(data, image, row, other),
            image=data.images.name(image),
            image_index=image,
            rows=tuple(each for each in (row, other) if each != NONE),
        )

    return ProblemGroup(check.kind, check.severity, findings, problem_at)


def listed_groups(problems: Iterable[Problem]) -> list[ProblemGroup]:
    """Group problems that exist as objects already, keeping their order."""
    lists: dict[tuple[str, Severity], list[Problem]] = {}
    for problem in problems:
        lists.setdefault((problem.kind, problem.severity), []).append(problem)
    return [ProblemGroup(*key, _columns(each), each.__getitem__) for key, each in lists.items()]


def _columns(problems: Sequence[Problem]) -> Findings:
    return Findings(
        np.array([NONE if each.image_index is None else each.image_index for each in problems]),
        np.array([each.rows[0] if each.rows else NONE for each in problems]),
        np.array([each.rows[1] if len(each.rows) > 1 else NONE for each in problems]),
    )

"""All problems of a dataset, kept up to date through edits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from boxview.analysis.checks.base import (
    KINDS,
    Batch,
    ProblemGroup,
    Subject,
    checked_group,
    listed_groups,
)
from boxview.analysis.checks.boxes import BOX_CHECKS
from boxview.analysis.checks.class_names import similar_class_names
from boxview.analysis.checks.images import IMAGE_CHECKS, next_to_label
from boxview.analysis.checks.pixels import restated
from boxview.analysis.checks.shapes import SHAPE_CHECKS
from boxview.analysis.checks.splits import SPLIT_CHECKS, split_problems
from boxview.analysis.matching import rows_in
from boxview.analysis.query import Matches, Selection
from boxview.model.arrays import NONE, Bools, Ints
from boxview.model.classes import ClassTable
from boxview.model.problem import Problem, Severity

CHECKS = (*BOX_CHECKS, *SHAPE_CHECKS, *IMAGE_CHECKS, *SPLIT_CHECKS)
_RANKS = {kind: rank for rank, kind in enumerate(KINDS)}


class Problems:
    """What reading found, what the checks find, and what was found elsewhere and put here."""

    def __init__(self, subject: Subject) -> None:
        self.groups: list[ProblemGroup] = []  # errors first; none is empty
        self._subject, self._data = subject, subject.data
        self.sources: dict[str, Sequence[Problem]] = {}  # what was put
        self._put_groups: dict[str, Sequence[ProblemGroup]] = {}
        everything = Batch(subject, self._data.images.living(), self._data.boxes.living())
        self._findings = [check.find(everything) for check in CHECKS]
        self._next_to_label = next_to_label(self._data)
        self._check_classes()
        self._check_splits()
        self._list()
        self._regroup()

    def __len__(self) -> int:
        return sum(map(len, self.groups))

    def __iter__(self) -> Iterator[Problem]:
        return chain.from_iterable(self.groups)

    def count(self, severity: Severity) -> int:
        return sum(len(group) for group in self.groups if group.severity == severity)

    def update(self, images: Ints) -> None:
        """Check these images again, and whatever a change of the classes affects."""
        boxes, table = self._data.boxes, self._data.images
        touched = np.zeros(len(table), dtype=bool)
        touched[images] = True
        if table.order is not self._order:  # a split may have become unlabelled, or ceased to be
            touched |= ~table.labelled | np.array([not s for s in table.split_names])[table.split]
        if table.order is not self._order or self._data.problems is not self._read:
            self._list()
        before, self._next_to_label = self._next_to_label, next_to_label(self._data)
        touched[before + self._next_to_label] = True
        if self._data.classes is not self._classes:
            if changed := _naming_changed(self._classes, self._data.classes):
                touched[boxes.image[np.isin(boxes.label, changed)]] = True
            self._check_classes()
        batch = Batch(self._subject, np.flatnonzero(touched & table.alive), rows_in(boxes, touched))
        self._findings = [
            findings.replaced(touched, check.find(batch))
            for check, findings in zip(CHECKS, self._findings, strict=True)
        ]
        self._check_splits()
        self._regroup()

    def move_to(self, subject: Subject, edited: Ints) -> None:
        """Leave a snapshot for the dataset itself, given the images edited since it was taken."""
        self._subject, self._data = subject, subject.data
        self.update(edited)

    def put(self, source: str, problems: Sequence[Problem]) -> None:
        """Add problems found elsewhere, in the place of the last ones from that source."""
        self.sources[source] = problems
        self._list()
        self._regroup()

    def put_groups(self, source: str, groups: Sequence[ProblemGroup]) -> None:
        """Like put, for problems that are held as columns."""
        self._put_groups[source] = [group for group in groups if len(group)]
        self._regroup()

    def images_in(self, group: ProblemGroup) -> Bools:
        """Tell for each image whether it, or a box of it, has one of a group's problems."""
        return _mask(len(self._data.images), [group.findings.images])

    def matching(self, group: ProblemGroup, matches: Matches) -> Ints:
        """Return the positions of the problems that a filter keeps.

        Those of no one image always stay, since they may concern any.
        """
        found = group.findings
        boxes = np.append(matches.boxes, False)
        by_box = boxes[found.rows] | boxes[found.others]
        by_image = np.append(matches.images, True)[found.images]
        return np.flatnonzero(np.where(found.rows == NONE, by_image, by_box))

    def select(self, kind: str | None = None, severity: Severity | None = None) -> Selection:
        """Return the boxes that have such a problem, and the images that have one as a whole."""
        found = [
            group.findings
            for group in self.groups
            if kind in (None, group.kind) and severity in (None, group.severity)
        ]
        return Selection(
            _mask(len(self._data.images), (each.images[each.rows == NONE] for each in found)),
            _mask(len(self._data.boxes), (c for each in found for c in (each.rows, each.others))),
        )

    def _list(self) -> None:
        """Take the problems that exist as objects afresh, as after a reload or a new split."""
        self._read, self._order = self._data.problems, self._data.images.order
        put = restated(chain(*self.sources.values()), self._data.images)
        self._listed = listed_groups(chain(self._read, put))

    def _check_classes(self) -> None:
        self._classes = self._data.classes
        self._of_classes = listed_groups(similar_class_names(self._classes))

    def _check_splits(self) -> None:
        self._of_splits = listed_groups(split_problems(self._data) if self._subject.whole else [])

    def _regroup(self) -> None:
        checked = [
            checked_group(check, findings, self._data)
            for check, findings in zip(CHECKS, self._findings, strict=True)
            if len(findings)
        ]
        groups = [*self._listed, *self._of_classes, *self._of_splits, *checked]
        table = self._data.images
        if table.rearranged or table.count < len(table):
            groups = [shown for group in groups if len(shown := group.as_shown(table))]
        groups += chain(*self._put_groups.values())  # rankings, which keep their own order
        self.groups = sorted(
            groups,
            key=lambda group: (group.severity != "error", _RANKS.get(group.kind, len(_RANKS))),
        )


def _mask(count: int, columns: Iterable[Ints]) -> Bools:
    mask = np.zeros(count + 1, dtype=bool)  # NONE lands on the spare last place
    for column in columns:
        mask[column] = True
    return mask[:-1]


def _naming_changed(old: ClassTable, new: ClassTable) -> list[int]:
    pairs = zip(old.entries, new.entries, strict=False)
    return [index for index, (before, after) in enumerate(pairs) if before.named != after.named]

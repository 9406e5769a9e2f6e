"""Precision against recall, the best confidence threshold, and the confusion of classes."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from boxview.analysis.matching import Matching, Verdict, rows_in
from boxview.model.arrays import NONE, Bools, Floats, Ints, positions_of


class Point(Struct, frozen=True):
    threshold: float
    precision: float
    recall: float
    f1: float


class Curve(Struct, frozen=True):
    """What keeping the predictions down to each score gives. Scores fall, and none repeats."""

    labels: int
    score: Floats
    kept: Ints
    found: Ints

    @classmethod
    def of(cls, score: Floats, true: Bools, labels: int) -> Curve:
        """Take predictions sorted by falling score."""
        last = np.flatnonzero(np.diff(score, append=-np.inf))
        return cls(labels, score[last], last + 1, np.cumsum(true.astype(np.int64))[last])

    @property
    def precision(self) -> Floats:
        return self.found / self.kept

    @property
    def recall(self) -> Floats:
        return self.found / max(self.labels, 1)

    @property
    def f1(self) -> Floats:
        return 2 * self.found / (self.kept + self.labels)

    def at(self, threshold: float) -> Point:
        place = int(np.count_nonzero(self.score >= threshold)) - 1
        if place < 0:
            return Point(threshold, 0, 0, 0)
        kept, found = int(self.kept[place]), int(self.found[place])
        f1 = 2 * found / (kept + self.labels)
        return Point(threshold, found / kept, found / max(self.labels, 1), f1)

    def best(self) -> Point | None:
        """Return the point with the highest F1; None if nothing was found."""
        return self.at(float(self.score[self.f1.argmax()])) if self.found.any() else None


def curves(matching: Matching, images: Bools) -> tuple[Curve, dict[int, Curve]]:
    """Return the curve of all classes that have labels together, and that of each."""
    labels, predicted = matching.data.boxes, matching.predicted
    rows, own = rows_in(labels, images), rows_in(predicted, images)
    rows = rows[matching.label_verdicts(0, rows) != Verdict.UNJUDGED]
    class_ids, totals = np.unique(labels.label[rows], return_counts=True)
    own = own[
        (matching.verdicts[own] != Verdict.UNJUDGED) & np.isin(predicted.label[own], class_ids)
    ]
    own = own[np.argsort(-predicted.score[own])]
    score, true = predicted.score[own], matching.verdicts[own] == Verdict.TRUE
    places = positions_of(predicted.label[own], class_ids)
    return Curve.of(score, true, len(rows)), {
        class_id: Curve.of(score[each], true[each], total)
        for class_id, total, each in zip(class_ids.tolist(), totals.tolist(), places, strict=True)
    }


class Confusion(Struct, frozen=True):
    """Each label with the prediction on it, and the predictions on no label. NONE is nothing."""

    rows: Ints
    predictions: Ints
    labelled: Ints  # class ids
    predicted: Ints

    def counts(self) -> dict[tuple[int, int], int]:
        """Return how often each labelled class was taken for each predicted one."""
        span = int(self.predicted.max(initial=0)) + 2
        cells, counts = np.unique(
            (self.labelled + 1) * span + self.predicted + 1, return_counts=True
        )
        return {
            (cell // span - 1, cell % span - 1): count
            for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
        }


def confusion(matching: Matching, images: Bools, threshold: float) -> Confusion:
    """Pair what is right first; then what is left, whatever its class, by overlap."""
    labels, predicted = matching.data.boxes, matching.predicted
    rows, own = rows_in(labels, images), rows_in(predicted, images)
    own = own[predicted.score[own] >= threshold]
    true, false = (own[matching.verdicts[own] == v] for v in (Verdict.TRUE, Verdict.FALSE))
    missed = rows[matching.label_verdicts(threshold, rows) == Verdict.FALSE]
    mixed = matching.pairs(false, missed, same_class=False)
    mixed = mixed[np.argsort(-mixed.overlap, kind="stable")].one_to_one()
    false, missed = false[~np.isin(false, mixed.first)], missed[~np.isin(missed, mixed.second)]
    rows = np.concatenate(
        [matching.label_of[true], mixed.second, missed, np.full(len(false), NONE)]
    )
    own = np.concatenate([true, mixed.first, np.full(len(missed), NONE), false])
    return Confusion(
        rows, own, np.append(labels.label, NONE)[rows], np.append(predicted.label, NONE)[own]
    )

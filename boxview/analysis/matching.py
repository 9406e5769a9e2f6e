"""Pairing predictions with labels, for a whole dataset at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum

import numpy as np
from msgspec import Struct

from boxview.analysis.shape_overlap import corners_iou, corners_of
from boxview.model import geometry
from boxview.model.arrays import NONE, Bools, Floats, Ints, positions_of, unique
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError
from boxview.model.shapes import Kind

_PAIRS_PER_STEP = 200_000
_CROWDED = 100  # boxes on each side, from which a spatial index beats trying all pairs
_MOST_PAIRS = 4_000_000  # that overlap within one image
_FEW_IMAGES = 200  # up to here, looking up each image's rows beats a pass over all rows
_SLACK = 1e-9  # so that an overlap of exactly the threshold survives rounding


class Verdict(IntEnum):
    UNJUDGED = 0  # left out of the count, as on a crowd or a difficult object
    TRUE = 1
    FALSE = 2  # for a label: missed


class Pairs(Struct, frozen=True):
    """Rows of two tables that overlap."""

    first: Ints
    second: Ints
    overlap: Floats

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: Ints | Bools) -> Pairs:
        return Pairs(self.first[chosen], self.second[chosen], self.overlap[chosen])

    @classmethod
    def joined(cls, parts: Sequence[Pairs]) -> Pairs:
        columns = zip(*((each.first, each.second, each.overlap) for each in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def reaching(self, least: float) -> Pairs:
        return self[(self.overlap >= least - _SLACK) & (self.overlap > 0)]

    def best_of_first(self) -> Pairs:
        """Keep each first row's largest overlap; of equal ones, the earliest."""
        order = np.lexsort((self.second, -self.overlap, self.first))
        return self[order[leading(self.first[order])]]

    def one_to_one(self) -> Pairs:
        """Go through the pairs in their order, and keep those whose rows are both still free.

        A pair that comes first for both its rows is certain to be kept, so each round takes all
        such pairs at once. A heap of boxes yields one pair a round, and is left to a plain loop.
        """
        left, kept = np.arange(len(self)), [np.arange(0)]
        before = np.inf
        while 0 < len(left) < 0.8 * before:
            before = len(left)
            first, second = self.first[left], self.second[left]
            won = leading(first) & leading(second)
            kept.append(left[won])
            left = left[~np.isin(first, first[won]) & ~np.isin(second, second[won])]
        partner: dict[int, int] = {}
        taken: dict[int, int] = {}
        for pair, a, b in zip(
            left.data, self.first[left].data, self.second[left].data, strict=True
        ):
            if a not in partner and b not in taken:
                partner[a] = taken[b] = pair
        return self[np.concatenate([*kept, np.fromiter(partner.values(), np.int64)])]


def leading(values: Ints) -> Bools:
    """Mark the first occurrence of each value."""
    mask = np.zeros(len(values), dtype=bool)
    mask[np.unique(values, return_index=True)[1]] = True
    return mask


def groups_of(boxes: BoxTable, rows: Ints, *, by_class: bool) -> Ints:
    """Return a key for each row's image, or for its image and class."""
    images = boxes.image[rows].astype(np.int64)
    return (images << 32) + boxes.label[rows] if by_class else images


def ranks(groups: Ints, score: Floats) -> Ints:
    """Return each score's place in its group, from 0 for the highest."""
    order, places = np.lexsort((-score, groups)), np.empty(len(groups), dtype=np.int64)
    places[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return places


def share_inside(a: Floats, b: Floats) -> Floats:
    """Return how much of a lies in b."""
    result: Floats = geometry.intersections(a, b) / np.maximum(geometry.areas(a), _SLACK)
    return result


def overlapping(
    a: BoxTable,
    a_rows: Ints,
    b: BoxTable,
    b_rows: Ints,
    least: float,
    *,
    same_class: bool = False,
    measure: Callable[[Floats, Floats], Floats] = geometry.iou,
) -> Pairs:
    """Return the pairs within an image that overlap by least or more."""

    def measured(first: Ints, second: Ints) -> Pairs:
        overlap = measure(a.edges.take(first, 0), b.edges.take(second, 0))
        return Pairs(first, second, overlap).reaching(least)

    if not len(b_rows):
        a_rows = a_rows[:0]
    a_keys, b_keys = (groups_of(*side, by_class=same_class) for side in ((a, a_rows), (b, b_rows)))
    order = np.argsort(b_keys, kind="stable")
    b_rows, b_keys = b_rows[order], b_keys[order]
    starts = b_keys.searchsorted(a_keys)
    counts = b_keys.searchsorted(a_keys, side="right") - starts
    parts = []
    busy = np.flatnonzero(counts > _CROWDED)
    for positions in positions_of(starts[busy], unique(starts[busy])):
        if len(group := busy[positions]) > _CROWDED:
            others, found = b_rows[starts[group[0]] :][: counts[group[0]]], 0
            for first, second in _touching(a.edges[a_rows[group]], b.edges[others], least):
                parts.append(measured(a_rows[group[first]], others[second]))
                if (found := found + len(parts[-1])) > _MOST_PAIRS:
                    raise BoxviewError(
                        f"More than {_MOST_PAIRS:,} pairs of boxes overlap in one image, which has "
                        f"{len(group):,} predictions. Keep only the surest, or apply NMS."
                    )
            counts[group] = 0
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_PER_STEP)) + 1
    for step in np.split(np.arange(len(a_rows)), cuts):
        count = counts[step]
        first = a_rows[step].repeat(count)
        places = (starts[step] - np.cumsum(count) + count).repeat(count) + np.arange(len(first))
        parts.append(measured(first, b_rows[places]))
    return Pairs.joined(parts)


def overlapping_as_turned(
    a: Dataset, a_rows: Ints, b: Dataset, b_rows: Ints, least: float, *, same_class: bool = False
) -> Pairs:
    """Like overlapping, but two oriented boxes are compared as they lie."""
    a_turned = a.boxes.kind[a_rows] == Kind.ORIENTED
    b_turned = b.boxes.kind[b_rows] == Kind.ORIENTED
    if not (a_turned.any() and b_turned.any()):
        return overlapping(a.boxes, a_rows, b.boxes, b_rows, least, same_class=same_class)
    # Rectangles that overlap by least have upright boxes that overlap by at least this much.
    pairs = overlapping(a.boxes, a_rows, b.boxes, b_rows, least**2 / 8, same_class=same_class)
    both = np.isin(pairs.first, a_rows[a_turned]) & np.isin(pairs.second, b_rows[b_turned])
    if both.any():
        corners = corners_of(a, pairs.first[both]), corners_of(b, pairs.second[both])
        pairs.overlap[both] = corners_iou(*corners)
    return pairs.reaching(least)


def overlaps_of(a: Dataset, row: int, b: Dataset, b_rows: Ints) -> Floats:
    """Return how much one row overlaps each of some others."""
    pairs, overlap = overlapping_as_turned(a, np.array([row]), b, b_rows, 0), np.zeros(len(b.boxes))
    overlap[pairs.second] = pairs.overlap
    return overlap[b_rows]


def _touching(a: Floats, b: Floats, least: float) -> Iterator[Ints]:
    """Yield the positions of the pairs in which b could cover this share of a, some at a time."""
    import shapely

    # To cover a share of a box, another must reach that far in from each of its sides.
    cores = a + np.tile(geometry.extents(a), 2) * [1, 1, -1, -1] * 0.999 * min(least, 0.5)
    tree, step = shapely.STRtree(shapely.box(*b.T)), 10 * _PAIRS_PER_STEP // len(b) + 1
    for start in range(0, len(a), step):
        yield tree.query(shapely.box(*cores[start : start + step].T)) + np.array([[start], [0]])


def by_confidence(pairs: Pairs, predicted: BoxTable) -> Pairs:
    """Let each prediction, the surest first, take the free label that it overlaps most."""
    # Most pairs have no rival, and sorting is what takes the time.
    sole = (np.bincount(pairs.first)[pairs.first] == 1) & (
        np.bincount(pairs.second)[pairs.second] == 1
    )
    rest = pairs[~sole]
    order = np.lexsort((-rest.second, -rest.overlap, rest.first, -predicted.score[rest.first]))
    return Pairs.joined([pairs[sole], rest[order].one_to_one()])


def outranked(pairs: Pairs, predicted: BoxTable) -> Pairs:
    """Of pairs of predictions, keep those whose second is surer, or as sure and earlier."""
    mine, theirs = predicted.score[pairs.first], predicted.score[pairs.second]
    return pairs[(theirs > mine) | ((theirs == mine) & (pairs.second < pairs.first))]


def rows_in(boxes: BoxTable, images: Bools) -> Ints:
    """Return the living rows of some images."""
    if np.count_nonzero(images) > _FEW_IMAGES:
        return np.flatnonzero(boxes.alive & images.take(boxes.image))
    chosen = np.flatnonzero(images)
    return np.concatenate([chosen[:0], *map(boxes.rows_of, chosen.tolist())])


class Matching:
    """Which prediction found which label of its class.

    Surer predictions choose first, so one matching holds for every confidence threshold.
    Crowds and difficult objects need not be found, and finding them is no mistake.
    In images that are not judged, predictions may be true, but nothing is false or missed.
    """

    def __init__(self, data: Dataset, seen: Dataset, judged: Bools, iou: float) -> None:
        self.data, self.seen, self.judged, self.iou = data, seen, judged, iou
        self.verdicts = np.zeros(len(seen.boxes), dtype=np.uint8)  # by prediction
        self.label_of = np.full(len(seen.boxes), NONE)  # by prediction
        self._found_at = np.empty(0)  # by label: the finder's score, -inf for none, NaN if unjudged
        self.update(np.ones_like(judged))

    @property
    def predicted(self) -> BoxTable:
        return self.seen.boxes

    def pairs(self, own: Ints, rows: Ints, *, same_class: bool = True) -> Pairs:
        """Return the predictions and labels that overlap enough."""
        return overlapping_as_turned(
            self.seen, own, self.data, rows, self.iou, same_class=same_class
        )

    def update(self, images: Bools) -> None:
        """Match some images afresh."""
        labels, predicted = self.data.boxes, self.predicted
        rows, own = rows_in(labels, images), rows_in(predicted, images)
        crowd = self.data.having(rows, "iscrowd")
        optional = self.data.having(rows, "iscrowd", "difficult")
        self._found_at = np.pad(
            self._found_at, (0, len(labels) - len(self._found_at)), constant_values=np.nan
        )
        self._found_at[rows] = np.where(
            optional | ~self.judged[labels.image[rows]], np.nan, -np.inf
        )
        self.verdicts[own] = Verdict.FALSE * self.judged[predicted.image[own]]
        self.label_of[own] = NONE
        inside = overlapping(
            predicted, own, labels, rows[crowd], self.iou, same_class=True, measure=share_inside
        )
        for excused in (inside, self.pairs(own, rows[optional & ~crowd])):
            near = excused.best_of_first()
            self.verdicts[near.first] = Verdict.UNJUDGED
            self.label_of[near.first] = near.second
        pairs = by_confidence(self.pairs(own, rows[~optional]), predicted)
        self.verdicts[pairs.first], self.label_of[pairs.first] = Verdict.TRUE, pairs.second
        self._found_at[pairs.second] = predicted.score[pairs.first]

    def count_missed(self, threshold: float) -> int:
        return int(np.count_nonzero((self._found_at < threshold) & self.data.boxes.alive))

    def label_verdicts(self, threshold: float, rows: Ints | slice = slice(None)) -> Ints:
        """Tell which labels are found or missed by the predictions of at least this score."""
        found_at = self._found_at[rows]
        verdicts = np.where(found_at >= threshold, Verdict.TRUE, Verdict.FALSE)
        return np.where(np.isnan(found_at) | ~self.data.boxes.alive[rows], 0, verdicts)

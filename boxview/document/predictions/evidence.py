"""Choosing among readings of a file by how well each agrees with the labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from boxview.analysis.matching import Pairs, overlapping
from boxview.model.arrays import Floats, Ints
from boxview.model.boxes import BoxTable

_WITNESSES = 3000
_FEWEST_HITS = 3


def witnesses(score: Floats) -> Ints:
    """Return the rows of the surest predictions, which are enough to judge a reading by."""
    if len(score) <= _WITNESSES:
        return np.arange(len(score))
    thinned = np.arange(0, len(score), max(len(score) // (20 * _WITNESSES), 1))
    return np.sort(thinned[np.argsort(-score[thinned], kind="stable")[:_WITNESSES]])


def on_labels(labels: BoxTable, image: Ints, edges: Floats) -> Pairs:
    """Pair positions in the arrays with the labels that they lie on. Images may be -1."""
    placed = np.flatnonzero(image >= 0)
    table = BoxTable(image[placed], edges[placed], 0, record=placed)
    rows = np.flatnonzero(labels.alive & np.isin(labels.image, table.image))
    pairs = overlapping(table, table.living(), labels, rows, 0.5)
    return Pairs(table.record[pairs.first], pairs.second, pairs.overlap)


def choose(placed: Sequence[int], hits: Sequence[int], *, firm: bool = True) -> int:
    """Return the index of the reading to take, given how much each places and gets right.

    The first is the usual one. If it is firm and leaves nothing more out than another, only plain
    evidence overturns it: a model that is merely bad must get its bad score.
    """
    best = max(range(len(hits)), key=lambda index: (hits[index], placed[index]))
    plainly = hits[best] >= max(_FEWEST_HITS, 4 * hits[0])
    fuller = placed[best] > placed[0] and (hits[best] > hits[0] or not hits[0])
    return best if plainly or fuller or (not firm and placed[best] >= placed[0]) else 0

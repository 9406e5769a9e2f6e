"""Comparing oriented boxes, of which the upright box around them says little."""

from __future__ import annotations

from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from boxview.model.arrays import Floats, Ints
from boxview.model.dataset import Dataset
from boxview.model.errors import ConflictError
from boxview.model.forms import FormPool
from boxview.model.shapes import Kind

_FORMS_AT_ONCE = 1000
# Decoding is slow, so each row's corners are kept, behind the form id and edges that they are of.
_DECODED: WeakKeyDictionary[FormPool, Floats] = WeakKeyDictionary()


def corners_of(data: Dataset, rows: Ints) -> Floats:
    """Return the four corners of each of some oriented boxes."""
    boxes, known = data.boxes, _DECODED.get(data.forms, np.empty((0, 13)))
    if len(known) < len(boxes):
        more = np.full((len(boxes) - len(known), 13), np.nan)
        known = _DECODED[data.forms] = np.vstack([known, more])
    rows, places = np.unique(rows, return_inverse=True)
    state, found = np.column_stack([boxes.form[rows], boxes.edges[rows]]), known[rows]
    stale = np.flatnonzero((found[:, :5] != state).any(axis=1))
    found[stale] = state[stale][:, [0, 1, 2, 3, 4, 1, 2, 3, 2, 3, 4, 1, 4]]
    with suppress(ConflictError):  # a file has changed; until it is reloaded, its boxes must do
        for some in (stale[i : i + _FORMS_AT_ONCE] for i in range(0, len(stale), _FORMS_AT_ONCE)):
            found[some, 5:] = [form.outlines()[0].ravel() for form in data.forms_of(rows[some])]
            known[rows[some]] = found[some]
    return found[places, 5:].reshape(-1, 4, 2)


def corners_iou(a: Floats, b: Floats) -> Floats:
    import shapely

    first, second = (shapely.convex_hull(shapely.linestrings(each)) for each in (a, b))
    shared = shapely.area(shapely.intersection(first, second))
    union = shapely.area(first) + shapely.area(second) - shared
    result: Floats = shared / np.where(union > 0, union, 1)
    return result


def comparable_edges(a: Dataset, a_rows: Ints, b: Dataset, b_rows: Ints) -> tuple[Floats, Floats]:
    """Return edges for pairs of rows that are equal where both fit one object."""
    first, second = a.boxes.edges[a_rows], b.boxes.edges[b_rows]
    a_turned, b_turned = (
        (a.boxes.kind[a_rows] == Kind.ORIENTED),
        b.boxes.kind[b_rows] == Kind.ORIENTED,
    )
    if (only := a_turned & ~b_turned).any():
        first[only] = _nearest_upright(corners_of(a, a_rows[only]), second[only])
    if (only := b_turned & ~a_turned).any():
        second[only] = _nearest_upright(corners_of(b, b_rows[only]), first[only])
    if (both := a_turned & b_turned).any():
        ours, theirs = (
            corners_of(*side) @ [1, 1j] for side in ((a, a_rows[both]), (b, b_rows[both]))
        )
        turn = np.exp(-1j * np.angle(ours[:, 1:2] - ours[:, :1]))  # onto the first's own axes
        first[both], second[both] = _bounds(ours * turn), _bounds(theirs * turn)
    return first, second


def _nearest_upright(corners: Floats, edges: Floats) -> Floats:
    """Return the box nearest to some edges that an object within the corners could have.

    The object touches all four sides, so it ends between the outermost corner and the next.
    """
    places = np.sort(corners, axis=1)
    least, most = (places[:, each].reshape(-1, 4) for each in ([0, 2], [1, 3]))
    result: Floats = edges.clip(least, most)
    return result


def _bounds(points: Floats) -> Floats:
    """Take points as complex numbers."""
    x, y = points.real, points.imag
    return np.column_stack([x.min(axis=1), y.min(axis=1), x.max(axis=1), y.max(axis=1)])

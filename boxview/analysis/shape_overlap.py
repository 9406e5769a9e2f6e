"""How much shapes overlap, of which the upright boxes around them say little."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from boxview.model import geometry
from boxview.model.arrays import Floats, Ints, unique
from boxview.model.dataset import Dataset
from boxview.model.errors import ConflictError
from boxview.model.forms import Form, FormPool
from boxview.model.shapes import Kind, Mask

_FORMS_AT_ONCE = 1000
# Decoding is slow, so each row's corners are kept, behind the form id and edges that they are of.
_DECODED: WeakKeyDictionary[FormPool, Floats] = WeakKeyDictionary()


def form_iou(one: Form, other: Form, *, crowd: bool = False) -> float:
    """Return intersection over union; for a crowd, over the first alone.

    Unless both have a shape with an area, go by their boxes.
    """
    if one.shape is None or other.shape is None or not one.area or not other.area:
        return float(geometry.iou(one.edges, other.edges))
    if isinstance(one.shape, Mask) and isinstance(other.shape, Mask):
        left, top, right, bottom = one.shape.edges.astype(np.int64)
        theirs = other.shape.sample(np.arange(left, right), np.arange(top, bottom))
        shared = np.count_nonzero(one.shape.window & theirs)
        own, others = one.area, other.area
    else:
        first, second = region(one), region(other)
        shared, own, others = first.intersection(second).area, first.area, second.area
    return float(shared and shared / (own if crowd else own + others - shared))


def shape_overlaps(data: Dataset, rows: Ints, others: Ints) -> Floats:
    """Return the IoU of each pair of rows, by their shapes."""
    each = unique(rows, others)
    forms = dict(zip(each.tolist(), data.forms_of(each), strict=True))
    pairs = zip(rows.tolist(), others.tolist(), strict=True)
    return np.array([form_iou(forms[row], forms[other]) for row, other in pairs])


def region(form: Form) -> Any:
    """Return what a form covers, as a valid geometry of shapely's."""
    import shapely

    pieces = [shapely.polygons(each) for each in form.outlines() if len(each) > 2]
    return shapely.union_all(shapely.make_valid(pieces))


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
    a_turned = a.boxes.kind[a_rows] == Kind.ORIENTED
    b_turned = b.boxes.kind[b_rows] == Kind.ORIENTED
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

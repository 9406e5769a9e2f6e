"""Finding boxes that nearly coincide, without comparing all pairs of an image."""

from __future__ import annotations

from itertools import product

import numpy as np

from boxview.model import geometry
from boxview.model.arrays import Floats, Ints

TWIN_IOU = 0.95

_SLANT = 0.618  # sweeping along a slanted line spreads out both rows and columns of boxes
_IMAGE_SPAN = 1 << 20  # each image's stretch of that line
_MOST_TWINS = 16  # per box; a heap of equal boxes would otherwise cost its square
_MOST_STEPS = 32  # neighbours that a box is compared with in one sweep
_DRIFT = 1 / TWIN_IOU - 1 + 1e-6  # a twin's corner and size differ by at most this share of a side
_SHIFTS = 3

_Pairs = list[tuple[Ints, Ints]]


def near_twins(image: Ints, edges: Floats) -> tuple[Ints, Ints]:
    """Return the positions of pairs of boxes in one image whose IoU is TWIN_IOU or more.

    Where dozens of boxes all but coincide, only some of their pairs are given, and maybe twice.
    """
    along = np.clip(edges[:, 0] + _SLANT * edges[:, 1], -_IMAGE_SPAN / 4, _IMAGE_SPAN / 4)
    along += image.astype(np.float64) * _IMAGE_SPAN
    order = np.argsort(along, kind="stable")
    sides = (edges[:, 2] - edges[:, 0]) + _SLANT * (edges[:, 3] - edges[:, 1])
    reach = np.minimum(sides[order] * _DRIFT + 0.01, _IMAGE_SPAN / 3)
    pairs, unfinished = _sweep(edges, order, along[order], reach)
    if len(unfinished):
        crowded = np.isin(image, image[unfinished]) & (geometry.areas(edges) > 0)
        pairs += _by_cells(image, edges, np.flatnonzero(crowded))
    firsts, seconds = zip((order[:0], order[:0]), *pairs, strict=True)
    return np.concatenate(firsts), np.concatenate(seconds)


def _sweep(edges: Floats, order: Ints, along: Floats, reach: Floats | int) -> tuple[_Pairs, Ints]:
    """Compare each box with those within reach after it. Also return those with too many."""
    limit, along = along + reach, np.append(along, np.inf)
    active, matched = np.arange(len(order)), np.zeros(len(order), dtype=np.uint8)
    pairs = []
    for distance in range(1, _MOST_STEPS + 1):
        if not len(active := active[along[active + distance] <= limit[active]]):
            break
        first, second = order[active], order[active + distance]
        twins = geometry.iou(edges.take(first, 0), edges.take(second, 0)) >= TWIN_IOU - 1e-9
        pairs.append((first[twins], second[twins]))
        matched[active[twins]] += 1
        active = active[matched[active] < _MOST_TWINS]
    return pairs, order[active]


def _by_cells(image: Ints, edges: Floats, rows: Ints) -> _Pairs:
    """Sort crowded images' boxes into cells by size and place, and compare within each.

    A cell is three drifts wide. A pair can straddle a border in only one of three shifted grids
    for each axis, so the third holds it whole; likewise for the two sides.
    """
    rows = rows[np.lexsort(edges[rows].T)]  # so that exact repeats are neighbours
    corners, scales = edges[rows, :2], np.log(geometry.extents(edges[rows]))
    width, pairs = _SHIFTS * _DRIFT, []
    for by_size, by_place in product(np.arange(_SHIFTS) / _SHIFTS, repeat=2):
        sizes = np.floor(scales / width + by_size)
        longest = np.exp((sizes + 1 - by_size) * width)
        places = np.floor(corners / (width * longest) + by_place)
        cells = np.column_stack((image[rows], sizes, places))
        order = np.lexsort(cells.T)
        borders = np.diff(cells[order], axis=0, prepend=np.nan) != 0
        pairs += _sweep(edges, rows[order], borders.any(axis=1).cumsum(dtype=float), 0)[0]
    return pairs

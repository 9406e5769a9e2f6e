"""Finding boxes that nearly coincide, without comparing all pairs of an image."""

from __future__ import annotations

import numpy as np

from boxview.model import geometry
from boxview.model.arrays import Floats, Ints

TWIN_IOU = 0.95

_SLANT = 0.618  # sweeping along a slanted line spreads out both rows and columns of boxes
_IMAGE_SPAN = 1 << 20  # each image's stretch of that line
_MOST_TWINS = 16  # per box; a heap of equal boxes would otherwise cost its square


def near_twins(image: Ints, edges: Floats) -> tuple[Ints, Ints]:
    """Return the positions of pairs of boxes in one image whose IoU is TWIN_IOU or more."""
    along = np.clip(edges[:, 0] + _SLANT * edges[:, 1], -_IMAGE_SPAN / 4, _IMAGE_SPAN / 4)
    along += image.astype(np.float64) * _IMAGE_SPAN
    order = np.argsort(along, kind="stable")
    along = np.append(along[order], np.inf)
    # A twin's corner is at most this share of each side away.
    sides = (edges[:, 2] - edges[:, 0]) + _SLANT * (edges[:, 3] - edges[:, 1])
    reach = along[:-1] + np.minimum(sides[order] * (1 / TWIN_IOU - 1) + 0.01, _IMAGE_SPAN / 3)
    active, matched = np.arange(len(order)), np.zeros(len(order), dtype=np.uint8)
    firsts, seconds = [order[:0]], [order[:0]]
    distance = 1
    while len(active := active[along[active + distance] <= reach[active]]):
        first, second = order[active], order[active + distance]
        twins = geometry.iou(edges.take(first, 0), edges.take(second, 0)) >= TWIN_IOU - 1e-9
        firsts.append(first[twins])
        seconds.append(second[twins])
        matched[active[twins]] += 1
        active = active[matched[active] < _MOST_TWINS]
        distance += 1
    return np.concatenate(firsts), np.concatenate(seconds)

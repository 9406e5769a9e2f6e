"""The numbers that filters compare and statistics count, so that the two always agree."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from boxview.model.arrays import Floats, Ints
from boxview.model.boxes import BoxTable
from boxview.model.images import ImageTable

BoxMeasure = Callable[[BoxTable, ImageTable], Floats]

_BLOCK = 1 << 14  # rows; temporaries of this size stay in the processor's cache


def _measure(formula: Callable[[Floats, Ints, Ints], Floats], decimals: int) -> BoxMeasure:
    """Values are rounded, since a 32 px box comes out of a normalized file as 31.9997."""

    def measure(boxes: BoxTable, images: ImageTable) -> Floats:
        values = np.empty(len(boxes))
        with np.errstate(divide="ignore", invalid="ignore"):
            for start in range(0, len(boxes), _BLOCK):
                block = slice(start, start + _BLOCK)
                exact = formula(boxes.edges[block], boxes.image[block], images.size)
                np.round(exact, decimals, out=values[block])
        return values

    return measure


def _side(edges: Floats, axis: int) -> Floats:
    side: Floats = np.abs(edges[:, axis + 2] - edges[:, axis])
    return side


def _centre(axis: int) -> BoxMeasure:
    return _measure(
        lambda edges, image, sizes: (edges[:, axis] + edges[:, axis + 2]) / 2 / sizes[image, axis],
        4,
    )


width = _measure(lambda edges, *_: _side(edges, 0), 2)
height = _measure(lambda edges, *_: _side(edges, 1), 2)
area = _measure(lambda edges, *_: _side(edges, 0) * _side(edges, 1), 1)
size = _measure(lambda edges, *_: np.sqrt(_side(edges, 0) * _side(edges, 1)), 2)
aspect = _measure(lambda edges, *_: _side(edges, 0) / _side(edges, 1), 3)
centre_x = _centre(0)
centre_y = _centre(1)


def score(boxes: BoxTable, images: ImageTable) -> Floats:
    return boxes.score

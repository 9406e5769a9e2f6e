"""How boxes move and resize, and what lies under the pointer. All in image pixels."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from boxview.model import geometry
from boxview.model.arrays import Floats, Ints

Size = tuple[int, int]
Handle = tuple[int, int]  # for x and y: -1 holds the low edge, 1 the high one, 0 neither

HANDLES: tuple[Handle, ...] = ((-1, -1), (1, -1), (1, 1), (-1, 1), (0, -1), (1, 0), (0, 1), (-1, 0))


def snapped(values: Floats, whole: bool) -> Floats:
    """Round halves up, so that a box on half pixels keeps its size."""
    return np.floor(values + 0.5) if whole else values


def moved(edges: Floats, delta: ArrayLike, size: Size) -> Floats:
    """Move boxes together as far as the image allows. One that is outside may only come back."""
    corners = edges.reshape(-1, 2)
    least = np.minimum(-corners.min(axis=0), 0)
    most = np.maximum(size - corners.max(axis=0), 0)
    result: Floats = edges + np.tile(np.clip(delta, least, most), 2)
    return result


def brought_inside(edges: Floats, size: Size) -> Floats:
    """Push each box into the image, and clip those that are larger than it."""
    edges = geometry.upright(edges)
    shift = np.maximum(np.minimum(size - edges[:, 2:], 0), -edges[:, :2])
    return geometry.clipped(edges + np.tile(shift, 2), size)


def resized(edges: Floats, handle: Handle, point: Floats, size: Size) -> Floats:
    """Take a handle of one box to a point. The box may flip over, but keeps a pixel of size."""
    result = geometry.upright(edges)
    for axis, side in enumerate(handle):
        if side:
            fixed = result[axis + (2 if side < 0 else 0)]
            held = min(max(point[axis], 0), size[axis])
            if abs(held - fixed) < 1:
                held = fixed + side if 0 <= fixed + side <= size[axis] else fixed - side
            result[[axis, axis + 2]] = sorted((fixed, held))
    return result


def grown(edges: Floats, delta: tuple[int, int], size: Size) -> Floats:
    """Move the right and bottom edges, within the image and down to one pixel."""
    result = geometry.upright(edges)
    low, high = result[:, :2], result[:, 2:]
    result[:, 2:] = np.clip(high + delta, np.minimum(low + 1, high), np.maximum(size, high))
    return result


def handle_point(edges: Floats, handle: Handle) -> Floats:
    box = geometry.upright(edges)
    result: Floats = np.choose(np.add(handle, 1), [box[:2], (box[:2] + box[2:]) / 2, box[2:]])
    return result


def handle_at(edges: Floats, point: Floats, reach: float) -> Handle | None:
    """Return the corner or side that a point grabs. The middle of a small box stays for moving."""
    box = geometry.upright(edges)
    if (point < box[:2] - reach).any() or (point > box[2:] + reach).any():
        return None
    inner = np.minimum(geometry.extents(box) / 4, reach)
    x, y = ((point > box[2:] - inner).astype(int) - (point < box[:2] + inner)).tolist()
    return (x, y) if x or y else None


def boxes_at(edges: Floats, point: Floats, reach: float) -> Ints:
    """Return the positions of the boxes under a point, the smallest first."""
    boxes = geometry.upright(edges)
    hits = np.flatnonzero(
        ((point >= boxes[:, :2] - reach) & (point <= boxes[:, 2:] + reach)).all(1)
    )
    return hits[np.argsort(geometry.areas(boxes[hits]), kind="stable")]


def boxes_in_band(edges: Floats, band: Floats) -> Ints:
    """Return the positions of the boxes that a band touches, but not those all around it."""
    boxes = geometry.upright(edges)
    touched = ((boxes[:, :2] <= band[2:]) & (boxes[:, 2:] >= band[:2])).all(axis=1)
    around = ((boxes[:, :2] < band[:2]) & (boxes[:, 2:] > band[2:])).all(axis=1)
    return np.flatnonzero(touched & ~around)

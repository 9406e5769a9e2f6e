"""Geometry on arrays of pixel edges, shape (..., 4)."""

import numpy as np
from numpy.typing import ArrayLike

from boxview.model.arrays import Floats


def extents(edges: Floats) -> Floats:
    """Return widths and heights, negative where a box is inverted."""
    return np.stack([_side(edges, 0), _side(edges, 1)], axis=-1)


def _side(edges: Floats, axis: int) -> Floats:
    """Numpy is several times faster on one axis at a time than on rows of two."""
    return edges[..., axis + 2] - edges[..., axis]


def areas(edges: Floats) -> Floats:
    """Return areas; an inverted box has none."""
    return np.maximum(_side(edges, 0), 0) * np.maximum(_side(edges, 1), 0)


def intersections(a: Floats, b: Floats) -> Floats:
    width, height = (
        np.minimum(a[..., axis + 2], b[..., axis + 2]) - np.maximum(a[..., axis], b[..., axis])
        for axis in (0, 1)
    )
    result: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return result


def iou(a: Floats, b: Floats) -> Floats:
    """Return intersection over union. Broadcasts: iou(a[:, None], b[None]) gives all pairs."""
    shared = intersections(a, b)
    union = areas(a) + areas(b) - shared
    result: Floats = shared / np.where(union > 0, union, 1)
    return result


def clipped(edges: Floats, sizes: ArrayLike) -> Floats:
    limits = np.concatenate([sizes, sizes], axis=-1, dtype=np.float64)
    result: Floats = np.minimum(np.maximum(edges, 0), limits)
    return result


def upright(edges: Floats) -> Floats:
    """Swap the edges of inverted boxes."""
    first, second = edges[..., :2], edges[..., 2:]
    return np.concatenate([np.minimum(first, second), np.maximum(first, second)], axis=-1)


def overshoot(edges: Floats, sizes: ArrayLike) -> Floats:
    """Return how many pixels each box reaches beyond its image, 0 for those inside."""
    result: Floats = np.abs(edges - clipped(edges, sizes)).max(axis=-1)
    return result


def bounds(points: Floats) -> Floats:
    """Return the edges around points of shape (n, 2)."""
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def corners(edges: Floats) -> Floats:
    """Return one box's four corners, clockwise from the top left."""
    return edges[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def follow(points: Floats, before: Floats, after: Floats) -> Floats:
    """Move and scale points as their box went from one set of edges to another."""
    old, new = extents(before), extents(after)
    scale = np.divide(new, old, out=np.ones(2), where=old != 0)
    result: Floats = (points - before[:2]) * scale + after[:2]
    return result


def enclosed_area(points: Floats) -> float:
    """Return the area inside an outline of shape (n, 2)."""
    x, y = (points - points[0]).T  # so the side that closes it adds nothing
    return float(abs(x[1:] @ y[:-1] - y[1:] @ x[:-1]) / 2)


def rotated(points: Floats, degrees: float) -> Floats:
    """Turn points about the origin, clockwise on screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    result: Floats = points @ np.array([[cos, sin], [-sin, cos]])
    return result

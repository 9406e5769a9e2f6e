"""Noticing labels that were read without a fault, and still cannot be what was meant."""

from __future__ import annotations

from boxview.formats.base import Source
from boxview.model import geometry

_SAMPLED_BOXES = 5000


def doubts(source: Source) -> list[str]:
    boxes, notation = source.dataset.boxes, source.reading.notation
    if not len(boxes):
        empty = source.layout.has_labels and not source.dataset.problems
        return ["The label files hold no boxes."] if empty else []
    if notation is None or notation.normalized:
        return []
    step = len(boxes) // _SAMPLED_BOXES + 1
    edges, sizes = boxes.edges[::step], source.dataset.images.size[boxes.image[::step]]
    if edges.max() <= 2:
        return [
            "Every box lies in the first pixel of its image. The files probably hold fractions of "
            "the image's size, where pixels are expected."
        ]
    if notation.anchor == "origin" and (geometry.overshoot(edges, sizes) > 2).mean() > 0.15:
        written = notation.from_edges(edges)
        fitting = (geometry.overshoot(written, sizes) <= 2) & (geometry.extents(written) > 0).all(1)
        if fitting.mean() > 0.99:
            return [
                "Many boxes leave their image, and all would fit as x1 y1 x2 y2. The files "
                "probably hold corners, where x y width height is expected."
            ]
    return []

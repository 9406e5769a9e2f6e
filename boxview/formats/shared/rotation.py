"""CVAT's way to put an oriented box into COCO and VOC: the box before turning, and an attribute."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from boxview.formats.carriers.base import number, rounded
from boxview.model import geometry
from boxview.model.arrays import Floats
from boxview.model.shapes import OrientedBox

ROTATION = "rotation"


def rotation_in(attributes: object) -> float:
    """Return the degrees, clockwise; 0 for none."""
    return (number(attributes.get(ROTATION)) or 0) if isinstance(attributes, Mapping) else 0


def turned_box(edges: Floats, degrees: float) -> OrientedBox:
    centre, (width, height) = (edges[:2] + edges[2:]) / 2, np.abs(geometry.extents(edges))
    return OrientedBox(centre[0], centre[1], width, height, degrees)


def before_turning(box: OrientedBox) -> tuple[Floats, float]:
    """Return the edges and the degrees to write."""
    return box.own_edges + np.tile([box.cx, box.cy], 2), rounded(box.angle, 4) % 360

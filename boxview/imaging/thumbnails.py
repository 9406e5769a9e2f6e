"""Small pictures of whole images and of single boxes. Any thread may call these."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from PIL import Image

from boxview.imaging.decode import decode
from boxview.model import geometry, rectangles
from boxview.model.arrays import Floats
from boxview.model.forms import Form
from boxview.model.images import ImageTable
from boxview.model.shapes import OrientedBox

_CONTEXT = 0.18  # of a box's longer side, shown on each side of it

_LEAST_VIEW = 24  # pixels of the image, so that even a dot has surroundings
_BACKDROP = (38, 40, 45)


class Tile(Struct, frozen=True):
    """A picture in RGB, and the part of the image that it shows."""

    picture: Image.Image
    view: Floats  # edges in the boxes' coordinates

    def place(self, edges: Floats) -> Floats:
        """Carry edges of shape (..., 4) into the picture's pixels."""
        scale = np.array(self.picture.size) / geometry.extents(self.view)
        placed: Floats = (edges - np.tile(self.view[:2], 2)) * np.tile(scale, 2)
        return placed


def thumbnail(table: ImageTable, image: int, side: int | None) -> Tile:
    """Return a whole image, shrunk to fit a square if one is given, or raise UnreadableImage."""
    picture = decode(table.paths[image], table.shown_orientation(image), side)
    return Tile(picture, np.array([0.0, 0.0, *table.size_of(image)]))


def levelled(form: Form) -> tuple[Form, float]:
    """Turn an oriented box upright about its centre, the short way. Return the angle it had."""
    box = form.shape
    if not isinstance(box, OrientedBox) or form.keypoints is not None:
        return form, 0.0
    x, y = max(rectangles.sides(box.outlines()[0]), key=lambda side: math.hypot(*side))
    angle = (math.degrees(math.atan2(y, x)) + 45) % 90 - 45  # of the longer, if they are askew
    return Form.of(box.rotated(-angle)), angle


def crop_views(edges: Floats, size: tuple[int, int]) -> Floats:
    """Return a square around each box, slid into the image as far as the box allows."""
    edges = geometry.upright(edges)
    sides = geometry.extents(edges).max(axis=1, keepdims=True) * (1 + 2 * _CONTEXT)
    sides = np.maximum(sides, _LEAST_VIEW)
    corner = (edges[:, :2] + edges[:, 2:] - sides) / 2
    room = np.array(size) - sides
    inside = np.where(room >= 0, np.clip(corner, 0, np.maximum(room, 0)), room / 2)
    corner = np.clip(inside, edges[:, 2:] - sides, edges[:, :2])
    return np.hstack([corner, corner + sides])


def crops(
    table: ImageTable, image: int, edges: Floats, side: int, angles: Sequence[float] = ()
) -> list[Tile]:
    """Return a square tile for each of an image's boxes, or raise UnreadableImage.

    Where a box has an angle from levelled, the image is turned back by that about its centre.
    The file is decoded once, and no finer than the smallest box needs.
    """
    if not len(edges):
        return []
    size = table.size_of(image)
    views = crop_views(edges, size)
    scale = side / float(geometry.extents(views).min())
    # Shrinking by less than half costs more time than it saves.
    longest = max(math.ceil(max(size) * scale), side) if scale <= 0.5 else None
    whole = thumbnail(table, image, longest)
    tiles = []
    for box, view, angle in zip(edges, views, angles or [0] * len(views), strict=True):
        if angle:
            view = view + np.tile(box[:2] + box[2:] - view[:2] - view[2:], 2) / 2  # centred again
        cut = partial(_cut_turned, angle=angle) if angle else _cut
        tiles.append(Tile(cut(whole.picture, whole.place(view), side), view))
    return tiles


def _cut_turned(picture: Image.Image, region: Floats, side: int, angle: float) -> Image.Image:
    """Cut with a margin, so that no corner is empty once it is turned."""
    margin = side // 4 + 1
    wider = region + np.array([-1, -1, 1, 1]) * np.tile(geometry.extents(region), 2) * margin / side
    turned = _cut(picture, wider, side + 2 * margin).rotate(angle, Image.Resampling.BICUBIC)
    return turned.crop((margin, margin, margin + side, margin + side))


def _cut(picture: Image.Image, region: Floats, side: int) -> Image.Image:
    tile = Image.new("RGB", (side, side), _BACKDROP)
    part = geometry.clipped(region, picture.size)
    zoom = np.tile(side / geometry.extents(region), 2)
    left, top, right, bottom = map(round, ((part - np.tile(region[:2], 2)) * zoom).tolist())
    if right > left and bottom > top:
        x1, y1, x2, y2 = part.tolist()
        size = right - left, bottom - top
        tile.paste(picture.resize(size, Image.Resampling.BICUBIC, (x1, y1, x2, y2)), (left, top))
    return tile

"""Drawing boxes on images and crops."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image, ImageDraw

from boxview.imaging import thumbnails
from boxview.imaging.header import UnreadableImage
from boxview.imaging.lettering import fitted
from boxview.imaging.thumbnails import Tile
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints, Mask
from boxview.model.colours import class_colour
from boxview.model.dataset import Dataset
from boxview.model.errors import counted
from boxview.model.progress import Progress

_PLACEHOLDER = "#33363d"
_PLACEHOLDER_SIDE = 1600  # at most; the declared size of a missing image may be anything
_MOST_TAGS = 150  # more would hide the picture


class Painter:
    """Draws the boxes that a mask keeps. An image that cannot be read gets a placeholder."""

    def __init__(self, data: Dataset, boxes: Mask, colours: Mapping[str, str]) -> None:
        self.data, self.boxes = data, boxes
        self.colours = colours  # by class name, where it is not the usual one
        self.progress = Progress()
        self.failures: dict[str, str] = {}  # the cause, by path

    def image(self, image: int, side: int | None = None) -> Image.Image:
        """Return an image with its boxes, at full size or shrunk to fit a square."""
        try:
            tile = thumbnails.thumbnail(self.data.images, image, side)
        except UnreadableImage as error:
            self.failures[self.data.images.paths[image]] = str(error)
            size = np.maximum(self.data.images.size[image], 1)
            scale = min((side or _PLACEHOLDER_SIDE) / size.max(), 1)
            width, height = (max(round(length * scale), 1) for length in size.tolist())
            tile = Tile(Image.new("RGB", (width, height), _PLACEHOLDER), np.array([0.0, 0, *size]))
        rows = self.data.boxes.rows_of(image)
        rows = rows[self.boxes[rows]]
        longest = max(tile.picture.size)
        for row in rows.tolist():
            self._outline(tile, row, max(round(longest / 500), 2 if longest > 250 else 1))
        if len(rows) <= _MOST_TAGS:
            for row in rows.tolist():
                self._tag(tile, row, max(round(longest / 70), 10), only_if_fits=side is not None)
        return tile.picture

    def crops(self, rows: Ints, side: int) -> Iterator[Image.Image]:
        """Yield a square tile for each row. Neighbouring rows of one image share its decoding."""
        boxes, table = self.data.boxes, self.data.images
        for run in np.split(rows, np.flatnonzero(np.diff(boxes.image[rows])) + 1):
            if not len(run):
                continue
            image, edges = int(boxes.image[run[0]]), boxes.edges[run]
            try:
                tiles = thumbnails.crops(table, image, edges, side)
            except UnreadableImage as error:
                self.failures[table.paths[image]] = str(error)
                views = thumbnails.crop_views(edges, table.size_of(image))
                tiles = [Tile(Image.new("RGB", (side, side), _PLACEHOLDER), v) for v in views]
            for tile, row in zip(tiles, run.tolist(), strict=True):
                self._outline(tile, row, 2)
                yield tile.picture

    def colour(self, class_id: int) -> str:
        entry = self.data.classes[class_id]
        return self.colours.get(entry.name) or class_colour(entry.number)

    def _placed(self, tile: Tile, row: int) -> Floats:
        """Keep the edges in sight, so that a box that leaves the image still shows."""
        edges = tile.place(geometry.upright(self.data.boxes.edges[row]))
        return geometry.clipped(edges, np.array(tile.picture.size) - 1).round()

    def _outline(self, tile: Tile, row: int, width: int) -> None:
        colour = self.colour(int(self.data.boxes.label[row]))
        ImageDraw.Draw(tile.picture).rectangle(
            self._placed(tile, row).tolist(), None, colour, width
        )

    def _tag(self, tile: Tile, row: int, size: int, *, only_if_fits: bool) -> None:
        score = float(self.data.boxes.score[row])
        name = self.data.label_of(row) + ("" if math.isnan(score) else f" {score:.2f}")
        text, font = fitted(name, size, tile.picture.width / 2)
        width, height = font.getlength(text) + size / 2, size * 1.3
        x1, y1, x2, _ = self._placed(tile, row).tolist()
        if only_if_fits and width > 1.5 * (x2 - x1):
            return
        left = max(min(x1, tile.picture.width - width), 0)
        top = y1 - height if y1 >= height else y1
        draw = ImageDraw.Draw(tile.picture)
        colour = self.colour(int(self.data.boxes.label[row]))
        draw.rectangle((left, top, left + width, top + height), colour)
        draw.text((left + size / 4, top + height / 2), text, "#101114", font, "lm")


def spread(items: Ints, most: int | None) -> Ints:
    """Return at most so many items, evenly spaced, so that a sample covers the whole."""
    if most is None or len(items) <= most:
        return items
    return items[np.arange(most) * len(items) // most]


def sampled(shown: int, total: int, noun: str) -> str:
    """Return "24 of 1,200 boxes", or "24 boxes" when those are all."""
    return counted(total, noun) if shown == total else f"{shown:,} of {counted(total, noun)}"


def rows_by_class(data: Dataset, boxes: Mask) -> dict[int, Ints]:
    """Return the kept rows of each class that has any, in the order of classes and images."""
    rows = np.flatnonzero(boxes)
    rows = rows[np.lexsort((data.boxes.image[rows], data.boxes.label[rows]))]
    counts = np.bincount(data.boxes.label[rows], minlength=len(data.classes.entries))
    groups = np.split(rows, np.cumsum(counts))
    return {class_id: groups[class_id] for class_id in data.classes.order if counts[class_id]}


def encoded(picture: Image.Image, kind: str = "JPEG", quality: int = 88) -> bytes:
    stream = io.BytesIO()
    picture.save(stream, kind, quality=quality, subsampling=0)  # keeps thin outlines their colour
    return stream.getvalue()

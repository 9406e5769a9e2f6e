"""Drawing annotations and their names on images and crops."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, ImageChops, ImageColor, ImageDraw, ImageFilter, ImageFont

from boxview.imaging import thumbnails
from boxview.imaging.thumbnails import Tile
from boxview.imaging.unreadable import UnreadableImage
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.colours import SIDE_COLOURS, class_colour
from boxview.model.dataset import Dataset
from boxview.model.errors import counted
from boxview.model.forms import Form
from boxview.model.progress import Progress
from boxview.model.shapes import Mask, Polygon

_PLACEHOLDER = "#33363d"
_PLACEHOLDER_SIDE = 1600  # at most; the declared size of a missing image may be anything
_MOST_TAGS = 150  # more would hide the picture
_POLYGON_TINT, _MASK_TINT = 36, 90  # of 255
_FAR = 100_000
PAPER = "#17181c"
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow's own font has little beyond ASCII. It looks these up among the system's.
_ALPHABETS = ("DejaVuSans.ttf", "NotoSans-Regular.ttf", "segoeui.ttf", "Arial Unicode.ttf")
_EAST_ASIAN = ("NotoSansCJK-Regular.ttc", "msyh.ttc", "Arial Unicode.ttf", "wqy-zenhei.ttc")
_FIRST_EAST_ASIAN = "\u2e80"
_MOST_CHARACTERS = 300


class Painter:
    """Draws the boxes that a mask keeps. An image that cannot be read gets a placeholder."""

    def __init__(self, data: Dataset, boxes: Bools, colours: Mapping[str, str]) -> None:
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
        forms = dict(zip(rows.tolist(), self.data.forms_of(rows), strict=True))
        for row, form in forms.items():
            self._outline(tile, row, form, max(round(longest / 500), 2 if longest > 250 else 1))
        if len(rows) <= _MOST_TAGS:
            for row in forms:
                self._tag(tile, row, max(round(longest / 70), 10), only_if_fits=side is not None)
        return tile.picture

    def crops(self, rows: Ints, side: int) -> Iterator[Image.Image]:
        """Yield a square tile for each row. Neighbouring rows of one image share its decoding."""
        boxes, table = self.data.boxes, self.data.images
        for run in np.split(rows, np.flatnonzero(np.diff(boxes.image[rows])) + 1):
            if not len(run):
                continue
            forms, angles = zip(*map(thumbnails.levelled, self.data.forms_of(run)), strict=True)
            image, edges = int(boxes.image[run[0]]), np.array([form.edges for form in forms])
            try:
                tiles = thumbnails.crops(table, image, edges, side, angles=angles)
            except UnreadableImage as error:
                self.failures[table.paths[image]] = str(error)
                views = thumbnails.crop_views(edges, table.size_of(image))
                tiles = [Tile(Image.new("RGB", (side, side), _PLACEHOLDER), v) for v in views]
            for tile, row, form in zip(tiles, run.tolist(), forms, strict=True):
                self._outline(tile, row, form, 2)
                yield tile.picture

    def colour(self, class_id: int) -> str:
        entry = self.data.classes[class_id]
        return self.colours.get(entry.name) or class_colour(entry.number)

    def _outline(self, tile: Tile, row: int, form: Form, width: int) -> None:
        class_id, shape = int(self.data.boxes.label[row]), form.shape
        colour, draw = self.colour(class_id), ImageDraw.Draw(tile.picture, "RGBA")
        if shape is None:
            draw.rectangle(_placed(tile, form.edges).tolist(), None, colour, width)
        elif isinstance(shape, Mask):
            _draw_mask(tile, shape, colour, width)
        else:
            for outline in shape.outlines():
                points = _placed_points(tile, outline)
                if isinstance(shape, Polygon):
                    draw.polygon(points, (*ImageColor.getrgb(colour)[:3], _POLYGON_TINT))
                if len(points) == 1:
                    draw.circle(points[0], 2 * width, colour)
                draw.line(points + points[:2] if shape.area else points, colour, width, "curve")
        if form.keypoints is not None:
            self._keypoints(tile, class_id, form, width)

    def _keypoints(self, tile: Tile, class_id: int, form: Form, width: int) -> None:
        """Left and right have colours of their own, and a hidden keypoint is hollow."""
        skeleton, draw = self.data.skeleton_of(class_id, form), ImageDraw.Draw(tile.picture)
        assert skeleton is not None and form.keypoints is not None
        points, seen = _placed_points(tile, form.keypoints[:, :2]), form.keypoints[:, 2].tolist()
        own = self.colour(class_id)
        colours = [SIDE_COLOURS.get(skeleton.side(place), own) for place in range(len(points))]
        for a, b in skeleton.links:
            if seen[a] > 0 and seen[b] > 0:
                colour = colours[a] if colours[a] == colours[b] else own
                draw.line([points[a], points[b]], colour, width)
        for point, colour, visibility in zip(points, colours, seen, strict=True):
            if visibility > 0:
                draw.circle(point, width + 1, PAPER if visibility == 1 else colour, colour)

    def _tag(self, tile: Tile, row: int, size: int, *, only_if_fits: bool) -> None:
        score = float(self.data.boxes.score[row])
        name = self.data.label_of(row) + ("" if math.isnan(score) else f" {score:.2f}")
        text, font = fitted(name, size, tile.picture.width / 2)
        width, height = font.getlength(text) + size / 2, size * 1.3
        x1, y1, x2, _ = _placed(tile, self.data.boxes.edges[row]).tolist()
        if only_if_fits and width > 1.5 * (x2 - x1):
            return
        left = max(min(x1, tile.picture.width - width), 0)
        top = y1 - height if y1 >= height else y1
        if self._hides_another(tile, row, np.array([left, top, left + width, top + height])):
            return
        draw = ImageDraw.Draw(tile.picture)
        colour = self.colour(int(self.data.boxes.label[row]))
        draw.rectangle((left, top, left + width, top + height), colour)
        draw.text((left + size / 4, top + height / 2), text, "#101114", font, "lm")

    def _hides_another(self, tile: Tile, row: int, tag: Floats) -> bool:
        rows = self.data.boxes.rows_of(int(self.data.boxes.image[row]))
        others = tile.place(self.data.boxes.edges[rows[self.boxes[rows] & (rows != row)]])
        return bool((geometry.intersections(others, tag) > geometry.areas(others) / 4).any())


def _placed(tile: Tile, edges: Floats) -> Floats:
    """Keep the edges in sight, so that a box that leaves the image still shows."""
    edges = tile.place(geometry.upright(edges))
    return geometry.clipped(edges, np.array(tile.picture.size) - 1).round()


def _placed_points(tile: Tile, points: Floats) -> list[tuple[float, float]]:
    """Pillow is slow on points that lie very far out."""
    placed = tile.place(np.tile(points, 2))[:, :2].clip(-_FAR, _FAR)
    return [(x, y) for x, y in placed.tolist()]


def _draw_mask(tile: Tile, mask: Mask, colour: str, width: int) -> None:
    x1, y1, x2, y2 = _placed(tile, mask.edges).astype(int).tolist()
    step = geometry.extents(tile.view) / tile.picture.size
    columns, rows = (
        np.floor((np.arange(low - width, high + width + 1) + 0.5) * step[axis] + tile.view[axis])
        for axis, (low, high) in enumerate(((x1, x2), (y1, y2)))
    )
    inside = Image.fromarray(mask.sample(columns.astype(int), rows.astype(int))).convert("L")
    core = inside.filter(ImageFilter.BoxBlur(width)).point(lambda value: 255 * (value == 255))
    opacity = ImageChops.subtract(inside, core.point(lambda value: max(value - _MASK_TINT, 0)))
    tile.picture.paste(colour, (x1 - width, y1 - width), opacity)


def spread(items: Ints, most: int | None) -> Ints:
    """Return at most so many items, evenly spaced, so that a sample covers the whole."""
    if most is None or len(items) <= most:
        return items
    return items[np.arange(most) * len(items) // most]


def sampled(shown: int, total: int, noun: str) -> str:
    """Return "24 of 1,200 boxes", or "24 boxes" when those are all."""
    return counted(total, noun) if shown == total else f"{shown:,} of {counted(total, noun)}"


def rows_by_class(data: Dataset, boxes: Bools) -> dict[int, Ints]:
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


def fitted(text: str, size: int, width: float) -> tuple[str, Font]:
    """Return the text on one line, cut short to a width in pixels, and a font that can show it."""
    text = "".join(c if c.isprintable() else " " for c in text[:_MOST_CHARACTERS])
    east_asian = any(character >= _FIRST_EAST_ASIAN for character in text)
    font = _font(() if text.isascii() else _EAST_ASIAN if east_asian else _ALPHABETS, size)
    length = font.getlength(text)
    if length <= width:
        return text, font
    text = text[: int(len(text) * width / length) + 1]
    while len(text) > 1 and font.getlength(text + "...") > width:
        text = text[:-1]
    return text + "...", font


@cache
def _font(files: tuple[str, ...], size: int) -> Font:
    for file in files:
        with suppress(OSError):
            return ImageFont.truetype(file, size)
    return ImageFont.load_default(size)

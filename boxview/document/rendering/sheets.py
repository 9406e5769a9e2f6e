"""Laying images or crops out as a contact sheet."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from PIL import Image, ImageDraw

from boxview.document.rendering.painter import PAPER, Painter, fitted
from boxview.model.arrays import Ints

_IMAGE_SIDE, _IMAGE_COLUMNS = 384, 6
_CROP_SIDE, _CROP_COLUMNS = 128, 12
_WIDEST_NAME = 600
_GAP, _CAPTION, _HEADING = 8, 18, 34
_LEGEND_LEFT = 220
_INK, _FAINT = "#e6e7ea", "#9aa0ab"


class _Section(Struct, frozen=True):
    heading: str
    colour: str
    captions: list[str]
    pictures: Iterable[Image.Image]


def image_sheet(painter: Painter, images: Ints, heading: str) -> Image.Image:
    table = painter.data.images
    sizes = table.size[images].clip(1)
    cell = (sizes / sizes.max(axis=1, keepdims=True)).max(axis=0) * _IMAGE_SIDE
    pictures = (painter.image(image, _IMAGE_SIDE) for image in images.tolist())
    section = _Section(heading, _INK, [table.name(image) for image in images.tolist()], pictures)
    columns = min(math.ceil(math.sqrt(len(images))), _IMAGE_COLUMNS)
    sheet = _sheet(painter, [section], (math.ceil(cell[0]), math.ceil(cell[1])), columns)
    _legend(painter, sheet, images)
    return sheet


def _legend(painter: Painter, sheet: Image.Image, images: Ints) -> None:
    """Name the commonest classes in their colours, since small boxes have no room for a tag."""
    boxes = painter.data.boxes
    counts = np.bincount(boxes.label[painter.boxes & np.isin(boxes.image, images)])
    draw, x = ImageDraw.Draw(sheet), float(_LEGEND_LEFT)
    for class_id in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        text, font = fitted(painter.data.classes[class_id].name, 14, _LEGEND_LEFT)
        if x + font.getlength(text) > sheet.width - _GAP:
            break
        draw.text((x, _HEADING / 2), text, painter.colour(class_id), font, "lm")
        x += font.getlength(text) + 2 * _GAP


def crop_sheet(painter: Painter, classes: Iterable[tuple[int, Ints, str]]) -> Image.Image:
    """Take each class's id, its rows to show, and words on how many those are."""
    data = painter.data
    sections = [
        _Section(
            f"{fitted(data.classes[class_id].name, 17, _WIDEST_NAME)[0]}   {count}",
            painter.colour(class_id),
            [data.images.name(image) for image in data.boxes.image[rows].tolist()],
            painter.crops(rows, _CROP_SIDE),
        )
        for class_id, rows, count in classes
    ]
    columns = min(max(4, *(len(section.captions) for section in sections)), _CROP_COLUMNS)
    return _sheet(painter, sections, (_CROP_SIDE, _CROP_SIDE), columns)


def _sheet(
    painter: Painter, sections: list[_Section], cell: tuple[int, int], columns: int
) -> Image.Image:
    across, down = cell[0] + _GAP, cell[1] + _CAPTION + _GAP
    heights = [_HEADING + math.ceil(len(each.captions) / columns) * down for each in sections]
    sheet = Image.new("RGB", (_GAP + columns * across, sum(heights)), PAPER)
    draw, top = ImageDraw.Draw(sheet), 0
    for section, height in zip(sections, heights, strict=True):
        text, font = fitted(section.heading, 17, sheet.width - 2 * _GAP)
        draw.text((_GAP, top + _HEADING / 2), text, section.colour, font, "lm")
        for index, picture in enumerate(section.pictures):
            painter.progress.report("Drawing")
            row, column = divmod(index, columns)
            x, y = _GAP + column * across, top + _HEADING + row * down
            picture.thumbnail(cell)
            sheet.paste(picture, (x + (cell[0] - picture.width) // 2, y + cell[1] - picture.height))
            text, font = fitted(section.captions[index], 11, cell[0])
            draw.text((x + cell[0] / 2, y + cell[1] + _CAPTION / 2), text, _FAINT, font, "mm")
        top += height
    return sheet

"""The ids and areas by which a dataset's own files know its images, classes and boxes."""

from __future__ import annotations

import math

import msgspec
import numpy as np
from msgspec import Struct

from boxview.formats.base import Source
from boxview.formats.coco.columns import NO_ID
from boxview.formats.coco.file import CocoFile
from boxview.formats.coco.records import load_record, number
from boxview.formats.coco.scan import record_spans
from boxview.formats.coco.source import CocoSource
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints
from boxview.model.dataset import Dataset


class IdSpace(Struct, frozen=True):
    """The ids of one label file. Two files may use the same ones for different things."""

    file: str
    images: dict[str, int]  # the image, by its id as text
    classes: dict[int, int]  # the class id, by category id


class _Area(msgspec.Struct, gc=False):
    area: float = math.nan


_AREAS = msgspec.json.Decoder(list[_Area])


def id_spaces(source: Source) -> list[IdSpace]:
    """Return nothing for formats that have no ids."""
    if not isinstance(source, CocoSource):
        return []
    spaces, links = [], source.links
    for index, part in enumerate(source.parts):
        own = np.flatnonzero((links.file == index) & (links.code != NO_ID))
        texts = map(source.ids.text, links.code[own].tolist())
        classes = {code: class_id for class_id, code in part.class_codes.items()}
        spaces.append(IdSpace(part.path, dict(zip(texts, own.tolist(), strict=True)), classes))
    return spaces


def tie_order(source: Source) -> Ints:
    """Rank the images as COCO's evaluation does when scores are equal: by sorted id."""
    ranks = np.arange(len(source.dataset.images))
    listed = [pair for space in id_spaces(source) for pair in space.images.items()]
    if listed and isinstance(source, CocoSource):
        images = np.array([image for _, image in listed])
        first = source.image_fields(images[:1]).get(int(images[0]), {})
        as_text = isinstance(first.get("id"), str)
        keys = np.array([text for text, _ in listed]) if as_text else source.links.code[images]
        ranks += len(images)
        ranks[images[np.argsort(keys, kind="stable")]] = np.arange(len(images))
    return ranks


def stated_areas(source: Source, data: Dataset) -> Floats:
    """Return each row's area for COCO's size ranges: the file's own, which is often a mask's."""
    areas = geometry.areas(data.boxes.edges).round(9)
    if isinstance(source, CocoSource):
        read = source.dataset.boxes
        stated = np.full(len(read), np.nan)
        for index, part in enumerate(source.parts):
            own = (source.links.file[read.image] == index) & (read.record >= 0)
            stated[own] = _areas_in(part)[read.record[own]]
        # As on saving, an area that described the box follows it.
        moved = (read.edges != data.boxes.edges[: len(read)]).any(axis=1)
        follows = moved & np.isclose(stated, geometry.areas(read.edges), rtol=0.01)
        areas[: len(read)] = np.where(follows | np.isnan(stated), areas[: len(read)], stated)
    return areas


def _areas_in(part: CocoFile) -> Floats:
    place = part.outline.arrays.get("annotations")
    areas: list[float | None] = []
    with part.opened() as opened:
        for span in place.blocks if place else ():
            block = opened.read(*span)
            try:
                areas += [each.area for each in _AREAS.decode(b"[" + block + b"]")]
            except (ValueError, RecursionError):
                records = (load_record(block[a:b]) for a, b in record_spans(block))
                areas += [number(r.get("area")) if isinstance(r, dict) else None for r in records]
    return np.array(areas, dtype=np.float64)

"""Measuring all the shapes of a COCO file a block at a time, without making an object of each."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from boxview.files.workers import Helpers
from boxview.formats.carriers.base import number
from boxview.formats.carriers.json import Node
from boxview.formats.carriers.json_blocks import BlockList
from boxview.formats.codecs.coco.fields import keypoints_of, shape_of
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.dataset import Dataset
from boxview.model.progress import Progress
from boxview.model.shape_faults import Fault, Measures, ShapeFaults
from boxview.model.shapes import Kind

_BLOCKS_AT_ONCE = 64
_USUAL_SHARE = 0.8
_AREA_SLACK = 0.1


class _Record(Struct, gc=False):
    segmentation: list[list[float]] | dict[str, Any] | None = None
    keypoints: list[float] | None = None
    num_keypoints: float | None = None
    area: float | None = None


class _Area(Struct, gc=False):
    area: float = np.nan


_RECORDS = msgspec.json.Decoder(list[_Record])
_AREAS = msgspec.json.Decoder(list[_Area])


def areas_in(annotations: Node) -> Floats:
    """Return the area that each record states; NaN for none."""
    areas: list[float | None] = []
    for block, places in annotations.blocks() if isinstance(annotations, BlockList) else ():
        try:
            areas += [each.area for each in _AREAS.decode(b"[" + block + b"]")]
        except (ValueError, RecursionError):
            areas += [number(annotations[index].get("area")) for index in places]
    return np.array(areas, dtype=np.float64)


def add_faults(
    faults: ShapeFaults, annotations: Node, data: Dataset, rows: Ints, progress: Progress
) -> None:
    """Judge the rows that were read from one file's list."""
    boxes, sizes = data.boxes, data.images.size
    own = rows[np.argsort(boxes.record[rows])]
    records, (stated, areas) = boxes.record[own], np.full((2, len(own)), np.nan)
    for places, measures, written in _measured(annotations):
        some = slice(*records.searchsorted([places.start, places.stop]))
        progress.report("Checking shapes", some.start, len(own))
        rows, shown = own[some], records[some] - places.start
        faults.put(rows, measures.take(shown), boxes.edges[rows], sizes[boxes.image[rows]])
        stated[some], areas[some] = written[shown], measures.area[shown]
    stale = _stale_areas(stated, areas, boxes.edges[own])
    # CVAT states the area of its box before turning.
    stale &= (boxes.kind[own] != Kind.ORIENTED) | ~np.isnan(areas)
    # Nothing goes by a crowd's area, and a polygon that crosses itself has no clear one.
    stale &= ~data.attributes.having("iscrowd")[boxes.attributes[own]]
    stale &= faults.bits[own] & int(Fault.CROSSING) == 0
    faults.bits[own[stale]] |= np.uint8(Fault.STALE_AREA)


def _measured(annotations: Node) -> Iterator[tuple[range, Measures, Floats]]:
    """Yield places in a file's list, with their measures and the areas that they state."""
    blocks = annotations.blocks() if isinstance(annotations, BlockList) else iter(())
    with Helpers() as helpers:
        while some := list(islice(blocks, _BLOCKS_AT_ONCE)):
            results = helpers.start(_usual_block, [block for block, _ in some])
            for index, (_, places) in enumerate(some):
                usual = results.take(index)
                yield places, *(usual or _measures([_unusual(annotations[at]) for at in places]))


def _usual_block(block: bytes) -> tuple[Measures, Floats] | None:
    try:
        records = _RECORDS.decode(b"[" + block + b"]")
    except (ValueError, RecursionError):
        return None
    return _measures(records)


def _unusual(node: Node) -> _Record:
    with suppress(ValueError, RecursionError):
        return _RECORDS.decode(f"[{json.dumps(node.value)}]")[0]
    if not isinstance(fields := node.value, dict):
        return _Record()
    shape, points = shape_of(fields), keypoints_of(fields)
    return _Record(
        [each.ravel().tolist() for each in shape.outlines()] if shape else None,
        None if points is None else points.ravel().tolist(),
        number(fields.get("num_keypoints")),
        number(fields.get("area")),
    )


def _measures(records: list[_Record]) -> tuple[Measures, Floats]:
    """Also return the areas that they state."""
    measures, owners, pieces = Measures(len(records)), [], []
    for index, record in enumerate(records):
        if isinstance(runs := record.segmentation, dict):
            _add_runs(measures, index, runs)
        elif runs:
            for piece in runs:
                if len(piece) % 2 or 0 < len(piece) < 6:
                    measures.bits[index] |= Fault.FEW_POINTS
                    del piece[len(piece) // 2 * 2 :]
                if len(piece) >= 6:
                    owners.append(index)
                    pieces.append(piece)
        if values := record.keypoints:
            points = np.reshape(values[: len(values) // 3 * 3], (-1, 3))
            measures.add_keypoints(index, points)
            if len(values) % 3 or record.num_keypoints not in (None, (points[:, 2] > 0).sum()):
                measures.bits[index] |= Fault.MISCOUNTED
    if pieces:
        lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
        flat = np.fromiter(chain.from_iterable(pieces), np.float64, lengths.sum())
        measures.add_pieces(np.array(owners), lengths // 2, flat.reshape(-1, 2))
    return measures, np.array([each.area for each in records], dtype=np.float64)


def _add_runs(measures: Measures, index: int, runs: Any) -> None:
    from hotcoco import mask

    with suppress(ValueError, TypeError, KeyError, OverflowError):
        if area := mask.area(runs):
            x, y, width, height = mask.toBbox(runs)
            measures.bounds[index], measures.area[index] = (x, y, x + width, y + height), area


def _stale_areas(stated: Floats, shapes: Floats, edges: Floats) -> Bools:
    """Tell which stated areas are not those of their shapes, which are NaN for plain boxes.

    Where a file mostly states its boxes' areas, those are right. Elsewhere a plain box's area may
    come from a mask that was dropped, so it is only wrong if the box cannot hold it.
    """
    rim = np.abs(geometry.extents(edges)).sum(axis=1) / 2 + 1  # pixels that an outline cuts

    def near(areas: Floats) -> Bools:
        result: Bools = np.abs(stated - areas) <= _AREA_SLACK * areas + rim
        return result

    known, plain = ~np.isnan(stated), np.isnan(shapes)
    boxes = geometry.areas(geometry.upright(edges))
    boxed = near(boxes)
    usual = np.count_nonzero(boxed) >= _USUAL_SHARE * np.count_nonzero(known)
    smaller = (stated > 0) & (stated < boxes)
    right = near(shapes) | (boxed if usual else plain & (boxed | smaller))
    result: Bools = known & ~right
    return result

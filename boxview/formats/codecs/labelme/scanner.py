"""Reading many LabelMe files of rectangles and polygons without a Python call for each shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct, field

from boxview.formats.columns import Columns
from boxview.formats.shared.cells import places_in
from boxview.model import limits
from boxview.model.names import unpadded
from boxview.model.shapes import Kind


class _Shape(Struct, gc=False):
    label: str
    points: list[tuple[float, float]]
    shape_type: Literal["rectangle", "polygon"] = "polygon"
    group_id: int | None = None
    score: float | None = None
    flags: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None
    description: str | None = None
    difficult: bool | None = None


class _File(Struct, gc=False):
    shapes: list[_Shape] = []
    width: int = field(default=0, name="imageWidth")
    height: int = field(default=0, name="imageHeight")


_DECODER, _NOTHING = msgspec.json.Decoder(_File), _File()
_DETAILS = ("group_id", "flags", "attributes", "description", "difficult")


def scan(
    texts: Sequence[bytes], attributes_of: Callable[[dict[str, Any]], dict[str, Any]]
) -> tuple[Columns, set[int]]:
    """Return what UTF-8 files hold, and the files that need a closer look."""
    files = list(map(_decoded, texts))
    odd = {index for index, file in enumerate(files) if file is None}
    read = [file or _NOTHING for file in files]
    shapes = list(chain.from_iterable([file.shapes for file in read]))
    counts = np.array([len(file.shapes) for file in read], dtype=np.int32)
    entry = np.repeat(np.arange(len(read), dtype=np.int32), counts)
    outlines, labels = (list(map(attrgetter(key), shapes)) for key in ("points", "label"))
    lengths = np.fromiter(map(len, outlines), np.int64, len(shapes))
    polygon = np.array([shape.shape_type == "polygon" for shape in shapes], dtype=bool)
    points = np.fromiter(chain.from_iterable(chain.from_iterable(outlines)), np.float64)
    codes = {name: -1 - index for index, name in enumerate(dict.fromkeys(labels))}
    label = np.fromiter(map(codes.__getitem__, labels), np.int32, len(shapes))
    unusual = [code for name, code in codes.items() if not name.strip() or unpadded(name) != name]
    faulty = (lengths < 2 + polygon) | np.isin(label, unusual)
    owners = np.repeat(np.arange(len(shapes)), 2 * lengths)  # of each number
    faulty[owners[np.abs(points) > limits.COORDINATE]] = True
    if again := set(entry[faulty].tolist()):
        rest = [b"" if index in again else text for index, text in enumerate(texts)]
        return scan(rest, attributes_of)[0], odd | again
    starts, points = lengths.cumsum() - lengths, points.reshape(-1, 2)
    ways = list(map(msgspec.json.encode, map(attrgetter(*_DETAILS), shapes)))
    known = {way: index for index, way in enumerate(dict.fromkeys(ways))}
    details = (dict(zip(_DETAILS, msgspec.json.decode(way), strict=True)) for way in known)
    sizes = np.array([(file.width, file.height) for file in read], dtype=np.int32).reshape(-1, 2)
    return Columns(
        sizes=sizes * (sizes > 0).all(axis=1, keepdims=True),
        entry=entry,
        record=places_in(entry),
        label=label,
        edges=np.hstack([each.reduceat(points, starts) for each in (np.minimum, np.maximum)]),
        score=np.array([shape.score for shape in shapes], dtype=np.float64),
        kind=np.where(polygon, Kind.POLYGON, Kind.BOX).astype(np.uint8),
        attributes=np.fromiter(map(known.__getitem__, ways), np.int32, len(ways)),
        names=list(codes),
        attribute_sets=list(map(attributes_of, details)),
    ), odd


def _decoded(text: bytes) -> _File | None:
    try:
        file = _DECODER.decode(text) if text else _NOTHING
    except (ValueError, RecursionError):
        return None
    groups = [shape.group_id for shape in file.shapes if shape.group_id is not None]
    plain = len(set(groups)) == len(groups) and abs(file.width) + abs(file.height) < 2**31
    return file if plain else None

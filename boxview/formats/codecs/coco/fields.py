"""Between the fields of one COCO annotation and what they mean."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from typing import Any

import numpy as np

from boxview.formats.carriers.base import BadRecord, number, points_in, rounded, truth
from boxview.formats.codec import Annotation
from boxview.formats.shared.rotation import ROTATION, before_turning, rotation_in, turned_box
from boxview.model import geometry, limits
from boxview.model.arrays import Floats, Ints
from boxview.model.attributes import FLAGS, Attributes
from boxview.model.box import Box
from boxview.model.dataset import Dataset
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Kind, Mask, OrientedBox, Polygon, Shape
from boxview.model.skeleton import Skeleton

Fields = dict[str, Any]

LISTS = ("images", "annotations", "categories")
ORIENTED = "oriented"  # the attribute which says that a polygon is an oriented box
_OWN_KEYS = ("iscrowd", "ignore")  # attributes that stand beside "attributes"
_REQUIRED = ("category_id", "bbox", "area", "iscrowd")


def bbox_of(fields: Fields) -> tuple[float, float, float, float]:
    """Return x, y, width and height, or raise BadRecord."""
    written = fields.get("bbox")
    if not written and (shape := shape_of(fields)) is not None:
        return shape.box.coords("coco")
    points = None if written else keypoints_of(fields)
    if points is not None:
        seen = points[:, 2] > 0
        return Box(*geometry.bounds(points[seen | ~seen.any(), :2]).tolist()).coords("coco")
    if not written and isinstance(fields.get("segmentation"), dict):  # models predict empty masks
        return 0.0, 0.0, 0.0, 0.0
    if not written:
        raise BadRecord('The annotation has no "bbox".')
    values = [v for v in map(number, written) if v is not None] if isinstance(written, list) else []
    if len(values) != 4 or len(written) != 4:
        raise BadRecord(f'"bbox" is {json.dumps(written)[:60]}, not four numbers.')
    return values[0], values[1], values[2], values[3]


def shape_of(fields: Fields) -> Shape | None:
    written = fields.get("segmentation")
    if not isinstance(written, list):
        return _mask(written) if isinstance(written, dict) else None
    pieces = written if all(isinstance(piece, list) for piece in written) else [written]
    outlines = [p for piece in pieces if (p := _whole_points(piece, 2)) is not None and len(p) > 2]
    if [len(each) for each in outlines] == [4] and _given(fields).get(ORIENTED) is True:
        return OrientedBox.from_corners(outlines[0])
    return Polygon(*outlines) if outlines else None


def keypoints_of(fields: Fields) -> Floats | None:
    return _whole_points(fields.get("keypoints"), 3)


def _whole_points(values: object, width: int) -> Floats | None:
    """A list that ends in the middle of a point gives those before it."""
    if (numbers := points_in(values, 1)) is None or len(numbers) < width:
        return None
    return numbers[: len(numbers) // width * width].reshape(-1, width)


def as_written(values: Fields, record: Fields) -> Fields:
    """Return a record's values with its own faulty ones, so that a change replaces those."""
    own: Fields = {key: record[key] for key in ("area", "num_keypoints") if key in record}
    for key in ("segmentation", "keypoints"):
        if key in record and _count(record.get(key)) != _count(values.get(key)):
            own[key] = record[key]
    return values | own


def _count(numbers: object) -> int:
    return sum(map(_count, numbers)) if isinstance(numbers, list) else 1


def _given(fields: Fields) -> Fields:
    return given if isinstance(given := fields.get("attributes"), dict) else {}


def _mask(runs: Fields) -> Mask | None:
    from hotcoco import mask

    with suppress(ValueError, TypeError, KeyError, OverflowError):
        if math.prod(runs["size"]) <= limits.IMAGE_PIXELS:
            pixels = mask.decode({"size": runs["size"], "counts": runs["counts"]})
            return Mask(pixels) if pixels.any() else None
    return None


def form_of(fields: Fields) -> Form:
    edges = NOTATIONS["coco"].to_edges(bbox_of(fields))
    form = Form(edges, shape_of(fields), keypoints_of(fields))
    if form.kind == Kind.BOX and (degrees := rotation_in(_given(fields))):
        return Form.of(turned_box(edges, degrees))
    return form


def without_geometry(attributes: Attributes) -> Fields:
    """Return an oriented box's attributes, less those that only state its shape."""
    return {key: value for key, value in attributes.items() if key not in (ROTATION, ORIENTED)}


def example_fields(data: Dataset, rows: Ints) -> Fields:
    """Return what every record of a new file needs, if trainers are to load these rows' shapes."""
    kinds, example = data.boxes.kind[rows], Fields()
    poses = data.forms_of(rows[kinds == Kind.POSE][:1])
    if np.isin(kinds, (Kind.POLYGON, Kind.ORIENTED, Kind.MASK)).any() or any(
        f.shape for f in poses
    ):
        example["segmentation"] = [[]]
    for form in poses:
        example |= {"keypoints": [0, 0, 0] * len(form.named_keypoints()), "num_keypoints": 0}
    return example


def category_fields(skeleton: Skeleton) -> Fields:
    return {
        "keypoints": list(skeleton.names),
        "skeleton": [[a + 1, b + 1] for a, b in skeleton.links],
    }


def attributes_of(given: object, crowd: bool | None, ignored: bool) -> Fields:
    values = dict(given) if isinstance(given, dict) else {}
    values |= {name: truth(values[name]) for name in FLAGS if name in values}
    return (
        values
        | ({} if crowd is None else {"iscrowd": crowd})
        | ({"ignore": True} if ignored else {})
    )


def fields_of(annotation: Annotation, like: Fields, decimals: int = 2) -> Fields:
    """Return the fields that a record needs, and those of another that an annotation can have."""
    form, attributes = annotation.form, dict(annotation.attributes)
    edges, shaped = form.edges, form.shape is not None
    as_cvat = ROTATION in _given(like) and not like.get("segmentation")
    if isinstance(form.shape, OrientedBox) and as_cvat and form.keypoints is None:
        (edges, attributes[ROTATION]), shaped = before_turning(form.shape), False
    elif isinstance(form.shape, OrientedBox):
        attributes[ORIENTED] = True
    elif as_cvat and not annotation.new and rotation_in(_given(like)):
        attributes.setdefault(ROTATION, 0.0)
    bbox = rounded(NOTATIONS["coco"].from_edges(edges), decimals)
    keypoints = form.keypoints
    if keypoints is None and isinstance(like.get("keypoints"), list):
        keypoints = np.zeros((len(like["keypoints"]) // 3, 3))
    triples = [] if keypoints is None else rounded(keypoints, decimals)
    # Trainers that load masks fail on a file in which only some annotations have one.
    outlined = like.get("segmentation") and (annotation.new or form.shape or shape_of(like))
    values = {
        "category_id": annotation.number,
        "bbox": bbox,
        "area": _area(annotation, bbox, like),
        "iscrowd": int(bool(attributes.get("iscrowd"))),
        "segmentation": _segmentation(annotation, like, decimals) if shaped or outlined else [],
        "keypoints": [n for x, y, seen in triples for n in (x, y, min(math.ceil(seen), 2))],
        "num_keypoints": sum(seen > 0 for _, _, seen in triples),
        "attributes": {key: value for key, value in attributes.items() if key not in _OWN_KEYS},
        "ignore": int(bool(attributes.get("ignore"))),
        "score": 1.0 if annotation.score is None else annotation.score,
    }
    needed = [key for key, value in values.items() if value and key not in ("area", "score")]
    needed += [*_REQUIRED * annotation.new, *["score"] * (annotation.score is not None)]
    return {key: value for key, value in values.items() if key in like or key in needed}


def _area(annotation: Annotation, bbox: list[float], like: Fields) -> Any:
    """An area is the shape's, or else follows the box if it described that. Any other stays."""
    shape, stated = annotation.form.shape, number(like.get("area"))
    boxed = shape is None
    if stated is not None and not annotation.new and not annotation.form.mended:
        own = math.prod(bbox_of(like)[2:])
        # Without a shape, the area can only have come from the box, however it was rounded.
        slack = 0.006 + 1e-6 * abs(own) if like.get("segmentation") else 1 + 0.01 * abs(own)
        boxed = abs(stated - own) <= slack and (shape is None or not annotation.form.fits)
        if not boxed and shape is None and shape_of(like) is None:
            return like["area"]
    return rounded(bbox[2] * bbox[3] if boxed or shape is None else shape.area, 4)


def _segmentation(annotation: Annotation, like: Fields, decimals: int) -> Any:
    shape, own = annotation.form.shape, None if annotation.new else like.get("segmentation")
    if not isinstance(shape, Mask):
        return [rounded(outline.ravel(), decimals) for outline in annotation.form.outlines()]
    from hotcoco import mask

    height, width = shape.array.shape
    runs: Any = {"size": [height, width], "counts": shape.run_lengths((width, height))}
    listed = annotation.attributes.get("iscrowd")  # as in the official files
    if not (isinstance(own.get("counts"), list) if isinstance(own, dict) else listed):
        runs["counts"] = mask.frPyObjects(runs, height, width)["counts"].decode()
    return runs

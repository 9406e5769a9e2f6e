"""Labels and predictions as the records that COCO's evaluation takes, for scoring their shapes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from boxview.model.forms import Form
from boxview.model.shapes import Kind, Mask, OrientedBox, Size

Fields = dict[str, Any]

_PERSON_IN_BOX = 0.53  # the share that Ultralytics takes for a pose's area


def comparable(form: Form, iou_type: str, size: Size) -> Form:
    """Return a form with the kind of shape that is scored. A plain box counts as its outline."""
    if iou_type == "oriented":
        return form.converted(Kind.ORIENTED, size)
    return form if form.shape is not None else form.converted(Kind.POLYGON, size)


def shape_fields(form: Form, iou_type: str, size: Size, keypoints: int) -> Fields:
    """Return what is compared, and the area that goes with it."""
    if iou_type == "keypoints":
        points = np.zeros((0, 3)) if form.keypoints is None else form.keypoints
        points = np.vstack([points, np.zeros((keypoints, 3))])[:keypoints]
        area = form.area if form.shape else _PERSON_IN_BOX * form.area
        count = int(np.count_nonzero(points[:, 2] > 0))
        return {"keypoints": points.ravel().tolist(), "num_keypoints": count, "area": area}
    shape = comparable(form, iou_type, size).shape
    if iou_type == "oriented":
        box = shape if isinstance(shape, OrientedBox) else OrientedBox(0, 0, 0, 0, 0)
        numbers = [box.cx, box.cy, box.width, box.height, math.radians(box.angle)]
        return {"obb": numbers, "area": box.area}
    if shape is None or isinstance(shape, Mask):
        return _runs(shape, size)
    return {"segmentation": [p.ravel().tolist() for p in shape.outlines()], "area": shape.area}


def _runs(mask: Mask | None, size: Size) -> Fields:
    counts = [math.prod(size)] if mask is None else mask.run_lengths(size)
    return {"segmentation": {"size": list(size[::-1]), "counts": counts}, "area": sum(counts[1::2])}


def predicted_area(fields: Fields, boxed: bool) -> float:
    """As in pycocotools, a result's size is its box's if it came with one."""
    if boxed:
        return float(math.prod(fields["bbox"][2:]))
    if "keypoints" in fields:
        return float(np.ptp(np.reshape(fields["keypoints"], (-1, 3))[:, :2], axis=0).prod())
    return float(fields["area"])

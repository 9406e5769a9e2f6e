"""Average precision, as COCO and Pascal VOC define it."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.analysis.matching import (
    Pairs,
    by_confidence,
    groups_of,
    leading,
    overlapping,
    ranks,
    rows_in,
    share_inside,
)
from boxview.analysis.shape_overlap import form_iou
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints, positions_of, unique
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset
from boxview.model.forms import Form
from boxview.model.progress import Progress
from boxview.model.shapes import Kind, Mask, OrientedBox, Size

METRICS = {"coco": "COCO", "voc07": "VOC 2007, 11 points", "voc12": "VOC 2012, by area"}
# What may be compared, by hotcoco's name for it.
IOU_TYPES = {"box": "bbox", "mask": "segm", "oriented": "obb", "keypoints": "keypoints"}
USUAL_IOU = 0.5
UNCAPPED = "AP_all"
FIGURES = {
    UNCAPPED: "AP of all predictions; the rest count 100 per image and class",
    "AP": "average precision",
    "AP50": "average precision at IoU 0.50",
    "AP75": "average precision at IoU 0.75",
    "APs": "average precision on small objects, up to 32² px",
    "APm": "average precision on medium objects",
    "APl": "average precision on large objects, from 96² px",
    "AR1": "average recall with 1 prediction per image and class",
    "AR10": "average recall with 10 predictions",
    "AR100": "average recall with 100 predictions",
    "AR": "average recall with 20 predictions per image and class",
    "AR50": "average recall at similarity 0.50",
    "AR75": "average recall at similarity 0.75",
    "ARs": "average recall of small objects, up to 32² px",
    "ARm": "average recall of medium objects",
    "ARl": "average recall of large objects, from 96² px",
    "mAP": "mean of the classes' average precision",
}

_SIZES = ("", "s", "m", "l")  # in the order of COCO's area ranges
_MOST_DETECTIONS = (1, 10, 100)
_COCO_RECALLS = np.linspace(0, 1, 101)
_VOC07_RECALLS = np.arange(11) / 10  # divided, since 3 × 0.1 is a little more than 0.3
_POSE_SIZES = ("", "m", "l")
_PERSON_KEYPOINTS = 17
_PER_STEP = 100_000  # predictions
_CLASSES_PER_STEP = 100
_FORMS_AT_ONCE = 1000
Fields = dict[str, Any]

_PERSON_IN_BOX = 0.53  # the share that Ultralytics takes for a pose's area


class Scoring(Struct, frozen=True):
    """What is scored."""

    data: Dataset
    predicted: BoxTable
    images: Bools
    tie_order: Ints  # each image's rank among equal scores
    areas: Floats | None = None  # of the labels, where not their boxes'
    last_pixel: int = 0  # 1 where the devkit, which counts both ends, finds each side longer
    iou_type: str = "box"
    shapes: Dataset | None = None  # the predictions with their forms, unless boxes are compared
    boxed: bool = True  # the predictions came with boxes, and not only with shapes

    def forms(self, data: Dataset, rows: Ints) -> Iterator[tuple[Form, Size]]:
        """Yield the forms of the labels or of shapes, each with its image's size."""
        for some in np.split(rows, range(_FORMS_AT_ONCE, len(rows), _FORMS_AT_ONCE)):
            sizes = map(self.data.images.size_of, data.boxes.image[some].tolist())
            yield from zip(data.forms_of(some), sizes, strict=True)


class Scores(Struct, frozen=True):
    summary: dict[str, float | None]  # None where no label falls under a figure
    classes: dict[int, float]  # AP by class id, for those with labels
    labels: dict[int, int]  # how many had to be found, by class id
    uncapped: Scores | None = None  # where COCO's cap left predictions out

    def uncapped_first(self) -> Scores:
        """Return what to show: a dense image's AP means little under the cap."""
        whole = self.uncapped or self
        return Scores(whole.summary | self.summary, whole.classes, whole.labels)


def score(
    scoring: Scoring, metric: str, iou: float | None = None, progress: Progress | None = None
) -> Scores:
    """With no iou, COCO averages over its ten thresholds."""
    if metric == "coco":
        return _coco_scores(scoring, iou, progress or Progress())
    return _voc_scores(scoring, iou or USUAL_IOU, _VOC07_RECALLS if metric == "voc07" else None)


def _coco_scores(scoring: Scoring, iou: float | None, progress: Progress) -> Scores:
    """Classes are scored apart anyway, so a few at a time saves memory and allows cancelling."""
    labels, predicted = scoring.data.boxes, scoring.predicted
    rows, own = rows_in(labels, scoring.images), rows_in(predicted, scoring.images)
    class_ids = unique(labels.label[rows])
    thresholds = np.linspace(0.5, 0.95, 10) if iou is None else np.array([iou])
    posed = scoring.iou_type == "keypoints"
    if not len(class_ids):
        nothing = np.full((len(thresholds), 0, len(_SIZES), len(_MOST_DETECTIONS)), -1.0)
        return Scores(_summary(nothing, nothing, thresholds, posed), {}, {})
    uncapped = None
    if not posed and np.bincount(predicted.image[own]).max(initial=0) > _MOST_DETECTIONS[-1]:
        own = own[np.isin(predicted.label[own], class_ids)]
        places = ranks(groups_of(predicted, own, by_class=True), predicted.score[own])
        if not (counted := places < _MOST_DETECTIONS[-1]).all():
            uncapped, own = _uncapped_scores(scoring, rows, own, thresholds), own[counted]
    labelled, seen = labels.label[rows], predicted.label[own]
    load = np.bincount(seen, minlength=class_ids[-1] + 1)[class_ids].cumsum() // _PER_STEP
    steps = load + np.arange(len(class_ids)) // _CLASSES_PER_STEP
    parts = []
    for step in unique(steps).tolist():
        progress.report("Scoring", step, int(steps[-1]) + 1)
        some = class_ids[steps == step]
        wanted = np.zeros(max(seen.max(initial=0), class_ids[-1]) + 1, dtype=bool)
        wanted[some] = True  # several times faster than isin
        chosen = rows[wanted[labelled]], own[wanted[seen]]
        run = (_box_run if scoring.shapes is None else _shape_run)(scoring, *chosen, some.tolist())
        run.params.iou_thrs = thresholds.tolist()
        run.evaluate()
        run.accumulate()
        parts.append(
            (np.asarray(run.eval["precision"]).mean(axis=1), np.asarray(run.eval["recall"]))
        )
    # By threshold, class, size and most detections; -1 where there are no labels.
    precision, recall = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    summary = _summary(precision, recall, thresholds, posed)
    each = {
        class_id: _mean(precision[:, i, 0, -1]) for i, class_id in enumerate(class_ids.tolist())
    }
    classes = {class_id: ap for class_id, ap in each.items() if ap is not None}
    totals = np.bincount(labelled[~scoring.data.having(rows, "iscrowd")]).tolist()
    return Scores(summary, classes, {class_id: totals[class_id] for class_id in classes}, uncapped)


def _mean(values: Floats) -> float | None:
    return float(values[values > -1].mean()) if (values > -1).any() else None


def _summary(
    precision: Floats, recall: Floats, thresholds: Floats, posed: bool
) -> dict[str, float | None]:
    steps = {"": slice(None)} | {str(n): np.isclose(thresholds, n / 100) for n in (50, 75)}
    sizes = [(name, index) for index, name in enumerate(_POSE_SIZES if posed else _SIZES) if index]
    summary = {f"AP{name}": _mean(precision[step, :, 0, -1]) for name, step in steps.items()}
    summary |= {f"AP{name}": _mean(precision[..., index, -1]) for name, index in sizes}
    if posed:
        summary |= {f"AR{name}": _mean(recall[step, :, 0, -1]) for name, step in steps.items()}
    else:
        summary |= {f"AR{n}": _mean(recall[..., 0, i]) for i, n in enumerate(_MOST_DETECTIONS)}
    return summary | {f"AR{name}": _mean(recall[..., index, -1]) for name, index in sizes}


def _pairs(scoring: Scoring, own: Ints, rows: Ints, least: float, crowd: bool = False) -> Pairs:
    """Return the predictions and labels of one class that overlap by least or more."""
    sides = scoring.predicted, own, scoring.data.boxes, rows
    if scoring.shapes is None:
        measure = share_inside if crowd else geometry.iou
        return overlapping(*sides, least, same_class=True, measure=measure)
    near = overlapping(*sides, 0, same_class=True)
    first, second = (
        (_comparable(form, scoring.iou_type, size) for form, size in scoring.forms(*side))
        for side in ((scoring.shapes, near.first), (scoring.data, near.second))
    )
    overlap = [form_iou(a, b, crowd=crowd) for a, b in zip(first, second, strict=True)]
    return Pairs(near.first, near.second, np.array(overlap)).reaching(least)


def _uncapped_scores(scoring: Scoring, rows: Ints, own: Ints, thresholds: Floats) -> Scores:
    """COCO's AP of all predictions. hotcoco would compare each with each label of its image."""
    labels, predicted, own = scoring.data.boxes, scoring.predicted, _ranked(scoring, own)
    crowd, least = scoring.data.having(rows, "iscrowd"), thresholds.min()
    pairs, inside = (
        _pairs(scoring, own, rows[crowd == each], least, each) for each in (False, True)
    )
    class_ids, totals = np.unique(labels.label[rows[~crowd]], return_counts=True)
    ranked = [own[each] for each in positions_of(predicted.label[own], class_ids)]
    precision = np.zeros((len(thresholds), len(class_ids)))
    matched = by_confidence(pairs, predicted)
    for step, threshold in enumerate(thresholds.tolist()):
        if len(matched.reaching(threshold)) < len(matched):  # or all would choose the same again
            matched = by_confidence(pairs := pairs.reaching(threshold), predicted)
        true, false = np.zeros(len(predicted), bool), np.ones(len(predicted), bool)
        true[matched.first] = True
        false[inside.reaching(threshold).first] = False
        for index, each in enumerate(ranked):
            hits = true[each[true[each] | false[each]]]
            precision[step, index] = _average_precision(hits, totals[index], _COCO_RECALLS)
    summary = {UNCAPPED: float(precision.mean()) if precision.size else None}
    classes = dict(zip(class_ids.tolist(), precision.mean(axis=0).tolist(), strict=True))
    return Scores(summary, classes, dict(zip(classes, totals.tolist(), strict=True)))


def _box_run(scoring: Scoring, rows: Ints, own: Ints, class_ids: list[int]) -> Any:
    """Return hotcoco's evaluation, ready to run. Image ids are made up to sort in tie order."""
    import hotcoco

    labels, predicted, ids = scoring.data.boxes, scoring.predicted, scoring.tie_order + 1
    boxes = _xywh(labels, rows)
    label_ids = ids[labels.image[rows]]
    own_ids = ids[predicted.image[own]]
    used = np.flatnonzero(np.bincount(np.concatenate([label_ids, own_ids])))
    truth = hotcoco.COCO.from_arrays(
        [{"id": each, "width": 0, "height": 0} for each in used.tolist()],
        [{"id": each, "name": str(each)} for each in class_ids],
        label_ids,
        labels.label[rows],
        boxes,
        area=boxes[:, 2] * boxes[:, 3] if scoring.areas is None else scoring.areas[rows],
        iscrowd=scoring.data.having(rows, "iscrowd"),
    )
    results = own_ids, _xywh(predicted, own), predicted.score[own], predicted.label[own]
    return hotcoco.COCOeval(truth, truth.load_res(np.column_stack(results)), "bbox")


def _shape_run(scoring: Scoring, rows: Ints, own: Ints, class_ids: list[int]) -> Any:
    import hotcoco

    data, ids = scoring.data, (scoring.tie_order + 1).tolist()
    count = max((len(each.names) for each in data.skeletons_of(rows).values()), default=1)
    assert scoring.shapes is not None

    def records(side: Dataset, chosen: Ints) -> Iterator[tuple[int, dict[str, Any]]]:
        for row, (form, size) in zip(chosen.tolist(), scoring.forms(side, chosen), strict=True):
            if side is not data and side.boxes.kind[row] == Kind.MASK and form.shape is None:
                form = Form(np.zeros(4))  # an empty mask finds nothing, whatever its box
            fields = _shape_fields(form, scoring.iou_type, size, count)
            fields["bbox"] = _xywh(side.boxes, np.array([row]))[0].tolist()
            owners = {
                "image_id": ids[side.boxes.image[row]],
                "category_id": int(side.boxes.label[row]),
            }
            yield row, {"id": row + 1, **owners, **fields}

    crowds, labels, results = set(rows[data.having(rows, "iscrowd")].tolist()), [], []
    for row, fields in records(data, rows):
        area = fields["area"] if scoring.areas is None else float(scoring.areas[row])
        labels.append(fields | {"area": area, "iscrowd": int(row in crowds)})
    for row, fields in records(scoring.shapes, own):
        area, sure = _predicted_area(fields, scoring.boxed), float(scoring.predicted.score[row])
        results.append(fields | {"area": area, "iscrowd": 0, "score": sure})
    images = [
        {"id": ids[image], "width": width, "height": height}
        for image in unique(data.boxes.image[rows], scoring.predicted.image[own]).tolist()
        for width, height in [data.images.size_of(image)]
    ]
    shared = {"images": images, "categories": [{"id": i, "name": str(i)} for i in class_ids]}
    truth, found = (hotcoco.COCO(shared | {"annotations": each}) for each in (labels, results))
    run = hotcoco.COCOeval(truth, found, IOU_TYPES[scoring.iou_type])
    if count != _PERSON_KEYPOINTS:  # nobody has measured their spread; this is Ultralytics' guess
        run.params.kpt_oks_sigmas = [1 / count] * count
    return run


def _xywh(table: BoxTable, rows: Ints) -> Floats:
    """Rounding gives back the widths that a file stated, which ties depend on."""
    edges = table.edges.take(rows, 0)
    for axis in (0, 1):
        edges[:, axis + 2] = (edges[:, axis + 2] - edges[:, axis]).round(10)
    return edges


def _ranked(scoring: Scoring, rows: Ints) -> Ints:
    """Sort predictions by falling score; equal ones by image, then as in their file."""
    predicted = scoring.predicted
    return rows[
        np.lexsort((rows, scoring.tie_order[predicted.image[rows]], -predicted.score[rows]))
    ]


def _voc_scores(scoring: Scoring, iou: float, recalls: Floats | None) -> Scores:
    """As in the devkit, a prediction whose best label is taken has no second choice."""
    labels, predicted = copy.copy(scoring.data.boxes), copy.copy(scoring.predicted)
    for table in (labels, predicted):
        table.edges = table.edges + np.array([0, 0, 1, 1]) * scoring.last_pixel
    rows, own = (
        rows_in(labels, scoring.images),
        _ranked(scoring, rows_in(predicted, scoring.images)),
    )
    widened = replace(scoring, data=replace(scoring.data, boxes=labels), predicted=predicted)
    best = _pairs(widened if scoring.shapes is None else scoring, own, rows, iou).best_of_first()
    taken = np.full(len(predicted), -1)
    taken[best.first] = best.second
    taken[best.first[scoring.data.having(best.second, "difficult", "iscrowd")]] = -2
    own = own[taken[own] != -2]
    true = (taken[own] >= 0) & leading(taken[own])
    counted = rows[~scoring.data.having(rows, "difficult", "iscrowd")]
    class_ids, totals = np.unique(labels.label[counted], return_counts=True)
    places = positions_of(predicted.label[own], class_ids)
    classes = {
        class_id: _average_precision(true[each], total, recalls)
        for class_id, total, each in zip(class_ids.tolist(), totals.tolist(), places, strict=True)
    }
    mean = float(np.mean([*classes.values()])) if classes else None
    return Scores({"mAP": mean}, classes, dict(zip(classes, totals.tolist(), strict=True)))


def _average_precision(true: Bools, labels: int, recalls: Floats | None) -> float:
    """Take the mean of the best precision at these recalls, or else the area under it."""
    found = np.cumsum(true)
    envelope = np.maximum.accumulate((found / np.arange(1, len(true) + 1))[::-1])[::-1]
    if recalls is None:
        return float(envelope[true].sum() / labels)
    return float(np.append(envelope, 0)[(found / labels).searchsorted(recalls)].mean())


def _comparable(form: Form, iou_type: str, size: Size) -> Form:
    """Return a form with the kind of shape that is scored. A plain box counts as its outline."""
    if iou_type == "oriented":
        return form.converted(Kind.ORIENTED, size)
    return form if form.shape is not None else form.converted(Kind.POLYGON, size)


def _shape_fields(form: Form, iou_type: str, size: Size, keypoints: int) -> Fields:
    """Return what is compared, and the area that goes with it."""
    if iou_type == "keypoints":
        points = np.zeros((0, 3)) if form.keypoints is None else form.keypoints
        points = np.vstack([points, np.zeros((keypoints, 3))])[:keypoints]
        area = form.area if form.shape else _PERSON_IN_BOX * form.area
        count = int(np.count_nonzero(points[:, 2] > 0))
        return {"keypoints": points.ravel().tolist(), "num_keypoints": count, "area": area}
    shape = _comparable(form, iou_type, size).shape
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


def _predicted_area(fields: Fields, boxed: bool) -> float:
    """As in pycocotools, a result's size is its box's if it came with one."""
    if boxed:
        return float(math.prod(fields["bbox"][2:]))
    if "keypoints" in fields:
        return float(np.ptp(np.reshape(fields["keypoints"], (-1, 3))[:, :2], axis=0).prod())
    return float(fields["area"])

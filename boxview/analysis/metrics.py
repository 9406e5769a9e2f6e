"""Average precision, as COCO and Pascal VOC define it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from boxview.analysis.matching import flagged, leading, overlapping, rows_in
from boxview.model.arrays import Floats, Ints, Mask
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset
from boxview.model.notation import NOTATIONS

METRICS = {"coco": "COCO", "voc07": "VOC 2007, 11 points", "voc12": "VOC 2012, by area"}
USUAL_IOU = 0.5
FIGURES = {
    "AP": "average precision",
    "AP50": "at IoU 0.50",
    "AP75": "at IoU 0.75",
    "APs": "of small objects, up to 32² px",
    "APm": "of medium objects",
    "APl": "of large objects, from 96² px",
    "AR1": "average recall, with 1 prediction per image and class",
    "AR10": "with 10",
    "AR100": "with 100",
    "ARs": "of small objects, up to 32² px",
    "ARm": "of medium objects",
    "ARl": "of large objects, from 96² px",
    "mAP": "mean of the classes' average precision",
}

_SIZES = ("", "s", "m", "l")  # in the order of COCO's area ranges
_MOST_DETECTIONS = (1, 10, 100)


@dataclass(frozen=True)
class Trial:
    """What is scored."""

    data: Dataset
    predicted: BoxTable
    images: Mask
    tie_order: Ints  # each image's rank among equal scores
    areas: Floats | None = None  # of the labels, where not their boxes'


@dataclass(frozen=True)
class Scores:
    summary: dict[str, float | None]  # None where no label falls under a figure
    classes: dict[int, float]  # AP by class id, for those with labels


@dataclass(frozen=True)
class CocoColumns:
    """Plain arrays, so that a helper process can score them."""

    image_ids: Ints
    labels: Ints  # (n, 3): image id, class id, crowd
    boxes: Floats
    areas: Floats
    results: Floats  # (n, 7): image id, x, y, w, h, score, class id
    iou: float | None  # None for the usual ten thresholds


def score(trial: Trial, metric: str, iou: float | None = None) -> Scores:
    if metric == "coco":
        return coco_scores(coco_columns(trial, iou))
    return _voc_scores(trial, iou or USUAL_IOU, eleven_points=metric == "voc07")


def coco_columns(trial: Trial, iou: float | None) -> CocoColumns:
    labels, predicted, ids = trial.data.boxes, trial.predicted, trial.tie_order + 1
    rows, own = rows_in(labels, trial.images), rows_in(predicted, trial.images)
    own = own[np.isin(predicted.label[own], labels.label[rows])]

    def xywh(edges: Floats) -> Floats:
        """Rounding gives back the widths that a file stated, which ties depend on."""
        numbers = NOTATIONS["coco"].from_edges(edges)
        numbers[:, 2:] = numbers[:, 2:].round(10)
        return numbers

    boxes = xywh(labels.edges[rows])
    crowd = flagged(trial.data, rows, "iscrowd")
    results = (ids[predicted.image[own]], xywh(predicted.edges.take(own, 0)), predicted.score[own])
    return CocoColumns(
        ids[trial.images],
        np.column_stack([ids[labels.image[rows]], labels.label[rows], crowd]),
        boxes,
        boxes[:, 2] * boxes[:, 3] if trial.areas is None else trial.areas[rows],
        np.column_stack([*results, predicted.label[own]]),
        iou,
    )


def coco_scores(columns: CocoColumns) -> Scores:
    import hotcoco

    class_ids = np.unique(columns.labels[:, 1]).tolist()
    truth = hotcoco.COCO.from_arrays(
        [{"id": each, "width": 0, "height": 0} for each in np.sort(columns.image_ids).tolist()],
        [{"id": each, "name": str(each)} for each in class_ids],
        columns.labels[:, 0],
        columns.labels[:, 1],
        columns.boxes,
        area=columns.areas,
        iscrowd=columns.labels[:, 2],
    )
    run = hotcoco.COCOeval(truth, truth.load_res(columns.results), "bbox")
    if columns.iou is not None:
        run.params.iou_thrs = [columns.iou]
    run.evaluate()
    run.accumulate()
    # Threshold, recall, class, size and most detections; -1 where there are no labels.
    arrays = run.eval or {}
    precision, recall = np.asarray(arrays["precision"]), np.asarray(arrays["recall"])
    thresholds = np.asarray(run.params.iou_thrs)

    def mean(values: Floats) -> float | None:
        return float(values[values > -1].mean()) if (values > -1).any() else None

    summary = {"AP": mean(precision[..., 0, -1])}
    for percent in (50, 75):
        summary[f"AP{percent}"] = mean(precision[np.isclose(thresholds, percent / 100), ..., 0, -1])
    summary |= {f"AP{size}": mean(precision[..., i, -1]) for i, size in enumerate(_SIZES) if i}
    summary |= {f"AR{most}": mean(recall[..., 0, i]) for i, most in enumerate(_MOST_DETECTIONS)}
    summary |= {f"AR{size}": mean(recall[..., i, -1]) for i, size in enumerate(_SIZES) if i}
    each = {class_id: mean(precision[:, :, i, 0, -1]) for i, class_id in enumerate(class_ids)}
    return Scores(summary, {class_id: ap for class_id, ap in each.items() if ap is not None})


def ranked(trial: Trial, rows: Ints) -> Ints:
    """Sort predictions by falling score; equal ones by image, then as in their file."""
    predicted = trial.predicted
    return rows[np.lexsort((rows, trial.tie_order[predicted.image[rows]], -predicted.score[rows]))]


def by_class(labels: Ints, class_ids: Ints) -> list[Ints]:
    """Return the positions that hold each class, in their order."""
    order = np.argsort(labels, kind="stable")
    starts, ends = (labels[order].searchsorted(class_ids, side) for side in ("left", "right"))
    return [order[start:end] for start, end in zip(starts, ends, strict=True)]


def _voc_scores(trial: Trial, iou: float, *, eleven_points: bool) -> Scores:
    """As in the devkit, a prediction whose best label is taken has no second choice."""
    labels, predicted = trial.data.boxes, trial.predicted
    rows, own = rows_in(labels, trial.images), ranked(trial, rows_in(predicted, trial.images))
    best = overlapping(predicted, own, labels, rows, iou, same_class=True).best_of_first()
    taken = np.full(len(predicted), -1)
    taken[best.first] = best.second
    taken[best.first[flagged(trial.data, best.second, "difficult", "iscrowd")]] = -2
    own = own[taken[own] != -2]
    true = (taken[own] >= 0) & leading(taken[own])
    counted = rows[~flagged(trial.data, rows, "difficult", "iscrowd")]
    class_ids, totals = np.unique(labels.label[counted], return_counts=True)
    places = by_class(predicted.label[own], class_ids)
    classes = {
        class_id: _average_precision(true[each], total, eleven_points)
        for class_id, total, each in zip(class_ids.tolist(), totals.tolist(), places, strict=True)
    }
    return Scores({"mAP": float(np.mean([*classes.values()])) if classes else None}, classes)


def _average_precision(true: Mask, labels: int, eleven_points: bool) -> float:
    found = np.cumsum(true)
    envelope = np.maximum.accumulate((found / np.arange(1, len(true) + 1))[::-1])[::-1]
    if not eleven_points:
        return float(envelope[true].sum() / labels)
    # Whole numbers, since 3 × 0.1 is a little more than a recall of 0.3.
    reached = (found * 10).searchsorted(np.arange(11) * labels)
    return float(np.append(envelope, 0)[reached].mean())

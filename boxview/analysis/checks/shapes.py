"""Checks of shapes and keypoints. They find nothing until the files' shapes have been measured."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from boxview.analysis.checks.base import Batch, Check, Findings
from boxview.analysis.checks.boxes import is_outside
from boxview.model.arrays import Bools, Ints, unique
from boxview.model.dataset import Dataset
from boxview.model.images import ImageFlag
from boxview.model.shape_faults import Fault, ShapeFaults
from boxview.model.shapes import Kind


def _having(fault: Fault) -> Callable[[Batch], Findings]:
    return lambda batch: batch.found(batch.has(fault))


def _sized(batch: Batch) -> Bools:
    result: Bools = ~batch.data.images.flagged(ImageFlag.NOMINAL_SIZE)[batch.image]
    return result


def _shape_outside(batch: Batch) -> Bools:
    """Where the box leaves the image too, that is the problem, and clipping cuts the shape."""
    oriented = batch.data.boxes.kind[batch.rows] == Kind.ORIENTED  # its box is allowed some more
    alone = ~batch.once(is_outside) & (~oriented | batch.has(Fault.LOOSE_BOX))
    result: Bools = batch.has(Fault.OUTSIDE) & alone & _sized(batch)
    return result


def _loose_box(batch: Batch) -> Findings:
    return batch.found(batch.has(Fault.LOOSE_BOX) & ~batch.once(_shape_outside))


def _keypoint_outside(batch: Batch) -> Findings:
    """In normalized rows it is an error, which the check of the files reports."""
    pixels = not batch.subject.normalized
    return batch.found(batch.has(Fault.KEYPOINT_OUTSIDE) & _sized(batch) & pixels)


def usual_counts(data: Dataset, faults: ShapeFaults) -> Ints:
    """Return how many keypoints each class should have; 0 where nothing tells."""
    counts = np.zeros(len(data.classes.entries), dtype=np.int64)
    rows = np.flatnonzero(faults.keypoints)
    labels = data.boxes.label[rows]
    for class_id in set(unique(labels).tolist()) - data.skeletons.keys():
        counts[class_id] = np.bincount(faults.keypoints[rows[labels == class_id]]).argmax()
    for class_id, skeleton in data.skeletons.items():
        counts[class_id : class_id + 1] = len(skeleton.names)
    return counts


def _wrong_count(batch: Batch) -> Findings:
    counts = batch.faults.keypoints
    if not counts.any() or batch.subject.faults is None:
        return batch.found(np.zeros(len(counts), dtype=bool))
    expected = usual_counts(batch.data, batch.subject.faults)[batch.data.boxes.label[batch.rows]]
    return batch.found((counts > 0) & (expected > 0) & (counts != expected))


def _saying(words: str) -> Callable[[Dataset, int, int, int], str]:
    return lambda data, image, row, other: words.format(f"“{data.label_of(row)}”")


_LOOSE = _saying("A {} box is not the one around its shape. Trainers use one or the other.")
_OUTSIDE = _saying("A {} shape leaves the image, though its box does not.")
_KEYPOINT_OUTSIDE = _saying("A keypoint of a {} lies outside the image, where no model finds it.")
_CROSSING = _saying("A {} polygon crosses itself, so tools disagree on what is inside it.")
_FEW_POINTS = _saying(
    "A {} polygon has under three points, or half a point. Trainers drop it, or crash on it."
)
_STALE = _saying("The area stated for a {} is not its own. Scores by size go by it.")
_WRONG_COUNT = _saying("A {} has too few or too many keypoints. Trainers crash on it.")
_MISCOUNTED = _saying("The num_keypoints of a {} does not count its keypoints. Scores go by it.")

SHAPE_CHECKS = (
    Check("loose-box", "warning", _loose_box, _LOOSE),
    Check("shape-outside", "warning", lambda b: b.found(b.once(_shape_outside)), _OUTSIDE),
    Check("shape-outside", "warning", _keypoint_outside, _KEYPOINT_OUTSIDE),
    Check("bad-polygon", "warning", _having(Fault.CROSSING), _CROSSING),
    Check("bad-polygon", "error", _having(Fault.FEW_POINTS), _FEW_POINTS),
    Check("stale-area", "warning", _having(Fault.STALE_AREA), _STALE),
    Check("keypoint-count", "error", _wrong_count, _WRONG_COUNT),
    Check("keypoint-count", "warning", _having(Fault.MISCOUNTED), _MISCOUNTED),
)

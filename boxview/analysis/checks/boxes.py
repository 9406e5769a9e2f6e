"""Checks of single boxes and of pairs."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from boxview.analysis.checks.base import Batch, Check, Findings
from boxview.analysis.shape_overlap import shape_overlaps
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.dataset import Dataset
from boxview.model.errors import ConflictError
from boxview.model.images import ImageFlag
from boxview.model.shape_faults import SLACK_PIXELS, Fault
from boxview.model.shapes import Kind

_NOTHING = 1e-6  # pixels
_SLACK_SHARE = 0.001  # what three decimals can be off by
_ORIENTED_SLACK_SHARE = 0.01  # a turned rectangle's corner may stick out
_LOWEST, _HIGHEST = -0.0100001, 1.0100001  # what Ultralytics takes for a centre or a size
_TINY_SIDE, _TINY_AREA = 1.99, 15.9  # under 2 px thin, or smaller than 4 × 4


def _either(pairs: Bools) -> Bools:
    result: Bools = pairs[:, 0] | pairs[:, 1]
    return result


def is_empty(batch: Batch) -> Bools:
    return _either(np.abs(batch.extents) < _NOTHING)


def is_inverted(batch: Batch) -> Bools:
    return _either(batch.extents < 0) & ~batch.once(is_empty)


def is_outside(batch: Batch) -> Bools:
    """Tell which boxes leave their image by more than rounding explains."""
    sizes = batch.data.images.size.take(batch.image, axis=0)
    outside = np.zeros(len(batch.rows), bool)
    for column, values in enumerate(batch.edges.T):  # most boxes are ruled out cheaply
        outside |= (values < 0) | (values > sizes[:, column % 2])
    near = np.flatnonzero(outside)
    first, second, sizes = batch.edges[near, :2], batch.edges[near, 2:], sizes[near]
    beyond = np.maximum(-np.minimum(first, second), np.maximum(first, second) - sizes)
    oriented = batch.data.boxes.kind[batch.rows[near]] == Kind.ORIENTED
    share = np.where(oriented, _ORIENTED_SLACK_SHARE, _SLACK_SHARE)[:, None]
    outside[near] = _either(beyond > np.maximum(sizes * share, SLACK_PIXELS))
    outside[near] |= _past_tolerance(batch.data, batch.rows[near])
    return outside if batch.subject.normalized else outside & ~_size_unknown(batch)


def _past_tolerance(data: Dataset, rows: Ints) -> Bools:
    """Ultralytics tests a box's centre and size, not its corners; and of a pose, only the sign."""
    edges, sizes = data.boxes.edges[rows], data.images.size[data.boxes.image[rows]]
    centres, extents = (edges[:, :2] + edges[:, 2:]) / 2 / sizes, geometry.extents(edges) / sizes
    too_high = _either(np.maximum(centres, extents) > _HIGHEST)
    result: Bools = _either(centres < _LOWEST) | (too_high & (data.boxes.kind[rows] != Kind.POSE))
    return result


def _outside(batch: Batch, refused: bool) -> Findings:
    faulty = batch.once(is_outside).copy()
    faulty[faulty] = _past_tolerance(batch.data, batch.rows[faulty]) == refused
    return batch.found(faulty)


def _empty(batch: Batch, refused: bool) -> Findings:
    """Ultralytics loads a row without width or height, unless the other is negative."""
    loaded = batch.subject.normalized & ~_either(batch.extents < 0)
    return batch.found(batch.once(is_empty) & (loaded != refused) & batch.once(_is_all))


def _is_all(batch: Batch) -> Bools:
    """Tell which boxes speak for their annotation: not a point's, nor one that misses its shape."""
    result: Bools = (batch.data.boxes.kind[batch.rows] != Kind.FIGURE) & ~batch.has(Fault.LOOSE_BOX)
    return result


def _is_tiny(batch: Batch) -> Bools:
    width, height = batch.extents.T
    shorter = np.minimum(width, height)
    tiny: Bools = (shorter >= _NOTHING) & ((shorter < _TINY_SIDE) | (width * height < _TINY_AREA))
    tiny &= batch.once(_is_all)
    return tiny & ~_size_unknown(batch) if batch.subject.normalized else tiny


def _size_unknown(batch: Batch) -> Bools:
    result: Bools = (batch.data.images.flags[batch.image] & ImageFlag.NOMINAL_SIZE.value) != 0
    return result


def _has_no_name(batch: Batch) -> Bools:
    entries = batch.data.classes.entries
    nameless = [batch.subject.lists_classes and not entry.named for entry in entries]
    return np.array(nameless, dtype=bool).take(batch.data.boxes.label[batch.rows])


def _twins(batch: Batch, same_class: bool) -> Findings:
    """Report a box once, against the earliest box that it repeats."""
    later, earlier = batch.twins
    label = batch.data.boxes.label
    wanted = np.flatnonzero((label[later] == label[earlier]) == same_class)
    wanted = wanted[np.argsort(earlier[wanted], kind="stable")]
    rows, first = np.unique(later[wanted], return_index=True)
    return batch.found_pairs(rows, earlier[wanted[first]])


def _box(data: Dataset, row: int) -> str:
    return f"A “{data.label_of(row)}” box"


def _pixels(length: float) -> str:
    return f"{length:,.0f}" if length >= 10 else f"{length:.2g}"


def _extents(data: Dataset, row: int) -> Floats:
    return geometry.extents(data.boxes.edges[row])


def _overlap(data: Dataset, row: int, other: int) -> str:
    with suppress(ConflictError):
        return f"{shape_overlaps(data, np.array([row]), np.array([other]))[0]:.0%}"
    return f"{float(geometry.iou(data.boxes.edges[row], data.boxes.edges[other])):.0%}"


def _describe_outside(data: Dataset, image: int, row: int, other: int) -> str:
    edges, size = data.boxes.edges[row], data.images.size[image]
    distance = float(geometry.overshoot(edges, size))
    unsized = data.images.has(image, ImageFlag.NOMINAL_SIZE)
    amount = f"{distance / size[0]:.1%}" if unsized else f"{_pixels(distance)} px"
    inside = geometry.extents(geometry.clipped(edges, size)).all()
    place = f"leaves the image by {amount}" if inside else "lies outside the image"
    refused = _past_tolerance(data, np.array([row]))[0]
    effect = "Ultralytics skips the image." if refused else "Some augmentations fail on that."
    return f"{_box(data, row)} {place}. {effect}"


def _describe_empty(data: Dataset, image: int, row: int, other: int) -> str:
    flat = np.abs(_extents(data, row)) < _NOTHING
    sides = " or ".join(side for side, gone in zip(("width", "height"), flat, strict=True) if gone)
    return f"{_box(data, row)} has no {sides}. Trainers drop it; torchvision's crash on it."


def _describe_inverted(data: Dataset, image: int, row: int, other: int) -> str:
    names = ("left and right", "top and bottom")
    swapped = [name for name, side in zip(names, _extents(data, row), strict=True) if side < 0]
    return (
        f"{_box(data, row)} has its {', and '.join(swapped)} edges swapped. "
        "Trainers skip the image, or crash on it."
    )


def _describe_tiny(data: Dataset, image: int, row: int, other: int) -> str:
    width, height = map(_pixels, _extents(data, row).tolist())
    return f"{_box(data, row)} is only {width} × {height} px, which may be a stray click."


def _describe_duplicate(data: Dataset, image: int, row: int, other: int) -> str:
    return f"Two “{data.label_of(row)}” boxes overlap by {_overlap(data, row, other)}."


def _describe_conflict(data: Dataset, image: int, row: int, other: int) -> str:
    return (
        f"{_box(data, other)} and a “{data.label_of(row)}” box overlap by "
        f"{_overlap(data, row, other)}, so one object may have two classes."
    )


def _describe_nameless(data: Dataset, image: int, row: int, other: int) -> str:
    return (
        f"Class {data.label_of(row)} is not among the dataset's classes. "
        "Trainers skip the image, or crash on it."
    )


BOX_CHECKS = (
    Check("out-of-bounds", "error", lambda b: _outside(b, True), _describe_outside),
    Check("out-of-bounds", "warning", lambda b: _outside(b, False), _describe_outside),
    Check("empty-box", "error", lambda b: _empty(b, True), _describe_empty),
    Check("empty-box", "warning", lambda b: _empty(b, False), _describe_empty),
    Check("inverted-box", "error", lambda b: b.found(is_inverted(b)), _describe_inverted),
    Check("tiny-box", "warning", lambda b: b.found(_is_tiny(b)), _describe_tiny),
    Check("duplicate-box", "warning", lambda b: _twins(b, True), _describe_duplicate),
    Check("conflicting-box", "warning", lambda b: _twins(b, False), _describe_conflict),
    Check("unknown-class", "error", lambda b: b.found(_has_no_name(b)), _describe_nameless),
)

"""Checks of images that need only what their headers say."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from boxview.analysis.checks.base import Batch, Check, Findings
from boxview.model.arrays import Bools, Ints
from boxview.model.dataset import Dataset
from boxview.model.images import ImageFlag, ImageTable

_TURNS = {
    2: "mirrored",
    3: "turned by 180°",
    4: "flipped",
    5: "turned and mirrored",
    6: "turned by 90°",
    7: "turned and mirrored",
    8: "turned by 270°",
}
_FEWEST_SUMMED_UP = 5  # an unlabelled split of this many images is one problem


def has_other_size(table: ImageTable) -> Bools:
    """Tell which files do not have the size that their labels declare."""
    (width, height), (wide, high) = table.size.T, table.stored_size.T
    result: Bools = (width != wide) | (height != high)
    if (table.orientation > 4).any():
        result = (table.shown_size() != table.size).any(axis=1)
    result &= wide > 0
    return result


def _found(batch: Batch, faulty: Bools) -> Findings:
    return Findings.of_images(batch.images[faulty[batch.images]])


def _bare_splits(table: ImageTable) -> tuple[Bools, Ints]:
    """Return which splits have no label file at all, and each split's number of images."""
    count = len(table.split_names)
    sizes = np.bincount(table.split[table.alive], minlength=count)
    unlabelled = table.alive & ~table.labelled
    without = np.bincount(table.split[unlabelled], minlength=count)
    return (without == sizes) & (sizes >= _FEWEST_SUMMED_UP), sizes


def _without_boxes(data: Dataset) -> Bools:
    empty = data.images.alive.copy()
    empty[data.boxes.image[data.boxes.alive]] = False
    return empty


def next_to_label(data: Dataset) -> list[int]:
    """Return the image that stands for each split without labels: its first with no boxes."""
    table = data.images
    if table.labelled.all():
        return []
    bare = np.flatnonzero(_bare_splits(table)[0]).tolist()
    left = (table.among(_without_boxes(data) & (table.split == split)) for split in bare)
    return [int(images[0]) for images in left if len(images)]


def _unlabelled(batch: Batch) -> Findings:
    table = batch.data.images
    faulty = ~table.labelled & ~table.flagged(ImageFlag.MISSING)
    if faulty[batch.images].any():
        listed = ~_bare_splits(table)[0][table.split]
        listed[next_to_label(batch.data)] = True
        faulty &= listed
        faulty[batch.image] = False
    return _found(batch, faulty)


def _rotated(batch: Batch, stored_frame: bool) -> Findings:
    table = batch.data.images
    in_frame = table.flagged(ImageFlag.STORED_FRAME) == stored_frame
    return _found(batch, (table.orientation > 1) & in_frame)


def _describe_unlabelled(data: Dataset, image: int, row: int, other: int) -> str:
    table = data.images
    split = int(table.split[image])
    place = bisect_left(table.order, table.rank[image], key=table.rank.__getitem__)
    previous = int(table.order[place - 1])
    first = place == 0 or table.split[previous] != split
    if first or (not table.labelled[previous] and len(data.boxes.rows_of(previous))):
        bare, sizes = _bare_splits(table)
        if bare[split]:
            where = f" in {table.split_of(image)}" if table.split_of(image) else ""
            left = int(np.count_nonzero(_without_boxes(data) & (table.split == split)))
            if left < sizes[split]:
                return f"Still to label: {left:,} of the {sizes[split]:,} images{where}."
            return f"None of the {sizes[split]:,} images{where} came with labels."
    return f"{table.name(image)} has no labels, so trainers take it for background or leave it out."


def _describe_size(data: Dataset, image: int, row: int, other: int) -> str:
    table = data.images
    stored = table.stored_size[image].tolist()
    real = stored[::-1] if table.shown_orientation(image) > 4 else stored
    width, height = table.size_of(image)
    return (
        f"{table.name(image)} is {real[0]} × {real[1]}, but its labels say {width} × {height}. "
        "Trainers misplace its boxes, or crash on it."
    )


def _turn(data: Dataset, image: int) -> str:
    return f"{data.images.name(image)} is {_TURNS[int(data.images.orientation[image])]} by EXIF"


def _describe_rotated(data: Dataset, image: int, row: int, other: int) -> str:
    return f"{_turn(data, image)}, which not all programs apply. See that its boxes fit."


def _describe_stored_frame(data: Dataset, image: int, row: int, other: int) -> str:
    return (
        f"{_turn(data, image)}, but its boxes belong to the stored pixels. "
        "Trainers that apply EXIF misplace them, or crash."
    )


IMAGE_CHECKS = (
    Check("unlabelled-image", "warning", _unlabelled, _describe_unlabelled),
    Check(
        "size-mismatch", "error", lambda b: _found(b, has_other_size(b.data.images)), _describe_size
    ),
    Check("exif-rotation", "warning", lambda b: _rotated(b, False), _describe_rotated),
    Check("exif-rotation", "error", lambda b: _rotated(b, True), _describe_stored_frame),
)

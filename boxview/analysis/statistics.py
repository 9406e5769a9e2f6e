"""The figures of a dataset, or of the part that a filter keeps."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from boxview.analysis import measures
from boxview.analysis.query import Matches, class_term, split_term
from boxview.model.arrays import Floats, Ints
from boxview.model.dataset import Dataset
from boxview.model.images import ImageFlag

HEAT_CELLS = 25  # along each side; odd, so that centred boxes fall into one cell

# Evenly spaced on a log scale, as uneven ranges would show peaks that are not there.
_SIZE_STEPS = (4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 180, 256, 360, 512, 720, 1024, 1450, 2048)
_ASPECT_STEPS = (0.11, 0.16, 0.22, 0.3, 0.43, 0.6, 0.85, 1.2, 1.7, 2.3, 3.3, 4.6, 6.4, 9)
_COUNT_STEPS = (*range(1, 11), 12, 15, 20, 25, 30, 40, 50, 75, 100, 200, 500, 1000)
_MOST_SINGLE_COUNTS = 30  # up to here, each number of boxes has a bar of its own
_MOST_IMAGE_SIZES = 12


class Bar(Struct, frozen=True):
    label: str
    count: int
    terms: str  # the filter that selects what was counted; "" if there is none
    colour: str | None = None


class Chart(Struct, frozen=True):
    title: str
    counts: str  # "box" or "image"
    bars: list[Bar]
    axis: str = ""  # what a histogram's bars are ranges of; "" when they are categories


class Statistics(Struct, frozen=True):
    images: int
    boxes: int
    empty_images: int
    classes: Chart  # in the classes' order, those without boxes too
    splits: Chart
    class_by_split: Ints  # boxes: a row for each bar of classes, a column for each of splits
    sizes: Chart
    aspects: Chart
    boxes_per_image: Chart  # counts all labels of each image, as the filter's boxes key does
    image_sizes: Chart
    centres: Ints  # boxes per cell of the image, by row from the top and then column


def statistics(
    data: Dataset, matches: Matches | None = None, colours: Mapping[int, str] | None = None
) -> Statistics:
    """Count a dataset. Off the thread that edits, pass a snapshot. Colours go by class id."""
    table, boxes = data.images, data.boxes
    images = table.alive if matches is None else matches.images
    rows = boxes.alive if matches is None else matches.boxes

    def measured(measure: measures.BoxMeasure) -> Floats:
        return measure(boxes, table)[rows]

    shape = len(data.classes.entries), len(table.split_names)
    cells = boxes.label[rows].astype(np.int64) * shape[1] + table.split.take(boxes.image[rows])
    class_by_split = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
    in_use = list(map(table.split_names.index, table.splits()))
    class_by_split = class_by_split[data.classes.order][:, in_use]
    totals = class_by_split.sum(axis=1).tolist()
    classes = [
        Bar(name, count, class_term(name), colours[class_id] if colours else None)
        for class_id, name, count in zip(
            data.classes.order, data.classes.names, totals, strict=True
        )
    ]
    per_split = np.bincount(table.split[images], minlength=shape[1])[in_use].tolist()
    splits = [
        Bar(name or "no split", count, split_term(name))
        for name, count in zip(table.splits(), per_split, strict=True)
    ]
    per_image = data.boxes_per_image()[images]
    sizes = _ranges("size", measured(measures.size), _SIZE_STEPS)
    aspects = _ranges("aspect", measured(measures.aspect), _ASPECT_STEPS)
    known_sizes = table.size[images & ~table.flagged(ImageFlag.NOMINAL_SIZE)]
    return Statistics(
        images=len(per_image),
        boxes=len(cells),
        empty_images=int(np.count_nonzero(per_image == 0)),
        classes=Chart("Boxes per class", "box", classes),
        splits=Chart("Images per split", "image", splits),
        class_by_split=class_by_split,
        sizes=Chart("Box size", "box", sizes, "square root of the area, px"),
        aspects=Chart("Box shape", "box", aspects, "width ÷ height"),
        boxes_per_image=Chart("Boxes per image", "image", _count_ranges(per_image), "boxes"),
        image_sizes=Chart("Image sizes", "image", _image_sizes(known_sizes)),
        centres=_heat(measured(measures.centre_x), measured(measures.centre_y)),
    )


def cell_terms(row: int, column: int) -> str:
    """Return the filter for a cell of the heat map. Outer cells also take what lies beyond."""
    limits = [-math.inf, *(cell / HEAT_CELLS for cell in range(1, HEAT_CELLS)), math.inf]
    across = _between("x", limits[column], limits[column + 1])
    return f"{across} {_between('y', limits[row], limits[row + 1])}"


def _between(key: str, low: float, high: float) -> str:
    terms = [f"{key}>={low:g}"] * math.isfinite(low) + [f"{key}<{high:g}"] * math.isfinite(high)
    return " ".join(terms)


def _binned(values: Floats | Ints, steps: Sequence[float]) -> list[tuple[float, float, int]]:
    """Return each range with its count, from the first that has any to the last."""
    below = [0, *(int(np.count_nonzero(values < step)) for step in steps)]
    below.append(below[-1] + int(np.count_nonzero(values >= steps[-1])))  # NaN is in no range
    counts = np.diff(below)
    limits = list(pairwise([-math.inf, *steps, math.inf]))
    used = np.flatnonzero(counts)
    kept = range(used[0], used[-1] + 1) if len(used) else ()
    return [(*limits[index], int(counts[index])) for index in kept]


def _ranges(key: str, values: Floats, steps: Sequence[float]) -> list[Bar]:
    bars = []
    for low, high, count in _binned(values, steps):
        label = f"{low:g}–{high:g}" if math.isfinite(high) else f"≥ {low:g}"
        label = label if math.isfinite(low) else f"< {high:g}"
        bars.append(Bar(label, count, _between(key, low, high)))
    return bars


def _count_ranges(values: Ints) -> list[Bar]:
    bars = []
    few = values.max(initial=0) <= _MOST_SINGLE_COUNTS
    steps = range(1, _MOST_SINGLE_COUNTS + 2) if few else _COUNT_STEPS
    for start, end, count in _binned(values, steps):
        low, high = max(start, 0), end - 1
        if low == high:
            bars.append(Bar(f"{low}", count, f"boxes:{low}"))
        elif math.isfinite(high):
            bars.append(Bar(f"{low}–{high}", count, f"boxes:{low}..{high}"))
        else:
            bars.append(Bar(f"≥ {low}", count, f"boxes>={low}"))
    return bars


def _image_sizes(sizes: Ints) -> list[Bar]:
    keys, counts = np.unique(sizes[:, 0].astype(np.int64) << 32 | sizes[:, 1], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_IMAGE_SIZES]
    bars = []
    for key, count in zip(keys[commonest].tolist(), counts[commonest].tolist(), strict=True):
        width, height = divmod(key, 1 << 32)
        bars.append(Bar(f"{width} × {height}", count, f"image-width:{width} image-height:{height}"))
    if others := len(keys) - len(bars):
        rest = len(sizes) - sum(bar.count for bar in bars)
        bars.append(Bar(f"{others:,} other" + "s" * (others > 1), rest, ""))
    return bars


def _heat(across: Floats, down: Floats) -> Ints:
    def cells(shares: Floats) -> Ints:
        # The nudge keeps a centre that lies on a border in the cell that cell_terms names.
        scaled = np.nan_to_num(shares, copy=False).clip(0, 1) * HEAT_CELLS + 1e-9
        found: Ints = np.minimum(scaled.astype(np.int32), HEAT_CELLS - 1)
        return found

    counts = np.bincount(cells(down) * HEAT_CELLS + cells(across), minlength=HEAT_CELLS**2)
    return counts.reshape(HEAT_CELLS, HEAT_CELLS)

"""What can be wrong with shapes and keypoints, worked out for many at once."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from msgspec import Struct

from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.forms import Form, fitting
from boxview.model.shapes import Kind

SLACK_PIXELS = 1.01  # tools disagree by one about where pixels start
_SEGMENTS_AT_ONCE = 256
_NOISE = 1e-3  # in square pixels, so that rounding makes no crossing of a touch


class Fault(IntEnum):
    """Bits."""

    LOOSE_BOX = 1
    OUTSIDE = 2
    KEYPOINT_OUTSIDE = 4
    CROSSING = 8
    FEW_POINTS = 16
    STALE_AREA = 32
    MISCOUNTED = 64  # the record's own count of its keypoints is wrong


class ShapeFaults(Struct):
    """By row."""

    bits: Ints
    keypoints: Ints  # how many each has

    @classmethod
    def none(cls, count: int) -> ShapeFaults:
        return cls(np.zeros(count, dtype=np.uint8), np.zeros(count, dtype=np.int32))

    def put(self, rows: Ints, measures: Measures, edges: Floats, sizes: Ints) -> None:
        """Judge measures, given the box and the image's size for each."""
        shaped = ~np.isnan(measures.bounds[:, 0])
        loose = shaped & ~fitting(edges, measures.bounds, measures.margin)
        self.bits[rows] = (
            measures.bits
            | np.where(loose, Fault.LOOSE_BOX, 0)
            | np.where(geometry.overshoot(measures.bounds, sizes) > SLACK_PIXELS, Fault.OUTSIDE, 0)
            | np.where(
                geometry.overshoot(measures.reach, sizes) > SLACK_PIXELS, Fault.KEYPOINT_OUTSIDE, 0
            )
        )
        self.keypoints[rows] = measures.keypoints


class Measures:
    """Of the shapes and keypoints of some annotations; NaN where one has none."""

    def __init__(self, count: int) -> None:
        self.bounds, self.reach = np.full((2, count, 4), np.nan)  # reach: of the placed keypoints
        self.area = np.full(count, np.nan)
        self.margin = np.zeros((count, 1))
        self.bits, self.keypoints = np.zeros((2, count), dtype=np.int64)

    @classmethod
    def of(cls, forms: Sequence[Form]) -> Measures:
        measures, owners, pieces = cls(len(forms)), [], []
        for index, form in enumerate(forms):
            measures.margin[index] = form.margin
            if form.keypoints is not None:
                measures.add_keypoints(index, form.keypoints)
            if form.shape is not None and form.shape.kind in (Kind.POLYGON, Kind.ORIENTED):
                pieces += (own := form.shape.outlines())
                owners += [index] * len(own)
            elif form.shape is not None:
                measures.bounds[index], measures.area[index] = form.shape.edges, form.shape.area
        if pieces:
            counts = np.array(list(map(len, pieces)))
            measures.add_pieces(np.array(owners), counts, np.concatenate(pieces))
        return measures

    def take(self, indices: Ints) -> Measures:
        part = Measures(0)
        vars(part).update({name: values[indices] for name, values in vars(self).items()})
        return part

    def add_keypoints(self, index: int, keypoints: Floats) -> None:
        self.keypoints[index] = len(keypoints)
        if len(placed := keypoints[keypoints[:, 2] > 0, :2]):
            self.reach[index] = geometry.bounds(placed)

    def add_pieces(self, owners: Ints, counts: Ints, points: Floats) -> None:
        """Take outlines of three points or more, one after the other, in the order of owners."""
        import shapely

        starts = np.cumsum(counts) - counts
        own, firsts = np.unique(owners, return_index=True)
        x, y = np.ascontiguousarray(points.T)
        limits = (
            f.reduceat(axis, starts[firsts]) for f in (np.minimum, np.maximum) for axis in (x, y)
        )
        self.bounds[own] = np.column_stack(list(limits))
        following = np.arange(1, len(points) + 1)
        following[starts + counts - 1] = starts
        twice = np.add.reduceat(x * y[following] - y * x[following], starts)
        self.area[own] = np.add.reduceat(np.abs(twice) / 2, firsts)
        # An outline that goes once around its middle, never turning back, cannot cross itself.
        dx, dy = (a - (np.add.reduceat(a, starts) / counts).repeat(counts) for a in (x, y))
        turns = np.add.reduceat(np.sign(dx * dy[following] - dy * dx[following]), starts)
        laps = np.add.reduceat((dy < 0) & (dy[following] >= 0), starts, dtype=np.int64)
        doubtful = ((np.abs(turns) < counts) | (laps > 1)) & (counts > 3)
        if not doubtful.any():
            return
        numbers = np.arange(np.count_nonzero(doubtful)).repeat(counts[doubtful])
        rings = shapely.linearrings(points[doubtful.repeat(counts)], indices=numbers)
        for piece in np.flatnonzero(doubtful)[~shapely.is_simple(rings)].tolist():
            if crosses_itself(points[starts[piece] :][: counts[piece]]):
                self.bits[owners[piece]] |= Fault.CROSSING


def crosses_itself(points: Floats) -> bool:
    """Touching is no crossing, nor is the line there and back by which YOLO joins pieces."""
    ends = np.roll(points, -1, axis=0)
    steps = ends - points

    def straddles(lines: slice, others: slice) -> Bools:
        """Tell for each line which of the others have their ends on its two sides."""
        normals = steps[lines, ::-1] * (1, -1)
        offsets = (normals * points[lines]).sum(axis=1, keepdims=True)
        first, last = (normals @ each[others].T - offsets for each in (points, ends))
        result: Bools = (np.minimum(first, last) < -_NOISE) & (np.maximum(first, last) > _NOISE)
        return result

    for start in range(0, len(points), _SEGMENTS_AT_ONCE):
        some, later = slice(start, start + _SEGMENTS_AT_ONCE), slice(start, None)
        if (straddles(some, later) & straddles(later, some).T).any():
            return True
    return False

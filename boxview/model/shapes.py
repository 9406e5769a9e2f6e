"""The shapes that an annotation can have besides an upright box. All are immutable, in pixels."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from itertools import accumulate
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boxview.model import geometry, rectangles
from boxview.model.arrays import Floats, Ints
from boxview.model.box import Box, coordinates
from boxview.model.errors import BoxviewError

Point = tuple[float, float]
Pixels = NDArray[np.bool_]
Size = tuple[int, int]
Turn = Callable[[Floats], Floats]  # takes points of shape (n, 2) elsewhere

_ELLIPSE_POINTS = 36


class Kind(IntEnum):
    """The richest geometry that an annotation has."""

    BOX = 0
    POLYGON = 1
    ORIENTED = 2
    POSE = 3
    MASK = 4
    PARTS = 5
    FIGURE = 6


KIND_NAMES = {
    Kind.POLYGON: "polygons",
    Kind.ORIENTED: "oriented boxes",
    Kind.POSE: "boxes with keypoints",
    Kind.MASK: "masks",
    Kind.FIGURE: "circles, ellipses, lines and points",
    Kind.PARTS: "objects with parts, actions or points",
}


class Shape(ABC):
    kind: ClassVar[Kind]
    _points: Floats  # (n, 2): all that places it

    @property
    def edges(self) -> Floats:
        return geometry.bounds(self._points)

    @property
    def box(self) -> Box:
        """The smallest upright box around it."""
        return Box(*self.edges.tolist())

    @property
    def area(self) -> float:
        """Square pixels."""
        return sum(map(geometry.enclosed_area, self.outlines()))

    @abstractmethod
    def outlines(self) -> list[Floats]:
        """Return the points around each piece."""

    def turned(self, turn: Turn) -> Self:
        """Return the shape with its points taken elsewhere."""
        return self._with(_points=turn(self._points))

    def following(self, before: Floats, after: Floats) -> Self:
        """Return the shape moved and scaled as its box went from some edges to others."""
        return self.turned(lambda points: geometry.follow(points, before, after))

    def converted(self, kind: Kind, size: Size) -> Shape | None:
        """Return the nearest shape of a kind on an image of a size; None stands for the box."""
        if kind == self.kind:
            return self
        if not self.area:
            return None
        if kind == Kind.POLYGON:
            return Polygon(*self.outlines())
        if kind == Kind.MASK:
            return Mask.inside(self.outlines(), size)
        return (
            OrientedBox.around(np.concatenate(self.outlines())) if kind == Kind.ORIENTED else None
        )

    def state(self) -> dict[str, Any]:
        """Return all that it is made of, for from_state."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, **state: Any) -> Self:
        shape = cls.__new__(cls)
        vars(shape).update(state)
        return shape

    def _with(self, **changes: Any) -> Self:
        return self.from_state(**vars(self) | changes)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, vars(other)[name]) for name, value in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash((self.kind, *self._points[0].tolist()))


class OrientedBox(Shape):
    """A rectangle turned about its centre by an angle in degrees, clockwise on screen."""

    kind = Kind.ORIENTED

    def __init__(self, cx: float, cy: float, width: float, height: float, angle: float) -> None:
        self._numbers = coordinates((cx, cy, width, height, angle))
        if self._numbers.shape != (5,) or (self._numbers[2:4] < 0).any():
            raise BoxviewError("An oriented box needs five finite numbers, and no negative side.")
        self._points = self.from_own(geometry.corners(self.own_edges))

    @classmethod
    def from_corners(cls, corners: ArrayLike) -> OrientedBox:
        """Keep four corners exactly, though files often hold them a little askew."""
        points = np.array(corners, dtype=np.float64).reshape(4, 2)
        along, across = rectangles.sides(points)
        angle = math.degrees(math.atan2(along[1], along[0]))
        numbers = np.array([*points.mean(axis=0), math.hypot(*along), math.hypot(*across), angle])
        return cls.from_state(_numbers=numbers, _points=points)

    @classmethod
    def around(cls, points: Floats) -> OrientedBox:
        """Return the smallest rectangle around points that do not lie on one line."""
        import shapely

        rectangle = shapely.oriented_envelope(shapely.multipoints(points))
        return cls.from_corners(shapely.get_coordinates(rectangle)[:4])

    @property
    def cx(self) -> float:
        return float(self._numbers[0])

    @property
    def cy(self) -> float:
        return float(self._numbers[1])

    @property
    def width(self) -> float:
        return float(self._numbers[2])

    @property
    def height(self) -> float:
        return float(self._numbers[3])

    @property
    def angle(self) -> float:
        return float(self._numbers[4])

    @property
    def corners(self) -> tuple[Point, ...]:
        """Four (x, y), from the corner that is top left before turning."""
        return _tuples(self._points)

    def outlines(self) -> list[Floats]:
        return [self._points]

    def to_own(self, points: Floats) -> Floats:
        """Measure points from its centre, along its own axes."""
        return geometry.rotated(points - self._numbers[:2], -self.angle)

    def from_own(self, points: Floats) -> Floats:
        return geometry.rotated(points, self.angle) + self._numbers[:2]

    @property
    def own_edges(self) -> Floats:
        """Its edges along its own axes."""
        half = self._numbers[2:4] / 2
        return np.concatenate([-half, half])

    def resized(self, own_edges: Floats) -> OrientedBox:
        """Return it with other edges along its own axes. Corners that are askew stay so."""
        points = geometry.follow(self.to_own(self._points), self.own_edges, own_edges)
        return self.from_corners(self.from_own(points))

    def rotated(self, degrees: float) -> OrientedBox:
        """Return it turned about its centre, clockwise on screen."""
        points = geometry.rotated(self.to_own(self._points), degrees)
        return self.from_corners(self.from_own(points))

    def turned(self, turn: Turn) -> OrientedBox:
        return self.from_corners(turn(self._points))

    def following(self, before: Floats, after: Floats) -> OrientedBox:
        return self.turned(lambda points: rectangles.follow_oriented(points, before, after))

    def __repr__(self) -> str:
        return f"OrientedBox({', '.join(f'{value:g}' for value in self._numbers)})"


class Polygon(Shape):
    """One or more pieces, each of three or more (x, y) points."""

    kind = Kind.POLYGON

    def __init__(self, *pieces: Iterable[Sequence[float]]) -> None:
        arrays = [coordinates(piece) for piece in pieces]
        if not arrays or any(each.shape[1:] != (2,) or len(each) < 3 for each in arrays):
            raise BoxviewError("Each piece of a polygon needs three or more points, as (x, y).")
        self._points = np.concatenate(arrays)
        self._starts = list(accumulate(map(len, arrays[:-1])))

    @property
    def pieces(self) -> tuple[tuple[Point, ...], ...]:
        return tuple(map(_tuples, self.outlines()))

    def outlines(self) -> list[Floats]:
        return np.split(self._points, self._starts) if self._starts else [self._points]

    def simplified(self, tolerance: float) -> Polygon:
        """Return it without the points that matter less than so many pixels."""
        import shapely

        rings = shapely.simplify([shapely.polygons(each) for each in self.outlines()], tolerance)
        return Polygon(*(shapely.get_coordinates(each)[:-1] for each in rings))

    def __repr__(self) -> str:
        return f"<Polygon of {len(self._points)} points in {self.box}>"


class Mask(Shape):
    """The pixels of an object, as booleans of shape (H, W)."""

    kind = Kind.MASK

    def __init__(self, array: ArrayLike) -> None:
        try:
            pixels = np.asarray(array, dtype=bool)
        except (TypeError, ValueError):
            pixels = np.empty(0, dtype=bool)
        if pixels.ndim != 2 or not pixels.any():
            raise BoxviewError("A mask needs booleans of shape (height, width), some of them true.")
        self._place(pixels, (0, 0), pixels.shape[::-1])

    @classmethod
    def from_window(cls, window: Pixels, corner: Sequence[int], size: Sequence[int]) -> Mask:
        """Take the pixels to the right of and below an (x, y) corner, on an image of a size."""
        mask = cls.__new__(cls)
        mask._place(window, corner, size)
        return mask

    @classmethod
    def inside(cls, outlines: Sequence[Floats], size: Size) -> Mask | None:
        """Fill outlines as COCO does; None if they cover no pixel."""
        from hotcoco import mask as runs

        pieces = runs.frPyObjects([each.ravel().tolist() for each in outlines], *size[::-1])
        pixels = runs.decode(runs.merge(pieces))
        return cls(pixels) if pixels.any() else None

    def _place(self, window: Pixels, corner: Sequence[int], size: Sequence[int]) -> None:
        """Keep only the window in use, at a bit a pixel, since undo holds every version."""
        (top, bottom), (left, right) = (
            (used[0], used[-1] + 1) if len(used) else (0, 0)
            for used in (np.flatnonzero(window.any(axis=axis)) for axis in (1, 0))
        )
        self._bits = np.packbits(window[top:bottom, left:right], axis=1)
        self._points = np.array([[left, top], [right, bottom]], dtype=np.float64) + corner
        self._size = np.array(size, dtype=np.int64)

    @property
    def window(self) -> Pixels:
        """The pixels inside its box; a copy."""
        width = int(self._points[1, 0] - self._points[0, 0])
        return np.unpackbits(self._bits, axis=1, count=width).view(bool)

    def sample(self, columns: Ints, rows: Ints) -> Pixels:
        """Return the pixels at which some columns and rows of the image cross."""
        (left, top), (right, bottom) = self._points.astype(np.int64)
        if not self._bits.size:
            return np.zeros((len(rows), len(columns)), dtype=bool)
        x, y = columns - left, rows - top
        packed = self._bits.take(y, axis=0, mode="clip").take(x // 8, axis=1, mode="clip")
        packed[(rows < top) | (rows >= bottom)] = 0
        bit = np.where((columns >= left) & (columns < right), 128 >> x % 8, 0).astype(np.uint8)
        return np.asarray(packed & bit, dtype=bool)

    @property
    def array(self) -> Pixels:
        """Booleans of shape (H, W); a copy."""
        whole = np.zeros(self._size[::-1], dtype=bool)
        corner = self._points[0].astype(np.int64)
        low, high = np.clip(self._points, 0, self._size).astype(np.int64)
        (x1, y1), (x2, y2) = np.maximum([low - corner, high - corner], 0)
        whole[low[1] : high[1], low[0] : high[0]] = self.window[y1:y2, x1:x2]
        return whole

    @property
    def area(self) -> float:
        return float(np.bitwise_count(self._bits).sum())

    def run_lengths(self, size: Size) -> list[int]:
        """Return the runs down the columns of an image, from one of background, as COCO does."""
        width, height = size
        left, top, right, bottom = np.clip(self.edges, 0, [width, height] * 2).astype(np.int64)
        window = self.sample(np.arange(left, right), np.arange(top, bottom)).T
        columns, rows = np.nonzero(np.diff(window, axis=1, prepend=False, append=False))
        # A run that ends at the bottom and one that starts at the top of the next column are one.
        changes, times = np.unique((columns + left) * height + rows + top, return_counts=True)
        changes = changes[(times == 1) & (changes < width * height)]
        counts: list[int] = np.diff(changes, prepend=0, append=width * height).tolist()
        return counts

    def outlines(self) -> list[Floats]:
        """Holes are filled, since a polygon has none."""
        import shapely

        steps = np.diff(self.window, axis=1, prepend=False, append=False)
        rows, columns = np.nonzero(steps)
        runs = shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1)
        filled = shapely.polygons(
            shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(runs)))
        )
        pieces = shapely.simplify(shapely.get_parts(shapely.union_all(filled)), 0)
        return [shapely.get_coordinates(each.exterior)[:-1] + self._points[0] for each in pieces]

    def turned(self, turn: Turn) -> Mask:
        """Take a turn by quarters or a mirroring, which gives the image another frame."""
        origin, right, down = turn(np.array([[0.0, 0], [1, 0], [0, 1]]))
        window = self.window[:: int((down - origin).sum()), :: int((right - origin).sum())]
        swapped = right[0] == origin[0]
        corner = turn(self._points).min(axis=0).astype(np.int64).tolist()
        size = self._size[:: -1 if swapped else 1].tolist()
        return self.from_window(window.T if swapped else window, corner, size)

    def following(self, before: Floats, after: Floats) -> Mask:
        """Resample to whole pixels. What would leave the image is cut off."""
        low, high = np.floor(geometry.follow(self._points, before, after) + 0.5).astype(np.int64)
        window, extent = self.window, np.maximum(high - low, 1)
        start, stop = np.clip([low, low + extent], 0, self._size)
        columns, rows = (
            ((np.arange(a, b) - first + 0.5) * old / new).astype(np.int64)
            for a, b, first, old, new in zip(
                start, stop, low, window.shape[::-1], extent, strict=True
            )
        )
        window = window[rows].take(columns, axis=1) if window.size else window
        return self.from_window(window, start.tolist(), self._size.tolist())

    def __repr__(self) -> str:
        return f"<Mask of {self.area:,.0f} pixels in {self.box}>"


class Figure(Shape):
    """What boxview shows, moves and keeps, but does not draw.

    An ellipse's points are its centre and the ends of two half axes; a circle's, of one.
    """

    kind = Kind.FIGURE

    def __init__(
        self, name: Literal["point", "line", "circle", "ellipse"], points: ArrayLike
    ) -> None:
        self.name = name
        self._points = np.array(points, dtype=np.float64).reshape(-1, 2)

    @classmethod
    def ellipse(cls, *numbers: float) -> Figure:
        """Take cx, cy, the two radii, and degrees clockwise on screen."""
        cx, cy, rx, ry, degrees = numbers
        axes = geometry.rotated(np.array([[0, 0], [rx, 0], [0, ry]]), degrees)
        return cls("ellipse", axes + np.array([cx, cy]))

    def as_ellipse(self) -> tuple[float, ...]:
        """Return the numbers that ellipse takes. Stretching a turned one leaves its axes askew."""
        axes = self._axes()
        if abs(axes[0] @ axes[1]) > 1e-6:
            _, radii, directions = np.linalg.svd(axes)
            axes = directions * radii[:, None]
        degrees = math.degrees(math.atan2(axes[0, 1], axes[0, 0]))
        return *self._points[0].tolist(), *np.hypot(*axes.T).tolist(), round(degrees, 6) % 360

    @property
    def points(self) -> tuple[Point, ...]:
        return _tuples(self._points)

    @property
    def closed(self) -> bool:
        return self.name in ("circle", "ellipse")

    def _axes(self) -> Floats:
        axes: Floats = self._points[1:] - self._points[0]
        return axes if self.name == "ellipse" else np.array([axes[0], axes[0, ::-1] * (-1, 1)])

    @property
    def edges(self) -> Floats:
        if not self.closed:
            return super().edges
        reach = np.hypot(*self._axes())
        return np.concatenate([self._points[0] - reach, self._points[0] + reach])

    @property
    def area(self) -> float:
        return math.pi * abs(float(np.linalg.det(self._axes()))) if self.closed else 0.0

    def outlines(self) -> list[Floats]:
        if not self.closed:
            return [self._points]
        angles = np.linspace(0, 2 * math.pi, _ELLIPSE_POINTS, endpoint=False)
        return [np.stack([np.cos(angles), np.sin(angles)], 1) @ self._axes() + self._points[0]]

    def converted(self, kind: Kind, size: Size) -> Shape | None:
        upright = kind == Kind.ORIENTED and self.name == "circle"  # no angle fits it better
        return None if upright else super().converted(kind, size)

    def following(self, before: Floats, after: Floats) -> Figure:
        """A circle stays one: the largest that fits."""
        if self.name == "circle":
            centre, half = (after[:2] + after[2:]) / 2, geometry.extents(after).min() / 2
            after = np.concatenate([centre - half, centre + half])
        return super().following(before, after)

    def __repr__(self) -> str:
        return f"<{self.name} in {self.box}>"


def _tuples(points: Floats) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in points.tolist())

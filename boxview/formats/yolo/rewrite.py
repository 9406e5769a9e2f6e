"""The text of one row after an edit, and of a new row among its neighbours."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from boxview.formats.quoting import normalized_decimals, number_like, number_text
from boxview.formats.yolo.dialect import Dialect
from boxview.formats.yolo.tokens import Row, name_field
from boxview.model import geometry
from boxview.model.arrays import Floats
from boxview.model.classes import ClassEntry
from boxview.model.shape import Kind, Shape, follow, follow_oriented

_SAME_PIXELS = 1e-6


class RowWriter(Struct, frozen=True):
    """Writes the rows of one image."""

    dialect: Dialect
    size: tuple[int, int]

    @property
    def _scale(self) -> Floats:
        return np.array(self.size if self.dialect.notation.normalized else (1, 1), dtype=float)

    def shape(self, row: Row, kind: int, before: Floats, after: Floats) -> Shape:
        """Return a row's outline or keypoints in pixels, once its box has moved."""
        if kind == Kind.POSE and self.dialect.keypoints is not None:
            count, width = self.dialect.keypoints
            values = np.array(row.numbers[4 : 4 + count * width]).reshape(count, width)
            seen = values[:, 2] if width == 3 else 2.0 * (values > 0).any(axis=1)
            return Shape(keypoints=np.column_stack([values[:, :2] * self._scale, seen]))
        points = self._points(row)
        if (before != after).any():
            points = (follow_oriented if kind == Kind.ORIENTED else follow)(points, before, after)
        return Shape([points])

    def edited(self, row: Row, kind: int, before: Floats, after: Floats, entry: ClassEntry) -> str:
        """Replace only the fields whose value changed."""
        fields = {}
        if row.label != (entry.name if isinstance(row.label, str) else entry.number):
            fields[0] = self._class_field(entry, row)
        if (before == after).all():
            return row.replaced(fields)
        if kind in (Kind.POLYGON, Kind.ORIENTED):
            old = self._points(row) / self._scale
            new = self.shape(row, kind, before, after).polygons[0] / self._scale
            first = 0
        else:
            old, new = self.dialect.notation.from_edges([before, after], self.size)
            first = self.dialect.box_fields(len(row.numbers))[0]
        moved = np.abs(new - old).reshape(-1, 2) * self._scale > _SAME_PIXELS
        for index in np.flatnonzero(moved).tolist():
            fields[1 + first + index] = self._number(new.flat[index], row)
        return row.replaced(fields)

    def new(self, edges: Floats, entry: ClassEntry, kind: int, like: Row | None) -> str:
        """Write a box as the same kind of row as its neighbours, since trainers refuse a mix."""
        numbers: Iterable[float]
        if kind in (Kind.POLYGON, Kind.ORIENTED):
            numbers = (geometry.corners(edges) / self._scale).ravel()
        else:
            numbers = self.dialect.notation.from_edges(edges, self.size)
        fields = [self._number(value, like) for value in numbers]
        if kind == Kind.POSE and self.dialect.keypoints is not None:
            fields += [self._number(0, like)] * int(np.prod(self.dialect.keypoints))
        extra = 0 if like is None else len(like.numbers) - len(fields)
        extra = extra % 2 if kind in (Kind.POLYGON, Kind.ORIENTED) else extra
        if extra > 0:  # the neighbours have a score, and perhaps a track id
            position = 0 if self.dialect.score_second and kind == Kind.BOX else len(fields)
            fields[position:position] = ["1"] * extra
        return (like.separator if like else " ").join([self._class_field(entry, like), *fields])

    def _points(self, row: Row) -> Floats:
        points: Floats = np.array(row.numbers[: len(row.numbers) // 2 * 2]).reshape(-1, 2)
        return points * self._scale

    def _class_field(self, entry: ClassEntry, like: Row | None) -> str:
        if self.dialect.by_name if like is None else isinstance(like.label, str):
            return name_field(entry.name)
        return number_like(entry.number, like.field(0) if like else "")

    def _number(self, value: float, like: Row | None) -> str:
        samples = [like.field(index) for index in range(1, 5)] if like else []
        if self.dialect.notation.normalized:
            decimals = normalized_decimals(max(self.size))
            lengths = {len(sample.replace(",", ".").partition(".")[2]) for sample in samples}
            fixed = len(lengths) <= 1 and min(lengths, default=decimals) > 3
            text = (
                f"{round(value, decimals) + 0:.{decimals}f}"
                if fixed
                else number_text(value, decimals)
            )
        else:
            decimals = 3 if self.dialect.notation.anchor == "centre" else 2
            decimal = samples and all("." in sample or "," in sample for sample in samples)
            text = number_like(value, samples[0] if decimal else "", decimals)
        return text.replace(".", ",") if any("," in sample for sample in samples) else text

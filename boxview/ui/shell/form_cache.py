"""Shapes and keypoints at hand for painting and picking, which ask for them at every frame."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError
from boxview.model.forms import Form

_MOST_KEPT = 20_000


class _Kept(NamedTuple):
    stamp: tuple[object, ...]  # the row's values that the form follows from
    form: Form
    reach: Floats


class FormCache:
    """A form that cannot be read shows as its box, so never base an edit on these."""

    def __init__(self, may_read: Callable[[], bool], failed: Callable[[str], object]) -> None:
        self._may_read, self._failed = may_read, failed
        self.shown = True  # or else all are taken for plain boxes
        self._kept: dict[tuple[object, int], _Kept] = {}

    def clear(self) -> None:
        self._kept.clear()

    @property
    def look(self) -> object:
        """Changes when the same rows may give other forms."""
        return self.shown, self._may_read()

    def shaped(self, data: Dataset, rows: Ints) -> Bools:
        return (data.boxes.kind[rows] > 0) & self.shown

    def of(self, data: Dataset, rows: Ints) -> list[Form]:
        forms = list(map(Form, data.boxes.edges[rows]))
        places = np.flatnonzero(self.shaped(data, rows))
        for place, kept in zip(places.tolist(), self._look_up(data, rows[places]), strict=True):
            forms[place] = kept.form
        return forms

    def reaches(self, data: Dataset, rows: Ints) -> Floats:
        """Return the edges around each row's shape and keypoints, which may leave its box."""
        edges = geometry.upright(data.boxes.edges[rows])
        if len(places := np.flatnonzero(self.shaped(data, rows))):
            edges[places] = [kept.reach for kept in self._look_up(data, rows[places])]
        return edges

    def _look_up(self, data: Dataset, rows: Ints) -> list[_Kept]:
        boxes, kept = data.boxes, self._kept
        keys = [(data.forms, row) for row in rows.tolist()]
        stamps = list(zip(boxes.form[rows].tolist(), boxes.edges[rows].tolist(), strict=True))
        stale = [i for i, key in enumerate(keys) if key not in kept or kept[key].stamp != stamps[i]]
        for place, form in zip(stale, self._read(data, rows[stale]), strict=True):
            kept[keys[place]] = _Kept(stamps[place] if self._may_read() else (), form, _reach(form))
        found = [kept[key] for key in keys]
        if stale and len(kept) > _MOST_KEPT + len(stale):
            self._kept = dict(zip(keys, found, strict=True))
        return found

    def _read(self, data: Dataset, rows: Ints) -> list[Form]:
        try:
            if len(rows) and self._may_read():
                return data.forms_of(rows)
        except BoxviewError as error:
            self._failed(f"Shapes and keypoints cannot be shown. {error}")
        return list(map(Form, data.boxes.edges[rows]))


def _reach(form: Form) -> Floats:
    edges = geometry.upright(form.edges) if form.shape is None else form.shape.edges
    if form.keypoints is None:
        return edges
    present = form.keypoints[form.keypoints[:, 2] > 0, :2]
    return geometry.bounds(np.concatenate([edges.reshape(2, 2), present]))

"""The small immutable objects that the Python API hands out."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np

from boxview.model.attributes import Attributes
from boxview.model.box import Box
from boxview.model.dataset import Dataset
from boxview.model.forms import Form
from boxview.model.shapes import Shape


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """One image of a Document."""

    _data: Dataset
    _index: int

    @property
    def name(self) -> str:
        """The file's name, without its folder."""
        return self._data.images.name(self._index)

    @property
    def path(self) -> Path:
        """Where the file is, or should be when it is missing."""
        return Path(self._data.images.paths[self._index])

    @property
    def size(self) -> tuple[int, int]:
        """The width and height that the boxes refer to."""
        return self._data.images.size_of(self._index)

    @property
    def split(self) -> str | None:
        return self._data.images.split_of(self._index) or None

    @property
    def reviewed(self) -> bool:
        self._data.images.read_marks()
        return bool(self._data.images.reviewed[self._index])

    @property
    def flagged(self) -> bool:
        self._data.images.read_marks()
        return bool(self._data.images.review_flag[self._index])

    @property
    def note(self) -> str:
        """The reviewer's note; empty if there is none."""
        self._data.images.read_marks()
        return self._data.images.notes.get(self._index, "")

    @property
    def annotations(self) -> list[Annotation]:
        """The image's boxes as they are now, in file order."""
        rows = self._data.boxes.rows_of(self._index).tolist()
        return [annotation_at(self._data, row) for row in rows]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Image) and other._data is self._data and other._index == self._index
        )

    def __hash__(self) -> int:
        return self._index

    def __repr__(self) -> str:
        return f"Image({self.name!r}, size={self.size}, split={self.split!r})"


@dataclass(frozen=True)
class Annotation:
    """One box as it was when asked for. It stays a valid handle through later edits."""

    box: Box
    label: str
    score: float | None
    attributes: dict[str, Any] = field(hash=False)
    image: Image = field(repr=False)
    _row: int = field(repr=False)
    _form: int = field(repr=False)
    _kind: int = field(repr=False)

    @property
    def shape(self) -> Shape | Box:
        """An OrientedBox, a Polygon or a Mask; or else its Box."""
        return self._geometry.shape or self.box

    @property
    def keypoints(self) -> tuple[tuple[float, float, int], ...]:
        """Each as (x, y, visibility): 0 is absent, 1 hidden and 2 visible."""
        points = self._geometry.named_keypoints()
        return tuple((x, y, min(math.ceil(seen), 2)) for _, (x, y, seen) in points)

    @cached_property
    def _geometry(self) -> Form:
        """Decoded when first asked for, so that a loop over boxes reads no shape."""
        data, rows = self.image._data, np.array([self._row])
        state = data.boxes.values(rows, ("edges", "form", "kind"))
        state.edges[0] = self.box.coords("xyxy")
        state.form[0] = self._form
        state.kind[0] = self._kind
        return data.forms_of(rows, state)[0]


def annotation_at(data: Dataset, row: int) -> Annotation:
    boxes = data.boxes
    score = float(boxes.score[row])
    return Annotation(
        Box(*boxes.edges[row].tolist()),
        data.label_of(row),
        None if math.isnan(score) else score,
        _own_copy(data.attributes[int(boxes.attributes[row])]),
        Image(data, int(boxes.image[row])),
        row,
        int(boxes.form[row]),
        int(boxes.kind[row]),
    )


def _own_copy(attributes: Attributes) -> dict[str, Any]:
    """The pool's sets are shared by many boxes, so the caller must not reach them."""
    return {k: copy.deepcopy(v) if isinstance(v, list | dict) else v for k, v in attributes.items()}


class Images(Sequence[Image]):
    """Makes each Image on demand."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data.images.order)

    @overload
    def __getitem__(self, index: int) -> Image: ...
    @overload
    def __getitem__(self, index: slice) -> list[Image]: ...
    def __getitem__(self, index: int | slice) -> Image | list[Image]:
        try:
            chosen = range(len(self))[index]
        except IndexError:
            raise IndexError(f"image {index} is out of range: there are {len(self):,}") from None
        except TypeError:
            raise TypeError(f"images are taken by position, not by {index!r}") from None
        order = self._data.images.order
        if isinstance(chosen, range):
            return [Image(self._data, each) for each in order[index].tolist()]
        return Image(self._data, int(order[chosen]))

    def __iter__(self) -> Iterator[Image]:
        """Edits on the way, even of the order, skip and repeat none."""
        return (Image(self._data, each) for each in self._data.images.order.tolist())

    def __repr__(self) -> str:
        return f"<{len(self):,} images>"

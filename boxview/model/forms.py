"""All the geometry of one annotation, and the pool in which a dataset keeps it."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, pack_array, unpack_array
from boxview.model.shapes import Figure, Kind, Mask, OrientedBox, Polygon, Shape, Size, Turn
from boxview.model.skeleton import NameKey, name_keys

_FIT_PIXELS = 1.5  # tools round a box and its shape separately
ROUNDING_PIXELS = 0.51  # a save may round to whole pixels
_SAME_PIXELS = 1e-6
_SHAPES: dict[str, type[Shape]] = {
    each.__name__: each for each in (OrientedBox, Polygon, Mask, Figure)
}


def fitting(edges: Floats, bounds: Floats, margin: float | Floats) -> Bools:
    """Tell which boxes are those around shapes with these bounds."""
    gaps = (edges - bounds) * (-1, -1, 1, 1)
    return np.asarray(((gaps >= -_FIT_PIXELS) & (gaps - margin <= _FIT_PIXELS)).all(axis=-1))


class Form(Struct, frozen=True, eq=False):
    """An annotation's upright box with its shape and keypoints, in pixels."""

    edges: Floats  # any four numbers become an array
    shape: Shape | None = None  # None when the box is all there is
    keypoints: Floats | None = None  # (n, 3): x, y and visibility, which is 0 for an absent one
    keypoint_names: tuple[str, ...] = ()  # where the record itself names them
    margin: float = 0  # by which the box may reach beyond its shape, as over VOC's void band
    mended: bool = False  # what its record derives from it, such as an area, is to be written anew

    def __post_init__(self) -> None:
        force_setattr(self, "edges", np.asarray(self.edges, dtype=np.float64))

    @classmethod
    def of(cls, shape: Shape, keypoints: Floats | None = None) -> Form:
        return cls(shape.edges, shape, keypoints)

    @property
    def kind(self) -> Kind:
        if self.keypoints is not None:
            return Kind.POSE
        return Kind.BOX if self.shape is None else self.shape.kind

    @property
    def area(self) -> float:
        return float(geometry.areas(self.edges)) if self.shape is None else self.shape.area

    @property
    def fits(self) -> bool:
        """Whether the box is the one around the shape."""
        return self.shape is None or bool(fitting(self.edges, self.shape.edges, self.margin))

    def at(self, edges: Floats) -> Form:
        """Return the form once its box has other edges.

        A move carries shape and keypoints along. Resizing scales the shape, and leaves keypoints
        on their pixels. A box that did not fit its shape is edited alone.
        """
        if (edges == self.edges).all():
            return self
        if not self.fits:
            return replace(self, edges=edges)
        shape = self.shape and self.shape.following(self.edges, edges)
        keypoints, step = self.keypoints, edges - self.edges
        if keypoints is not None and np.abs(step[:2] - step[2:]).max() <= _SAME_PIXELS:
            keypoints = keypoints + (keypoints[:, 2:] > 0) * [*step[:2], 0]
        return replace(self, edges=edges, shape=shape, keypoints=keypoints)

    def turned(self, turn: Turn) -> Form:
        """Return the form in another frame of its image."""
        keypoints = self.keypoints
        if keypoints is not None:
            moved = np.hstack([turn(keypoints[:, :2]), keypoints[:, 2:]])
            keypoints = np.where(keypoints[:, 2:] > 0, moved, keypoints)
        edges = geometry.bounds(turn(self.edges.reshape(2, 2)))
        return Form(edges, self.shape and self.shape.turned(turn), keypoints, self.keypoint_names)

    def scaled(self, factors: Floats, size: Size) -> Form:
        """Return the form on its image resized by some factors, to a size."""
        shape, unit = self.shape, np.array([0.0, 0, 1, 1])
        if isinstance(shape, Mask):
            shape = Mask.from_window(shape.window, shape.edges[:2].tolist(), size)
            shape = shape.following(unit, unit * np.tile(factors, 2))
        elif shape is not None:
            shape = shape.turned(lambda points: points * factors)
        keypoints = None if self.keypoints is None else self.keypoints * [*factors, 1]
        return Form(self.edges * np.tile(factors, 2), shape, keypoints, self.keypoint_names)

    def converted(self, kind: Kind, size: Size) -> Form:
        """Return the form with the nearest shape of a kind, on an image of a size."""
        shape = self.shape or OrientedBox.from_corners(geometry.corners(self.edges))
        return replace(self, shape=shape.converted(kind, size))

    def named_keypoints(self) -> list[tuple[NameKey, list[float]]]:
        """Return each keypoint with its name, or else its number."""
        points = [] if self.keypoints is None else self.keypoints.tolist()
        names = self.keypoint_names if len(self.keypoint_names) == len(points) else ()
        return list(zip(name_keys(names or map(str, range(len(points)))), points, strict=True))

    def outlines(self) -> list[Floats]:
        return [geometry.corners(self.edges)] if self.shape is None else self.shape.outlines()


class FormPool:
    """Only grows, so that ids stay valid through undo.

    Id 0 stands for whatever an annotation's own record holds. That is decoded when it is asked
    for, so opening a large file costs nothing for its shapes.
    """

    def __init__(self) -> None:
        self.read: Callable[[Sequence[int]], list[Form]] | None = None  # rows' records, as read
        self._forms: list[Form] = []
        self._ids: dict[bytes, int] = {}

    def __getitem__(self, form_id: int) -> Form:
        return self._forms[form_id - 1]

    def add(self, form: Form) -> int:
        self._forms.append(form)
        return len(self._forms)

    def copy(self) -> FormPool:
        """Return a pool whose additions this one does not get."""
        twin = FormPool()
        twin.read, twin._forms = self.read, list(self._forms)
        return twin

    def pack(self, form_id: int) -> bytes:
        """Return an entry as bytes that outlast the pool."""
        if not form_id:
            return b""
        form = self[form_id]
        shape = form.shape and (type(form.shape).__name__, form.shape.state())
        fields = form.edges, shape, form.keypoints, form.keypoint_names, form.margin, form.mended
        return zlib.compress(msgspec.msgpack.encode(fields, enc_hook=pack_array), 1)

    def unpack(self, packed: bytes) -> int:
        if packed and packed not in self._ids:
            fields = msgspec.msgpack.decode(zlib.decompress(packed), ext_hook=unpack_array)
            edges, shape, keypoints, names, *rest = fields
            shape = shape and _SHAPES[shape[0]].from_state(**shape[1])
            self._ids[packed] = self.add(Form(edges, shape, keypoints, tuple(names), *rest))
        return self._ids.get(packed, 0)

    def merge(self, before: bytes, after: bytes, theirs: int) -> int | None:
        if self.pack(theirs) == after:
            return theirs
        if self._alike(theirs, self.unpack(before)):
            return self.unpack(after)
        return theirs if self._alike(theirs, self.unpack(after)) else None

    def _alike(self, one: int, other: int) -> bool:
        """Tell whether two entries differ by no more than their place and a file's rounding."""
        if not one or not other:
            return one == other
        ours, theirs = self[one], self[other].at(self[one].edges)
        points = [np.sort(np.concatenate(form.outlines()), axis=0) for form in (ours, theirs)]
        keypoints = [np.zeros(0) if f.keypoints is None else f.keypoints for f in (ours, theirs)]
        return all(
            a.shape == b.shape and np.allclose(a, b, rtol=0, atol=ROUNDING_PIXELS)
            for a, b in (points, keypoints)
        )

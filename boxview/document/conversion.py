"""Converting annotations: to another kind of shape, or to what the open dataset can hold."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from boxview.formats.codec import Holds
from boxview.formats.sources.source import Source
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.attributes import AttributePool, Attributes
from boxview.model.clipping import clipped
from boxview.model.dataset import Dataset
from boxview.model.forms import Form
from boxview.model.progress import Progress
from boxview.model.shapes import Figure, Kind, Size
from boxview.model.skeleton import Skeleton

Reform = Callable[[Form, Size], Form | None]  # takes the image's size; None leaves it as it is

SAME_PIXELS = 0.05  # more than any format's rounding of decimals
_BATCH = 500


def changed_forms(data: Dataset, rows: Ints, change: Reform, progress: Progress) -> dict[int, Form]:
    """Return the new form of each row that gets one. Any thread may call it between edits."""
    changed = {}
    for start in range(0, len(rows), _BATCH):
        progress.report("Reshaping", start, len(rows))
        batch = rows[start : start + _BATCH]
        for row, form in zip(batch.tolist(), data.forms_of(batch), strict=True):
            if new := change(form, data.images.size_of(int(data.boxes.image[row]))):
                changed[row] = new
    return changed


def converted(form: Form, size: Size, kind: Kind) -> Form | None:
    """Return the form with the nearest shape of a kind, in a box that fits. Keypoints stay.

    None if it has that kind, is a figure, or is too small to have such a shape.
    """
    if isinstance(form.shape, Figure) or kind == (form.shape.kind if form.shape else Kind.BOX):
        return None
    if kind == Kind.BOX:
        return replace(form, shape=None)
    shape = form.converted(kind, size).shape
    return None if shape is None else replace(form, edges=shape.edges, shape=shape)


def taken_over(
    form: Form,
    size: Size,
    own: Skeleton | None,
    wanted: Skeleton | None,
    as_label: Callable[[Form], Form],
) -> tuple[Form, bool]:
    """Return a form as the open dataset can have it, and whether that is all of it.

    Own is the skeleton that its keypoints follow, and wanted that of the class which it joins.
    """
    given, whole = form.keypoints, True
    if given is not None and own is not None and wanted is not None:
        places = own.places_of(wanted)
        points = np.array([[0.0, 0, 0] if place is None else given[place] for place in places])
        form = replace(form, keypoints=points, keypoint_names=())
        whole = set(np.flatnonzero(given[:, 2]).tolist()) <= set(places)
    elif own is not None and own.named:
        form = replace(form, keypoint_names=own.names)
    kept = as_label(form)
    if kept.shape is not None and kept.shape is not form.shape:
        # The rectangle around a polygon may leave the image, and has another upright box.
        shape = clipped(Form.of(kept.shape), size).shape or kept.shape
        kept = replace(kept, edges=shape.edges, shape=shape)
    same = kept.shape is form.shape and kept.kind == form.kind
    return kept, whole and same


def attributes_taken_over(pool: AttributePool, holds: Holds) -> tuple[list[Attributes], Bools]:
    """Return what our files keep of each set in another's pool, and which sets lose by that."""
    given = [
        {k: v for k, v in pool[index].items() if v is not False and v != "Unspecified"}
        for index in range(len(pool))
    ]
    kept: list[Attributes] = list(map(holds.kept, given))
    return kept, np.array([a != b for a, b in zip(given, kept, strict=True)], dtype=bool)


def loses_crowds(source: Source) -> bool:
    """Tell whether a crowd would pass for one object in these files."""
    return source.layout.format is not None and not source.codec.holds.kept({"iscrowd": True})


def in_whole_pixels(edges: Floats) -> tuple[Floats, Bools]:
    """Return rounded edges, and which boxes that changes by more than any format's decimals."""
    whole = np.floor(edges + 0.5)
    return whole, np.asarray((np.abs(edges - whole) > SAME_PIXELS).any(axis=1))

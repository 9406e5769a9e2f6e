"""Mending problems: on the user's word, and the few cases that need nobody's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import starmap

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike

from boxview.analysis.checks import ProblemGroup
from boxview.analysis.checks.base import Batch
from boxview.analysis.checks.boxes import is_empty, is_inverted, is_outside
from boxview.analysis.checks.images import has_other_size
from boxview.analysis.checks.shapes import usual_counts
from boxview.analysis.shape_overlap import region
from boxview.document.document import Document
from boxview.document.inspection import subject_of
from boxview.model import geometry
from boxview.model.arrays import NONE, Bools, Floats, Ints, unique
from boxview.model.attributes import FLAGS
from boxview.model.clipping import clipped, polygon_of
from boxview.model.errors import counted
from boxview.model.forms import Form
from boxview.model.images import ImageFlag
from boxview.model.problem import Problem
from boxview.model.shape_faults import ShapeFaults, crosses_itself
from boxview.model.shapes import Kind, OrientedBox, Polygon, Size

_LEAST_LEFT = 1.0  # pixels on each side that a clipped box must keep
_MOSTLY, _NEARLY_ALL = 0.5, 0.9
# So many misfits are no slips of the hand: corners were probably written as sizes, or the reverse.
_SYSTEMATIC_COUNT, _SYSTEMATIC_SHARE = 20, 0.3
_CORNERS_COUNT = 3
_SWAPPABLE = (Kind.BOX, Kind.POSE, Kind.MASK, Kind.PARTS)  # the rest of the record stays right


class Fix(Struct, frozen=True):
    title: str  # for a button
    bulk: str  # for a button that says “… all”
    verb: str  # starts the undo step's text
    allows: Callable[[Document, Ints], Bools]  # takes rows
    apply: Callable[[Document, Ints], None]


def _sizes(document: Document, rows: Ints) -> Ints:
    return document.data.images.size[document.data.boxes.image[rows]]


def _plausible(document: Document, rows: Ints) -> Bools:
    """No fix is any good if the numbers were misread."""
    return np.full(len(rows), document.source.reading.likely_notation is None)


def _clipped(document: Document, rows: Ints) -> Floats:
    return geometry.clipped(document.data.boxes.edges[rows], _sizes(document, rows))


def _clippable(document: Document, rows: Ints) -> Bools:
    remains = np.abs(geometry.extents(_clipped(document, rows))).min(axis=1) >= _LEAST_LEFT
    misfit = has_other_size(document.data.images)[document.data.boxes.image[rows]]
    figure = document.data.boxes.kind[rows] == Kind.FIGURE  # a cut circle is none
    result: Bools = _plausible(document, rows) & remains & ~misfit & ~figure
    return result


def _righted(document: Document, rows: Ints) -> Floats:
    """Swap the numbers as written: where corners count from 1, that is not swapping the edges."""
    notation = document.source.reading.notation
    offset = np.array(notation.offset if notation is not None else (0, 0, 0, 0))
    edges = document.data.boxes.edges[rows]
    swapped = np.tile(geometry.extents(edges) < 0, 2)
    return np.where(swapped, geometry.upright(edges + offset) - offset, edges)


def _reform(change: Callable[[Form, Size], Form], document: Document, rows: Ints) -> None:
    rows = unique(rows)
    pairs = zip(document.data.forms_of(rows), _sizes(document, rows).tolist(), strict=True)
    document.editor.reshape(rows, [change(form, (size[0], size[1])) for form, size in pairs])


def _clip(document: Document, rows: Ints) -> None:
    """New edges would squeeze a shape, so that is cut. Keypoints stay on their pixels."""
    plain = np.isin(document.data.boxes.kind[rows], (Kind.BOX, Kind.PARTS))
    document.editor.move(rows[plain], _clipped(document, rows[plain]))
    _reform(
        lambda f, size: replace(clipped(f, size), keypoints=f.keypoints), document, rows[~plain]
    )


def _fitted(form: Form, size: Size) -> Form:
    return form if form.shape is None else replace(form, edges=form.shape.edges)


def _restated(form: Form, size: Size) -> Form:
    return replace(form, mended=True)


def _untangled(form: Form, size: Size) -> Form:
    """Make each loop a piece of its own. A polygon that has no piece left becomes its box."""
    if form.shape is None:
        return replace(form.converted(Kind.POLYGON, size), mended=True)
    if isinstance(form.shape, OrientedBox):
        return replace(form, shape=OrientedBox.around(form.shape.outlines()[0]), mended=True)
    pieces = []
    for piece in form.outlines():
        loops = polygon_of(region(Form.of(Polygon(piece)))) if crosses_itself(piece) else None
        pieces += [piece] if loops is None else loops.outlines()
    return replace(form, shape=Polygon(*pieces), mended=True)


def _recount(document: Document, rows: Ints) -> None:
    """Drop the last keypoints, or add absent ones."""
    data, rows = document.data, unique(rows)
    counts = usual_counts(data, document.source.faults or ShapeFaults.none(0))[
        data.boxes.label[rows]
    ]
    forms = []
    for form, count in zip(data.forms_of(rows), counts.tolist(), strict=True):
        own = np.zeros((0, 3)) if form.keypoints is None else form.keypoints
        points = np.vstack([own, np.zeros((count, 3))])[: count or len(own)]
        forms.append(replace(form, keypoints=points if len(points) else None, mended=True))
    document.editor.reshape(rows, forms)


def _right(document: Document, rows: Ints) -> None:
    document.editor.move(rows, _righted(document, rows))


def _remove(document: Document, rows: Ints) -> None:
    document.editor.remove(rows)


FIXES = {
    "out-of-bounds": Fix("Clip", "Clip", "clip", _clippable, _clip),
    "inverted-box": Fix("Swap edges", "Swap", "swap the edges of", _plausible, _right),
    "empty-box": Fix("Delete", "Delete", "delete", _plausible, _remove),
    "tiny-box": Fix("Delete", "Delete", "delete", _plausible, _remove),
    "duplicate-box": Fix("Remove one", "Remove one in", "delete", _plausible, _remove),
    "loose-box": Fix("Fit the box", "Fit", "fit", _plausible, partial(_reform, _fitted)),
    "shape-outside": Fix("Clip", "Clip", "clip", _clippable, partial(_reform, clipped)),
    "bad-polygon": Fix("Mend", "Mend", "mend", _plausible, partial(_reform, _untangled)),
    "stale-area": Fix("Recompute", "Recompute", "mend", _plausible, partial(_reform, _restated)),
    "keypoint-count": Fix("Recount", "Recount", "mend", _plausible, _recount),
}


def fixable(document: Document, group: ProblemGroup, positions: ArrayLike | None = None) -> Ints:
    """Return those of the positions in a group, or of all, that its kind's Fix can mend."""
    wanted = np.arange(len(group)) if positions is None else np.array(positions, np.int64, ndmin=1)
    if group.kind not in FIXES:
        return wanted[:0]
    rows, others = group.findings.rows[wanted], group.findings.others[wanted]
    alive = document.data.boxes.alive
    allowed = FIXES[group.kind].allows(document, rows) & alive[rows]
    allowed &= (others == NONE) | alive[others]  # never delete the last of two duplicates
    return wanted[allowed & ~_locked(document)[group.findings.images[wanted]]]


def fix(document: Document, group: ProblemGroup, positions: ArrayLike | None = None) -> int:
    """Mend what can be mended as one undo step, and return how many problems that was."""
    rows = group.findings.rows[fixable(document, group, positions)]
    if len(rows):
        chosen = FIXES[group.kind]
        with document.editor.step(f"{chosen.verb} {counted(len(rows), 'box')}"):
            chosen.apply(document, rows)
    return len(rows)


def _locked(document: Document) -> Bools:
    locked = np.zeros(len(document.data.images), dtype=bool)
    locked[list(document.data.images.locked)] = True
    return locked


def reason_not_to_fix(document: Document) -> str | None:
    """Return why no fix can be certain anywhere in the dataset, if that is so."""
    reading = document.source.reading
    if (likely := reading.likely_notation or reading.possible_notation) is not None:
        return f"the rows look like {likely}. Say which notation they are in (--notation)"
    batch = _batch(document, document.data.boxes.alive)
    sizes, count = _sizes(document, batch.rows), len(batch.rows)
    far_out = is_outside(batch) & ~_mostly_inside(batch.edges, sizes, _NEARLY_ALL)
    misfits = int(np.count_nonzero(is_inverted(batch) | far_out))
    # Corners that were read as a width and a height pass this test in every box; real sizes do not.
    as_corners = ((batch.extents > batch.edges[:, :2]) & (batch.extents <= sizes + 1)).all()
    fewest = _CORNERS_COUNT if as_corners else _SYSTEMATIC_COUNT
    if misfits >= fewest and misfits > _SYSTEMATIC_SHARE * count:
        return (
            f"{misfits:,} of {counted(count, 'box')} are inverted or leave their image, "
            "so their numbers may be in another notation. Look at them in the window"
        )
    return None


def apply_certain_fixes(document: Document) -> list[Problem]:
    """Apply the fixes that cannot be wrong as one undo step, and return what was done.

    They touch no outline, nothing that is not understood, and only
    boxes on images whose size and rotation are beyond doubt.
    """
    if reason_not_to_fix(document) is not None:
        return []
    table, boxes = document.data.images, document.data.boxes
    unseen = table.flagged(ImageFlag.NO_PICTURE | ImageFlag.NOMINAL_SIZE)
    doubtful = unseen | has_other_size(table) | (table.orientation > 1) | _locked(document)
    certain = ~doubtful[boxes.image]
    done = []
    with document.editor.step("fix problems"):
        for kind, find, words in _CERTAIN:
            eligible = np.isin(boxes.kind, _SWAPPABLE if kind == "inverted-box" else Kind.BOX)
            rows = find(document, _batch(document, certain & eligible & boxes.alive))
            if kind != "inverted-box":  # a swap loses nothing
                rows = _understood(document, rows)
            FIXES[kind].apply(document, rows)
            for row, image in zip(rows.tolist(), boxes.image[rows].tolist(), strict=True):
                message = words.format(f"“{document.data.label_of(row)}”")
                name = table.name(image)
                done.append(
                    Problem(kind, "warning", message, image=name, image_index=image, rows=(row,))
                )
    return done


def _understood(document: Document, rows: Ints) -> Ints:
    """Leave out records that hold more than boxview knows, such as a point or an angle."""
    data, unread = document.data, document.source.unread_fields(rows.tolist())

    def is_known(name: str, value: object) -> bool:
        return name in (*FLAGS, "pose") or (name == "rotation" and str(value) in ("0", "0.0"))

    attributes = (data.attributes[each] for each in data.boxes.attributes[rows].tolist())
    known = np.array([all(starmap(is_known, each.items())) for each in attributes], dtype=bool)
    result: Ints = rows[known & ~np.isin(rows, list(unread))]
    return result


def _batch(document: Document, rows: Bools) -> Batch:
    return Batch(subject_of(document), document.data.images.living(), np.flatnonzero(rows))


def _mostly_inside(edges: Floats, sizes: Ints, share: float = _MOSTLY) -> Bools:
    result: Bools = geometry.areas(geometry.clipped(edges, sizes)) > share * geometry.areas(edges)
    return result


def _certainly_inverted(document: Document, batch: Batch) -> Ints:
    return batch.rows[is_inverted(batch)]


def _certainly_overshooting(document: Document, batch: Batch) -> Ints:
    rows = batch.rows[is_outside(batch)]
    return rows[_mostly_inside(document.data.boxes.edges[rows], _sizes(document, rows))]


def _certainly_empty(document: Document, batch: Batch) -> Ints:
    return batch.rows[is_empty(batch)]


def _exact_repeats(document: Document, batch: Batch) -> Ints:
    boxes, rows = document.data.boxes, _understood(document, unique(*batch.twins))
    score = np.nan_to_num(boxes.score[rows], nan=np.inf)
    columns = boxes.image[rows], boxes.label[rows], boxes.attributes[rows], score, boxes.edges[rows]
    _, first = np.unique(np.column_stack(columns), axis=0, return_index=True)
    return np.delete(rows, first)


# In this order, since a box that was inverted may then need clipping.
_CERTAIN = (
    ("empty-box", _certainly_empty, "Deleted an empty {} box."),
    ("inverted-box", _certainly_inverted, "Swapped the edges of an inverted {} box."),
    ("out-of-bounds", _certainly_overshooting, "Clipped a {} box to its image."),
    ("duplicate-box", _exact_repeats, "Deleted an exact duplicate of a {} box."),
)

"""The adjustments and losses that the writers have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable

import numpy as np
from msgspec.structs import replace

from boxview.formats.codec import Holds
from boxview.formats.export.job import ExportJob, Loss
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats
from boxview.model.forms import Form
from boxview.model.images import ImageFlag
from boxview.model.shapes import KIND_NAMES, Kind, Size

NOISE_PIXELS = 0.01
WRITTEN_AS = {
    Kind.BOX: "only their boxes are written",
    Kind.POLYGON: "written as polygons",
    Kind.MASK: "written as masks",
    Kind.ORIENTED: "written as the smallest rectangles around them",
}


def fit(job: ExportJob, holds: Holds) -> None:
    """Leave out and list whatever a format cannot hold."""
    if "iscrowd" not in holds.flags:
        leave_out_crowds(job)
    swap_inverted(job)
    job.note(outside(job), "out-of-bounds boxes", "written as they are")
    note_conversions(job, holds.kinds)
    if not holds.attributes:
        note_attributes(job, (*holds.flags, *holds.values))
    if not holds.scores:
        job.note(~np.isnan(job.data.boxes.score[job.rows]), "scores", "left out")
    note_names(job, str if holds.by_name else listed_name, by_name=holds.by_name)


def stand_in(kind: Kind, held: Collection[Kind]) -> Kind:
    """Return the kind of shape that comes nearest to one, among those that a format holds."""
    nearest = (Kind.POLYGON,) if kind == Kind.ORIENTED else (Kind.POLYGON, Kind.MASK, Kind.ORIENTED)
    return next((each for each in (kind, *nearest) if each in held), Kind.BOX)


def as_held(form: Form, held: Collection[Kind], size: Size) -> Form:
    shape = form.shape and form.shape.converted(stand_in(form.shape.kind, held), size)
    return replace(form, shape=shape, keypoints=form.keypoints if Kind.POSE in held else None)


def note_conversions(job: ExportJob, held: Collection[Kind], rows: Bools | bool = True) -> None:
    """List what as_held does."""
    kinds = job.kinds
    for kind, what in KIND_NAMES.items():
        if kind in held:
            continue
        action = WRITTEN_AS[Kind.BOX if kind in (Kind.POSE, Kind.PARTS) else stand_in(kind, held)]
        if kind == Kind.POSE and stand_in(Kind.MASK, held) != Kind.BOX:
            action = "the keypoints are left out"
        elif kind == Kind.FIGURE and action != WRITTEN_AS[Kind.BOX]:
            action += ", or as boxes if they have no area"
        job.note((kinds == kind) & rows, what, action)


def leave_out_crowds(job: ExportJob, marked: Bools | bool = False) -> None:
    """For formats with no mark for a crowd. Marked rows have another one that trainers heed."""
    crowds = (job.having("iscrowd") | job.having("ignore")) & np.logical_not(marked)
    job.leave_out(crowds, "crowd boxes", "since trainers would take each for one object")


def swap_inverted(job: ExportJob) -> None:
    edges = geometry.upright(job.edges)
    job.note((edges != job.edges).any(axis=1), "inverted boxes", "their corners are swapped")
    job.edges = edges


def outside(job: ExportJob) -> Bools:
    sized = ~job.data.images.flagged(ImageFlag.NOMINAL_SIZE)[job.images][job.positions]
    result: Bools = sized & (geometry.overshoot(job.edges, job.sizes[job.positions]) > NOISE_PIXELS)
    return result


def clip(job: ExportJob, rows: Bools | bool = True) -> None:
    """Clip boxes to their images, but none to nothing."""
    sizes, beyond = job.sizes[job.positions], outside(job) & rows
    clipped = geometry.clipped(job.edges, sizes)
    gone = beyond & ((geometry.extents(clipped) <= 0) & (geometry.extents(job.edges) > 0)).any(1)
    job.note(beyond & ~gone, "out-of-bounds boxes", "clipped to the image")
    sized = ~job.data.images.flagged(ImageFlag.NOMINAL_SIZE)[job.images][job.positions]
    job.edges = np.where((sized & rows)[:, None], clipped, job.edges)
    job.leave_out(gone, "boxes wholly outside their image", "since nothing of them would remain")


def empty(edges: Floats) -> Bools:
    result: Bools = geometry.extents(edges).min(axis=1) <= 0
    return result


def listed_name(name: str) -> str:
    """Return a class name as one line that no list of names takes for a blank or a comment."""
    line = " ".join(name.split()) if name.splitlines() != [name] else name.strip()
    return f"_{line}" if not line or line.startswith("# ") else line


def name_list(names: Iterable[str]) -> str:
    return "".join(f"{listed_name(name)}\n" for name in names)


def note_names(job: ExportJob, written: Callable[[str], str], *, by_name: bool) -> None:
    """List the classes that go out under another name, or under one that they share."""
    names = job.data.classes.names
    if changed := [f"{written(name)!r}" for name in names if written(name) != name]:
        what = "class names that the files cannot hold"
        job.losses.append(Loss(len(changed), what, "respelled", tuple(changed[:3])))
    counts = Counter(map(written, names))
    if by_name and (shared := [name for name, count in counts.items() if count > 1]):
        action = "they become one class, since these files know a class by its name"
        job.losses.append(Loss(len(shared), "names shared by classes", action, tuple(shared[:3])))


def note_attributes(job: ExportJob, carried: Collection[str] = ()) -> None:
    pool, ids = job.data.attributes, job.data.boxes.attributes[job.rows]
    holders: dict[str, list[int]] = {}
    for index in np.flatnonzero(np.bincount(ids)).tolist():
        for name, value in pool[index].items():
            if value and value != "Unspecified" and name not in carried:
                holders.setdefault(name, []).append(index)
    for name, indices in holders.items():
        job.note(np.isin(ids, indices), f"boxes marked “{name}”", "written as ordinary boxes")

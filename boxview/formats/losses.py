"""The adjustments and losses that the writers have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection

import numpy as np

from boxview.formats.output import ExportJob, Loss
from boxview.model import geometry
from boxview.model.arrays import Floats, Mask
from boxview.model.images import ImageFlag
from boxview.model.shape import Kind

NOISE_PIXELS = 0.01
_KIND_NAMES = {
    Kind.POLYGON: "polygons",
    Kind.ORIENTED: "oriented boxes",
    Kind.POSE: "boxes with keypoints",
    Kind.MASK: "masks",
    Kind.PARTS: "objects with parts, actions or points",
}
_FLAG_NAMES = {"iscrowd": "crowd boxes"}


def tidy_edges(job: ExportJob, *, clip: bool) -> tuple[Floats, list[Loss]]:
    """Return edges that no trainer stumbles over, and what that took."""
    edges = geometry.upright(job.edges)
    losses = job.loss(
        (edges != job.edges).any(axis=1), "inverted boxes", "their corners are swapped"
    )
    sizes = job.sizes[job.positions]
    sized = ~job.data.images.flagged(ImageFlag.NOMINAL_SIZE)[job.images][job.positions]
    outside = sized & (geometry.overshoot(edges, sizes) > NOISE_PIXELS)
    action = "clipped to the image" if clip else "written as they are"
    losses += job.loss(outside, "out-of-bounds boxes", action)
    if clip:
        edges = np.where(sized[:, None], geometry.clipped(edges, sizes), edges)
    return edges, losses


def empty(edges: Floats) -> Mask:
    result: Mask = geometry.extents(edges).min(axis=1) <= 0
    return result


def dropped_shapes(job: ExportJob, carried: Collection[Kind] = ()) -> list[Loss]:
    kinds = job.data.boxes.kind[job.rows]
    return [
        loss
        for kind, what in _KIND_NAMES.items()
        if kind not in carried
        for loss in job.loss(kinds == kind, what, "only their boxes are written")
    ]


def listed_name(name: str) -> str:
    """Return a class name as one line that no list of names takes for a blank or a comment."""
    line = " ".join(name.split()) if name.splitlines() != [name] else name.strip()
    return f"_{line}" if not line or line.startswith("# ") else line


def changed_names(job: ExportJob, written: Callable[[str], str], *, by_name: bool) -> list[Loss]:
    """Describe the classes that go out under another name, or under one that they share."""
    names = job.data.classes.names
    found = []
    if changed := [f"{written(name)!r}" for name in names if written(name) != name]:
        what = "class names that the files cannot hold"
        found.append(Loss(len(changed), what, "respelled", tuple(changed[:3])))
    counts = Counter(map(written, names))
    if by_name and (shared := [name for name, count in counts.items() if count > 1]):
        action = "they become one class, since these files know a class by its name"
        found.append(Loss(len(shared), "names shared by classes", action, tuple(shared[:3])))
    return found


def dropped_scores(job: ExportJob) -> list[Loss]:
    scored = ~np.isnan(job.data.boxes.score[job.rows])
    return job.loss(scored, "scores", "left out, since trainers reject rows that have one")


def dropped_attributes(job: ExportJob) -> list[Loss]:
    pool, ids = job.data.attributes, job.data.boxes.attributes[job.rows]
    holders: dict[str, list[int]] = {}
    for index in np.flatnonzero(np.bincount(ids)).tolist():
        for name, value in pool[index].items():
            if value and value != "Unspecified":
                holders.setdefault(name, []).append(index)
    return [
        loss
        for name, indices in holders.items()
        for loss in job.loss(
            np.isin(ids, indices),
            _FLAG_NAMES.get(name, f"boxes marked “{name}”"),
            "written as ordinary boxes",
        )
    ]

"""Bringing the labels of another dataset or file into the open one."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np

from boxview.document.document import Document
from boxview.files.paths import shared_start, stem_of
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.images import ImageFlag
from boxview.model.splits import split_role

_SAME_BOX_IOU = 0.999


@dataclass
class Incoming:
    """What bringing labels in would do. Columns have one entry per incoming box."""

    images: Ints  # in the open dataset
    edges: Floats
    labels: list[str]
    attributes: list[dict[str, object]]
    matched_images: Ints  # all that the other labels speak of, even with no box
    new_classes: list[str]
    notes: list[str]  # what does not come along


def plan_incoming(document: Document, other: Document) -> Incoming:
    """Match another Document's images by name, and its classes by name or else number."""
    if (likely := other.source.reading.likely_notation) is not None:
        raise BoxviewError(
            f"The rows of {other.request.path} look like {likely}. Choose their notation."
        )
    ours, theirs = document.data, other.data
    target = _match_images(document, other)
    target[theirs.images.flagged(ImageFlag.NO_LABEL_FILE)] = -2
    own, their_own = document.source.reading.notation, other.source.reading.notation
    relative = their_own is not None and their_own.normalized
    unsized = ours.images.flagged(ImageFlag.NOMINAL_SIZE) & (
        relative != bool(own and own.normalized)
    )
    unsized[list(ours.images.locked)] = True
    target[(target >= 0) & unsized[target.clip(0)]] = -1
    rows = theirs.boxes.living()
    source_images = theirs.boxes.image[rows]
    left = target[source_images] < 0
    notes = []
    if left.any():
        names = [theirs.images.name(i) for i in np.unique(source_images[left]).tolist()]
        notes.append(
            f"{counted(int(left.sum()), 'box')} left out, with no matching image: {some_of(names)}."
        )
    rows, source_images = rows[~left], source_images[~left]
    images = target[source_images]
    # Pixel boxes of an image whose size nobody knows are taken as they are.
    known = (
        ~theirs.images.flagged(ImageFlag.NOMINAL_SIZE)[source_images]
        & ~ours.images.flagged(ImageFlag.NOMINAL_SIZE)[images]
    )
    scale = np.where(
        (known | relative)[:, None], ours.images.size[images] / theirs.images.size[source_images], 1
    )
    if not relative and (count := int((scale != 1).any(axis=1).sum())):
        notes.append(f"{counted(count, 'box')} scaled, since the image has another size here.")
    if count := int(np.count_nonzero(theirs.boxes.kind[rows])):
        notes.append(f"Polygons, keypoints or parts of {counted(count, 'box')} do not come along.")
    attributes = [
        dict(theirs.attributes[index]) for index in theirs.boxes.attributes[rows].tolist()
    ]
    if document.format is not None and not document.capabilities.attributes:
        if count := sum(
            any(v and v != "Unspecified" for v in each.values()) for each in attributes
        ):
            notes.append(f"The attributes of {counted(count, 'box')} do not come along.")
        attributes = [{} for _ in attributes]
    if count := sum(problem.kind in ("bad-row", "bad-file") for problem in theirs.problems):
        notes.append(f"{counted(count, 'row')} or files could not be read.")
    by_number = {
        ours.classes[index].number: ours.classes[index].name for index in ours.classes.order
    }
    names = [e.name if e.named else by_number.get(e.number, e.name) for e in theirs.classes.entries]
    labels = [names[label] for label in theirs.boxes.label[rows].tolist()]
    new = [name for name in dict.fromkeys(labels) if ours.classes.find(name) is None]
    edges = theirs.boxes.edges[rows] * np.tile(scale, 2)
    return Incoming(images, edges, labels, attributes, np.unique(target[target >= 0]), new, notes)


def bring_in(document: Document, incoming: Incoming, *, replace: bool) -> int:
    """Add the boxes as one undo step, and return how many were new.

    With replace, the matched images lose their other boxes. A box that is already there stays
    untouched either way.
    """
    editor, boxes = document.editor, document.data.boxes
    with editor.step("bring in labels"):
        class_ids = {name: editor.class_named(name) for name in dict.fromkeys(incoming.labels)}
        labels = np.array([class_ids[name] for name in incoming.labels], dtype=np.int32)
        fresh, spared = np.ones(len(labels), dtype=bool), []
        order = np.argsort(incoming.images, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(incoming.images[order])) + 1):
            rows = boxes.rows_of(int(incoming.images[group[0]])) if len(group) else group
            same = geometry.iou(incoming.edges[group, None], boxes.edges[rows]) >= _SAME_BOX_IOU
            same &= labels[group, None] == boxes.label[rows]
            fresh[group] = ~same.any(axis=1)
            spared += rows[same.any(axis=0)].tolist()
        if replace:
            old = np.flatnonzero(boxes.alive & np.isin(boxes.image, incoming.matched_images))
            editor.remove(np.setdiff1d(old, spared))
        pool = document.data.attributes
        attributes = np.array([pool.intern(each) if each else 0 for each in incoming.attributes])
        editor.add(incoming.images[fresh], incoming.edges[fresh], labels[fresh], attributes[fresh])
    return int(fresh.sum())


def _match_images(document: Document, other: Document) -> Ints:
    """Return our image for each of theirs; -1 where none or several fit equally."""
    ours, theirs = document.data.images, other.data.images
    by_stem: dict[str, list[int]] = {}
    for image in range(len(ours)):
        by_stem.setdefault(stem_of(ours.name(image)).casefold(), []).append(image)
    target = np.full(len(theirs), -1)
    for image, path in enumerate(theirs.paths):
        candidates = by_stem.get(stem_of(theirs.name(image)).casefold(), [])
        ending, split = path.split(os.sep)[-2::-1], theirs.split_of(image)
        ranks = [
            (
                ours.paths[each] == path,
                bool(split) and split_role(ours.split_of(each)) == split_role(split),
                shared_start(ours.paths[each].split(os.sep)[-2::-1], ending),
                ours.name(each) == theirs.name(image),
            )
            for each in (candidates if len(candidates) > 1 else ())
        ]
        if len(candidates) == 1 or (ranks and ranks.count(max(ranks)) == 1):
            target[image] = candidates[ranks.index(max(ranks)) if ranks else 0]
    return target

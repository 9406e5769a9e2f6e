"""Bringing the labels of another dataset or file into the open one."""

from __future__ import annotations

import os

import numpy as np
from msgspec import Struct

from boxview.document.document import Document
from boxview.document.editor import Editor
from boxview.files.paths import shared_start, stem_of
from boxview.model.arrays import Floats, Ints, Mask, different
from boxview.model.attributes import Attributes
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.problem import unread_records
from boxview.model.progress import Progress
from boxview.model.splits import split_role

_SAME_BOX_PIXELS = 0.05  # more than any format's rounding of decimals
_UNMATCHED, _SILENT = -1, -2  # one of their images is none of ours; their labels say nothing of it


class Incoming(Struct):
    """What bringing labels in would do. The first five have one entry per incoming box."""

    images: Ints  # in the open dataset
    edges: Floats
    labels: Ints  # ids in classes
    attributes: Ints  # into attribute_sets
    fresh: Mask  # not in the open dataset already
    classes: ClassTable  # ours, and the new ones
    planned_for: ClassTable  # ours alone
    attribute_sets: list[Attributes]
    matched_images: Ints  # all that the other labels speak of, even with no box
    replaced: Ints  # the rows of those images that no incoming box repeats
    new_classes: list[str]
    notes: list[str]  # what does not come along


def plan_incoming(document: Document, other: Document, progress: Progress) -> Incoming:
    """Match another Document's images by name, and its classes by name or else by number.

    Any thread may call this, while no edit is made.
    """
    ours, theirs = document.data, other.data
    target = _targets(document, other)
    rows = theirs.boxes.living()
    notes = []
    if (left := target[theirs.boxes.image[rows]] == _UNMATCHED).any():
        absent = different(theirs.boxes.image[rows[left]]).tolist()
        names = some_of([stem_of(theirs.images.name(image)) for image in absent])
        notes.append(
            f"Left out: {counted(int(left.sum()), 'box')} of images that are absent here, "
            f"ambiguous or not editable ({names})."
        )
    rows = rows[target[theirs.boxes.image[rows]] >= 0]
    images = target[theirs.boxes.image[rows]]
    edges = _placed(document, other, rows, images, notes)
    attributes, attribute_sets = _attributes(document, theirs, rows, notes)
    for lost, what in (
        (theirs.boxes.kind[rows] > 0, "polygons, keypoints or parts"),
        (~np.isnan(theirs.boxes.score[rows]), "scores"),
    ):
        if lost.any():
            notes.append(f"The {what} of {counted(int(lost.sum()), 'box')} do not come along.")
    classes, labels = _classes(document, theirs.classes, theirs.boxes.label[rows])
    new = [entry.name for entry in classes.entries[len(ours.classes.entries) :]]
    fresh, repeated = _compare(ours, images, edges, labels, progress)
    matched = different(target[target >= 0])
    old = ours.boxes.alive & np.isin(ours.boxes.image, matched) & ~repeated
    return Incoming(
        images, edges, labels, attributes, fresh, classes, ours.classes, attribute_sets,
        matched, np.flatnonzero(old), new, notes,
    )  # fmt: skip


def bring_in(editor: Editor, incoming: Incoming, *, replace: bool) -> None:
    """Add the boxes as one undo step. With replace, the matched images lose their other boxes.

    A box that is already there stays untouched either way, and so keeps its polygon and its id.
    """
    with editor.step("bring in labels"):
        if editor.data.classes != incoming.planned_for:
            raise BoxviewError("The classes have changed meanwhile. Bring the labels in again.")
        editor.data.classes = incoming.classes
        pool_ids = np.array([editor.data.attributes.intern(a) for a in incoming.attribute_sets])
        if replace:
            editor.remove(incoming.replaced)
        if (fresh := incoming.fresh).any():
            labels, attributes = incoming.labels[fresh], incoming.attributes[fresh]
            editor.add(
                incoming.images[fresh],
                incoming.edges[fresh],
                labels,
                pool_ids[attributes],
            )


def _targets(document: Document, other: Document) -> Ints:
    """Return our image for each of theirs, or _UNMATCHED or _SILENT."""
    ours, theirs = document.data.images, other.data.images
    target = _match_images(ours, theirs)
    unfit = ours.flagged(ImageFlag.NOMINAL_SIZE) & (
        document.source.reading.normalized != other.source.reading.normalized
    )
    unfit[list(ours.locked)] = True
    target[np.isin(target, np.flatnonzero(unfit))] = _UNMATCHED
    # A label file that cannot be read must not pass for an empty one, and wipe the image.
    silent = theirs.flagged(ImageFlag.NO_LABEL_FILE)
    unread = [p.image_index for p in unread_records(other.data.problems)]
    silent |= np.isin(np.arange(len(theirs)), [i for i in unread if i is not None]) & (
        other.data.boxes_per_image() == 0
    )
    if other.start_image is not None and _is_one_images_file(other, other.start_image):
        silent |= np.arange(len(theirs)) != other.start_image
    target[silent] = _SILENT
    # Two of theirs for one of ours, as train/1.jpg and val/1.jpg: only one can be right.
    shared = (target >= 0) & (np.bincount(target - _SILENT)[target - _SILENT] > 1)
    target[shared & ~_same_split(ours, theirs, target)] = _UNMATCHED
    if not (target >= 0).any():
        raise BoxviewError(
            f"No label in {other.request.path} is for an image of the open dataset. "
            "Images are matched by name: choose other labels."
        )
    return target


def _same_split(ours: ImageTable, theirs: ImageTable, target: Ints) -> Mask:
    roles = [np.array([split_role(n) or n for n in t.split_names]) for t in (ours, theirs)]
    same: Mask = roles[0][ours.split[target.clip(0)]] == roles[1][theirs.split]
    return same


def _is_one_images_file(other: Document, image: int) -> bool:
    """Opening one image's file reads its whole dataset, but only that file was asked for."""
    return other.request.path in (other.data.images.paths[image], other.source.label_file(image))


def _placed(
    document: Document, other: Document, rows: Ints, images: Ints, notes: list[str]
) -> Floats:
    """Return their boxes on our pixels. Those of an image of unknown size stay as they are."""
    ours, theirs = document.data.images, other.data.images
    sources = other.data.boxes.image[rows]
    scale = ours.size[images] / theirs.size[sources]
    if not other.source.reading.normalized:
        unsized = theirs.flagged(ImageFlag.NOMINAL_SIZE)[sources]
        scale[unsized | ours.flagged(ImageFlag.NOMINAL_SIZE)[images]] = 1
        if count := int((scale != 1).any(axis=1).sum()):
            notes.append(f"Scaled: {counted(count, 'box')} whose image has another size here.")
    edges: Floats = other.data.boxes.edges[rows] * np.tile(scale, 2)
    if not document.source.reading.whole_pixels:
        return edges
    whole = np.floor(edges + 0.5)
    if count := int((np.abs(whole - edges) > _SAME_BOX_PIXELS).any(axis=1).sum()):
        notes.append(f"Rounded to whole pixels, as this dataset's are: {counted(count, 'box')}.")
    return whole


def _classes(document: Document, theirs: ClassTable, labels: Ints) -> tuple[ClassTable, Ints]:
    """Return our classes with those that the boxes need, and the boxes' ids among them."""
    ours, numbered = document.data.classes, "notation" in document.capabilities.reads
    # A dataset without classes takes the whole list, so that the numbers stay the same.
    wanted = set(different(labels).tolist() if ours.order else theirs.order)
    by_number = {ours[class_id].number: class_id for class_id in ours.order}
    ids = np.zeros(len(theirs.entries), dtype=np.int32)
    for class_id in (each for each in theirs.order if each in wanted):
        entry = theirs[class_id]
        name = " ".join(entry.name.split()) or "_"
        found = ours.find(entry.name) if entry.named else by_number.get(entry.number)
        found = ours.find(name) if found is None else found
        if found is None:
            keeps_number = not entry.named and entry.number not in ours.numbers[ours.order]
            kept = ClassEntry(name, entry.number, named=not numbered)
            ours = ClassTable((*ours.entries, kept)) if keeps_number else ours.added(name)
            found = len(ours.entries) - 1
        ids[class_id] = found
    return ours, ids[labels]


def _attributes(
    document: Document, theirs: Dataset, rows: Ints, notes: list[str]
) -> tuple[Ints, list[Attributes]]:
    used, indices = np.unique(theirs.boxes.attributes[rows], return_inverse=True)
    sets: list[Attributes] = [
        {k: v for k, v in theirs.attributes[i].items() if v is not False and v != "Unspecified"}
        for i in used.tolist()
    ]
    if document.capabilities.attributes:
        return indices, sets
    if count := int(np.array(list(map(bool, sets)), dtype=bool)[indices].sum()):
        notes.append(f"The attributes of {counted(count, 'box')} do not come along.")
    return indices, [{} for _ in sets]


def _compare(
    ours: Dataset, images: Ints, edges: Floats, labels: Ints, progress: Progress
) -> tuple[Mask, Mask]:
    """Tell which incoming boxes are new, and which of our rows an incoming box repeats."""
    fresh, repeated = np.ones(len(images), dtype=bool), np.zeros(len(ours.boxes), dtype=bool)
    order = np.argsort(images, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(images[order])) + 1) if len(order) else []
    for done, group in enumerate(groups):
        progress.report("Comparing boxes", done, len(groups))
        rows = ours.boxes.rows_of(int(images[group[0]]))
        same = np.abs(edges[group, None] - ours.boxes.edges[rows]).max(axis=2) <= _SAME_BOX_PIXELS
        same &= labels[group, None] == ours.boxes.label[rows]
        fresh[group], repeated[rows] = ~same.any(axis=1), same.any(axis=0)
    return fresh, repeated


def _match_images(ours: ImageTable, theirs: ImageTable) -> Ints:
    """Return our image for each of theirs, or _UNMATCHED where none or several fit equally."""
    by_stem: dict[str, list[int]] = {}
    for image in range(len(ours)):
        by_stem.setdefault(stem_of(ours.name(image)).casefold(), []).append(image)
    target = np.full(len(theirs), _UNMATCHED)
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

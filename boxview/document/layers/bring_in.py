"""Bringing the labels of another dataset or file into the open one."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from boxview.analysis.matching import overlapping
from boxview.document import conversion
from boxview.document.document import Document
from boxview.document.editor import Editor
from boxview.document.images.merging import ClassMap
from boxview.document.layers.classes import Target, with_classes
from boxview.document.layers.layer import place
from boxview.document.layers.options import Doubt, PredictionOptions
from boxview.formats.predictions.registry import list_dataset
from boxview.model.arrays import Floats, Ints, unique
from boxview.model.attributes import Attributes
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted, some_of


class Incoming(Struct):
    """What bringing labels in would do."""

    data: Dataset  # their boxes on our images, under our classes and the new ones
    fresh: Ints  # its rows that are not in the open dataset already
    planned_for: ClassTable  # ours alone
    attributes: list[Attributes]  # what comes along of each set in its pool
    matched_images: Ints  # all that the other labels speak of, even with no box
    replaced: Ints  # our rows in those images that no incoming box repeats
    notes: list[str]  # what does not come along
    their_classes: dict[str, int]  # the number of boxes on our images, by class
    mapping: dict[str, str | None]


def plan_incoming(document: Document, other: Document, chosen: ClassMap | None = None) -> Incoming:
    """Any thread may call this, while no edit is made. Classes not chosen for go by name."""
    ours, path = document.data, other.request.path
    # Opening one image's file reads its whole dataset, but only that file was asked for.
    listing = list_dataset(path, other.source, other.start_image)
    (variant,) = listing.variants
    scores = ~np.isnan(other.data.boxes.score)
    variant.score = np.full(len(scores), np.nan)
    try:
        layer = place(document, listing, PredictionOptions(numbering="0"))
    except Doubt as doubt:
        raise BoxviewError(
            f"Several splits have images of the names in {path}. Open the dataset with only the "
            "split that these labels are for."
        ) from doubt
    data, notes, matched = layer.data, layer.notes, layer.listed.copy()
    matched[list(ours.images.locked)] = False
    if not matched.any():
        raise BoxviewError(
            f"No label in {path} is for an image of the open dataset. "
            "Images are matched by name: choose other labels."
        )
    boxes = data.boxes
    boxes.alive = matched[boxes.image]
    rows = boxes.living()
    if left := int(np.count_nonzero(listing.image >= 0)) - len(rows):
        notes.append(
            f"Left out: {counted(left, 'box')} of images that are absent here, ambiguous or not "
            "editable" + f" ({some_of([*layer.unknown])})" * bool(layer.unknown) + "."
        )
    if conversion.loses_crowds(document.source) and (crowds := data.having(rows, "iscrowd")).any():
        boxes.alive[rows[crowds]], rows = False, rows[~crowds]
        what = counted(int(crowds.sum()), "crowd box")
        notes.append(f"Left out, as each would pass for one object: {what}.")

    theirs = other.data.classes
    targets = _targets(layer.classes.targets, theirs, ours.classes, chosen or {})
    counts = np.bincount(boxes.label[rows], minlength=len(targets))
    boxes.alive &= np.array([target is not None for target in targets], dtype=bool)[boxes.label]
    rows = boxes.living()
    if document.source.reading.whole_pixels:
        boxes.edges, rounded = conversion.in_whole_pixels(boxes.edges)
        if count := int(rounded[rows].sum()):
            notes.append(
                f"Rounded to whole pixels, as this dataset's are: {counted(count, 'box')}."
            )
    attributes, poorer = conversion.attributes_taken_over(data.attributes, document.holds)
    shaped, reshaped = rows[boxes.kind[rows] > 0], np.zeros(len(boxes), dtype=bool)
    skeletons = ours.skeletons_of(ours.boxes.living()) | ours.skeletons
    for row, form in zip(shaped.tolist(), data.forms_of(shaped), strict=True):
        label, size = int(boxes.label[row]), ours.images.size_of(int(boxes.image[row]))
        target, own = targets[label], other.data.skeleton_of(label, form)
        wanted_skeleton = skeletons.get(target) if isinstance(target, int) else None
        kept, whole = conversion.taken_over(form, size, own, wanted_skeleton, document.as_label)
        reshaped[row] = not whole or kept.kind != boxes.kind[row]
        if kept.shape is not None and kept.shape is not form.shape:
            boxes.edges[row] = kept.edges
        boxes.form[row], boxes.kind[row] = data.forms.add(kept), kept.kind
    for lost, what in (
        (poorer[boxes.attributes], "attributes"),
        (reshaped, "shapes, keypoints or parts"),
        (scores[boxes.record], "scores"),
    ):
        if count := int(lost[rows].sum()):
            notes.append(f"The {what} of {counted(count, 'box')} do not come along.")

    # A dataset without classes takes the whole list, so that the numbers stay the same.
    wanted = unique(boxes.label[rows]).tolist() if ours.classes.order else theirs.order
    new = [target for target in map(targets.__getitem__, wanted) if isinstance(target, ClassEntry)]
    data.classes = with_classes(ours.classes, new)
    ids = [data.classes.find(t.name) if isinstance(t, ClassEntry) else t for t in targets]
    boxes.label = np.array([each or 0 for each in ids], dtype=np.int32)[boxes.label]

    old = np.flatnonzero(ours.boxes.alive & matched[ours.boxes.image])
    same = overlapping(boxes, rows, ours.boxes, old, 0.5, same_class=True, measure=_same_box)
    fresh, replaced = rows[~np.isin(rows, same.first)], old[~np.isin(old, same.second)]
    return Incoming(
        data,
        fresh,
        ours.classes,
        attributes,
        np.flatnonzero(matched),
        replaced,
        notes,
        {theirs[i].name: int(counts[i]) for i in theirs.order},
        {theirs[i].name: _name_of(targets[i], ours.classes) for i in theirs.order},
    )


def _targets(
    matched: list[Target], theirs: ClassTable, ours: ClassTable, chosen: ClassMap
) -> list[Target]:
    targets = list(matched)
    for label in (label for label in theirs.order if theirs[label].name in chosen):
        if (name := chosen[theirs[label].name]) is None:
            targets[label] = None
        elif (known := ours.find(name)) is not None:
            targets[label] = known
        else:
            targets[label] = ClassEntry(name, theirs[label].number)
    return targets


def _name_of(target: Target, ours: ClassTable) -> str | None:
    entry = ours[target] if isinstance(target, int) else target
    return None if entry is None else entry.name


def bring_in(editor: Editor, incoming: Incoming, *, replace: bool) -> None:
    """Add the boxes as one undo step. With replace, the matched images lose their other boxes.

    A box that is already there stays untouched either way, and so keeps its polygon and its id.
    """
    with editor.step("bring in labels"):
        if editor.data.classes != incoming.planned_for:
            raise BoxviewError("The classes have changed meanwhile. Bring the labels in again.")
        editor.data.classes = incoming.data.classes
        boxes, rows = incoming.data.boxes, incoming.fresh
        pool_ids = list(map(editor.data.attributes.intern, incoming.attributes))
        if replace:
            editor.remove(incoming.replaced)
        if len(rows):
            attributes = [pool_ids[each] for each in boxes.attributes[rows].tolist()]
            forms = incoming.data.forms_of(rows) if boxes.kind[rows].any() else None
            editor.add(boxes.image[rows], boxes.edges[rows], boxes.label[rows], attributes, forms)


def _same_box(a: Floats, b: Floats) -> Floats:
    same: Floats = 1.0 * (np.abs(a - b).max(axis=1) <= conversion.SAME_PIXELS)
    return same

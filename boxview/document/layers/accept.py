"""Turning predictions into labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.analysis.matching import (
    Verdict,
    by_confidence,
    outranked,
    overlapping_as_turned,
    overlaps_of,
    rows_in,
)
from boxview.document.layers.classes import with_classes
from boxview.model import geometry
from boxview.model.arrays import NONE, Bools, Floats, Ints, unique
from boxview.model.clipping import clipped
from boxview.model.forms import Form
from boxview.model.shapes import Kind

if TYPE_CHECKING:
    from boxview.document.layers.predictions import Predictions

Way = Literal["add", "box", "class"]

_SAME_OBJECT = 0.5  # IoU
_TWINS = 0.7  # two predictions that overlap so much are of one object
_NEAR = 0.25


class Proposal(Struct, frozen=True):
    """A prediction, as a new label or as the box or class of an existing one."""

    prediction: int
    way: Way = "add"
    row: int = NONE


def propose(predictions: Predictions, prediction: int) -> Proposal | None:
    """Return the likeliest thing to do with a prediction; None if it is a label already."""
    labels, predicted = predictions.document.data.boxes, predictions.boxes
    rows = labels.rows_of(int(predicted.image[prediction]))
    overlap = geometry.iou(fitted(predictions, np.array([prediction])), labels.edges[rows])
    if predicted.kind[prediction] == Kind.ORIENTED:
        turned = labels.kind[rows] == Kind.ORIENTED
        overlap[turned] = overlaps_of(
            predictions.data, prediction, predictions.document.data, rows[turned]
        )
    alike = labels.label[rows] == predicted.label[prediction]
    shaped = (labels.kind[rows] > 0) | (not _forms(predictions, np.array([prediction]))[0].kind)
    if (alike & shaped & (overlap > 0.999)).any():
        return None
    matching = predictions.matching
    crowd = predictions.document.data.having(rows, "iscrowd")
    free = (matching.label_verdicts(predictions.threshold, rows) != Verdict.TRUE) & ~crowd
    choices: list[tuple[Way, Bools]] = [
        ("box", (rows == matching.label_of[prediction]) & ~crowd),
        ("box", alike & (overlap >= _SAME_OBJECT) & ~crowd & (free | (overlap >= _TWINS))),
        ("class", ~alike & free & (overlap >= _SAME_OBJECT)),
        (
            "box",
            alike & free & (overlap >= _NEAR) & predictions.judged[predicted.image[prediction]],
        ),
    ]
    for way, fitting in choices:
        if fitting.any():
            return Proposal(prediction, way, int(rows[np.where(fitting, overlap, -1).argmax()]))
    return Proposal(prediction)


def accept(predictions: Predictions, proposal: Proposal) -> int:
    """Carry out a proposal as one undo step, and return the label's row."""
    editor, own = predictions.document.editor, np.array([proposal.prediction])
    if proposal.way == "add":
        return int(add_as_labels(predictions, own)[0])
    with editor.step(f"take the predicted {proposal.way}"):
        if proposal.way == "box" and (form := _forms(predictions, own)[0]).kind:
            [old] = predictions.document.data.forms_of([proposal.row])
            editor.reshape([proposal.row], [_completed(form, old)])
        elif proposal.way == "box":
            editor.move(proposal.row, fitted(predictions, own))
        else:
            editor.relabel(proposal.row, _class_ids(predictions, own))
    return proposal.row


def _completed(predicted: Form, label: Form) -> Form:
    """A label keeps the shape or the keypoints that the model does not predict."""
    if predicted.keypoints is None:
        return replace(label, edges=predicted.edges, shape=predicted.shape)
    if predicted.shape is None and label.shape is not None:
        return replace(predicted, edges=label.edges, shape=label.shape)
    return predicted


def add_as_labels(predictions: Predictions, own: Ints) -> Ints:
    editor, images = predictions.document.editor, predictions.boxes.image[own]
    with editor.step("accept predictions"):
        forms = _forms(predictions, own) if predictions.boxes.kind[own].any() else None
        edges = fitted(predictions, own) if forms is None else [form.edges for form in forms]
        return editor.add(images, edges, _class_ids(predictions, own), forms=forms)


def _forms(predictions: Predictions, own: Ints) -> list[Form]:
    """Return forms as labels may have them. A shape is cut to the image, and gives the box."""
    document, forms = predictions.document, []
    sizes = map(document.data.images.size_of, predictions.boxes.image[own].tolist())
    read = zip(predictions.data.forms_of(own), fitted(predictions, own), sizes, strict=True)
    for form, edges, size in read:
        form = clipped(document.as_label(form), size)
        forms.append(replace(form, edges=edges if form.shape is None else form.shape.edges))
    return forms


def unlabelled(predictions: Predictions, wanted: Ints) -> Ints:
    """Return those of some predictions that would add an object: no label or surer one has it."""
    data, predicted = predictions.document.data, predictions.boxes
    own = np.sort(wanted[~np.isin(predicted.image[wanted], list(data.images.locked))])
    own = own[(geometry.extents(fitted(predictions, own)) > 0).all(axis=1)]
    images = np.zeros(len(data.images), dtype=bool)
    images[predicted.image[own]] = True
    near = overlapping_as_turned(
        predictions.data, own, data, rows_in(data.boxes, images), _SAME_OBJECT
    )
    alike = predicted.label[near.first] == data.boxes.label[near.second]
    # A label accounts for one prediction and its twins, but not for the object behind it.
    right = by_confidence(near[alike], predicted)
    rest = near[~np.isin(near.second, right.second) & ~np.isin(near.first, right.first)]
    taken = [right.first, by_confidence(rest, predicted).first, near.first[near.overlap >= _TWINS]]
    twins = overlapping_as_turned(
        predictions.data, own, predictions.data, own, _TWINS, same_class=True
    )
    taken.append(outranked(twins, predicted).first)
    return own[~np.isin(own, np.concatenate(taken))]


def fitted(predictions: Predictions, own: Ints) -> Floats:
    """Return edges as a label may have them: inside the image, and whole where the files are."""
    document, predicted = predictions.document, predictions.boxes
    sizes = document.data.images.size[predicted.image[own]]
    edges = geometry.clipped(geometry.upright(predicted.edges[own]), sizes)
    return edges.round(0 if document.source.reading.whole_pixels else 2)


def _class_ids(predictions: Predictions, own: Ints) -> Ints:
    """Return the dataset's ids for the predictions' classes, adding those that it lacks.

    A dataset without classes takes all of the model's, so that they keep their numbers.
    """
    data, theirs = predictions.document.data, predictions.data.classes
    labels, ids = predictions.boxes.label[own], np.arange(len(theirs.entries))
    new = [each for each in unique(labels).tolist() if predictions.is_new(each)]
    wanted = (theirs[each] for each in (new if data.classes.order else theirs.order))
    data.classes = with_classes(data.classes, wanted)
    ids[new] = np.array([data.classes.find(theirs[each].name) for each in new])
    return ids[labels]

"""Edits that several parts of the window make in the same way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct, field

from boxview.document.editor import Editor
from boxview.model.arrays import Ints
from boxview.model.attributes import Attributes
from boxview.model.errors import counted
from boxview.model.forms import Form
from boxview.model.shapes import Kind, Mask, OrientedBox, Polygon, Shape
from boxview.ui.canvas.geometry import snapped
from boxview.ui.shell.state import State

_EXAMPLES = {
    Kind.BOX: Form(np.zeros(4)),
    Kind.ORIENTED: Form.of(OrientedBox(0, 0, 1, 1, 30)),
    Kind.POLYGON: Form.of(Polygon([(0, 0), (1, 0), (0, 1)])),
    Kind.POSE: Form(np.zeros(4), keypoints=np.zeros((1, 3))),
    Kind.MASK: Form.of(Mask([[True]])),
}


class NewBox(Struct, frozen=True):
    form: Form
    label: int | str  # a class id, or a name that may be new
    attributes: Attributes = field(default_factory=dict)


def add_boxes(state: State, verb: str, boxes: Sequence[NewBox]) -> None:
    """Add boxes to the current image as one undo step, and select them."""
    image, added = state.image, []
    if image is None:
        return

    forms = [box.form for box in boxes]
    if why := next(filter(None, map(state.refusal, forms)), None):
        state.refused.emit(why)
        return

    def add(editor: Editor) -> None:
        edges = [snapped(form.edges, state.whole_pixels and not form.kind) for form in forms]
        shapes = forms if any(form.kind for form in forms) else None
        labels = [_class_id(editor, box.label) for box in boxes]
        attributes = [state.data.attributes.intern(box.attributes) for box in boxes]
        added.append(editor.add(image, edges, labels, attributes, shapes))

    if state.edit(f"{verb} {counted(len(boxes), 'box')}", add):
        state.hide_boxes(False)
        state.show_classes_of(added[0])
        state.select(added[0])


def refusal_of(state: State, kind: Kind, *, converting: bool = False) -> str | None:
    """Say why the files could hold no annotation of a kind."""
    document, example = state.document, _EXAMPLES[kind]
    if kind == Kind.POSE and document is not None and kind in document.holds.kinds:
        return document.source.misfit(example, state.data)  # whatever its count of keypoints
    return state.refusal(example, converting=converting)


def selected_shape(state: State, kind: type[Shape]) -> Shape | None:
    """Return the shape of the one selected annotation, if it is of a kind and can be edited."""
    row = state.only_selected()
    shape = state.shown_form(row).shape if row is not None and state.editable else None
    return shape if isinstance(shape, kind) else None


def set_class(state: State, label: int | str) -> None:
    """Give the selected boxes a class, and make it the class of new boxes."""
    rows = state.selection

    def relabel(editor: Editor) -> int:
        editor.relabel(rows, class_id := _class_id(editor, label))
        return class_id

    def activate(class_id: int) -> None:
        state.hide_classes(state.hidden_classes - {class_id})
        state.set_active_class(class_id)

    text = f"relabel {counted(len(rows), 'box')}" if len(rows) else f"add class “{label}”"
    state.edit_many(len(rows), text, relabel, activate)


def delete_boxes(state: State, rows: Ints) -> None:
    text = f"delete {counted(len(rows), 'box')}"
    state.edit_many(len(rows), text, lambda editor: editor.remove(rows))


def set_attributes(state: State, values: Mapping[str, object]) -> None:
    """Set attributes of the selected boxes; None removes one."""
    rows, document = state.selection, state.document
    if document is not None and values:
        text = f"change {', '.join(values)} of {counted(len(rows), 'box')}"
        state.edit_many(len(rows), text, lambda _: document.set_attributes(rows, values))


def _class_id(editor: Editor, label: int | str) -> int:
    return editor.class_named(label) if isinstance(label, str) else label

"""The class and the attributes of the selected boxes."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from boxview.model.arrays import unique
from boxview.model.attributes import FLAGS
from boxview.ui.features.editing import edits
from boxview.ui.shell.controls import (
    below,
    button,
    column,
    described,
    fit_text,
    holding,
    label,
    row,
    scrolling,
)
from boxview.ui.shell.dialogs import Answer, Dialog
from boxview.ui.shell.icons import swatch
from boxview.ui.shell.state import State
from boxview.ui.shell.text import caption, tooltip
from boxview.ui.widgets.choosing import ClassPicker

_PICK_TIP = "Pick the class by typing (Ctrl+E)"
_LONGEST = 1 << 24  # a field would silently cut longer text


class BoxProperties(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._selection: object = None
        self._used: list[list[int]] = []  # its classes, and its sets of attributes
        self.flags: dict[str, QCheckBox] = {}
        self.class_button = button("Class", self._pick_class, _PICK_TIP, "picker")
        self.others_button = button("Attributes", self._edit_others, look="link")
        self._flag_row = row(margins=(8, 0, 0, 0), gap=14)
        self._flag_row.addStretch(1)
        first = row(self.class_button, None, self.others_button)
        self.setLayout(column(first, self._flag_row, margins=(4, 0, 6, 3), gap=2))
        for signal in (
            state.document_changed,
            state.selection_changed,
            state.edited,
            state.appearance_changed,
            state.blocked_changed,
        ):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        state = self._state
        if state.document is None:
            return
        holds = state.document.holds
        self._offer_flags(holds.flags)
        if self._selection is not state.selection:  # every edit makes a new array
            self._selection, boxes = state.selection, state.data.boxes
            self._used = [
                unique(column.take(state.selection)).tolist()
                for column in (boxes.label, boxes.attributes)
            ]
        labels, used = self._used
        self._show_class(labels)
        sets = [state.data.attributes[index] for index in used]
        for name, box in self.flags.items():
            values = {bool(each.get(name)) for each in sets}
            box.setChecked(values == {True})
            if len(values) > 1:
                box.setCheckState(Qt.CheckState.PartiallyChecked)
            box.setEnabled(state.editable and bool(sets))
        others = [f"{name}: {value_text(value)}" for name, value in self._others().items()]
        self.others_button.setVisible(holds.attributes or bool(holds.values))
        self.others_button.setEnabled(state.editable and len(state.selection) == 1)
        fit_text(self.others_button, ", ".join(others) or "Attributes…", 150)
        self.others_button.setToolTip(tooltip("\n".join([*others, "Edit the other attributes"])))

    def _offer_flags(self, names: tuple[str, ...]) -> None:
        if names == tuple(self.flags):
            return
        for box in self.flags.values():
            box.hide()
            box.deleteLater()
        self.flags = {}
        for place, name in enumerate(names):
            box = described(QCheckBox(caption(name)), name, f"Mark the selected boxes as {name}")
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            box.clicked.connect(partial(self._toggle_flag, name))
            self._flag_row.insertWidget(place, box)
            self.flags[name] = box

    def _show_class(self, labels: list[int]) -> None:
        state = self._state
        class_id = labels[0] if len(labels) == 1 else None if labels else state.active_class
        if class_id is None:
            name = f"{len(labels):,} classes" if labels else "Name a class"
        else:
            name = "New boxes: " * (not labels) + state.data.classes[class_id].name
        fit_text(self.class_button, name, 170, " ▾")
        self.class_button.setIcon(
            QIcon() if class_id is None else swatch(state.colour_of(class_id))
        )
        self.class_button.setToolTip(tooltip(f"{name}\n{_PICK_TIP}"))
        self.class_button.setEnabled(state.editable)

    def _others(self) -> dict[str, object]:
        data, rows = self._state.data, self._state.selection
        attributes = data.attributes[int(data.boxes.attributes[rows[0]])] if len(rows) == 1 else {}
        return {name: value for name, value in attributes.items() if name not in self.flags}

    def _toggle_flag(self, name: str, _checked: bool = False) -> None:
        data = self._state.data
        all_set = data.attributes.having(name)[data.boxes.attributes[self._state.selection]].all()
        edits.set_attributes(self._state, {name: not all_set})
        self._refresh()

    def _pick_class(self) -> None:
        self._state.settle()
        ClassPicker(
            self, self._state, below(self.class_button), partial(edits.set_class, self._state)
        )

    def _edit_others(self) -> None:
        self._state.settle()
        AttributeDialog(self, self._others(), partial(edits.set_attributes, self._state)).open()


def value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class AttributeDialog(Dialog):
    """Calls back with only what was changed; None stands for a removed attribute."""

    def __init__(
        self,
        parent: QWidget,
        attributes: Mapping[str, object],
        then: Callable[[dict[str, object]], object],
    ) -> None:
        super().__init__(parent, "Attributes")
        self._before = attributes
        self._lines: list[tuple[str | None, QLineEdit, QLineEdit]] = []
        self._form = column()
        scroll = scrolling(holding(column(self._form, None)))
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        add = button("Add", self._add_line, "Add an attribute")
        apply = self.answer_button(Answer("Apply", lambda: then(self._changes()), "primary"))
        hint = label("Clear a name to remove its attribute.", "muted")
        self.lay_out(scroll, hint, buttons=[add, None, self.cancel_button(), apply])
        self.resize(480, 300)
        for name in attributes:
            self._add_line(name)
        if not attributes:
            self._add_line()

    def _add_line(self, original: str | None = None) -> None:
        name, value = QLineEdit(), QLineEdit()
        for field, title in ((name, "Name"), (value, "Value")):
            described(field, title, f"The attribute's {title.lower()}")
            field.setPlaceholderText(title)
            field.setMaxLength(_LONGEST)
        self._form.addLayout(row(name, value))
        self._lines.append((original, name, value))
        if original is None:
            name.setFocus()
        else:
            name.setText(original)
            value.setText(value_text(self._before[original]))
            value.selectAll()
            value.setFocus()

    def _changes(self) -> dict[str, object]:
        removed: dict[str, object] = {}
        changed: dict[str, object] = {}
        for original, name_field, field in self._lines:
            name = name_field.text().strip() if name_field.isModified() else original
            old = None if original is None else self._before[original]
            if original is not None and name != original:
                removed[original] = None
            if name and (name != original or field.isModified()):
                value = _parsed(field.text(), old) if field.isModified() or old is None else old
                changed[name] = bool(value) if name in FLAGS else value
        return {**removed, **changed}


def _parsed(text: str, old: object) -> object:
    """Text stays text; anything else is read as JSON where it can be."""
    if isinstance(old, str):
        return text
    try:
        value: object = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    return value

"""The list of classes. The highlighted one is given to new boxes."""

from __future__ import annotations

from PySide6.QtCore import QPoint

from boxview.ui.actions import ActionTable
from boxview.ui.state import State
from boxview.ui.widgets.controls import Panel
from boxview.ui.widgets.rows import Mark, Row, RowList

DIGIT_KEYS = 9


class ClassPanel(Panel):
    def __init__(self, state: State, actions: ActionTable) -> None:
        super().__init__("Classes")
        self._state, self._actions = state, actions
        self._counts: list[int] = []
        self._most = 1
        self._active: int | None = None
        self.list = RowList("Classes", self._describe, "None yet. Draw a box to name the first.")
        self.body.addWidget(self.list)
        self.list.picked.connect(self._activate)
        self.list.switched.connect(self._toggle)
        self.list.opened.connect(self._toggle)
        self.list.menu_requested.connect(self._open_menu)
        state.document_changed.connect(self._count)
        state.edited.connect(self._count)
        state.appearance_changed.connect(self._show_active)

    def _count(self) -> None:
        data = self._state.data
        self._counts = data.boxes_per_class().tolist()
        self._most = max([1, *self._counts])
        self.summary.setText(f"{len(data.classes.order):,}")
        self.list.show_rows(len(data.classes.order))

    def _show_active(self) -> None:
        active = self._state.active_class
        if active is not None and active != self._active:
            self.list.set_current(self._state.data.classes.order.index(active))
        self._active = active
        self.list.viewport().update()

    def _describe(self, place: int) -> Row:
        state = self._state
        class_id = state.data.classes.order[place]
        entry, hidden = state.data.classes[class_id], class_id in state.hidden_classes
        active = class_id == state.active_class
        return Row(
            entry.name,
            count=f"{self._counts[class_id]:,}",
            key=str(place + 1) if place < DIGIT_KEYS else "",
            swatch=state.colour_of(class_id),
            bar=self._counts[class_id] / self._most,
            switch=Mark(
                "eye-slash" if hidden else "eye", tip="The eye, or Enter, shows or hides it"
            ),
            selected=active,
            dim=hidden,
            tip=entry.name + "\nNew boxes get this class" * active,
        )

    def _activate(self, place: int) -> None:
        self._state.set_active_class(self._state.data.classes.order[place])

    def _toggle(self, place: int) -> None:
        class_id = self._state.data.classes.order[place]
        self._state.hide_classes(self._state.hidden_classes ^ {class_id})

    def _open_menu(self, place: int, position: QPoint) -> None:
        self._activate(place)
        self._actions.popup("class", position)

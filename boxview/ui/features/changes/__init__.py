"""The Changes view: what the next save will do, and taking any of it back."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSplitter, QWidget

from boxview.document.saving.changes import ChangeList, Entry
from boxview.model.errors import counted
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import Panel, button, row
from boxview.ui.shell.state import IMAGE_VIEW, Mark
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.rows import Row, RowList
from boxview.ui.widgets.views import EmptyView, OnDemand

CHANGES_VIEW = "Changes"
_REVERT_KEY = "Ctrl+R"
_NOTHING = "Nothing to save. Boxes that you add, move, relabel or delete are listed here."
_MARKS = {
    "added": Mark("plus", "good"),
    "removed": Mark("minus", "error"),
    "moved": Mark("arrows-out-cardinal", "link"),
    "relabelled": Mark("tag", "warning"),
    "attributes changed": Mark("flag", "muted"),
}
_OTHER_MARK = Mark("pencil-simple", "link")
_REVERT = Mark("arrow-counter-clockwise", "muted", "The arrow reverts this change")


class Changes(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._content: _Content | None = None
        view = OnDemand(partial(self._build, window))
        hint = f"Enter shows the box · {_REVERT_KEY} reverts it · Ctrl+S saves"
        window.add_view(CHANGES_VIEW, view, "See the unsaved changes", hint, ("Ctrl+Shift+D",))
        window.action_table.add(
            Action(
                "revert_change",
                "Revert this change",
                lambda: self._content.revert_current() if self._content else None,
                "Edit",
                90,
                keys=(_REVERT_KEY,),
                tip="In the Changes view, take back the chosen change",
                enabled=lambda: window.state.view == CHANGES_VIEW and window.state.editable,
                needs="the Changes view (Ctrl+6)",
            ),
        )

    def _build(self, window: MainWindow) -> QWidget:
        self._content = _Content(window)
        return self._content


class _Content(QSplitter):
    def __init__(self, window: MainWindow) -> None:
        from boxview.ui.features.changes.detail import ChangeDetail

        super().__init__(Qt.Orientation.Horizontal)
        self._state = state = window.state
        self._changes: ChangeList | None = None  # while it is in sight
        self._current = 0
        self.list = RowList("Unsaved changes", self._describe)
        self.list.picked.connect(self._pick)
        self.list.opened.connect(self._visit)
        self.list.switched.connect(self._revert)
        self._panel, self._detail = Panel("Unsaved changes"), ChangeDetail(state, window.tasks)
        self._empty = EmptyView(_NOTHING)
        self._one = button("Revert", self.revert_current, f"Take back this change ({_REVERT_KEY})")
        self._all = button("Revert all", self._revert_all, "Take back all; Ctrl+Z undoes that")
        self._panel.body.addWidget(self.list, 1)
        self._panel.body.addLayout(row(self._one, self._all, None, margins=(12, 8, 12, 10)))
        for part in (self._panel, self._detail, self._empty):
            self.addWidget(part)
        self.setFocusProxy(self.list)
        self.setHandleWidth(1)
        self.setChildrenCollapsible(False)
        self.setStretchFactor(1, 1)
        self.setSizes([340, 400, 400])
        for signal in (state.document_changed, state.edited):
            signal.connect(self.refresh)
        state.blocked_changed.connect(self._show)

    def showEvent(self, event: QShowEvent) -> None:
        """Start at the box or the image that the user was working on."""
        self.refresh()
        state, changes = self._state, self._changes
        if changes is None:
            return
        place = None if state.image is None else changes.find(state.image, state.selection)
        if place is not None:
            self._current = place
            self._show()
        box = self._entry(self._current).row
        # Or Delete would act on a box that is nowhere to be seen.
        state.select([box] if box is not None and place is not None else [])

    def refresh(self) -> None:
        self._changes = None
        self._show()

    def _show(self) -> None:
        document = self._state.document
        if document is None or not self.isVisible():
            self._changes = None
        elif self._changes is None and not self._state.editing:
            self._changes = ChangeList(document)
        count = len(self._changes or ())
        self._current = max(min(self._current, count - 1), 0)
        self._panel.summary.setText(f"{count:,}")
        if self._changes is not None:
            self._show_list(bool(count))
        self.list.show_rows(count)
        self.list.set_current(self._current if count else None)
        for each in (self._one, self._all):
            each.setEnabled(bool(count) and self._state.editable)
        self._detail.show_entry(self._entry(self._current))

    def revert_current(self) -> None:
        self._revert(self._current)

    def _show_list(self, shown: bool) -> None:
        had_focus = self.isAncestorOf(self.window().focusWidget())
        coming = (self._panel, self._detail) if shown else (self._empty,)
        for part in (self._panel, self._detail, self._empty):
            part.setVisible(part in coming)
        if had_focus and not self.isAncestorOf(self.window().focusWidget()):
            self.list.setFocus()  # or it would land in a field, where Ctrl+Z is not ours

    def _entry(self, index: int) -> Entry:
        changes = self._changes
        return changes[index] if changes is not None and index < len(changes) else Entry("")

    def _describe(self, index: int) -> Row:
        entry, selected = self._entry(index), index == self._current
        if entry.image is None:
            return Row(
                entry.summary, mark=Mark("list-bullets"), switches=(_REVERT,), selected=selected
            )
        name = self._state.data.images.name(entry.image)
        return Row(
            entry.summary,
            name,
            mark=_MARKS.get(entry.verbs[0], _OTHER_MARK),
            switches=(_REVERT,),
            selected=selected,
            tip=f"{entry.summary} {'(' + name + ')' if entry.row is None else 'in ' + name}",
        )

    def _pick(self, index: int) -> None:
        self._current, entry = index, self._entry(index)
        self.list.viewport().update()
        if entry.image is not None:
            self._state.go_to(entry.image, [] if entry.row is None else [entry.row])
        self._detail.show_entry(entry)

    def _visit(self, index: int) -> None:
        image = self._entry(index).image
        if image is not None and self._state.data.images.alive[image]:
            self._pick(index)
            self._state.show_view(IMAGE_VIEW, visit=True)

    def _revert(self, index: int) -> None:
        if changes := self._changes:
            self._state.edit("revert 1 change", lambda _: changes.revert(index))
            self._state.select([])

    def _revert_all(self) -> None:
        if changes := self._changes:
            text = f"revert {counted(len(changes), 'change')}"
            self._state.edit_many(len(changes), text, lambda _: changes.revert_all())

"""The filter field with its completions, and selecting what it matches."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from boxview.analysis.query import Completion, QueryError
from boxview.model.errors import BoxviewError, counted
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import column, described, label, set_look
from boxview.ui.shell.icons import icon
from boxview.ui.shell.tasks import delayed
from boxview.ui.shell.text import shortened, tooltip
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.rows import Row, RowList

_TIP = "Filter every view (/)\nclass:car,bus size<32 split:val name:night* -is:difficult"
_PAUSE_MS = 300
_MOST_ROWS = 10
_SHEET_WIDTH = 460
_KEYS = Qt.Key


class Filtering(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        state, inspector = window.state, window.inspector
        self.field = FilterField(window, inspector.set_query, self._complete)
        self.field.finished.connect(window.focus_view)
        window.toolbar.add_widget("middle", self.field)
        for signal in (inspector.query_changed, state.document_changed):
            signal.connect(lambda: self.field.show_query(inspector.query))
        window.action_table.add(
            Action(
                "filter",
                "Filter",
                self.field.begin,
                "Dataset",
                keys=("/",),
                icon="funnel-simple",
                enabled=lambda: state.document is not None,
            ),
            Action(
                "clear_filter",
                "Clear the filter",
                lambda: inspector.set_query(""),
                "Dataset",
                keys=("Shift+Esc",),
                enabled=lambda: bool(inspector.query),
                needs="a filter",
            ),
            Action(
                "select_matching",
                "Select all matching",
                self._select_matching,
                "Edit",
                40,
                keys=("Ctrl+Shift+A",),
                tip="Select the boxes that the filter matches, in all images",
                enabled=lambda: state.document is not None,
                contexts=("canvas", "box"),
            ),
        )

    def _complete(self, query: str, cursor: int) -> list[Completion]:
        inspection = self._state.inspection
        return inspection.complete(query, cursor) if inspection and not self._state.editing else []

    def _select_matching(self) -> None:
        state = self._state
        state.hide_boxes(False)
        rows = np.flatnonzero(state.shown_boxes())
        state.select(rows)
        images = np.count_nonzero(np.bincount(state.data.boxes.image[rows]))
        self._window.focus_view()
        self._window.status.say(
            f"Selected {counted(len(rows), 'box')} in {counted(int(images), 'image')}"
            + " · 1–9 or Ctrl+E relabels them, Del deletes them" * bool(len(rows))
        )


class FilterField(QLineEdit):
    finished = Signal()  # the user is done typing

    def __init__(
        self,
        window: QWidget,
        run: Callable[[str], object],
        complete: Callable[[str, int], list[Completion]],
    ) -> None:
        """Run applies a query, or raises BoxviewError."""
        super().__init__()
        self._run, self._complete = run, complete
        self._applied = ""
        self._offers: list[Completion] = []
        self._chosen: int | None = None  # by the arrow keys
        self._error: BoxviewError | None = None
        described(self, "Filter", _TIP)
        self.setPlaceholderText("Filter: class:car size<32 split:val")
        self.setMinimumWidth(110)
        self.setFixedHeight(30)
        self._clear = self.addAction(icon("x", "muted"), QLineEdit.ActionPosition.TrailingPosition)
        self._clear.setToolTip("Clear the filter (Shift+Esc)")
        self._clear.setVisible(False)
        self._clear.triggered.connect(self._empty)
        self.message = label(look="error", wrap=True)
        self.message.setContentsMargins(12, 6, 12, 6)
        self._list = RowList("Completions", self._describe)
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._list.picked.connect(self._take)
        self._keys = label(look="muted")
        self._keys.setContentsMargins(12, 5, 12, 3)
        # No window of its own, so that it never takes the keyboard or swallows a click.
        self._sheet = QFrame(window)
        self._sheet.setProperty("look", "popup")
        self._sheet.setFocusProxy(self)
        self._sheet.setLayout(
            column(self.message, self._list, self._keys, margins=(1, 4, 1, 4), gap=0)
        )
        self._sheet.hide()
        self._pause = delayed(self, self._preview, _PAUSE_MS)
        self.textEdited.connect(self._typed)
        self.textChanged.connect(lambda text: self._clear.setVisible(bool(text)))

    def show_query(self, query: str) -> None:
        """Show the query that is in force."""
        self._applied = query
        if self.text().strip() != query:
            self.setText(query)
        self._show_error(None)

    def begin(self) -> None:
        """Take the keyboard, ready for one more term."""
        self.setFocus()
        if self.text() and not self.text().endswith(" "):
            self.setText(self.text() + " ")
        self.end(False)
        self._offer()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent):
            if event.type() == QEvent.Type.ShortcutOverride and event.key() == _KEYS.Key_Escape:
                event.accept()
                return True
            tab = event.type() == QEvent.Type.KeyPress and event.key() == _KEYS.Key_Tab
            if tab and self._offers:
                self._take(self._chosen or 0)
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in (_KEYS.Key_Down, _KEYS.Key_Up):
            self._step(1 if key == _KEYS.Key_Down else -1)
        elif key in (_KEYS.Key_Return, _KEYS.Key_Enter):
            if self._chosen is not None:
                self._take(self._chosen)
            elif self._apply():
                self.finished.emit()
        elif key == _KEYS.Key_Escape:
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self._empty()
            self._pause.stop()
            self.show_query(self._applied)
            self.finished.emit()
        else:
            before = self.text(), self.cursorPosition()
            super().keyPressEvent(event)
            if self.text() == before[0] and self.cursorPosition() != before[1]:
                self._show_offers([])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if not self.text():
            self._offer()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self._arrange()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if self.text().strip() != self._applied:
            self._apply()
        self._show_offers([])

    def _empty(self) -> None:
        self.clear()
        self._apply()

    def _typed(self) -> None:
        self._show_error(None)
        self._offer()
        self._pause.start()

    def _cursor(self) -> int:
        """Qt counts UTF-16 units, where Python counts characters."""
        before = self.text().encode("utf-16-le", "surrogatepass")[: 2 * self.cursorPosition()]
        return len(before.decode("utf-16-le", "surrogatepass"))

    def _offer(self) -> None:
        text = self.text()
        offers = self._complete(text, self._cursor())
        self._show_offers([each for each in offers if each.applied(text)[0] != text])

    def _preview(self) -> None:
        """Follow the typing, but not into a word that is plainly unfinished."""
        if not (self._offers and self.text()[: self._cursor()][-1:].strip()):
            offers = self._offers
            if self._apply():
                self._show_offers(offers)

    def _apply(self) -> bool:
        self._pause.stop()
        try:
            self._run(self.text())
        except BoxviewError as error:
            self._show_error(error)
            return False
        self._show_error(None)
        return True

    def _step(self, by: int) -> None:
        if not self._offers:
            self._offer()
        if self._offers:
            start = min(by, 0) if self._chosen is None else self._chosen + by
            self._chosen = start % len(self._offers)
            self._list.set_current(self._chosen)

    def _take(self, index: int) -> None:
        text, cursor = self._offers[index].applied(self.text())
        self.setText(text)
        self.setCursorPosition(len(text[:cursor].encode("utf-16-le", "surrogatepass")) // 2)
        self._show_error(None)
        if text[cursor - 1] in ":>":
            self._offer()
        else:
            self._apply()

    def _describe(self, index: int) -> Row:
        offer = self._offers[index]
        return Row(offer.text, offer.help, selected=index == self._chosen)

    def _show_error(self, error: BoxviewError | None) -> None:
        self._error, offers = error, []
        set_look(self, "invalid" if error else "")
        self.setToolTip(tooltip(str(error or _TIP)))
        self.message.setText(shortened(str(error or ""), 400))
        if isinstance(error, QueryError) and error.suggestion is not None:
            offers = [Completion(error.suggestion, "", error.start, error.end)]
        self._show_offers(offers)

    def _show_offers(self, offers: list[Completion]) -> None:
        self._offers, self._chosen = offers, None
        self._list.show_rows(len(offers))
        self._list.set_current(None)
        self._list.scrollToTop()
        self._arrange()

    def _arrange(self) -> None:
        sheet, window = self._sheet, self.window()
        if not self.hasFocus() or not (self._offers or self._error):
            sheet.hide()
            return
        self.message.setVisible(self._error is not None)
        self._list.setVisible(bool(self._offers))
        self._list.fit_rows(min(len(self._offers), _MOST_ROWS))
        keys = "Tab completes · " * bool(self._offers) + "Enter applies · " * (not self._error)
        self._keys.setText(f"{keys}Esc leaves")
        width, layout = max(self.width(), _SHEET_WIDTH), sheet.layout()
        assert layout is not None
        layout.invalidate()
        height = max(layout.heightForWidth(width), 0) or layout.sizeHint().height()
        corner = self.mapTo(window, QPoint(0, self.height() + 3))
        sheet.setGeometry(min(corner.x(), window.width() - width - 8), corner.y(), width, height)
        sheet.show()
        sheet.raise_()

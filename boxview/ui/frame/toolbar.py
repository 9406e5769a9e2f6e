"""The row of buttons under the menus."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

from PySide6.QtCore import QEvent, QPoint, QSize, Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from boxview.ui.state import IMAGE_VIEW, State
from boxview.ui.widgets.controls import described, row

Area = Literal["file", "history", "tools", "middle", "end"]

_BY_TAB = Qt.FocusPolicy.TabFocus
_WORD_PADDING = 8
_SPARE = 40  # pixels that the middle keeps above its least, at the cost of the buttons' words
_ICON_ONLY, _WITH_TEXT = (
    Qt.ToolButtonStyle.ToolButtonIconOnly,
    Qt.ToolButtonStyle.ToolButtonTextBesideIcon,
)


class _Button(QToolButton):
    def setText(self, text: str) -> None:
        super().setText(f" {text}")  # Qt leaves no gap after the icon


class Toolbar(QFrame):
    """From the left: file, history, the views, the Image view's tools, middle (stretches), end."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.setObjectName("toolbar")
        self._state = state
        self._areas = {area: row() for area in ("file", "history", "tools", "middle", "end")}
        self._tabs: dict[str, QToolButton] = {}
        self._worded: list[QToolButton] = []  # whose icon can stand alone
        self._switcher = QFrame()
        self._switcher.setObjectName("switcher")
        self._switcher_row = row(margins=(2, 2, 2, 2), gap=0)
        self._switcher.setLayout(self._switcher_row)
        self._areas["middle"].addStretch(0)
        file, history, tools, middle, end = self._areas.values()
        self._tools = QWidget()
        self._tools.setLayout(tools)
        layout = row(file, history, self._switcher, self._tools, margins=(10, 4, 10, 8), gap=10)
        layout.addLayout(middle, 1)
        layout.addLayout(end)
        self.setLayout(layout)
        self._switcher.hide()
        state.view_changed.connect(self._mark_view)

    def add_widget(self, area: Area, widget: QWidget) -> None:
        self._areas[area].addWidget(widget, 1 if area == "middle" else 0)

    def add_button(
        self, area: Area, action: QAction, text: str = "", *, telling: bool = False
    ) -> QToolButton:
        """Add a button that runs an action. Without text it shows the icon alone.

        So it does in a narrow window, unless its text is telling, as a count is.
        """
        made = _Button()
        made.setAccessibleName(text or action.text().rstrip("…"))
        made.setIconSize(QSize(16, 16))
        made.setIcon(action.icon())
        made.setCheckable(action.isCheckable())
        made.setFixedHeight(30)
        if text:
            made.setText(text)
            made.setToolButtonStyle(_WITH_TEXT)
        if text and not telling:
            self._worded.append(made)

        # setDefaultAction would overwrite the text with the menu's at every change.
        def follow() -> None:
            made.setEnabled(action.isEnabled())
            made.setChecked(action.isChecked())
            made.setToolTip(action.toolTip())

        follow()
        action.changed.connect(follow)
        made.clicked.connect(lambda: action.trigger())
        self.add_widget(area, made)
        return made

    def add_view(self, title: str, tip: str) -> None:
        tab = described(QToolButton(), f"{title} view", tip)
        tab.setText(title)
        tab.setCheckable(True)
        tab.setAutoExclusive(True)
        tab.clicked.connect(lambda: self._state.show_view(title))
        self._tabs[title] = tab
        self._switcher_row.addWidget(tab)
        self._switcher.setVisible(len(self._tabs) > 1)
        self._mark_view()

    def minimumSizeHint(self) -> QSize:
        least = super().minimumSizeHint()
        words = (
            self._room_for(each) for each in self._worded if each.toolButtonStyle() == _WITH_TEXT
        )
        return QSize(least.width() - sum(words), least.height())

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            room = self.width() - self.minimumSizeHint().width() - _SPARE
            fits = room >= sum(map(self._room_for, self._worded))
            for each in self._worded:
                each.setToolButtonStyle(_WITH_TEXT if fits else _ICON_ONLY)
        return super().event(event)

    def _room_for(self, button: QToolButton) -> int:
        """Return what a button's words add to its width."""
        return button.fontMetrics().horizontalAdvance(button.text()) + _WORD_PADDING

    def showEvent(self, event: QShowEvent) -> None:
        """Let Tab go from left to right, in whatever order the features came."""
        controls = [each for each in self.findChildren(QWidget) if each.focusPolicy() & _BY_TAB]
        shown = [each for each in controls if each.isVisibleTo(self) and not each.isWindow()]
        shown.sort(key=lambda each: each.mapTo(self, QPoint()).x())
        for first, second in pairwise(shown):
            self.setTabOrder(first, second)

    def _mark_view(self) -> None:
        self._tools.setVisible(self._state.view == IMAGE_VIEW)
        for title, tab in self._tabs.items():
            tab.setChecked(title == self._state.view)

"""The row of buttons under the menus."""

from __future__ import annotations

from typing import Literal

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from boxview.ui.state import IMAGE_VIEW, State
from boxview.ui.widgets.controls import described, row

Area = Literal["file", "history", "tools", "middle", "end"]

_WORD_PADDING = 8
_MIDDLE = 240  # pixels that the middle keeps, at the cost of the buttons' words
_ICON_ONLY, _WITH_TEXT = (
    Qt.ToolButtonStyle.ToolButtonIconOnly,
    Qt.ToolButtonStyle.ToolButtonTextBesideIcon,
)


class ToolbarButton(QToolButton):
    def setText(self, text: str) -> None:
        super().setText(f" {text}")  # Qt leaves no gap after the icon

    def keep_room_for(self, text: str) -> None:
        """Stay as wide as this text needs, so that the neighbours stand still as ours changes."""
        shown = self.text()
        self.setText(text)
        self.ensurePolished()
        self.setMinimumWidth(self.sizeHint().width())
        super().setText(shown)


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
    ) -> ToolbarButton:
        """Add a button that runs an action. Without text it shows the icon alone.

        So it does in a narrow window, unless its text is telling, as a count is.
        """
        made = ToolbarButton()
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
        tab.clicked.connect(lambda: self._state.show_view(title))
        tab.clicked.connect(self._mark_view)  # a click on the current one would uncheck it
        self._tabs[title] = tab
        self._switcher_row.addWidget(tab)
        self._switcher.setVisible(len(self._tabs) > 1)
        self._mark_view()

    def minimumSizeHint(self) -> QSize:
        least = super().minimumSizeHint()
        worded = (each for each in self._worded if each.toolButtonStyle() == _WITH_TEXT)
        words = sum(self._room_for(each) for each in worded if each.isVisibleTo(self))
        return QSize(least.width() - words, least.height())

    def event(self, event: QEvent) -> bool:
        # Not when the tools come or go, so that the buttons stand still from view to view.
        relaid = event.type() == QEvent.Type.LayoutRequest and not self._tools.isHidden()
        if relaid or event.type() == QEvent.Type.Resize:
            self._fit_words()
        return super().event(event)

    def _fit_words(self) -> None:
        least = self.minimumSizeHint().width() - self._areas["middle"].minimumSize().width()
        room = self.width() - least - _MIDDLE
        for each in reversed(self._worded):
            room -= self._room_for(each)
            style = _WITH_TEXT if room >= 0 else _ICON_ONLY
            if style != each.toolButtonStyle():
                each.setToolButtonStyle(style)
                each.style().polish(each)  # the style sheet pads the two kinds differently

    def _room_for(self, button: QToolButton) -> int:
        """Return what a button's words add to its width."""
        return button.fontMetrics().horizontalAdvance(button.text()) + _WORD_PADDING

    def _mark_view(self) -> None:
        self._tools.setVisible(self._state.view == IMAGE_VIEW)
        for title, tab in self._tabs.items():
            tab.setChecked(title == self._state.view)

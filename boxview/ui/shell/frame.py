"""The fixed parts of the window, which features fill, and the order in which Tab visits them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeGuard, get_args

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QFrame, QLayout, QSplitter, QStackedWidget, QToolButton, QWidget

from boxview.ui.shell.controls import Grow, column, described, holding, row
from boxview.ui.shell.settings import Settings
from boxview.ui.shell.state import IMAGE_VIEW, State

Area = Literal["file", "history", "tools", "zoom", "middle", "end"]

_WORD_PADDING = 8
NARROW = 1200  # in a window below this width, the list of images and some buttons give way
_NARROWEST = 1000
_MIDDLE_AND_END = 470  # pixels kept for them and all gaps, at the cost of the buttons' words
_ICON_ONLY = Qt.ToolButtonStyle.ToolButtonIconOnly
_WITH_TEXT = Qt.ToolButtonStyle.ToolButtonTextBesideIcon


class ToolbarButton(QToolButton):
    def setText(self, text: str) -> None:
        super().setText(f" {text}")  # Qt leaves no gap after the icon

    def show_words(self, shown: bool) -> None:
        self.setToolButtonStyle(_WITH_TEXT if shown else _ICON_ONLY)
        self.style().polish(self)  # the style sheet pads the two kinds differently

    def keep_room_for(self, text: str) -> None:
        """Stay as wide as this text needs, so that the neighbours stand still as ours changes."""
        shown = self.text()
        self.setText(text)
        self.ensurePolished()
        self.setMinimumWidth(self.sizeHint().width())
        super().setText(shown)


class Toolbar(QFrame):
    """From the left: file, history, the views, the Image view's tools and zoom, middle, end."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.setObjectName("toolbar")
        self._state = state
        self._areas = {area: row() for area in get_args(Area)}
        self._tabs: dict[str, QToolButton] = {}
        self._fixed: list[QWidget] = []  # all but what is in the middle and at the end
        self._worded: list[ToolbarButton] = []  # whose icon can stand alone
        self._switcher_row = row(margins=(2, 2, 2, 2), gap=0)
        self._switcher = holding(self._switcher_row)
        self._switcher.setObjectName("switcher")
        self._areas["middle"].addStretch(0)
        file, history, tools, zoom, middle, end = self._areas.values()
        self._zoom = holding(zoom)
        self._tools = holding(row(tools, self._zoom))
        parts = file, history, self._switcher, self._tools, Grow(middle), end
        self.setLayout(row(*parts, margins=(10, 4, 10, 8), gap=10))
        state.view_changed.connect(self._mark_view)

    def add_widget(self, area: Area, widget: QWidget) -> None:
        self._areas[area].addWidget(widget, 1 if area == "middle" else 0)
        if area not in ("middle", "end"):
            self._fixed.append(widget)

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
        self._mark_view()

    def minimumSizeHint(self) -> QSize:
        return QSize(_NARROWEST, super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Drop words from the left. Only the width decides, so the buttons stand still in use."""
        for spare in (self._zoom, *self._worded):
            spare.setVisible(self.width() >= NARROW)
        for each in self._worded:
            each.show_words(False)
        widths = (max(each.sizeHint().width(), each.minimumWidth()) for each in self._fixed)
        room = self.width() - _MIDDLE_AND_END - self._switcher.sizeHint().width() - sum(widths)
        for each in reversed(self._worded):
            room -= self._room_for(each)
            each.show_words(room >= 0)

    def _room_for(self, button: QToolButton) -> int:
        """Return what a button's words add to its width."""
        return button.fontMetrics().horizontalAdvance(button.text()) + _WORD_PADDING

    def _mark_view(self) -> None:
        self._tools.setVisible(self._state.view == IMAGE_VIEW)
        for title, tab in self._tabs.items():
            tab.setChecked(title == self._state.view)


class Workspace(QSplitter):
    """Add panels to left, right and bottom, which are splitters; views go into views."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.views = QStackedWidget()
        self.views.setMinimumWidth(300)  # or the widest view would widen the window
        self.left, self.bottom, self.right = (QSplitter(Qt.Orientation.Vertical) for _ in range(3))
        self.right.setMinimumHeight(200)  # or all the notations would push it off a low screen
        self.bottom.addWidget(self.views)
        self.bottom.setStretchFactor(0, 1)
        self.centre = column(Grow(self.bottom), gap=0)
        for part in (self.left, holding(self.centre), self.right):
            self.addWidget(part)
        self.setStretchFactor(1, 1)
        for splitter in self._splitters().values():
            splitter.setHandleWidth(1)
            splitter.setChildrenCollapsible(False)

    def add_strip(self, strip: QWidget) -> None:
        """Put a strip just above the views."""
        self.centre.insertWidget(self.centre.indexOf(self.bottom), strip)

    def restore(self, settings: Settings) -> None:
        self.setSizes([240, 700, 360])
        stored: dict[str, object] = settings.get("panel_sizes", {})
        for name, splitter in self._splitters().items():
            sizes = stored.get(name)
            if _are_sizes(sizes) and len(sizes) == splitter.count():
                splitter.setSizes(sizes)

    def is_wanted(self, side: str, settings: Settings) -> bool:
        return settings.get(f"show_{side}", side == "right" or self.window().width() >= NARROW)

    @contextmanager
    def keeping_room(self, settings: Settings) -> Iterator[None]:
        """Fill the sides, which have no panels yet, with blanks."""
        blanks = QWidget(), QWidget()
        for side, blank in zip((self.left, self.right), blanks, strict=True):
            side.addWidget(blank)
        self.restore(settings)
        for name in ("left", "right"):
            self._splitters()[name].setVisible(self.is_wanted(name, settings))
        yield
        for blank in blanks:
            blank.setParent(None)

    def store(self, settings: Settings) -> None:
        if self.isVisible():  # or the sizes were never laid out
            for part in (self.left, self.right, *map(self.right.widget, range(self.right.count()))):
                assert part is not None
                part.show()  # what this view hides would count as 0 wide
            self.refresh()
            self.right.refresh()
            settings.set("panel_sizes", {n: each.sizes() for n, each in self._splitters().items()})

    def _splitters(self) -> dict[str, QSplitter]:
        return {"across": self, "left": self.left, "bottom": self.bottom, "right": self.right}


def _are_sizes(value: object) -> TypeGuard[list[int]]:
    return isinstance(value, list) and all(isinstance(n, int) and 0 < n < 100_000 for n in value)


def pass_focus(window: QWidget, *, forwards: bool) -> bool:
    """Give the keyboard to the next control or the previous one. Return whether there was one."""
    widgets = list(_in_layout_order(window))[:: 1 if forwards else -1]
    focused = window.focusWidget()
    start = widgets.index(focused) + 1 if focused in widgets else 0
    for widget in widgets[start:] + widgets[:start]:
        takes_tab = widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        if takes_tab and widget.isEnabled() and widget.focusProxy() is None:
            reasons = Qt.FocusReason
            widget.setFocus(reasons.TabFocusReason if forwards else reasons.BacktabFocusReason)
            return True
    return False


def _in_layout_order(widget: QWidget) -> Iterator[QWidget]:
    def place(child: QWidget) -> tuple[object, ...]:
        indexes = _indexes(widget.layout(), child)
        return not indexes, indexes, child.y(), child.x()  # splitters have no layout

    yield widget
    children = [each for each in widget.children() if isinstance(each, QWidget)]
    shown = [each for each in children if each.isVisible() and not each.isWindow()]
    for child in sorted(shown, key=place):
        yield from _in_layout_order(child)


def _indexes(layout: QLayout | None, widget: QWidget) -> list[int]:
    """Return the way to a widget through nested layouts.

    Never with QLayout.itemAt: PySide keeps its items after Qt has freed them, which corrupts
    the heap, and it takes widgets for deleted that are not.
    """
    if layout is None:
        return []
    if (index := layout.indexOf(widget)) >= 0:
        return [index]
    for inner in layout.children():
        if isinstance(inner, QLayout) and (rest := _indexes(inner, widget)):
            return [layout.indexOf(inner), *rest]
    return []

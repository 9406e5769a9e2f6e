"""Small controls that show text as typed and always have a tooltip and an accessible name."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QStyledItemDelegate,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from boxview.ui.shell import theme
from boxview.ui.shell.icons import icon
from boxview.ui.shell.text import caption, tooltip

Control = TypeVar("Control", bound=QWidget)
Margins = tuple[int, int, int, int]


class Grow(NamedTuple):
    """An item of a row or column that takes a share of the spare room."""

    item: QWidget | QLayout
    share: int = 1


Item = QWidget | QLayout | Grow | None  # None is empty room that grows


def described(control: Control, name: str, tip: str = "") -> Control:
    control.setAccessibleName(name)
    control.setToolTip(tooltip(tip or name))
    return control


def set_look(widget: QWidget, look: str) -> None:
    """Choose among the style sheet's [look="…"] rules."""
    if widget.property("look") != look:
        widget.setProperty("look", look)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()


def show_text(widget: QLabel, text: str, look: str) -> None:
    widget.setText(text)
    set_look(widget, look)


def label(text: str = "", look: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("look", look)
    if wrap:
        made.setWordWrap(True)
        made.setMinimumWidth(40)  # or one long word would widen the window
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return made


def button(text: str, run: Callable[[], object], tip: str = "", look: str = "") -> QPushButton:
    made = described(QPushButton(caption(text)), text, tip)
    made.setProperty("look", look)
    made.setAutoDefault(False)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: run())
    return made


def icon_button(name: str, tip: str, run: Callable[[], object]) -> QToolButton:
    made = described(QToolButton(), tip)
    made.setIcon(icon(name, "muted"))
    made.setProperty("look", "flat")
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: run())
    return made


def menu_button(name: str, tip: str, fill: Callable[[QMenu], object]) -> QPushButton:
    """Its menu is filled afresh whenever it opens."""
    made = described(QPushButton(), name, tip)
    made.setProperty("look", "quiet")
    menu = QMenu(made)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: fill(menu))
    made.setMenu(menu)
    return made


def add_choice(menu: QMenu, text: str, chosen: bool, run: Callable[[], object]) -> None:
    action = menu.addAction(text)
    action.setCheckable(True)
    action.setChecked(chosen)
    action.triggered.connect(lambda: run())


def number_field() -> QLineEdit:
    field = QLineEdit()
    field.setFont(theme.fixed_font(11))
    field.setAlignment(Qt.AlignmentFlag.AlignRight)
    field.setProperty("number", True)
    return field


def slider(name: str, tip: str, least: int, most: int, step: int = 1) -> QSlider:
    made = described(QSlider(Qt.Orientation.Horizontal), name, tip)
    made.setRange(least, most)
    made.setSingleStep(step)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made


def fit_text(control: QPushButton, text: str, width: int, ending: str = "") -> None:
    """Set a button's text, elided to a width."""
    shown = control.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width)
    control.setText(caption(shown, len(shown)) + ending)


def combo(name: str, tip: str, choices: Iterable[tuple[str, str]] = ()) -> QComboBox:
    """Take each choice's key and title; currentData() gives the key."""
    made = described(QComboBox(), name, tip)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.setMinimumContentsLength(10)
    made.setItemDelegate(QStyledItemDelegate(made))  # the default one ignores the style sheet
    fill_combo(made, choices)
    return made


def fill_combo(control: QComboBox, choices: Iterable[tuple[str, str]]) -> None:
    control.clear()
    for key, title in choices:
        control.addItem(title, key)
    control.view().setMinimumWidth(control.view().sizeHintForColumn(0) + 24)


def select_key(control: QComboBox, key: str | None) -> None:
    """Take the choice with this key, or else the first."""
    control.setCurrentIndex(max(control.findData(key), 0))


def row(*items: Item, margins: Margins = (0,) * 4, gap: int = 6) -> QBoxLayout:
    return _filled(QHBoxLayout(), items, margins, gap)


def column(*items: Item, margins: Margins = (0,) * 4, gap: int = 6) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, margins, gap)


def _filled(layout: QBoxLayout, items: tuple[Item, ...], margins: Margins, gap: int) -> QBoxLayout:
    layout.setContentsMargins(*margins)
    layout.setSpacing(gap)
    for each in items:
        item, share = each if isinstance(each, Grow) else (each, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QWidget):
            layout.addWidget(item, share)
        else:
            layout.addLayout(item, share)
    return layout


def holding(layout: QLayout, look: str = "") -> QFrame:
    """Return a widget around a layout."""
    frame = QFrame()
    frame.setProperty("look", look)
    frame.setLayout(layout)
    return frame


def scrolling(content: QWidget, name: str = "") -> QScrollArea:
    scroll = QScrollArea()
    scroll.setAccessibleName(name)
    scroll.setWidgetResizable(True)
    scroll.setWidget(content)
    return scroll


def below(widget: QWidget) -> QPoint:
    """Return where a popup hangs under a control."""
    return widget.mapToGlobal(widget.rect().bottomLeft())


class ElidedLabel(QLabel):
    """One line that takes the room it gets, and never asks for more."""

    def __init__(self, look: str = "", text: str = "") -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("look", look)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class Symbol(QWidget):
    """An icon that is no control."""

    def __init__(self, picture: QIcon, side: int = 16) -> None:
        super().__init__()
        self._icon = picture
        self.setFixedSize(side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect())


class Panel(QWidget):
    """A titled section of the window. Add its content to body, and header controls to header."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self.summary = label(look="muted")
        self.header = row(label(title, "heading"), None, self.summary, margins=(12, 7, 12, 4))
        self.body = column(self.header, gap=0)
        self.setLayout(self.body)


class ThinBar(QProgressBar):
    def __init__(self, name: str) -> None:
        super().__init__()
        described(self, name)
        self.setTextVisible(False)
        self.setFixedHeight(6)

    def show_progress(self, done: int, total: int) -> None:
        """A total of 0 stands for work of unknown length."""
        # Qt would paint the whole window at once, while other views are still out of date.
        self.setUpdatesEnabled(False)
        self.setRange(0, total)
        self.setValue(done)
        self.setUpdatesEnabled(True)

"""Using the real window as a person does: by mouse and keyboard."""

import gc
import threading
import time

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLineEdit

from boxview.ui.features.all import FEATURES
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.settings import Settings
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.rows import RowList

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN, SHIFT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier


class User:
    """Points on the canvas are given in image pixels."""

    def __init__(self, qtbot, features=FEATURES):
        self.qtbot = qtbot
        self.window = MainWindow(features, Settings())
        self.state, self.canvas = self.window.state, self.window.feature(ImageView).canvas
        self.window.resize(1366, 740)
        self.window.show()
        self.wait()

    def wait(self):
        """Let all background work end, and the topmost window take the keyboard."""
        window = self.window
        QApplication.processEvents()
        self.until(lambda: not window.tasks.running and not window.pictures.busy)
        top = self.dialog() or window
        if top.isVisible() and QApplication.activeWindow() is not top:
            top.activateWindow()
            self.until(lambda: QApplication.activeWindow() is top)
        QApplication.processEvents()

    def until(self, condition):
        """Handle events until the condition holds. The deadline only ends a test that hangs."""
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            self.qtbot.wait(1)

    def open(self, path):
        self.window.opener.open(str(path))
        self.wait()
        return self

    # Keyboard

    def keys(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            QTest.keyClick(self._focus(), combination.key(), combination.keyboardModifiers())
            self.wait()

    def type(self, text):
        QTest.keyClicks(self._focus(), text)

    def fill(self, name, text):
        self.press_on(self.find(QLineEdit, name))
        self.keys("Ctrl+A")
        self.type(text)

    def _focus(self):
        popup = QApplication.activePopupWidget()
        if popup is not None:
            return popup.focusWidget() or popup
        return QApplication.focusWidget() or QApplication.activeWindow()

    # Mouse

    def position(self, point):
        return QPointF(*self.canvas.view.to_screen(np.array(point, dtype=float))).toPoint()

    def hover(self, point):
        QTest.mouseMove(self.window.windowHandle(), self._in_window(point))

    def hold(self, point, button=LEFT, modifiers=PLAIN):
        self.hover(point)
        QTest.mousePress(self.window.windowHandle(), button, modifiers, self._in_window(point))

    def let_go(self, point, button=LEFT, modifiers=PLAIN):
        QTest.mouseRelease(self.window.windowHandle(), button, modifiers, self._in_window(point))
        self.wait()

    def click(self, point, button=LEFT, modifiers=PLAIN):
        self.hold(point, button, modifiers)
        self.let_go(point, button, modifiers)

    def drag(self, start, end, modifiers=PLAIN):
        self.hold(start, LEFT, modifiers)
        self.hover(end)
        self.let_go(end, LEFT, modifiers)

    def wheel(self, point, notches):
        at, turn = QPointF(self.position(point)), QPoint(0, 120 * notches)
        no_button, phase = Qt.MouseButton.NoButton, Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(at, at, QPoint(), turn, no_button, PLAIN, phase, False)
        QApplication.sendEvent(self.canvas, event)
        self.wait()

    def press_on(self, widget, at=None, modifiers=PLAIN):
        top = widget.window()
        at = widget.mapTo(top, at or widget.rect().center())
        QTest.mouseClick(top.windowHandle(), LEFT, modifiers, at)
        self.wait()

    def push(self, name):
        button = self.find(QAbstractButton, name)
        assert button.isEnabled()
        self.press_on(button, QPoint(8, button.height() // 2))

    def pick(self, list_name, row, x=60, modifiers=PLAIN):
        rows = self.find(RowList, list_name)
        rows.scrollTo(rows.model().index(row))
        at = QPoint(x % rows.viewport().width(), rows.rowViewportPosition(row) + 10)
        self.press_on(rows.viewport(), at, modifiers)

    def _in_window(self, point):
        return self.canvas.mapTo(self.window, self.position(point))

    # Looking

    def dialog(self):
        shown = [each for each in self.window.findChildren(QDialog) if each.isVisible()]
        return shown[-1] if shown else None

    def find(self, kind, name):
        top = QApplication.activePopupWidget() or self.dialog() or self.window
        (found,) = (
            w for w in top.findChildren(kind) if w.accessibleName() == name and w.isVisible()
        )
        return found

    def listed(self, list_name):
        model, role = self.find(RowList, list_name).model(), Qt.ItemDataRole.AccessibleTextRole
        return [model.index(row).data(role) for row in range(model.rowCount())]

    def numbers(self, title):
        fields = self.window.findChildren(QLineEdit)
        return [f.text() for f in fields if f.accessibleName().rpartition(" ")[0] == title]

    def boxes(self):
        data = self.state.data
        return [
            (data.label_of(row), tuple(data.boxes.edges[row].round(2).tolist()))
            for row in self.state.rows_here()
        ]

    def selected(self):
        """Return the places of the selected boxes in the current image."""
        return np.flatnonzero(np.isin(self.state.rows_here(), self.state.selection)).tolist()

    def image_name(self):
        return self.state.data.images.name(self.state.image)

    def notices(self):
        return " ".join(self.window.notices.texts.values())

    def on_screen(self, widget):
        """Return what the window has painted by itself. QWidget.grab would paint it afresh."""
        QApplication.processEvents()
        top, corner = widget.window(), widget.mapTo(widget.window(), QPoint())
        area = widget.rect().translated(corner).getRect()
        return top.screen().grabWindow(top.winId(), *area).toImage()

    def is_up_to_date(self, widget):
        shown = self.on_screen(widget)
        fresh = widget.window().grab().toImage().convertToFormat(shown.format())
        return shown == fresh.copy(shown.rect().translated(widget.mapTo(widget.window(), QPoint())))

    def colour_at(self, point):
        return self.on_screen(self.canvas).pixelColor(self.position(point)).getRgb()[:3]

    def actual_size(self):
        """Zoom to where a step of the mouse is exactly one image pixel."""
        self.keys("Ctrl+0")
        self.canvas.view.offset = self.canvas.view.offset.round()
        return self


@pytest.fixture
def launch(qtbot, home):
    """Open windows; afterwards no widget, thread or logged exception may be left."""
    threads, users = set(threading.enumerate()), []

    def start(path=None, **options):
        users.append(User(qtbot, **options))
        return users[-1] if path is None else users[-1].open(path)

    gc.disable()  # as in the program, where only the window's thread collects
    yield start
    for user in users:
        user.window.shut_down()
        user.window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    # After any popup, Qt 6.8 keeps a widget of its own that stands for the screen.
    assert [w for w in QApplication.allWidgets() if w.windowType() != Qt.WindowType.Desktop] == []
    assert set(threading.enumerate()) <= threads
    log = home / "errors.log"
    assert not log.exists(), log.read_text()

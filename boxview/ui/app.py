"""Starting Qt, and running the window or taking its picture."""

from __future__ import annotations

import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from types import TracebackType

from PySide6.QtCore import QEventLoop, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from boxview.files.state import log_exception
from boxview.model.errors import BoxviewError
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.safeguards import Collector
from boxview.ui.shell.settings import Settings
from boxview.ui.shell.window import MainWindow

Start = Callable[[MainWindow], object]

_WAKE_MS = 250  # Python handles Ctrl+C only while it runs
_SMALL_DATASET_SECONDS = 0.15  # one that opens so soon needs no start screen first


def start_qt(on_fatal: Callable[[list[str]], object], platform: str | None = None) -> None:
    """If Qt cannot start, on_fatal gets its complaints, and must exit before Qt aborts."""
    if QApplication.instance() is not None:
        return
    complaints: list[str] = []

    def note(kind: QtMsgType, _context: object, message: str) -> None:
        complaints.append(message)
        if kind == QtMsgType.QtFatalMsg:
            on_fatal(complaints)

    qInstallMessageHandler(note)
    app = QApplication(["boxview", *(["-platform", platform] if platform else [])])
    qInstallMessageHandler(_pass_on)
    app.setApplicationName("boxview")
    app.setDesktopFileName("boxview")
    Collector(app)


def _pass_on(_kind: QtMsgType, _context: object, message: str) -> None:
    if not message.startswith("This plugin does not support"):  # the offscreen one's chatter
        print(message, file=sys.stderr)


def fault_reporter(window: MainWindow) -> Callable[..., None]:
    """Return a hook that logs an unexpected exception, and tells the user in a line."""

    def report(_kind: object, error: BaseException, _trace: TracebackType | None) -> None:
        message = log_exception(error)
        if window.state.document is not None and window.state.document.modified:
            message += " Your edits are still open."
        # Later, and only once: this may be called while painting, which a notice sets off again.
        if message != window.notices.texts.get("fault"):
            window.tasks.post(lambda: window.notices.post("fault", message, "error"))

    return report


def run_window(start: Start, prepare: Start) -> None:
    """Show the window, let start open something in it, and return when it has closed.

    A small dataset's picture shows before the panels are made. Prepare follows those.
    """
    window = MainWindow([ImageView], Settings())
    sys.excepthook = fault_reporter(window)
    gc.freeze()  # all this stays, so no collection need look at it
    with window.tasks.holding_results():
        start(window)
        if window.opener.peek(_SMALL_DATASET_SECONDS):
            window.show_picture_alone()
        _complete(window, prepare)
    with _noting_interrupts(window, lambda: QTimer.singleShot(0, window.close)):
        if not window.isVisible():
            window.show_as_before()
        QApplication.exec()
    sys.excepthook = sys.__excepthook__


def _complete(window: MainWindow, prepare: Start) -> None:
    from boxview.ui.features.all import FEATURES

    window.install(each for each in FEATURES if each is not ImageView)
    prepare(window)


@contextmanager
def _noting_interrupts(window: MainWindow, note: Callable[[], object]) -> Iterator[None]:
    """Qt would print and drop a KeyboardInterrupt."""
    before = signal.signal(signal.SIGINT, lambda *_: note())
    wake = QTimer(window, interval=_WAKE_MS)
    wake.timeout.connect(lambda: None)
    wake.start()
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def take_screenshot(file: str, start: Start, prepare: Start) -> None:
    """Save a picture of the window once all has loaded. It leaves the user's settings alone."""
    window = MainWindow([ImageView], Settings(persistent=False))
    _complete(window, prepare)
    failures: list[str] = []
    window.opener.failed.connect(failures.append)
    interrupted = Event()
    try:
        with _noting_interrupts(window, interrupted.set):
            window.show()
            start(window)
            _wait_until_idle(window, interrupted)
        if interrupted.is_set():
            return
        if failures:
            raise BoxviewError(failures[0])
        if not window.grab().save(file):
            raise BoxviewError(
                f"Cannot write {file}. Name a .png or .jpg file in a folder that you can write to."
            )
    finally:
        window.shut_down()
        if interrupted.is_set():
            signal.raise_signal(signal.SIGINT)


def _wait_until_idle(window: MainWindow, interrupted: Event) -> None:
    QApplication.processEvents()
    while (window.tasks.running or window.pictures.busy) and not interrupted.is_set():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()

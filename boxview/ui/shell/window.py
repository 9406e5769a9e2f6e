"""The main window: the shared services, and the places where features put their parts."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QByteArray, QEventLoop, QObject, QSize, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget

from boxview.files.state import resource
from boxview.model.errors import BoxviewError, Cancelled
from boxview.model.progress import Progress
from boxview.ui.shell import theme
from boxview.ui.shell.actions import Action, ActionTable
from boxview.ui.shell.controls import Grow, column, holding
from boxview.ui.shell.dialogs import FRAME
from boxview.ui.shell.frame import Toolbar, Workspace, pass_focus
from boxview.ui.shell.inspector import Inspector
from boxview.ui.shell.messages import NoticeBar, StatusBar
from boxview.ui.shell.opener import Opener
from boxview.ui.shell.pictures import Pictures
from boxview.ui.shell.safeguards import sweep_soon
from boxview.ui.shell.saver import Saver
from boxview.ui.shell.settings import Settings
from boxview.ui.shell.state import State
from boxview.ui.shell.tasks import Job, Task, Tasks

Feature = Callable[["MainWindow"], object]
Installed = TypeVar("Installed", bound=QObject)

USUAL_SIZE = QSize(1440, 900)
_PAINT_SECONDS = 0.2
Result = TypeVar("Result")


class MainWindow(QMainWindow):
    closing = Signal()  # for good: unsaved work has been dealt with

    def __init__(self, features: Iterable[Feature], settings: Settings) -> None:
        super().__init__()
        theme.apply(settings.get("scheme", "system"))
        self.settings = settings
        self.tasks = Tasks(self)
        self.state = state = State(self, self.tasks)
        self.inspector = Inspector(self, state, self.tasks)
        self.action_table = ActionTable(self, state)
        self.notices = NoticeBar()
        self.toolbar = Toolbar(state)
        self.status = StatusBar(state, self.tasks)
        self.workspace = Workspace()
        self.pictures = Pictures(self, state, self.tasks)
        self.saver = Saver(self, state, self.tasks, self.notices)
        self.opener = Opener(
            self, state, self.tasks, self.notices, self.saver, settings, self.inspector
        )
        self.start_screen = QWidget()  # shows while no dataset is open
        self._views: dict[str, tuple[QWidget, str]] = {}
        self._may_close = False
        # Asked in turn about a dropped path; one that takes it returns True.
        self.drop_handlers: list[Callable[[list[str]], bool]] = []

        pages = Grow(self.start_screen), Grow(self.workspace)
        self._page = column(self.toolbar, *pages, self.status, gap=0)
        self.setCentralWidget(holding(self._page))
        self.setWindowIcon(QIcon(str(resource("boxview.svg"))))
        self.setAcceptDrops(True)
        state.document_changed.connect(self._show_document)
        state.document_changed.connect(sweep_soon)
        state.view_changed.connect(self._show_view)
        state.edited.connect(self._show_modified)
        state.refused.connect(lambda text: self.notices.post("refused", text, "warning"))
        state.blocked_changed.connect(lambda: self.notices.setEnabled(not state.editing))
        state.image_changed.connect(lambda: self.notices.dismiss("refused"))
        self.tasks.ready_to_paint = self._has_all_to_paint
        self.tasks.failed.connect(lambda text: self.notices.post("failed", text, "error"))

        self._features: list[object] = []
        self.resize(USUAL_SIZE)
        self.install(features)
        self._show_document()

    def install(self, features: Iterable[Feature]) -> None:
        self._features += [install(self) for install in features]
        self.action_table.fill_menu_bar(self.menuBar())
        self.workspace.restore(self.settings)

    def show_picture_alone(self) -> None:
        """Paint the picture where it will stay once the panels are there. Input waits."""
        with self.workspace.keeping_room(self.settings):
            self.show_as_before()
            deadline = time.monotonic() + _PAINT_SECONDS
            while time.monotonic() < deadline:
                self.pictures.wait(_PAINT_SECONDS)
                ready = self._has_all_to_paint()
                QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
                if ready:
                    break

    def add_view(
        self, title: str, widget: QWidget, tip: str, hint: str = "", keys: tuple[str, ...] = ()
    ) -> None:
        """Add a centre view, with its tab, menu item and Ctrl+digit. The hint goes with it."""
        self._views[title] = widget, hint
        state, key = self.state, f"Ctrl+{len(self._views)}"
        self.workspace.views.addWidget(widget)
        self.toolbar.add_view(title, f"{tip} ({key})")
        self.action_table.add(
            Action(
                f"view_{title.lower()}",
                title,
                partial(state.show_view, title),
                "View",
                keys=(key, *keys),
                tip=tip,
                enabled=lambda: state.document is not None,
                checked=lambda: state.view == title,
            )
        )

    def has_view(self, title: str) -> bool:
        return title in self._views

    def feature(self, kind: type[Installed]) -> Installed:
        """Return a feature that stands earlier in the list, to build on it."""
        found = self.findChild(kind)
        assert found is not None
        return found

    def show_as_before(self) -> None:
        """Show the window where it was last time; the first time, fill a small screen."""
        stored = QByteArray.fromBase64(self.settings.get("geometry", "").encode())
        room = self.screen().availableSize().shrunkBy(FRAME)
        if self.restoreGeometry(stored) or room.boundedTo(USUAL_SIZE) == USUAL_SIZE:
            self.show()
        else:
            self.resize(room.boundedTo(USUAL_SIZE))
            self.showMaximized()

    def focus_view(self) -> None:
        self._views[self.state.view][0].setFocus()

    def shut_down(self) -> None:
        """Close with no question about unsaved work."""
        self._may_close = True
        self.close()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        return pass_focus(self, forwards=forwards)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close and not self.saver.is_settled():
            event.ignore()
            self.saver.before_leaving(self.shut_down)
            return
        self.state.finish_editing()  # so that the journal gets all of it
        self.closing.emit()
        self.settings.set("geometry", bytes(self.saveGeometry().toBase64().data()).decode())
        self.workspace.store(self.settings)
        self.hide()  # tasks may take a moment to stop
        self.tasks.close()
        self.pictures.close()
        self.opener.close()
        self.settings.write()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]:
            event.acceptProposedAction()
            self.tasks.when_free(partial(self._take_drop, paths))

    def _take_drop(self, paths: list[str]) -> None:
        if not any(handle(paths) for handle in self.drop_handlers):
            self.opener.open(paths[0])

    def _has_all_to_paint(self) -> bool:
        appearing = self.isVisible() and not self.windowHandle().isExposed()
        awaited = self.state.image is not None and self.pictures.current() is None
        return self.isMinimized() or not (appearing or awaited)

    def _show_document(self) -> None:
        document = self.state.document
        self.notices.clear()
        # Hide before showing: both pages at once would make the window grow.
        if document is not None:
            self.start_screen.hide()
        self.toolbar.setVisible(document is not None)
        self.workspace.setVisible(document is not None)
        self.start_screen.setVisible(document is None)
        if document is None:
            self._page.insertWidget(1, self.notices)
            self.setWindowTitle("boxview[*]")
            self.status.set_hint("")
        else:
            self.workspace.centre.insertWidget(0, self.notices)
            self.setWindowTitle(f"{os.path.basename(document.request.path)}[*] – boxview")
            self._show_view()
        self._show_modified()

    def _show_view(self) -> None:
        widget, hint = self._views[self.state.view]
        self.workspace.views.setCurrentWidget(widget)
        if hint:
            self.status.set_hint(hint)
        self.focus_view()

    def _show_modified(self) -> None:
        self.setWindowModified(self.state.document is not None and self.state.document.modified)


class ExclusiveWork(QObject):
    """Refuses edits while it runs. A save or another dataset ends it, with no result."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._job = window, Job(window.tasks, self._release)
        self._unblock: Callable[[], None] | None = None
        window.state.document_changed.connect(self.stop)
        window.state.blocked_changed.connect(self._yield_to_save)

    def start(
        self,
        title: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        failed: Callable[[BoxviewError], object],
    ) -> None:
        def succeed(result: Result) -> None:
            if not self._window.opener.loading:
                done(result)

        def fail(error: BoxviewError) -> None:
            if not isinstance(error, Cancelled):
                failed(error)

        self.stop()
        self._unblock = self._window.state.block(f"{title}. The dataset can be edited in a moment.")
        self._job.start(title, work, succeed, fail)

    def stop(self) -> None:
        self._job.stop()

    def _yield_to_save(self) -> None:
        if self._window.saver.saving:
            self.stop()

    def _release(self, task: Task | None) -> None:
        if task is None and self._unblock is not None:
            unblock, self._unblock = self._unblock, None
            unblock()

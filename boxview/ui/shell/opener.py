"""Opening datasets. A failed or cancelled load leaves the window as it was."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from boxview.document.document import Document, Request
from boxview.document.loading import load
from boxview.files.paths import is_inside
from boxview.files.state import resource
from boxview.formats.options import Options
from boxview.model.errors import BoxviewError, Cancelled, cause
from boxview.model.progress import Progress
from boxview.ui.shell.dialogs import choose_path
from boxview.ui.shell.inspector import Inspector
from boxview.ui.shell.messages import NoticeBar
from boxview.ui.shell.saver import Saver
from boxview.ui.shell.settings import Settings, last_image, recent_datasets, remember_dataset
from boxview.ui.shell.state import State
from boxview.ui.shell.tasks import Task, Tasks


class _Load(Struct):
    task: Task
    unblock: Callable[[], None]
    read: list[Document]  # once the task has ended well
    go_back: Callable[[], None] | None = None  # set once a preview shows


class Opener(QObject):
    opened = Signal()  # the whole dataset is in the State; a preview does not count
    returned = Signal()  # after a preview, the dataset that was open is in the State again
    failed = Signal(str)

    def __init__(
        self,
        window: QWidget,
        state: State,
        tasks: Tasks,
        notices: NoticeBar,
        saver: Saver,
        settings: Settings,
        inspector: Inspector,
    ) -> None:
        super().__init__(window)
        # Asked in turn when a load fails, the last first; one that deals with it returns True.
        self.failure_handlers: list[Callable[[Request, BoxviewError], bool]] = []
        self._window, self._state, self._tasks = window, state, tasks
        self._notices, self._saver, self._settings = notices, saver, settings
        self._inspector = inspector
        self._load: _Load | None = None
        self._scratch: str | None = None

    @property
    def loading(self) -> bool:
        """While this holds, the State's document may be a preview."""
        return self._load is not None

    def open(self, path: str, options: Options | None = None) -> None:
        """Open a dataset, once the user has dealt with unsaved work."""
        self._abandon()
        self._saver.before_leaving(partial(self.load, path, options))

    def load(self, path: str, options: Options | None = None, *, remembered: bool = True) -> None:
        """Open a dataset with no question asked: unsaved edits are dropped if it opens."""
        self._abandon()
        self._remember()
        request, read = Request(path, options or Options()), list[Document]()

        def work(progress: Progress) -> Document:
            def preview(document: Document) -> None:
                self._tasks.post(partial(self._preview, progress, document))
                self._tasks.let_window_paint()

            loader = partial(load, on_preview=preview, on_glimpse=preview)
            read.append(loader(path, options, progress, remembered=remembered))
            return read[0]

        unblock = self._state.block("The dataset is still loading. It can be edited in a moment.")
        title = f"Opening {os.path.basename(os.path.abspath(path))}"
        task = self._tasks.start(title, work, self._arrive, partial(self._fail, request))
        self._load = _Load(task, unblock, read)

    def peek(self, seconds: float) -> bool:
        """Put a dataset that is read so soon into the State, to be looked at until it arrives."""
        if self._load is None:
            return False
        self._tasks.running[self._load.task].join(seconds)
        for document in (read := self._load.read[:]):
            image = _start_image(document, last_image(self._settings, document))
            self._state.set_document(document, image, inspected=False)
        return bool(read)

    def replace_reading(self, fresh: Document) -> None:
        """Show a newer reading of the open dataset, at the same image."""
        state = self._state
        path = None if state.image is None else state.data.images.paths[state.image]
        state.set_document(fresh, fresh.data.images.find(path))
        self.opened.emit()

    def open_demo(self) -> None:
        try:
            self._scratch = self._scratch or tempfile.mkdtemp(prefix="boxview-demo-")
            copy = os.path.join(tempfile.mkdtemp(dir=self._scratch), "demo")
            # File by file, since an installation's read-only folders must not stay so.
            for folder, _, names in os.walk(demo := resource("demo")):
                target = os.path.normpath(os.path.join(copy, os.path.relpath(folder, demo)))
                os.mkdir(target)
                for name in names:
                    shutil.copyfile(os.path.join(folder, name), os.path.join(target, name))
        except OSError as error:
            self._report(f"Cannot copy the demo: {cause(error)}. Set TMPDIR to a writable folder.")
        else:
            self.open(copy)

    def browse(self, *, folder: bool) -> None:
        latest = recent_datasets(self._settings)[:1]
        start = os.path.dirname(latest[0].path) if latest else ""
        mode = QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFile
        title = "Open a dataset's folder" if folder else "Open a YAML, JSON, label, image or zip"
        choose_path(self._window, title, start, mode, self.open)

    def close_dataset(self) -> None:
        def leave() -> None:
            self._remember()
            self._state.set_document(None)

        self._abandon()
        self._saver.before_leaving(leave)

    def is_demo(self, document: Document) -> bool:
        return self._scratch is not None and is_inside(document.request.path, self._scratch)

    def close(self) -> None:
        if not self.loading:
            self._remember()
        if self._scratch is not None:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _remember(self) -> None:
        document = self._state.document
        if document is not None and not self.is_demo(document):
            remember_dataset(self._settings, document, self._state.image)

    def _preview(self, progress: Progress, document: Document) -> None:
        if self._load is not None and self._load.task.progress is progress:
            self._load.go_back = self._load.go_back or self._way_back()
            self._state.set_document(document)
            self._notices.post(
                "preview", "This is only the start of the dataset. The rest is loading."
            )

    def _way_back(self) -> Callable[[], None]:
        state, query = self._state, self._inspector.query
        document, image, selection = state.document, state.image, state.selection
        hidden = state.hidden_classes

        def go_back() -> None:
            state.set_document(document, image)
            if document is not None:
                self._inspector.carry_over(query)
                state.hide_classes(hidden)
                state.select(selection)
                self.returned.emit()

        return go_back

    def _arrive(self, document: Document) -> None:
        assert self._load is not None
        state, finished, self._load = self._state, self._load, None
        wanted = last_image(self._settings, document)
        previewed = finished.go_back is not None
        if previewed and state.image not in (None, state.data.images.first_with_picture()):
            wanted = state.data.images.paths[state.image or 0]  # the user has moved on already
        state.set_document(document, _start_image(document, wanted))
        finished.unblock()
        self._remember()
        self.opened.emit()

    def _abandon(self) -> None:
        if self._load is not None:
            stopped, self._load = self._load, None
            stopped.task.abandon()
            if stopped.go_back is not None:
                stopped.go_back()
            stopped.unblock()

    def _fail(self, request: Request, error: BoxviewError) -> None:
        self._abandon()
        if isinstance(error, Cancelled):
            return
        if any(handle(request, error) for handle in reversed(self.failure_handlers)):
            self.failed.emit(str(error))
        else:
            self._report(str(error))

    def _report(self, message: str) -> None:
        self._notices.post("open", message, "error")
        self.failed.emit(message)


def _start_image(document: Document, wanted: str | None) -> int | None:
    if document.start_image is not None or wanted is None:
        return document.start_image
    return document.data.images.find(wanted)

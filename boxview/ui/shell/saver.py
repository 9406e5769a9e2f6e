"""Saving, and making sure that no unsaved work is left behind unasked."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from boxview.document.document import Document
from boxview.document.storage import SaveReport
from boxview.model.errors import BoxviewError, Cancelled, counted
from boxview.ui.shell.dialogs import Answer, ask
from boxview.ui.shell.messages import NoticeBar
from boxview.ui.shell.state import State
from boxview.ui.shell.tasks import Tasks

Next = Callable[[], object]


class Saver(QObject):
    saved = Signal(object)  # the SaveReport
    discarded = Signal()  # the unsaved edits were given up, or live on in a fresh reading
    failed = Signal()
    format_wanted = Signal(object, object)  # a Document of bare images, and what follows its save

    def __init__(self, window: QWidget, state: State, tasks: Tasks, notices: NoticeBar) -> None:
        super().__init__(window)
        # Asked in turn when a save fails, the last first; one that deals with it returns True.
        self.failure_handlers: list[Callable[[BoxviewError], bool]] = []
        self.failure_buttons: list[tuple[str, Next]] = []  # offered beside the plain message
        self.saving = False
        self._window, self._state, self._tasks, self._notices = window, state, tasks, notices
        self._then: Next | None = None

    def save(self, then: Next | None = None, overwrite: Collection[str] = ()) -> None:
        """Save in the background, and call then only if that succeeded."""
        self._state.settle()
        document = self._state.document
        if self._state.editing:
            self._tasks.when_free(partial(self.save, then, overwrite))
        elif self.saving:
            self._then = then or self._then
        elif document is None or not document.modified:
            self.saved.emit(SaveReport())
            if then is not None:
                then()
        elif document.storage.needs_format:
            self.format_wanted.emit(document, then)
        else:
            self.saving, self._then = True, then
            unblock = self._state.block("The dataset is being saved. Edit it again in a moment.")
            self._tasks.start(
                "Saving",
                partial(document.storage.save, overwrite=frozenset(overwrite)),
                partial(self._succeed, document, unblock),
                partial(self._fail, unblock),
            )

    def is_settled(self) -> bool:
        """Tell whether the dataset can be left with no question."""
        self._state.settle()
        document = self._state.document
        busy = self.saving or self._state.editing
        return not busy and (document is None or not document.modified)

    def before_leaving(self, leave: Next) -> None:
        """Call leave once the edits are saved or given up; never, if the user stays."""
        document = self._state.document
        if self.is_settled() or document is None:
            leave()
            return
        if self.saving:
            self._then = leave
            return
        if self._state.editing:
            self._tasks.when_free(partial(self.before_leaving, leave))
            return

        def discard() -> None:
            self._state.finish_editing()
            self.discarded.emit()
            leave()

        ask(
            self._window,
            f"Save {counted(document.storage.change_count, 'change')}?",
            f"Your edits to {document.request.path} are lost unless you save them.",
            Answer("Discard", discard, "danger"),
            Answer("Save", partial(self.save, leave), "primary"),
        )

    def _succeed(self, document: Document, unblock: Next, report: SaveReport) -> None:
        then, self._then, self.saving = self._then, None, False
        unblock()
        document.editor.announce("save")
        self._notices.dismiss("save")
        if report.notes:
            self._notices.post("save", "\n".join(report.notes))
        self.saved.emit(report)
        if then is not None:
            then()

    def _fail(self, unblock: Next, error: BoxviewError) -> None:
        self._then, self.saving = None, False
        unblock()
        self.failed.emit()
        if isinstance(error, Cancelled):
            self._notices.post("save", "The save was cancelled; nothing was written.", "warning")
        elif not any(handle(error) for handle in reversed(self.failure_handlers)):
            self.report(error)

    def report(self, error: BoxviewError) -> None:
        self._notices.post(
            "save", f"Not saved; your edits are still open. {error}", "error", self.failure_buttons
        )

"""Journalling the open dataset's edits, and offering back those that a crash left."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QObject

from boxview.document.document import Document
from boxview.document.saving.journal import Journal, Recovery, keep_list, recoveries
from boxview.document.saving.replay import Outcome, Replay
from boxview.model.errors import BoxviewError, counted
from boxview.ui.shell.dialogs import Answer, ask
from boxview.ui.shell.text import moment
from boxview.ui.shell.window import ExclusiveWork, MainWindow
from boxview.ui.widgets.choosing import list_skipped


class CrashRecovery(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._journal: Journal | None = None
        # Discarded edits stay journalled until they really leave: the next dataset may not open.
        self._discarded = False
        self._offers: list[Recovery] = []
        self._work = ExclusiveWork(window)
        window.state.document_changed.connect(self._follow_document)
        window.state.edited.connect(lambda _: self._set_discarded(False))
        window.saver.discarded.connect(lambda: self._set_discarded(True))
        window.closing.connect(partial(self._switch_journal, None))

    def _set_discarded(self, discarded: bool) -> None:
        self._discarded = discarded

    def _follow_document(self) -> None:
        window, document = self._window, self._window.state.document
        if window.opener.loading:
            return  # a preview, after which the old dataset may come back
        if document is not None and window.opener.is_demo(document):
            document = None  # a scratch copy is never opened again
        if self._journal is None or self._journal.document is not document:
            self._switch_journal(document)
        if document is not None:
            found = partial(self._take_offers, document)
            window.tasks.start("Looking", lambda _: recoveries(document), found, quiet=True)

    def _switch_journal(self, document: Document | None) -> None:
        old, self._journal = self._journal, Journal(document, self._warn) if document else None
        if old is not None:
            old.close(keep=not self._discarded)
        self._discarded, self._offers = False, []

    def _warn(self, text: str) -> None:
        window = self._window  # a bulk edit is journalled on its own thread
        window.tasks.post(partial(window.notices.post, "journal", text, "warning"))

    def _take_offers(self, document: Document, found: list[Recovery]) -> None:
        if document is self._window.state.document:
            self._offers = found
            self._offer()

    def _offer(self) -> None:
        if not self._offers:
            self._window.notices.dismiss("recovery")
            return
        recovery = self._offers[0]
        text = (
            f"boxview ended with {counted(recovery.pending.delta.count, 'unsaved change')}, "
            f"made {moment(recovery.time)}."
        )
        buttons = [
            ("Restore", partial(self._restore, recovery)),
            ("Discard…", partial(self._ask_to_discard, recovery)),
        ]
        self._window.notices.post("recovery", text, "warning", buttons)

    def _ask_to_discard(self, recovery: Recovery) -> None:
        self._offer()  # it stays if the answer is Cancel
        ask(
            self._window,
            f"Discard {counted(recovery.pending.delta.count, 'unsaved change')}?",
            "They cannot be restored afterwards. The dataset's files stay as they are.",
            Answer("Discard", partial(self._settle, recovery), "danger"),
        )

    def _settle(self, recovery: Recovery, *, keep: bool = False) -> None:
        if not keep:
            recovery.discard()
        self._offers = [each for each in self._offers if each is not recovery]
        self._offer()

    def _restore(self, recovery: Recovery) -> None:
        state, document = self._window.state, self._window.state.document
        self._offer()  # it stays if this is cancelled
        if document is None or state.blocked:
            state.refused.emit(state.blocked)
            return
        self._work.start(
            "Restoring edits",
            lambda progress: Replay(document, recovery.pending, progress=progress),
            partial(self._apply, document, recovery),
            self._fail,
        )

    def _apply(self, document: Document, recovery: Recovery, replay: Replay) -> None:
        text, count = "restore unsaved edits", recovery.pending.delta.count
        restored = partial(self._show_restored, document, recovery)
        self._window.state.carry_out(
            count, "Restoring edits", lambda *_: replay.apply(text), restored, self._fail
        )

    def _show_restored(self, document: Document, recovery: Recovery, outcome: Outcome) -> None:
        window = self._window
        # The old journal may go only once the new one holds the edits.
        self._settle(recovery, keep=self._journal is None or not self._journal.up_to_date)
        rows = document.storage.unsaved_rows()
        if len(rows):
            image = int(document.data.boxes.image[rows[-1]])
            window.state.go_to(image, rows[document.data.boxes.image[rows] == image])
        restored = f"Restored {counted(outcome.restored, 'change')}"
        window.status.say(f"{restored}. Nothing is written until you save.")
        if outcome.skipped:
            copy = keep_list(document, outcome.skipped)
            text = "The files have changed since, so these edits no longer apply."
            text += "" if copy is None else f" The list is also in {copy}."
            title = f"{restored}; {len(outcome.skipped):,} left out"
            list_skipped(window, title, text, outcome.skipped)

    def _fail(self, error: BoxviewError) -> None:
        self._window.notices.post("failed", f"The edits were not restored. {error}", "error")

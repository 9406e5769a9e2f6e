"""What surrounds a save: autosave, crash recovery, outside changes and past saves."""

from __future__ import annotations

from PySide6.QtCore import QObject

from boxview.document.document import Document
from boxview.ui.features.changes import CHANGES_VIEW
from boxview.ui.shell.actions import Action
from boxview.ui.shell.window import MainWindow

_SETTING = "autosave"


class Autosave(QObject):
    """Saves on leaving an image, for those who ask for it."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._document: Document | None = None
        self._paused = False  # after a failure, which should be told once and not at every image
        window.action_table.add(
            Action(
                "autosave",
                "Save on leaving an image",
                self._toggle,
                "File",
                30,
                tip="Autosave: write all edits whenever you go to another image",
                checked=lambda: self._on,
            )
        )
        window.state.image_changed.connect(self._follow_image)
        window.saver.failed.connect(lambda: self._pause(True))
        window.saver.saved.connect(lambda _: self._pause(False))

    @property
    def _on(self) -> bool:
        return self._window.settings.get(_SETTING, False)

    def _toggle(self) -> None:
        self._window.settings.set(_SETTING, not self._on)
        self._window.settings.write()
        self._paused = False
        self._window.status.say(f"Autosave is {'on' if self._on else 'off'}")

    def _pause(self, paused: bool) -> None:
        self._paused = paused
        if paused and self._on:
            self._window.status.say("Autosave is paused until a save succeeds")

    def _follow_image(self) -> None:
        state = self._window.state
        if state.document is not self._document:  # arriving in a dataset leaves no image
            self._document, self._paused = state.document, False
        elif self._on and state.view != CHANGES_VIEW:  # there, the user is still deciding
            self._window.tasks.post(self._save)  # once whoever changed the image has finished

    def _save(self) -> None:
        state, document = self._window.state, self._window.state.document
        if state.editing:
            self._window.tasks.when_free(self._save)
        elif document is not None and state.editable and document.modified and not self._paused:
            self._paused = True  # until it succeeds; the question for a format may be cancelled
            self._window.saver.save()

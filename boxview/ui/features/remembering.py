"""Opening a dataset as it was left: its filter, view, digits, predictions and export."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, ValidationError, convert, to_builtins
from msgspec.structs import replace
from PySide6.QtCore import QObject

from boxview.assist.names import is_model
from boxview.document.document import Document
from boxview.document.layers.options import PredictionOptions
from boxview.files.dataset_state import dataset_folder
from boxview.files.state import read_record, write_record
from boxview.model.errors import BoxviewError
from boxview.ui.features.changes import CHANGES_VIEW
from boxview.ui.features.export import Export
from boxview.ui.features.predictions import PredictionsFeature
from boxview.ui.shell.settings import LastExport
from boxview.ui.shell.state import DIGITS, IMAGE_VIEW
from boxview.ui.shell.tasks import delayed
from boxview.ui.shell.window import MainWindow

DESK_VERSION = 1

_PAUSE_MS = 2000


class LastPredictions(Struct, frozen=True):
    path: str
    options: PredictionOptions
    threshold: float


class Remembered(Struct, frozen=True):
    """How the user left one dataset. Losing it is harmless, so failures pass in silence."""

    filter: str = ""
    view: str = IMAGE_VIEW
    digits: dict[int, str] = {}  # class names
    predictions: LastPredictions | None = None
    export: LastExport | None = None


class Remembering(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._export = window.feature(Export)
        self._predictions = window.feature(PredictionsFeature)
        self._document: Document | None = None  # the one that is followed; never a preview
        self._file: Path | None = None
        self._remembered = self._stored = Remembered()
        self._waiting_query = ""  # it may ask about predictions that are still being read
        self._pause = delayed(self, self._store, _PAUSE_MS)
        state = window.state
        state.document_changed.connect(self._change_dataset)
        window.inspector.query_changed.connect(lambda: self._note(filter=window.inspector.query))
        state.view_changed.connect(self._note_view)
        state.appearance_changed.connect(self._note_digits)
        self._predictions.shown.changed.connect(self._note_predictions)
        self._export.exported.connect(lambda: self._note(export=self._export.last))
        window.closing.connect(self._store)

    def _change_dataset(self) -> None:
        self._store()
        window, document, self._document = self._window, self._state.document, None
        if window.opener.loading:
            return
        before, self._file = self._file, None
        if document is None or window.opener.is_demo(document) or not window.settings.persistent:
            self._export.last = None
            return
        place = document.storage.archive or document.source.layout.root
        self._file = dataset_folder(place) / "desk.json"
        if self._file != before:  # a reload keeps all but the digits by itself
            self._remembered = self._stored = _read(self._file)
            self._restore(document)
        self._restore_digits()
        self._document = document
        self._note_digits()

    def _restore(self, document: Document) -> None:
        window, before, last = self._window, self._remembered, self._remembered.predictions
        self._export.last, self._waiting_query = before.export, ""
        if last is not None and os.path.exists(last.path):
            self._predictions.loader.load_once_opened(last.path, last.options, last.threshold)
            self._waiting_query = before.filter
        window.inspector.carry_over(before.filter)
        if window.inspector.query:
            window.status.say("The filter is as you left it · Shift+Esc clears it")
        if window.has_view(before.view) and document.start_image is None:
            self._state.show_view(before.view)

    def _restore_digits(self) -> None:
        find = self._state.data.classes.find
        found = {
            digit: find(name) for digit, name in self._remembered.digits.items() if digit in DIGITS
        }
        if digits := {digit: i for digit, i in found.items() if i is not None}:
            self._state.set_digits(digits)

    def _note(self, **changes: object) -> None:
        if self._document is not None and self._document is self._state.document:
            self._remembered = replace(self._remembered, **changes)
            self._pause.start()

    def _note_view(self) -> None:
        if self._state.view != CHANGES_VIEW:  # it is empty when a dataset opens
            self._note(view=self._state.view)

    def _note_digits(self) -> None:
        classes, chosen = self._state.data.classes, self._state.chosen_digits
        if len(classes.order) > len(DIGITS):  # or they would go to the commonest next time
            chosen = self._state.digits()
        self._note(digits={digit: classes[i].name for digit, i in chosen.items()})

    def _note_predictions(self) -> None:
        shown, inspector = self._predictions.shown.predictions, self._window.inspector
        if shown is None or is_model(shown.layer.path):  # no model is run unasked
            self._note(predictions=None)
            return
        path = os.path.abspath(shown.layer.path)
        self._note(predictions=LastPredictions(path, shown.layer.options, float(shown.threshold)))
        query, self._waiting_query = self._waiting_query, ""
        if query and not inspector.query:
            inspector.carry_over(query)

    def _store(self) -> None:
        self._pause.stop()
        if self._file is not None and self._remembered != self._stored:
            with suppress(BoxviewError):
                read_record(self._file, DESK_VERSION)  # raises for a newer version's, which stays
                write_record(self._file, DESK_VERSION, to_builtins(self._remembered))
            self._stored = self._remembered


def _read(file: Path) -> Remembered:
    try:
        return convert(read_record(file, DESK_VERSION), Remembered, str_keys=True)
    except (BoxviewError, ValidationError):
        return Remembered()

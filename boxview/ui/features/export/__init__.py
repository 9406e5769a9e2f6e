"""Exporting the open dataset."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from boxview.files.paths import is_inside
from boxview.formats.options import Options
from boxview.ui.shell.actions import Action
from boxview.ui.shell.settings import LastExport
from boxview.ui.shell.window import MainWindow


class Export(QObject):
    exported = Signal()

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self.last: LastExport | None = None  # of the open dataset
        window.action_table.add(
            Action(
                "export",
                "Export…",
                self._open_panel,
                "File",
                20,
                keys=("Ctrl+Shift+E",),
                icon="export",
                tip="Write a copy of the dataset, in any format",
                enabled=lambda: window.state.editable,
            )
        )
        window.toolbar.add_button("file", window.action_table["export"], "Export")
        window.saver.failure_buttons.append(("Export…", self._open_panel))

    def _open_panel(self) -> None:
        from boxview.ui.features.export.panel import ExportDialog

        window, document = self._window, self._window.state.document
        if document is None or not window.state.editable:
            return
        # Beside what was opened, since a second dataset inside it would make it ambiguous.
        stem, opened = document.source.layout.root, document.request.path
        if document.storage.archive is not None:
            stem = os.path.splitext(document.storage.archive)[0]
        elif is_inside(stem, opened):
            stem = opened
        if window.opener.is_demo(document) or not os.access(os.path.dirname(stem), os.W_OK):
            stem = str(Path.home() / os.path.basename(stem))
        dialog = ExportDialog(window, window.state, document, window.tasks, self.last, stem)
        dialog.exported.connect(self._report)
        dialog.open()

    def _report(self, done: LastExport, summary: str, options: Options) -> None:
        self.last, folder = done, done.destination
        self.exported.emit()
        buttons = [("Open it", partial(self._window.opener.open, folder, options))]
        self._window.notices.post("export", f"Exported {summary} to {folder}.", "info", buttons)

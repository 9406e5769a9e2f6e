"""A zip opens for looking at. To be edited in place it has to be unpacked."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QFileDialog

from boxview.document.document import Document
from boxview.files.paths import free_path, is_inside
from boxview.files.state import cache_folder
from boxview.model.errors import BoxviewError, Cancelled
from boxview.model.progress import Progress
from boxview.ui.dialogs.ask import Answer, ask, choose_path
from boxview.ui.window import MainWindow


def offer_to_unpack(window: MainWindow, document: Document) -> None:
    beside, name = os.path.split(document.request.path)

    def folder_in(parent: str) -> str:
        return free_path(os.path.join(parent, os.path.splitext(name)[0]))

    def unpack_in(parent: str) -> None:
        _unpack(window, document, folder_in(parent))

    mode = QFileDialog.FileMode.Directory
    ask(
        window,
        f"Unpack {name}?",
        "A zip can be looked at and exported, but edits cannot be saved into it. "
        f"Unpacking makes the folder {folder_in(beside)} and opens that. The zip stays as it is.",
        Answer("Elsewhere…", partial(choose_path, window, "Unpack into", beside, mode, unpack_in)),
        Answer("Unpack", partial(unpack_in, beside), "primary"),
        decline="Just look",
    )


def _unpack(window: MainWindow, document: Document, folder: str) -> None:
    from boxview.files.archive import unpack  # zipfile is slow to import

    archive, options = document.request.path, document.request.options
    # Paths into the scratch copy would send the edits there.
    scratch = {
        name: None
        for name, value in options.given().items()
        if isinstance(value, str) and is_inside(value, str(cache_folder()))
    }

    def work(progress: Progress) -> None:
        unpack(archive, folder, progress)

    def fail(error: BoxviewError) -> None:
        if not isinstance(error, Cancelled):
            again = [("Try again…", partial(offer_to_unpack, window, document))]
            window.notices.post("unpack", str(error), "error", again)

    unpacked = replace(options, **scratch)
    window.tasks.start("Unpacking", work, lambda _: window.opener.open(folder, unpacked), fail)

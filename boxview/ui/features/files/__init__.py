"""Opening, saving and closing, and the screen that shows while no dataset is open."""

from __future__ import annotations

import os
from functools import partial

from PySide6.QtCore import QObject, QRectF, Qt
from PySide6.QtGui import QIcon, QPainter, QPaintEvent, QPen, QShowEvent
from PySide6.QtWidgets import QMenu, QWidget

from boxview.document.document import Document
from boxview.document.storage import SaveReport
from boxview.files.state import resource
from boxview.formats.registry import EXPORTED
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.ui.shell import theme
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import Symbol, button, column, label, row, set_look
from boxview.ui.shell.icons import icon
from boxview.ui.shell.opener import Opener
from boxview.ui.shell.saver import Next
from boxview.ui.shell.settings import RecentDataset, Settings, recent_datasets
from boxview.ui.shell.state import Mark
from boxview.ui.shell.text import caption
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.choosing import Option, choose
from boxview.ui.widgets.rows import Row, RowList

_MOST_IN_WORDS = 99
_MOST_LISTED = 8


def _save_text(count: int) -> str:
    if count > _MOST_IN_WORDS:
        return f"Save {count:,}"
    return f"Save {counted(count, 'change')}" if count else "Nothing to save"


class Files(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        state, opener, table = window.state, window.opener, window.action_table
        table.add(
            Action(
                "open_folder",
                "Open folder…",
                partial(opener.browse, folder=True),
                "File",
                keys=("Ctrl+U",),
                icon="folder-open",
                tip="Open a dataset's folder",
            ),
            Action(
                "open_file",
                "Open file…",
                partial(opener.browse, folder=False),
                "File",
                keys=("Ctrl+O",),
                icon="file",
            ),
            Action("open_demo", "Open the demo", opener.open_demo, "File", icon="play"),
            Action(
                "save",
                "Save",
                window.saver.save,
                "File",
                20,
                keys=("Ctrl+S",),
                icon="floppy-disk",
                tip="Write the edits into the dataset's own files",
                enabled=lambda: state.editable or state.editing,
                waits=True,
            ),
            Action(
                "close_dataset",
                "Close dataset",
                opener.close_dataset,
                "File",
                90,
                keys=("Ctrl+W",),
                enabled=lambda: state.document is not None,
            ),
            Action("quit", "Quit", window.close, "File", 90, keys=("Ctrl+Q",), waits=True),
        )
        window.start_screen.setLayout(column(StartScreen(opener, window.settings)))
        self._recent = QMenu("Open recent", window)
        self._recent.aboutToShow.connect(self._list_recent)
        table.add_submenu("File", 0, self._recent)
        window.toolbar.add_button("file", table["open_folder"], "Open")
        self._save_button = window.toolbar.add_button("file", table["save"], "Save", telling=True)
        self._save_button.keep_room_for(_save_text(_MOST_IN_WORDS))
        state.document_changed.connect(self._count_changes)
        state.edited.connect(self._count_changes)
        opener.opened.connect(self._mention_demo)
        window.saver.format_wanted.connect(self._ask_format)
        window.saver.saved.connect(self._report)
        window.saver.failed.connect(lambda: window.status.say("Not saved"))

    def _ask_format(self, document: Document, then: Next | None) -> None:
        def save_as(name: str) -> None:
            try:
                document.storage.choose_format(name)
            except BoxviewError as error:
                self._window.saver.report(error)
            else:
                self._window.saver.save(then)

        options = [
            Option(each.title, each.described, partial(save_as, name))
            for name, each in EXPORTED.items()
        ]
        text = f"The labels will be written into {document.source.layout.root}. "
        text += "Export can convert them later."
        choose(self._window, "Save in which format?", text, options, "Save")

    def _count_changes(self) -> None:
        document = self._window.state.document
        count = document.storage.change_count if document else 0
        self._save_button.setText(_save_text(count))
        self._save_button.setIcon(icon("floppy-disk", "#ffffff" if count else "text"))
        set_look(self._save_button, "primary" if count else "")

    def _mention_demo(self) -> None:
        window, document = self._window, self._window.state.document
        assert document is not None
        if window.opener.is_demo(document):
            window.status.say("This is a scratch copy of the demo. It is deleted when you quit.")

    def _report(self, report: SaveReport) -> None:
        names = [os.path.basename(file) for file in report.files]
        self._window.status.say(f"Saved {some_of(names, 2)}" if names else "Nothing to save")

    def _list_recent(self) -> None:
        self._recent.clear()
        for dataset in recent_datasets(self._window.settings):
            action = self._recent.addAction(caption(dataset.path, 80))
            action.triggered.connect(partial(self._open_recent, dataset))
        if self._recent.isEmpty():
            self._recent.addAction("None yet").setEnabled(False)

    def _open_recent(self, dataset: RecentDataset, _checked: bool = False) -> None:
        self._window.opener.open(dataset.path, dataset.options())


class StartScreen(QWidget):
    def __init__(self, opener: Opener, settings: Settings) -> None:
        super().__init__()
        self._opener, self._settings = opener, settings
        self._recent: list[RecentDataset] = []
        open_folder, open_file = (partial(opener.browse, folder=each) for each in (True, False))
        buttons = (
            button("Open folder", open_folder, "Open a dataset's folder (Ctrl+U)", "primary"),
            button("Open file", open_file, "Open a YAML, JSON, label, image or zip (Ctrl+O)"),
            button("Try the demo", opener.open_demo, "Open a scratch copy of a small dataset"),
        )
        icons = icon("folder-open", "#ffffff"), icon("file"), icon("play")
        for each, picture in zip(buttons, icons, strict=True):
            each.setIcon(picture)
            each.setText(f" {each.text()}")  # Qt leaves no gap after the icon
            each.setMinimumHeight(36)
        self._heading = label("Recent", "heading")
        self._heading.setContentsMargins(12, 14, 0, 0)
        self.recent_list = RowList("Recent datasets", self._describe)
        self.recent_list.setFixedWidth(640)
        self.recent_list.setCursor(Qt.CursorShape.PointingHandCursor)
        self.recent_list.opens_on_click = True
        self.recent_list.opened.connect(self._open_recent)
        logo = Symbol(QIcon(str(resource("boxview.svg"))), 72)
        invitation = "Drop a dataset in any common format here, or a folder of images to label."
        content = column(
            None,
            row(None, logo, None),
            row(None, label("boxview", "brand"), None),
            row(None, label(invitation, "muted"), None),
            row(None, *buttons, None, margins=(0, 12, 0, 0), gap=10),
            self._heading,
            self.recent_list,
            None,
            gap=8,
        )
        self.setLayout(row(None, content, None, margins=(30, 30, 30, 50)))

    def showEvent(self, event: QShowEvent) -> None:
        self._recent = recent_datasets(self._settings)[:_MOST_LISTED]
        self.recent_list.show_rows(len(self._recent))
        self.recent_list.fit_rows(len(self._recent))
        for widget in (self._heading, self.recent_list):
            widget.setVisible(bool(self._recent))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.colour("border"), 1.5, Qt.PenStyle.DashLine))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(20, 14, -20, -20), 14, 14)

    def _describe(self, index: int) -> Row:
        dataset = self._recent[index]
        folder, name = os.path.split(dataset.path)
        return Row(name, folder, count=dataset.summary, mark=Mark("folder"), tip=dataset.path)

    def _open_recent(self, index: int) -> None:
        dataset = self._recent[index]
        self._opener.open(dataset.path, dataset.options())

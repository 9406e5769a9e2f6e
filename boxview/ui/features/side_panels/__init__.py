"""The image list on the left; coordinates, boxes and classes on the right."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent
from PySide6.QtWidgets import QSizePolicy

from boxview.ui.features.grids import CROPS
from boxview.ui.features.side_panels.boxes import BoxPanel
from boxview.ui.features.side_panels.classes import ClassPanel
from boxview.ui.features.side_panels.coordinates import CoordinatePanel
from boxview.ui.features.side_panels.folding import Folding
from boxview.ui.features.side_panels.images import ImagePanel
from boxview.ui.shell.actions import Action
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.rows import RowList

_ACTIONS: dict[int, str] = {Qt.Key.Key_Tab: "next_box", Qt.Key.Key_Backtab: "previous_box"}


class SidePanels(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        state, table, workspace = window.state, window.action_table, window.workspace
        coordinates, boxes = CoordinatePanel(state, window.settings), BoxPanel(state, table)
        coordinates.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        coordinates.said.connect(window.status.say)
        coordinates.finished.connect(window.focus_view)
        self.images = ImagePanel(state, table, window.inspector)
        workspace.left.addWidget(self.images)
        for rows in (self.images.list, boxes.list):
            TabToBoxes(window, rows)
        self.classes = ClassPanel(state, table, window.inspector)
        for panel in (coordinates, boxes, self.classes):
            workspace.right.addWidget(panel)
        workspace.right.setSizes([200, 170, 300])

        def suit_view() -> None:
            """Thumbnails have no box to type into."""
            boxes.setVisible(state.view == IMAGE_VIEW)
            coordinates.setVisible(state.view in (IMAGE_VIEW, CROPS))

        state.view_changed.connect(suit_view)
        self.folding = Folding(window)
        of_class = partial(Action, menu="View", group=25, contexts=("class",))
        of_image = partial(Action, menu="Edit", group=90, contexts=("image",))
        table.add(
            of_class(
                "filter_by_class",
                "Filter by the highlighted class",
                lambda: self.classes.filter_by(state.active_class or 0),
                enabled=lambda: state.active_class is not None,
            ),
            of_class(
                "hide_class",
                "Show or hide the highlighted class",
                lambda: state.hide_classes(state.hidden_classes ^ {state.active_class or 0}),
                enabled=lambda: state.active_class is not None,
            ),
            of_class(
                "show_only_class",
                "Show only the highlighted class",
                self._show_only_active,
                enabled=lambda: state.active_class is not None,
            ),
            of_class(
                "show_all_classes",
                "Show all classes",
                lambda: state.hide_classes(()),
                enabled=lambda: bool(state.hidden_classes),
            ),
            of_image(
                "copy_image_path",
                "Copy the image's path",
                lambda: self._copy(state.data.images.paths[state.image or 0]),
                enabled=lambda: state.image is not None,
            ),
            of_image(
                "copy_label_path",
                "Copy the label file's path",
                lambda: self._copy(self._label_file() or ""),
                enabled=lambda: self._label_file() is not None,
            ),
        )

    def _show_only_active(self) -> None:
        state = self._window.state
        state.hide_classes(each for each in state.data.classes.order if each != state.active_class)

    def _label_file(self) -> str | None:
        state = self._window.state
        if state.document is None or state.image is None:
            return None
        return state.document.source.label_file(state.image)

    def _copy(self, path: str) -> None:
        QGuiApplication.clipboard().setText(path)
        self._window.status.say(f"Copied {path}")


class TabToBoxes(QObject):
    """A list that was reached by keyboard keeps its place in the tab order."""

    def __init__(self, window: MainWindow, rows: RowList) -> None:
        super().__init__(rows)
        self._window, self._clicked = window, False
        rows.clicked_at.connect(self._note_click)
        rows.installEventFilter(self)

    def _note_click(self) -> None:
        self._clicked = True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self._clicked = False
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            name = _ACTIONS.get(event.key()) if self._clicked else None
            if name is not None and (action := self._window.action_table[name]).isEnabled():
                self._window.focus_view()
                action.trigger()
                return True
        return False

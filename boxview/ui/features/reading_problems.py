"""What could not be read, listed under the centre view."""

from __future__ import annotations

import os

from PySide6.QtCore import QObject

from boxview.model.errors import counted
from boxview.model.problem import Problem
from boxview.ui.actions import Action
from boxview.ui.icons import icon
from boxview.ui.widgets.controls import Panel, icon_button
from boxview.ui.widgets.rows import Mark, Row, RowList
from boxview.ui.window import MainWindow

_HEIGHT = 132


class ReadingProblems(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._problems: list[Problem] = []
        self._by_image: dict[int, Problem] = {}
        self._panel = Panel("Problems")
        self._list = RowList("Problems", self._describe)
        self._list.picked.connect(self._go)
        self._panel.header.addWidget(icon_button("x", "Hide the problems (Ctrl+P)", self._toggle))
        self._panel.body.addWidget(self._list)
        window.workspace.bottom.addWidget(self._panel)
        window.workspace.bottom.setSizes([1000, _HEIGHT])
        window.action_table.add(
            Action(
                "problems",
                "Problems",
                self._toggle,
                "View",
                40,
                keys=("Ctrl+P",),
                tip="List what could not be read",
                enabled=lambda: bool(self._problems),
                checked=lambda: not self._panel.isHidden(),
            )
        )
        self._button = window.toolbar.add_button("end", window.action_table["problems"], "Problems")
        self._button.setIcon(icon("warning-fill", "warning"))
        window.state.image_markers.append(self._mark_image)
        window.state.document_changed.connect(self._collect)

    def _collect(self) -> None:
        # A missing image loses no label, so the rest come first.
        found = self._window.state.data.problems
        self._problems = sorted(found, key=lambda each: each.kind == "missing-image")
        self._by_image = {
            each.image_index: each for each in self._problems[::-1] if each.image_index is not None
        }
        errors = sum(each.severity == "error" for each in found)
        counts = (errors, "error"), (len(found) - errors, "warning")
        self._panel.summary.setText(" · ".join(counted(*each) for each in counts if each[0]))
        self._button.setText(counted(len(found), "problem"))
        self._list.show_rows(len(found))
        for widget in (self._panel, self._button):
            widget.setVisible(bool(found))

    def _toggle(self) -> None:
        self._panel.setVisible(self._panel.isHidden())
        self._window.action_table.refresh()

    def _mark_image(self, image: int) -> Mark | None:
        problem = self._by_image.get(image)
        return None if problem is None else Mark("warning-fill", problem.severity, problem.message)

    def _describe(self, index: int) -> Row:
        problem = self._problems[index]
        name = os.path.basename(problem.file or problem.image or "")
        return Row(
            problem.message,
            f"{name} · line {problem.line}" if problem.line else name,
            mark=Mark("warning-fill", problem.severity),
            selected=index == self._list.currentIndex().row(),
            sentence=True,
            tip=str(problem),
        )

    def _go(self, index: int) -> None:
        problem = self._problems[index]
        if problem.image_index is not None:
            self._window.state.go_to(problem.image_index, problem.rows)

"""The dialog that loads predictions: how they are read, their classes, and what did not match."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QTextEdit, QWidget

from boxview.document.document import Document
from boxview.document.layers.layer import Layer
from boxview.document.layers.options import NUMBERINGS, Candidate, Doubt, PredictionOptions
from boxview.document.layers.predictions import Predictions, preview_predictions
from boxview.files.paths import shown
from boxview.formats.predictions.registry import KINDS_READ
from boxview.model.errors import BoxviewError, counted
from boxview.ui.shell import theme
from boxview.ui.shell.controls import Grow, column, combo, fill_combo, label, row, select_key
from boxview.ui.shell.state import Mark
from boxview.ui.shell.text import capitalised, paragraphs, without_flags
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.choosing import ClassPicker
from boxview.ui.widgets.forms import (
    AUTOMATIC,
    FILE,
    FOLDER,
    NOTATION_CHOICES,
    PathField,
    WorkingDialog,
    form_layout,
    read_only,
)
from boxview.ui.widgets.rows import Row, RowList

_MOST_PROBLEMS = 200
_NO_CLASSES = "The model's classes appear here, each with the class that it stands for."


class MappingDialog(WorkingDialog):
    def __init__(
        self,
        window: MainWindow,
        document: Document,
        path: str,
        options: PredictionOptions,
        then: Callable[[str, PredictionOptions, Layer], object],
    ) -> None:
        super().__init__(window, window.tasks, "Load predictions")
        self._window, self._document, self._options, self._then = window, document, options, then
        self._found: Predictions | None = None
        self._listed: list[tuple[int, int]] = []  # each class key in use, and its count
        self._read_path = path
        window.state.document_changed.connect(self.reject)

        self._summary = label(look="strong", wrap=True)
        self.choice = combo("Reading", "The ways in which this file could be meant")
        self.choice.setPlaceholderText("Choose how to read it")
        self.choice.activated.connect(lambda at: self._change(**self._candidates[at].options))
        self._candidates: Sequence[Candidate] = ()
        self.classes = RowList("Predicted classes", self._describe, _NO_CLASSES, look="framed")
        self.classes.linked.connect(self._follow_link)
        self.classes.opened.connect(lambda line: self._follow_link(line, 0))
        self.classes.picked.connect(lambda: self.classes.viewport().update())
        self.report = read_only(QTextEdit(), "Findings", "How it was read, and what did not match")
        self._load = self.main_button("Load", self._apply, "Show them beside the labels")
        left = column(label("Classes", "heading"), self.classes)
        right = column(label("Findings", "heading"), self.report)
        sides = row(Grow(left, 4), Grow(right, 3), gap=14)
        buttons = [None, self.meter, self.cancel_button(), self._load]
        self.lay_out(
            self._make_form(path), self._summary, self.choice, Grow(sides), buttons=buttons
        )
        self.choice.hide()
        for first, second in ((self._numbering, self.classes), (self.classes, self.report)):
            self.setTabOrder(first, second)
        self.resize(900, 580)
        self._path.setFocus()
        self.work_out()

    def _make_form(self, path: str) -> QWidget:
        options, form = self._options, QWidget()

        def near() -> str:
            return os.path.dirname(self._path.text() or self._document.source.layout.root)

        source = PathField("Predictions", f"The path of {KINDS_READ}", (FOLDER, FILE), near)
        tip = "A YAML or text file that lists the model's classes in the order of their numbers"
        names = PathField("Model's class names", tip, (FILE,), near)
        self._path, self._names = source.line, names.line
        self._path.setText(path)
        self._path.setPlaceholderText("JSON, CSV, a folder of text files, other labels or a model")
        self._names.setText(options.names or "")
        self._names.setPlaceholderText("Only if the model numbers its classes in another order")
        notations = [("", AUTOMATIC), *NOTATION_CHOICES.items()]
        self._notation = combo("Notation", "How a box is written", notations)
        select_key(self._notation, options.notation)
        self._numbering = combo("Class numbers", "What the predictions' class numbers stand for")
        rows = (
            ("Predictions", source),
            ("Model's class names", names),
            ("Notation", self._notation),
            ("Class numbers", self._numbering),
        )
        form_layout(form, rows)
        self._path.textChanged.connect(lambda: self._change())
        self._names.textChanged.connect(
            lambda t: self._change(names=t.strip() or None, numbering=None)
        )
        self._notation.activated.connect(
            lambda: self._change(notation=self._notation.currentData() or None, score=None)
        )
        self._numbering.activated.connect(
            lambda: self._change(numbering=self._numbering.currentData())
        )
        return form

    # Reading

    def _change(self, **choices: Any) -> None:
        self._options = replace(self._options, **choices)
        self._load.setEnabled(False)
        self.outdate()

    def work_out(self) -> None:
        path, names = self._path.text().strip(), self._options.names
        if path != self._read_path:  # those choices were about another file
            self._read_path = path
            self._options = PredictionOptions(self._notation.currentData() or None, names=names)
            self.choice.hide()
        if not path:
            self._show_nothing("Choose a file or folder.", f"boxview reads {KINDS_READ}.", "")
        elif names and not os.path.isfile(os.path.expanduser(names)):
            self._fail(BoxviewError(f"{names} is no file. Choose a list of names, or clear it."))
        else:
            self._load.setEnabled(False)
            self._summary.setText("Reading…")
            work = partial(preview_predictions, self._document, path, self._options)
            self.job.start("Reading", work, self._show, self._fail, quiet=True)

    def _fail(self, error: BoxviewError) -> None:
        if not isinstance(error, Doubt):
            self._show_nothing("It cannot be read this way.", str(error), theme.current().error)
            return
        self._show_nothing(without_flags(error.question), "Choose a way to read it above.", "")
        self._candidates = error.candidates
        fill_combo(self.choice, [("", capitalised(str(each))) for each in error.candidates])
        self.choice.show()

    def _show_nothing(self, summary: str, text: str, colour: str) -> None:
        self._found, self._listed = None, []
        self._summary.setText(summary)
        self.classes.show_rows(0)
        self._offer_numberings([], None)
        self.report.setHtml(paragraphs([(without_flags(text), colour)]))
        self._load.setEnabled(False)

    def _show(self, found: Predictions) -> None:
        self._found, layer, colours = found, found.layer, theme.current()
        counts = np.bincount(layer.data.boxes.label, minlength=len(layer.classes.keys))
        self._listed = [(key, count) for key, count in enumerate(counts.tolist()) if count]
        self.classes.empty_text = "The file holds no boxes."
        self.classes.show_rows(len(self._listed))
        select_key(self._notation, self._options.notation)
        self._offer_numberings(layer.classes.numberings, layer.classes.numbering)
        rows = found.boxes.living()
        images = np.count_nonzero(np.bincount(found.boxes.image[rows]))
        self._summary.setText(
            f"{counted(len(rows), 'prediction' if layer.scored else 'label')} on "
            f"{images:,} of {counted(int(layer.covered.sum()), 'image')}"
        )
        lines = [(f"{layer.description}.", "")]
        lines += [(note, colours.warning) for note in found.notes()]
        for problem in layer.problems[:_MOST_PROBLEMS]:
            text = str(dataclasses.replace(problem, file=shown(problem.file or "", layer.path)))
            lines.append((text, getattr(colours, problem.severity)))
        if (more := len(layer.problems) - _MOST_PROBLEMS) > 0:
            lines.append((f"… and {more:,} more, which Problems lists once these are loaded.", ""))
        if not layer.problems:
            lines.append(("Every row was read, and every image in it was found.", ""))
        self.report.setHtml(paragraphs(lines))
        self._load.setEnabled(True)

    def _offer_numberings(self, ways: list[str], chosen: str | None) -> None:
        titles = [(way, capitalised(NUMBERINGS[way])) for way in ways]
        fill_combo(
            self._numbering, titles or [("", "Not needed: classes go by name" * bool(self._listed))]
        )
        select_key(self._numbering, chosen)
        self._numbering.setEnabled(bool(ways))

    def _apply(self) -> None:
        if self._found is not None and not self.busy:
            layer = self._found.layer
            self.finish(partial(self._then, layer.path, layer.options, layer))

    # The classes

    def _describe(self, line: int) -> Row:
        if self._found is None or line >= len(self._listed):
            return Row("")
        found, (index, count) = self._found, self._listed[line]
        key, class_id = found.layer.classes.keys[index], int(found.class_ids[index])
        name = "left out" if class_id < 0 else found.data.classes[class_id].name
        new = class_id >= 0 and found.is_new(class_id)
        kept = Mark("plus", "warning") if new else Mark("check", "good")
        return Row(
            name if str(key) == name else f"{key}  →  {name}",
            "new class" * new,
            count=f"{count:,}",
            mark=Mark("minus") if class_id < 0 else kept,
            links=("Change", "Put back" if class_id < 0 else "Leave out"),
            dim=class_id < 0,
            selected=self.classes.hasFocus() and line == self.classes.current,
            tip="Enter chooses another class for it",
        )

    def _follow_link(self, line: int, link: int) -> None:
        if self._found is None or self.busy:
            return
        index = self._listed[line][0]
        written = str(self._found.layer.classes.keys[index])

        def assign(target: int | str | None) -> None:
            pairs = {key: name for key, name in self._options.classes if key != written}
            if target is not None:
                classes = self._document.data.classes
                pairs[written] = target if isinstance(target, str) else classes[target].name
            self._change(classes=tuple(pairs.items()))

        if link == 1:
            assign(None if self._found.class_ids[index] < 0 else "")
        else:
            below = QPoint(
                40, self.classes.rowViewportPosition(line) + self.classes.rowHeight(line)
            )
            ClassPicker(self, self._window.state, self.classes.mapToGlobal(below), assign)

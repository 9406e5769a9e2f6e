"""The dialog that writes predictions, or labels as a submission."""

from __future__ import annotations

import os
from functools import partial

from PySide6.QtWidgets import QWidget

from boxview.document.document import Document
from boxview.document.layers.export import PredictionExport, plan_prediction_export
from boxview.document.layers.predictions import Predictions
from boxview.formats.predictions.registry import TARGETS, Target
from boxview.formats.registry import FORMATS
from boxview.model.arrays import Bools, unique
from boxview.model.errors import BoxviewError, Cancelled, counted, some_of
from boxview.model.progress import Progress
from boxview.ui.shell.controls import combo, label, select_key, show_text
from boxview.ui.shell.dialogs import Answer, Dialog, ask
from boxview.ui.shell.messages import TaskMeter
from boxview.ui.shell.tasks import Job, Task
from boxview.ui.shell.text import capitalised, without_flags
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.forms import FOLDER, PathField, check_box, form_layout


class PredictionExportDialog(Dialog):
    def __init__(
        self, window: MainWindow, document: Document, predictions: Predictions | None
    ) -> None:
        title = "Export predictions" if predictions else "Export the labels as a submission"
        super().__init__(window, title)
        self._window, self._document, self._predictions = window, document, predictions
        self._job = Job(window.tasks, self._watch)
        window.state.document_changed.connect(self.reject)
        keys = [key for key in TARGETS if predictions or key not in FORMATS]
        titles = [(key, capitalised(TARGETS[key].title.removeprefix("a "))) for key in keys]
        self._format = combo("Format", "What to write", titles)
        images = document.data.images
        splits = [(str(images.split_names.index(n)), n or "No split") for n in images.splits()]
        self._split = combo(
            "Images", "The split to write", [("", "All"), *splits * (len(splits) > 1)]
        )
        covered = unique(images.split[predictions.layer.covered if predictions else images.alive])
        if len(covered) == 1:
            select_key(self._split, str(covered[0]))
        place = PathField("Destination", "The file or folder to write", (FOLDER,), self._folder)
        place.take = self._suggest
        self._path, form = place.line, QWidget()
        form_layout(
            form, (("Format", self._format), ("Images", self._split), ("Destination", place))
        )
        text = f"Only scores of {predictions.threshold if predictions else 0:g} or more"
        self._sure = check_box(text, f"{text}; AP wants all", "Only above the threshold")
        tip = "Write only the boxes that the filter matches"
        self._filtered = check_box("Only what the filter matches", tip, "Only filtered")
        self._summary, self._meter = label(wrap=True), TaskMeter()
        self._export = self.main_button("Export", self._write, "Write it")
        buttons = [None, self._meter, self.cancel_button(), self._export]
        self.lay_out(form, self._sure, self._filtered, self._summary, None, buttons=buttons)
        self._sure.setVisible(bool(predictions and predictions.layer.scored))
        self._filtered.setVisible(window.inspector.matches is not None)
        self.setMinimumWidth(600)
        self._format.activated.connect(lambda: self._suggest(self._folder()))
        self._split.activated.connect(self._count)
        for box in (self._sure, self._filtered):
            box.toggled.connect(self._count)
        self._suggest(os.path.dirname(document.source.layout.root))
        self._path.setFocus()

    def done(self, result: int) -> None:
        self._job.stop()
        super().done(result)

    @property
    def _target(self) -> Target:
        return TARGETS[self._format.currentData()]

    def _suggest(self, folder: str) -> None:
        self._path.setText(os.path.join(folder, self._target.file_name or "predictions"))
        self._count()

    def _folder(self) -> str:
        return os.path.dirname(self._path.text())

    def _chosen(self) -> tuple[Bools, Bools]:
        """Return the images and rows to write."""
        predictions, matches = self._predictions, self._window.inspector.matches
        data = predictions.data if predictions else self._document.data
        images, rows = data.images.alive.copy(), data.boxes.alive.copy()
        if split := self._split.currentData():
            images &= data.images.split == int(split)
        if predictions and self._sure.isChecked():
            rows &= predictions.shown()
        if matches is not None and self._filtered.isChecked():
            images &= matches.images if matches.searched is None else matches.searched
            rows &= matches.boxes if matches.predictions is None else matches.predictions
        return images, rows & images[data.boxes.image]

    def _count(self) -> None:
        images, rows = (int(mask.sum()) for mask in self._chosen())
        noun = "prediction" if self._predictions else "label"
        show_text(self._summary, f"{counted(rows, noun)} in {counted(images, 'image')}.", "muted")

    def _write(self, force: bool = False) -> None:
        (images, rows), destination = self._chosen(), self._path.text().strip()
        if not destination:
            show_text(self._summary, "Say where to write it.", "error")
            return
        plan = partial(plan_prediction_export, self._document, self._predictions, self._target)

        def work(progress: Progress) -> tuple[PredictionExport, str, list[str]]:
            export = plan(progress, images=images, rows=rows)
            taken = [] if force else export.collisions(destination)
            return export, "" if taken else export.write(destination, force=force), taken

        self._job.start("Writing", work, self._finish, self._fail, quiet=True)

    def _watch(self, task: Task | None) -> None:
        self._meter.watch(task)
        self._export.setEnabled(task is None)

    def _finish(self, outcome: tuple[PredictionExport, str, list[str]]) -> None:
        export, written, taken = outcome
        if taken:
            answer = Answer("Overwrite", partial(self._write, True), "danger")
            ask(self, "Overwrite?", f"The folder already holds {some_of(taken)}.", answer)
            return
        text = " ".join([f"Wrote {export.summary()} to {written}.", *export.warnings])
        self._window.notices.post("exported", text, "warning" if export.warnings else "info")
        self.accept()

    def _fail(self, error: BoxviewError) -> None:
        text = without_flags(str(error))
        show_text(
            self._summary, "Nothing was written." if isinstance(error, Cancelled) else text, "error"
        )

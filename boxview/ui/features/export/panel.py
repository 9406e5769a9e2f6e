"""The Export panel: choices on the left, their consequences on the right."""

from __future__ import annotations

import html
import os
from functools import partial

from msgspec import Struct
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTextEdit, QWidget

from boxview.analysis.checks.pixels import Pictures
from boxview.document.document import Document
from boxview.document.export.destination import Destination
from boxview.document.export.plan import ExportPlan, plan_export
from boxview.files.paths import free_path
from boxview.formats.export.job import Loss
from boxview.formats.options import Options
from boxview.model.errors import BoxviewError, Cancelled
from boxview.model.progress import Progress
from boxview.ui.features.export.form import ExportForm
from boxview.ui.shell import theme
from boxview.ui.shell.controls import ElidedLabel, Grow, column, label, row, show_text
from boxview.ui.shell.dialogs import Answer, ask
from boxview.ui.shell.settings import LastExport
from boxview.ui.shell.state import State
from boxview.ui.shell.tasks import Job, Tasks
from boxview.ui.shell.text import capitalised, shortened, without_flags
from boxview.ui.widgets.forms import (
    FOLDER,
    Cells,
    ClassCounts,
    PathField,
    WorkingDialog,
    file_text,
    read_only,
    side_column,
)

_LONGEST_PREVIEW = 20_000


class ExportDialog(WorkingDialog):
    exported = Signal(object, str, object)  # a LastExport, a summary, and the Options to open it

    def __init__(
        self,
        parent: QWidget,
        state: State,
        document: Document,
        tasks: Tasks,
        last: LastExport | None,
        folder_stem: str,
    ) -> None:
        """For a format other than the last, offer folder_stem followed by the format's name."""
        super().__init__(parent, tasks, "Export")
        self._storage, self._stem, self._last = document.storage, folder_stem, last
        self._data, self._image = document.data.snapshot(), state.image
        self._masks = state.image_mask, state.box_mask
        self._opened, self._pictures = document.request.path, Pictures(self._data.images)
        self._forecast: Forecast | None = None
        self._writing = Job(tasks, self._show_readiness)

        filtered = any(mask is not None for mask in self._masks)
        boxes, (images, rows) = self._data.boxes, self._masks
        dropped = boxes.alive & (False if rows is None else ~rows)
        dropped &= True if images is None else images[boxes.image]
        self.form = ExportForm(self._data, filtered, bool(dropped.any()), last, document.format)
        choices = side_column(
            self.form, None, width=min(460, self.screen().size().width() * 2 // 5)
        )
        self.report = ExportReport()
        self._place = PathField("Destination", "The folder to write into", (FOLDER,), self._near)
        self.destination = self._place.line
        self._suggested = ""
        self.failure = label(look="error", wrap=True)
        self.export_button = self.main_button("Export", self._check, "Write the dataset")
        unsaved = label("Unsaved edits are included." * document.modified, "muted")
        self.lay_out(
            Grow(row(choices, Grow(self.report), gap=24)),
            row(label("Destination"), self._place, gap=12),
            self.failure,
            buttons=[unsaved, None, self.meter, self.cancel_button(), self.export_button],
        )
        self.resize(1120, 620)
        self.form.changed.connect(self.outdate)
        self.destination.textChanged.connect(self._show_readiness)
        self.outdate()

    def done(self, result: int) -> None:
        """While it writes, closing only cancels, so that the outcome is never lost from sight."""
        if self._writing.task is not None:
            self._writing.task.cancel()
        else:
            super().done(result)

    def outdate(self) -> None:
        super().outdate()
        self._forecast = None
        self.report.setEnabled(False)
        if self.destination.text() == self._suggested:
            name, last = self.form.format.currentData(), self._last
            self._suggested = free_path(f"{self._stem}-{name}")
            if last is not None and last.format == name:
                self._suggested = last.destination
            self.destination.setText(self._suggested)
        self._show_readiness()

    def _show_readiness(self, _changed: object = None) -> None:
        idle = self._writing.task is None
        ready = self._forecast is not None and bool(self.destination.text().strip())
        self.export_button.setEnabled(idle and ready)
        self.failure.hide()
        for widget in (self.form, self._place):
            widget.setEnabled(idle)
        self.meter.watch(self._writing.task or self.job.task)

    def work_out(self) -> None:
        try:
            options = self.form.options()
        except BoxviewError as error:
            self._show_refusal(error)
            return
        images, rows = self._masks if self.form.only_matching.isChecked() else (None, None)
        plan = partial(
            plan_export,
            self._data,
            self._storage,
            self._opened,
            options,
            images=images,
            rows=rows,
            pictures=self._pictures,
            keep_test=self.form.resplit.currentData() == "but-test",
        )
        image = self._image

        def work(progress: Progress) -> Forecast:
            return Forecast.of(plan(progress), image)

        self.job.start(
            "Planning the export", work, self._show_forecast, self._show_refusal, quiet=True
        )

    def _show_forecast(self, forecast: Forecast) -> None:
        self._forecast = forecast
        self.report.setEnabled(True)
        self.report.show_forecast(forecast)
        self._show_readiness()

    def _show_refusal(self, error: BoxviewError) -> None:
        self.report.setEnabled(True)
        if isinstance(error, Cancelled):
            self.report.show_message("Stopped. Change a choice to go on.")
        else:
            self.report.show_message(without_flags(str(error)), "error")
        self._show_readiness()

    def _near(self) -> str:
        return os.path.dirname(self.destination.text())

    def _check(self) -> None:
        if self._forecast is None:
            return
        plan = self._forecast.plan

        def confirm(destination: Destination) -> None:
            write = partial(self._write, plan, destination)
            if destination.replaced:
                text = (
                    f"{destination.folder} holds an earlier export. All of it is deleted, "
                    "with any changes made to its labels since."
                )
                ask(self, "Replace the earlier export?", text, Answer("Replace", write, "danger"))
            else:
                write()

        work = partial(plan.destination, self.destination.text().strip())
        self._writing.start("Checking", work, confirm, self._fail, quiet=True)

    def _write(self, plan: ExportPlan, destination: Destination) -> None:
        def succeed(_: None) -> None:
            self.accept()
            written = Options(notation=plan.job.options.notation)
            done = self.form.choices(destination.folder)
            self.exported.emit(done, self.report.summary.text(), written)

        work = partial(plan.write, destination)
        self._writing.start("Exporting", work, succeed, self._fail, quiet=True)

    def _fail(self, error: BoxviewError) -> None:
        cancelled = isinstance(error, Cancelled)
        self.failure.setText("Cancelled; nothing was written." if cancelled else str(error))
        self.failure.show()


class Forecast(Struct, frozen=True):
    """A plan and what is slow to derive from it. Make it off the window's thread."""

    plan: ExportPlan
    summary: str
    image_name: str
    text: str
    splits: list[str]
    counts: list[list[int]]  # of boxes, by class and split

    @classmethod
    def of(cls, plan: ExportPlan, image: int | None) -> Forecast:
        """Preview the image, or the first exported one if that is left out."""
        if image is None or image not in plan.job.images:
            image = int(plan.job.images[0])
        text = plan.preview(image) or ""
        if len(text) > _LONGEST_PREVIEW:
            text = f"{text[:_LONGEST_PREVIEW]}\n…"
        name, splits = plan.job.data.images.name(image), list(plan.images_per_split)
        return cls(plan, shortened(plan.summary(), 160), name, text, splits, plan.boxes_per_split())


class ExportReport(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.summary = label(look="strong", wrap=True)
        self._loss_heading = label(look="heading")
        self.losses = read_only(
            QTextEdit(), "Losses", "What the format cannot carry, and what is done about it"
        )
        self._preview_heading = ElidedLabel("heading")
        self.preview = file_text("Preview", "The text that will be written for this image")
        self.classes = ClassCounts("Each class's id, the same in all splits, and its boxes in each")
        text = column(self._preview_heading, self.preview)
        counts = column(label("Boxes per class", "heading"), self.classes)
        losses = column(self._loss_heading, self.losses)
        lower = row(Grow(text, 4), Grow(counts, 3), gap=12)
        self.setLayout(column(self.summary, Grow(losses, 2), Grow(lower, 3), gap=12))
        self.show_message("Working out what will be written…")

    def show_message(self, text: str, look: str = "muted") -> None:
        self._show(text, look, None)
        self._show_losses([], "")

    def show_forecast(self, forecast: Forecast) -> None:
        self._show(forecast.summary, "strong", forecast)
        self._show_losses(forecast.plan.losses, "Nothing: all is carried over.")

    def _show(self, summary: str, look: str, forecast: Forecast | None) -> None:
        show_text(self.summary, summary, look)
        self._preview_heading.setText(
            f"Preview of {forecast.image_name}" if forecast else "Preview"
        )
        self.preview.setPlainText(forecast.text if forecast else "")
        self.preview.setPlaceholderText("This image has no rows to write." if forecast else "")
        rows: list[Cells] = []
        if forecast is not None:
            pairs = zip(forecast.plan.output.class_ids, forecast.counts, strict=True)
            rows = [[name, "" if i is None else str(i), *counts] for (name, i), counts in pairs]
        self.classes.fill(["Class", "Id", *(forecast.splits if forecast else ())], rows)

    def _show_losses(self, losses: list[Loss], otherwise: str) -> None:
        show_text(
            self._loss_heading,
            "Lost or changed" + f" ({len(losses)})" * bool(losses),
            "warning" if losses else "heading",
        )
        self.losses.setHtml("".join(map(_loss_html, losses)) or otherwise)


def _loss_html(loss: Loss) -> str:
    title = html.escape(f"{capitalised(loss.what)} ({loss.count:,})")
    example = "".join(f" · as in {shortened(name, 30)}" for name in loss.examples[:1])
    if loss.itemized:
        example = f" · in {', '.join(loss.examples)}"
    return (
        f"<p style='margin:0 0 5px 0'><b>{title}:</b> {html.escape(without_flags(loss.action))}"
        f"<span style='color:{theme.current().muted}'>{html.escape(example)}</span></p>"
    )

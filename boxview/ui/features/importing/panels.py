"""The Import panel: choices of how to read labels, beside a preview of what they give."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from PySide6.QtWidgets import QLineEdit, QTextEdit, QWidget

from boxview.document.document import Request
from boxview.document.trial import Trial, telling_images, try_reading
from boxview.files.paths import absolute
from boxview.formats.discovery.layout import UnknownColumns
from boxview.formats.options import AmbiguousDataset, Choice, Options
from boxview.model.arrays import Ints
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, Cancelled, some_of
from boxview.model.progress import Progress
from boxview.ui.features.importing.form import ImportForm
from boxview.ui.features.importing.preview import (
    SHOWN,
    ImportPreview,
    Outline,
    Sample,
    make_samples,
    outlines_of,
)
from boxview.ui.shell import theme
from boxview.ui.shell.controls import (
    ElidedLabel,
    Grow,
    button,
    column,
    label,
    row,
    show_text,
)
from boxview.ui.shell.dialogs import MARGINS
from boxview.ui.shell.tasks import Job, Tasks
from boxview.ui.shell.text import paragraphs, shortened, without_flags
from boxview.ui.widgets.forms import WorkingDialog, read_only, side_column
from boxview.ui.widgets.rows import Row, RowList

_MOST_CHOICES_SHOWN = 12
_MOST_NAMES = 10


class Finding(Struct, frozen=True):
    """What one set of choices gives. Make it off the window's thread."""

    trial: Trial
    summary: str
    warnings: list[str]
    reasons: list[str]
    data: Dataset  # whose images are shown
    images: Ints  # in the order to show them
    outlines: Callable[[int], list[Outline]]
    apply: Callable[[], object] | None  # what the main button does; None if there is nothing to do
    classes: tuple[dict[str, int], dict[str, str | None]] | None = None  # to merge: boxes, our name

    def samples(self, page: int) -> list[Sample]:
        start = page % max(-(-len(self.images) // SHOWN), 1) * SHOWN
        return make_samples(self.data, self.images[start : start + SHOWN].tolist(), self.outlines)


class ImportPanel(WorkingDialog):
    """Subclasses say what is read, and what is done with it."""

    def __init__(self, parent: QWidget, tasks: Tasks, title: str, verb: str, tip: str) -> None:
        super().__init__(parent, tasks, title)
        self._finding: Finding | None = None
        self._choices: list[Choice] = []
        self._page = 0

        self.header = row(label(title, "title"), gap=14)
        self._question = label("There is more than one set of labels. Which one?", "strong")
        self.choices = RowList("Sets of labels", self._describe_choice, look="framed")
        self.choices.picked.connect(self._choose)
        self.choices.opened.connect(self._apply)
        self.form = ImportForm(self._folder)
        self.report = read_only(QTextEdit(), "Findings", "What was found, and why it is read so")
        self.report.setMinimumHeight(80)
        self.summary = label(look="strong", wrap=True)
        self.class_names = label(wrap=True)
        self.preview = ImportPreview()
        self._more = button("Other images", self._turn_page, "Preview other images", "link")
        likely = "Read the rows in the notation that fits them best"
        self._likely = button("Use the likely notation", self._take_likely, likely, "link")
        self._likely.hide()
        self._main = self.main_button(verb, self._apply, tip)
        self.footer = row(None, self.meter, self.cancel_button(), self._main)
        left = side_column(self._question, self.choices, self.form, Grow(self.report), width=420)
        above = row(Grow(self.summary), self._likely, self._more)
        self.right = column(above, self.class_names, Grow(self.preview))
        middle = row(left, Grow(self.right), gap=20)
        self.setLayout(column(self.header, Grow(middle), self.footer, margins=MARGINS, gap=12))
        self.resize(1080, 700)
        self._offer_choices([])
        self.form.changed.connect(self.outdate)

    def source_path(self) -> str:
        """Return what is to be read; "" if that is not chosen yet."""
        raise NotImplementedError

    def examiner(self, path: str, options: Options) -> Callable[[Progress], Finding]:
        """Return the work to do off the window's thread; it must touch no widget."""
        raise NotImplementedError

    def outdate(self) -> None:
        super().outdate()
        self._finding = None
        for widget in (self._main, self._more, self.preview):
            widget.setEnabled(False)
        self.choices.show_rows(len(self._choices))

    def start_over(self) -> None:
        """Forget what was found, since something else is to be read."""
        self._offer_choices([])
        self.form.set_options(Options())
        self.outdate()

    def _folder(self) -> str:
        path = self.source_path()
        return path if os.path.isdir(path) else os.path.dirname(path)

    def work_out(self) -> None:
        if not (path := self.source_path()):
            self._show_nothing("", "Choose the file or folder that holds the labels.")
            return
        try:
            self._start(self.examiner(path, self.form.options()))
        except BoxviewError as error:
            self._fail(error)

    def _turn_page(self) -> None:
        if (finding := self._finding) is not None:
            self._page += 1
            self._start(lambda _: finding)

    def _start(self, examine: Callable[[Progress], Finding]) -> None:
        def work(page: int, progress: Progress) -> tuple[Finding, list[Sample]]:
            finding = examine(progress)
            progress.report("Making the preview")
            return finding, finding.samples(page)

        look = partial(work, self._page)
        self.job.start("Reading", look, self._show, self._fail, quiet=True)

    def _show(self, found: tuple[Finding, list[Sample]]) -> None:
        self._finding, samples = finding, _ = found
        self.form.show_found(finding.trial)
        show_text(self.summary, finding.summary, "strong")
        self.class_names.setText(_class_names(finding.trial.document.data))
        self._report(finding.warnings, finding.reasons, theme.current().warning)
        self.preview.setEnabled(True)
        self.preview.show_samples(samples, "There is no image to show.")
        self._more.setEnabled(len(finding.images) > SHOWN)
        self._likely.setVisible(finding.trial.document.source.reading.likely_notation is not None)
        self._main.setEnabled(finding.apply is not None)

    def _fail(self, error: BoxviewError) -> None:
        if isinstance(error, AmbiguousDataset):
            known = [choice.options for choice in self._choices]
            if not all(choice.options in known for choice in error.choices):
                self._offer_choices(error.choices)
            first = next(
                i for i, c in enumerate(self._choices) if c.options == error.choices[0].options
            )
            self.choices.set_current(first)
            self._choose(first)
            if self.busy:
                return
        if isinstance(error, UnknownColumns):
            self.form.offer_columns(error.table)
            if self.busy:
                return
        if isinstance(error, Cancelled):
            self._show_nothing("Cancelled", "Change a choice to read again.")
        else:
            self._show_nothing("Nothing can be read this way", "Change the choices on the left.")
            self._report([str(error)], [], theme.current().error)

    def _show_nothing(self, summary: str, advice: str) -> None:
        self.form.show_found(None)
        show_text(self.summary, summary, "error")
        self.report.clear()
        self.class_names.clear()
        self._likely.hide()
        self.preview.show_samples([], advice)

    def _report(self, warnings: list[str], reasons: list[str], colour: str) -> None:
        styled = [(text, colour) for text in warnings] + [(r, "") for r in reasons]
        inside = os.path.join(self._folder(), "")
        self.report.setHtml(
            paragraphs(
                (without_flags(text).replace(f" {inside}", " "), shade) for text, shade in styled
            )
        )

    def _offer_choices(self, choices: list[Choice]) -> None:
        self._choices = choices
        self.choices.show_rows(len(choices))
        self.choices.fit_rows(min(len(choices), _MOST_CHOICES_SHOWN))
        for widget in (self._question, self.choices):
            widget.setVisible(bool(choices))
        if choices and not isinstance(self.focusWidget(), QLineEdit):
            self.choices.setFocus()

    def _describe_choice(self, index: int) -> Row:
        choice = self._choices[index]
        chosen = self.form.holds_labels(choice.options)
        return Row(choice.title, selected=chosen, tip=" ".join(choice.reasons))

    def _choose(self, index: int) -> None:
        self.form.choose_labels(self._choices[index].options)

    def _take_likely(self) -> None:
        if self._finding is not None:
            self.form.select(
                "notation", self._finding.trial.document.source.reading.likely_notation
            )

    def _apply(self) -> None:
        if self._finding is not None and self._finding.apply is not None:
            self.finish(self._finding.apply)


class OpenPanel(ImportPanel):
    def __init__(
        self, parent: QWidget, tasks: Tasks, request: Request, open_as: Callable[[Request], object]
    ) -> None:
        super().__init__(parent, tasks, "Import", "Open", "Open it so, and remember the choices")
        self._path, self._open_as = absolute(request.path), open_as
        self.header.addWidget(ElidedLabel("muted", self._path), 1)
        reset = button("Reset", self.start_over, "Let boxview find everything out again")
        self.footer.insertWidget(0, reset)
        self.form.set_options(request.options)
        self.outdate()
        self._survey = Job(tasks)
        self.finished.connect(self._survey.stop)
        if request.options.format or request.options.labels:  # that choice may have been wrong
            look = partial(_sets_of_labels, self._path)
            self._survey.start("Looking for labels", look, self._offer_others, quiet=True)

    def _offer_others(self, choices: list[Choice]) -> None:
        if choices:
            self._offer_choices(choices)
            held = (i for i, each in enumerate(choices) if self.form.holds_labels(each.options))
            self.choices.set_current(next(held, None))

    def source_path(self) -> str:
        return self._path

    def examiner(self, path: str, options: Options) -> Callable[[Progress], Finding]:
        apply = partial(self._open_as, Request(path, options))

        def examine(progress: Progress) -> Finding:
            trial = try_reading(path, options, progress)
            data = trial.document.data
            return Finding(
                trial,
                f"{trial.document.source.reading.description}: {trial.summary}",
                trial.warnings,
                trial.reasons,
                data,
                telling_images(data, data.boxes_per_image()),
                lambda image: outlines_of(data, data.boxes.rows_of(image).tolist()),
                apply,
            )

        return examine


def _sets_of_labels(path: str, progress: Progress) -> list[Choice]:
    """Return what a folder offers when nothing is chosen, if that is more than one set."""
    try:
        try_reading(path, Options(), progress)
    except BoxviewError as error:
        return error.choices if isinstance(error, AmbiguousDataset) else []
    return []


def _class_names(data: Dataset) -> str:
    """Those that a wrong encoding would garble come first."""
    names = [shortened(name, 30) for name in sorted(data.classes.names, key=str.isascii)]
    return f"Classes: {some_of(names, _MOST_NAMES) or 'none'}"

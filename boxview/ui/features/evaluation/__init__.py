"""The Evaluation view: scored in the background, and only while it is shown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from boxview.analysis.metrics import METRICS, Scores
from boxview.model.errors import BoxviewError, Cancelled, counted
from boxview.model.progress import Progress
from boxview.ui.features.grids import CROPS
from boxview.ui.features.predictions import PredictionsFeature
from boxview.ui.shell.controls import ElidedLabel, button, column, combo, fill_combo, holding
from boxview.ui.shell.tasks import Job, delayed
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.views import EmptyView, OnDemand, view_bar

if TYPE_CHECKING:
    from boxview.document.layers.predictions import Evaluation
    from boxview.ui.features.evaluation.page import EvaluationPage

EVALUATION = "Evaluation"

_HINT = "Click a class for its curves, or a cell of the matrix for its crops"
_COMPARED = {
    "box": "Boxes",
    "oriented": "Oriented boxes",
    "mask": "Masks",
    "keypoints": "Keypoints",
}
_IOUS = (0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9)
_NO_PREDICTIONS = (
    "Load a model's predictions to score them against these labels, and to find labels that "
    "look wrong."
)
_NO_LABELS = "The images with predictions have no labels, so there is nothing to score against."


class EvaluationView(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._shown = window.feature(PredictionsFeature).shown
        self.page: EvaluationPage | None = None
        self._job = Job(window.tasks)
        self._scores: Scores | None = None  # while only the threshold has changed
        self._searched = b""  # the images that the scores are of
        self._offered: list[str] = []  # what can be compared
        self._stale = True
        self._soon = delayed(self, self._score)
        tip = "Scores, curves and confusions of a model's predictions"
        self._view = OnDemand(self._build)
        window.add_view(EVALUATION, self._view, tip, _HINT)
        for signal in (self._shown.loaded, window.state.edited):
            signal.connect(self._start_over)
        for signal in (self._shown.changed, window.state.filter_changed):
            signal.connect(self._outdate)
        window.state.view_changed.connect(self._soon.start)
        window.state.blocked_changed.connect(self._soon.start)

    def _build(self) -> QWidget:
        self.summary = ElidedLabel()
        self._metric = combo("Metric", "How average precision is defined", METRICS.items())
        self._metric.setMinimumContentsLength(17)
        self._metric.activated.connect(self._start_over)
        tip = "The overlap at which a prediction is true. COCO's figures keep their own."
        self._iou = combo("Overlap", tip, [(str(iou), f"IoU {iou:.2f}") for iou in _IOUS])
        self._iou.setMinimumContentsLength(6)
        self._iou.activated.connect(self._change_iou)
        tip = "What the scores compare. The curves and the matrix go by boxes, upright or oriented."
        self._compared = combo("Compared", tip)
        self._compared.setMinimumContentsLength(12)
        self._compared.activated.connect(self._start_over)
        self._bar = view_bar(self.summary, self._compared, self._metric, self._iou)
        load = self._window.action_table["load_predictions"]
        self._load = button(
            "Load predictions…", load.trigger, "Load predictions (Ctrl+L)", "primary"
        )
        self._empty = EmptyView("", self._load)
        self._layout = column(self._bar, self._empty, gap=0)
        view = holding(self._layout)
        self._advise("")
        return view

    def _change_iou(self) -> None:
        if (predictions := self._shown.predictions) is not None:
            self._shown.set_threshold(predictions.threshold, float(self._iou.currentData()))
            self._start_over()

    def _start_over(self) -> None:
        self._job.stop()
        self._scores = None
        if self.page is not None and self._shown.predictions is None:
            self._advise("")
        self._outdate()

    def _outdate(self) -> None:
        self._stale = True
        if self._state.view == EVALUATION:
            self._soon.start()

    def _advise(self, text: str) -> None:
        """Show some words in the place of the page."""
        loaded = self._shown.predictions is not None
        self._empty.advice.setText(text if loaded else _NO_PREDICTIONS)
        self._load.setVisible(not loaded)
        self._empty.show()
        self._bar.setVisible(loaded)
        if self.page is not None:
            self.page.hide()

    def _score(self) -> None:
        state, predictions = self._state, self._shown.predictions
        if not self._stale or self._job.task or state.view != EVALUATION or not self._view.layout():
            return
        if state.editing:
            return
        if predictions is None or not predictions.judged.any():
            self._advise(_NO_LABELS)
            self._bar.hide()
            return
        if state.blocked:  # a save may be using the files
            return
        matches = self._window.inspector.matches
        images = None if matches is None else matches.searched
        searched = (
            b"" if images is None or images[state.data.images.alive].all() else images.tobytes()
        )
        known = self._scores if searched == self._searched else None
        self._stale, self._searched = False, searched
        self._iou.setCurrentIndex(self._iou.findData(str(predictions.iou)))
        if (offered := predictions.iou_types()) != self._offered:
            self._offered = offered
            fill_combo(self._compared, [(each, _COMPARED[each]) for each in offered])
            self._compared.setCurrentIndex(0)
        compared = self._compared.currentData()
        self._compared.setVisible(len(offered) > 1)
        self._metric.setEnabled(compared != "keypoints")  # only COCO defines their scores
        if compared == "keypoints":
            self._metric.setCurrentIndex(self._metric.findData("coco"))
        evaluate = predictions.evaluator(images, self._metric.currentData(), known, compared)

        def work(progress: Progress) -> Evaluation:
            self._window.tasks.import_charts("boxview.ui.features.evaluation.page")
            return evaluate(progress)

        if known is None:
            self.summary.setText("Scoring…")
            if self.page is None or self.page.isHidden():
                self._advise("Scoring…")
        self._job.start("Scoring", work, self._show, self._fail, quiet=known is not None)

    def _fail(self, error: BoxviewError) -> None:
        self._scores = None
        self.summary.clear()
        stopped = "Scoring was cancelled. Choose a metric to start it again."
        self._advise(stopped if isinstance(error, Cancelled) else str(error))

    def _show(self, evaluation: Evaluation) -> None:
        self._scores = evaluation.scores
        if self.page is None:
            from boxview.ui.features.evaluation.page import EvaluationPage

            self.page = EvaluationPage(self._shown.colour_of)
            self.page.threshold_chosen.connect(self._shown.set_threshold)
            self.page.matrix.chosen.connect(self._open_cell)
            self._layout.addWidget(self.page, 1)
            self._view.setFocusProxy(self.page)
        self._empty.hide()
        self.page.show_evaluation(evaluation)
        self.page.show()
        labels = counted(sum(evaluation.scores.labels.values()), "label")
        images = counted(evaluation.images, "image")
        self.summary.setText(f"{labels} in {images}" + " · filtered" * bool(self._searched))
        self._score()

    def _open_cell(self, labelled: int, predicted: int) -> None:
        from boxview.document.layers.comparison import cell_query

        inspector, predictions = self._window.inspector, self._shown.predictions
        if predictions is not None and self._scores is not None:  # or the classes may be gone
            self._shown.hide(False)
            classes = predictions.data.classes
            inspector.set_query(cell_query(inspector.query, classes, labelled, predicted))
            self._state.show_view(CROPS)

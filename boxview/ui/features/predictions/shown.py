"""The predictions that the window shows: loading them, and the one that the keys act on."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor

from boxview.analysis.matching import Verdict
from boxview.assist.names import is_model
from boxview.document.layers.accept import Proposal, propose
from boxview.document.layers.options import Doubt, PredictionOptions
from boxview.model import geometry
from boxview.model.arrays import NO_ROWS, Bools, Ints
from boxview.model.errors import BoxviewError, counted
from boxview.model.progress import Progress
from boxview.ui.features.image_view import ImageView
from boxview.ui.features.predictions.running import ModelRunner
from boxview.ui.shell.window import ExclusiveWork, MainWindow

if TYPE_CHECKING:
    from boxview.document.layers.comparison import Comparison
    from boxview.document.layers.layer import Layer
    from boxview.document.layers.predictions import Predictions
    from boxview.formats.predictions.listing import Listing

_LEAST_OVERLAP = 0.1  # of a selected label with the prediction that is chosen along with it
_NOTICE = "predictions"


class ShownPredictions(QObject):
    """Read the attributes freely, but change them through the methods."""

    loaded = Signal()  # other predictions, or none
    changed = Signal()  # that, the threshold, or whether they are hidden
    chosen_changed = Signal()

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._state, self._inspector = window.state, window.inspector
        self._image_view = window.feature(ImageView)
        self.comparison: Comparison | None = None
        self.hidden = False
        self.chosen: int | None = None  # shown even below the threshold
        self._wish: Proposal | None = None  # what a suspected error says to do with it
        self._choosing = False
        self._state.document_changed.connect(self._forget)
        self._state.image_changed.connect(self._follow_selection)
        self._state.selection_changed.connect(self._follow_selection)
        self._state.edited.connect(self._follow_edit)

    @property
    def predictions(self) -> Predictions | None:
        """None during a bulk edit too, whose thread is matching them again."""
        return self.comparison.predictions if self.comparison and not self._state.editing else None

    @property
    def singled_out(self) -> bool:
        """Whether the chosen prediction is the witness of a suspected error."""
        return self._wish is not None

    def install(self, comparison: Comparison | None) -> None:
        if self._state.inspection is not None:
            self._state.inspection.compare(comparison)
        self.comparison, self.chosen, self.hidden = comparison, None, False
        self._inspector.refilter()
        self._inspector.problems_changed.emit()
        self._announce()

    def set_threshold(self, threshold: float, iou: float | None = None) -> None:
        if (predictions := self.predictions) is not None:
            predictions.threshold = min(max(threshold, 0), 1)
            predictions.iou = iou or predictions.iou
            self._inspector.refilter()
            self.changed.emit()

    def hide(self, hidden: bool) -> None:
        self.hidden = hidden
        if hidden:
            self.choose(None)
        self.changed.emit()

    def passing(self, rows: Ints | slice = slice(None)) -> Bools:
        """Tell which predictions pass the threshold, the filter and the hiding of classes."""
        if (predictions := self.predictions) is None:
            return np.zeros(0, dtype=bool)
        passing, matches = predictions.shown(rows), self._inspector.matches
        if matches is not None and matches.predictions is not None:
            passing = matches.predictions[rows].copy()  # the filter has heeded the threshold
        if hidden := list(self._state.hidden_classes):
            passing &= ~np.isin(predictions.boxes.label[rows], hidden)
        return passing

    def here(self) -> Ints:
        """Return the predictions to be seen on the current image, the surest first."""
        predictions, state = self.predictions, self._state
        if predictions is None or state.image is None or self.hidden or state.boxes_hidden:
            return NO_ROWS
        rows = predictions.boxes.rows_of(state.image)
        rows = rows[self.passing(rows) | (rows == self.chosen)]
        ranked: Ints = rows[np.argsort(-predictions.boxes.score[rows], kind="stable")]
        return ranked

    def choose(self, prediction: int | None, wish: Proposal | None = None) -> None:
        """Point the keys at a prediction, and select the label that accepting it would change."""
        self.chosen, self._wish = prediction, wish
        if prediction is not None and self.predictions is not None:
            if self.hidden:
                self.hide(False)
            proposal, self._choosing = self.proposal(), True
            row = proposal.row if proposal else self.predictions.matching.label_of[prediction]
            hidden = row < 0 or self._state.data.boxes.label[row] in self._state.hidden_classes
            self._state.go_to(int(self.predictions.boxes.image[prediction]), [] if hidden else row)
            self._choosing = False
        self.chosen_changed.emit()

    def reveal(self, prediction: int, wish: Proposal | None = None) -> None:
        """Choose a prediction from another view or image, zooming in if it is hard to see."""
        if (predictions := self.predictions) is not None:
            rows = [wish.row] if wish is not None and wish.row >= 0 else []
            boxes = predictions.boxes
            self._image_view.reveal(int(boxes.image[prediction]), rows, boxes.edges[prediction])
            self.choose(prediction, wish)

    def proposal(self) -> Proposal | None:
        if self.predictions is None or self.chosen is None:
            return None
        return self._wish or propose(self.predictions, self.chosen)

    def colour_of(self, class_id: int) -> QColor:
        classes = self.comparison.predictions.data.classes if self.comparison else None
        return self._state.colour_of(class_id, classes)

    def verdict(self, prediction: int) -> Verdict:
        assert self.comparison is not None
        return Verdict(int(self.comparison.predictions.matching.verdicts[prediction]))

    def _forget(self) -> None:
        if self.comparison is not None:
            self.comparison = self.chosen = None
            self._announce()

    def _announce(self) -> None:
        for signal in (self.loaded, self.changed, self.chosen_changed):
            signal.emit()

    def _follow_edit(self) -> None:
        if self.chosen is not None:
            self._wish = None
            self.chosen_changed.emit()

    def _follow_selection(self) -> None:
        """Selecting one label chooses the prediction on it."""
        predictions, state = self.predictions, self._state
        if self._choosing:
            return
        before, self.chosen, self._wish = self.chosen, None, None
        rows, own = state.selected_here(), self.here()
        if predictions is not None and len(rows) == len(state.selection) == 1 and len(own):
            overlap = geometry.iou(predictions.boxes.edges[own], state.data.boxes.edges[rows])
            found = predictions.matching.label_of[own] == rows[0]
            best = int(own[(overlap + found).argmax()])
            proposal = propose(predictions, best) if overlap.max() >= _LEAST_OVERLAP else None
            if (proposal and proposal.row == rows[0]) or (proposal is None and found.any()):
                self.chosen = best
        if self.chosen != before:
            self.chosen_changed.emit()


class PredictionLoader(QObject):
    """Predictions outlast opening the same dataset again."""

    choice_wanted = Signal(str, object)  # the path and options of a file that raised Doubt

    def __init__(self, window: MainWindow, shown: ShownPredictions) -> None:
        super().__init__(window)
        self._window, self._state, self._shown = window, window.state, shown
        self._work = ExclusiveWork(window)
        self._waiting: Callable[[], None] | None = None  # for the dataset to open
        self._last: Predictions | None = None
        self._found_threshold: float | None = None  # for a model's results so far
        self._runner = ModelRunner(window, self._show_results)
        self._runner.failed.connect(self._fail)
        for signal in (window.opener.opened, window.opener.returned):
            signal.connect(self._resume)

    def load_once_opened(
        self, path: str, options: PredictionOptions, threshold: float | None = None
    ) -> None:
        """The first wish counts, so the command line's wins over what is remembered."""
        self._waiting = self._waiting or partial(self.load, path, options, threshold=threshold)

    def load(
        self,
        path: str,
        options: PredictionOptions,
        read: Layer | None = None,
        threshold: float | None = None,
    ) -> None:
        """Pass what was read, if the user has just seen how it matches."""
        from boxview.document.layers.comparison import compare

        if (document := self._state.document) is None:
            return
        self._runner.stop()
        if is_model(path):
            self._runner.start(path, options)
            return
        if self._last is not None and self._last.layer.path == path:
            threshold = self._last.threshold
        self._work.start(
            f"Reading {os.path.basename(path)}",
            partial(compare, document, path, options, read, threshold),
            partial(self._arrive, seen=read is not None),
            partial(self._fail, path, options),
        )

    def _show_results(self, options: PredictionOptions, listing: Listing) -> None:
        """Show what a model has found so far. A threshold that the user has set stays."""
        from boxview.document.layers.comparison import compare
        from boxview.document.layers.layer import model_layer

        document, last, running = self._state.document, self._last, self._runner.running
        assert document is not None
        last = last if last and last.layer.path == listing.path else None
        threshold = last.threshold if last and last.threshold != self._found_threshold else None

        def work(progress: Progress) -> Comparison:
            layer = model_layer(document, listing, options)
            return compare(document, listing.path, options, layer, threshold, progress)

        def arrive(comparison: Comparison) -> None:
            hidden = last is not None and self._shown.hidden
            self._found_threshold = comparison.predictions.threshold if threshold is None else None
            self._arrive(comparison, seen=running)
            self._shown.hide(hidden)

        fail = partial(self._fail, listing.path, options)
        self._work.start("Matching the predictions", work, arrive, fail)

    def close(self) -> None:
        self._runner.stop()
        self._work.stop()
        self._last = None
        self._window.notices.dismiss(_NOTICE)
        self._shown.install(None)

    def _resume(self) -> None:
        last, document = self._last, self._state.document
        if self._waiting is not None:
            load, self._waiting = self._waiting, None
            load()
        elif last and document and last.document.source.layout.root == document.source.layout.root:
            self.load(last.layer.path, last.layer.options)
        else:
            self._last = None

    def _go_to_covered(self, covered: Bools) -> None:
        """A submission for the test images shows nothing on a training image."""
        state = self._state
        images = state.shown_images[covered[state.shown_images]]
        if len(images) and state.image is not None and not covered[state.image]:
            state.go_to(int(images[0]))

    def _arrive(self, comparison: Comparison, *, seen: bool) -> None:
        predictions, last = comparison.predictions, self._last
        again = last is not None and last.document is not predictions.document  # after a reload
        again |= is_model(predictions.layer.path)  # which begins with the open image
        self._last = predictions
        self._shown.install(comparison)
        window, problems = self._window, predictions.layer.problems
        window.notices.dismiss(_NOTICE)
        if not again:
            self._go_to_covered(predictions.layer.covered)
        suspects = len(comparison.suspicions.found) if comparison.suspicions else 0
        count = counted(len(predictions.boxes.living()), "box")
        advice = f"{counted(suspects, 'suspected label error')}; S goes through them" * bool(
            suspects
        )
        window.status.say(f"Loaded {count} · {advice or 'E chooses one, Y accepts it'}")
        remarks = predictions.notes()
        if bad := sum(problem.severity == "error" for problem in problems):
            remarks.insert(0, f"{counted(bad, 'row')} could not be read; Problems lists them.")
        remarks += [problem.message for problem in problems if problem.severity != "error"][:1]
        if remarks and not seen:
            review = ("Review", window.action_table["prediction_mapping"].trigger)
            text = f"{predictions.name}: {' '.join(remarks)}"
            window.notices.post(_NOTICE, text, "warning" if problems else "info", [review])

    def _fail(self, path: str, options: PredictionOptions, error: BoxviewError) -> None:
        self._runner.stop()
        again = ("Choose another…", self._window.action_table["load_predictions"].trigger)
        text = str(error)
        if isinstance(error, Doubt):
            again = ("Choose…", partial(self.choice_wanted.emit, path, options))
            text = f"{os.path.basename(path)}: {error.question}"
        self._window.notices.post(_NOTICE, text, "error", [again])
        self._window.opener.failed.emit(str(error))

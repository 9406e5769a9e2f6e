"""The strip above the views while predictions are loaded."""

from __future__ import annotations

from functools import partial

import numpy as np
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy

from boxview.analysis.matching import Verdict
from boxview.model.errors import counted
from boxview.ui.features.predictions.overlay import MISSED, SIGNS
from boxview.ui.features.predictions.shown import ShownPredictions
from boxview.ui.shell.controls import Grow, button, fit_text, icon_button, label, row, slider
from boxview.ui.shell.icons import icon
from boxview.ui.shell.tasks import delayed
from boxview.ui.shell.text import tooltip
from boxview.ui.shell.window import MainWindow

_TRUE, _FALSE = SIGNS[Verdict.TRUE][0], SIGNS[Verdict.FALSE][0]
_COUNTS = (
    ("is:tp", "true", _TRUE, "good", "Predictions that lie on a label of their class"),
    ("is:fp", "false", _FALSE, "error", "Predictions that no label agrees with"),
    ("is:fn", "missed", MISSED[0], "warning", "Labels that no prediction found"),
)
_OF_LABELS = {"true": "in both", "false": "only there", "missed": "only here"}  # for a second set


class PredictionBar(QFrame):
    def __init__(self, window: MainWindow, shown: ShownPredictions) -> None:
        super().__init__()
        self._shown, table = shown, window.action_table
        self._name = button("Predictions", table["prediction_mapping"].trigger, "", "picker")
        tip = "Show only predictions with at least this score (, and .)"
        self._slider = slider("Confidence threshold", tip, 0, 100)
        self._slider.setMinimumWidth(40)
        self._slider.setMaximumWidth(160)
        # Gathered, so that a slow filter does not make the handle lag.
        self._moved = delayed(self, lambda: shown.set_threshold(self._slider.value() / 100))
        self._slider.valueChanged.connect(lambda: self._moved.start())
        self._threshold, self._total = label(), label(look="muted")
        self._threshold.setFixedWidth(self.fontMetrics().horizontalAdvance("≥ 0.000"))
        self._counts: list[QPushButton] = []
        for term, word, glyph, colour, tip in _COUNTS:
            run = partial(window.inspector.write, term)
            made = button(word.capitalize(), run, f"{tip}\nClick to filter by {term}", "picker")
            made.setIcon(icon(glyph, colour))
            self._counts.append(made)
        tip = "Make labels of the predictions that are shown (Ctrl+Shift+Y)"
        accept = button("Accept…", table["accept_all"].trigger, tip, "link")
        self._eye = icon_button(
            "eye", "Show or hide the predictions (P)", table["show_predictions"].trigger
        )
        close = icon_button("x", "Close the predictions", table["close_predictions"].trigger)
        counts = row(self._threshold, *self._counts, self._total, None, gap=2)
        parts = self._name, Grow(self._slider, 3), Grow(counts), accept, self._eye, close
        self._row = row(*parts, margins=(7, 0, 8, 0), gap=4)
        self._texts: tuple[str, list[str]] = "", []
        self.setLayout(self._row)
        self.setProperty("look", "bar")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(34)
        shown.changed.connect(self.refresh)
        window.state.edited.connect(self.refresh)

    def refresh(self) -> None:
        predictions = self._shown.predictions
        self.setVisible(predictions is not None)
        if predictions is None:
            return
        layer, threshold = predictions.layer, predictions.threshold
        about = f"{layer.path}\n{layer.description}\nClick to see how it was matched"
        self._name.setToolTip(tooltip(about))
        self._slider.blockSignals(True)
        self._slider.setValue(round(100 * threshold))
        self._slider.blockSignals(False)
        self._threshold.setText(f"≥ {threshold:.{2 if round(threshold, 2) == threshold else 3}f}")
        for widget in (self._slider, self._threshold):
            widget.setVisible(layer.scored)
        self._eye.setIcon(icon("eye-slash" if self._shown.hidden else "eye", "muted"))
        above, judged = predictions.shown(), bool(predictions.judged.any())
        verdicts = predictions.matching.verdicts
        numbers = [
            int(np.count_nonzero(above & (verdicts == v))) for v in (Verdict.TRUE, Verdict.FALSE)
        ]
        numbers.append(predictions.matching.count_missed(threshold))
        words = [word if layer.scored else _OF_LABELS[word] for _, word, *_ in _COUNTS]
        for control in self._counts:
            control.setVisible(judged)
        self._total.setText(counted(int(above.sum()), "prediction"))
        self._total.setVisible(not judged)
        self._texts = (
            predictions.name,
            [f"{_short(n)} {w}" for n, w in zip(numbers, words, strict=True)],
        )
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        """Where room is short, the name gives way, and then the words behind the counts."""
        name, counts = self._texts
        for width, words in ((130, True), (80, True), (130, False), (50, False)):
            fit_text(self._name, name, width)
            for control, text in zip(self._counts, counts, strict=False):
                control.setText(text if words else text.split()[0])
            self._row.activate()
            if self._row.minimumSize().width() <= self.width():
                break


def _short(number: int) -> str:
    return f"{number:,}" if number < 10_000 else f"{number / 1000:,.0f}k"

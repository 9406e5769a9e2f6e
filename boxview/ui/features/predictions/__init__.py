"""A model's predictions beside the labels: the menu, the overlay, the strip and the crops."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPointF
from PySide6.QtGui import QColor

from boxview.analysis.matching import Verdict
from boxview.document.layers.options import PredictionOptions
from boxview.files.state import resource
from boxview.model.arrays import Ints
from boxview.model.dataset import Dataset
from boxview.ui.features.grids import CROPS, Grids
from boxview.ui.features.grids.crops import OtherBoxes
from boxview.ui.features.image_view import ImageView
from boxview.ui.features.predictions.accepting import MENU, Accepting, in_words
from boxview.ui.features.predictions.bar import PredictionBar
from boxview.ui.features.predictions.overlay import SIGNS, Overlay
from boxview.ui.features.predictions.shown import PredictionLoader, ShownPredictions
from boxview.ui.features.predictions.suspects import SuspectReview
from boxview.ui.shell.actions import Action
from boxview.ui.shell.dialogs import Answer, ask
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.window import MainWindow

_STEP = 0.05
_NEEDED = "predictions (Ctrl+L)"
_WORDS = {Verdict.TRUE: "true", Verdict.FALSE: "false", Verdict.UNJUDGED: ""}


class PredictionsFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state, self._grids = window, window.state, window.feature(Grids)
        self.shown = shown = ShownPredictions(window)
        self.loader = PredictionLoader(window, shown)
        self.loader.choice_wanted.connect(self.offer)
        self._overlay = Overlay(window.state, shown)
        self._bar: PredictionBar | None = None
        window.action_table.add(*self._actions())
        SuspectReview(window, shown, Accepting(window, shown))
        self._canvas = canvas = window.feature(ImageView).canvas
        canvas.add_layer(self._overlay.paint_outlines)
        canvas.add_tagger(self._overlay.place_tags)
        canvas.mouse.clicked.connect(self._pick)
        window.drop_handlers.append(self._take_drop)
        self._grids.crops.find_others = self._crops
        self._grids.gallery.find_others = self._on_thumbnail
        self._grids.opened.connect(self._follow_tile)
        shown.loaded.connect(self._place_bar)
        shown.changed.connect(self._refresh_grids)
        for signal in (shown.changed, shown.chosen_changed):
            signal.connect(canvas.refresh)
            signal.connect(window.action_table.refresh)
        shown.chosen_changed.connect(self._hint)
        for signal in (canvas.viewport_changed, window.state.view_changed):
            signal.connect(self._hint)
        window.action_table["deselect"].triggered.connect(lambda: shown.choose(None))

    def offer(self, path: str = "", options: PredictionOptions | None = None) -> None:
        """Open the dialog that loads predictions."""
        from boxview.ui.features.predictions.mapping import MappingDialog

        window, document = self._window, self._state.document
        if document is not None:
            if not path and window.opener.is_demo(document):
                path = str(resource("demo-predictions.json"))
            options = options or PredictionOptions()
            MappingDialog(window, document, path, options, self.loader.load).open()

    def _actions(self) -> Iterator[Action]:
        state, shown = self._state, self.shown

        def loaded() -> bool:
            return shown.predictions is not None

        yield Action(
            "load_predictions",
            "Load predictions…",
            self.offer,
            MENU,
            keys=("Ctrl+L",),
            icon="robot",
            tip="Show a model's output, or another version of the labels, beside these",
            enabled=lambda: state.editable,
        )
        yield Action(
            "prediction_mapping",
            "Change how they are matched…",
            self._offer_again,
            MENU,
            enabled=lambda: loaded() and state.editable,
        )
        yield Action(
            "export_predictions",
            "Export predictions…",
            self._export,
            MENU,
            enabled=lambda: state.editable,
            live_text=lambda: f"Export {'predictions' if loaded() else 'labels as a submission'}…",
        )
        yield Action(
            "close_predictions", "Close predictions", self.loader.close, MENU, enabled=loaded
        )
        yield Action(
            "show_predictions",
            "Show predictions",
            lambda: shown.hide(not shown.hidden),
            MENU,
            10,
            keys=("P",),
            enabled=loaded,
            needs=_NEEDED,
            checked=lambda: loaded() and not shown.hidden,
        )
        for word, by, key in (("lower", -_STEP, ","), ("raise", _STEP, ".")):
            title, run = f"{word.capitalize()} the threshold", partial(self._move_threshold, by)
            yield Action(
                f"{word}_threshold", title, run, MENU, 10, (key,), enabled=loaded, needs=_NEEDED
            )

    def _offer_again(self) -> None:
        if (predictions := self.shown.predictions) is not None:
            self.offer(predictions.layer.path, predictions.layer.options)

    def _export(self) -> None:
        from boxview.ui.features.predictions.export import PredictionExportDialog

        if (document := self._state.document) is not None:
            PredictionExportDialog(self._window, document, self.shown.predictions).open()

    def _move_threshold(self, by: float) -> None:
        if (predictions := self.shown.predictions) is not None:
            self.shown.set_threshold(round(predictions.threshold + by, 2))

    def _take_drop(self, paths: list[str]) -> bool:
        from boxview.formats.predictions.registry import looks_like_predictions

        if not looks_like_predictions(path := paths[0]) or not self._state.editable:
            return False
        if os.path.isdir(path) or _is_whole_file(path):
            window, name = self._window, os.path.basename(path.rstrip("/"))
            as_dataset = Answer("Open as a dataset", partial(window.opener.open, path))
            load = Answer("Load as predictions", partial(self.offer, path), "primary")
            ask(
                window,
                "Are these predictions?",
                f"The boxes in {name} have scores.",
                as_dataset,
                load,
            )
        else:
            self.offer(path)
        return True

    def _place_bar(self) -> None:
        if self._bar is None and self.shown.predictions is not None:
            self._bar = PredictionBar(self._window, self.shown)
            self._window.workspace.add_strip(self._bar)
            self._bar.refresh()

    def _pick(self, position: QPointF) -> None:
        on_label = len(self._state.selection) > 0
        found = self._overlay.at(self._canvas.view, position, tags_only=on_label)
        if found is not None or (self.shown.chosen is not None and not on_label):
            self.shown.choose(found)

    def _hint(self) -> None:
        shown, predictions, status = self.shown, self.shown.predictions, self._window.status
        if predictions is not None and self._state.view == CROPS:
            status.set_hint("Y accepts dashed tiles · 1–9 change class · Del delete · Enter opens")
        if predictions is None or self._state.view != IMAGE_VIEW:
            return
        if self._canvas.mouse.drawing or self._state.boxes_hidden:
            return
        if shown.chosen is not None:
            proposal = shown.proposal()
            does = f"Y: {in_words(predictions, proposal)}" if proposal else "It is a label already"
            status.set_hint(f"{does} · E, Q next and previous prediction · Shift+Y accept all here")
        elif not len(self._state.selection) and not shown.hidden:
            status.set_hint("E chooses a prediction, Y accepts it · P hides them · ? all keys")

    # The grids

    def _crops(self) -> OtherBoxes | None:
        shown, predictions = self.shown, self.shown.predictions
        if predictions is None or shown.hidden:
            return None

        def caption(row: int) -> tuple[str, QColor]:
            verdict, boxes = shown.verdict(row), predictions.boxes
            score = f"{boxes.score[row]:.2f}" * predictions.layer.scored
            colour = QColor(SIGNS[verdict][1]) if verdict in SIGNS else None
            text = f"{score} {_WORDS[verdict]}".strip()
            return text, colour or shown.colour_of(int(boxes.label[row]))

        # A true one would show its label's object a second time.
        passing, matching = shown.passing(), predictions.matching
        true = np.flatnonzero(passing & (matching.verdicts == Verdict.TRUE))
        passing[true[self._state.shown_boxes()[matching.label_of[true]]]] = False
        return OtherBoxes(predictions.data, passing, caption)

    def _on_thumbnail(self, image: int) -> list[tuple[Dataset, Ints, QColor]]:
        shown, predictions = self.shown, self.shown.predictions
        if predictions is None or shown.hidden:
            return []
        rows = predictions.boxes.rows_of(image)
        rows = rows[shown.passing(rows)]
        labels = predictions.boxes.label[rows]
        return [
            (predictions.data, rows[labels == each], shown.colour_of(each))
            for each in sorted(set(labels.tolist()))
        ]

    def _refresh_grids(self) -> None:
        for view in self._grids.views.values():
            view.refresh()

    def _follow_tile(self, title: str, item: int) -> None:
        if title == CROPS and item < 0:
            self.shown.reveal(~item)


def _is_whole_file(path: str) -> bool:
    """A COCO file with scores may as well be a dataset."""
    with open(path, "rb") as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")

"""Choosing predictions, and making labels of them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject

from boxview.analysis.query import parse
from boxview.document.layers.accept import Proposal, Way, accept, add_as_labels, propose, unlabelled
from boxview.model.arrays import NO_ROWS, Ints, unique
from boxview.model.errors import counted, some_of
from boxview.ui.features.grids import CROPS, Grids
from boxview.ui.features.predictions.shown import ShownPredictions
from boxview.ui.shell.actions import Action
from boxview.ui.shell.dialogs import Answer, ask
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.text import shortened
from boxview.ui.shell.window import ExclusiveWork, MainWindow

if TYPE_CHECKING:
    from boxview.document.layers.predictions import Predictions

MENU = "Predictions"


def in_words(predictions: Predictions, proposal: Proposal) -> str:
    """Say what a proposal does; it completes "Undo …"."""
    name = shortened(predictions.data.label_of(proposal.prediction), 20)
    words = {
        "add": f"add “{name}”",
        "box": "take the predicted box",
        "class": f"relabel as “{name}”",
    }
    return words[proposal.way]


class Accepting(QObject):
    def __init__(self, window: MainWindow, shown: ShownPredictions) -> None:
        super().__init__(window)
        self._window, self._state, self._shown = window, window.state, shown
        self._crops, self._work = window.feature(Grids).crops, ExclusiveWork(window)
        window.action_table.add(*self._actions())

    def carry_out(self, proposal: Proposal) -> bool:
        predictions, state, rows = self._shown.predictions, self._state, []
        if predictions is None:
            return False
        text = in_words(predictions, proposal)
        if done := state.edit(text, lambda _: rows.append(accept(predictions, proposal))):
            state.show_classes_of(rows)
            state.select(rows)
            self._window.status.say(f"Done: {text} · Ctrl+Z undoes it")
        return done

    def _actions(self) -> Iterator[Action]:
        state, shown = self._state, self._shown

        def ready() -> bool:
            return shown.predictions is not None and state.editable

        needs = "predictions (Ctrl+L), in the Image view"

        def on_image() -> bool:
            return ready() and state.view == IMAGE_VIEW

        for word, by, key in (("next", 1, "E"), ("previous", -1, "Q")):
            title, run = f"{word.capitalize()} prediction", partial(self._step, by)
            yield Action(
                f"{word}_prediction", title, run, MENU, 20, (key,), enabled=on_image, needs=needs
            )
        yield Action(
            "accept",
            "Accept the prediction",
            self._accept,
            MENU,
            30,
            keys=("Y",),
            tip="Add it as a label, or give its box or class to the label under it",
            enabled=lambda: ready() and state.view in (IMAGE_VIEW, CROPS),
            needs=f"{needs} or Crops",
        )
        ways: tuple[tuple[Way, str], ...] = (
            ("add", "Add it as a new label"),
            ("box", "Give its box to the selected label"),
            ("class", "Give its class to the selected label"),
        )
        for way, title in ways:
            yield Action(
                f"accept_{way}",
                title,
                partial(self._accept_as, way),
                MENU,
                30,
                enabled=partial(self._can_accept_as, way),
            )
        yield Action(
            "accept_image",
            "Accept all in this image",
            self._accept_here,
            MENU,
            40,
            ("Shift+Y",),
            enabled=on_image,
            needs=needs,
        )
        yield Action(
            "accept_all",
            "Accept all that are shown…",
            self._offer_all,
            MENU,
            40,
            ("Ctrl+Shift+Y",),
            enabled=ready,
            needs="predictions (Ctrl+L)",
        )

    def _step(self, by: int) -> None:
        rows = self._shown.here()
        if not len(rows):
            self._window.status.say("No prediction is shown here · The slider sets the threshold")
            return
        chosen = np.flatnonzero(rows == self._shown.chosen)
        self._shown.choose(int(rows[(chosen[0] + by if len(chosen) else min(by, 0)) % len(rows)]))

    def _accept(self) -> None:
        shown, say = self._shown, self._window.status.say
        if self._state.view == CROPS:
            self._accept_tiles(self._crops.selected_others)
        elif shown.chosen is None:
            say("Choose a prediction first: click it, or press E")
        elif (proposal := shown.proposal()) is None:
            say("This prediction is a label already · E chooses the next")
        else:
            self.carry_out(proposal)

    def _can_accept_as(self, way: Way) -> bool:
        state = self._state
        has_label = way == "add" or len(state.selected_here()) == 1
        return self._shown.chosen is not None and state.editable and has_label

    def _accept_as(self, way: Way) -> None:
        if (chosen := self._shown.chosen) is not None:
            row = -1 if way == "add" else int(self._state.selected_here()[0])
            self.carry_out(Proposal(chosen, way, row))

    def _accept_tiles(self, own: Ints) -> None:
        predictions = self._shown.predictions
        if predictions is None or not len(own):
            self._window.status.say("Select the tiles of some predictions first; they are dashed")
        elif len(own) == 1 and (proposal := propose(predictions, int(own[0]))) is not None:
            self.carry_out(proposal)
        else:
            self._add(self._new_among(own))

    def _accept_here(self) -> None:
        self._add(self._new_among(self._shown.here()), select=True)

    def _new_among(self, own: Ints) -> Ints:
        predictions = self._shown.predictions
        return NO_ROWS if predictions is None else unlabelled(predictions, own)

    def _offer_all(self) -> None:
        predictions = self._shown.predictions
        if predictions is None:
            return
        passing = np.flatnonzero(self._shown.passing())

        def offer(own: Ints) -> None:
            if predictions is self._shown.predictions:
                self._ask(predictions, own, len(passing))

        title, fail = "Comparing with the labels", self._window.tasks.report
        self._work.start(title, lambda _: unlabelled(predictions, passing), offer, fail)

    def _ask(self, predictions: Predictions, own: Ints, shown: int) -> None:
        if not len(own):
            self._add(own)
            return
        boxes, classes = predictions.boxes, predictions.data.classes
        images = counted(len(unique(boxes.image[own])), "image")
        limits = [f"a score of {predictions.threshold:g} or more"] * predictions.layer.scored
        if any(term.key == "score" for term in parse(self._window.inspector.query)):
            limits = []
        limits += ["a match with the filter"] * bool(self._window.inspector.query)
        lines = [f"They are in {images}{', with ' * bool(limits)}{' and '.join(limits)}."]
        if rest := shown - len(own):
            lines.append(f"Left out, as labelled already or predicted twice: {rest:,}.")
        new = [classes[i].name for i in unique(boxes.label[own]).tolist() if predictions.is_new(i)]
        if new:
            lines.append(f"New classes: {some_of(new, 8)}.")
        lines.append("No existing label changes, and one Undo takes them all back.")
        count = counted(len(own), "prediction")

        def add() -> None:
            if predictions is self._shown.predictions:  # or the dataset was read again meanwhile
                self._add(own)

        answer = Answer("Accept", add, "primary")
        ask(self._window, f"Add {count} as labels?", "\n".join(lines), answer)

    def _add(self, own: Ints, *, select: bool = False) -> None:
        predictions, state, say = self._shown.predictions, self._state, self._window.status.say
        text = f"accept {counted(len(own), 'prediction')}"

        def show(added: Ints) -> None:
            say(f"Done: {text} · Ctrl+Z undoes it")
            if select:
                state.select(added)

        if predictions is None or not len(own):
            say("Nothing to add: no prediction shown here lacks a label")
        else:
            state.edit_many(len(own), text, lambda _: add_as_labels(predictions, own), show)

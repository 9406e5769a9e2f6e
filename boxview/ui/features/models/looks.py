"""The uses of what annotations look like: wrong classes, sorting crops, suggesting classes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PySide6.QtCore import QObject

from boxview.document.editor import Change
from boxview.model.arrays import Floats
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted
from boxview.model.progress import Progress
from boxview.ui.features.editing import edits
from boxview.ui.features.grids import Grids
from boxview.ui.features.predictions.suspects import SuspectReview
from boxview.ui.shell.actions import Action
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.tasks import Job
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.weights import WeightsGetter

if TYPE_CHECKING:
    from boxview.assist.looks import Looks
    from boxview.document.layers.unlike import Unlike
    from boxview.ui.features.models.neighbours import NeighbourStrip

Result = TypeVar("Result")

_MENU, _GROUP = "Dataset", 25
_SUGGESTED = 3


class Likeness(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state, self._grids = window, window.state, window.feature(Grids)
        self._weights = WeightsGetter(window)
        self._job, self._suggesting = Job(window.tasks), Job(window.tasks)
        self._looks: Looks | None = None
        self._strip: NeighbourStrip | None = None
        self._suggests = False
        self._suggested: tuple[int, list[int]] | None = None  # a new row, and its likely classes
        state, table = window.state, window.action_table
        table.add(*self._actions())
        self._grids.crops.sort_actions += [table["sort_by_likeness"], table["find_alike"]]
        state.document_changed.connect(self._forget)
        state.edited.connect(self._follow_edit)
        for signal in (state.selection_changed, state.view_changed):
            signal.connect(self._show_evidence)
        window.inspector.problems_changed.connect(self._show_evidence)

    def _actions(self) -> Iterator[Action]:
        state = self._state
        action = partial(Action, menu=_MENU, group=_GROUP, enabled=lambda: state.editable)
        yield action(
            "check_appearance",
            "Find wrong classes by their looks",
            self._check,
            keys=("Shift+S",),
            tip="Rank the annotations that look unlike their class",
        )
        yield action("sort_by_likeness", "Sort crops by likeness", self._sort)
        yield action(
            "find_alike",
            "Find crops like the selected",
            self._find_alike,
            keys=("L",),
            enabled=lambda: len(state.selection) > 0,
            needs="a selected box",
            contexts=("box",),
        )
        yield action(
            "suggest_classes",
            "Suggest classes for new boxes",
            self._toggle_suggesting,
            checked=lambda: self._suggests,
        )
        for place in range(_SUGGESTED):
            yield action(
                f"suggested_class_{place + 1}",
                f"Take suggested class {place + 1}",
                partial(self._take_suggestion, place),
                keys=(f"Alt+{place + 1}",),
                enabled=lambda: self._suggested is not None,
                needs="suggested classes",
                family=(f"Alt+1–{_SUGGESTED}", "Take a suggested class"),
            )

    def _forget(self) -> None:
        self._job.stop()
        self._suggesting.stop()
        self._looks, self._suggests, self._suggested = None, False, None
        self._show_evidence()

    def _start(
        self, work: Callable[[Looks, Dataset, Progress], Result], done: Callable[[Result], object]
    ) -> None:
        """Run work in the background, once every box has been looked at."""
        from boxview.assist.looks import Looks
        from boxview.assist.weights import DINOV2

        def begin() -> None:
            looks = self._looks = self._looks or Looks()
            data = self._state.data.snapshot()

            def look(progress: Progress) -> Result:
                looks.update(data, progress)
                return work(looks, data, progress)

            self._job.start("Looking at the boxes", look, done)

        self._weights.require(DINOV2, begin)

    # Wrong classes

    def _check(self) -> None:
        from boxview.document.layers.unlike import Unlike

        if (document := self._state.document) is not None:
            self._start(partial(Unlike, document), self._list)

    def _list(self, unlike: Unlike) -> None:
        if self._state.inspection is not None:
            self._state.inspection.unlike = unlike
            self._window.feature(SuspectReview).relist()
            found = f"{len(unlike.rows):,} of {counted(unlike.judged_count, 'box')}"
            advice = " · S goes through them" if len(unlike.rows) else ""
            self._window.status.say(f"{found} look unlike their class{advice}")

    def _show_evidence(self) -> None:
        state, row, rows = self._state, self._state.only_selected(), []
        unlike = state.inspection.unlike if state.inspection else None
        if unlike and row is not None and state.view == IMAGE_VIEW and row in unlike.rows:
            rows = unlike.neighbours(row)
        if rows and self._strip is None:
            from boxview.assist.ranking import NEIGHBOURS
            from boxview.ui.features.models.neighbours import NeighbourStrip

            self._strip = NeighbourStrip(self._window, NEIGHBOURS)
            self._window.workspace.add_strip(self._strip)
        if self._strip is not None:
            self._strip.show_rows(rows)

    # Crops

    def _sort(self) -> None:
        from boxview.assist.ranking import likeness_order

        def places(looks: Looks, data: Dataset, _: Progress) -> Floats:
            order = likeness_order(looks.vectors, np.flatnonzero(looks.known(data)))
            values = np.full(len(data.boxes), np.nan)
            values[order] = np.arange(len(order))
            return values

        self._start(places, partial(self._grids.sort_crops, "likeness", grouped=True))

    def _find_alike(self) -> None:
        rows = self._state.selection

        def distances(looks: Looks, data: Dataset, _: Progress) -> Floats:
            known = looks.known(data)
            if not known[rows].any():
                raise BoxviewError("That has no look: it is a crowd, empty, or without a picture.")
            return np.where(known, -looks.likeness(rows[known[rows]])[: len(known)], np.nan)

        self._start(distances, partial(self._grids.sort_crops, "most alike first", grouped=False))

    # Suggestions

    def _toggle_suggesting(self) -> None:
        def turn_on(_: None) -> None:
            self._suggests = True
            self._window.action_table.refresh()
            self._window.status.say("Each box that you draw now gets three likely classes")

        if self._suggests:
            self._suggests = False
        else:
            self._start(lambda *_: None, turn_on)

    def _follow_edit(self, change: Change) -> None:
        last, document = len(self._state.data.boxes) - 1, self._state.document
        if not self._suggests or change.cause != "edit" or change.rows.tolist() != [last]:
            return
        if document and self._looks and not self._looks.known(document.data)[last]:
            self._suggested, looks, data = None, self._looks, document.data.snapshot()

            def work(progress: Progress) -> list[int]:
                from boxview.assist.ranking import suggest

                looks.update(data, progress)
                return suggest(looks, data, last, _SUGGESTED)

            self._suggesting.start("Suggesting", work, partial(self._offer, last), quiet=True)

    def _offer(self, row: int, class_ids: list[int]) -> None:
        classes = self._state.data.classes
        class_ids = [each for each in class_ids if each in classes.order]
        if class_ids and self._state.only_selected() == row:
            self._suggested = row, class_ids
            self._window.action_table.refresh()
            keys = (f"Alt+{n} {classes[each].name}" for n, each in enumerate(class_ids, 1))
            self._window.status.say(f"Looks like: {' · '.join(keys)}")

    def _take_suggestion(self, place: int) -> None:
        row, class_ids = self._suggested or (None, [])
        offered = row == self._state.only_selected() and place < len(class_ids)
        if offered and class_ids[place] in self._state.data.classes.order:
            edits.set_class(self._state, class_ids[place])

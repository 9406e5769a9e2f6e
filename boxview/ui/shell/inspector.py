"""The open dataset's filter, problems and review marks, which all views share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from boxview.analysis.query import Matches, QueryError, with_classes_of, with_terms
from boxview.document.editor import Change
from boxview.document.review import Review
from boxview.model.arrays import Ints
from boxview.model.errors import BoxviewError
from boxview.model.problem import Problem
from boxview.model.progress import Progress
from boxview.model.shape_faults import ShapeFaults
from boxview.ui.shell.state import BULK, State
from boxview.ui.shell.tasks import Job, Tasks

if TYPE_CHECKING:
    from boxview.analysis.checks import Problems
    from boxview.document.inspection import Inspection


class Inspector(QObject):
    """Keeps the State's masks in step with the query, the edits and the marks."""

    query_changed = Signal()
    checked = Signal()  # the first problems of a dataset are there
    problems_changed = Signal()
    review_changed = Signal()

    def __init__(self, parent: QObject, state: State, tasks: Tasks) -> None:
        super().__init__(parent)
        self.query = ""  # always one that runs
        self.matches: Matches | None = None  # None with no query
        self._problems: Problems | None = None
        self._review: Review | None = None
        self._tasks, self._editing = tasks, False
        self._state, self._checking, self._reading = state, Job(tasks), Job(tasks)
        self._root: str | None = None
        self._classes = state.data.classes
        state.document_changed.connect(self._start)
        state.edited.connect(self._follow)
        state.blocked_changed.connect(self._follow_bulk_edit)

    @property
    def problems(self) -> Problems | None:
        """None while they are worked out in the background: at first, and in a bulk edit."""
        return None if self._state.editing else self._problems

    @property
    def review(self) -> Review | None:
        """None at the same times."""
        return None if self._state.editing else self._review

    def set_query(self, query: str) -> None:
        """Filter, and leave an image that does not match. Raises QueryError, changing nothing."""
        state = self._state
        if state.editing:
            self._tasks.when_free(partial(self._set_late, query))
            return
        self._apply(query.strip())
        self.query_changed.emit()
        if state.place_of(state.image) is None and len(state.shown_images):
            state.go_to(int(state.shown_images[0]))
        else:
            state.select(state.selection[state.matches(state.selection)])

    def _set_late(self, query: str) -> None:
        try:
            self.set_query(query)
        except BoxviewError as error:
            self._state.refused.emit(str(error))

    def write(self, terms: str, *, extend: bool = False) -> None:
        """Put terms into the query, or take them out if it has them, as a click on a bar does."""
        self.set_query(with_terms(self.query, terms, extend=extend))

    def refilter(self) -> None:
        """Run the query again, since something that it may ask about has changed."""
        if self._state.editing:
            self._tasks.when_free(self.refilter)
        elif self.query:
            self.carry_over(self.query)

    def put_problems(self, source: str, problems: list[Problem]) -> None:
        """List problems found elsewhere, in the place of the last ones from that source."""
        if self._state.inspection is not None:
            self._state.inspection.problems.put(source, problems)
            self.refilter()
            self.problems_changed.emit()

    def take_shape_faults(self, faults: ShapeFaults, then: Callable[[], object]) -> None:
        if (inspection := self._state.inspection) is None:
            return
        if np.count_nonzero(faults.bits | faults.keypoints) > 20 * BULK:
            inspection.document.source.faults = faults
            self._check(inspection, self.refilter, then)
        else:
            inspection.take_shape_faults(faults)
            self.refilter()
            self.problems_changed.emit()
            then()

    def _apply(self, query: str, *, again: bool = False) -> None:
        inspection = self._state.inspection
        found = inspection.filter(query) if query and inspection else None
        self.query, self.matches = query, found
        images, boxes = (found.images, found.boxes) if found else (None, None)
        self._state.set_filter(images, boxes, again=again)

    def carry_over(self, query: str) -> None:
        """Filter without leaving the image; a query that no longer runs is dropped."""
        before = self.query
        try:
            self._apply(query, again=True)
        except BoxviewError as error:
            self._apply("")
            if not isinstance(error, QueryError):
                self._state.refused.emit(str(error))
        if self.query != before:
            self.query_changed.emit()

    def _start(self) -> None:
        state, inspection = self._state, self._state.inspection
        self._checking.stop()
        self._reading.stop()
        self._problems = self._review = self.matches = None
        self._classes = state.data.classes
        root = self._root
        self._root = state.document.source.layout.root if state.document else None
        if self.query:  # it outlasts opening the same dataset again
            self.carry_over(self.query if root == self._root else "")
        self.problems_changed.emit()
        self.review_changed.emit()
        if inspection is not None:
            self._check(inspection, self.checked.emit)
            read = partial(_prepared, inspection)
            self._reading.start("Reading marks", read, self._take_review, quiet=True)

    def _check(self, inspection: Inspection, *then: Callable[[], object]) -> None:
        def take(found: Problems) -> None:
            inspection.adopt(found)
            self._problems = found
            for call in (self.problems_changed.emit, *then):
                call()

        check = inspection.checker()
        self._checking.start("Checking", lambda _: check(), take, quiet=True)

    def _take_review(self, review: Review) -> None:
        self._review = review
        review.subscribe(self._follow_review)
        self.review_changed.emit()

    def _follow_review(self, _images: Ints) -> None:
        self.refilter()
        self.review_changed.emit()

    def _follow_bulk_edit(self) -> None:
        if self._editing != self._state.editing:
            self._editing = self._state.editing
            self.problems_changed.emit()
            self.review_changed.emit()

    def _follow(self, change: Change) -> None:
        before, self._classes = self._classes, self._state.data.classes
        if self.query:
            self.carry_over(with_classes_of(self.query, before, self._classes))
        self.problems_changed.emit()


def _prepared(inspection: Inspection, _: Progress) -> Review:
    """Also do now what would hold up the first search by name, and the first edit's journal."""
    inspection.index_names()
    import_module("filelock")
    return inspection.review

"""A Document's problems, review marks and filter, kept in step with its edits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from msgspec import structs

from boxview.analysis.checks import KINDS, Problems, Subject
from boxview.analysis.query import (
    Completion,
    Filter,
    Mark,
    Marks,
    Matches,
    QueryError,
    Selection,
    parse,
)
from boxview.document.document import Document
from boxview.document.editor import Change
from boxview.document.review import Review
from boxview.model.arrays import NO_ROWS, Ints, unique
from boxview.model.dataset import Dataset
from boxview.model.problem import Problem, Severity
from boxview.model.shape_faults import ShapeFaults

if TYPE_CHECKING:
    from boxview.document.layers.comparison import Comparison
    from boxview.document.layers.unlike import Unlike

PIXELS = "pixels"  # the source under which check_pixels' problems are put
TRAINERS = "trainers"  # and those of repairs.audit
_SUSPECTS = "suspects"
_NEED_PREDICTIONS = {"is:tp", "is:fp", "is:fn", "is:prediction", "labelled", "predicted"}


def subject_of(document: Document) -> Subject:
    """Return the Document's data with what the checks need to know about its files."""
    return Subject(
        document.data,
        normalized=document.source.reading.normalized,
        lists_classes=any(entry.named for entry in document.source.dataset.classes.entries),
        faults=document.source.faults,
        read_edges=document.source.dataset.boxes.edges,
        whole=not document.source.layout.maybe_partial,
    )


class Inspection:
    """Make it before any view subscribes to the editor, so that views find it up to date.

    Problems and review marks are worked out on first use; a window asks for them while loading.
    """

    def __init__(self, document: Document) -> None:
        self.document = document
        self.comparison: Comparison | None = None  # with a model's predictions
        self.unlike: Unlike | None = None  # after setting it, call list_suspects
        self._filter = Filter(document.data)
        self._problems: Problems | None = None
        self._unchecked: Ints | None = None  # the images edited while a check runs
        self.close = document.editor.subscribe(self._follow)

    @property
    def problems(self) -> Problems:
        if self._problems is None:
            self._problems = self._check(self.document.data)
            self.list_suspects()
        return self._problems

    def checker(self) -> Callable[[], Problems]:
        """Return a check of everything as work for another thread. Give its result to adopt."""
        self._unchecked = NO_ROWS
        return partial(self._check, self.document.data.snapshot())

    def adopt(self, problems: Problems) -> None:
        assert self._unchecked is not None
        old, self._problems = self._problems, problems
        problems.move_to(subject_of(self.document), self._unchecked)
        self._unchecked = None
        for source, found in old.sources.items() if old is not None else ():
            problems.put(source, found)
        self.list_suspects()

    def take_shape_faults(self, faults: ShapeFaults) -> None:
        """Take the result of the source's shape_faults, which any thread may ask for."""
        self.document.source.faults, boxes = faults, self.document.data.boxes
        suspect = np.pad(
            (faults.bits > 0) | (faults.keypoints > 0), (0, len(boxes) - len(faults.bits))
        )
        images = unique(
            boxes.image[suspect | (boxes.form != 0)], self.document.storage.unsaved_images()
        )
        self.problems.move_to(subject_of(self.document), images)

    def compare(self, comparison: Comparison | None) -> None:
        """Let predictions into the filter and the problems, in the place of earlier ones."""
        if self.comparison is not None and self._problems is not None:
            self.comparison.unlist(self._problems)
        self.comparison = comparison
        self.list_suspects()

    def list_suspects(self) -> None:
        if self._problems is None:
            return
        suspicions = self.comparison.suspicions if self.comparison else None
        if self.comparison is not None:
            self.comparison.list_in(self._problems)
        if self.unlike is not None:
            self._problems.put_groups(_SUSPECTS, [self.unlike.group(suspicions)])
        else:
            self._problems.put_groups(_SUSPECTS, [suspicions.group()] if suspicions else [])

    @property
    def review(self) -> Review:
        return self.document.review

    def index_names(self) -> None:
        """Any thread may call this."""
        self._filter.image_names.matching("", False)

    def filter(self, query: str) -> Matches:
        """Return the images and boxes that match, or raise QueryError."""
        if self.comparison is not None:
            return self.comparison.filter(query, self._marks())
        for term in parse(query):
            if asked := term.asked & _NEED_PREDICTIONS:
                raise QueryError(
                    f"{min(asked)} needs a model's predictions. Load some.", term.start, term.end
                )
        return self._filter.run(query, self._marks())

    def complete(self, query: str, cursor: int) -> list[Completion]:
        return self._filter.complete(query, cursor, self._marks())

    def located(self, problem: Problem) -> tuple[Problem, str]:
        """Return the problem with its file and line, and words such as "object 2".

        This may read the label file, so call it only for problems that are shown.
        """
        source = self.document.source
        if problem.file is not None:
            return problem, ""
        if problem.image_index is None:
            return replace(problem, file=source.layout.names_file), ""
        labels = source.label_file(problem.image_index)
        if problem.rows:
            was_read = self.document.data.boxes.record[problem.rows[0]] >= 0
            line, words = source.locate(problem.rows[0]) if was_read else (None, "new box")
            return replace(problem, file=labels, line=line), words
        picture = self.document.data.images.paths[problem.image_index]
        return replace(problem, file=labels if problem.kind == "size-mismatch" else picture), ""

    def _follow(self, change: Change) -> None:
        if self.comparison is not None and change.cause != "save":
            self.comparison.follow(change)
        if (self.comparison or self.unlike) and change.cause != "save":
            self.list_suspects()
        if self._unchecked is not None:
            self._unchecked = unique(self._unchecked, change.images)
        if self._problems is not None and change.cause != "save":
            self._problems.update(change.images)

    def _check(self, data: Dataset) -> Problems:
        return Problems(structs.replace(subject_of(self.document), data=data))

    def _marks(self) -> Marks:
        def with_problem(kind: str | None = None, severity: Severity | None = None) -> Selection:
            return self.problems.select(kind, severity)

        return {
            "is:unreviewed": Mark(
                "images still to review", lambda: Selection(~self.review.reviewed)
            ),
            "is:reviewed": Mark("reviewed images", lambda: Selection(self.review.reviewed)),
            "is:flagged": Mark("flagged images", lambda: Selection(self.review.flagged)),
            "is:edited": Mark("images with unsaved edits", self._edited),
            "has:problem": Mark("an error or a warning", with_problem),
            "has:error": Mark("what would trip a trainer", partial(with_problem, None, "error")),
            "has:warning": Mark("what is worth a look", partial(with_problem, None, "warning")),
            "has:note": Mark("images with a note", self._noted),
            **{f"problem:{k}": Mark(title, partial(with_problem, k)) for k, title in KINDS.items()},
            **(self.comparison.label_marks() if self.comparison else {}),
            **(self.unlike.marks(self.comparison) if self.unlike else {}),
        }

    def _edited(self) -> Selection:
        images = np.zeros(len(self.document.data.images), dtype=bool)
        images[self.document.storage.unsaved_images()] = True
        return Selection(images)

    def _noted(self) -> Selection:
        images = np.zeros(len(self.document.data.images), dtype=bool)
        images[list(self.review.notes)] = True
        return Selection(images)

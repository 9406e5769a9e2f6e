"""What predictions add to a dataset's filter and problems."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from boxview.analysis.checks import Problems
from boxview.analysis.matching import NONE, Verdict
from boxview.analysis.query import Filter, Mark, Marks, Matches, Selection, parse
from boxview.analysis.suspects import KINDS
from boxview.document.editor import Change
from boxview.document.predictions.predictions import Predictions
from boxview.document.predictions.suspicions import SUSPECTED, Suspicions
from boxview.model.arrays import Mask

_SOURCE = "predictions"
_HELP = {
    "is:tp": "true predictions, and the labels that they found",
    "is:fp": "false predictions",
    "is:fn": "labels that the model missed",
    "is:prediction": "predictions, not labels",
}
_SUSPECT_TERMS = {f"problem:{kind}": index for index, kind in enumerate(KINDS)}


class Comparison:
    def __init__(self, predictions: Predictions, suspicions: Suspicions | None = None) -> None:
        self.predictions, self.suspicions = predictions, suspicions
        # The labels, under the classes of both, so that class: takes the model's too.
        self._view = replace(predictions.document.data)
        self._filter = Filter(self._view)
        self._listed_in: Problems | None = None

    def follow(self, change: Change) -> None:
        images = self.predictions.follow(change)
        if self.suspicions is not None and images.any():
            self.suspicions.update(images)

    def list_in(self, problems: Problems) -> None:
        if problems is not self._listed_in:
            self._listed_in = problems
            problems.put(_SOURCE, self.predictions.placement.problems)
        problems.put_groups(_SOURCE, [self.suspicions.group()] if self.suspicions else [])

    def unlist(self, problems: Problems) -> None:
        problems.put(_SOURCE, [])
        problems.put_groups(_SOURCE, [])

    def label_marks(self) -> dict[str, Mark]:
        predictions = self.predictions

        def judged(verdict: Verdict) -> Selection:
            return Selection(
                boxes=predictions.matching.label_verdicts(predictions.threshold) == verdict
            )

        def nothing() -> Selection:
            return Selection(boxes=np.zeros(len(self._view.boxes), dtype=bool))

        select = {"is:tp": partial(judged, Verdict.TRUE), "is:fn": partial(judged, Verdict.FALSE)}
        return self._suspect_marks(of_labels=True) | {
            term: Mark(text, select.get(term, nothing)) for term, text in _HELP.items()
        }

    def filter(self, query: str, marks: Marks) -> Matches:
        """Run a query on labels and predictions alike.

        Predictions bring in images of their own only if the query asks about them, or where there
        are no labels, so that class:car exports the same images with and without them.
        """
        predictions = self.predictions
        self._view.classes = predictions.data.classes
        labels = self._filter.run(query, marks)
        shown = predictions.only(predictions.shown())
        theirs = self._filter.run(query, self._prediction_marks(marks), shown)
        terms = [term for term in parse(query) if not term.negated]
        asked = {t.key for t in terms} | {
            f"{t.key}:{v.text.lower()}" for t in terms for v in t.values
        }
        about = bool(
            asked & {"score", "has:score", *_HELP, *_SUSPECT_TERMS, f"problem:{SUSPECTED}"}
        )
        holding = np.zeros_like(labels.images)
        holding[shown.image[theirs.boxes]] = True
        images = labels.images | (holding & (about | ~predictions.judged))
        return replace(labels, images=images, predictions=theirs.boxes & images[shown.image])

    def _prediction_marks(self, marks: Marks) -> Marks:
        predictions, count = self.predictions, len(self.predictions.boxes)

        def of_images_only(mark: Mark) -> Selection:
            found = mark.select()
            return found if found.boxes is None else replace(found, boxes=np.zeros(count, bool))

        def judged(verdict: Verdict) -> Selection:
            return Selection(boxes=predictions.matching.verdicts == verdict)

        own: dict[str, Callable[[], Selection]] = {
            "is:tp": partial(judged, Verdict.TRUE),
            "is:fp": partial(judged, Verdict.FALSE),
            "is:prediction": lambda: Selection(boxes=np.ones(count, dtype=bool)),
        }
        return {
            term: Mark(mark.help, own.get(term, partial(of_images_only, mark)))
            for term, mark in marks.items()
        } | self._suspect_marks(of_labels=False)

    def _suspect_marks(self, *, of_labels: bool) -> dict[str, Mark]:
        def select(kind: int | None) -> Selection:
            table = self._view.boxes if of_labels else self.predictions.boxes
            chosen: Mask = np.zeros(len(table), dtype=bool)
            if self.suspicions is not None:
                found = self.suspicions.found
                rows = (found.row if of_labels else found.prediction)[
                    slice(None) if kind is None else found.kind == kind
                ]
                chosen[rows[rows != NONE]] = True
            return Selection(boxes=chosen)

        terms = {f"problem:{SUSPECTED}": None, **_SUSPECT_TERMS}
        return {
            term: Mark("suspected label errors", partial(select, kind))
            for term, kind in terms.items()
        }

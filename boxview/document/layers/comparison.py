"""What predictions add to a dataset's filter and problems."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from boxview.analysis.checks import Problems
from boxview.analysis.curves import Confusion, confusion, curves
from boxview.analysis.matching import Verdict
from boxview.analysis.query import Filter, Mark, Marks, Matches, Selection, parse, quoted
from boxview.analysis.suspects import KINDS
from boxview.document.document import Document
from boxview.document.editor import Change
from boxview.document.layers.layer import Layer
from boxview.document.layers.options import PredictionOptions
from boxview.document.layers.predictions import Predictions, load_predictions
from boxview.document.layers.suspicions import SUSPECTED, Suspicions
from boxview.model.arrays import NONE, Ints
from boxview.model.classes import ClassTable
from boxview.model.progress import Progress

_SOURCE = "predictions"
_HELP = {
    "is:tp": "true predictions, and the labels that they found",
    "is:fp": "false predictions",
    "is:fn": "labels that the model missed",
    "is:prediction": "predictions, not labels",
}
_SUSPECT_TERMS = {f"problem:{kind}": index for index, kind in enumerate(KINDS)}
_SIDES = ("labelled", "predicted")
_ABOUT_PREDICTIONS = {
    "score",
    "has:score",
    f"problem:{SUSPECTED}",
    *_SIDES,
    *_HELP,
    *_SUSPECT_TERMS,
}
_USUAL_THRESHOLD = 0.25  # where there are no labels to find the best one by


def word_for_nothing(classes: ClassTable) -> str:
    """Return the value of labelled: and predicted: that stands for no box."""
    return "" if "nothing" in map(str.lower, classes.names) else "nothing"


def cell_query(query: str, classes: ClassTable, labelled: int, predicted: int) -> str:
    """Return the query for a cell of the confusion matrix, within the images of another."""
    names = (
        word_for_nothing(classes) if i == NONE else classes[i].name for i in (labelled, predicted)
    )
    kept = [
        query[term.start : term.end]
        for term in parse(query)
        if term.key != "class" and not term.asked & _ABOUT_PREDICTIONS
    ]
    return " ".join(
        [*kept, *(f"{side}:{quoted(n)}" for side, n in zip(_SIDES, names, strict=True))]
    )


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
            problems.put(_SOURCE, self.predictions.layer.problems)

    def unlist(self, problems: Problems) -> None:
        problems.put(_SOURCE, [])

    def label_marks(self) -> dict[str, Mark]:
        predictions = self.predictions

        def judged(verdict: Verdict) -> Selection:
            return Selection(
                boxes=predictions.matching.label_verdicts(predictions.threshold) == verdict
            )

        def nothing() -> Selection:
            return Selection(boxes=np.zeros(len(self._view.boxes), dtype=bool))

        select = {"is:tp": partial(judged, Verdict.TRUE), "is:fn": partial(judged, Verdict.FALSE)}
        own = {term: Mark(text, select.get(term, nothing)) for term, text in _HELP.items()}
        return own | self._suspect_marks(of_labels=True) | self._pair_marks(of_labels=True)

    def filter(self, query: str, marks: Marks) -> Matches:
        """Run a query on labels and predictions alike.

        Predictions bring in images of their own only if the query asks about them, or where there
        are no labels, so that class:car exports the same images with and without them.
        """
        predictions = self.predictions
        self._view.classes = predictions.data.classes
        labels = self._filter.run(query, marks)
        # Asking for scores overrides the threshold, or score<0.2 would find nothing.
        by_score = any(term.key == "score" for term in parse(query))
        shown = predictions.boxes if by_score else predictions.only(predictions.shown())
        theirs = self._filter.run(query, self._prediction_marks(marks), shown)
        about = any(t.asked & _ABOUT_PREDICTIONS for t in parse(query) if not t.negated)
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
        } | (self._suspect_marks(of_labels=False) | self._pair_marks(of_labels=False))

    def _pair_marks(self, *, of_labels: bool) -> dict[str, Mark]:
        """labelled:cat predicted:dog is one cell of the confusion matrix."""
        predictions = self.predictions

        @cache
        def pairs() -> Confusion:
            return confusion(predictions.matching, predictions.judged, predictions.threshold)

        def select(side: str, class_ids: list[int]) -> Selection:
            rows = pairs().rows if of_labels else pairs().predictions
            return self._of_rows(rows[np.isin(getattr(pairs(), side), class_ids)], of_labels)

        classes, by_word = predictions.data.classes, dict[str, list[int]]()
        for class_id in classes.order:
            by_word.setdefault(classes[class_id].name.lower(), []).append(class_id)
        by_word[word_for_nothing(classes)] = [NONE]
        return {
            f"{side}:{word}": Mark(f"{side} as {word}", partial(select, side, class_ids))
            for side in _SIDES
            for word, class_ids in by_word.items()
        }

    def _of_rows(self, rows: Ints, of_labels: bool) -> Selection:
        chosen = np.zeros(len(self._view.boxes if of_labels else self.predictions.boxes), bool)
        chosen[rows[rows != NONE]] = True
        return Selection(boxes=chosen)

    def _suspect_marks(self, *, of_labels: bool) -> dict[str, Mark]:
        def select(kind: int | None) -> Selection:
            if self.suspicions is None:
                return self._of_rows(np.arange(0), of_labels)
            found = self.suspicions.found
            rows = found.row if of_labels else found.prediction
            return self._of_rows(rows if kind is None else rows[found.kind == kind], of_labels)

        terms = {f"problem:{SUSPECTED}": None, **_SUSPECT_TERMS}
        return {
            term: Mark("suspected label errors", partial(select, kind))
            for term, kind in terms.items()
        }


def compare(
    document: Document,
    path: str,
    options: PredictionOptions,
    read: Layer | None,
    threshold: float | None,
    progress: Progress,
) -> Comparison:
    """Read predictions, unless that is done, and judge them. Make no edit meanwhile."""
    if read is None:
        predictions = load_predictions(document, path, options, progress)
    else:
        predictions = Predictions(document, read)
    best = curves(predictions.matching, predictions.judged)[0].best()
    if threshold is None:
        threshold = math.floor(100 * best.threshold + 1e-9) / 100 if best else _USUAL_THRESHOLD
    predictions.threshold = threshold
    return Comparison(predictions, Suspicions(predictions, progress))

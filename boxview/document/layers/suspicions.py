"""The suspected label errors of one set of predictions, and which were dismissed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from boxview.analysis.checks import ProblemGroup
from boxview.analysis.checks.base import Findings
from boxview.analysis.matching import overlaps_of
from boxview.analysis.suspects import (
    KINDS,
    MISSING,
    WRONG_CLASS,
    Suspects,
    find_suspects,
    learn_reliability,
)
from boxview.document.layers.accept import Proposal, Way
from boxview.document.sharing import Dismissed, suspect_key
from boxview.model.arrays import NONE, Bools
from boxview.model.dataset import Dataset
from boxview.model.problem import Problem
from boxview.model.progress import Progress

if TYPE_CHECKING:
    from boxview.document.layers.predictions import Predictions

SUSPECTED = "suspected-label"  # the group that ranks all three kinds together

_WAYS: tuple[Way, ...] = ("add", "class", "box")  # by kind
_IMAGES_PER_STEP = 1000
_AT_ONCE = 10_000  # predictions, which take some 20 ms


@dataclass(frozen=True, slots=True)
class SuspectedLabel(Problem):
    proposal: Proposal = field(kw_only=True)  # what would mend it


class Suspicions:
    def __init__(self, predictions: Predictions, progress: Progress) -> None:
        data = predictions.document.data
        self.predictions, judged = predictions, predictions.judged
        self._dismissed = Dismissed(predictions.document.source.layout.root)
        progress.report("Looking for wrong labels")
        self._reliability = learn_reliability(data, self._witnesses(data), judged)
        self._all = self._search(data, self._witnesses(data), judged, progress)
        self._pending = np.zeros_like(judged)  # images that a large edit left to be searched
        self._load = predictions.data.boxes_per_image()
        self._hidden = np.zeros((len(KINDS), len(predictions.boxes)), dtype=bool)
        self._hide(self._all)

    @property
    def found(self) -> Suspects:
        return self._all[~self._hidden[self._all.kind, self._all.prediction]]

    @property
    def dismissed_count(self) -> int:
        if not self._dismissed.keys:
            return 0
        return int(np.count_nonzero(self._hidden[self._all.kind, self._all.prediction]))

    def update(self, images: Bools) -> None:
        """Search images again after an edit. Too many for that are left to searcher."""
        data, judged = self.predictions.document.data, self.predictions.judged
        self._all = self._all[~images[self.predictions.boxes.image[self._all.prediction]]]
        images = images & judged
        self._pending = judged & (
            images | np.pad(self._pending, (0, len(images) - len(self._pending)))
        )
        if self._load[images[: len(self._load)]].sum() <= _AT_ONCE:
            self.adopt(
                find_suspects(data, self._witnesses(data), images, self._reliability), images
            )

    def searcher(self) -> Callable[[Progress], tuple[Suspects, Bools]] | None:
        """Return what is left, as work for another thread. Adopt it before the next large edit."""
        if not self._pending.any():
            return None
        data, images = self.predictions.document.data.snapshot(), self._pending.copy()
        witnesses = self._witnesses(data)
        return lambda progress: (self._search(data, witnesses, images, progress), images)

    def adopt(self, fresh: Suspects, images: Bools) -> None:
        fresh = fresh[self._pending[self.predictions.boxes.image[fresh.prediction]]]
        self._pending[np.flatnonzero(images)] = False
        self._all = Suspects.joined(self._all, fresh)
        self._hide(fresh)

    def group(self) -> ProblemGroup:
        found = self.found
        images = self.predictions.boxes.image[found.prediction]
        findings = Findings(images, found.row, np.full(len(found), NONE))
        return ProblemGroup(SUSPECTED, "warning", findings, lambda at: self._problem(found, at))

    def dismiss(self, suspect: SuspectedLabel) -> None:
        """Stop listing a suspect, now and whenever these predictions are loaded again."""
        chosen = self._all[self._all.prediction == suspect.proposal.prediction]
        self._dismissed.add(self._keys(chosen))
        self._hide(chosen)

    def restore_dismissed(self) -> None:
        self._dismissed.remove(self._keys(self._all))
        self._hidden[:] = False

    def _witnesses(self, data: Dataset) -> Dataset:
        """A class that the dataset does not label cannot be missing from it."""
        known = self.predictions.boxes.label < len(data.classes.entries)
        return replace(self.predictions.data, boxes=self.predictions.only(known))

    def _search(
        self, data: Dataset, witnesses: Dataset, images: Bools, progress: Progress
    ) -> Suspects:
        steps, parts = np.cumsum(images) // _IMAGES_PER_STEP, []
        count = int(steps.max(initial=0)) + 1
        for step in range(count):
            progress.report("Looking for wrong labels", step, count)
            parts.append(
                find_suspects(data, witnesses, images & (steps == step), self._reliability)
            )
        return Suspects.joined(*parts)

    def _hide(self, suspects: Suspects) -> None:
        if keys := self._dismissed.keys:
            chosen = suspects[np.array([k in keys for k in self._keys(suspects)], bool)]
            self._hidden[chosen.kind, chosen.prediction] = True

    def _keys(self, suspects: Suspects) -> Iterable[str]:
        """Name each by its kind, image and predicted box, which outlast edits of the labels."""
        predicted, own = self.predictions.boxes, suspects.prediction
        images, edges = self.predictions.data.images, predicted.edges[own]
        columns = suspects.kind.tolist(), predicted.image[own].tolist(), edges
        for kind, image, box in zip(*columns, strict=True):
            yield suspect_key(KINDS[kind], box, images.name(image))

    def _problem(self, found: Suspects, position: int) -> Problem:
        predictions, data = self.predictions, self.predictions.document.data
        kind, own, row = (int(c[position]) for c in (found.kind, found.prediction, found.row))
        predicted, seen = predictions.boxes, f"“{predictions.data.label_of(own)}”"
        scored = predictions.layer.scored
        witness = "the model" if scored else "the other set"
        verb = f"sees {seen} at {predicted.score[own]:.2f}" if scored else f"has {seen}"
        sees = f"{witness} {verb}"
        if kind == MISSING:
            x1, y1, x2, y2 = predicted.edges[own].round().astype(int).tolist()
            message = f"No label, but {sees} ({x2 - x1} × {y2 - y1} px at {x1}, {y1})."
        elif kind == WRONG_CLASS:
            message = f"Labelled “{data.label_of(row)}”, but {sees}."
        else:
            [overlap] = overlaps_of(predictions.data, own, data, np.array([row]))
            message = f"{seen} overlaps {witness}'s box by only {overlap:.0%}."
        image = int(predicted.image[own])
        return SuspectedLabel(
            KINDS[kind],
            "warning",
            message,
            file=predictions.document.source.label_file(image) if row == NONE else None,
            image=data.images.name(image),
            score=round(float(found.score[position]), 6),
            image_index=image,
            rows=() if row == NONE else (row,),
            proposal=Proposal(own, _WAYS[kind], row),
        )

"""The annotations that look unlike their class, alone or in one ranking with a model's doubts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from boxview.analysis.checks import ProblemGroup
from boxview.analysis.checks.base import Findings
from boxview.analysis.matching import Verdict
from boxview.analysis.query import Mark, Selection
from boxview.analysis.suspects import LEAST_SCORE, WRONG_CLASS
from boxview.document.document import Document
from boxview.document.layers.suspicions import SUSPECTED, Suspicions
from boxview.document.sharing import Dismissed, suspect_key
from boxview.model.arrays import NONE, Bools, Floats, Ints
from boxview.model.dataset import Dataset
from boxview.model.problem import Problem
from boxview.model.progress import Progress

if TYPE_CHECKING:
    from boxview.assist.looks import Looks
    from boxview.document.layers.comparison import Comparison

UNLIKE = "unlike-its-class"

_AGREED = -1.5  # log-odds; not more, since a model may have learnt the very mistake
_MOST_EVIDENCE = 4.0


@dataclass(frozen=True, slots=True)
class UnlikeLabel(Problem):
    likelier: int = field(kw_only=True)  # a class id


class Unlike:
    """A verdict holds until its annotation is edited."""

    def __init__(self, document: Document, looks: Looks, data: Dataset, progress: Progress) -> None:
        """Any thread may make one, with a snapshot as data, and its looks."""
        from boxview.assist.ranking import PRIOR, rank

        self._data, self._judged = document.data, data
        self._ranking = ranking = rank(
            looks.vectors, data, looks.known(data).nonzero()[0], progress
        )
        self._places = np.full(len(data.boxes), NONE)  # of each row in the ranking
        self._places[ranking.row] = np.arange(len(ranking.row))
        self._evidence = (_log_odds(ranking.score) - PRIOR).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
        self._suspects = ranking.row[ranking.score >= LEAST_SCORE]
        self._dismissed = Dismissed(document.source.layout.root)
        keys = self._keys(self._suspects)
        self._hidden = np.array([key in self._dismissed.keys for key in keys], dtype=bool)

    @property
    def judged_count(self) -> int:
        return len(self._ranking.row)

    @property
    def dismissed_count(self) -> int:
        return int(self._hidden.sum())

    @property
    def rows(self) -> Ints:
        """The suspects, the likeliest first."""
        rows: Ints = self._suspects[~self._hidden & self._holding(self._suspects)]
        return rows

    def neighbours(self, row: int) -> list[int]:
        """Return the living annotations that look most like one."""
        if not self._holding(np.array([row]))[0]:
            return []
        rows = self._ranking.neighbours[self._places[row]].tolist()
        return [each for each in rows if each != NONE and self._data.boxes.alive[each]]

    def dismiss(self, row: int) -> None:
        chosen = self._suspects == row
        self._dismissed.add(self._keys(self._suspects[chosen]))
        self._hidden |= chosen

    def restore_dismissed(self) -> None:
        self._dismissed.remove(self._keys(self._suspects))
        self._hidden[:] = False

    def group(self, suspicions: Suspicions | None) -> ProblemGroup:
        rows = self.rows
        score = self._ranking.score[self._places[rows]]
        if suspicions is not None:
            return self._joined(rows, score, suspicions)
        findings = Findings(self._data.boxes.image[rows], rows, np.full(len(rows), NONE))
        return ProblemGroup(UNLIKE, "warning", findings, lambda i: self._problem(rows[i], score[i]))

    def marks(self, comparison: Comparison | None) -> dict[str, Mark]:
        """Filter terms, which hold whichever list the suspects are in."""

        def select(suspicions: Suspicions | None) -> Selection:
            rows = self.group(suspicions).findings.rows
            return Selection(boxes=np.isin(np.arange(len(self._data.boxes)), rows))

        marks = {f"problem:{UNLIKE}": Mark("look unlike their class", partial(select, None))}
        if comparison is not None:
            joined = partial(select, comparison.suspicions)
            marks[f"problem:{SUSPECTED}"] = Mark("suspected label errors", joined)
        return marks

    def _joined(self, rows: Ints, score: Floats, suspicions: Suspicions) -> ProblemGroup:
        """Where both speak of a label's class, their evidence adds up."""
        theirs, found, predictions = suspicions.group(), suspicions.found, suspicions.predictions
        both = (found.kind == WRONG_CLASS) & self._holding(found.row)
        odds = _log_odds(found.score)
        odds[both] += self._evidence[self._places[found.row[both]]]
        alone = ~np.isin(rows, found.row[both])
        rows = rows[alone]
        agreed = predictions.matching.label_verdicts(predictions.threshold, rows) == Verdict.TRUE
        odds = np.concatenate([odds, _log_odds(score[alone]) + _AGREED * agreed])
        order, chance = np.argsort(-odds, kind="stable"), 1 / (1 + np.exp(-odds))

        def problem_at(position: int) -> Problem:
            at = int(order[position])
            if at >= len(found):
                return self._problem(rows[at - len(found)], chance[at])
            problem = replace(theirs[at], score=round(float(chance[at]), 6))
            if both[at] and found.row[at] in self._suspects:
                more = f" It looks like “{self._likelier_name(found.row[at])}”."
                return replace(problem, message=problem.message + more)
            return problem

        images = np.concatenate([theirs.findings.images, self._data.boxes.image[rows]])
        labels = np.concatenate([found.row, rows])
        findings = Findings(images[order], labels[order], np.full(len(order), NONE))
        return ProblemGroup(SUSPECTED, "warning", findings, problem_at)

    def _holding(self, rows: Ints) -> Bools:
        """Tell which rows were judged, and are still as they were then."""
        now, then = self._data.boxes, self._judged.boxes
        holding: Bools = (rows >= 0) & (rows < min(len(then), len(now)))
        holding[holding] = self._places[rows[holding]] != NONE
        rows = rows[holding]
        likelier = self._ranking.likelier[self._places[rows]]
        holding[holding] = (
            now.alive[rows]
            & (now.label[rows] == then.label[rows])
            & (now.edges[rows] == then.edges[rows]).all(axis=1)
            & np.isin(likelier, self._data.classes.order)
        )
        return holding

    def _likelier_name(self, row: int) -> str:
        return self._data.classes[int(self._ranking.likelier[self._places[row]])].name

    def _problem(self, row: int, score: float) -> Problem:
        data, image = self._data, int(self._data.boxes.image[row])
        return UnlikeLabel(
            UNLIKE,
            "warning",
            f"Labelled “{data.label_of(row)}”, but it looks like “{self._likelier_name(row)}”.",
            image=data.images.name(image),
            score=round(float(score), 6),
            image_index=image,
            rows=(int(row),),
            likelier=int(self._ranking.likelier[self._places[row]]),
        )

    def _keys(self, rows: Ints) -> Iterable[str]:
        """A dismissal is of one class for one box."""
        data = self._judged
        for row in rows.tolist():
            name = f"{data.images.name(int(data.boxes.image[row]))} {data.label_of(row)}"
            yield suspect_key(UNLIKE, data.boxes.edges[row], name)


def _log_odds(chance: Floats) -> Floats:
    chance = chance.clip(1e-9, 1 - 1e-9)
    return np.log(chance / (1 - chance))

"""Working through the suspected label errors in the Problems panel."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QObject

from boxview.analysis.checks import ProblemGroup
from boxview.analysis.suspects import KINDS, WRONG_CLASS, Suspects
from boxview.document.layers.suspicions import SUSPECTED, SuspectedLabel, Suspicions
from boxview.document.layers.unlike import UNLIKE, Unlike, UnlikeLabel
from boxview.model.arrays import Bools, Ints
from boxview.model.errors import BoxviewError
from boxview.model.problem import Problem
from boxview.ui.features.image_view import ImageView
from boxview.ui.features.predictions.accepting import MENU, Accepting
from boxview.ui.features.predictions.shown import ShownPredictions
from boxview.ui.features.problems import ProblemList
from boxview.ui.features.problems.remedies import Remedy
from boxview.ui.shell.actions import Action
from boxview.ui.shell.tasks import Job
from boxview.ui.shell.window import MainWindow

_TITLES = {"add": "Add it", "class": "Relabel", "box": "Move it"}


class SuspectReview(QObject):
    """Accepting or dismissing one goes on to the next, so each takes a single key."""

    def __init__(self, window: MainWindow, shown: ShownPredictions, accepting: Accepting) -> None:
        super().__init__(window)
        self._window, self._shown, self._accepting = window, shown, accepting
        self._problems = problems = window.feature(ProblemList)
        problems.remedies[SUSPECTED] = problems.remedies[UNLIKE] = [
            Remedy(_title, self._accept),
            Remedy("Dismiss", self._dismiss),
        ]
        self._search = Job(window.tasks)
        for signal in (window.state.edited, shown.loaded):
            signal.connect(self._search_again)
        problems.panel.chosen.connect(self._point_at)
        action = partial(Action, menu=MENU, group=50)
        window.action_table.add(
            action(
                "review_suspects",
                "Review suspected label errors",
                self._go_on,
                keys=("S",),
                needs="predictions with scores (Ctrl+L), or Shift+S first",
                tip="Go to the likeliest, then to the next; X accepts it, Shift+X dismisses it",
                enabled=lambda: bool(self._lists) and window.inspector.problems is not None,
            ),
            action(
                "restore_suspects",
                "List the dismissed ones again",
                self._restore,
                enabled=lambda: any(each.dismissed_count for each in self._lists),
            ),
        )

    @property
    def _suspicions(self) -> Suspicions | None:
        return self._shown.comparison.suspicions if self._shown.comparison else None

    @property
    def _unlike(self) -> Unlike | None:
        inspection = self._window.state.inspection
        return inspection.unlike if inspection else None

    @property
    def _lists(self) -> list[Suspicions | Unlike]:
        return [each for each in (self._suspicions, self._unlike) if each is not None]

    @property
    def _kind(self) -> str:
        """With predictions, one list holds both kinds of suspect."""
        return SUSPECTED if self._suspicions else UNLIKE

    def _search_again(self) -> None:
        """After an edit of many images, their suspects come back in the background."""
        self._search.stop()
        suspicions = self._suspicions
        if suspicions is not None and (work := suspicions.searcher()) is not None:

            def adopt(found: tuple[Suspects, Bools]) -> None:
                suspicions.adopt(*found)
                self.relist()

            self._search.start("Looking for wrong labels", work, adopt)

    def _point_at(self, problem: Problem) -> None:
        if isinstance(problem, SuspectedLabel):
            self._shown.reveal(problem.proposal.prediction, problem.proposal)

    def _accept(self, group: ProblemGroup, positions: Ints) -> None:
        index, suspect, state = self._index(), group[int(positions[0])], self._window.state
        if isinstance(suspect, UnlikeLabel):
            if state.edit("relabel 1 box", lambda e: e.relabel(suspect.rows, suspect.likelier)):
                self._go_on_from_fix(
                    index, f"Relabelled as “{state.data.label_of(suspect.rows[0])}”"
                )
        elif isinstance(suspect, SuspectedLabel) and self._accepting.carry_out(suspect.proposal):
            self._go_on_from_fix(index, self._window.status.message.text())

    def _go_on_from_fix(self, index: int, done: str) -> None:
        """The result stays in view, in an inset if the canvas goes on to another suspect."""
        view = self._window.feature(ImageView)
        result = view.snapshot()
        self._go_to(index, done)
        if self._problems.panel.listing.current() is not None:
            view.inset.present(result, done.partition(" · ")[0])

    def _dismiss(self, group: ProblemGroup, positions: Ints) -> None:
        index, suspect = self._index(), group[int(positions[0])]
        try:
            if self._suspicions is not None and isinstance(suspect, SuspectedLabel):
                self._suspicions.dismiss(suspect)
            if self._unlike is not None and suspect.kind in (UNLIKE, KINDS[WRONG_CLASS]):
                self._unlike.dismiss(suspect.rows[0])
        except BoxviewError as error:
            self._window.state.refused.emit(str(error))
            return
        self.relist()
        self._go_to(index, "Dismissed")

    def _restore(self) -> None:
        for each in self._lists:
            each.restore_dismissed()
        self.relist()

    def relist(self) -> None:
        if (inspection := self._window.state.inspection) is not None:
            inspection.list_suspects()
        self._window.inspector.refilter()
        self._window.inspector.problems_changed.emit()
        self._window.action_table.refresh()

    def _index(self) -> int:
        current = self._problems.panel.listing.current()
        return current[1] if current else 0

    def _go_on(self) -> None:
        """Go to the likeliest suspect, or from the one in sight to the next."""
        current, index = self._problems.panel.listing.current(), 0
        if current is not None and current[0].group.kind == self._kind:
            section, at = current
            if section.subject(at)[0] == self._window.state.image:
                index = (at + 1) % len(section.positions)
        self._go_to(index)

    def _go_to(self, index: int, done: str = "") -> None:
        window, panel = self._window, self._problems.panel
        if panel.listing.go_to(self._kind, index):
            panel.step(0)
            words = window.status.message.text()
        else:
            self._shown.choose(None)
            listed = any(each.group.kind == self._kind for each in panel.listing.sections)
            within = " within the filter" * bool(window.inspector.query)
            words = (
                "That was the last · S starts again" if listed else f"No suspect is left{within}"
            )
        window.status.say(" · ".join(filter(None, (done.partition(" · ")[0], words))))


def _title(group: ProblemGroup, position: int) -> str:
    problem = group[position]
    return _TITLES[problem.proposal.way if isinstance(problem, SuspectedLabel) else "class"]

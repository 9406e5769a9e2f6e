"""The list of problems under the centre view."""

from __future__ import annotations

import os
from contextlib import suppress

from msgspec.structs import replace
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent

from boxview.model.arrays import Ints
from boxview.model.errors import BoxviewError, counted
from boxview.model.problem import Problem
from boxview.ui.features.problems.listing import Listing, Section
from boxview.ui.features.problems.remedies import Remedy
from boxview.ui.shell.controls import Panel, label
from boxview.ui.shell.inspector import Inspector
from boxview.ui.shell.state import Mark, State
from boxview.ui.shell.text import shortened, without_flags
from boxview.ui.widgets.rows import Row, RowList

Offer = tuple[str, Remedy, Ints]  # a link's text, and the positions to run its remedy on


class ProblemPanel(Panel):
    chosen = Signal(object)  # the Problem to show

    def __init__(
        self, state: State, inspector: Inspector, remedies: dict[str, list[Remedy]]
    ) -> None:
        super().__init__("Problems")
        self._state, self._inspector, self._remedies = state, inspector, remedies
        self._listing, self._stale = Listing(), True
        self._rows: dict[int, Row] = {}  # by line; describing one may read a file
        self.list = RowList("Problems", self._describe)
        self.in_full = label(wrap=True)  # the current problem, where its row cuts it short
        self.in_full.setContentsMargins(12, 4, 12, 6)
        self.in_full.hide()
        self.body.addWidget(self.list, 1)
        self.body.addWidget(self.in_full)
        self.list.picked.connect(self._pick)
        self.list.clicked_at.connect(self._fold)
        self.list.opened.connect(self._open)
        self.list.linked.connect(self._follow_link)
        state.document_changed.connect(self._start_over)
        for signal in (inspector.problems_changed, state.filter_changed, state.blocked_changed):
            signal.connect(self._outdate)

    @property
    def listing(self) -> Listing:
        if self._stale and not self._state.editing:  # which keeps the user's place
            self._stale = False
            self._listing.fill(self._inspector.problems, self._inspector.matches)
        return self._listing

    def step(self, by: int) -> None:
        self.listing.step(by)
        self._show()
        self._announce()

    def offers(self) -> list[Offer]:
        """Return what can be done about the current problem."""
        current = self.listing.current()
        return [] if current is None else self._offers(*current)

    def run_offer(self, number: int) -> None:
        if (current := self.listing.current()) and number < len(offers := self.offers()):
            _, remedy, positions = offers[number]
            remedy.run(current[0].group, positions)

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._spell_out()

    def _spell_out(self) -> None:
        line = self.listing.current_line() if self.isVisible() else None
        row = None if line is None else self._describe(line)
        cut = row is not None and not self.list.fits(row)
        self.in_full.setText(shortened(f"{row.text}  {row.note}", 400) if row and cut else "")
        self.in_full.setVisible(cut)
        self.body.activate()

    def _start_over(self) -> None:
        self._listing = Listing()
        self._outdate()

    def _outdate(self) -> None:
        self._stale = True
        if self.isVisible():
            self._show()

    def _show(self) -> None:
        problems = self._inspector.problems
        listing = Listing() if problems is None else self.listing
        bar = self.list.verticalScrollBar()
        self._rows, scrolled = {}, bar.value()
        counts = dict.fromkeys(("error", "warning"), 0)
        for section in listing.sections:
            counts[section.group.severity] += len(section.positions)
        parts = [counted(count, severity) for severity, count in counts.items() if count]
        if problems is not None and (hidden := len(problems) - listing.count):
            parts.append(f"{hidden:,} outside the filter")
        self.summary.setText(" · ".join(parts))
        found = (
            "None within the filter. Shift+Esc clears it." if parts else "Nothing wrong was found."
        )
        self.list.empty_text = "Checking…" if problems is None else found
        self.list.show_rows(listing.lines)
        self._spell_out()
        bar.setValue(scrolled)
        if (line := listing.current_line()) is not None:
            self.list.set_current(line)

    # Lines

    def _offers(self, section: Section, index: int | None) -> list[Offer]:
        group, offers = section.group, []
        wanted = section.positions if index is None else section.positions[[index]]
        for remedy in self._remedies.get(group.kind, ()):
            if (index is None and not remedy.for_all) or not len(
                able := remedy.allowed(group, wanted)
            ):
                continue
            if index is not None:
                title = remedy.title
                offers.append(
                    (title if isinstance(title, str) else title(group, int(able[0])), remedy, able)
                )
            elif len(wanted) > 1:
                some = f" possible ({len(able):,})" * (len(able) < len(wanted))
                offers.append((remedy.for_all + some, remedy, able))
        return offers

    def _describe(self, line: int) -> Row:
        if line >= self.listing.lines or self._state.editing:
            return Row("")
        if line not in self._rows:
            self._rows[line] = self._row(*self.listing.at(line))
        return replace(self._rows[line], selected=line == self.listing.current_line())

    def _row(self, section: Section, index: int | None) -> Row:
        group = section.group
        links = tuple(title for title, _, _ in self._offers(section, index))
        shared = _shared_message(section)
        if index is None:
            caret = "caret-down" if self.listing.is_unfolded(section) else "caret-right"
            count = counted(len(section.positions), group.severity)
            count += f" · {shared.partition('. ')[0]}" if shared else ""
            tip = f"Filter by these with problem:{group.kind}"
            mark = Mark(f"{caret}-fill", group.severity)
            return Row(group.title, count, mark=mark, links=links, strong=True, tip=tip)
        problem, place = self._located(group[int(section.positions[index])])
        mark, tip = Mark("warning-fill", problem.severity), without_flags(str(problem))
        if problem.message == shared:  # the heading says it once
            return Row(place, mark=mark, links=links, indent=20, tip=tip)
        return Row(
            without_flags(problem.message),
            place,
            count="" if problem.score is None else f"{problem.score:.2f}",
            mark=mark,
            links=links,
            indent=20,
            sentence=True,
            tip=tip,
        )

    def _located(self, problem: Problem) -> tuple[Problem, str]:
        words, inspection = "", self._state.inspection
        if inspection is not None and not self._state.blocked:  # a save may be using the files
            with suppress(BoxviewError):
                problem, words = inspection.located(problem)
        name = os.path.basename(problem.file or "")
        about_box = problem.rows or problem.score is not None
        if problem.image and about_box and os.path.splitext(problem.image)[0] not in name:
            name = problem.image  # a file of many images says little
        words = words or (f"line {problem.line:,}" if problem.line else "")
        if problem.score is not None:
            words = ""  # its score and two links leave room for the name alone
        return problem, " · ".join(filter(None, (name * (name not in problem.message), words)))

    # The user's choices

    def _pick(self, line: int) -> None:
        self.listing.choose(line)
        self.list.viewport().update()
        self._spell_out()
        self._announce()

    def _announce(self) -> None:
        if (current := self.listing.current()) is not None:
            section, index = current
            self.chosen.emit(section.group[int(section.positions[index])])

    def _fold(self, line: int, _x: int = 0, _modifiers: Qt.KeyboardModifier | None = None) -> None:
        section, index = self.listing.at(line)
        if index is None:
            self.listing.unfold(section, not self.listing.is_unfolded(section))
            self._show()
            self.list.set_current(line)

    def _open(self, line: int) -> None:
        self._pick(line)
        self._fold(line)

    def _follow_link(self, line: int, number: int) -> None:
        section, index = self.listing.at(line)
        _, remedy, positions = self._offers(section, index)[number]
        self._pick(line)
        remedy.run(section.group, positions)


def _shared_message(section: Section) -> str:
    """Return the sentence that the problems of whole files have in common, if there is one."""
    if len(section.positions) < 2:
        return ""
    first, last = (section.group[int(section.positions[index])] for index in (0, -1))
    of_file = first.file is not None and first.line is None and not first.rows
    return first.message if of_file and first.message == last.message else ""

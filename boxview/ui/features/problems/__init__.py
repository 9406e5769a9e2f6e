"""The Problems panel, its keys and marks, and the checks that read files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from boxview.analysis.checks import ProblemGroup, check_pixels
from boxview.document.editor import Change
from boxview.document.inspection import PIXELS, TRAINERS
from boxview.document.repairs import audit
from boxview.model.arrays import Bools
from boxview.model.errors import BoxviewError, Cancelled, counted
from boxview.model.problem import Problem
from boxview.model.shape_faults import ShapeFaults
from boxview.ui.features.image_view import ImageView
from boxview.ui.features.problems.listing import Bookmark
from boxview.ui.features.problems.panel import ProblemPanel
from boxview.ui.features.problems.remedies import usual_remedies
from boxview.ui.features.side_panels import SidePanels
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import button, icon_button
from boxview.ui.shell.icons import icon
from boxview.ui.shell.state import IMAGE_VIEW, Mark
from boxview.ui.shell.tasks import Job, Task
from boxview.ui.shell.window import MainWindow

_HEIGHT = 204  # seven rows
# Up to here the pictures are checked unasked, since that takes only seconds.
_FEW_IMAGES, _FEW_PIXELS = 2000, 1_000_000_000
_PIXELS_TIP = "Decode every image, to find damaged files and pictures that occur twice"


class ProblemList(QObject):
    """To add a kind: Inspector.put_problems lists it, and remedies says what to offer."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state, self._inspector = window, window.state, window.inspector
        state, inspector, table = window.state, window.inspector, window.action_table
        self.remedies = usual_remedies(window)
        self.panel = panel = ProblemPanel(state, inspector, self.remedies)
        self._open_in: set[str] = set()  # the views under which the panel shows
        self._root: str | None = None
        self._previewing = False
        self._pixels = Job(window.tasks, self._follow_check)
        self._audit, self._shapes = Job(window.tasks), Job(window.tasks)
        self._visited: Bookmark | None = None  # the user went to it, and it is still there
        self._mended: list[Bookmark] = []
        self._folding = window.feature(SidePanels).folding
        self._marked: list[tuple[ProblemGroup, Bools]] | None = None  # with their images
        self._check_button = button("Check the pictures", self._check_pixels, _PIXELS_TIP, "link")
        panel.header.insertWidget(1, self._check_button)
        panel.header.addWidget(icon_button("x", "Hide the problems (Ctrl+P)", self._toggle))
        panel.hide()
        window.workspace.bottom.addWidget(panel)
        window.workspace.bottom.setSizes([1000, _HEIGHT])
        table.add(*self._actions())
        self._button = window.toolbar.add_button("end", table["problems"], "Problems", telling=True)
        panel.chosen.connect(self._go)
        table["undo"].triggered.connect(lambda: window.tasks.when_free(self._return_to_mended))
        state.image_markers.append(self._mark_image)
        state.document_changed.connect(self._start_over)
        state.view_changed.connect(self._place)
        state.edited.connect(self._confirm)
        state.edited.connect(self._follow_files)
        inspector.problems_changed.connect(self._count)
        inspector.checked.connect(self._begin)
        window.opener.opened.connect(self._begin)

    def show_panel(self) -> None:
        self._open_in.add(self._state.view)
        self._place()

    def _actions(self) -> Iterator[Action]:
        yield Action(
            "problems",
            "Problems",
            self._toggle,
            "View",
            40,
            keys=("Ctrl+P",),
            tip="List what is wrong with the dataset",
            enabled=lambda: self._state.document is not None,
            checked=lambda: self._state.view in self._open_in,
        )
        for word, by, key in (("next", 1, "N"), ("previous", -1, "Shift+N")):
            yield Action(
                f"{word}_problem",
                f"{word.capitalize()} problem",
                partial(self._step, by),
                "Go",
                20,
                keys=(key,),
                enabled=lambda: self._inspector.problems is not None,
                needs="the checks to finish",
            )
        for number, text, key in (
            (0, "Fix this problem", "X"),
            (1, "Fix it the other way", "Shift+X"),
        ):
            yield Action(
                f"remedy_{number + 1}",
                text,
                partial(self._mend, number),
                "Dataset",
                20,
                keys=(key,),
                enabled=lambda: self._state.editable and not self.panel.isHidden(),
                needs="a problem. N goes to one",
            )
        yield Action(
            "check_pixels",
            "Check the pictures",
            self._check_pixels,
            "Dataset",
            20,
            tip=_PIXELS_TIP,
            enabled=lambda: self._inspector.problems is not None and self._pixels.task is None,
        )

    def _start_over(self) -> None:
        self._pixels.stop()
        self._audit.stop()
        self._shapes.stop()
        self._visited, self._mended = None, []
        self._previewing = self._window.opener.loading
        document, before = self._state.document, self._root
        self._root = document.source.layout.root if document else None
        if self._root != before:  # a reload, or the rest after a preview, leaves the panel open
            self._open_in = set()
        self._place()

    def _begin(self) -> None:
        problems, data = self._inspector.problems, self._state.data
        if problems is None or self._window.opener.loading:
            return
        if problems.count("error") or data.problems:
            self._open_in.add(IMAGE_VIEW)
        self._place()
        self._check_files()
        if (document := self._state.document) is not None and document.source.faults is None:
            work = document.source.shape_faults
            self._shapes.start("Checking shapes", work, self._take_shapes, quiet=True)
        pixels = data.images.stored_size.prod(axis=1, dtype=np.int64).sum()
        if data.images.count <= _FEW_IMAGES and pixels <= _FEW_PIXELS:
            self._check_pixels()

    def _toggle(self) -> None:
        self._open_in ^= {self._state.view}
        self._place()

    def _place(self) -> None:
        self.panel.setVisible(self._state.view in self._open_in)
        if IMAGE_VIEW not in self._open_in:
            self._folding.take_room_back()
        self._window.action_table.refresh()

    def _count(self) -> None:
        problems, self._marked = self._inspector.problems, None
        if problems is None or self._previewing:
            text, picture = "Checking", icon("hourglass", "muted")
        elif len(problems):
            text = counted(len(problems), "problem")
            picture = icon("warning-fill", "error" if problems.count("error") else "warning")
        else:
            text, picture = "No problems", icon("check", "good")
        self._button.setText(text)
        self._button.setIcon(picture)
        unchecked = problems is not None and PIXELS not in problems.sources
        self._check_button.setVisible(unchecked and self._pixels.task is None)

    def _mark_image(self, image: int) -> Mark | None:
        problems = self._inspector.problems
        if problems is None:
            return None
        if self._marked is None:
            self._marked = [(group, problems.images_in(group)) for group in problems.groups]
        if not (groups := [group for group, marked in self._marked if marked[image]]):
            return None
        return Mark("warning-fill", groups[0].severity, "\n".join(each.title for each in groups))

    def _step(self, by: int) -> None:
        if self.panel.listing.count:
            self.panel.step(by)
            self._window.focus_view()
        else:
            where = " within the filter" * bool(self._inspector.query)
            self._window.status.say(f"There are no problems{where}")

    def _go(self, problem: Problem) -> None:
        current = self.panel.listing.current()
        self._visited = Bookmark(*current) if current else None
        typing_in_list = self.panel.list.hasFocus()
        if problem.image_index is not None:
            self._state.show_view(IMAGE_VIEW, visit=True)
            self.show_panel()
            self._folding.lend_room()
            # One box of a pair, so that Del or a digit does not hit both.
            self._window.feature(ImageView).reveal(problem.image_index, problem.rows[:1])
        self.show_panel()
        if typing_in_list:
            self.panel.list.setFocus()
        offers = zip(("X", "Shift+X"), self.panel.offers(), strict=False)
        keys = [f"{key}: {offer[0]}" for key, offer in offers]
        self._window.status.say(" · ".join([*keys, "N: next problem"]))

    def _mend(self, number: int) -> None:
        current, state = self.panel.listing.current(), self._state
        if current is None:
            self._window.status.say("Go to a problem first, with N")
        elif number >= len(self.panel.offers()):
            self._window.status.say("This problem has no such fix")
        elif current[0].subject(current[1])[0] not in (state.image, -1):
            self.panel.step(0)  # the user has moved on, and should see what the key would change
        else:
            self.panel.run_offer(number)

    def _confirm(self, change: Change) -> None:
        """The keys that the status bar named are those of a problem that may be gone."""
        if self._visited is None or self.panel.listing.current() is not None:
            return
        if change.cause != "undo":
            self._mended.append(self._visited)
        if change.cause == "edit" and (document := self._state.document):
            text = document.editor.history.done[-1].text
            self._window.status.say(f"Done: {text} · Ctrl+Z undoes it · N: next problem")
        self._visited = None

    def _return_to_mended(self) -> None:
        if (
            self._mended
            and self.panel.isVisible()
            and self.panel.listing.return_to(self._mended[-1])
        ):
            self._mended.pop()
            self.panel.step(0)

    def _follow_files(self, change: Change) -> None:
        """A save adds no fault, so a dataset that had none is spared another look."""
        problems = self._inspector.problems
        had_faults = problems is not None and problems.sources.get(TRAINERS, True)
        if change.cause == "reload" or (change.cause == "save" and had_faults):
            self._check_files()

    def _check_files(self) -> None:
        if (document := self._state.document) is not None:
            self._audit.start(
                "Checking label files", partial(audit, document), self._take_audit, quiet=True
            )

    def _take_audit(self, found: list[Problem]) -> None:
        problems = self._inspector.problems
        first = problems is not None and TRAINERS not in problems.sources
        self._inspector.put_problems(TRAINERS, found)
        if first and any(problem.severity == "error" for problem in found):
            self._open_in.add(IMAGE_VIEW)
            self._place()

    def _take_shapes(self, faults: ShapeFaults) -> None:
        def errors() -> int:
            problems = self._inspector.problems
            return 0 if problems is None else problems.count("error")

        def show(before: int) -> None:
            if errors() > before:
                self._open_in.add(IMAGE_VIEW)
                self._place()

        self._inspector.take_shape_faults(faults, partial(show, errors()))

    def _check_pixels(self) -> None:
        if self._pixels.task is None:
            work = partial(check_pixels, self._state.data.images.copy())
            self._pixels.start("Checking pictures", work, self._take, self._fail)

    def _follow_check(self, _task: Task | None) -> None:
        self._count()
        self._window.action_table.refresh()

    def _take(self, found: list[Problem]) -> None:
        self._inspector.put_problems(PIXELS, found)
        if found or self._state.data.images.count > _FEW_IMAGES:
            self._window.status.say(f"Checking the pictures found {counted(len(found), 'problem')}")

    def _fail(self, error: BoxviewError) -> None:
        if not isinstance(error, Cancelled):
            self._window.notices.post("pixels", f"The pictures were not checked. {error}", "error")

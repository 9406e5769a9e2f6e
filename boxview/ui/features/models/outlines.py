"""Turning boxes into outlines by a key, and refining one by clicks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QColor, QPainter

from boxview.document import conversion
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.arrays import NO_ROWS, Floats, Ints
from boxview.model.errors import BoxviewError, counted
from boxview.model.forms import Form
from boxview.model.progress import Progress
from boxview.model.shapes import Kind
from boxview.ui.canvas import picking, points, shapes
from boxview.ui.canvas.tools.base import Keys, Tool
from boxview.ui.canvas.viewport import Viewport
from boxview.ui.features.editing import edits
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.actions import Action
from boxview.ui.shell.state import IMAGE_VIEW, State
from boxview.ui.shell.tasks import Job
from boxview.ui.shell.window import ExclusiveWork, MainWindow
from boxview.ui.widgets.weights import WeightsGetter

if TYPE_CHECKING:
    from boxview.assist.outlining import Click, Outliner

_MENU = "Edit/Convert"
_DOTS = {True: QColor("#3ddc84"), False: QColor("#ff5252")}


class Prompt(Struct, frozen=True):
    """What the model is told about one object."""

    row: int
    edges: Floats
    clicks: tuple[Click, ...] = ()


class RefineTool(Tool):
    hint = "Click adds · Shift+click excludes · Enter, then a click, outlines the next box"

    def __init__(
        self,
        state: State,
        view: Viewport,
        prompt: Callable[[], Prompt | None],
        ask: Callable[[Prompt], object],
    ) -> None:
        super().__init__(state, view, lambda form: None)
        self._prompt, self._ask = prompt, ask

    def press(self, point: Floats) -> None:
        state = self.state
        if (prompt := self._prompt()) is not None:
            x, y = self.placed(point).tolist()
            self._ask(Prompt(prompt.row, prompt.edges, (*prompt.clicks, (x, y, not self.shift))))
            return
        hits = picking.rows_at(
            state.forms, state.data, state.visible_here(), point, self.view.scale
        )
        state.select(hits[:1])
        if (prompt := self._prompt()) is not None:
            self._ask(prompt)

    def keys(self) -> Keys:
        return {Qt.Key.Key_Return: lambda: self.state.select(NO_ROWS)}

    def paint(self, painter: QPainter) -> None:
        prompt = self._prompt()
        for x, y, there in prompt.clicks if prompt else ():
            shapes.paint_dot(painter, self.view.point(np.array([x, y])), _DOTS[there], 5)


class Outlining(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._image_view = window.feature(ImageView)
        self._weights = WeightsGetter(window)
        self._work, self._job = ExclusiveWork(window), Job(window.tasks)
        self._kind = Kind.POLYGON
        self._asked: Prompt | None = None  # whose answer is awaited
        # By the id of the form that each gave, so that undo takes a click back as well.
        self._prompts: dict[int, Prompt] = {}
        state = window.state
        state.document_changed.connect(self._forget)
        action = partial(
            Action,
            menu=_MENU,
            group=10,
            enabled=lambda: state.editable and len(state.selection) > 0,
            needs="a selected box",
        )
        window.action_table.add(
            action(
                "outline",
                "Outline the selection with a model",
                self._outline_selection,
                keys=("U",),
                tip="Find the object's outline in each selected box; clicks then refine it",
                contexts=("box",),
            ),
            action(
                "outline_as_masks",
                "Outline the selection as masks",
                partial(self._outline_selection, Kind.MASK),
                keys=("Shift+U",),
            ),
            action(
                "outline_all",
                "Outline every box with a model",
                self._outline_every_box,
                enabled=lambda: state.editable,
            ),
        )

    @cached_property
    def _outliner(self) -> Outliner:
        from boxview.assist.outlining import Outliner

        return Outliner()

    def _forget(self) -> None:
        self._job.stop()
        self._asked, self._prompts = None, {}

    def _prepare(self, kind: Kind, then: Callable[[], object], *, whole: bool) -> None:
        """Get the model, unless the files cannot hold that kind."""
        from boxview.assist.weights import SAM

        if why := edits.refusal_of(self._state, kind, converting=whole):
            raise BoxviewError(why)
        self._kind = kind
        self._weights.require(SAM, then)

    def _outline_selection(self, kind: Kind = Kind.POLYGON) -> None:
        state, rows = self._state, self._state.selection
        one = state.only_selected() is not None and state.view == IMAGE_VIEW
        whole = len(rows) == np.count_nonzero(state.data.boxes.alive)
        self._prepare(kind, self._refine if one else partial(self._outline, rows), whole=whole)

    def _outline_every_box(self) -> None:
        from boxview.assist.outlining import without_outline

        shown = self._state.shown_boxes()
        rows = without_outline(self._state.data, np.flatnonzero(shown))
        whole = bool((shown == self._state.data.boxes.alive).all())
        self._prepare(Kind.POLYGON, partial(self._outline, rows), whole=whole)

    def _outline(self, rows: Ints) -> None:
        state, kind = self._state, self._kind
        outliner, one_kind = self._outliner, edits.refusal_of(state, kind) is not None

        def work(progress: Progress) -> tuple[dict[int, Form], int]:
            forms = outliner.outline_all(state.data, rows, kind, progress)
            rest = np.setdiff1d(rows, list(forms))
            if one_kind:  # the files could not hold the rest as boxes
                as_they_are = partial(conversion.converted, kind=kind)
                forms |= conversion.changed_forms(state.data, rest, as_they_are, progress)
            return forms, len(rest)

        def finish(result: tuple[dict[int, Form], int]) -> None:
            forms, missed = result
            what = counted(len(rows) - missed, "box")

            def show(_: None) -> None:
                self._image_view.show_shapes()
                rest = f"; nothing was found in {missed:,}" if missed else ""
                self._window.status.say(f"Outlined {what}{rest} · Ctrl+Z undoes it")

            state.reshape_all(f"outline {what}", forms, show)

        self._work.start("Outlining", work, finish, lambda error: state.refused.emit(str(error)))

    # One object

    def _refine(self) -> None:
        if (prompt := self._prompt()) is not None:
            canvas = self._image_view.canvas
            self._image_view.show_shapes()
            canvas.setFocus()
            canvas.mouse.set_tool(RefineTool(self._state, canvas.view, self._prompt, self._ask))
            self._ask(prompt)

    def _prompt(self) -> Prompt | None:
        """Return what has been said about the selected object."""
        boxes, row = self._state.data.boxes, self._state.only_selected()
        if row is None:
            return None
        if self._asked is not None and self._asked.row == row:
            return self._asked
        form_id = int(boxes.form[row])
        known, forms = self._prompts.get(form_id), self._state.data.forms
        if known and known.row == row and (forms[form_id].edges == boxes.edges[row]).all():
            return known
        return Prompt(row, boxes.edges[row].copy())

    def _ask(self, prompt: Prompt) -> None:
        data, outliner, kind, row = self._state.data, self._outliner, self._kind, prompt.row
        image, before = int(data.boxes.image[row]), self._geometry(row)

        def work(_: Progress) -> Form | None:
            try:
                return outliner.outline(data.images, image, prompt.edges, kind, prompt.clicks)
            except UnreadableImage as error:
                raise BoxviewError(f"The image cannot be read: {error}.") from error

        def finish(found: Form | None) -> None:
            self._asked = None
            if found is None or found.shape is None:
                self._window.status.say("Nothing was found there")
            elif self._geometry(row) == before:  # and not edited meanwhile
                form = points.reshaped(data.forms_of([row])[0], found.shape)
                text = "refine an outline" if prompt.clicks else "outline 1 box"
                if self._state.reshape(text, row, form):
                    self._prompts[int(data.boxes.form[row])] = prompt

        def fail(error: BoxviewError) -> None:
            self._asked = None
            self._window.tasks.report(error)

        self._asked = prompt
        self._job.start("Outlining", work, finish, fail)

    def _geometry(self, row: int) -> object:
        boxes = self._state.data.boxes
        alive = row < len(boxes) and boxes.alive[row]
        return (boxes.edges[row].tolist(), int(boxes.form[row])) if alive else None

"""The Import panel, and the notices about how a dataset was read that lead to it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from PySide6.QtCore import QObject

from boxview.document import stored_options
from boxview.document.document import Document, Request
from boxview.document.loading import is_archive
from boxview.document.storage import SaveReport
from boxview.files.paths import shown
from boxview.formats.discovery.layout import UnknownColumns
from boxview.formats.options import AmbiguousDataset, Options
from boxview.model.errors import BoxviewError, counted
from boxview.model.problem import Problem
from boxview.ui.features.files.unpacking import offer_to_unpack
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import button
from boxview.ui.shell.messages import Buttons, Level
from boxview.ui.shell.text import options_named
from boxview.ui.shell.window import MainWindow

if TYPE_CHECKING:
    from boxview.document.images.merging import ClassMap, Merge
    from boxview.document.layers.bring_in import Incoming

_READ_ONLY = "read-only"
_SWITCHES = {"upright": "Turn upright", "stored": "Use stored pixels"}
WAYS_IN = {"images": "Find the images…", "encoding": "Choose the encoding…"}
_GRAVE = {"notation", "images"}  # until these are settled, the boxes shown are wrong or blind


class Importing(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._chosen: Request | None = None  # remembered once it has opened
        state = window.state
        action = partial(Action, menu="File", group=10)
        window.action_table.add(
            action(
                "import",
                "Import panel…",
                self.review,
                keys=("Ctrl+I",),
                icon="sliders",
                tip="See how the dataset was read, and change that",
                enabled=lambda: state.document is not None,
            ),
            action(
                "bring_in",
                "Bring in labels…",
                self._open_bring_in,
                keys=("Ctrl+Shift+I",),
                icon="download-simple",
                tip="Add labels from a file in any format, or replace these with them",
                enabled=lambda: state.editable,
            ),
            action(
                "merge",
                "Merge a dataset…",
                partial(self._open_bring_in, "merge"),
                tip="Add another dataset of any format to this one, pictures included",
                enabled=lambda: state.editable,
            ),
        )
        window.opener.failure_handlers.append(self._offer_way_out)
        window.opener.opened.connect(self._follow_opening)
        window.opener.returned.connect(self._post_notices)
        window.saver.failure_handlers.append(self._unpack_to_save)
        window.saver.saved.connect(self._follow_save)

    # Choosing how to read

    def review(self, focus: str = "format") -> None:
        if (document := self._window.state.document) is not None:
            self._open_panel(document.request, focus)

    def _open_panel(self, request: Request, focus: str = "format") -> None:
        from boxview.ui.features.importing.panels import OpenPanel

        window, document = self._window, self._window.state.document
        panel = OpenPanel(window, window.tasks, request, self._open_as)
        if document and document.request.path == request.path and window.state.editable:
            tip = "Add labels from a file in any format to the open dataset"
            bring = button("Bring in labels…", partial(panel.finish, self._open_bring_in), tip)
            panel.footer.insertWidget(1, bring)
        panel.form.rows[focus].setFocus()
        panel.open()

    def _open_as(self, request: Request) -> None:
        def load() -> None:
            self._chosen = request
            self._window.opener.load(request.path, request.options, remembered=False)

        self._window.saver.before_leaving(load)

    def _offer_way_out(self, request: Request, error: BoxviewError) -> bool:
        self._chosen = None
        if isinstance(error, AmbiguousDataset | UnknownColumns):
            self._open_panel(request)
        elif (named := options_named(str(error))) and os.path.exists(request.path):
            buttons = [self._panel_button(request, named)]
            self._window.notices.post("open", str(error), "error", buttons)
        else:
            return False
        return True

    # Notices

    def _follow_opening(self) -> None:
        window, document = self._window, self._window.state.document
        assert document is not None
        chosen, self._chosen = self._chosen, None
        if chosen is not None and chosen.path == document.request.path:
            try:
                stored_options.remember_choices(chosen.path, chosen.options, document.source.layout)
            except BoxviewError as error:
                window.notices.post("choices", f"Not remembered. {error}", "warning")
        self._post_notices()
        if is_archive(document.request.path) and chosen is None:
            offer_to_unpack(window, document)

    def _post_notices(self) -> None:
        window, document = self._window, self._window.state.document
        assert document is not None
        # The newest notice is on top, so the gravest go last.
        for notice in sorted(document.notices, key=_is_grave, reverse=True)[::-1]:
            buttons = self._buttons(document, notice)
            level: Level = "warning" if _is_grave(notice) else "info"
            key = f"reading: {notice}" if notice in document.source.layout.notices else _READ_ONLY
            window.notices.post(key, notice, level, buttons)
        if foreign := [each for each in document.data.problems if names_encoding(each)]:
            name, more = shown(foreign[0].file or "", document.source.layout.root), len(foreign) - 1
            text = f"{name} and {counted(more, 'more file')} are" if more else f"{name} is"
            encoding = (document.request.options.encoding or "utf-8").upper()
            text += f" not {encoding} text, and could not be read."
            choose = self._panel_button(document.request, ["encoding"])
            window.notices.post("encoding", text, "warning", [choose])

    def _follow_save(self, report: SaveReport) -> None:
        if report.files:
            self._window.notices.dismiss(_READ_ONLY)

    def _unpack_to_save(self, _error: BoxviewError) -> bool:
        document = self._window.state.document
        if document is None or document.storage.archive is None:
            return False
        offer_to_unpack(self._window, document, save=True)
        return True

    def _buttons(self, document: Document, notice: str) -> Buttons:
        if notice not in document.source.layout.notices:  # it says why saving is impossible
            unpack = partial(offer_to_unpack, self._window, document)
            export = self._window.saver.failure_buttons
            return [("Unpack…", unpack), *export] if document.storage.archive else export
        named, request = options_named(notice), document.request
        buttons: list[tuple[str, Callable[[], object]]] = []
        for name, value in named.items():
            if value is not None:
                options = Options.checked(**{name: value}).over(request.options)
                switch = partial(self._open_as, replace(request, options=options))
                buttons.append((_SWITCHES.get(value, f"Read as {value}"), switch))
        return [*buttons, self._panel_button(request, named)]

    def _panel_button(
        self, request: Request, named: Collection[str]
    ) -> tuple[str, Callable[[], object]]:
        """Lead to the field of the first option that a message names."""
        focus = next(iter(named), "format")
        return WAYS_IN.get(focus, "Import panel…"), partial(self._open_panel, request, focus)

    # Bringing labels in

    def _open_bring_in(self, way: str = "add") -> None:
        from boxview.ui.features.importing.bring_in import BringInPanel

        window, document = self._window, self._window.state.document
        if document is not None and window.state.editable:
            bring, merge = partial(self._bring, document), partial(self._merge, document)
            BringInPanel(window, document, bring, merge, way).open()

    def _merge(self, document: Document, plan: Merge, mapping: ClassMap) -> None:
        state, count = self._window.state, len(plan.images) + len(plan.job.rows)

        def show(_: object) -> None:
            state.go_to(int(plan.owners.max()))
            self._window.status.say(f"Added {counted(len(plan.images), 'image')}; not saved yet")

        if state.document is not document:
            state.refused.emit("The dataset was read again meanwhile. Merge the other again.")
        else:
            state.edit_many(count, "merge a dataset", lambda e: plan.apply(e, mapping), show)

    def _bring(self, document: Document, incoming: Incoming, replacing: bool) -> None:
        from boxview.document.layers.bring_in import bring_in

        state, count = self._window.state, len(incoming.fresh) + len(incoming.replaced) * replacing

        def show(_: None) -> None:
            added = incoming.data.boxes.image[incoming.fresh]
            if len(added) and state.image not in added:
                state.go_to(int(added.min()))
            removed = f" and removed {len(incoming.replaced):,}" * replacing
            self._window.status.say(f"Added {counted(len(added), 'box')}{removed}; not saved yet")

        if state.document is not document:
            state.refused.emit("The dataset was read again meanwhile. Bring the labels in again.")
        else:
            change = partial(bring_in, incoming=incoming, replace=replacing)
            state.edit_many(count, "bring in labels", change, show)


def names_encoding(problem: Problem) -> bool:
    return "encoding" in options_named(problem.message)


def _is_grave(notice: str) -> bool:
    return bool(_GRAVE & options_named(notice).keys())

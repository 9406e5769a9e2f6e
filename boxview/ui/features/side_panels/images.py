"""The list of images."""

from __future__ import annotations

from functools import partial

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu

from boxview.analysis.query import split_term, with_terms, without_key
from boxview.files.paths import shown
from boxview.model.arrays import NO_ROWS
from boxview.model.images import ImageFlag
from boxview.ui.shell.actions import ActionTable
from boxview.ui.shell.controls import Panel, add_choice, menu_button
from boxview.ui.shell.inspector import Inspector
from boxview.ui.shell.state import Mark, State
from boxview.ui.shell.text import caption
from boxview.ui.widgets.rows import Row, RowList

_NO_SPLIT = "no split"


class ImagePanel(Panel):
    def __init__(self, state: State, actions: ActionTable, inspector: Inspector) -> None:
        super().__init__("Images")
        self._state, self._actions, self._inspector = state, actions, inspector
        self._splits: dict[str, int] = {}
        self._split: str | None = None  # set when all shown images are in one
        self._unsaved = np.zeros(0, dtype=bool)
        self.list = RowList(
            "Images", self._describe, "No image matches. Shift+Esc clears the filter."
        )
        self.list.make_opaque()
        self.splits = menu_button("Split", "Show the images of one split", self._list_splits)
        self.header.addWidget(self.splits)
        self.body.addWidget(self.list)
        self.list.picked.connect(self._go)
        self.list.menu_requested.connect(self._open_menu)
        state.document_changed.connect(self._show_images)
        state.filter_changed.connect(self._show_images)
        state.image_changed.connect(self._show_current)
        state.edited.connect(self._show_edits)
        for signal in (
            state.appearance_changed,
            inspector.problems_changed,
            inspector.review_changed,
        ):
            signal.connect(self.list.viewport().update)

    def _show_images(self) -> None:
        state, images = self._state, self._state.data.images
        count, self._splits = len(state.shown_images), images.splits()
        self.summary.setText(f"{count:,}" + f" of {images.count:,}" * (count < images.count))
        self.splits.setVisible(any(self._splits))
        self.splits.setEnabled(len(self._splits) > 1)
        splits = images.split[state.shown_images]
        self._split = (
            images.split_names[splits[0]] if count and (splits == splits[0]).all() else None
        )
        split = "all splits" if self._split is None else self._split
        self.splits.setText(caption(split or _NO_SPLIT, 12))
        self.list.show_rows(count)
        self._show_current()
        self._show_edits()

    def _show_current(self) -> None:
        self.list.set_current(self._state.place_of(self._state.image))

    def _show_edits(self) -> None:
        document = self._state.document
        if self._state.editing:
            return
        self._unsaved = np.zeros(len(self._state.data.images), dtype=bool)
        self._unsaved[document.storage.unsaved_images() if document else NO_ROWS] = True
        self.list.viewport().update()

    def _describe(self, place: int) -> Row:
        state, images = self._state, self._state.data.images
        image = int(state.shown_images[place])
        unsaved = bool(self._unsaved[image])
        several_splits = self._split is None and len(self._splits) > 1
        root = state.document.source.layout.root if state.document else ""
        return Row(
            images.name(image),
            note="•" * unsaved,
            tag=images.split_of(image) if several_splits else "",
            count=f"{len(state.data.boxes.rows_of(image)):,}",
            mark=state.mark_of(image) or Mark(""),
            selected=image == state.image,
            dim=images.has(image, ImageFlag.MISSING),
            tip=lambda: shown(images.paths[image], root) + "\nHas unsaved edits" * unsaved,
        )

    def _go(self, place: int) -> None:
        self._state.go_to(int(self._state.shown_images[place]))

    def _open_menu(self, place: int, position: QPoint) -> None:
        self._go(place)
        self._actions.popup("image", position)

    def _list_splits(self, menu: QMenu) -> None:
        choices = [
            (None, "All splits", sum(self._splits.values())),
            *((name, name or _NO_SPLIT, count) for name, count in self._splits.items()),
        ]
        for chosen, name, count in choices:
            run = partial(self._choose_split, chosen)
            add_choice(menu, f"{caption(name)}\t{count:,}", chosen == self._split, run)

    def _choose_split(self, split: str | None) -> None:
        query = without_key(self._inspector.query, "split")
        if split is not None:
            query = with_terms(query, split_term(split))
        self._inspector.set_query(query)

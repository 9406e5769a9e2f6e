"""A grid under its bar of controls, following the window's filter, selection and edits."""

from __future__ import annotations

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QMenu, QWidget

from boxview.document.editor import Change
from boxview.model.arrays import NO_ROWS
from boxview.model.errors import counted
from boxview.ui.features.editing import edits
from boxview.ui.features.grids.grid import TileGrid
from boxview.ui.features.grids.loader import TileLoader
from boxview.ui.features.grids.tiles import FILE_ORDER, Tiles
from boxview.ui.shell.controls import (
    ElidedLabel,
    add_choice,
    below,
    button,
    column,
    label,
    menu_button,
    slider,
)
from boxview.ui.shell.tasks import delayed
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.choosing import ClassPicker
from boxview.ui.widgets.views import view_bar

_SMALLEST, _LARGEST, _STEP = 56, 400, 16


class GridView(QWidget):
    """It does no work while hidden, and gathers what one event changes into one rearranging."""

    def __init__(self, window: MainWindow, tiles: Tiles, loader: TileLoader) -> None:
        super().__init__()
        self._window, self._state, self._tiles, self._loader = window, window.state, tiles, loader
        state, inspector = window.state, window.inspector
        self._sort, self._grouped = FILE_ORDER, True
        self._setting = f"{tiles.title.lower()}_size"
        self._stale, self._from_top, self._follows = True, False, True
        self._away = False  # on a visit to the Image view
        self._moved = NO_ROWS  # the items edited since the last arranging
        self._soon = delayed(self, self._catch_up)
        side = min(max(window.settings.get(self._setting, tiles.usual_side), _SMALLEST), _LARGEST)
        self.grid = grid = TileGrid(tiles, loader, side)
        self.setFocusProxy(grid)
        self.setLayout(column(self._make_bar(side), grid, gap=0))
        grid.picked.connect(self._show_counts)
        grid.heading_clicked.connect(inspector.write)
        grid.menu_requested.connect(partial(window.action_table.popup, tiles.noun))
        grid.zoomed.connect(lambda by: self._size.setValue(self._size.value() + by * _STEP))
        state.document_changed.connect(self._follow_document)
        inspector.query_changed.connect(self._start_over)
        state.filter_changed.connect(self.refresh)
        state.edited.connect(self._follow_edit)
        state.appearance_changed.connect(self.refresh)
        for signal in (inspector.problems_changed, inspector.review_changed):
            signal.connect(self._schedule)
        state.selection_changed.connect(self._follow_focus)
        state.image_changed.connect(self._follow_focus)
        state.blocked_changed.connect(self._show_counts)
        state.view_changed.connect(self._note_visit)

    def refresh(self) -> None:
        """Arrange the tiles afresh, before they are next painted."""
        self._stale = True
        self._schedule()

    def _make_bar(self, side: int) -> QFrame:
        table = self._window.action_table
        self._summary = ElidedLabel()
        tip = "Give the selected boxes another class (1–9, or Ctrl+E)"
        self._relabel = button("Change class", self._pick_class, tip, "compact")
        self._relabel.setText("Change class ▾")
        tip = "Delete the selected boxes (Del)"
        self._delete = button("Delete", lambda: table["delete"].trigger(), tip, "compact")
        self._sorting = menu_button("Sort", "Sort and group", self._list_sorts)
        self._sorting.setText(f"Sort: {self._sort}")
        self._sorting.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        tip = "The size of the tiles (+, -, or Ctrl+wheel)"
        self._size = slider("Tile size", tip, _SMALLEST, _LARGEST, _STEP)
        self._size.setPageStep(3 * _STEP)
        self._size.setValue(side)
        self._size.setFixedWidth(84)
        self._size.valueChanged.connect(self._resize_tiles)
        self._size_word = label("Size", "muted")
        controls = self._relabel, self._delete, self._sorting, self._size_word, self._size
        return view_bar(self._summary, *controls)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Leave the summary its room. Keys and the wheel size the tiles too."""
        self._size_word.setVisible(self.width() >= 720)
        self._size.setVisible(self.width() >= 620)

    def _list_sorts(self, menu: QMenu) -> None:
        sort, grouped, tiles = self._sort, self._grouped, self._tiles
        for each in tiles.sorts:
            add_choice(menu, each.capitalize(), each == sort, partial(self.sort_by, each, grouped))
        menu.addActions(tiles.sort_actions)
        menu.addSeparator()
        toggle = partial(self.sort_by, sort, not grouped)
        add_choice(menu, f"Group by {tiles.grouping}", grouped, toggle)

    def sort_by(self, sort: str, grouped: bool) -> None:
        self._sort, self._grouped = sort, grouped
        self._sorting.setText(f"Sort: {sort}")
        self._start_over()

    def _resize_tiles(self, side: int) -> None:
        self._window.settings.set(self._setting, side)
        self.grid.set_side(side)

    def _pick_class(self) -> None:
        ClassPicker(self, self._state, below(self._relabel), partial(edits.set_class, self._state))

    # Following the window

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            # Back from a visit, the place matters more than what was selected there.
            self._follows = not self._tiles.of_boxes or (
                not self._away and len(self._state.selection) > 0
            )
            self._catch_up()
            self._drop_unseen_selection()
            self._away = False

    def hideEvent(self, event: QHideEvent) -> None:
        self._loader.want((), 0)

    def _note_visit(self) -> None:
        if self._state.view != self._tiles.title:
            self._away = self._state.came_from == self._tiles.title

    def _schedule(self) -> None:
        if self.isVisible():
            self.grid.catch_up = self._catch_up
            self._soon.start()

    def _follow_document(self) -> None:
        """A sort that was worked out for one dataset says nothing about the next."""
        if self._sort in self._tiles.sorts:
            self._start_over()
        else:
            self.sort_by(FILE_ORDER, grouped=True)

    def _start_over(self) -> None:
        self._from_top, self._follows = True, False
        self.refresh()

    def _follow_edit(self, change: Change) -> None:
        if change.cause != "save":
            moved = self._tiles.items_of_rows(change.rows)
            self._moved = np.concatenate([self._moved, moved]) if self._away else moved
            self._follows = change.cause in ("undo", "redo") and not change.classes
            self.refresh()

    def _follow_focus(self) -> None:
        if not self.grid.selecting:
            self._follows |= not (self._from_top or len(self._moved))
            self._schedule()
        elif not self._tiles.of_boxes:
            self.grid.repaint_tiles()

    def _catch_up(self) -> None:
        grid, edited = self.grid, len(self._moved) > 0
        self._soon.stop()
        grid.catch_up = None
        if self._stale:
            grid.rearrange(partial(self._tiles.arrange, self._sort, self._grouped), self._moved)
        if self._from_top:
            grid.start_over()
        if self._follows:
            grid.follow_focus()
        self._stale = self._from_top = self._follows = False
        self._moved = NO_ROWS
        if edited:
            self._drop_unseen_selection()
        self._show_counts()
        grid.repaint_tiles()

    def _drop_unseen_selection(self) -> None:
        """Relabelled tiles leave for another group, where the next key must not reach them."""
        if self._tiles.of_boxes and not self.grid.shows_selection():
            self.grid.select(NO_ROWS)

    def _show_counts(self) -> None:
        state, tiles = self._state, self._tiles
        selected, boxes = len(tiles.selection()), len(state.selection)
        parts = [counted(len(tiles.items), tiles.noun)]
        if not tiles.of_boxes and boxes:
            parts.append(f"{counted(boxes, 'box')} selected")
        elif selected > (0 if tiles.of_boxes else 1):
            parts.append(f"{selected:,} selected")
        self._summary.setText(", ".join(parts))
        for control in (self._relabel, self._delete):
            control.setVisible(tiles.of_boxes or boxes > 0)
            control.setEnabled(state.editable and boxes > 0)

"""Folding the side panels away: at the user's word, or to give a review room."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QObject

from boxview.ui.features.grids import CROPS, GALLERY
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import icon_button
from boxview.ui.shell.icons import icon
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.window import MainWindow

_SIDES = {"left": ("the list of images", "F7"), "right": ("the right-hand panels", "F8")}


class Folding(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._lent: set[str] | None = None  # the sides whose room a review has, while one goes on
        self._buttons = {}
        for side, (what, key) in _SIDES.items():
            toggle = partial(self._toggle, side)
            window.action_table.add(
                Action(
                    f"show_{side}",
                    f"Show {what}",
                    toggle,
                    "View",
                    40,
                    (key,),
                    enabled=lambda: window.state.document is not None,
                    checked=partial(self._is_open, side),
                )
            )
            tip = f"Show or hide {what} ({key})"
            self._buttons[side] = icon_button("x", tip, window.action_table[f"show_{side}"].trigger)
        window.status.add_corners(*self._buttons.values())
        window.state.view_changed.connect(self._arrange)
        window.state.document_changed.connect(self._arrange)
        window.installEventFilter(self)
        self._arrange()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._arrange()
            self._window.action_table.refresh()
        return False

    def lend_room(self) -> None:
        """Fold sides away until the picture has half of the window."""
        if self._lent is not None:
            return
        window, self._lent = self._window, set()
        canvas = window.feature(ImageView).canvas
        for side in _SIDES:
            _lay_out()
            if 2 * canvas.width() * canvas.height() < window.width() * window.height():
                self._lent.add(side)
                self._arrange()
        _lay_out()
        window.action_table.refresh()

    def take_room_back(self) -> None:
        self._lent = None
        self._arrange()

    def _is_open(self, side: str) -> bool:
        lent = self._window.state.view == IMAGE_VIEW and side in (self._lent or ())
        return self._window.workspace.is_wanted(side, self._window.settings) and not lent

    def _toggle(self, side: str) -> None:
        self._window.settings.set(f"show_{side}", not self._is_open(side))
        if self._lent is not None:
            self._lent.discard(side)
        self._arrange()

    def _arrange(self) -> None:
        workspace, state = self._window.workspace, self._window.state
        needs_width = state.view not in (IMAGE_VIEW, GALLERY, CROPS)  # as plots and diffs do
        workspace.left.setVisible(self._is_open("left"))
        workspace.right.setVisible(self._is_open("right") and not needs_width)
        for side, made in self._buttons.items():
            points_left = self._is_open(side) == (side == "left")
            made.setIcon(
                icon("caret-double-left" if points_left else "caret-double-right", "muted")
            )
            made.setVisible(state.document is not None)


def _lay_out() -> None:
    """Give the widgets their new sizes now, so that a zoom can rely on them."""
    QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)

"""The Gallery and Crops views."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from boxview.document.editor import Change
from boxview.model.arrays import NO_ROWS, Floats, Ints
from boxview.ui.features.grids.crops import CropTiles
from boxview.ui.features.grids.gallery import ImageTiles
from boxview.ui.features.grids.loader import TileLoader
from boxview.ui.features.grids.tiles import Tiles
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.rows import RowList
from boxview.ui.widgets.views import OnDemand

if TYPE_CHECKING:
    from boxview.ui.features.grids.view import GridView

GALLERY, CROPS = ImageTiles.title, CropTiles.title

_GALLERY_HINT = "Enter opens the image · Space reviewed and next · F flag"
_CROPS_HINT = "1–9 change class · Del delete · Enter opens the box in its image"


class Grids(QObject):
    opened = Signal(str, int)  # a view's title and item, once the Image view shows it

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self.gallery, self.crops = ImageTiles(window.state), CropTiles(window.state)
        self.views: dict[str, GridView] = {}  # those that have been built
        self._loader = TileLoader(self, window.state, window.tasks)
        for tiles, tip, hint in (
            (self.gallery, "Thumbnails with their boxes", _GALLERY_HINT),
            (self.crops, "One tile per box, by class", _CROPS_HINT),
        ):
            window.add_view(tiles.title, OnDemand(partial(self._build, tiles)), tip, hint)
        window.state.edited.connect(self._confirm)
        window.inspector.query_changed.connect(self._take_keyboard)

    def chosen_images(self) -> Ints:
        """Return the images selected in the Gallery while that shows, or else the current one."""
        if self._state.view == GALLERY:
            return self.gallery.selection()
        return NO_ROWS if self._state.image is None else np.array([self._state.image])

    def sort_crops(self, title: str, values: Floats, *, grouped: bool) -> None:
        """Show the crops in the order of a value for each row."""
        self.crops.take_values(values)
        self._state.show_view(CROPS)
        self.views[CROPS].sort_by(title, grouped)

    def _take_keyboard(self) -> None:
        """After a click on a class, the arrows should go through its tiles."""
        if self._state.view in self.views and isinstance(self._window.focusWidget(), RowList):
            self._window.focus_view()

    def _build(self, tiles: Tiles) -> GridView:
        from boxview.ui.features.grids.view import GridView

        view = self.views[tiles.title] = GridView(self._window, tiles, self._loader)
        reveal = self._window.feature(ImageView).reveal
        view.grid.opened.connect(lambda item: reveal(*tiles.target(item)))
        view.grid.opened.connect(partial(self.opened.emit, tiles.title))
        return view

    def _confirm(self, change: Change) -> None:
        """Say what happened, since edited tiles may have left the screen."""
        document = self._state.document
        if change.cause == "edit" and document is not None and self._state.view != IMAGE_VIEW:
            text = document.editor.history.done[-1].text
            self._window.status.say(f"Done: {text} · Ctrl+Z undoes it")

"""A strip of the annotations that look most like a suspect, as evidence."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from PIL import Image, ImageDraw
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QFrame, QToolButton

from boxview.imaging.thumbnails import crops
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.arrays import Floats
from boxview.model.images import ImageTable
from boxview.ui.features.image_view import ImageView
from boxview.ui.shell.controls import described, label, row
from boxview.ui.shell.pictures import to_qimage
from boxview.ui.shell.tasks import Job
from boxview.ui.shell.text import caption
from boxview.ui.shell.window import MainWindow

_SIDE = 72


class NeighbourStrip(QFrame):
    def __init__(self, window: MainWindow, count: int) -> None:
        super().__init__()
        self._window, self._state, self._job = window, window.state, Job(window.tasks)
        self._rows: list[int] = []
        self.tiles = [described(QToolButton(), f"Neighbour {n + 1}") for n in range(count)]
        for place, tile in enumerate(self.tiles):
            tile.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            tile.setIconSize(QSize(_SIDE, _SIDE))
            tile.setFixedSize(_SIDE + 16, _SIDE + 30)
            tile.setStyleSheet("padding: 0")
            tile.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            tile.clicked.connect(partial(self._open, place))
        title = label("Looks most like", "heading")
        self.setLayout(row(title, *self.tiles, None, margins=(12, 4, 12, 2), gap=4))
        self.setMinimumWidth(1)  # in a narrow window the last tiles are cut off

    def show_rows(self, rows: list[int]) -> None:
        self._job.stop()
        self._rows, data = rows, self._state.data
        self.setVisible(bool(rows))
        for place, tile in enumerate(self.tiles):
            tile.setVisible(place < len(rows))
            tile.setIcon(QIcon())
        boxes = [(int(data.boxes.image[each]), data.boxes.edges[each].copy()) for each in rows]
        for tile, each, (image, _) in zip(self.tiles, rows, boxes, strict=False):
            name = data.label_of(each)
            fitting = tile.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, _SIDE + 6)
            tile.setText(caption(fitting))
            described(tile, tile.accessibleName(), f"“{name}” in {data.images.name(image)}")

        def cut(_: object) -> list[Image.Image]:
            return [_crop(data.images, image, edges) for image, edges in boxes]

        if rows:
            self._job.start("Decoding", cut, self._show_pictures, quiet=True)

    def _show_pictures(self, pictures: list[Image.Image]) -> None:
        for tile, picture in zip(self.tiles, pictures, strict=False):
            tile.setIcon(QIcon(QPixmap.fromImage(to_qimage(picture))))

    def _open(self, place: int, _checked: bool = False) -> None:
        chosen = self._rows[place]
        self._window.feature(ImageView).reveal(int(self._state.data.boxes.image[chosen]), [chosen])


def _crop(images: ImageTable, image: int, edges: Floats) -> Image.Image:
    with suppress(UnreadableImage):
        (tile,) = crops(images, image, edges[None], 2 * _SIDE)
        ImageDraw.Draw(tile.picture).rectangle(tile.place(edges).tolist(), outline="white", width=2)
        return tile.picture
    return Image.new("RGB", (_SIDE, _SIDE), "grey")

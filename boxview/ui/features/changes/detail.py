"""One unsaved change: the box before and after, and the text diff of its file."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QImage,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextCharFormat,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from boxview.document.saving.changes import Entry, Side, file_diff
from boxview.imaging.thumbnails import Tile, crops
from boxview.imaging.unreadable import UnreadableImage
from boxview.model import geometry
from boxview.model.forms import Form
from boxview.model.images import ImageTable
from boxview.model.progress import Progress
from boxview.model.skeleton import Skeleton
from boxview.ui.canvas.shapes import Style, paint_keypoints, paint_shape
from boxview.ui.canvas.viewport import Viewport
from boxview.ui.shell import theme
from boxview.ui.shell.controls import ElidedLabel, Grow, column, described, row
from boxview.ui.shell.pictures import to_qimage
from boxview.ui.shell.safeguards import contained
from boxview.ui.shell.state import State
from boxview.ui.shell.tasks import Job, Tasks, delayed
from boxview.ui.shell.text import pixels, tooltip
from boxview.ui.widgets.forms import file_text

_LARGEST_CROP = 260
_MOST_DIFF_CHARACTERS = 60_000
_SETTLE_MS = 60  # a held arrow key passes many changes that nobody looks at


class ChangeDetail(QWidget):
    def __init__(self, state: State, tasks: Tasks) -> None:
        super().__init__()
        self._state, self._cropping, self._comparing = state, Job(tasks), Job(tasks)
        self._fetch: Callable[[], None] | None = None  # waits for the timer
        self._title, self._subtitle = ElidedLabel("strong"), ElidedLabel("muted")
        self._sides = _Side("Before"), _Side("After")
        self._diff = file_text("Diff", "What saving changes in the file")
        _DiffColours(self._diff.document())
        self._timer = delayed(self, self._fetch_now, _SETTLE_MS)
        titles, sides = column(self._title, self._subtitle, gap=2), row(*self._sides, gap=10)
        self.setLayout(column(titles, sides, Grow(self._diff), margins=(12, 8, 12, 10), gap=8))

    def show_entry(self, entry: Entry) -> None:
        if entry.image is None:
            about = "All changes to the list of classes" if entry.summary else ""
            self._begin(entry.summary, about, partial(self._fetch_diff, None) if about else None)
        elif entry.row is None:
            images = self._state.data.images
            show_path = partial(self._diff.setPlainText, images.paths[entry.image])
            self._begin(entry.summary, images.name(entry.image), show_path)
        else:
            self._show_box(entry, entry.image)

    def _show_box(self, change: Entry, image: int) -> None:
        def fetch() -> None:
            self._fetch_crops(change, image)
            self._fetch_diff(image)

        self._begin(change.summary, self._state.data.images.name(image), fetch, with_crops=True)
        state, document = self._state, self._state.document
        assert document is not None
        versions = (change.before, document.storage.saved), (change.after, state.data)
        for widget, (side, data) in zip(self._sides, versions, strict=True):
            widget.show_side(side)
            form = skeleton = None
            if side is not None and change.row is not None:
                (form,) = state.forms.of(data, np.array([change.row]))
                if form.keypoints is not None:
                    skeleton = state.data.skeleton_of(int(data.boxes.label[change.row]), form)
            widget.crop.show_form(form, skeleton)

    def resizeEvent(self, event: QResizeEvent) -> None:
        side = min((self.width() - 34) // 2, self.height() * 2 // 5, _LARGEST_CROP)
        for each in self._sides:
            each.crop.setFixedHeight(max(side, 40))

    def _begin(
        self, title: str, subtitle: str, fetch: Callable[[], None] | None, with_crops: bool = False
    ) -> None:
        self._cropping.stop()
        self._comparing.stop()
        for widget, text in ((self._title, title), (self._subtitle, subtitle)):
            widget.setText(text)
            widget.setToolTip(tooltip(text))
        for each in self._sides:
            each.setVisible(with_crops)
        self._diff.setVisible(fetch is not None)
        self._diff.clear()
        self._fetch = fetch
        if not self._timer.isActive():
            self._fetch_now()

    def _fetch_now(self) -> None:
        fetch, self._fetch = self._fetch, None
        if fetch is not None:
            self._timer.start()
            fetch()

    def _fetch_crops(self, change: Entry, image: int) -> None:
        def show(tiles: list[Tile] | None) -> None:
            for index, each in enumerate(self._sides):
                each.crop.show_tile(tiles[index] if tiles else None)

        side = round(_LARGEST_CROP * self.devicePixelRatioF())
        work = partial(_tiles, self._state.data.images, image, change, side)
        self._cropping.start("Cropping", work, show, quiet=True)

    def _fetch_diff(self, image: int | None) -> None:
        document = self._state.document
        if document is None or self._state.blocked:  # a save may be replacing the file
            return
        work = partial(file_diff, document.storage, document.data.snapshot(), image)
        self._comparing.start("Comparing", work, self._show_diff, self._show_diff, quiet=True)

    def _show_diff(self, diff: object) -> None:
        text = str(diff)
        if self._state.document is not None and self._state.document.format is None:
            text = "There are no label files yet. The first save asks for their format."
        text = text or "No text differs here. Label files that hold the class may still change."
        if len(text) > _MOST_DIFF_CHARACTERS:
            text = f"{text[:_MOST_DIFF_CHARACTERS]}\n… and more"
        self._diff.setPlainText(text)


def _tiles(
    images: ImageTable, image: int, change: Entry, side: int, _: Progress
) -> list[Tile] | None:
    """Give both sides one view, so that a move can be seen, unless the box went far."""
    known = [each.edges for each in (change.before, change.after) if each is not None]
    edges = geometry.upright(np.array([known[0], known[-1]]))
    both = geometry.bounds(edges.reshape(-1, 2))
    if geometry.extents(both).max() <= 3 * geometry.extents(edges).max():
        edges[:] = both
    try:
        return crops(images, image, edges, side)
    except UnreadableImage:
        return None


class _Side(QWidget):
    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title
        self.crop = described(_Crop("error" if title == "Before" else "good"), f"{title} crop")
        self._name, self._numbers = ElidedLabel(), ElidedLabel("muted")
        self.setLayout(column(self.crop, self._name, self._numbers, gap=2))

    def show_side(self, side: Side | None) -> None:
        self._name.setText(f"{self._title}: {'no box' if side is None else side.label}")
        self._numbers.setText("" if side is None else ", ".join(map(pixels, side.edges)))
        self._numbers.setToolTip(tooltip(f"Edges in pixels: {self._numbers.text()}"))


class _Crop(QWidget):
    def __init__(self, colour: str) -> None:
        super().__init__()
        self._colour = QColor(getattr(theme.DARK, colour))  # the bright ones show on any photo
        self._form: Form | None = None
        self._skeleton: Skeleton | None = None
        self._shown: tuple[Tile, QImage] | None = None
        self._note = ""
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(_LARGEST_CROP, _LARGEST_CROP)

    def show_form(self, form: Form | None, skeleton: Skeleton | None) -> None:
        self._form, self._skeleton, self._shown, self._note = form, skeleton, None, ""
        self.update()

    def show_tile(self, tile: Tile | None) -> None:
        if tile is None:
            self._note = "The image cannot be read"
        else:
            self._shown = tile, to_qimage(tile.picture)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        side = min(self.width(), self.height())
        area = QRectF(0, 0, side, side)
        with contained(), QPainter(self) as painter:
            painter.fillRect(area, theme.colour("backdrop"))
            painter.setPen(theme.colour("muted"))
            if self._shown is None:
                centred = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(area, centred, self._note)
                return
            tile, image = self._shown
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(area, image)
            if self._form is not None:
                view, style = Viewport.showing(tile.view, area), Style(self._colour, tinted=True)
                painter.setClipRect(area)
                paint_shape(painter, view, self._form, Style(theme.faded("#000000", 0.6), 4))
                paint_shape(painter, view, self._form, style)
                paint_keypoints(painter, view, self._form, self._skeleton, style)


class _DiffColours(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        look = QTextCharFormat()
        if text.startswith(("--- ", "+++ ", "@@")):
            look.setForeground(theme.colour("muted"))
        elif text.startswith(("-", "+")):
            colour = theme.colour("error" if text[0] == "-" else "good")
            look.setBackground(theme.faded(colour, 0.2))
        self.setFormat(0, self.currentBlock().length(), look)

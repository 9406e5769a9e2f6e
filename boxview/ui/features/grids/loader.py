"""Decoding tiles in the background, the visible ones first, within a budget of memory."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from boxview.imaging.thumbnails import Tile, crops, thumbnail
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.arrays import Floats
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.progress import Progress
from boxview.ui.shell.state import State
from boxview.ui.shell.tasks import Tasks

Key = tuple[int, tuple[float, ...]]  # an image, and a crop's edges and angle or nothing for all

BUDGET_BYTES = 24 << 20  # more where the wanted tiles need it

_WORKERS = min(max((os.cpu_count() or 2) - 1, 1), 4)  # one core is the window's
_OVERHEAD_BYTES = 1000


class Thumb(Struct, frozen=True):
    side: int  # what was asked for
    pixels: bytes = b""
    size: tuple[int, int] = (0, 0)
    view: Floats | None = None  # the part of the image that it shows
    failure: str = ""

    def picture(self) -> QImage:
        return QImage(self.pixels, *self.size, QImage.Format.Format_RGB32)


class TileLoader(QObject):
    arrived = Signal()

    def __init__(self, parent: QObject, state: State, tasks: Tasks) -> None:
        super().__init__(parent)
        self.bytes, self._budget = 0, BUDGET_BYTES
        self._state, self._tasks = state, tasks
        self._thumbs: OrderedDict[Key, Thumb] = OrderedDict()
        self._workers = 0
        self._lock = threading.Lock()  # for the three below
        self._queue: dict[int, list[Key]] = {}  # by image, the most urgent first
        self._underway: set[Key] = set()
        self._job = state.document, state.data.images, 0  # the last is the side
        state.document_changed.connect(self._forget)

    def get(self, key: Key) -> Thumb | None:
        """Return what is at hand, which may be of another size."""
        if key in self._thumbs:
            self._thumbs.move_to_end(key)
        return self._thumbs.get(key)

    def want(self, keys: Sequence[Key], side: int) -> None:
        """Decode these in this order, in the place of whatever was wanted before."""
        self._budget = max(BUDGET_BYTES, len(keys) * (4 * side * side + _OVERHEAD_BYTES))
        queue: dict[int, list[Key]] = {}
        for key in keys:
            thumb = self.get(key)
            if (thumb is None or thumb.side < side) and key not in self._underway:
                queue.setdefault(key[0], []).append(key)
        with self._lock:
            self._queue, self._job = queue, (self._state.document, self._state.data.images, side)
        self._staff()

    def _forget(self) -> None:
        with self._lock:
            self._queue, self._underway = {}, set()
        self._thumbs.clear()
        self.bytes = 0

    def _staff(self) -> None:
        while self._workers < min(_WORKERS, len(self._queue)):
            self._workers += 1
            self._tasks.start("Decoding", self._work, self._retire, self._retire, quiet=True)

    def _retire(self, failure: object) -> None:
        self._workers -= 1
        if failure is not None:
            self._tasks.failed.emit(str(failure))
        self._staff()

    def _work(self, progress: Progress) -> None:
        while not progress.cancelled:
            with self._lock:
                if not self._queue:
                    return
                keys = self._queue.pop(next(iter(self._queue)))
                self._underway.update(keys)
                document, table, side = self._job
            self._tasks.post(partial(self._keep, document, keys, _decode(table, keys, side)))

    def _keep(self, document: object, keys: list[Key], thumbs: list[Thumb]) -> None:
        if document is not self._state.document:
            return
        with self._lock:
            self._underway.difference_update(keys)
        for key, thumb in zip(keys, thumbs, strict=True):
            self.bytes += _cost(thumb) - _cost(self._thumbs.pop(key, None))
            self._thumbs[key] = thumb
        while self.bytes > self._budget:
            self.bytes -= _cost(self._thumbs.popitem(last=False)[1])
        self.arrived.emit()


def _cost(thumb: Thumb | None) -> int:
    return 0 if thumb is None else len(thumb.pixels) + _OVERHEAD_BYTES


def _decode(table: ImageTable, keys: list[Key], side: int) -> list[Thumb]:
    """Take keys of one image that are all boxes, or all the whole."""
    image, edges = keys[0]
    if table.has(image, ImageFlag.MISSING):
        return [Thumb(side, failure="The image is missing")] * len(keys)
    try:
        if edges:
            numbers = np.array([key[1] for key in keys])
            tiles = crops(table, image, numbers[:, :4], side, angles=numbers[:, 4].tolist())
        else:
            tiles = [thumbnail(table, image, side)] * len(keys)
    except UnreadableImage as error:
        return [Thumb(side, failure=f"The image cannot be read: {error}")] * len(keys)
    return [_thumb(tile, side) for tile in tiles]


def _thumb(tile: Tile, side: int) -> Thumb:
    pixels = tile.picture.convert("RGBA").tobytes("raw", "BGRA")
    return Thumb(side, pixels, tile.picture.size, tile.view)

"""Decoded pictures for the canvas: the current one first, then its neighbours."""

from __future__ import annotations

from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray
from PIL import Image
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from boxview.document.editor import Change
from boxview.imaging.decode import decode
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.images import ImageFlag
from boxview.model.limits import MB
from boxview.ui.shell.state import State
from boxview.ui.shell.tasks import Tasks, delayed

PREVIEW_SIDE = 2560  # larger images are decoded in full only when the zoom calls for it
_SMALLEST_LEVEL = 900
_LOOK_AHEAD_MS = 10
_CACHE_BYTES = 96 * MB
_NEIGHBOURS = (1, -1, 2)
_MOST_OTHERS = len(_NEIGHBOURS)
_STRIP_PIXELS = 1 << 20  # converting holds the GIL, so it goes in strips

_Key = tuple[str, int, bool]  # path, orientation, and whether in full


class Picture(Struct, frozen=True):
    levels: list[QImage] = field(default_factory=list)  # each half the size of the one before
    reduced: bool = False  # the file has more detail
    failure: str | None = None  # why there is no picture

    def level_for(self, width: float) -> QImage:
        """Return the smallest level that is at least this wide."""
        return next((each for each in self.levels[::-1] if each.width() >= width), self.levels[0])


class Pictures(QObject):
    changed = Signal()  # the current image's picture arrived, or gained detail

    def __init__(self, parent: QObject, state: State, tasks: Tasks) -> None:
        super().__init__(parent)
        self._state, self._tasks = state, tasks
        self._cache: OrderedDict[_Key, Picture] = OrderedDict()
        self._pending: dict[_Key, Future[Picture]] = {}
        self._pool = ThreadPoolExecutor(2, thread_name_prefix="boxview-picture")
        self._look_ahead = delayed(self, self._fetch_neighbours, _LOOK_AHEAD_MS)
        self._request: object = None
        state.document_changed.connect(self._forget)
        self._path: str | None = None  # under which the current picture was asked for
        state.image_changed.connect(self._fetch_around)
        state.edited.connect(self._follow_save)

    @property
    def busy(self) -> bool:
        return bool(self._pending) or self._look_ahead.isActive()

    def current(self) -> Picture | None:
        """Return the best picture of the current image so far."""
        image = self._state.image
        if image is None:
            return None
        if self._state.data.images.has(image, ImageFlag.MISSING):
            return Picture(failure="The image file is missing")
        return self._cache.get(self._key(image, True)) or self._cache.get(self._key(image))

    def fetch_detail(self) -> None:
        if self._state.image is not None:
            self._fetch(self._key(self._state.image, True))

    def wait(self, seconds: float) -> None:
        """Give the pictures under way this long. They still arrive through the event loop."""
        wait(self._pending.values(), seconds)

    def close(self) -> None:
        self._look_ahead.stop()
        self._pool.shutdown(cancel_futures=True)

    def _key(self, image: int, full: bool = False) -> _Key:
        images = self._state.data.images
        return images.paths[image], images.shown_orientation(image), full

    def _forget(self) -> None:
        """The picture of a preview stays when the whole reading takes its place."""
        document, before = self._state.document, self._request
        self._request = document and document.request
        if self._request is not before:
            self._cache.clear()

    def _follow_save(self, change: Change) -> None:
        """A save may move pictures, and give the path of one to another."""
        if change.cause == "save" and (image := self._state.image) is not None:
            for key in list(self._cache):
                if not key[0] == self._path == self._key(image)[0]:
                    del self._cache[key]
            self._fetch_around()

    def _fetch_around(self) -> None:
        state = self._state
        self._path = None if state.image is None else state.data.images.paths[state.image]
        for key, future in list(self._pending.items()):
            if future.cancel():
                del self._pending[key]
        for key in [key for key, each in self._cache.items() if key[2] or each.failure]:
            del self._cache[key]
        self._fetch_previews(state.image)
        self._look_ahead.stop()
        if self.current() is not None:  # until it is painted, others would only slow that down
            self._look_ahead.start()

    def _fetch_neighbours(self) -> None:
        self._fetch_previews(*map(self._state.neighbour, _NEIGHBOURS))

    def _fetch_previews(self, *images: int | None) -> None:
        for image in images:
            if image is not None and not self._state.data.images.has(image, ImageFlag.MISSING):
                self._fetch(self._key(image))

    def _fetch(self, key: _Key) -> None:
        if key in self._cache:
            self._cache.move_to_end(key)
        elif key not in self._pending:
            future = self._pending[key] = self._pool.submit(_decoded, *key)
            # Naming future in the callback would make a cycle, which keeps the picture in memory.
            future.add_done_callback(lambda f: self._tasks.post(partial(self._arrive, key, f)))

    def _arrive(self, key: _Key, future: Future[Picture]) -> None:
        if future.cancelled():
            return
        del self._pending[key]
        image = self._state.image
        is_current = image is not None and key == self._key(image, key[2])
        if is_current or not key[2]:
            self._cache[key] = future.result()
            self._trim()
        if is_current:
            self.changed.emit()
            self._look_ahead.start()

    def _trim(self) -> None:
        shown = None if self._state.image is None else self._key(self._state.image)[0]
        others = [key for key in self._cache if key[0] != shown]
        sizes = [sum(each.sizeInBytes() for each in self._cache[key].levels) for key in others]
        while sum(sizes) > _CACHE_BYTES or len(sizes) > _MOST_OTHERS:
            del self._cache[others.pop(0)], sizes[0]


def pixels_of(image: QImage) -> NDArray[np.uint32]:
    """Return a writable view of a 32-bit image, valid while the image lives."""
    return np.frombuffer(image.bits(), dtype=np.uint32).reshape(image.height(), image.width())


def to_qimage(picture: Image.Image) -> QImage:
    """Convert an RGB picture into the form that Qt paints fastest. Any thread may call this."""
    width, height = picture.size
    image = QImage(width, height, QImage.Format.Format_RGB32)
    if image.isNull():
        raise UnreadableImage("it does not fit into memory")
    target, lines = pixels_of(image), max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, lines):
        strip = picture.crop((0, top, width, min(top + lines, height))).tobytes("raw", "BGRX")
        target[top : top + lines] = np.frombuffer(strip, "<u4").reshape(-1, width) | 0xFF000000
    return image


def _decoded(path: str, orientation: int, full: bool) -> Picture:
    try:
        picture = decode(path, orientation, None if full else PREVIEW_SIDE)
        reduced = not full and max(picture.size) == PREVIEW_SIDE
        levels = [to_qimage(picture)]
        while max(picture.size) > _SMALLEST_LEVEL:
            picture = picture.reduce(2)
            levels.append(to_qimage(picture))
    except UnreadableImage as error:
        return Picture(failure=f"The image cannot be shown: {error}")
    return Picture(levels, reduced)

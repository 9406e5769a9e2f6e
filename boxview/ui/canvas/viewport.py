"""Which part of the image the canvas shows, and how large."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QPointF, QRectF

from boxview.model import geometry
from boxview.model.arrays import Bools, Floats

_MARGIN = 18
_MOST_SCALE = 80.0
_KEPT_IN_SIGHT = 60  # of the image, in screen pixels
_OFF_SCREEN = 40  # rectangles are cut here, since Qt is slow or wrong on huge ones


class Viewport:
    """A screen position is an image position × scale + offset."""

    def __init__(self) -> None:
        self.scale = 1.0
        self.offset: Floats = np.zeros(2)
        self.fitted = True  # and stays so when the canvas or the image changes size
        self.size: Floats = np.ones(2)
        self.image_size: Floats = np.ones(2)

    @classmethod
    def showing(cls, part: Floats, area: QRectF) -> Viewport:
        """Return the view in which a part of an image fills an area, as on a thumbnail."""
        view = cls()
        view.scale = area.width() / float(part[2] - part[0])
        view.offset = (area.x(), area.y()) - part[:2] * view.scale
        view.size = np.array([area.right(), area.bottom()])
        return view

    def to_image(self, position: QPointF) -> Floats:
        point: Floats = np.array([position.x(), position.y()])
        return (point - self.offset) / self.scale

    def to_screen(self, values: Floats) -> Floats:
        """Convert points of shape (..., 2) or edges of shape (..., 4)."""
        return values * self.scale + np.tile(self.offset, values.shape[-1] // 2)

    def point(self, point: Floats) -> QPointF:
        """Return the screen position of one point."""
        return QPointF(*self.to_screen(point).tolist())

    def rects(self, edges: Floats) -> list[QRectF]:
        """Return the screen rectangles of boxes, ready for QPainter.drawRects."""
        screen = np.round(self.to_screen(geometry.upright(edges)))
        screen = np.clip(screen, -_OFF_SCREEN, np.tile(self.size, 2) + _OFF_SCREEN)
        screen[:, 2:] = np.maximum(geometry.extents(screen), 1)
        return [QRectF(*numbers) for numbers in screen.tolist()]

    def in_sight(self, edges: Floats) -> Bools:
        screen = self.to_screen(geometry.upright(edges))
        return np.asarray(((screen[:, :2] <= self.size) & (screen[:, 2:] >= 0)).all(axis=1))

    def reshape(self, size: ArrayLike, image_size: ArrayLike) -> None:
        """Keep the zoom, and the same relative place of the image in the middle."""
        middle = (self.size / 2 - self.offset) / self.scale / self.image_size
        self.size = np.maximum(np.asarray(size, dtype=np.float64), 1)
        self.image_size = np.maximum(np.asarray(image_size, dtype=np.float64), 1)
        if self.fitted:
            self.fit()
        else:
            self.centre_on(middle * self.image_size)

    def fit(self) -> None:
        self.scale = self._fitting_scale()
        self.centre_on(self.image_size / 2)
        self.fitted = True

    def zoom(self, scale: float, anchor: QPointF | None = None) -> None:
        """Change the scale; what lies at the anchor, or else in the middle, stays there."""
        anchor = QPointF(*(self.size / 2)) if anchor is None else anchor
        point, before = self.to_image(anchor), self.scale
        self.scale = min(max(scale, min(self._fitting_scale() / 2, 0.25)), _MOST_SCALE)
        self.pan(point * (before - self.scale))

    def zoom_to(self, edges: Floats) -> None:
        around = geometry.bounds(edges.reshape(-1, 2))
        self.zoom(float((self.size / np.maximum(geometry.extents(around) * 1.5, 24)).min()))
        self.centre_on((around[:2] + around[2:]) / 2)

    def centre_on(self, point: Floats) -> None:
        self.pan(self.size / 2 - point * self.scale - self.offset)

    def pan(self, delta: ArrayLike) -> None:
        shown = self.image_size * self.scale
        kept = np.minimum(np.minimum(shown, self.size / 2), _KEPT_IN_SIGHT)
        self.offset = np.clip(self.offset + np.asarray(delta), kept - shown, self.size - kept)
        self.fitted = False

    def _fitting_scale(self) -> float:
        room = np.maximum(self.size - 2 * _MARGIN, 1)
        return min(float((room / self.image_size).min()), _MOST_SCALE)

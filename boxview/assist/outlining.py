"""Turning boxes into outlines with SAM 2.1."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from PIL import Image

from boxview.assist import weights
from boxview.assist.runtime import IMAGENET, Network, Tensor, centres, planes, sampled
from boxview.assist.store import model_store, picture_key, picture_of
from boxview.imaging.unreadable import UnreadableImage
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints
from boxview.model.dataset import Dataset
from boxview.model.forms import Form, FormPool
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.progress import Progress
from boxview.model.shapes import Kind, Mask, Polygon, Size

Click = tuple[float, float, bool]  # x, y, and whether the object is there
View = tuple[int, int, int, int]

_SIDE = 1024
_CORNERS = [2, 3]  # SAM's labels for a box; 1 adds a point and 0 excludes it
_LEVEL = -0.5  # of the logits; people's outlines are a little more generous than SAM's
_LEAST_PIECE = 0.03  # of the largest


class Outliner:
    """Keeps the last picture encoded, so that further boxes and clicks on it are quick."""

    def __init__(self) -> None:
        self._encoded: tuple[bytes, View] | None = None
        self._features: list[Tensor] = []
        self._lock = threading.Lock()

    def outline_all(
        self, data: Dataset, rows: Ints, kind: Kind, progress: Progress
    ) -> dict[int, Form]:
        """Return the new forms of the rows in which something is found. Keypoints stay."""
        boxes, images, outlined = data.boxes, data.images, {}
        rows = rows[~images.flagged(ImageFlag.NO_PICTURE)[boxes.image[rows]]]
        places = {
            row: (image, view_for(boxes.edges[row], images.size_of(image)))
            for row, image in zip(rows.tolist(), boxes.image[rows].tolist(), strict=True)
        }
        with model_store(weights.SAM.revision, kind.name) as store:
            for done, row in enumerate(sorted(places, key=places.__getitem__)):
                progress.report("Outlining", done, len(rows))
                image, edges, pool = places[row][0], boxes.edges[row], FormPool()
                key = picture_key(images, image) + edges.astype("<f4").tobytes()
                if (packed := store.get(key)) is None:
                    try:
                        found = self.outline(images, image, edges, kind)
                    except UnreadableImage:
                        continue
                    store.put(key, packed := pool.pack(pool.add(found)) if found else b"")
                if packed:
                    new, (form,) = pool[pool.unpack(packed)], data.forms_of([row])
                    outlined[row] = replace(form, edges=new.edges, shape=new.shape)
        return outlined

    def outline(
        self,
        images: ImageTable,
        image: int,
        edges: Floats,
        kind: Kind,
        clicks: Sequence[Click] = (),
    ) -> Form | None:
        """Return the polygon or mask of the object in a box, or raise UnreadableImage.

        It stays within the box, which a click that adds may widen.
        """
        size = images.size_of(image)
        view = view_for(edges, size)
        added = [(x + by, y + by) for x, y, there in clicks if there for by in (-2, 2)]
        around = geometry.bounds(np.vstack([edges.reshape(2, 2), *added]))
        box = np.clip(around, view[:2] * 2, view[2:] * 2)
        left, top, right, bottom = box.round().astype(int).tolist()
        if right <= left or bottom <= top:
            return None
        corner, sides = np.array(view[:2]), np.subtract(view[2:], view[:2])
        points = (np.vstack([box.reshape(2, 2), *(c[:2] for c in clicks)]) - corner) / sides
        labels = np.array(_CORNERS + [there for _, _, there in clicks], dtype=np.int64)
        with self._lock:
            features = self._encode(images, image, view)
            logits = self._decoder.run(*features, (points * _SIDE).astype("f4"), labels)[0][0]
        x, y = centres(left, right) - view[0], centres(top, bottom) - view[1]
        window = sampled(logits, x * len(logits) / sides[0], y * len(logits) / sides[1]) > _LEVEL
        if not window.any():
            return None
        mask = Mask.from_window(window, (left, top), size)
        return Form.of(mask if kind == Kind.MASK else _polygon(mask))

    def _encode(self, images: ImageTable, image: int, view: View) -> list[Tensor]:
        if (wanted := (picture_key(images, image), view)) != self._encoded:
            part = picture_of(images, image).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, view)
            self._features, self._encoded = self._encoder.run(planes(part, IMAGENET)), wanted
        return self._features

    @cached_property
    def _encoder(self) -> Network:
        return Network.published("sam-image", weights.local(weights.SAM))

    @cached_property
    def _decoder(self) -> Network:
        return Network.published("sam-outline", weights.local(weights.SAM))


def without_outline(data: Dataset, rows: Ints) -> Ints:
    """Return those of some rows that are a box, upright or turned, around one object."""
    boxes = data.boxes
    rows = rows[np.isin(boxes.kind[rows], (Kind.BOX, Kind.ORIENTED, Kind.POSE, Kind.PARTS))]
    rows = rows[~data.having(rows, "iscrowd")]
    poses = rows[boxes.kind[rows] == Kind.POSE]
    return np.setdiff1d(rows, poses[[form.shape is not None for form in data.forms_of(poses)]])


def view_for(edges: Floats, size: Size) -> View:
    """Return the part of an image to encode for a box: all of it, unless the box would be a speck.

    Parts lie on a grid, so that boxes near each other share one.
    """
    side, longest = _SIDE, float(np.abs(geometry.extents(edges)).max())
    if max(size) <= 1.5 * _SIDE or longest >= max(size) / 16:
        return 0, 0, *size
    while side < 4 * longest:
        side *= 2
    step = side * 5 // 8  # so that any such box lies well inside one
    corner = ((edges[:2] + edges[2:]) / 2 // step + 0.5) * step - side / 2
    left, top = np.clip(corner, 0, np.maximum(np.array(size) - side, 0)).astype(int).tolist()
    return left, top, min(left + side, size[0]), min(top + side, size[1])


def _polygon(mask: Mask) -> Polygon:
    pieces = mask.outlines()
    least = _LEAST_PIECE * max(map(geometry.enclosed_area, pieces))
    kept = Polygon(*(each for each in pieces if geometry.enclosed_area(each) >= least))
    # Enough to smooth the pixels' steps, unless it is tiny. SAM has no fine detail of a large one.
    longest = float(geometry.extents(mask.edges).max())
    return kept.simplified(max(min(longest / 40, 1.1), longest / 400))

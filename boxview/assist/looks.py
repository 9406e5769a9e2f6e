"""What each annotation looks like, as a vector from DINOv2."""

from __future__ import annotations

import threading
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxview.assist import weights
from boxview.assist.runtime import IMAGENET, Network, Tensor, centres, planes, unit
from boxview.assist.store import model_store, picture_key, picture_of
from boxview.files.store import Store
from boxview.imaging.unreadable import UnreadableImage
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints, stable_order
from boxview.model.dataset import Dataset
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.progress import Progress

Vectors = NDArray[np.int8]  # only their directions matter, so a byte a number is enough

LENGTH = 384
_SIDE, _PATCHES = 140, 10
_LEAST_VIEW = 48  # pixels
_CHUNK = 20_000  # vectors turned into floats at a time


class Looks:
    """Vectors by row. Update them on any thread, with a snapshot; read them on any."""

    def __init__(self) -> None:
        self.vectors: Vectors = np.zeros((0, LENGTH), dtype=np.int8)
        self._edges = np.zeros((0, 4))  # at which each was taken
        self._images = np.zeros(0, dtype=np.int64)  # undo may give a row to another image
        self._lock = threading.Lock()

    def known(self, data: Dataset) -> Bools:
        """Tell for each row whether it is alive, and has the vector of its present box."""
        boxes, edges, images = data.boxes, self._edges, self._images
        count = min(len(boxes), len(edges), len(images))
        same = (boxes.edges[:count] == edges[:count]).all(axis=1)
        same &= boxes.image[:count] == images[:count]
        known: Bools = np.pad(same, (0, len(boxes) - count)) & boxes.alive
        return known

    def update(self, data: Dataset, progress: Progress) -> None:
        """Take in the boxes that are new or have moved. Crowds and empty boxes have no look."""
        boxes = data.boxes
        with self._lock, model_store(weights.DINOV2.revision) as store:
            self._grow(len(boxes))
            wanted = boxes.alive & ~self.known(data) & (geometry.areas(boxes.edges) > 0)
            wanted &= ~data.attributes.having("iscrowd")[boxes.attributes]
            rows = np.flatnonzero(wanted & ~data.images.flagged(ImageFlag.NO_PICTURE)[boxes.image])
            rows = rows[stable_order(boxes.image[rows])]
            starts = np.flatnonzero(np.diff(boxes.image[rows], prepend=-1)).tolist()
            for start, own in zip(starts, np.split(rows, starts[1:]), strict=False):
                crops = _Crops(data.images, int(boxes.image[own[0]]))
                for done, row in enumerate(own.tolist(), start):
                    progress.report("Looking at the boxes", done, len(rows))
                    if vector := self._vector(crops, boxes.edges[row], store):
                        self.vectors[row] = np.frombuffer(vector, np.int8)
                        self._edges[row], self._images[row] = boxes.edges[row], crops.image

    def likeness(self, rows: Ints) -> Floats:
        """Return how much each vector is like those of some rows together, up to 1."""
        vectors = self.vectors
        wanted, alike = unit(floats(vectors[rows]).sum(axis=0)), np.zeros(len(vectors))
        for start in range(0, len(vectors), _CHUNK):
            alike[start : start + _CHUNK] = floats(vectors[start : start + _CHUNK]) @ wanted
        return alike

    def _grow(self, count: int) -> None:
        if (more := count - len(self.vectors)) > 0:
            room = (0, more + 1000), (0, 0)  # so that each new box does not copy them all
            self.vectors = np.pad(self.vectors, room)
            self._edges = np.pad(self._edges, room, constant_values=np.nan)
            self._images = np.pad(self._images, room[0])

    def _vector(self, crops: _Crops, edges: Floats, store: Store) -> bytes | None:
        key = crops.key + edges.astype("<f4").tobytes()
        if (vector := store.get(key)) is None and (cut := crops.around(edges)) is not None:
            picture, box = cut
            vector = _pooled(self._network.run(planes(picture, IMAGENET))[0][0], box).tobytes()
            store.put(key, vector)
        return vector

    @cached_property
    def _network(self) -> Network:
        return Network.published("dinov2", weights.local(weights.DINOV2))


class _Crops:
    """One image, decoded only if a box of it is not in the cache."""

    def __init__(self, images: ImageTable, image: int) -> None:
        self._images, self.image, self.key = images, image, picture_key(images, image)

    @cached_property
    def _picture(self) -> Image.Image | None:
        try:
            return picture_of(self._images, self.image)
        except UnreadableImage:
            return None

    def around(self, edges: Floats) -> tuple[Image.Image, Floats] | None:
        """Return a box with its surroundings, and its edges in that from 0 to 1."""
        size = self._images.size_of(self.image)
        edges = geometry.clipped(edges, size)
        sides = geometry.extents(edges)
        if sides.min() <= 0 or self._picture is None:
            return None
        centre, half = edges[:2] + sides / 2, max(sides.max() + 0.4 * sides.min(), _LEAST_VIEW) / 2
        view = geometry.clipped(np.concatenate([centre - half, centre + half]), size)
        crop = self._picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC, tuple(view))
        return crop, (edges - np.tile(view[:2], 2)) / np.tile(geometry.extents(view), 2)


def _pooled(tokens: Tensor, box: Floats) -> Vectors:
    """Average the patches around the box's middle.

    The token for the whole crop tells of the scene, and finds wrong classes far less well.
    """
    places, middle = centres(0, _PATCHES)[:, None] / _PATCHES, (box[:2] + box[2:]) / 2
    spread = np.maximum(0.3 * geometry.extents(box), 0.04)
    across, down = np.exp(-0.5 * ((places - middle) / spread) ** 2).T
    vector = np.outer(down, across).ravel() @ tokens[1:]
    return np.asarray((127 * vector / np.abs(vector).max()).round(), dtype=np.int8)


def floats(vectors: Vectors) -> Tensor:
    return unit(vectors.astype(np.float32))

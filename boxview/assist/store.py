"""What a model made of each picture, kept in the cache so that nothing is computed twice."""

from __future__ import annotations

import os
from contextlib import suppress

import xxhash
from PIL import Image

from boxview.files.store import Store
from boxview.imaging.decode import decode
from boxview.model.images import ImageTable

RESULTS_VERSION = 2  # raise it when a model's results change


def model_store(*recipe: object) -> Store:
    return Store("models", RESULTS_VERSION, *recipe)


def picture_key(images: ImageTable, image: int) -> bytes:
    """Return a key that changes with an image's file, and with how it is turned."""
    path, stamp = images.paths[image], None
    with suppress(OSError):
        status = os.stat(path)
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    known = os.path.realpath(path), stamp, images.shown_orientation(image), images.size_of(image)
    return xxhash.xxh3_128_digest(ascii(known).encode())


def picture_of(images: ImageTable, image: int) -> Image.Image:
    """Return the picture as it lies under the boxes, or raise UnreadableImage."""
    picture = decode(images.paths[image], images.shown_orientation(image))
    size = images.size_of(image)
    return picture if picture.size == size else picture.resize(size, Image.Resampling.BILINEAR)

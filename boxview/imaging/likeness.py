"""Telling whether two files hold the same picture, perhaps resized or recompressed."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxview.imaging.decode import decode
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.errors import cause

File = tuple[str, int]  # path and EXIF orientation

_SKETCH_SIDE = 16
SKETCH_CELLS = _SKETCH_SIDE**2

_STUDY_SIDE = 48
_STUDIES_KEPT = 2048
# In levels of 255. Re-encoding changes all cells a little; a moved object changes a few a lot.
_MOST_MEAN_CHANGE = 4.0
_MOST_LOCAL_CHANGE = 18
_MOST_TINT = 5.0
_LEAST_DETAIL_CORRELATION = 0.85


def fingerprints(files: Sequence[File]) -> list[bytes | str]:
    """Decode each file to its end. A file that fails gives the cause instead."""
    return [_fingerprint(*file) for file in files]


def _fingerprint(path: str, orientation: int) -> bytes | str:
    """Return the picture's sketch, of SKETCH_CELLS grey cells, and then the file's digest."""
    try:
        picture = decode(path, orientation, 4 * _SKETCH_SIDE)
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
    except (UnreadableImage, OSError) as error:
        return cause(error)
    sketch = picture.convert("L").resize((_SKETCH_SIDE,) * 2, Image.Resampling.BILINEAR)
    return sketch.tobytes() + digest


class Comparer:
    """Looks closely at pairs whose sketches are alike, and remembers the latest pictures."""

    def __init__(self) -> None:
        self._study = lru_cache(_STUDIES_KEPT)(_study)

    def same(self, first: File, second: File) -> bool:
        """It raises UnreadableImage if either cannot be decoded."""
        (a, a_side), (b, b_side) = self._study(*first), self._study(*second)
        # A shrunk copy has lost its edges' place and colour. Frames of a video share one size.
        slack = 1.0 if a_side == b_side else min(1 + 2 * _STUDY_SIDE / min(a_side, b_side), 2.5)
        change, most = np.abs(a.astype(np.float32) - b), slack * _MOST_LOCAL_CHANGE
        if change[..., 0].mean() > _MOST_MEAN_CHANGE or change[..., 0].max() > most:
            return False
        if change[..., 1:].mean() > slack * _MOST_TINT or change[..., 1:].max() > 2 * most:
            return False
        # Dim or hazy pictures differ little anywhere, so their fine detail has to agree too.
        p, q = _detail(a[..., 0]), _detail(b[..., 0])
        return bool(p @ q > _LEAST_DETAIL_CORRELATION * np.sqrt((p @ p) * (q @ q)))


def _study(path: str, orientation: int) -> tuple[NDArray[np.uint8], int]:
    """Return the cells, and the shorter side of the picture that they were taken from."""
    picture = decode(path, orientation, 8 * _STUDY_SIDE)
    small = picture.resize((_STUDY_SIDE,) * 2, Image.Resampling.BILINEAR)
    return np.asarray(small.convert("YCbCr")), min(picture.size)


def _detail(cells: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return how far each cell is from the mean of those two steps away; gradients give none."""
    grey = cells.astype(np.float32)
    around = grey[:-4, 2:-2] + grey[4:, 2:-2] + grey[2:-2, :-4] + grey[2:-2, 4:]
    detail: NDArray[np.float32] = (4 * grey[2:-2, 2:-2] - around).ravel()
    return detail

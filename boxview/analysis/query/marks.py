"""What terms select: images by name, and the named selections such as `is:difficult`."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import repeat
from operator import contains

import numpy as np
from msgspec import Struct

from boxview.files.paths import names_of
from boxview.model.arrays import Bools
from boxview.model.attributes import FLAGS
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset
from boxview.model.images import ImageFlag
from boxview.model.shapes import Kind

_ANSWERS_KEPT = 16


class Selection(Struct, frozen=True):
    """Whole images, single boxes, or both: then a box counts if it or its image is selected."""

    images: Bools | None = None
    boxes: Bools | None = None


class Mark(Struct, frozen=True):
    help: str
    select: Callable[[], Selection]  # called only when a query uses the mark


Marks = Mapping[str, Mark]  # keyed by the whole term, such as "is:reviewed"

_KINDS = {
    "is:plain": (Kind.BOX, "boxes with no outline, keypoints or parts"),
    "is:polygon": (Kind.POLYGON, "boxes around a polygon"),
    "is:oriented": (Kind.ORIENTED, "oriented boxes"),
    "has:keypoints": (Kind.POSE, "boxes with keypoints"),
    "has:mask": (Kind.MASK, "boxes with a run-length mask"),
    "has:parts": (Kind.PARTS, "boxes with parts"),
}
_IMAGE_FLAGS = {
    "is:missing": (ImageFlag.MISSING, "images whose file is absent"),
    "is:unreadable": (ImageFlag.UNREADABLE, "images whose header cannot be read"),
}


def dataset_marks(data: Dataset, boxes: BoxTable) -> dict[str, Mark]:
    """Return the marks that the columns answer by themselves."""

    def with_flag(flag: str) -> Selection:
        return Selection(boxes=data.attributes.having(flag).take(boxes.attributes))

    def of_kind(kind: Kind) -> Selection:
        return Selection(boxes=boxes.kind == kind)

    def in_state(flag: ImageFlag) -> Selection:
        return Selection(data.images.flagged(flag))

    marks = {
        f"is:{flag.removeprefix('is')}": Mark(f"boxes marked {flag}", partial(with_flag, flag))
        for flag in FLAGS
    }
    marks |= {term: Mark(text, partial(of_kind, kind)) for term, (kind, text) in _KINDS.items()}
    marks |= {term: Mark(text, partial(in_state, f)) for term, (f, text) in _IMAGE_FLAGS.items()}
    return marks | {
        "is:empty": Mark("images with no boxes", lambda: Selection(data.boxes_per_image() == 0)),
        "is:unlabelled": Mark("images still to label", lambda: Selection(data.still_to_label())),
        "is:rotated": Mark(
            "photos with an EXIF rotation", lambda: Selection(data.images.orientation > 1)
        ),
        "has:score": Mark("boxes with a score", lambda: Selection(boxes=~np.isnan(boxes.score))),
    }


def matcher(pattern: str) -> Callable[[str], object]:
    """Only * and ? are special; brackets are common in file and class names."""
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match


class ImageNames:
    """Remembers its answers, as a query runs again after each edit and names never change."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.matching = lru_cache(_ANSWERS_KEPT)(self._matching)

    @cached_property
    def _names(self) -> list[str]:
        return list(map(str.casefold, names_of(self.paths)))

    @cached_property
    def _whole_paths(self) -> list[str]:
        return [path.replace(os.sep, "/").casefold() for path in self.paths]

    def _matching(self, text: str, is_pattern: bool) -> Bools:
        text = text.casefold()
        names = self._whole_paths if "/" in text else self._names
        # The longest piece is far quicker to look for than the pattern.
        piece = max(re.split(r"[*?]", text), key=len) if is_pattern else text
        found = np.frombuffer(bytearray(map(contains, names, repeat(piece))), dtype=bool)
        if is_pattern and (text != f"*{piece}*" or "/" in text):
            matches = matcher("*/" + text.lstrip("/") if "/" in text else text)
            likely = np.flatnonzero(found)
            found[likely] = list(map(bool, map(matches, map(names.__getitem__, likely.tolist()))))
        return found

"""All images of a dataset, as columns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from enum import IntFlag

import numpy as np
from msgspec import Struct, field

from boxview.model.arrays import Ints, Mask

NOMINAL_SIZE = (1000, 1000)


class ImageFlag(IntFlag):
    MISSING = 1
    UNREADABLE = 2
    NOMINAL_SIZE = 4  # nothing gives the size, so the boxes stand on a made-up one
    STORED_FRAME = 8  # the boxes belong to the stored pixels, whatever EXIF says
    NO_LABEL_FILE = 16  # no label file, or no entry in one
    NO_PICTURE = MISSING | UNREADABLE


class ImageTable(Struct):
    """In natural order by split and name. An image's identity is its index."""

    paths: list[str]  # absolute; where the file should be, when it is missing
    split: Ints  # index into split_names
    split_names: list[str]  # "" stands for no split
    size: Ints  # (n, 2): the width and height that the boxes refer to
    stored_size: Ints  # (n, 2): from the file's header, before rotation; 0 when unknown
    orientation: Ints  # EXIF orientation, 1 to 8
    flags: Ints  # ImageFlag bits
    locked: dict[int, str] = field(default_factory=dict)  # why an image cannot be edited

    @classmethod
    def of(cls, paths: Sequence[str], sizes: Sequence[tuple[int, int]]) -> ImageTable:
        """Make a table of upright images in no split."""
        size = np.array(sizes, dtype=np.int32).reshape(-1, 2)
        zeros = np.zeros(len(paths), dtype=np.uint8)
        return cls(list(paths), zeros.astype(np.int32), [""], size, size.copy(), zeros + 1, zeros)

    def __len__(self) -> int:
        return len(self.paths)

    def name(self, image: int) -> str:
        return os.path.basename(self.paths[image])

    def split_of(self, image: int) -> str:
        return self.split_names[int(self.split[image])]

    def size_of(self, image: int) -> tuple[int, int]:
        width, height = self.size[image].tolist()
        return width, height

    def flagged(self, flags: ImageFlag) -> Mask:
        """Tell for each image whether it has any of the flags."""
        result: Mask = (self.flags & int(flags)) != 0
        return result

    def has(self, image: int, flags: ImageFlag) -> bool:
        return bool(int(self.flags[image]) & flags)

    def shown_orientation(self, image: int) -> int:
        """Return the EXIF orientation to apply so that the picture lies under its boxes."""
        return 1 if self.has(image, ImageFlag.STORED_FRAME) else int(self.orientation[image])

    def shown_size(self) -> Ints:
        """Return each file's size after that rotation, to compare with size; 0 when unknown."""
        turned = (self.orientation > 4) & ~self.flagged(ImageFlag.STORED_FRAME)
        return np.where(turned[:, None], self.stored_size[:, ::-1], self.stored_size)

    def first_present(self) -> int:
        present = ~self.flagged(ImageFlag.NO_PICTURE)
        return int(present.argmax()) if len(self) else 0

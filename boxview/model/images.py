"""All images of a dataset, as columns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from enum import IntFlag
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from boxview.model.arrays import Bools, Ints, stable_order
from boxview.model.names import natural_keys
from boxview.model.splits import split_order
from boxview.model.table import Table, Values, column

NOMINAL_SIZE = (1000, 1000)


class ImageFlag(IntFlag):
    MISSING = 1
    UNREADABLE = 2
    NOMINAL_SIZE = 4  # nothing gives the size, so the boxes stand on a made-up one
    STORED_FRAME = 8  # the boxes belong to the stored pixels, whatever EXIF says
    NO_LABEL_FILE = 16  # as read: no label file, or no entry in one
    NO_PICTURE = MISSING | UNREADABLE


class SplitNames(list[str]):
    """The Pool of splits. "" stands for no split. A split may have lost all of its images."""

    def intern(self, name: str) -> int:
        if name not in self:
            self.append(name)
        return self.index(name)

    def pack(self, index: int) -> bytes:
        return os.fsencode(self[index])

    def unpack(self, packed: bytes) -> int:
        return self.intern(os.fsdecode(packed))

    def merge(self, before: bytes, after: bytes, theirs: int) -> int | None:
        return self.unpack(after) if self.pack(theirs) in (before, after) else None


class ImageTable(Table):
    """An image's id is its row. One that is not alive is absent, and has no living box.

    Images are read in the order in which they are shown; after edits, only order gives that.
    """

    split: Ints = column(np.int32, edit="moved", pool="images.split_names")
    # It has a label file, or an entry in one, even if it has no boxes: then it is background.
    labelled: Bools = column(bool, True, edit="marked")
    size: Ints = column((np.int32, 2))  # the width and height that the boxes refer to
    stored_size: Ints = column((np.int32, 2))  # the file's, before rotation; 0 when unknown
    orientation: Ints = column(np.uint8, 1)  # EXIF orientation, 1 to 8
    flags: Ints = column(np.uint8)  # ImageFlag bits
    # The review marks are stored at once, so they are no edits.
    reviewed: Bools = column(bool)
    review_flag: Bools = column(bool)

    def __init__(
        self,
        paths: list[str],
        split: ArrayLike = 0,
        split_names: Iterable[str] = ("",),
        size: ArrayLike = 0,
        stored_size: ArrayLike = 0,
        orientation: ArrayLike = 1,
        flags: ArrayLike = 0,
        **columns: ArrayLike,
    ) -> None:
        columns.update(
            split=split, size=size, stored_size=stored_size, orientation=orientation, flags=flags
        )
        columns.setdefault("labelled", np.asarray(flags) & int(ImageFlag.NO_LABEL_FILE) == 0)
        super().__init__(len(paths), columns)
        self.paths = paths  # absolute; where the file should be, when it is missing
        self.split_names = SplitNames(split_names)
        self.locked: dict[int, str] = {}  # why an image's boxes cannot be edited
        self.notes: dict[int, str] = {}  # of the review
        self.read_marks: Callable[[], object] = tuple  # brings the review's marks up to date
        self.rearranged = False  # the ids may no longer be in the order shown

    @classmethod
    def of(cls, paths: Sequence[str], sizes: Sequence[tuple[int, int]]) -> ImageTable:
        """Make a table of upright images in no split."""
        size = np.reshape(sizes, (-1, 2))
        return cls(list(paths), size=size, stored_size=size)

    # Rows

    def assign(self, rows: Ints, state: Values) -> None:
        self.rearranged |= bool((self.split[rows] != state.split).any())
        super().assign(rows, state)
        self._forget("order", "rank")

    def append(self, other: Self) -> Ints:
        rows = super().append(other)
        self.split[rows] = np.take(
            list(map(self.split_names.intern, other.split_names)), other.split
        )
        self.paths, self.rearranged = [*self.paths, *other.paths], True
        self._forget("order", "rank", "_by_name")
        return rows

    def truncate(self, count: int) -> None:
        if count < len(self):
            super().truncate(count)
            self.paths = self.paths[:count]
            self._forget("order", "rank", "_by_name")

    def taken(self, images: Ints) -> ImageTable:
        """Return some images as a table of their own, without their marks."""
        columns = self.values(images, self.COLUMNS.keys() - {"reviewed", "review_flag"})
        paths = [self.paths[image] for image in images.tolist()]
        return ImageTable(paths, split_names=self.split_names, **columns)

    def relocate(self, paths: dict[int, str]) -> None:
        """Note where some pictures lie after a save."""
        self.paths = [paths.get(image, path) for image, path in enumerate(self.paths)]
        self._forget("order", "rank", "_by_name")

    def copy(self) -> Self:
        twin = super().copy()
        for name in ("split_names", "flags", "reviewed", "review_flag", "notes"):
            setattr(twin, name, copy(getattr(self, name)))
        return twin

    def _forget(self, *cached: str) -> None:
        for name in cached:
            vars(self).pop(name, None)

    # The images that are present, and their order

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.alive))

    @cached_property
    def order(self) -> Ints:
        """The ids of the images that are present, in natural order by split and name."""
        return self.in_order(self.living())

    @cached_property
    def rank(self) -> Ints:
        """A number for each id, absent ones included, by which images sort as they are shown."""
        rank = np.arange(len(self))
        if self.rearranged:
            splits = sorted(self.split_names, key=split_order)
            places = np.take(list(map(splits.index, self.split_names)), self.split[self._by_name])
            rank[self._by_name[stable_order(places)]] = np.arange(len(self))
        return rank

    @cached_property
    def _by_name(self) -> Ints:
        keys = natural_keys(list(map(os.path.basename, self.paths)))
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.int64)

    def in_order(self, images: Ints) -> Ints:
        """Arrange ascending ids as they are shown."""
        return images[self.sorter(images)] if self.rearranged else images

    def sorter(self, images: Ints) -> Ints:
        """Return the positions that arrange things by their images, and else leave them be."""
        return stable_order(self.rank[images])

    def among(self, chosen: Bools | None) -> Ints:
        """Return the present images that a mask keeps, in order."""
        return self.order if chosen is None else self.order[chosen[self.order]]

    def splits(self) -> dict[str, int]:
        """Return the splits that have images, in order, with their numbers of images."""
        counts = np.bincount(self.split[self.alive]).tolist()
        found = {
            name: count for name, count in zip(self.split_names, counts, strict=False) if count
        }
        return {name: found[name] for name in sorted(found, key=split_order)}

    def find(self, path: str | None) -> int | None:
        """Return the present image that has a path."""
        found = (image for image, each in enumerate(self.paths) if each == path)
        return next((image for image in found if self.alive[image]), None)

    def first_with_picture(self) -> int | None:
        """Return the image to show first: failing one with a picture, any."""
        if not len(self.order):
            return None
        return int(self.order[self.flagged(ImageFlag.NO_PICTURE)[self.order].argmin()])

    # One image's values

    def name(self, image: int) -> str:
        return os.path.basename(self.paths[image])

    def split_of(self, image: int) -> str:
        return self.split_names[int(self.split[image])]

    def split_of_each(self) -> list[str]:
        return list(map(self.split_names.__getitem__, self.split.tolist()))

    def differs_in_place(self, earlier: ImageTable) -> bool:
        """Tell whether an image has come, gone or changed its split."""
        count = len(earlier)
        moved = (self.split[:count] != earlier.split) | ~self.alive[:count]
        return len(self) > count or bool(moved.any())

    def size_of(self, image: int) -> tuple[int, int]:
        width, height = self.size[image].tolist()
        return width, height

    def flagged(self, flags: ImageFlag) -> Bools:
        """Tell for each image whether it has any of the flags."""
        result: Bools = (self.flags & int(flags)) != 0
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

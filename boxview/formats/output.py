"""What an export asks of a format, and what the format answers."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count

import numpy as np
from msgspec import Struct, field

from boxview.files.folder_writer import Files
from boxview.files.paths import safe_name, stem_of
from boxview.model.arrays import Floats, Ints, Mask, different
from boxview.model.dataset import Dataset
from boxview.model.progress import Progress
from boxview.model.shape import Shape

MEDIA = ("copy", "link", "none")
_MOST_ITEMS = 100


class ExportOptions(Struct, frozen=True):
    format: str
    media: str = "copy"
    layout: str | None = None  # a key of the format's Capabilities.layouts
    splits: tuple[str, ...] | None = None  # export only these
    resplit: tuple[tuple[str, float], ...] | None = None  # new splits and their shares
    seed: int = 0
    notation: str | None = None  # of text rows
    class_names: bool = False  # text rows start with the name instead of the number
    polygons: bool = False  # write text rows as polygons
    force: bool = False  # overwrite files in the destination


class Loss(Struct, frozen=True):
    """Something that the target cannot carry as it is."""

    count: int
    what: str  # such as "polygons"
    action: str  # such as "only their boxes are written"
    examples: tuple[str, ...] = ()  # file names
    itemized: bool = False  # the examples are a list to work through

    def __str__(self) -> str:
        lead = "in" if self.itemized else "as in"
        examples = f" ({lead} {', '.join(self.examples)})" if self.examples else ""
        return f"{self.what} ({self.count:,}): {self.action}{examples}"


class ExportJob(Struct, dict=True):
    """The images to write, by position: splits and sizes run parallel to images."""

    data: Dataset
    origin: object  # the Source; a format may recognise its own and copy records whole
    options: ExportOptions
    images: Ints
    splits: list[str]
    sizes: Ints
    rows: Ints  # grouped by position, in file order
    positions: Ints  # each row's image, as a position
    edges: Floats  # each row's edges, in the frame of sizes
    turned: Mask  # by position: boxes were rotated into the upright picture
    shapes: Callable[[Sequence[int]], dict[int, Shape]]
    progress: Progress

    @cached_property
    def _offsets(self) -> list[int]:
        offsets: list[int] = self.positions.searchsorted(np.arange(len(self.images) + 1)).tolist()
        return offsets

    def span(self, position: int) -> slice:
        """Return the part of rows, positions and edges that belongs to one image."""
        return slice(self._offsets[position], self._offsets[position + 1])

    def by_split(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for position, split in enumerate(self.splits):
            groups.setdefault(split, []).append(position)
        return groups

    def file_names(self, *, across_splits: bool) -> tuple[list[str], list[Loss]]:
        """Name each image so that no two share a stem in a split, or in the whole export."""
        paths = self.data.images.paths
        names = [safe_name(paths[image].rpartition(os.sep)[2]) for image in self.images.tolist()]
        scopes = [""] * len(names) if across_splits else self.splits
        keys = [f"{s}/{stem_of(name).casefold()}" for s, name in zip(scopes, names, strict=True)]
        taken, seen = set(keys), set()
        renamed = np.zeros(len(names), dtype=bool)
        for position, key in enumerate(keys if len(taken) < len(keys) else ()):
            if key in seen:
                number = next(n for n in count(2) if f"{key}_{n}" not in taken)
                taken.add(f"{key}_{number}")
                stem = stem_of(names[position])
                names[position] = f"{stem}_{number}{names[position][len(stem) :]}"
                renamed[position] = True
            seen.add(key)
        return names, self.image_loss(renamed, "name collisions", "renamed with _2, _3 and so on")

    def loss(self, affected: Mask, what: str, action: str) -> list[Loss]:
        """Describe the rows that a mask marks; an empty list if it marks none."""
        return self._loss(self.positions[affected], what, action)

    def itemized_loss(self, affected: Mask, what: str, action: str) -> list[Loss]:
        """Like loss, but name each box by its image and its place there."""
        indices = np.flatnonzero(affected)
        items = [
            f"{self.data.images.name(int(self.images[p]))} box {index - self.span(p).start + 1}"
            for index in indices[:_MOST_ITEMS].tolist()
            for p in [int(self.positions[index])]
        ]
        items += [f"and {len(indices) - len(items):,} more"] * (len(indices) > len(items))
        return [Loss(len(indices), what, action, tuple(items), itemized=True)] if items else []

    def image_loss(self, affected: Mask, what: str, action: str) -> list[Loss]:
        return self._loss(np.flatnonzero(affected), what, action)

    def _loss(self, positions: Ints, what: str, action: str) -> list[Loss]:
        if not len(positions):
            return []
        first = different(positions)[:3].tolist()
        examples = tuple(self.data.images.name(int(self.images[p])) for p in first)
        return [Loss(len(positions), what, action, examples)]


class Output(Struct):
    """A fresh dataset. Paths are relative to the destination, with forward slashes."""

    files: Files
    media: dict[int, str]  # where each image goes, by position
    class_ids: list[tuple[str, int | None]]  # the same for all splits
    preview: Callable[[int], str]  # the real text for the image at a position
    boxes: int  # how many are written
    losses: list[Loss] = field(default_factory=list)
    hard_links: bool = False  # some of its readers refuse symbolic ones


class ImageFile(Struct, gc=False):
    """One image's entry in Files. A partial for each would hold up the garbage collector."""

    content: Callable[[int], list[bytes]]
    position: int

    def __call__(self) -> list[bytes]:
        return self.content(self.position)


def encoded(text: str) -> list[bytes]:
    """Return a file's content. File names that are not Unicode keep their bytes."""
    return [text.encode(errors="surrogateescape")]

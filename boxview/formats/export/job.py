"""What an export asks of a format, and what the format answers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from boxview.files.commit import Files
from boxview.files.paths import safe_name, stem_of
from boxview.formats.codec import Codec, Folders
from boxview.formats.sources.source import Source
from boxview.model.arrays import Bools, Floats, Ints, unique
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted
from boxview.model.forms import Form
from boxview.model.images import ImageTable
from boxview.model.progress import Progress
from boxview.model.shapes import Kind
from boxview.model.splits import split_order, split_role

MEDIA = ("copy", "link", "none")
SHAPE_OPTIONS = {"polygons": Kind.POLYGON, "oriented": Kind.ORIENTED, "keypoints": Kind.POSE}
_MOST_ITEMS = 100
_FORMS_AT_ONCE = 2000


class ExportOptions(Struct, frozen=True):
    format: str
    media: str = "copy"
    layout: str | None = None  # a key of the codec's layouts
    splits: tuple[str, ...] | None = None  # export only these
    resplit: tuple[tuple[str, float], ...] | None = None  # new splits and their shares
    seed: int = 0
    notation: str | None = None  # of text rows
    class_names: bool = False  # text rows start with the name instead of the number
    polygons: bool = False  # write shapes as polygons; in text rows, boxes too
    oriented: bool = False  # the same, as the smallest rectangles around them
    keypoints: bool = False  # text rows hold a box and keypoints
    force: bool = False  # replace an earlier export in the destination
    used_classes: bool = False  # drop the classes without boxes, and renumber the rest
    outline: bool = False  # have a model find the outline in each box
    only_labelled: bool = False  # leave out images still to label, unless their whole split is

    @property
    def kind(self) -> Kind | None:
        """The kind of shape that is asked for."""
        return next((kind for name, kind in SHAPE_OPTIONS.items() if getattr(self, name)), None)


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
    """The images to write, by position: splits, sizes and moved run parallel to images.

    A writer first leaves out what its readers would stumble over. Each step lists its losses.
    """

    data: Dataset
    origin: Source  # a format may recognise its own and copy records whole
    options: ExportOptions
    images: Ints
    splits: list[str]
    sizes: Ints
    rows: Ints  # grouped by position, in file order
    positions: Ints  # each row's image, as a position
    edges: Floats  # each row's edges, in the frame of sizes
    moved: Bools  # its boxes were turned or scaled to fit the picture, so no record can be copied
    read_forms: Callable[[Ints], list[Form]]  # of some rows, in the frame of sizes
    progress: Progress
    losses: list[Loss] = field(default_factory=list)

    @cached_property
    def _offsets(self) -> list[int]:
        offsets: list[int] = self.positions.searchsorted(np.arange(len(self.images) + 1)).tolist()
        return offsets

    def span(self, position: int) -> slice:
        """Return the part of rows, positions and edges that belongs to one image."""
        return slice(self._offsets[position], self._offsets[position + 1])

    def forms(self, indices: Sequence[int] | Ints) -> list[Form]:
        """Return the geometry at some places in rows. A clipped box leaves its shape as it is."""
        chosen = np.asarray(indices, dtype=np.int64)
        pairs = zip(self.read_forms(self.rows[chosen]), self.edges[chosen], strict=True)
        return [replace(form, edges=edges) for form, edges in pairs]

    def each_form(self, indices: Ints, step: str) -> Iterator[tuple[int, Form]]:
        """Like forms, for many: a part at a time, and with progress."""
        for start in range(0, len(indices), _FORMS_AT_ONCE):
            self.progress.report(step, start, len(indices))
            some = indices[start : start + _FORMS_AT_ONCE].tolist()
            yield from zip(some, self.forms(some), strict=True)

    @property
    def kinds(self) -> Ints:
        return self.data.boxes.kind[self.rows]

    def reshaped(self) -> Bools:
        """Tell for each row whether its geometry is other than what its own record holds."""
        read = self.origin.dataset.boxes.state(self.rows)
        edited = ~read.alive | (self.data.boxes.form[self.rows] != 0)
        result: Bools = edited | (read.edges != self.edges).any(axis=1) | self.moved[self.positions]
        return result

    def folders(self, codec: Codec[Any]) -> Folders:
        return codec.layouts[self.options.layout or next(iter(codec.layouts))]

    def by_split(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for position, split in enumerate(self.splits):
            groups.setdefault(split, []).append(position)
        return groups

    def by_role(self) -> dict[str, list[str]]:
        """Return the splits under the names that trainers know: train, val, test or their own."""
        roles: dict[str, list[str]] = {}
        for split in sorted(set(self.splits), key=split_order):
            role = split_role(split) or (split if "train" in roles else "train")
            roles.setdefault("train" if role == "trainval" else role, []).append(split)
        return roles

    def missing_roles(self) -> list[str]:
        """Return which of train and val have no image. A writer gives each an empty split."""
        missing = [role for role in ("train", "val") if role not in self.by_role()]
        action = "it is left empty; to train, make new splits (--resplit train=0.8,val=0.2)"
        self.losses += [Loss(1, f"missing {role} split", action) for role in missing]
        return missing

    def file_names(
        self, *, across_splits: bool, respell: Callable[[str], str] = str, why: str = ""
    ) -> list[str]:
        """Name each image so that no two share a stem in a split, or in the whole export."""
        paths = self.data.images.paths
        names = own = [safe_name(paths[i].rpartition(os.sep)[2]) for i in self.images.tolist()]
        wanted = list(map(respell, own))
        unfound = np.array(list(map(str.__ne__, own, wanted)))
        if self.options.media == "none":
            self.note_images(unfound, "images that trainers would not find", f"rename them: {why}")
        else:
            self.note_images(unfound, "images that trainers would not find", f"renamed: {why}")
            names = wanted
        scopes = [""] * len(names) if across_splits else self.splits
        keys = [f"{s}/{stem_of(name).casefold()}" for s, name in zip(scopes, names, strict=True)]
        taken = set(keys)
        numbers: dict[str, Iterator[int]] = {}
        renamed = np.zeros(len(names), dtype=bool)
        for position, key in enumerate(keys if len(taken) < len(keys) else ()):
            if key in numbers:
                number = next(n for n in numbers[key] if f"{key}_{n}" not in taken)
                taken.add(f"{key}_{number}")
                stem = stem_of(names[position])
                names[position] = f"{stem}_{number}{names[position][len(stem) :]}"
                renamed[position] = True
            numbers.setdefault(key, count(2))
        self.note_images(renamed, "name collisions", "renamed with _2, _3 and so on")
        return names

    def having(self, attribute: str) -> Bools:
        """Tell for each row whether an attribute is set."""
        result: Bools = self.data.attributes.having(attribute)[
            self.data.boxes.attributes[self.rows]
        ]
        return result

    def leave_out(self, rows: Bools, what: str, why: str) -> None:
        if rows.any():
            self.note(rows, what, f"left out, {why}")
            self._keep_rows(~rows)

    def leave_out_images(self, images: Bools, what: str, why: str) -> None:
        if not images.any():
            return
        if images.all():
            root = os.path.dirname(self.data.images.paths[self.images[0]])
            raise BoxviewError(f"Nothing to export from {root}: {what} are left out, {why}.")
        kept, boxes = ~images, int(images[self.positions].sum())
        along = f" with their {counted(boxes, 'box')}" * bool(boxes)
        self.note_images(images, what, f"left out{along}, {why}")
        self._keep_rows(kept[self.positions])
        self.positions = (np.cumsum(kept) - 1)[self.positions]
        self.images, self.sizes, self.moved = self.images[kept], self.sizes[kept], self.moved[kept]
        self.splits = list(compress(self.splits, kept))

    def _keep_rows(self, kept: Bools) -> None:
        self.rows, self.edges = self.rows[kept], self.edges[kept]
        self.positions = self.positions[kept]
        self.__dict__.pop("_offsets", None)

    def note(self, rows: Bools, what: str, action: str) -> None:
        """List a loss for the rows that a mask marks, if it marks any."""
        self._note(self.positions[rows], what, action)

    def note_images(self, images: Bools, what: str, action: str) -> None:
        self._note(np.flatnonzero(images), what, action)

    def itemize(self, rows: Bools, what: str, action: str) -> None:
        """Like note, but name each box by its image and its place there."""
        indices = np.flatnonzero(rows)
        items = [
            f"{self.data.images.name(int(self.images[p]))} box {index - self.span(p).start + 1}"
            for index in indices[:_MOST_ITEMS].tolist()
            for p in [int(self.positions[index])]
        ]
        items += [f"and {len(indices) - len(items):,} more"] * (len(indices) > len(items))
        if items:
            self.losses.append(Loss(len(indices), what, action, tuple(items), itemized=True))

    def _note(self, positions: Ints, what: str, action: str) -> None:
        if len(positions):
            first = unique(positions)[:3].tolist()
            examples = tuple(self.data.images.name(int(self.images[p])) for p in first)
            self.losses.append(Loss(len(positions), what, action, examples))


class Output(Struct):
    """A fresh dataset. Paths are relative to the destination, with forward slashes."""

    files: Files
    media: list[str]  # where each image goes, by position
    class_ids: list[tuple[str, int | None]]  # the same for all splits
    preview: Callable[[int], str]  # the real text for the image at a position
    folders: list[str] = field(default_factory=list)  # to be made though they are empty
    hard_links: bool = False  # some of its readers refuse symbolic ones
    refused: tuple[bytes, ...] = ()  # how image files start that its readers need as PNG
    least_side: int = 0  # smaller images are padded on the right and below


class ImageFile(Struct, gc=False):
    """One image's entry in Files. A partial for each would hold up the garbage collector."""

    content: Callable[[int], list[bytes]]
    position: int

    def __call__(self) -> list[bytes]:
        return self.content(self.position)


def numbers_in_split(table: ImageTable) -> Ints:
    """Number each split's images from 1, so that no choice of splits or filter changes an id."""
    splits, numbers = table.split[table.order], np.zeros(len(table), dtype=np.int64)
    places = np.argsort(splits, kind="stable")
    firsts = splits[places].searchsorted(splits[places])
    numbers[table.order[places]] = np.arange(len(places)) - firsts + 1
    return numbers


def encoded(text: str) -> list[bytes]:
    """Return a file's content. File names that are not Unicode keep their bytes."""
    return [text.encode(errors="surrogateescape")]

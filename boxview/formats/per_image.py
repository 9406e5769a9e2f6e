"""What formats with one label file per image share: their layout, reading and patching."""

from __future__ import annotations

import copy
import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain
from typing import Generic, Self, TypeVar

import numpy as np

from boxview.files.cache import Shelf
from boxview.files.delta import Splice
from boxview.files.paths import is_inside, shown, stem_of
from boxview.files.stamp import Stamp, read_stamped
from boxview.files.survey import Folder
from boxview.files.text import NeedsEncoding, NotText, Text
from boxview.files.tracked import TrackedFiles
from boxview.files.workers import run_tasks
from boxview.formats.base import Edits, Layout, Source
from boxview.formats.discovery import roles
from boxview.formats.discovery.pairing import Match
from boxview.formats.discovery.place import Place
from boxview.formats.discovery.split_lists import SplitSource, assign_splits
from boxview.formats.image_table import (
    Headers,
    image_order,
    in_batches,
    picked,
    read_headers,
    shelf_for,
)
from boxview.model import limits
from boxview.model.arrays import Ints, Mask
from boxview.model.errors import cause, counted, some_of
from boxview.model.images import ImageTable
from boxview.model.problem import Problem
from boxview.model.progress import Progress

Parsed = TypeVar("Parsed")
Decoder = Callable[[bytes, str | None], Text]
_Task = tuple[list[str], list[str | None]]  # images and their label files


@dataclass
class PairedLayout(Layout):
    """Images in their final order, each with its label file if it has one."""

    images: list[str] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    label_folder_of: dict[str, str] = field(default_factory=dict)  # by image folder
    maybe_partial: bool = False  # the path or the options may leave some of the dataset out

    @cached_property
    def labelled(self) -> Mask:
        return np.array([label is not None for label in self.labels], dtype=bool)

    def head(self, count: int) -> Self | None:
        if len(self.images) <= count:
            return None
        head = copy.copy(self)
        head.__dict__.pop("labelled", None)
        head.images, head.labels = self.images[:count], self.labels[:count]
        head.splits, head.notices = self.splits[:count], list(self.notices)
        return head

    def labelled_folders(self) -> set[str]:
        return self.label_folder_of.keys() & self.image_folders

    def label_folder(self, folder: str) -> str:
        """Return where an image folder's labels are, or else where its neighbours' would be."""
        known = self.label_folder_of
        if folder in known:
            return known[folder]
        parts = folder.split(os.sep)
        for index in reversed(range(len(parts))):
            if swapped := self._swaps.get(parts[index].casefold()):
                return os.sep.join([*parts[:index], swapped, *parts[index + 1 :]])
        apart = set() if self._swaps else {b for a, b in known.items() if a != b}
        return apart.pop() if len(apart) == 1 else folder

    @cached_property
    def _swaps(self) -> dict[str, str]:
        """The names in which label folders differ from their image folders."""
        return {
            ours.casefold(): theirs
            for images, labels in reversed(self.label_folder_of.items())
            if images.count(os.sep) == labels.count(os.sep)
            for ours, theirs in zip(images.split(os.sep), labels.split(os.sep), strict=True)
            if ours != theirs
        }

    def fill(
        self,
        place: Place,
        matches: Sequence[Match],
        image_folders: Sequence[Folder],
        split_sources: Sequence[SplitSource],
        *,
        alone: bool,
    ) -> None:
        """Gather the matched images and the unlabelled ones that belong with them.

        Unless alone, other datasets lie in the same place and keep their own images.
        """
        folders = self._own_folders(place, matches, image_folders, split_sources, alone)
        label_of: dict[str, str] = {}
        for match in matches:
            label_of.update(match.labels)
        images = list(chain.from_iterable(folder.paths("image") for folder in folders))
        labels = list(map(label_of.get, images))
        for match in matches:
            home = match.image_folders[0] if match.image_folders else match.folder
            for folder in (home, *match.image_folders):
                self.label_folder_of.setdefault(folder, match.folder)
            images += [
                os.path.join(home, stem_of(os.path.basename(o)) + ".jpg") for o in match.orphans
            ]
            labels += match.orphans
        top = roles.climb(self.root)
        splits, problems = assign_splits(images, labels, split_sources, top, place.options.encoding)
        order = image_order(images, splits, place.options.split)
        self.images, self.labels = picked(images, order), picked(labels, order)
        self.splits = picked(splits, order)
        # Lists name the whole dataset, so they say nothing true about a part of it.
        whole = not is_inside(place.folder, top) or place.folder == top or place.file is not None
        self.problems += problems if whole else []
        named = place.options.labels or place.file
        self.maybe_partial = not whole or len(order) < len(images) or named is not None
        self.label_places = [match.folder for match in matches]
        self.image_folders = [folder.path for folder in folders]
        self.has_labels = bool(matches)
        if matches:
            total = len(label_of) + sum(len(match.orphans) for match in matches)
            where = some_of([shown(folder, top) for folder in self.label_places])
            self.reasons.append(
                f"{counted(total, 'label file')} in {where}; {len(label_of):,} match an image."
            )

    def _own_folders(
        self,
        place: Place,
        matches: Sequence[Match],
        image_folders: Sequence[Folder],
        split_sources: Sequence[SplitSource],
        alone: bool,
    ) -> list[Folder]:
        paired = {folder for match in matches for folder in match.image_folders}
        top = roles.climb(self.root)
        tidy = bool(paired) and all(roles.has_role(folder, top, "images") for folder in paired)
        listed = {folder for source in split_sources for folder in source.folders}
        free = alone and not tidy and not listed and place.options.labels is None
        paired |= listed

        def belongs(path: str) -> bool:
            if path in paired or any(is_inside(path, source.path) for source in split_sources):
                return True
            if place.options.images is not None or free:
                return True
            own = roles.has_role(path, top, "images") or bool(roles.split_of_folder(path, top))
            return own and is_inside(path, top) and (alone or roles.climb(path) == top)

        left = [f for f in image_folders if is_inside(f.path, top) and not belongs(f.path)]
        if left and alone:
            count = sum(len(folder.files["image"]) for folder in left)
            where = some_of([shown(folder.path, top) for folder in left])
            self.notices.append(
                f"Left out: {counted(count, 'image')} in {where}, apart from the dataset's "
                "folders. Open that folder to see them."
            )
        return [folder for folder in image_folders if belongs(folder.path)]

    def note_rivals(self, rivals: Sequence[Match]) -> None:
        if rivals:
            where = some_of([shown(match.folder, roles.climb(self.root)) for match in rivals])
            self.notices.append(f"The labels in {where} were not read. Choose them with --labels.")


def root_of(matches: Sequence[Match]) -> str:
    """Return the dataset's own folder, which is the same whichever part of it was opened."""
    mirrors = [folder for match in matches if match.certain for folder in match.image_folders]
    folders = [match.folder for match in matches]
    return roles.climb(roles.common_folder([*folders, *mirrors]), ("labels",))


@dataclass
class Batch(Generic[Parsed]):
    """What a helper process learns from some consecutive images."""

    headers: Headers
    stamps: dict[int, Stamp]
    unreadable: dict[int, str]  # label files, with the cause
    parsed: Parsed


def read_batch(
    decode: Decoder,
    parse: Callable[[list[bytes]], Parsed],
    encoding: str | None,
    task: _Task,
) -> Batch[Parsed]:
    """Parse gets UTF-8 for each image: nothing where the file is absent or unreadable."""
    images, labels = task
    texts, stamps, unreadable, foreign = [], {}, {}, []
    for index, path in enumerate(labels):
        utf8 = b""
        try:
            if path is not None:
                raw, stamps[index] = read_stamped(path, limits.LABEL_FILE_BYTES)
                utf8 = decode(raw, encoding).utf8
        except NeedsEncoding as need:
            foreign.append(need.args[0])
        except (OSError, NotText) as error:
            unreadable[index] = cause(error)
        texts.append(utf8)
    if foreign:
        raise NeedsEncoding(b"\n".join(foreign[:200]))
    return Batch(read_headers(images), stamps, unreadable, parse(texts))


def read_batches(
    layout: PairedLayout,
    decode: Decoder,
    parse: Callable[[list[bytes]], Parsed],
    encoding: str | None,
    files: TrackedFiles,
    progress: Progress,
) -> tuple[Headers, dict[int, str], list[Parsed]]:
    """Return all headers, the unreadable label files by image, and each batch's records."""
    tasks = list(zip(in_batches(layout.images), in_batches(layout.labels), strict=True))
    shelf = shelf_for(layout.images, layout.format, encoding, *layout.label_places[:1])
    read = partial(_kept_batch, shelf, partial(read_batch, decode, parse, encoding))
    start, headers, unreadable, parsed = 0, [], {}, []
    for (_, labels), batch in zip(tasks, run_tasks(read, list(enumerate(tasks))), strict=True):
        progress.report("Reading labels", start, len(layout.images))
        headers.append(batch.headers)
        parsed.append(batch.parsed)
        files.stamps.update({labels[i] or "": stamp for i, stamp in batch.stamps.items()})
        unreadable.update({start + index: why for index, why in batch.unreadable.items()})
        start += len(labels)
    return Headers.joined(headers), unreadable, parsed


def _kept_batch(
    shelf: Shelf | None, read: Callable[[_Task], Batch[Parsed]], numbered: tuple[int, _Task]
) -> Batch[Parsed]:
    slot, task = numbered
    if shelf is None:
        return read(task)
    paths = [*task[0], *(label or "" for label in task[1])]
    return shelf.fetch(
        slot, paths, partial(read, task), lambda b: not b.unreadable and not b.headers.unreadable
    )


def bad_row(images: ImageTable, image: int, file: str | None, line: int, why: str) -> Problem:
    message = f"{why} Trainers skip the image or crash. boxview leaves it as it is: mend it there."
    return Problem("bad-row", "error", message, file, line, images.name(image), image_index=image)


def lock_bad_file(
    images: ImageTable, image: int, file: str | None, why: str, line: int | None = None
) -> Problem:
    """Report a label file that cannot be read, and keep edits from overwriting it."""
    images.locked[image] = (
        f"{file} cannot be read ({why}), so its image cannot be edited. "
        "Mend or remove the file, then open the dataset again."
    )
    message = (
        f"Cannot read the file: {why}. Trainers skip the image or crash. "
        "boxview leaves it as it is: mend it there."
    )
    return Problem("bad-file", "error", message, file, line, images.name(image), image_index=image)


def lock_shared_stems(layout: PairedLayout, images: ImageTable) -> list[Problem]:
    """Images that would share a label file, as a.jpg and a.png do, cannot both have boxes."""
    if layout.labelled.all():
        return []
    owners = {label[:-4]: image for image, label in enumerate(layout.labels) if label is not None}
    label_folder, problems = cache(layout.label_folder), []
    for image in np.flatnonzero(~layout.labelled).tolist():
        path = images.paths[image]
        folder, _, name = path.rpartition(os.sep)
        owner = owners.setdefault(label_folder(folder) + os.sep + stem_of(name), image)
        if owner != image:
            other = images.paths[owner]
            images.locked[image] = message = (
                f"{name} and {images.name(owner)} differ only in extension, so trainers give both "
                "the same label file. Rename one of them."
                if os.path.dirname(other) == folder
                else f"{path} and {other} would have the same label file. Rename one of them."
            )
            problems.append(
                Problem("duplicate-image", "warning", message, path, None, name, image_index=image)
            )
    return problems


class PerImageSource(Source):
    layout: PairedLayout
    extension: str

    @abstractmethod
    def patch_image(self, image: int, edits: Edits) -> list[Splice]:
        """Return the splices on the original of one image's label file."""

    @abstractmethod
    def default_label_folder(self, image_folder: str) -> str:
        """Say where labels go in a dataset that has none yet."""

    def label_file(self, image: int) -> str:
        if (known := self.layout.labels[image]) is not None:
            return known
        folder, name = os.path.split(self.layout.images[image])
        choose = self.layout.label_folder if self.layout.has_labels else self.default_label_folder
        return os.path.join(choose(folder), f"{stem_of(name)}.{self.extension}")

    def patch_images(
        self, images: Ints, edits: Edits, progress: Progress
    ) -> dict[str, list[Splice]]:
        patches = {}
        for done, image in enumerate(images.tolist()):
            progress.report("Preparing the changes", done, len(images))
            patches[self.label_file(image)] = self.patch_image(image, edits)
        return patches

    def read_again(self, image: int, decode: Decoder) -> bytes | None:
        """Make an image's label file the new original; None if it cannot be read."""
        path = self.label_file(image)
        try:
            raw, stamp = read_stamped(path, limits.LABEL_FILE_BYTES)
            utf8 = decode(raw, self.reading.settled.encoding).utf8
        except (OSError, NotText, NeedsEncoding):
            return None
        self.files.forget(path)
        self.files.stamps[path] = stamp
        return utf8

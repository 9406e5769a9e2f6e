"""Datasets whose label files each list many images."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np
from msgspec import Struct

from boxview.files.paths import folders_of, shown, stem_of
from boxview.files.text import Text
from boxview.files.tracked import TrackedFiles
from boxview.files.workers import Helpers
from boxview.formats.codec import Codec, Entry
from boxview.formats.columns import Columns
from boxview.formats.discovery.listed import ListLayout, with_folder_splits
from boxview.formats.discovery.split_lists import overlap
from boxview.formats.image_table import HeaderReader, build_images, image_order, picked
from boxview.formats.options import Options
from boxview.formats.sources.reading import Entries, assemble, read_batch
from boxview.formats.sources.records import LabelFile
from boxview.formats.sources.source import Edits, Patch, Source
from boxview.model.arrays import Ints, unique
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.problem import Problem
from boxview.model.progress import Progress
from boxview.model.splits import matching_splits, split_role

_KEPT_ENTRIES = 1000


class ImageIndex(Struct):
    """Where each image is listed."""

    paths: list[str]  # the label files
    file: Ints  # by image: its index among those
    entry: Ints  # by image: its entry there; -1 for none
    repeats: dict[int, list[tuple[str, int]]] = {}  # by image: further files and entries

    @classmethod
    def blank(cls, path: str, count: int) -> ImageIndex:
        return cls([path], np.zeros(count, np.int64), np.full(count, -1))


class ListSource(Source):
    def __init__(self, listing: ImageIndex, *shared: Any) -> None:
        super().__init__(*shared)
        layout = self.layout
        self.listing = listing
        self.file_of = listing.file  # by image: the file that the latest patch puts it in, or -1
        splits = layout.splits if isinstance(layout, ListLayout) else []
        split_of = dict(zip(layout.label_places, splits, strict=False))
        self._splits = [split_of.get(path, "") for path in listing.paths]
        self._models: dict[str, str] = {}  # for a new split's file, the one that it takes after
        self._examples: dict[tuple[str, str], int | None] = {}

    def label_file(self, image: int) -> str | None:
        listing = self.listing
        return listing.paths[listing.file[image]] if image < len(listing.file) else None

    def _is_listed(self, image: int, file: int) -> bool:
        """Tell whether a file had an entry for an image when it was read."""
        listing = self.listing
        return (
            image < len(listing.file) and listing.file[image] == file and listing.entry[image] >= 0
        )

    def _entry(self, file: LabelFile, image: int) -> Entry[Any]:
        if self._is_listed(image, self.listing.paths.index(file.path)):
            listed: Entry[Any] = file.entries[self.listing.entry[image]]
            return listed
        entry = self._blank_entry(file.path, image)
        entry.name = self._name_in(file.path, image)
        entry.home = self.codec.add_entry(file.carrier.root, entry)
        return entry

    def _name_in(self, path: str, image: int) -> str:
        """Name an image as a file names another, if possible one in the same folder."""
        listing, folder = self.listing, os.path.dirname(self.images.paths[image])
        if (path, folder) not in self._examples:
            index = listing.paths.index(self._models.get(path, path))
            listed = np.flatnonzero((listing.file == index) & (listing.entry >= 0)).tolist()
            near = (i for i in listed if os.path.dirname(self.dataset.images.paths[i]) == folder)
            self._examples[path, folder] = next(near, listed[0] if listed else None)
        if (example := self._examples[path, folder]) is None:
            return self._blank_entry(path, image).name
        return self.spelled(self._written_name(example), example, image)

    def class_numbers(self, file: LabelFile, data: Dataset) -> Sequence[Any] | Ints:
        """A class keeps its index under any name, and a new one gets the next that is free."""
        if not (known := self.codec.class_indices):
            return super().class_numbers(file, data)
        free, read = count(max(known.values()) + 1), self.dataset.classes.entries
        names = [each.name for each in read] + [None] * (len(data.classes.entries) - len(read))
        return [known[name] if name in known else next(free) for name in names]

    def _written_name(self, image: int) -> str:
        with self.browsed(self.label_file(image) or "", image) as file:
            return str(file.entries[self.listing.entry[image]].name)

    # Which file an image is in

    @property
    def lists_every_image(self) -> bool:
        return True

    @cached_property
    def by_folder(self) -> bool:
        if self.homes.name_splits:
            return True
        unsplit = not any(self.homes.usual) and not self.codec.states_splits
        return unsplit and os.path.dirname(self.listing.paths[0]) in self.homes.usual.values()

    def _takes_any_split(self) -> bool:
        return self.codec.states_splits

    def _file_for(self, split: str, own: int) -> int:
        """Return the file for an image that comes to a split from another file, maybe a new one."""
        if split in self._splits:
            return self._splits.index(split)
        if not self._splits[own] and (self.codec.states_splits or any(self.homes.usual)):
            return own
        like = next((file for file, each in enumerate(self._splits) if each), own)
        model = self.listing.paths[like]
        folder, name = os.path.split(model)
        path = (
            self.homes.for_split(model, self._splits[like], split) if self._splits[like] else None
        )
        if path is None and folder in self.homes.read.values() and split in self._split_homes:
            path = os.path.join(self._split_homes[split], name)
        path = path or os.path.join(folder, f"{stem_of(name)}_{split}.{self.codec.extension}")
        unopened = self.layout.unopened_splits() if isinstance(self.layout, ListLayout) else {}
        path = next((p for p, s in unopened.items() if matching_splits(split, [s])), path)
        if os.path.lexists(path):
            raise BoxviewError(
                f"The split {split} belongs in {path}, which was not read. Nothing was saved. "
                f"Open all of {self.layout.top}, or move that file away."
            )
        self._start_file(path, self._models.get(model, model))
        self._splits.append(split)
        return len(self._splits) - 1

    def _start_file(self, path: str, model: str) -> None:
        self.listing.paths.append(path)
        self._models[path] = model

    def _template(self, path: str, image: int) -> bytes:
        if path not in self._models:
            return super()._template(path, image)
        with self.opened(self._models[path], image) as file:
            return _without(file, file.entries)

    def _assign_files(self, placed: Iterable[int]) -> None:
        read, images = self.dataset.images, self.images
        file_of = np.pad(self.listing.file, (0, len(images) - len(read)))
        for image in placed:
            if not images.alive[image]:
                file_of[image] = -1
            elif image >= len(read) or read.split[image] != images.split[image]:
                file_of[image] = self._file_for(images.split_of(image), int(file_of[image]))
        self.file_of = file_of

    # Saving

    def _patch_classes(self, edits: Edits, patch: Patch) -> None:
        if self.lists.all or not self.codec.lists_classes:
            super()._patch_classes(edits, patch)

    def entry(self, file: LabelFile, image: int) -> Entry[Any]:
        entry = super().entry(file, image)
        if not isinstance(file.entries, list) and len(file.by_image) % _KEPT_ENTRIES == 0:
            # Each holds on to its part of a long file, and can be had again.
            file.by_image = {i: each for i, each in file.by_image.items() if each.record is None}
        return entry

    def _patch_labels(self, edits: Edits, patch: Patch, progress: Progress) -> None:
        """A patch starts from the original, so it covers the edits of earlier saves too."""
        current, listing, placed = edits.current, self.listing, patch.arrangement.placed
        self._assign_files(placed)
        stale, everything = self._stale_images(edits), self._renews_all(edits) or placed
        files = np.arange(len(listing.paths)) if everything else unique(self.file_of[stale])
        for index in files.tolist():
            own = self.file_of == index
            images = stale[own[stale]] if edits.only else np.flatnonzero(own)
            path = listing.paths[index]
            with self.opened(path, 0) as file:
                used = self._write_file(file, index, images, current, placed, progress)
                patch.files[path] = file.splices() if used or not file.template else []
            if placed and not own.any() and self._goes_when_empty(index):
                patch.present[path] = False
        started = [p for p in self._models if patch.files.get(p) and not os.path.exists(p)]
        if started and len(self.layout.label_places) == 1:
            names = some_of([shown(path, self.layout.top) for path in started])
            patch.notes.append(
                f"Each split has a label file of its own, so there is now {names}. "
                f"To see all splits, open the folder {self.layout.top}."
            )

    def _goes_when_empty(self, index: int) -> bool:
        """A file for all images gives way to those of the splits.

        So does one that would hold nothing by which to know it again, unless some of it is unread.
        """
        path, read = self.listing.paths[index], self.listing.file == index
        for_all = not self._splits[index] or (read.all() and not split_role(self._splits[index]))
        unread = any(problem.file == path for problem in self.dataset.problems)
        return not unread and bool(for_all or (read.any() and not self.codec.lists_classes))

    def saved(self, patch: Patch) -> None:
        super().saved(patch)
        if isinstance(layout := self.layout, ListLayout):
            for path, split in zip(self.listing.paths, self._splits, strict=True):
                if path in self._models and path not in layout.label_places:
                    layout.add_file(path, split)

    def _renews_all(self, edits: Edits) -> bool:
        return self.codec.lists_classes and edits.current.classes != edits.saved.classes

    def _write_file(
        self,
        file: LabelFile,
        index: int,
        images: Ints,
        current: Dataset,
        placed: Collection[int],
        progress: Progress,
    ) -> bool:
        """Give a file the images that it is to have. Return whether it lists any."""
        listing, read, table = self.listing, self.dataset.images, self.images
        origin, entry = (
            np.pad(each, (0, len(table) - len(read)), constant_values=-1)
            for each in (listing.file, listing.entry)
        )
        has_boxes = np.pad(current.boxes_per_image(), (0, len(table) - len(current.images))) > 0
        was_listed = (entry >= 0) | (
            np.bincount(self.dataset.boxes.image, minlength=len(table)) > 0
        )
        # Only its entry can say that a picture is in a split, or has been added.
        wanted = table.labelled | has_boxes
        wanted[: len(read)] |= was_listed[: len(read)] & ~read.labelled
        wanted[[i for i in placed if origin[i] != self.file_of[i] or self._restates(i)]] = True
        leaving = was_listed & (origin == index) & ((self.file_of != index) | ~wanted)
        self._drop_entries(file, np.flatnonzero(leaving).tolist())
        # An image that leaves its file leaves the others that list it too.
        gone = (image for image in listing.repeats if self.file_of[image] != origin[image])
        if again := [
            e for image in gone for path, e in listing.repeats[image] if path == file.path
        ]:
            self._drop_repeats(file, again)
        images = images[wanted[images]]
        foreign = was_listed[images] & (origin[images] != index)
        rows = self._rows_to_write(images, current)
        for image in images[~was_listed[images]].tolist():
            self.entry(file, image)
        own = set(images[~foreign].tolist())
        self.write(file, sorted(r for i in rows if i in own for r in rows[i]), current, progress)
        for image in own.intersection(placed):
            if entry[image] >= 0 and self._restates(image):
                self._restate_entry(file, image, self._name_in(file.path, image))
        for other in unique(origin[images[foreign]]).tolist():
            arrivals = images[foreign & (origin[images] == other)].tolist()
            self._copy_entries(listing.paths[other], file, arrivals, rows, current, progress)
        if current.classes != self.dataset.classes or file.template:
            self.codec.restate_classes(file.carrier.root, self.dataset.classes, current)
        return len(images) > 0 or (current.classes != self.dataset.classes and not self._models)

    def _restates(self, image: int) -> bool:
        """Tell whether what an entry says of its picture is no longer so."""
        read, table = self.dataset.images, self.images
        if image >= len(read) or not table.alive[image]:
            return False
        other_split = self.codec.states_splits and read.split[image] != table.split[image]
        return bool(other_split or read.paths[image] != table.paths[image])

    def _restate_entry(self, file: LabelFile, image: int, name: str) -> None:
        self.codec.restate_entry(self.entry(file, image), name, self.images.split_of(image))

    def _drop_entries(self, file: LabelFile, images: list[int]) -> None:
        for image in images:
            _drop(file.entries[self.listing.entry[image]])

    def _drop_repeats(self, file: LabelFile, entries: list[int]) -> None:
        for entry in entries:
            _drop(file.entries[entry])

    def _copy_entries(
        self,
        origin: str,
        file: LabelFile,
        images: list[int],
        rows: dict[int, list[int]],
        current: Dataset,
        progress: Progress,
    ) -> None:
        """Edit them in a draft of their old file that has no others, and copy them from there."""
        with self.opened(origin, 0) as draft:
            self.write(draft, sorted(r for i in images for r in rows.get(i, ())), current, progress)
            for image in images:
                name = self._name_in(file.path, image)
                if self._restates(image) or name != self.entry(draft, image).name:
                    self._restate_entry(draft, image, name)
            coming = set(self.listing.entry[images].tolist())
            text = _without(draft, [e for i, e in enumerate(draft.entries) if i not in coming])
        for entry in self.codec.entries(self.codec.carrier(Text(text)).root):
            self.codec.copy_entry(file.carrier.root, entry)


def _drop(entry: Entry[Any]) -> None:
    for record in entry.records if entry.record is None else [entry.record]:
        if record is not None:
            record.remove()


def _without(file: LabelFile, entries: Iterable[Entry[Any]]) -> bytes:
    """Return a file as UTF-8, with its changes and without some entries."""
    for entry in entries:
        _drop(entry)
    return file.carrier.patched()


def read_lists(
    codec: Codec[Any],
    layout: ListLayout,
    options: Options,
    progress: Progress,
    source_type: type[ListSource] = ListSource,
) -> Source:
    files = TrackedFiles()
    with Helpers() as helpers:
        header_reader = HeaderReader(
            helpers, layout.finder.likely(layout.label_places, layout.splits)
        )
        found = _read_files(codec, layout, options, files, progress)
        met = found.images
        splits = with_folder_splits(list(met), [split for split, _, _ in met.values()], layout.top)
        order = image_order(list(met), splits, options.split)
        paths = picked(list(met), order)
        headers = header_reader.read(paths, progress)
    places = np.array([met[path][1:] for path in paths], dtype=np.int64).reshape(-1, 2)
    index_of: dict[str | None, int] = {path: index for index, path in enumerate(paths)}
    image_of = np.array([index_of.get(image, -1) for image in found.owners], dtype=np.int32)
    columns = type(found.parts[0]).joined(found.parts)
    declared = np.zeros((len(paths), 2), dtype=np.int32)
    declared[image_of[image_of >= 0]] = columns.sizes[image_of >= 0]
    images, problems, notices = build_images(
        paths, picked(splits, order), headers, places[:, 1] >= 0, options, declared
    )
    layout.notices += notices
    others = (list[str](), list[str | None](layout.unopened))
    rest = read_batch(codec, options.encoding, others).columns if layout.unopened else None
    listing = ImageIndex([*found.paths, *layout.unwritten], places[:, 0], places[:, 1])
    listing.repeats = {index_of[k]: v for k, v in found.repeats.items() if k in index_of}
    ends = np.cumsum([len(part.sizes) for part in found.parts])
    entries = Entries(image_of, lambda entry: found.paths[ends.searchsorted(entry, "right")])
    kind = partial(source_type, listing)
    source = assemble(kind, codec, layout, options, files, images, columns, entries, rest)
    source.dataset.problems += problems
    return source


class _Found(Struct):
    paths: list[str] = []  # of the files that could be read
    parts: list[Columns] = []  # what each holds
    owners: list[str | None] = []  # by entry: its image, if it is shown
    images: dict[str, tuple[str, int, int]] = {}  # split, file and entry, by path
    repeats: dict[str, list[tuple[str, int]]] = {}  # further files and entries, by path


def _read_files(
    codec: Codec[Any], layout: ListLayout, options: Options, files: TrackedFiles, progress: Progress
) -> _Found:
    found, failures = _Found(), []
    met = found.images
    for done, (path, split) in enumerate(zip(layout.label_places, layout.splits, strict=True)):
        progress.report("Reading labels", done, len(layout.splits))
        batch = read_batch(codec, options.encoding, ([], [path]))
        for _, line, why in batch.columns.bad_files:
            message = f"Cannot read the file: {why}. Mend it, or use a backup."
            failures.append(Problem("bad-file", "error", message, path, line))
        if batch.columns.bad_files:
            continue
        files.stamps[path], again = batch.stamps[0], Counter[str]()
        for entry, image in enumerate(codec.image_paths(layout, path, split, batch.columns)):
            found.owners.append(None if image in met else image)
            if image in met:
                again[met[image][0]] += 1
                found.repeats.setdefault(image, []).append((path, entry))
            elif image is not None:
                met[image] = batch.columns.images[entry][1] or split, len(found.paths), entry
        layout.problems += [_repeats(times, other, split, path) for other, times in again.items()]
        found.parts.append(batch.columns)
        found.paths.append(path)
    if not found.parts:
        raise BoxviewError(str(failures[0]))
    layout.problems += failures
    # A file that lists no image yet is still the one for the images beside it.
    used = {os.path.dirname(path): file for file, path in enumerate(found.paths)}
    used = {f.path: used[f.path] for f in layout.folders if f.path in used and layout.unlisted}
    used |= zip(folders_of(list(met)), (file for _, file, _ in met.values()), strict=True)
    # The images of an unreadable file would look unlabelled, and edits to them would go astray.
    for image, file in () if failures else layout.unlisted_images(used, met):
        met[image] = "", file, -1
    faults = (
        Problem("bad-row", "error", why, path, line)
        for path, part in zip(found.paths, found.parts, strict=True)
        for _, line, why in part.bad_records
    )
    if not met and (fault := next(faults, None)):
        raise BoxviewError(f"No image could be read. {fault}")
    layout.image_folders = [folder.path for folder in layout.folders if folder.path in used]
    return found


def _repeats(count: int, first: str, second: str, path: str) -> Problem:
    if first != second:
        return overlap(count, first, second, path)
    message = (
        f"{counted(count, 'image')} listed a second time. Only the first entry is shown and "
        "exported; the others are kept in the file."
    )
    return Problem("duplicate-image", "warning", message, path)

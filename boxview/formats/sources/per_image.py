"""Datasets with one label file for each image."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files import splicing
from boxview.files.paths import parts_of, split_path, stem_of, written_path
from boxview.files.splicing import Splice
from boxview.files.survey import Survey
from boxview.files.text import decode
from boxview.files.tracked import TrackedFiles
from boxview.formats.codec import Codec, Entry, Listed
from boxview.formats.discovery.embedded import is_embedded
from boxview.formats.discovery.paired import PairedLayout
from boxview.formats.discovery.place import sample_of
from boxview.formats.discovery.split_lists import SplitSource
from boxview.formats.image_table import build_images, picked
from boxview.formats.options import Options
from boxview.formats.placing.homes import Homes
from boxview.formats.placing.lists import SplitLists
from boxview.formats.placing.pictures import is_parked
from boxview.formats.sources.reading import Entries, assemble, boxes_of, read_batch, read_batches
from boxview.formats.sources.records import LabelFile
from boxview.formats.sources.source import Edits, Patch, Source
from boxview.model import limits
from boxview.model.arrays import unique
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.images import ImageTable
from boxview.model.problem import Problem
from boxview.model.progress import Progress


class PerImageSource(Source):
    layout: PairedLayout

    def __init__(self, *shared: Any) -> None:
        super().__init__(*shared)
        self._moved_labels: dict[int, str] = {}

    def label_file(self, image: int) -> str | None:
        layout, placed = self.layout, self.placed.get(image)
        if layout.format is None or image in self._moved_labels:
            return self._moved_labels.get(image)
        if image < len(layout.images):
            return layout.labels[image] or self._label_of(
                placed.picture if placed else layout.images[image]
            )
        return self._label_of(placed.picture) if placed and placed.origin else None

    def _label_of(self, picture: str) -> str:
        folder, name = os.path.split(picture)
        return os.path.join(self._label_folder(folder), f"{stem_of(name)}.{self.codec.extension}")

    def _label_folder(self, folder: str) -> str:
        choose = self.layout.label_folder if self.layout.has_labels else self.codec.label_folder
        return choose(folder)

    # Where the files lie

    @cached_property
    def first_places(self) -> ImageTable:
        """A picture inside its label file counts as lying beside it, where no file has to move."""
        images, layout = self.dataset.images.copy(), self.layout
        beside = {
            image: os.path.join(os.path.dirname(label), os.path.basename(path))
            for image, (path, label) in enumerate(zip(layout.images, layout.labels, strict=True))
            if label is not None and is_embedded(path)
        }
        images.relocate(beside)
        return images

    def _stated_folders(self) -> Sequence[SplitSource]:
        return [each for each in self.layout.split_sources if os.path.isdir(each.path)]

    @cached_property
    def _label_homes(self) -> Homes:
        layout = self.layout
        splits = list(compress(layout.splits, layout.labelled))
        return Homes(self.top, layout.label_files(), splits, ())

    @cached_property
    def _first_list_folder(self) -> str | None:
        """Where lists of the splits go in a dataset that has none, if its format goes by lists."""
        pictures = os.path.dirname(self.layout.images[0])
        beside = self.layout.format is None or self._label_folder(pictures) == pictures
        if beside or not self.codec.split_lists:
            return None
        by_folder = self.homes.name_splits or self._label_homes.name_splits
        return None if by_folder else os.path.join(self.top, *self.codec.split_lists)

    @cached_property
    def _has_lists(self) -> bool:
        return len(self._stated_folders()) < len(self.layout.split_sources)

    @cached_property
    def _split_lists(self) -> SplitLists:
        encoding = self.reading.settled.encoding
        return SplitLists(self.layout, self.files, encoding, self._first_list_folder)

    @property
    def lists_every_image(self) -> bool:
        return bool(self.codec.split_lists) and not self.by_folder

    @property
    def by_folder(self) -> bool:
        if self.homes.name_splits or self._stated_folders():
            return True
        return not (self._has_lists or self._first_list_folder or self._label_homes.name_splits)

    def _takes_any_split(self) -> bool:
        return bool(self.lists_every_image or self.layout.config_file())

    def _label_stems(self, folder: str) -> Iterable[str]:
        labels = self._label_folder(folder)
        return map(stem_of, os.listdir(labels) if os.path.isdir(labels) else ())

    def _new_label_file(self, image: int, folder_for: Callable[..., str]) -> str:
        """Return where the labels of an image that is present belong."""
        layout, picture, split = self.layout, self.images.paths[image], self.images.split_of(image)
        read = image < len(layout.images)
        own, own_split = (layout.labels[image], layout.splits[image]) if read else (None, split)
        stays = own_split == split or not self._label_homes.name_splits
        if own is not None and picture == self.first_places.paths[image] and stays:
            return own
        folder, name = split_path(picture)
        labels = folder_for(folder, split, split_path(own or "")[0], own_split)
        return f"{labels}{os.sep}{stem_of(name)}.{self.codec.extension}"

    def _new_label_folder(self, pictures: str, split: str, own: str, own_split: str) -> str:
        """Unless the pictures' folder leads to theirs, labels have a folder for each split."""
        labels, homes = self._label_folder(pictures), self._label_homes
        beside = not homes.usual.items().isdisjoint(self.homes.usual.items())
        led_to = labels != pictures and self._split_homes
        if led_to or beside or not split or not homes.name_splits:
            return labels
        return homes.moved(own, own_split, homes.wanted([split])[split])

    # Saving

    def saved(self, patch: Patch) -> None:
        self._moved_labels |= patch.label_files
        super().saved(patch)

    def _patch_labels(self, edits: Edits, patch: Patch, progress: Progress) -> None:
        current, table = edits.current, edits.current.images
        self._place_labels(patch)
        moving = [i for i, path in patch.label_files.items() if path != self.label_file(i)]
        images = unique(self._stale_images(edits), np.array(moving, dtype=np.int64))
        images = images[table.alive[images] | edits.only]
        rows, has_boxes = self._rows_to_write(images, current), current.boxes_per_image() > 0
        # Trainers look up the labels of each image that a list names.
        listed = patch.label_files if self.lists_every_image else ()
        for done, image in enumerate(images.tolist()):
            if done % 100 == 0:
                progress.report("Preparing the changes", done, len(images))
            now, new = self.label_file(image), patch.label_files.get(image)
            path = (
                now
                if now and (new is None or now in self.files.stamps or self.files.existed(now))
                else new
            )
            if path is None or image in table.locked:
                continue
            present = has_boxes[image] or table.labelled[image] or self._only_listed(image, path)
            present = patch.present[path] = bool(
                present or (image in listed and self._is_moved(image))
            )
            restated = self._restating(image, new or path)
            patch.files[path] = []
            if present and (image in rows or restated or not self.files.existed(path)):
                with self.opened(path, image) as file:
                    self.write(file, rows.get(image, []), current, progress)
                    if restated and not file.template:
                        self._restate(file, *restated)
                    patch.files[path] = file.splices()
            elif not present:
                patch.arrangement.moves.pop(path, None)

    def _only_listed(self, image: int, path: str) -> bool:
        """Tell whether an image that is still to label came with a file, for a list's sake."""
        labelled = self.dataset.images.labelled
        return image < len(labelled) and not labelled[image] and self.files.existed(path)

    def _is_moved(self, image: int) -> bool:
        read = self.dataset.images
        return image >= len(read) or read.split[image] != self.images.split[image]

    def _template(self, path: str, image: int) -> bytes:
        return super()._template(self._label_of(self.images.paths[image]), image)

    def _place_labels(self, patch: Patch) -> None:
        layout, arrangement = self.layout, patch.arrangement
        folder_for = cache(self._new_label_folder)
        for image in arrangement.placed:
            now = self.label_file(image)
            if image in self.images.locked and layout.labels[image] is None:
                continue  # that file is its namesake's
            if self.images.alive[image]:
                patch.label_files[image] = self._new_label_file(image, folder_for)
            elif now is not None and os.path.lexists(now):
                if (
                    self.files.existed(now)
                    or image in self.images.locked
                    or is_parked(arrangement.placed[image].picture)
                ):
                    patch.label_files[image] = arrangement.parking_place(self.top, now)
                else:  # we made it, for a picture that goes back to where it came from
                    patch.files[now] = []
            if now is not None and image in patch.label_files:
                arrangement.move(now, patch.label_files[image])

    def _restating(self, image: int, label: str) -> tuple[Any, Any] | None:
        """Return what a label file says of its picture, as read and now, if that differs."""
        layout = self.layout
        if image >= len(layout.images) or (own := layout.labels[image]) is None:
            return None
        picture = self.images.paths[image]
        was, now = (own, self.first_places.paths[image]), (label, picture)
        if was == now or is_embedded(picture):
            return None
        before, after = (Entry[Any]((), Listed(), _way(*each)) for each in (was, now))
        return None if self.codec.blank(before) == self.codec.blank(after) else (before, after)

    def _restate(self, file: LabelFile, before: Entry[Any], after: Entry[Any]) -> None:
        if len(parts_of(file.entries[0].name)) < 2:  # it names no folder, and need not start to
            before.name, after.name = (each.name.rpartition("/")[2] for each in (before, after))
        file.carrier.change(self.codec.blank(before), self.codec.blank(after))

    def _patch_splits(self, current: Dataset, patch: Patch) -> None:
        layout, places = self.layout, dict(patch.arrangement.homes)
        if self._has_lists or self._first_list_folder:
            if self._has_lists:
                self._refuse_if_partial()
            lists = self._split_lists.patch(current, patch.arrangement.placed, self.spelled)
            patch.files |= {k: v for k, v in lists.items() if v or k not in patch.files}
            places |= self._split_lists.paths()
        if (path := layout.config_file()) is None:
            return
        known = {*self.homes.read.items(), *((s.name, s.path) for s in layout.split_sources)}
        used = self.images.splits()
        new = {k: v for k, v in places.items() if k and k in used and (k, v) not in known}
        # A split that only repeats another's folder, as val often does train's, follows it.
        rehomed = {self.homes.read.get(split): home for split, home in new.items()}
        repeating = (each for each in layout.split_sources if each.name not in used)
        new |= {each.name: rehomed[each.path] for each in repeating if each.path in rehomed}
        encoding = self.reading.settled.encoding
        if not self.files.existed(path):
            self.files.load(path, limits.YAML_FILE_BYTES)
        original, splices = self.files.original(path), patch.files.setdefault(path, [])
        if new:
            source = layout.with_splits(decode(splicing.apply(original, splices), encoding), new)
            patch.files[path] = decode(original, encoding).become(source.encode())

    def _patch_first_files(self, edits: Edits, patch: Patch) -> None:
        current, present = edits.current, self.images.living().tolist()
        images, splits = self.images.paths, self.images.split_of_each()
        layout = replace(
            self.layout, images=picked(images, present), splits=picked(splits, present)
        )
        used = current.boxes.alive.any() or current.classes != edits.original.classes
        for path, data in self._first_files(layout, current).items():
            if path in self.files.stamps or not os.path.lexists(path):
                patch.files[path] = [Splice(0, 0, data)] if used else []

    def _first_files(self, layout: Any, current: Dataset) -> dict[str, bytes]:
        """Return those files by path, given a layout of the images that are present."""
        return {}

    # Reading again, and the classes

    def _unopened(self, classes: ClassTable) -> str | None:
        return next(filter(self._holds_records, self.layout.unopened), None)

    def _all_label_files(self) -> list[str]:
        """Include those that have appeared since."""
        known = [self.label_file(image) or "" for image in self.images.living().tolist()]
        survey, kind = Survey(Progress()), self.codec.extension
        there = {
            path for place in self.layout.label_places for path in survey.folder(place).paths(kind)
        }
        return [*known, *sorted(filter(self._holds_records, there.difference(known)))]

    def _holds_records(self, path: str) -> bool:
        return bool((sample := sample_of(path)) is None or self.codec.sniff(sample))

    def reread(self, image: int, saved: Dataset) -> tuple[BoxTable, list[Problem]] | None:
        path, size = self.label_file(image) or "", saved.images.size[[image]]
        batch = read_batch(type(self.codec)(), self.reading.settled.encoding, ([], [path]))
        columns = batch.columns
        resized = columns.sizes.all() and (columns.sizes != size).any()
        faults = self.codec.to_pixels(columns, size)
        if columns.bad_files or resized or (columns.class_ids(saved.classes) < 0).any():
            return None
        self.files.forget(path)
        self.files.stamps[path] = batch.stamps[0]
        entries = Entries(np.array([image]), lambda _: path)
        return boxes_of(columns, faults, entries, saved.images, saved.classes, saved.attributes)


def _way(label: str, picture: str) -> str:
    folder, name = split_path(picture)
    return _way_between(split_path(label)[0], folder) + name


@lru_cache(maxsize=256)
def _way_between(start: str, folder: str) -> str:
    return "" if start == folder else written_path(folder, start) + "/"


def read_per_image(
    codec: Codec[Any],
    layout: PairedLayout,
    options: Options,
    progress: Progress,
    kind: type[PerImageSource] = PerImageSource,
) -> Source:
    files, encoding = TrackedFiles(), options.encoding
    headers, columns = read_batches(codec, layout.images, layout.labels, encoding, files, progress)
    images, problems, notices = build_images(
        layout.images, layout.splits, headers, layout.labelled, options, columns.sizes
    )
    layout.notices += notices
    rest = None
    if (columns.names or codec.holds.by_name) and layout.has_labels and layout.unopened:
        rest = read_batches(codec, [], layout.unopened, encoding, TrackedFiles(), progress)[1]
    entries = Entries(np.arange(len(images), dtype=np.int32), layout.labels.__getitem__)
    source = assemble(kind, codec, layout, options, files, images, columns, entries, rest)
    source.dataset.problems += [*problems, *_lock_shared_stems(layout, images)]
    return source


def _lock_shared_stems(layout: PairedLayout, images: ImageTable) -> list[Problem]:
    """Images that would share a label file, as a.jpg and a.png do, cannot both have boxes."""
    if layout.labelled.all():
        return []
    owners = {
        stem_of(label): image for image, label in enumerate(layout.labels) if label is not None
    }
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

"""Datasets with a label file for each image: which goes with which, and where a new one goes."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from msgspec import field

from boxview.files.paths import is_inside, shown, stem_of
from boxview.files.survey import Folder
from boxview.files.text import Text
from boxview.formats.discovery import roles
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.pairing import LabelKind, Match, pair, with_equal_rivals
from boxview.formats.discovery.place import Place
from boxview.formats.discovery.split_lists import SplitSource, assign_splits
from boxview.formats.image_table import (
    image_order,
    picked,
)
from boxview.model.arrays import Bools
from boxview.model.errors import counted, some_of


class PairedLayout(Layout):
    """Images in their final order, each with its label file if it has one."""

    images: list[str] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    label_folder_of: dict[str, str] = field(default_factory=dict)  # by image folder
    split_sources: Sequence[SplitSource] = ()

    @cached_property
    def labelled(self) -> Bools:
        return np.array([label is not None for label in self.labels], dtype=bool)

    def head(self, count: int) -> Self | None:
        if len(self.images) <= count:
            return None
        head = copy.copy(self)  # takes the fields, and not what is cached
        head.images, head.labels = self.images[:count], self.labels[:count]
        head.splits, head.notices = self.splits[:count], list(self.notices)
        head.problems, head.maybe_partial, head.survey = list(self.problems), False, None
        return head

    def label_files(self) -> list[str]:
        return [label for label in self.labels if label is not None]

    def labelled_folders(self) -> set[str]:
        return self.label_folder_of.keys() & self.image_folders

    def config_file(self) -> str | None:
        """Return the file that tells trainers where the splits are."""
        return None

    def with_splits(self, text: Text, places: dict[str, str]) -> str:
        """Return that file's text with the folder or list of some splits."""
        raise NotImplementedError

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
        self.splits, self.split_sources = picked(splits, order), split_sources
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
        self.rivals = [match.folder for match in rivals if match.labels]
        if rivals:
            where = some_of([shown(match.folder, roles.climb(self.root)) for match in rivals])
            self.notices.append(f"The labels in {where} were not read. Choose them (--labels).")


def root_of(matches: Sequence[Match]) -> str:
    """Return the dataset's own folder, which is the same whichever part of it was opened."""
    mirrors = [folder for match in matches if match.certain for folder in match.image_folders]
    folders = [match.folder for match in matches]
    return roles.climb(roles.common_folder([*folders, *mirrors]), ("labels",))


def find_paired(
    place: Place,
    name: str,
    kind: LabelKind,
    split_lists: Callable[[Place, list[Match]], list[SplitSource]] = lambda place, matches: [],
) -> list[PairedLayout]:
    """Return each dataset of a format in a place."""
    if not (label_folders := list(filter(kind.labels_in, place.label_folders(kind.extension)))):
        return []
    image_folders = list(filter(kind.images_in, place.image_folders()))
    matches, rivals = pair(kind, label_folders, image_folders, place.top)
    groups, rivals = with_equal_rivals([matches] if matches else [], rivals, place.top)
    layouts = []
    for group in groups:
        layout = PairedLayout(name, root_of(group))
        layout.fill(place, group, image_folders, split_lists(place, group), alone=len(groups) == 1)
        layout.note_rivals(rivals)
        layout.find_names(place, group[0].folder)
        layouts.append(layout)
    return layouts


def find_unlabelled(place: Place) -> PairedLayout | None:
    if not (folders := place.image_folders()):
        return None
    layout = PairedLayout(None, place.top if place.file else place.folder)
    layout.fill(place, [], folders, [], alone=True)
    layout.reasons.append(f"{counted(len(layout.images), 'image')} and no labels.")
    layout.find_names(place, place.folder)
    return layout

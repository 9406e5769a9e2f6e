"""Where each picture and its masks go. Like a patch, that follows from the dataset as read."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count

import numpy as np
from msgspec import Struct, field

from boxview.files.paths import (
    folders_of,
    is_inside,
    parts_of,
    relative,
    shared_start,
    shown,
    split_path,
    stem_of,
)
from boxview.files.plan import OWN_FOLDER, parking_place
from boxview.files.stamp import Stamp, same_content, stamp_of
from boxview.files.survey import kind_of
from boxview.formats.discovery import roles
from boxview.formats.placing.homes import Homes
from boxview.model.errors import BoxviewError
from boxview.model.images import ImageTable
from boxview.model.names import folded
from boxview.model.progress import Progress


class Placed(Struct, frozen=True, gc=False):
    """Where an image's files lie, if a save has had to do with them."""

    picture: str
    masks: dict[str, str]  # by where each lay at first
    origin: str | None = None  # the file that the picture is a copy of


class Arrangement(Struct):
    """What a save does with whole files."""

    placed: dict[int, Placed] = field(default_factory=dict)  # afterwards, moving now or not
    homes: dict[str, str] = field(default_factory=dict)  # by split, where pictures go by folder
    moves: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)  # the source, by the new path
    deletions: dict[str, Stamp] = field(default_factory=dict)  # of our own copies
    parked: set[str] = field(default_factory=set)
    left: bool = False  # some removed images' pictures stay, being others' too

    def move(self, source: str, path: str) -> None:
        if source != path and os.path.lexists(source):
            self.moves[source] = path

    def parking_place(self, top: str, path: str) -> str:
        if is_parked(path):
            return path
        self.parked.add(place := parking_place(top, path, self.parked))
        return place


def is_parked(path: str) -> bool:
    return f"{os.sep}{OWN_FOLDER}{os.sep}removed{os.sep}" in path


class Pictures:
    """Arranges the pictures for one save."""

    def __init__(
        self,
        top: str,
        read: ImageTable,
        current: ImageTable,
        homes: Homes,
        by_folder: bool,
        label_stems: Callable[[str], Iterable[str]],
        labels_inside: bool,
    ) -> None:
        """Label stems gives the names that are taken among the labels of a folder's pictures."""
        self._labels_inside = labels_inside
        self._top, self._read, self._current, self._homes = top, read, current, homes
        self._label_stems = label_stems
        self._taken: dict[str, set[str]] = {}  # stems, by folder
        self._mask_folders = cache(_mask_folders)
        self._listing, self._moved_folder = cache(_files_by_stem), cache(homes.moved)
        self.result = Arrangement(homes=homes.wanted(current.splits()) if by_folder else {})

    def arrange(self, placed: dict[int, Placed], progress: Progress) -> Arrangement:
        images = sorted({*placed, *self._displaced()})
        for done, image in enumerate(images):
            if done % 500 == 0:
                progress.report("Finding places for the images", done, len(images))
            now = placed.get(image) or self._at_first(image)
            if image >= len(self._read) and now.origin is None:
                self.result.placed[image] = self._copied(image, now)
            elif now.origin and not self._current.alive[image] and self._deleted(now):
                self.result.placed[image] = Placed(now.origin, {})
            else:
                self.result.placed[image] = self._moved(image, now)
        self._refuse_harm()
        return self.result

    def _displaced(self) -> list[int]:
        read, current = self._read, self._current
        rows = np.arange(len(current))
        was, now = read.state(rows), current.state(rows)
        homes = self.result.homes.items()
        rehomed = [split for split, home in homes if self._homes.read.get(split) != home]
        changed = (was.alive != now.alive) | (now.alive & (was.split != now.split))
        changed |= now.alive & np.isin(now.split, list(map(current.split_names.index, rehomed)))
        images: list[int] = np.flatnonzero(changed).tolist()
        return images

    def _at_first(self, image: int) -> Placed:
        if image >= len(self._read):
            return Placed(self._current.paths[image], {})
        folder, name = split_path(path := self._read.paths[image])
        masks = (self._listing(each).get(stem_of(name)) for each in self._mask_folders(folder))
        return Placed(path, {mask: mask for mask in masks if mask})

    def _copied(self, image: int, now: Placed) -> Placed:
        if not self._current.alive[image]:
            return now
        if (path := self._destination(image, now)) == now.picture:
            return now
        self.result.copies[path] = now.picture
        return Placed(path, {}, now.picture)

    def _deleted(self, now: Placed) -> bool:
        """Taking back an addition leaves nothing behind, unless ours is the only copy by now."""
        stamp = None if is_parked(now.picture) else stamp_of(now.picture)
        if stamp is None or not same_content(stamp_of(now.origin or ""), stamp):
            return False
        self.result.deletions[now.picture] = stamp
        return True

    def _moved(self, image: int, now: Placed) -> Placed:
        result = self.result
        if self._current.alive[image]:
            path = self._destination(image, now)
            masks = {first: self._mask_path(first, image, path) for first in now.masks}
        elif self._is_borrowed(now.picture):
            result.left = True
            return now
        else:
            path = result.parking_place(self._top, now.picture)
            masks = {first: result.parking_place(self._top, at) for first, at in now.masks.items()}
        result.move(now.picture, path)
        for first, at in now.masks.items():
            result.move(at, masks[first])
        return Placed(path, masks, now.origin)

    def _is_borrowed(self, path: str) -> bool:
        """Labels that lie apart from their pictures may add to those, but take none away."""
        return self._labels_inside and not is_inside(path, self._top)

    def _destination(self, image: int, now: Placed) -> str:
        homes, split = self._homes, self._current.split_of(image)
        home = self.result.homes.get(split)
        if image < len(self._read):
            first, own = self._read.paths[image], self._read.split_of(image)
            was, name = split_path(first)
            stays = home is None or (own == split and home == homes.read[own])
            if stays or (folder := self._moved_folder(was, own, home)) == was:
                return first
        else:
            name = os.path.basename(now.origin or now.picture)
            folder = homes.usual.get(split) or next(iter(homes.usual.values()))
            folder = folder if home is None else self._moved_folder(folder, split, home)
        if folder == split_path(now.picture)[0]:
            return now.picture
        return self._free_path(folder, name)

    def _free_path(self, folder: str, name: str) -> str:
        """Pictures with one stem would share labels. One that left keeps its name, for undo."""
        if folder not in self._taken:
            prefix = os.path.join(folder, "")
            known = (path[len(prefix) :] for path in self._read.paths if path.startswith(prefix))
            stems = *map(stem_of, known), *self._listing(folder), *self._label_stems(folder)
            self._taken[folder] = set(map(folded, stems))
        (stem, extension), taken = os.path.splitext(name), self._taken[folder]
        stems_to_try = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        free = next(each for each in stems_to_try if folded(each) not in taken)
        taken.add(folded(free))
        return folder + os.sep + free + extension

    def _mask_path(self, first: str, image: int, picture: str) -> str:
        own = self._read.paths[image]
        if picture == own:
            return first
        (above, _, below), (folder, name) = _around_role(os.path.dirname(own)), os.path.split(first)
        masks = folder.removesuffix(below)[len(above) :]
        above, _, below = _around_role(os.path.dirname(picture))
        stem = stem_of(os.path.basename(picture))
        return os.path.join(above + masks + below, stem + os.path.splitext(name)[1])

    def _refuse_harm(self) -> None:
        """Another dataset may rely on pictures that lie outside this one, or a link on its file."""
        moves, top = self.result.moves, os.path.realpath(self._top)
        copies = [path for path in self.result.copies if not self._is_borrowed(path)]
        for folder in set(folders_of([*moves, *copies])):
            if not is_inside(real := os.path.realpath(folder), top):
                raise BoxviewError(
                    f"The pictures lie in {real}, outside {self._top}, where other datasets may "
                    "use them too. Nothing was saved. Export your version, which copies them."
                )
        if not (links := _links_in(self._current.paths) if moves else []):
            return
        real_folder = cache(os.path.realpath)
        leaving = {real_folder(f) + os.sep + name for f, name in map(os.path.split, moves)}
        for link in links:
            if (target := os.path.realpath(link)) in leaving and not is_parked(moves.get(link, "")):
                raise BoxviewError(
                    f"{shown(link, self._top)} is a link to {shown(target, top)}, and would lead "
                    "nowhere. Nothing was saved. Remove the link instead, or make it a copy."
                )


def spelled_like(written: str, example: str, path: str, homes: tuple[str, str] | None) -> str:
    """Return a path as a file would write it, given how it writes another.

    Homes are the folders of the two pictures' splits, if a name may count from there.
    """
    parts = parts_of(written) or [""]
    if not kind_of(parts[-1]):  # an id
        example, path = os.path.splitext(example)[0], os.path.splitext(path)[0]
    shared = max(shared_start(parts[::-1], example.split(os.sep)[::-1]), 1)
    base = example.rsplit(os.sep, shared)[0]
    if homes is not None and is_inside(base, homes[0]):
        base = homes[1] + base[len(homes[0]) :]
    if len(parts) == 1 and not is_inside(path, base):
        return os.path.basename(path)
    separator = "\\" if "\\" in written else "/"
    prefix = written[: -len(separator.join(parts[-shared:]))]
    return prefix + relative(path, base).replace(os.sep, separator)


def _around_role(folder: str) -> tuple[str, str, str]:
    """Take a path apart at the name that says it holds images; that is empty if none does."""
    parts = folder.split(os.sep)
    for index in reversed(range(len(parts))):
        if roles.role_of(parts[index]) == "images":
            below = os.sep.join(["", *parts[index + 1 :]])
            return os.sep.join([*parts[:index], ""]), parts[index], below
    return os.path.join(folder, ""), "", ""


def _mask_folders(folder: str) -> list[str]:
    above, role, below = _around_role(folder)
    names = os.listdir(above) if role and os.path.isdir(above) else []
    return [above + name + below for name in names if roles.named_as_masks(name)]


def _files_by_stem(folder: str) -> dict[str, str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return {stem_of(name): folder + os.sep + name for name in names}


def _links_in(paths: list[str]) -> list[str]:
    links = []
    for folder in filter(os.path.isdir, set(folders_of(paths))):
        with os.scandir(folder) as entries:
            links += [each.path for each in entries if each.is_symlink()]
    return [link for link in links if not is_parked(link)]

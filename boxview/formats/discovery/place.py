"""Where to look, given the path that the user named."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property

from boxview.files.paths import descend, is_inside
from boxview.files.survey import Folder, Survey, kind_of
from boxview.formats.discovery import roles
from boxview.formats.options import Options

_NEAR_LEVELS = 4  # how far above a path an images or labels folder still concerns it


class Place:
    """The named folder and its counterparts: images/train brings labels/train with it."""

    def __init__(self, path: str, options: Options, survey: Survey) -> None:
        self.options = options
        self.survey = survey
        self.file = None if os.path.isdir(path) else path
        self.file_kind = kind_of(os.path.basename(path)) if self.file else None
        self.folder = os.path.dirname(path) if self.file else path
        self.top = self._top()  # lists of names and splits lie here or below

    def _top(self) -> str:
        top = roles.climb(self.folder)
        for folder in self._role_folders_above():
            if self._counterparts(folder) and is_inside(top, folder):
                top = roles.climb(folder)
        return top

    def _role_folders_above(self) -> list[str]:
        near = roles.ancestors(self.folder, os.path.abspath(os.sep))[:_NEAR_LEVELS]
        return [folder for folder in near if roles.role_of(os.path.basename(folder))]

    def _counterparts(self, folder: str) -> list[str]:
        """Return the folders that mirror the named one beside an images or labels folder."""
        parent, name = os.path.split(folder)
        tail = roles.parts_below(self.folder, folder)
        found = []
        for sibling in self.survey.folder(parent).children:
            path = os.path.join(parent, sibling)
            other_role = roles.role_of(sibling) not in (None, roles.role_of(name))
            if other_role and roles.mirror_key(path) == roles.mirror_key(folder):
                flat = all(map(roles.split_in_name, tail)) and not self.survey.folder(path).children
                found.append(descend(path, tail) or (path if flat else None))
        return [path for path in found if path is not None]

    @cached_property
    def regions(self) -> list[str]:
        """The folders to search, each with all that lies below it."""
        if self.file_kind in ("image", "txt", "xml") and self.top != self.folder:
            # One file stands for its whole dataset, but not for whatever else lies around.
            names = self.survey.folder(self.top).children
            wanted = [n for n in names if roles.role_of(n) or roles.split_in_name(n)]
            return [os.path.join(self.top, name) for name in wanted]
        mirrors = [path for up in self._role_folders_above() for path in self._counterparts(up)]
        return [self.folder, *mirrors]

    def walk(self, regions: Iterable[str]) -> list[Folder]:
        found = {f.path: f for region in regions for f in self.survey.walk(region)}
        return list(found.values())

    def label_folders(self, kind: str, regions: Iterable[str] | None = None) -> list[Folder]:
        """Return the folders that hold files of a kind, heeding the labels option."""
        if (given := self.options.labels) is not None:
            regions = [given if os.path.isdir(given) else os.path.dirname(given)]
        return self._holding(kind, regions or self.regions)

    def image_folders(self, regions: Iterable[str] | None = None) -> list[Folder]:
        """Return the folders that hold photos, heeding the images option."""
        given = self.options.images
        found = self._holding("image", [given] if given else regions or self.regions)
        if found or given:
            return found
        parent = os.path.dirname(self.folder)
        beside = [n for n in self.survey.folder(parent).children if roles.role_of(n) == "images"]
        labelled = any(self.survey.folder(self.folder).names("txt", "xml", "json"))
        return self._holding("image", (os.path.join(parent, name) for name in beside if labelled))

    def _holding(self, kind: str, regions: Iterable[str]) -> list[Folder]:
        """Masks and trainers' output count only when the user points into them."""
        found = {
            folder.path: folder
            for region in regions
            for folder in self.survey.walk(region)
            if folder.files.get(kind) and roles.holds_photos(folder.path, region)
        }
        return list(found.values())

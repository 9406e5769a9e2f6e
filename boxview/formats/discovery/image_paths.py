"""Finding the file that a listed name means, whatever foreign folders it carries."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from urllib.parse import unquote

from boxview.files.paths import parts_of, safe_parts, shared_start, stem_of, stems_of
from boxview.files.survey import Folder, kind_of
from boxview.formats.discovery import roles
from boxview.model.names import folded
from boxview.model.splits import split_role

_Homes = dict[str, list[tuple[str, str]]]  # by name: each folder that has it, and its spelling
_UPLOAD_PREFIX = re.compile(r"(?<![^/\\])[0-9a-f]{8}-(?=[^/\\]+$)")


class ImageFinder:
    def __init__(self, folders: Sequence[Folder], root: str) -> None:
        self._folders = folders
        self._top = roles.climb(root)
        self.probed = False  # it has looked at the disk, beyond the folders' listings

    @cached_property
    def _homes(self) -> _Homes:
        homes: _Homes = {}
        for folder in self._folders:
            for name in folder.names("image"):
                homes.setdefault(name, []).append((folder.path, name))
        return homes

    @cached_property
    def _loose_homes(self) -> _Homes:
        homes: _Homes = {}
        for name, found in self._homes.items():
            homes.setdefault(_loose(name), []).extend(found)
        return homes

    def _alike(self, name: str) -> list[tuple[str, str]]:
        """Web tools write addresses: a%20b.jpg?token=1, or ?d=a.jpg. Uploads get a prefix."""
        spellings = [name, *unquote(name).replace("?d=", "?").split("?")]
        spellings += list(map(without_upload_prefix, spellings))
        keys = [*map(_loose, spellings), folded(name)]  # the stem of a.png.jpg looks like a name
        return next(filter(None, map(self._loose_homes.get, keys)), [])

    @cached_property
    def _roles(self) -> dict[str, str | None]:
        return {path: split_role(split) for path, split in self._splits.items()}

    @cached_property
    def _splits(self) -> dict[str, str]:
        return {f.path: roles.split_of_folder(f.path, self._top) or "" for f in self._folders}

    @cached_property
    def _by_place(self) -> dict[tuple[str, str], list[Folder]]:
        found: dict[tuple[str, str], list[Folder]] = {}
        for folder in self._folders:
            path = folder.path
            for key in (
                ("path", path),
                ("split", self._splits[path]),
                ("role", self._roles[path] or ""),
            ):
                found.setdefault(key, []).append(folder)
        return found

    def _own(self, list_path: str, split: str, *, exact: bool = False) -> list[Folder]:
        """Return the folders beside a file, and those of its split or else of its split's role."""
        role, places = split_role(split), self._by_place
        alike = role and ((exact and places.get(("split", split))) or places.get(("role", role)))
        beside = places.get(("path", os.path.dirname(list_path)), [])
        return list({folder.path: folder for folder in (*beside, *(alike or ()))}.values())

    def likely(self, list_paths: Sequence[str], splits: Sequence[str]) -> list[str]:
        """Guess which images some files are about, without reading them."""
        own = {
            f.path: f
            for pair in zip(list_paths, splits, strict=True)
            for f in self._own(*pair, exact=True)
        }
        folders = own.values() or self._folders
        return list(chain.from_iterable(folder.paths("image") for folder in folders))

    def paths(self, names: Sequence[str], list_path: str, split: str) -> list[str]:
        """Return each name's file, or where it should be."""
        home, role = os.path.dirname(list_path), split_role(split)
        for folder in (
            self._own(list_path, split, exact=True)
            or self._folders[: 2 - min(len(self._folders), 2)]
        ):
            if (present := folder.names("image")) == names:
                return folder.paths("image")
            with suppress(KeyError):
                path_of = dict(zip(present, folder.paths("image"), strict=True))
                if names and kind_of(names[0]) is None:  # as Open Images has them
                    path_of = dict(
                        zip(stems_of(present)[::-1], folder.paths("image")[::-1], strict=True)
                    )
                return list(map(path_of.__getitem__, names))
        whole, own = set(names), self._own(list_path, split)
        # Where this split has a folder of its own, a namesake in another split's is not its image.
        foreign = {
            f.path
            for f in self._folders
            if own and role and self._roles[f.path] not in (None, role)
        }
        preferred = {folder.path for folder in own}
        found: dict[str, tuple[tuple[int, bool, bool, int], str]] = {}
        for name in whole:
            parts = parts_of(name) or [""]
            for folder_path, spelling in self._homes.get(parts[-1]) or self._alike(parts[-1]):
                steps = folder_path.split(os.sep)
                ending = shared_start(steps[::-1], parts[-2::-1])
                nearness = shared_start(steps, home.split(os.sep))
                rank = (
                    ending,
                    folder_path in preferred,
                    spelling == parts[-1],
                    nearness - len(steps),
                )
                if (ending or folder_path not in foreign) and (
                    name not in found or rank > found[name][0]
                ):
                    found[name] = rank, os.path.join(folder_path, spelling)
        # Different names mean different images, so only the likeliest gets a file.
        owners: dict[str, list[str]] = {}
        for name in sorted(found, key=lambda name: (found[name][0], name), reverse=True):
            if owners.setdefault(found[name][1], parts_of(name)) != parts_of(name):
                del found[name]
        used = Counter(os.path.dirname(path) for _, path in found.values())
        usual = used.most_common(1)[0][0] if used else own[0].path if own else home
        places = {name: path for name, (_, path) in found.items()}
        for name in whole - found.keys():
            self.probed |= os.path.isabs(name) or kind_of(name) != "image"
            stated = os.path.isabs(name) and kind_of(name) == "image" and os.path.isfile(name)
            absent = os.path.join(usual, *(safe_parts(name) or ["unnamed"]))
            places[name] = (
                os.path.normpath(name) if stated else absent + " (missing)" * (absent in owners)
            )
            if kind_of(name) != "image":  # surveys pass over files with other extensions
                below = safe_parts(name)
                tried = (
                    os.path.join(f, *below) for f in (home, self._top, f"{self._top}{os.sep}images")
                )
                places[name] = next(filter(os.path.isfile, tried), places[name])
        return [places[name] for name in names]


def without_upload_prefix(path: str) -> str:
    """Label Studio stores an uploaded a.jpg under a name such as 0a1b2c3d-a.jpg."""
    return _UPLOAD_PREFIX.sub("", path)


def _loose(name: str) -> str:
    """Ignore letter case, Unicode form, padding and the kind of image."""
    return folded(stem_of(name) if kind_of(name) else name).strip()

"""A cached look at folders, with their files sorted by kind."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, islice

from msgspec import Struct, field

from boxview.model import limits
from boxview.model.errors import BoxviewError, cause
from boxview.model.progress import Progress
from boxview.model.splits import split_role

NESTED_MARK = ".boxview-nested"  # in an export that lies within the dataset it was made from

_IMAGE_EXTENSIONS = (
    "jpg jpeg jpe jfif mpo png webp bmp tif tiff avif gif jp2 heic heif dng pgm ppm pfm"
)
_KINDS = {
    **dict.fromkeys(_IMAGE_EXTENSIONS.split(), "image"),
    **{extension: extension for extension in ("txt", "xml", "json", "yaml", "data", "names")},
    "yml": "yaml",
    "labels": "names",
    "zip": "zip",
    **dict.fromkeys(("csv", "jsonl", "ndjson", "arrow", "parquet", "tfrecord"), "table"),
}
_ENTRIES_AT_ONCE = 8000
_FEW_ENTRIES = 100
_LARGE = 16_000  # files
_SKIPPED_FOLDERS = frozenset(("__macosx", "__pycache__", "node_modules", "site-packages", "@eadir"))


def list_kind(extension: str) -> None:
    """Have surveys list the files with an extension, as a kind of that name."""
    _KINDS[extension] = extension


def kind_of(name: str) -> str | None:
    """Return image, zip, a kind of label file such as txt or yaml, or None, by the extension."""
    _, dot, extension = name.rpartition(".")
    return _KINDS.get(extension.lower()) if dot else None


class Folder(Struct):
    path: str
    files: dict[str, list[str]] = field(default_factory=dict)  # sorted names, by kind
    children: list[str] = field(default_factory=list)  # sorted names
    _paths: dict[str, list[str]] = field(default_factory=dict)

    def names(self, *kinds: str) -> list[str]:
        return list(chain.from_iterable(self.files.get(kind, ()) for kind in kinds))

    def paths(self, *kinds: str) -> list[str]:
        prefix = os.path.join(self.path, "")
        for kind in set(kinds) - self._paths.keys():
            self._paths[kind] = [prefix + name for name in self.files.get(kind, ())]
        return list(chain.from_iterable(self._paths[kind] for kind in kinds))


class Survey:
    """Lists each folder once. Hidden files, such as macOS's ._ companions, are not seen."""

    def __init__(self, progress: Progress, on_large: Callable[[], None] = lambda: None) -> None:
        self.refused: dict[str, str] = {}  # folders that could not be listed, and why
        self.dead_links: list[str] = []  # where folders may have been, as on an absent drive
        self._progress, self._on_large = progress, on_large
        self._folders: dict[str, Folder] = {}
        self._walks: dict[str, list[Folder]] = {}
        self._seen = 0

    def folder(self, path: str) -> Folder:
        if path not in self._folders:
            self._folders[path] = self._list(path)
        return self._folders[path]

    def walk(self, top: str) -> list[Folder]:
        """Return a folder and all below it, through links, but never round in a circle."""
        if top not in self._walks:
            found: list[Folder] = []
            self._descend(top, (), found)
            self._walks[top] = found
        return self._walks[top]

    def apart(self) -> Survey:
        """Return a survey that shares the listings, but is confined by itself."""
        other = Survey(self._progress)
        other._folders = self._folders
        return other

    def release(self) -> None:
        """Drop the listings, and the task that asked for them. Later questions look afresh."""
        self._folders, self._walks, self._seen = {}, {}, 0
        self._progress, self._on_large = Progress(), lambda: None

    def confine(self, top: str, folders: list[Folder]) -> None:
        """Make later walks from top yield only these folders."""
        self._walks[top] = folders

    def _descend(self, path: str, above: tuple[str, ...], found: list[Folder]) -> None:
        real = os.path.join(os.path.realpath(path), "")
        if any(ancestor.startswith(real) for ancestor in above):
            return
        if len(above) > limits.FOLDER_DEPTH:
            self.refused[path] = f"it is more than {limits.FOLDER_DEPTH} folders deep"
            return
        folder = self.folder(path)
        found.append(folder)
        for name in folder.children:
            self._descend(os.path.join(path, name), (*above, real), found)

    def _list(self, path: str) -> Folder:
        folder = Folder(path)
        try:
            with os.scandir(path) as entries:
                while some := list(islice(entries, _ENTRIES_AT_ONCE)):
                    self._seen += len(some)
                    self._progress.report("Looking for a dataset")
                    if self._seen >= _LARGE:
                        self._on_large()
                    self.dead_links += _sort_into(folder, some)
        except OSError as error:
            self.refused[path] = cause(error)
        if self._seen > limits.SURVEYED_FILES:
            raise BoxviewError(
                f"There are more than {limits.SURVEYED_FILES:,} files around {path}. "
                "Open the dataset's own folder."
            )
        for names in (folder.children, *folder.files.values()):
            names.sort()
        return folder


class Glance(Survey):
    """Sees only the first entries of each folder, and gives up on a large tree."""

    def _list(self, path: str) -> Folder:
        folder = Folder(path)
        with suppress(OSError), os.scandir(path) as entries:
            if some := list(islice(entries, 5 * _FEW_ENTRIES)):
                self._seen += len(some)
                _sort_into(folder, some)
        if self._seen > _ENTRIES_AT_ONCE:
            raise BoxviewError(f"There is too much around {path} for a glance.")
        return folder


def split_zips(folder: str) -> list[str]:
    """Return zips such as train.zip and test.zip, unless any dataset lies unpacked beside them."""
    try:
        with os.scandir(folder) as entries:
            some = [entry for entry in islice(entries, _FEW_ENTRIES) if entry.name[0] != "."]
    except OSError:
        return []
    zips = [e.path for e in some if kind_of(e.name) == "zip" and split_role(e.name[:-4])]
    unpacked = (kind_of(e.name) == "image" or split_role(e.name) for e in some)
    if len(zips) < 2 or any(unpacked):
        return []
    survey = Survey(Progress())
    below = (survey.walk(os.path.join(folder, name)) for name in survey.folder(folder).children)
    return [] if any(f.files.get("image") for each in below for f in each) else sorted(zips)


def _sort_into(folder: Folder, entries: list[os.DirEntry[str]]) -> list[str]:
    """Return the links that lead nowhere, other than those named like files."""
    names = [entry.name for entry in entries]
    joined, ending = "/".join(["", *names, ""]), f".{names[0].rpartition('.')[2]}/"
    if "/." not in joined and joined.count(ending) == len(names):  # the usual large folder
        with suppress(OSError):
            if (kind := kind_of(names[0])) and not any(map(os.DirEntry.is_dir, entries)):
                # Sorting in runs shortens the final sort, during which the window cannot paint.
                folder.files.setdefault(kind, []).extend(sorted(names))
                return []
    dead = []
    for name, entry in zip(names, entries, strict=True):
        if name[0] == ".":
            continue
        if _is_folder(entry):
            nested = os.path.lexists(os.path.join(entry.path, NESTED_MARK))
            if name.lower() not in _SKIPPED_FOLDERS and not nested:
                folder.children.append(name)
        elif kind := kind_of(name):
            folder.files.setdefault(kind, []).append(name)
        elif entry.is_symlink() and not os.path.lexists(os.path.realpath(entry.path)):
            dead.append(entry.path)
    return dead


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads round in a circle
        return False

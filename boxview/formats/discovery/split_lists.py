"""Assigning images to splits, from lists of files and from folders."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, count, groupby

from msgspec import Struct

from boxview.files.paths import (
    folders_of,
    is_inside,
    names_of,
    parts_of,
    shared_start,
    stem_of,
    stems_of,
)
from boxview.files.survey import kind_of
from boxview.files.text import NotText, read_text
from boxview.formats.discovery import roles
from boxview.model import limits
from boxview.model.errors import cause, counted, some_of
from boxview.model.names import folded
from boxview.model.problem import Problem
from boxview.model.splits import split_role, split_words

_AT_ONCE = 2000
_FLAG_COLUMN = re.compile(r"\s+(?:-1|0|1)$")  # VOC's per-class lists


class SplitSource(Struct, frozen=True):
    name: str
    path: str  # a folder of images, or a text file that lists them
    summary: bool = False  # it gathers other splits, so an overlap is expected
    folders: tuple[str, ...] = ()  # where a list's images lie, if that is known

    @property
    def overlaps_by_design(self) -> bool:
        return self.summary or split_role(self.name) == "trainval"


def listed_lines(path: str, encoding: str | None) -> list[str]:
    """Return a list file's entries, or raise OSError or NotText."""
    text = read_text(path, limits.LIST_FILE_BYTES, encoding).string
    lines = map(str.strip, text.splitlines())
    return list(filter(None, map(unquoted, lines) if '"' in text else lines))


def unquoted(line: str) -> str:
    return line[1:-1] if line[:1] == line[-1:] == '"' else line


def assign_splits(
    images: Sequence[str],
    labels: Sequence[str | None],
    sources: Sequence[SplitSource],
    top: str,
    encoding: str | None,
) -> tuple[list[str], list[Problem]]:
    """Return each image's split ("" for none).

    The first source that has an image wins, but a folder wins over one around it.
    """
    splits = [""] * len(images)
    problems: list[Problem] = []
    folders: dict[str, list[int]] = {}
    start = 0
    for folder, run in groupby(folders_of(images)):
        folders.setdefault(folder, []).extend(range(start, start := start + len(list(run))))
    finder = None
    places = {source.path for source in sources}
    inner = [
        s
        for s in sources
        if os.path.isdir(s.path) and places.intersection(roles.ancestors(s.path)[1:])
    ]
    for source in dict.fromkeys([*inner, *sources]):
        if os.path.isdir(source.path):
            members = [i for f, held in folders.items() if is_inside(f, source.path) for i in held]
        else:
            finder = finder or LineFinder(images, labels)
            members = finder.members(source, encoding, problems)
        earlier = Counter(filter(None, map(splits.__getitem__, members)))
        for index in members:
            splits[index] = splits[index] or source.name
        for other, shared in earlier.items():
            if other != source.name and not source.overlaps_by_design:
                problems.append(overlap(shared, other, source.name, source.path))
    listed = {split_role(name) or name for name in set(splits)}
    for folder, held in folders.items() if "" in listed else ():
        by_folder = roles.split_of_folder(folder, top)
        for index in held:
            if splits[index]:
                continue
            label = labels[index]
            name = by_folder or (label and roles.split_of_folder(os.path.dirname(label), top))
            # A split that has its own list does not get more images from a folder's name.
            if name and split_role(name) not in listed:
                splits[index] = name
    if not any(splits):
        for folder, word in _named_after_splits(folders, top).items():
            for index in folders[folder]:
                splits[index] = word
    return splits, list(dict.fromkeys(problems))


def _named_after_splits(folders: Iterable[str], top: str) -> dict[str, str]:
    """One folder called cars_train may be any dataset, but beside cars_val it is a split."""
    words = {
        folder: next(filter(None, (split_words(p)[0] for p in roles.parts_below(folder, top))), "")
        for folder in folders
    }
    return words if len({split_role(word) for word in words.values() if word}) > 1 else {}


def overlap(count: int, first: str, second: str, file: str) -> Problem:
    return Problem(
        "split-leak",
        "warning",
        f"{counted(count, 'image')} of the split {first} {'is' if count == 1 else 'are'} listed in "
        f"{second} too, which flatters its scores. boxview shows them in {first}.",
        file,
    )


def _loose(stem: str) -> str:
    """A line cannot tell the quotes and spaces around a name from those in it."""
    return folded(stem.strip(' "'))


def _stems(paths: Sequence[str]) -> list[str]:
    """In parts, so that the names in between need no fresh memory."""
    parts = (paths[start : start + _AT_ONCE] for start in range(0, len(paths), _AT_ONCE))
    return list(chain.from_iterable(stems_of(names_of(part)) for part in parts))


class LineFinder:
    """Finds the image that a list's line means, however stale its folders are."""

    def __init__(self, images: Sequence[str], labels: Sequence[str | None]) -> None:
        self._images = images
        self._stems = _stems(images)
        self._label_stems = _stems([label or "" for label in labels])
        # Usually a line is the stem of exactly one image, and nothing has to be weighed.
        self._sole = dict(zip(self._stems, count()))
        if len(self._sole) < len(images) or self._stems != self._label_stems:
            self._sole = {stem: found[0] for stem, found in self._by_stem.items() if not found[1:]}

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        by_stem: dict[str, list[int]] = {}
        for index, (stem, other) in enumerate(zip(self._stems, self._label_stems, strict=True)):
            by_stem.setdefault(stem, []).append(index)
            if other and other != stem:
                by_stem.setdefault(other, []).append(index)
        return by_stem

    @cached_property
    def _by_loose_stem(self) -> dict[str, list[int]]:
        return {_loose(stem): found for stem, found in self._by_stem.items()}

    def members(
        self, source: SplitSource, encoding: str | None, problems: list[Problem]
    ) -> list[int]:
        try:
            lines = listed_lines(source.path, encoding)
        except (OSError, NotText) as error:
            message = f"Cannot read this list of images: {cause(error)}. Its split is not shown."
            problems.append(Problem("bad-file", "error", message, source.path))
            return []
        if lines == self._stems and len(self._sole) == len(lines) and lines == self._label_stems:
            return list(range(len(lines)))
        with suppress(KeyError):
            return list(dict.fromkeys(map(self._sole.__getitem__, lines)))
        found = [self.find(line, source.path) for line in lines]
        absent = [line for line, index in zip(lines, found, strict=True) if index is None]
        if absent and not source.overlaps_by_design:
            message = (
                f"This list names {counted(len(absent), 'image')} with neither a file nor labels "
                f"({some_of(absent)}). Trainers skip or fail on them: remove those lines."
            )
            problems.append(Problem("missing-image", "error", message, source.path))
        return list(dict.fromkeys(index for index in found if index is not None))

    def find(self, line: str, list_file: str) -> int | None:
        if line in self._sole:
            return self._sole[line]
        for entry in (line, _FLAG_COLUMN.sub("", line), *line.split()[:1]):
            parts = parts_of(entry) or [""]
            stem = stem_of(parts[-1]) if kind_of(parts[-1]) else parts[-1]
            if candidates := self._by_stem.get(stem) or self._by_loose_stem.get(_loose(stem)):
                if len(candidates) == 1:
                    return candidates[0]
                return max(candidates, key=lambda index: self._likeness(index, parts, list_file))
        return None

    def _likeness(self, index: int, parts: list[str], list_file: str) -> tuple[int, bool, int]:
        own = self._images[index].split(os.sep)
        nearness = shared_start(own, list_file.split(os.sep))
        return shared_start(own[-2::-1], parts[-2::-1]), own[-1] == parts[-1], nearness

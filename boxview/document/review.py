"""Which images were reviewed or flagged, and their notes. The marks travel with the dataset."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from boxview.document.sharing import share_older_values, shared_log
from boxview.files.paths import names_of, relative
from boxview.files.shared_log import Line
from boxview.formats.discovery import roles
from boxview.model.arrays import Bools, Ints
from boxview.model.images import ImageTable

_NUMBERED = re.compile(r"-\d+(?=\.\w+$)")  # as a picture is renamed where its name is taken


class Review:
    """Keeps the images' marks. Read those freely; change them through the methods."""

    def __init__(self, root: str, images: ImageTable) -> None:
        self._log, self._images = shared_log(root, "review.jsonl"), images
        self._root, self._home = root, roles.climb(root)
        self._listeners: list[Callable[[Ints], None]] = []
        self.file = self._log.shared
        self.refresh()

    @property
    def reviewed(self) -> Bools:
        return self._images.reviewed

    @property
    def flagged(self) -> Bools:
        return self._images.review_flag

    @property
    def notes(self) -> dict[int, str]:
        return self._images.notes

    def subscribe(self, listener: Callable[[Ints], None]) -> Callable[[], None]:
        """Call the listener with the images whose marks changed; return a function to end that."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def progress(self) -> tuple[int, int]:
        """Return how many images are reviewed, and how many there are."""
        return int(np.count_nonzero(self.reviewed & self._images.alive)), self._images.count

    def flag_count(self) -> int:
        return int(np.count_nonzero(self.flagged & self._images.alive))

    def set_reviewed(self, images: ArrayLike, reviewed: bool = True) -> None:
        self.refresh()
        chosen = np.atleast_1d(np.asarray(images, dtype=np.int64))
        self.mark(chosen[self.reviewed[chosen] != reviewed], reviewed=reviewed)

    def flag(self, images: ArrayLike, note: str = "") -> None:
        self.mark(images, flagged=True, note=note)

    def unflag(self, images: ArrayLike) -> None:
        """Take the flag and its note away."""
        self.mark(images, flagged=False, note="")

    def mark(self, images: ArrayLike, **marks: bool | str) -> None:
        """Store any of reviewed, flagged and note."""
        chosen = np.atleast_1d(np.asarray(images, dtype=np.int64))
        if not len(chosen) or not marks:
            return
        self.refresh()
        paths = [self._images.paths[image] for image in chosen.tolist()]
        keys = [relative(path, self._home).replace(os.sep, "/") for path in paths]
        if not self.file.exists():
            share_older_values(self._root)
        self._log.append([{**marks, "images": keys, "bytes": list(map(_size_of, paths))}])
        self._apply(marks, chosen.tolist())
        self._announce(chosen)

    def copy_from(self, other: Review, moved: Callable[[str], str]) -> None:
        """Take over the marks of a dataset whose images have moved here."""
        ids = {path: image for image, path in enumerate(self._images.paths)}
        here = np.array([ids.get(moved(path), -1) for path in other._images.paths], dtype=np.int64)
        self.set_reviewed(here[other.reviewed & (here >= 0)])
        for image in {*np.flatnonzero(other.flagged).tolist(), *other.notes}:
            if here[image] >= 0:
                note = other.notes.get(image, "")
                self.mark(here[image], flagged=bool(other.flagged[image]), note=note)

    def refresh(self) -> None:
        """Take in what others have logged: another window, or a colleague through git."""
        if not self._log.changed:
            return
        lines, find = self._log.read(), _Finder(self._images.paths).find
        reviewed, flagged, notes = self.reviewed.copy(), self.flagged.copy(), dict(self.notes)
        self.reviewed[:] = self.flagged[:] = False
        self.notes.clear()
        for line in lines:
            first = line["version"] == 1
            with suppress(KeyError, TypeError, ValueError):  # a damaged line
                folder = self._root if first else self._home
                paths = [os.path.normpath(os.path.join(folder, key)) for key in line["images"]]
                found = map(find, paths, line.get("bytes") or [None] * len(paths))
                marks = {"note": "", **line} if first and "flagged" in line else line
                self._apply(marks, [image for image in found if image is not None])
        changed = (reviewed != self.reviewed) | (flagged != self.flagged)
        changed[[image for image, _ in notes.items() ^ self.notes.items()]] = True
        if changed.any():
            self._announce(np.flatnonzero(changed))

    def _apply(self, marks: Line, images: list[int]) -> None:
        if "reviewed" in marks:
            self.reviewed[images] = bool(marks["reviewed"])
        if "flagged" in marks:
            self.flagged[images] = bool(marks["flagged"])
        for image in images if "note" in marks else ():
            self.notes.pop(image, None)
            if marks["note"]:
                self.notes[image] = str(marks["note"])

    def _announce(self, images: Ints) -> None:
        for listener in list(self._listeners):
            listener(images)


class _Finder:
    """Finds a marked picture where it was, or else by its name and size, as in another split."""

    def __init__(self, paths: list[str]) -> None:
        self._paths, self._size_of = paths, cache(_size_of)
        self._by_name: dict[str, list[int]] = {}
        self._renamed: dict[str, list[int]] = {}
        for image, name in enumerate(names_of(paths)):
            self._by_name.setdefault(name, []).append(image)
            if "-" in name and (plain := _NUMBERED.sub("", name)) != name:
                self._renamed.setdefault(plain, []).append(image)

    def find(self, path: str, size: int | None) -> int | None:
        name = os.path.basename(path)
        namesakes = self._by_name.get(name, [])
        there = [image for image in namesakes if self._paths[image] == path]
        if size is None:
            return next(iter(there), namesakes[0] if len(namesakes) == 1 else None)
        renamed = [*self._renamed.get(name, ()), *self._by_name.get(_NUMBERED.sub("", name), ())]
        if there and {*namesakes, *renamed} == {*there}:
            return there[0]
        alike = (i for i in (*there, *namesakes, *renamed) if self._size_of(self._paths[i]) == size)
        return next(alike, there[0] if there else None)


def _size_of(path: str) -> int | None:
    return os.path.getsize(path) if os.path.isfile(path) else None

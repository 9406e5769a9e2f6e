"""Finding the images that a file of predictions speaks of."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from unicodedata import normalize

import numpy as np
from msgspec import Struct

from boxview.files.paths import parts_of, shared_start, stem_of
from boxview.files.survey import kind_of
from boxview.formats.predictions.file import ImageKey
from boxview.formats.predictions.keys import IdSpace
from boxview.model.arrays import Ints
from boxview.model.images import ImageTable
from boxview.model.splits import split_role

_LAST_DIGITS = re.compile(r"(\d+)\D*$")


class ImageMatch(Struct, frozen=True):
    """One way to match the file's images."""

    words: str  # completes "Images were matched …"
    images: Ints  # for each key; -1 where there is none
    guess: bool = False  # only agreement with the labels can justify it
    space: IdSpace | None = None


class ImageIndex:
    def __init__(self, images: ImageTable) -> None:
        self._images = images

    @cached_property
    def _stems(self) -> list[str]:
        return [stem_of(path.rpartition(os.sep)[2]) for path in self._images.paths]

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for image, stem in enumerate(self._stems):
            index.setdefault(_folded(stem), []).append(image)
        return index

    def called(self, written: str) -> list[int]:
        """Return the images that fit a path, name or stem equally well."""
        *folders, name = parts_of(written.strip()) or [""]
        stem = stem_of(name) if kind_of(name) == "image" else name
        found = self._by_stem.get(_folded(stem)) or self._by_stem.get(_folded(name), [])
        if len(found) < 2:
            return found
        roles = {split_role(folder) for folder in folders[-2:]} - {None}

        def fit(image: int) -> tuple[int, ...]:
            *own_folders, own_name = parts_of(self._images.paths[image])
            in_split = split_role(self._images.split_of(image)) in roles
            shared = shared_start(own_folders[::-1], folders[::-1])
            return self._stems[image] == stem, in_split, shared, own_name == name

        best = max(map(fit, found))
        return [image for image in found if fit(image) == best]

    def matches(self, keys: Sequence[ImageKey], spaces: Sequence[IdSpace]) -> list[ImageMatch]:
        """Return the ways to match the keys, the usual one first. Names outrank ids."""
        if any(key.name for key in keys):
            return self._by_name(keys)
        ids = [key.id or "" for key in keys]

        def through(lookup: Callable[[str], int | None]) -> Ints:
            return np.array([-1 if (i := lookup(each)) is None else i for each in ids], np.int64)

        own = [
            ImageMatch(
                f"by their ids in {os.path.basename(s.file)}", through(s.images.get), space=s
            )
            for s in sorted(spaces, key=lambda s: self._unlikely(next(iter(s.images.values()), 0)))
        ]
        own.sort(key=lambda match: int((match.images < 0).sum()))
        if len(own) > 1 and sum(len(s.images) for s in spaces) == len(
            joined := {text: image for space in spaces for text, image in space.images.items()}
        ):
            own = [ImageMatch("by id", through(joined.get), space=own[0].space)]
        if own and (own[0].images >= 0).all() and len(own) == 1 and len(ids) > 1000:
            return own  # so many ids do not fit by chance
        matches = [*own, *self._by_name(keys)]
        numbers = np.array([int(each) if _is_number(each) else -1 for each in ids], np.int64)
        if (numbers >= 0).any():
            matches += self._by_number(numbers, guess=bool(own))
        return matches

    def _unlikely(self, image: int) -> bool:
        """Models are seldom scored on what they were trained on."""
        return len(self._images) > 0 and split_role(self._images.split_of(image)) == "train"

    def _by_name(self, keys: Sequence[ImageKey]) -> list[ImageMatch]:
        """Where splits share names, each split is a way of its own."""
        found = [self.called(str(key)) for key in keys]
        split = self._images.split
        torn = {int(split[image]): image for each in found if len(each) > 1 for image in each}
        certain = np.bincount(
            split[[each[0] for each in found if len(each) == 1]],
            minlength=len(self._images.split_names),
        )
        matches = []
        for chosen in sorted(torn, key=lambda s: (-certain[s], self._unlikely(torn[s]))) or [-1]:
            kept = [[i for i in each if len(each) == 1 or split[i] == chosen] for each in found]
            images = np.array([each[0] if len(each) == 1 else -1 for each in kept], np.int64)
            name = self._images.split_names[chosen] if len(torn) > 1 else ""
            matches.append(ImageMatch(f"by name, in {name}" if name else "by name", images))
        return matches

    def _by_number(self, numbers: Ints, *, guess: bool) -> list[ImageMatch]:
        """The ways in which converters make up ids for a dataset that has none."""
        matches = []
        for words, digits in (
            ("by the digits of their names", lambda stem: re.sub(r"\D", "", stem)),
            ("by the number in their names", lambda s: (_LAST_DIGITS.findall(s) or [""])[0]),
        ):
            index: dict[int, int] = {}
            for image, text in enumerate(map(digits, self._stems)):
                if _is_number(text):
                    index[int(text)] = -1 if int(text) in index else image
            images = np.array([index.get(number, -1) for number in numbers.tolist()], np.int64)
            # Numbers from 0 or 1 upwards may as well be positions in some other order.
            counted = guess or numbers.max() <= len(self._images)
            matches.append(ImageMatch(words, images, bool(counted)))
        groups = {"": np.arange(len(self._images))}
        for split, name in enumerate(self._images.split_names):
            if name and len(self._images.split_names) > 1:
                groups[f" in {name}"] = np.flatnonzero(self._images.split == split)
        for place, members in groups.items():
            for first in (1, 0):
                inside = (numbers >= first) & (numbers < len(members) + first)
                images = np.append(members, -1)[np.where(inside, numbers - first, -1)]
                matches.append(ImageMatch(f"by their position{place}, from {first}", images, True))
        return matches


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 19


def _folded(stem: str) -> str:
    """Spreadsheets and Ultralytics drop the zeros of 000123; macOS takes accents apart."""
    if stem.isascii():
        return stem.lstrip("0") or "0" if stem.isdecimal() else stem.lower()
    return normalize("NFC", stem).casefold()

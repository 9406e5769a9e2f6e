"""Finding the dataset's image for each image that a listing speaks of."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from boxview.document.layers.options import Candidate, Doubt, confirm_first
from boxview.files.paths import parts_of, shared_start, stem_of
from boxview.files.survey import kind_of
from boxview.formats.predictions.listing import ImageKey
from boxview.formats.sources.source import FileIds
from boxview.model.arrays import NONE, Ints, unique
from boxview.model.errors import BoxviewError
from boxview.model.images import ImageTable
from boxview.model.names import folded
from boxview.model.splits import split_role

_BEYOND_CHANCE = 1000  # so many ids are not all the dataset's by accident


class ImageMatch(Struct, frozen=True):
    """One way to match the listing's images."""

    key: str  # for --pred-images
    words: str  # completes "images matched …"
    images: Ints  # for each of the listing's; NONE where there is none
    guess: bool = False  # nothing in the file can prove it, so it has to be asked for
    ids: FileIds | None = None

    @property
    def placed(self) -> int:
        return int(np.count_nonzero(self.images != NONE))


class ImageMatcher:
    def __init__(self, table: ImageTable, ids: Sequence[FileIds]) -> None:
        self._table, self.ids = table, ids

    @cached_property
    def _stems(self) -> dict[int, str]:
        return {
            i: stem_of(self._table.paths[i].rpartition(os.sep)[2])
            for i in self._table.order.tolist()
        }

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for image, stem in self._stems.items():
            index.setdefault(_folded(stem), []).append(image)
        return index

    def called(self, written: str, split: str = "") -> list[int]:
        """Return the images that fit a path, name or stem equally well."""
        name = written.strip().replace("\\", "/").rpartition("/")[2]
        stem = stem_of(name) if kind_of(name) == "image" else name
        found = self._by_stem.get(_folded(stem)) or self._by_stem.get(_folded(name), [])
        if len(found) < 2:
            return found
        fits = [self.fit(written, split, image) for image in found]
        best = max(fits)
        return [image for image, fit in zip(found, fits, strict=True) if fit == best]

    def fit(self, written: str, split: str, image: int) -> tuple[int, ...]:
        """Rank how well a path in a split stands for an image of the same stem."""
        path, (*folders, name) = self._table.paths[image], parts_of(written.strip()) or [""]
        *own_folders, own_name = parts_of(path)
        roles = {split_role(each) for each in ([split] if split else folders[-2:])} - {None}
        return (
            written == path,
            self._stems[image] in (name, stem_of(name)),
            split_role(self._table.split_of(image)) in roles,
            shared_start(own_folders[::-1], folders[::-1]),
            own_name == name,
        )

    def match(
        self, keys: Sequence[ImageKey], asked: str | None, hits: Callable[[ImageMatch], int]
    ) -> ImageMatch:
        """Take the way that places most images. Names outrank ids. Raises Doubt."""
        named = any(key.name for key in keys)
        ways = [] if named else list(self._by_id(keys))
        fitting = any(way.placed == len(keys) for way in ways)
        if asked or not fitting or len(keys) < _BEYOND_CHANCE:
            ways += self._by_name(keys)
        if not named and (asked or not fitting):
            ways += self._by_number(keys)
        if asked is not None:
            if (chosen := next((way for way in ways if way.key == asked), None)) is None:
                known = ", ".join(way.key for way in ways)
                raise BoxviewError(
                    f"These images cannot be matched as {asked}. Use one of: {known}."
                )
            return chosen
        most = max(way.placed for way in ways if not way.guess)
        distinct: dict[bytes, ImageMatch] = {}
        for way in sorted(ways, key=lambda way: way.guess):
            if way.placed == (len(keys) if way.guess else most) > 0:
                distinct.setdefault(way.images.tobytes(), way)
        first, *rivals = distinct.values() or ways[:1]
        if rivals or first.guess:
            question = "Cannot tell which images the predictions are for."
            options = [Candidate(w.words, {"images": w.key}, hits(w)) for w in distinct.values()]
            if first.guess:
                raise Doubt(question, options)
            # Splits that share names or ids have no convention between them.
            alone = all(way.guess or (way.ids is None) != (first.ids is None) for way in rivals)
            confirm_first(question, options, conventional=alone)
        return first

    def _likely_first(self, image: int) -> int:
        """Rank an image's split: models are mostly run on val, and seldom on train."""
        return {"val": 0, "train": 2}.get(split_role(self._table.split_of(image)) or "", 1)

    def _by_id(self, keys: Sequence[ImageKey]) -> Iterator[ImageMatch]:
        files = [(ids, {str(i): image for i, image in ids.images.items()}) for ids in self.ids]
        joined = {text: image for _, own in files for text, image in own.items()}

        def through(known: dict[str, int]) -> Ints:
            return np.array([known.get(key.id or "", NONE) for key in keys], np.int64)

        if files and len(joined) == sum(len(own) for _, own in files):
            yield ImageMatch("ids", "by id", through(joined), ids=self.ids[0])
            return
        firsts = {next(iter(own.values())): (ids, own) for ids, own in files if own}
        for image in sorted(firsts, key=self._likely_first):
            (ids, own), split = firsts[image], self._table.split_of(image)
            split = split or os.path.basename(ids.file)
            yield ImageMatch(f"ids:{split}", f"by id, in {split}", through(own), ids=ids)

    def _by_name(self, keys: Sequence[ImageKey]) -> Iterator[ImageMatch]:
        """Where splits share names, each split is a way of its own."""
        found, split = [self.called(str(key), key.split) for key in keys], self._table.split
        torn = {int(split[image]): image for each in found if len(each) > 1 for image in each}
        # Names that only one of those splits has prove that the rest are its too.
        proven = torn.keys() & {int(split[each[0]]) for each in found if len(each) == 1}
        for chosen in sorted(proven or torn, key=lambda s: self._likely_first(torn[s])) or [NONE]:
            kept = [[i for i in each if len(each) == 1 or split[i] == chosen] for each in found]
            images = np.array([each[0] if len(each) == 1 else NONE for each in kept], np.int64)
            name = self._table.split_names[chosen] if len(torn) > 1 else ""
            yield ImageMatch(*_within("names", "by name", name), images)

    def _by_number(self, keys: Sequence[ImageKey]) -> Iterator[ImageMatch]:
        """The ways in which converters make up ids for a dataset that has none."""
        numbers = np.array([_number(key.id or "") for key in keys], np.int64)
        # Small numbers may as well count the images in some other order.
        guess = bool(self.ids or numbers.max(initial=0) <= len(self._stems))
        for key, words, digits in (
            ("digits", "by the digits of their names", re.compile(r"\d+")),
            ("number", "by the number in their names", re.compile(r"(\d+)\D*$")),
        ):
            index = {NONE: NONE}
            for image, stem in self._stems.items():
                number = _number("".join(digits.findall(stem)))
                index[number] = NONE if number in index else image
            images = np.array([index.get(number, NONE) for number in numbers.tolist()], np.int64)
            yield ImageMatch(key, words, images, guess)
        every = np.fromiter(self._stems, np.int64)
        groups, splits = {"": every}, self._table.split[every]
        groups |= {self._table.split_names[s]: every[splits == s] for s in unique(splits)}
        for name, members in groups.items():
            for first in (1, 0):
                inside = (numbers >= first) & (numbers < len(members) + first)
                images = np.append(members, NONE)[np.where(inside, numbers - first, NONE)]
                words = f"by their position from {first}"
                yield ImageMatch(*_within(f"position{first}", words, name), images, True)


def _within(key: str, words: str, split: str) -> tuple[str, str]:
    return (f"{key}:{split}", f"{words}, in {split}") if split else (key, words)


def _number(text: str) -> int:
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else NONE


def _folded(stem: str) -> str:
    """Spreadsheets and Ultralytics drop the zeros of 000123."""
    return stem.lstrip("0") or "0" if stem.isdecimal() else folded(stem)

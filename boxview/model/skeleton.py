"""What a class's keypoints are called, which are joined, and which mirror each other."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct

Side = Literal["left", "right", ""]
NameKey = tuple[str, int]  # a name, and how often it has come before

_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_PERSON = ("nose", *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right")))
_PERSON_LINKS = (
    *((15, 13), (13, 11), (16, 14), (14, 12), (11, 12), (5, 11), (6, 12), (5, 6), (5, 7), (6, 8)),
    *((7, 9), (8, 10), (1, 2), (0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6)),
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")
_SPELLED_OUT = {"l": "left", "r": "right"}
_OPPOSITE = {"left": "right", "right": "left"}


class Skeleton(Struct, frozen=True):
    """Keypoints are counted from 0."""

    names: tuple[str, ...]
    links: tuple[tuple[int, int], ...]
    flips: tuple[int, ...]  # the keypoint that each becomes in a mirrored image

    @classmethod
    def of(
        cls,
        names: Sequence[str] | int,
        links: Iterable[Sequence[int]] = (),
        flips: Sequence[int] = (),
    ) -> Skeleton:
        """Take names, or only a count, and infer what is not given. Faulty links are dropped."""
        if isinstance(names, int):
            names = _PERSON if names == len(_PERSON) else [str(n) for n in range(names)]
        words, places = list(map(_words, names)), range(len(names))
        joined = tuple((a, b) for a, b in links if a in places and b in places)
        if not joined and words == list(map(_words, _PERSON)):
            joined = _PERSON_LINKS
        if sorted(flips) != list(places):
            place_of = {own: place for place, own in enumerate(words)}
            mirrored = (tuple(_OPPOSITE.get(word, word) for word in own) for own in words)
            flips = [
                place if other == words[place] else place_of.get(other, place)
                for place, other in enumerate(mirrored)
            ]
        return cls(tuple(names), joined, tuple(flips))

    @classmethod
    def covering(cls, poses: Iterable[Sequence[str]]) -> Skeleton:
        """Take the names in several poses, each of which may lack some or have another order."""
        keys: list[NameKey] = []
        for pose in sorted(dict.fromkeys(map(tuple, poses)), key=len, reverse=True):
            own, place = name_keys(pose), len(keys)
            if set(own) <= set(keys):
                continue
            for key in reversed(own):  # a new name goes before the one that follows it
                if key in keys:
                    place = keys.index(key)
                else:
                    keys.insert(place, key)
        names = [name for name, _ in keys]
        if set(names) <= set(_PERSON):
            names.sort(key=_PERSON.index)
        elif all(map(str.isdecimal, names)):
            names.sort(key=lambda name: (len(name), name))
        return cls.of(names)

    @property
    def named(self) -> bool:
        """Whether the names are more than numbers."""
        return not all(map(str.isdigit, self.names))

    def places_of(self, other: Skeleton) -> list[int | None]:
        """Return the place here of each of another's keypoints; by order if no name is shared."""
        ours, theirs = (
            name_keys(" ".join(_words(n)) for n in each.names) for each in (self, other)
        )
        place_of = {key: place for place, key in enumerate(ours)}
        places = list(map(place_of.get, theirs))
        by_name = self.named and other.named and any(place is not None for place in places)
        return places if by_name or len(ours) != len(theirs) else list(range(len(ours)))

    def side(self, keypoint: int) -> Side:
        """Where names do not tell, the first of a pair counts as left, as in COCO."""
        words, other = _words(self.names[keypoint]), self.flips[keypoint]
        if "left" in words or "right" in words:
            return "left" if "left" in words else "right"
        return "" if other == keypoint else "left" if keypoint < other else "right"


def name_keys(names: Iterable[str]) -> list[NameKey]:
    """Tell repeated names apart by counting them."""
    seen: Counter[str] = Counter()
    keys = []
    for name in names:
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


@lru_cache(1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(_SPELLED_OUT.get(word.lower(), word.lower()) for word in _WORDS.findall(name))

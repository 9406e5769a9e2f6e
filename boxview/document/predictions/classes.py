"""Finding the dataset's class for each class of a file of predictions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from boxview.document.predictions.evidence import choose
from boxview.document.predictions.options import NUMBERINGS, PredictionOptions
from boxview.formats.predictions.file import ClassKey, PredictionFile
from boxview.model import limits
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.errors import BoxviewError, some_of

if TYPE_CHECKING:
    from boxview.formats.predictions.keys import IdSpace

# A class id, a class that the dataset lacks, or None for one that is left out.
Target = int | ClassEntry | None

_COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
# COCO's words for the classes of Pascal VOC.
_SYNONYMS = {"airplane": "aeroplane", "motorcycle": "motorbike", "couch": "sofa", "tv": "tvmonitor"}
_SEPARATORS = re.compile(r"[\s_/\\-]+")
_FEWEST_OVERLAPS = 10  # to doubt a mapping on


class ClassMapping(Struct, frozen=True):
    targets: list[Target]  # for each class key
    numbering: str | None  # None when all classes go by name
    numberings: list[str]  # that the user could choose
    notes: list[str]
    names: Sequence[str]  # all the model's classes, if a list gave them
    doubtful: bool = False  # the labels contradict it


class ClassMatcher:
    """Overlaps count how often a class key's predictions lie on labels of a class id."""

    def __init__(
        self,
        file: PredictionFile,
        classes: ClassTable,
        space: IdSpace | None,
        names: Sequence[str],
        overlaps: Counter[tuple[int, int]],
    ) -> None:
        self._file, self._classes, self._names, self._overlaps = file, classes, names, overlaps
        self._by_id = space.classes if space and not names else {}
        self._by_number = {classes[i].number: i for i in classes.order}
        self._by_likeness = {_likeness(classes[i].name): i for i in reversed(classes.order)}
        # Where the dataset has only numbers, the file's names cannot be compared.
        self._by_name = not classes.order or any(classes[i].named for i in classes.order)

    def mapping(self, options: PredictionOptions, used: Sequence[bool]) -> ClassMapping:
        keys = self._file.class_keys
        numbered = any(u and self._goes_by_number(key) for u, key in zip(used, keys, strict=True))
        ways = self._numberings() if numbered else []
        if numbered and options.numbering not in (None, *ways):
            raise BoxviewError(
                f"The numbering {options.numbering} does not apply to {self._file.path} and this "
                f"dataset. Use one of: {', '.join(ways)}."
            )
        numbering = (options.numbering or self._detect(ways, used)) if numbered else None
        targets = self._targets(numbering)
        for written, name in options.classes:
            for index in self._keys_called(written):
                was = targets[index]
                number = was.number if isinstance(was, ClassEntry) else index
                targets[index] = self._named(name, number) if name else None
        notes = []
        if numbering is not None and options.numbering is None and numbering != ways[0]:
            notes.append(
                f"The class numbers fit the dataset as {NUMBERINGS[numbering]}, not as "
                f"{NUMBERINGS[ways[0]]}, and were read so."
            )
        doubtful = numbered and self._doubts(targets)
        return ClassMapping(targets, numbering, ways, notes, self._names, doubtful)

    def _numberings(self) -> list[str]:
        """Return those that apply, the usual one first."""
        ways = ["1", "0"] if self._file.category_ids else ["0", "1"]
        if self._by_id:
            ways.insert(0 if self._file.category_ids else 1, "ids")
            ways += ["ids+1", "ids-1"]
        if self._file.category_ids or len(self._names or self._classes.order) == len(_COCO_IDS):
            ways.append("coco91")
        return [*ways, "overlap"]

    def _detect(self, ways: list[str], used: Sequence[bool]) -> str:
        tried = [way for way in ways if way != "overlap"]
        options = [self._targets(way) for way in tried]

        def placed(target: Target) -> bool:
            listed = isinstance(target, ClassEntry) and target.name in self._names
            return isinstance(target, int) or listed

        counts = [sum(u and placed(t) for u, t in zip(used, each, strict=True)) for each in options]
        if not self._classes.order and not self._names:  # only a class below 0 tells anything
            lowest = min(key.number for key in self._file.class_keys if key.number is not None)
            return tried[0] if lowest > 0 else "0"
        # JSON made for a dataset without ids counts from 1 about as often as from 0.
        firm = bool(self._by_id) or not self._file.category_ids
        hits = [self._hits(each) for each in options]
        if not any(self._classes[i].named for i in self._classes.order) and not self._names:
            counts = [0] * len(counts)  # classes that no label uses are unknown, not absent
        best = choose(counts, hits, firm=firm)
        return tried[0 if self._doubts(options[best]) else best]

    def _doubts(self, targets: Sequence[Target]) -> bool:
        """Tell whether some other mapping would get more than twice as much right."""
        possible = self._hits(self._targets("overlap"))
        return possible >= _FEWEST_OVERLAPS and 2 * self._hits(targets) < possible

    def _hits(self, targets: Sequence[Target]) -> int:
        return sum(n for (key, class_id), n in self._overlaps.items() if targets[key] == class_id)

    def _goes_by_number(self, key: ClassKey) -> bool:
        return key.number is not None and (key.name is None or not self._by_name)

    def _targets(self, numbering: str | None) -> list[Target]:
        commonest = {key: class_id for (key, class_id), _ in self._overlaps.most_common()[::-1]}
        targets: list[Target] = []
        for index, key in enumerate(self._file.class_keys):
            if key.number is None or not self._goes_by_number(key) or numbering is None:
                targets.append(self._named(str(key), index))
            elif numbering == "overlap":
                targets.append(commonest.get(index, _unknown(key.number)))
            else:
                targets.append(self._numbered(key.number, numbering))
        return targets

    def _numbered(self, number: int, numbering: str) -> Target:
        if numbering.startswith("ids"):
            found = self._by_id.get(number - int(numbering[3:] or 0))
            return _unknown(number) if found is None else found
        if numbering == "coco91":
            position = _COCO_IDS.index(number) if number in _COCO_IDS else -1
        else:
            position = number - int(numbering)
        if 0 <= position < len(self._names):
            if self._by_name:
                return self._named(self._names[position], position)
        elif self._names or not 0 <= position <= limits.CLASS_NUMBER:
            return _unknown(number)
        return self._by_number.get(position, ClassEntry(str(position), position, named=False))

    def _named(self, name: str, number: int) -> Target:
        found = self._classes.find(name)
        found = self._by_likeness.get(_likeness(name)) if found is None else found
        return ClassEntry(" ".join(name.split()) or "?", number) if found is None else found

    def _keys_called(self, written: str) -> list[int]:
        keys = self._file.class_keys
        found = [i for i, key in enumerate(keys) if str(key) == written]
        found = found or [i for i, key in enumerate(keys) if str(key.number) == written]
        if not found and written in self._names:
            found = [i for i, key in enumerate(keys) if key.number == self._names.index(written)]
        if not found:
            raise BoxviewError(
                f"{self._file.path} has no class “{written}”. "
                f"Use one of: {some_of([str(key) for key in keys], 12)}."
            )
        return found


def with_class(classes: ClassTable, entry: ClassEntry, *, keep_number: bool = False) -> ClassTable:
    """Add a class. One without a name always keeps a free number, as that is all it has."""
    free = entry.number not in classes.numbers[classes.order]
    if free and 0 <= entry.number <= limits.CLASS_NUMBER and (keep_number or not entry.named):
        return ClassTable((*classes.entries, entry))
    return classes.added(entry.name)


def _unknown(number: int) -> ClassEntry:
    """A number that stands for nothing. Its name must not be taken for a class's number."""
    return ClassEntry(f"unknown {number}", number)


def _likeness(name: str) -> str:
    plain = _SEPARATORS.sub("", name.casefold())
    return _SYNONYMS.get(plain, plain)

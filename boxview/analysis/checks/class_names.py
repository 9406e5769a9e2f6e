"""Finding classes whose names are probably one name written in two ways."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from boxview.model.classes import ClassTable
from boxview.model.problem import Problem

# Separators matter next to digits: 1-10 is not 11-0, and -1 is not 1.
_SEPARATORS = re.compile(r"(?<=[^\W\d_])[\s_.-]+|[\s_]+(?!\d)")
_SHORTEST_PLURAL = 4
_SHORTEST_MISSPELT = 6  # shorter words a letter apart are mostly different words


@dataclass(frozen=True, slots=True)
class SimilarNames(Problem):
    class_ids: tuple[int, int] = (0, 0)


def similar_class_names(classes: ClassTable) -> list[Problem]:
    ids = [class_id for class_id in classes.order if classes[class_id].named]
    names = [classes[class_id].name for class_id in ids]
    first_with: dict[str, int] = {}
    pairs = set()
    for index, name in enumerate(names):
        if (first := first_with.setdefault(_plain(name), index)) != index:
            pairs.add((first, index))
    for plain, index in first_with.items():
        for other in map(first_with.get, _variants(plain)):
            if other is not None and other != index:
                pairs.add((min(index, other), max(index, other)))
    return [
        SimilarNames(
            "similar-class-names",
            "warning",
            _message(names[first], names[second]),
            class_ids=(ids[first], ids[second]),
        )
        for first, second in sorted(pairs)
    ]


def _message(first: str, second: str) -> str:
    if first == second:
        return f"Two classes are called “{first}”."
    return f"The classes “{first}” and “{second}” may be one. Merge them if so."


def _plain(name: str) -> str:
    """Single letters keep their case, as character datasets tell a from A."""
    name = unicodedata.normalize("NFKC", name).strip()
    return name if len(name) == 1 else _SEPARATORS.sub("", name.casefold())


def _variants(word: str) -> Iterator[str]:
    """Yield the singular, and the word with an inner letter dropped or two swapped."""
    if len(word) >= _SHORTEST_PLURAL and word.endswith("s"):
        yield word[:-1]
        if word.endswith(("ses", "xes", "ches", "shes")):
            yield word[:-2]
        if word.endswith("ies"):
            yield word[:-3] + "y"
    if len(word) >= _SHORTEST_MISSPELT and word.isascii():
        for index in range(1, len(word) - 1):
            if word[index : index + 2].isalpha():
                yield word[:index] + word[index + 1 :]
                yield word[:index] + word[index + 1] + word[index] + word[index + 2 :]

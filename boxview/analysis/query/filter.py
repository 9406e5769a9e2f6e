"""Running a query on a dataset, and finishing the word that is being typed."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.analysis.query.fields import FIELDS, Scope, closest
from boxview.analysis.query.marks import ImageNames, Marks, dataset_marks
from boxview.analysis.query.syntax import QueryError, Term, parse, quoted
from boxview.model.arrays import Bools
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset

_MOST = 200
_OTHER_WORDS = {
    "label": "class",
    "category": "class",
    "file": "name",
    "image": "name",
    "conf": "score",
    "confidence": "score",
    "w": "width",
    "h": "height",
    "ratio": "aspect",
    "count": "boxes",
}
_CONNECTIVES = {
    "and": "Terms side by side must all hold, so leave it out.",
    "or": "Separate alternatives with commas, as in class:car,bus.",
    "not": "Put a minus before a term, as in -is:difficult.",
}


class Completion(Struct, frozen=True):
    """Text to put in the place of query[start:end]."""

    text: str
    help: str
    start: int
    end: int

    def applied(self, query: str) -> tuple[str, int]:
        """Return the new query and the cursor's place in it."""
        return query[: self.start] + self.text + query[self.end :], self.start + len(self.text)


def completions(query: str, cursor: int, scope: Scope) -> list[Completion]:
    terms = [term for term in parse(query, unfinished=True) if term.start <= cursor <= term.end]
    if not terms:
        return _keys("", cursor, cursor)
    term = terms[0]
    if term.key and cursor < term.values[0].start:
        typed = query[term.key_span[0] : min(cursor, term.key_span[1])]
        return [
            Completion(key, FIELDS[key].help, *term.key_span) for key in _fitting(typed, FIELDS)
        ]
    value = next(value for value in term.values if cursor <= value.end)
    typed = value.text if value.literal else query[value.start : cursor]
    if not term.key:
        found = _keys(typed, value.start, value.end)
        for key in ("class", "split", "is", "has", "problem") if typed else ():
            choices = FIELDS[key].choices(scope)
            found += [
                Completion(f"{key}:{quoted(word)}", choices[word], value.start, value.end)
                for word in _fitting(typed, choices)
            ]
        return found[:_MOST] if len(term.values) == 1 else []
    if term.key not in FIELDS:
        return []
    choices = FIELDS[term.key].choices(scope)
    taken = {other.text for other in term.values if other is not value}
    return [
        Completion(quoted(word), choices[word], value.start, value.end)
        for word in _fitting(typed, choices)[:_MOST]
        if word not in taken
    ]


def _keys(typed: str, start: int, end: int) -> list[Completion]:
    return [
        Completion(key + (">" if FIELDS[key].numeric else ":"), FIELDS[key].help, start, end)
        for key in _fitting(typed, FIELDS)
    ]


def _fitting(typed: str, words: Iterable[str]) -> list[str]:
    """Return the words that start with what was typed, then those that hold it."""
    typed = typed.casefold()
    holding = [word for word in words if typed in word.casefold()]
    return sorted(holding, key=lambda word: not word.casefold().startswith(typed))


class Matches(Struct, frozen=True):
    images: Bools
    boxes: Bools  # by row; only living boxes of matching images
    searched: Bools | None = None  # the images that pass the image terms, whatever their boxes
    predictions: Bools | None = None  # by row, where some are loaded


class Filter:
    """Runs queries on one dataset as it is at the time. Keep it: it remembers the file names.

    Marks add terms for what the dataset does not hold, such as is:reviewed. Given boxes, such as
    predictions on the same images and classes, box terms apply to those instead of the labels.
    """

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._names = ImageNames(data.images.paths)

    @property
    def image_names(self) -> ImageNames:
        if self._names.paths is not self._data.images.paths:  # images were added
            self._names = ImageNames(self._data.images.paths)
        return self._names

    def run(self, query: str, marks: Marks | None = None, boxes: BoxTable | None = None) -> Matches:
        """Return what matches, or raise QueryError."""
        scope = self._scope(marks, boxes)
        table, count = scope.boxes, len(self._data.images)
        images, rows = self._data.images.alive.copy(), table.alive.copy()
        boxless = np.ones(count, dtype=bool)  # would the image pass the box terms if it had none
        about_boxes = False
        for term in _joined([_checked(term) for term in parse(query)]):
            selection = FIELDS[term.key].select(scope, term)
            whole = np.zeros(count, dtype=bool) if selection.images is None else selection.images
            if selection.boxes is None:
                images &= whole ^ term.negated
                continue
            about_boxes = True
            chosen = selection.boxes | whole.take(table.image) if whole.any() else selection.boxes
            rows &= chosen ^ term.negated
            boxless &= whole ^ term.negated
        if not images.all():
            rows &= images.take(table.image)
        searched = images.copy()
        if about_boxes:
            if boxless.any():
                boxless[table.image[table.alive]] = False
            images &= boxless
            images[table.image[rows]] = True
        return Matches(images, rows, searched)

    def complete(self, query: str, cursor: int, marks: Marks | None = None) -> list[Completion]:
        """Return ways to finish the word at the cursor, best first."""
        return completions(query, cursor, self._scope(marks, None))

    def _scope(self, marks: Marks | None, boxes: BoxTable | None) -> Scope:
        table = self._data.boxes if boxes is None else boxes
        known = {**(marks or {}), **dataset_marks(self._data, table)}
        return Scope(self._data, table, known, self.image_names)


def _checked(term: Term) -> Term:
    if not term.key:
        word = term.values[0]
        if not word.literal and (advice := _CONNECTIVES.get(word.text.lower())):
            raise word.error(f"Filters have no “{word.text}”. {advice}")
        if not word.literal and word.text[0] in "()<>=!:|&":
            raise word.error(
                f"A term cannot start with {word.text[0]}. Write a key first, as in size<32, "
                "or put a file's name in quotes."
            )
        return replace(term, key="name")
    if term.key not in FIELDS:
        guess = _OTHER_WORDS.get(term.key) or closest(term.key, FIELDS)
        listed = "" if guess else f" Use one of: {', '.join(FIELDS)}."
        raise QueryError(f"There is no filter key “{term.key}”.{listed}", *term.key_span, guess)
    if term.operator != ":" and not FIELDS[term.key].numeric:
        raise QueryError(
            f"{term.key} is no number, so it takes no {term.operator}.",
            term.key_span[0],
            term.values[0].start,
            f"{term.key}:",
        )
    return term


def _joined(terms: list[Term]) -> list[Term]:
    """Read class:car class:bus as class:car,bus, since no box could be both."""
    joined: dict[str | int, Term] = {}
    for index, term in enumerate(terms):
        place = term.key if FIELDS[term.key].exclusive and not term.negated else index
        earlier = joined[place].values if place in joined else ()
        joined[place] = replace(term, values=earlier + term.values)
    return list(joined.values())

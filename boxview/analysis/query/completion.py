"""Finishing the word that is being typed."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from boxview.analysis.query.fields import FIELDS, Scope
from boxview.analysis.query.syntax import parse, quoted

_MOST = 200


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

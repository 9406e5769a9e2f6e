"""A query as text: reading it into terms, and writing terms for a user who clicked."""

from __future__ import annotations

import re

from msgspec import Struct

from boxview.model.classes import ClassTable
from boxview.model.errors import BoxviewError

_HEAD = re.compile(
    r"(?P<key>[A-Za-z][A-Za-z_-]*)(?:\s*(?P<compare>[<>!]=|[<>=])\s*|:(?P<late>[<>]=?)?)"
)
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)*)("?)|'((?:[^'\\]|\\.)*)('?)""", re.DOTALL)
_BARE = re.compile(r"[^\s,]*")
_SPACE = re.compile(r"\s*")
_ESCAPE = re.compile(r"""\\(["'\\])""")
_PLAIN = re.compile(r"\w[\w.+/-]*")


class QueryError(BoxviewError):
    """The fault lies in query[start:end]; a suggestion is text to put in its place."""

    def __init__(self, message: str, start: int, end: int, suggestion: str | None = None) -> None:
        super().__init__(message if suggestion is None else f"{message} Did you mean {suggestion}?")
        self.start, self.end, self.suggestion = start, end, suggestion


class Value(Struct, frozen=True):
    text: str
    literal: bool  # it was in quotes, so * and ? stand for themselves
    start: int
    end: int

    def error(self, message: str, suggestion: str | None = None) -> QueryError:
        return QueryError(message, self.start, self.end, suggestion)


class Term(Struct, frozen=True):
    key: str  # "" for a word on its own
    operator: str  # one of : < <= > >=
    values: tuple[Value, ...]
    negated: bool
    start: int
    end: int
    key_span: tuple[int, int]

    @property
    def asked(self) -> set[str]:
        """Its key, and that with each value, such as is:tp."""
        return {self.key, *(f"{self.key}:{value.text.lower()}" for value in self.values)}


def parse(query: str, *, unfinished: bool = False) -> list[Term]:
    """Return the terms or raise QueryError. With unfinished, accept whatever is being typed."""
    terms = []
    position = _after_spaces(query, 0)
    while position < len(query):
        terms.append(_term(query, position, unfinished))
        position = _after_spaces(query, terms[-1].end)
    return terms


def quoted(text: str) -> str:
    """Write any text as a value that means exactly that text."""
    if _PLAIN.fullmatch(text):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _after_spaces(query: str, position: int) -> int:
    spaces = _SPACE.match(query, position)
    return spaces.end() if spaces else position


def _term(query: str, start: int, unfinished: bool) -> Term:
    negated = query[start] == "-"
    position = key_start = start + negated
    key, operator = "", ":"
    if head := _HEAD.match(query, position):
        key, position = head["key"].lower().replace("_", "-"), head.end()
        operator = head["compare"] or head["late"] or ":"
        if operator in ("=", "!="):
            negated, operator = negated != (operator == "!="), ":"
    values = [_value(query, position, unfinished)]
    while query.startswith(",", values[-1].end):
        values.append(_value(query, values[-1].end + 1, unfinished))
    end = values[-1].end
    if not unfinished:
        for value in values:
            if not value.text and not value.literal:
                written = query[start : value.start]
                raise QueryError(
                    f"“{written or ','}” needs a value, with no space before it.", start, end
                )
        if query[end : end + 1].strip():
            raise QueryError("Put a space or a comma after a closing quote.", end, end + 1)
    return Term(
        key, operator, tuple(values), negated, start, end, (key_start, key_start + len(key))
    )


def _value(query: str, start: int, unfinished: bool) -> Value:
    if match := _QUOTED.match(query, start):
        if not (match[2] or match[4] or unfinished):
            closed = match[0] + query[start]
            raise QueryError("This quote is never closed.", start, match.end(), closed)
        return Value(_ESCAPE.sub(r"\1", match[1] or match[3] or ""), True, start, match.end())
    bare = _BARE.match(query, start)
    end = bare.end() if bare else start
    return Value(query[start:end], False, start, end)


def class_term(name: str) -> str:
    return f"class:{quoted(name)}"


def split_term(name: str) -> str:
    return f"split:{quoted(name)}"


def with_terms(query: str, terms: str, *, extend: bool = False) -> str:
    """Return the query with terms in the place of those on the same subject.

    If it has exactly these already, they go instead, so that a second click undoes the first.
    With extend, a value joins or leaves its key's list: class:car becomes class:car,bus.
    """
    new, old = parse(terms), parse(query, unfinished=True)
    subjects = {_subject(term) for term in new}
    replaced = [term for term in old if _subject(term) in subjects]
    if extend and len(new) == 1 and new[0].operator == ":":
        alike = [t for t in replaced if t.operator == ":" and t.negated == new[0].negated]
        values = {v.text: _closed(query[v.start : v.end]) for t in alike for v in t.values}
        for value in new[0].values:
            if values.pop(value.text, None) is None:
                values[value.text] = terms[value.start : value.end]
        listed = ",".join(filter(None, values.values()))
        terms = listed and terms[new[0].start : new[0].values[0].start] + listed
    elif set(map(_meaning, replaced)) == set(map(_meaning, new)):
        terms = ""
    parts = []
    for term in old:
        if term not in replaced:
            parts.append(_closed(query[term.start : term.end]))
        elif term is replaced[0]:
            parts.append(terms)
    return " ".join(filter(None, parts if replaced else [*parts, terms]))


def _subject(term: Term) -> str:
    """is:reviewed and is:difficult share a key but have nothing to do with each other."""
    return f"{term.key}:{term.values[0].text}" if term.key in ("is", "has") else term.key


def _meaning(term: Term) -> tuple[object, ...]:
    return term.key, term.operator, term.negated, frozenset(value.text for value in term.values)


def _closed(text: str) -> str:
    """Close a quote left open, which would swallow whatever is written after it."""
    terms = parse(f"{text} x", unfinished=True)
    last = terms[0].values[-1]
    return text + text[last.start] if len(terms) == 1 and last.literal else text


def without_key(query: str, key: str) -> str:
    terms = parse(query, unfinished=True)
    return " ".join(_closed(query[term.start : term.end]) for term in terms if term.key != key)


def with_classes_of(query: str, old: ClassTable, new: ClassTable) -> str:
    """Return the query with the new names of renamed classes, and without those that are gone."""
    if old is new:
        return query
    parts = []
    for term in parse(query):
        texts = [query[value.start : value.end] for value in term.values]
        for place, value in enumerate(term.values if term.key in ("class", "contains") else ()):
            was = old.find(value.text)
            if was is not None and new.find(value.text) is None:
                stays = was < len(new.entries) and new[was].alive
                texts[place] = quoted(new[was].name) if stays else ""
        if any(texts):
            parts.append(query[term.start : term.values[0].start] + ",".join(filter(None, texts)))
    return " ".join(parts)

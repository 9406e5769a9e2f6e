"""Reading a query into terms, without knowing which keys exist."""

from __future__ import annotations

import re

from msgspec import Struct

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

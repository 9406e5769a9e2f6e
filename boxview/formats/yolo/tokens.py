"""One text row, taken apart so that single fields can be replaced."""

from __future__ import annotations

import re

from msgspec import Struct

from boxview.model import limits

_NUMBER = re.compile(r"[-+]?(?:[0-9]++[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_SPACED = re.compile(r'"[^"]*"|[^\s;]+')
_COMMA_SEPARATED = re.compile(r'"[^"]*"|[^\s;,]+')
_COMMENT = re.compile(r"\s#")
_BLANK = " \t\x0b\x0c\x1a\xa0\u3000\ufeff"


class BadRow(ValueError):
    """The message is a sentence about the row."""


class Row(Struct, frozen=True):
    text: str  # without its line end
    label: int | str  # a class number or a name
    numbers: list[float]
    spans: list[tuple[int, int]]  # of the class, then of each number

    def field(self, index: int) -> str:
        return self.text[slice(*self.spans[index])]

    @property
    def separator(self) -> str:
        return self.text[self.spans[1][1] : self.spans[2][0]]

    def replaced(self, fields: dict[int, str]) -> str:
        text = self.text
        for index in sorted(fields, reverse=True):
            start, end = self.spans[index]
            text = text[:start] + fields[index] + text[end:]
        return text


def parse_row(text: str) -> Row | None:
    """Return None for a blank line or a comment, or raise BadRow."""
    content = text.strip(_BLANK)
    if not content or content.startswith("#"):
        return None
    start = text.index(content)
    comment = _COMMENT.search(text, text.rfind('"') + 1)
    end = comment.start() if comment else start + len(content)
    tokens = list(_SPACED.finditer(text, start, end))
    # Commas separate fields, unless spaces already do; then they are decimal marks.
    if len(tokens) < 5 or any(token[0].endswith(",") for token in tokens[1:]):
        by_commas = list(_COMMA_SEPARATED.finditer(text, start, end))
        tokens = by_commas if len(tokens) < 3 or text.count(", ") > 2 else tokens
    values = [_number(token[0]) for token in tokens]
    first = 1
    if values and values[0] is None and not tokens[0][0].startswith('"'):
        first = next((i for i, value in enumerate(values) if value is not None), len(values))
    numbers = [value for value in values[first:] if value is not None]
    if len(numbers) < len(values) - first:
        wrong = tokens[values.index(None, first)][0]
        raise BadRow(f"{wrong[:30]!r} is not a number.")
    if len(numbers) < 4:
        raise BadRow(f"A row needs a class and four numbers, but this is {content[:60]!r}.")
    if max(map(abs, numbers)) > limits.COORDINATE:
        raise BadRow("A number is far too large.")
    spans = [(tokens[0].start(), tokens[first - 1].end()), *(t.span() for t in tokens[first:])]
    return Row(text, _label(text[slice(*spans[0])], values[0]), numbers, spans)


def name_field(name: str) -> str:
    """Write a class name so that it is not mistaken for numbers."""
    try:
        row = parse_row(f"{name} 0 0 0 0")
    except BadRow:
        row = None
    return name if row and row.label == name and len(row.numbers) == 4 else f'"{name}"'


def _number(token: str) -> float | None:
    return float(token.replace(",", ".")) if _NUMBER.fullmatch(token) else None


def _label(field: str, number: float | None) -> int | str:
    if number is None:
        name = field[1:-1] if field[0] == field[-1] == '"' else field
        if not name.strip() or any(char < " " for char in name):
            raise BadRow("The row has no class.")
        return name
    if not 0 <= number <= limits.CLASS_NUMBER or not number.is_integer():
        raise BadRow(
            f"The class {field[:30]} is not a whole number from 0 to {limits.CLASS_NUMBER:,}."
        )
    return int(number)

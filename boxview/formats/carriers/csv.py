"""Tables as programs and spreadsheets save them, taken apart so that single cells can be replaced.

A row's value is a dict of cells, by column or by what the column means.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise, repeat
from typing import Any, Protocol

import msgspec
import numpy as np

from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.formats.carriers.base import NUMBER, Carrier, number, number_like
from boxview.model import limits
from boxview.model.arrays import Floats
from boxview.model.errors import BoxviewError

Cell = int | float | str

HEAD_ROWS = 200  # enough to tell a table's style
_DELIMITERS = ",;\t|"
_MOST_LINES = 100  # of one row, whose quoted cells may hold line breaks
_QUOTED = r'"(?:[^"]|"")*+"'
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_NEEDS_QUOTES = re.compile(rf'[{_DELIMITERS}"\r\n]')  # a spreadsheet may split at any of them
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’ \xa0\u202f])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?")
_CELLS = {d: re.compile(rf" *{_QUOTED} *(?![^{d}])|[^{d}]*") for d in _DELIMITERS}


class NewRows(Protocol):
    def new_rows(self) -> tuple[int, list[str]]:
        """Return the row that some new ones follow, and those."""


class CsvFile(Carrier):
    """Its root is itself. Which rows are titles, headers and records is for a codec to say."""

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.root = self
        self.rows = text.utf8.splitlines(keepends=True)
        self.delimiter = max(_DELIMITERS, key=self._fit)
        self._starts: Sequence[int] = range(len(self.rows))
        if b'"' in text.utf8:
            self._join_quoted_lines()
        self.header: Any = None  # what a codec has made of it
        self.changed: dict[int, str | None] = {}
        self.homes: dict[int, NewRows] = {}  # those that have changed, by their id

    def _fit(self, delimiter: str) -> tuple[int, int]:
        rows = [_split(_line(row), delimiter) for row in self.rows[:50]]
        counts = [sum(NUMBER.fullmatch(_unquoted(raw)) is not None for raw in row) for row in rows]
        return sum(count >= 4 for count in counts), max(map(len, rows), default=0)

    def _join_quoted_lines(self) -> None:
        """A quote that is never closed properly spoils its own line, and no other."""
        lines, delimiter = self.rows, self.delimiter
        odd = [index for index, line in enumerate(lines) if line.count(b'"') % 2]
        cell = rf'(?: *{_QUOTED} *|[^"\r\n{delimiter}]*+)'
        whole, done = re.compile(rf"{cell}(?:[{delimiter}]{cell})*+"), -1
        counts = [1] * len(lines)
        for first, last in pairwise(odd):
            joined = b"".join(lines[first : last + 1]) if last - first < _MOST_LINES else b'"'
            if first > done and whole.fullmatch(_line(joined)):
                lines[first : last + 1] = [joined, *[b""] * (last - first)]
                counts[first], done = last - first + 1, last
        self.rows = list(filter(None, lines))
        kept = (count for count, line in zip(counts, lines, strict=True) if line)
        self._starts = list(accumulate(kept, initial=0))

    @staticmethod
    def written(value: Sequence[Sequence[Cell]]) -> bytes:
        empty = CsvFile(Text(b""))
        return "".join(empty.row_like(row, None) + "\n" for row in value).encode()

    def line(self, index: int) -> int:
        return self._starts[index] + 1

    @cached_property
    def last_filled(self) -> int:
        """The last row with anything in it; -1 if there is none."""
        return next((i for i in reversed(range(len(self.rows))) if any(self.cells(i))), -1)

    def raw_cells(self, index: int) -> list[str]:
        return _split(_line(self.rows[index]), self.delimiter)

    def cells(self, index: int) -> list[str]:
        return list(map(_unquoted, self.raw_cells(index)))

    def columns(self, rows: range, width: int) -> tuple[list[list[str]], list[int]]:
        """Return some rows' cells by column, and the rows that have more than that many."""
        lines, delimiter = self.rows[rows.start : rows.stop], self.delimiter
        block = b"".join(lines).replace(b"\r\n", b"\n").replace(b"\r", b"\n").removesuffix(b"\n")
        counts = set(map(bytes.count, lines, repeat(delimiter.encode())))
        if counts == {width - 1} and b'"' not in block:
            cells = block.decode().rstrip("\x1a").replace("\n", delimiter).split(delimiter)
            return [cells[column::width] for column in range(width)], []
        table = [self.cells(index) for index in rows]
        longer = [index for index, row in zip(rows, table, strict=True) if any(row[width:])]
        padded = ((row + [""] * width)[:width] for row in table)
        return list(map(list, zip(*padded, strict=True))), longer

    @cached_property
    def decimal_mark(self) -> str:
        """Go by the numbers that leave no doubt; 1,234 may be a fraction or a thousand."""
        sure, unsure = Counter[str](), Counter[str]()
        for index in range(min(len(self.rows), HEAD_ROWS)):
            for cell in self.cells(index):
                if match := _FRACTION.fullmatch(cell):
                    (unsure if _GROUPED.fullmatch(cell) else sure)[match[1]] += 1
                elif cell.isdigit() and len(cell) < 4:
                    unsure[""] += 1
        usual = "," if self.delimiter == ";" else "."
        return next((mark for mark, _ in (sure or unsure).most_common(1)), "") or usual

    def number(self, cell: str) -> float | None:
        grouped = _GROUPED.fullmatch(cell := cell.strip())
        if grouped and (grouped[1] != self.decimal_mark or grouped[2]):
            cell = cell.replace(grouped[1], "")
        return number(unicodedata.normalize("NFKC", cell).replace("−", "-"))

    def numbers(self, cells: list[str]) -> Floats:
        """Return NaN for a cell that is no number."""
        with suppress(msgspec.ValidationError):  # it takes a third of the time of float
            if self.decimal_mark == "." or "." not in "".join(cells):
                values = np.array(msgspec.convert(cells, list[float], strict=False))
                return np.where(np.abs(values) <= limits.COORDINATE, values, np.nan)
        return np.array(list(map(self.number, cells)), dtype=np.float64)

    def row_like(self, cells: Sequence[Cell], like: int | None) -> str:
        """Return a new row in the manner of one of this file's."""
        samples = [] if like is None else self.raw_cells(like)
        samples += [""] * len(cells)
        return self.delimiter.join(map(self.cell_like, cells, samples))

    def cell_like(self, value: Cell, sample: str) -> str:
        """Write a cell in the manner of another: its quotes, padding and decimals."""
        inner, core = _unquoted(sample), sample.strip(" ")
        if isinstance(value, str):
            text = f"'{value}" if is_formula(value) else value
            quoted = _NEEDS_QUOTES.search(text) is not None
        else:
            thousands = self.number(inner) != number(inner)
            text = number_like(value, "" if thousands else inner)
            text = text.replace(",", ".").replace(".", self.decimal_mark)
            quoted = self.delimiter in text
        if quoted or core.startswith('"'):
            text = '"' + text.replace('"', '""') + '"'
        return sample.replace(core, text, 1) if core else text

    def change(self, old: Any, new: Any) -> None:
        """Rows above the records stay as they are."""

    def change_row(self, index: int, old: Mapping[int, Cell], new: Mapping[int, Cell]) -> None:
        if (text := self.changed.get(index, _line(self.rows[index]))) is None:
            return
        raw = _split(text, self.delimiter)
        for column, value in new.items():
            if value != old.get(column):
                raw += [""] * (column + 1 - len(raw))
                raw[column] = self.cell_like(value, raw[column])
        self.changed[index] = self.delimiter.join(raw)

    def splices(self) -> list[Splice]:
        rows, end, splices = self.rows, self.text.line_end(), []
        starts = [0, *accumulate(map(len, rows))]
        added: dict[int, list[str]] = {}
        for index, new in (home.new_rows() for home in self.homes.values()):
            added.setdefault(index, []).extend(new)
        for index in sorted({*self.changed, *added}):
            own = rows[index] if index >= 0 else b""
            kept = own.rstrip(b"\r\n\x1a")
            texts = [self.changed.get(index, kept.decode())] if index >= 0 else []
            texts += added.get(index, [])
            body = end.join(self._encoded(text) for text in texts if text is not None)
            ending = own[len(kept) :] if index >= 0 else end
            splices.append(Splice(starts[max(index, 0)], starts[index + 1], body and body + ending))
        if rows and splices and not splices[-1].data and not rows[-1].endswith((b"\n", b"\r")):
            splices = self._unterminated(splices)
        return splices

    def _unterminated(self, splices: list[Splice]) -> list[Splice]:
        """Where the last rows go from a file with no final line break, the one before them goes."""
        text, start = self.text.utf8, len(self.text.utf8)
        while splices and splices[-1].end == start and not splices[-1].data:
            start = splices.pop().start
        if splices and splices[-1].end == start:
            last = splices.pop()
            return [*splices, Splice(last.start, len(text), last.data.rstrip(b"\r\n"))]
        ending = 2 if text.endswith(b"\r\n", 0, start) else 1
        gone = [Splice(max(start - ending, 0), len(text), b"")] if start < len(text) else []
        return [*splices, *gone]

    def _encoded(self, row: str) -> bytes:
        if not self.text.can_hold(row):
            raise BoxviewError(
                f"A label file is in {self.text.encoding}, which cannot hold a name in “{row}”. "
                "Nothing was saved. Change the name, or export the dataset."
            )
        return row.encode()


def is_formula(text: str) -> bool:
    """Tell whether a spreadsheet would run a cell, or lose the apostrophe that it starts with."""
    return _FORMULA.match(text.lstrip(" ")) is not None and not NUMBER.fullmatch(text)


def text_of(cell: str) -> str:
    """Return a cell without padding, and without the apostrophe that keeps it from running."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and is_formula(cell) else cell


def _line(row: bytes) -> str:
    return row.rstrip(b"\r\n\x1a").decode()


def _split(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    cells, start = [], 0
    while start <= len(text) and (match := _CELLS[delimiter].match(text, start)):
        cells.append(match[0])
        start = match.end() + 1
    return cells


def _unquoted(raw: str) -> str:
    raw = raw.strip()
    return (
        raw[1:-1].replace('""', '"').strip() if len(raw) > 1 and raw[0] == raw[-1] == '"' else raw
    )

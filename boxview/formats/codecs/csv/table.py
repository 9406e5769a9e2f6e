"""A CSV with its header understood: reading all its rows at once, and adding one to an image."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from boxview.files.survey import kind_of
from boxview.formats.carriers.csv import Cell, CsvFile, is_formula, text_of
from boxview.formats.codec import Entry
from boxview.formats.codecs.csv.header import BOX, Header
from boxview.formats.shared.cells import factorized, rows_by_entry
from boxview.model.arrays import Floats, Ints
from boxview.model.errors import BoxviewError

Cells = Mapping[str, Cell]  # by meaning

_ROWS_AT_ONCE = 1000


class Scan:
    """Some columns of a table's records. Those of text are held as their distinct values."""

    def __init__(self, file: CsvFile, header: Header, meanings: Iterable[str]) -> None:
        columns = {
            m: header.columns[m] for m in ("image", "split", *meanings) if m in header.columns
        }
        known = {m: defaultdict[str, int](count().__next__) for m in columns}
        parts: dict[str, list[Any]] = {m: [np.empty(0, np.int32)] for m in columns}
        self.count = max(len(file.rows) - header.start, 0)
        self.overlong = np.zeros(self.count, dtype=bool)
        for start in range(header.start, len(file.rows), _ROWS_AT_ONCE):
            rows = range(start, min(start + _ROWS_AT_ONCE, len(file.rows)))
            cells, longer = file.columns(rows, len(header.names))
            self.overlong[[index - header.start for index in longer]] = True
            for meaning, column in columns.items():
                if meaning in (*BOX, "score"):
                    parts[meaning].append(file.numbers(cells[column]))
                elif cells[column].count(cells[column][0]) == len(rows):  # as flags often are
                    parts[meaning].append(np.full(len(rows), known[meaning][cells[column][0]]))
                else:
                    indices = map(known[meaning].__getitem__, cells[column])
                    parts[meaning].append(np.fromiter(indices, np.int32, len(rows)))
        self._file, self._texts = file, {m: list(map(text_of, known[m])) for m in known}
        self._values = {meaning: np.concatenate(own) for meaning, own in parts.items()}

    def texts(self, meaning: str, absent: str = "") -> tuple[list[str], Ints]:
        """Return a column's distinct texts, and each row's index among them."""
        if meaning not in self._values:
            return [absent], np.zeros(self.count, dtype=np.int32)
        return self._texts[meaning], self._values[meaning]

    def numbers(self, meaning: str) -> Floats:
        if meaning in (*BOX, "score") and meaning in self._values:
            return self._values[meaning].astype(np.float64)
        texts, index = self.texts(meaning)
        return np.array(list(map(self._file.number, texts)), dtype=np.float64)[index]

    def entries(self) -> tuple[list[tuple[str, str]], Ints]:
        """Return the name and split of each image, and each row's image."""
        (names, name), (splits, split) = self.texts("image"), self.texts("split")
        if len(splits) == 1:
            images, same = factorized([(each.removeprefix("./"), splits[0]) for each in names])
            return images, same[name]
        pairs, pair = np.unique(name.astype(np.int64) * len(splits) + split, return_inverse=True)
        keys = (divmod(each, len(splits)) for each in pairs.tolist())
        images, same = factorized([(names[n].removeprefix("./"), splits[s]) for n, s in keys])
        return images, same[pair]


class Row:
    """A record, whose cells go by their meaning."""

    def __init__(self, part: Part, index: int) -> None:
        self._part, self.index, self.line = part, index, part.file.line(index)

    def change(self, old: Cells, new: Cells) -> None:
        by_column = self._part.by_column
        self._part.file.change_row(self.index, by_column(old), by_column(new))

    def remove(self) -> None:
        self._part.file.changed[self.index] = None
        self._part.touch()

    def others(self) -> list[str]:
        """Return the cells that have no meaning to boxview."""
        header, cells = self._part.header, self._part.file.cells(self.index)
        known = {c for m, c in header.columns.items() if m not in ("angle", "depiction", "inside")}
        named = (c for c, name in enumerate(header.names) if name or not any(header.names))
        return [cells[column] for column in named if column not in known and cells[column:]]


class Part(Sequence[Row]):
    """One image's rows: the record of that image, and the home of its new rows.

    RetinaNet's table, which has no header, gives an image without boxes a row of its own.
    """

    line = None

    def __init__(self, file: CsvFile, header: Header, rows: list[int], name: str) -> None:
        self.file, self.header, self._rows, self._name = file, header, rows, name
        self._added: list[Cells] = []
        self._copied: list[str] = []
        self._restated: Cells = {}
        self._listed = True

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, place: Any) -> Any:
        return Row(self, self._rows[place])

    def touch(self) -> None:
        self.file.homes[id(self)] = self

    def by_column(self, cells: Cells) -> dict[int, Cell]:
        columns, name = self.header.columns, str(cells.get("image", ""))
        if is_formula(name):  # to other readers, an apostrophe would be part of the name
            cells = {**cells, "image": f"./{name}"}
        return {columns[meaning]: cell for meaning, cell in cells.items() if meaning in columns}

    def append(self, value: Cells, like: Any = None) -> None:
        self._added.append(value)
        self.touch()

    def change(self, old: Cells, new: Cells) -> None:
        self._restated = new
        for row in self:
            row.change(old, new)

    def remove(self) -> None:
        self._listed = False
        for row in self:
            row.remove()

    def copy(self, other: Part) -> None:
        """Take the rows of another file as they are."""
        if (self.header.names, self.file.delimiter) != (other.header.names, other.file.delimiter):
            raise BoxviewError(
                "Images cannot move between tables whose columns differ. Nothing was saved. "
                "Export your version."
            )
        self._copied = [other.file.delimiter.join(other.file.raw_cells(i)) for i in other._rows]

    def new_rows(self) -> tuple[int, list[str]]:
        file, rows, box = self.file, self._rows, [self.header.columns[each] for each in BOX]
        if self._added:
            vacant = (i for i in rows if not any(any(file.cells(i)[c : c + 1]) for c in box))
            file.changed |= dict.fromkeys(vacant)
        added = [*self._copied, *map(self._written, self._added)]
        emptied = not added and all(file.changed.get(index, "") is None for index in rows)
        if emptied and self._listed and not any(self.header.names):
            added = [self._written({"image": self._name})]
        return self._last, added

    @property
    def _last(self) -> int:
        return self._rows[-1] if self._rows else self.file.last_filled

    def _written(self, value: Cells) -> str:
        cells = self.by_column({**value, **self._restated})
        row = [cells.get(column, "") for column in range(len(self.header.names))]
        return self.file.row_like(row, self._last if self._last >= self.header.start else None)


def entries_of(file: CsvFile, header: Header) -> Iterator[Entry[Row]]:
    images, entry = Scan(file, header, ()).entries()
    for (name, split), rows in zip(images, rows_by_entry(entry, len(images)), strict=True):
        part = Part(file, header, [header.start + row for row in rows], name)
        yield Entry(part, part, name, split=split, record=part)


def fault_in(file: CsvFile, header: Header, index: int) -> str | None:
    """Say what is wrong with a row that gave no box. Return "" for an image that has none, and
    None for a row that is no record."""
    cells, width = file.cells(index), len(header.names)
    padded = cells + [""] * width
    name, box = padded[header.columns["image"]], [padded[header.columns[each]] for each in BOX]
    if not any(cells) or cells == header.names or (cells[0].startswith("#") and not all(box)):
        return None
    if any(cells[width:]):
        return f"The row has {len(cells)} cells, not {width}. A cell may lack its quotes."
    pictured = kind_of(name) == "image"
    if not any(box) and name and (pictured or (len(cells) >= width and " " not in name)):
        return ""
    if not pictured and not re.search(r"\d", "".join(box)):  # a footnote, or a row of units
        return None
    if not name:
        return "The row names no image."
    if wrong := [cell for cell in box if file.number(cell) is None]:
        return f"{wrong[0][:30]!r} is not a coordinate." if wrong[0] else "A coordinate is missing."
    return "The row has no class."

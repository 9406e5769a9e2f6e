"""A table in Arrow's or Parquet's binary form. A change rewrites the whole file.

A row's value is a dict of cells by column. pyarrow is an extra, imported on first use.
"""

from __future__ import annotations

import io
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from boxview.files.extras import from_extra
from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile, Carrier
from boxview.model.errors import BoxviewError

Cells = Mapping[str, Any]

_PARQUET, _ARROW = b"PAR1", b"ARROW1"


def pyarrow() -> Any:
    modules = "pyarrow", "pyarrow.compute", "pyarrow.parquet"
    arrow, *_ = (from_extra("arrow", module) for module in modules)
    return arrow


class ArrowFile(Carrier):
    """Its root is itself."""

    binary = True

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.root, arrow, raw = self, pyarrow(), text.utf8
        try:
            if raw.startswith(_PARQUET):
                self.table = arrow.parquet.ParquetFile(arrow.BufferReader(raw)).read()
            else:
                reader = arrow.ipc.open_file if raw.startswith(_ARROW) else arrow.ipc.open_stream
                self.table = reader(raw).read_all()
            self.table.validate(full=True)
        except (arrow.ArrowException, OSError, ValueError) as error:
            raise BadFile(f"it is no sound Arrow or Parquet table ({error})") from None
        self.names: list[str] = self.table.column_names
        self.metadata: dict[bytes, bytes] = dict(self.table.schema.metadata or {})
        self.types: dict[str, Any] = {}  # of columns that are added once a row needs them
        self.changed: dict[int, dict[str, Any]] = {}
        self.removed: set[int] = set()
        self.added: list[dict[str, Any]] = []

    @staticmethod
    def decoded(raw: bytes, encoding: str | None) -> Text:
        return Text(raw)

    @classmethod
    def readable(cls, raw: bytes) -> str:
        rows = cls(Text(raw)).table.to_pylist() if raw else []
        cells = ((f"{k}={v!r:.200}" for k, v in row.items() if v is not None) for row in rows)
        return "".join(", ".join(row) + "\n" for row in cells)

    @staticmethod
    def written(value: Any) -> bytes:
        """Take a table."""
        with pyarrow().ipc.new_file(file := io.BytesIO(), value.schema) as writer:
            writer.write_table(value)
        return file.getvalue()

    def column(self, name: str) -> list[Any]:
        """Return a column's cells; all None if the table lacks it."""
        return self.table[name].to_pylist() if name in self.names else [None] * len(self.table)

    def __getitem__(self, index: int) -> ArrowRow:
        return ArrowRow(self, index)

    def append(self, value: Cells, like: Any = None) -> None:
        self.added.append(dict(value))

    def change(self, old: Any, new: Any) -> None:
        """A table has nothing but rows."""

    def splices(self) -> list[Splice]:
        if not (any(self.changed.values()) or self.removed or self.added):
            return []
        arrow, fields, columns = pyarrow(), list(self.table.schema), []
        cells = [*self.changed.values(), *self.added]
        fields += [
            arrow.field(name, kind)
            for name, kind in self.types.items()
            if name not in self.names and any(each.get(name) for each in cells)
        ]
        try:
            for place, field in enumerate(fields):
                columns.append(column := self._rebuilt(field))
                fields[place] = _fitted(field, column)
        except (arrow.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise BoxviewError(
                f"The column {field.name} cannot hold an edit ({error}). Nothing was saved. "
                "Undo that, or export your version."
            ) from None
        table = arrow.table(columns, arrow.schema(fields, self.metadata))
        if not self.text.utf8.startswith(_PARQUET):
            return [Splice(0, len(self.text.utf8), self.written(table))]
        arrow.parquet.write_table(table, file := io.BytesIO())
        return [Splice(0, len(self.text.utf8), file.getvalue())]

    def _rebuilt(self, field: Any) -> Any:
        """Cells that stay are copied as they are, whatever their type."""
        arrow, name, count = pyarrow(), field.name, len(self.table)
        has_cells = count and name in self.names  # pyarrow before 25 cannot combine no chunks
        old = self.table[name].combine_chunks() if has_cells else arrow.nulls(count, field.type)
        own = {row: cells[name] for row, cells in self.changed.items() if name in cells}
        values = [*own.values(), *(cells.get(name) for cells in self.added)]
        words = None
        if arrow.types.is_dictionary(field.type):
            known = [*old.dictionary.to_pylist(), *(each for each in values if each is not None)]
            words = {word: index for index, word in enumerate(dict.fromkeys(known))}
            narrow = len(words) < 2 ** (field.type.index_type.bit_width - 1)
            old = old.indices.cast(field.type.index_type if narrow else arrow.uint32())
            values = [words.get(each) for each in values]
        both = arrow.concat_arrays([old, arrow.array(values, old.type)])
        moved = dict(zip(own, range(count, count + len(own)), strict=True))
        order = [moved.get(row, row) for row in range(count) if row not in self.removed]
        order += range(count + len(own), len(both))
        # Slices work for all types, which take does not.
        runs = (list(run) for _, run in groupby(enumerate(order), lambda pair: pair[1] - pair[0]))
        column = arrow.concat_arrays([both[:0], *(both.slice(r[0][1], len(r)) for r in runs)])
        if words is None:
            return column
        dictionary = arrow.array(list(words), field.type.value_type)
        return arrow.DictionaryArray.from_arrays(column, dictionary, ordered=field.type.ordered)


def _fitted(field: Any, column: Any) -> Any:
    """Polars notes a column's words or their width beside it, and refuses one that has others."""
    notes = field.metadata or {}
    if column.type != field.type or any(b"ENUM" in key for key in notes):
        field = field.remove_metadata()
    return field.with_type(column.type).with_nullable(field.nullable or column.null_count > 0)


class ArrowRow:
    def __init__(self, file: ArrowFile, index: int) -> None:
        self.file, self.index, self.line = file, index, index + 1

    def get(self, name: str) -> Any:
        return self.file.table[name][self.index].as_py() if name in self.file.names else None

    def change(self, old: Cells, new: Cells) -> None:
        different = {name: value for name, value in new.items() if value != old.get(name)}
        self.file.changed.setdefault(self.index, {}).update(different)

    def remove(self) -> None:
        self.file.removed.add(self.index)

"""Formats whose rows have fixed columns. Each states those, and what is odd about it."""

from __future__ import annotations

import copy
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from boxview.files.survey import Folder
from boxview.files.text import Text
from boxview.formats.carriers.base import NUMBER, BadRecord, Verbatim, number, rounded
from boxview.formats.carriers.csv import CsvFile
from boxview.formats.carriers.rows import Field, Row, RowFile
from boxview.formats.codec import Annotation, Entry, Findings, Reading
from boxview.formats.columns import Columns, Fault
from boxview.formats.discovery import roles
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.paired import find_paired
from boxview.formats.discovery.pairing import LabelKind
from boxview.formats.discovery.place import Place
from boxview.formats.discovery.row_kinds import kind_of_folder, kind_of_text
from boxview.formats.export.job import ExportJob, Output
from boxview.formats.format import Format
from boxview.formats.shared.cells import capped, columns_of, listed, places_in
from boxview.model import limits
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError
from boxview.model.problem import Problem

Table = dict[str, Floats]  # by column; NaN where a row stops short of it

_NO_DIGITS = re.compile(rb"\D*")
# What a spreadsheet leaves in a cell that would let the later ones slip into its column.
_GAP = re.compile(
    r"^\s*(?:[,;]|#[A-Z/0]+[!?A])[,;\s]*\d|^[^#]*(?:[,;] *[,;][,;\s]*\d|;\d+\s\d{3}\b)"
)


class RowFormat(Format[Row]):
    extension, records_are_lines = "txt", True
    carrier: ClassVar[type[RowFile]] = RowFile

    # Each column with what a new row has there. These names have a meaning: class, score, flag
    # (0 for a region to ignore, 1 for an object, or a score), and those in box and holds.
    columns: ClassVar[Mapping[str, Field]]
    box: ClassVar[tuple[str, ...]]
    fewest: ClassVar[int]  # columns in a row
    usual: ClassVar[int]  # those in a first row
    headings: ClassVar[re.Pattern[bytes]] = _NO_DIGITS  # lines above the rows
    label_folder_name: ClassVar[str] = "annotations"

    def sniff(self, sample: str) -> bool | None:
        kind = kind_of_text(sample, os.path.join(self.label_folder_name, "any"))
        return None if kind is None else kind == self.name

    def find(self, place: Place) -> list[Layout]:
        wanted = {self.name, None} if place.options.format == self.name else {self.name}

        def labels_in(folder: Folder) -> bool:
            return kind_of_folder(place, folder) in wanted

        kind = LabelKind("txt", self.sniff, labels_in=labels_in, images_in=self.shows_objects)
        return list(find_paired(place, self.name, kind))

    def shows_objects(self, folder: Folder) -> bool:
        """Tell whether a folder's images are the ones that get labelled."""
        return True

    def label_folder(self, image_folder: str) -> str:
        beside = roles.role_of(os.path.basename(image_folder)) == "images"
        home = os.path.dirname(image_folder) if beside else image_folder
        return os.path.join(home, self.label_folder_name)

    # Reading

    def entries_of(self, lines: list[bytes]) -> tuple[list[str], Ints]:
        """Return the name of each entry in a file, and each line's entry."""
        return [""], np.zeros(len(lines), dtype=np.int32)

    def decode_many(self, texts: Sequence[bytes]) -> Columns:
        names: dict[str, int] = {}
        entries: list[str] = []
        rows, places, faults = [np.empty((0, len(self.columns)))], [np.empty((2, 0), int)], []
        for text in texts:
            file = RowFile(Text(text))
            own, entry = self.entries_of(file.lines)
            place = np.arange(len(entry)) if self.per_image else places_in(entry)
            entry = entry + len(entries)
            bad: list[Fault] = []
            lines, values = [], []
            for line, found in self._parsed(file, names):
                if isinstance(found, str):
                    bad.append((int(entry[line]), line + 1, found))
                else:
                    lines.append(line)
                    values += found
            rows.append(np.array(values, dtype=np.float64).reshape(-1, len(self.columns)))
            places.append(np.stack([entry[lines], place[lines]]))
            entries += own
            faults += capped(bad)
        table = dict(zip(self.columns, np.concatenate(rows).T, strict=True))
        classes, known = self.classes(table).astype(np.int64), list(names)
        labels = [known[index] for index in classes.tolist()] if self.holds.by_name else classes
        entry, place = np.concatenate(places, axis=1)
        return columns_of(
            entry,
            place,
            labels,
            self.edges(np.column_stack([table[name] for name in self.box])),
            score=self.scores(table),
            kind=self.holds.kinds[0],
            attributes=self._attributes(table, known),
            sizes=np.zeros((len(entries), 2), dtype=np.int32),
            images=[] if self.per_image else [(name, "") for name in entries],
            faults=faults,
        )

    def _parsed(
        self, file: RowFile, names: dict[str, int]
    ) -> Iterator[tuple[int, list[float] | str]]:
        """Yield each row's line with its numbers, or with why it is bad. A name gives its index."""
        most, named = len(self.columns), self.holds.by_name
        at, separator = list(self.columns).index("class"), self.carrier.separator.strip() or None
        above, table = True, cache(partial(CsvFile, file.text))
        for line, raw in enumerate(file.lines):
            if above and self.headings.fullmatch(raw.strip()):
                continue
            above, text = False, raw.decode()
            fields, values = text.split(separator), None
            name = fields.pop(at) if named and at < len(fields) else ""
            if self.fewest <= len(fields) + named <= most and '"' not in text and "#" not in text:
                with suppress(ValueError):  # most rows are plain, and need no Row
                    values = list(map(float, fields))
            try:
                if values is None or not sum(map(abs, values)) <= limits.COORDINATE:
                    if _GAP.search(text):
                        raise BadRecord(f"A number is missing or split: {text.strip()[:60]!r}.")
                    if (row := file[line]) is None:
                        continue
                    name, values = self._fields(row, at, table)
                if named:
                    values.insert(at, names.setdefault(name, len(names)))
                values += [math.nan] * (most - len(values))
                self.check(values)
                yield line, values
            except BadRecord as error:
                yield line, str(error)

    def _fields(self, row: Row, at: int, table: Callable[[], CsvFile]) -> tuple[str, list[float]]:
        if not self.fewest <= (count := len(row.fields)) <= len(self.columns):
            raise BadRecord(
                f"A {self.title} row has {self.usual} fields, but this has {count}: "
                f"{row.text.strip()[:60]!r}."
            )
        if not self.holds.by_name:
            pairs = zip(map(table().number, row.fields), row.numbers(), strict=True)
            return "", [own or plain for own, plain in pairs]  # a spreadsheet marks thousands
        if not row.fields[at].strip():
            raise BadRecord("The row has no class.")
        return row.fields[at], [*row.numbers(0, at), *row.numbers(at + 1)]

    def check(self, values: list[float]) -> None:
        """Raise BadRecord if a row's numbers cannot be what their columns say."""

    def classes(self, table: Table) -> Floats:
        return table["class"]

    def edges(self, numbers: Floats) -> Floats:
        return self.notation.to_edges(numbers)

    def scores(self, table: Table) -> Floats:
        if "score" in table:
            return table["score"].copy()
        return np.where(np.isin(table["flag"], (-1, 0, 1)), np.nan, table["flag"])

    def ignored(self, table: Table, names: list[str]) -> Bools:
        """Tell which rows are regions to ignore."""
        result: Bools = table["flag"] == 0
        return result

    def _attributes(self, table: Table, names: list[str]) -> dict[str, list[Any]]:
        found = {
            name: listed(table[name], table[name] >= 0 if name == "track_id" else table[name] > 0)
            for name in self.holds.values
        }
        for name in self.holds.flags:
            found[name] = (
                self.ignored(table, names) if name == "iscrowd" else table[name] >= 1
            ).tolist()
        return found

    def settle(self, found: Findings) -> Reading:
        edges = found.columns.edges
        whole = bool(len(edges)) and not np.any(edges % 1)
        return Reading(self.title, self.notation, whole_pixels=whole)

    def unread(self, record: Row) -> str:
        modelled = ("class", *self.box, *self.holds.flags, *self.holds.values)
        fields = zip(self.columns.items(), record.fields, strict=False)
        return " ".join(
            field
            for (name, default), field in fields
            if name not in (*modelled, "frame", "flag", "score") and number(field) != default
        )

    def audit(self, layout: Layout, saved: Dataset) -> list[Problem]:
        used = np.flatnonzero(np.bincount(saved.boxes.label[saved.boxes.alive])).tolist()
        names = [saved.classes[each].name for each in used] if self.holds.by_name else []
        advice = f"Other readers of {self.title} rows end a class at a space. Rename"
        return [
            Problem("bad-row", "error", f"{advice} “{name}” to “{_one_word(name)}”.", layout.root)
            for name in names
            if len(name.split()) > 1
        ]

    # Writing

    def encode(self, annotation: Annotation, entry: Entry[Row], like: Row | None) -> list[Field]:
        stated, names = self.stated(annotation, like), list(self.columns)
        needed = (name for name in stated if name == "score" or stated[name] != self.columns[name])
        count = max(len(like.fields) if like else self.usual, *(names.index(n) + 1 for n in needed))
        return list({**self.columns, **stated}.values())[:count]

    def stated(self, annotation: Annotation, like: Row | None) -> dict[str, Field]:
        """Return the fields that an annotation decides, by column."""
        label, attributes = annotation.label, annotation.attributes
        fields: dict[str, Field] = dict(zip(self.box, self.numbers(annotation), strict=True))
        fields["class"] = Verbatim(label) if NUMBER.fullmatch(str(label)) else label
        for name in self.holds.values:
            if (value := number(attributes.get(name))) is not None:
                fields[name] = int(value) if value.is_integer() else value
            elif attributes.get(name) and like is not None:
                raise BoxviewError(
                    f"In {self.title} files {name} is a number, not {attributes[name]!r}. "
                    "Nothing was saved. Change that attribute."
                )
        if "flag" in self.columns:
            fields["flag"] = 0 if attributes.get("iscrowd") else annotation.score or 1
        if "score" in self.columns and annotation.score is not None:
            fields["score"] = rounded(annotation.score, 6)
        return fields

    def numbers(self, annotation: Annotation) -> list[float]:
        values: list[float] = rounded(self.notation.from_edges(annotation.form.edges))
        return values

    def export(self, job: ExportJob) -> Output:
        from boxview.formats.export.losses import note_names

        note_names(job, _one_word, by_name=True)
        entries = (replace(each, name=_one_word(each.name)) for each in job.data.classes.entries)
        job.data = copy.copy(job.data)
        job.data.classes = ClassTable(tuple(entries))
        return super().export(job)


def _one_word(name: str) -> str:
    """Other readers split a row at every space."""
    return re.sub(r'[\s;"#]+', "_", name)


class NumberedRows(RowFormat):
    """Rows with commas that know their class by a number, which a benchmark has named."""

    class_names: ClassVar[tuple[str, ...]]
    first_class = 1  # the number in a row of the first name in a list

    def check(self, values: list[float]) -> None:
        value = values[list(self.columns).index("class")]
        if not 0 <= value <= limits.CLASS_NUMBER or not value.is_integer():
            most = limits.CLASS_NUMBER
            raise BadRecord(f"The class {value:g} is not a whole number from 0 to {most:,}.")

    def stated(self, annotation: Annotation, like: Row | None) -> dict[str, Field]:
        return super().stated(annotation, like) | {"class": annotation.number + self.first_class}

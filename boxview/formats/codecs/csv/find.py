"""Finding tables of boxes, and the lists that name their classes."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cache

from boxview.files.paths import is_inside
from boxview.files.text import NotText, Text, read_text
from boxview.formats.carriers.base import BadFile
from boxview.formats.carriers.csv import HEAD_ROWS, CsvFile, text_of
from boxview.formats.codecs.csv.header import (
    BOX,
    CHOSEN,
    Header,
    guessed,
    header_of,
    image_names,
    may_hold_boxes,
    records_of,
)
from boxview.formats.discovery import roles
from boxview.formats.discovery.layout import TableColumns, UnknownColumns
from boxview.formats.discovery.listed import ListKind, ListLayout, find_lists
from boxview.formats.discovery.place import Place
from boxview.formats.names.reading import read_names
from boxview.model import limits
from boxview.model.errors import BoxviewError, some_of

EXTENSIONS = ("csv", "tsv")

_USUAL_NAME = re.compile(r"_?annotations?|labels|.*-annotations-bbox", re.IGNORECASE)
_SURE_NAME = re.compile(r"_annotations|.*-annotations-bbox", re.IGNORECASE)
_CLASS_LIST = re.compile(r"class|labels?[-_ ]?map", re.IGNORECASE)
_HEAD_CHARACTERS = 1 << 16


class Head:
    """What the start of a file tells."""

    def __init__(self, sample: str, chosen: str | None = None) -> None:
        lines = sample[:_HEAD_CHARACTERS].encode().splitlines(keepends=True)
        cut = len(sample) > _HEAD_CHARACTERS
        self.file = CsvFile(Text(b"".join(lines[: min(len(lines) - cut, HEAD_ROWS)])))
        self.header: Header = header_of(self.file)
        self.fault = ""  # of the columns that were chosen
        filled = any(self.header.names) or self.header.start < len(self.file.rows)
        self.fits = self.header.known and filled
        if chosen is not None:
            try:
                self.header, self.fits = header_of(self.file, chosen), True
            except BoxviewError as error:
                self.fault, self.fits = str(error), False

    def may_hold_boxes(self) -> bool:
        return self.fits or may_hold_boxes(self.file, self.header)

    def names(self) -> set[str]:
        return image_names(self.header, records_of(self.file, self.header))

    def scored(self) -> bool:
        """Open Images gives its labels a confidence of 1."""
        if (column := self.header.columns.get("score")) is None:
            return False
        scores = {self.file.number(row[column]) for row in records_of(self.file, self.header)}
        return not scores <= {None, 1}


def find_tables(place: Place, name: str) -> list[ListLayout]:
    """Tables whose columns are in doubt count as no labels, so that any others come first."""
    head = cache(lambda sample: Head(sample, place.options.columns))

    def sure(sample: str) -> bool | None:
        return head(sample).fits or None

    def possible(sample: str) -> bool:
        return head(sample).may_hold_boxes()

    for sniff in (sure, possible):
        kinds = (
            ListKind(
                name,
                extension,
                sniff,
                _USUAL_NAME,
                _SURE_NAME,
                claims_named=True,
                names=lambda sample: head(sample).names(),
                scored=lambda sample: head(sample).scored(),
            )
            for extension in EXTENSIONS
        )
        if found := [layout for kind in kinds for layout in find_lists(place, kind)]:
            break
    for layout in found:
        layout.has_labels = sniff is sure
        layout.find_names(place, os.path.dirname(layout.label_places[0]))
        for path in class_tables(layout) if place.options.names is None else ():
            with suppress(BadFile):
                read_names(path, place.options.encoding)
                layout.names_file = path
                break
    return found


def understood(
    name: str, path: str, sample: str, chosen: str | None
) -> tuple[Header, TableColumns]:
    """Return a file's header, or raise BoxviewError; UnknownColumns if the user can help."""
    head = Head(sample, chosen)
    header, records = head.header, records_of(head.file, head.header)
    columns = header.columns if head.fits else guessed(head.file, header)
    table = TableColumns(
        name,
        header.titles,
        records[0] if records else [""] * len(header.names),
        [header.titles[columns[each]] if each in columns else "" for each in CHOSEN],
        guessed=not head.fits,
    )
    if head.fits:
        return header, table
    if len(header.names) < 5 or not records:
        raise BoxviewError(
            f"{path} is no table of boxes: no row has an image and four coordinates. "
            "Open the file that has them."
        )
    why = head.fault or "its columns are not known by name"
    likely = ",".join(table.chosen).removesuffix(",")
    advice = f', perhaps "{likely}"' if {"image", *BOX} <= columns.keys() else ""
    raise UnknownColumns(
        f"Cannot read {path}: {why}. It has {some_of(header.titles, 20)}. Say which "
        f"hold the image, the class and the box's four numbers{advice} (--columns).",
        table,
    )


def class_tables(layout: ListLayout) -> list[str]:
    """Return the CSVs near the labels that are named as if they listed classes."""
    folder, top = os.path.dirname(layout.label_places[0]), layout.top
    homes = roles.ancestors(folder, top) if is_inside(folder, top) else [folder]
    homes += [os.path.join(home, "metadata") for home in homes]  # FiftyOne's
    found = []
    for home in filter(os.path.isdir, homes):
        with suppress(OSError):
            names = (n for n in os.listdir(home) if n.endswith(".csv") and _CLASS_LIST.search(n))
            found += [os.path.join(home, name) for name in sorted(names)]
    return [path for path in found if path not in layout.label_places]


def descriptions(layout: ListLayout, encoding: str | None) -> dict[str, str]:
    """Return the names of Open Images' class codes, such as /m/01g317."""
    names: dict[str, str] = {}
    for path in class_tables(layout):
        with suppress(OSError, NotText):
            file = CsvFile(read_text(path, limits.YAML_FILE_BYTES, encoding))
            rows = map(file.cells, range(len(file.rows)))
            names |= {r[0]: text_of(r[1]) for r in rows if r[0].startswith("/") and any(r[1:2])}
    return names

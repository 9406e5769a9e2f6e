"""Where a table's records start, and what its columns mean."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from boxview.files.survey import kind_of
from boxview.formats.carriers.csv import HEAD_ROWS, CsvFile
from boxview.model.errors import BoxviewError

BOX = ("box1", "box2", "box3", "box4")
CHOSEN = ("image", "class", *BOX, "score")  # what the columns option names, in its order
RETINANET = {"image": 0, "box1": 1, "box2": 2, "box3": 3, "box4": 4, "class": 5}

_TITLE_ROWS = 30
# Names are compared in lower case, with letters and digits only. Earlier ones are preferred.
_IMAGE = (
    "filename filepath imagepath imgpath imagefile imagefilename imagename imgname file path "
    "image img picture photo imageurl imageid imgid fileid frame name"
)
_CLASS = (
    "classname labelname categoryname objectname label class category labels classes objectclass "
    "species tag name object type classid labelid categoryid classindex cls"
)
_OTHERS = {
    "score": "score confidence conf probability",
    "width": "imagewidth imgwidth imw imgw width w",
    "height": "imageheight imgheight imh imgh height h",
    "split": "split subset",
    "iscrowd": "iscrowd isgroupof",
    "occluded": "occluded isoccluded",
    "truncated": "truncated istruncated",
    "difficult": "difficult",
    "track_id": "trackid",
    "source": "source",
    "depiction": "isdepiction",
    "inside": "isinside",
    "angle": "angle rotation theta",
}
_PREFIXES = ("bbox", "box", "bb", "roi", "")
_CORNERS = (
    *("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom"),
    *("xtl ytl xbr ybr", "minx miny maxx maxy", "startx starty endx endy"),
)
_POINTS = {  # beside a width and a height; x and y alone may mean either
    "centre": (
        *("cx cy", "xc yc", "xcenter ycenter", "xcentre ycentre"),
        *("centerx centery", "centrex centrey"),
    ),
    "origin": ("xmin ymin", "left top", "x1 y1", "x0 y0", "minx miny"),
    None: ("x y",),
}


class Header(Struct, frozen=True):
    start: int  # the first row after it
    names: list[str]  # as written; empty ones in a table without a header
    columns: dict[str, int]  # by meaning
    anchor: str | None  # as in Notation; None if the names do not tell
    class_in_doubt: bool = False  # no column is named as the class, but one may be it

    @property
    def titles(self) -> list[str]:
        """What the columns option may call each column."""
        return [
            name if name and "," not in name and self.names.count(name) == 1 else str(number)
            for number, name in enumerate(self.names, 1)
        ]

    @property
    def known(self) -> bool:
        return {"image", *BOX} <= self.columns.keys() and not self.class_in_doubt

    @property
    def sized(self) -> bool:
        """Whether the box's last two columns are called width and height."""
        return re.search("(?:h|height)$", _plain(self.names[self.columns["box4"]])) is not None

    @property
    def open_images(self) -> bool:
        return {"imageid", "labelname", "xmin"} <= set(map(_plain, self.names))


def header_of(file: CsvFile, chosen: str | None = None) -> Header:
    """Chosen is the columns option. Raises BoxviewError if that does not fit the file."""
    rows = [file.cells(index) for index in range(min(len(file.rows), HEAD_ROWS))]
    header = _found(file, rows)
    if chosen is None:
        return header
    wanted = (each.strip() for each in chosen.split(","))
    own = {key: _column(header, each) for key, each in zip(CHOSEN, wanted, strict=False) if each}
    free = {k: c for k, c in header.columns.items() if k not in CHOSEN and c not in own.values()}
    same = all(own[each] == header.columns.get(each) for each in BOX)
    return Header(header.start, header.names, free | own, header.anchor if same else None)


def _column(header: Header, wanted: str) -> int:
    for spell in (str, _plain):
        if (names := list(map(spell, header.names))).count(spell(wanted)) == 1 and spell(wanted):
            return names.index(spell(wanted))
    if wanted.isdecimal() and 0 < int(wanted) <= len(header.names):
        return int(wanted) - 1
    raise BoxviewError(f"it has no column {wanted!r}")


def _found(file: CsvFile, rows: list[list[str]]) -> Header:
    numeric = (i for i, row in enumerate(rows) if sum(file.number(c) is not None for c in row) > 3)
    first = next(numeric, len(rows))
    above = [
        _named(index + 1, row, rows[first:])
        for index, row in enumerate(rows[: min(first, _TITLE_ROWS)])
        if sum(map(bool, row)) >= 5 and not any(map(_is_image, row))
    ]
    if above:
        return max(reversed(above), key=lambda header: len(header.columns))
    start = next((i for i, row in enumerate(rows[:first]) if _is_image(row[0])), first)
    record = rows[first] if first < len(rows) else [""] * 6
    fits = not any(record[6:]) and all(
        _is_image(row[0]) and row[5:] for row in rows[start : start + 1]
    )
    if first < len(rows):
        fits = fits and len(record) > 5 and None not in map(file.number, record[1:5])
        # With a number at the end, the class may as well come before the box.
        corners = _rising(file, rows[first:], 1) and not _rising(file, rows[first:], 2)
        fits = fits and (file.number(record[5]) is None or corners)
    return Header(
        start, [""] * len(record), dict(RETINANET) if fits else {}, "corners" if fits else None
    )


def _rising(file: CsvFile, rows: list[list[str]], first: int) -> bool:
    """Tell whether four columns could be corners."""
    cells = (row[first : first + 4] for row in rows)
    boxes = ([each for each in map(file.number, four) if each is not None] for four in cells)
    return all(box[0] <= box[2] and box[1] <= box[3] for box in boxes if len(box) == 4)


def _named(start: int, written: list[str], records: list[list[str]]) -> Header:
    names = {name: index for index, name in reversed(list(enumerate(map(_plain, written))))}
    box, anchor = _box(names)
    columns = dict(zip(BOX, box, strict=False))

    def unused(wanted: str) -> list[int]:
        return [names[n] for n in wanted.split() if n in names and names[n] not in columns.values()]

    def cells(column: int) -> list[str]:
        return [row[column] for row in records if row[column:] and row[column]]

    images = sorted(unused(_IMAGE), key=lambda column: not any(map(_is_image, cells(column)[:1])))
    columns |= zip(["image"], images, strict=False)
    classes = unused(_CLASS)
    numbered = [column for column in classes if all(map(str.isdecimal, cells(column)))]
    ordered = [column for column in classes if column not in numbered][:1] + numbered[:1]
    columns |= zip(("class", "class_number"), ordered, strict=False)
    for meaning, wanted in _OTHERS.items():
        columns |= zip([meaning], unused(wanted), strict=False)
    others = [name for c, name in enumerate(written) if name and c not in columns.values()]
    return Header(start, written, columns, anchor, "class" not in columns and bool(others))


def _box(names: dict[str, int]) -> tuple[list[int], str | None]:
    def find(*choices: str) -> int | None:
        spellings = (prefix + choice for prefix in _PREFIXES for choice in choices)
        return next((names[each] for each in spellings if each in names), None)

    if find("x3") is not None:  # four corners, of which two are no box
        return [], None
    extent = [find("w", "width"), find("h", "height")]
    candidates: list[tuple[list[int | None], str | None]] = [
        (list(map(find, words.split())), "corners") for words in _CORNERS
    ]
    for anchor, pairs in _POINTS.items():
        candidates += [([*map(find, words.split()), *extent], anchor) for words in pairs]
    for columns, anchor in candidates:
        if None not in columns:
            return [column or 0 for column in columns], anchor
    return [], None


def may_hold_boxes(file: CsvFile, header: Header) -> bool:
    """Tell whether a table with unknown columns names images, and has four numbers for each."""
    rows = records_of(file, header)
    spare = {header.columns.get("width"), header.columns.get("height")}
    values = (
        {file.number(cell) for cell in cells if cell}
        for column, cells in enumerate(zip(*rows, strict=True))
        if column not in spare or len(header.names) < 7
    )
    measured = sum(None not in each and not each <= {0, 1} for each in values)
    return measured >= 4 and bool(image_names(header, rows))


def guessed(file: CsvFile, header: Header) -> dict[str, int]:
    """Fill in what the names leave open, by what the first row holds, for a user to check."""
    columns, rows = dict(header.columns), records_of(file, header)
    cells = rows[0] if rows else []
    named = (c for c in range(len(cells)) if header.names[c] or not any(header.names))
    free = [column for column in named if column not in columns.values()]
    numbers = [column for column in free if file.number(cells[column]) is not None]
    words = sorted(set(free) - set(numbers), key=lambda c: (not _is_image(cells[c]), c))
    if "box1" not in columns:
        if len(numbers) < 4:  # what was taken for the image's size is the box's
            numbers = sorted([*numbers, *(columns[m] for m in ("width", "height") if m in columns)])
        runs = (
            c for c in numbers if {c + 1, c + 2, c + 3} <= {*numbers} and _rising(file, rows, c)
        )
        first = next(runs, None)
        columns |= zip(BOX, numbers if first is None else range(first, first + 4), strict=False)
    columns |= zip(
        [each for each in ("image", "class") if each not in columns], words, strict=False
    )
    return columns


def records_of(file: CsvFile, header: Header) -> list[list[str]]:
    """Return the first full rows."""
    width, rows = len(header.names), range(header.start, min(len(file.rows), HEAD_ROWS))
    return [row for row in map(file.cells, rows) if len(row) == width and any(row)]


def image_names(header: Header, rows: Iterable[Sequence[str]]) -> set[str]:
    if (column := header.columns.get("image")) is not None:
        return {row[column] for row in rows}
    return {cell for row in rows for cell in row if _is_image(cell)}


def _is_image(cell: str) -> bool:
    return kind_of(cell) == "image"


def _plain(name: str) -> str:
    return re.sub(r"[(\[].*|[\W_]", "", name.casefold())

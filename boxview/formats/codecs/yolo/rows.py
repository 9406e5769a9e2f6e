"""Many files of text rows, reduced to the columns needed to tell what kind each row is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from boxview.files.stamp import read_stamped
from boxview.files.survey import kind_of
from boxview.files.text import NotText, Text, decode
from boxview.formats.carriers.base import BadRecord
from boxview.formats.carriers.rows import Row, RowFile
from boxview.formats.columns import Columns, Fault
from boxview.model import limits
from boxview.model.arrays import Bools, Floats, Ints, unique
from boxview.model.shape_faults import Measures

PLAIN_BYTES = b"0123456789.eE+- \t\r\n"
_BLOCK_BYTES = 1 << 20
_NUMBERS = msgspec.json.Decoder(list[float])
_SNIFFED_LINES = 20


class Rows(Columns):
    """Until the dialect is known, edges and score are the first five numbers as written."""

    count: Ints  # of the numbers after the class
    # For rows with six or more, in their order:
    bounds: Floats  # (m, 4): around the numbers taken as points
    tail: Floats  # (m, 2): the last two numbers
    posed: Bools  # every third number after the box is a visibility flag


def read_row(row: Row) -> tuple[int | str, list[float]]:
    """Return a row's class number or name and its numbers, or raise BadRecord."""
    numbers, label = row.numbers(1), row.fields[0]
    if len(numbers) < 4:
        raise BadRecord(f"A row needs a class and four numbers, but this is {row.text[:60]!r}.")
    if row.is_name(0):
        if not label.strip() or any(char < " " for char in label):
            raise BadRecord("The row has no class.")
        return label, numbers
    value = float(label.replace(",", "."))
    if not 0 <= value <= limits.CLASS_NUMBER or not value.is_integer():
        most = limits.CLASS_NUMBER
        raise BadRecord(f"The class {label[:30]} is not a whole number from 0 to {most:,}.")
    return int(value), numbers


def sniff_rows(sample: str) -> bool | None:
    lines = sample.strip()[: 1 << 16].splitlines()[:_SNIFFED_LINES]
    good = bad = 0
    for row in filter(None, RowFile(Text("\n".join(lines).encode()))):
        try:
            # Lists of images with boxes after each path are some other format.
            fits = kind_of(str(read_row(row)[0])) != "image"
        except BadRecord:
            fits = False
        good, bad = good + fits, bad + (not fits)
    if good and good >= bad:
        return True
    # Damaged rows still begin with numbers, unlike notes and lists.
    return None if not bad or any(re.match(r"\d+\s+[-\d.]", line) for line in lines) else False


def crossing_rows(
    encoding: str | None, files: Sequence[tuple[str, bytes | None, Sequence[float]]]
) -> list[tuple[int, int]]:
    """Take paths, each with its content if known, and a scale. Return files and lines, from 0."""
    places, pieces = [], []
    for file, (path, raw, scale) in enumerate(files):
        with suppress(OSError, NotText):
            raw = read_stamped(path, limits.LABEL_FILE_BYTES)[0] if raw is None else raw
            rows = RowFile(decode(raw, encoding))
            for line, text in enumerate(rows.lines):
                if len(numbers := _row_numbers(rows, line, text)) >= 8:
                    places.append((file, line))
                    pieces.append(numbers[: len(numbers) // 2 * 2].reshape(-1, 2) * scale)
    measures = Measures(len(pieces))
    if pieces:
        counts = np.array(list(map(len, pieces)))
        measures.add_pieces(np.arange(len(pieces)), counts, np.concatenate(pieces))
    return [places[index] for index in np.flatnonzero(measures.bits).tolist()]


def _row_numbers(rows: RowFile, line: int, text: bytes) -> Floats:
    with suppress(ValueError):
        return np.array(_NUMBERS.decode(b"[%b]" % text.strip().replace(b" ", b",")))[1:]
    with suppress(BadRecord):
        return np.array(row.numbers(1) if (row := rows[line]) else ())
    return np.empty(0)


def parse_rows(texts: Sequence[bytes]) -> Rows:
    """Parse UTF-8 files: with numpy where they are plain, row by row where not."""
    if len(texts) < 2 or sum(map(len, texts)) <= _BLOCK_BYTES:
        rows = _parse_plain(texts)
        if rows is not None:
            return rows
        if len(texts) < 16:
            return parse_carefully(texts)
    step = -(-len(texts) // 8)
    return Rows.joined([parse_rows(texts[i : i + step]) for i in range(0, len(texts), step)])


def parse_carefully(texts: Sequence[bytes]) -> Rows:
    places, labels, counts, values = [], [], [], []
    bad: list[Fault] = []
    names: dict[str, int] = {}
    for file, text in enumerate(texts):
        most = len(bad) + limits.BAD_ROWS
        for row in filter(None, RowFile(Text(text))):
            if len(bad) == most:
                why = f"After {limits.BAD_ROWS:,} bad rows, the rest of the file was not read."
                bad.append((file, row.line, why))
                break
            try:
                label, numbers = read_row(row)
            except BadRecord as error:
                bad.append((file, row.line, str(error)))
                continue
            places.append((file, row.line - 1))
            labels.append(
                -1 - names.setdefault(label, len(names)) if isinstance(label, str) else label
            )
            counts.append(len(numbers))
            values += numbers
    where, count = np.array(places, dtype=np.int32).reshape(-1, 2), np.array(counts, dtype=np.int32)
    starts = np.cumsum(count) - count
    rows = _summary(
        len(texts), where[:, 0], where[:, 1], np.array(labels), count, starts, np.array(values)
    )
    rows.names, rows.bad_records = list(names), bad
    return rows


def _parse_plain(texts: Sequence[bytes]) -> Rows | None:
    """Return None unless every row is a class number and four or more plain numbers."""
    text = b"\n".join([b"", *texts, b""])
    if text.translate(None, PLAIN_BYTES) or text.count(b"\r") != text.count(b"\r\n"):
        return None
    chars = np.frombuffer(text, dtype=np.uint8)
    blank = chars <= 32
    tokens = np.flatnonzero(blank[:-1] > blank[1:]) + 1
    if not len(tokens) or (values := _numbers(text, tokens)) is None:
        return None
    line_ends = np.flatnonzero(chars == 10)
    firsts = tokens.searchsorted(line_ends)
    lines = np.flatnonzero(np.diff(firsts))
    starts, count = firsts[lines], np.diff(firsts)[lines] - 1
    if len(values) != len(tokens) or count.min() < 4 or np.abs(values).max() > limits.COORDINATE:
        return None
    label = values[starts]
    if label.min() < 0 or label.max() > limits.CLASS_NUMBER or (label % 1).any():
        return None
    first_lines = line_ends.searchsorted(np.cumsum([0, *(len(each) + 1 for each in texts[:-1])]))
    file = first_lines.searchsorted(lines, side="right") - 1
    return _summary(len(texts), file, lines - first_lines[file], label, count, starts + 1, values)


def _numbers(text: bytes, tokens: Ints) -> Floats | None:
    """Return the numbers that start at these bytes. As JSON they decode five times faster."""
    chars = np.frombuffer(listed := bytearray(text), dtype=np.uint8)
    chars[tokens[1:] - 1], chars[0], chars[-1] = b",[]"
    with suppress(ValueError):  # JSON has no .5, +1 or 01
        values = np.fromiter(_NUMBERS.decode(listed), np.float64, len(tokens))
        return np.copysign(values, -1, out=values, where=chars[tokens] == ord("-"))  # for -0
    with suppress(ValueError):
        return np.array(text.split(), dtype=np.float64)
    return None


def _summary(
    files: int, file: Ints, line: Ints, label: Floats, count: Ints, starts: Ints, values: Floats
) -> Rows:
    fifth = np.where(count > 4, np.append(values, np.nan)[starts + 4], np.nan)
    long = np.flatnonzero(count > 5)
    bounds, tail = np.empty((len(long), 4)), np.empty((len(long), 2))
    posed = np.zeros(len(long), dtype=bool)
    for length in unique(count[long]).tolist():
        alike = count[long] == length
        block = values[starts[long[alike], None] + np.arange(length)]
        points = block[:, : length // 2 * 2].reshape(len(block), -1, 2)
        bounds[alike] = np.hstack([points.min(axis=1), points.max(axis=1)])
        tail[alike] = block[:, -2:]
        if length % 3 == 1:
            posed[alike] = np.isin(block[:, 6::3], (0, 1, 2)).all(axis=1)
    return Rows(
        sizes=np.zeros((files, 2), dtype=np.int32),
        entry=file.astype(np.int32),
        record=line.astype(np.int32),
        label=label.astype(np.int32),
        edges=values[starts[:, None] + np.arange(4)],
        score=fifth,
        kind=np.zeros(len(count), dtype=np.uint8),
        attributes=np.zeros(len(count), dtype=np.int32),
        names=[],
        attribute_sets=[{}],
        count=count.astype(np.int32),
        bounds=bounds,
        tail=tail,
        posed=posed,
    )

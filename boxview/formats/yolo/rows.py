"""Many files of text rows, reduced to the columns needed to tell what kind each row is."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np
from msgspec import Struct, field

from boxview.formats.yolo.tokens import BadRow, parse_row
from boxview.model import limits
from boxview.model.arrays import Floats, Ints, Mask, different

_PLAIN_BYTES = b"0123456789.eE+- \t\r\n"
_BLOCK_BYTES = 1 << 20
_NUMBERS = msgspec.json.Decoder(list[float])


class Rows(Struct):
    files: int
    file: Ints
    line: Ints  # from 0
    label: Ints  # a class number, or -1 - the index into names
    count: Ints  # numbers after the class
    head: Floats  # (n, 5): the first of them; NaN where there are only four
    # For rows with six or more, in their order:
    bounds: Floats  # (m, 4): around the numbers taken as points
    tail: Floats  # (m, 2): the last two numbers
    posed: Mask  # every third number after the box is a visibility flag
    names: list[str] = field(default_factory=list)
    bad: list[tuple[int, int, str]] = field(default_factory=list)  # file, line, why

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        parts = parts or [parse_carefully([])]
        names = list(dict.fromkeys(name for part in parts for name in part.names))
        codes = {name: -1 - index for index, name in enumerate(names)}
        starts = np.cumsum([0, *(part.files for part in parts)]).tolist()
        labels = []
        for part in parts:
            label = part.label.copy()
            recoded = np.array([codes[name] for name in part.names], dtype=np.int32)
            label[part.label < 0] = recoded[-1 - part.label[part.label < 0]]
            labels.append(label)

        def stacked(column: str) -> np.ndarray:
            return np.concatenate([getattr(part, column) for part in parts])

        placed = list(zip(parts, starts, strict=False))
        return cls(
            starts[-1],
            np.concatenate([part.file + start for part, start in placed]),
            stacked("line"),
            np.concatenate(labels),
            stacked("count"),
            stacked("head"),
            stacked("bounds"),
            stacked("tail"),
            stacked("posed"),
            names=names,
            bad=[(start + f, line, why) for part, start in placed for f, line, why in part.bad],
        )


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
    bad: list[tuple[int, int, str]] = []
    names: dict[str, int] = {}
    for file, text in enumerate(texts):
        most = len(bad) + limits.BAD_ROWS
        for line, content in enumerate(text.splitlines()):
            if len(bad) == most:
                why = f"After {limits.BAD_ROWS:,} bad rows, the rest of the file was not read."
                bad.append((file, line, why))
                break
            try:
                row = parse_row(content.decode())
            except BadRow as error:
                bad.append((file, line, str(error)))
                continue
            if row is not None:
                label = row.label
                places.append((file, line))
                labels.append(
                    -1 - names.setdefault(label, len(names)) if isinstance(label, str) else label
                )
                counts.append(len(row.numbers))
                values += row.numbers
    where, count = np.array(places, dtype=np.int32).reshape(-1, 2), np.array(counts, dtype=np.int32)
    starts = np.cumsum(count) - count
    rows = _summary(
        len(texts), where[:, 0], where[:, 1], np.array(labels), count, starts, np.array(values)
    )
    rows.names, rows.bad = list(names), bad
    return rows


def _parse_plain(texts: Sequence[bytes]) -> Rows | None:
    """Return None unless every row is a class number and four or more plain numbers."""
    text = b"\n".join([b"", *texts, b""])
    if text.translate(None, _PLAIN_BYTES) or text.count(b"\r") != text.count(b"\r\n"):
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
    try:
        with warnings.catch_warnings(action="error"):  # older numpy only warns about bad text
            return np.fromstring(text, sep=" ")
    except (ValueError, DeprecationWarning):
        return None


def _summary(
    files: int, file: Ints, line: Ints, label: Floats, count: Ints, starts: Ints, values: Floats
) -> Rows:
    head = np.append(values, np.nan)[starts[:, None] + np.arange(5)]
    head[count == 4, 4] = np.nan
    long = np.flatnonzero(count > 5)
    bounds, tail = np.empty((len(long), 4)), np.empty((len(long), 2))
    posed = np.zeros(len(long), dtype=bool)
    for length in different(count[long]).tolist():
        alike = count[long] == length
        block = values[starts[long[alike], None] + np.arange(length)]
        points = block[:, : length // 2 * 2].reshape(len(block), -1, 2)
        bounds[alike] = np.hstack([points.min(axis=1), points.max(axis=1)])
        tail[alike] = block[:, -2:]
        if length % 3 == 1:
            posed[alike] = np.isin(block[:, 6::3], (0, 1, 2)).all(axis=1)
    file, line, labels, count = (each.astype(np.int32) for each in (file, line, label, count))
    return Rows(files, file, line, labels, count, head, bounds, tail, posed)

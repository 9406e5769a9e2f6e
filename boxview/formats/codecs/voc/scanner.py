"""Reading many VOC files without parsing each.

A dataset's files share a few sequences of tags. Each sequence is parsed properly once; in the
other files with that sequence, the same values lie between the same angle brackets.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, count

import numpy as np
from msgspec import Struct

from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile, BadRecord, number
from boxview.formats.carriers.xml import Element, XmlFile
from boxview.formats.codecs.voc import objects
from boxview.formats.columns import Columns
from boxview.formats.shared.rotation import rotation_in
from boxview.model import limits
from boxview.model.arrays import Floats, Ints
from boxview.model.shapes import Kind

_FILES_AT_ONCE = 125  # few enough for their bytes to stay in the processor's cache
_LARGEST_FILE = 1 << 20  # a larger one shares its tags with no other
_MOST_PLANS = 2000
# Bytes that mean nothing special in XML text, and the brackets.
_HARMLESS = bytes(c for c in range(9, 256) if c not in b"&!]\x0b\x0c\xef" and not 13 < c < 32)
_NOT_BRACKETS = bytes(c for c in range(256) if c not in b"<>")
_START = re.compile(rb"<[^?]|<\?[^>]*>\s*<")
_TEXT = re.compile(rb">[^<]*(?=<)")
_PLAIN_NUMBERS = re.compile(rb"[0-9. \t\r\n\0-]*")


class _Plan(Struct, frozen=True):
    """Which of a file's texts hold its values. Text 0 is always empty."""

    size: Ints
    names: Ints
    corners: Ints
    values: Ints  # object after object, each closed by -1
    tags: list[str]  # of each object's simple values, joined by spaces
    kinds: list[int]


def _indices(values: Sequence[int]) -> Ints:
    return np.array(values, dtype=np.int64)


_NOTHING = _Plan(_indices([0, 0]), _indices([]), _indices([]), _indices([]), [], [])
_plans: dict[bytes, _Plan | None] = {}


def scan(texts: Sequence[bytes]) -> tuple[Columns, set[int]]:
    """Return what UTF-8 files hold, corners as written, and the files that need a parser."""
    gathered = {"size": b"", "names": b"", "corners": b"", "values": b""}
    found: list[_Plan | None] = []
    for start in range(0, len(texts), _FILES_AT_ONCE):
        found += _gather(texts[start : start + _FILES_AT_ONCE], gathered)
    plans = [plan or _NOTHING for plan in found]
    counts = np.array([len(plan.kinds) for plan in plans], dtype=np.int32)
    entry = np.repeat(np.arange(len(plans), dtype=np.int32), counts)
    spellings = gathered["names"].split(b"\0")[:-1]
    names = {spelling: _text(spelling) for spelling in set(spellings)}
    codes = {name: -1 - index for index, name in enumerate(sorted(set(names.values()) - {""}))}
    code_of = {spelling: codes.get(name, 0) for spelling, name in names.items()}
    label = np.fromiter(map(code_of.__getitem__, spellings), np.int32, len(spellings))
    edges = _numbers(gathered["corners"]).reshape(-1, 4)
    odd = {file for file, plan in enumerate(found) if plan is None}
    values = gathered["values"].split(b"\1")[:-1]
    sets: dict[tuple[str, bytes], int] = defaultdict(count().__next__)
    keys = zip(chain.from_iterable([plan.tags for plan in plans]), values, strict=True)
    own_set = np.fromiter(map(sets.__getitem__, keys), np.int32, len(values))
    read = [objects.attributes_from(t.split(), [*map(_text, v.split(b"\0")[:-1])]) for t, v in sets]
    kind = np.array(list(chain.from_iterable([plan.kinds for plan in plans])), dtype=np.uint8)
    turned = np.array([rotation_in(attributes) != 0 for attributes, _ in read], dtype=bool)[own_set]
    unusual = np.isnan(edges).any(axis=1) | (label == 0) | turned | (kind == Kind.ORIENTED)
    if others := set(entry[unusual].tolist()):
        columns, _ = scan([b"" if file in others else text for file, text in enumerate(texts)])
        return columns, odd | others
    sizes = np.nan_to_num(_numbers(gathered["size"])).reshape(-1, 2).round()
    declared = ((sizes > 0) & (sizes < 2**31)).all(axis=1, keepdims=True)
    return Columns(
        sizes=np.where(declared, sizes, 0).astype(np.int32),
        entry=entry,
        record=(np.arange(len(entry)) - (counts.cumsum() - counts)[entry]).astype(np.int32),
        label=label,
        edges=edges,
        score=np.array([score for _, score in read], dtype=np.float64)[own_set],
        kind=kind,
        attributes=own_set,
        names=list(codes),
        attribute_sets=[attributes for attributes, _ in read],
        images=[],
        bad_records=[],
        bad_files=[],
    ), odd


def _gather(texts: Sequence[bytes], gathered: dict[str, bytes]) -> list[_Plan | None]:
    """Add each column's values, each followed by \\0; \\1 stands for a -1 in the plans."""
    files = [text if len(text) <= _LARGEST_FILE else b"&" for text in texts]
    blob = b"\0".join([*files, b""])  # no text has that byte
    data = np.frombuffer(blob, dtype=np.uint8)
    marks = np.flatnonzero((data | 2) == ord(">"))  # < and > differ in that bit
    bounds = np.cumsum([0, *(len(text) + 1 for text in files)])
    firsts = marks.searchsorted(bounds)  # each file's text 0
    starts, ends = np.append(0, marks + 1), np.append(marks, len(blob))
    harmless = len(blob.translate(None, _HARMLESS)) == len(files)
    plans = [
        (_plan(text, tags) if harmless or not text.translate(None, _HARMLESS) else None)
        if text
        else _NOTHING
        for text, tags in zip(files, _tags(data, marks, bounds[1:] - 1), strict=True)
    ]
    for column in gathered:
        parts = [getattr(plan or _NOTHING, column) for plan in plans]
        own = np.concatenate(parts)
        chosen = np.repeat(firsts[:-1], list(map(len, parts))) + np.maximum(own, 0)
        lengths = np.where(own > 0, ends[chosen] - starts[chosen], 0) + 1
        stops = np.cumsum(lengths)
        source = np.repeat(starts[chosen] - stops + lengths, lengths)
        values = data.take(source + np.arange(len(source)), mode="clip")
        values[stops - 1] = own < 0
        gathered[column] += bytes(values)
    return plans


def _tags(data: np.ndarray, marks: Ints, ends: Ints) -> list[bytes]:
    """Return each file without the texts between its tags."""
    lengths, opens = np.diff(marks, append=len(data)), data[marks] == ord("<")
    inside = np.repeat(np.append(False, opens), np.append(len(data) - lengths.sum(), lengths))
    inside[marks] = inside[ends] = True
    return bytes(data[inside]).split(b"\0")[:-1]


def _plan(text: bytes, tags: bytes) -> _Plan | None:
    if not _START.match(text) or not text[-64:].rstrip().endswith(b">"):
        return None
    if tags not in _plans:
        if len(_plans) > _MOST_PLANS:
            _plans.clear()
        _plans[tags] = None
        with suppress(BadFile, BadRecord):
            _plans[tags] = _new_plan(tags)
    return _plans.get(tags)


def _new_plan(tags: bytes) -> _Plan | None:
    """Parse the tags with each text's own number in its place."""
    brackets, declared = tags.translate(None, _NOT_BRACKETS), tags.startswith(b"<?")
    if brackets != b"<>" * (len(brackets) // 2) or tags.count(b"<?") > declared:
        return None
    numbers = count(2, 2)
    marked = _TEXT.sub(lambda _: b">%d" % next(numbers), tags)
    root = XmlFile(Text(marked.replace(b"?>2", b"?>", declared))).root

    def places(elements: Sequence[Element | None]) -> list[int]:
        return [int(each.text or 0) if each else 0 for each in elements]

    records, size = objects.records_of(root), root.child("size")
    names, boxes = list(map(objects.name_of, records)), list(map(objects.box_of, records))
    values = list(map(objects.value_elements, records))
    return _Plan(
        _indices(places([size and size.child(side) for side in ("width", "height")])),
        _indices(places(names)),
        _indices(places([box.child(tag) for box in boxes for tag in objects.CORNERS])),
        _indices([index for _, elements in values for index in (*places(elements), -1)]),
        [" ".join(own) for own, _ in values],
        list(map(int, map(objects.kind_of, records))),
    )


def _text(utf8: bytes) -> str:
    return utf8.decode().replace("\r\n", "\n").replace("\r", "\n").strip()


def _numbers(joined: bytes) -> Floats:
    """Take texts that each end in \\0, and return NaN for what is not a number."""
    if joined and not joined.translate(None, b"0123456789\0") and b"\0\0" not in b"\0" + joined:
        values = np.fromstring(joined.replace(b"\0", b" "), np.uint64, sep=" ").astype(np.float64)
        return np.where(values <= limits.COORDINATE, values, np.nan)
    texts = joined.split(b"\0")[:-1]
    if _PLAIN_NUMBERS.fullmatch(joined):
        with suppress(ValueError):
            values = np.fromiter(map(float, texts), np.float64, len(texts))
            return np.where(np.abs(values) <= limits.COORDINATE, values, np.nan)
    return np.array([number(text.decode()) for text in texts], dtype=np.float64)

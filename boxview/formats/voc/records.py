"""Many VOC files, reduced to columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np
from msgspec import Struct, field

from boxview.formats.voc import tree
from boxview.formats.voc.objects import CORNERS, attributes_from, number, object_nodes
from boxview.formats.voc.skeletons import texts_of
from boxview.model import limits
from boxview.model.arrays import Floats, Ints

_FILES_AT_ONCE = 125  # few enough for their bytes to stay in the processor's cache
_PLAIN_NUMBERS = re.compile(rb"[0-9. \t\r\n\0-]*")


class Records(Struct):
    sizes: Ints  # (files, 2), as declared; 0 where absent
    file: Ints
    record: Ints  # the object's place among its file's
    corners: Floats
    kind: Ints
    label: Ints  # index into names
    names: list[str]
    extra: Ints  # index into extras
    extras: list[tuple[dict[str, Any], float]]  # attributes and score
    bad_objects: list[tuple[int, int, str]] = field(default_factory=list)  # file, line, why
    bad_files: list[tuple[int, int | None, str]] = field(default_factory=list)


def parse_records(texts: Sequence[bytes], *, careful: bool = False) -> Records:
    """Parse UTF-8 files; an empty text stands for no file."""
    sizes, corners = b"", b""
    names: list[bytes] = []
    values: list[bytes] = []
    plans, bad_objects, bad_files = [], [], []
    for start in range(0, len(texts), _FILES_AT_ONCE):
        found = texts_of(texts[start : start + _FILES_AT_ONCE], careful=careful)
        sizes += found.gathered("size")
        names += found.gathered("names").split(b"\0")[:-1]
        corners += found.gathered("corners")
        values += found.gathered("extras").split(b"\1")[:-1]
        plans += found.plans
        bad_objects += [(start + file, line, why) for file, line, why in found.bad_objects]
        bad_files += [(start + file, line, why) for file, line, why in found.bad_files]
    records = list(chain.from_iterable([plan.records for plan in plans]))
    kinds = list(chain.from_iterable([plan.kinds for plan in plans]))
    counts = [len(plan.records) for plan in plans]
    others = zip(chain.from_iterable([plan.tags for plan in plans]), values, strict=True)
    extras: dict[tuple[str, bytes], int] = defaultdict(count().__next__)
    extra = np.fromiter(map(extras.__getitem__, others), np.int32, len(values))

    spellings = {name: _text(name) for name in set(names)}
    known = sorted(set(spellings.values()))
    codes = {name: index for index, name in enumerate(known)}
    code_of = {spelling: codes[name] for spelling, name in spellings.items()}
    label = np.fromiter(map(code_of.__getitem__, names), np.int32, len(names))
    edges = _numbers(corners).reshape(-1, 4)
    files = np.repeat(np.arange(len(texts), dtype=np.int32), counts)
    good = ~np.isnan(edges).any(axis=1) & (label != codes.get("", -1))
    written = [] if good.all() else corners.split(b"\0")
    for index in np.flatnonzero(~good).tolist():
        file, why = int(files[index]), "The object's <name> is empty."
        for corner in np.flatnonzero(np.isnan(edges[index]))[:1].tolist():
            wrong = _text(written[4 * index + corner])[:30]
            why = f"<{CORNERS[corner]}> holds {wrong!r}, which is not a number."
        bad_objects.append((file, object_nodes(tree.parse(texts[file]))[records[index]].line, why))
    declared = np.nan_to_num(_numbers(sizes)).reshape(-1, 2).round()
    return Records(
        np.where((declared > 0) & (declared < 2**31), declared, 0).astype(np.int32),
        files[good],
        np.array(records, dtype=np.int32)[good],
        edges[good],
        np.array(kinds, dtype=np.uint8)[good],
        label[good],
        known,
        extra[good],
        [attributes_from(t.split(), list(map(_text, v.split(b"\0")[:-1]))) for t, v in extras],
        sorted(bad_objects),
        bad_files,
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

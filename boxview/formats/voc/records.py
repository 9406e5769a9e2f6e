"""Many VOC files, reduced to columns.

A dataset's files share a few sequences of tags. Each sequence is parsed properly once; for
the other files with that sequence, splitting at the angle brackets finds the same texts.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np

from boxview.formats.voc import tree
from boxview.formats.voc.objects import (
    CORNERS,
    VocObject,
    attributes_from,
    number,
    object_nodes,
    objects_of,
)
from boxview.formats.voc.tree import BadXml, Node
from boxview.model import limits
from boxview.model.arrays import Floats, Ints

_Picker = Callable[[Sequence[bytes]], tuple[bytes, ...]]
_MOST_SKELETONS = 2000
# Bytes that mean nothing special in XML text, and the brackets.
_HARMLESS = bytes(c for c in range(9, 256) if c not in b"&!]\x0b\x0c\xef" and not 13 < c < 32)
_PLAIN_NUMBERS = re.compile(rb"[0-9. \t\r\n-]*")
_skeletons: dict[bytes, _Plan | None] = {}


@dataclass
class Records:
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


@dataclass(frozen=True)
class _Plan:
    """Picks a file's values out of a list of texts."""

    size: _Picker
    names: _Picker
    corners: _Picker
    extras: list[tuple[tuple[str, ...], _Picker]]
    records: list[int]
    kinds: list[int]


def parse_records(texts: Sequence[bytes], *, careful: bool = False) -> Records:
    """Parse UTF-8 files; an empty text stands for no file."""
    sizes: list[bytes] = []
    names: list[bytes] = []
    corners: list[bytes] = []
    counts, records, kinds, extra = [], [], [], []
    extras: dict[tuple[tuple[str, ...], tuple[bytes, ...]], int] = {}
    bad_objects, bad_files = [], []
    for file, text in enumerate(texts):
        found = None if careful or not text else _by_skeleton(text)
        if found is None and text:
            try:
                found, faults = _by_parsing(text)
                bad_objects += [(file, line, why) for line, why in faults]
            except BadXml as error:
                bad_files.append((file, error.line, str(error)))
        plan, values = found or (_NOTHING, [b""])
        sizes += plan.size(values)
        names += plan.names(values)
        corners += plan.corners(values)
        records += plan.records
        kinds += plan.kinds
        counts.append(len(plan.records))
        extra += [
            extras.setdefault((tags, pick(values)), len(extras)) for tags, pick in plan.extras
        ]

    spellings = {name: _text(name) for name in set(names)}
    known = sorted(set(spellings.values()))
    codes = {name: index for index, name in enumerate(known)}
    code_of = {spelling: codes[name] for spelling, name in spellings.items()}
    label = np.fromiter(map(code_of.__getitem__, names), np.int32, len(names))
    edges = _numbers(corners).reshape(-1, 4)
    files = np.repeat(np.arange(len(texts), dtype=np.int32), counts)
    good = ~np.isnan(edges).any(axis=1) & (label != codes.get("", -1))
    for index in np.flatnonzero(~good).tolist():
        file, why = int(files[index]), "The object's <name> is empty."
        for corner in np.flatnonzero(np.isnan(edges[index]))[:1].tolist():
            wrong = _text(corners[4 * index + corner])[:30]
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
        np.array(extra, dtype=np.int32)[good],
        [attributes_from(tags, list(map(_text, values))) for tags, values in extras],
        sorted(bad_objects),
        bad_files,
    )


def _text(utf8: bytes) -> str:
    return utf8.decode().replace("\r\n", "\n").replace("\r", "\n").strip()


def _numbers(texts: list[bytes]) -> Floats:
    """Return NaN for what is not a number."""
    if _PLAIN_NUMBERS.fullmatch(b"".join(texts)):
        try:
            values = np.fromiter(map(float, texts), np.float64, len(texts))
            return np.where(np.abs(values) <= limits.COORDINATE, values, np.nan)
        except ValueError:
            pass
    return np.array([number(text.decode()) for text in texts], dtype=np.float64)


def _picker(indices: list[int]) -> _Picker:
    if len(indices) > 1:
        return itemgetter(*indices)
    return lambda values: tuple(values[index] for index in indices)


def _plan(
    root: Node, index_of: Callable[[Node | None], int]
) -> tuple[_Plan, list[tuple[int, str]]]:
    def picker(nodes: Sequence[Node | None]) -> _Picker:
        return _picker([index_of(node) for node in nodes])

    found = list(enumerate(objects_of(root)))
    good = [(record, each) for record, each in found if isinstance(each, VocObject)]
    nodes = object_nodes(root)
    size = root.child("size")
    plan = _Plan(
        picker([size and size.child("width"), size and size.child("height")]),
        picker([each.name for _, each in good]),
        picker([corner for _, each in good for corner in each.corners]),
        [(tuple(v.tag for v in o.values), picker([*o.values, *o.custom])) for _, o in good],
        [record for record, _ in good],
        [int(each.kind) for _, each in good],
    )
    return plan, [(nodes[record].line, each) for record, each in found if isinstance(each, str)]


def _by_parsing(text: bytes) -> tuple[tuple[_Plan, Sequence[bytes]], list[tuple[int, str]]]:
    values = [b""]

    def index_of(node: Node | None) -> int:
        if node is not None:
            values.append(node.text.encode())
        return len(values) - 1 if node is not None else 0

    plan, faults = _plan(tree.parse(text), index_of)
    return (plan, values), faults


def _by_skeleton(text: bytes) -> tuple[_Plan, Sequence[bytes]] | None:
    if text.translate(None, _HARMLESS):
        return None
    pieces = text.replace(b">", b"<").split(b"<")
    # With the brackets themselves in the key, text can never be mistaken for a tag.
    key = b"<".join(pieces[1::2]) + text.translate(None, _NOT_BRACKETS)
    if key not in _skeletons:
        if len(_skeletons) > _MOST_SKELETONS:
            _skeletons.clear()
        _skeletons[key] = _skeleton_plan(text)
    plan = _skeletons[key]
    if plan is None or pieces[0] or pieces[-1].strip():
        return None
    return None if text.startswith(b"<?") and pieces[2].strip() else (plan, pieces)


def _skeleton_plan(text: bytes) -> _Plan | None:
    brackets = text.translate(None, _NOT_BRACKETS)
    if brackets != b"<>" * (len(brackets) // 2) or text.count(b"<?") > text.startswith(b"<?"):
        return None
    ends = np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == ord(">"))

    def index_of(node: Node | None) -> int:
        if node is None or node.self_closed:
            return 0
        return 2 * int(ends.searchsorted(node.inner_start))

    try:
        plan, faults = _plan(tree.parse(text), index_of)
    except BadXml:
        return None
    return None if faults else plan


_NOT_BRACKETS = bytes(c for c in range(256) if c not in b"<>")
_NOTHING = _Plan(_picker([0, 0]), _picker([]), _picker([]), [], [], [])

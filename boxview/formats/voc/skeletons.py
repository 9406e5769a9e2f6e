"""Where the values of many VOC files lie.

A dataset's files share a few sequences of tags. Each sequence is parsed properly once; in the
other files with that sequence, the same values lie between the same angle brackets.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct, field

from boxview.formats.voc import tree
from boxview.formats.voc.objects import VocObject, object_nodes, objects_of, stray_boxes
from boxview.formats.voc.tree import BadXml, Node
from boxview.model.arrays import Ints

_MOST_SKELETONS = 2000
# Bytes that mean nothing special in XML text, and the brackets.
_HARMLESS = bytes(c for c in range(9, 256) if c not in b"&!]\x0b\x0c\xef" and not 13 < c < 32)
_NOT_BRACKETS = bytes(c for c in range(256) if c not in b"<>")
_START = re.compile(rb"<[^?]|<\?[^>]*>\s*<")
_skeletons: dict[bytes, Plan | None] = {}


class Plan(Struct, frozen=True):
    """Which of a file's texts hold its values. Text 0 is always empty."""

    size: Ints
    names: Ints
    corners: Ints
    extras: Ints  # object after object, each closed by -1
    tags: list[str]  # of each object's simple children, joined by spaces
    records: list[int]
    kinds: list[int]


class Texts(Struct):
    """The texts between the tags of several files, and each file's plan."""

    plans: list[Plan]
    firsts: Ints  # each file's text 0
    data: np.ndarray
    starts: Ints
    ends: Ints
    bad_objects: list[tuple[int, int, str]] = field(default_factory=list)  # file, line, why
    bad_files: list[tuple[int, int | None, str]] = field(default_factory=list)

    def gathered(self, column: str) -> bytes:
        """Return a column's values, each followed by \\0; \\1 stands for a -1 in the plans."""
        parts = [getattr(plan, column) for plan in self.plans]
        own = np.concatenate([_NOTHING.names, *parts])
        chosen = np.repeat(self.firsts, list(map(len, parts))) + np.maximum(own, 0)
        starts = self.starts[chosen]
        lengths = np.where(own > 0, self.ends[chosen] - starts, 0) + 1
        stops = np.cumsum(lengths)
        source = np.repeat(starts - stops + lengths, lengths)
        values = self.data.take(source + np.arange(len(source)), mode="clip")
        values[stops - 1] = own < 0
        return bytes(values)


def texts_of(files: Sequence[bytes], *, careful: bool = False) -> Texts:
    """Take UTF-8 files; an empty one stands for no file."""
    blob = b"".join([*files, b" "])
    data = np.frombuffer(blob, dtype=np.uint8)
    marks = np.flatnonzero((data | 2) == ord(">"))  # < and > differ in that bit
    firsts = marks.searchsorted(np.cumsum([0, *map(len, files)]))
    starts, ends = np.append(0, marks + 1), np.append(marks, len(blob))
    result = Texts([], firsts[:-1].copy(), data, starts, ends)
    harmless = not blob.translate(None, _HARMLESS)
    parsed: list[bytes] = []
    for file, (text, key) in enumerate(zip(files, _tags(data, marks, firsts), strict=True)):
        plan = None if text else _NOTHING
        if text and not careful and (harmless or not text.translate(None, _HARMLESS)):
            plan = _by_skeleton(text, key)
        if plan is None:
            try:
                plan, values, faults = _by_parsing(text)
                result.firsts[file] = len(starts) + len(parsed)
                parsed += values
                result.bad_objects += [(file, line, why) for line, why in faults]
            except BadXml as error:
                result.bad_files.append((file, error.line, str(error)))
        result.plans.append(plan or _NOTHING)
    if parsed:
        bounds = np.cumsum([len(blob), *map(len, parsed)])
        result.data = np.frombuffer(b"".join([blob, *parsed]), dtype=np.uint8)
        result.starts, result.ends = np.append(starts, bounds[:-1]), np.append(ends, bounds[1:])
    return result


def _tags(data: np.ndarray, marks: Ints, firsts: Ints) -> list[bytes]:
    """Return each file without the texts between its tags."""
    lengths, opens = np.diff(marks, append=len(data)), data[marks] == ord("<")
    inside = np.repeat(np.append(False, opens), np.append(len(data) - lengths.sum(), lengths))
    inside[marks] = True
    tags = data[inside].tobytes()
    bounds = np.append(0, np.cumsum(np.where(opens, lengths, 1)))[firsts].tolist()
    return [tags[start:end] for start, end in pairwise(bounds)]


def _by_skeleton(text: bytes, tags: bytes) -> Plan | None:
    if not _START.match(text) or not text[-64:].rstrip().endswith(b">"):
        return None
    if tags not in _skeletons:
        if len(_skeletons) > _MOST_SKELETONS:
            _skeletons.clear()
        _skeletons[tags] = _skeleton_plan(text)
    return _skeletons.get(tags)


def _skeleton_plan(text: bytes) -> Plan | None:
    brackets = text.translate(None, _NOT_BRACKETS)
    if brackets != b"<>" * (len(brackets) // 2) or text.count(b"<?") > text.startswith(b"<?"):
        return None
    ends = np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == ord(">"))
    after = {end + 1: 2 * count for count, end in enumerate(ends.tolist(), 1)}
    try:
        plan, faults = _plan(
            tree.parse(text), lambda n: 0 if n.self_closed else after[n.inner_start]
        )
    except BadXml:
        return None
    return None if faults else plan


def _by_parsing(text: bytes) -> tuple[Plan, list[bytes], list[tuple[int, str]]]:
    values = [b""]

    def index_of(node: Node) -> int:
        values.append(node.text.encode())
        return len(values) - 1

    plan, faults = _plan(tree.parse(text), index_of)
    return plan, values, faults


def _plan(root: Node, index_of: Callable[[Node], int]) -> tuple[Plan, list[tuple[int, str]]]:
    found = list(enumerate(objects_of(root)))
    good = [each for _, each in found if isinstance(each, VocObject)]
    nodes, size = object_nodes(root), root.child("size")
    sides = [size and size.child(side) for side in ("width", "height")]
    plan = Plan(
        _indices([index_of(side) if side else 0 for side in sides]),
        _indices([index_of(each.name) for each in good]),
        _indices([index_of(corner) for each in good for corner in each.corners]),
        _indices([i for o in good for i in (*map(index_of, (*o.values, *o.custom)), -1)]),
        [" ".join(value.tag for value in each.values) for each in good],
        [record for record, each in found if isinstance(each, VocObject)],
        [int(each.kind) for each in good],
    )
    faults = [(nodes[record].line, each) for record, each in found if isinstance(each, str)]
    stray = "This <bndbox> is not directly in an <object> of the <annotation>."
    return plan, faults + [(box.line, stray) for box in stray_boxes(root)]


def _indices(values: list[int]) -> Ints:
    return np.array(values, dtype=np.int64)


_NOTHING = Plan(_indices([0, 0]), _indices([]), _indices([]), _indices([]), [], [], [])

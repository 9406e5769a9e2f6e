"""JSON, changed in place, with new values written in their neighbours' manner."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.files import splicing
from boxview.files.splicing import Reader, Splice
from boxview.files.text import Text
from boxview.formats.carriers.base import (
    BadFile,
    BadRecord,
    Carrier,
    Verbatim,
    number,
    number_like,
    number_text,
    points_in,
)
from boxview.model.arrays import Floats, Ints
from boxview.model.errors import counted

Span = tuple[int, int]

DECODER = json.JSONDecoder(strict=False)  # also reads the NaN and raw tabs that scripts leave
_FILLER = re.compile(r"[ \t\r\n,:]*")
_FIRST_LINE = re.compile(r"[{[][ \t]*(\r?\n)([ \t]*)")
_KEY_GAP = re.compile(r'"([ \t]*:[ \t]*)')
_ITEM_GAP = re.compile(r'[\d"\]}el](,[ \t]*)["\d[{]')
_FLAT_LIST = re.compile(r"\[[ \t]*[-\d]")
_KEY_AT_MARGIN = re.compile(rb'\n"\w+": ?\[\Z')
_SAMPLED_BYTES = 2000
_UNREAD: Any = object()


def load(text: bytes) -> Any:
    """Decode UTF-8, or raise BadFile or UnicodeDecodeError."""
    string = text.decode()
    try:
        return DECODER.decode(string.rstrip("\x1a"))
    except json.JSONDecodeError as error:
        why = error.msg.lower().removesuffix(" at")
        raise BadFile(f"it is not valid JSON ({why})", error.lineno) from None
    except RecursionError:
        raise BadFile("it nests too deeply") from None
    except ValueError:
        raise BadFile("a number is far too long") from None


class Style(Struct, frozen=True):
    line_end: str = ""  # empty for a value on one line
    indent: str = ""  # of the value's own brackets
    step: str = ""
    key_gap: str = ": "
    item_gap: str = ", "
    flat_lists: bool = False  # lists of numbers stay on one line
    escaped: bool = True  # ASCII is right in every encoding that a file may have

    def deeper(self) -> Style:
        return replace(self, indent=self.indent + self.step)

    @property
    def gap(self) -> str:
        """What goes between two items, comma included."""
        return f",{self.line_end}{self.indent}{self.step}" if self.line_end else self.item_gap

    def write(self, value: Any, like: Any = None) -> str:
        """Follow another value in the order of keys and the manner of numbers."""
        if like is None and type(value) is float:  # most of a polygon
            return number_text(value)
        if isinstance(value, Verbatim):
            return value
        if isinstance(value, Mapping):
            like = like if isinstance(like, Mapping) else {}
            keys = [key for key in {**like, **value} if key in value]
            items = [self.deeper().member(key, value[key], like.get(key)) for key in keys]
            return self._enclosed("{", items, "}", flat=False)
        if isinstance(value, list | tuple):
            like, inner = like[0] if isinstance(like, list) and like else None, self.deeper()
            flat = self.flat_lists and not any(isinstance(item, Mapping) for item in value)
            return self._enclosed("[", [inner.write(item, like) for item in value], "]", flat=flat)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return json.dumps(value, ensure_ascii=self.escaped)
        if isinstance(like, bool) and value in (0, 1):
            return json.dumps(bool(value))
        text = number_like(value, str(like)) if isinstance(value, float) else str(value)
        return f'"{text}"' if isinstance(like, str) else text

    def member(self, key: str, value: Any, like: Any = None) -> str:
        return self.write(key) + self.key_gap + self.write(value, like)

    def _enclosed(self, opening: str, items: list[str], closing: str, *, flat: bool) -> str:
        if not items or flat or not self.line_end:
            return opening + self.item_gap.join(items) + closing
        return opening + self.gap[1:] + self.gap.join(items) + self.line_end + self.indent + closing


class _Changes(Struct):
    """To the items of one list, or the members of one object."""

    node: Node
    removed: set[int] = set()
    added: list[tuple[str | None, Any, Node | None]] = []  # key, value, like


class JsonFile(Carrier):
    root: Node

    def __init__(self, text: Text) -> None:
        utf8 = text.utf8
        self.begin(text, splicing.reader_of(utf8))
        span = len(utf8) - len(utf8.lstrip()), len(utf8.rstrip(b" \t\r\n\x1a"))
        self.root = Node(self, span, load(utf8))

    @staticmethod
    def written(value: Any) -> bytes:
        return json.dumps(value, indent=2).encode() + b"\n"

    def change(self, old: Any, new: Any) -> None:
        self.root.change(old, new)

    def begin(self, text: Text, read: Reader) -> None:
        self.text, self.read = text, read
        self.replaced: list[tuple[Node, Any]] = []
        self.changes: dict[Span, _Changes] = {}

    def line_of(self, offset: int) -> int | None:
        """None in a file too large to hold and count through."""
        return int(self._line_ends.searchsorted(offset)) + 1 if self.text.utf8 else None

    @cached_property
    def _line_ends(self) -> Ints:
        return np.flatnonzero(np.frombuffer(self.text.utf8, np.uint8) == ord("\n"))

    def splices(self) -> list[Splice]:
        found = [Splice(*node.span, node.written(value)) for node, value in self.replaced]
        found += [splice for each in self.changes.values() for splice in _item_splices(each)]
        return splicing.in_order(found)

    def encoded(self, write: Any, style: Style) -> bytes:
        """Escape text, unless the file already writes its script out."""
        text: str = write(style)
        if "\\u" in text and not self.text.utf8.isascii():
            plain = write(replace(style, escaped=False))
            text = plain if self.text.can_hold(plain) else text
        return text.encode()


class Node:
    """A value and its place. Places are worked out only when something is changed."""

    def __init__(
        self, file: JsonFile, place: Span | tuple[Node, int | str], value: Any = _UNREAD
    ) -> None:
        self.file, self._place = file, place
        if value is not _UNREAD:
            self.value = value

    @cached_property
    def value(self) -> Any:
        return load(self.raw)

    @property
    def parent(self) -> Node:
        assert isinstance(self._place[0], Node)
        return self._place[0]

    @property
    def key(self) -> int | str:
        """What its parent knows it by."""
        return self._place[1]

    def get(self, key: str, default: Any = None) -> Any:
        """Return the value of an object's member; the default for anything but an object."""
        return self.value.get(key, default) if isinstance(self.value, dict) else default

    def others(self, *known: str) -> str:
        """Name an object's other members that hold something."""
        empty: tuple[object, ...] = (None, "", [], {})
        return " ".join(k for k, v in self.value.items() if k not in known and v not in empty)

    def numbers(self, *keys: str) -> list[float]:
        """Return members as numbers, or raise BadRecord."""
        values: list[Any] = [number(self.get(key)) for key in keys]
        if None in values:
            raise BadRecord(f'"{keys[values.index(None)]}" is absent or not a number.')
        return values

    def points(self, key: str, fewest: int) -> Floats:
        """Return a member as points of shape (n, 2), or raise BadRecord."""
        if (points := points_in(self.get(key))) is None or len(points) < fewest:
            raise BadRecord(f'"{key}" does not hold {counted(fewest, "point")} or more.')
        return points

    def __getitem__(self, key: int | str) -> Node:
        return Node(self.file, (self, key), self.value[key])

    def __len__(self) -> int:
        return len(self.value) if isinstance(self.value, list | dict) else 0

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Node]:
        """Yield a list's items, or an object's values."""
        return map(
            self.__getitem__, self.value if isinstance(self.value, dict) else range(len(self))
        )

    def items(self, key: str) -> Node:
        """Return a member that is a list. If it is absent or null, appending to it makes it."""
        if not isinstance(self.value, dict) or not isinstance(self.get(key), list | None):
            raise BadFile(f'"{key}" is not a list in an object', self.line)
        return self[key] if self.get(key) is not None else AbsentList(self, key)

    @property
    def line(self) -> int | None:
        return self.file.line_of(self.span[0])

    def change(self, old: Any, new: Any) -> None:
        own = self.value
        if isinstance(new, Mapping) and isinstance(own, dict):
            old = old if isinstance(old, Mapping) else {}
            for key in {**old, **new}:
                if key in old and key in new and not _differ(old[key], new[key]):
                    continue
                if key in own and key in new:
                    self[key].change(old.get(key), new[key])
                elif key in own:
                    self[key].remove()
                elif key in new:
                    self.set(key, new[key])
        elif all(isinstance(each, list) and len(each) == len(own) for each in (own, old, new)):
            for index, (before, after) in enumerate(zip(old, new, strict=True)):
                if _differ(before, after):
                    self[index].change(before, after)
        elif _differ(own, new):
            self.file.replaced.append((self, new))

    def remove(self) -> None:
        self.parent._changes.removed.add(self.parent.index_of(self.key))

    def append(self, value: Any, like: Node | None = None) -> None:
        self._changes.added.append((None, value, like))

    def set(self, key: str, value: Any) -> None:
        """Replace or add a member of an object."""
        if key in self.value:
            self.file.replaced.append((self[key], value))
        else:
            self._changes.added.append((key, value, None))

    @property
    def _changes(self) -> _Changes:
        return self.file.changes.setdefault(self.span, _Changes(self))

    @cached_property
    def span(self) -> Span:
        parent, key = self._place
        if isinstance(parent, int):
            return parent, int(key)
        return parent.item_span(parent.index_of(key))[1:]

    @property
    def raw(self) -> bytes:
        return self.file.read(*self.span)

    def index_of(self, key: int | str) -> int:
        return key if isinstance(key, int) else self._layout[1][key]

    def item_count(self) -> int:
        return len(self._layout[0])

    def item_span(self, index: int) -> tuple[int, int, int]:
        """Return where an item starts with its key, where its value starts, and where it ends."""
        return self._layout[0][index]

    @cached_property
    def _layout(self) -> tuple[list[tuple[int, int, int]], dict[str, int]]:
        origin, raw = self.span[0], self.raw
        text, spans, position = raw.decode("latin-1"), [], 1  # in which characters are bytes
        while (filler := _FILLER.match(text, position)) and filler.end() < len(text) - 1:
            position = DECODER.raw_decode(text, filler.end())[1]
            spans.append((filler.end(), position))
        keys, values = (spans[::2], spans[1::2]) if text[0] == "{" else (spans, spans)
        items = [
            (origin + k[0], origin + a, origin + b) for k, (a, b) in zip(keys, values, strict=True)
        ]
        names = (raw[start:end] for start, end in keys) if text[0] == "{" else ()
        return items, {
            load(name) if b"\\" in name else name[1:-1].decode(): index
            for index, name in enumerate(names)
        }

    @cached_property
    def style(self) -> Style:
        """The manner in which this value is written, or would be if it had any items."""
        (start, end), parent = self.span, self._place[0]
        around = parent.style.deeper() if isinstance(parent, Node) else Style()
        text = self.file.read(start, min(end, start + _SAMPLED_BYTES)).decode("latin-1")
        if text[0] not in "[{" or not text[1:-1].strip():
            return around
        key_gap, item_gap = _KEY_GAP.search(text), _ITEM_GAP.search(text)
        style = Style(
            key_gap=key_gap[1] if key_gap else around.key_gap,
            item_gap=item_gap[1] if item_gap else around.item_gap,
        )
        if (first := _FIRST_LINE.match(text)) is None:
            return style
        tail = self.file.read(max(end - 200, start), end - 1).decode("latin-1")
        indent = tail.rpartition("\n")[2] if not tail.rpartition("\n")[2].strip() else around.indent
        step, flat = first[2].removeprefix(indent), _FLAT_LIST.search(text) is not None
        return replace(style, line_end=first[1], indent=indent, step=step, flat_lists=flat)

    @property
    def starts_line(self) -> bool:
        """Whether this is a list whose key stands first on a later line."""
        before = self.file.read(max(self.span[0] - 100, 0), self.span[0] + 1)
        return _KEY_AT_MARGIN.search(before) is not None

    def written(self, value: Any) -> bytes:
        """Return a value as it would stand in this one's place."""
        raw = self.raw.decode()
        if type(value) in (int, float) and raw[0] in "-0123456789":
            return number_like(value, raw).encode()
        style = self.style if isinstance(value, Mapping | list) else Style()
        return self.file.encoded(lambda each: each.write(value, self.value), style)


class AbsentList(Node):
    def __init__(self, parent: Node, key: str) -> None:
        super().__init__(parent.file, (parent, key), [])
        self._parent, self._key = parent, key
        self._new: list[Any] = []

    def append(self, value: Any, like: Node | None = None) -> None:
        self._new.append(value)
        if len(self._new) == 1:  # the list is written last, with all that it then holds
            self._parent.set(self._key, self._new)


def _differ(a: Any, b: Any) -> bool:
    """Unlike ==, tell true from 1."""
    return bool(a != b) or isinstance(a, bool) != isinstance(b, bool)


def _item_splices(changes: _Changes) -> list[Splice]:
    node, removed = changes.node, changes.removed
    count, file, inner = node.item_count(), node.file, (node.span[0] + 1, node.span[1] - 1)

    def start(index: int) -> int:
        return node.item_span(index)[0]

    def end(index: int) -> int:
        return node.item_span(index)[2]

    style = node.style
    gap = file.read(end(count - 2), start(count - 1)) if count > 1 else style.gap.encode()
    if count < 2 and not style.line_end and node.starts_line:  # as where each record has a line
        gap = b",\n"
    last = node[count - 1] if count and file.read(*(node.span[0], inner[0])) == b"[" else None
    added = [_item(node, key, value, like or last) for key, value, like in changes.added]
    if len(removed) == count:
        if count and added:
            return [Splice(start(0), end(count - 1), gap.join(added))]
        lead = (style.line_end + style.indent).encode() if style.line_end else b""
        return [Splice(*inner, gap[1:] * bool(lead) + gap.join(added) + lead if added else b"")]
    first_kept = next(index for index in range(count) if index not in removed)
    splices = [Splice(start(0), start(first_kept), b"")] if first_kept else []
    splices += [Splice(end(index - 1), end(index), b"") for index in removed if index > first_kept]
    if added:
        splices.append(Splice(end(count - 1), end(count - 1), b"".join(gap + a for a in added)))
    return splices


def _item(parent: Node, key: str | None, value: Any, like: Node | None) -> bytes:
    own = like is not None and like.file is parent.file
    style = like.style if like is not None and own else parent.style.deeper()
    if key is not None:
        return parent.file.encoded(lambda each: each.member(key, value), style)
    return parent.file.encoded(lambda each: each.write(value, like and like.value), style)

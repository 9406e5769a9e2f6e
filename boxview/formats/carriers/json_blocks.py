"""Walking a JSON file of any size in small blocks, noting where its records lie.

A block is a run of whole records. Its end is guessed from the text between two records, and
the guess is proved by decoding: a cut anywhere else leaves a string or bracket open.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from typing import Protocol

import msgspec
from msgspec import Struct, field

from boxview.files.splicing import Reader
from boxview.files.text import Text
from boxview.formats.carriers.json import DECODER, JsonFile, Node, Span
from boxview.model import limits

BLOCK_BYTES = 1 << 18
_FIRST_BYTES = 1 << 12
_CACHED_BLOCKS = 4096
_SPACE = re.compile(r"[ \t\r\n]*")
_GAP = re.compile(rb"[ \t\r\n]*,?[ \t\r\n]*")
_OPENING = re.compile(rb'\{\s*"[^"\\]*"')
_RAW_LIST = msgspec.json.Decoder(list[msgspec.Raw])


class BadJson(ValueError):
    def __init__(self, why: str, offset: int | None = None) -> None:
        super().__init__(why)
        self.offset = offset


class ArrayPlace(Struct):
    blocks: list[Span] = field(default_factory=list)
    firsts: list[int] = field(default_factory=list)  # each block's first record
    count: int = 0
    spans: dict[int, list[Span]] = field(default_factory=dict)  # of some blocks' records


class Outline(Struct):
    members: dict[str, Span] = field(default_factory=dict)  # each top-level value
    key_starts: list[int] = field(default_factory=list)
    arrays: dict[str, ArrayPlace] = field(default_factory=dict)


class Boundary(Struct, frozen=True):
    """What lies around the boundary between two records."""

    text: bytes  # from the closing brace to the next record's first key
    gap: int  # between the braces
    grid: int  # blocks end at the first boundary past each multiple of this, whoever cuts them

    def block_end(self, read: Reader, start: int) -> int | None:
        line = (start // self.grid + 1) * self.grid
        for reach in (_FIRST_BYTES, self.grid):
            if (found := read(line, line + reach).find(self.text)) >= 0:
                return line + found + 1
        return None


class Consumer(Protocol):
    @property
    def lists(self) -> Collection[str]:
        """The top-level keys whose records it takes."""

    def take_block(self, key: str, block: bytes) -> int | None:
        """Take comma-separated records and return how many; None if they do not decode."""

    def take_records(self, key: str, records: list[bytes]) -> None: ...

    def take_prepared(self, key: str, start: int, boundary: Boundary) -> list[tuple[Span, int]]:
        """Take blocks from start on that were decoded elsewhere; return them with their counts."""


class _Cursor:
    """Reads through a window held as Latin-1, in which characters are bytes."""

    def __init__(self, read: Reader, position: int = 0) -> None:
        self._read = read
        self.position = position
        self._origin, self._text, self._at_end = 0, "", False

    def _load(self, size: int) -> None:
        self._origin = self.position
        self._text = self._read(self.position, self.position + size).decode("latin-1")
        self._at_end = len(self._text) < size

    def peek(self) -> str:
        """Skip white space and return the next character; nothing at the end of the file."""
        while True:
            if not 0 <= self.position - self._origin < len(self._text):
                self._load(BLOCK_BYTES)
            match = _SPACE.match(self._text, self.position - self._origin)
            index = match.end() if match else 0
            self.position = self._origin + index
            if index < len(self._text) or self._at_end:
                return self._text[index : index + 1]

    def expect(self, allowed: str) -> str:
        char = self.peek()
        if not char or char not in allowed:
            found = f"found {char!r}" if char else "the file ends"
            raise BadJson(f"expected {' or '.join(allowed)}, but {found}", self.position)
        self.position += 1
        return char

    def value(self) -> tuple[object, Span]:
        self.peek()
        while True:
            index = self.position - self._origin
            try:
                value, end = DECODER.raw_decode(self._text, index)
                if end < len(self._text) - 2 or self._at_end:  # a number may go on
                    span, self.position = (self.position, self._origin + end), self._origin + end
                    return value, span
            except json.JSONDecodeError as error:
                cut_short = error.pos >= len(self._text) - 16 or "Unterminated" in error.msg
                if self._at_end or not cut_short:
                    closed = set(self._text[error.pos :]) & set("]}")
                    ended = cut_short and ("Unterminated" in error.msg or not closed)
                    why = "the file ends" if ended else error.msg.lower().removesuffix(" at")
                    raise BadJson(why, self._origin + error.pos) from None
            except RecursionError:
                raise BadJson("it nests too deeply", self.position) from None
            except ValueError:
                raise BadJson("a number is far too long", self.position) from None
            if len(self._text) - index >= limits.JSON_VALUE_BYTES:
                most = limits.size_text(limits.JSON_VALUE_BYTES)
                raise BadJson(f"one value is larger than the limit of {most}", self.position)
            self._load(
                min(max(4 * (len(self._text) - index), BLOCK_BYTES), limits.JSON_VALUE_BYTES)
            )


def scan(
    read: Reader, consumer: Consumer, reached: Callable[[int], None], bare: str | None = None
) -> Outline:
    """Hand the consumer its lists' records, or raise BadJson.

    Bare names the array that a file stands for if it is nothing but a list.
    """
    cursor, outline = _Cursor(read, 3 if read(0, 3) == b"\xef\xbb\xbf" else 0), Outline()
    if cursor.peek() != "[":
        cursor.expect("{")
        more = cursor.peek() != "}" or not cursor.expect("}")
    elif bare is not None:
        outline.arrays[bare], more = _array(read, cursor, bare, consumer, reached), False
    else:
        raise BadJson("it is a bare list, as of predictions, and not a dataset with images")
    while more:
        key, (start, _) = cursor.value()
        if not isinstance(key, str):
            raise BadJson("expected a key", start)
        cursor.expect(":")
        outline.key_starts += [start] * (key not in outline.members)
        if key in consumer.lists and key in outline.members:
            raise BadJson(f'it has two lists called "{key}"', start)
        if key in consumer.lists and cursor.peek() == "[":
            start = cursor.position
            outline.arrays[key] = _array(read, cursor, key, consumer, reached)
            outline.members[key] = start, cursor.position
        else:
            value, outline.members[key] = cursor.value()
            if key in consumer.lists and value is not None:
                raise BadJson(f'"{key}" is not a list', start)
        more = cursor.expect(",}") == ","
    if cursor.peek() not in ("", "\x1a"):
        raise BadJson("more text follows the end of the data", cursor.position)
    return outline


def _array(
    read: Reader, cursor: _Cursor, key: str, consumer: Consumer, reached: Callable[[int], None]
) -> ArrayPlace:
    cursor.expect("[")
    place = ArrayPlace()
    boundary: Boundary | None = None

    def note(block: Span, count: int) -> None:
        place.blocks.append(block)
        place.firsts.append(place.count)
        place.count += count
        reached(block[1])

    more = cursor.peek() != "]" or not cursor.expect("]")
    while more:
        start = cursor.position
        taken = consumer.take_prepared(key, start, boundary) if boundary else []
        end = boundary.block_end(read, start) if boundary and not taken else None
        if end and (count := consumer.take_block(key, read(start, end))):
            taken = [((start, end), count)]
        if boundary and taken:
            for span, count in taken:
                note(span, count)
            cursor.position = span[1] + boundary.gap
            continue
        spans = []
        stop = end or start + (BLOCK_BYTES if place.count else _FIRST_BYTES)
        while more and cursor.position < stop:
            spans.append(cursor.value()[1])
            more = cursor.expect(",]") == ","
        first, last = spans[0][0], spans[-1][1]
        block = read(first, last)
        if not consumer.take_block(key, block):
            consumer.take_records(key, [block[a - first : b - first] for a, b in spans])
        note((first, last), len(spans))
        if more and cursor.peek():
            opening = _OPENING.match(read(cursor.position, cursor.position + 200))
            gap = read(last, cursor.position)
            boundary = Boundary(b"}" + gap + opening[0], len(gap), BLOCK_BYTES) if opening else None
    return place


def record_spans(block: bytes) -> list[Span]:
    """Return where each record of a block lies."""
    try:
        lengths = [len(raw) for raw in _RAW_LIST.decode(b"[" + block + b"]")]
    except (ValueError, RecursionError):  # NaN and the like, which only json reads
        lengths = None
    spans: list[Span] = []
    text, start = block.decode("latin-1") if lengths is None else "", 0
    while start < len(block):
        end = start + lengths[len(spans)] if lengths else DECODER.raw_decode(text, start)[1]
        spans.append((start, end))
        gap = _GAP.match(block, end)
        start = gap.end() if gap else end
    return spans


class ScannedFile(JsonFile):
    """A file whose outline is known, so that one record can be had without the others."""

    def __init__(self, text: Text, read: Reader, outline: Outline) -> None:
        self.begin(text, read)
        self.root = _Root(self, outline)


class _Root(Node):
    def __init__(self, file: JsonFile, outline: Outline) -> None:
        spans = list(outline.members.values())
        start = file.read(0, outline.key_starts[0]).index(b"{")
        end = max(end for _, end in spans)
        end += file.read(end, end + BLOCK_BYTES).index(b"}") + 1
        super().__init__(file, (start, end), dict.fromkeys(outline.members))
        items = [(key, *span) for key, span in zip(outline.key_starts, spans, strict=True)]
        self._layout = items, {key: index for index, key in enumerate(outline.members)}
        self._lists = {key: BlockList(self, key, place) for key, place in outline.arrays.items()}

    def __getitem__(self, key: int | str) -> Node:
        return Node(self.file, (self, key))

    def items(self, key: str) -> Node:
        if key not in self._lists:
            self._lists[key] = super().items(key)  # type: ignore[assignment]
        return self._lists[key]


class BlockList(Node):
    def __init__(self, root: Node, key: str, array: ArrayPlace) -> None:
        super().__init__(root.file, (root, key))
        self._array = array

    def __getitem__(self, key: int | str) -> Node:
        return Node(self.file, (self, key))

    def __len__(self) -> int:
        return self._array.count

    item_count = __len__

    def item_span(self, index: int) -> tuple[int, int, int]:
        array = self._array
        block = bisect_right(array.firsts, index) - 1
        if (spans := array.spans.get(block)) is None:
            if len(array.spans) > _CACHED_BLOCKS:
                array.spans.clear()
            spans = array.spans[block] = record_spans(self.file.read(*array.blocks[block]))
        origin, (start, end) = array.blocks[block][0], spans[index - array.firsts[block]]
        return origin + start, origin + start, origin + end

    def blocks(self) -> Iterator[tuple[bytes, range]]:
        """Yield runs of comma-separated records, each with their places in the list."""
        array = self._array
        for span, places in zip(array.blocks, pairwise([*array.firsts, array.count]), strict=True):
            yield self.file.read(*span), range(*places)

"""XML with a long list of elements in its root, parsed a part at a time.

A part is a small file of the same kind: the head, a run of the elements, and the closing tag.
That each part parses proves that the cuts lie between elements.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from msgspec.structs import replace

from boxview.files import splicing
from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile, Carrier
from boxview.formats.carriers.xml import Additions, Element, XmlFile

PART_BYTES = 1 << 20
_KEPT_PARTS = 4


class _Part(XmlFile):
    items: list[Element]
    sorted_by_tag = False


class LongXml(Carrier):
    """A subclass names the root's tag and the elements'."""

    root_tag: ClassVar[str]
    item_tag: ClassVar[str]
    written = staticmethod(XmlFile.written)

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.root = self
        self._parsed: WeakValueDictionary[int, _Part] = WeakValueDictionary()
        self._recent: deque[_Part] = deque(maxlen=_KEPT_PARTS)
        self._changes: dict[int, tuple[list[Splice], Additions]] = {}  # outlast their parts' trees
        self._cuts, self.firsts = [0], [0]  # by part: its first byte and its first element
        starts = self._starts() if len(text.utf8) > PART_BYTES else []
        # A part ends at the first element past its size, so cutting it again leaves it whole.
        for index, start in enumerate(starts):
            if not index:
                self._cuts[0] = self._before_spaces(start)
            elif start - self._cuts[-1] > PART_BYTES:
                self._cuts.append(self._before_spaces(start))
                self.firsts.append(index)
        self.head = text.utf8[: self._cuts[0]]
        self.part_count = len(self._cuts)
        self._cuts.append(len(text.utf8))
        self.firsts.append(len(starts) if self.part_count > 1 else len(self._part(0).items))

    def _starts(self) -> list[int]:
        tag = self.item_tag.encode()
        pattern = re.compile(rb"<(?:!--.*?-->|!\[CDATA\[.*?]]>|(%s)\s)" % tag, re.DOTALL)
        return [match.start() for match in pattern.finditer(self.text.utf8) if match.lastindex]

    def _before_spaces(self, position: int) -> int:
        while self.text.utf8[position - 1 : position].isspace():
            position -= 1
        return position

    def part_text(self, part: int) -> bytes:
        closing = b"" if part == self.part_count - 1 else f"</{self.root_tag}>".encode()
        return self.head + self.text.utf8[self._cuts[part] : self._cuts[part + 1]] + closing

    @cached_property
    def skipped_lines(self) -> list[int]:
        """By part: what to add to its line numbers."""
        lines = (self.text.utf8.count(b"\n", *span) for span in pairwise(self._cuts))
        return list(accumulate(lines, initial=0))

    def part(self, part: int) -> Element:
        """Return a part's root. The head is changed in the first, and elements join the last."""
        return self._part(part).root

    def _part(self, part: int) -> _Part:
        if (file := self._parsed.get(part)) is None:
            file = self._parsed[part] = _Part(replace(self.text, utf8=self.part_text(part)))
            file.changes, file.additions = self._changes.setdefault(part, ([], {}))
            file.items = file.root.all(self.item_tag)
            file.skipped_lines += self.skipped_lines[part] if part else 0
            self._recent.append(file)
        return file

    def check_count(self, part: int, count: int) -> None:
        """Or an edit would reach another element than the one that was read."""
        if count != self.firsts[part + 1] - self.firsts[part]:
            raise BadFile(f"an <{self.item_tag}> is bare, misspelt or inside another element")

    def __len__(self) -> int:
        return self.firsts[-1]

    def item(self, index: int) -> Element:
        part = bisect_right(self.firsts, index) - 1
        return self._part(part).items[index - self.firsts[part]]

    def append(self, value: Any) -> None:
        self.part(self.part_count - 1).append({self.item_tag: value})

    def change(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        self.part(0).file.change(old, new)

    def splices(self) -> list[Splice]:
        found = []
        for part, (changes, additions) in self._changes.items():
            own = [*changes, *(element.addition(new) for element, new in additions.items())]
            shift = self._cuts[part] - len(self.head)
            found += [Splice(a + shift, b + shift, data) for a, b, data in own]
        return splicing.in_order(found)

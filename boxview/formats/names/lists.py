"""Files that list class names: one name a line, CVAT's labelmap.txt, and other tools' own."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile
from boxview.formats.carriers.csv import CsvFile, text_of
from boxview.formats.carriers.json import JsonFile
from boxview.model import limits
from boxview.model.errors import BoxviewError

_DARKNET_COUNT = re.compile(rb"""(?:^|[\r\n])[ \t]*classes[ \t]*=[ \t"']*(\d{1,5})\b""")
_NUMBERED = re.compile(r"(\s*(\d+)(?:\s*[:,;]\s*|\s+))(\S.*?)(\s*)")
_LABELMAP = re.compile(r"(\s*)(.*?)(\s*:[^:]*:[^:]*:[^:]*)")
_PLAIN = re.compile(r"(\s*)(.*?)(\s*)")


class Wanted(NamedTuple):
    """One line of a list as it should become."""

    name: str
    was: int | None = None  # its number in the original, whose line it keeps


class NameList(ABC):
    """The names in a file, by class number, and the means to change them there."""

    def __init__(self, path: str, text: Text) -> None:
        self.path = path
        self.text = text
        self.names: dict[int, str] = {}
        self.count: int | None = None  # of the classes, where the file states it
        self.notices: list[str] = []

    @abstractmethod
    def patch(self, wanted: Sequence[Wanted]) -> list[Splice]: ...


class LineList(NameList):
    def __init__(self, path: str, text: Text) -> None:
        super().__init__(path, text)
        self._lines = [line.decode() for line in text.utf8.splitlines()]
        if any(len(line) > limits.NAME_LENGTH for line in self._lines):
            raise BadFile(f"a line is longer than the limit of {limits.NAME_LENGTH:,} characters")
        self._labelmap = os.path.basename(path).casefold() == "labelmap.txt"
        self._slots = [
            index
            for index, line in enumerate(self._lines)
            if line.strip() and not line.startswith("# " if not self._labelmap else "#")
        ]
        lines = [self._lines[index] for index in self._slots]
        numbered = [_NUMBERED.fullmatch(line) for line in lines]
        self._numbered = len(lines) > 1 and all(
            m and m[2] == str(i) for i, m in enumerate(numbered)
        )
        self._parts = [self._split(line) for line in lines]
        self.names = {number: parts[1] for number, parts in enumerate(self._parts)}
        if self._slots and not all(map(str.strip, self._lines[: self._slots[-1]])):
            self.notices.append(
                f"Blank lines in {os.path.basename(path)} were skipped. Darknet and labelImg "
                "count them as classes, so check that the names fit the boxes."
            )
        if len(lines) == 1 and re.search(r"[,;\t]", self.names[0]):
            self.notices.append(
                f"{os.path.basename(path)} has one line, which is one class. If it lists several, "
                "give each name a line of its own."
            )

    def _split(self, line: str) -> tuple[str, str, str]:
        """Return what stands before the name, the name, and what follows it."""
        if self._numbered and (match := _NUMBERED.fullmatch(line)):
            return match[1], match[3], match[4]
        match = (self._labelmap and _LABELMAP.fullmatch(line)) or _PLAIN.fullmatch(line)
        return (match[1], match[2], match[3]) if match else ("", line, "")

    def tail(self, line: int | None) -> str:
        """Return what follows the name on a line, such as its colour."""
        return "" if line is None else self._parts[line][2]

    def patch(self, wanted: Sequence[Wanted]) -> list[Splice]:
        tails: dict[int | None, str] = {line: parts[2] for line, parts in enumerate(self._parts)}
        fields = ":::" if self._labelmap and any(":" in t for t in [*tails.values()] or ":") else ""
        new = []
        for number, entry in enumerate(wanted):
            head = self._parts[min(number, len(self._parts) - 1)][0] if self._parts else ""
            head = re.sub(r"\d+", str(number), head, count=1)
            new.append(head + entry.name + tails.get(entry.was, fields))
        lines: list[str | None] = list(self._lines)
        for place, slot in enumerate(self._slots):
            lines[slot] = new[place] if place < len(new) else None
        end = self._slots[-1] + 1 if self._slots else len(lines)
        lines[end:end] = new[len(self._slots) :]
        usual = self.text.line_end().decode()
        ends = re.findall(r"\r\n?|\n", self.text.string)
        ends += [usual] * (len(self._lines) - len(ends))
        ends[end:end] = [usual] * len(new[len(self._slots) :])
        kept = [(line, ends[index]) for index, line in enumerate(lines) if line is not None]
        body = "".join(line + line_end for line, line_end in kept)
        if kept and self.text.utf8 and not self.text.utf8.endswith((b"\n", b"\r")):
            body = body.removesuffix(kept[-1][1])
        for name in (entry.name for entry in wanted if not self.text.can_hold(entry.name)):
            raise BoxviewError(
                f"{self.path} is in {self.text.encoding}, which cannot hold the class name "
                f"“{name}”. Nothing was saved. Rename the class, or export the dataset."
            )
        return self.text.become(body.encode())


class DarknetCount(NameList):
    """obj.data names no class, but says how many there are."""

    def __init__(self, path: str, text: Text) -> None:
        super().__init__(path, text)
        self._match = _DARKNET_COUNT.search(text.utf8)
        self.count = int(self._match[1]) if self._match else None

    def patch(self, wanted: Sequence[Wanted]) -> list[Splice]:
        spans = [self._match.span(1)] if self._match else []
        return self.text.onto_file([Splice(*span, b"%d" % len(wanted)) for span in spans])


class LabelStudioNotes(NameList):
    """The notes.json beside the classes.txt of Label Studio's exports."""

    def __init__(self, path: str, text: Text) -> None:
        super().__init__(path, text)
        listed = list(JsonFile(text).root.items("categories"))
        if not listed or [each.get("id") for each in listed] != list(range(len(listed))):
            raise BadFile("it is neither a list with one name a line, nor YAML")
        self.names = {number: str(each.get("name")) for number, each in enumerate(listed)}

    def patch(self, wanted: Sequence[Wanted]) -> list[Splice]:
        file = JsonFile(self.text)
        listed = file.root.items("categories")
        for number, (own, entry) in enumerate(zip_longest(listed, wanted)):
            if entry is None:
                own.remove()
            elif own is None:
                listed.append({"id": number, "name": entry.name})
            else:
                own.change({"name": self.names[number]}, {"name": entry.name})
        return self.text.onto_file(file.splices())


class NamesAndIds(NameList):
    """RetinaNet's list: a CSV with a name and an id in each row."""

    def __init__(self, path: str, text: Text) -> None:
        super().__init__(path, text)
        file = CsvFile(text)
        rows = {index: file.cells(index) for index in range(len(file.rows))}
        own = {i: row for i, row in rows.items() if row[1:] and _is_id(row[1]) and row[0]}
        if not own or len(own) < sum(map(any, rows.values())) - 1:  # one may be a header
            raise BadFile("its rows are not a name and an id")
        self._slots = list(own)
        self.names = dict(sorted((int(row[1]), text_of(row[0])) for row in own.values()))

    def patch(self, wanted: Sequence[Wanted]) -> list[Splice]:
        file, slots = CsvFile(self.text), self._slots
        gaps = [n for n, each in enumerate(wanted) if each.name == str(n) and n not in self.names]
        first = 0 if gaps else min(self.names)
        rows = [(each.name, first + n) for n, each in enumerate(wanted) if n not in gaps]
        texts = [file.row_like(row, slots[0]) for row in rows]
        for place, slot in enumerate(slots):
            own = texts[place : None if slot == slots[-1] else place + 1]
            file.changed[slot] = self.text.line_end().decode().join(own) or None
        return self.text.onto_file(file.splices())


def _is_id(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 9 and int(cell) <= limits.CLASS_NUMBER

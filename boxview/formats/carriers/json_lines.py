"""Files with one JSON value on each line."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from boxview.files import splicing
from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.formats.carriers.json import JsonFile, Node, Span, Style


class JsonLines(JsonFile):
    """Its root is the file itself. A line's value is decoded when it is asked for."""

    may_be_empty = True
    root: Any

    def __init__(self, text: Text) -> None:
        self.begin(text, splicing.reader_of(text.utf8))
        self.root = self
        self.removed: set[Span] = set()
        self._added: list[Any] = []

    @staticmethod
    def written(value: Any) -> bytes:
        return "".join(f"{json.dumps(line)}\n" for line in value).encode()

    def __iter__(self) -> Iterator[Line]:
        position = 0
        for line in self.text.utf8.splitlines(keepends=True):
            if content := line.strip(b" \t\r\n\x1a"):
                start = position + line.index(content[0])
                yield Line(self, (start, start + len(content)), (position, position + len(line)))
            position += len(line)

    def append(self, value: Any, like: Any = None) -> None:
        self._added.append(value)

    def splices(self) -> list[Splice]:
        utf8, line_end = self.text.utf8, self.text.line_end()
        found = [*super().splices(), *(Splice(*span, b"") for span in self.removed)]
        if self._added:
            style = next((line.style for line in self), Style())
            lines = (self.encoded(lambda s, v=value: s.write(v), style) for value in self._added)
            ended = not utf8 or utf8.endswith((b"\n", b"\r"))
            ended = ended or any(end == len(utf8) for _, end in self.removed)
            added = line_end.join(lines) + line_end
            found.append(Splice(len(utf8), len(utf8), added if ended else line_end + added))
        return splicing.in_order(found)


class Line(Node):
    def __init__(self, file: JsonLines, span: Span, with_line_end: Span) -> None:
        super().__init__(file, span)
        self._removed, self._whole = file.removed, with_line_end

    def remove(self) -> None:
        self._removed.add(self._whole)

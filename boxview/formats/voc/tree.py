"""XML as a tree that remembers byte positions, so that it can be patched in place."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from itertools import count
from xml.parsers import expat

from msgspec import Struct, field

from boxview.files.text import Text, decode
from boxview.model import limits

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")

# A new element: its tag, and either escaped text or its children.
Element = tuple[str, "str | Sequence[Element]"]


class BadXml(ValueError):
    def __init__(self, why: str, line: int | None = None) -> None:
        super().__init__(why)
        self.line = line


class Node(Struct):
    tag: str  # in lower case, without a prefix
    line: int
    start: int  # of the opening tag
    inner_start: int
    inner_end: int = 0
    end: int = 0
    text: str = ""
    children: list[Node] = field(default_factory=list)

    def child(self, tag: str) -> Node | None:
        return next((child for child in self.children if child.tag == tag), None)

    def all(self, tag: str) -> list[Node]:
        return [child for child in self.children if child.tag == tag]

    @property
    def self_closed(self) -> bool:
        return self.inner_start == self.end


def declared_encoding(raw: bytes) -> str | None:
    """Return the code page that the file says it is in; None for Unicode."""
    if match := _DECLARED.match(raw):
        try:
            name = codecs.lookup(match[1].decode()).name
            return None if name.startswith("utf") or not "a".encode(name) else name
        except (LookupError, ValueError):
            return None
    return None


def decode_xml(raw: bytes, legacy: str | None) -> Text:
    if raw.isascii():
        return decode(raw, legacy)
    declared = declared_encoding(raw)
    return decode(raw, "gb18030" if declared == "gb2312" else declared or legacy)


def parse(utf8: bytes) -> Node:
    """Return the root element, or raise BadXml. Entities are refused, never expanded."""
    offset = len(utf8) - len(utf8.lstrip())
    skipped_lines = utf8.count(b"\n", 0, offset)
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    stack, elements = [Node("", 0, 0, 0)], count()

    def tag_end(start: int) -> int:
        match = _TAG.match(utf8, start)
        return match.end() if match else start

    def opened(tag: str, _attributes: object) -> None:
        start, line = parser.CurrentByteIndex + offset, parser.CurrentLineNumber + skipped_lines
        if len(stack) > limits.NESTING:
            raise BadXml(f"it nests deeper than the limit of {limits.NESTING} levels", line)
        if next(elements) == limits.XML_ELEMENTS:
            raise BadXml(f"it has more than the limit of {limits.XML_ELEMENTS:,} elements", line)
        node = Node(tag.rpartition(":")[2].lower(), line, start, tag_end(start))
        stack[-1].children.append(node)
        stack.append(node)

    def closed(_tag: str) -> None:
        node = stack.pop()
        if utf8.endswith(b"/>", 0, node.inner_start):
            node.inner_end = node.end = node.inner_start
        else:
            node.inner_end = parser.CurrentByteIndex + offset
            node.end = tag_end(node.inner_end)

    def characters(text: str) -> None:
        if not stack[-1].children:
            stack[-1].text += text

    def entity(*_details: object) -> None:
        raise BadXml(
            "it has XML entities of its own, which boxview refuses", parser.CurrentLineNumber
        )

    parser.StartElementHandler, parser.EndElementHandler = opened, closed
    parser.CharacterDataHandler, parser.EntityDeclHandler = characters, entity
    parser.SkippedEntityHandler = entity
    try:
        parser.Parse(utf8[offset:], True)
    except expat.ExpatError as error:
        why = f"it is not valid XML ({expat.ErrorString(error.code)})"
        raise BadXml(why, error.lineno + skipped_lines) from error
    return stack[0].children[0]


def render(element: Element, lead: str, step: str) -> str:
    """Lead is the white space before the element; each level adds a step to it."""
    tag, content = element
    if not isinstance(content, str):
        content = "".join(render(child, lead + step, step) for child in content) + lead
    return f"{lead}<{tag}>{content}</{tag}>"

"""XML, read and written by lxml and changed in place by byte positions.

An element's value is its text, a number, or a dict of its children: "@name" is an attribute,
"#text" the text beside attributes, a list several children of one tag, and None an absent one.
In a new element, "#children" is a list of such dicts, for children of several tags in order.
"""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple, cast

from lxml import etree

from boxview.files import splicing
from boxview.files.splicing import Splice
from boxview.files.text import Text, declared_encoding
from boxview.formats.carriers.base import BadFile, BadRecord, Carrier, Verbatim, number, number_like
from boxview.model import limits

_MARKUP = re.compile(
    rb"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<(?:[^<>"']++|"[^"]*+"|'[^']*+')*+>""", re.DOTALL
)
_OWN_ENTITY = re.compile(rb"<!ENTITY|&(?!(?:amp|lt|gt|quot|apos);|#)")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_BETWEEN_TAGS = re.compile(r"(?<=>)\n(?=[ \t]*<)")
_SPACES_IN_ATTRIBUTES = {code: f"&#{code};" for code in b"\t\n\r"}
_SPACE = b" \t\r\n"


Additions = dict["Element", list[tuple[str, Any, "Element | None"]]]  # tag, value and like


class Place(NamedTuple):
    start: int
    inner_start: int
    inner_end: int  # equal to end in <a/>
    end: int


def check_size(utf8: bytes) -> None:
    """Refuse by a count of bytes what would take gigabytes to parse."""
    most = limits.XML_ELEMENTS
    if len(utf8) > 4 * most and utf8.count(b"<") - utf8.count(b"</") > most:
        raise BadFile(f"it has more than the limit of {most:,} elements")


class XmlFile(Carrier):
    """Entities are refused, never expanded."""

    root: Element
    sorted_by_tag = True  # so a new element follows the last of its kind

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        check_size(text.utf8)
        body = text.utf8.lstrip()  # a declaration must come first, but often does not
        self.skipped_lines = text.utf8.count(b"\n", 0, len(text.utf8) - len(body))
        if b"<!DOCTYPE" in body and _OWN_ENTITY.search(body):
            raise BadFile("it has XML entities of its own, which boxview refuses")
        parser = etree.XMLParser(
            encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True
        )
        try:
            root = etree.fromstring(body, parser)
        except etree.XMLSyntaxError as error:
            why = re.sub(r"(, use XML_PARSE.*|, line \d+, column \d+)$", "", error.msg, flags=re.S)
            line = (error.lineno or 1) + self.skipped_lines
            raise BadFile(f"it is not valid XML ({why.strip()[:100]})", line) from None
        self.root = Element(self, root)
        self.changes: list[Splice] = []
        self.additions: Additions = {}
        self.deferred: list[Callable[[], list[Splice]]] = []  # changes that depend on each other

    @staticmethod
    def written(value: Mapping[str, Any]) -> bytes:
        """Return ASCII, which every reader's locale takes."""
        return f"{render(*next(iter(value.items())))}\n".encode("ascii", "xmlcharrefreplace")

    def change(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        self.root.change(*old.values(), *new.values())

    @cached_property
    def places(self) -> dict[etree._Element, Place]:
        """lxml tells no byte positions, but has proved that the tags nest."""
        found: list[Place] = []
        unclosed: list[int] = []
        for match in _MARKUP.finditer(self.text.utf8):
            (start, end), second = match.span(), match[0][1:2]
            if second == b"/":
                index = unclosed.pop()
                found[index] = found[index]._replace(inner_end=start, end=end)
            elif second not in b"!?":
                unclosed += [len(found)] * (not match[0].endswith(b"/>"))
                found.append(Place(start, end, end, end))
        return dict(zip(self.root.node.iter(), found, strict=True))

    def splices(self) -> list[Splice]:
        added = (element.addition(new) for element, new in self.additions.items())
        late = (splice for each in self.deferred for splice in each())
        return splicing.in_order([*self.changes, *late, *added])

    def encoded(self, markup: str) -> bytes:
        """An ASCII file may declare a code page, and must not gain UTF-8 then."""
        text = self.text
        foreign = text.encoding == "utf-8" and declared_encoding(text.utf8) is not None
        plain = not foreign and text.can_hold(markup)
        return markup.encode("utf-8" if plain else "ascii", "xmlcharrefreplace")

    @cached_property
    def step(self) -> str | None:
        """The indentation that each level adds; None in a file on one line."""
        lead = self.root.children[0].lead if self.root.children else "\n\t"
        return lead.lstrip("\r\n") if "\n" in lead or "\r" in lead else None


class Element:
    def __init__(self, file: XmlFile, node: etree._Element) -> None:
        self.file, self.node = file, node
        # Tools disagree on letter case and prefixes, so neither counts.
        self.tag = node.tag.rpartition("}")[2].lower()

    @property
    def line(self) -> int:
        return (cast(int, self.node.sourceline) or 1) + self.file.skipped_lines

    @property
    def text(self) -> str:
        return (self.node.text or "").strip()

    @cached_property
    def children(self) -> list[Element]:
        return [Element(self.file, node) for node in self.node]

    def all(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]

    def child(self, tag: str) -> Element | None:
        return next((child for child in self.children if child.tag == tag), None)

    @property
    def markup(self) -> str:
        return self.file.text.utf8[self.place.start : self.place.end].decode()

    def get(self, key: str) -> str | None:
        """Return the text of a child, or of an attribute such as "@label"."""
        if key[0] == "@":
            return self.node.get(key[1:])
        return None if (child := self.child(key)) is None else child.text

    def numbers(self, *keys: str) -> list[float]:
        """Return children or attributes as numbers, or raise BadRecord."""
        values = []
        for key in keys:
            name = key[1:] if key[0] == "@" else f"<{key}>"
            if (text := self.get(key)) is None:
                raise BadRecord(f"The <{self.tag}> has no {name}.")
            if (value := number(text)) is None:
                raise BadRecord(f"{name} holds {text[:30]!r}, which is not a number.")
            values.append(value)
        return values

    def change(self, old: Any, new: Any) -> None:
        if not isinstance(new, Mapping):
            self._set_text(_text(new, self.text))
            return
        old = old if isinstance(old, Mapping) else {}
        for key in {**old, **new}:
            before, after = old.get(key), new.get(key)
            if before == after:
                continue
            if key == "#text":
                self.change(before, after or "")
            elif key[0] == "@":
                self._set_attribute(key[1:], after)
            else:
                for child, was, now in zip_longest(
                    self.all(key), _several(before), _several(after)
                ):
                    if child is None and now is not None:
                        self.append({key: now})
                    elif child is not None and was != now:
                        child.remove() if now is None else child.change(was, now)

    def remove(self) -> None:
        self.file.changes.append(Splice(self.place.start - len(self.lead), self.place.end, b""))

    def replace(self, value: Mapping[str, Any]) -> None:
        """Put another element in its place, such as {"polygon": {...}}."""
        markup = render(*next(iter(value.items())), self._indent, self.file.step)
        self.file.changes.append(
            Splice(self.place.start, self.place.end, self.file.encoded(markup))
        )

    def append(self, value: Mapping[str, Any], like: Element | None = None) -> None:
        """Add children, such as {"object": {...}}."""
        new = [(tag, each, like) for tag, several in value.items() for each in _several(several)]
        self.file.additions.setdefault(self, []).extend(new)

    @property
    def lead(self) -> str:
        """The white space before the element."""
        utf8, start = self.file.text.utf8, self.place.start
        while start and utf8[start - 1] in _SPACE:
            start -= 1
        return utf8[start : self.place.start].decode()

    def addition(self, new: list[tuple[str, Any, Element | None]]) -> Splice:
        """Return the splice that puts new children in."""
        step = self.file.step
        alike = self.all(new[0][0]) if self.file.sorted_by_tag else []
        last = next(reversed(alike or self.children), None)
        outer = self._indent or ("" if step is None else "\n")
        lead = outer + (step or "") if last is None else last._indent
        markup = "".join(lead + render(tag, value, lead, step, like) for tag, value, like in new)
        if last is not None:
            return Splice(last.place.end, last.place.end, self.file.encoded(markup))
        return self.filled(self.file.encoded(markup + outer))

    @property
    def place(self) -> Place:
        return self.file.places[self.node]

    @property
    def _indent(self) -> str:
        """Like lead, without blank lines."""
        lead = self.lead
        return lead[max(lead.rfind("\r\n" if "\r\n" in lead else "\n"), 0) :]

    def _set_text(self, text: str) -> None:
        self.file.changes.append(self.filled(self.file.encoded(html.escape(text, quote=False))))

    def filled(self, content: bytes) -> Splice:
        """Return the splice that replaces what stands between the tags, sparing spaces."""
        utf8, (start, inner_start, inner_end, end) = self.file.text.utf8, self.place
        if inner_start == end:
            tag = utf8[start + 1 : end - 2].split()[0]
            return Splice(end - 2, end, b">%s</%s>" % (content, tag))
        inner = utf8[inner_start:inner_end]
        if not inner.strip(_SPACE):
            return Splice(inner_start, inner_end, content)
        first = inner_end - len(inner.lstrip(_SPACE))
        return Splice(first, first + len(inner.strip(_SPACE)), content)

    def _set_attribute(self, name: str, value: object) -> None:
        utf8, place = self.file.text.utf8, self.place
        found = list(_ATTRIBUTE.finditer(utf8, place.start, place.inner_start))
        own = next((match for match in found if match[1].decode() == name), None)
        text = html.escape(_text(value, self.node.get(name, ""))).translate(_SPACES_IN_ATTRIBUTES)
        written = self.file.encoded(text)
        if own is not None and value is None:
            self.file.changes.append(Splice(*own.span(), b""))
        elif own is not None:
            self.file.changes.append(Splice(own.start(2) + 1, own.end(2) - 1, written))
        elif value is not None:
            at = place.inner_start - 1 - (place.inner_start == place.end)
            at = found[-1].end() if found else at
            self.file.changes.append(Splice(at, at, b' %s="%s"' % (name.encode(), written)))


def render(
    tag: str, value: Any, lead: str = "\n", step: str | None = "\t", like: Element | None = None
) -> str:
    """Return an element's markup. Lead is the white space before it, and each level adds a step."""
    if isinstance(value, Verbatim):
        return value
    node = etree.Element(tag)
    _build(node, value, like if like is not None and like.tag == tag else None)
    if step is not None:
        etree.indent(node, step)
    markup = etree.tostring(node, encoding="unicode")
    return markup if lead == "\n" else _BETWEEN_TAGS.sub(lambda _: lead, markup)


def _build(node: etree._Element, value: Any, like: Element | None) -> None:
    """Children come in the order of another element's, and numbers in its manner."""
    if not isinstance(value, Mapping):
        node.text = _text(value, like.text if like else "")
        return
    order = dict.fromkeys([*(child.tag for child in like.children), *value]) if like else value
    for key in order:
        if not like and type(value[key]) is int and key[0] not in "#@":  # most of a polygon
            etree.SubElement(node, key).text = str(value[key])
            continue
        for each in _several(value.get(key)):
            if each is None:
                continue
            if key == "#text":
                node.text = _text(each, "")
            elif key == "#children":
                _build(node, each, None)
            elif key[0] == "@":
                node.set(key[1:], _text(each, (like and like.get(key)) or ""))
            else:
                _build(etree.SubElement(node, key), each, like and like.child(key))


def _several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: object, sample: str) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number_like(value, sample)
    return xml_safe(value) if isinstance(value, str) else str(value)


def xml_safe(text: str) -> str:
    """Replace the characters that no XML can hold."""
    return _NOT_XML.sub("\ufffd", text)

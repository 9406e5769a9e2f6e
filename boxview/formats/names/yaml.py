"""A dataset's YAML as plain text values, and patching the names in it.

Values are never converted, so a class called no or 010 keeps its name; nothing is ever run.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile
from boxview.formats.names.lists import NameList, Wanted
from boxview.model import limits
from boxview.model.errors import BoxviewError
from boxview.model.names import unpadded
from boxview.model.splits import split_role

_Edit = tuple[int, int, str]  # on characters
_Item = tuple[int, Node, Node]  # class number, the item's first node, its name's node
_PER_CLASS = re.compile(r"class|cls|categor|colou?r|palette|weight|^(?!kpt|keypoint).*names", re.I)
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_TAB_BEFORE_VALUE = re.compile(r"(?m)^\t+|(?<=[:,-])\t+|(?<!\t)\t++(?=\r?$|#)")


class YamlNames(NameList):
    def __init__(self, path: str, text: Text) -> None:
        super().__init__(path, text)
        self._source = text.string
        self.members = _members(self._source)
        self._items = self._name_items()
        self.names = {number: unpadded(node.value) for number, _, node in self._items}
        count = self.scalar("nc") or ""
        self.count = _class_number(count) if count.isascii() and count.isdigit() else None

    def scalar(self, key: str) -> str | None:
        node = self.members.get(key)
        return node.value if isinstance(node, ScalarNode) and not _is_null(node) else None

    def scalars(self, key: str) -> list[str]:
        """Return a key's value, or each of its values."""
        return _scalars(self.members.get(key))

    def lists(self, key: str) -> dict[str, list[str]]:
        """Return a key's lists by their own keys; a single list has the key ""."""
        node = self.members.get(key)
        if isinstance(node, MappingNode):
            return {str(own.value): _scalars(value) for own, value in node.value}
        return {"": _scalars(node)}

    def entry_text(self, key: str) -> str | None:
        """Return a key with its value as written, if that can stand alone in another file."""
        start, end = _span(self.members[key])
        line = self._source.rfind(f"\n{key}:", 0, start) + 1
        text = self._source[line:end].rstrip().replace("\r", "")
        try:
            return text if list(_members(text)) == [key] else None
        except BadFile:  # it leans on an anchor elsewhere
            return None

    def with_value(self, key: str, value: str, after: Node | None = None) -> str:
        """Return the text with a key set to some YAML. A new key goes last, or after a value."""
        source, line_end = self._source, self.text.line_end().decode()
        value = f" {value}".rstrip()
        if (node := self.members.get(key)) is not None:
            start = source.rfind(":", 0, _span(node)[0]) + 1
            return source[:start] + value + source[max(_end(node), start) :]
        if after is not None and (rest := _REST_OF_LINE.match(source, _end(after))):
            return f"{source[: rest.end()]}{line_end}{key}:{value}{source[rest.end() :]}"
        lead = "" if not source or source.endswith(("\n", "\r")) else line_end
        return f"{source}{lead}{key}:{value}{line_end}"

    def with_path(self, key: str, path: str) -> str:
        """Return the text with a split's path. A new key follows those of the other splits."""
        value = path if re.fullmatch(r"[\w./-]+", path) else self._quoted(path)
        others = [own for name, own in self.members.items() if split_role(name)]
        source = self.with_value(key, value, others[-1] if others else None)
        with suppress(BadFile):
            after = YamlNames(self.path, Text(source.encode()))
            if after.scalar(key) == path and after.names == self.names:
                return source
        raise BoxviewError(
            f"Cannot set “{key}” in {self.path} without harming the rest of it. Nothing was saved. "
            f"Add the line “{key}: {value}” there, and save again."
        )

    def _name_items(self) -> list[_Item]:
        node = self.members.get("names")
        if isinstance(node, SequenceNode):
            items = [(number, item, item) for number, item in enumerate(node.value)]
        elif isinstance(node, MappingNode):
            items = [(_class_number(key.value), key, value) for key, value in node.value]
        elif node is None or _is_null(node):
            return []
        else:
            raise BadFile(f"names, on line {node.start_mark.line + 1}, is not a list")
        for _, _, value in items:
            if not isinstance(value, ScalarNode):
                raise BadFile(f"the name on line {value.start_mark.line + 1} is not plain text")
        return items

    def patch(self, wanted: Sequence[Wanted]) -> list[Splice]:
        names = [entry.name for entry in wanted]
        count = self.members.get("nc")
        recount = [] if count is None else [(*_span(count), str(len(names)))]
        for strategy in (self._item_edits, self._whole_edit):
            source = self._source
            for start, end, text in sorted(
                [*strategy(names), *recount, *self._followers(wanted)], reverse=True
            ):
                source = source[:start] + text + source[end:]
            try:
                if YamlNames(self.path, Text(source.encode())).names == dict(enumerate(names)):
                    return self.text.become(source.encode())
            except BadFile:
                continue
        raise BoxviewError(
            f"Cannot change the names in {self.path} without harming the rest of it. Nothing was "
            "saved. Write its names as a plain list, or export the dataset."
        )

    def _followers(self, wanted: Sequence[Wanted]) -> list[_Edit]:
        """Let what else goes by class number, such as kpt_names, follow its class."""
        moves = {entry.was: number for number, entry in enumerate(wanted) if entry.was is not None}
        if all(moves.get(number) == number for number in self.names):
            return []
        edits: list[_Edit] = []
        for key, node in self.members.items():
            items = self._by_class(key, node)
            slots = [(_span(first)[0], _end(last)) for _, first, last in items]
            texts = {
                moves[number]: re.sub(
                    r"\d+", str(moves[number]), self._source[slice(*slot)], count=1
                )
                if first is not last
                else self._source[slice(*slot)]
                for (number, first, last), slot in zip(items, slots, strict=True)
                if number in moves
            }
            edits += [
                (*slot, texts[number]) for slot, number in zip(slots, sorted(texts), strict=False)
            ]
            if len(texts) < len(slots):
                edits.append((slots[len(texts) - 1][1] if texts else slots[0][0], slots[-1][1], ""))
        return edits

    def _by_class(self, key: str, node: Node) -> list[_Item]:
        """Return the items of a mapping from class numbers, or of a list with one for each."""
        if node is self.members.get("names"):
            return []
        if isinstance(node, MappingNode):
            numbers = {str(number): number for number in self.names}
            if all(isinstance(own.value, str) and own.value in numbers for own, _ in node.value):
                return [(numbers[own.value], own, value) for own, value in node.value]
        elif isinstance(node, SequenceNode) and len(node.value) == len(self.names):
            return [(n, item, item) for n, item in enumerate(node.value) if _PER_CLASS.search(key)]
        return []

    def _quoted(self, name: str, like: Node | None = None) -> str:
        quoted = yaml_quoted(name, ascii_only=not self.text.can_hold(name))
        single = isinstance(like, ScalarNode) and like.style == "'"
        plain = quoted == json.dumps(name, ensure_ascii=False) and name.isprintable()
        return "'" + name.replace("'", "''") + "'" if single and plain else quoted

    def _item_edits(self, names: list[str]) -> list[_Edit]:
        kept = [item for item in self._items if item[0] < len(names)]
        if not kept:
            return self._whole_edit(names)
        node, source = self.members["names"], self._source
        flow, keyed = bool(getattr(node, "flow_style", False)), isinstance(node, MappingNode)
        edits = [
            (*_span(value), self._quoted(names[number], value))
            for number, _, value in kept
            if unpadded(value.value) != names[number]
        ]

        def end_of(item: _Item) -> int:
            end = _span(item[2])[1]
            match = None if flow else _REST_OF_LINE.match(source, end)
            return match.end() if match else end

        for before, item in zip(self._items, self._items[1:], strict=False):
            if item[0] >= len(names):
                edits.append((end_of(before), end_of(item), ""))
        _, first, last = self._items[-1]
        start = _span(first)[0]
        lead = ", " if flow else self.text.line_end().decode()
        lead += "" if flow else source[start - first.start_mark.column : start]
        added = "".join(
            f"{lead}{f'{number}: ' if keyed else ''}{self._quoted(name, last)}"
            for number, name in enumerate(names)
            if number not in self.names
        )
        return [*edits, (end_of(self._items[-1]), end_of(self._items[-1]), added)]

    def _whole_edit(self, names: list[str]) -> list[_Edit]:
        listed = f"[{', '.join(map(self._quoted, names))}]"
        node, source = self.members.get("names"), self._source
        if node is None:
            line_end = self.text.line_end().decode()
            lead = line_end if source and not source.endswith(("\n", "\r")) else ""
            return [(len(source), len(source), f"{lead}names: {listed}{line_end}")]
        start, end = _span(node)
        if self._items and not getattr(node, "flow_style", False):
            end = _span(self._items[-1][2])[1]
        return [(source.rfind(":", 0, start) + 1, end, f" {listed}")]


@lru_cache(maxsize=4)  # PyYAML is slow, and opening a dataset looks at its YAML several times
def _members(source: str) -> dict[str, Node]:
    """Return the top-level keys. Aliases stay references, so they cannot blow up."""
    if source.count(",") + source.count("\n") > limits.YAML_VALUES:
        raise BadFile(f"it has more than the limit of {limits.YAML_VALUES:,} lines and values")
    # Editors insert tabs, which YAML forbids. A space each keeps all positions as they are.
    source = _TAB_BEFORE_VALUE.sub(lambda tabs: " " * len(tabs[0]), source)
    try:
        depth = aliases = 0
        for event in yaml.parse(source, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if depth > limits.NESTING:
                raise BadFile(f"it nests deeper than the limit of {limits.NESTING} levels")
            if aliases > limits.YAML_ALIASES:
                raise BadFile(f"it has more than the limit of {limits.YAML_ALIASES:,} aliases")
        root = next(iter(yaml.compose_all(source, yaml.BaseLoader)), None)
    except yaml.YAMLError as error:
        raise bad_yaml(error) from error
    if not isinstance(root, MappingNode):
        raise BadFile("it does not hold keys such as train and names")
    pairs = [pair for key, value in root.value if key.value == "<<" for pair in _pairs(value)]
    return {k.value: v for k, v in [*pairs, *root.value] if isinstance(k, ScalarNode)}


def bad_yaml(error: yaml.YAMLError) -> BadFile:
    if not isinstance(error, yaml.MarkedYAMLError):
        return BadFile("it holds characters that YAML forbids")
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    return BadFile(f"line {line} is not valid YAML ({error.problem})")


def _scalars(node: Node | None) -> list[str]:
    nodes = node.value if isinstance(node, SequenceNode) else [node]
    return [n.value for n in nodes if isinstance(n, ScalarNode) and not _is_null(n)]


def _pairs(node: Node) -> list[tuple[Node, Node]]:
    return list(node.value) if isinstance(node, MappingNode) else []


def _span(node: Node) -> tuple[int, int]:
    return node.start_mark.index, node.end_mark.index


def _end(node: Node) -> int:
    """A block's own mark lies at whatever follows it."""
    if isinstance(node, ScalarNode) or getattr(node, "flow_style", False) or not node.value:
        return _span(node)[1]
    return _end(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])


def _is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.value in ("", "~", "null")


def _class_number(text: object) -> int:
    digits = text.strip() if isinstance(text, str) else "a list"
    if not re.fullmatch(r"[0-9]{1,9}", digits) or int(digits) > limits.CLASS_NUMBER:
        raise BadFile(f"{digits[:40]!r} is not a class number from 0 to {limits.CLASS_NUMBER:,}")
    return int(digits)


def yaml_quoted(text: str, *, ascii_only: bool = False) -> str:
    """Always quote, or a class called no would be read as False."""

    def escaped(char: str) -> str:
        if char in '"\\':
            return "\\" + char
        if char.isprintable() and (char.isascii() or not ascii_only):
            return char
        return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"

    return f'"{"".join(map(escaped, text))}"'

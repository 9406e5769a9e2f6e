"""What the formats share whose file is a list of JSON objects, one for each image."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, ClassVar

from boxview.formats.carriers.base import BadFile, BadRecord, Carrier, Home, Verbatim
from boxview.formats.carriers.json import JsonFile, Node
from boxview.formats.codec import Entry, Listed, R
from boxview.formats.format import Format
from boxview.model import limits


class JsonList(Format[R]):
    extension, per_image = "json", False
    carrier: ClassVar[type[Carrier]] = JsonFile

    def entry(self, item: Node) -> Entry[R] | None:
        """Return None for an object that is no image, or raise BadRecord."""
        raise NotImplementedError

    def name_key(self, item: Node) -> str:
        """Return the key of an image's path."""
        raise NotImplementedError

    def entries(self, root: Any) -> Iterator[Entry[R]]:
        if isinstance(root, Node) and not isinstance(root.value, list):
            raise BadFile("it is not a list of images")
        faults = 0
        for item in root:
            try:
                if not isinstance(item.value, dict):
                    raise BadRecord("The entry is not an object.")
                entry = self.entry(item)
            except BadRecord as error:
                entry = Entry((), Listed(), fault=str(error))
            except BadFile as error:
                entry = Entry((), Listed(), fault=f"Cannot read the entry: {error}.")
            if entry is not None:
                if (faults := faults + bool(entry.fault)) > limits.BAD_ROWS:
                    raise BadFile(f"over {limits.BAD_ROWS:,} entries cannot be read", item.line)
                entry.record = item
                yield entry

    def restate_entry(self, entry: Entry[R], name: str, split: str) -> None:
        assert isinstance(entry.record, Node)
        entry.record.set(self.name_key(entry.record), name)

    def copy_entry(self, root: Any, entry: Entry[R]) -> None:
        assert isinstance(entry.record, Node)
        root.append(Verbatim(entry.record.raw.decode()))


class StartedOnDemand:
    """A home that a file lacks. Start makes it, once there is a record for it."""

    def __init__(self, start: Callable[[], Home]) -> None:
        self._home = cache(start)

    def append(self, value: Any, like: Any = None) -> None:
        self._home().append(value, like)


def text_in(item: Node, key: str) -> str:
    if not isinstance(value := item.get(key), str) or not value:
        raise BadRecord(f'"{key}" is absent or not text.')
    return value


def first_key(item: Node, *keys: str) -> str:
    """Return the spelling of a key that an object has, or else the usual one."""
    own = item.value if isinstance(item.value, dict) else ()
    return next((key for key in keys if key in own), keys[0])

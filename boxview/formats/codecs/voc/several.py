"""An <object> with several <bndbox>, each of which is an annotation of its own."""

from __future__ import annotations

from copy import copy
from itertools import groupby
from typing import Any

from boxview.files import splicing
from boxview.files.splicing import Splice
from boxview.formats.carriers.xml import Element


class OneOfSeveral(Element):
    """The object as it would be with only one of its boxes."""

    def __init__(self, whole: Element, box: int) -> None:
        super().__init__(whole.file, whole.node)
        own = whole.all("bndbox")[box]
        self.children = [each for each in whole.children if each.tag != "bndbox" or each is own]
        self.box, self.removed = box, False
        self.old: dict[str, Any] = {}
        self.new: dict[str, Any] = {}

    def change(self, old: Any, new: Any) -> None:
        self.old, self.new = old, new

    def remove(self) -> None:
        self.removed = True

    def shared_changes(self) -> dict[str, Any]:
        keys = (key for key in {**self.old, **self.new} if key != "bndbox")
        return {key: self.new.get(key) for key in keys if self.old.get(key) != self.new.get(key)}


def boxes_in(whole: Element) -> list[Element]:
    """Return an object's records."""
    if (count := len(whole.all("bndbox"))) < 2:
        return [whole]
    members = [OneOfSeveral(whole, box) for box in range(count)]
    whole.file.deferred.append(lambda: _splices(whole, members))
    return list(members)


def apart(whole: Element) -> Splice:
    """Return the splice that gives each box an object of its own."""
    copies = [_copy(whole, [OneOfSeveral(whole, box)]) for box in range(len(whole.all("bndbox")))]
    return Splice(whole.place.start, whole.place.end, whole.lead.encode().join(copies))


def _splices(whole: Element, members: list[OneOfSeveral]) -> list[Splice]:
    """Boxes that no longer share their class and attributes get copies of the object."""
    if not any(each.removed or each.new for each in members):
        return []
    start, end = whole.place.start, whole.place.end
    kept = (each for each in members if not each.removed)
    copies = [_copy(whole, list(run)) for _, run in groupby(kept, OneOfSeveral.shared_changes)]
    if not copies:
        return [Splice(start - len(whole.lead), end, b"")]
    return [Splice(start, end, whole.lead.encode().join(copies))]


def _copy(whole: Element, members: list[OneOfSeveral]) -> bytes:
    """Return the object's bytes with only these boxes, and with their changes."""
    start, end, first = whole.place.start, whole.place.end, members[0]
    file = copy(whole.file)
    file.changes, file.additions, file.deferred = [], {}, []
    twin, by_box = Element(file, whole.node), {each.box: each for each in members}
    twin.change(first.old | {"bndbox": None}, first.new | {"bndbox": None})
    for index, box in enumerate(twin.all("bndbox")):
        if (member := by_box.get(index)) is None:
            box.remove()
        elif "bndbox" in member.new:
            box.change(member.old["bndbox"], member.new["bndbox"])
    splices = [Splice(a - start, b - start, data) for a, b, data in file.splices()]
    return splicing.apply(file.text.utf8[start:end], splices)

"""Which elements of a VOC file hold what, and the meaning of their text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from boxview.formats.carriers.base import BadFile, BadRecord, number, rounded, truth
from boxview.formats.carriers.xml import Element
from boxview.formats.codecs.voc.several import boxes_in
from boxview.model.attributes import FLAGS
from boxview.model.shapes import Kind, OrientedBox

CORNERS = ("xmin", "ymin", "xmax", "ymax")
OWN_ELEMENTS = ("pose", "truncated", "occluded", "difficult")  # others go the way CVAT writes them
TYPES = ("bndbox", "robndbox")  # roLabelImg's <type> says which of them an object has
_SCORES = ("score", "confidence")


def objects_of(root: Element) -> list[Element]:
    return [each for each in _unwrapped(root) if each.tag == "object"]


def _unwrapped(root: Element) -> list[Element]:
    return [e for c in root.children for e in (c.all("object") if c.tag == "objects" else [c])]


def records_of(root: Element) -> list[Element]:
    """Return the objects, and after them each <bndbox> that is neither an object's nor a part's."""
    if root.tag != "annotation" and not root.child("object"):
        raise BadFile(f"its root is <{root.tag}>, not VOC's <annotation>", root.line)
    objects = objects_of(root)
    inside = [c for each in objects for c in each.children if c.tag != "bndbox"]
    strays = _strays([*inside, *(each for each in _unwrapped(root) if each.tag != "object")])
    return [*(record for each in objects for record in boxes_in(each)), *strays]


def _strays(elements: list[Element]) -> list[Element]:
    inner = [c for each in elements if each.tag not in ("part", "bndbox") for c in each.children]
    return [each for each in elements if each.tag == "bndbox"] + (_strays(inner) if inner else [])


def name_of(record: Element) -> Element:
    if record.tag != "object":
        raise BadRecord("This <bndbox> is not directly in an <object> of the <annotation>.")
    if (name := record.child("name")) is None:
        raise BadRecord("The object has no <name>.")
    if not name.text:
        raise BadRecord("The object's <name> is empty.")
    return name


def box_of(record: Element) -> Element:
    if (box := record.child("bndbox")) is None:
        raise BadRecord("The object has no <bndbox>.")
    return box


def robndbox_in(element: Element) -> OrientedBox:
    cx, cy, width, height, angle = element.numbers("cx", "cy", "w", "h", "angle")
    return OrientedBox(cx, cy, abs(width), abs(height), math.degrees(angle))


def robndbox_of(box: OrientedBox) -> dict[str, float]:
    """roLabelImg's angles are radians, from 0 to a half turn."""
    numbers = rounded([box.cx, box.cy, box.width, box.height], 4)
    angle = rounded(math.radians(rounded(box.angle, 8) % 180), 6)
    return dict(zip(("cx", "cy", "w", "h", "angle"), [*numbers, angle], strict=True))


def _others(record: Element) -> list[Element]:
    return [each for each in record.children if each.tag not in ("name", "bndbox", "attributes")]


def kind_of(record: Element) -> Kind:
    nested = {each.tag for each in _others(record) if len(each.node)}
    if "robndbox" in nested:
        return Kind.ORIENTED
    return Kind.POLYGON if "polygon" in nested else Kind.PARTS if nested else Kind.BOX


def simple_values(record: Element) -> list[Element]:
    return [each for each in _others(record) if not len(each.node)]


def custom_attributes(record: Element) -> list[Element]:
    return [each for holder in record.all("attributes") for each in holder.all("attribute")]


def value_elements(record: Element) -> tuple[list[str], list[Element]]:
    """Return the tags of the simple values; and those, then each custom name and value."""
    simple = simple_values(record)
    pairs = [(each.child("name"), each.child("value")) for each in custom_attributes(record)]
    custom = [leaf for name, value in pairs if name and value for leaf in (name, value)]
    return [each.tag for each in simple], [*simple, *custom]


def attributes_from(
    tags: Sequence[str], texts: Sequence[str]
) -> tuple[dict[str, Any], float | None]:
    """Return attributes and score, from the tags and the texts of value_elements."""
    custom = texts[len(tags) :]
    attributes: dict[str, Any] = {}
    score = None
    for name, text in [
        *zip(custom[::2], custom[1::2], strict=True),
        *zip(tags, texts, strict=False),
    ]:
        if name in _SCORES and number(text) is not None:
            score = number(text)
        elif name in FLAGS:
            attributes[name] = truth(text)
        elif text and not (name == "type" and text in TYPES):
            attributes[name] = {"True": True, "False": False}.get(text, text)
    return attributes, score

"""Which elements of a VOC file hold what, and the meaning of their text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from boxview.formats.quoting import xml_text
from boxview.formats.voc.tree import BadXml, Element, Node
from boxview.model import limits
from boxview.model.attributes import FLAGS, Attributes
from boxview.model.shape import Kind

CORNERS = ("xmin", "ymin", "xmax", "ymax")
OWN_ELEMENTS = ("pose", "truncated", "occluded", "difficult")  # others go the way CVAT writes them
SCORES = ("score", "confidence")
_NUMBER = re.compile(r"[-+]?(?:[0-9]++[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")


class VocObject(Struct, frozen=True):
    node: Node
    name: Node
    corners: list[Node]
    values: list[Node]  # the object's simple children
    custom: list[Node]  # name and value of each CVAT attribute, alternating
    kind: Kind


def objects_of(root: Node) -> list[VocObject | str]:
    """Return each object, or a sentence on what it lacks. Raises BadXml for other XML."""
    if root.tag != "annotation" and not root.child("object"):
        raise BadXml(f"its root is <{root.tag}>, not VOC's <annotation>", root.line)
    return [_object(node) for node in object_nodes(root)]


def object_nodes(root: Node) -> list[Node]:
    wrapped = [node for wrapper in root.all("objects") for node in wrapper.all("object")]
    return sorted([*root.all("object"), *wrapped], key=lambda node: node.start)


def stray_boxes(root: Node) -> list[Node]:
    """Return each <bndbox> that is neither an object's nor a part's."""
    return list(_strays(root, set(map(id, object_nodes(root)))))


def _strays(node: Node, objects: set[int]) -> Iterator[Node]:
    for child in node.children:
        if child.tag == "bndbox" and id(node) not in objects:
            yield child
        elif child.children and child.tag != "part":
            yield from _strays(child, objects)


def _object(node: Node) -> VocObject | str:
    name, box = node.child("name"), node.child("bndbox")
    if name is None or box is None:
        return f"The object has no <{'name' if name is None else 'bndbox'}>."
    if len(node.all("bndbox")) > 1:
        return "The object has more than one <bndbox>."
    corners = [corner for tag in CORNERS if (corner := box.child(tag))]
    if len(corners) < 4:
        return f"The <bndbox> has no <{next(tag for tag in CORNERS if not box.child(tag))}>."
    others = [child for child in node.children if child.tag not in ("name", "bndbox", "attributes")]
    pairs = [(a.child("name"), a.child("value")) for a in custom_attributes(node)]
    nested = {child.tag for child in others if child.children}
    kind = Kind.POLYGON if "polygon" in nested else Kind.PARTS if nested else Kind.BOX
    values = [child for child in others if not child.children]
    custom = [leaf for key, value in pairs if key and value for leaf in (key, value)]
    return VocObject(node, name, corners, values, custom, kind)


def custom_attributes(node: Node) -> list[Node]:
    return [each for holder in node.all("attributes") for each in holder.all("attribute")]


def number(text: str) -> float | None:
    text = text.strip()
    value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
    return value if value is not None and abs(value) <= limits.COORDINATE else None


def attributes_from(tags: Sequence[str], texts: Sequence[str]) -> tuple[dict[str, Any], float]:
    """Return attributes and score, from the texts of values and then of custom attributes."""
    texts = [text.strip() for text in texts]
    custom = texts[len(tags) :]
    pairs = [*zip(custom[::2], custom[1::2], strict=True), *zip(tags, texts, strict=False)]
    attributes: dict[str, Any] = {}
    score = None
    for name, text in pairs:
        if name in SCORES and number(text) is not None:
            score = number(text)
        elif name in FLAGS:
            attributes[name] = text.lower() in ("true", "yes") or bool(number(text))
        elif text:
            attributes[name] = {"True": True, "False": False}.get(text, text)
    return attributes, float("nan") if score is None else score


def value_text(name: str, value: object, *, ascii_only: bool) -> str:
    text = str(int(bool(value))) if name in FLAGS else str(value)
    return xml_text(text, ascii_only=ascii_only)


def custom_element(name: str, value: object, *, ascii_only: bool) -> Element:
    key = xml_text(name, ascii_only=ascii_only)
    return "attribute", [("name", key), ("value", value_text(name, value, ascii_only=ascii_only))]


def object_element(
    label: str,
    corners: Mapping[str, str],
    attributes: Attributes,
    order: Sequence[str] = ("name", "pose", "truncated", "difficult", "bndbox"),
    *,
    ascii_only: bool = False,
) -> Element:
    """Make an object with the children named in order, and any more that its attributes need."""
    values = {"pose": "Unspecified", **attributes}
    children: list[Element] = []
    for tag in dict.fromkeys([*order, *(tag for tag in OWN_ELEMENTS if tag in attributes)]):
        if tag == "name":
            children.append((tag, xml_text(label, ascii_only=ascii_only)))
        elif tag == "bndbox":
            children.append((tag, list(corners.items())))
        elif tag in OWN_ELEMENTS:
            children.append((tag, value_text(tag, values.get(tag), ascii_only=ascii_only)))
    custom = [
        custom_element(name, value, ascii_only=ascii_only)
        for name, value in attributes.items()
        if name not in OWN_ELEMENTS and (value or name not in FLAGS)
    ]
    return "object", children + [("attributes", custom)] * bool(custom)

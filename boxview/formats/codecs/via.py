"""The JSON of the VGG Image Annotator, versions 1 and 2: exports and projects."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from boxview.formats.carriers.base import BadFile, BadRecord, number, points_in
from boxview.formats.carriers.json import JsonFile, Node
from boxview.formats.codec import Annotation, Entry, Findings, Holds, Listed, Reading
from boxview.formats.format import Format
from boxview.model.errors import some_of
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Figure, Kind, Polygon

_USUAL_KEYS = ("class", "label", "labels", "category", "classes", "object", "type", "name")
_NO_CLASS = "object"


class Via(Format[Node]):
    name, title, extension, carrier, per_image = "via", "VIA", "json", JsonFile, False
    looks_for = "a .json file with regions"
    holds = Holds((Kind.BOX, Kind.POLYGON, Kind.FIGURE), attributes=True)
    notation = NOTATIONS["coco"].called("VIA", "x", "y", "width", "height")

    def __init__(self) -> None:
        super().__init__()
        self._keys: list[str] = []  # of the regions' attributes; the first is the class

    def sniff(self, sample: str) -> bool:
        return '"regions"' in sample and (
            '"shape_attributes"' in sample or '"file_attributes"' in sample
        )

    def entries(self, root: Node) -> Iterator[Entry[Node]]:
        images = root["_via_img_metadata"] if root.get("_via_img_metadata") is not None else root
        if not isinstance(images.value, dict | list):
            raise BadFile("it is not a list of images")
        regions = [list(each["regions"]) if each.get("regions") else [] for each in images]
        self._keys = self._keys or _likeliest_first([r for own in regions for r in own])
        for image, own in zip(images, regions, strict=True):
            if isinstance(name := image.get("filename"), str) and name:
                yield Entry(own, Listed(), name)
            else:
                yield Entry((), Listed(), record=image, fault='The entry has no "filename".')

    def decode(self, record: Node, entry: Entry[Node]) -> Annotation:
        if record.get("shape_attributes") is None:
            raise BadRecord('The region has no "shape_attributes".')
        attributes = _attributes(record)
        label = attributes.pop(self._keys[0], _NO_CLASS) if self._keys else _NO_CLASS
        return Annotation(str(label), self._form(record["shape_attributes"]), attributes)

    def _form(self, shape: Node) -> Form:
        kind = str(shape.get("name")).strip().lower()
        if kind == "rect":
            return Form(self.notation.to_edges(shape.numbers(*self.notation.fields)))
        if kind in ("polygon", "polyline"):
            xs, ys = (points_in(shape.get(key), 1) for key in ("all_points_x", "all_points_y"))
            if xs is None or ys is None or len(xs) != len(ys):
                raise BadRecord(
                    '"all_points_x" and "all_points_y" are not two lists of one length.'
                )
            points = np.hstack([xs, ys])
            closed = kind == "polygon" and len(points) > 2
            return Form.of(Polygon(points) if closed else Figure("line", points))
        if kind not in ("point", "circle", "ellipse"):
            raise BadRecord(f"boxview does not know the shape {kind[:30]!r}.")
        x, y = shape.numbers("cx", "cy")
        if kind == "point":
            return Form.of(Figure("point", [x, y]))
        if kind == "circle":
            return Form.of(Figure("circle", [x, y, x + shape.numbers("r")[0], y]))
        degrees = math.degrees(number(shape.get("theta")) or 0)
        return Form.of(Figure.ellipse(x, y, *shape.numbers("rx", "ry"), degrees))

    def settle(self, found: Findings) -> Reading:
        reading = super().settle(found)
        if len(self._keys) > 1:
            found.layout.notices.append(
                f"VIA files do not say which attribute is the class. “{self._keys[0]}” was taken, "
                f"and not {some_of([f'“{key}”' for key in self._keys[1:]])}."
            )
        elif self._keys:
            reading.reasons.append(f"The class is the attribute “{self._keys[0]}”.")
        return reading

    def refusal(self, form: Form) -> str | None:
        return None  # edits go to an export


def _attributes(region: Node) -> dict[str, Any]:
    """Checkboxes are written as {name: true}."""
    written = region.get("region_attributes")
    values = {
        key: ", ".join(name for name in value if value[name]) if isinstance(value, dict) else value
        for key, value in (written.items() if isinstance(written, dict) else ())
    }
    values = {k: v.strip() if isinstance(v, str) else v for k, v in values.items()}
    return {key: value for key, value in values.items() if value not in ("", None)}


def _likeliest_first(regions: list[Node]) -> list[str]:
    """The class is an attribute that most regions have, if possible with a telling name."""
    counts = Counter(key for region in regions for key in _attributes(region))
    most = max(counts.values(), default=0)

    def rank(key: str) -> tuple[bool, int, int]:
        usual = (*_USUAL_KEYS, key.casefold()).index(key.casefold())
        return 2 * counts[key] < most, usual, -counts[key]

    return sorted(counts, key=rank)

"""What the results of one Label Studio annotation mean, and writing them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from boxview.formats.carriers.base import BadRecord, number, rounded
from boxview.formats.carriers.json import Node
from boxview.formats.codec import (
    Annotation,
    Entry,
)
from boxview.formats.shared.groups import Group, keypoint_values
from boxview.model import geometry
from boxview.model.errors import BoxviewError
from boxview.model.forms import Form
from boxview.model.shapes import Figure, OrientedBox, Polygon, Size
from boxview.model.skeleton import NameKey

Fields = dict[str, Any]
Controls = dict[str, tuple[Any, Any]]  # a project's from_name and to_name, by type of result

CONTROLS = {k.lower(): k for k in ("Rectangle", "Polygon", "KeyPoint", "Ellipse")}  # by shape
_PLACES = {"x", "points", "rle", "vertices", "sequence", "imageDataURL"}  # in a region's value


class Region(list[Node]):
    """The results that share an id: a shape, and what controls say of it."""

    relations: Sequence[Node] = ()  # all of its annotation's

    @property
    def line(self) -> int | None:
        return self[0].line

    def change(self, old: list[Fields], new: list[Fields]) -> None:
        for result, was, now in zip(self, old, new, strict=True):
            result.change(was, now)

    def remove(self) -> None:  # type: ignore[override]
        for result in (*self, *self._related()):
            result.remove()

    def unread(self) -> str:
        """Name what is said of a rectangle besides its class."""
        known = "id", "type", "value", "from_name", "to_name", "origin", "score", "image_rotation"
        said = [each.others(*known, "original_width", "original_height") for each in self]
        box = "x", "y", "width", "height", "rotation", "labels", "rectanglelabels"
        said += [each["value"].others(*box) for each in self if _value(each)]
        said += ["classes"] * (len(_labels(self)) > 1) + ["relations"] * bool(self._related())
        return " ".join(filter(None, said))

    def _related(self) -> list[Node]:
        own = self[0].get("id")
        return [each for each in self.relations if own in (each.get("from_id"), each.get("to_id"))]


class Regions(Group[Region]):
    def append(self, value: list[Any], like: Group[Region] | None = None) -> None:
        for result in (result for region in value for result in region or ()):
            self.home.append(result, like and like.pieces[0][0])


def objects_of(results: Node) -> list[Regions]:
    """A point whose parent is a shape is its keypoint, and a polygon of its class is a piece."""
    by_id: dict[object, Region] = {}
    for place, result in enumerate(results):
        by_id.setdefault(str(result.get("id") or (place,)), Region()).append(result)
    relations = [each for each in results if type_of(each) == "relation"]
    for region in by_id.values():
        region.relations = relations
        region.sort(key=lambda each: (_shape(each) not in CONTROLS, type_of(each) == "labels"))
    shapes = {key: r for key, r in by_id.items() if any(map(_is_placed, r))}
    objects = {key: [region] for key, region in shapes.items()}
    for key, region in shapes.items():
        parent = shapes.get(own := str(region[0].get("parentID")))
        if parent is None or parent is region or own not in objects or len(objects[key]) > 1:
            continue
        kinds = _shape(parent[0]), _shape(region[0])
        piece = kinds == ("polygon", "polygon") and _labels(parent) == _labels(region)
        if piece or kinds[0] != "keypoint" == kinds[1]:
            objects[own] += objects.pop(key)
    return [
        Regions(
            results,
            [first, *(each for each in rest if _shape(each[0]) != "keypoint")],
            [each for each in rest if _shape(each[0]) == "keypoint"],
        )
        for first, *rest in objects.values()
    ]


def decode(record: Regions, size: Size) -> Annotation:
    first, form = record.pieces[0], _form(record.pieces, size)
    if record.points:
        keypoints = np.array([[*_form([each], size).edges[:2], 2] for each in record.points])
        form = Form(form.edges, form.shape, keypoints, tuple(map(_label, record.points)))
    attributes = {str(each.get("from_name")): _answer(each) for each in first[1:]}
    attributes = {key: value for key, value in attributes.items() if value is not None}
    return Annotation(_label(first), form, attributes, number(first[0].get("score")))


def encode(annotation: Annotation, entry: Entry[Regions], own: Regions, controls: Controls) -> Any:
    """Own is the annotation's record, which has no members if it is new."""
    form, size = annotation.form, entry.size
    seed = f"{entry.name} {annotation.place} {len(entry.records)} {form.edges}"
    main = own.pieces[0][0].get("id") if own.pieces else _new_id(seed)

    def region(was: Region | None, key: object, label: str, kind: str, value: Fields) -> Any:
        if was is not None and _shape(was[0]) == kind:
            return [_changed(each, value, label) for each in was]
        if was is not None and len(was) > 1:
            raise BoxviewError(
                "A region with several results cannot become another kind of shape. Nothing "
                "was saved. Undo that, or export your version."
            )
        ids = {"id": _new_id(f"{seed} {key}"), "parentID": main} if key else {"id": main}
        score = {} if annotation.score is None else {"score": annotation.score}
        return [ids | each | score for each in _results(controls, label, kind, value, size)]

    def keypoint(key: NameKey, point: list[float], was: Region | None) -> Any:
        [placed] = _geometry(Form.of(Figure("point", point[:2])), size)
        return region(was, key, key[0], *placed) if point[2] else None

    pieces, shapes = dict(enumerate(own.pieces)), enumerate(_geometry(form, size))
    outline = [region(pieces.get(i), i, str(annotation.label), *each) for i, each in shapes]
    return own.arranged(outline, keypoint_values(form, own.points, _label, keypoint))


def _results(controls: Controls, label: str, kind: str, value: Fields, size: Size) -> list[Fields]:
    """A project's labels belong to the tool that draws, or to a control of their own."""
    apart = f"{kind}labels" not in controls and {kind, "labels"} <= controls.keys()
    image = {"original_width": size[0], "original_height": size[1], "image_rotation": 0}
    to_name = next((to_name for _, to_name in controls.values() if to_name), "image")
    results = []
    for own in (kind, "labels") if apart else (f"{kind}labels",):
        names = dict(zip(("from_name", "to_name"), controls.get(own, (kind, to_name)), strict=True))
        labels = {} if own == kind else {own: [label]}
        results.append({"type": own, **names, **image, "value": value | labels})
    return results


def type_of(result: Node) -> str:
    return str(result.get("type")).lower()


def _shape(result: Node) -> str:
    """A Labels control may stand for its region alone, and then only its value tells."""
    if type_of(result) == "labels":
        signs = {"points": "polygon", "radiusX": "ellipse", "height": "rectangle"}
        return next((kind for key, kind in signs.items() if key in _value(result)), "labels")
    return type_of(result).removesuffix("labels")


def _is_placed(result: Node) -> bool:
    return _shape(result) in CONTROLS or bool(_PLACES & _value(result).keys())


def _value(result: Node) -> Fields:
    return value if isinstance(value := result.get("value"), dict) else {}


def _labels(region: Region) -> list[Any]:
    found = (_value(each).get(type_of(each)) for each in region if type_of(each).endswith("labels"))
    return next((each for each in found if each and isinstance(each, list)), [])


def _label(region: Region) -> str:
    if not (labels := _labels(region)):
        raise BadRecord("The region has no label.")
    return str(labels[0])


def _answer(result: Node) -> Any:
    """Return what a control such as Choices or TextArea says of a region."""
    answers = (_value(result).get(key) for key in ("choices", "text", "number", "rating"))
    answer = next((each for each in answers if each is not None), None)
    return ", ".join(map(str, answer)) if isinstance(answer, list) else answer


def _form(pieces: list[Region], size: Size) -> Form:
    """A rectangle turns about its top left corner, in pixels."""
    kind, scale = _shape(pieces[0][0]), np.array(size) / 100
    if kind not in CONTROLS:
        raise BadRecord(f"boxview does not read regions of the type {kind[:30]!r}.")
    if not all(_value(each[0]) for each in pieces):
        raise BadRecord('The region has no "value".')
    value = pieces[0][0]["value"]
    if kind == "polygon":
        return Form.of(Polygon(*(each[0]["value"].points("points", 3) * scale for each in pieces)))
    corner, degrees = value.numbers("x", "y") * scale, (number(value.get("rotation")) or 0) % 360
    if degrees and size == (1, 1):
        raise BadRecord('The region is rotated, and has no "original_width" and "original_height".')
    if kind == "keypoint":
        return Form.of(Figure("point", corner))
    if kind == "ellipse":
        return Form.of(
            Figure.ellipse(*corner, *value.numbers("radiusX", "radiusY") * scale, degrees)
        )
    extent = value.numbers("width", "height") * scale
    if not degrees:
        return Form(np.concatenate([corner, corner + extent]))
    x, y = corner + geometry.rotated(extent / 2, degrees)
    return Form.of(OrientedBox(x, y, abs(extent[0]), abs(extent[1]), degrees))


def is_line(form: Form) -> bool:
    return isinstance(form.shape, Figure) and not form.shape.closed and len(form.shape.points) > 1


def _geometry(form: Form, size: Size) -> list[tuple[str, Fields]]:
    def percent(points: Any) -> Any:
        return rounded(np.reshape(points, (-1, 2)) * 100 / size, 6)

    def fields(keys: tuple[str, str], numbers: Any, degrees: float) -> Fields:
        values = zip(("x", "y", *keys), np.ravel(percent(numbers)).tolist(), strict=True)
        return {**dict(values), "rotation": rounded(degrees, 6) % 360}

    shape, sides = form.shape, ("width", "height")
    if isinstance(shape, OrientedBox):
        corner = shape.from_own(shape.own_edges[:2])
        return [("rectangle", fields(sides, [*corner, shape.width, shape.height], shape.angle))]
    if shape is None or is_line(form):
        return [("rectangle", fields(sides, [*form.edges[:2], *geometry.extents(form.edges)], 0))]
    if isinstance(shape, Figure) and shape.closed:
        *numbers, degrees = shape.as_ellipse()
        return [("ellipse", fields(("radiusX", "radiusY"), numbers, degrees))]
    if isinstance(shape, Figure):
        [[x, y]] = percent(shape.points)
        return [("keypoint", {"x": x, "y": y, "width": 0.5})]
    return [("polygon", {"points": percent(each), "closed": True}) for each in shape.outlines()]


def _changed(result: Node, value: Fields, label: str) -> Fields:
    """Each of a region's results repeats its place."""
    own, key = _value(result), type_of(result)
    placed = {name: each for name, each in value.items() if name in own or name == "rotation"}
    named = key.endswith("labels") and isinstance(own.get(key), list) and own[key]
    labels = {key: [label, *own[key][1:]]} if named else {}
    names = {"type": result.get("type"), "from_name": result.get("from_name")}
    return {**names, "value": placed | labels}


def _new_id(seed: str) -> str:
    return hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:10]

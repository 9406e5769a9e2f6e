"""What CVAT's shape elements mean, and writing them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boxview.formats.carriers.base import BadRecord, number, number_like, points_in, rounded
from boxview.formats.carriers.xml import Element
from boxview.formats.codec import Annotation, Holds
from boxview.formats.shared.groups import Group, keypoint_values
from boxview.formats.shared.rotation import before_turning, turned_box
from boxview.model import geometry, limits
from boxview.model.arrays import Floats
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Figure, Kind, Mask, OrientedBox, Polygon, Size
from boxview.model.skeleton import NameKey

Fields = dict[str, Any]
Tagged = dict[str, Fields]  # one element's value, under its tag

HOLDS = Holds(
    tuple(set(Kind) - {Kind.PARTS}), ("occluded", "iscrowd"), attributes=True, scores=True
)
NOTATION = NOTATIONS["xyxy"].called("CVAT", "xtl", "ytl", "xbr", "ybr")

_CORNERS = ("@xtl", "@ytl", "@xbr", "@ybr")
_ELLIPSE = ("@cx", "@cy", "@rx", "@ry")
_WINDOW = ("@left", "@top", "@width", "@height")
# In an order that makes a line around the front, and then around the back.
_CUBOID = tuple(
    f"@{axis}{corner}"
    for corner in ("tl1", "bl1", "br1", "tr1", "tr2", "br2", "bl2", "tl2")
    for axis in "xy"
)
_PLAIN_VALUE = re.compile(r"true|false|0|-?[1-9]\d{0,14}|-?(?:0|[1-9]\d{0,8})\.\d{0,5}[1-9]")
_OUR_NAMES = {"is_crowd": "iscrowd"}


class Shapes(Group[Element]):
    """The elements that are one object. Its points are one skeleton at most."""

    def change_member(self, member: Element, old: Tagged | None, new: Tagged) -> None:
        if old is not None and old.keys() == new.keys():
            member.change(*old.values(), *new.values())
        else:
            member.replace(new)


def objects_of(image: Element) -> list[Shapes]:
    """A group is one object if it is polygons of one class, a skeleton with its box, or both."""
    groups: dict[object, list[Element]] = {}
    for place, shape in enumerate(image.children):
        if shape.tag != "tag":  # it is about the whole image
            group = shape.get("@group_id")
            key = (group, shape.get("@label")) if group not in (None, "", "0") else place
            groups.setdefault(key, []).append(shape)
    objects = []
    for members in groups.values():
        tags = [each.tag for each in members if each.tag != "skeleton"]
        whole = len(members) - len(tags) < 2 and (len(tags) < 2 or set(tags) == {"polygon"})
        for own in [members] if whole else ([each] for each in members):
            pieces = [each for each in own if each.tag != "skeleton"]
            objects.append(Shapes(image, pieces, [each for each in own if each.tag == "skeleton"]))
    return objects


def decode(members: Sequence[Element], label: str | None, size: Size) -> Annotation:
    first, last = members[0], members[-1]
    if label is None:
        raise BadRecord(f"The <{first.tag}> has no label.")
    if last.tag != "skeleton":
        form = _form(members, size)
    else:
        names, keypoints = _skeleton(last)
        around = _form(members[:-1], size) if len(members) > 1 else Form(_around(keypoints))
        form = Form(around.edges, around.shape, keypoints, names)
    attributes = _attributes(first)
    score = attributes.pop("score") if type(attributes.get("score")) in (int, float) else None
    return Annotation(label, form, attributes, score)


def unread(shape: Element) -> str:
    """Name what a box holds besides its place and attributes, such as a group or a layer."""
    known = "@label", "@source", "@occluded", *_CORNERS
    stated = (f"@{name!s}" for name, value in shape.node.items() if number(value) != 0)
    children = (child.tag for child in shape.children if child.tag != "attribute")
    return " ".join([*(name for name in stated if name not in known), *children])


def _attributes(shape: Element) -> Fields:
    attributes: Fields = {"occluded": True} if shape.get("@occluded") == "1" else {}
    for each in shape.all("attribute"):
        text = each.text.lower() if each.text in ("True", "False") else each.text
        attributes[_name(each)] = json.loads(text) if _PLAIN_VALUE.fullmatch(text) else text
    return attributes


def _name(attribute: Element) -> str:
    name = attribute.get("@name") or ""
    return _OUR_NAMES.get(name, name)


def written_name(name: str) -> str:
    return next((theirs for theirs, ours in _OUR_NAMES.items() if ours == name), name)


def _form(pieces: Sequence[Element], size: Size) -> Form:
    shape = pieces[0]
    degrees = shape.numbers("@rotation")[0] % 360 if shape.get("@rotation") else 0
    if shape.tag == "box":
        edges = np.array(shape.numbers(*_CORNERS))
        return Form.of(turned_box(edges, degrees)) if degrees else Form(edges)
    if shape.tag == "polygon":
        return Form.of(Polygon(*(_points(each, 3) for each in pieces)))
    if shape.tag in ("polyline", "points"):
        return Form.of(Figure("point" if shape.tag == "points" else "line", _points(shape)))
    if shape.tag == "ellipse":
        return Form.of(Figure.ellipse(*shape.numbers(*_ELLIPSE), degrees))
    if shape.tag == "cuboid":
        return Form.of(Figure("line", shape.numbers(*_CUBOID)))
    if shape.tag == "mask":
        return _mask(shape, size)
    raise BadRecord(f"boxview does not know the shape <{shape.tag[:30]}>.")


def _points(shape: Element, fewest: int = 1) -> Floats:
    pairs = [pair.split(",") for pair in (shape.get("@points") or "").strip("; ").split(";")]
    points = points_in(pairs) if all(len(pair) == 2 for pair in pairs) else None
    if points is None or len(points) < fewest:
        raise BadRecord(f"The <{shape.tag}> does not have {fewest} or more points, as x,y;x,y.")
    return points


def _mask(shape: Element, size: Size) -> Form:
    """Runs go row by row, background first. Scripts leave out the last background."""
    left, top, width, height = map(round, shape.numbers(*_WINDOW))
    try:
        runs = np.array((shape.get("@rle") or "").split(","), dtype=np.int32)
    except (ValueError, OverflowError):
        raise BadRecord("rle does not hold whole numbers.") from None
    if min(width, height, runs.min() + 1) < 1 or runs.sum(dtype=np.int64) > width * height:
        raise BadRecord("rle does not fit the mask's width and height.")
    if width * height > (4 * math.prod(size) if size != (1, 1) else limits.IMAGE_PIXELS):
        raise BadRecord("The mask is far larger than its image.")
    pixels = np.zeros(width * height, dtype=bool)
    pixels[: runs.sum()] = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    mask = Mask.from_window(pixels.reshape(height, width), (left, top), size)
    edges = np.array([left, top, left + width, top + height], dtype=np.float64)
    return Form(edges, mask, margin=math.inf)


def _skeleton(skeleton: Element) -> tuple[tuple[str, ...], Floats]:
    if not (points := skeleton.all("points")):
        raise BadRecord("The <skeleton> has no points.")
    keypoints = [
        [0, 0, 0] if each.get("@outside") == "1" else [*_points(each)[0], _visibility(each)]
        for each in points
    ]
    return tuple(map(_point_name, points)), np.array(keypoints, dtype=np.float64)


def _point_name(point: Element) -> str:
    return point.get("@label") or ""


def _visibility(point: Element) -> int:
    return 1 if point.get("@occluded") == "1" else 2


def _around(keypoints: Floats) -> Floats:
    seen = keypoints[keypoints[:, 2] > 0, :2]
    return geometry.bounds(seen) if len(seen) else np.zeros(4)


def encode(annotation: Annotation, own: Shapes, unused_group: Callable[[], int]) -> list[Any]:
    """Own is the annotation's record, which has no members if it is new."""
    form, members = annotation.form, own.members
    first, piece, skeleton = (next(iter(each), None) for each in (members, own.pieces, own.points))
    pieces = _geometry(form, piece)
    poses = [] if form.keypoints is None else [("skeleton", _pose(form, skeleton))]
    if skeleton and not piece and form.shape is None and form.keypoints is not None:
        # CVAT's own skeletons have no box, and get none until it is changed.
        boxes = _around(form.keypoints), _around(_skeleton(skeleton)[1])
        pieces = [] if any(np.allclose(form.edges, each) for each in boxes) else pieces
    group = first.get("@group_id") if first else None
    if len(members) < 2 <= len(pieces) + len(poses):
        group = str(unused_group() + annotation.place)
    outline, pose = (
        [{tag: _element(annotation, tag, fields, first, group)} for tag, fields in each]
        for each in (pieces, poses)
    )
    return own.arranged(outline, pose or [None] * len(own.points))


def _element(
    annotation: Annotation, tag: str, fields: Fields, own: Element | None, group: str | None
) -> Fields:
    rest = dict(annotation.attributes)
    if annotation.score is not None:
        rest["score"] = annotation.score
    occluded = int(bool(rest.pop("occluded", False)))
    value: Fields = {
        "@label": annotation.label,
        "@source": (own and own.get("@source")) or "manual",
    }
    value |= {"@occluded": occluded} if tag != "skeleton" or occluded else {}
    value |= {**fields, "@z_order": (own and own.get("@z_order")) or 0, "@group_id": group}
    placed = [_name(each) for each in own.all("attribute")] if own else []
    value["attribute"] = [
        {"@name": written_name(name), "#text": _text(rest[name])} if name in rest else None
        for name in (*placed, *(name for name in rest if name not in placed))
    ]
    return value


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _geometry(form: Form, own: Element | None) -> list[tuple[str, Fields]]:
    shape = form.shape
    if shape is None or isinstance(shape, OrientedBox):
        edges, degrees = (form.edges, 0) if shape is None else before_turning(shape)
        return [("box", _named(_CORNERS, edges) | {"@rotation": degrees or None})]
    if isinstance(shape, Mask):
        return [("mask", _runs(shape, form.edges))]
    if isinstance(shape, Figure) and shape.closed:
        *numbers, degrees = shape.as_ellipse()
        return [("ellipse", _named(_ELLIPSE, numbers) | {"@rotation": rounded(degrees) or None})]
    if isinstance(shape, Figure) and own is not None and own.tag == "cuboid":
        return [("cuboid", _named(_CUBOID, np.ravel(shape.points)))]
    name = shape.name if isinstance(shape, Figure) else "polygon"
    tag = {"line": "polyline", "point": "points"}.get(name, name)
    return [(tag, {"@points": _written(each, own)}) for each in shape.outlines()]


def _named(keys: Sequence[str], numbers: Any) -> Fields:
    return dict(zip(keys, rounded(numbers), strict=True))


def _written(points: Floats, own: Element | None) -> str:
    """A point that has not moved keeps its digits."""
    pairs = [pair.split(",") for pair in ((own and own.get("@points")) or "").split(";")]
    known = {number(text): text for pair in pairs for text in pair}
    manner = "0.00" if "." in pairs[0][0] or not pairs[0][0] else "0"
    numbers = zip(points.ravel().tolist(), rounded(points.ravel()), strict=True)
    texts = [known.get(exact) or number_like(near, manner) for exact, near in numbers]
    return ";".join(map(",".join, zip(texts[::2], texts[1::2], strict=True)))


def _runs(mask: Mask, edges: Floats) -> Fields:
    corners = np.concatenate([mask.edges, edges.round()]) if mask.area else edges.round()
    left, top, right, bottom = geometry.bounds(corners.reshape(-1, 2)).astype(int).tolist()
    pixels = mask.sample(np.arange(left, right), np.arange(top, bottom)).ravel()
    steps = np.flatnonzero(np.diff(pixels, prepend=False))
    runs = np.diff(steps, prepend=0, append=len(pixels)).tolist()
    window = dict(zip(_WINDOW, (left, top, right - left, bottom - top), strict=True))
    return {"@rle": ", ".join(map(str, runs)), **window}


def _pose(form: Form, own: Element | None) -> Fields:
    points = own.all("points") if own else []
    return {"points": keypoint_values(form, points, _point_name, _keypoint)}


def _keypoint(key: NameKey, point: list[float], own: Element | None) -> Fields:
    """An absent point is outside, and keeps the place that it has."""
    x, y, seen = point
    where = own.get("@points") if own and not seen else _written(np.array([[x, y]]), own)
    flags = {"@outside": int(not seen), "@occluded": int(seen == 1)}
    return {"@label": key[0], "@source": "manual", **flags, "@points": where}

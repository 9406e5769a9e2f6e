"""LabelMe's JSON, one file beside each image, and X-AnyLabeling's variant of it."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.formats.carriers.base import BadRecord, number, rounded
from boxview.formats.carriers.json import JsonFile, Node
from boxview.formats.codec import Annotation, Entry, Folders, Holds, declared_size, with_odd_files
from boxview.formats.codecs.labelme.scanner import scan
from boxview.formats.columns import Columns
from boxview.formats.discovery.embedded import use_embedded_pictures
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.paired import PairedLayout
from boxview.formats.export.job import ExportJob
from boxview.formats.format import Format
from boxview.formats.options import Options
from boxview.formats.shared.groups import Group, keypoint_values
from boxview.formats.sources.source import Source
from boxview.model import geometry
from boxview.model.arrays import Floats
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.progress import Progress
from boxview.model.shapes import Figure, Kind, Mask, OrientedBox, Polygon, Size
from boxview.model.skeleton import NameKey

Fields = dict[str, Any]

_FEWEST_POINTS = {"rectangle": 2, "polygon": 3, "circle": 2, "mask": 2, "line": 2, "linestrip": 1}
_FEWEST_POINTS |= {"point": 1, "points": 1, "rotation": 4, "oriented_rectangle": 4}


class Shapes(Group[Node]):
    tracked: bool = False  # in its file a group_id joins nothing, so it can be a track id


class LabelMe(Format[Shapes]):
    name, title, extension, carrier = "labelme", "LabelMe", "json", JsonFile
    described = "A JSON file beside each image, with any shape. LabelMe and X-AnyLabeling read it."
    looks_for = ".json files with shapes, beside the images"
    layouts = {"beside": Folders("JSON beside the images, a folder per split")}
    holds = Holds(tuple(set(Kind) - {Kind.PARTS}), ("difficult",), attributes=True, scores=True)
    notation = NOTATIONS["xyxy"].called(title)
    _tracks = False  # an export's group ids are free to be track ids

    def sniff(self, sample: str) -> bool:
        return '"shapes"' in sample and ('"imagePath"' in sample or '"points"' in sample)

    def read(self, layout: Layout, options: Options, progress: Progress) -> Source:
        assert isinstance(layout, PairedLayout)
        use_embedded_pictures(layout, progress)
        return super().read(layout, options, progress)

    def for_export(self, job: ExportJob) -> LabelMe:
        codec = LabelMe()
        codec._tracks = bool(np.isin(job.kinds, (Kind.BOX, Kind.ORIENTED)).all())
        return codec

    def decode_many(self, texts: Sequence[bytes]) -> Columns:
        return with_odd_files(self, texts, *scan(texts, partial(_attributes, tracked=True)))

    def blank(self, entry: Entry[Shapes]) -> Fields:
        image = {"imagePath": entry.name, "imageData": None}
        size = {"imageHeight": entry.size[1], "imageWidth": entry.size[0]}
        return {"version": "5.5.0", "flags": {}, "shapes": [], **image, **size}

    def entries(self, root: Node) -> Iterator[Entry[Shapes]]:
        """Shapes with one group_id are one object, if they are its pieces or its points."""
        shapes, groups = root.items("shapes"), dict[object, list[Node]]()
        for place, shape in enumerate(shapes):
            group = shape.get("group_id")
            groups.setdefault((place,) if group is None else str(group), []).append(shape)
        objects = []
        for members in groups.values():
            pieces = [each for each in members if _type(each) != "point"]
            alike = {(_type(each), str(each.get("label"))) for each in pieces}
            whole = len(pieces) == 1 or (len(alike) == 1 and _type(pieces[0]) == "polygon")
            points = [each for each in members if _type(each) == "point"]
            objects += [(pieces, points)] if whole else [([each], []) for each in members]
        size = declared_size(root.get("imageWidth"), root.get("imageHeight"))
        tracked = len(objects) == len(shapes)
        records = [Shapes(shapes, pieces, points, tracked) for pieces, points in objects]
        yield Entry(records, Shapes(shapes), str(root.get("imagePath") or ""), size)

    def decode(self, record: Shapes, entry: Entry[Shapes]) -> Annotation:
        first, points = record.pieces[0], record.points
        kind, own = _type(first), _points(first)
        if not isinstance(label := first.get("label"), str | int):
            raise BadRecord('The shape has no "label".')
        if kind == "rectangle":
            form = Form(geometry.bounds(own))
        elif kind == "polygon":
            form = Form.of(Polygon(*map(_points, record.pieces)))
        elif kind == "mask":
            form = Form.of(_mask(first, own, entry.size))
        elif kind in ("rotation", "oriented_rectangle"):
            form = Form.of(OrientedBox.from_corners(own[:4]))
        elif kind == "circle":
            form = Form.of(Figure("circle", own[:2]))
        else:
            form = Form.of(Figure("line" if kind.startswith("line") else "point", own))
        if points:
            keypoints = np.array([[*_points(each)[0], _visibility(each)] for each in points])
            form = Form(form.edges, form.shape, keypoints, tuple(map(_name, points)))
        attributes = _attributes(first.value, record.tracked)
        return Annotation(str(label), form, attributes, number(first.get("score")))

    def encode(self, annotation: Annotation, entry: Entry[Shapes], like: Shapes | None) -> Any:
        first = like.pieces[0] if like else None
        own = like if like and not annotation.new else Shapes(entry.home)
        pieces = [{"label": annotation.label} | each for each in _geometry(annotation, first)]
        points = keypoint_values(annotation.form, own.points, _name, _keypoint)
        group = own.pieces[0].get("group_id") if own.pieces else None
        several = len(pieces) > 1 or any(points)
        if not several and self._takes_track(annotation, like):
            rest, group = dict(annotation.attributes), None
            if type(rest.get("track_id")) is int:  # "difficult" marks a file that has those
                group, rest = rest.pop("track_id"), {"difficult": False} | rest
            annotation = replace(annotation, attributes=rest)
        elif several and len(own.members) < 2:
            taken = [each.pieces[0].get("group_id") for each in entry.records if each]
            if group is None or taken.count(group) > 1:  # or it would fall apart among the others
                group = int(max(filter(None, map(number, taken)), default=0)) + 1 + annotation.place
        return own.arranged(
            [each | {"group_id": group} | _details(annotation, first) for each in pieces],
            [each and each | {"group_id": group} for each in points],
        )

    def unread(self, record: Shapes) -> str:
        known = "label", "points", "shape_type", "flags", "difficult", "score", "attributes"
        return record.pieces[0].others(*known)

    def _takes_track(self, annotation: Annotation, like: Shapes | None) -> bool:
        if like is None:
            return self._tracks
        first = like.pieces[0]
        joins = annotation.new and annotation.form.kind == Kind.POLYGON  # it would become a piece
        apart = "track_id" in _dict(first, "attributes")
        return like.tracked and first.get("difficult") is not None and not joins and not apart


def _attributes(shape: Fields, tracked: bool) -> Fields:
    own = {key: shape[key] for key in ("difficult", "description") if shape.get(key)}
    if tracked and shape.get("difficult") is not None and type(shape.get("group_id")) is int:
        own["track_id"] = shape["group_id"]
    return _dict(shape, "flags") | own | _dict(shape, "attributes")


def _type(shape: Node) -> str:
    return str(shape.get("shape_type") or "polygon")  # old files have polygons alone


def _dict(shape: Node | Fields | None, key: str) -> Fields:
    return value if shape and isinstance(value := shape.get(key), dict) else {}


def _name(point: Node) -> str:
    return str(point.get("label"))


def _points(shape: Node) -> Floats:
    if (fewest := _FEWEST_POINTS.get(_type(shape))) is None:
        raise BadRecord(f"boxview does not know the shape_type {_type(shape)[:30]!r}.")
    return shape.points("points", fewest)


def _visibility(point: Node) -> int:
    return 1 if _dict(point, "flags").get("occluded") else 2


def _keypoint(key: NameKey, point: list[float], _own: Node | None) -> Fields | None:
    value = {"label": key[0], "points": rounded([point[:2]]), "shape_type": "point"}
    return value | {"flags": {"occluded": True} if point[2] == 1 else {}} if point[2] else None


def _mask(shape: Node, corners: Floats, size: Size) -> Mask:
    from PIL import Image

    try:
        picture = Image.open(io.BytesIO(base64.b64decode(shape.get("mask"))), formats=["PNG"])
        window = np.asarray(picture.convert("L")) > 0
    except (OSError, TypeError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise BadRecord('"mask" is not a PNG picture.') from None
    return Mask.from_window(window, corners.min(axis=0).astype(int).tolist(), size)


def _geometry(annotation: Annotation, like: Node | None) -> list[Fields]:
    shape, edges = annotation.form.shape, annotation.form.edges
    own_type = _type(like) if like and not annotation.new else ""
    variant = like is not None and "difficult" in like.value  # X-AnyLabeling's

    def fields(points: Any, kind: str, **more: Any) -> Fields:
        return {"points": rounded(points), "shape_type": kind, **more}

    if isinstance(shape, OrientedBox) and (own_type == "rotation" or variant):
        angle = rounded(math.radians(shape.angle % 360), 6)
        return [fields(shape.corners, "rotation", direction=angle)]
    if isinstance(shape, OrientedBox):
        return [fields(shape.corners, "oriented_rectangle")]
    if isinstance(shape, Mask) and shape.area:
        from PIL import Image

        Image.fromarray(shape.window).convert("L").save(png := io.BytesIO(), "PNG")
        corners = shape.edges.reshape(2, 2) - [[0], [1]]  # the last pixel, not the edge after it
        return [fields(corners, "mask", mask=base64.b64encode(png.getvalue()).decode())]
    if isinstance(shape, Figure) and shape.name == "point" and annotation.form.keypoint_names:
        return [fields(shape.points, "points")]  # a "point" would be one of its keypoints
    if isinstance(shape, Figure) and shape.name != "ellipse":
        several = len(shape.points) > 1
        usual = {"line": "linestrip", "point": "point" + "s" * several}.get(shape.name, shape.name)
        return [fields(shape.points, own_type if own_type.startswith(shape.name) else usual)]
    if shape is not None and shape.area:
        return [fields(outline, "polygon") for outline in shape.outlines()]
    if like is not None and own_type == "rectangle":  # its corners keep their order
        was = _points(like)
        low, high = geometry.bounds(was).reshape(2, 2)
        if (low < high).all():
            return [fields(np.where(was - low < high - was, edges[:2], edges[2:]), "rectangle")]
    return [fields(geometry.corners(edges) if variant else edges.reshape(2, 2), "rectangle")]


def _details(annotation: Annotation, like: Node | None) -> Fields:
    """LabelMe has yes/no flags and a description; X-AnyLabeling adds the rest."""
    rest, keys = dict(annotation.attributes), like.value if like else {}
    details = {"description": rest.pop("description", "")}
    if "difficult" in keys or "difficult" in rest:
        details["difficult"] = bool(rest.pop("difficult", False))
    if "score" in keys or annotation.score is not None:
        details["score"] = annotation.score
    apart = _dict(like, "attributes")
    details["flags"] = {k: v for k, v in rest.items() if isinstance(v, bool) and k not in apart}
    others = {key: value for key, value in rest.items() if key not in details["flags"]}
    return details | ({"attributes": others} if others or "attributes" in keys else {})

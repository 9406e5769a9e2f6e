"""Label Studio's JSON export: tasks whose annotations hold results, in percent of the image."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from functools import partial
from itertools import zip_longest
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.files.survey import kind_of
from boxview.formats.carriers.base import BadRecord, Home, number, rounded
from boxview.formats.carriers.json import Node
from boxview.formats.carriers.xml import XmlFile
from boxview.formats.codec import (
    Annotation,
    Entry,
    Findings,
    Folders,
    Holds,
    Listed,
    Reading,
    declared_size,
)
from boxview.formats.columns import Columns
from boxview.formats.discovery.image_paths import without_upload_prefix
from boxview.formats.discovery.layout import Layout
from boxview.formats.export.job import ExportJob, Output
from boxview.formats.options import AmbiguousDataset, Choice, Options
from boxview.formats.shared.json_list import JsonList, StartedOnDemand
from boxview.model import geometry
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Figure, Kind, OrientedBox, Polygon, Size
from boxview.model.skeleton import name_keys

Fields = dict[str, Any]
Region = list[Node]  # the results that share an id: a shape, and what controls say of it

_CONTROLS = {"rectangle": "Rectangle", "polygon": "Polygon", "keypoint": "KeyPoint"}
_CONTROLS |= {"ellipse": "Ellipse"}
_PLACES = {"x", "points", "rle", "vertices", "sequence", "imageDataURL"}  # in a region's value
_SIGNS = re.compile(r'"(?:from_name|was_cancelled|total_annotations)"|"result"\s*:\s*\[')
_LOCAL_FILES = "/data/local-files/?d="


class Regions(Struct):
    """One object: a region, its further pieces, and then its points."""

    members: list[Region]
    home: Home
    relations: list[Node] = []  # that start or end at one of them

    @property
    def line(self) -> int | None:
        return self.members[0][0].line

    def change(self, old: list[Any], new: list[Any]) -> None:
        for region, before, after in zip_longest(self.members, old, new):
            if region is None:
                self.append([after], self)
            elif after is None:
                self._remove(region)
            else:
                for result, was, now in zip(region, before, after, strict=True):
                    result.change(was, now)

    def remove(self) -> None:
        for region in self.members:
            self._remove(region)

    def _remove(self, region: Region) -> None:
        own = region[0].get("id")
        ends = (each for each in self.relations if own in (each.get("from_id"), each.get("to_id")))
        for result in (*region, *ends):
            result.remove()

    def append(self, value: list[Any], like: Regions | None = None) -> None:
        for result in (result for region in value for result in region or ()):
            self.home.append(result, like and like.members[0][0])


class LabelStudio(JsonList[Regions]):
    name, title = "label-studio", "Label Studio"
    described = "A JSON file of tasks for each split, and the configuration to import it with."
    looks_for = "a .json file of tasks with results"
    options = ("names", "annotator")
    layouts = {"tasks": Folders("train/tasks.json", "{split}/images", "{split}/tasks.json")}
    holds = Holds(tuple(set(Kind) - {Kind.PARTS, Kind.MASK}), scores=True)
    notation = replace(NOTATIONS["coco-norm"], whole=100).called("Label Studio", *"xywh")

    def __init__(self, annotator: str | None = None) -> None:
        super().__init__()
        self._annotator = annotator
        self._rivals: dict[str, list[str]] = {}  # who labelled each task that several did
        self._controls: dict[str, tuple[Any, Any]] = {}  # from_name and to_name, by type
        self._data_key, self._highest_id, self._new_ids = "image", 0, dict[str, int]()
        self._served = False  # new paths are addresses of Label Studio's local files

    def sniff(self, sample: str) -> bool:
        return '"data"' in sample and _SIGNS.search(sample) is not None

    def for_reading(self, layout: Layout, options: Options) -> LabelStudio:
        return LabelStudio(options.annotator)

    # Tasks

    def entry(self, item: Node) -> Entry[Regions]:
        if (key := _image_key(item)) is None:
            raise BadRecord('The task\'s "data" names no image.')
        self._data_key, name = key, item.get("data")[key]
        self._highest_id = max(self._highest_id, int(number(item.get("id")) or 0))
        if (annotation := self._chosen(item, name)) is None:
            return Entry((), Regions([], StartedOnDemand(partial(_start, item))), name)
        results = annotation.items("result")
        sizes = (declared_size(r.get("original_width"), r.get("original_height")) for r in results)
        for result in results:
            self._controls.setdefault(
                _type(result), (result.get("from_name"), result.get("to_name"))
            )
        return Entry(
            _objects(results), Regions([], results), name, next(filter(all, sizes), (0, 0))
        )

    def _chosen(self, task: Node, name: str) -> Node | None:
        """A file made for import has predictions alone. In an export they are no labels."""
        keys = (key for key in ("annotations", "completions", "predictions") if key in task.value)
        done = [
            each for each in task.items(next(keys, "annotations")) if isinstance(each.value, dict)
        ]
        done = [each for each in done if not each.get("was_cancelled")]
        latest = sorted(done, key=lambda each: str(each.get("updated_at") or ""))
        true = [each for each in latest if each.get("ground_truth")]
        people = {_person(each): each for each in (latest if self._annotator else true or latest)}
        if len(people) > 1:
            self._rivals[name] = list(people)
        return people.get(self._annotator or "") or next(reversed(true or latest), None)

    def image_paths(self, layout: Any, file: str, split: str, columns: Columns) -> list[str | None]:
        named = replace(columns, images=[(_path(name), own) for name, own in columns.images])
        paths = super().image_paths(layout, file, split, named)
        # An upload that is not here goes by its first name, if no other had that too.
        firsts = [path and without_upload_prefix(path) for path in paths]
        uses = Counter(firsts)
        return [
            first if first != path and uses[first] == 1 and not os.path.exists(path or "") else path
            for path, first in zip(paths, firsts, strict=True)
        ]

    def settle(self, found: Findings) -> Reading:
        people = Counter(person for each in self._rivals.values() for person in each)
        if people and self._annotator not in people:
            raise _doubt(found, people, len(self._rivals))
        if people:
            lacking = sum(self._annotator not in each for each in self._rivals.values())
            rest = f", or the latest in {lacking:,} where there is none" if lacking else ""
            found.layout.notices.append(
                f"Several people labelled {counted(len(self._rivals), 'task')}. The work of "
                f"annotator {self._annotator} is shown{rest}; the others' stays in the "
                "file (--annotator)."
            )
        return Reading(self.title, self.notation, Options(annotator=self._annotator))

    def add_entry(self, root: Node, entry: Entry[Regions]) -> Regions:
        own = self._new_ids.setdefault(entry.name, self._highest_id + len(self._new_ids) + 1)
        served = _LOCAL_FILES + quote(f"{entry.split}/{entry.name}")
        name = served if self._served else _address(entry.name)
        annotation = {"result": (results := Listed())}
        root.append({"id": own, "data": {self._data_key: name}, "annotations": [annotation]})
        return Regions([], results)

    def restate_entry(self, entry: Entry[Regions], name: str, split: str) -> None:
        assert isinstance(entry.record, Node)
        entry.record["data"].set(_image_key(entry.record) or "", _address(name))

    # Regions

    def decode(self, record: Regions, entry: Entry[Regions]) -> Annotation:
        (pieces, points), first = _parts(record), record.members[0]
        form = _form(pieces, entry.size)
        if points:
            keypoints = np.array([[*_form([each], entry.size).edges[:2], 2] for each in points])
            form = Form(form.edges, form.shape, keypoints, tuple(map(_label, points)))
        attributes = {str(each.get("from_name")): _answer(each) for each in first[1:]}
        attributes = {key: value for key, value in attributes.items() if value is not None}
        return Annotation(_label(first), form, attributes, number(first[0].get("score")))

    def encode(self, annotation: Annotation, entry: Entry[Regions], like: Regions | None) -> Any:
        """Values pair with regions by position, so further pieces go last."""
        pieces, points = _parts(like) if like and not annotation.new else ([], [])
        seed = f"{entry.name} {annotation.place} {len(entry.records)} {annotation.form.edges}"
        main = pieces[0][0].get("id") if pieces else _new_id(seed)

        def region(own: Region | None, key: object, label: str, kind: str, value: Fields) -> Any:
            if own is not None and _shape(own[0]) == kind:
                return [_changed(each, value, label) for each in own]
            ids = {"id": _new_id(f"{seed} {key}"), "parentID": main} if key else {"id": main}
            if own is not None and len(own) > 1:
                raise BoxviewError(
                    "A region with several results cannot become another kind of shape. Nothing "
                    "was saved. Undo that, or export your version."
                )
            return self._results(ids, label, kind, value, entry.size, annotation.score)

        shapes = enumerate(_geometry(annotation.form, entry.size))
        outline = [region(_at(pieces, i), i, str(annotation.label), *each) for i, each in shapes]
        placed = dict(zip(name_keys(map(_label, points)), points, strict=True))
        named, values = annotation.form.named_keypoints(), {}
        for key, (name, (x, y, seen)) in zip(name_keys(n for n, _ in named), named, strict=True):
            [point] = _geometry(Form.of(Figure("point", [x, y])), entry.size)
            values[key] = region(placed.get(key), key, name, *point) if seen else None
        count = len(pieces) or len(outline)
        kept = [*outline[:count], *[None] * (count - len(outline))]
        return [*kept, *(values.get(key) for key in {**placed, **values}), *outline[count:]]

    def _results(
        self, ids: Fields, label: str, kind: str, value: Fields, size: Size, score: float | None
    ) -> list[Fields]:
        """A project's labels belong to the tool that draws, or to a control of their own."""
        apart = f"{kind}labels" not in self._controls and {kind, "labels"} <= self._controls.keys()
        image = {"original_width": size[0], "original_height": size[1], "image_rotation": 0}
        results = []
        for own in (kind, "labels") if apart else (f"{kind}labels",):
            to_name = next((to_name for _, to_name in self._controls.values() if to_name), "image")
            names = zip(
                ("from_name", "to_name"), self._controls.get(own, (kind, to_name)), strict=True
            )
            labels = {} if own == kind else {own: [label]}
            results.append({**ids, "type": own, **dict(names), **image, "value": value | labels})
        return [each | ({} if score is None else {"score": score}) for each in results]

    def refusal(self, form: Form) -> str | None:
        if _is_line(form):
            return "Label Studio files cannot hold open lines or sets of points."
        return super().refusal(form)

    def export(self, job: ExportJob) -> Output:
        from boxview.formats.export.writing import write_dataset

        codec, lines, points = LabelStudio(), np.zeros(len(job.rows), dtype=bool), []
        for index, form in job.each_form(np.flatnonzero(job.kinds == Kind.FIGURE), "Checking"):
            lines[index] = _is_line(form)
            if not lines[index] and not form.area:
                points.append(job.data.label_of(int(job.rows[index])))
        job.note(lines, "open lines and sets of points", "only their boxes are written")
        hidden = np.zeros(len(job.rows), dtype=bool)
        for index, form in job.each_form(np.flatnonzero(job.kinds == Kind.POSE), "Checking"):
            hidden[index] = any(seen == 1 for _, (_, _, seen) in form.named_keypoints())
        job.note(hidden, "poses with hidden keypoints", "those are written as visible")
        codec._served = True
        output = write_dataset(codec, job)
        keypoints = [name for s in job.data.skeletons_of(job.rows).values() for name in s.names]
        config = _config(job.data.classes.names, list(dict.fromkeys([*keypoints, *points])))
        output.files = {**output.files, "label_config.xml": lambda: [config]}
        return output


def _image_key(task: Node) -> str | None:
    """The key is the project's choice."""
    data = task.get("data")
    texts = (
        {k: v for k, v in data.items() if v and isinstance(v, str)} if type(data) is dict else {}
    )
    pictures = (key for key, text in texts.items() if kind_of(_path(text)) == "image")
    return "image" if "image" in texts else next(pictures, next(iter(texts), None))


def _path(address: str) -> str:
    """Leave out what signs an address, and the server's own folders."""
    if "?d=" in address:
        return unquote(address.partition("?d=")[2])
    return unquote(address.partition("?")[0]) if "://" in address else address


def _address(name: str) -> str:
    """Escape a file's name that has been put behind the folders of another task's address."""
    folders, found, own = name.rpartition("/" if "/" in name.rpartition("?d=")[2] else "?d=")
    return folders + found + quote(own) if "?d=" in name or "://" in name else name


def _person(annotation: Node) -> str:
    person = annotation.get("completed_by", annotation.get("model_version"))
    return str((person.get("email") or person.get("id")) if isinstance(person, dict) else person)


def _doubt(found: Findings, people: Counter[str], tasks: int) -> AmbiguousDataset:
    layout, names = found.layout, sorted(people)
    options = Options(format=layout.format, labels=found.options.labels)
    choices = [
        Choice(
            f"Annotator {name}",
            [f"Labelled {people[name]:,} of those tasks."],
            layout.root,
            replace(options, annotator=name),
        )
        for name in names
    ]
    lines = [f"  --annotator {c.options.annotator}\n      {c.reasons[0]}" for c in choices]
    files = some_of([os.path.normpath(each) for each in layout.label_places])
    heading = f"In {files}, several people labelled {counted(tasks, 'task')}. Choose whose to show:"
    return AmbiguousDataset("\n".join([heading, *lines]), choices)


def _start(task: Node) -> Listed:
    task.items("annotations").append({"result": (results := Listed())})
    return results


def _type(result: Node) -> str:
    return str(result.get("type")).lower()


def _shape(result: Node) -> str:
    """A Labels control may stand for its region alone, and then only its value tells."""
    if _type(result) == "labels":
        signs = {"points": "polygon", "radiusX": "ellipse", "height": "rectangle"}
        return next((kind for key, kind in signs.items() if key in _value(result)), "labels")
    return _type(result).removesuffix("labels")


def _is_placed(result: Node) -> bool:
    return _shape(result) in _CONTROLS or bool(_PLACES & _value(result).keys())


def _objects(results: Node) -> list[Regions]:
    """A point whose parent is a shape is its keypoint, and a polygon of its class is a piece."""
    by_id: dict[object, Region] = {}
    for place, result in enumerate(results):
        by_id.setdefault(str(result.get("id") or (place,)), []).append(result)
    for region in by_id.values():
        region.sort(key=lambda each: (_shape(each) not in _CONTROLS, _type(each) == "labels"))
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
    relations = [each for each in results if _type(each) == "relation"]
    return [
        Regions(
            [first, *sorted(rest, key=lambda r: _shape(r[0]) == "keypoint")], results, relations
        )
        for first, *rest in objects.values()
    ]


def _parts(record: Regions) -> tuple[list[Region], list[Region]]:
    points = [each for each in record.members[1:] if _shape(each[0]) == "keypoint"]
    return record.members[: len(record.members) - len(points)], points


def _at(regions: list[Region], index: int) -> Region | None:
    return regions[index] if index < len(regions) else None


def _value(result: Node) -> Fields:
    return value if isinstance(value := result.get("value"), dict) else {}


def _labels(region: Region) -> list[Any]:
    found = (_value(each).get(_type(each)) for each in region if _type(each).endswith("labels"))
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
    if kind not in _CONTROLS:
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


def _is_line(form: Form) -> bool:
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
    if shape is None or _is_line(form):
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
    own, key = _value(result), _type(result)
    placed = {name: each for name, each in value.items() if name in own or name == "rotation"}
    named = key.endswith("labels") and isinstance(own.get(key), list) and own[key]
    labels = {key: [label, *own[key][1:]]} if named else {}
    names = {"type": result.get("type"), "from_name": result.get("from_name")}
    return {**names, "value": placed | labels}


def _new_id(seed: str) -> str:
    return hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:10]


def _config(classes: list[str], points: list[str]) -> bytes:
    """Return the labelling configuration of a project that takes an export."""
    view: Fields = {"Image": {"@name": "image", "@value": "$image"}}
    for kind, control in _CONTROLS.items():
        labels = [{"@value": name} for name in classes]
        if kind == "keypoint":
            labels = [{"@value": name, "@model_index": str(n)} for n, name in enumerate(points)]
        if labels:
            view[f"{control}Labels"] = {"@name": kind, "@toName": "image", "Label": labels}
    return XmlFile.written({"View": view})

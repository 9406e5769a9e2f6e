"""Ultralytics' NDJSON: a line about the dataset, then one for each image.

The images' addresses are signed, so they are never fetched, shown or exported.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.formats.carriers.base import BadRecord, number, points_in, rounded
from boxview.formats.carriers.json import Node
from boxview.formats.carriers.json_lines import JsonLines
from boxview.formats.codec import Annotation, Entry, Findings, Holds, Listed, Reading, declared_size
from boxview.formats.shared.json_list import JsonList, StartedOnDemand, text_in
from boxview.model import geometry, limits
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Kind, OrientedBox, Polygon
from boxview.model.skeleton import Skeleton

_TASKS = {"detect": Kind.BOX, "segment": Kind.POLYGON, "obb": Kind.ORIENTED, "pose": Kind.POSE}
_KEYS = {"boxes": Kind.BOX, "segments": Kind.POLYGON, "obb": Kind.ORIENTED, "pose": Kind.POSE}


class Ndjson(JsonList[Node]):
    name, title, extension, carrier = "ndjson", "Ultralytics NDJSON", "ndjson", JsonLines
    looks_for = "an .ndjson file with a dataset line"
    lists_classes, states_splits = True, True
    holds = Holds(by_name=False)
    notation = NOTATIONS["yolo"].called("NDJSON")

    def __init__(self) -> None:
        super().__init__()
        self._about: dict[str, Any] = {}  # the dataset's line
        self._about_span = 0, 0
        self._kind, self._key = Kind.BOX, "boxes"  # of its rows
        self._keypoints, self._width = 0, 0  # in a pose, and the numbers for each

    def sniff(self, sample: str) -> bool:
        first = sample.lstrip().partition("\n")[0]
        return '"type"' in first and ('"dataset"' in first or '"file"' in first)

    def name_key(self, item: Node) -> str:
        return "file"

    def entry(self, item: Node) -> Entry[Node] | None:
        if item.get("type") == "dataset":
            self._take_header(item)
            return None
        if not isinstance(lists := item.get("annotations") or {}, dict):
            raise BadRecord('"annotations" is not an object.')
        size = declared_size(item.get("width"), item.get("height"))
        name, split = text_in(item, "file"), str(item.get("split") or "")
        if not lists:
            return Entry((), StartedOnDemand(lambda: self._start(item)), name, size, split)
        keys = [key for key in lists if key != "classification"]
        used = [key for key in keys if lists[key]]
        records = [row for key in used for row in item["annotations"].items(key)]
        if len(used) == 1 and _KEYS.get(used[0], Kind.BOX) == self._kind:
            self._key = used[0]
        return Entry(records, item["annotations"].items(self._key), name, size, split)

    def _start(self, item: Node) -> Listed:
        item.set("annotations", {self._key: (rows := Listed())})
        return rows

    def _take_header(self, line: Node) -> None:
        self._about, self._kind = line.value, _TASKS.get(str(line.get("task")), Kind.BOX)
        self._about_span = line.span
        self._key = next(key for key, kind in _KEYS.items() if kind == self._kind)
        self.holds = replace(self.holds, kinds=(Kind.BOX, self._kind))
        if (shape := points_in(line.get("kpt_shape"))) is not None and shape[0, 1] in (2, 3):
            self._keypoints, self._width = shape[0].astype(int).tolist()

    def add_entry(self, root: JsonLines, entry: Entry[Node]) -> Listed:
        image = {"type": "image", "file": entry.name, "width": entry.size[0]}
        image |= {"height": entry.size[1], "split": entry.split or "train"}
        root.append({**image, "annotations": {self._key: (rows := Listed())}})
        return rows

    def restate_entry(self, entry: Entry[Node], name: str, split: str) -> None:
        assert isinstance(entry.record, Node)
        entry.record.change(
            {"file": entry.name, "split": entry.split}, {"file": name, "split": split}
        )

    def decode(self, record: Node, entry: Entry[Node]) -> Annotation:
        row = points_in(record.value, 1)
        if row is None or len(row) < 5 or row[0, 0] % 1:
            raise BadRecord("The row is not a class number and four or more numbers.")
        label, values, kind = int(row[0, 0]), row[1:, 0], self._kind_of(record)
        if len(values) == 4 or kind == Kind.POSE:
            form = Form(self.notation.to_edges(values[:4], entry.size))
            if len(values) > 4:
                form = replace(form, keypoints=self._pose(values[4:]) * [*entry.size, 1])
            return Annotation(label, form)
        if len(values) % 2 or (kind == Kind.ORIENTED and len(values) != 8):
            raise BadRecord(f"The row has {len(row)} numbers, which fit no shape.")
        points = values.reshape(-1, 2) * entry.size
        shape = OrientedBox.from_corners(points) if kind == Kind.ORIENTED else Polygon(points)
        return Annotation(label, Form.of(shape))

    def unread(self, record: Node) -> str:
        return ""

    def _kind_of(self, record: Node) -> Kind:
        return _KEYS.get(str(record.parent.key), self._kind)

    def _pose(self, values: Any) -> Any:
        if not self._width:  # no kpt_shape, so the first pose tells
            self._width = (
                3 if len(values) % 3 == 0 and np.isin(values[2::3], (0, 1, 2)).all() else 2
            )
            self._keypoints = len(values) // self._width
        if len(values) != self._keypoints * self._width:
            raise BadRecord(f"The row does not hold {self._keypoints} keypoints.")
        points = values.reshape(-1, self._width)
        return points if self._width == 3 else np.column_stack([points, 2 * (points > 0).any(1)])

    def encode(self, annotation: Annotation, entry: Entry[Node], like: Node | None) -> list[Any]:
        form = annotation.form
        kind = self._kind if annotation.new or like is None else self._kind_of(like)
        plain = form.shape is None and like is not None and not annotation.new and len(like) == 5
        if form.shape is not None or (kind in (Kind.POLYGON, Kind.ORIENTED) and not plain):
            outline = geometry.corners(form.edges) if form.shape is None else form.outlines()[0]
            return [annotation.number, *rounded((outline / entry.size).ravel(), 6)]
        row = [annotation.number, *rounded(self.notation.from_edges(form.edges, entry.size), 6)]
        if kind == Kind.POSE:
            points = np.zeros((self._keypoints, 3)) if form.keypoints is None else form.keypoints
            for x, y, seen in rounded(points / [*entry.size, 1], 6):
                row += [x, y] if self._width == 2 else [x, y, int(seen)]
        return row

    def refusal(self, form: Form) -> str | None:
        if form.keypoints is not None and self._keypoints not in (0, len(form.keypoints)):
            return f"The poses in this file have {self._keypoints} keypoints."
        if form.shape is not None and len(form.outlines()) > 1:
            return f"These {self.title} files cannot hold shapes of several pieces."
        return super().refusal(form)

    def settle(self, found: Findings) -> Reading:
        names = self._about.get("class_names")
        pairs = enumerate(names) if isinstance(names, list) else ()
        for key, name in names.items() if isinstance(names, dict) else pairs:
            if (own := number(key)) is not None and 0 <= own <= limits.CLASS_NUMBER:
                found.listed.setdefault(int(own), str(name))
        return super().settle(found)

    def skeletons(self, found: Findings, classes: ClassTable) -> dict[int, Skeleton]:
        if not (found.columns.kind == Kind.POSE).any():
            return {}
        flips = points_in(self._about.get("flip_idx"), 1)
        mirrored = () if flips is None else flips.ravel().astype(int).tolist()
        return dict.fromkeys(classes.order, Skeleton.of(self._keypoints, flips=mirrored))

    def restate_classes(self, root: JsonLines, read: ClassTable, current: Dataset) -> None:
        if not self._about:
            raise BoxviewError(
                "The file has no line about the dataset, which would name the classes. Nothing "
                "was saved. Mend its first line, or export your version."
            )
        line = next(each for each in root if each.span == self._about_span)
        old, new = (
            {str(table[i].number): table[i].name for i in table.order if table[i].named}
            for table in (read, current.classes)
        )
        if isinstance(line.get("class_names"), dict):
            line["class_names"].change(old, new)
        else:
            line.set("class_names", new)

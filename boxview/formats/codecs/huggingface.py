"""The metadata.jsonl of a Hugging Face imagefolder: a line for each image, with its objects."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from boxview.formats.carriers.base import (
    BadRecord,
    Home,
    Verbatim,
    number,
    points_in,
    rounded,
    truth,
)
from boxview.formats.carriers.json import Node
from boxview.formats.carriers.json_lines import JsonLines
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
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.place import sample_of
from boxview.formats.options import Options
from boxview.formats.shared.json_list import JsonList, StartedOnDemand, text_in
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS

Fields = dict[str, Any]

_BOXES = ("bbox", "bboxes", "boxes")
_CLASSES = ("categories", "category", "category_id", "category_ids", "label", "labels")
_SOME_BOX = re.compile(f'"(?:{"|".join(_BOXES)})"')
_NAMED_CLASS = re.compile(rf'"({"|".join(_CLASSES)})"\s*:\s*\[?\s*"')
_CARD_NAMES = re.compile(r"class_label:\s+names:((?:\s+'?\d+'?: .*)+)")


class Parallel(Struct):
    """One place in each of an image's lists. Without a place, the home of new ones."""

    lists: dict[str, Any]
    place: int = -1

    @property
    def line(self) -> int | None:
        return next(iter(self.lists.values())).line  # type: ignore[no-any-return]

    def get(self, key: str) -> Any:
        return self.lists[key].value[self.place] if key in self.lists else None

    def change(self, old: Fields, new: Fields) -> None:
        for key in self.lists.keys() & new.keys():
            if old[key] != new[key]:
                self.lists[key][self.place].change(old[key], new[key])

    def remove(self) -> None:
        for each in self.lists.values():
            each[self.place].remove()

    def append(self, value: Fields, like: Any = None) -> None:
        for key, each in self.lists.items():
            each.append(value.get(key))


class HuggingFace(JsonList[Any]):
    name, title, extension, carrier = "huggingface", "Hugging Face", "jsonl", JsonLines
    described = "A metadata.jsonl beside each split's images. The datasets library reads it."
    looks_for = "metadata.jsonl with boxes"
    options = ("names", "notation")
    layouts = {"imagefolder": Folders("train/metadata.jsonl", labels="{split}/metadata.jsonl")}
    holds = Holds(by_name=False, fixed_numbers=True)
    notation = NOTATIONS["coco"].called(title)

    def __init__(self) -> None:
        super().__init__()
        self._keys = ["bbox", "categories"]  # of the objects; the library wants all lines alike
        self._box, self._class = self._keys
        self._parallel, self._sized, self._seen = True, False, False
        self._highest_id, self._new_ids = -1, dict[tuple[str, int], int]()
        self._twins: dict[str, Fields] = {}  # by class: what other lists call it

    def sniff(self, sample: str) -> bool:
        return '"file_name"' in sample and '"objects"' in sample and bool(_SOME_BOX.search(sample))

    def for_reading(self, layout: Layout, options: Options) -> HuggingFace:
        codec = HuggingFace()
        if named := _NAMED_CLASS.search(sample_of(layout.label_places[0]) or ""):
            codec.holds, codec._class = Holds(), named[1]
        return codec

    def name_key(self, item: Node) -> str:
        return "file_name"

    def entry(self, item: Node) -> Entry[Any]:
        name, objects = text_in(item, "file_name"), item.get("objects")
        size = declared_size(item.get("width"), item.get("height"))
        self._sized = all(size)
        if not objects and objects != []:
            return Entry((), StartedOnDemand(lambda: self._start(item.set)), name, size)
        example = objects[0] if isinstance(objects, list) and objects else objects
        if isinstance(example, dict) and not self._seen:
            self._take_keys(example, parallel=example is objects)
        if isinstance(objects, list):
            return Entry(list(item["objects"]), item["objects"], name, size)
        if not isinstance(objects, dict) or not isinstance(objects.get(self._box), list):
            raise BadRecord(f'"objects" has no list called "{self._box}".')
        count, node = len(objects[self._box]), item["objects"]
        lists = {k: node[k] for k, v in objects.items() if isinstance(v, list) and len(v) == count}
        if self._class not in lists:
            raise BadRecord(f'"objects" does not have one of "{self._class}" for each box.')
        return Entry(
            [Parallel(lists, place) for place in range(count)], Parallel(lists), name, size
        )

    def _take_keys(self, example: Fields, *, parallel: bool) -> None:
        classes = (self._class,) if self.holds.by_name else _CLASSES
        box, label = (next((k for k in keys if k in example), None) for keys in (_BOXES, classes))
        if box and label:
            self._keys, self._box, self._class = list(example), box, label
            self._parallel, self._seen = parallel, True

    def _start(self, put: Callable[[str, Any], None]) -> Home:
        """Give a line its objects, none so far."""
        if self._parallel:
            put("objects", lists := {key: list[Any]() for key in self._keys})
            return Parallel(lists)
        put("objects", objects := Listed())
        return objects

    def add_entry(self, root: JsonLines, entry: Entry[Any]) -> Home:
        size = {"width": entry.size[0], "height": entry.size[1]} if self._sized else {}
        root.append(line := {"file_name": entry.name, **size})
        return self._start(line.__setitem__)

    def decode(self, record: Any, entry: Entry[Any]) -> Annotation:
        if (box := points_in(record.get(self._box), 4)) is None or len(box) > 1:
            raise BadRecord(f'"{self._box}" does not hold four numbers.')
        label, numbered = record.get(self._class), number(record.get(self._class))
        if not self.holds.by_name and numbered is not None and not numbered % 1:
            label = int(numbered)
        elif not self.holds.by_name or not isinstance(label, str):
            raise BadRecord(f'"{self._class}" holds {str(label)[:30]!r}, unlike the other objects.')
        if type(own := record.get("id")) is int:
            self._highest_id = max(self._highest_id, own)
        if str(label) not in self._twins:
            self._twins[str(label)] = {k: record.get(k) for k in _CLASSES if k in self._keys}
        crowd = {"iscrowd": True} if truth(record.get("iscrowd")) else {}
        form = Form(self.notation.to_edges(box[0], entry.size))
        return Annotation(label, form, crowd, number(record.get("score")))

    def encode(self, annotation: Annotation, entry: Entry[Any], like: Any) -> Fields:
        edges, decimals = annotation.form.edges, 6 if self.notation.normalized else 2
        box = rounded(self.notation.from_edges(edges, entry.size), decimals)
        label = annotation.label if self.holds.by_name else annotation.number
        value = dict.fromkeys(self._keys) | self._twins.get(str(label), {})
        # The library refuses splits whose numbers are of different types.
        value[self._box] = box if self._seen else [Verbatim(each) for each in box]
        value |= {self._class: label, "area": rounded(geometry.areas(edges))}
        value |= {"score": annotation.score, "iscrowd": int("iscrowd" in annotation.attributes)}
        if annotation.new:
            unused = self._highest_id + 1 + len(self._new_ids)
            value["id"] = self._new_ids.setdefault((entry.name, annotation.place), unused)
        return {key: value[key] for key in self._keys}

    def unread(self, record: Any) -> str:
        keys = record.lists if isinstance(record, Parallel) else record.value
        known = self._box, *_CLASSES, "id", "area", "iscrowd", "score"
        return " ".join(key for key in keys if key not in known and record.get(key) is not None)

    def settle(self, found: Findings) -> Reading:
        if not found.listed and not self.holds.by_name:
            found.listed |= _names_in_card(found.layout.top)
        numbers = self.notation.from_edges(found.columns.edges)
        sizes = found.images.size[found.entry_images[found.columns.entry]]
        key, reasons = found.options.notation, []
        if key is None:
            key, *others = _fitting(numbers, sizes)
            fields = " ".join(NOTATIONS[key].fields)
            reasons = [f"The files do not say how they write a box; {fields} fits best."]
            for other in others[:1]:
                rival = " ".join(NOTATIONS[other].fields)
                found.layout.notices.append(
                    f"Boxes were read as {fields}, but fit as {rival} too. "
                    f"If they look wrong, switch (--notation {other})."
                )
        self.notation = NOTATIONS[key].called(self.title)
        found.columns.edges = self.notation.to_edges(numbers, sizes)
        return Reading(self.title, self.notation, Options(notation=key), reasons)

    def to_pixels(self, columns: Any, sizes: Ints) -> dict[int, str]:
        return {}  # settle has done it


def _fitting(numbers: Floats, sizes: Ints) -> list[str]:
    """Return the notations in which about as many boxes as possible lie inside their images."""
    if not len(numbers):
        return ["coco"]
    shares = {}
    for key in ("yolo", "xyxy-norm", "coco-norm") if numbers.max() <= 2 else ("coco", "xyxy"):
        edges = NOTATIONS[key].to_edges(numbers, sizes)
        inside = (geometry.overshoot(edges, sizes) <= 2) & (geometry.extents(edges) > 0).all(axis=1)
        shares[key] = float(np.mean(inside))
    return [key for key, share in shares.items() if share >= max(shares.values()) - 0.1]


def _names_in_card(top: str) -> dict[int, str]:
    """The dataset card lists names under class_label, if there is only one such list."""
    lists = set(_CARD_NAMES.findall(sample_of(os.path.join(top, "README.md")) or ""))
    pairs = re.findall(r"(\d{1,5})'?: (.*)", lists.pop()) if len(lists) == 1 else []
    return {int(key): name.strip().strip("'\"") for key, name in pairs}

"""Label Studio's JSON export: tasks whose annotations hold results, in percent of the image."""

from __future__ import annotations

import os
import re
from collections import Counter
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from msgspec.structs import replace

from boxview.files.survey import kind_of
from boxview.formats.carriers.base import BadRecord, number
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
from boxview.formats.codecs.label_studio import regions
from boxview.formats.codecs.label_studio.regions import Regions
from boxview.formats.columns import Columns
from boxview.formats.discovery.image_paths import without_upload_prefix
from boxview.formats.discovery.layout import Layout
from boxview.formats.export.job import ExportJob, Output
from boxview.formats.options import AmbiguousDataset, Choice, Options
from boxview.formats.shared.json_list import JsonList, StartedOnDemand
from boxview.model.errors import counted, some_of
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Figure, Kind

_SIGNS = re.compile(r'"(?:from_name|was_cancelled|total_annotations)"|"result"\s*:\s*\[')
_LOCAL_FILES = "/data/local-files/?d="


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
        self._controls: regions.Controls = {}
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
            return Entry((), Regions(StartedOnDemand(partial(_start, item))), name)
        results = annotation.items("result")
        sizes = (declared_size(r.get("original_width"), r.get("original_height")) for r in results)
        for result in results:
            names = result.get("from_name"), result.get("to_name")
            self._controls.setdefault(regions.type_of(result), names)
        size = next(filter(all, sizes), (0, 0))
        return Entry(regions.objects_of(results), Regions(results), name, size)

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
        return Regions(results)

    def restate_entry(self, entry: Entry[Regions], name: str, split: str) -> None:
        assert isinstance(entry.record, Node)
        entry.record["data"].set(_image_key(entry.record) or "", _address(name))

    # Regions

    def decode(self, record: Regions, entry: Entry[Regions]) -> Annotation:
        return regions.decode(record, entry.size)

    def encode(self, annotation: Annotation, entry: Entry[Regions], like: Regions | None) -> Any:
        own = like if like and not annotation.new else Regions(entry.home)
        return regions.encode(annotation, entry, own, self._controls)

    def unread(self, record: Regions) -> str:
        return record.pieces[0].unread()

    def refusal(self, form: Form) -> str | None:
        if regions.is_line(form):
            return "Label Studio files cannot hold open lines or sets of points."
        if form.keypoints is not None and isinstance(form.shape, Figure) and not form.shape.closed:
            return "In Label Studio files a lone point cannot have keypoints."
        return super().refusal(form)

    def for_export(self, job: ExportJob) -> LabelStudio:
        (codec := LabelStudio())._served = True
        return codec

    def export(self, job: ExportJob) -> Output:
        lines, points = np.zeros(len(job.rows), dtype=bool), []
        for index, form in job.each_form(np.flatnonzero(job.kinds == Kind.FIGURE), "Checking"):
            lines[index] = regions.is_line(form)
            if not lines[index] and not form.area:
                points.append(job.data.label_of(int(job.rows[index])))
        job.note(lines, "open lines and sets of points", "only their boxes are written")
        hidden = np.zeros(len(job.rows), dtype=bool)
        for index, form in job.each_form(np.flatnonzero(job.kinds == Kind.POSE), "Checking"):
            hidden[index] = any(seen == 1 for _, (_, _, seen) in form.named_keypoints())
        job.note(hidden, "poses with hidden keypoints", "those are written as visible")
        output = super().export(job)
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


def _config(classes: list[str], points: list[str]) -> bytes:
    """Return the labelling configuration of a project that takes an export."""
    view: dict[str, Any] = {"Image": {"@name": "image", "@value": "$image"}}
    for kind, control in regions.CONTROLS.items():
        labels = [{"@value": name} for name in classes]
        if kind == "keypoint":
            labels = [{"@value": name, "@model_index": str(n)} for n, name in enumerate(points)]
        if labels:
            view[f"{control}Labels"] = {"@name": kind, "@toName": "image", "Label": labels}
    return XmlFile.written({"View": view})

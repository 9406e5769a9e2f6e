"""The labels that <meta> declares."""

from __future__ import annotations

from typing import Any

import numpy as np

from boxview.files.text import Text
from boxview.formats.carriers.base import Verbatim
from boxview.formats.carriers.xml import Element, XmlFile
from boxview.formats.codecs.cvat.shapes import written_name
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset


def about(root: Element) -> Element | None:
    """Return the task, job or project that a file is of."""
    meta = root.child("meta")
    return next((each for each in meta.children if each.child("labels")), None) if meta else None


def _labels(root: Element) -> list[Element]:
    labels = (own := about(root)) and own.child("labels")
    return labels.all("label") if labels else []


def _is_class(label: Element) -> bool:
    """Others are the points of a skeleton, and tags for whole images."""
    return bool(label.get("name")) and not label.get("parent") and label.get("type") != "tag"


def declared(root: Element) -> list[str]:
    return [label.get("name") or "" for label in _labels(root) if _is_class(label)]


def restate(root: Element, read: ClassTable, current: Dataset) -> None:
    """The classes take the declared labels' places in their order, each with its own element."""
    if (own := about(root)) is None or (home := own.child("labels")) is None:
        return
    classes, places = current.classes, [each for each in _labels(root) if _is_class(each)]
    known = {read.find(each.get("name") or ""): each for each in places}
    values: list[Any] = []
    for class_id in classes.order:
        if class_id in known:
            values.append(_renamed(known[class_id], classes[class_id].name))
        else:
            values += _declaration(current, class_id)
    for place, value in zip(places, [*values, *[None] * len(places)], strict=False):
        if value is None:
            place.remove()
        elif value != place.markup:
            place.replace({"label": value})
    if len(values) > len(places):
        home.append({"label": values[len(places) :]})
    for point in _labels(root):
        if (parent := read.find(point.get("parent") or "")) is None:
            continue
        if classes[parent].alive:
            point.change({"parent": read[parent].name}, {"parent": classes[parent].name})
        else:
            point.remove()


def _renamed(label: Element, name: str) -> Verbatim:
    file = XmlFile(Text(label.markup.encode()))
    file.root.change({"name": label.get("name")}, {"name": name})
    return Verbatim(file.patched().decode())


def _declaration(data: Dataset, class_id: int) -> list[dict[str, Any]]:
    """Return a class's label, with the attributes that it uses, and its skeleton's points."""
    rows = np.flatnonzero(data.boxes.alive & (data.boxes.label == class_id))
    used = (data.attributes[each] for each in np.unique(data.boxes.attributes[rows]).tolist())
    examples = {key: value for each in used for key, value in each.items() if key != "occluded"}
    if not np.isnan(data.boxes.score[rows]).all():
        examples["score"] = ""
    attributes = [_attribute(key, value) for key, value in examples.items()]
    name, skeleton = data.classes[class_id].name, data.skeletons_of(rows).get(class_id)
    label = {"name": name, "type": "skeleton" if skeleton else "any"}
    points = skeleton.names if skeleton else ()
    return [
        label | {"attributes": {"attribute": attributes}},
        *({"name": each, "type": "points", "attributes": "", "parent": name} for each in points),
    ]


def _attribute(name: str, example: object) -> dict[str, Any]:
    kind, default = ("checkbox", "false") if isinstance(example, bool) else ("text", "")
    usual = {"default_value": default, "values": default}
    return {"name": written_name(name), "mutable": "False", "input_type": kind, **usual}

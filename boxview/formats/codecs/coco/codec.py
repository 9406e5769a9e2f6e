"""COCO: JSON files that list images, annotations and categories, joined by ids."""

from __future__ import annotations

import re

from boxview.formats.carriers.base import number, truth
from boxview.formats.carriers.json import JsonFile, Node
from boxview.formats.codec import Annotation, Entry, Folders, Holds
from boxview.formats.codecs.coco.fields import (
    Fields,
    attributes_of,
    fields_of,
    form_of,
    without_geometry,
)
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.listed import ListKind, ListLayout, find_lists
from boxview.formats.discovery.place import Place
from boxview.formats.export.job import ExportJob, Output
from boxview.formats.format import Format
from boxview.formats.options import Options
from boxview.formats.sources.source import Source
from boxview.model.notation import NOTATIONS
from boxview.model.progress import Progress
from boxview.model.shapes import Kind, OrientedBox

_USUAL_NAME = re.compile(r"instances(?:_(.+))?|_annotations\.coco|labels|annotations?", re.I)
_SURE_NAME = re.compile(r"instances(?:_.+)?|_annotations\.coco", re.I)
_BOXES = re.compile('"bbox"|"segmentation"')
_MODELLED = ("id", "image_id", "category_id", "bbox", "area", "iscrowd", "score")


class Coco(Format[Node]):
    name, title, extension, carrier = "coco", "COCO", "json", JsonFile
    described = "One JSON file for all images. Detectron2, MMDetection and DETR read it."
    looks_for = "a .json file with images and annotations"
    for_trainers, per_image = True, False
    options = ()
    layouts = {
        "official": Folders(
            "Detectron2, MMDetection: annotations/, train/",
            labels="annotations/instances_{split}.json",
        ),
        "beside": Folders(
            "RF-DETR: train/_annotations.coco.json",
            labels="{split}/_annotations.coco.json",
        ),
    }
    kinds = (Kind.BOX, Kind.POLYGON, Kind.ORIENTED, Kind.POSE, Kind.MASK)
    holds = Holds(kinds, ("iscrowd",), attributes=True, scores=True, by_name=False)
    notation = NOTATIONS["coco"]

    def sniff(self, sample: str) -> bool | None:
        boxes = _BOXES.search(sample) is not None
        if '"segments_info"' in sample or ('"caption"' in sample and not boxes):
            return False
        listed = boxes or '"categories"' in sample or '"file_name"' in sample
        return ('"images"' in sample and listed) or None

    def find(self, place: Place) -> list[Layout]:
        kind = ListKind(self.name, "json", self.sniff, _USUAL_NAME, _SURE_NAME, _BOXES, True)
        return list(find_lists(place, kind))

    def decode(self, record: Node, entry: Entry[Node]) -> Annotation:
        crowd, ignored = record.get("iscrowd"), truth(record.get("ignore"))
        attributes = attributes_of(
            record.get("attributes"), None if crowd is None else truth(crowd), ignored
        )
        label, score = record.get("category_id"), number(record.get("score"))
        form = form_of(record.value)
        oriented = isinstance(form.shape, OrientedBox)
        return Annotation(
            label, form, without_geometry(attributes) if oriented else attributes, score
        )

    def encode_class(self, annotation: Annotation, like: Node) -> Fields:
        return {"category_id": annotation.number}

    def encode(self, annotation: Annotation, entry: Entry[Node], like: Node | None) -> Fields:
        return fields_of(annotation, like.value if like else {})

    def unread(self, record: Node) -> str:
        rest = [
            (key, value)
            for key, value in record.value.items()
            if key not in _MODELLED and value not in ([], None) and (key, value) != ("ignore", 0)
            if key != "attributes" or not isinstance(value, dict)
        ]
        return repr(sorted(rest)) if rest else ""

    # Records are joined by ids, in files too large to parse whole, so reading is COCO's own.

    def read(self, layout: Layout, options: Options, progress: Progress) -> Source:
        from boxview.formats.codecs.coco.read import read_coco

        assert isinstance(layout, ListLayout)
        return read_coco(Coco(), layout, options, progress)

    def adopt(self, bare: Source) -> Source:
        from boxview.formats.codecs.coco.read import adopt_as_coco

        return adopt_as_coco(Coco(), bare)

    def export(self, job: ExportJob) -> Output:
        from boxview.formats.codecs.coco.write import write_coco

        return write_coco(self, job)

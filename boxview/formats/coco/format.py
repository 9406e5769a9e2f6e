"""The COCO format."""

from __future__ import annotations

import os

import numpy as np

from boxview.files.text import Text
from boxview.formats.base import Capabilities, Format, Layout, Source
from boxview.formats.coco.columns import NO_ID
from boxview.formats.coco.file import CocoFile
from boxview.formats.coco.find import CocoLayout, find_coco
from boxview.formats.coco.read import coco_reading, read_coco
from boxview.formats.coco.records import Ids, Records
from boxview.formats.coco.scan import scan
from boxview.formats.coco.source import CocoSource, ImageLinks
from boxview.formats.coco.write import write_coco
from boxview.formats.discovery.place import Place
from boxview.formats.options import Options
from boxview.formats.output import ExportJob, Output
from boxview.model.progress import Progress

_BLANK = b'{"info": {}, "licenses": [],\n"categories": [],\n"images": [],\n"annotations": []}\n'


class Coco(Format):
    name = "coco"
    title = "COCO"
    described = "One JSON file for all images. Detectron2, MMDetection and DETR read it."
    looks_for = "a .json file with images and annotations"
    file_kinds = ("json",)
    capabilities = Capabilities(
        flags=("iscrowd",),
        attributes=True,
        layouts=(
            ("official", "annotations/instances_train.json and train/"),
            ("beside", "train/_annotations.coco.json beside the images"),
        ),
    )

    def find(self, place: Place) -> list[Layout]:
        return list(find_coco(place))

    def read(self, layout: Layout, options: Options, progress: Progress) -> Source:
        assert isinstance(layout, CocoLayout)
        return read_coco(layout, options, progress)

    def adopt(self, unlabelled: Source) -> Source:
        layout, dataset = unlabelled.layout.recast(CocoLayout, self.name), unlabelled.dataset
        path, ids = os.path.join(layout.root, "_annotations.coco.json"), Ids()
        file = CocoFile(path, "", unlabelled.files, Text(_BLANK))
        records = Records(ids, dataset.attributes)
        file.outline = scan(lambda start, end: _BLANK[start:end], records, lambda _: None)
        count = len(dataset.images)
        links = ImageLinks(np.zeros(count, np.int64), np.full(count, -1), np.full(count, NO_ID))
        reading = coco_reading(unlabelled.reading.settled)
        return CocoSource(layout, dataset, reading, unlabelled.files, [file], ids, links)

    def write(self, job: ExportJob) -> Output:
        return write_coco(job)

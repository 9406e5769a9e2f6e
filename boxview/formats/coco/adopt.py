"""Giving a folder of bare images a COCO file, which the first save creates."""

from __future__ import annotations

import os

import numpy as np

from boxview.files.text import Text
from boxview.formats.base import Source
from boxview.formats.coco.columns import NO_ID
from boxview.formats.coco.file import CocoFile
from boxview.formats.coco.find import CocoLayout
from boxview.formats.coco.read import coco_reading
from boxview.formats.coco.records import Ids, Records
from boxview.formats.coco.scan import scan
from boxview.formats.coco.source import CocoSource, ImageLinks

_BLANK = b'{"info": {}, "licenses": [],\n"categories": [],\n"images": [],\n"annotations": []}\n'


def adopt_as_coco(unlabelled: Source) -> CocoSource:
    layout, dataset = unlabelled.layout.recast(CocoLayout, "coco"), unlabelled.dataset
    path, ids = os.path.join(layout.root, "_annotations.coco.json"), Ids()
    file = CocoFile(path, "", unlabelled.files, Text(_BLANK))
    records = Records(ids, dataset.attributes)
    file.outline = scan(lambda start, end: _BLANK[start:end], records, lambda _: None)
    count = len(dataset.images)
    links = ImageLinks(np.zeros(count, np.int64), np.full(count, -1), np.full(count, NO_ID))
    reading = coco_reading(unlabelled.reading.settled)
    return CocoSource(layout, dataset, reading, unlabelled.files, [file], ids, links)

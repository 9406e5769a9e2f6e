"""The COCO format."""

from __future__ import annotations

from boxview.formats.base import Capabilities, Format, Layout, Source
from boxview.formats.coco.find import CocoLayout, find_coco
from boxview.formats.discovery.place import Place
from boxview.formats.options import Options
from boxview.formats.output import ExportJob, Output
from boxview.model.progress import Progress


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
        from boxview.formats.coco.read import read_coco

        assert isinstance(layout, CocoLayout)
        return read_coco(layout, options, progress)

    def adopt(self, unlabelled: Source) -> Source:
        from boxview.formats.coco.adopt import adopt_as_coco

        return adopt_as_coco(unlabelled)

    def write(self, job: ExportJob) -> Output:
        from boxview.formats.coco.write import write_coco

        return write_coco(job)

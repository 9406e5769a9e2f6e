"""The Pascal VOC format."""

from __future__ import annotations

from boxview.formats.base import Capabilities, Format, Layout, Source
from boxview.formats.discovery.place import Place
from boxview.formats.options import Options
from boxview.formats.output import ExportJob, Output
from boxview.formats.per_image import PairedLayout
from boxview.formats.voc.find import find_voc
from boxview.model.notation import VOC_ORIGINS
from boxview.model.progress import Progress


class Voc(Format):
    name = "voc"
    title = "Pascal VOC"
    described = "An XML file per image, in whole pixels, with flags such as difficult."
    looks_for = ".xml files in Annotations/ or beside the images"
    file_kinds = ("xml",)
    capabilities = Capabilities(
        flags=("difficult", "truncated", "occluded"),
        attributes=True,
        labels_by_name=True,
        reads=("voc_origin", "names"),
        layouts=(
            ("devkit", "Annotations, JPEGImages and ImageSets"),
            ("beside", "XML beside the images, a folder per split"),
        ),
    )

    def find(self, place: Place) -> list[Layout]:
        return list(find_voc(place))

    def read(self, layout: Layout, options: Options, progress: Progress) -> Source:
        from boxview.formats.voc.read import read_voc

        assert isinstance(layout, PairedLayout)
        return read_voc(layout, options, progress)

    def adopt(self, unlabelled: Source) -> Source:
        from boxview.formats.voc.read import voc_reading
        from boxview.formats.voc.source import VocSource

        layout = unlabelled.layout.recast(PairedLayout, self.name)
        reading = voc_reading("1", unlabelled.reading.settled)
        return VocSource(
            layout, unlabelled.dataset, reading, unlabelled.files, VOC_ORIGINS["1"], None
        )

    def write(self, job: ExportJob) -> Output:
        from boxview.formats.voc.write import write_voc

        return write_voc(job)

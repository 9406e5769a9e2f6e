"""The YOLO format."""

from __future__ import annotations

from msgspec.structs import replace

from boxview.files.text import decode_alone
from boxview.formats.base import Capabilities, Format, Layout, Reading, Source
from boxview.formats.discovery.place import Place
from boxview.formats.name_lists import parse_names
from boxview.formats.options import Options
from boxview.formats.output import ExportJob, ExportOptions, Output
from boxview.formats.yolo.find import YoloLayout, find_yolo
from boxview.model import limits
from boxview.model.notation import NOTATIONS, notation_named
from boxview.model.progress import Progress


class Yolo(Format):
    name = "yolo"
    title = "YOLO"
    described = "A text file per image, and a list of the classes. Ultralytics and Darknet read it."
    looks_for = "data.yaml, obj.data, or .txt files of rows in labels/ or beside the images"
    file_kinds = ("txt", "yaml", "data", "names")
    capabilities = Capabilities(
        reads=("notation", "names"),
        writes=("notation", "class_names", "polygons"),
        layouts=(
            ("ultralytics", "images/train and labels/train"),
            ("split-first", "train/images and train/labels"),
            ("darknet", "Darknet, with obj.data"),
        ),
    )

    def find(self, place: Place) -> list[Layout]:
        return list(find_yolo(place))

    def read(self, layout: Layout, options: Options, progress: Progress) -> Source:
        from boxview.formats.yolo.read import read_yolo

        assert isinstance(layout, YoloLayout)
        return read_yolo(layout, options, progress)

    def adopt(self, unlabelled: Source) -> Source:
        from boxview.formats.yolo.dialect import Dialect
        from boxview.formats.yolo.source import YoloSource

        layout = unlabelled.layout.recast(YoloLayout, self.name)
        notation = NOTATIONS["yolo"]
        settled = replace(unlabelled.reading.settled, notation=notation.key)
        reading = Reading(self.title, notation, settled)
        files, lists = unlabelled.files, []
        if (path := layout.names_file) is not None:
            text = decode_alone(files.load(path, limits.YAML_FILE_BYTES), settled.encoding)
            lists.append(parse_names(path, text))
        return YoloSource(layout, unlabelled.dataset, reading, files, Dialect(notation), lists)

    def writes_normalized(self, options: ExportOptions) -> bool:
        return notation_named(options.notation or "yolo").normalized

    def write(self, job: ExportJob) -> Output:
        from boxview.formats.yolo.write import write_yolo

        return write_yolo(job)

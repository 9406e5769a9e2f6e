"""A codec with the engine's steps: finding, reading, a first save and exporting."""

from __future__ import annotations

import os
from typing import Any, ClassVar

from msgspec.structs import replace

from boxview.files.survey import list_kind
from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile
from boxview.formats.codec import Codec, Findings, R
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.listed import ListKind, ListLayout, find_lists
from boxview.formats.discovery.paired import PairedLayout, find_paired
from boxview.formats.discovery.pairing import LabelKind
from boxview.formats.discovery.place import Place
from boxview.formats.export.job import SHAPE_OPTIONS, ExportJob, ExportOptions, Output
from boxview.formats.options import Options
from boxview.formats.sources.class_lists import ClassLists
from boxview.formats.sources.list_files import ImageIndex, ListSource, read_lists
from boxview.formats.sources.per_image import PerImageSource, read_per_image
from boxview.formats.sources.source import Source
from boxview.model.progress import Progress


class Format(Codec[R]):
    """What each format subclasses. The steps here serve any codec; a format may replace one."""

    # Trainers read it, so its labels are opened before an editor's working files beside them.
    for_trainers: ClassVar[bool] = False
    one_kind_of_row: ClassVar[bool] = False  # so its export converts all annotations by itself
    other_extensions: ClassVar[tuple[str, ...]] = ()  # of files that may be its own too
    source: ClassVar[type[PerImageSource]] = PerImageSource  # with a label file for each image

    def __init__(self) -> None:
        for extension in (self.extension, *self.other_extensions):
            list_kind(extension)

    def owns(self, kind: str | None) -> bool:
        """Tell whether a kind of file, by its extension, can be one of this format's."""
        return kind in (self.extension, *self.other_extensions)

    def find(self, place: Place) -> list[Layout]:
        """Return each dataset of this format in a place."""
        if not self.per_image:
            found = find_lists(place, ListKind(self.name, self.extension, self.sniff))
            for layout in found if place.options.names or not self.lists_classes else ():
                layout.find_names(place, os.path.dirname(layout.label_places[0]))
            return list(found)
        kind = LabelKind(self.extension, self.sniff, named_image=self.named_image)
        return list(find_paired(place, self.name, kind))

    def named_image(self, text: str) -> str:
        """Return the image that a label file says it is for."""
        try:
            return next((e.name for e in self.entries(self.carrier(Text(text.encode())).root)), "")
        except BadFile:
            return ""

    def for_reading(self, layout: Layout, options: Options) -> Codec[Any]:
        """Return the codec of one dataset, which may be of a variant."""
        return type(self)()

    def read(self, layout: Layout, options: Options, progress: Progress) -> Source:
        codec = self.for_reading(layout, options)
        if isinstance(layout, ListLayout):
            return read_lists(codec, layout, options, progress)
        assert isinstance(layout, PairedLayout)
        return read_per_image(codec, layout, options, progress, self.source)

    def adopt(self, bare: Source) -> Source:
        """Return a source that saves a folder of bare images in this format."""
        codec, data, options = type(self)(), bare.dataset, bare.reading.settled
        layout = replace(bare.layout, format=self.name, notices=[])
        lists = ClassLists(layout, options, bare.files, codec.holds.by_name)
        layout.notices = bare.layout.notices
        found = Findings(layout, options, data.images, codec.decode_many([]), None, {})
        reading = codec.settle(found)
        reading.settled = reading.settled.over(options)
        shared: tuple[Any, ...] = codec, layout, data, reading, bare.files, lists
        if self.per_image:
            return self.source(*shared)
        name = os.path.basename(next(iter(self.layouts.values())).labels.format(split="labels"))
        return ListSource(
            ImageIndex.blank(os.path.join(layout.root, name), len(data.images)), *shared
        )

    def heeded_in_exports(self) -> list[str]:
        """Return the options of an export that apply to this format."""
        shapes = (name for name, kind in SHAPE_OPTIONS.items() if kind in self.holds.kinds)
        return [*self.export_options, *shapes]

    def writes_normalized(self, options: ExportOptions) -> bool:
        """Tell whether an export's numbers are relative to the image's size."""
        return self.notation.normalized

    def for_export(self, job: ExportJob) -> Codec[Any]:
        """Return the codec of one export."""
        return type(self)()

    def export(self, job: ExportJob) -> Output:
        from boxview.formats.export.writing import write_dataset

        return write_dataset(self.for_export(job), job)

"""CVAT for images: one XML file that lists the images, each with its shapes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Any

from boxview.files.text import Text
from boxview.files.workers import run_tasks
from boxview.formats.carriers.base import BadFile, Verbatim, number
from boxview.formats.carriers.long_xml import LongXml
from boxview.formats.carriers.xml import Element
from boxview.formats.codec import (
    Annotation,
    Codec,
    Entry,
    Findings,
    Folders,
    Listed,
    Reading,
    declared_size,
    file_by_file,
)
from boxview.formats.codecs.cvat import labels, shapes
from boxview.formats.codecs.cvat.scanner import scan, subset_of
from boxview.formats.codecs.cvat.shapes import Shapes
from boxview.formats.codecs.cvat.video import CvatVideo
from boxview.formats.columns import Columns
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.place import sample_of
from boxview.formats.format import Format
from boxview.formats.options import Options
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset

_ROOT = re.compile(r"<annotations[\s>]")
_CONTENT = re.compile(r"<(?:image|track)\s|<meta>")
_ID = re.compile(r"""(\sid\s*=\s*["'])\d*""")


class CvatFile(LongXml):
    root_tag, item_tag = "annotations", "image"

    @cached_property
    def _ids(self) -> Iterator[int]:
        ids = (int(each) for each in re.findall(rb'<image id="(\d{1,18})"', self.text.utf8))
        return count(max(len(self), max(ids, default=-1) + 1))

    def unused_id(self) -> int:
        return next(self._ids)


class Images(Sequence[Entry[Shapes]]):
    """A file's entries, each parsed when it is asked for."""

    def __init__(self, file: CvatFile) -> None:
        self._file = file

    def __len__(self) -> int:
        return len(self._file)

    def __getitem__(self, index: Any) -> Any:
        if index >= len(self):
            raise IndexError(index)
        image = self._file.item(index)
        if not (name := image.get("@name")):
            return Entry((), Listed(), record=image, fault="The <image> has no name.")
        size = declared_size(image.get("@width"), image.get("@height"))
        split = subset_of(image.get("@subset"))
        return Entry(shapes.objects_of(image), Shapes(image), name, size, split, image)


class Cvat(Format[Shapes]):
    name, title, extension, carrier, per_image = "cvat", "CVAT", "xml", CvatFile, False
    described = "One XML file for each split, with any shape. CVAT and Datumaro read it."
    looks_for = "an .xml file with images or tracks"
    layouts = {
        "tasks": Folders(
            "train/annotations.xml and train/images/",
            "{split}/images",
            "{split}/annotations.xml",
            bare_names=True,
        ),
        "subsets": Folders(
            "train.xml and images/train/", "images/{split}", "{split}.xml", bare_names=True
        ),
    }
    lists_classes = True
    holds, notation = shapes.HOLDS, shapes.NOTATION

    def __init__(self) -> None:
        super().__init__()
        self._declared: list[str] = []

    def sniff(self, sample: str) -> bool:
        return bool(_ROOT.search(sample, 0, 4000) and _CONTENT.search(sample))

    def for_reading(self, layout: Layout, options: Options) -> Codec[Any]:
        video = any("<track " in (sample_of(path) or "") for path in layout.label_places)
        return CvatVideo() if video else Cvat()

    def entries(self, root: CvatFile) -> Images:
        if root.part_count == 1 and root.part(0).tag != root.root_tag:
            raise BadFile(f"its root is not <{root.root_tag}>")
        if root.part_count == 1 and root.part(0).all("track"):
            raise BadFile("it has a track among many images; export it as one kind or the other")
        return Images(root)

    def decode(self, record: Shapes, entry: Entry[Shapes]) -> Annotation:
        return shapes.decode(record.members, record.members[0].get("@label"), entry.size)

    def unread(self, record: Shapes) -> str:
        return shapes.unread(record.members[0])

    def decode_many(self, texts: Sequence[bytes]) -> Columns:
        return file_by_file(self, texts, self._decoded)

    def _decoded(self, text: Text) -> Columns:
        """Take a file a part at a time."""
        file = CvatFile(text)
        parts = {part: scan(file.part_text(part)) for part in range(file.part_count)}
        odd = [part for part, columns in parts.items() if columns is None]
        parsed = run_tasks(_parsed, [file.part_text(part) for part in odd])
        for part, columns in zip(odd, parsed, strict=True):
            skipped = file.skipped_lines[part] if part else 0
            for _, line, why in columns.bad_files:
                raise BadFile(why, line and line + skipped)
            columns.bad_records = [(e, n and n + skipped, why) for e, n, why in columns.bad_records]
            parts[part] = columns
        read = [columns for columns in parts.values() if columns is not None]
        for part, columns in enumerate(read):
            file.check_count(part, len(columns.sizes))
        self._declared += labels.declared(file.part(0))
        return Columns.joined(read)

    def settle(self, found: Findings) -> Reading:
        found.listed |= {} if found.listed else dict(enumerate(dict.fromkeys(self._declared)))
        self.states_splits = any(split for _, split in found.columns.images)
        return super().settle(found)

    def encode(self, annotation: Annotation, entry: Entry[Shapes], like: Shapes | None) -> Any:
        members = (member for each in entry.records if each for member in each.members)
        taken = (number(member.get("@group_id")) or 0 for member in members)
        own = like if like and not annotation.new else Shapes(entry.home)
        return shapes.encode(annotation, own, lambda: int(max(taken, default=0)) + 1)

    def encode_class(self, annotation: Annotation, like: Shapes) -> Any:
        return [{member.tag: {"@label": annotation.label}} for member in like.members]

    def blank(self, entry: Entry[Shapes]) -> Any:
        task = {"name": entry.split or "labels", "mode": "annotation", "labels": ""}
        return {"annotations": {"version": "1.1", "meta": {"task": task}}}

    def add_entry(self, root: CvatFile, entry: Entry[Shapes]) -> Shapes:
        image = {"@id": root.unused_id(), "@name": entry.name}
        image |= {"@subset": entry.split or "default"} if self.states_splits else {}
        image |= {"@width": entry.size[0], "@height": entry.size[1]}
        root.append(image | {"#children": (children := Listed())})
        return Shapes(children)

    def restate_entry(self, entry: Entry[Shapes], name: str, split: str) -> None:
        assert entry.record is not None
        old, new = {"@name": entry.name}, {"@name": name}
        if self.states_splits and split != entry.split:
            new["@subset"] = split or "default"
        entry.record.change(old, new)

    def copy_entry(self, root: CvatFile, entry: Entry[Shapes]) -> None:
        assert isinstance(entry.record, Element)
        root.append(Verbatim(_ID.sub(rf"\g<1>{root.unused_id()}", entry.record.markup, count=1)))

    def restate_classes(self, root: CvatFile, read: ClassTable, current: Dataset) -> None:
        labels.restate(root.part(0), read, current)


def _parsed(part: bytes) -> Columns:
    return Codec.decode_many(Cvat(), [part])

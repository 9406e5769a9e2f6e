"""Create ML's JSON: a list of images whose boxes are given by their centres."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from boxview.files.paths import parts_of, stem_of
from boxview.files.survey import Folder
from boxview.formats.carriers.base import BadFile, BadRecord, number, rounded
from boxview.formats.carriers.json import Node
from boxview.formats.codec import Annotation, Entry, Folders, Holds, Listed
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.paired import PairedLayout, find_paired
from boxview.formats.discovery.pairing import LabelKind
from boxview.formats.discovery.place import Place, sample_of
from boxview.formats.options import Options
from boxview.formats.shared.json_list import JsonList, first_key, text_in
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS

_START = re.compile(r"\s*\[\s*\{")
_IMAGE = re.compile(r'"image(?:filename)?"\s*:\s*"')
_NO_BOXES = re.compile(r'"annotations?"\s*:\s*\[\s*]')
_SNIFFED_FILES = 3


class CreateMl(JsonList[Node]):
    name, title = "createml", "Create ML"
    described = "One JSON file for each split, with boxes by their centres. Apple's tool reads it."
    looks_for = ".json files with coordinates"
    layouts = {"beside": Folders("train/annotations.json", labels="{split}/annotations.json")}
    holds = Holds(scores=True)
    notation = NOTATIONS["cxcywh"].called("Create ML", "x", "y", "width", "height")

    def __init__(self) -> None:
        super().__init__()
        self._keys = "image", "annotations"  # as the last entry spells them

    def sniff(self, sample: str) -> bool:
        if not _START.match(sample) or '"data"' in sample[:2000] or '"result"' in sample:
            return False
        return bool(
            ('"coordinates"' in sample or _NO_BOXES.search(sample)) and _IMAGE.search(sample)
        )

    def find(self, place: Place) -> list[Layout]:
        if place.file_kind == "json" and not self._is_one_images(place.file or ""):
            return super().find(place)
        kind = LabelKind(
            "json", self.sniff, named_image=self.named_image, labels_in=self._per_image
        )
        return list(find_paired(place, self.name, kind)) or super().find(place)

    def _per_image(self, folder: Folder) -> bool:
        names = folder.files.get("json", [])[:_SNIFFED_FILES]
        return any(self._is_one_images(os.path.join(folder.path, name)) for name in names)

    def _is_one_images(self, path: str) -> bool:
        """labelImg writes a file for each image, named after it."""
        sample = sample_of(path) or ""
        if not self.sniff(sample) or len(_IMAGE.findall(sample)) > 1:
            return False
        image = "".join(parts_of(self.named_image(sample))[-1:])
        return stem_of(image).casefold() == stem_of(os.path.basename(path)).casefold()

    def for_reading(self, layout: Layout, options: Options) -> CreateMl:
        return _OfOneImage() if isinstance(layout, PairedLayout) else CreateMl()

    def name_key(self, item: Node) -> str:
        return first_key(item, "image", "imagefilename")

    def entry(self, item: Node) -> Entry[Node]:
        self._keys = name, key = self.name_key(item), first_key(item, "annotations", "annotation")
        boxes = item.items(key)
        return Entry(list(boxes), boxes, text_in(item, name))

    def add_entry(self, root: Node, entry: Entry[Node]) -> Listed:
        root.append({self._keys[0]: entry.name, self._keys[1]: (boxes := Listed())})
        return boxes

    def decode(self, record: Node, entry: Entry[Node]) -> Annotation:
        if not isinstance(label := record.get("label"), str | int):
            raise BadRecord('The box has no "label".')
        if record.get("coordinates") is None:
            raise BadRecord('The box has no "coordinates".')
        edges = self.notation.to_edges(record["coordinates"].numbers(*self.notation.fields))
        return Annotation(str(label), Form(edges), score=number(record.get("confidence")))

    def encode(self, annotation: Annotation, entry: Entry[Node], like: Node | None) -> Any:
        numbers = rounded(self.notation.from_edges(annotation.form.edges), 3)
        coordinates = dict(zip(self.notation.fields, numbers, strict=True))
        score = {} if annotation.score is None else {"confidence": annotation.score}
        return {"label": annotation.label, "coordinates": coordinates, **score}

    def unread(self, record: Node) -> str:
        within = record["coordinates"].others(*self.notation.fields)
        return within or record.others("label", "coordinates", "confidence")


class _OfOneImage(CreateMl):
    per_image = True

    def blank(self, entry: Entry[Node]) -> Any:
        return [{"image": entry.name, "annotations": []}]

    def entries(self, root: Node) -> Iterator[Entry[Node]]:
        entries = list(super().entries(root))
        if len(entries) != 1:
            raise BadFile(f"it lists {len(entries):,} images, where the other files have one each")
        yield entries[0]

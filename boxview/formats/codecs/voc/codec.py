"""Pascal VOC: an XML file for each image."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from boxview.files.paths import descend, parts_of, stem_of
from boxview.files.text import NotText
from boxview.formats.carriers.base import number, rounded
from boxview.formats.carriers.xml import Element, XmlFile
from boxview.formats.codec import (
    Annotation,
    Entry,
    Findings,
    Folders,
    Holds,
    Reading,
    declared_size,
    with_odd_files,
)
from boxview.formats.codecs.voc import objects
from boxview.formats.codecs.voc.objects import CORNERS, OWN_ELEMENTS
from boxview.formats.codecs.voc.scanner import scan
from boxview.formats.codecs.voc.source import VocSource
from boxview.formats.columns import Columns
from boxview.formats.discovery import roles
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.paired import find_paired, root_of
from boxview.formats.discovery.pairing import LabelKind, Match
from boxview.formats.discovery.place import Place
from boxview.formats.discovery.split_lists import SplitSource, listed_lines
from boxview.formats.export.job import ExportJob, Output
from boxview.formats.format import Format
from boxview.formats.options import Options
from boxview.formats.shared.rotation import ROTATION, before_turning, rotation_in, turned_box
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.attributes import FLAGS
from boxview.model.forms import Form
from boxview.model.notation import VOC_ORIGINS
from boxview.model.shapes import Kind, OrientedBox, Polygon
from boxview.model.splits import split_order, split_role

_VOC_TAG = re.compile(r"<(?:\w+:)?(?:annotation[\s>/]|bndbox>)", re.IGNORECASE)
_PER_CLASS_LINE = re.compile(r"\S+\s+(?:-1|0|1)")
_ORIGINS = {"1": "corners from 1", "0": "corners from 0", "shifted": "all corners shifted by 1"}
_REQUIRED = {"pose": "Unspecified", "truncated": False, "difficult": False}  # by evaluators
_BOXLESS = Kind.FIGURE  # marks a polygon without a <bndbox>, until the origin is settled
_ROLABELIMG = Kind.POSE  # likewise, an oriented box of that tool, which counts from 0


class Voc(Format[Element]):
    name, title, extension, carrier = "voc", "Pascal VOC", "xml", XmlFile
    described = "An XML file per image, in whole pixels, with flags such as difficult."
    looks_for = ".xml files in Annotations/ or beside the images"
    for_trainers, source = True, VocSource
    split_lists = ("ImageSets", "Main")
    options = ("voc_origin", "names")
    layouts = {
        "devkit": Folders("Annotations, JPEGImages and ImageSets", "JPEGImages", "Annotations"),
        "beside": Folders("XML beside the images, a folder per split"),
        "segmentation": Folders(
            "The devkit, with polygons as pictures", "JPEGImages", "Annotations"
        ),
    }
    flags = ("difficult", "truncated", "occluded")
    holds = Holds(
        (Kind.BOX, Kind.POLYGON, Kind.ORIENTED, Kind.MASK), flags, attributes=True, scores=True
    )
    notation = VOC_ORIGINS["0"]  # corners as written, until the origin is settled
    whole_pixels = True

    def sniff(self, sample: str) -> bool | None:
        return _VOC_TAG.search(sample) is not None if sample.strip() else None

    def find(self, place: Place) -> list[Layout]:
        kind = LabelKind("xml", self.sniff, named_image=self.named_image)
        return list(find_paired(place, self.name, kind, _image_sets))

    def blank(self, entry: Entry[Element]) -> dict[str, Any]:
        *folders, name = parts_of(entry.name)
        size = {"width": entry.size[0], "height": entry.size[1], "depth": 3}
        image = {"folder": "".join(folders[-1:]) or entry.split, "filename": name}
        source = {"database": "Unknown"}  # the devkit reads it
        return {"annotation": {**image, "source": source, "size": size, "segmented": 0}}

    def entries(self, root: Element) -> Iterator[Entry[Element]]:
        size = root.child("size")
        declared = declared_size(size.get("width"), size.get("height")) if size else (0, 0)
        yield Entry(objects.records_of(root), root, root.get("filename") or "", declared)

    def decode(self, record: Element, entry: Entry[Element]) -> Annotation:
        name, kind = objects.name_of(record), objects.kind_of(record)
        pieces = [p for each in record.all("polygon") if (p := self._outline(each)) is not None]
        tags, elements = objects.value_elements(record)
        attributes, score = objects.attributes_from(tags, [each.text for each in elements])
        if (turned := record.child("robndbox")) is not None:
            form, kind = Form.of(objects.robndbox_in(turned)), Kind.ORIENTED
            kind = _ROLABELIMG if record.get("type") == "robndbox" else kind
        elif pieces and not record.child("bndbox"):
            form, kind = Form.of(Polygon(*pieces)), _BOXLESS
        else:
            corners = objects.box_of(record).numbers(*CORNERS)
            form = Form(self.notation.to_edges(corners), Polygon(*pieces) if pieces else None)
            if not pieces and (degrees := rotation_in(attributes)):
                form, kind = Form.of(turned_box(np.array(corners), degrees)), Kind.ORIENTED
                del attributes[ROTATION]
        return Annotation(name.text, form, attributes, score, kind)

    def _outline(self, polygon: Element) -> Floats | None:
        values = [number(child.text) for child in polygon.children]
        points = np.array(values[: len(values) // 2 * 2], dtype=np.float64).reshape(-1, 2)
        usable = len(points) > 2 and not np.isnan(points).any()
        return points - self.notation.offset[:2] if usable else None

    def decode_many(self, texts: Sequence[bytes]) -> Columns:
        return with_odd_files(self, texts, *scan(texts))

    def settle(self, found: Findings) -> Reading:
        origin, why = found.options.voc_origin, "as set"
        if origin is None:
            origin, why = "1", "as the devkit says; no file has a minimum of 0"
            if (file := _first_below_one(found)) is not None:
                origin, why = "0", f"since {file} has a minimum below 1"
            elif any(_ROLABELIMG in each.kind for each in (found.columns, found.rest) if each):
                origin, why = "0", "as roLabelImg writes them"
        boxed = _boxed(found.columns)
        corners = found.columns.edges[boxed]
        sizes = found.images.size.take(found.columns.entry[boxed], axis=0)
        past = corners[:, 2:] == sizes + 1
        if (
            origin == "1" != found.options.voc_origin
            and (count := np.count_nonzero(past[:, 0] | past[:, 1])) > 1
        ):
            found.layout.notices.append(
                f"{count:,} boxes end one pixel past their image, as in Roboflow's exports, "
                "whose corners are all shifted by 1. If so, choose that (--voc-origin shifted)."
            )
        self.notation = VOC_ORIGINS[origin]
        # The official set has two decimal corners, and trainers that follow it need integers.
        self.whole_pixels = bool(2 * np.count_nonzero(corners != np.floor(corners)) <= corners.size)
        reasons = [f"Read with {_ORIGINS[origin]}, {why}."]
        title, settled = f"{self.title}, {_ORIGINS[origin]}", Options(voc_origin=origin)
        return Reading(title, self.notation, settled, reasons, self.whole_pixels)

    def to_pixels(self, columns: Columns, sizes: Ints) -> dict[int, str]:
        offset, boxless = np.array(self.notation.offset), columns.kind == _BOXLESS
        columns.edges[_boxed(columns)] -= offset
        columns.edges[boxless] -= np.tile(offset[:2], 2)
        columns.kind[boxless] = Kind.POLYGON
        columns.kind[columns.kind == _ROLABELIMG] = Kind.ORIENTED
        return {}

    def encode_class(self, annotation: Annotation, like: Element | None) -> dict[str, Any]:
        return {"name": annotation.label}

    def encode(self, annotation: Annotation, entry: Entry[Element], like: Element | None) -> Any:
        own = like if not annotation.new else None
        given = {**({} if own else _REQUIRED), **annotation.attributes}
        if not own and like and like.child("occluded"):
            given.setdefault("occluded", False)
        if not own and annotation.score is not None:
            given["score"] = rounded(annotation.score, 6)
        values = {key: int(bool(value)) if key in FLAGS else value for key, value in given.items()}
        values = {
            key: value if isinstance(value, int | float) else str(value)
            for key, value in values.items()
        }
        simple = [each.tag for each in objects.simple_values(own)] if own else []
        fields = self.encode_class(annotation, like)
        fields |= {tag: values.pop(tag) for tag in (*OWN_ELEMENTS, *simple) if tag in values}
        fields |= self._geometry(annotation, like, values)
        # Custom attributes pair with their elements by position.
        placed = [each.get("name") or "" for each in objects.custom_attributes(own)] if own else []
        more = [key for key in values if key not in placed and (values[key] or key not in FLAGS)]
        if names := placed + more:
            custom = [
                {"name": key, "value": values[key]} if key in values else None for key in names
            ]
            fields["attributes"] = {"attribute": custom}
        return fields if own else {"object": fields}

    def _geometry(
        self, annotation: Annotation, like: Element | None, values: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the elements that place an object, in its file's manner. CVAT's is a value."""
        shape, fields = annotation.form.shape, dict[str, Any]()
        corners = self._numbers(self.notation.from_edges(annotation.form.edges))
        custom = objects.custom_attributes(like) if like else []
        as_cvat = any(each.get("name") == ROTATION for each in custom)
        if isinstance(shape, OrientedBox) and as_cvat:
            edges, values[ROTATION] = before_turning(shape)
            corners = rounded(edges)
        elif isinstance(shape, OrientedBox):
            fields["robndbox"] = objects.robndbox_of(shape)
        elif isinstance(shape, Polygon):
            pieces = (
                self._numbers((p + self.notation.offset[:2]).ravel()) for p in shape.outlines()
            )
            fields["polygon"] = [dict(zip(_point_tags(len(p)), p, strict=True)) for p in pieces]
        if as_cvat:
            values.setdefault(ROTATION, 0.0)
        if not fields or like is None or like.child("bndbox"):
            fields = {"bndbox": dict(zip(CORNERS, corners, strict=True)), **fields}
        if like is not None and like.get("type") in objects.TYPES:
            fields["type"] = "robndbox" if "robndbox" in fields else "bndbox"
        return fields

    def _numbers(self, values: Floats) -> list[float]:
        whole = np.floor(values + 0.5).astype(np.int64).tolist()
        return whole if self.whole_pixels else rounded(values)  # type: ignore[no-any-return]

    def unread(self, record: Element) -> str:
        markup, box = record.markup, record.child("bndbox")
        plain = not re.search("<!--|<[^<>=]*=", markup) and box and len(box.children) == 4
        return "" if plain else markup

    def label_folder(self, image_folder: str) -> str:
        images, labels = (f"{os.sep}{name}{os.sep}" for name in ("JPEGImages", "Annotations"))
        return os.path.dirname(labels.join(os.path.join(image_folder, "").rsplit(images, 1)))

    def export(self, job: ExportJob) -> Output:
        from boxview.formats.codecs.voc.write import write_voc

        (codec := Voc()).notation = VOC_ORIGINS["1"]
        return write_voc(codec, job)


def _image_sets(place: Place, matches: list[Match]) -> list[SplitSource]:
    """Return the lists that put a dataset's images into splits."""
    sources = []
    for root in dict.fromkeys(roles.climb(root_of([match])) for match in matches):
        home = descend(root, ["ImageSets", "Main"]) or descend(root, ["ImageSets"])
        folder = place.survey.folder(home or root)
        for path in folder.paths("txt"):
            stem = stem_of(os.path.basename(path))
            if split_role(stem) or (
                home is not None and not _is_per_class(path, stem, place.options.encoding)
            ):
                sources.append(SplitSource(stem, path))
    # Lists such as all.txt beside train.txt and val.txt are no splits of their own.
    usual = [source for source in sources if split_role(source.name)]
    others = [SplitSource(s.name, s.path, summary=bool(usual)) for s in sources if s not in usual]
    return sorted([*usual, *others], key=lambda source: split_order(source.name))


def _is_per_class(path: str, stem: str, encoding: str | None) -> bool:
    """CLASS_SPLIT.txt gives each image a flag, and is no split."""
    try:
        lines = listed_lines(path, encoding)
    except (OSError, NotText):
        return "_" in stem  # any other is reported as a split that cannot be read
    return not lines or ("_" in stem and all(map(_PER_CLASS_LINE.fullmatch, lines[:20])))


@lru_cache(maxsize=256)
def _point_tags(count: int) -> list[str]:
    return [f"{'xy'[i % 2]}{i // 2 + 1}" for i in range(count)]


def _boxed(columns: Columns) -> Bools | slice:
    """Select the annotations whose edges are corners. Oriented boxes count from 0 in any file."""
    others = np.isin(columns.kind, (Kind.ORIENTED, _BOXLESS, _ROLABELIMG))
    return ~others if others.any() else slice(None)


def _first_below_one(found: Findings) -> str | None:
    """Name a label file of the whole dataset whose corners cannot count from 1."""
    layout: Any = found.layout
    for columns in filter(None, (found.columns, found.rest)):
        low = (columns.edges >= 0) & (columns.edges < 1)
        if len(entries := columns.entry[(low[:, 0] | low[:, 1]) & (columns.kind != Kind.ORIENTED)]):
            return str((layout.labels if columns is found.columns else layout.unopened)[entries[0]])
    return None

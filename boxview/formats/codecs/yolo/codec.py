"""YOLO: a text file for each image, with a row for each object."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from boxview.formats.carriers.base import Verbatim, normalized_decimals, rounded
from boxview.formats.carriers.rows import Field, Row, RowFile
from boxview.formats.codec import Annotation, Entry, Findings, Folders, Holds, Reading
from boxview.formats.codecs.yolo import find
from boxview.formats.codecs.yolo.dialect import OUTLINES, Dialect, reading_of
from boxview.formats.codecs.yolo.rows import Rows, parse_rows, read_row, sniff_rows
from boxview.formats.codecs.yolo.source import YoloSource
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.place import Place
from boxview.formats.export.job import ExportJob, ExportOptions, Output
from boxview.formats.format import Format
from boxview.formats.sources.source import Source
from boxview.model.arrays import Floats, Ints
from boxview.model.classes import ClassTable
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS, notation_named
from boxview.model.shapes import Kind, OrientedBox, Polygon
from boxview.model.skeleton import Skeleton

_ABSENT = -0.001  # with two numbers to a keypoint, only a negative one marks it as absent


class Yolo(Format[Row]):
    name, title, extension, carrier = "yolo", "YOLO", "txt", RowFile
    described = "A text file per image, and a list of the classes. Ultralytics and Darknet read it."
    looks_for = "data.yaml, obj.data, or .txt files of rows in labels/ or beside the images"
    for_trainers = records_are_lines = one_kind_of_row = True
    other_extensions = ("yaml", "data", "names")
    options = ("notation", "names")
    export_options = ("notation", "class_names")
    layouts = {
        "ultralytics": Folders(
            "Ultralytics: images/train, labels/train", "images/{split}", "labels/{split}"
        ),
        "split-first": Folders(
            "Ultralytics: train/images, train/labels", "{split}/images", "{split}/labels"
        ),
        "darknet": Folders(
            "Darknet: obj.data and lists of images", "obj_{split}_data", "obj_{split}_data"
        ),
    }
    holds = Holds((Kind.BOX, Kind.POLYGON, Kind.ORIENTED, Kind.POSE), by_name=False)
    source = YoloSource
    notation = NOTATIONS["yolo"]
    dialect = Dialect(notation)
    _converts = False  # rows are of the dialect's kind, whatever they or their neighbours were

    def use_dialect(self, dialect: Dialect) -> None:
        self.dialect, self.notation = dialect, dialect.notation
        self.holds = replace(self.holds, by_name=dialect.by_name)

    def converting(self, dialect: Dialect) -> Yolo:
        """Return a codec that encodes every row in another dialect."""
        (codec := Yolo()).use_dialect(dialect)
        codec._converts = True
        return codec

    def refusal(self, form: Form) -> str | None:
        count = self.dialect.keypoints[0] if self.dialect.keypoints else None
        if count and form.keypoints is not None and len(form.keypoints) != count:
            return f"Each row of this dataset has {count} keypoints, not {len(form.keypoints)}."
        if form.shape is not None and form.keypoints is not None:
            return "A YOLO row holds keypoints with an upright box, and with no other shape."
        return super().refusal(form)

    def sniff(self, sample: str) -> bool | None:
        return sniff_rows(sample)

    def find(self, place: Place) -> list[Layout]:
        return list(find.find_yolo(place))

    def decode_many(self, texts: Sequence[bytes]) -> Rows:
        return parse_rows(texts)

    def settle(self, found: Findings) -> Reading:
        config = found.layout.config if isinstance(found.layout, find.YoloLayout) else None
        notation = NOTATIONS[found.options.notation or "yolo"]
        self.use_dialect(Dialect.of(found, notation, config.keypoints if config else None))
        return reading_of(found, self.dialect)

    def skeletons(self, found: Findings, classes: ClassTable) -> dict[int, Skeleton]:
        if self.dialect.keypoints is None:
            return {}
        count = self.dialect.keypoints[0]
        config = found.layout.config if isinstance(found.layout, find.YoloLayout) else None
        given, flips = (config.keypoint_names, config.flips) if config else ({}, [])
        named = {k: Skeleton.of(v, (), flips) for k, v in given.items() if len(v) == count}
        usual = named.get("") or Skeleton.of(count, (), flips)
        by_class = {
            class_id: named.get(str(entry.number)) or named.get(entry.name) or usual
            for class_id, entry in enumerate(classes.entries)
        }
        return by_class or {0: usual}

    def to_pixels(self, columns: Rows, sizes: Ints) -> dict[int, str]:
        return self.dialect.to_pixels(columns, sizes)

    def decode(self, record: Row, entry: Entry[Row]) -> Annotation:
        (label, numbers), dialect = read_row(record), self.dialect
        kind, scale = dialect.kind_of(len(numbers)), self._scale(entry)
        if kind in OUTLINES:
            points = np.reshape(numbers[: len(numbers) // 2 * 2], (-1, 2)) * scale
            oriented = kind == Kind.ORIENTED
            return Annotation(
                label, Form.of((OrientedBox.from_corners if oriented else Polygon)(points))
            )
        first = dialect.box_start(len(numbers))
        form = Form(self.notation.to_edges(numbers[first : first + 4], entry.size))
        if kind == Kind.POSE and dialect.keypoints is not None:
            values = np.reshape(numbers[4 : 4 + math.prod(dialect.keypoints)], dialect.keypoints)
            given = values[:, 2:].T if dialect.keypoints[1] == 3 else ()
            seen = next(iter(given), 2.0 * ((values >= 0).all(axis=1) & values.any(axis=1)))
            form = replace(form, keypoints=np.column_stack([values[:, :2] * scale, seen]))
        return Annotation(label, form)

    def encode_class(self, annotation: Annotation, like: Row | None) -> list[Field]:
        named = (
            like.is_name(0) and not self.dialect.quoted_numbers if like else self.dialect.by_name
        )
        return [annotation.label if named else annotation.number]

    def encode(self, annotation: Annotation, entry: Entry[Row], like: Row | None) -> list[Field]:
        form, dialect, scale = annotation.form, self.dialect, self._scale(entry)
        count = len(like.fields) - 1 if like and not self._converts else 0
        kind = dialect.kind_of(count) if count else dialect.kind
        decimals = 2 + (self.notation.anchor == "centre")
        decimals = normalized_decimals(max(entry.size)) if self.notation.normalized else decimals
        fields: list[Any]
        if kind in OUTLINES or (form.shape is not None and dialect.kind in OUTLINES):
            fields = rounded((_joined(form.outlines()) / scale).ravel(), decimals)
            extra = count % 2
        else:
            fields = rounded(self.notation.from_edges(form.edges, entry.size), decimals)
            if kind == Kind.POSE or (form.keypoints is not None and dialect.keypoints):
                fields += self._keypoints(form.keypoints, scale, decimals)
            extra = max(count - len(fields), 0)
        if like is None and self.notation.normalized:
            fields = [Verbatim(f"{x:.{decimals}f}") if isinstance(x, float) else x for x in fields]
        # The neighbours have a score, and perhaps a track id.
        before = dialect.box_start(count) if kind == Kind.BOX else 0
        after = extra - before if annotation.new else 0
        return [*self.encode_class(annotation, like), *[1] * before, *fields, *[1] * after]

    def _keypoints(self, points: Floats | None, scale: Floats, decimals: int) -> list[float]:
        count, width = self.dialect.keypoints or (0, 3)
        points = np.zeros((count, 3)) if points is None else points
        fields: list[float] = []
        for x, y, seen in rounded(points / [*scale, 1], decimals):
            flag = int(seen) if seen.is_integer() else seen
            fields += (x, y, flag) if width == 3 else (x, y) if seen else (_ABSENT, _ABSENT)
        return fields

    def _scale(self, entry: Entry[Row]) -> Floats:
        return np.array(entry.size if self.notation.normalized else (1, 1), dtype=float)

    def unread(self, record: Row) -> str:
        return record.after(4)

    def label_folder(self, image_folder: str) -> str:
        from boxview.formats.codecs.yolo.trainer_config import label_path

        return os.path.dirname(label_path(os.path.join(image_folder, "any")))

    def adopt(self, bare: Source) -> Source:
        source = super().adopt(bare)
        source.layout = find.YoloLayout(**asdict(source.layout))
        return source

    def writes_normalized(self, options: ExportOptions) -> bool:
        return notation_named(options.notation or "yolo").normalized

    def export(self, job: ExportJob) -> Output:
        from boxview.formats.codecs.yolo.write import write_yolo

        own = job.origin.codec.dialect if isinstance(job.origin.codec, Yolo) else None
        return write_yolo(job, own, self.converting)


def _joined(pieces: list[Floats]) -> Floats:
    """Make one outline of several, going there and back between their nearest points."""
    outline = pieces[0]
    for piece in pieces[1:]:
        distances = ((outline[:, None] - piece[None]) ** 2).sum(axis=2)
        here, there = divmod(int(distances.argmin()), len(piece))
        loop = np.roll(piece, -there, axis=0)
        outline = np.concatenate([outline[: here + 1], loop, loop[:1], outline[here:]])
    return outline

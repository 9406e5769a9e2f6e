"""DOTA's labelTxt: four corners in pixels, a class, and whether the object is difficult."""

from __future__ import annotations

import re

import numpy as np

from boxview.formats.carriers.base import rounded
from boxview.formats.carriers.rows import Field, Row
from boxview.formats.codec import Annotation, Entry, Folders, Holds
from boxview.formats.shared.row_format import RowFormat, Table
from boxview.model.arrays import Floats
from boxview.model.forms import Form
from boxview.model.shapes import Kind, OrientedBox


class Dota(RowFormat):
    name, title = "dota", "DOTA"
    described = "A text file per image, with oriented boxes. MMRotate and DOTA's devkit read it."
    looks_for = "labelTxt/ with rows of four corners and a class"
    layouts = {
        "official": Folders("train/images and train/labelTxt", "{split}/images", "{split}/labelTxt")
    }
    box = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
    columns = {**dict.fromkeys(box, 0), "class": "", "difficult": 0}
    fewest, usual = 9, 10
    headings = re.compile(rb"[A-Za-z_ ]+:.*|\D*")  # such as imagesource: and gsd:
    holds = Holds((Kind.ORIENTED,), ("difficult",))
    label_folder_name = "labelTxt"

    def edges(self, numbers: Floats) -> Floats:
        corners = numbers.reshape(-1, 4, 2)
        return np.hstack([corners.min(axis=1), corners.max(axis=1)])

    def scores(self, table: Table) -> Floats:
        """Models write their score in place of the difficulty."""
        return np.where(table["difficult"] % 1 > 0, table["difficult"], np.nan)

    def decode(self, record: Row, entry: Entry[Row]) -> Annotation:
        return Annotation(record.fields[8], Form.of(OrientedBox.from_corners(record.numbers(0, 8))))

    def numbers(self, annotation: Annotation) -> list[float]:
        values: list[float] = rounded(annotation.form.outlines()[0].ravel())
        return values

    def stated(self, annotation: Annotation, like: Row | None) -> dict[str, Field]:
        difficult = int(bool(annotation.attributes.get("difficult")))
        return super().stated(annotation, like) | {"difficult": difficult}

"""EdgeFirst's Arrow table: a row for each object, or one of nulls for an image with none."""

from __future__ import annotations

import io
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files.paths import stem_of
from boxview.files.splicing import Splice
from boxview.files.survey import Folder, kind_of
from boxview.files.text import Text
from boxview.formats.carriers.arrow import ArrowFile, ArrowRow, Cells, pyarrow
from boxview.formats.carriers.base import BadFile, Home, points_in
from boxview.formats.codec import Annotation, Entry, Findings, Folders, Holds, Reading, file_by_file
from boxview.formats.columns import Columns, Fault
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.listed import ListKind, find_lists
from boxview.formats.discovery.place import Place
from boxview.formats.format import Format
from boxview.formats.shared.cells import capped, columns_of, factorized, places_in, rows_by_entry
from boxview.model import limits
from boxview.model.arrays import Floats, Ints
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Kind, Mask, Polygon, Shape, Size

_EXTENSIONS = ("arrow", "parquet")
_OF_AN_IMAGE = ("name", "frame", "group", "size", "location", "pose", "degradation", "timing")
_OTHER_SENSORS = re.compile(r"\.(?:radar|lidar|depth)\.\w+$")
_FRAME = re.compile(r"(.+)_(\d{1,9})")
_FAULTS = (
    "The row's box or shape cannot be read.",
    "The row has no label.",
    "The row has no name.",
)


def _types() -> dict[str, Any]:
    arrow = pyarrow()
    word, floats = arrow.dictionary(arrow.uint32(), arrow.large_string()), arrow.float32()
    return {
        **{"name": arrow.large_string(), "frame": arrow.uint32()},
        **{"object_id": arrow.large_string(), "label": word, "label_index": arrow.uint64()},
        **{"group": word, "polygon": arrow.large_list(arrow.large_list(floats))},
        **{"box2d": arrow.list_(floats, 4), "box2d_score": floats, "mask": arrow.large_binary()},
        **{"size": arrow.list_(arrow.uint32(), 2), "ignore": arrow.bool_()},
    }


class _File(ArrowFile):
    def __init__(self, text: Text) -> None:
        super().__init__(text)
        if "name" not in self.names or not {"box2d", "polygon", "mask"} & {*self.names}:
            raise BadFile("it has no columns called name and box2d")
        self.types, self.samples = _types(), list["_Sample"]()
        # Until 2026, the column called mask held polygons, with NaN between their pieces.
        self.flat = "mask" in self.names and "list" in str(self.table["mask"].type)

    def images(self) -> tuple[list[tuple[Any, Any, Any]], Ints]:
        """Return each image's name, frame and split, and each row's image."""
        return factorized(list(zip(*map(self.column, ("name", "frame", "group")), strict=True)))

    def numbers(self, name: str, width: int) -> Floats:
        cells = (c if isinstance(c, list) and len(c) == width else None for c in self.column(name))
        absent = [math.nan] * width
        try:
            return np.array([each or absent for each in cells], dtype=float).reshape(-1, width)
        except (TypeError, ValueError):
            raise BadFile(f"the column {name} does not hold numbers") from None

    def filled(self, name: str) -> Any:
        if name not in self.names:
            return np.zeros(len(self.table), dtype=bool)
        column, compute = self.table[name], pyarrow().compute
        if "list" in str(column.type):
            return compute.list_value_length(column).fill_null(0).to_numpy() > 0
        return column.is_valid().to_numpy()

    def splices(self) -> list[Splice]:
        for sample in self.samples:
            sample.stay_listed()
        cells = (*self.changed.values(), *self.added)
        self._list({c["label"]: c.get("label_index") for c in cells if c.get("label")})
        return super().splices()

    def _list(self, written: dict[str, int | None]) -> None:
        """Keep the lists of labels in the file's metadata complete."""
        with suppress(KeyError, ValueError, TypeError):
            labels = json.loads(self.metadata[b"labels"])
            if new := [name for name in written if name not in labels]:
                self.metadata[b"labels"] = json.dumps(labels + new).encode()
        with suppress(KeyError, ValueError, TypeError):
            known = json.loads(self.metadata[b"category_metadata"])
            if more := {
                n: {"id": i} for n, i in written.items() if n not in known and i is not None
            }:
                self.metadata[b"category_metadata"] = json.dumps(known | more).encode()


class _Sample(Sequence[ArrowRow]):
    """One image's rows: the record of that image, and the home of its new rows."""

    line = None

    def __init__(self, file: _File, rows: list[int], cells: Cells | None = None) -> None:
        self._file, self._rows, self._cells = file, rows, cells
        self._added: list[dict[str, Any]] = []
        self._listed, self._restated = True, dict[str, Any]()
        file.samples.append(self)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, place: Any) -> Any:
        return self._file[self._rows[place]]

    def append(self, value: Cells, like: Any = None) -> None:
        file = self._file
        others = [name for name in file.names if name not in _OF_AN_IMAGE]
        file.removed.update(row.index for row in self if not any(map(row.get, others)))
        shared = self._cells or {name: self[0].get(name) for name in _OF_AN_IMAGE}
        self._added.append({**shared, **self._restated, **value})
        file.added.append(self._added[-1])

    def change(self, old: Cells, new: Cells) -> None:
        self._restated = {name: value for name, value in new.items() if value != old.get(name)}
        for row in self:
            row.change(old, new)
        for cells in self._added:
            cells |= self._restated

    def remove(self) -> None:
        self._listed = False
        self._file.removed.update(self._rows)

    def stay_listed(self) -> None:
        if self._listed and not self._added and self._file.removed.issuperset(self._rows):
            self.append({})


class EdgeFirst(Format[ArrowRow]):
    name, title, extension, carrier, per_image = "edgefirst", "EdgeFirst", "arrow", _File, False
    described = "One Arrow table for all images. EdgeFirst Studio and Polars read it."
    looks_for = "an .arrow file with name, label and box2d"
    other_extensions = _EXTENSIONS[1:]
    layouts = {"official": Folders("dataset.arrow and dataset/", "dataset", "dataset.arrow")}
    holds = Holds((Kind.BOX, Kind.POLYGON, Kind.MASK), ("iscrowd",), scores=True)
    notation = NOTATIONS["yolo"].called(title)
    states_splits, _flat = True, False

    def __init__(self) -> None:
        super().__init__()
        self.class_indices = {}

    def sniff(self, sample: str) -> bool:
        return "name" in sample and ("box2d" in sample or "label_index" in sample)

    def find(self, place: Place) -> list[Layout]:
        kinds = (ListKind(self.name, each, self.sniff, claims_named=True) for each in _EXTENSIONS)
        found = [layout for kind in kinds for layout in find_lists(place, kind)]
        for layout in found:
            layout.find_names(place, os.path.dirname(layout.label_places[0]))
            layout.folders = [
                Folder(
                    f.path, {"image": [n for n in f.names("image") if not _OTHER_SENSORS.search(n)]}
                )
                for f in layout.folders
            ]
        return list(found)

    def decode_many(self, texts: Sequence[bytes]) -> Columns:
        return file_by_file(self, texts, self._decoded)

    def _decoded(self, text: Text) -> Columns:
        file = _File(text)
        (images, entry), labels = file.images(), [_text(each) for each in file.column("label")]
        kind = np.where(file.filled("mask"), Kind.POLYGON if file.flat else Kind.MASK, Kind.BOX)
        kind[file.filled("polygon")] = Kind.POLYGON
        edges = self.notation.to_edges(file.numbers("box2d", 4), (1, 1))
        for row in np.flatnonzero((kind > 0) & ~file.filled("box2d")).tolist():
            if isinstance(shape := _shape(file[row], None), Mask):
                edges[row] = shape.edges / np.tile(shape.array.shape[::-1], 2)
            elif shape is not None:
                edges[row] = shape.edges
        meant = (kind > 0) | file.filled("box2d")
        placed, named = np.abs(edges).max(axis=1) <= limits.COORDINATE, np.array(labels, str) != ""
        good = meant & placed & named & np.array([bool(each[0]) for each in images], bool)[entry]
        faults: list[Fault] = [
            (int(entry[row]), row + 1, _FAULTS[0 if not placed[row] else 1 + int(named[row])])
            for row in np.flatnonzero(meant & ~good).tolist()
        ]
        rows, sizes = np.flatnonzero(good), np.zeros((len(images), 2))
        sizes[entry] = np.nan_to_num(file.numbers("size", 2)).clip(0, 2**31 - 1)
        sizes[~sizes.all(axis=1)] = 0

        def cells(name: str) -> list[Any]:
            return list(map(file.column(name).__getitem__, rows.tolist()))

        names, frames = [labels[row] for row in rows.tolist()], cells("frame")
        indices = zip(names, cells("label_index"), strict=True)
        self.class_indices |= {name: index for name, index in indices if isinstance(index, int)}
        ids = zip(cells("object_id"), frames, strict=True)
        tracks = [None if frame is None else _text(own) or None for own, frame in ids]
        self._flat |= file.flat
        kinds = self.holds.kinds[:2] if file.flat else self.holds.kinds
        values = ("track_id",) if file.filled("frame").any() else self.holds.values
        self.holds = replace(self.holds, kinds=kinds, values=values)
        crowds = zip(cells("iscrowd"), cells("ignore"), strict=True)
        return columns_of(
            entry[rows],
            places_in(entry)[rows],
            names,
            (edges * np.tile(np.where(sizes > 0, sizes, 1), 2)[entry])[rows],
            score=np.array(
                [s if isinstance(s, float) else None for s in cells("box2d_score")], float
            ),
            kind=kind[rows],
            attributes={"iscrowd": list(map(any, crowds)), "track_id": tracks},
            sizes=sizes,
            images=[(_stem(name, frame), _text(split)) for name, frame, split in images],
            faults=capped(faults),
        )

    def image_paths(self, layout: Any, file: str, split: str, columns: Columns) -> list[str | None]:
        """A name lacks .camera and the extension, and its frame may have zeros in front."""
        names: dict[str, str] = {}
        for name in (name for folder in layout.folders for name in folder.names("image")):
            names[stem := stem_of(name).removesuffix(".camera")] = name
            if frame := _FRAME.fullmatch(stem):
                names.setdefault(_stem(frame[1], int(frame[2])), name)
        images = [(names.get(stem, f"{stem}.jpg"), own) for stem, own in columns.images]
        paths = super().image_paths(layout, file, split, replace(columns, images=images))
        return [
            path if stem else None for path, (stem, _) in zip(paths, columns.images, strict=True)
        ]

    def settle(self, found: Findings) -> Reading:
        if not found.listed:
            found.listed.update(
                enumerate(sorted(self.class_indices, key=self.class_indices.__getitem__))
            )
        return super().settle(found)

    def entries(self, root: _File) -> Iterator[Entry[ArrowRow]]:
        images, entry = root.images()
        for (name, frame, split), rows in zip(
            images, rows_by_entry(entry, len(images)), strict=True
        ):
            sample = _Sample(root, rows)
            yield Entry(sample, sample, _stem(name, frame), split=_text(split), record=sample)

    def decode(self, record: ArrowRow, entry: Entry[ArrowRow]) -> Annotation:
        shape = _shape(record, entry.size)
        return Annotation(_text(record.get("label")), Form(np.zeros(4), shape))

    def unread(self, record: ArrowRow) -> str:
        others = (name for name in record.file.names if name not in (*_types(), "iscrowd"))
        rest = [record.get(name) for name in others if name not in _OF_AN_IMAGE]
        return repr(rest) if any(each is not None for each in rest) else ""

    def blank(self, entry: Entry[ArrowRow]) -> Any:
        return pyarrow().schema(_types(), {"schema_version": "2026.10"}).empty_table()

    def add_entry(self, root: _File, entry: Entry[ArrowRow]) -> Home:
        cells = _naming(entry.name, framed="frame" in root.names)
        return _Sample(root, [], cells | {"group": entry.split or None, "size": list(entry.size)})

    def restate_entry(self, entry: Entry[ArrowRow], name: str, split: str) -> None:
        assert entry.record is not None
        renamed = _naming(name, framed=False) | {"frame": None} if name != entry.name else {}
        entry.record.change({"group": entry.split or None}, renamed | {"group": split or None})

    def copy_entry(self, root: _File, entry: Entry[ArrowRow]) -> None:
        for row in filter(None, entry.records):
            root.append({name: row.get(name) for name in row.file.names})

    def encode(
        self, annotation: Annotation, entry: Entry[ArrowRow], like: ArrowRow | None
    ) -> Cells:
        form, crowd = annotation.form, bool(annotation.attributes.get("iscrowd"))
        cells = {"label": annotation.label, "label_index": annotation.number}
        cells |= {"box2d": self.notation.from_edges(form.edges, entry.size).tolist()}
        cells |= {"box2d_score": annotation.score, "iscrowd": crowd, "ignore": crowd}
        if self.holds.values:
            cells["object_id"] = _text(annotation.attributes.get("track_id")) or None
        masked = isinstance(form.shape, Mask)
        outlines = [] if masked or form.shape is None else form.shape.outlines()
        pieces = [(outline / entry.size).ravel().tolist() for outline in outlines]
        if self._flat:
            return cells | {"mask": [v for piece in pieces for v in (math.nan, *piece)][1:] or None}
        mask = _png(form.shape) if isinstance(form.shape, Mask) else None
        return cells | {"polygon": pieces or None, "mask": mask}


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _stem(name: object, frame: object) -> str:
    return _text(name) if frame is None else f"{name}_{frame}"


def _naming(path: str, *, framed: bool) -> dict[str, Any]:
    """Return the cells that name an image."""
    name = path.rpartition("/")[2]
    stem = stem_of(name) if kind_of(name) == "image" else name
    frame = _FRAME.fullmatch(bare := stem.removesuffix(".camera"))
    if framed and frame and bare != stem:
        return {"name": frame[1], "frame": int(frame[2])}
    return {"name": bare}


def _shape(row: ArrowRow, size: Size | None) -> Shape | None:
    """Return None for one that cannot be read. Without a size, a polygon stays normalized."""
    pieces, mask = row.get("polygon"), row.get("mask")
    if not pieces and isinstance(mask, list):
        runs = groupby(mask, lambda value: value is None or value != value)
        pieces = [list(run) for gap, run in runs if not gap]
    if isinstance(pieces, list) and pieces:
        outlines = [each for each in map(points_in, pieces) if each is not None and len(each) > 2]
        return Polygon(*(each * (size or 1) for each in outlines)) if outlines else None
    from PIL import Image

    with suppress(OSError, TypeError, ValueError, SyntaxError, Image.DecompressionBombError):
        picture = Image.open(io.BytesIO(mask), formats=["PNG"])
        levels = np.asarray(picture.resize(size or picture.size, Image.Resampling.NEAREST))
        if levels.ndim == 2 and levels.any():  # beyond one bit, they are a model's confidence
            return Mask(levels > levels.max() / 2)
    return None


def _png(mask: Mask) -> bytes:
    from PIL import Image

    Image.fromarray(mask.array).save(file := io.BytesIO(), "PNG")
    return file.getvalue()

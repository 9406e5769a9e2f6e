"""The mapping between a table's rows and annotations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files.paths import stem_of
from boxview.files.survey import kind_of
from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile, normalized_decimals, rounded, truth
from boxview.formats.carriers.csv import Cell, CsvFile, is_formula
from boxview.formats.codec import (
    Annotation,
    Codec,
    Entry,
    Findings,
    Folders,
    Holds,
    Reading,
    file_by_file,
)
from boxview.formats.codecs.csv import find
from boxview.formats.codecs.csv.header import BOX, Header, header_of
from boxview.formats.codecs.csv.notation import notation_of
from boxview.formats.codecs.csv.table import Cells, Part, Row, Scan, entries_of, fault_in
from boxview.formats.columns import Columns, Fault
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.listed import ListLayout
from boxview.formats.discovery.place import Place, sample_of
from boxview.formats.export.job import ExportJob, ExportOptions, Output
from boxview.formats.format import Format
from boxview.formats.names.reading import names_in
from boxview.formats.options import Options
from boxview.formats.shared.cells import capped, columns_of, listed, places_in
from boxview.model import limits
from boxview.model.arrays import Ints
from boxview.model.attributes import FLAGS
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.notation import NOTATIONS

_ONLY_CLASS = "object"  # of a table that has no column for classes
_OPEN_IMAGES = (
    "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,"
    "IsOccluded,IsTruncated,IsGroupOf,IsDepiction,IsInside"
)
_CLASS_NUMBER = re.compile(r"(0|[1-9]\d{0,5})(?:[.,]0+)?")


class Csv(Format[Row]):
    name, title, extension, carrier, per_image = "csv", "CSV", "csv", CsvFile, False
    described = "One table for all images, with a row for each box. Spreadsheets read it."
    looks_for = "a .csv file with an image, a class and four coordinates in each row"
    other_extensions = find.EXTENSIONS[1:]
    options = ("names", "notation", "columns")
    layouts = {
        "tensorflow": Folders(
            "train/_annotations.csv, as TensorFlow and Roboflow have it",
            labels="{split}/_annotations.csv",
        ),
        "retinanet": Folders("RetinaNet's train.csv and classes.csv", labels="{split}.csv"),
        "open-images": Folders(
            "Open Images' annotations/train-annotations-bbox.csv",
            "images/{split}",
            "annotations/{split}-annotations-bbox.csv",
        ),
    }

    def __init__(self) -> None:
        super().__init__()
        self.first_row = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"]
        self.whole_pixels = False
        self._by_stem = False  # images are written without folder and extension
        self._chosen: str | None = None  # the columns option
        self._headers: list[Header] = []  # of the files that are open
        self._listed: set[str] = set()  # the names in a list of classes
        self._descriptions: dict[str, str] = {}  # names by code
        self._codes: dict[str, str] = {}  # by name
        self.class_indices = {}
        self._numbered: bool | None = None  # whether rows give classes by number alone

    def sniff(self, sample: str) -> bool:
        return find.Head(sample).fits

    def find(self, place: Place) -> list[Layout]:
        return list(find.find_tables(place, self.name))

    # Reading

    def for_reading(self, layout: Layout, options: Options) -> Csv:
        assert isinstance(layout, ListLayout)
        (codec := Csv())._prepare(layout, options)
        return codec

    def _prepare(self, layout: ListLayout, options: Options) -> None:
        self._chosen = options.columns
        for path in layout.label_places:
            if sample := sample_of(path):  # reading names what is wrong with any other
                header, layout.table = find.understood(self.name, path, sample, options.columns)
                self._headers.append(header)
        if len({header.anchor for header in self._headers}) > 1:
            raise BoxviewError(
                f"{some_of(layout.label_places)} give their boxes in different ways. "
                "Open them one at a time (--labels)."
            )
        self.states_splits = self._in_all("split")
        self.lists_background = not any(any(header.names) for header in self._headers)
        shared = [m for m in (*FLAGS, "track_id", "score") if self._in_all(m)]
        self.holds = Holds(
            flags=tuple(name for name in shared if name in FLAGS),
            scores="score" in shared,
            values=("track_id",) if "track_id" in shared else (),
        )
        if any(header.open_images for header in self._headers):
            self._descriptions = find.descriptions(layout, options.encoding)
            self._codes = {name: code for code, name in self._descriptions.items()}
        if layout.names_file is not None:
            self._listed = set(names_in(layout.names_file, options.encoding).values())
        self._listed.update(options.names if isinstance(options.names, tuple) else ())

    def _in_all(self, meaning: str) -> bool:
        return bool(self._headers) and all(meaning in each.columns for each in self._headers)

    def _header(self, file: CsvFile) -> Header:
        if file.header is None:
            try:
                file.header = header_of(file, self._chosen)
            except BoxviewError as error:
                raise BadFile(str(error)) from None
        if not file.header.known:
            raise BadFile("its header names no image and four coordinates")
        header: Header = file.header
        return header

    def entries(self, root: CsvFile) -> Iterator[Entry[Row]]:
        return entries_of(root, self._header(root))

    def decode_many(self, texts: Sequence[bytes]) -> Columns:
        return file_by_file(self, texts, self._decoded)

    def _decoded(self, text: Text) -> Columns:
        header = self._header(file := CsvFile(text))
        scan = Scan(file, header, header.columns.keys() - {"source", "depiction", "inside"})
        (images, entry), (classes, label) = scan.entries(), scan.texts("class", _ONLY_CLASS)
        numbers = np.column_stack([scan.numbers(each) for each in BOX])
        good = np.isfinite(numbers).all(axis=1) & ~scan.overlong
        good &= _filled(classes)[label] & _filled([name for name, _ in images])[entry]
        meant = np.bincount(entry[good], minlength=len(images)) > 0
        faults: list[Fault] = []
        for row in np.flatnonzero(~good).tolist():
            why, own = fault_in(file, header, header.start + row), int(entry[row])
            meant[own] |= why == "" or (why is not None and kind_of(images[own][0]) == "image")
            if why:
                faults.append((own, file.line(header.start + row), why))
        rows = np.flatnonzero(good)
        sizes = np.zeros((len(images), 2))
        sizes[entry[::-1]] = np.column_stack([scan.numbers("width"), scan.numbers("height")])[::-1]
        sizes[~((sizes >= 1) & (sizes < 2**31)).all(axis=1)] = 0
        score = scan.numbers("score")[rows]
        columns = columns_of(
            entry[rows],
            places_in(entry)[rows],
            label[rows],
            numbers[rows],
            score=score if (score[~np.isnan(score)] != 1).any() else np.full(len(rows), np.nan),
            attributes=_attributes(scan, header, rows),
            sizes=sizes.round(),
            images=[each if own else ("", "") for each, own in zip(images, meant, strict=True)],
            faults=capped(faults),
        )
        if "class_number" in header.columns:
            texts, index = scan.texts("class_number")
            pairs = set(zip(label[rows].tolist(), index[rows].tolist(), strict=True))
            numbered = ((classes[name], texts[number]) for name, number in pairs)
            self.class_indices |= {name: int(text) for name, text in numbered if text.isdecimal()}
        self._name_classes(columns, classes)
        return columns

    def _name_classes(self, columns: Columns, written: list[str]) -> None:
        """Turn labels from indices into the cells' texts into class numbers or names."""
        used = {
            index: written[index] for index in np.flatnonzero(np.bincount(columns.label)).tolist()
        }
        matches = {i: _CLASS_NUMBER.fullmatch(text) for i, text in used.items()}
        numbers = {
            i: int(m[1]) for i, m in matches.items() if m and int(m[1]) <= limits.CLASS_NUMBER
        }
        if self._numbered is None and used:
            self._numbered = len(numbers) == len(used) and not self._listed >= set(used.values())
            self.holds = replace(self.holds, by_name=not self._numbered)
        codes = np.zeros(len(written), dtype=np.int32)
        names: dict[str, int] = {}
        for index, text in used.items():
            if self._numbered and index in numbers:
                codes[index] = numbers[index]
            else:
                name = self._descriptions.get(text, text)
                codes[index], self._codes[name] = -1 - names.setdefault(name, len(names)), text
        columns.label, columns.names = codes[columns.label], list(names)

    def image_paths(self, layout: Any, file: str, split: str, columns: Columns) -> list[str | None]:
        """Open Images' tables are mostly about images that a user has not downloaded."""
        found = super().image_paths(layout, file, split, columns)
        paths = [
            path if name else None for path, (name, _) in zip(found, columns.images, strict=True)
        ]
        if any(header.open_images for header in self._headers):
            present = {path for folder in layout.folders for path in folder.paths("image")}
            absent = sum(path is not None and path not in present for path in paths)
            if present and absent > max(len(paths) / 2, limits.BAD_ROWS):
                layout.notices.append(
                    f"{file} lists {counted(absent, 'image')} that are not here. Their rows are "
                    "not shown, and stay as they are."
                )
                return [path if path in present else None for path in paths]
        return paths

    def settle(self, found: Findings) -> Reading:
        if not self._headers:
            return super().settle(found)
        header, numbers = self._headers[-1], found.columns.edges
        notation, why = notation_of(header, found)
        names = [header.names[header.columns[each]] for each in BOX]
        self.notation = notation.called(self.title, *(names if all(names) else ()))
        self.whole_pixels = bool(len(numbers)) and not (
            self.notation.normalized or np.any(numbers % 1)
        )
        if "class" not in header.columns:
            found.layout.notices.append(
                f"No column holds a class, so all boxes are called “{_ONLY_CLASS}”."
            )
        if "angle" in header.columns:
            name = header.names[header.columns["angle"]]
            found.layout.notices.append(
                f"The column {name} is kept, but boxes are not turned by it."
            )
        return Reading(self.title, self.notation, reasons=[why], whole_pixels=self.whole_pixels)

    def to_pixels(self, columns: Columns, sizes: Ints) -> dict[int, str]:
        columns.edges = self.notation.to_edges(columns.edges, sizes[columns.entry])
        return {}

    def unread(self, record: Row) -> str:
        return ",".join(filter(None, record.others()))

    def unexported(self, target: Codec[Any]) -> str:
        others = (
            name
            for header in self._headers
            for column, name in enumerate(header.names)
            if name and column not in header.columns.values()
        )
        return f"the columns {names}" if (names := some_of(list(dict.fromkeys(others)), 6)) else ""

    # Writing

    def blank(self, entry: Entry[Row]) -> list[list[str]]:
        return [self.first_row] if self.first_row else []

    def add_entry(self, root: CsvFile, entry: Entry[Row]) -> Part:
        part = Part(root, self._header(root), [], entry.name)
        part.touch()
        return part

    def restate_entry(self, entry: Entry[Row], name: str, split: str) -> None:
        assert entry.record is not None
        old = {"image": entry.name, "split": entry.split}
        entry.record.change(old, {"image": name, "split": split})

    def copy_entry(self, root: CsvFile, entry: Entry[Row]) -> None:
        assert isinstance(entry.record, Part)
        if entry.name:
            self.add_entry(root, entry).copy(entry.record)

    def encode(self, annotation: Annotation, entry: Entry[Row], like: Row | None) -> Cells:
        notation, attributes, edges = self.notation, annotation.attributes, annotation.form.edges
        decimals = normalized_decimals(max(entry.size)) if notation.normalized else 2
        if self.whole_pixels and notation.anchor != "centre":
            edges = rounded(edges, 0)
        name = stem_of(entry.name.rpartition("/")[2]) if self._by_stem else entry.name
        cells: dict[str, Cell] = {"image": name, "split": entry.split}
        cells |= zip(BOX, rounded(notation.from_edges(edges, entry.size), decimals), strict=True)
        cells |= zip(("width", "height"), entry.size if all(entry.size) else ("", ""), strict=True)
        cells |= {name: int(bool(attributes.get(name))) for name in FLAGS}
        cells |= {"track_id": attributes.get("track_id", ""), "score": annotation.score or 1}
        if any(header.open_images for header in self._headers):
            cells |= {"source": "boxview", "depiction": -1, "inside": -1}  # -1 is unknown
        return cells | self._class_cells(annotation)

    def _class_cells(self, annotation: Annotation) -> dict[str, Cell]:
        name = str(annotation.label)
        if self._headers and not self._in_all("class") and name != _ONLY_CLASS:
            raise BoxviewError(
                f"The table has no column for classes, so it cannot hold “{name}”. Nothing was "
                f"saved. Use the class “{_ONLY_CLASS}”, or export your version."
            )
        if self._numbered:
            return {"class": annotation.number}
        return {"class": self._codes.get(name, name), "class_number": annotation.number}

    def writes_normalized(self, options: ExportOptions) -> bool:
        return options.layout == "open-images"

    def export(self, job: ExportJob) -> Output:
        from boxview.formats.export import losses
        from boxview.formats.export.writing import write_dataset

        codec, names = Csv(), job.data.classes.names
        losses.note_names(job, lambda name: f"'{name}" if is_formula(name) else name, by_name=False)
        if job.options.layout == "retinanet":  # it stops at a fraction, and at an empty box
            codec.first_row, codec.whole_pixels = [], True
            losses.swap_inverted(job)
            whole = np.array(rounded(job.edges, 0)).reshape(-1, 4)
            moved = (np.abs(whole - job.edges) > losses.NOISE_PIXELS).any(axis=1)
            job.note(moved, "boxes between pixels", "rounded to whole ones")
            job.leave_out(losses.empty(whole), "boxes with no area", "since RetinaNet refuses them")
        elif job.options.layout == "open-images":
            codec.first_row, codec.notation = _OPEN_IMAGES.split(","), NOTATIONS["xyxy-norm"]
            codec.holds = Holds(flags=("occluded", "truncated", "iscrowd"), scores=True)
            codec._headers = [header_of(CsvFile(Text(_OPEN_IMAGES.encode())))]
            codec._by_stem = True
        output = write_dataset(codec, job)
        if job.options.layout != "retinanet":
            empty = np.bincount(job.positions, minlength=len(job.images)) == 0
            action = "the table has no row for them, so trainers pass them over"
            job.note_images(
                empty & job.data.images.labelled[job.images], "background images", action
            )
        if job.options.layout == "retinanet":
            del output.files["classes.txt"]
            output.files["classes.csv"] = lambda: [CsvFile.written(list(zip(names, count())))]
        elif job.options.layout == "open-images":
            rows = [(name, name) for name in names]
            output.files["annotations/class-descriptions.csv"] = lambda: [CsvFile.written(rows)]
        return output


def _filled(texts: list[str]) -> Any:
    return np.fromiter(map(bool, texts), bool, len(texts))


def _attributes(scan: Scan, header: Header, rows: Ints) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for name in (each for each in FLAGS if each in header.columns):
        texts, index = scan.texts(name)
        marked = [truth(text) and not text.startswith("-") for text in texts]  # -1 is unknown
        found[name] = np.array(marked, dtype=bool)[index[rows]].tolist()
    if "track_id" in header.columns:
        (texts, index), numbers = scan.texts("track_id"), scan.numbers("track_id")[rows]
        named = (texts[each] or None for each in index[rows].tolist())
        pairs = zip(listed(numbers, ~np.isnan(numbers)), named, strict=True)
        found["track_id"] = [text if number is None else number for number, text in pairs]
    return found

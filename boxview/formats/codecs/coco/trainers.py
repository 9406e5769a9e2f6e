"""What pycocotools discards or crashes on, and how to mend it.

It reads a file with json.load, joins records by ids that must be equal in type too, and needs
id, bbox, area and iscrowd of every annotation. Trainers find an image by joining its file_name to
one folder, and scale its boxes by its width and height.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from boxview.files import splicing
from boxview.files.paths import written_path
from boxview.files.splicing import Reader
from boxview.files.stamp import reader
from boxview.files.text import Text, decode
from boxview.formats.carriers.base import BadRecord, Verbatim, number, truth
from boxview.formats.carriers.json import Node, Span
from boxview.formats.carriers.json_blocks import BadJson, Boundary, ScannedFile, scan
from boxview.formats.codec import Annotation
from boxview.formats.codecs.coco.fields import LISTS, bbox_of, fields_of, form_of, shape_of
from boxview.formats.discovery import roles
from boxview.formats.repairs import Repair, Repairable, Rewrite, image_fault
from boxview.model.errors import BoxviewError, counted
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_Fields = dict[str, Any]
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_OWNERS = {"image_id": "images", "category_id": "categories"}
_FAULTS = {
    "id": "no id, or one that is no number",
    "image_id": "an image_id of another type than the image's id",
    "category_id": "a category_id of another type than the category's id",
    "bbox": "no bbox of plain numbers",
    "area": "no area, or one that is no number",
    "iscrowd": "no iscrowd, or one that is no number",
}


def audit(
    path: str, table: ImageTable, images: Mapping[str, int], progress: Progress
) -> Iterator[Problem]:
    """Compare one file with what pycocotools makes of it. Images are given by their id_text."""
    try:
        with reader(path) as read:
            scanned = _Scan(read, progress)
    except (OSError, BadJson):  # reading has reported it, or it has changed since
        return
    except ValueError as error:
        why = "a raw tab or control code" if isinstance(error, json.JSONDecodeError) else None
        yield Repairable(
            "bad-file",
            "error",
            f"The file has {why or 'a byte-order mark or is not UTF-8'}, which stops pycocotools.",
            path,
            repair=Repair("Make plain JSON", (Rewrite(path, _plain),), certain=True),
        )
        return
    repair = Repair("Fill in", (Rewrite(path, _completed),), certain=True)
    for key, count in scanned.faults().items():
        message = (
            f"{counted(count, 'annotation')} with {_FAULTS[key]}. pycocotools "
            f"{'leaves them out' if key in _OWNERS else 'crashes on that'}."
        )
        yield Repairable("bad-row", "error", message, path, repair=repair)
    if scanned.used["category_id"] and not scanned.ids["categories"]:
        message = "The file lists no categories, which stops pycocotools."
        repair = Repair("List them", (Rewrite(path, _with_categories),), certain=True)
        yield Repairable("bad-file", "error", message, path, repair=repair)
    yield from _image_problems(path, table, images, scanned)


def id_text(value: object) -> str:
    """Return what 7, 7.0 and "7" have in common."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", str(value).strip())


def resizing(path: str, image_id: str, size: tuple[int, int]) -> Repair:
    sizing, scaling = (Rewrite(path, each, {image_id: size}) for each in (_with_sizes, _scaled))
    return Repair("Take its size", (sizing,), scaling=Repair("Scale to it", (scaling,)))


def renumbering(path: str, *, only_annotations: bool) -> Repair:
    """Only annotations' ids are certain: nothing says which of two images a box was meant for."""
    keys = ["annotations"] if only_annotations else ["annotations", *_OWNERS.values()]
    rewrite = Rewrite(path, _renumbered, dict.fromkeys(keys, True))
    return Repair("Renumber", (rewrite,), certain=only_annotations)


# Looking


class _Usual(Struct, gc=False):
    id: int
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    area: float
    iscrowd: int | bool


class _Image(Struct, gc=False):
    id: Any = None
    file_name: Any = None
    width: Any = None
    height: Any = None


_USUAL = msgspec.json.Decoder(list[_Usual])
_IMAGES = msgspec.json.Decoder(list[_Image])


class _Scan:
    """One pass over a file. Raises ValueError where json.load would."""

    lists = LISTS

    def __init__(self, read: Reader, progress: Progress) -> None:
        self.images: list[_Image] = []
        self.ids: dict[str, set[Any]] = {key: set() for key in _OWNERS.values()}
        self.used: dict[str, Counter[Any]] = {key: Counter() for key in _OWNERS}
        self._lacking: Counter[str] = Counter()
        if not re.match(rb"\s*+[^\0\xef\xfe\xff]{2}", read(0, 1000) + b"  "):
            raise UnicodeError
        self.outline = scan(read, self, lambda _: progress.report("Checking label files"))
        for key, span in self.outline.members.items():
            if key not in self.outline.arrays:
                json.loads(read(*span).decode())
        end = max((span[1] for span in self.outline.members.values()), default=0)
        json.loads('{"": 0' + read(end, splicing.END).decode() if end else "0")
        self.ids["images"] = {image.id for image in self.images if _is_id(image.id)}

    def take_block(self, key: str, block: bytes) -> int | None:
        listed = b"[" + block + b"]"
        with suppress(ValueError, RecursionError):
            block.decode()
            if key == "images":
                self.images += (images := _IMAGES.decode(listed))
                return len(images)
            if key == "annotations":
                usual = _USUAL.decode(listed)
                self.used["image_id"].update([each.image_id for each in usual])
                self.used["category_id"].update([each.category_id for each in usual])
                return len(usual)
        return None

    def take_records(self, key: str, records: list[bytes]) -> None:
        for fields in (json.loads(raw.decode()) for raw in records):
            if not isinstance(fields, dict):
                continue
            if key == "images":
                self.images.append(_Image(*map(fields.get, _Image.__struct_fields__)))
            elif key == "categories":
                self.ids[key].update(filter(_is_id, [fields.get("id")]))
            elif _is_readable(fields):
                self._lacking.update(_lacking(fields))
                for owner, used in self.used.items():
                    used[fields[owner]] += 1

    def take_prepared(self, key: str, start: int, boundary: Boundary) -> list[tuple[Span, int]]:
        return []

    def respellings(self, owner: str) -> dict[Any, Any]:
        """Return the id that is meant by each one that differs from it only in type."""
        known = self.ids[_OWNERS[owner]]
        strays = self.used[owner].keys() - known
        meant = {id_text(own): own for own in known} if strays else {}
        return {each: meant[id_text(each)] for each in strays if id_text(each) in meant}

    def faults(self) -> Counter[str]:
        """Count the annotations that are at fault in each field."""
        strays = {
            key: sum(map(self.used[key].__getitem__, self.respellings(key))) for key in _OWNERS
        }
        return self._lacking + Counter(strays)


def _is_id(value: object) -> bool:
    return isinstance(value, int | float | str)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _is_readable(fields: _Fields) -> bool:
    """Reading has reported the others, and they stay as they are."""
    try:
        bbox_of(fields)
    except BadRecord:
        return False
    return all(_is_id(fields.get(owner)) for owner in _OWNERS)


def _lacking(fields: _Fields) -> list[str]:
    keys = [key for key in ("area", "iscrowd") if not _is_number(fields.get(key))]
    for key, values in (("id", [fields.get("id")]), ("bbox", fields.get("bbox") or [None])):
        try:
            [float(str(value)) for value in values]  # as numpy does with these two
        except ValueError:
            keys.append(key)
    return keys


def _image_problems(
    path: str, table: ImageTable, images: Mapping[str, int], scanned: _Scan
) -> Iterator[Problem]:
    absent = table.flagged(ImageFlag.NO_PICTURE).tolist()
    found, astray = [], {}
    for entry in scanned.images:
        own = str(entry.id) if type(entry.id) is int else id_text(entry.id)
        if (image := images.get(own)) is None or absent[image]:
            continue
        picture, name = table.paths[image], entry.file_name
        if name is not None and not _leads_to(str(name), picture):
            astray[own] = picture
        elif name is not None:
            found.append((picture, str(name)))
        if not all(_is_number(side) and side > 0 for side in (entry.width, entry.height)):
            rewrite = Rewrite(path, _with_sizes, {own: table.size_of(image)})
            repair = Repair("Add the size", (rewrite,), certain=bool(table.orientation[image] == 1))
            message = f"The labels of {table.name(image)} give no size in numbers."
            message += " Trainers crash on that."
            yield image_fault("size-mismatch", message, path, table, image, repair)
    if astray:
        # The names start from where the right ones do, or else from the images' own folder.
        homes = [picture[: -len(name)] for picture, name in found[:1] if picture.endswith(name)]
        home = next(filter(None, homes), roles.common_folder(map(os.path.dirname, astray.values())))
        names = {own: written_path(picture, home) for own, picture in astray.items()}
        message = (
            f"Trainers do not find {counted(len(names), 'image')} by file_name, "
            f"such as {next(iter(names.values()))}."
        )
        repair = Repair("Set the names", (Rewrite(path, _with_names, names),))
        yield Repairable("bad-file", "error", message, path, repair=repair)


def _leads_to(name: str, picture: str) -> bool:
    """Tell whether a file_name leads to the picture from some folder."""
    if picture.endswith(os.sep + name):
        return True
    if os.path.isabs(name):
        return os.path.isfile(name)
    return picture.endswith(os.sep + os.path.normpath(name).replace(os.pardir + os.sep, ""))


# Mending


def _plain(raw: bytes, _values: object, encoding: str | None) -> bytes:
    """Return ASCII, since pycocotools opens a file in the locale's encoding."""

    def escaped(string: re.Match[str]) -> str:
        return re.sub(r"[^ -~]", lambda char: json.dumps(char[0])[1:-1], string[0])

    return _STRING.sub(escaped, decode(raw, encoding).string.rstrip("\x1a")).encode()


class _File:
    """A file's records, to be changed one by one."""

    def __init__(self, raw: bytes, encoding: str | None) -> None:
        try:
            self.scanned = _Scan(splicing.reader_of(raw), Progress())
        except ValueError:
            raw = _plain(raw, {}, encoding)
            self.scanned = _Scan(splicing.reader_of(raw), Progress())
        self.raw = raw
        self._file = ScannedFile(Text(b""), splicing.reader_of(raw), self.scanned.outline)

    def records(self, key: str) -> Iterator[Node]:
        listed = self._file.root.items(key)
        return (
            node for index in range(len(listed)) if isinstance((node := listed[index]).value, dict)
        )

    def fresh_ids(self, key: str) -> Iterator[int]:
        numbers = (number(each.get("id")) or 0 for each in self.records(key))
        return iter(range(int(max([0, *numbers])) + 1, 2**63))

    def changed(self, key: str, changes: Callable[[_Fields], _Fields]) -> bytes:
        for record in self.records(key):
            for name, value in changes(record.value).items():
                record.set(name, Verbatim(json.dumps(value)))
        return self.result()

    def listed(self, key: str, records: list[_Fields]) -> bytes:
        self._file.root.set(key, records)
        return self.result()

    def result(self) -> bytes:
        return splicing.apply(self.raw, self._file.splices())


def _completed(raw: bytes, _values: object, encoding: str | None) -> bytes:
    file = _File(raw, encoding)
    fresh = file.fresh_ids("annotations")
    meant = {owner: file.scanned.respellings(owner) for owner in _OWNERS}
    values: dict[str, Callable[[_Fields], object]] = {
        "id": lambda _: next(fresh),
        "bbox": lambda fields: [_shortest(value) for value in bbox_of(fields)],
        "area": lambda fields: _shortest(number(fields.get("area")) or _area(fields)),
        "iscrowd": lambda fields: int(truth(fields.get("iscrowd"))),
    }

    def changes(fields: _Fields) -> _Fields:
        if not _is_readable(fields):
            return {}
        owners = {key: ids[fields[key]] for key, ids in meant.items() if fields[key] in ids}
        return owners | {key: values[key](fields) for key in _lacking(fields)}

    return file.changed("annotations", changes)


def _shortest(value: float) -> float:
    return int(value) if float(value).is_integer() else round(value, 6)


def _area(fields: _Fields) -> float:
    """COCO's area is that of the outline, where there is one."""
    shape = shape_of(fields)
    return (shape.area if shape else 0) or abs(bbox_of(fields)[2] * bbox_of(fields)[3])


def _renumbered(raw: bytes, keys: Mapping[str, bool], encoding: str | None) -> bytes:
    """Of records with one id the last keeps it, since trainers have been using that one."""
    for key in keys:
        raw = _without_repeats(_File(raw, encoding), key)
    return raw


def _without_repeats(file: _File, key: str) -> bytes:
    left = Counter(id_text(each.get("id")) for each in file.records(key))
    fresh = file.fresh_ids(key)

    def changes(fields: _Fields) -> _Fields:
        left[own := id_text(fields.get("id"))] -= 1
        if not _is_id(fields.get("id")) or not (left[own] or (key, own) == ("annotations", "0")):
            return {}
        return {"id": str(next(fresh)) if isinstance(fields["id"], str) else next(fresh)}

    return file.changed(key, changes)


def _with_sizes(raw: bytes, sizes: Mapping[str, tuple[int, int]], encoding: str | None) -> bytes:
    def changes(fields: _Fields) -> _Fields:
        return dict(
            zip(("width", "height"), sizes.get(id_text(fields.get("id")), ()), strict=False)
        )

    file = _File(raw, encoding)
    if sum(id_text(image.id) in sizes for image in file.scanned.images) > len(sizes):
        raise BoxviewError("Two images share this id. Renumber them first.")
    return file.changed("images", changes)


def _scaled(raw: bytes, sizes: Mapping[str, tuple[int, int]], encoding: str | None) -> bytes:
    """Give images their sizes, and scale their annotations from the declared ones."""
    file = _File(raw, encoding)
    scales = {
        own: np.divide(sizes[own], [number(image.width) or 1, number(image.height) or 1])
        for image in file.scanned.images
        if (own := id_text(image.id)) in sizes
    }

    def times(values: Any, *scale: float) -> list[float]:
        scaled = np.array(values, dtype=float).reshape(-1, len(scale)) * scale
        return [_shortest(round(value, 2)) for value in scaled.ravel().tolist()]

    def changes(fields: _Fields) -> _Fields:
        if (scale := scales.get(id_text(fields.get("image_id")))) is None:
            return {}
        if isinstance(outline := fields.get("segmentation") or [], dict):
            form = form_of(fields).scaled(scale, sizes[id_text(fields.get("image_id"))])
            outline = fields_of(Annotation("", form, new=False), fields)["segmentation"]
        elif all(isinstance(piece, list) for piece in outline):
            outline = [times(piece, *scale) for piece in outline]
        else:
            outline = times(outline, *scale)
        new = {
            "bbox": times(fields.get("bbox") or [], *scale),
            "area": _shortest(round((number(fields.get("area")) or 0) * scale.prod(), 2)),
            "segmentation": outline,
            "keypoints": times(fields.get("keypoints") or [], *scale, 1),
        }
        return {key: value for key, value in new.items() if fields.get(key)}

    return _with_sizes(file.changed("annotations", changes), sizes, encoding)


def _with_names(raw: bytes, names: Mapping[str, str], encoding: str | None) -> bytes:
    def changes(fields: _Fields) -> _Fields:
        return {"file_name": name} if (name := names.get(id_text(fields.get("id")))) else {}

    return _File(raw, encoding).changed("images", changes)


def _with_categories(raw: bytes, _values: object, encoding: str | None) -> bytes:
    file = _File(raw, encoding)
    used = sorted(file.scanned.used["category_id"], key=lambda own: (number(own) or 0, str(own)))
    return file.listed("categories", [{"id": own, "name": id_text(own)} for own in used])

"""COCO results: a bare list, Ultralytics' variant of it, or a whole COCO file."""

from __future__ import annotations

import json
import math
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain, count
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from boxview.formats.coco.columns import NO_ID
from boxview.formats.coco.packing import Packing, are_exact_integers
from boxview.formats.coco.records import BadRecord, Records, bbox_of, load_record, number
from boxview.formats.coco.records import Ids as IdCodes
from boxview.formats.coco.scan import BadJson, Joint, Outline, Span, record_spans, scan
from boxview.formats.predictions.file import (
    UNIT,
    ClassKey,
    ImageKey,
    PredictionFile,
    Variant,
    Where,
    unreadable,
)
from boxview.model import limits
from boxview.model.arrays import Floats, distinct
from boxview.model.attributes import AttributePool
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.progress import Progress

_MOST_LOCATED = 2000  # entries whose line is worked out


class _Result(msgspec.Struct, gc=False):
    """The usual form. Other entries are brought into it one by one."""

    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    score: float = math.nan
    file_name: str = ""


class _Numbers(msgspec.Struct, gc=False):
    """The commonest form."""

    image_id: float
    category_id: float
    bbox: tuple[float, float, float, float]
    score: float


_DECODER = msgspec.json.Decoder(list[_Result])
_NUMBERS = msgspec.json.Decoder(list[_Numbers])
_PACKING = Packing(_Numbers(0.0, 0.0, (0.0, 0.0, 0.0, 0.0), 0.0))


def _numbers(block: bytes) -> Floats | None:
    """Return rows of image id, category id, box and score, if the block holds just that."""
    try:
        items = [] if b'"file_name"' in block else _NUMBERS.decode(b"[" + block + b"]")
    except (ValueError, RecursionError):
        return None
    if not items:
        return None
    packed, step = msgspec.msgpack.encode(items), _PACKING.size
    numbers = _PACKING.numbers(
        packed, np.arange(len(packed) - step * len(items), len(packed), step)
    )
    return numbers if are_exact_integers(numbers[:, :2]) else None


class _Results:
    """A consumer for scan. Images and categories go to the dataset reader's own."""

    def __init__(self) -> None:
        self.listed = Records(IdCodes(), AttributePool())
        self.images: dict[Any, int] = defaultdict(count().__next__)  # by id and file name
        self.classes: dict[Any, int] = defaultdict(count().__next__)
        self.parts: list[tuple[np.ndarray, ...]] = []
        self.bad: list[tuple[int, str]] = []
        self._seen = 0
        self._store([], [])

    def take_block(self, key: str, block: bytes) -> int | None:
        if key != "annotations":
            return self.listed.take_block(key, block)
        if (numbers := _numbers(block)) is not None:
            return self._store_numbers(numbers)
        try:
            items = _DECODER.decode(b"[" + block + b"]")
        except (ValueError, RecursionError):
            return None
        self._store(items, np.arange(self._seen, self._seen + len(items)))
        self._seen += len(items)
        return len(items)

    def take_records(self, key: str, records: list[bytes]) -> None:
        if key != "annotations":
            return self.listed.take_records(key, records)
        items = {}
        for index, raw in enumerate(records, self._seen):
            try:
                items[index] = _result(load_record(raw))
            except BadRecord as error:
                self.bad.append((index, str(error)))
        self._store(list(items.values()), list(items))
        self._seen += len(records)

    def take_prepared(self, key: str, start: int, joint: Joint) -> list[tuple[Span, int]]:
        return []

    def _store_numbers(self, numbers: Floats) -> int:
        images, image = distinct(numbers[:, 0].astype(np.int64))
        classes, label = distinct(numbers[:, 1].astype(np.int64))
        image_codes = np.array([self.images[each, ""] for each in images.tolist()], np.int32)
        class_codes = np.array([self.classes[each] for each in classes.tolist()], np.int32)
        entries = np.arange(self._seen, self._seen + len(numbers), dtype=np.int32)
        keys = image_codes[image], class_codes[label]
        self.parts.append((entries, *keys, numbers[:, 2:6], numbers[:, 6]))
        self._seen += len(numbers)
        return len(numbers)

    def _store(self, items: list[_Result], entries: np.ndarray | list[int]) -> None:
        def coded(codes: dict[Any, int], *names: str) -> np.ndarray:
            keys = map(attrgetter(*names), items)
            return np.fromiter(map(codes.__getitem__, keys), np.int32, len(items))

        numbers: Iterable[float] = chain.from_iterable(map(attrgetter("bbox"), items))
        self.parts.append(
            (
                np.asarray(entries, dtype=np.int32),
                coded(self.images, "image_id", "file_name"),
                coded(self.classes, "category_id"),
                np.fromiter(numbers, np.float64, 4 * len(items)).reshape(-1, 4),
                np.fromiter(map(attrgetter("score"), items), np.float64, len(items)),
            )
        )


def read_results(
    path: str, text: bytes, notation: Notation | None, progress: Progress
) -> PredictionFile:
    bare = re.match(rb"\s*\[", text) is not None
    results, title = _Results(), f"Reading {os.path.basename(path)}"
    try:
        outline = scan(
            lambda start, end: text[start:end],
            results,
            lambda at: progress.report(title, at >> 10, len(text) >> 10),
            bare="annotations",
        )
    except BadJson as error:
        offset, why = error.offset or 0, str(error)
        if not text.strip():
            raise unreadable(Where(path), "it is empty; a list of no results is []") from None
        if re.search(rb",\s*\Z", text[max(offset - 200, 0) : offset]) and text[offset:][:1] == b"]":
            why = "a comma follows the last entry"
        elif offset >= len(text.rstrip()) or why == "the file ends":
            why = "the file ends too soon"
        where = Where(path, text.count(b"\n", 0, offset) + 1)
        raise unreadable(where, f"it is not valid JSON ({why}, at byte {offset:,})") from None
    if not bare and "annotations" not in outline.members:
        raise unreadable(Where(path), 'it is no list of results, and has no "annotations"')
    entries, image, label, bbox, score = map(np.concatenate, zip(*results.parts, strict=True))
    lines = _Lines(path, text, outline)
    image_keys, image_codes = _image_keys(results)
    class_keys, class_codes = _class_keys(results)
    notation = notation or NOTATIONS["coco"]
    return PredictionFile(
        path,
        "COCO results" if bare else "COCO file",
        image_keys,
        class_keys,
        np.array(image_codes, dtype=np.int32)[image],
        np.array(class_codes, dtype=np.int32)[label],
        [Variant(notation, notation.to_edges(bbox, UNIT), score)],
        lambda row: lines.where(int(entries[row])),
        [lines.where(entry).fault(why) for entry, why in results.bad],
        category_ids=True,
        needs_scores=bare,
    )


class _Lines:
    """Finds the line on which an entry starts."""

    def __init__(self, path: str, text: bytes, outline: Outline) -> None:
        self._path, self._text, self._outline = path, text, outline
        self._block = cache(self._lines_of_block)
        self._asked = 0

    def where(self, entry: int) -> Where:
        self._asked += 1
        firsts, line = self._outline.arrays["annotations"].firsts, None
        if self._asked <= _MOST_LOCATED:
            block = bisect_right(firsts, entry) - 1
            line = self._block(block)[entry - firsts[block]]
        return Where(self._path, line, f"Entry {entry + 1:,}")

    def _lines_of_block(self, block: int) -> list[int]:
        start, end = self._outline.arrays["annotations"].blocks[block]
        text = self._text[start:end]
        breaks = np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == 10)
        above = breaks.searchsorted([span[0] for span in record_spans(text)])
        lines: list[int] = (above + self._text.count(b"\n", 0, start) + 1).tolist()
        return lines


def _result(fields: object) -> _Result:
    if not isinstance(fields, dict):
        raise BadRecord("The entry is not an object.")

    def first(*keys: str) -> Any:
        return next((fields[key] for key in keys if fields.get(key) is not None), None)

    def key(*keys: str) -> str:
        if isinstance(value := first(*keys), str | int | float) and not isinstance(value, bool):
            return str(value).encode(errors="replace").decode()
        raise BadRecord(f'The entry has no "{keys[0]}".')

    written = first("score", "confidence", "conf")
    if (score := math.nan if written is None else number(written)) is None:
        raise BadRecord(f"The score {json.dumps(written)[:30]} is not a number.")
    return _Result(
        key("image_id", "file_name"),
        key("category_id", "category_name", "category"),
        bbox_of(fields),
        score,
        key("file_name") if fields.get("file_name") else "",
    )


def _image_keys(results: _Results) -> tuple[list[ImageKey], list[int]]:
    """Return the keys, listed images first, and the key of each code that the rows hold."""
    listed, ids = results.listed, results.listed.ids
    sides = listed.image_sizes
    by_code = {
        code: ImageKey(name or None, ids.text(code), (width, height))
        for code, name, width, height in zip(
            listed.image_ids, listed.image_names, sides[::2], sides[1::2], strict=True
        )
    }
    keys = {key: index for index, key in enumerate(by_code.values())}
    used = [
        by_code.get(ids.code(image_id)) or ImageKey(name or None, str(image_id).strip())
        for image_id, name in results.images
    ]
    codes = [keys.setdefault(key, len(keys)) for key in used]
    return list(keys), codes


def _class_keys(results: _Results) -> tuple[list[ClassKey], list[int]]:
    ids = results.listed.ids
    names = {category.code: category.name for category in results.listed.categories}
    used = [ids.code(category_id) for category_id in results.classes]
    ordered = {code: index for index, code in enumerate(sorted({*used, *names} - {NO_ID}))}

    def key(code: int) -> ClassKey:
        if ids.is_number(code) and abs(code) <= limits.COORDINATE:
            name = names.get(code)
            return ClassKey(code, None if name == str(code) else name)
        return ClassKey(None, names.get(code, ids.text(code)))

    return [key(code) for code in ordered], [ordered[code] for code in used]

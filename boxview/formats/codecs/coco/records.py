"""The records of one COCO file, gathered into columns."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct, field

from boxview.files.paths import parts_of
from boxview.formats.carriers.base import BadRecord, number, truth
from boxview.formats.carriers.json import Span
from boxview.formats.carriers.json_blocks import BadJson, Boundary
from boxview.formats.codec import declared_size
from boxview.formats.codecs.coco.columns import (
    FLAG_SETS,
    LOWEST_NUMBER_ID,
    NO_ID,
    NOTHING,
    Annotation,
    Decoded,
    Run,
    field_column,
)
from boxview.formats.codecs.coco.fields import LISTS, attributes_of, bbox_of
from boxview.model import limits
from boxview.model.arrays import Floats, Ints
from boxview.model.attributes import AttributePool
from boxview.model.names import unpadded

_FIRST_TEXT_ID = -(2**63) + 2
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,18})(?:\.0*)?")


class _Image(Struct, gc=False):
    id: int
    file_name: str
    width: int = 0
    height: int = 0


_IMAGES = msgspec.json.Decoder(list[_Image])
_Coded = tuple[tuple[int, int, int], Annotation]  # with its image id, category id and id


class NotUtf8(Exception):
    """The file has to be decoded as a whole first."""


class Ids:
    """Gives every id, whatever its JSON type, an integer code. 7, 7.0 and "7" are one id."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self._texts: list[str] = []

    def code(self, value: object) -> int:
        if value is None or isinstance(value, list | dict | bool):
            return NO_ID
        text = str(value).strip()
        if (
            _WHOLE.fullmatch(text)
            and LOWEST_NUMBER_ID <= (whole := int(text.partition(".")[0])) < 2**63
        ):
            return whole
        if text not in self._codes:
            self._codes[text] = _FIRST_TEXT_ID + len(self._texts)
            self._texts.append(text)
        return self._codes[text]

    def text(self, code: int) -> str:
        return str(code) if self.is_number(code) else self._texts[code - _FIRST_TEXT_ID]

    def value(self, code: int, like: object) -> int | str:
        """Write an id as a string if it is not a number, or if its neighbour is a string."""
        return code if self.is_number(code) and not isinstance(like, str) else self.text(code)

    def is_number(self, code: int) -> bool:
        return code >= _FIRST_TEXT_ID + len(self._texts)


class Category(Struct):
    index: int  # in the file's list
    code: int
    name: str
    fields: dict[str, Any]


class Annotations(Struct):
    record: Ints
    id: Ints
    image_id: Ints
    category_id: Ints
    bbox: Floats
    score: Floats
    kind: Ints
    attributes: Ints


class CocoRecords(Struct):
    """A consumer for scan."""

    lists = LISTS

    ids: Ids
    pool: AttributePool
    ahead: Callable[[int, Boundary], Run | None] | None = None  # blocks that helpers have decoded
    image_records: list[int] = field(default_factory=list)
    image_ids: list[int] = field(default_factory=list)
    image_names: list[str] = field(default_factory=list)
    image_sizes: list[int] = field(default_factory=list)  # width, height, width, …
    categories: list[Category] = field(default_factory=list)
    bad: list[tuple[str, int, str]] = field(default_factory=list)  # list, record, why
    highest_skipped_id: int = 0
    _seen: dict[str, int] = field(default_factory=dict)
    _parts: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    _attribute_ids: dict[tuple[int, bytes], int] = field(default_factory=dict)

    def take_block(self, key: str, block: bytes) -> int | None:
        first = self._seen.get(key, 0)
        try:
            if key == "annotations":
                columns, (count,) = Decoded.decoded([block])
                self._keep(columns, np.arange(first, first + count))
            elif key == "images":
                images = _IMAGES.decode(b"[" + block + b"]")
                if field_column(images, "id").min(initial=0) < LOWEST_NUMBER_ID:
                    return None
                self._keep_images(images, range(first, first + (count := len(images))))
            else:
                return None
        except (ValueError, OverflowError, RecursionError):
            return None
        self._seen[key] = first + count
        return count

    def take_records(self, key: str, records: list[bytes]) -> None:
        first = self._seen.get(key, 0)
        items: dict[int, Any] = {}
        for index, raw in enumerate(records, first):
            fields = load_record(raw)
            try:
                if not isinstance(fields, dict):
                    raise BadRecord("The entry is not an object.")
                if key == "categories":
                    self.categories.append(self._category(index, fields))
                else:
                    items[index] = (self._image if key == "images" else self._annotation)(fields)
            except BadRecord as error:
                self.bad.append((key, index, str(error)))
                skipped = self.ids.code(fields.get("id")) if isinstance(fields, dict) else 0
                self.highest_skipped_id = max(self.highest_skipped_id, skipped)
        if items:
            keep = self._keep_images if key == "images" else self._keep_annotations
            keep(list(items.values()), list(items))
        self._seen[key] = first + len(records)

    def annotations(self) -> Annotations:
        """Return the columns, once the scan is over."""
        if not self._parts:
            self._keep_annotations([], [])
        columns = [np.concatenate(column) for column in zip(*self._parts, strict=True)]
        self._parts.clear()
        return Annotations(*columns)

    def take_prepared(self, key: str, start: int, boundary: Boundary) -> list[tuple[Span, int]]:
        run = self.ahead(start, boundary) if self.ahead and key == "annotations" else None
        if run is None:
            return []
        first = self._seen.get(key, 0)
        try:
            self._keep(run.columns, np.arange(first, first + len(run.columns.id)))
        except (ValueError, RecursionError):  # in attributes; the careful path names the record
            return []
        self._seen[key] = first + len(run.columns.id)
        return run.blocks

    def _keep_annotations(self, coded: list[Any], indices: Sequence[int]) -> None:
        codes = np.array([ids for ids, _ in coded], dtype=np.int64).reshape(-1, 3)
        columns = Decoded.of([annotation for _, annotation in coded], lambda _: codes)
        self._keep(columns, np.array(indices, dtype=np.int32))

    def _keep_images(self, items: list[Any], indices: Sequence[int]) -> None:
        """Raises OverflowError, before storing anything, on an absurd number."""
        sizes = [field_column(items, side, np.int32) for side in ("width", "height")]
        self.image_ids += field_column(items, "id").tolist()
        self.image_sizes += np.stack(sizes, axis=1).ravel().tolist()
        self.image_names += map(attrgetter("file_name"), items)
        self.image_records += indices

    def _keep(self, block: Decoded, indices: Ints) -> None:
        known = np.array([self._attribute_id(*extra) for extra in block.extras], dtype=np.int32)
        ids = block.id, block.image_id, block.category_id
        values = block.bbox, block.score, block.kind, known[block.extra]
        self._parts.append((indices.astype(np.int32), *ids, *values))

    def _attribute_id(self, flags: int, raw: bytes) -> int:
        if (flags, raw) not in self._attribute_ids:
            given = load_record(raw) if raw else None
            if len(raw) > limits.NESTING and _nests_deeper(given, limits.NESTING):
                raise BadJson(f"attributes nest deeper than the limit of {limits.NESTING} levels")
            values = attributes_of(given, *FLAG_SETS[flags])
            self._attribute_ids[flags, raw] = self.pool.intern(values)
        return self._attribute_ids[flags, raw]

    def _id(self, fields: dict[str, Any], key: str) -> int:
        if (code := self.ids.code(fields.get(key))) == NO_ID:
            raise BadRecord(f'The entry has no "{key}".')
        return code

    def _category(self, index: int, fields: dict[str, Any]) -> Category:
        code, name = self._id(fields, "id"), fields.get("name")
        text = "" if name is None else unpadded(str(name)).encode(errors="replace").decode()
        return Category(index, code, text if text.strip() else self.ids.text(code), fields)

    def _image(self, fields: dict[str, Any]) -> _Image:
        code = self._id(fields, "id")
        name = fields.get("file_name") or fields.get("filename") or fields.get("path")
        if not name:  # LVIS has only addresses
            name = "/".join(parts_of(str(fields.get("coco_url") or ""))[-2:])
        width, height = declared_size(fields.get("width"), fields.get("height"))
        return _Image(code, str(name).encode(errors="replace").decode(), width, height)

    def _annotation(self, fields: dict[str, Any]) -> _Coded:
        crowd, score = fields.get("iscrowd"), number(fields.get("score"))
        owners = self._id(fields, "image_id"), self._id(fields, "category_id")
        bbox = bbox_of(fields)
        return (*owners, self.ids.code(fields.get("id"))), Annotation(
            0.0,
            0.0,
            bbox,
            0.0,
            math.nan if crowd is None else float(truth(crowd)),
            math.nan if score is None else score,
            float(truth(fields.get("ignore"))),
            *(
                Raw(json.dumps(fields[key])) if key in fields else NOTHING
                for key in ("segmentation", "keypoints", "attributes")
            ),
        )


def _nests_deeper(value: object, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_nests_deeper(each, levels - 1) for each in inner)


def load_record(raw: bytes) -> Any:
    """Decode with json, which also reads the NaN and raw tabs that Python scripts leave."""
    try:
        return json.loads(raw.decode(), strict=False)
    except UnicodeDecodeError:
        raise NotUtf8 from None

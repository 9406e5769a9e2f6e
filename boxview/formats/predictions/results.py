"""COCO results: a bare list, Ultralytics' variant of it, or a whole COCO file."""

from __future__ import annotations

import json
import math
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, count
from operator import attrgetter

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.files.commit import Files
from boxview.files.paths import stem_of
from boxview.files.stamp import LARGE_BYTES
from boxview.files.workers import Helpers
from boxview.formats import codec
from boxview.formats.carriers.base import points_in, rounded
from boxview.formats.carriers.json import Span
from boxview.formats.carriers.json_blocks import BadJson, Outline, record_spans, scan
from boxview.formats.codecs.coco.columns import Annotation, Decoded, ReadAhead, field_column
from boxview.formats.codecs.coco.fields import Fields, fields_of, form_of
from boxview.formats.codecs.coco.records import CocoRecords, Ids, load_record
from boxview.formats.export.job import numbers_in_split
from boxview.formats.predictions.listing import (
    UNIT,
    ClassKey,
    Context,
    ImageKey,
    Job,
    Listing,
    Variant,
    Where,
    unreadable,
)
from boxview.model import limits
from boxview.model.arrays import Ints, unique, unique_inverse
from boxview.model.attributes import AttributePool
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Kind, OrientedBox

_ALIASES = {
    "image_id": ("file_name",),
    "category_id": ("category_name", "category"),
    "score": ("confidence", "conf"),
    "segmentation": ("poly",),
}
_KINDS = {
    b'"keypoints"': Kind.POSE,
    b'"counts"': Kind.MASK,
    b'"segmentation"': Kind.POLYGON,
    b'"poly"': Kind.ORIENTED,
}
_PEEKED = 1 << 14  # bytes


class _Named(Struct, gc=False):
    """Ultralytics' form, which names the image. An oriented box has only its corners."""

    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float] | None = None
    file_name: str = ""
    score: float = math.nan
    poly: tuple[float, float, float, float, float, float, float, float] | None = None

    def around(self) -> tuple[float, float, float, float]:
        if self.poly is None:
            raise ValueError("it has no box")
        xs, ys = self.poly[::2], self.poly[1::2]
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


_NAMED = msgspec.json.Decoder(list[_Named])


class _Results(CocoRecords):
    """A record's file name is joined to its image's id, as two images may share either."""

    def take_block(self, key: str, block: bytes) -> int | None:
        named = key == "annotations" and b'"file_name"' in block[:_PEEKED]
        if not named and ((taken := super().take_block(key, block)) or key != "annotations"):
            return taken
        first = self._seen.get(key, 0)
        try:
            items = _NAMED.decode(b"[" + block + b"]")
            images: dict[tuple[int | str, str], int] = defaultdict(count().__next__)
            keys = map(attrgetter("image_id", "file_name"), items)
            image = np.fromiter(map(images.__getitem__, keys), np.int64, len(items))
            codes = np.array([self.ids.code(f"{own}\0{name}") for own, name in images], np.int64)
            boxes = chain.from_iterable([each.bbox or each.around() for each in items])
            # A model gives all its objects one kind of shape.
            kind = next(
                (kind for word, kind in _KINDS.items() if word in block[:_PEEKED]), Kind.BOX
            )
            zeros = np.zeros(len(items), dtype=np.int32)
            columns = Decoded(
                zeros,
                codes[image],
                field_column(items, "category_id"),
                np.fromiter(boxes, np.float64, 4 * len(items)).reshape(-1, 4),
                field_column(items, "score", np.float64),
                np.full(len(items), kind, dtype=np.uint8),
                zeros,
                [(0, b"")],
            )
        except (ValueError, OverflowError, RecursionError):
            return None
        self._keep(columns, np.arange(first, first + len(items)))
        self._seen[key] = first + len(items)
        return len(items)

    def _annotation(self, fields: Fields) -> tuple[tuple[int, int, int], Annotation]:
        for key, others in _ALIASES.items():
            fields[key] = next(
                (fields[k] for k in (key, *others) if fields.get(k) is not None), None
            )
        if fields.get("file_name"):
            fields["image_id"] = f"{fields['image_id']}\0{fields['file_name']}"
        return super()._annotation(fields)

    def image_keys(self, codes: Ints) -> tuple[list[ImageKey], Ints]:
        """Return the keys, listed images first, and the key of each code."""
        ids, sides = self.ids, self.image_sizes
        columns = self.image_ids, self.image_names, sides[::2], sides[1::2]
        listed = {
            code: ImageKey(name or None, ids.text(code), (width, height))
            for code, name, width, height in zip(*columns, strict=True)
        }
        keys, found = {key: index for index, key in enumerate(listed.values())}, []
        for code in codes.tolist():
            own, _, name = ids.text(code).encode(errors="replace").decode().partition("\0")
            key = (listed and listed.get(ids.code(own))) or ImageKey(name or None, own)
            found.append(keys.setdefault(key, len(keys)))
        return list(keys), np.array(found, dtype=np.int32)

    def class_keys(self, codes: Ints) -> list[ClassKey]:
        names = {each.code: each.name for each in self.categories if each.name != str(each.code)}
        return [
            ClassKey(code, names.get(code))
            if abs(code) <= limits.COORDINATE
            else ClassKey(None, names.get(code, self.ids.text(code)))
            for code in codes.tolist()
        ]


def read_results(path: str, text: bytes, context: Context) -> Listing:
    records = _Results(Ids(), AttributePool())
    outline = _scanned(path, text, records, context)
    array, found, bare = outline.arrays["annotations"], records.annotations(), not outline.members
    breaks = cache(lambda: np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == ord("\n")))
    spans = cache(lambda block: record_spans(text[slice(*array.blocks[block])]))

    def span(entry: int) -> Span:
        block = bisect_right(array.firsts, entry) - 1
        start, end = spans(block)[entry - array.firsts[block]]
        return array.blocks[block][0] + start, array.blocks[block][0] + end

    def where(entry: int) -> Where:
        return Where(path, int(breaks().searchsorted(span(entry)[0])) + 1, f"Entry {entry + 1:,}")

    def forms(rows: Sequence[int]) -> list[Form]:
        return [_form(load_record(text[slice(*span(int(entries[row])))])) for row in rows]

    image_codes, image = unique_inverse(found.image_id)
    listed = np.array([category.code for category in records.categories], dtype=np.int64)
    class_codes, label = unique_inverse(np.concatenate([listed, found.category_id]))
    image_keys, image_of = records.image_keys(image_codes)
    entries, notation = found.record, context.notation or NOTATIONS["coco"]
    # Ultralytics counts from 1 whatever the dataset's ids, and did from 0 before it named files.
    by_stem = all(
        k.name and stem_of(k.name).lstrip("0") == str(k.id).lstrip("0") for k in image_keys
    )
    return Listing(
        path=path,
        title="COCO results" if bare else "COCO file",
        image_keys=image_keys,
        class_keys=records.class_keys(class_codes),
        image=image_of[image],
        label=label[len(listed) :],
        variants=[Variant(notation, notation.to_edges(found.bbox, UNIT), found.score)],
        where=lambda row: where(int(entries[row])),
        kind=found.kind,
        forms=forms,
        problems=[where(at).fault(why) for key, at, why in records.bad if key == "annotations"],
        numberings=("1", "ids", "coco91") if bare and by_stem else ("ids", "1", "0", "coco91"),
        boxed=not len(entries)
        or bool(load_record(text[slice(*span(int(entries[0])))]).get("bbox")),
        needs_scores=bare,
    )


def _scanned(path: str, text: bytes, records: CocoRecords, context: Context) -> Outline:
    title = f"Reading {os.path.basename(path)}"
    try:
        with Helpers() as helpers:
            # They read the file itself, and know nothing of Ultralytics' names.
            if LARGE_BYTES < len(text) == os.path.getsize(path) and b'"file_name"' not in text:
                records.ahead = ReadAhead(helpers, path, len(text)).run_at
            outline = scan(
                lambda start, end: text[start:end],
                records,
                lambda at: context.progress.report(title, at >> 10, len(text) >> 10),
                bare="annotations",
            )
        records.ahead = None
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
    if "annotations" not in outline.arrays:
        raise unreadable(Where(path), 'it is no list of results, and has no "annotations"')
    return outline


def _form(fields: Fields) -> Form:
    if (corners := points_in(fields.get("poly"))) is not None and len(corners) == 4:
        return Form.of(OrientedBox.from_corners(corners))
    form = form_of({"segmentation": fields.get("poly")} | fields)
    if form.keypoints is None and (points := points_in(fields.get("keypoints"))) is not None:
        return replace(form, keypoints=np.insert(points, 2, 2, axis=1))  # it gives no visibility
    return form


def write_results(job: Job) -> Files:
    """Use the dataset's ids, or those that exporting it to COCO gives."""
    data, files = job.data, job.source.file_ids()
    own = {image: (code, n) for n, ids in enumerate(files) for code, image in ids.images.items()}
    codes = [{class_id: code for code, class_id in ids.classes.items()} for ids in files] or [{}]
    highest = max((c for ids in files for c in ids.classes if isinstance(c, int)), default=0)
    numbers = numbers_in_split(data.images).tolist()
    image_ids = {
        image: own.get(image, (stem_of(data.images.name(image)) if files else numbers[image], 0))
        for image in unique(data.boxes.image[job.rows]).tolist()
    }
    if len({code for code, _ in image_ids.values()}) < len(image_ids):
        job.warnings.append(
            "The splits use the same image ids, so only file_name tells their results apart. "
            "For COCO's tools, write one split at a time (--split)."
        )
    categories = [
        [
            known.get(class_id, highest + entry.number + 1)
            for class_id, entry in enumerate(data.classes.entries)
        ]
        for known in codes
    ]

    def entries() -> Iterator[bytes]:
        gap = "[\n"
        for image, rows in job.each_image():
            shaped = rows[data.boxes.kind[rows] > 0].tolist()
            forms = dict(zip(shaped, data.forms_of(shaped), strict=True)) if shaped else {}
            fields = job.fields(rows, NOTATIONS["coco"])
            for row, (_, label, score, bbox) in zip(rows.tolist(), fields, strict=True):
                image_id, file = image_ids[image]
                record = {"image_id": image_id, "file_name": data.images.name(image)}
                record |= {"category_id": categories[file][label], "bbox": bbox, "score": score}
                if row in forms:
                    record |= fields_of(codec.Annotation("", forms[row], new=False), {})
                    if (points := forms[row].keypoints) is not None:  # with their confidences
                        record["keypoints"] = rounded(points.ravel(), 4)
                yield (gap + json.dumps(record)).encode()
                gap = ",\n"
        yield b"[]\n" if gap == "[\n" else b"\n]\n"

    return {"predictions.json": entries}

"""Writing fresh COCO files: ASCII, with info, and with annotation ids from 1."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np

from boxview.files.commit import Files
from boxview.formats.carriers.base import number, truth
from boxview.formats.codec import Codec
from boxview.formats.codecs.coco.columns import NO_ID
from boxview.formats.codecs.coco.fields import (
    LISTS,
    Fields,
    category_fields,
    example_fields,
    fields_of,
    shape_of,
)
from boxview.formats.codecs.coco.source import CocoSource
from boxview.formats.export import losses
from boxview.formats.export.job import ExportJob, Loss, Output, numbers_in_split
from boxview.formats.sources.records import annotation_of
from boxview.model.arrays import Ints
from boxview.model.forms import Form
from boxview.model.images import ImageFlag
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Kind

_DECIMALS = 4  # enough to give back six normalized ones
_BATCH = 5000


def write_coco(codec: Codec[Any], job: ExportJob) -> Output:
    beside = job.options.layout == "beside"
    groups: dict[str, list[int]] = {}
    if beside:  # Roboflow's layout, whose readers know train, valid and test alone
        roles = job.by_role() | {role: [role] for role in job.missing_roles()}
        folders = {s: "valid" if role == "val" else role for role in roles for s in roles[role]}
        job.splits = [folders[split] for split in job.splits]
        groups = {folder: [] for folder in folders.values()}
    names = job.file_names(across_splits=False)
    writer = _JsonWriter(job, names, codec.holds.kinds)
    files: Files = {}
    for split, positions in (groups | job.by_split()).items():
        files[job.folders(codec).labels.format(split=split)] = partial(writer.file, positions)
    media = [f"{split}/{name}" for split, name in zip(job.splits, names, strict=True)]
    classes = job.data.classes
    class_ids: list[tuple[str, int | None]] = [
        (classes[i].name, writer.codes[i]) for i in classes.order
    ]
    # supervision refuses a COCO image that resolves to a place outside the images' folder.
    return Output(files, media, class_ids, writer.preview, hard_links=True)


class _JsonWriter:
    def __init__(self, job: ExportJob, names: list[str], held: tuple[Kind, ...]) -> None:
        self.job, self.names, self.held = job, names, held
        source = job.origin if isinstance(job.origin, CocoSource) else None
        lost = source is not None and source.files.lost(
            p.path for p in source.keys.parts if p.text is None
        )
        self.source = None if lost else source
        self.keeps_names = self.source is not None and job.options.media == "none"
        losses.swap_inverted(job)
        job.note(losses.outside(job), "out-of-bounds boxes", "written as they are")
        job.note(losses.empty(job.edges), "empty boxes", "written as they are")
        ignored = job.having("ignore") & ~job.having("iscrowd")
        job.note(ignored, "boxes marked “ignore”", "written as crowds, which trainers ignore")
        losses.note_conversions(job, held)
        self.bbox = NOTATIONS["coco"].from_edges(job.edges).round(_DECIMALS)
        self.codes = self._category_ids()
        self.image_ids = self._image_ids()
        self.annotation_ids = self._annotation_ids()
        self.reshaped = job.reshaped() if self.source else job.moved[job.positions]
        self.reshaped |= job.kinds == Kind.ORIENTED
        # Trainers that load masks or keypoints need them of every annotation.
        self.like = example_fields(job.data, job.rows)
        self.skeletons = job.data.skeletons_of(job.rows)

    def _category_ids(self) -> dict[int, int]:
        """Keep a COCO dataset's own ids where its files agree; else count from 1."""
        classes, source = self.job.data.classes, self.source
        if source is not None:
            files = [*source.keys.parts, *source.keys.unopened]
            plans = [source.codes(each, self.job.data, classes.order) for each in files]
            if all(plan == plans[0] for plan in plans) and min(plans[0].values(), default=0) >= 0:
                return plans[0]
            self.job.losses.append(
                Loss(len(classes.order), "category ids", "numbered afresh from 1")
            )
        return {class_id: classes[class_id].number + 1 for class_id in classes.order}

    def _kept_ids(self, ids: Ints, splits: Ints, lowest: int, what: str) -> list[int]:
        """Keep ids that are unique in their file; give the others new ones."""
        usable = ids >= lowest
        order = np.lexsort((ids, splits))
        repeated = (np.diff(ids[order]) == 0) & (np.diff(splits[order]) == 0)
        usable[order[1:][repeated]] = False
        if changed := int((~usable & (ids != NO_ID)).sum()) * bool(self.source):
            action = "given new numbers, since trainers need unique whole ones"
            self.job.losses.append(Loss(changed, what, action))
        fresh = ids[usable].max(initial=0) + np.cumsum(~usable)
        result: list[int] = np.where(usable, ids, fresh).tolist()
        return result

    def _split_numbers(self) -> Ints:
        return np.unique(self.job.splits, return_inverse=True)[1]

    def _image_ids(self) -> list[int]:
        ids = self.source.keys.image if self.source else numbers_in_split(self.job.data.images)
        codes = np.append(ids, NO_ID).take(self.job.images, mode="clip")  # an added image has none
        return self._kept_ids(codes, self._split_numbers(), 0, "repeated or non-numeric image ids")

    def _annotation_ids(self) -> Sequence[int]:
        job, source = self.job, self.source
        if source is None:
            return range(1, len(job.rows) + 1)
        ids = np.append(source.keys.annotation, NO_ID)[
            np.minimum(job.rows, len(source.keys.annotation))
        ]
        what = "repeated, zero or non-numeric annotation ids"
        return self._kept_ids(ids, self._split_numbers()[job.positions], 1, what)

    def preview(self, position: int) -> str:
        span = self.job.span(position)
        records = [*self._images([position]), *self._annotations(np.arange(span.start, span.stop))]
        return "".join(_encode(record).decode() + "\n" for record in records)

    def file(self, positions: list[int]) -> Iterator[bytes]:
        job = self.job
        indices = np.flatnonzero(np.isin(job.positions, positions))
        yield (
            _encode(self._header(min(positions, key=job.images.__getitem__, default=0)))[:-1]
            + b',\n"categories":'
            + _encode(self._categories())
        )
        yield b',\n"images":['
        for start in range(0, len(positions), _BATCH):
            yield (
                b"," * bool(start) + _encode(self._images(positions[start : start + _BATCH]))[1:-1]
            )
        yield b'],\n"annotations":['
        for start in range(0, len(indices), _BATCH):
            job.progress.report("Writing annotations", start, len(indices))
            yield (
                b"," * bool(start)
                + _encode(self._annotations(indices[start : start + _BATCH]))[1:-1]
            )
        yield b"]}\n"

    def _header(self, position: int) -> Fields:
        header: Fields = {"info": {"description": "Exported by boxview"}, "licenses": []}
        if self.source is not None and self.job.images[position] < len(self.source.listing.file):
            part = self.source.keys.parts[self.source.listing.file[self.job.images[position]]]
            with part.opened() as file:
                header |= {k: file.root[k].value for k in part.outline.members if k not in LISTS}
        return header

    def _categories(self) -> list[Fields]:
        classes, records = self.job.data.classes, []
        own: dict[int, Fields] = {}
        for part in reversed(self.source.keys.parts) if self.source else ():
            listed = {category.code: category.fields for category in part.categories}
            own.update({c: listed[code] for c, code in part.class_codes.items() if code in listed})
            # Roboflow's parent category is no class, but belongs to the file.
            parents = [
                f
                for code, f in listed.items()
                if code not in {*part.class_codes.values(), *part.twins}
            ]
            records = [{**fields, "id": 0} for fields in parents if 0 not in self.codes.values()]
        for class_id in classes.order:
            named = {"id": self.codes[class_id], "name": classes[class_id].name}
            record = {**named, "supercategory": "", **own.get(class_id, {}), **named}
            usual = None if self.source else next(iter(self.skeletons.values()), None)
            if (skeleton := self.skeletons.get(class_id, usual)) and not record.get("keypoints"):
                record |= category_fields(skeleton)
            records.append(record)
        return records

    def _images(self, positions: Sequence[int]) -> list[Fields]:
        job, source, records = self.job, self.source, []
        images = job.images[positions]
        unsized = job.data.images.flagged(ImageFlag.NOMINAL_SIZE)[images, None]
        sizes = np.where(unsized, 0, job.sizes[positions]).tolist()
        own = source.image_fields(images) if source else {}
        for position, image, (width, height) in zip(positions, images.tolist(), sizes, strict=True):
            fields = own.get(image, {})
            name = (self.keeps_names and fields.get("file_name")) or self.names[position]
            fields.update(id=self.image_ids[position], file_name=name, width=width, height=height)
            records.append(fields)
        return records

    def _annotations(self, indices: Ints) -> list[Fields]:
        job, boxes = self.job, self.job.data.boxes
        rows = job.rows[indices]
        bbox = self.bbox[indices]
        records = [
            {
                "id": self.annotation_ids[index],
                "image_id": self.image_ids[position],
                "category_id": self.codes[label],
                "bbox": box,
                "area": area,
                "iscrowd": 0,
                "segmentation": [],
            }
            for index, position, label, box, area in zip(
                indices.tolist(),
                job.positions[indices].tolist(),
                boxes.label[rows].tolist(),
                bbox.tolist(),
                (bbox[:, 2] * bbox[:, 3]).round(_DECIMALS).tolist(),
                strict=True,
            )
        ]
        own = (
            {row: each.value for row, each, _ in self.source.records(rows.tolist())}
            if self.source
            else {}
        )
        if self.source is None:
            rich = (boxes.attributes[rows] > 0) | ~np.isnan(boxes.score[rows]) | bool(self.like)
        else:
            rich = self.reshaped[indices] | (
                self.source.dataset.boxes.state(rows).attributes != boxes.attributes[rows]
            )
        for place, form in zip(
            np.flatnonzero(rich).tolist(), job.forms(indices[rich]), strict=True
        ):
            row = int(rows[place])
            fields = self._encoded(int(indices[place]), form, own.get(row))
            (own.get(row) or records[place]).update(
                fields | {"category_id": records[place]["category_id"]}
            )
            if records[place].get("ignore"):
                records[place].update(iscrowd=1, ignore=0)
        pairs = zip(rows.tolist(), records, strict=True)
        return (
            [_carried(own[row], record) if row in own else record for row, record in pairs]
            if own
            else records
        )

    def _encoded(self, index: int, form: Form, own: Fields | None) -> Fields:
        job, data, row = self.job, self.job.data, int(self.job.rows[index])
        form = losses.as_held(form, self.held, tuple(job.sizes[job.positions[index]]))
        annotation = annotation_of(data, row, form, data.classes.numbers, new=own is None, place=0)
        like = self.like
        if own is not None:  # trainers would take CVAT's box before turning for the object's
            like = own | {"attributes": {}} if form.kind == Kind.ORIENTED else own
        elif skeleton := self.skeletons.get(int(data.boxes.label[row])):
            like = like | {"keypoints": [0, 0, 0] * len(skeleton.names)}
        return fields_of(annotation, like, _DECIMALS)


def _carried(own: Fields, fresh: Fields) -> Fields:
    """Keep all of a COCO record, mending only what would stop pycocotools or detectron2."""
    written = own.get("bbox")
    plain = isinstance(written, list) and len(written) == 4
    plain = plain and not any(isinstance(value, str) for value in written or ())
    area = own.get("area")
    own.update({key: fresh[key] for key in ("id", "image_id", "category_id")})
    own["bbox"] = written if plain else fresh["bbox"]
    area = number(area) if isinstance(area, str) or number(area) is None else area
    own["area"] = fresh["area"] if area is None or area < 0 else area
    own["iscrowd"] = int(truth(own.get("iscrowd")) or truth(own.get("ignore")))
    if own.get("ignore"):  # detectron2 refuses the key, and ignores crowds
        own["ignore"] = 0
    if isinstance(pieces := own.get("segmentation"), list) and not all(map(_is_polygon, pieces)):
        outlines = shape.outlines() if (shape := shape_of(own)) else []
        own["segmentation"] = [each.round(_DECIMALS).ravel().tolist() for each in outlines]
    return own


def _is_polygon(piece: object) -> bool:
    if not isinstance(piece, list) or len(piece) < 6:
        return False
    return len(piece) % 2 == 0 and isinstance(piece[0], (int, float))


def _encode(value: object) -> bytes:
    """Return ASCII, since pycocotools opens files in the locale's encoding."""
    try:
        if (text := msgspec.json.encode(value)).isascii():
            return text
    except UnicodeError:
        pass
    return json.dumps(value, separators=(",", ":")).encode()

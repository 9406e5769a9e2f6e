"""Writing a fresh dataset of text rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files.commit import Files
from boxview.files.paths import stem_of
from boxview.formats.carriers.base import normalized_decimals, number_text
from boxview.formats.carriers.rows import Row, field_text
from boxview.formats.codec import Annotation, Codec, Entry, Listed
from boxview.formats.codecs.yolo.dialect import OUTLINES, Dialect
from boxview.formats.codecs.yolo.find import YoloLayout
from boxview.formats.codecs.yolo.source import pose_settings
from boxview.formats.export import losses
from boxview.formats.export.job import ExportJob, ImageFile, Loss, Output, encoded
from boxview.formats.names.yaml import yaml_quoted
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats
from boxview.model.clipping import clipped_shape
from boxview.model.errors import BoxviewError, ConflictError
from boxview.model.forms import Form
from boxview.model.notation import notation_named
from boxview.model.shapes import Kind, Shape, Size
from boxview.model.splits import split_order, split_role

_DISAGREEING_PIXELS = 1.0
# What Ultralytics' reader asks of images and keypoints.
_LEAST_SIDE = 10
_LISTED_AS = {"jfif": "jpg", "jpe": "jpg", "gif": "png", "pfm": "png", "pgm": "png", "ppm": "png"}
_REFUSED = (b"GIF8", b"P")


def write_yolo(
    job: ExportJob, own: Dialect | None, codec_for: Callable[[Dialect], Codec[Any]]
) -> Output:
    """Own is the dataset's dialect, if that is one of text rows."""
    layout = job.options.layout or "ultralytics"
    for_trainers = (job.options.notation or "yolo") == "yolo" and not job.options.class_names
    if layout == "darknet" and not for_trainers:
        raise BoxviewError(
            "Darknet would misread rows with class names or in another notation. "
            "Choose another layout."
        )
    if layout == "darknet" and job.options.kind in (Kind.ORIENTED, Kind.POSE):
        raise BoxviewError("Darknet knows no oriented boxes or keypoints. Choose another layout.")
    writer = _RowsWriter(job, own, codec_for, for_trainers)
    folders = job.folders(writer.codec)
    image_folder, label_folder = folders.images, folders.labels
    why = "JPEG as .jpg, other kinds converted to .png"
    names = job.file_names(across_splits=False, respell=_listed if for_trainers else str, why=why)
    files: Files = {}
    content = writer.file
    media = []
    for position, (split, name) in enumerate(zip(job.splits, names, strict=True)):
        media.append(f"{image_folder.format(split=split)}/{name}")
        files[f"{label_folder.format(split=split)}/{stem_of(name)}.txt"] = ImageFile(
            content, position
        )
    classes = job.data.classes
    listed = losses.name_list(classes.names_by_number())
    missing = job.missing_roles() if for_trainers else []
    roles = job.by_role() | {role: [role] for role in missing}
    if layout == "darknet":
        texts = _darknet_files(job, roles, media, listed)
    elif for_trainers:
        texts = {"data.yaml": _data_yaml(job, roles, image_folder, writer.settings())}
    else:  # a data.yaml would invite trainers to misread these rows
        texts = {"labels.txt": listed}
    if "data.yaml" not in texts:
        losses.note_names(job, losses.listed_name, by_name=job.options.class_names)
    files.update({name: partial(encoded, text) for name, text in texts.items()})
    class_ids = [(classes[i].name, classes[i].number) for i in classes.order]
    empty = [
        folder.format(split=role) for role in missing for folder in (image_folder, label_folder)
    ]
    output = Output(files, media, list(class_ids), writer.text, empty)
    return replace(output, refused=_REFUSED, least_side=_LEAST_SIDE) if for_trainers else output


def _listed(name: str) -> str:
    stem, _, extension = name.rpartition(".")
    return f"{stem}.{_LISTED_AS[extension.lower()]}" if extension.lower() in _LISTED_AS else name


def _pad_small_images(job: ExportJob) -> None:
    small = job.sizes.min(axis=1) < _LEAST_SIDE
    what = f"images under {_LEAST_SIDE} pixels wide or high"
    if job.options.media == "none":
        job.note_images(small, what, "trainers discard them, so export the images too")
    else:
        job.note_images(small, what, "padded with grey, or trainers would discard them")
        job.sizes, job.moved = np.maximum(job.sizes, _LEAST_SIDE), job.moved | small


class _RowsWriter:
    def __init__(
        self,
        job: ExportJob,
        source: Dialect | None,
        codec_for: Callable[[Dialect], Codec[Any]],
        for_trainers: bool,
    ) -> None:
        self.job, self.for_trainers = job, for_trainers
        self.notation = notation_named(job.options.notation or "yolo")
        self.source = source
        classes, boxes = job.data.classes, job.data.boxes
        by_name = job.options.class_names
        self.fields = [
            field_text(losses.listed_name(e.name)) if by_name else str(e.number)
            for e in classes.entries
        ]
        losses.leave_out_crowds(job)
        losses.swap_inverted(job)
        losses.clip(job, self._to_clip())
        if for_trainers:
            _pad_small_images(job)
        job.note(losses.outside(job), "out-of-bounds boxes", "written as they are")
        job.note(losses.empty(job.edges), "empty boxes", "written as they are")
        self.labels, self.kinds = boxes.label[job.rows], boxes.kind[job.rows]
        self.numbers = self.notation.from_edges(job.edges, job.sizes[job.positions])
        self.kind = job.options.kind or self._own_kind()
        self.outlined = self.kind in OUTLINES
        self.intact = ~job.reshaped() if source else np.zeros(len(job.rows), dtype=bool)
        self.intact &= (self.kind != Kind.ORIENTED) | (self.kinds == Kind.ORIENTED)
        self.skeletons = job.data.skeletons_of(job.rows) if self.kind == Kind.POSE else {}
        self.keypoints = self._keypoint_shape() if self.kind == Kind.POSE else None
        self.keeps_scores = self.source is not None and not for_trainers
        if not self.keeps_scores:
            scored = ~np.isnan(boxes.score[job.rows])
            job.note(scored, "scores", "left out, since trainers reject rows that have one")
        losses.note_attributes(job)
        self.codec = codec_for(Dialect(self.notation, self.kind, keypoints=self.keypoints))
        self.outliner = codec_for(Dialect(self.notation, Kind.POLYGON))
        held = (self.kind, Kind.ORIENTED) if self.kind == Kind.POLYGON else (self.kind,)
        losses.note_conversions(job, (*held, *OUTLINES) if source and not self.outlined else held)
        if self.outlined:
            self._note_outlines()
        elif self.keypoints is not None and for_trainers:
            self._note_keypoints()

    def _own_kind(self) -> Kind:
        """Trainers discard a file that mixes the kinds, and the polygons of a dataset that does."""
        if self.source is None:
            return Kind.BOX
        for kind in OUTLINES if self.for_trainers else ():
            if kind in self.kinds:
                return kind
        return Kind.POSE if self.source.keypoints or Kind.POSE in self.kinds else Kind.BOX

    def _keypoint_shape(self) -> tuple[int, int]:
        if self.source is not None and self.source.keypoints is not None:
            return self.source.keypoints
        poses = self.job.each_form(np.flatnonzero(self.kinds == Kind.POSE), "Counting keypoints")
        if not (count := max((len(form.named_keypoints()) for _, form in poses), default=0)):
            raise BoxviewError("No annotation to export has keypoints. Leave that option out.")
        return count, 3

    def settings(self) -> dict[str, str]:
        """Return what data.yaml has to say of keypoints. A YOLO dataset brings the rest along."""
        if self.keypoints is None:
            return {}
        settings = pose_settings(self.job.data, self.skeletons, self.keypoints)
        if self.source and self.source.keypoints and not self.job.options.keypoints:
            return {"kpt_shape": settings["kpt_shape"]}
        unpaired = any(
            not each.named and each.flips == tuple(sorted(each.flips))
            for each in self.skeletons.values()
        )
        if unpaired and self.keypoints[0] > 1:
            action = "flip_idx pairs none, so mend it in data.yaml if some have a left and a right"
            self.job.losses.append(Loss(self.keypoints[0], "keypoints without names", action))
        return settings

    def _to_clip(self) -> Bools | bool:
        """Rows that stay in their notation are only clipped where trainers would refuse them."""
        job = self.job
        if self.source is None or not self.for_trainers:
            return self.source is None
        if self.source.notation != self.notation:
            return True
        numbers = self.notation.from_edges(job.edges, job.sizes[job.positions])
        return np.asarray(((numbers < 0) | (numbers > 1 + 1e-9)).any(axis=1))

    def file(self, position: int) -> list[bytes]:
        return encoded(self.text(position))

    def text(self, position: int) -> str:
        job, span = self.job, self.job.span(position)
        size = job.sizes[position].tolist()
        decimals = normalized_decimals(max(size))
        if self.source is None and self.kind == Kind.BOX and self.notation.normalized:
            pattern = f"%s %.{decimals}f %.{decimals}f %.{decimals}f %.{decimals}f\n"
            pairs = zip(self.labels[span].tolist(), self.numbers[span].tolist(), strict=True)
            return "".join([pattern % (self.fields[label], *values) for label, values in pairs])
        own, indices = self._own_rows(position), range(span.start, span.stop)
        fresh = [index for index in indices if index not in own]
        entry: Entry[Any] = Entry((), Listed(), size=(size[0], size[1]))
        own |= {
            i: self._fields(i, form, entry) for i, form in zip(fresh, job.forms(fresh), strict=True)
        }
        return "".join(" ".join([self.fields[self.labels[i]], *own[i]]) + "\n" for i in indices)

    def _own_rows(self, position: int) -> dict[int, list[str]]:
        """Within one notation, numbers go out as they were written, if trainers take them so."""
        job, source, span = self.job, self.source, self.job.span(position)
        if source is None or source.notation != self.notation:
            return {}
        indices = {int(job.rows[i]): i for i in range(span.start, span.stop) if self.intact[i]}
        own = {}
        with suppress(ConflictError):
            for row, record, _ in job.origin.records(indices):
                if fields := self._own_fields(record, source, self.kinds[indices[row]] in OUTLINES):
                    own[indices[row]] = fields
        return own

    def _own_fields(self, record: Row, source: Dialect, outline: bool) -> list[str] | None:
        fields = [field.replace(",", ".") for field in record.fields[1:]]
        shift = source.box_start(len(fields))
        fields = fields[shift:] + fields[:shift]  # a score goes last
        if self.outlined and not outline:
            return None
        if not self.for_trainers:
            return fields
        count = len(fields) // 2 * 2 if outline else self._count()
        fit = len(fields) >= count and self._keypoints_fit(record.numbers(1)[4:count])
        return fields[:count] if fit else None

    def _count(self) -> int:
        return 4 + math.prod(self.keypoints or (0,))

    def _keypoints_fit(self, numbers: list[float]) -> bool:
        if self.keypoints is None:
            return True
        width = self.keypoints[1]
        least = -0.01 if width == 2 else 0
        return all(least <= n and (n <= 1 or i % width == 2) for i, n in enumerate(numbers))

    def _fields(self, index: int, form: Form, entry: Entry[Any]) -> list[str]:
        clips = self.source is None or self.for_trainers
        outline = self.outlined or (self.source is not None and self.kinds[index] in OUTLINES)
        shape = self._outline(form, entry.size) if outline else None
        if shape is not None and clips and geometry.overshoot(shape.edges, entry.size):
            inside = clipped_shape(shape, entry.size) or shape
            shape = inside.turned(lambda points: np.clip(points, 0, entry.size))
        points = form.keypoints if self.keypoints else None
        if points is not None and self.keypoints:
            points = np.pad(points, ((0, max(self.keypoints[0] - len(points), 0)), (0, 0)))
        if points is not None and clips:
            absent = _beyond(points[:, :2] / entry.size)[:, None]
            points = np.where(absent, 0, np.minimum(points, [*entry.size, np.inf]))
        annotation = Annotation(0, Form(form.edges, shape, points))
        values = (self.outliner if outline else self.codec).encode(annotation, entry, None)[1:]
        score = self.job.data.boxes.score[self.job.rows[index]]
        scores = [number_text(score, 6)] if self.keeps_scores and not np.isnan(score) else []
        # The codec pads its decimals, which would double the size of a file of polygons.
        texts = (
            v.rstrip("0").rstrip(".") if isinstance(v, str) else number_text(v) for v in values
        )
        return [*texts, *scores]

    def _outline(self, form: Form, size: Size) -> Shape | None:
        held = (Kind.ORIENTED,) if self.kind == Kind.ORIENTED else OUTLINES
        return losses.as_held(form, held, size).shape

    def _note_keypoints(self) -> None:
        job, (beyond, fewer, shaped) = self.job, np.zeros((3, len(self.kinds)), dtype=bool)
        posed, count = self.kinds == Kind.POSE, (self.keypoints or (0,))[0]
        for index, form in job.each_form(np.flatnonzero(posed), "Looking at keypoints"):
            shaped[index] = form.shape is not None
            if (points := form.keypoints) is not None:
                size, fewer[index] = job.sizes[job.positions[index]], len(points) < count
                beyond[index] = _beyond(points[points[:, 2] > 0, :2] / size).any()
        action = "those are marked as absent, or trainers would discard the image"
        job.note(shaped, "outlines of poses", "left out, as a row has no room for both")
        job.note(beyond, "boxes with keypoints outside the image", action)
        job.note(
            ~posed | fewer, f"boxes with under {count} keypoints", "filled up with absent ones"
        )

    def _note_outlines(self) -> None:
        job = self.job
        outlined, apart, shaped = np.zeros((3, len(job.rows)), dtype=bool)
        own, written = job.edges.copy(), job.edges.copy()
        sizes = job.sizes[job.positions]
        rich = np.flatnonzero(self.kinds)
        if self.source is not None:  # its polygons are of one piece, and their boxes their bounds
            outlined = np.isin(self.kinds, OUTLINES)
            rich = rich[(self.kinds[rich] == Kind.POLYGON) & (self.kind == Kind.ORIENTED)]
        for index, form in job.each_form(rich, "Comparing shapes with their boxes"):
            size = tuple(sizes[index].tolist())
            if form.shape is not None and (shape := self._outline(form, size)) is not None:
                shaped[index], apart[index] = True, len(shape.outlines()) > 1
                own[index] = form.shape.edges
                written[index] = own[index] if shape is form.shape else shape.edges
        outlined |= shaped
        off = np.abs(geometry.clipped(own, sizes) - job.edges).max(axis=1, initial=0)
        disagreeing = shaped & (off > _DISAGREEING_PIXELS)
        cut = shaped & (geometry.overshoot(written, sizes) > losses.NOISE_PIXELS)
        if self.kind == Kind.ORIENTED:
            job.note(~outlined, "boxes without a shape", "written as upright rectangles")
            action = "shortened, or trainers would discard the image"
            job.note(cut, "rectangles that leave the image", action)
            return
        job.note(~outlined, "boxes without a polygon", "written as four-point polygons")
        job.note(apart, "polygons in several pieces", "joined by thin lines")
        job.itemize(
            disagreeing,
            "polygons that disagree with their box by over a pixel",
            "the polygon is written, and trainers take its bounds",
        )


def _beyond(points: Floats) -> Bools:
    """Tell which normalized keypoints are further out than trainers allow."""
    return np.asarray(((points < 0) | (points > 1.01)).any(axis=1))


def _data_yaml(
    job: ExportJob, roles: dict[str, list[str]], folder: str, settings: dict[str, str]
) -> str:
    lines = []
    for key in sorted(roles, key=split_order):
        paths = [_plain_or_quoted(folder.format(split=split)) for split in roles[key]]
        listed = paths[0] if len(paths) == 1 else f"[{', '.join(paths)}]"
        reserved = key in ("path", "names", "nc", "download", "kpt_shape")
        lines.append(f"{_plain_or_quoted(key + '_split' * reserved)}: {listed}")
    lines += [f"{key}: {value}" for key, value in settings.items()]
    names = job.data.classes.names_by_number()
    lines.append("names:" if names else "names: []")  # CVAT would take nc for a split
    lines += [f"  {number}: {yaml_quoted(name)}" for number, name in enumerate(names)]
    if isinstance(layout := job.origin.layout, YoloLayout) and layout.config is not None:
        lines += [each for each in layout.config.others if each.split(":")[0] not in settings]
    return "\n".join(lines) + "\n"


def _plain_or_quoted(text: str) -> str:
    usual = all(part == "images" or split_role(part) for part in text.split("/"))
    return text if usual else yaml_quoted(text)


def _darknet_files(
    job: ExportJob, roles: dict[str, list[str]], media: list[str], listed: str
) -> dict[str, str]:
    groups = job.by_split()
    texts = {"obj.names": listed}
    settings = [f"classes = {len(job.data.classes.names_by_number())}"]
    for key, splits in roles.items():
        key = "valid" if key == "val" else key
        texts[f"{key}.txt"] = "".join(
            f"{media[p]}\n" for split in splits for p in groups.get(split, ())
        )
        settings.append(f"{key} = {key}.txt")
    texts["obj.data"] = "\n".join([*settings, "names = obj.names", "backup = backup/", ""])
    return texts

"""Writing a fresh dataset of text rows."""

from __future__ import annotations

from functools import partial

import numpy as np

from boxview.files.folder_writer import Files
from boxview.files.paths import stem_of
from boxview.formats import losses
from boxview.formats.output import ExportJob, ImageFile, Loss, Output, encoded
from boxview.formats.quoting import normalized_decimals, number_text, yaml_quoted
from boxview.formats.yolo.source import YoloSource
from boxview.formats.yolo.tokens import name_field, parse_row
from boxview.model import geometry
from boxview.model.arrays import Floats
from boxview.model.errors import ConflictError
from boxview.model.notation import notation_named
from boxview.model.shape import Kind, Shape
from boxview.model.splits import split_order, split_role

# Where images and labels go, by layout.
_FOLDERS = {
    "ultralytics": ("images/{}", "labels/{}"),
    "split-first": ("{}/images", "{}/labels"),
    "darknet": ("obj_{}_data", "obj_{}_data"),
}
_DISAGREEING_PIXELS = 1.0


def write_yolo(job: ExportJob) -> Output:
    layout = job.options.layout or "ultralytics"
    image_folder, label_folder = _FOLDERS[layout]
    names, renamed = job.file_names(across_splits=False)
    writer = _RowsWriter(job)
    files: Files = {}
    content = writer.file
    media = {}
    for position, (split, name) in enumerate(zip(job.splits, names, strict=True)):
        media[position] = f"{image_folder.format(split)}/{name}"
        files[f"{label_folder.format(split)}/{stem_of(name)}.txt"] = ImageFile(content, position)
    classes = job.data.classes
    listed = "".join(f"{losses.listed_name(name)}\n" for name in classes.names_by_number())
    notes: list[Loss] = []
    if layout == "darknet":
        texts = _darknet_files(job, media, listed)
    elif writer.notation.key == "yolo" and not job.options.class_names:
        texts = {"data.yaml": _data_yaml(job, image_folder, writer.keypoints, notes)}
    else:  # a data.yaml would invite trainers to misread these rows
        texts = {"labels.txt": listed}
    if "data.yaml" not in texts:
        notes += losses.changed_names(job, losses.listed_name, by_name=job.options.class_names)
    files.update({name: partial(encoded, text) for name, text in texts.items()})
    class_ids = [(classes[i].name, classes[i].number) for i in classes.order]
    all_losses = [*writer.losses, *renamed, *notes]
    return Output(files, media, list(class_ids), writer.text, len(job.rows), all_losses)


class _RowsWriter:
    def __init__(self, job: ExportJob) -> None:
        self.job = job
        self.notation = notation_named(job.options.notation or "yolo")
        self.source = job.origin if isinstance(job.origin, YoloSource) else None
        self.keypoints = self.source.dialect.keypoints if self.source else None
        classes, boxes = job.data.classes, job.data.boxes
        by_name = job.options.class_names
        self.fields = [
            name_field(losses.listed_name(e.name)) if by_name else str(e.number)
            for e in classes.entries
        ]
        self.labels = boxes.label[job.rows]
        self.kinds = boxes.kind[job.rows]
        # Within one format boxes go out as they are, unless they are being made fit for trainers.
        self.clips = self.source is None or (
            self.notation.key == "yolo" and self.source.dialect.notation != self.notation
        )
        self.edges, self.losses = losses.tidy_edges(job, clip=self.clips)
        self.numbers = self.notation.from_edges(self.edges, job.sizes[job.positions])
        self.losses += job.loss(losses.empty(self.edges), "empty boxes", "written as they are")
        if self.source is None:
            outlines = (Kind.POLYGON, Kind.ORIENTED, Kind.POSE) if job.options.polygons else ()
            self.losses += losses.dropped_shapes(job, outlines) + losses.dropped_scores(job)
        self.losses += losses.dropped_attributes(job)
        if job.options.polygons:
            self.losses += self._polygon_losses()

    def file(self, position: int) -> list[bytes]:
        return encoded(self.text(position))

    def text(self, position: int) -> str:
        job, span = self.job, self.job.span(position)
        size = job.sizes[position].tolist()
        decimals = normalized_decimals(max(size))
        if self.source is None and not job.options.polygons and self.notation.normalized:
            pattern = f"%s %.{decimals}f %.{decimals}f %.{decimals}f %.{decimals}f\n"
            pairs = zip(self.labels[span].tolist(), self.numbers[span].tolist(), strict=True)
            return "".join([pattern % (self.fields[label], *values) for label, values in pairs])
        rows = job.rows[span].tolist()
        own = self._own_rows(position, rows)
        shapes = job.shapes(rows) if len(own) < len(rows) and self.kinds[span].any() else {}
        lines = []
        for index, row in enumerate(rows, span.start):
            fields = own.get(row) or self._fields(index, shapes.get(row), size, decimals)
            lines.append(" ".join([self.fields[self.labels[index]], *fields]) + "\n")
        return "".join(lines)

    def _own_rows(self, position: int, rows: list[int]) -> dict[int, list[str]]:
        """Within one notation, numbers go out as they were written."""
        job, source = self.job, self.source
        if source is None or source.dialect.notation != self.notation or job.turned[position]:
            return {}
        try:
            texts = source.row_texts(int(job.images[position]), job.data, rows)
        except ConflictError:
            return {}
        own = {}
        for row, text in texts.items():
            parsed = parse_row(text)
            plain = job.data.boxes.kind[row] in (Kind.BOX, Kind.POSE)
            inverted = (geometry.extents(job.data.boxes.edges[row]) < 0).any()
            if parsed is not None and not inverted and not (job.options.polygons and plain):
                fields = [parsed.field(i + 1).replace(",", ".") for i in range(len(parsed.numbers))]
                shift = source.dialect.box_fields(len(fields))[0]
                own[row] = fields[shift:] + fields[:shift]  # a score goes last
        return own

    def _fields(self, index: int, shape: Shape | None, size: list[int], decimals: int) -> list[str]:
        scale = np.array(size if self.notation.normalized else (1, 1))
        outline = self.source is not None and self.kinds[index] in (Kind.POLYGON, Kind.ORIENTED)
        if self.job.options.polygons or outline:
            points = self._outline(index, shape)
            values = ((np.clip(points, 0, size) if self.clips else points) / scale).ravel()
        else:
            values = self.numbers[index]
            if self.keypoints is not None:
                count, width = self.keypoints
                found = shape.keypoints if shape else None
                points = np.zeros((count, 3)) if found is None else found / [*scale, 1]
                values = np.append(values, points[:, :width])
        score = self.job.data.boxes.score[self.job.rows[index]]
        scores = [number_text(score, 6)] if self.source and not np.isnan(score) else []
        decimals = decimals if self.notation.normalized else 3
        return [*(number_text(value, decimals) for value in values), *scores]

    def _outline(self, index: int, shape: Shape | None) -> Floats:
        if shape is None or not shape.polygons:
            return geometry.corners(self.edges[index])
        return _joined(shape.polygons)

    def _polygon_losses(self) -> list[Loss]:
        job = self.job
        outlined, apart, disagreeing = np.zeros((3, len(job.rows)), dtype=bool)
        rich = np.flatnonzero(self.kinds)
        for start in range(0, len(rich), 2000):
            job.progress.report("Comparing polygons with their boxes", start, len(rich))
            indices = rich[start : start + 2000].tolist()
            shapes = job.shapes(job.rows[indices].tolist())
            for index in indices:
                shape = shapes.get(int(job.rows[index]))
                if shape is not None and shape.polygons:
                    around = geometry.bounds(np.concatenate(shape.polygons))
                    outlined[index], apart[index] = True, len(shape.polygons) > 1
                    gap = np.abs(around - job.edges[index]).max()
                    disagreeing[index] = gap > _DISAGREEING_PIXELS
        posed = self.kinds == Kind.POSE
        return [
            *job.loss(~outlined, "boxes without a polygon", "written as four-point polygons"),
            *job.loss(posed, "boxes with keypoints", "the keypoints are left out"),
            *job.loss(apart, "polygons in several pieces", "joined by thin lines"),
            *job.itemized_loss(
                disagreeing,
                "polygons that disagree with their box by over a pixel",
                "the polygon is written, and trainers take its bounds",
            ),
        ]


def _joined(pieces: list[Floats]) -> Floats:
    """Make one outline of several, going there and back between their nearest points."""
    outline = pieces[0]
    for piece in pieces[1:]:
        distances = ((outline[:, None] - piece[None]) ** 2).sum(axis=2)
        here, there = divmod(int(distances.argmin()), len(piece))
        loop = np.roll(piece, -there, axis=0)
        outline = np.concatenate([outline[: here + 1], loop, loop[:1], outline[here:]])
    return outline


def _keys(job: ExportJob) -> dict[str, list[str]]:
    """Return the splits under the keys that trainers know."""
    keys: dict[str, list[str]] = {}
    for split in sorted(job.by_split(), key=split_order):
        role = split_role(split)
        keys.setdefault("train" if role == "trainval" else role or split, []).append(split)
    return keys


def _data_yaml(
    job: ExportJob, folder: str, keypoints: tuple[int, int] | None, notes: list[Loss]
) -> str:
    keys = _keys(job)
    first = next(iter(keys.values()))
    for required in ("train", "val"):
        if required not in keys:
            keys[required] = first
            action = f"data.yaml needs one, so it points at {first[0]}; or make new splits"
            notes.append(Loss(1, f"missing {required} split", action))
    lines = []
    for key in sorted(keys, key=split_order):
        paths = [_plain_or_quoted(folder.format(split)) for split in keys[key]]
        listed = paths[0] if len(paths) == 1 else f"[{', '.join(paths)}]"
        reserved = key in ("path", "names", "nc", "download", "kpt_shape")
        lines.append(f"{_plain_or_quoted(key + '_split' * reserved)}: {listed}")
    if keypoints is not None and not job.options.polygons:
        lines.append(f"kpt_shape: [{keypoints[0]}, {keypoints[1]}]")
    names = job.data.classes.names_by_number()
    lines += [f"nc: {len(names)}", "names:" if names else "names: []"]
    lines += [f"  {number}: {yaml_quoted(name)}" for number, name in enumerate(names)]
    if isinstance(job.origin, YoloSource):
        lines += job.origin.other_settings()
    return "\n".join(lines) + "\n"


def _plain_or_quoted(text: str) -> str:
    usual = all(part == "images" or split_role(part) for part in text.split("/"))
    return text if usual else yaml_quoted(text)


def _darknet_files(job: ExportJob, media: dict[int, str], listed: str) -> dict[str, str]:
    groups = job.by_split()
    texts = {"obj.names": listed}
    settings = [f"classes = {len(job.data.classes.names_by_number())}"]
    for key, splits in _keys(job).items():
        key = "valid" if key == "val" else key
        texts[f"{key}.txt"] = "".join(f"{media[p]}\n" for split in splits for p in groups[split])
        settings.append(f"{key} = {key}.txt")
    texts["obj.data"] = "\n".join([*settings, "names = obj.names", "backup = backup/", ""])
    return texts

"""An open dataset of text rows, which trainers need to be all of one kind."""

from __future__ import annotations

import os
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files import splicing
from boxview.files.splicing import Splice
from boxview.files.text import decode
from boxview.files.workers import run_tasks
from boxview.formats.codecs.yolo.dialect import OUTLINES, Dialect
from boxview.formats.codecs.yolo.find import YoloLayout, stale_caches
from boxview.formats.codecs.yolo.rows import crossing_rows
from boxview.formats.discovery import roles
from boxview.formats.image_table import in_batches
from boxview.formats.repairs import Repair
from boxview.formats.sources.per_image import PerImageSource
from boxview.formats.sources.source import Edits, Patch
from boxview.model import limits
from boxview.model.arrays import Bools, Ints, unique
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError
from boxview.model.forms import Form
from boxview.model.problem import Problem
from boxview.model.progress import Progress
from boxview.model.shape_faults import Fault, ShapeFaults
from boxview.model.shapes import KIND_NAMES, Kind
from boxview.model.skeleton import Skeleton

# What each kind of row can stand for, the richest first.
_STANDS_FOR = {
    Kind.POSE: (Kind.POSE, Kind.BOX),
    Kind.POLYGON: (Kind.POLYGON, Kind.ORIENTED, Kind.BOX),
    Kind.ORIENTED: (Kind.ORIENTED, Kind.BOX),
    Kind.BOX: (Kind.BOX,),
}
_NAMES = {**KIND_NAMES, Kind.BOX: "boxes"}
_SAMPLED_ROWS = 1000


class YoloSource(PerImageSource):
    codec: Any
    layout: YoloLayout

    def misfit(self, form: Form, data: Dataset) -> str | None:
        kind = self._row_kind(data)
        if form.kind in _STANDS_FOR[kind] or (kind == Kind.BOX and not data.boxes.alive.any()):
            return None
        return _mixed(kind, form.kind)

    def _row_kind(self, data: Dataset) -> Kind:
        """The kind stays as it was read for as long as any such row does."""
        boxes, read = data.boxes, Kind(self.codec.dialect.kind)
        for step in (len(boxes) // _SAMPLED_ROWS + 1, 1):
            kept = boxes.kind[::step][_as_read(boxes, step)]
            if (kept == read).any() or (read == Kind.POSE and len(kept)):
                return read
        if len(kept):
            return Kind(int(np.bincount(kept).argmax()))
        present = unique(boxes.kind[boxes.alive]).tolist()
        richest = next((kind for kind in _STANDS_FOR if kind in present), Kind.BOX)
        converted = (boxes.alive & (boxes.record >= 0)).any()
        return richest if richest != Kind.BOX or converted else read

    def _dialect_for(self, data: Dataset) -> Dialect:
        own: Dialect = self.codec.dialect
        if (kind := self._row_kind(data)) == own.kind:
            return own
        if self._obstacle(data) and kind in _STANDS_FOR[own.kind]:
            return own
        counts = [len(skeleton.names) for skeleton in _skeletons(data).values()]
        return replace(own, kind=kind, keypoints=(max(counts), 3) if kind == Kind.POSE else None)

    def _obstacle(self, data: Dataset) -> str | None:
        """Say why the kind of row cannot change."""
        if rest := self._unopened(data.classes):
            return f"Only a part of this dataset is open, and rows such as those in {rest} stay"
        if self.codec.dialect.score_second or self.codec.dialect.tracked:
            return "The scores and ids in these rows could not be told from a shape, so they stay"
        return None

    def check_forms(self, data: Dataset) -> None:
        super().check_forms(data)
        own, dialect, boxes = self.codec.dialect, self._dialect_for(data), data.boxes
        if dialect is not own and (why := self._obstacle(data)):
            raise BoxviewError(f"{why} {_NAMES[own.kind]}. Nothing was saved. Export your version.")
        rows = np.flatnonzero(boxes.alive & (boxes.form != 0))
        read = self.dataset.boxes.state(rows)
        kept = read.alive & (read.kind == boxes.kind[rows]) & (dialect is own)
        for kind in unique(boxes.kind[rows[~kept]]).tolist():
            if kind not in _STANDS_FOR[dialect.kind]:
                raise BoxviewError(f"{_mixed(dialect.kind, kind)} Nothing was saved.")
        poses = boxes.form[rows[boxes.kind[rows] == Kind.POSE]].tolist()
        if len(counts := {len(data.forms[each].named_keypoints()) for each in poses}) > 1:
            raise BoxviewError(
                f"YOLO's rows all need the same number of keypoints, but these have {min(counts)} "
                f"and {max(counts)}. Nothing was saved. An export adds absent ones."
            )

    def shape_faults(self, progress: Progress) -> ShapeFaults:
        """A row's box follows from its outline, and the audit looks at keypoints."""
        boxes = self.dataset.boxes
        faults = ShapeFaults.none(len(boxes))
        images = unique(boxes.image[np.isin(boxes.kind, OUTLINES)]).tolist()
        paths = [self.label_file(image) or "" for image in images]
        # Files that a save has changed are no longer as they were read.
        saved = {path: self.files.original(path) for path in paths if self.files.in_memory(path)}
        sizes = (
            self.dataset.images.size[images]
            if self.reading.normalized
            else np.ones((len(images), 2))
        )
        tasks = list(zip(paths, map(saved.get, paths), sizes.tolist(), strict=True))
        find, done = partial(crossing_rows, self.reading.settled.encoding), 0
        batches = in_batches(tasks)
        for batch, found in zip(batches, run_tasks(find, batches), strict=True):
            progress.report("Checking shapes", done, len(tasks))
            for file, line in found:
                rows = boxes.rows_of(images[done + file])
                own = (boxes.record[rows] == line) & np.isin(boxes.kind[rows], OUTLINES)
                faults.bits[rows[own]] = Fault.CROSSING
            done += len(batch)
        return faults

    def audit(self, saved: Dataset, progress: Progress) -> list[Problem]:
        from boxview.formats.codecs.yolo.trainers import audit  # PyYAML is slow to import

        dialect, layout = self._dialect_for(saved), self.layout
        if dialect.notation.key != "yolo" or self.reading.likely_notation:
            return []
        if dialect is not self.codec.dialect and (config := copy(layout.config)) is not None:
            layout, config.keypoints = copy(layout), dialect.keypoints
            layout.config = config
        return audit(layout, saved, dialect, self.reading.settled.encoding, progress)

    def repair(self, problem: Problem) -> Repair | None:
        from boxview.formats.codecs.yolo.trainers import recounting

        dialect = self.codec.dialect
        if dialect.keypoints and problem.message.startswith(dialect.miscounted):
            return recounting(problem.file or "", (problem.line or 1) - 1, dialect.keypoints)
        return None

    def stale_caches(self, label_files: Sequence[str]) -> list[str]:
        return stale_caches(self.layout, label_files)

    def reread(self, image: int, saved: Dataset) -> tuple[BoxTable, list[Problem]] | None:
        unchanged = self._dialect_for(saved) is self.codec.dialect
        return super().reread(image, saved) if unchanged else None

    def patch(self, edits: Edits, progress: Progress) -> Patch:
        own, dialect = self.codec.dialect, self._dialect_for(edits.current)
        self.encoder = self.codec if dialect is own else self.codec.converting(dialect)
        patch = super().patch(edits, progress)
        on_disk = self._dialect_for(edits.saved)
        if not edits.only and (dialect.keypoints, on_disk.keypoints) != (own.keypoints,) * 2:
            self._patch_keypoints(dialect, edits, patch)
        return patch

    def _stale_images(self, edits: Edits) -> Ints:
        images, boxes = super()._stale_images(edits), edits.current.boxes
        if edits.only or self._dialect_for(edits.saved) == self._dialect_for(edits.current):
            return images
        return unique(images, boxes.image[boxes.alive])

    def _first_files(self, layout: Any, current: Dataset) -> dict[str, bytes]:
        from boxview.formats.codecs.yolo.trainer_config import first_files

        return {} if layout.config else first_files(layout, current.classes.names_by_number())

    def _patch_keypoints(self, dialect: Dialect, edits: Edits, patch: Patch) -> None:
        """Tell trainers of the keypoints, on top of whatever else changes in the YAML."""
        from boxview.formats.codecs.yolo.trainer_config import with_values

        config, encoding = self.layout.config, self.reading.settled.encoding
        path = config.path if config else os.path.join(roles.climb(self.layout.root), "data.yaml")
        if not path.lower().endswith((".yaml", ".yml")) or not (config or patch.files.get(path)):
            return
        if config and path not in self.files.stamps:
            self.files.load(path, limits.YAML_FILE_BYTES)
        if config and path not in patch.files:
            lists = self.lists.patch(edits.current.classes, edits.original.classes)
            patch.files[path] = lists.get(path, [])
        if dialect.keypoints == self.codec.dialect.keypoints:
            return
        values = {"kpt_shape": ""}
        if dialect.keypoints is not None:
            values = pose_settings(edits.current, _skeletons(edits.current), dialect.keypoints)
        original = self.files.original(path)
        raw = with_values(splicing.apply(original, patch.files[path]), values, encoding)
        utf8 = decode(raw, encoding).utf8
        patch.files[path] = (
            decode(original, encoding).become(utf8) if original else [Splice(0, 0, raw)]
        )


def pose_settings(
    data: Dataset, skeletons: dict[int, Skeleton], shape: tuple[int, int]
) -> dict[str, str]:
    """Return what Ultralytics' YAML says of keypoints, each value written as YAML."""
    from boxview.formats.names.yaml import yaml_quoted

    count = shape[0]
    flips = {(*own.flips, *range(len(own.flips), count)) for own in skeletons.values()}
    # One list serves all classes. Without one, trainers do not mirror images.
    settings = {"kpt_shape": str(list(shape)), "flip_idx": "[]"}
    if len(flips) == 1:
        settings["flip_idx"] = str(list(flips.pop()))
    lists = []
    for class_id, own in skeletons.items():
        names = [*own.names, *map(str, range(len(own.names), count))]
        if own.named:
            lists.append(f"{data.classes[class_id].number}: [{', '.join(map(yaml_quoted, names))}]")
    return settings | ({"kpt_names": "{" + ", ".join(lists) + "}"} if lists else {})


def _skeletons(data: Dataset) -> dict[int, Skeleton]:
    return data.skeletons_of(data.boxes.living())


def _as_read(boxes: BoxTable, step: int) -> Bools:
    result: Bools = boxes.alive[::step] & (boxes.form[::step] == 0) & (boxes.record[::step] >= 0)
    return result


def _mixed(kind: Kind, other: Kind) -> str:
    return (
        f"These YOLO files hold {_NAMES[kind]}, and trainers refuse {_NAMES[other]} among them. "
        "Convert all annotations to one kind, or export the dataset."
    )

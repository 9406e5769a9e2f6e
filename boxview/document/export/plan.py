"""Planning an export, so that all its losses are known before a byte is written."""

from __future__ import annotations

import io
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.analysis.checks.pixels import Pictures
from boxview.analysis.splitting import check_shares
from boxview.document import stored_options
from boxview.document.export.contents import (
    convert_shapes,
    drop_unused_classes,
    leave_out_unusable,
    note_doubts,
    outlined,
    upright_job,
)
from boxview.document.export.destination import Destination, for_dataset
from boxview.document.export.splits import (
    class_counts,
    keep_splits_apart,
    leave_out_unlabelled_splits,
    resplit,
)
from boxview.document.storage import Storage
from boxview.files.paths import absolute, safe_name
from boxview.files.survey import kind_of
from boxview.formats.export.job import MEDIA, SHAPE_OPTIONS, ExportJob, ExportOptions, Loss, Output
from boxview.formats.export.losses import stand_in
from boxview.formats.format import Format
from boxview.formats.image_table import wanted_splits
from boxview.formats.registry import EXPORTED, format_named
from boxview.formats.sources.source import Source
from boxview.imaging.header import read_header
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.arrays import NO_ROWS, Bools
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.problem import unread_records
from boxview.model.progress import Progress
from boxview.model.shapes import Kind
from boxview.model.splits import split_order


class ExportPlan(Struct):
    """Everything that is known before a byte is written."""

    job: ExportJob
    output: Output
    storage: Storage
    opened: str  # the path by which the dataset was opened

    @property
    def losses(self) -> list[Loss]:
        return self.job.losses

    @property
    def images_per_split(self) -> dict[str, int]:
        counts = Counter(self.job.splits)
        return {split: counts[split] for split in sorted(counts, key=split_order)}

    def summary(self) -> str:
        splits = ", ".join(f"{name} {count:,}" for name, count in self.images_per_split.items())
        boxes, images = counted(len(self.job.rows), "box"), counted(len(self.job.images), "image")
        return f"{boxes} in {images} ({splits})"

    def boxes_per_split(self) -> list[list[int]]:
        """Return a row for each of output.class_ids, with a count for each of images_per_split."""
        counts: list[list[int]] = class_counts(self.job, list(self.images_per_split)).tolist()
        return counts

    def preview(self, image: int) -> str | None:
        """Return the text that would be written for an image; None if it is not exported."""
        found = np.flatnonzero(self.job.images == image)
        return self.output.preview(int(found[0])) if len(found) else None

    def destination(self, typed: str, progress: Progress | None = None) -> Destination:
        """Check a folder, or raise BoxviewError."""
        names, source = [*self.output.files, *self._media()], self.storage.source
        return for_dataset(absolute(typed), names, source, self.opened, progress or Progress())

    def write(self, destination: Destination, progress: Progress | None = None) -> None:
        """Write it all, or nothing. Any thread may call this."""
        progress = self.job.progress = progress or Progress()
        options, table, least = self.job.options, self.job.data.images, self.output.least_side
        media, files = self._media(), dict(self.output.files)
        tiny = (table.stored_size.min(axis=1) < least) & ~table.flagged(ImageFlag.NO_PICTURE)
        small = {table.paths[image] for image in np.flatnonzero(tiny).tolist()}
        for done, (name, path) in enumerate(list(media.items()) if self.output.refused else ()):
            progress.report("Checking images", done, len(self.job.images))
            if path in small or _starts_with(path, self.output.refused):
                files[name] = partial(_as_png, media.pop(name), least)
        ways = (os.link, os.symlink) if self.output.hard_links else (os.symlink, os.link)
        links = ways if options.media == "link" and self.storage.archive is None else ()
        destination.write(files, progress, media, links, self.output.folders)
        stored_options.forget_reading(destination.folder, options.format, self.output.files)

    def _media(self) -> dict[str, str]:
        if self.job.options.media == "none":
            return {}
        table, images = self.job.data.images, self.job.images.tolist()
        missing = table.flagged(ImageFlag.MISSING)
        return {
            target: table.paths[images[position]]
            for position, target in enumerate(self.output.media)
            if not missing[images[position]]
        }


def _starts_with(image: str, starts: tuple[bytes, ...]) -> bool:
    with suppress(OSError), open(image, "rb", buffering=0) as file:  # copying reports the error
        return file.read(4).startswith(starts)
    return False


def _as_png(image: str, least_side: int) -> list[bytes]:
    from PIL import ImageOps

    from boxview.imaging.decode import decode  # Pillow takes a while to import

    try:
        picture = decode(image, read_header(image)[2])
    except UnreadableImage as error:
        raise BoxviewError(f"Cannot convert {image}: {error}. Nothing was written.") from error
    right, below = (max(least_side - side, 0) for side in picture.size)
    ImageOps.expand(picture, (0, 0, right, below), "grey").save(file := io.BytesIO(), "PNG")
    return [file.getvalue()]


def plan_export(
    data: Dataset,
    storage: Storage,
    opened: str,
    options: ExportOptions,
    progress: Progress | None = None,
    *,
    images: Bools | None = None,
    rows: Bools | None = None,
    pictures: Pictures | None = None,
    keep_test: bool = False,
) -> ExportPlan:
    """Plan an export of all images and boxes, or of those that the masks keep.

    Off the thread that edits, pass a snapshot as data. Pictures saves reading them again for
    each plan. With keep_test, new splits are dealt from the images outside the test splits.
    """
    source, target = storage.source, format_named(options.format)
    _check(options, target, source)
    table = data.images
    chosen = table.among(_in_splits(table, options.splits) & (True if images is None else images))
    if not len(chosen):
        raise BoxviewError(
            f"Nothing to export from {source.layout.root}. "
            "No image is in the chosen splits and filter."
        )
    progress, missed = progress or Progress(), NO_ROWS
    if options.outline:
        wanted = data.boxes.alive & np.isin(data.boxes.image, chosen)
        wanted = wanted if rows is None else wanted & rows
        data, missed = outlined(data, np.flatnonzero(wanted), progress)
        if target.one_kind_of_row and options.kind is None:
            options = replace(options, polygons=True)
    job = upright_job(data, source, options, chosen, progress)
    if rows is not None:
        why = "so trainers take those objects for background"
        job.leave_out(~rows[job.rows], "boxes that the filter does not match", why)
    leave_out_unusable(job, source, target)
    leave_out_unlabelled_splits(job, keep_test)
    note_doubts(job, source)
    job.note(np.isin(job.rows, missed), "boxes with no outline found", "they stay rectangles")
    if fields := source.codec.unexported(target):
        job.note(job.rows >= 0, f"boxes with {fields}", "written without those")
    if options.resplit is None:
        keep_splits_apart(job)
    else:
        resplit(job, options.resplit, pictures or Pictures(table), keep_test)
    if options.kind in (Kind.POLYGON, Kind.ORIENTED) and not target.one_kind_of_row:
        convert_shapes(job, options.kind)
    if options.used_classes:
        drop_unused_classes(job)
    return ExportPlan(job, target.export(job), storage, opened)


def _check(options: ExportOptions, target: Format[Any], source: Source) -> None:
    if options.resplit is not None:
        check_shares(
            [(name.strip() and safe_name(name), s) for name, s in options.resplit], options.seed
        )
    if not (layouts := list(target.layouts)):
        raise BoxviewError(
            f"boxview does not write {target.title}. Use one of: {', '.join(EXPORTED)}."
        )
    if options.media not in MEDIA:
        raise BoxviewError(f"Unknown media {options.media!r}. Use one of: {', '.join(MEDIA)}.")
    if options.layout not in (None, *layouts):
        raise BoxviewError(
            f"{target.title} has no layout {options.layout!r}. Use one of: {', '.join(layouts)}."
        )
    if len(shapes := [name for name in SHAPE_OPTIONS if getattr(options, name)]) > 1:
        raise BoxviewError(f"The options {' and '.join(shapes)} exclude each other. Choose one.")
    for name in ("notation", "class_names", *SHAPE_OPTIONS):
        if getattr(options, name) and name not in target.heeded_in_exports():
            raise BoxviewError(
                f"The option {name.replace('_', ' ')} does not apply to {target.title}. "
                "Leave it out."
            )
    split_lists = [
        p for p in unread_records(source.layout.problems) if kind_of(p.file or "") == "txt"
    ]
    if unread := [*source.lists.unreadable, *split_lists]:
        raise BoxviewError(f"{unread[0]} An export would have wrong classes or splits: mend that.")
    if options.outline and stand_in(Kind.POLYGON, target.holds.kinds) == Kind.BOX:
        raise BoxviewError(f"{target.title} cannot hold outlines. Choose a format that can.")
    if (likely := source.reading.likely_notation) is not None:
        raise BoxviewError(
            f"The rows in {source.layout.root} look like {likely}, not yolo, so an export would "
            f"hold wrong boxes. Say which notation they are in (--notation {likely})."
        )


def _in_splits(table: ImageTable, splits: Sequence[str] | None) -> Bools:
    if splits is None:
        return np.ones(len(table), dtype=bool)
    wanted = wanted_splits(splits, list(table.splits()))
    return np.isin(table.split, [table.split_names.index(name) for name in wanted])

"""Planning an export: which images and boxes go out, in which splits, and what is lost."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.document import memory
from boxview.document.saving.storage import Storage
from boxview.files import folder_writer
from boxview.files.paths import absolute, safe_name
from boxview.formats.base import Format, Source
from boxview.formats.image_table import wanted_splits
from boxview.formats.output import MEDIA, ExportJob, ExportOptions, Loss, Output
from boxview.formats.registry import format_named
from boxview.imaging.orientation import upright_points
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints, Mask, different, stable_order
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, ConflictError, counted
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.problem import unread_records
from boxview.model.progress import Progress
from boxview.model.shape import Shape
from boxview.model.splits import split_order

_DEFAULT_SPLIT = "train"


class ExportPlan(Struct):
    """Everything that is known before a byte is written."""

    job: ExportJob
    output: Output
    losses: list[Loss]
    storage: Storage

    @property
    def images_per_split(self) -> dict[str, int]:
        groups = self.job.by_split()
        return {split: len(groups[split]) for split in sorted(groups, key=split_order)}

    def preview(self, image: int) -> str | None:
        """Return the text that would be written for an image; None if it is not exported."""
        found = np.flatnonzero(self.job.images == image)
        return self.output.preview(int(found[0])) if len(found) else None

    def collisions(self, destination: str) -> list[str]:
        """Return the files in the destination that writing would replace."""
        return folder_writer.collisions(destination, [*self.output.files, *self._media()])

    def leftovers(self, destination: str) -> list[Loss]:
        """Warn of older files there: after a new split they would put an image into two."""
        names = [*self.output.files, *self.output.media.values()]
        if not (left := folder_writer.leftovers(os.path.expanduser(destination), names)):
            return []
        what = "other files in the folders written to"
        action = "they stay, and trainers take them for a part of the dataset"
        return [Loss(len(left), what, action, tuple(left[:3]))]

    def write(self, destination: str, progress: Progress | None = None) -> None:
        """Write it all, or nothing. Any thread may call this."""
        self.job.progress = progress or Progress()
        destination = absolute(destination)
        options = self.job.options
        links = (os.link, os.symlink) if self.output.hard_links else (os.symlink, os.link)
        folder_writer.write_folder(
            destination,
            self.output.files,
            self._media(),
            links=links if options.media == "link" and self.storage.archive is None else (),
            overwrite=options.force,
            protected=[*self.storage.source.files.stamps, *self.job.data.images.paths],
            progress=self.job.progress,
        )
        memory.forget_reading(destination, options.format, self.output.files)

    def _media(self) -> dict[str, str]:
        if self.job.options.media == "none":
            return {}
        table, images = self.job.data.images, self.job.images.tolist()
        missing = table.flagged(ImageFlag.MISSING)
        return {
            target: table.paths[images[position]]
            for position, target in self.output.media.items()
            if not missing[images[position]]
        }


def plan_export(
    data: Dataset,
    storage: Storage,
    options: ExportOptions,
    progress: Progress | None = None,
    *,
    images: Mask | None = None,
    rows: Mask | None = None,
) -> ExportPlan:
    """Plan an export of all images and boxes, or of those that the masks keep.

    Off the thread that edits, pass a snapshot as data.
    """
    source, target = storage.source, format_named(options.format)
    _check(options, target, source)
    table, boxes = data.images, data.boxes
    wanted = _in_splits(table, options.splits) & (True if images is None else images)
    alive = boxes.alive & (True if rows is None else rows)
    unsized = wanted & table.flagged(ImageFlag.NOMINAL_SIZE)
    unsized &= source.reading.normalized != target.writes_normalized(options)
    chosen = np.flatnonzero(wanted & ~unsized)
    if not len(chosen):
        why = "The images' sizes are unknown: name their folder with --images."
        raise BoxviewError(
            f"Nothing to export from {source.layout.root}. "
            + (why if unsized.any() else "No image is in the chosen splits and filter.")
        )
    # A format that declares sizes can keep its own boxes on the stored pixels.
    keeps_frame = source.layout.format == target.name and not target.writes_normalized(options)
    turned = table.flagged(ImageFlag.STORED_FRAME) & (table.orientation > 1) & (not keeps_frame)
    job = _job(data, source, options, chosen, alive, turned, progress or Progress())
    output = target.write(job)
    losses = _general_losses(job, source)
    if unsized.any():
        count = int(np.count_nonzero(alive & unsized[boxes.image]))
        examples = tuple(map(table.name, np.flatnonzero(unsized)[:3].tolist()))
        action = f"left out with their {counted(count, 'box')}; name their folder with --images"
        losses.insert(0, Loss(int(unsized.sum()), "images of unknown size", action, examples))
    return ExportPlan(job, output, [*losses, *output.losses], storage)


def parse_shares(text: str) -> tuple[tuple[str, float], ...]:
    """Read "train=0.8,val=0.2"."""
    try:
        pairs = [part.split("=") for part in text.split(",")]
        return tuple((name.strip(), float(share)) for name, share in pairs)
    except ValueError:
        raise BoxviewError(f"Cannot read the splits {text!r}. Write train=0.8,val=0.2.") from None


def _check(options: ExportOptions, target: Format, source: Source) -> None:
    layouts = [key for key, _ in target.capabilities.layouts]
    if options.media not in MEDIA:
        raise BoxviewError(f"Unknown media {options.media!r}. Use one of: {', '.join(MEDIA)}.")
    if options.layout not in (None, *layouts):
        raise BoxviewError(
            f"{target.title} has no layout {options.layout!r}. Use one of: {', '.join(layouts)}."
        )
    for name in ("notation", "class_names", "polygons"):
        if getattr(options, name) and name not in target.capabilities.writes:
            raise BoxviewError(
                f"The option {name.replace('_', ' ')} does not apply to {target.title}. "
                "Leave it out."
            )
    if (likely := source.reading.likely_notation) is not None:
        raise BoxviewError(
            f"The rows in {source.layout.root} look like {likely}, not yolo, so an export would "
            f"hold wrong boxes. Say which notation they are in with --notation {likely}."
        )


def _in_splits(table: ImageTable, splits: Sequence[str] | None) -> Mask:
    if splits is None:
        return np.ones(len(table), dtype=bool)
    wanted = wanted_splits(splits, table.split_names)
    return np.isin(table.split, [table.split_names.index(name) for name in wanted])


def _resplit(count: int, shares: Sequence[tuple[str, float]], seed: int) -> list[str]:
    names, parts = [safe_name(name) for name, _ in shares], [share for _, share in shares]
    total = sum(parts)
    whole = any(math.isclose(total, unit, rel_tol=0.011) for unit in (1, 100))
    named = all(name.strip() for name, _ in shares)
    if (
        not (whole and named)
        or min(parts) < 0
        or len({n.casefold() for n in names}) < len(names)
        or seed < 0
    ):
        raise BoxviewError(
            "New splits need different names, shares that add up to 1, as in "
            "train=0.8,val=0.2, and a seed of 0 or more."
        )
    ends = np.round(np.cumsum(parts) / total * count)
    # RandomState, unlike Generator, promises the same order in every release of numpy.
    ranks = np.random.RandomState(seed % 2**32).permutation(count)
    return [names[index] for index in ends.searchsorted(ranks, side="right").tolist()]


def _job(
    data: Dataset,
    source: Source,
    options: ExportOptions,
    chosen: Ints,
    alive: Mask,
    turned: Mask,
    progress: Progress,
) -> ExportJob:
    table, boxes = data.images, data.boxes
    position_of = np.full(len(table), -1)
    position_of[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(alive & (position_of[boxes.image] >= 0))
    rows = rows[stable_order(boxes.image[rows])]
    if options.resplit is None:
        names = [safe_name(name or _DEFAULT_SPLIT) for name in table.split_names]
        splits = [names[index] for index in table.split[chosen].tolist()]
    else:
        splits = _resplit(len(chosen), options.resplit, options.seed)

    def turn(points: Floats, row: int) -> Floats:
        image = int(boxes.image[row])
        if not turned[image]:
            return points
        moved = upright_points(points[:, :2], table.size_of(image), int(table.orientation[image]))
        return np.hstack([moved, points[:, 2:]])

    def shapes(wanted: Sequence[int]) -> dict[int, Shape]:
        try:
            found = source.shapes(data, wanted)
        except ConflictError:  # listed as a loss; the boxes themselves can still be rescued
            return {}
        return {
            row: replace(
                shape,
                polygons=[turn(polygon, row) for polygon in shape.polygons],
                keypoints=None if shape.keypoints is None else turn(shape.keypoints, row),
            )
            for row, shape in found.items()
        }

    edges = boxes.edges.take(rows, 0)
    for index in np.flatnonzero(turned[boxes.image[rows]]).tolist():
        edges[index] = geometry.bounds(turn(edges[index].reshape(2, 2), int(rows[index])))
    swapped = (turned & (table.orientation > 4))[chosen, None]
    sizes = np.where(swapped, table.size[chosen, ::-1], table.size[chosen])
    positions = position_of[boxes.image[rows]]
    return ExportJob(
        data, source, options, chosen, splits, sizes, rows, positions, edges, turned[chosen],
        shapes, progress,
    )  # fmt: skip


def _general_losses(job: ExportJob, source: Source) -> list[Loss]:
    table, images = job.data.images, job.images
    losses = []
    if unread := unread_records(job.data.problems):
        files = tuple(dict.fromkeys(os.path.basename(p.file or "") for p in unread))[:3]
        losses.append(Loss(len(unread), "unreadable rows and files", "not exported", files))
    rich = different(job.data.boxes.image[job.rows[job.data.boxes.kind[job.rows] > 0]])
    label_files = {file for file in map(source.label_file, rich.tolist()) if file is not None}
    if gone := source.files.lost(label_files):
        action = "their boxes are written, but not their polygons or keypoints"
        names = tuple(map(os.path.basename, gone[:3]))
        losses.append(Loss(len(gone), "label files changed outside boxview", action, names))
    if job.options.media != "none":
        missing = table.flagged(ImageFlag.MISSING)[images]
        losses += job.image_loss(missing, "missing images", "their labels are written all the same")
    if job.options.resplit is None and any(table.split_names):
        loose = np.array([not name for name in table.split_names])[table.split[images]]
        losses += job.image_loss(loose, "images in no split", f"put into {_DEFAULT_SPLIT}")
    bare = table.flagged(ImageFlag.NO_LABEL_FILE) & (job.data.boxes_per_image() == 0)
    losses += job.image_loss(bare[images], "unlabelled images", "written as showing no objects")
    differs = (table.shown_size() != table.size).any(axis=1) & ~table.flagged(ImageFlag.NO_PICTURE)
    losses += job.image_loss(
        differs[images], "images whose size is not the declared one", "the declared size is used"
    )
    losses += job.image_loss(
        job.turned, "rotated photos", "their boxes are turned into the upright picture"
    )
    return losses

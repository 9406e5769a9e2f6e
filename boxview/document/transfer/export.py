"""Planning an export: which images and boxes go out, in which splits, and what is lost."""

from __future__ import annotations

import io
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.analysis.checks.pixels import Pictures
from boxview.analysis.relatives import copies_across, group_relatives, scenes
from boxview.analysis.splitting import check_shares, deal
from boxview.analysis.videos import tracks_in
from boxview.document import stored_options
from boxview.document.storage import Storage
from boxview.document.transfer.destination import Destination, for_dataset
from boxview.files.paths import absolute, safe_name
from boxview.files.survey import kind_of
from boxview.formats.export.job import MEDIA, SHAPE_OPTIONS, ExportJob, ExportOptions, Loss, Output
from boxview.formats.export.losses import WRITTEN_AS, stand_in
from boxview.formats.format import Format
from boxview.formats.image_table import wanted_splits
from boxview.formats.registry import EXPORTED, format_named
from boxview.formats.repairs import was_resized
from boxview.formats.sources.source import Source
from boxview.imaging.header import read_header
from boxview.imaging.orientation import upright_points
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.arrays import NO_ROWS, Bools, Ints, stable_order, unique
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, ConflictError, counted
from boxview.model.forms import Form
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.problem import unread_records
from boxview.model.progress import Progress
from boxview.model.shapes import KIND_NAMES, Kind
from boxview.model.splits import split_order, split_role

_DEFAULT_SPLIT = "train"
_READ_BY_OTHERS = (".heic", ".heif", ".dng")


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
        counts: list[list[int]] = _class_counts(self.job, list(self.images_per_split)).tolist()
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
        from boxview.document.transfer.outline import outlined

        wanted = data.boxes.alive & np.isin(data.boxes.image, chosen)
        wanted = wanted if rows is None else wanted & rows
        data, missed = outlined(data, np.flatnonzero(wanted), progress)
        if target.one_kind_of_row and options.kind is None:
            options = replace(options, polygons=True)
    job = upright_job(data, source, options, chosen, progress)
    if rows is not None:
        why = "so trainers take those objects for background"
        job.leave_out(~rows[job.rows], "boxes that the filter does not match", why)
    _leave_out_unusable(job, source, target)
    _leave_out_unlabelled_splits(job, keep_test)
    _note_doubts(job, source)
    job.note(np.isin(job.rows, missed), "boxes with no outline found", "they stay rectangles")
    if fields := source.codec.unexported(target):
        job.note(job.rows >= 0, f"boxes with {fields}", "written without those")
    if options.resplit is None:
        _keep_splits_apart(job)
    else:
        _resplit(job, options.resplit, pictures or Pictures(table), keep_test)
    if options.kind in (Kind.POLYGON, Kind.ORIENTED) and not target.one_kind_of_row:
        _convert(job, options.kind)
    if options.used_classes:
        _drop_unused_classes(job)
    return ExportPlan(job, target.export(job), storage, opened)


def parse_shares(text: str) -> tuple[tuple[str, float], ...]:
    """Read "train=0.8,val=0.2"."""
    try:
        pairs = [part.split("=") for part in text.split(",")]
        return tuple((name.strip(), float(share)) for name, share in pairs)
    except ValueError:
        raise BoxviewError(f"Cannot read the splits {text!r}. Write train=0.8,val=0.2.") from None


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


def _resplit(
    job: ExportJob, shares: Sequence[tuple[str, float]], pictures: Pictures, keep_test: bool
) -> None:
    tracks = tracks_in(job.data)
    group, keys = group_relatives(job.data.images, job.images, pictures, job.progress, tracks)
    pairs = zip(group.tolist(), job.splits, strict=True)
    held = {each: split for each, split in pairs if keep_test and split_role(split) == "test"}
    dealt = ~np.isin(group, list(held))
    objects = dealt[job.positions] & ~job.having("iscrowd")
    labels = job.data.boxes.label[job.rows[objects]]
    wanted = {safe_name(name): share for name, share in shares if share}
    splits = held | deal(
        group[dealt], keys, group[job.positions[objects]], labels, wanted, job.options.seed
    )
    job.splits = [splits[each] for each in group.tolist()]
    counts, total = Counter(compress(job.splits, dealt)), sum(wanted.values())
    for name, share in wanted.items():
        aim = share / total * dealt.sum()
        if abs(counts[name] - aim) > max(aim / 4, 1) or not counts[name]:
            action = f"not {aim:,.0f}, to keep related images together and classes in every split"
            job.losses.append(Loss(counts[name], f"images in {name}", action))
    present = _class_counts(job, list(wanted)) > 0
    classes = job.data.classes.names
    if rare := [name for name, row in zip(classes, present, strict=True) if 0 < row.mean() < 1]:
        action = "too few unrelated images show them"
        job.losses.append(Loss(len(rare), "classes missing from a split", action, tuple(rare[:3])))


def _class_counts(job: ExportJob, splits: list[str]) -> Ints:
    """Count the boxes of each class, in order, in each of the splits."""
    classes, columns = job.data.classes, {name: index for index, name in enumerate(splits)}
    column = np.array([columns.get(split, len(splits)) for split in job.splits])
    counts = np.zeros((len(classes.entries), len(splits) + 1), dtype=np.int64)
    np.add.at(counts, (job.data.boxes.label[job.rows], column[job.positions]), 1)
    return counts[classes.order, :-1]


def _keep_splits_apart(job: ExportJob) -> None:
    """Of a picture that the dataset has in two splits, the copy that is trained on stays out."""
    if lists := [
        os.path.basename(p.file or "") for p in job.data.problems if p.kind == "split-leak"
    ]:
        action = "each image is written to the first split that names it"
        job.losses.append(Loss(len(lists), "splits that overlap", action, tuple(lists[:3])))
    role_of = {split: role for role, splits in job.by_role().items() for split in splits}
    roles, earlier = [role_of[split] for split in job.splits], np.zeros(len(job.images), dtype=bool)
    paths = [job.data.images.paths[image] for image in job.images.tolist()]
    for same in copies_across(paths, roles, job.progress):
        last = max(same, key=lambda position: split_order(job.splits[position]))
        earlier[[position for position in same if roles[position] != roles[last]]] = True
    names, shared = scenes(paths) if len(set(roles)) > 1 else ([], set())
    homes: dict[str, str] = {}
    apart = np.zeros_like(earlier)
    for position, name in enumerate(names if shared else ()):
        if name in shared and not earlier[position]:
            apart[position] = homes.setdefault(name, roles[position]) != roles[position]
    action = "if they show one scene, make new splits (--resplit train=0.8,val=0.2)"
    job.note_images(apart, "images named like copies or tiles in another split", action)
    job.leave_out_images(earlier, "copies of images in a later split", "as they flatter scores")


def upright_job(
    data: Dataset, source: Source, options: ExportOptions, chosen: Ints, progress: Progress
) -> ExportJob:
    """Carry the boxes into the frame that trainers see: the upright picture, at its real size."""
    table, boxes = data.images, data.boxes
    position_of = np.full(len(table), -1)
    position_of[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(boxes.alive & (position_of[boxes.image] >= 0))
    rows = rows[stable_order(position_of[boxes.image[rows]])]
    names = [safe_name(name or _DEFAULT_SPLIT) for name in table.split_names]
    splits = [names[index] for index in table.split[chosen].tolist()]
    real = np.where(table.stored_size > 0, table.shown_size(), table.size)
    misdeclared, resized = np.asarray((real != table.size).any(axis=1)), was_resized(data)
    turned = table.flagged(ImageFlag.STORED_FRAME) & (table.orientation > 1)
    moved = resized | turned

    def carry(form: Form, image: int) -> Form:
        if resized[image]:
            form = form.scaled(real[image] / table.size[image], tuple(real[image]))
        turn = partial(
            upright_points,
            stored_size=tuple(real[image]),
            orientation=int(table.orientation[image]),
        )
        return form.turned(turn) if turned[image] else form

    def forms(wanted: Ints) -> list[Form]:
        try:
            found = data.forms_of(wanted)
        except ConflictError:  # listed as a loss; the boxes themselves can still be rescued
            found = list(map(Form, boxes.edges[wanted]))
        pairs = zip(found, boxes.image[wanted].tolist(), strict=True)
        return [carry(form, image) if moved[image] else form for form, image in pairs]

    edges = boxes.edges.take(rows, 0)
    for index in np.flatnonzero(moved[boxes.image[rows]]).tolist():
        edges[index] = carry(Form(edges[index]), int(boxes.image[rows[index]])).edges
    sizes = np.where((turned & (table.orientation > 4))[:, None], real[:, ::-1], real)[chosen]
    positions = position_of[boxes.image[rows]]
    job = ExportJob(
        data, source, options, chosen, splits, sizes, rows, positions, edges, moved[chosen],
        forms, progress,
    )  # fmt: skip
    what = "images whose size is not the declared one"
    job.note_images(resized[chosen], what, "their boxes are scaled to the image")
    job.note_images((misdeclared & ~resized)[chosen], what, "their boxes stay on their pixels")
    action = "their boxes are turned into the upright picture"
    job.note_images(turned[chosen], "rotated photos", action)
    return job


def _convert(job: ExportJob, kind: Kind) -> None:
    """Give the shapes another kind, as an edit of the job's own copy. Crowds stay as they are."""
    data = job.data = replace(job.data.snapshot(), forms=job.data.forms.copy())
    chosen = np.flatnonzero(~np.isin(job.kinds, (Kind.BOX, kind)) & ~job.having("iscrowd"))
    converted, was, read = dict[int, Form](), np.zeros_like(job.rows), job.read_forms
    for index, form in job.each_form(chosen, "Converting shapes"):
        size, row = tuple(job.sizes[job.positions[index]].tolist()), int(job.rows[index])
        if form.shape and (shape := form.shape.converted(kind, size)) not in (None, form.shape):
            converted[row] = new = replace(form, shape=shape, edges=shape.edges)
            was[index], job.edges[index] = form.shape.kind, new.edges
            data.boxes.edges[row], data.boxes.kind[row] = new.edges, new.kind
            data.boxes.form[row] = data.forms.add(new)

    def forms(rows: Ints) -> list[Form]:
        others = iter(read(rows[[row not in converted for row in rows.tolist()]]))
        return [converted.get(row) or next(others) for row in rows.tolist()]

    job.read_forms = forms
    for own, what in KIND_NAMES.items():
        job.note(was == own, what, WRITTEN_AS[kind])


def _leave_out_unusable(job: ExportJob, source: Source, target: Format[Any]) -> None:
    table, problems = job.data.images, job.data.problems
    if source.reading.normalized != target.writes_normalized(job.options):
        unsized = table.flagged(ImageFlag.NOMINAL_SIZE)[job.images]
        job.leave_out_images(unsized, "images of unknown size", "so name their folder (--images)")
    absent = table.flagged(ImageFlag.NO_PICTURE)
    for image in np.flatnonzero(table.flagged(ImageFlag.UNREADABLE)).tolist():
        absent[image] = not table.paths[image].lower().endswith(_READ_BY_OTHERS)
    if job.options.media != "none":
        if absent[job.images].mean() > 0.5:  # the labels are converted ahead of their images
            job.note_images(absent[job.images], "missing images", "their labels are written")
        else:
            what = "missing or unreadable images"
            job.leave_out_images(absent[job.images], what, "as trainers skip them or crash")
    unread = [p.image_index for p in problems if p.kind == "bad-file" and p.image_index is not None]
    blank = np.isin(job.images, unread) & (job.data.boxes_per_image() == 0)[job.images]
    what = "images whose label file cannot be read"
    job.leave_out_images(blank, what, "as trainers would take them for background")


def _leave_out_unlabelled_splits(job: ExportJob, keep_test: bool) -> None:
    """A split that came with no labels may stay one, but must not mix with labelled images."""
    table = job.data.images
    labelled = ~job.data.still_to_label()
    bare = ~np.isin(table.split[job.images], table.split[labelled & table.alive])
    stays = [
        bool(name) if job.options.resplit is None else keep_test and split_role(name) == "test"
        for name in table.split_names
    ]
    if not bare.all():
        mixed = bare & ~np.array(stays)[table.split[job.images]]
        why = "as trainers would take them for background"
        job.leave_out_images(mixed, "images of a split that has no labels", why)
        if job.options.only_labelled:
            waiting = ~labelled[job.images] & ~bare[~mixed]
            job.leave_out_images(waiting, "images still to label", why)


def _drop_unused_classes(job: ExportJob) -> None:
    classes, used = job.data.classes, set(job.data.boxes.label[job.rows].tolist())
    numbers = {each: n for n, each in enumerate(filter(used.__contains__, classes.order))}
    entries = (
        replace(entry, number=numbers[i], named=True) if i in used else replace(entry, alive=False)
        for i, entry in enumerate(classes.entries)
    )
    job.data = replace(job.data, classes=ClassTable(tuple(entries)))
    if unused := tuple(classes[each].name for each in classes.order if each not in used):
        action = "dropped, and the others renumbered"
        job.losses.append(Loss(len(unused), "classes without boxes", action, unused[:3]))


def _note_doubts(job: ExportJob, source: Source) -> None:
    table, images = job.data.images, job.images
    if unread := unread_records(job.data.problems):
        files = tuple(dict.fromkeys(os.path.basename(p.file or "") for p in unread))[:3]
        job.losses.append(Loss(len(unread), "unreadable rows and files", "not exported", files))
    rich = unique(job.data.boxes.image[job.rows[job.data.boxes.kind[job.rows] > 0]])
    label_files = {file for file in map(source.label_file, rich.tolist()) if file is not None}
    if gone := source.files.lost(label_files):
        action = "their boxes are written, but not their polygons or keypoints"
        names = tuple(map(os.path.basename, gone[:3]))
        job.losses.append(Loss(len(gone), "label files changed outside boxview", action, names))
    if job.options.resplit is None and any(table.splits()):
        loose = np.array([not name for name in table.split_names])[table.split[images]]
        job.note_images(loose, "images in no split", f"put into {_DEFAULT_SPLIT}")
    bare = job.data.still_to_label()
    job.note_images(bare[images], "unlabelled images", "written as showing no objects")

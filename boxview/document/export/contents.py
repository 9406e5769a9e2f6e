"""What an export holds: its images and annotations, upright and in the shapes asked for."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files.paths import safe_name
from boxview.formats.export.job import ExportJob, ExportOptions, Loss
from boxview.formats.export.losses import WRITTEN_AS
from boxview.formats.format import Format
from boxview.formats.repairs import was_resized
from boxview.formats.sources.source import Source
from boxview.imaging.header import upright_points
from boxview.model.arrays import Ints, stable_order, unique
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import ConflictError
from boxview.model.forms import Form
from boxview.model.images import ImageFlag
from boxview.model.problem import unread_records
from boxview.model.progress import Progress
from boxview.model.shapes import KIND_NAMES, Kind

_DEFAULT_SPLIT = "train"
_READ_BY_OTHERS = (".heic", ".heif", ".dng")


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


def convert_shapes(job: ExportJob, kind: Kind) -> None:
    """Give the shapes another kind, as an edit of the job's own copy. Crowds stay as they are."""
    data = job.data = replace(job.data.snapshot(), forms=job.data.forms.copy())
    data.boxes.own("edges", "kind", "form")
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


def leave_out_unusable(job: ExportJob, source: Source, target: Format[Any]) -> None:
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


def drop_unused_classes(job: ExportJob) -> None:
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


def note_doubts(job: ExportJob, source: Source) -> None:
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


def outlined(data: Dataset, rows: Ints, progress: Progress) -> tuple[Dataset, Ints]:
    """Return a copy in which some rows have outlines, and the rows for which none was found."""
    from boxview.assist import weights
    from boxview.assist.outlining import Outliner, without_outline

    weights.fetch(weights.SAM, progress)
    rows = without_outline(data, rows)
    forms = Outliner().outline_all(data, rows, Kind.POLYGON, progress)
    data = replace(data.snapshot(), forms=data.forms.copy())
    data.boxes.own("edges", "kind", "form")
    for row, form in forms.items():
        data.boxes.edges[row], data.boxes.kind[row] = form.edges, form.kind
        data.boxes.form[row] = data.forms.add(form)
    return data, np.setdiff1d(rows, list(forms))

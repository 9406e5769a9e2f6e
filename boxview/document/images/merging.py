"""Merging another dataset into the open one, pictures included."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
from msgspec import Struct

from boxview.analysis.checks.pixels import Pictures
from boxview.analysis.relatives import first_copies, group_relatives
from boxview.document.conversion import (
    attributes_taken_over,
    in_whole_pixels,
    loses_crowds,
    taken_over,
)
from boxview.document.editor import Editor
from boxview.document.export.contents import upright_job
from boxview.document.images.adding import split_named, training_split
from boxview.formats.export.job import ExportJob, ExportOptions, Loss
from boxview.formats.sources.source import Source
from boxview.model import geometry
from boxview.model.arrays import Bools, Ints
from boxview.model.attributes import Attributes
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.forms import Form
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.names import likeness
from boxview.model.problem import unread_records
from boxview.model.progress import Progress
from boxview.model.shapes import Kind, Size
from boxview.model.skeleton import Skeleton
from boxview.model.splits import split_order, split_role

ClassMap = Mapping[str, str | None]  # our name for each of theirs; None leaves a class out

_SAME_OBJECT_IOU = 0.5


class Merge(Struct):
    """What merging would do. Only the classes are left to choose."""

    job: ExportJob  # their images and boxes that come, in the frame that trainers see
    images: ImageTable  # those that we lack
    owners: Ints  # by position in the job: the id of its image here, or of its copy
    planned_for: int  # how many ids we had
    forms: dict[int, Form]  # by place in the job's rows; poses are still as they have them
    as_label: Callable[[Form], Form]
    attributes: list[Attributes]  # what comes along of each set in their pool

    @property
    def their_classes(self) -> dict[str, int]:
        """The number of boxes that come, by class."""
        classes = self.job.data.classes
        labels = Counter(self.job.data.boxes.label[self.job.rows].tolist())
        counts = dict.fromkeys(classes.names, 0)
        for label, count in labels.items():
            counts[classes[label].name] += count
        return counts

    def proposed(self, ours: ClassTable) -> dict[str, str | None]:
        """Match classes by name, or by number where they have none. The others are new."""
        theirs = self.job.data.classes
        by_likeness = {likeness(name): name for name in reversed(ours.names)}
        by_number = {ours[i].number: ours[i].name for i in ours.order}
        found: dict[str, str | None] = {}
        for entry in map(theirs.__getitem__, theirs.order):
            alike = by_likeness.get(likeness(entry.name)) if entry.named else None
            unnamed = None if entry.named else by_number.get(entry.number)
            same = ours.find(entry.name) is not None
            found[entry.name] = entry.name if same else alike or unnamed or entry.name
        return found

    def mapping(self, ours: ClassTable, given: ClassMap) -> dict[str, str | None]:
        found = self.proposed(ours)
        if unknown := [name for name in given if name not in found]:
            raise BoxviewError(
                f"{self.job.origin.layout.root} has no class {unknown[0]!r}. "
                f"Use one of: {some_of(list(found), 9)}."
            )
        return found | dict(given)

    def outcome(self, ours: Dataset, mapping: ClassMap) -> tuple[Ints, list[Loss]]:
        """Return the places in the job's rows of the boxes to add, and all that is lost."""
        job, losses = self.job, list(self.job.losses)
        theirs = job.data.boxes.label[job.rows]
        names = [mapping.get(entry.name) for entry in job.data.classes.entries]
        wanted = np.array([name is not None for name in names], dtype=bool)[theirs]
        if not wanted.all():
            left = tuple(name for name, target in mapping.items() if target is None)
            losses.append(Loss(int((~wanted).sum()), "boxes of classes", "left out", left[:3]))
        known = np.zeros(len(theirs), dtype=bool)
        for position, image in enumerate(self.owners.tolist()):
            if image < self.planned_for:
                span, rows = job.span(position), ours.boxes.rows_of(image)
                for place in range(span.start, span.stop):
                    alike = [row for row in rows if ours.label_of(row) == names[theirs[place]]]
                    overlaps = geometry.iou(ours.boxes.edges[alike], job.edges[place])
                    known[place] = overlaps.max(initial=0) > _SAME_OBJECT_IOU
        if known.any():
            what = "boxes on objects that are labelled here already"
            losses.append(Loss(int(known.sum()), what, "ours are kept"))
        places = np.flatnonzero(wanted & ~known)
        if count := sum(not whole for _, whole in self._poses(ours, mapping, places).values()):
            action = "our class or files have no place for them"
            losses.append(Loss(count, "poses with more keypoints, or with an outline", action))
        return places, losses

    def _poses(
        self, ours: Dataset, mapping: ClassMap, places: Ints
    ) -> dict[int, tuple[Form, bool]]:
        """Return the poses among some places, each in the order of the class that it joins."""
        job, poses = self.job, {}
        places = places[job.kinds[places] == Kind.POSE]
        skeletons = ours.skeletons_of(ours.boxes.living()) | ours.skeletons if len(places) else {}
        by_name: dict[str | None, Skeleton] = {
            ours.classes[k].name: v for k, v in skeletons.items()
        }
        for place in places.tolist():
            form, label = self.forms[place], int(job.data.boxes.label[job.rows[place]])
            own = job.data.skeleton_of(label, form)
            wanted = by_name.get(mapping[job.data.classes[label].name])
            poses[place] = taken_over(form, _size(job, place), own, wanted, self.as_label)
        return poses

    def summary(self, boxes: int) -> str:
        splits = self.images.splits().items()
        where = ", ".join(f"{name} {count:,}" for name, count in splits if name)
        images = counted(len(self.images), "image") + (f" ({where})" if where else "")
        return f"{images} and {counted(boxes, 'box')}"

    def apply(self, editor: Editor, mapping: ClassMap) -> list[Loss]:
        job, data = self.job, editor.data
        if len(data.images) != self.planned_for:
            raise BoxviewError("Images have been added meanwhile. Merge the dataset again.")
        places, losses = self.outcome(data, mapping)
        rows, theirs = job.rows[places], job.data.boxes
        poses = self._poses(data, mapping, places)
        given = self.forms | {place: form for place, (form, _) in poses.items()}
        used, labels = set(theirs.label[rows].tolist()), {}
        with editor.step("merge a dataset"):
            # A dataset without classes takes the whole list, so that the numbers stay the same.
            every = not data.classes.order
            for label in job.data.classes.order:
                name = mapping[job.data.classes[label].name]
                if name is not None and (every or label in used):
                    labels[label] = editor.class_named(name)
            editor.add_images(self.images)
            if len(rows):
                pool = np.array(list(map(data.attributes.intern, self.attributes)))
                forms = [given.get(p) or Form(job.edges[p]) for p in places.tolist()]
                editor.add(
                    self.owners[job.positions[places]],
                    [form.edges for form in forms],
                    list(map(labels.__getitem__, theirs.label[rows].tolist())),
                    pool[theirs.attributes[rows]],
                    forms if any(form.kind for form in forms) else None,
                )
        return losses


def plan_merge(
    ours: Dataset,
    source: Source,
    other: Source,
    as_label: Callable[[Form], Form],
    progress: Progress,
) -> Merge:
    """Off the thread that edits, pass a snapshot. As label gives what our files hold of a form."""
    theirs = other.dataset
    if (likely := other.reading.likely_notation) is not None:
        raise BoxviewError(
            f"The rows in {other.layout.root} look like {likely}, so wrong boxes would come in. "
            f"Say which notation they are in (--notation {likely})."
        )
    job = upright_job(
        theirs, other, ExportOptions(source.codec.name), theirs.images.order, progress
    )
    if theirs.images.flagged(ImageFlag.NO_PICTURE).all():
        raise BoxviewError(f"{other.layout.root} has no pictures, so there is nothing to merge.")
    _leave_out_unusable(job, source)
    owners, new = _owners(job, ours)
    table = theirs.images.taken(job.images[new])
    table.size[:], table.labelled[:] = job.sizes[new], ~theirs.still_to_label()[job.images[new]]
    table.flags[:] = ImageFlag.NO_LABEL_FILE
    splits = _splits(job, new, table, ours.images, source)
    table.split[:] = list(map(table.split_names.intern, splits))
    if source.reading.whole_pixels:
        job.edges, rounded = in_whole_pixels(job.edges)
        _note(job, rounded, "boxes", "rounded to whole pixels, as ours are")
    forms = _forms(job, as_label)
    attributes, lost = attributes_taken_over(theirs.attributes, source.codec.holds)
    _note(job, lost[theirs.boxes.attributes[job.rows]], "attributes", "our files lack a place")
    _note(job, ~np.isnan(theirs.boxes.score[job.rows]), "scores", "they do not come along")
    return Merge(job, table, owners, len(ours.images), forms, as_label, attributes)


def _leave_out_unusable(job: ExportJob, source: Source) -> None:
    absent = job.data.images.flagged(ImageFlag.NO_PICTURE)[job.images]
    job.leave_out_images(absent, "missing or unreadable images", "as there is nothing to copy")
    if unread := unread_records(job.data.problems):
        job.losses.append(Loss(len(unread), "unreadable rows and files", "they do not come along"))
    if loses_crowds(source):
        job.leave_out(job.having("iscrowd"), "crowd boxes", "as they would pass for one object")


def _owners(job: ExportJob, ours: Dataset) -> tuple[Ints, Bools]:
    """Return each image's id here, and which are new. A copy of a picture is that picture."""
    table = ours.images
    ids = {table.paths[image]: image for image in table.order.tolist()}
    paths = [job.data.images.paths[image] for image in job.images.tolist()]
    # Of their own copies, the one that is not trained on stays.
    copies = first_copies(paths[::-1], list(ids), job.progress)
    usable = [path not in copies or _takes_boxes(table, ids.get(copies[path])) for path in paths]
    if not any(usable):
        raise BoxviewError(
            "The dataset has all of these pictures, under labels that cannot change."
        )
    job.leave_out_images(~np.array(usable), "copies of a picture", "as one is enough")
    paths = [path for path, kept in zip(paths, usable, strict=True) if kept]
    new = np.array([path not in copies for path in paths], dtype=bool)
    job.note_images(~new, "pictures that the dataset has", "not copied; they get any new boxes")
    owners = np.cumsum(new) - 1 + len(table)
    owners[~new] = [ids[copies[path]] for path in paths if path in copies]
    return owners, new


def _takes_boxes(table: ImageTable, image: int | None) -> bool:
    if (
        image is None
        or image in table.locked
        or table.shown_orientation(image) != table.orientation[image]
    ):
        return False
    return sorted(table.size_of(image)) == sorted(table.stored_size[image].tolist())


def _splits(
    job: ExportJob, new: Bools, table: ImageTable, ours: ImageTable, source: Source
) -> list[str]:
    """Return our split for each new image: the one that it had, unless that would be a leak."""
    names = {name: _our_split(name, ours, source) for name in table.splits()}
    splits = list(map(names.__getitem__, table.split_of_each()))
    if len({*splits, *ours.splits()}) < 2 or not splits:
        return splits
    both = ours.copy()
    images = np.concatenate([ours.order, both.append(table)])
    group = group_relatives(both, images, Pictures(both), job.progress)[0].tolist()
    own = map(ours.split_of, ours.order.tolist())
    home = {each: split for each, split in zip(group, own, strict=False) if split}
    theirs = list(zip(group[ours.count :], splits, strict=True))
    for (each, split), _ in Counter(theirs).most_common():
        home.setdefault(each, split)
    moved = np.zeros(len(new), dtype=bool)
    moved[new] = [home[each] != split for each, split in theirs]
    job.note_images(moved, "images with a relative in another split", "they join it, or would leak")
    return [home[each] for each, _ in theirs]


def _our_split(name: str, ours: ImageTable, source: Source) -> str:
    role, known = split_role(name), sorted(filter(None, ours.splits()), key=split_order)
    if not name or name in known:
        return name or training_split(ours)
    try:
        return split_named(ours, source, "train" if role == "trainval" else role or name)
    except BoxviewError:
        return training_split(ours)


def _forms(job: ExportJob, as_label: Callable[[Form], Form]) -> dict[int, Form]:
    kinds = job.data.boxes.kind[job.rows]
    shaped, lost = np.flatnonzero(kinds), np.zeros(len(kinds), dtype=bool)
    forms = dict(zip(shaped.tolist(), job.forms(shaped), strict=True))
    for place in shaped[kinds[shaped] != Kind.POSE].tolist():
        forms[place], _ = taken_over(forms[place], _size(job, place), None, None, as_label)
        lost[place] = forms[place].kind != kinds[place]
    _note(job, lost, "shapes or parts", "our files cannot hold them as they are")
    return forms


def _size(job: ExportJob, place: int) -> Size:
    width, height = job.sizes[job.positions[place]].tolist()
    return width, height


def _note(job: ExportJob, chosen: Bools, what: str, action: str) -> None:
    if chosen.any():
        job.losses.append(Loss(int(chosen.sum()), what, action))

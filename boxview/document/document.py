"""One open dataset."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.document import arguments, stored_options
from boxview.document.arguments import Keypoints
from boxview.document.editor import Change, Editor
from boxview.document.items import Annotation, Image, Images, annotation_at
from boxview.document.review import Review
from boxview.document.storage import Storage
from boxview.files.paths import absolute
from boxview.files.survey import Survey
from boxview.formats.codec import Holds
from boxview.formats.discovery.place import Place
from boxview.formats.export.job import ExportOptions
from boxview.formats.options import Options, path_text
from boxview.formats.registry import FORMATS
from boxview.formats.sources.source import Source
from boxview.model.arrays import Ints
from boxview.model.attributes import FLAGS, Attributes
from boxview.model.box import Box
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.forms import Form
from boxview.model.images import ImageFlag
from boxview.model.problem import Problem
from boxview.model.progress import Progress
from boxview.model.shapes import Kind, Shape

AnyPath = str | os.PathLike[str]

_INTERNAL = {
    "as_label",
    "holds",
    "data",
    "editor",
    "refusal",
    "request",
    "review",
    "seen_empty",
    "set_attributes",
    "source",
    "start_image",
    "storage",
}


class Request(Struct, frozen=True):
    """How a Document was asked for; enough to open it again."""

    path: str
    options: Options  # the caller's, over those remembered from the Import panel


class Document:
    """A dataset with its edits and their history. Get one from open_dataset.

    Members that dir() does not list are internal, and may change between releases.
    """

    def __init__(
        self, source: Source, request: Request, archive: str | None, load: Callable[[str], Document]
    ) -> None:
        self.data = source.dataset.snapshot()
        self.editor = Editor(self.data, source.codec.holds.ignored_class)
        self.storage = Storage(source, self.editor, archive)
        self.request = request
        self.start_image: int | None = None  # set when the path named one image or label file
        self.editor.subscribe(self._keep_names_in_step)
        self.editor.subscribe(self._follow_new_files)
        self._load = load  # opens another dataset
        self._review: Review | None = None
        self._review_lock = threading.Lock()
        self.data.images.read_marks = lambda: self.review.refresh()

    @property
    def review(self) -> Review:
        """Any thread may be the first to ask."""
        with self._review_lock:
            if self._review is None:
                self._review = Review(self.source.layout.root, self.data.images)
            return self._review

    @property
    def source(self) -> Source:
        return self.storage.source

    @property
    def holds(self) -> Holds:
        return self.source.codec.holds

    @property
    def format(self) -> str | None:
        """Such as "yolo", "voc" or "coco"; None for bare images before their first save."""
        return self.source.layout.format

    @property
    def classes(self) -> list[str]:
        return self.data.classes.names

    @property
    def images(self) -> Sequence[Image]:
        return Images(self.data)

    @property
    def problems(self) -> list[Problem]:
        """What reading found."""
        return list(self.data.problems)

    @property
    def notices(self) -> list[str]:
        """Guesses and fallbacks that reading made, which are worth a look."""
        reason = self.storage.read_only
        read_only = [] if reason is None else [f"{reason} Edits can be exported, but not saved."]
        return [*self.source.layout.notices, *read_only]

    @property
    def modified(self) -> bool:
        """Whether there are unsaved edits."""
        return self.storage.change_count > 0

    def add(
        self,
        image: Image,
        box: Box | Shape,
        label: str,
        *,
        attributes: Mapping[str, Any] | None = None,
        keypoints: Keypoints | None = None,
    ) -> Annotation:
        """Add a box or another shape to an image. An unknown label becomes a new class."""
        owner = arguments.image_id(self.data, image)
        form = arguments.form_with(Form(np.zeros(4)), box, keypoints)
        self._require_savable(form, converting=False)
        with self.editor.step("add 1 box"):
            forms = [form] if form.kind else None
            rows = self.editor.add(owner, form.edges, self.editor.class_named(label), forms=forms)
            if attributes:
                self.editor.set_attributes(
                    rows, arguments.plain_attributes(attributes, self.source)
                )
        return annotation_at(self.data, int(rows[0]))

    def update(
        self,
        annotation: Annotation,
        *,
        box: Box | None = None,
        label: str | None = None,
        attributes: Mapping[str, Any] | None = None,
        shape: Box | Shape | None = None,
        keypoints: Keypoints | None = None,
    ) -> Annotation:
        """Change what is given, as one undo step, and return the annotation as it is now.

        Attributes that are not named stay; a value of None removes one.
        """
        row = arguments.row_of(self.data, annotation)
        with self.editor.step("change 1 box"):
            if shape is not None or keypoints is not None:
                form = arguments.form_with(self.data.forms_of([row])[0], shape, keypoints)
                self._require_savable(form, converting=True)
                self.editor.reshape([row], [form])
            if box is not None:
                self.editor.move(row, arguments.edges_of(box))
            if label is not None and label != self.data.label_of(row):
                self.editor.relabel(row, self.editor.class_named(label))
            if attributes:
                self.set_attributes(
                    np.array([row]), arguments.plain_attributes(attributes, self.source)
                )
        return annotation_at(self.data, row)

    def refusal(self, form: Form, *, converting: bool = False) -> str | None:
        """Say why a form could not be saved; None if it can.

        While converting, a kind may differ from the rest, which are to follow before the save.
        """
        if self.format is None:
            return None
        if why := self.source.codec.refusal(form):
            return f"{why} Export the dataset to a format that can."
        return None if converting else self.source.misfit(form, self.data)

    def as_label(self, form: Form) -> Form:
        """Return as much of a foreign shape and its keypoints as the dataset's files can hold."""
        shape, points = form.shape, form.keypoints
        if shape is not None and self.refusal(Form(form.edges, shape)):
            # Only a mask would need the image's size.
            others = [shape.converted(kind, (1, 1)) for kind in (Kind.POLYGON, Kind.ORIENTED)]
            shape = next(
                (each for each in others if not self.refusal(Form(form.edges, each))), None
            )
        if points is not None and self.refusal(Form(form.edges, shape, points)):
            points = None
        if points is not None and (points[:, 2] % 1).any():  # a model's confidences
            seen = points[:, 2:] >= 0.5
            points = np.column_stack([points[:, :2], np.full(len(points), 2)]) * seen
        return Form(form.edges, shape, points, form.keypoint_names if points is not None else ())

    def set_attributes(self, rows: Ints, values: Attributes) -> None:
        """Like the editor's, but clearing a flag that a record never had leaves it as it was."""
        data, saved = self.data, self.storage.saved.boxes.state(rows)
        pool, before = data.attributes, data.boxes.attributes[rows]
        with self.editor.step(f"change {', '.join(values)} of {counted(len(rows), 'box')}"):
            self.editor.set_attributes(rows, values)
            for name in (name for name in FLAGS if values.get(name) is False):
                written = np.array([name in pool[index] for index in range(len(pool))])
                ours = pool.having(name)[before] & ~(saved.alive & written[saved.attributes])
                self.editor.set_attributes(rows[ours], {name: None})

    def remove(self, annotation: Annotation) -> None:
        self.editor.remove(arguments.row_of(self.data, annotation))

    def rename_class(self, old: str, new: str) -> None:
        """Rename a class, or merge it into the class that already has the new name."""
        classes = self.data.classes
        named = [index for index in classes.order if classes[index].name == old]
        if not named:
            raise BoxviewError(
                f"There is no class {old!r}. Use one of: {some_of(self.classes, 9)}."
            )
        with self.editor.step(f"rename “{old}” to “{new}”"):
            for class_id in named:
                self.editor.rename_class(class_id, new)

    def add_images(
        self, paths: AnyPath | Iterable[AnyPath], split: str | None = None
    ) -> list[Image]:
        """Add pictures, or folders of them, and return the new images. A save copies them in.

        Without a split they are for training, if the dataset has splits. Pictures that it has
        already, or that cannot be read, are skipped and named in notices.
        """
        from boxview.document.images import adding

        several = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
        table, given = self.data.images, [absolute(path_text(path, "picture")) for path in several]
        name = adding.training_split(table)
        name = name if split is None else adding.split_named(table, self.source, split)
        additions = adding.plan_additions(table, given, self.request.options, Progress())
        added = adding.add(self.editor, additions, name)
        self.source.layout.notices += additions.notes
        return [Image(self.data, image) for image in added.tolist()]

    def remove_images(self, images: Image | Iterable[Image]) -> None:
        """Take images out. A save moves their files into .boxview/removed/."""
        self.editor.remove_images(arguments.image_ids(self.data, images))

    def set_split(self, images: Image | Iterable[Image], split: str) -> None:
        """Move images to a split, which may be a new one."""
        from boxview.document.images.adding import split_named

        self.editor.set_split(
            arguments.image_ids(self.data, images),
            split_named(self.data.images, self.source, split),
        )

    def resplit(self, shares: Mapping[str, float], seed: int = 0) -> list[str]:
        """Reach the shares by moving as few images as that takes. Return what fell short.

        Related images stay together, and every split gets every class. A test split that is not
        named keeps its images.
        """
        from boxview.document.images.resplitting import plan_resplit

        plan = plan_resplit(
            self.data, self.source, *arguments.shares_and_seed(shares, seed), Progress()
        )
        plan.apply(self.editor)
        return plan.notes

    def merge(self, path: AnyPath, classes: Mapping[str, str | None] | None = None) -> list[str]:
        """Add another dataset's images and labels. Return what could not come along.

        Classes gives our name for some of theirs, or None to leave one out. The others are matched
        by name, or are added.
        """
        from boxview.document.images.merging import plan_merge

        if not isinstance(classes, Mapping | None):
            raise BoxviewError('Give classes as a dict, such as {"auto": "car"}.')
        other = self._load(path_text(path, "dataset")).source
        plan = plan_merge(self.data, self.source, other, self.as_label, Progress())
        losses = plan.apply(self.editor, plan.mapping(self.data.classes, classes or {}))
        return list(map(str, losses))

    def mark(
        self,
        images: Image | Iterable[Image],
        reviewed: bool | None = None,
        flagged: bool | None = None,
        note: str | None = None,
        background: bool | None = None,
    ) -> None:
        """Set what is given. The review's marks are stored at once, in the dataset's folder.

        Background is an edit: the images show no objects, and lose any boxes. An image without
        boxes becomes background by being reviewed, too.
        """
        ids = arguments.image_ids(self.data, images)
        if not isinstance(note, str | None):
            raise BoxviewError(f'{note!r} cannot be a note. Give text, or "" for none.')
        if background is not None:
            self.editor.set_background(ids, bool(background))
        given = {"reviewed": reviewed, "flagged": flagged}
        marks: dict[str, Any] = {k: bool(value) for k, value in given.items() if value is not None}
        self.review.mark(ids, **marks, **({} if note is None else {"note": note}))
        if reviewed and background is None:
            self.editor.set_background(self.seen_empty(ids))

    def seen_empty(self, images: Ints) -> Ints:
        """Return those of some reviewed images that are thereby known to be background."""
        table = self.data.images
        empty = self.data.still_to_label() & ~table.flagged(ImageFlag.NO_PICTURE)
        empty[list(table.locked)] = False
        images = images[empty[images]]
        return images[:0] if len(images) and self.storage.read_only else images

    def undo(self) -> bool:
        """Take back the last edit, saved or not. Return False if there is none."""
        return self.editor.undo() is not None

    def redo(self) -> bool:
        return self.editor.redo() is not None

    def save(self, *, format: str | None = None) -> list[Path]:
        """Write the edits into the dataset's own files, all or none, and return those files.

        Only a folder of bare images needs a format.
        """
        if format is not None:
            self.storage.choose_format(format)
        report = self.storage.save()
        self.source.layout.notices += [n for n in report.notes if n not in self.notices]
        self.editor.announce("save")
        return [Path(file) for file in report.files]

    def export(
        self,
        dest: AnyPath,
        format: str,
        media: str = "copy",
        *,
        layout: str | None = None,
        splits: Sequence[str] | None = None,
        resplit: Mapping[str, float] | None = None,
        seed: int = 0,
        notation: str | None = None,
        class_names: bool = False,
        polygons: bool = False,
        oriented: bool = False,
        keypoints: bool = False,
        outline: bool = False,
        used_classes: bool = False,
        force: bool = False,
    ) -> list[str]:
        """Write a fresh dataset, unsaved edits included. Return what it could not carry."""
        from boxview.document.export.plan import plan_export

        try:
            splits = [splits] if isinstance(splits, str) else splits
            chosen = None if splits is None else tuple(map(str, splits))
        except TypeError:
            raise BoxviewError('Give splits as ["train"].') from None
        shares, seed = arguments.shares_and_seed({} if resplit is None else resplit, seed)
        options = ExportOptions(
            format,
            media,
            layout,
            chosen,
            None if resplit is None else shares,
            seed,
            notation,
            class_names,
            polygons,
            oriented,
            keypoints,
            force,
            used_classes,
            outline,
        )
        folder = path_text(dest, "destination")
        plan = plan_export(self.data, self.storage, self.request.path, options)
        destination = plan.destination(folder)
        destination.require(force=force)
        plan.write(destination)
        return list(map(str, plan.losses))

    def _keep_names_in_step(self, change: Change) -> None:
        """Names given as a list would, on opening again, hide a saved renaming or reordering."""
        options = self.request.options
        if change.cause == "save" and isinstance(options.names, tuple):
            names = tuple(self.storage.saved.classes.names_by_number())
            if names != options.names:
                self.request = replace(self.request, options=replace(options, names=names))
                stored_options.update_names(self.request.path, self.source.layout, names)

    def _follow_new_files(self, change: Change) -> None:
        """Once a label file is split into several, only their folder opens them all again."""
        layout, path, options = self.source.layout, self.request.path, self.request.options
        if change.cause != "save" or not layout.format or len(layout.label_places) < 2:
            return
        if os.path.isdir(first := layout.label_places[0]) or first not in (path, options.labels):
            return
        if os.path.exists(first):  # the folder may favour other labels, as boxes over keypoints
            place = Place(layout.top, replace(options, labels=None), Survey(Progress()))
            try:
                found = FORMATS[layout.format].find(place)
            except BoxviewError:
                return
            if not any(first in each.label_places for each in found):
                return
        labels = options.labels and layout.top
        options = replace(options, format=layout.format, labels=labels)
        self.request = Request(layout.top if path == first else path, options)

    def _require_savable(self, form: Form, *, converting: bool) -> None:
        if why := self.refusal(form, converting=converting):
            raise BoxviewError(why)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in _INTERNAL]

    def __repr__(self) -> str:
        boxes = np.count_nonzero(self.data.boxes.alive)
        return f"<Document {self.request.path!r}: {len(self.images):,} images, {boxes:,} boxes>"

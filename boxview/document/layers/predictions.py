"""Predictions beside a Document, kept in step with its edits."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.analysis.curves import Curve, confusion, curves
from boxview.analysis.matching import Matching
from boxview.analysis.metrics import USUAL_IOU, Scores, Scoring, score
from boxview.assist.names import is_model
from boxview.document.document import Document
from boxview.document.editor import Change
from boxview.document.layers.classes import Target, with_classes
from boxview.document.layers.layer import Layer, model_layer, model_run, read_layer
from boxview.document.layers.options import PredictionOptions
from boxview.formats.predictions.listing import devkit_notation
from boxview.formats.sources.source import Source
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints, unique
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import counted, some_of
from boxview.model.progress import Progress
from boxview.model.shapes import Kind

_PREVIEW_SECONDS = 3
_COMPARED = {
    "oriented": {Kind.ORIENTED},
    "mask": {Kind.POLYGON, Kind.MASK},
    "keypoints": {Kind.POSE},
}


def load_predictions(
    document: Document,
    path: str,
    options: PredictionOptions | None = None,
    progress: Progress | None = None,
) -> Predictions:
    layer = read_layer(document, path, options or PredictionOptions(), progress or Progress())
    return Predictions(document, layer)


def preview_predictions(
    document: Document, path: str, options: PredictionOptions, progress: Progress
) -> Predictions:
    """Like load_predictions, but a model gets only a moment, for the first images."""
    if not is_model(path):
        return load_predictions(document, path, options, progress)
    run = model_run(document, path, options)
    run.predict(run.wanted.tolist(), progress, _PREVIEW_SECONDS)
    return Predictions(document, model_layer(document, run.listing(), options))


class Evaluation(Struct, frozen=True):
    """Everything that the Evaluation view shows."""

    classes: ClassTable
    images: int
    scores: Scores
    whole: Curve
    each: dict[int, Curve]
    threshold: float
    cells: dict[tuple[int, int], int]  # counts by labelled and predicted class


class Predictions:
    """data is a Dataset of the predictions, on the Document's images.

    Its classes are the Document's under the same ids, followed by those that only the model has.
    """

    def __init__(self, document: Document, layer: Layer) -> None:
        self.document, self.layer = document, layer
        self.threshold = 0.0  # predictions below it count as absent, except in AP
        self.iou = USUAL_IOU
        self._covered = layer.covered  # of the images that there were then
        self.data = replace(layer.data, boxes=copy.copy(layer.data.boxes))
        self.class_ids: Ints = np.empty(0, dtype=np.int32)  # by class of the file; -1 if left out
        self._targets = list(layer.classes.targets)
        self._merged: dict[int, int] = {}  # what became of a class
        self._matching: Matching | None = None
        self._bind_classes()
        self._bind_images()

    @property
    def boxes(self) -> BoxTable:
        return self.data.boxes

    @property
    def name(self) -> str:
        return os.path.basename(self.layer.path)

    @property
    def matching(self) -> Matching:
        if self._matching is None or self._matching.iou != self.iou:
            self._matching = Matching(self.document.data, self.data, self.judged, self.iou)
        return self._matching

    def shown(self, rows: Ints | slice = slice(None)) -> Bools:
        """Tell which predictions reach the threshold."""
        return self.boxes.alive[rows] & (self.boxes.score[rows] >= self.threshold)

    def only(self, kept: Bools) -> BoxTable:
        """Return the same rows, of which only some live."""
        boxes = copy.copy(self.boxes)
        boxes.alive = boxes.alive & kept
        return boxes

    def mapping_text(self) -> str:
        """Return words such as "1 → car, 2 → bus and 3 more"."""
        pairs = zip(self.layer.classes.keys, self.class_ids.tolist(), strict=True)
        classes = self.data.classes
        return some_of([f"{key} → {classes[i].name}" for key, i in pairs if i >= 0], 5)

    def is_new(self, class_id: int) -> bool:
        """Tell whether only the model has a class."""
        return class_id >= len(self.document.data.classes.entries)

    def notes(self) -> list[str]:
        """Return what the user should know about how the file was understood."""
        notes = list(self.layer.notes)
        counts, classes = self.data.boxes_per_class(), self.data.classes
        new = [index for index in classes.order if self.is_new(index) and counts[index]]
        if new and self.document.data.classes.order:
            notes.append(
                f"The dataset has no class {some_of([classes[i].name for i in new], 6)} "
                f"({counted(int(counts[new].sum()), 'prediction')})."
            )
        images, covered = self.data.images, self.layer.covered
        if len(splits := unique(images.split[covered])) < len(images.splits()):
            names = ", ".join(images.split_names[split] or "no split" for split in splits)
            notes.append(f"Only the images of {names} have predictions and count.")
        if not self.layer.scored:
            notes.append("There are no scores, so every box counts as equally sure.")
        return notes

    def iou_types(self) -> list[str]:
        """Return what labels and predictions both have, first what suits them best."""
        sides = self.document.data.boxes, self.boxes
        labelled, predicted = (set(unique(each.kind[each.alive]).tolist()) for each in sides)
        shared = [
            name for name, kinds in _COMPARED.items() if kinds & labelled and kinds & predicted
        ]
        return [*shared, "box"] if predicted == {Kind.ORIENTED} else ["box", *shared]

    def scoring(
        self, data: Dataset, images: Bools | None = None, *, areas: bool, iou_type: str = "box"
    ) -> Scoring:
        """Return what to score. Off the thread that edits, pass a snapshot as data."""
        source, covered = self.document.source, self.layer.covered
        chosen = covered if images is None else covered & images
        # COCO's evaluation takes equal scores in the order of their sorted image ids.
        listed = [pair for ids in source.file_ids() for pair in ids.images.items()]
        listed.sort(key=lambda pair: (isinstance(pair[0], str), pair[0]))
        order = np.arange(len(data.images)) + len(listed)
        order[[image for _, image in listed]] = np.arange(len(listed))
        offset = devkit_notation(source).offset
        shapes = None if iou_type == "box" else self.data
        areas = areas and (shapes is None or source.stated_areas() is not None)
        stated, last_pixel = _areas(source, data) if areas else None, 1 + offset[2] - offset[0]
        return Scoring(
            data, self.boxes, chosen, order, stated, last_pixel, iou_type, shapes, self.layer.boxed
        )

    def evaluator(
        self, images: Bools | None, metric: str, known: Scores | None = None, iou_type: str = "box"
    ) -> Callable[[Progress], Evaluation]:
        """Return the work for another thread. Pass the scores if only the threshold has changed."""
        data, predicted = self.document.data.snapshot(), self.data
        chosen = self.judged if images is None else self.judged & images
        threshold, iou = self.threshold, self.iou

        def work(progress: Progress) -> Evaluation:
            scores, averaged = known, metric == "coco"
            if scores is None:
                scoring = self.scoring(data, chosen, areas=averaged, iou_type=iou_type)
                scores = score(
                    scoring, metric, None if averaged else iou, progress
                ).uncapped_first()
            matching = Matching(data, predicted, chosen, iou)
            cells = confusion(matching, chosen, threshold).counts()
            whole, each = curves(matching, chosen)
            return Evaluation(
                predicted.classes, int(chosen.sum()), scores, whole, each, threshold, cells
            )

        return work

    def follow(self, change: Change) -> Bools:
        """Take in an edit of the labels, and return the images whose verdicts may differ."""
        images = np.zeros(len(self.data.images), dtype=bool)
        images[change.images] = True
        if change.classes:
            self._note_merges(change)
            before, own = self.boxes, len(self._classes.entries)
            self._bind_classes()
            # A class that only the model has matches no label, whatever its id.
            old = np.where(before.label < own, before.label, -1)
            new = np.where(self.boxes.label < len(self._classes.entries), self.boxes.label, -1)
            images[before.image[old != new]] = True
        if len(change.image_rows):
            judged = np.pad(self.judged, (0, len(images) - len(self.judged)))
            self._bind_images()
            images |= judged != self.judged
        if self._matching is not None:
            self._matching.seen, self._matching.judged = self.data, self.judged
            self._matching.update(images)
        return images

    def _note_merges(self, change: Change) -> None:
        labels, before = self.document.data, self._classes
        gone = [i for i in before.order if i not in labels.classes.order]
        heirs = unique(labels.boxes.label[change.rows[labels.boxes.alive[change.rows]]])
        for class_id in gone:
            self._merged.pop(class_id, None)
            if len(gone) == len(heirs) == 1 and change.cause != "undo":
                self._merged[class_id] = int(heirs[0])

    def _bind_classes(self) -> None:
        own = self._classes = self.document.data.classes
        targets = [self._target(index) for index in range(len(self._targets))]
        new = [target for target in targets if isinstance(target, ClassEntry)]
        # A dataset without classes takes the model's, with their numbers, used or not.
        taken = {entry.number for entry in new}
        names = () if own.order else self.layer.classes.names
        new += [
            ClassEntry(name, number) for number, name in enumerate(names) if number not in taken
        ]
        classes, ids = with_classes(own, new), []
        for index, target in enumerate(targets):
            if isinstance(target, ClassEntry):
                target = classes.find(target.name)
                if target is not None and target < len(own.entries):
                    self._targets[index] = target  # from now on it follows renaming
            ids.append(-1 if target is None else target)
        boxes = self.boxes
        if not np.array_equal(ids, self.class_ids):
            # A new table, since another thread may be scoring the old one.
            self.class_ids, boxes = np.array(ids, dtype=np.int32), copy.copy(boxes)
            label = self.class_ids[self.layer.data.boxes.label]
            boxes.label, boxes.alive = label.clip(0), self._counted()
        self.data = replace(self.data, boxes=boxes, classes=classes)

    def _bind_images(self) -> None:
        """An absent image has no predictions, and the model has not seen an added one."""
        table, read = self.data.images, self.document.source.dataset
        covered = np.pad(self._covered, (0, len(table) - len(self._covered))) & table.alive
        # Where a whole split has no labels, nothing can be called false.
        labelled = unique(read.boxes.image)
        self.judged: Bools = covered & np.isin(
            table.split, table.split[labelled[table.alive[labelled]]]
        )
        self.layer, boxes = replace(self.layer, covered=covered), copy.copy(self.boxes)
        boxes.alive = self._counted()
        self.data = replace(self.data, boxes=boxes)

    def _counted(self) -> Bools:
        """Tell which predictions have both a class and an image."""
        read = self.layer.data.boxes
        result: Bools = (self.class_ids[read.label] >= 0) & self.data.images.alive[read.image]
        return result

    def _target(self, index: int) -> Target:
        """Return a class's target as the dataset's classes are now."""
        target, entries = self._targets[index], self.document.data.classes.entries
        first = self.layer.classes.targets[index]
        if not isinstance(target, int):
            return target
        if target >= len(entries):  # adding the class was undone, which frees its id
            self._targets[index] = first if isinstance(first, ClassEntry) else None
            return self._targets[index]
        for _ in entries:
            if entries[target].alive or target not in self._merged:
                break
            target = self._merged[target]
        return target if entries[target].alive else replace(entries[target], alive=True)


def _areas(source: Source, data: Dataset) -> Floats:
    """Return each row's area for COCO's size ranges: the file's own, which is often a mask's."""
    areas, read = geometry.areas(data.boxes.edges).round(9), source.dataset.boxes
    if (stated := source.stated_areas()) is not None:
        # As on saving, an area that described the box follows it.
        moved = (read.edges != data.boxes.edges[: len(read)]).any(axis=1)
        follows = moved & np.isclose(stated, geometry.areas(read.edges), rtol=0.01)
        areas[: len(read)] = np.where(follows | np.isnan(stated), areas[: len(read)], stated)
    return areas

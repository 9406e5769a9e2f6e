"""The panel that brings labels into the open dataset, or merges another into it."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QPoint, Signal

from boxview.document.document import Document
from boxview.document.images.merging import ClassMap, Merge, plan_merge
from boxview.document.layers.bring_in import Incoming, plan_incoming
from boxview.document.loading import load
from boxview.document.trial import Trial, telling_images
from boxview.formats.options import Options
from boxview.model.dataset import Dataset
from boxview.model.errors import counted
from boxview.model.progress import Progress
from boxview.ui.features.importing.panels import Finding, ImportPanel
from boxview.ui.features.importing.preview import (
    Outline,
    Sample,
    outlines_of,
)
from boxview.ui.shell.controls import (
    combo,
)
from boxview.ui.shell.state import State
from boxview.ui.shell.text import capitalised, options_named, shortened
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.choosing import ClassPicker
from boxview.ui.widgets.forms import FILE, FOLDER, PathField
from boxview.ui.widgets.rows import Row, RowList

_MATCHING = (
    "Images are matched by name, and classes by name or else by number. "
    "Boxes that are here already are dotted in the preview."
)
_MERGING = "A save copies their pictures. Splits are kept, and no picture ends up in two."
_WAYS = (
    ("add", "Add them to the boxes that are here"),
    ("replace", "Replace the boxes of the images they label"),
    ("merge", "Merge the dataset, with its pictures"),
)
_MOST_SHOWN = 7


class BringInPanel(ImportPanel):
    def __init__(
        self,
        window: MainWindow,
        document: Document,
        bring: Callable[[Incoming, bool], object],
        merge: Callable[[Merge, ClassMap], object],
        way: str,
    ) -> None:
        """Bring gets the plan, and whether to replace."""
        super().__init__(window, window.tasks, "Bring in", "Bring in", "Make it one undo step")
        self._document, self._bring, self._merge = document, bring, merge
        # The last plan to merge, since choosing classes need not read the pictures again.
        self._planned: dict[tuple[str, Options], tuple[Document, Merge]] = {}
        self.classes = ClassMapTable(window.state)
        self.classes.hide()
        self.classes.changed.connect(self.outdate)
        self.right.insertWidget(2, self.classes)
        tip = "The file or folder of the labels to bring in, in any format"
        self._source = PathField("From", tip, (FOLDER, FILE), self._near)
        self._source.line.setPlaceholderText("A dataset, or a file or folder of labels")
        self._way = combo("Way", "Add boxes to the images here, replace theirs, or merge", _WAYS)
        self._way.setCurrentIndex(self._way.findData(way))
        self.header.addWidget(self._source, 1)
        self.header.addWidget(self._way)
        self._way.setMinimumWidth(330)
        # Images are matched by name, and the field above names the labels.
        self.form.leave_out("images", "exif")
        self.setTabOrder(self._source, self._way)
        self._source.line.textChanged.connect(self.start_over)
        self._way.currentIndexChanged.connect(self.outdate)
        self._source.setFocus()
        self.outdate()

    def source_path(self) -> str:
        text = os.path.expanduser(self._source.line.text().strip())
        return text and os.path.normpath(os.path.join(self._near(), text))

    def start_over(self) -> None:
        self.classes.chosen = {}
        self.classes.hide()
        super().start_over()

    def _show(self, found: tuple[Finding, list[Sample]]) -> None:
        super()._show(found)
        classes = found[0].classes
        self.classes.show_mapping(*(classes or ({}, {})))
        self.classes.setVisible(classes is not None and any(classes[0].values()))
        self.class_names.setVisible(classes is None)

    def _merger(self, path: str, options: Options) -> Callable[[Progress], Finding]:
        document, merge, planned = self._document, self._merge, self._planned
        chosen, ours = dict(self.classes.chosen), document.data.snapshot()

        def examine(progress: Progress) -> Finding:
            if (path, options) not in planned:
                other = load(path, options, progress, remembered=False)
                plan = plan_merge(ours, document.source, other.source, document.as_label, progress)
                planned.clear()
                planned[path, options] = other, plan
            other, plan = planned[path, options]
            mapping, data = plan.proposed(ours.classes) | chosen, other.data
            places, losses = plan.outcome(ours, mapping)
            return Finding(
                Trial(other, False),
                f"{plan.summary(len(places))} to add",
                [
                    *other.source.layout.notices,
                    *(f"{capitalised(str(loss))}." for loss in losses),
                ],
                [_MERGING, *other.source.reading.reasons],
                data,
                telling_images(data, data.boxes_per_image()),
                lambda image: outlines_of(data, data.boxes.rows_of(image).tolist()),
                partial(merge, plan, mapping) if len(places) or len(plan.images) else None,
                (plan.their_classes, mapping),
            )

        return examine

    def _near(self) -> str:
        return os.path.dirname(self._document.storage.archive or self._document.source.layout.root)

    def examiner(self, path: str, options: Options) -> Callable[[Progress], Finding]:
        if self._way.currentData() == "merge":
            return self._merger(path, options)
        document, bring, replace = self._document, self._bring, self._way.currentData() == "replace"
        chosen = dict(self.classes.chosen)

        def examine(progress: Progress) -> Finding:
            other = load(path, options, progress, remembered=False)
            incoming, data = plan_incoming(document, other, chosen), document.data
            added, removed = len(incoming.fresh), len(incoming.replaced) * replace
            images = counted(len(incoming.matched_images), "image")
            summary = f"{counted(added, 'box')} to add"
            summary += f", {removed:,} to remove" * replace + f" in {images}"
            if same := len(incoming.data.boxes.living()) - added:
                summary += f"; {same:,} already here"
            trial = Trial(other, False)
            notices = [n for n in other.source.layout.notices if not _is_about_pictures(n)]
            warnings = [*notices, *trial.unreadable, *incoming.notes]
            doubtful = other.source.reading.likely_notation is not None
            shown = incoming.data.boxes.image[incoming.fresh if added else ...]
            return Finding(
                trial,
                "Choose the notation of the rows first" if doubtful else summary,
                warnings,
                [_MATCHING, *other.source.reading.reasons],
                data,
                telling_images(data, np.bincount(shown, minlength=len(data.images))),
                partial(_outcome, data, incoming, replace),
                partial(bring, incoming, replace) if (added or removed) and not doubtful else None,
                (incoming.their_classes, incoming.mapping),
            )

        return examine


def _is_about_pictures(notice: str) -> bool:
    """The other labels need none of their own."""
    return bool({"images", "exif"} & options_named(notice).keys())


def _outcome(data: Dataset, incoming: Incoming, replace: bool, image: int) -> list[Outline]:
    """Return an image's boxes as they would be; those that were there already are faint."""
    kept = data.boxes.rows_of(image)
    kept = np.setdiff1d(kept, incoming.replaced) if replace else kept
    added = np.intersect1d(incoming.data.boxes.rows_of(image), incoming.fresh).tolist()
    return [*outlines_of(data, kept.tolist(), faint=True), *outlines_of(incoming.data, added)]


class ClassMapTable(RowList):
    """Says what becomes of each of their classes."""

    changed = Signal()

    def __init__(self, state: State) -> None:
        super().__init__("Their classes", self._row, look="framed")
        self.chosen: dict[str, str | None] = {}  # by the user; None leaves a class out
        self._state = state
        self._classes: list[tuple[str, int, str | None]] = []  # their name and boxes, and ours
        self.opened.connect(self._pick)
        self.linked.connect(self._follow_link)

    def show_mapping(self, counts: dict[str, int], mapping: dict[str, str | None]) -> None:
        self._classes = [(name, count, mapping[name]) for name, count in counts.items() if count]
        self.show_rows(len(self._classes))
        self.fit_rows(min(len(self._classes), _MOST_SHOWN))

    def _row(self, index: int) -> Row:
        theirs, count, ours = self._classes[index]
        name, links = shortened(theirs, 30), ("Change…", "Leave out")
        if ours is None:
            return Row(name, "left out", f"{count:,}", links=links[:1], dim=True)
        new = "new class" if self._state.data.classes.find(ours) is None else ""
        return Row(f"{name} → {shortened(ours, 30)}", new, f"{count:,}", links=links)

    def _follow_link(self, index: int, link: int) -> None:
        if link:
            self._choose(self._classes[index][0], None)
        else:
            self._pick(index)

    def _pick(self, index: int) -> None:
        below = self.viewport().mapToGlobal(QPoint(20, self.rowViewportPosition(index) + 24))
        ClassPicker(self, self._state, below, partial(self._choose, self._classes[index][0]))

    def _choose(self, theirs: str, ours: int | str | None) -> None:
        self.chosen[theirs] = self._state.data.classes[ours].name if isinstance(ours, int) else ours
        self.changed.emit()

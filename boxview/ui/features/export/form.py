"""The choices of an export."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from boxview.analysis.splitting import parse_shares
from boxview.formats.export.job import SHAPE_OPTIONS, ExportOptions
from boxview.formats.registry import EXPORTED
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError
from boxview.model.splits import split_role
from boxview.ui.shell.controls import (
    column,
    combo,
    described,
    fill_combo,
    holding,
    scrolling,
    select_key,
)
from boxview.ui.shell.settings import LastExport
from boxview.ui.widgets.forms import NOTATION_CHOICES, check_box, form_layout, seed_field

_MEDIA = (("copy", "Copy them"), ("link", "Link to the originals"), ("none", "Leave them out"))
_SHAPES = {"polygons": "Polygons", "oriented": "Oriented boxes"}
_SPLITS_WITHOUT_SCROLLING = 4


class ExportForm(QWidget):
    changed = Signal()

    def __init__(
        self,
        data: Dataset,
        filtered: bool,
        drops_boxes: bool,
        last: LastExport | None,
        own_format: str | None,
    ) -> None:
        """Drops_boxes: the filter keeps some image without all of its boxes."""
        super().__init__()
        self._own_format = own_format
        formats = [(name, each.title) for name, each in EXPORTED.items()]
        notations = NOTATION_CHOICES | {"yolo": f"{NOTATION_CHOICES['yolo']}, as trainers read it"}
        self.format = combo("Format", "The format to write", formats)
        self.folders = combo("Layout", "How the folders are arranged")
        self.notation = combo("Notation", "How a row writes a box", notations.items())
        self.class_names = check_box(
            "Class names, not numbers", "Start each row with the class's name"
        )
        self.shapes = combo("Shapes", "The kind of shape to write")
        self.media = combo("Image files", "What to do with the image files", _MEDIA)
        self.only_matching = check_box("Only what the filter matches", "Leave the rest out")
        self.only_matching.setChecked(filtered and not drops_boxes)
        images, waiting = data.images, data.still_to_label() & data.images.alive
        # A split with no labels at all goes whole in any case.
        count = int((waiting & np.isin(images.split, images.split[images.alive & ~waiting])).sum())
        tip = "Trainers would learn them as showing no objects"
        self.unlabelled = check_box(f"Images still to label ({count:,})", tip, "Still to label")
        self.used_classes = check_box("Only classes with boxes", "Drop the others, and renumber")
        self.splits = {
            name: check_box(f"{name or 'no split'} ({size:,})", "Export this split")
            for name, size in images.splits().items()
        }
        roles = {split_role(name) for name in self.splits}
        ways = [("keep", "Keep as they are"), ("new", "Make new ones")]
        if "test" in roles and len(roles) > 1:
            ways.append(("but-test", "Make new ones, but keep test"))
        self.resplit = combo("Splits", "Keep the splits, or deal the images out anew", ways)
        if "val" not in roles or len(roles) == 1:
            self.resplit.setCurrentIndex(len(ways) - 1)
        self.shares = described(QLineEdit("train=0.8, val=0.2"), "Shares", "Each new split's share")
        self.seed = seed_field("The same seed gives the same splits")

        split_list = _check_list(self.splits.values())
        rows = (
            ("Format", self.format),
            ("Layout", self.folders),
            ("Notation", self.notation),
            ("", self.class_names),
            ("Shapes", self.shapes),
            ("Image files", self.media),
            ("Include", split_list),
            ("", self.only_matching),
            ("", self.unlabelled),
            ("", self.used_classes),
            ("Splits", self.resplit),
            ("Shares", self.shares),
            ("Seed", self.seed),
        )
        self._form = form = form_layout(self, rows)
        form.setRowVisible(split_list, len(self.splits) > 1)
        form.setRowVisible(self.only_matching, filtered)
        form.setRowVisible(self.unlabelled, count > 0)
        select_key(self.format, last.format if last else own_format)
        self._offer_for_format()
        if last is not None:
            select_key(self.folders, last.layout)
            self.shares.setText(last.shares)
        self._offer_shares()

        self.format.currentIndexChanged.connect(self._offer_for_format)
        self.resplit.currentIndexChanged.connect(self._offer_shares)
        for choice in self.findChildren(QComboBox):
            choice.currentIndexChanged.connect(self.changed)
        for box in self.findChildren(QCheckBox):
            box.toggled.connect(self.changed)
        self.shares.textChanged.connect(self.changed)
        self.seed.valueChanged.connect(self.changed)

    def options(self) -> ExportOptions:
        """Return the choices, or raise BoxviewError."""
        name = self.format.currentData()
        heeded = EXPORTED[name].export_options
        chosen = tuple(split for split, box in self.splits.items() if box.isChecked())
        if self.splits and not chosen:
            raise BoxviewError("Include at least one split.")
        return ExportOptions(
            name,
            self.media.currentData(),
            self.folders.currentData(),
            None if len(chosen) == len(self.splits) else chosen,
            parse_shares(self.shares.text()) if self.resplit.currentData() != "keep" else None,
            self.seed.value(),
            self.notation.currentData() if "notation" in heeded else None,
            "class_names" in heeded and self.class_names.isChecked(),
            used_classes=self.used_classes.isChecked(),
            only_labelled=not self.unlabelled.isChecked(),
            **{name: name == self.shapes.currentData() for name in SHAPE_OPTIONS},
        )

    def choices(self, destination: str) -> LastExport:
        name, layout = self.format.currentData(), self.folders.currentData()
        return LastExport(name, layout, self.shares.text(), destination)

    def _offer_for_format(self) -> None:
        target = EXPORTED[self.format.currentData()]
        fill_combo(self.folders, [(key, each.title) for key, each in target.layouts.items()])
        heeded = target.heeded_in_exports()
        shapes = [(name, title) for name, title in _SHAPES.items() if name in heeded]
        shapes += [("keypoints", "Boxes with keypoints")] if target.one_kind_of_row else []
        own = not target.one_kind_of_row or target.name == self._own_format
        fill_combo(self.shapes, [("", "As they are" if own else "Boxes"), *shapes])
        self._form.setRowVisible(self.shapes, bool(shapes))
        for option in ("notation", "class_names"):
            self._form.setRowVisible(getattr(self, option), option in target.export_options)

    def _offer_shares(self) -> None:
        for widget in (self.shares, self.seed):
            self._form.setRowVisible(widget, self.resplit.currentData() != "keep")


def _check_list(boxes: Iterable[QCheckBox]) -> QWidget:
    listed = list(boxes)
    for box in listed:
        box.setChecked(True)
    content = holding(column(*listed, gap=5))
    if len(listed) <= _SPLITS_WITHOUT_SCROLLING:
        return content
    scroll = scrolling(content)
    scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    scroll.setFixedHeight(104)
    return scroll

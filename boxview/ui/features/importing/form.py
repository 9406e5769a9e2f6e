"""The choices of how to read a dataset. An empty field shows what was found instead."""

from __future__ import annotations

import os
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QLineEdit, QWidget

from boxview.document.trial import Trial
from boxview.files.paths import is_inside
from boxview.files.survey import kind_of
from boxview.formats.discovery.layout import TableColumns
from boxview.formats.options import Options
from boxview.formats.registry import FORMATS
from boxview.model.errors import BoxviewError, some_of
from boxview.ui.shell.controls import combo, fill_combo, label, select_key
from boxview.ui.shell.text import shortened, tooltip
from boxview.ui.widgets.forms import (
    AUTOMATIC,
    FILE,
    FOLDER,
    NOTATION_CHOICES,
    PathField,
    form_layout,
)

_CHOICES = {
    "format": {name: each.title for name, each in FORMATS.items()},
    "annotator": {},  # known once a file has raised the question
    "notation": NOTATION_CHOICES,
    "voc_origin": {"1": "From 1 (the devkit)", "0": "From 0", "shifted": "All shifted by 1"},
    "exif": {"upright": "Turned upright", "stored": "As their pixels are stored"},
    "encoding": {
        "utf-8": "UTF-8",
        "cp1252": "Western (cp1252)",
        "cp1250": "Central European (cp1250)",
        "cp1251": "Cyrillic (cp1251)",
        "cp1253": "Greek (cp1253)",
        "cp1254": "Turkish (cp1254)",
        "gb18030": "Simplified Chinese (gb18030)",
        "big5": "Traditional Chinese (big5)",
        "cp932": "Japanese (cp932)",
        "cp949": "Korean (cp949)",
    },
}
_ROWS = {
    "format": ("Format", "The format of the labels"),
    "labels": ("Labels", "The folder or file of the labels"),
    "images": ("Images", "The folder of the images"),
    "names": ("Class names", "A YAML or text file of names, or the names with commas between"),
    "split": ("Splits", "Read only these splits, such as train, val"),
    "annotator": ("Annotator", "Whose labels to show where several people labelled one image"),
    "columns": ("Columns", "What the columns of a table hold"),
    "notation": ("Notation", "How a row writes a box"),
    "voc_origin": ("VOC corners", "Where VOC corners count from; the files never say"),
    "exif": ("Rotated photos", "Which pixels of a photo with EXIF rotation the boxes belong to"),
    "encoding": ("Encoding", "The encoding of files that are not UTF-8 and name none"),
}
_BROWSED = {"labels": (FOLDER, FILE), "images": (FOLDER,), "names": (FILE,)}
_OF_ONE_FORMAT = {name for each in FORMATS.values() for name in each.options}
_NUMBER = "The column of the box's {} number, in the order of the notation"
_MEANINGS = {
    "Image": "The column that names the image",
    "Class": "The column of the class; with none, all boxes are of one class",
    "Box 1": _NUMBER.format("first"),
    "Box 2": _NUMBER.format("second"),
    "Box 3": _NUMBER.format("third"),
    "Box 4": _NUMBER.format("fourth"),
    "Score": "The column of a model's confidence, if there is one",
}
_OPTIONAL = ("Class", "Score")


class ImportForm(QWidget):
    changed = Signal()

    def __init__(self, folder: Callable[[], str]) -> None:
        """Folder gives the place that typed paths are relative to."""
        super().__init__()
        self._folder = folder
        self._combos: dict[str, QComboBox] = {}
        self._lines: dict[str, QLineEdit] = {}
        self._given_names: tuple[str, ...] = ()  # may hold commas, which typing cannot
        self._left_out: set[str] = set()
        self._columns = ColumnChooser()
        self._columns.changed.connect(self.changed)
        self.rows: dict[str, QWidget] = {}
        for name, (title, tip) in _ROWS.items():
            if name == "columns":
                self.rows[name] = self._columns
            elif name in _CHOICES:
                made = combo(title, tip, [("", AUTOMATIC), *_CHOICES[name].items()])
                made.currentIndexChanged.connect(self.changed)
                self.rows[name] = self._combos[name] = made
            else:
                self.rows[name] = field = PathField(title, tip, _BROWSED.get(name, ()), folder)
                field.line.textChanged.connect(self.changed)
                self._lines[name] = field.line
        self._form = form_layout(self, [(_ROWS[name][0], w) for name, w in self.rows.items()])
        self._combos["format"].activated.connect(self._drop_label_file)
        self._offer(None, rotated=False)

    def options(self) -> Options:
        """Return the choices, or raise BoxviewError."""
        values: dict[str, object] = {n: each.currentData() for n, each in self._combos.items()}
        values["columns"] = self._columns.option()
        for name, line in self._lines.items():
            text = line.text().strip()
            path = os.path.normpath(os.path.join(self._folder(), os.path.expanduser(text)))
            if not text or name == "split":
                values[name] = text
            elif os.path.isfile(path) or (name != "names" and os.path.isdir(path)):
                values[name] = path
            elif name == "names" and not _looks_like_a_file(text):
                typed = tuple(part.strip() for part in text.removesuffix(",").split(","))
                values[name] = self._given_names if text == ", ".join(self._given_names) else typed
            else:
                raise BoxviewError(f"{path} does not exist. Check the field {_ROWS[name][0]}.")
        return Options.checked(**{name: value or None for name, value in values.items()})

    def set_options(self, options: Options) -> None:
        self._columns.set_option(options.columns)
        for name in self._combos:
            self.select(name, getattr(options, name))
        for name, line in self._lines.items():
            value = getattr(options, name) or ""
            if isinstance(value, tuple):
                self._given_names, value = value, ", ".join(value)
            line.setText(self._short(value) if name != "split" and os.path.isabs(value) else value)

    def select(self, name: str, value: str | None) -> None:
        choice = self._combos[name]
        if choice.findData(value or "") < 0:
            choice.addItem(value or "", value)
        choice.setCurrentIndex(choice.findData(value or ""))
        if value:
            self._form.setRowVisible(choice, True)

    def choose_labels(self, options: Options) -> None:
        """Take one of the sets of labels in a folder, and leave the other fields alone."""
        self.select("format", options.format)
        self.select("annotator", options.annotator)
        self._lines["labels"].setText(self._short(options.labels))

    def offer_columns(self, table: TableColumns) -> None:
        """Show the columns of a table that could not be read, and try those that it proposes."""
        self._columns.show_table(table)
        self._offer(table.format, rotated=False)
        if table.guessed and self._columns.chosen != table.chosen:
            self._columns.chosen = table.chosen
            self.changed.emit()

    def holds_labels(self, options: Options) -> bool:
        here = self._combos["format"].currentData(), self._lines["labels"].text()
        person = options.annotator in (None, self._combos["annotator"].currentData())
        return person and here == (options.format, self._short(options.labels))

    def leave_out(self, *names: str) -> None:
        self._left_out.update(names)
        for name in names:
            self._form.setRowVisible(self.rows[name], False)

    def show_found(self, trial: Trial | None) -> None:
        if trial is None:
            for choice in self._combos.values():
                choice.setItemText(0, AUTOMATIC)
            for line in self._lines.values():
                line.setPlaceholderText(AUTOMATIC)
            return
        source, data = trial.document.source, trial.document.data
        layout, settled = source.layout, source.reading.settled
        for name, choice in self._combos.items():
            found = layout.format if name == "format" else getattr(settled, name)
            if name == "notation" and source.reading.notation is not None:
                found = source.reading.notation.key
            found = found or ("utf-8" if name == "encoding" else None)
            title = _CHOICES[name].get(found or "", found)
            known = title and not choice.currentData()
            choice.setItemText(0, f"{AUTOMATIC} · {title}" if known else AUTOMATIC)
        counts = np.bincount(data.images.split, minlength=len(data.images.split_names)).tolist()
        splits = [f"{n} {c:,}" for n, c in zip(data.images.split_names, counts, strict=True) if n]
        places = {
            "labels": layout.label_places,
            "images": layout.image_folders,
            "names": [layout.names_file] if layout.names_file else [],
        }
        texts = {
            n: some_of([self._found_text(p) for p in ps[:6]] + ps[6:], 6)
            for n, ps in places.items()
        }
        texts["names"] = texts["names"] or some_of(data.classes.names, 6)
        texts["split"] = "All" if trial.partial else some_of(splits, 6)
        for name, text in texts.items():
            self._lines[name].setPlaceholderText(text or "None found")
        self._columns.show_table(layout.table)
        self._offer(layout.format, rotated=trial.partial or (data.images.orientation > 1).any())

    def _short(self, path: str | None) -> str:
        """Write a path from the dataset's folder, if it lies in or near that."""
        folder = self._folder()
        near = path and is_inside(path, os.path.dirname(os.path.dirname(folder)) or folder)
        return os.path.relpath(path, folder) if path and near else path or ""

    def _found_text(self, path: str) -> str:
        return "This folder" if path == self._folder() else self._short(path)

    def _offer(self, format_name: str | None, *, rotated: object) -> None:
        """Hide the rows that would have no effect, unless they hold a choice."""
        heeded = FORMATS[format_name].options if format_name else ("names",)
        self._form.setRowVisible(self._columns, "columns" in heeded and bool(self._columns.table))
        for name in {*_OF_ONE_FORMAT, "exif"} - self._left_out - {"columns"}:
            chosen = (
                self._lines[name].text()
                if name in self._lines
                else self._combos[name].currentData()
            )
            useful = rotated if name == "exif" else name in heeded and name != "annotator"
            self._form.setRowVisible(self.rows[name], bool(useful or chosen))

    def _drop_label_file(self) -> None:
        """A file of one format cannot be the labels of another."""
        labels, chosen = self._lines["labels"], FORMATS.get(self._combos["format"].currentData())
        path = os.path.join(self._folder(), labels.text())
        if chosen is not None and os.path.isfile(path) and not chosen.owns(kind_of(path)):
            labels.clear()


def _looks_like_a_file(text: str) -> bool:
    endings = (".txt", ".yaml", ".yml", ".names")
    return "," not in text and (os.path.isabs(text) or text.lower().endswith(endings))


class ColumnChooser(QWidget):
    """Shows the columns that boxview found, until the user chooses one."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.table: TableColumns | None = None
        self.chosen: list[str] = []  # empty while they are found by their names
        self._combos = [combo(f"{name} column", tip) for name, tip in _MEANINGS.items()]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, (name, choice) in enumerate(zip(_MEANINGS, self._combos, strict=True)):
            line, side = divmod(place, 2)
            grid.addWidget(label(name, "muted"), line, 2 * side)
            grid.addWidget(choice, line, 2 * side + 1)
            grid.setColumnStretch(2 * side + 1, 1)
            choice.currentIndexChanged.connect(self._take_choices)
        self.setFocusProxy(self._combos[0])

    def option(self) -> list[str] | None:
        """Return the columns option, or raise BoxviewError."""
        unset = (name for name, own in zip(_MEANINGS, self.chosen, strict=False) if not own)
        if missing := [name for name in unset if name not in _OPTIONAL]:
            raise BoxviewError(f"Choose the column for {', '.join(missing)}.")
        if twice := [own for own in self.chosen if own and self.chosen.count(own) > 1]:
            raise BoxviewError(f"The column {twice[0]} is chosen twice. Change one of the two.")
        return self.chosen or None

    def set_option(self, columns: str | None) -> None:
        self.chosen = columns.split(",") if columns else []

    def show_table(self, table: TableColumns | None) -> None:
        renewed = table is not None and (self.table is None or self.table.titles != table.titles)
        self.table = table
        if table is None:
            return
        choices = [(title, shortened(title, 40)) for title in table.titles]
        for choice, title in zip(self._combos, table.chosen, strict=True):
            with QSignalBlocker(choice):
                if renewed:
                    fill_combo(choice, [("", "None"), *choices])
                for place, cell in enumerate(table.examples, 1):
                    tip = tooltip(f"Such as {shortened(cell, 80)}")
                    choice.setItemData(place, tip, Qt.ItemDataRole.ToolTipRole)
                select_key(choice, title)

    def _take_choices(self) -> None:
        self.chosen = [choice.currentData() for choice in self._combos]
        self.changed.emit()

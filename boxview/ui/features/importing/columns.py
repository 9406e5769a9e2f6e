"""Assigning the columns of a table."""

from __future__ import annotations

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from boxview.formats.discovery.layout import TableColumns
from boxview.model.errors import BoxviewError
from boxview.ui.shell.controls import combo, fill_combo, label, select_key
from boxview.ui.shell.text import shortened, tooltip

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

"""Adding, renaming, recolouring, merging, deleting and reordering classes."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog

from boxview.analysis.checks import ProblemGroup
from boxview.analysis.checks.class_names import SimilarNames
from boxview.document.editor import Change
from boxview.document.sharing import read_colours, write_colours
from boxview.model.arrays import Ints
from boxview.model.colours import class_colour
from boxview.model.errors import BoxviewError
from boxview.ui.features.classes.dialogs import (
    AddDialog,
    MergeDialog,
    NameDialog,
    OrderDialog,
    ask_for_digit,
    ask_to_delete,
)
from boxview.ui.features.problems import ProblemList
from boxview.ui.features.problems.remedies import Remedy
from boxview.ui.features.side_panels import SidePanels
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import below, icon_button
from boxview.ui.shell.state import State
from boxview.ui.shell.text import shortened
from boxview.ui.shell.window import MainWindow

_KEYS = {"rename": ("F2",), "digit": ("Shift+F2",)}


class Classes(QObject):
    """Its actions are about the class that is highlighted in the list."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        state, table = window.state, window.action_table
        self._colours = ClassColours(self, state, partial(window.notices.post, "colours"))
        entries: list[tuple[str, str, Callable[[int], object], str, int]] = [
            ("add", "Add classes…", lambda _: AddDialog(window, state), "plus", 0),
            ("rename", "Rename {}…", partial(NameDialog, window, state), "pencil-simple", 1),
            ("recolour", "Recolour {}…", self._recolour, "palette", 1),
            ("digit", "Give {} a digit…", partial(ask_for_digit, window, state), "keyboard", 1),
            ("merge", "Merge {} into…", partial(MergeDialog, window, state), "git-merge", 2),
            ("delete", "Delete {}…", partial(ask_to_delete, window, state), "trash", 1),
            ("reorder", "Reorder classes…", lambda _: OrderDialog(window, state), "list", 2),
        ]
        for name, text, run, icon, fewest in entries:
            table.add(
                Action(
                    f"{name}_class",
                    text.format("the class"),
                    partial(self._run, run),
                    "Dataset",
                    10,
                    _KEYS.get(name, ()),
                    icon,
                    enabled=partial(self._has_classes, fewest),
                    needs="a class",
                    live_text=partial(self._naming, text),
                    contexts=("class",),
                )
            )
        add = icon_button("plus", "Add classes", table["add_class"].trigger)
        tip = "Add, rename, recolour, merge, delete or reorder classes"
        more = icon_button(
            "dots-three-outline-fill", tip, lambda: table.popup("class", below(more))
        )
        for each in (add, more):
            window.feature(SidePanels).classes.header.addWidget(each)
        remedies = window.feature(ProblemList).remedies
        remedies["similar-class-names"] = [Remedy("Merge…", self._merge_similar)]
        remedies["unknown-class"] = [Remedy("Name the class…", self._name_unknown)]

    def _has_classes(self, fewest: int) -> bool:
        return self._state.editable and len(self._state.data.classes.order) >= fewest

    def _naming(self, text: str) -> str:
        active, classes = self._state.active_class, self._state.data.classes
        return text.format(
            "the class" if active is None else f"“{shortened(classes[active].name, 24)}”"
        )

    def _run(self, run: Callable[[int], object]) -> None:
        run(self._state.active_class or 0)

    def _recolour(self, class_id: int) -> None:
        dialog = QColorDialog(self._state.colour_of(class_id), self._window)
        dialog.setWindowTitle(self._naming("The colour of {}"))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(lambda colour: self._colours.recolour(class_id, colour.name()))
        self._state.document_changed.connect(dialog.reject)
        dialog.open()

    def _merge_similar(self, group: ProblemGroup, positions: Ints) -> None:
        problem, counts = group[int(positions[0])], self._state.data.boxes_per_class()
        assert isinstance(problem, SimilarNames)
        commoner, rarer = sorted(problem.class_ids, key=lambda class_id: -counts[class_id])
        MergeDialog(self._window, self._state, rarer, commoner)

    def _name_unknown(self, group: ProblemGroup, positions: Ints) -> None:
        row = group.findings.rows[positions[0]]
        NameDialog(self._window, self._state, int(self._state.data.boxes.label[row]))


class ClassColours(QObject):
    def __init__(self, parent: QObject, state: State, warn: Callable[[str], object]) -> None:
        super().__init__(parent)
        self._state, self._warn = state, warn
        self._by_id: dict[int, str] = {}
        self._stored: dict[str, str] = {}  # by name; only those that the number would not give
        self._may_store = False
        state.document_changed.connect(self._load)
        state.edited.connect(self._follow)

    def recolour(self, class_id: int, colour: str) -> None:
        """Make it one undo step. The dataset's files hold no colours, so it needs no saving."""
        before = self._by_id[class_id]
        if colour != before:
            do, undo = (partial(self._set, class_id, each) for each in (colour, before))
            text = f"recolour “{self._state.data.classes[class_id].name}”"
            self._state.edit(text, lambda editor: editor.perform(text, do, undo))

    def _set(self, class_id: int, colour: str) -> None:
        self._by_id[class_id] = colour
        self._publish()
        self._store(chosen=True)

    def _load(self) -> None:
        document, classes = self._state.document, self._state.data.classes
        self._stored, self._may_store = {}, False
        if document is not None:
            with suppress(BoxviewError):  # a newer version's file, which must stay as it is
                self._stored, self._may_store = read_colours(document.source.layout.root), True
        self._by_id = {
            i: self._stored.get(classes[i].name, class_colour(classes[i].number))
            for i in classes.order
        }
        self._publish()

    def _follow(self, change: Change) -> None:
        if change.classes:
            self._publish()
        if change.cause == "save":
            self._store()

    def _publish(self) -> None:
        classes = self._state.data.classes
        taken = {self._by_id.get(i) for i in classes.order}
        for class_id in (i for i in classes.order if i not in self._by_id):
            unused = (
                c for c in map(class_colour, count(classes[class_id].number)) if c not in taken
            )
            crowded = len(taken) > 100  # the palette comes round in the end
            self._by_id[class_id] = (
                class_colour(classes[class_id].number) if crowded else next(unused)
            )
            taken.add(self._by_id[class_id])
        self._state.set_colours({classes[i].name: QColor(self._by_id[i]) for i in classes.order})

    def _store(self, *, chosen: bool = False) -> None:
        document = self._state.document
        if document is None or not self._may_store:
            return
        # Under the saved names too, in case a renaming is given up.
        special = {
            classes[i].name: self._by_id[i]
            for classes in (document.storage.saved.classes, document.data.classes)
            for i in classes.order
            if i in self._by_id and self._by_id[i] != class_colour(classes[i].number)
        }
        if special != self._stored:
            try:
                write_colours(document.source.layout.root, special, chosen=chosen)
            except BoxviewError as error:
                self._warn(f"The colours will be forgotten. {error}")
            self._stored = special

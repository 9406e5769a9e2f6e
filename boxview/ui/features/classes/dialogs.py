"""Changing classes across the dataset. Each dialog says what it will touch before it does."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QWidget

from boxview.document.editor import Editor
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import counted, some_of
from boxview.ui.shell.controls import Grow, Item, button, column, combo, described, label, row
from boxview.ui.shell.dialogs import Answer, Dialog, ask
from boxview.ui.shell.icons import swatch
from boxview.ui.shell.state import DIGITS, State
from boxview.ui.shell.text import shortened
from boxview.ui.widgets.rows import Row, RowList

_NO_LIST = "This dataset has no list of classes, so"


def _name(data: Dataset, class_id: int) -> str:
    return f"“{shortened(data.classes[class_id].name, 40)}”"


def _usage(data: Dataset, class_ids: list[int]) -> str:
    images = data.boxes.image[data.boxes.alive & np.isin(data.boxes.label, class_ids)]
    spread = int(np.count_nonzero(np.bincount(images)))
    return f"{counted(len(images), 'box')} in {counted(spread, 'image')}"


def _has_list(state: State) -> bool:
    """Tell whether saving keeps the classes' order, and those that have no boxes."""
    document = state.document
    by_name = document is not None and document.format is not None and document.holds.by_name
    return not (document and by_name and document.source.layout.names_file is None)


def _renumbering(state: State, after: ClassTable) -> str:
    data = state.data
    moved = [i for i in after.order if after[i].number != data.classes[i].number]
    if not moved or not _has_list(state):
        return ""
    which = _name(data, moved[0]) if len(moved) == 1 else counted(len(moved), "class")
    return (
        f"\n\nThe id of {which} changes ({_usage(data, moved)}). "
        "A model that was trained earlier keeps the old ids."
    )


def _merging(state: State, class_id: int, into: int) -> str:
    data = state.data
    counts = data.boxes_per_class()
    return (
        f"{_name(data, class_id)} has {_usage(data, [class_id])}. It goes away, and "
        f"{_name(data, into)} grows from {counts[into]:,} to "
        f"{counted(int(counts[into] + counts[class_id]), 'box')}."
        + _renumbering(state, data.classes.removed(class_id))
    )


class _ClassDialog(Dialog):
    def __init__(self, parent: QWidget, state: State, title: str) -> None:
        super().__init__(parent, shortened(title))
        self._state, self._data = state, state.data
        self.outcome = label(wrap=True)
        self.outcome.setAlignment(Qt.AlignmentFlag.AlignTop)
        state.document_changed.connect(self.reject)

    def _present(self, verb: str, run: Callable[[], object], *parts: Item) -> None:
        self._button = self.answer_button(Answer(verb, run, "primary"))
        self.outcome.setMinimumHeight(6 * self.fontMetrics().lineSpacing())
        self.lay_out(*parts, buttons=[None, self.cancel_button(), self._button])
        self.setMinimumWidth(480)
        self.open()

    def _foretell(self, text: str, possible: bool = True) -> None:
        self.outcome.setText(text)
        self._button.setEnabled(possible)


def names_in(text: str) -> list[str]:
    """Read names with commas between, or one a line, also as a YAML file or Python lists them."""
    text = re.sub(r"^\s*names\s*[:=]", "", text).strip()
    if text[:1] + text[-1:] in ("[]", "{}"):
        parts = re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", text[1:-1])
    else:
        parts = re.split(r"[\r\n\t]" if re.search(r"[\r\n\t]", text) else "[,;]", text)
    bare = (re.sub(r"^(?:-|\d+:)\s+", "", part.strip()).rstrip(",") for part in parts)
    names = (re.sub(r"""^(["'])(.*)\1$""", r"\2", name).strip() for name in bare)
    return list(dict.fromkeys(filter(None, names)))


class AddDialog(_ClassDialog):
    def __init__(self, parent: QWidget, state: State) -> None:
        super().__init__(parent, state, "Add classes")
        self._new: list[str] = []
        self._field = described(QLineEdit(), "Class names")
        self._field.setMaxLength(1 << 24)  # or a long list would be cut in silence
        self._field.textChanged.connect(self._explain)
        self._present("Add", self._run, self._field, Grow(self.outcome))
        self._explain()
        self._field.setFocus()

    def _explain(self) -> None:
        names = names_in(self._field.text())
        self._new = [name for name in names if self._data.classes.find(name) is None]
        lines = [] if names else ["Type names with commas between, or paste a list."]
        if self._new:
            quoted = [f"“{shortened(name, 24)}”" for name in self._new]
            lines.append(f"This adds {counted(len(quoted), 'class')}: {some_of(quoted, 8)}.")
        if len(names) > len(self._new):
            lines.append(f"Left out, as there already: {len(names) - len(self._new):,}.")
        if not _has_list(self._state):
            lines.append(f"{_NO_LIST} a class is saved only once a box has it.")
        self._foretell("\n".join(lines), bool(self._new))

    def _run(self) -> None:
        names, added = self._new, list[int]()

        def add(editor: Editor) -> None:
            added.extend(map(editor.class_named, names))

        what = f"class “{names[0]}”" if len(names) == 1 else counted(len(names), "class")
        if self._state.edit(f"add {what}", add):
            self._state.set_active_class(added[0])


class NameDialog(_ClassDialog):
    def __init__(self, parent: QWidget, state: State, class_id: int) -> None:
        super().__init__(parent, state, f"Rename {_name(state.data, class_id)}")
        self._class_id, self._uses = class_id, _usage(self._data, [class_id])
        self._field = described(QLineEdit(self._data.classes[class_id].name), "Class name")
        self._field.selectAll()
        self._field.textChanged.connect(self._explain)
        self._present("Rename", self._run, self._field, Grow(self.outcome))
        self._explain()
        self._field.setFocus()

    def _explain(self) -> None:
        class_id, name = self._class_id, self._field.text().strip()
        other = self._data.classes.find(name)
        merges = other is not None and other != class_id
        self._button.setText("Merge" if merges else "Rename")
        if other is not None and merges:
            self._foretell(
                f"That class exists, so this merges them. {_merging(self._state, class_id, other)}"
            )
        else:
            self._foretell(f"It has {self._uses}.", bool(name) and other is None)

    def _run(self) -> None:
        state, class_id, name = self._state, self._class_id, self._field.text().strip()
        merges = self._data.classes.find(name) is not None
        verb, word = ("merge", "into") if merges else ("rename", "to")
        text = f"{verb} {_name(self._data, class_id)} {word} “{name}”"

        def activate(_: None) -> None:
            if (found := state.data.classes.find(name)) is not None:
                state.set_active_class(found)

        count = self._data.boxes_per_class()[class_id]
        state.edit_many(count, text, lambda editor: editor.rename_class(class_id, name), activate)


class MergeDialog(_ClassDialog):
    def __init__(
        self, parent: QWidget, state: State, class_id: int, into: int | None = None
    ) -> None:
        super().__init__(parent, state, "Merge two classes")
        self._order = order = self._data.classes.order
        counts, names = self._data.boxes_per_class(), self._data.classes.names
        self._from = combo("Merge", "The class to go")
        self._into = combo("Into", "The class to stay")
        into = next(i for i in order if i != class_id) if into is None else into
        for control, chosen in ((self._from, class_id), (self._into, into)):
            for each, name in zip(order, names, strict=True):
                control.addItem(
                    swatch(state.colour_of(each)), f"{shortened(name, 24)}  ({counts[each]:,})"
                )
            control.setCurrentIndex(order.index(chosen))
            control.currentIndexChanged.connect(self._explain)
        controls = row(Grow(self._from), label("into", "muted"), Grow(self._into), gap=10)
        self._present("Merge", self._run, controls, Grow(self.outcome))
        self._explain()
        self._into.setFocus()

    def _pair(self) -> tuple[int, int]:
        return self._order[self._from.currentIndex()], self._order[self._into.currentIndex()]

    def _explain(self) -> None:
        gone, into = self._pair()
        text = (
            "Choose two different classes." if gone == into else _merging(self._state, gone, into)
        )
        self._foretell(text, gone != into)

    def _run(self) -> None:
        state, (gone, into) = self._state, self._pair()
        state.edit_many(
            self._data.boxes_per_class()[gone],
            f"merge {_name(self._data, gone)} into {_name(self._data, into)}",
            lambda editor: editor.merge_classes(gone, into),
            lambda _: state.set_active_class(into),
        )


class OrderDialog(_ClassDialog):
    def __init__(self, parent: QWidget, state: State) -> None:
        super().__init__(parent, state, "Reorder the classes")
        classes = self._data.classes
        self._order, self._counts = list(classes.order), self._data.boxes_per_class().tolist()
        self._list = RowList("Order", self._describe, look="framed")
        self._list.setMinimumHeight(self._list.verticalHeader().defaultSectionSize() * 9)
        self._list.show_rows(len(self._order))
        self._list.set_current(
            0 if state.active_class is None else self._order.index(state.active_class)
        )
        self._list.passes_enter = True
        buttons = column()
        for text, key, run in (
            ("Up", "Alt+Up", partial(self._move, -1)),
            ("Down", "Alt+Down", partial(self._move, 1)),
            ("To the top", "Alt+Home", partial(self._move, -len(self._order))),
            ("By name", "", partial(self._sort, lambda i: classes[i].name.casefold())),
            ("By count", "", partial(self._sort, lambda i: -self._counts[i])),
        ):
            made = button(text, run, f"Move it ({key})" if key else "Sort all classes")
            QShortcut(QKeySequence(key), self).activated.connect(run)
            buttons.addWidget(made)
        buttons.addStretch(1)
        self._present("Reorder", self._run, Grow(row(self._list, buttons, gap=10)), self.outcome)
        self.outcome.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self._explain()
        self._list.setFocus()

    def _describe(self, place: int) -> Row:
        classes, class_id = self._data.classes, self._order[place]
        old, new = classes[class_id].number, classes[classes.order[place]].number
        return Row(
            classes[class_id].name,
            "" if old == new else f"its id in the files goes from {old} to {new}",
            count=f"{self._counts[class_id]:,}",
            swatch=self._state.colour_of(class_id),
            selected=place == self._list.current,
        )

    def _move(self, by: int) -> None:
        place = self._list.current
        goal = min(max(place + by, 0), len(self._order) - 1)
        self._order.insert(goal, self._order.pop(place))
        self._list.set_current(goal)
        self._explain()

    def _sort(self, key: Callable[[int], str | int]) -> None:
        self._order.sort(key=key)
        self._explain()

    def _explain(self) -> None:
        text = _renumbering(self._state, self._data.classes.reordered(self._order)).strip()
        usual = "The order gives the ids that the files and a trained model use."
        if not _has_list(self._state):
            usual = f"{_NO_LIST} the order is not saved. Exports follow it."
        self._foretell(text or usual, self._order != self._data.classes.order)
        self._list.viewport().update()

    def _run(self) -> None:
        order, count = self._order, sum(self._counts)
        self._state.edit_many(count, "reorder classes", lambda e: e.reorder_classes(order))


def ask_for_digit(parent: QWidget, state: State, class_id: int) -> None:
    names = {digit: _name(state.data, i) for digit, i in state.digits().items()}
    now = "\n".join(f"{digit}  {names[digit]}" for digit in sorted(names))
    dialog = Dialog(parent, f"Press the digit for {_name(state.data, class_id)}")
    buttons = []
    for digit in DIGITS:
        give = Answer(str(digit), partial(state.give_digit, digit, class_id))
        buttons.append(dialog.answer_button(give))
        QShortcut(QKeySequence(str(digit)), dialog).activated.connect(buttons[-1].click)
    dialog.lay_out(label(now, "muted"), row(*buttons), buttons=[None, dialog.cancel_button()])
    state.document_changed.connect(dialog.reject)
    dialog.open()


def ask_to_delete(parent: QWidget, state: State, class_id: int) -> None:
    data, name = state.data, _name(state.data, class_id)
    count, step = int(data.boxes_per_class()[class_id]), f"delete class {name}"
    delete = partial(state.edit_many, count, step, lambda editor: editor.delete_class(class_id))
    text = f"This also deletes its {_usage(data, [class_id])}." if count else "It has no boxes."
    verb = f"Delete {counted(count, 'box')}" if count else "Delete"
    text += _renumbering(state, data.classes.removed(class_id))
    ask(parent, f"Delete the class {name}?", text, Answer(verb, delete, "danger"))

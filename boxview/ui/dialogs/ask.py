"""Plain questions. Each returns at once and calls back with the answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QPushButton, QWidget

from boxview.ui.widgets.controls import button, column, label, row
from boxview.ui.widgets.rows import Row, RowList

MARGINS = (20, 18, 20, 16)


@dataclass(frozen=True)
class Answer:
    text: str
    run: Callable[[], object]
    look: str = ""  # "primary" also answers to Enter; "danger" loses something


@dataclass(frozen=True)
class Option:
    title: str
    detail: str
    run: Callable[[], object]


class Dialog(QDialog):
    """Deletes itself once closed. Show it with open()."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def cancel_button(self, text: str = "Cancel") -> QPushButton:
        return button(text, self.reject, f"{text} (Esc)")

    def answer_button(self, answer: Answer) -> QPushButton:
        """Return a button that closes the dialog and then runs the answer."""
        primary = answer.look == "primary"
        tip = f"{answer.text} (Enter)" if primary else answer.text
        made = button(answer.text, partial(self.finish, answer.run), tip, answer.look)
        made.setAutoDefault(True)
        made.setDefault(primary)
        return made

    def finish(self, run: Callable[[], object]) -> None:
        self.accept()
        run()


def ask(parent: QWidget, title: str, text: str, *answers: Answer) -> None:
    """Offer Cancel and the answers. Unless one is primary, Enter cancels."""
    dialog = Dialog(parent, title)
    cancel = dialog.cancel_button()
    cancel.setAutoDefault(True)
    buttons = [dialog.answer_button(answer) for answer in answers]
    texts = label(title, "title", wrap=True), label(text, wrap=True)
    dialog.setLayout(column(*texts, None, row(None, cancel, *buttons), margins=MARGINS, gap=12))
    dialog.setMinimumWidth(460)
    next((each for each in buttons if each.isDefault()), cancel).setFocus()
    dialog.open()


def choose(parent: QWidget, title: str, text: str, options: Sequence[Option], verb: str) -> None:
    dialog = Dialog(parent, title)

    def describe(index: int) -> Row:
        option = options[index]
        chosen = index == choices.currentIndex().row()
        tip = f"{option.title}\n{option.detail}".strip()
        return Row(option.title, option.detail, selected=chosen, tip=tip)

    def run() -> None:
        options[choices.currentIndex().row()].run()

    choices = RowList(title, describe)
    choices.show_rows(len(options))
    choices.set_current(0)
    choices.setFixedHeight(choices.rowHeight(0) * min(len(options), 12) + 2)
    choices.opened.connect(lambda _: dialog.finish(run))
    buttons = row(None, dialog.cancel_button(), dialog.answer_button(Answer(verb, run, "primary")))
    texts = label(title, "title"), label(text, wrap=True)
    dialog.setLayout(column(*texts, choices, None, buttons, margins=MARGINS, gap=12))
    dialog.setMinimumWidth(640 if any(option.detail for option in options) else 460)
    choices.setFocus()
    dialog.open()


def choose_path(
    parent: QWidget, title: str, start: str, mode: QFileDialog.FileMode, then: Callable[[str], None]
) -> None:
    dialog = QFileDialog(parent, title, start)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(mode)
    dialog.accepted.connect(lambda: then(dialog.selectedFiles()[0]))
    dialog.open()

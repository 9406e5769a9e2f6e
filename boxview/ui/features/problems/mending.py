"""A label file as text, at the line that cannot be read."""

from __future__ import annotations

import os
from collections.abc import Callable

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from boxview.document.repairs import TextFile
from boxview.model.problem import Problem
from boxview.ui.shell import theme
from boxview.ui.shell.controls import button, described, label
from boxview.ui.shell.dialogs import Dialog
from boxview.ui.shell.text import shortened, without_flags

_BLOCK_BREAK = "\u2029"


class MendDialog(Dialog):
    """It stays open until the owner accepts it, so that a failed write loses no typing."""

    def __init__(
        self, parent: QWidget, file: TextFile, problem: Problem, save: Callable[[list[str]], object]
    ) -> None:
        super().__init__(parent, f"Mend {shortened(os.path.basename(file.path))}")
        self._write = save
        tip = "Correct or delete what cannot be read"
        self._text = text = described(QPlainTextEdit(), "The file's text", tip)
        text.setFont(theme.fixed_font(12))
        text.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        text.setTabChangesFocus(True)
        text.setPlainText("\n".join(file.lines))
        self._outcome = label(
            "Saving writes it at once; Revert a save goes back.", "muted", wrap=True
        )
        self._save = button("Save", self._submit, "Write the file (Ctrl+S)", "primary")
        self._save.setShortcut("Ctrl+S")
        self._save.setEnabled(False)
        text.modificationChanged.connect(self._save.setEnabled)
        delete = button("Delete line", self._delete_line, "Delete the line that holds the cursor")
        where = f"Line {problem.line:,}: " if problem.line else ""
        first_sentence = "".join(problem.message.partition(". ")[:2])  # the rest is advice
        fault = label(where + without_flags(first_sentence), wrap=True)
        buttons = [delete, None, self.cancel_button(), self._save]
        self.lay_out(fault, text, self._outcome, buttons=buttons)
        self.resize(680, 480)
        if (block := text.document().findBlockByNumber((problem.line or 0) - 1)).isValid():
            cursor = QTextCursor(block)
            cursor.movePosition(
                QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor
            )
            text.setTextCursor(cursor)
        text.setFocus()

    def fail(self, message: str) -> None:
        self._outcome.setText(f"Not saved. {message}")
        self.setEnabled(True)

    def _delete_line(self) -> None:
        cursor = self._text.textCursor()
        first = cursor.blockNumber() == 0
        cursor.select(QTextCursor.SelectionType.BlockUnderCursor)  # with the break before it
        cursor.removeSelectedText()
        if first:
            cursor.deleteChar()

    def _submit(self) -> None:
        raw = self._text.document().toRawText()  # plain text would lose no-break spaces
        self.setEnabled(False)
        self._write(raw.split(_BLOCK_BREAK) if raw else [])

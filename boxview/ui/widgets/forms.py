"""What the Import and Export panels have in common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from PySide6.QtWidgets import QFormLayout, QPlainTextEdit, QTextEdit, QWidget

from boxview.ui.widgets.controls import described

TextBox = TypeVar("TextBox", QPlainTextEdit, QTextEdit)


def form_layout(owner: QWidget, rows: Iterable[tuple[str, QWidget]]) -> QFormLayout:
    form = QFormLayout(owner)
    form.setContentsMargins(0, 0, 0, 0)
    form.setVerticalSpacing(9)
    form.setHorizontalSpacing(12)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, widget in rows:
        form.addRow(title, widget)
    return form


def read_only(box: TextBox, name: str, tip: str) -> TextBox:
    described(box, name, tip)
    box.setReadOnly(True)
    box.setTabChangesFocus(True)
    return box

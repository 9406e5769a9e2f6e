"""Tab follows the layout, in whatever order the features came and the views were built."""

from __future__ import annotations

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QWidget


def pass_focus(window: QWidget, *, forwards: bool) -> bool:
    """Give the keyboard to the next control or the previous one. Return whether there was one."""
    widgets = list(_in_layout_order(window))[:: 1 if forwards else -1]
    focused = window.focusWidget()
    start = widgets.index(focused) + 1 if focused in widgets else 0
    for widget in widgets[start:] + widgets[:start]:
        takes_tab = widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        if takes_tab and widget.isEnabled() and widget.focusProxy() is None:
            reasons = Qt.FocusReason
            widget.setFocus(reasons.TabFocusReason if forwards else reasons.BacktabFocusReason)
            return True
    return False


def _in_layout_order(widget: QWidget) -> Iterator[QWidget]:
    yield widget
    children = [each for each in widget.children() if isinstance(each, QWidget)]
    children.sort(key=lambda each: (each.y(), each.x()))  # for splitters, which have no layout
    for child in dict.fromkeys([*_laid_out(widget.layout()), *children]):
        if child.isVisible() and not child.isWindow():
            yield from _in_layout_order(child)


def _laid_out(layout: QLayout | None) -> Iterator[QWidget]:
    for item in map(layout.itemAt, range(layout.count())) if layout is not None else ():
        if item is not None and (widget := item.widget()) is not None:
            yield widget
        elif item is not None:
            yield from _laid_out(item.layout())

"""Telling the user: notices for what must not be missed, the status bar for what may pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QWidget

from boxview.model.images import ImageFlag
from boxview.ui.shell.controls import (
    ElidedLabel,
    Grow,
    Item,
    Symbol,
    ThinBar,
    button,
    column,
    holding,
    icon_button,
    label,
    row,
    set_look,
)
from boxview.ui.shell.icons import icon
from boxview.ui.shell.state import State
from boxview.ui.shell.tasks import Task, Tasks, delayed
from boxview.ui.shell.text import shortened, tooltip, without_flags

Level = Literal["info", "warning", "error"]
Buttons = Sequence[tuple[str, Callable[[], object]]]

_MOST_SHOWN = 3  # the rest appear as these are dismissed
_LONGEST_TEXT = 700
_ICONS = {
    "info": ("info", "link"),
    "warning": ("warning-fill", "warning"),
    "error": ("warning-octagon-fill", "error"),
}
_POLL_MS = 120  # also keeps quick tasks from flashing up
_STEPS = 1000
_MESSAGE_MS = 6000


class NoticeBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[str, str] = {}  # by key
        self._frames: dict[str, QFrame] = {}
        self._layout = column(gap=0)
        self.setLayout(self._layout)
        self.hide()

    def post(self, key: str, text: str, level: Level = "info", buttons: Buttons = ()) -> None:
        """Show a notice in place of the one with the same key. Any button also dismisses it."""
        self.dismiss(key)
        text = without_flags(text)
        message = label(shortened(text, _LONGEST_TEXT), wrap=True)
        message.setToolTip(tooltip(text))
        links = [button(t, partial(self._answer, key, run), look="link") for t, run in buttons]
        close = icon_button("x", "Dismiss this notice", partial(self.dismiss, key))
        parts: tuple[Item, ...] = Symbol(icon(*_ICONS[level])), Grow(message), *links, close
        frame = holding(row(*parts, margins=(12, 4, 8, 4), gap=8), "notice")
        self.texts[key], self._frames[key] = text, frame
        self._layout.insertWidget(0, frame)
        self._arrange()

    def dismiss(self, key: str) -> None:
        if key in self._frames:
            del self.texts[key]
            frame = self._frames.pop(key)
            frame.hide()
            frame.deleteLater()
            self._arrange()

    def clear(self) -> None:
        for key in list(self._frames):
            self.dismiss(key)

    def _answer(self, key: str, run: Callable[[], object]) -> None:
        self.dismiss(key)
        run()

    def _arrange(self) -> None:
        for age, frame in enumerate(reversed(self._frames.values())):
            frame.setVisible(age < _MOST_SHOWN)
        self.setVisible(bool(self._frames))


class TaskMeter(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._task: Task | None = None
        self._text = label(look="muted")
        self._bar = ThinBar("Progress")
        self._bar.setFixedWidth(140)
        self._timer = QTimer(self, interval=_POLL_MS, timerType=Qt.TimerType.CoarseTimer)
        self._timer.timeout.connect(self._poll)
        self.setLayout(row(self._text, self._bar, icon_button("x", "Cancel", self._cancel)))
        self.hide()

    def watch(self, task: Task | None) -> None:
        self._task = task
        if task is None:
            self._timer.stop()
            self.hide()
        else:
            self._timer.start()

    def _poll(self) -> None:
        if self._task is not None:
            text, done, total = self._task.step
            self._text.setText("Cancelling" if self._task.progress.cancelled else shortened(text))
            self._bar.show_progress(done * _STEPS // max(total, 1), _STEPS if total else 0)
            self.show()

    def _cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()


class StatusBar(QFrame):
    def __init__(self, state: State, tasks: Tasks) -> None:
        super().__init__()
        self._state, self._tasks = state, tasks
        self._hint = ""
        self.reading, self.place, self.image_size, self.zoom, self.pointer = (
            label(look="muted") for _ in range(5)
        )
        self.message = ElidedLabel("muted")
        self.message.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._meter = TaskMeter()
        self._timer = delayed(self, self._show_hint, _MESSAGE_MS)
        facts = (self.reading, self.place, self.image_size, self.zoom, self.pointer)
        self._row = row(row(*facts, Grow(self.message), self._meter, gap=18), margins=(6, 0, 6, 0))
        self.setLayout(self._row)
        self.setObjectName("status")
        self.setFixedHeight(27)
        for signal in (state.image_changed, state.filter_changed, state.edited):
            signal.connect(self._show_facts)
        tasks.changed.connect(self._watch_tasks)
        for signal in (state.view_changed, state.document_changed):
            signal.connect(self._end_message)

    def add_corners(self, left: QWidget, right: QWidget) -> None:
        self._row.insertWidget(0, left)
        self._row.addWidget(right)

    def say(self, text: str) -> None:
        """Show a passing message. What must not be missed belongs in the notice bar."""
        self.message.setText(text)
        self.message.setToolTip(tooltip(text))
        set_look(self.message, "")
        self._timer.start()

    def set_hint(self, text: str) -> None:
        """Say what the keys do, whenever there is no message."""
        self._hint = text
        if not self._timer.isActive():
            self._show_hint()

    def _end_message(self) -> None:
        self._timer.stop()
        self._show_hint()

    def _show_hint(self) -> None:
        self.message.setText(self._hint)
        self.message.setToolTip("")
        set_look(self.message, "muted")

    def _show_facts(self) -> None:
        state = self._state
        reading = state.document.source.reading if state.document else None
        self.reading.setText(reading.description if reading else "")
        self.reading.setToolTip(tooltip("\n".join(reading.reasons) if reading else ""))
        if state.image is None:
            self.place.clear()
            self.image_size.clear()
            return
        place, count = state.place_of(state.image), len(state.shown_images)
        self.place.setText(
            "Image outside the filter" if place is None else f"Image {place + 1:,} of {count:,}"
        )
        nominal = state.data.images.has(state.image, ImageFlag.NOMINAL_SIZE)
        self.image_size.setText("size unknown" if nominal else "{} × {}".format(*state.image_size))

    def _watch_tasks(self) -> None:
        shown = [task for task in self._tasks.running if not (task.quiet or task.abandoned)]
        self._meter.watch(shown[-1] if shown else None)

"""Marking images reviewed, and flagging them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QComboBox, QFrame, QLineEdit

from boxview.document.review import Review
from boxview.model.errors import BoxviewError, counted
from boxview.ui.features.grids import GALLERY, Grids
from boxview.ui.features.side_panels import SidePanels
from boxview.ui.shell.actions import Action, ActionTable
from boxview.ui.shell.controls import (
    Grow,
    Symbol,
    ThinBar,
    button,
    column,
    described,
    holding,
    icon_button,
    label,
    row,
)
from boxview.ui.shell.dialogs import Answer, ask
from boxview.ui.shell.icons import icon
from boxview.ui.shell.inspector import Inspector
from boxview.ui.shell.state import IMAGE_VIEW, Mark, State
from boxview.ui.shell.text import shortened, tooltip
from boxview.ui.shell.window import MainWindow


class Reviewing(QObject):
    """Its actions are about the current image, or those selected in the Gallery."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state, self._inspector = window, window.state, window.inspector
        self._grids, table = window.feature(Grids), window.action_table
        entries: list[tuple[str, str, Callable[[Review], object], str, str | None]] = [
            ("review", "Mark reviewed and go on", self._review_and_go_on, "Space", "check"),
            ("unreview", "Mark not reviewed", self._unreview, "Shift+Space", None),
            ("flag", "Flag with a note…", self._flag, "F", "flag"),
            ("unflag", "Take the flag away", self._unflag, "Shift+F", None),
        ]
        for name, text, run, key, glyph in entries:
            act, enabled = partial(self._use, run), partial(self._applies, name == "review")
            table.add(
                Action(
                    name,
                    text,
                    act,
                    "Dataset",
                    30,
                    (key,),
                    glyph,
                    enabled=enabled,
                    needs="an image in the Image view or the Gallery",
                    contexts=("image",),
                )
            )
        table.add(
            Action(
                "restart_review",
                "Start the review over…",
                partial(self._use, self._restart),
                "Dataset",
                30,
                enabled=lambda: bool(
                    self._inspector.review and self._inspector.review.reviewed.any()
                ),
            )
        )
        table["review"].setAutoRepeat(False)  # a held key would mark images that nobody saw
        strip = ReviewStrip(window.state, window.inspector, table)
        window.feature(SidePanels).images.body.addWidget(strip)
        window.state.image_markers.insert(0, self._mark_image)
        window.inspector.review_changed.connect(table.refresh)
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate:
            self._use(Review.refresh)  # another window may have marked some
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            on_control = isinstance(self._window.focusWidget(), QAbstractButton | QComboBox)
            if on_control and event.key() == Qt.Key.Key_Space:
                event.accept()  # Space presses the control that has the keyboard
                return True
        return False

    def _use(self, run: Callable[[Review], object]) -> None:
        try:
            if self._inspector.review is not None:
                run(self._inspector.review)
        except BoxviewError as error:
            self._window.notices.post("review", str(error), "error")

    def _applies(self, needs_sight: bool) -> bool:
        state = self._state
        in_sight = state.view in (IMAGE_VIEW, GALLERY) or not needs_sight
        return self._inspector.review is not None and state.image is not None and in_sight

    def _review_and_go_on(self, review: Review) -> None:
        images, following = self._grids.chosen_images(), self._state.neighbour(1)
        if self._state.view == GALLERY:
            items = self._grids.gallery.items
            after = items[np.flatnonzero(np.isin(items, images)).max(initial=-1) + 1 :]
            following = int(after[0]) if len(after) else None
        review.set_reviewed(images)
        document = self._state.document
        if document is not None and len(empty := document.seen_empty(images)):
            text = f"mark {counted(len(empty), 'image')} as background"
            self._state.edit_many(len(empty), text, lambda editor: editor.set_background(empty))
        if following is not None:
            self._state.go_to(following)
            return
        done, total = review.progress()
        left = (
            f"{counted(total - done, 'image')} still to review" if done < total else "all reviewed"
        )
        self._window.status.say(f"That was the last image; {left}")

    def _unreview(self, review: Review) -> None:
        review.set_reviewed(self._grids.chosen_images(), False)

    def _unflag(self, review: Review) -> None:
        review.unflag(self._grids.chosen_images())

    def _flag(self, review: Review) -> None:
        if not len(images := self._grids.chosen_images()):
            return
        first = int(images[0])
        name = shortened(self._state.data.images.name(first), 40)
        title = f"Flag {name if len(images) == 1 else counted(len(images), 'image')}"
        note = described(QLineEdit(review.notes.get(first, "")), "Note", "What to look at here")
        note.setPlaceholderText("A note, if you like")

        def flag() -> None:
            self._use(lambda _: review.flag(images, note.text().strip()))

        ask(self._window, title, "", Answer("Flag", flag, "primary"), details=[note])
        note.setFocus()

    def _restart(self, review: Review) -> None:
        images = self._state.data.images.among(review.reviewed)
        text = f"{counted(len(images), 'image')} will count as not reviewed. Flags and notes stay."
        forget = partial(self._use, lambda _: review.set_reviewed(images, False))
        ask(self._window, "Start the review over?", text, Answer("Start over", forget, "danger"))

    def _mark_image(self, image: int) -> Mark | None:
        review, problems = self._inspector.review, self._inspector.problems
        if review is not None and (review.flagged[image] or image in review.notes):
            return Mark("flag-fill", "link", review.notes.get(image, "Flagged"))
        if review is None or not review.reviewed[image]:
            return None
        errors = (
            (group for group in problems.groups if group.severity == "error") if problems else ()
        )
        if any(image in group.findings.images for group in errors):
            return None  # an error stays in sight
        return Mark("check", "good", "Reviewed")


class ReviewStrip(QFrame):
    def __init__(self, state: State, inspector: Inspector, actions: ActionTable) -> None:
        super().__init__()
        self._state, self._inspector = state, inspector
        self.setProperty("look", "footer")
        self.note = label(wrap=True)
        unflag = icon_button(
            "x", "Take the flag away (Shift+F)", lambda: actions["unflag"].trigger()
        )
        symbol = Symbol(icon("flag-fill", "link"))
        self._flag = holding(row(symbol, Grow(self.note), unflag, margins=(6, 0, 2, 2)))
        tip = "Space marks an image reviewed and goes on\nClick to show those still to review"
        self._done = button("Reviewed", lambda: inspector.write("is:unreviewed"), tip, "picker")
        tip = "F flags an image, with a note\nClick to show the flagged images"
        self._flagged = button("Flagged", lambda: inspector.write("is:flagged"), tip, "link")
        self._bar = ThinBar("Review progress")
        counts = row(self._done, None, self._flagged, gap=0)
        bar = row(self._bar, margins=(6, 0, 6, 0))
        self.setLayout(column(self._flag, counts, bar, margins=(6, 5, 6, 9), gap=3))
        inspector.review_changed.connect(self._show_progress)
        state.filter_changed.connect(self._show_progress)  # as when images come or go
        state.image_changed.connect(self._show_flag)

    def _show_progress(self) -> None:
        review = self._inspector.review
        done, total = review.progress() if review else (0, self._state.data.images.count)
        flagged = review.flag_count() if review else 0
        self._done.setText(f"{done:,} of {total:,} reviewed")
        self._flagged.setText(counted(flagged, "flag"))
        self._flagged.setVisible(flagged > 0)
        self._bar.show_progress(done, max(total, 1))
        self._show_flag()

    def _show_flag(self) -> None:
        review, image = self._inspector.review, self._state.image
        note = None
        if review is not None and image is not None:
            note = review.notes.get(image, "Flagged" if review.flagged[image] else None)
        self.note.setText(shortened(note or "", 160))
        self.note.setToolTip(tooltip(note or ""))
        self._flag.setVisible(note is not None)

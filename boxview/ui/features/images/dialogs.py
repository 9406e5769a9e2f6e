"""Asking where images go: a split to move or add them to, new shares, one of two copies."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QPoint, QSize
from PySide6.QtWidgets import QLineEdit, QWidget

from boxview.analysis.checks.pixels import Pictures
from boxview.analysis.splitting import parse_shares
from boxview.document.document import Document
from boxview.document.editor import Editor
from boxview.document.images.adding import (
    Additions,
    add,
    plan_additions,
    split_named,
    training_split,
)
from boxview.document.images.resplitting import Resplit, plan_resplit
from boxview.model.arrays import Ints
from boxview.model.errors import BoxviewError, counted
from boxview.model.images import ImageTable
from boxview.model.splits import matching_splits, split_role
from boxview.ui.features.importing.preview import (
    ImportPreview,
    Outline,
    Sample,
    make_samples,
    outlines_of,
)
from boxview.ui.shell.controls import (
    Grow,
    button,
    combo,
    described,
    label,
    select_key,
    set_look,
    show_text,
)
from boxview.ui.shell.dialogs import Answer, ask
from boxview.ui.shell.state import Mark
from boxview.ui.shell.text import shortened
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.choosing import Picker
from boxview.ui.widgets.forms import ClassCounts, WorkingDialog, form_layout, seed_field
from boxview.ui.widgets.rows import Row


def _split_choices(images: ImageTable) -> list[str]:
    """Return the dataset's splits, and the usual ones that it lacks."""
    own = list(filter(None, images.splits()))
    return [*own, *(name for name in ("train", "val", "test") if not matching_splits(name, own))]


class SplitPicker(Picker[str]):
    def __init__(self, window: MainWindow, images: Ints) -> None:
        name, tip = f"Move {counted(len(images), 'image')} to", "Type a split's name, then Enter"
        super().__init__(window, name, tip, "Splits", "")
        self._window, self._images = window, images
        table = window.state.data.images
        self._counts, own = table.splits(), table.split_of(int(images[0]))
        window.state.document_changed.connect(self.close)
        first = next(each for each in _split_choices(table) if each != own)
        centre = window.mapToGlobal(window.rect().center())
        self.pop_up(centre - QPoint(140, 90), QSize(280, 180), first)

    def offers(self, typed: str) -> list[str]:
        known = _split_choices(self._window.state.data.images)
        found = [name for name in known if name.casefold().startswith(typed.casefold())]
        return found + ([typed] if typed and typed not in found else [])

    def describe(self, offer: str) -> Row:
        if offer in self._counts:
            return Row(offer, count=f"{self._counts[offer]:,}", mark=Mark("folder"))
        return Row(offer, count="new split", mark=Mark("plus", "link"))

    def take(self, offer: str) -> None:
        state, what = self._window.state, f"{counted(len(self._images), 'image')} to {offer}"

        def move(editor: Editor) -> None:
            assert state.document is not None
            split = split_named(editor.data.images, state.document.source, offer)
            editor.set_split(self._images, split)

        say, done = self._window.status.say, f"Moved {what} · Ctrl+Z undoes it"
        state.edit_many(len(self._images), f"move {what}", move, lambda _: say(done))


class _EditDialog(WorkingDialog):
    """Says what an edit would do, and then makes it."""

    def __init__(self, window: MainWindow, document: Document, title: str, verb: str) -> None:
        super().__init__(window, window.tasks, title)
        self._window, self._document, self._data = window, document, document.data.snapshot()
        self._edit: Callable[[], object] | None = None
        self.summary, self.notes = label(look="strong", wrap=True), label(wrap=True)
        self.main = self.main_button(verb, self._apply, "Make it one undo step")
        window.state.document_changed.connect(self.reject)

    def outdate(self) -> None:
        super().outdate()
        self.offer("Working it out…", [], None)

    def offer(self, summary: str, notes: list[str], edit: Callable[[], object] | None) -> None:
        self._edit = edit
        show_text(self.summary, summary, "strong")
        self.notes.setText("\n".join(notes))
        self.main.setEnabled(edit is not None)

    def fail(self, error: BoxviewError) -> None:
        self.offer(str(error), [], None)
        set_look(self.summary, "error")

    def _apply(self) -> None:
        if self._edit is not None:
            self.finish(self._edit)


class AddDialog(_EditDialog):
    def __init__(
        self, window: MainWindow, document: Document, paths: Sequence[str], dropped: bool
    ) -> None:
        super().__init__(window, document, "Add pictures", "Add")
        self._paths, table = paths, self._data.images
        choices = [(name, name) for name in _split_choices(table)]
        choices = choices if any(table.splits()) else [("", "No split"), *choices]
        self.split = combo("Split", "The split that they join", choices)
        select_key(self.split, training_split(table))
        form_layout(form := QWidget(), [("Split", self.split)])
        copied = label("A save copies them into the dataset. The originals stay.", "muted")
        buttons = [None, self.meter, self.cancel_button(), self.main]
        opening = partial(self.finish, partial(window.opener.open, paths[0]))
        other = [button("Open instead", opening, "Open it as a dataset")] if dropped else []
        self.lay_out(self.summary, self.notes, None, form, copied, buttons=[*other, *buttons])
        self.resize(520, 280)
        self.outdate()

    def work_out(self) -> None:
        options = self._document.request.options
        work = partial(plan_additions, self._data.images, self._paths, options)
        self.job.start("Looking at the pictures", work, self._show, self.fail, quiet=True)

    def _show(self, additions: Additions) -> None:
        count = len(additions.images)
        where = shortened(os.path.basename(self._paths[0]), 40)
        summary = f"{counted(count, 'new picture')}" + (
            f" from {where}" if not self._paths[1:] else ""
        )
        self.offer(summary, additions.notes, partial(self._add, additions) if count else None)

    def _add(self, additions: Additions) -> None:
        window, split, count = self._window, self.split.currentData(), len(additions.images)
        what = counted(count, "image") + (f" to {split}" if split else "")

        def show(added: Ints) -> None:
            window.state.go_to(int(added[0]))
            window.status.say(f"Added {what}; not saved yet")

        window.state.edit_many(count, f"add {what}", lambda e: add(e, additions, split), show)


class SplitDialog(_EditDialog):
    def __init__(self, window: MainWindow, document: Document) -> None:
        super().__init__(window, document, "Split the dataset", "Split")
        self._pictures = Pictures(self._data.images)
        own = {split_role(name): name for name in reversed(self._data.images.splits())}
        usual = f"{own.get('train', 'train')}=0.8, {own.get('val', 'val')}=0.2"
        self.shares = described(QLineEdit(usual), "Shares", "Each split's share of the images")
        self.seed = seed_field("Decides which images move")
        self.counts = ClassCounts("Each class's boxes in each split, afterwards")
        form_layout(form := QWidget(), [("Shares", self.shares), ("Seed", self.seed)])
        how = label("Related images stay together, and as few as possible move.", "muted")
        buttons = [None, self.meter, self.cancel_button(), self.main]
        self.lay_out(how, form, self.summary, Grow(self.counts), self.notes, buttons=buttons)
        self.resize(600, 560)
        self.shares.textChanged.connect(self.outdate)
        self.seed.valueChanged.connect(self.outdate)
        self.outdate()

    def outdate(self) -> None:
        super().outdate()
        self.counts.setEnabled(False)

    def work_out(self) -> None:
        try:
            shares = parse_shares(self.shares.text())
        except BoxviewError as error:
            self.fail(error)
            return
        source, seed = self._document.source, self.seed.value()
        work = partial(plan_resplit, self._data, source, shares, seed, pictures=self._pictures)
        self.job.start("Finding related images", work, self._show, self.fail, quiet=True)

    def _show(self, plan: Resplit) -> None:
        rows = zip(self._data.classes.names, *plan.boxes.values(), strict=True)
        self.counts.fill(["Class", *(name or "no split" for name in plan.boxes)], list(rows))
        self.counts.setEnabled(True)
        summary = f"{counted(plan.count, 'image')} to move, which gives {plan.summary()}"
        self.offer(summary, plan.notes, partial(self._move, plan) if plan.count else None)

    def _move(self, plan: Resplit) -> None:
        window, what = self._window, counted(plan.count, "image")
        text, done = f"move {what} between splits", f"Moved {what}: {plan.summary()}; not saved yet"
        window.state.edit_many(plan.count, text, plan.apply, lambda _: window.status.say(done))


def compare(window: MainWindow, choices: dict[int, str], remove: Callable[[int], object]) -> None:
    """Show two copies with their labels. Choices has each one's button; Enter is the first's."""
    data = window.state.data.snapshot()

    def show(samples: list[Sample]) -> None:
        preview, captioned = ImportPreview(), []
        for image, sample in zip(choices, samples, strict=True):
            facts = data.images.split_of(image), counted(len(data.boxes.rows_of(image)), "box")
            captioned.append(replace(sample, facts=tuple(filter(None, facts))))
        preview.show_samples(captioned[::-1])
        preview.setMinimumSize(820, 380)
        usual, other = (Answer(text, partial(remove, image)) for image, text in choices.items())
        text = (
            "The one that you remove takes its labels along. A save keeps it in .boxview/removed."
        )
        answers = other, replace(usual, look="primary")
        dialog = ask(
            window, "One picture, twice", text, *answers, decline="Keep both", details=[preview]
        )
        window.state.document_changed.connect(dialog.reject)

    def outlines(image: int) -> list[Outline]:
        return outlines_of(data, data.boxes.rows_of(image).tolist())

    window.tasks.start("Reading", lambda _: make_samples(data, list(choices), outlines), show)

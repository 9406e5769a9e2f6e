"""What the window shows. Views listen to this, and never to each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor

from boxview.document.document import Document
from boxview.document.editor import Change, Editor
from boxview.model.arrays import NO_ROWS, Bools, Floats, Ints, among, unique
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.colours import class_colour
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, Cancelled
from boxview.model.forms import Form
from boxview.model.images import ImageTable
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.progress import Progress
from boxview.ui.shell.form_cache import FormCache
from boxview.ui.shell.tasks import Tasks

if TYPE_CHECKING:
    from boxview.document.inspection import Inspection

IMAGE_VIEW = "Image"
DIGITS = range(1, 10)  # the keys that stand for classes
BULK = 200  # an edit of more boxes or images is made on a thread
_QUICK_SECONDS = 0.02  # one that ends so soon greys out nothing, and refuses no key
_EDITING = "A large edit is under way. Try again in a moment."

Result = TypeVar("Result")


class Drag(Struct, frozen=True):
    """Edges that the mouse holds but that are no edit yet. A box being drawn has no rows."""

    rows: Ints
    edges: Floats
    form: Form | None = None  # of a single one, where its shape does not just follow the edges

    @classmethod
    def of(cls, rows: Ints, form: Form) -> Drag:
        return cls(rows, form.edges[None], form)


class Mark(Struct, frozen=True):
    icon: str  # a Phosphor name; "" keeps the place free
    colour: str = "muted"  # of the theme
    tip: str = ""


class State(QObject):
    """Read the attributes freely, but change them through the methods."""

    document_changed = Signal()  # everything may differ; image_changed follows
    edited = Signal(object)  # the Document's Change
    image_changed = Signal()
    selection_changed = Signal()
    drag_changed = Signal()
    appearance_changed = Signal()  # hidden classes, colours, the active class, image marks
    filter_changed = Signal()  # shown_images or a mask
    view_changed = Signal()
    blocked_changed = Signal()
    settling = Signal()  # finish typing and drop any drag, since something else is about to act
    refused = Signal(str)  # why an edit or an action could not be done
    shapes_failed = Signal(str)  # why they cannot be read; sent in the middle of painting

    def __init__(self, parent: QObject, tasks: Tasks) -> None:
        super().__init__(parent)
        # While this holds, another thread is changing the document and its inspection. Leave both
        # alone: data is as it was before, and tasks.when_free waits for the end.
        self.editing = False
        self._tasks = tasks
        self._unheard: list[Change] = []  # by the views, which get them afterwards
        self.view = IMAGE_VIEW
        self.came_from: str | None = None  # the view that Esc leads back to
        self.inspection: Inspection | None = None
        self.image_markers: list[Callable[[int], Mark | None]] = []  # the first answer shows
        self._blocks: list[str] = []
        self._unsubscribe: Callable[[], None] | None = None
        # While edits are blocked, a save may be replacing the very file that would be read.
        self.forms = FormCache(lambda: not self._blocks, self.shapes_failed.emit)
        self.image_changed.connect(lambda: self.forms.clear())
        self._reset(None)

    def _reset(self, document: Document | None) -> None:
        self.document = document
        self.forms.clear()
        # Empty while nothing is open, so that views need no special case.
        self.data: Dataset = (
            document.data if document else Dataset(ImageTable.of([], []), BoxTable(), ClassTable())
        )
        self.image: int | None = None
        self.selection = NO_ROWS  # sorted living rows, of any images
        self.drag: Drag | None = None
        self.active_class = next(iter(self.data.classes.order), None)  # what a new box gets
        self.hidden_classes: frozenset[int] = frozenset()
        self.boxes_hidden = False
        self.image_mask: Bools | None = None  # the filter's; None keeps all
        self._box_mask: Bools | None = None
        self._kept: set[int] = set()  # images that stopped matching while the user was on them
        self.chosen_digits = self._commonest_classes()  # class ids, by digit
        self._list_images()
        self._colours: Mapping[str, QColor] = {}

    # The document

    def set_document(
        self, document: Document | None, image: int | None = None, *, inspected: bool = True
    ) -> None:
        self.finish_editing()
        if self._unsubscribe is not None:
            self._unsubscribe()
        if self.inspection is not None:
            self.inspection.close()
        self.inspection = None
        if document is not None and inspected:
            from boxview.document.inspection import Inspection

            self.inspection = Inspection(document)  # it must hear of edits first
        self.came_from = None
        self._unsubscribe = document.editor.subscribe(self._follow) if document else None
        self._reset(document)
        self.image = self.data.images.first_with_picture() if image is None else image
        self.document_changed.emit()
        self.image_changed.emit()

    @property
    def blocked(self) -> str | None:
        """Why nothing can be edited just now."""
        return _EDITING if self.editing else self._blocks[-1] if self._blocks else None

    @property
    def editable(self) -> bool:
        return self.document is not None and not self.blocked

    def block(self, reason: str) -> Callable[[], None]:
        """Refuse all edits until the returned function is called."""
        self.finish_editing()
        self._blocks.append(reason)
        self.blocked_changed.emit()

        def release() -> None:
            self._blocks.remove(reason)
            self.blocked_changed.emit()

        return release

    def edit(self, text: str, change: Callable[[Editor], object], merge_key: object = None) -> bool:
        """Make one undo step, or tell the user why not. The text completes "Undo …"."""
        if self.document is None or self.blocked:
            self.refused.emit(self.blocked or "Open a dataset first.")
            return False
        try:
            with self.document.editor.step(text, merge_key):
                change(self.document.editor)
        except BoxviewError as error:
            self.refused.emit(str(error))
            return False
        return True

    def edit_many(
        self,
        count: int,
        text: str,
        change: Callable[[Editor], Result],
        then: Callable[[Result], object] | None = None,
        merge_key: object = None,
    ) -> None:
        """Like edit, for so many boxes or images. Change may run on a thread; then follows it."""
        title = text[:1].upper() + text[1:]

        def work(editor: Editor, progress: Progress) -> Result:
            with editor.step(text, merge_key):
                result = change(editor)
                progress.report(title)  # the last moment to cancel
            return result

        self.carry_out(count, title, work, then)

    def travel(self, back: bool, then: Callable[[Change | None], object]) -> None:
        """Undo or redo the step that is next."""
        assert self.document is not None
        history = self.document.editor.history
        step = (history.done if back else history.undone)[-1]
        title, go = ("Undoing", Editor.undo) if back else ("Redoing", Editor.redo)
        count = len(step.delta.boxes) + len(step.delta.images)
        self.carry_out(count, title, lambda editor, _: go(editor), then)

    def carry_out(
        self,
        count: int,
        title: str,
        work: Callable[[Editor, Progress], Result],
        then: Callable[[Result], object] | None,
        failed: Callable[[BoxviewError], object] | None = None,
    ) -> None:
        """Change so many boxes or images, on a thread if they are many."""
        if count > BULK:
            self.settle()
        document, then = self.document, then or (lambda _: None)
        if document is None or self.blocked:
            self.refused.emit(self.blocked or "Open a dataset first.")
            return

        def fail(error: BoxviewError) -> None:
            if failed is not None:
                failed(error)
            elif not isinstance(error, Cancelled):
                self.refused.emit(str(error))

        if count > BULK:
            self.editing, self.data = True, document.data.snapshot()
            ends = partial(self._catch_up, then), partial(self._catch_up, fail)
            self._tasks.start(title, partial(work, document.editor), *ends, alone=True)
            self._tasks.wait_until_free(_QUICK_SECONDS if count < 20 * BULK else 0)
            if self.editing:
                self.blocked_changed.emit()
            return
        try:
            result = work(document.editor, Progress())
        except BoxviewError as error:
            fail(error)
        else:
            then(result)

    def _catch_up(self, then: Callable[[Result], object], outcome: Result) -> None:
        assert self.document is not None
        self.editing, self.data = False, self.document.data
        while self._unheard:
            self._follow(self._unheard.pop(0))
        self.blocked_changed.emit()
        then(outcome)

    def reshape(self, text: str, row: int, form: Form, merge_key: object = None) -> bool:
        return self.edit(text, partial(self._reshape, {row: form}), merge_key)

    def reshape_all(
        self,
        text: str,
        forms: Mapping[int, Form],
        then: Callable[[None], object] | None = None,
        merge_key: object = None,
    ) -> None:
        self.edit_many(len(forms), text, partial(self._reshape, forms), then, merge_key)

    def _reshape(self, forms: Mapping[int, Form], editor: Editor) -> None:
        """A format may want one kind throughout, so a row takes another only with the rest."""
        boxes, rows = editor.data.boxes, list(forms)
        changing = {form.kind: form for row, form in forms.items() if form.kind != boxes.kind[row]}
        for kind, form in changing.items():
            whole = int(np.count_nonzero(boxes.alive & (boxes.kind != kind))) <= len(rows)
            if why := self.refusal(form, converting=whole):
                raise BoxviewError(why)
        editor.reshape(rows, [*forms.values()])

    def refusal(self, form: Form, *, converting: bool = False) -> str | None:
        """Say why the files could not hold a shape or keypoints."""
        return None if self.document is None else self.document.refusal(form, converting=converting)

    def settle(self) -> None:
        self.settling.emit()

    def finish_editing(self) -> None:
        """Settle, and hold up the window until no other thread is changing the document."""
        self.settle()
        while self.editing:
            self._tasks.wait_until_free()

    @property
    def whole_pixels(self) -> bool:
        return self.document is not None and self.document.source.reading.whole_pixels

    @property
    def notation(self) -> Notation:
        """That of the dataset's files, or pixel corners while it has none."""
        own = self.document.source.reading.notation if self.document else None
        return own or NOTATIONS["xyxy"]

    def _follow(self, change: Change) -> None:
        if self.editing:
            self._unheard.append(change)
            return
        if change.classes:
            living = self.data.classes.order
            self.hidden_classes &= frozenset(living)
            if self.active_class not in living:
                self.active_class = next(iter(living), None)
        before = len(self.selection)
        self.selection = self.selection[self.data.boxes.alive[self.selection]]
        image = self.image
        if len(change.image_rows):
            self._follow_images()
        self.edited.emit(change)
        if len(change.image_rows):
            self.filter_changed.emit()
        if self.image != image:
            self.image_changed.emit()
        if len(self.selection) != before:
            self.selection_changed.emit()

    def _follow_images(self) -> None:
        """List the images afresh, and leave one that has gone. New ones count as matching."""
        images, mask = self.data.images, self.image_mask
        if mask is not None:
            self.image_mask = np.pad(mask, (0, len(images) - len(mask)), constant_values=True)
        self._list_images()
        if self.image is None or not images.alive[self.image]:
            nearest = self.neighbour(1), self.neighbour(-1), images.first_with_picture()
            self.image, self.drag = next((i for i in nearest if i is not None), None), None
            self._list_images()  # that one may be a kept one

    def _list_images(self) -> None:
        """A kept image is listed while it is the current one, and A and D always stop at it."""
        rank = self.data.images.rank
        self.shown_images = self._matching_and(self._kept & {self.image})  # ids, in order
        self._shown_ranks = rank[self.shown_images]
        self._route = self._matching_and(self._kept) if self._kept else self.shown_images
        self._route_ranks = rank[self._route] if self._kept else self._shown_ranks

    def _matching_and(self, others: set[int]) -> Ints:
        mask = self.image_mask
        if mask is not None and others:
            mask = mask.copy()
            mask[list(others)] = True
        return self.data.images.among(mask)

    # The current image and the selection

    @property
    def image_size(self) -> tuple[int, int]:
        return (1, 1) if self.image is None else self.data.images.size_of(self.image)

    def rows_here(self) -> Ints:
        return NO_ROWS if self.image is None else self.data.boxes.rows_of(self.image)

    def visible_here(self) -> Ints:
        """Return the current image's rows that are not hidden."""
        rows = NO_ROWS if self.boxes_hidden else self.rows_here()
        hidden = list(self.hidden_classes)
        return rows[~np.isin(self.data.boxes.label[rows], hidden)] if hidden else rows

    def selected_here(self) -> Ints:
        rows = self.rows_here()
        return rows[among(rows, self.selection)]

    def only_selected(self) -> int | None:
        """Return the selected row, if there is just one and it is on the current image."""
        alone = len(self.selection) == 1 and len(self.selected_here()) == 1
        return int(self.selection[0]) if alone else None

    def shown_form(self, row: int) -> Form:
        return self.forms.of(self.data, np.array([row]))[0]

    def go_to(self, image: int, select: ArrayLike = ()) -> None:
        """Make an image the current one, with these rows selected."""
        if image != self.image and self.data.images.alive[image]:
            self.settle()
            before, self.image = self.image, image
            if self._kept & {before, image}:
                self._list_images()
                self.filter_changed.emit()
            self.image_changed.emit()
        self.select(select)

    def neighbour(self, steps: int) -> int | None:
        """Return the shown or kept image that many places after the current one, if any."""
        if self.image is None:
            return None
        rank = self.data.images.rank[self.image]
        if steps > 0:
            place = int(self._route_ranks.searchsorted(rank, side="right")) + steps - 1
        else:
            place = int(self._route_ranks.searchsorted(rank)) + steps
        return int(self._route[place]) if 0 <= place < len(self._route) else None

    def place_of(self, image: int | None) -> int | None:
        """Return an image's position in shown_images."""
        if image is None:
            return None
        place = int(self._shown_ranks.searchsorted(self.data.images.rank[image]))
        found = place < len(self.shown_images) and self.shown_images[place] == image
        return place if found else None

    def select(self, rows: ArrayLike) -> None:
        wanted = unique(np.asarray(rows, dtype=np.int64))
        chosen = wanted[self.data.boxes.alive[wanted]]
        if not np.array_equal(chosen, self.selection):
            self.selection = chosen
            self.selection_changed.emit()

    def set_drag(self, drag: Drag | None) -> None:
        if drag is not None or self.drag is not None:
            self.drag = drag
            self.drag_changed.emit()

    def show_view(self, title: str, *, visit: bool = False) -> None:
        """After a visit, Esc leads back to the present view."""
        if title != self.view:
            self.settle()
            self.came_from, self.view = self.view if visit else None, title
            self.view_changed.emit()

    # Appearance

    def colour_of(self, class_id: int, classes: ClassTable | None = None) -> QColor:
        entry = (classes or self.data.classes)[class_id]
        return self._colours.get(entry.name) or QColor(class_colour(entry.number))

    def set_colours(self, by_name: Mapping[str, QColor]) -> None:
        self._colours = by_name
        self.appearance_changed.emit()

    def set_active_class(self, class_id: int) -> None:
        self.active_class = class_id
        self.appearance_changed.emit()

    def digits(self) -> dict[int, int]:
        """Return the class of each digit that has one. Free digits go to the others in order."""
        classes = self.data.classes
        chosen = {digit: i for digit, i in self.chosen_digits.items() if classes[i].alive}
        free = (digit for digit in DIGITS if digit not in chosen)
        others = (i for i in classes.order if i not in chosen.values())
        return chosen | dict(zip(free, others, strict=False))

    def give_digit(self, digit: int, class_id: int) -> None:
        """The class that had the digit gets this one's former digit."""
        digits = self.digits()
        former = next((each for each, owner in digits.items() if owner == class_id), None)
        if former is not None:
            del digits[former]
            if digit in digits:
                digits[former] = digits[digit]
        self.set_digits(digits | {digit: class_id})

    def set_digits(self, digits: dict[int, int]) -> None:
        self.chosen_digits = digits
        self.appearance_changed.emit()

    def _commonest_classes(self) -> dict[int, int]:
        """Only in a list that is too long for all to have a digit."""
        order = self.data.classes.order
        if len(order) <= len(DIGITS):
            return {}
        counts = self.data.boxes_per_class().tolist()
        return dict(zip(DIGITS, sorted(order, key=lambda i: -counts[i]), strict=False))

    def hide_classes(self, class_ids: Iterable[int]) -> None:
        """Hide exactly these. Their boxes leave the selection, so that no key edits them unseen."""
        self.hidden_classes = frozenset(class_ids)
        labels = self.data.boxes.label[self.selection]
        self.select(self.selection[~np.isin(labels, list(self.hidden_classes))])
        self.appearance_changed.emit()

    def show_classes_of(self, rows: ArrayLike) -> None:
        labels = self.data.boxes.label[np.asarray(rows, dtype=np.int64)]
        self.hide_classes(self.hidden_classes - set(labels.tolist()))

    def hide_boxes(self, hidden: bool) -> None:
        self.boxes_hidden = hidden
        if hidden:
            self.select(NO_ROWS)
        self.appearance_changed.emit()

    def mark_of(self, image: int) -> Mark | None:
        return next(filter(None, (marker(image) for marker in self.image_markers)), None)

    # The filter

    @property
    def box_mask(self) -> Bools | None:
        """The filter's, by row. Boxes added since it was set count as matching."""
        mask, count = self._box_mask, len(self.data.boxes)
        if mask is not None and len(mask) < count:
            self._box_mask = np.pad(mask, (0, count - len(mask)), constant_values=True)
        return self._box_mask

    def matches(self, rows: Ints) -> Bools:
        """Tell which rows are not dimmed."""
        if (mask := self.box_mask) is None:
            return np.ones(len(rows), dtype=bool)
        if self.image in self._kept:
            return np.asarray(mask[rows] | (self.data.boxes.image[rows] == self.image))
        return mask[rows]

    def shown_boxes(self) -> Bools:
        """Tell for each row whether it is alive, matches the filter and is of no hidden class."""
        boxes, mask = self.data.boxes, self.box_mask
        shown = boxes.alive.copy() if mask is None else boxes.alive & mask
        if self.hidden_classes:
            shown &= ~np.isin(boxes.label, list(self.hidden_classes))
        return shown

    def set_filter(self, images: Bools | None, boxes: Bools | None, *, again: bool = False) -> None:
        """Narrow the image list, navigation and export, and dim the other boxes.

        When the same query is run again, the image that the user works on stays.
        """
        kept = self._kept if again else set()
        at_work = self.view == IMAGE_VIEW and self.place_of(self.image) is not None
        if again and at_work and self.image is not None:
            kept.add(self.image)
        self._kept = set() if images is None else {each for each in kept if not images[each]}
        self.image_mask, self._box_mask = images, boxes
        self._list_images()
        self.filter_changed.emit()

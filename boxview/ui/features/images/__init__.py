"""Removing and adding images, moving them between splits, and marking them as background."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFileDialog

from boxview.files.survey import kind_of
from boxview.model.errors import counted
from boxview.ui.features.grids import GALLERY, Grids
from boxview.ui.features.images.remedies import image_remedies, remove_images
from boxview.ui.features.problems import ProblemList
from boxview.ui.features.side_panels import SidePanels
from boxview.ui.shell.actions import Action
from boxview.ui.shell.dialogs import choose_paths
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.window import MainWindow

_FILES_LOOKED_AT = 2000  # to tell a dropped folder of pictures from a dataset


class ManagingImages(QObject):
    """Its actions are about the current image, or those selected in the Gallery."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._grids = window.feature(Grids)
        self._list = window.feature(SidePanels).images.list
        window.action_table.add(*self._actions())
        window.drop_handlers.append(self._take_drop)
        window.installEventFilter(self)
        remedies = window.feature(ProblemList).remedies
        for kind, own in image_remedies(window, self._split).items():
            remedies[kind] = [*own, *remedies.get(kind, ())]

    def _actions(self) -> Iterator[Action]:
        state = self._state
        for name, text, run, keys in (
            ("background", "Mark as background", partial(self._mark, True), ("0",)),
            ("to_label", "Mark as still to label", partial(self._mark, False), ()),
            ("move_images", "Move to a split…", self._move, ("Ctrl+M",)),
            ("remove_images", "Remove from the dataset", self._remove, ("Shift+Del",)),
        ):
            yield Action(
                name, text, run, "Dataset", 35, keys, enabled=self._in_sight, contexts=("image",)
            )
        yield Action(
            "remove_matching",
            "Remove all that match the filter",
            lambda: remove_images(self._window, state.shown_images),
            "Dataset",
            36,
            enabled=lambda: (
                state.editable and 0 < len(state.shown_images) < state.data.images.count
            ),
        )
        yield Action(
            "split",
            "Split…",
            self._split,
            "Dataset",
            36,
            tip="Give the splits new shares, moving as few images as that takes",
            enabled=lambda: state.editable,
        )
        for name, text, mode in (
            ("add_pictures", "Add pictures…", QFileDialog.FileMode.ExistingFiles),
            ("add_folder", "Add a folder of pictures…", QFileDialog.FileMode.Directory),
        ):
            browse = partial(self._browse, text.rstrip("…"), mode)
            yield Action(name, text, browse, "File", 10, enabled=lambda: state.editable)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Del gets here only while no box is selected, which it would delete."""
        pressed = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress
        if not (isinstance(event, QKeyEvent) and pressed and event.key() == Qt.Key.Key_Delete):
            return False
        if self._state.blocked:  # the table of actions says why
            return False
        if self._state.view == GALLERY or self._list.hasFocus():
            if not event.isAutoRepeat():  # a held key would remove images that nobody saw
                self._remove()
        elif self._state.view == IMAGE_VIEW and self._state.image is not None:
            self._window.status.say("No box is selected · Shift+Del removes the image")
        return True

    def _in_sight(self) -> bool:
        state = self._state
        return state.editable and state.image is not None and state.view in (IMAGE_VIEW, GALLERY)

    def _remove(self) -> None:
        remove_images(self._window, self._grids.chosen_images())

    def _mark(self, background: bool) -> None:
        state, images = self._state, self._grids.chosen_images()
        boxes = int(state.data.boxes_per_image()[images].sum())
        if boxes and not background:
            state.refused.emit("Only an image without boxes can be still to label.")
            return
        text = f"{counted(len(images), 'image')} as {'background' if background else 'to label'}"
        deleted = f", and deleted {counted(boxes, 'box')}" if boxes else ""
        state.edit_many(
            len(images),
            f"mark {text}",
            lambda editor: editor.set_background(images, background),
            lambda _: self._window.status.say(f"Marked {text}{deleted} · Ctrl+Z undoes it"),
        )

    def _move(self) -> None:
        from boxview.ui.features.images.dialogs import SplitPicker

        if len(images := self._grids.chosen_images()):
            SplitPicker(self._window, images)

    def _split(self) -> None:
        from boxview.ui.features.images.dialogs import SplitDialog

        if self._state.document is not None and self._state.editable:
            SplitDialog(self._window, self._state.document).open()

    def _browse(self, title: str, mode: QFileDialog.FileMode) -> None:
        if (document := self._state.document) is not None:
            near = os.path.dirname(document.storage.home)
            choose_paths(self._window, title, near, mode, self._add)

    def _add(self, paths: Sequence[str], *, dropped: bool = False) -> None:
        from boxview.ui.features.images.dialogs import AddDialog

        if (document := self._state.document) is not None:
            AddDialog(self._window, document, paths, dropped).open()

    def _take_drop(self, paths: Sequence[str]) -> bool:
        paths = list(map(os.path.normpath, paths))
        own = len(paths) == 1 and self._state.data.images.find(paths[0]) is not None
        if own or not self._state.editable or not all(map(_holds_only_pictures, paths)):
            return False
        self._add(paths, dropped=True)
        return True


def _holds_only_pictures(path: str) -> bool:
    """A folder with labels is a dataset, and is opened."""
    walked = (name for _, _, names in os.walk(path) for name in names)
    names = islice(walked, _FILES_LOOKED_AT) if os.path.isdir(path) else [path]
    return set(map(kind_of, names)) - {None} == {"image"}

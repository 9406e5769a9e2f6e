"""Fixes for problems of whole images and splits."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from boxview.analysis.checks import ProblemGroup, RepeatedPicture
from boxview.analysis.checks.pixels import copies_in
from boxview.model.arrays import NONE, Ints, unique
from boxview.model.dataset import Dataset
from boxview.model.errors import counted
from boxview.model.images import ImageFlag
from boxview.model.splits import split_order
from boxview.ui.features.problems.remedies import Remedy
from boxview.ui.shell.state import State
from boxview.ui.shell.text import shortened
from boxview.ui.shell.window import MainWindow


def image_remedies(window: MainWindow, split: Callable[[], None]) -> dict[str, list[Remedy]]:
    """Return the remedies by kind of problem. Split opens the dialog for that."""
    state = window.state

    def remove(group: ProblemGroup, positions: Ints) -> None:
        remove_images(window, group.findings.images[positions])

    def drop_copies(group: ProblemGroup, positions: Ints) -> None:
        spare = [image for each in _copies(state.data, group, positions) for image in each[1:]]
        remove_images(window, np.array(spare))

    def dropping(group: ProblemGroup, position: int) -> str:
        ((kept, spare),) = _copies(state.data, group, np.array([position]))
        return f"Remove {told_apart(state.data, spare, kept)}"

    pair = [
        Remedy("Compare…", partial(_compare, window), _repeats),
        Remedy(dropping, drop_copies, _repeats, "Remove the spare copies"),
    ]
    removal = [Remedy("Remove image", remove, partial(_removable, state), "Remove all")]
    splitting = Remedy("Split…", lambda *_: split())
    to_training = Remedy("Move to train", partial(_train_on, window), for_all="Move all to train")
    return {
        "duplicate-image": pair,
        "split-leak": pair,
        "missing-image": removal,
        "unreadable-image": removal,
        "no-split": [to_training, splitting],
        "no-validation": [splitting],
        "absent-class": [splitting],
    }


def remove_images(window: MainWindow, images: Ints) -> None:
    images, state = unique(images), window.state
    if not len(images):
        return
    what = counted(len(images), "image")
    if len(images) == 1:
        what = shortened(state.data.images.name(int(images[0])), 40)
    done = f"Removed {what} · Ctrl+Z undoes it · a save keeps it in .boxview/removed"
    state.edit_many(
        len(images),
        f"remove {what}",
        lambda editor: editor.remove_images(images),
        lambda _: window.status.say(done),
    )


def told_apart(data: Dataset, image: int, other: int) -> str:
    split = data.images.split_of(image)
    if split and split != data.images.split_of(other):
        return f"the {shortened(split, 12)} copy"
    return shortened(data.images.name(image), 20)


def _removable(state: State, group: ProblemGroup, positions: Ints) -> Ints:
    """Where most pictures are missing, it is their folder that has to be found."""
    table = state.data.images
    if 2 * np.count_nonzero(table.flagged(ImageFlag.MISSING) & table.alive) > table.count:
        return positions[:0]
    able: Ints = positions[group.findings.images[positions] != NONE]
    return able


def _repeats(group: ProblemGroup, positions: Ints) -> Ints:
    return positions[[isinstance(group[each], RepeatedPicture) for each in positions.tolist()]]


def _copies(data: Dataset, group: ProblemGroup, positions: Ints) -> list[list[int]]:
    """Return the images of each picture. The first stays: labelled, and not trained on."""
    table, copies = data.images, copies_in(map(group.__getitem__, positions.tolist()))

    def worth(image: int) -> tuple[object, ...]:
        split, boxes = table.split_of(image), len(data.boxes.rows_of(image))
        held_out = split_order(split.replace("trainval", "train"))
        return (
            bool(boxes or table.labelled[image]),
            bool(split),
            held_out,
            boxes,
            -table.rank[image],
        )

    return [sorted(images, key=worth, reverse=True) for images in copies]


def _compare(window: MainWindow, group: ProblemGroup, positions: Ints) -> None:
    from boxview.ui.features.images.dialogs import compare

    data = window.state.data
    ((kept, spare),) = _copies(data, group, positions[:1])
    choices = {
        image: f"Remove {told_apart(data, image, other)}"
        for image, other in ((spare, kept), (kept, spare))
    }
    compare(window, choices, lambda image: remove_images(window, np.array([image])))


def _train_on(window: MainWindow, group: ProblemGroup, positions: Ints) -> None:
    from boxview.document.images.adding import training_split

    images, split = group.findings.images[positions], training_split(window.state.data.images)
    text = f"move {counted(len(images), 'image')} to {split}"
    window.state.edit_many(len(images), text, lambda editor: editor.set_split(images, split))

"""Living with files that a script, git or another boxview changes while they are open."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from boxview.document.document import Document
from boxview.document.loading import load
from boxview.document.pending import Replay, image_keys, pending_edits, replay
from boxview.model.images import ImageFlag
from boxview.model.progress import Progress

_MOST_REREAD = 200  # past this, opening afresh on another thread is the kinder way


@dataclass(frozen=True)
class OutsideChanges:
    untouched: list[str]  # changed files that hold no edits of ours
    conflicting: list[str]


def changed_files(document: Document) -> list[str]:
    """Return the dataset's files that changed, appeared or vanished. Any thread may call this."""
    source = document.source
    bare = np.flatnonzero(document.data.images.flagged(ImageFlag.NO_LABEL_FILE))
    expected = (source.label_file(image) for image in bare.tolist())
    watched = dict.fromkeys([*list(source.files.stamps), *filter(None, expected)])
    return source.files.changed_on_disk(watched)


def sort_changes(document: Document, files: Collection[str]) -> OutsideChanges:
    edited = set(document.storage.unsaved_files())
    return OutsideChanges([f for f in files if f not in edited], [f for f in files if f in edited])


def reload_files(document: Document, files: Collection[str]) -> bool:
    """Take over the disk's version of label files, dropping any edits of ours in them.

    The history of all other images stays. If this returns False, some change reaches further
    than one image, and only reopen can take it in.
    """
    if len(files) > _MOST_REREAD:
        return False
    source, data, storage = document.source, document.data, document.storage
    images = range(len(data.images))
    owners = {file: image for image in images if (file := source.label_file(image)) in files}
    # Rows would name their classes by numbers that the unsaved edits have given away.
    if len(owners) < len(files) or storage.unsaved_classes():
        return False
    for file, image in owners.items():
        reread = None if image in data.images.locked else source.reread(image, storage.saved)
        if reread is None:
            return False
        boxes, problems = reread
        old = data.boxes.rows_of(image, dead_too=True)
        document.editor.history.forget(old)
        tables = {id(each.boxes): each.boxes for each in (source.dataset, storage.saved, data)}
        count = len(data.boxes)
        for table in tables.values():
            table.pad_like(data.boxes, count)
            table.retire(old)
            new = table.append(boxes)
        data.images.flags[image] &= ~np.uint8(ImageFlag.NO_LABEL_FILE)
        data.problems[:] = [p for p in data.problems if p.file != file] + problems
        document.editor.announce("reload", np.concatenate([old, new]))
    return True


def reopen(
    document: Document,
    progress: Progress | None = None,
    *,
    keep_mine: Collection[str] = (),
    keep_theirs: Collection[str] = (),
) -> tuple[Document, Replay]:
    """Read the dataset afresh and carry the unsaved edits over, as one undo step.

    In the keep_mine files, each image that we edited gets exactly our boxes; in the keep_theirs
    files our edits are dropped. Any thread may call this, while no edit is being made.
    """
    boxes, source = document.data.boxes, document.source
    files = {
        image: source.label_file(image) for image in document.storage.unsaved_images().tolist()
    }
    mine = [image for image, file in files.items() if file in keep_mine]
    theirs = [image for image, file in files.items() if file in keep_theirs]
    rows = document.storage.unsaved_rows()
    rows = rows[~np.isin(boxes.image[rows], theirs)]
    rows = np.union1d(rows, np.flatnonzero(boxes.alive & np.isin(boxes.image, mine)))
    # The files have not been saved by us, so nothing else keeps their reading from flipping.
    options = document.request.options.over(replace(source.reading.settled, encoding=None))
    fresh = load(document.request.path, options, progress, remembered=False)
    fresh.request, fresh.start_image = document.request, None
    overruled = image_keys(document, np.array(mine, dtype=np.int64))
    return fresh, replay(
        fresh, pending_edits(document, rows), "carry over unsaved edits", overruled
    )

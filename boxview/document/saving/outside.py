"""Living with files that a script, git or another boxview changes while they are open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.document.document import Document
from boxview.document.loading import load
from boxview.document.review import Review
from boxview.document.saving.pending import Pending, image_keys, key_folder
from boxview.document.saving.replay import Outcome, Replay
from boxview.files.paths import is_inside
from boxview.formats.placing.pictures import is_parked
from boxview.model.arrays import unique
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.delta import Delta
from boxview.model.errors import BoxviewError
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_MOST_REREAD = 50  # past this, opening afresh on another thread is the kinder way
_FILES_PER_REPORT = 2000


class _Reread(Struct, frozen=True):
    file: str
    boxes: BoxTable
    problems: list[Problem]


class OutsideChanges(Struct, frozen=True):
    files: list[str]  # that changed, appeared or vanished
    owners: dict[str, int]  # the image of each of them that belongs to just one
    shared: frozenset[str] = frozenset()  # those that hold the boxes of several images

    def only(self, files: list[str]) -> OutsideChanges:
        owners = {file: self.owners[file] for file in files if file in self.owners}
        return OutsideChanges(files, owners, self.shared.intersection(files))

    def conflicting(self, document: Document) -> list[str]:
        """Return the files that also hold unsaved edits of ours."""
        storage = document.storage
        images = storage.unsaved_images()
        owned = np.isin(list(self.owners.values()), images)
        edited = {file for file, hit in zip(self.owners, owned, strict=True) if hit}
        if len(self.owners) < len(self.files):
            edited.update(storage.unsaved_files())
        if storage.unsaved_classes():
            edited.update(document.source.class_files())
        return [file for file in self.files if file in edited]

    def can_overwrite(self, document: Document) -> bool:
        """Tell whether a save can put exactly our version of the conflicting files back."""
        files = self.conflicting(document)
        only_labels = len(self.owners) + len(self.shared) == len(self.files)
        # A change to the classes would have to reach their other files too.
        contained = files == self.files or not document.storage.unsaved_classes()
        return only_labels and contained and all(map(document.source.files.in_memory, files))


def look_for_changes(
    document: Document, progress: Progress | None = None, known: Collection[str] = ()
) -> OutsideChanges:
    """Compare the files with what was read; the known ones count as changed anyway.

    Any thread may call this, but the answer is void if a save ran meanwhile.
    """
    source, progress = document.source, progress or Progress()
    saved = document.storage.saved.images
    bare = np.flatnonzero(saved.alive & ~saved.labelled)
    expected = filter(None, map(source.label_file, bare.tolist()))
    watched = [file for file in source.files.stamps if not is_parked(file)]
    watched += [file for file in expected if file not in source.files.stamps]
    changed = set(known)
    for start in range(0, len(watched), _FILES_PER_REPORT):
        progress.report("Looking for changes on disk", start, len(watched))
        changed.update(source.files.changed_on_disk(watched[start : start + _FILES_PER_REPORT]))
    if not changed:
        return OutsideChanges([], {})
    images = saved.living().tolist()
    pairs = [(file, image) for image in images if (file := source.label_file(image)) in changed]
    shares = Counter(file for file, _ in pairs)
    listing = source.class_files()
    owners = {f: image for f, image in pairs if f and shares[f] == 1 and f not in listing}
    shared = frozenset(changed.intersection(shares).difference(owners))
    return OutsideChanges(sorted(changed), owners, shared)


def reload_files(document: Document, changes: OutsideChanges, files: Collection[str]) -> bool:
    """Take over the disk's version of some changed files, dropping any edits of ours in them.

    The history of all other images stays. If this returns False, some change reaches further
    than one image, and only reopen can take it in.
    """
    source, data, storage = document.source, document.data, document.storage
    # Rows would name their classes by numbers that mean something else by now.
    if len(changes.owners) < len(changes.files) or storage.unsaved_classes():
        return not files
    images = [changes.owners[file] for file in files]
    if len(files) > _MOST_REREAD or not data.images.alive[images].all() or source.placed:
        return False
    fresh: dict[int, _Reread] = {}
    for file in files:
        image, restore = changes.owners[file], source.files.checkpoint(file)
        reread = None if image in data.images.locked else source.reread(image, storage.saved)
        if reread is None:
            restore()  # our rows still belong to the old text
            break
        fresh[image] = _Reread(file, *reread)
    if fresh:
        _take_over(document, fresh)
    return len(fresh) == len(files)


def _take_over(document: Document, fresh: dict[int, _Reread]) -> None:
    """Give images the boxes that were read again, in each of the dataset's three versions."""
    source, data, storage = document.source, document.data, document.storage
    before = data.snapshot()
    # Other threads may be reading those two, so they are replaced and not changed.
    read = source.dataset.snapshot()
    saved = read if storage.saved is source.dataset else storage.saved.snapshot()
    for version in (read, data) if saved is read else (read, saved, data):
        version.boxes.pad_like(before.boxes)
        _swap_boxes(version, fresh)
    source.renew(read)
    storage.saved = saved
    rows = np.flatnonzero(np.isin(data.boxes.image, list(fresh)))
    delta = Delta.between(before, data, rows)
    document.editor.history.forget(rows, delta.boxes.after.label[delta.boxes.after.alive].tolist())
    document.editor.announce("reload", delta)


def _swap_boxes(data: Dataset, fresh: dict[int, _Reread]) -> None:
    data.boxes.retire(np.flatnonzero(np.isin(data.boxes.image, list(fresh))))
    data.images.own("labelled")
    data.images.labelled[list(fresh)] = True
    files = {each.file for each in fresh.values()}
    data.problems = [problem for problem in data.problems if problem.file not in files]
    for each in fresh.values():
        data.boxes.append(each.boxes)
        data.problems += each.problems


def reopen(
    document: Document,
    progress: Progress | None = None,
    *,
    keep_mine: Collection[str] = (),
    keep_theirs: Collection[str] = (),
) -> tuple[Document, Outcome]:
    """Read the dataset afresh and carry the unsaved edits over, as one undo step.

    In the keep_mine files, each image that we edited gets exactly our boxes; in the keep_theirs
    files our edits are dropped. Any thread may call this, while no edit is being made.
    """
    boxes, source, storage = document.data.boxes, document.source, document.storage
    files = {image: source.label_file(image) for image in storage.unsaved_images().tolist()}
    mine, theirs = (
        np.array([image for image, file in files.items() if file in chosen], dtype=np.int64)
        for chosen in (set(keep_mine), set(keep_theirs))
    )
    rows = storage.unsaved_rows()
    rows = rows[~np.isin(boxes.image[rows], theirs)]
    rows = unique(rows, np.flatnonzero(boxes.alive & np.isin(boxes.image, mine)))
    images = storage.unsaved_image_rows()
    pending = Pending.of(document, rows, images, whole=np.isin(boxes.image[rows], mine))
    if not set(keep_theirs).isdisjoint(source.class_files()):
        # New classes stay known by name, for the boxes in other files that need them.
        old, new = pending.delta.classes_before.entries, pending.delta.classes_after.entries
        unlisted = (replace(entry, alive=False) for entry in new[len(old) :])
        pending.delta = replace(pending.delta, classes_after=ClassTable((*old, *unlisted)))
    # The files have not been saved by us, so nothing else keeps their reading from flipping.
    options = document.request.options.over(replace(source.reading.settled, encoding=None))
    options = replace(options, format=options.format or _format_on_disk(document))
    fresh = load(document.request.path, options, progress, remembered=False)
    fresh.request, fresh.start_image = document.request, None
    replay = Replay(fresh, pending, image_keys(document, mine), progress)
    return fresh, replay.apply("carry over unsaved edits")


def open_unpacked(document: Document, folder: str, progress: Progress) -> tuple[Document, Outcome]:
    """Unpack an archive's dataset and open that, with its review marks and unsaved edits."""
    from boxview.files.archive import unpack, unpacked_copy  # zipfile is slow to import

    archive, options = document.request.path, document.request.options
    scratch = unpacked_copy(archive, progress)

    def moved(path: str) -> str:
        return folder + path.removeprefix(scratch) if is_inside(path, scratch) else path

    unpack(archive, folder, progress)
    # Paths into the scratch copy would send the edits there.
    paths: dict[str, Any] = {k: moved(v) for k, v in options.given().items() if isinstance(v, str)}
    fresh = load(folder, replace(options, **paths), progress, remembered=False)
    with suppress(BoxviewError):  # the window says why there are no marks
        old = Review(document.source.layout.root, document.data.images.copy())
        Review(fresh.source.layout.root, fresh.data.images).copy_from(old, moved)
    storage, images, home = document.storage, document.data.images, key_folder(fresh)
    pending = Pending.of(document, storage.unsaved_rows(), storage.unsaved_image_rows())
    pending.paths = {
        image: moved(images.paths[image]).removeprefix(home) for image in pending.paths
    }
    return fresh, Replay(fresh, pending, progress=progress).apply("carry over unsaved edits")


def _format_on_disk(document: Document) -> str | None:
    """Stay with the same labels, even if another format's have appeared beside them."""
    return document.format if document.source.layout.has_labels else None

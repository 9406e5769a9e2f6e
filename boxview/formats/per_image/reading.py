"""Reading label files in batches, and reporting those that cannot be used."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Generic, TypeVar

import numpy as np
from msgspec import Struct

from boxview.files.cache import Shelf
from boxview.files.paths import stem_of
from boxview.files.stamp import Stamp, read_stamped
from boxview.files.text import NeedsEncoding, NotText, Text
from boxview.files.tracked import TrackedFiles
from boxview.files.workers import run_tasks
from boxview.formats.image_table import (
    Headers,
    in_batches,
    read_headers,
    shelf_for,
)
from boxview.formats.per_image.layout import PairedLayout
from boxview.model import limits
from boxview.model.errors import cause
from boxview.model.images import ImageTable
from boxview.model.problem import Problem
from boxview.model.progress import Progress

Parsed = TypeVar("Parsed")
Decoder = Callable[[bytes, str | None], Text]
_Task = tuple[list[str], list[str | None]]  # images and their label files


class Batch(Struct, Generic[Parsed]):
    """What a helper process learns from some consecutive images."""

    headers: Headers
    stamps: dict[int, Stamp]
    unreadable: dict[int, str]  # label files, with the cause
    parsed: Parsed


def read_batch(
    decode: Decoder,
    parse: Callable[[list[bytes]], Parsed],
    encoding: str | None,
    task: _Task,
    opened: dict[str, os.stat_result] | None = None,
) -> Batch[Parsed]:
    """Parse gets UTF-8 for each image: nothing where the file is absent or unreadable."""
    images, labels = task
    texts, stamps, unreadable, foreign = [], {}, {}, []
    for index, path in enumerate(labels):
        utf8 = b""
        try:
            if path is not None:
                raw, stamps[index] = read_stamped(path, limits.LABEL_FILE_BYTES, opened)
                utf8 = decode(raw, encoding).utf8
        except NeedsEncoding as need:
            foreign.append(need.args[0])
        except (OSError, NotText) as error:
            unreadable[index] = cause(error)
        texts.append(utf8)
    if foreign:
        raise NeedsEncoding(b"\n".join(foreign[:200]))
    return Batch(read_headers(images, opened), stamps, unreadable, parse(texts))


def read_batches(
    layout: PairedLayout,
    decode: Decoder,
    parse: Callable[[list[bytes]], Parsed],
    encoding: str | None,
    files: TrackedFiles,
    progress: Progress,
) -> tuple[Headers, dict[int, str], list[Parsed]]:
    """Return all headers, the unreadable label files by image, and each batch's records."""
    tasks = list(zip(in_batches(layout.images), in_batches(layout.labels), strict=True))
    shelf = shelf_for(layout.images, layout.format, encoding, *layout.label_places[:1])
    read = partial(_kept_batch, shelf, partial(read_batch, decode, parse, encoding))
    start, headers, unreadable, parsed = 0, [], {}, []
    for (_, labels), batch in zip(tasks, run_tasks(read, list(enumerate(tasks))), strict=True):
        progress.report("Reading labels", start, len(layout.images))
        headers.append(batch.headers)
        parsed.append(batch.parsed)
        files.stamps.update({labels[i] or "": stamp for i, stamp in batch.stamps.items()})
        unreadable.update({start + index: why for index, why in batch.unreadable.items()})
        start += len(labels)
    return Headers.joined(headers), unreadable, parsed


def _kept_batch(
    shelf: Shelf | None, read: Callable[..., Batch[Parsed]], numbered: tuple[int, _Task]
) -> Batch[Parsed]:
    slot, task = numbered
    if shelf is None:
        return read(task)
    paths = [*task[0], *[label or "" for label in task[1]]]
    opened: dict[str, os.stat_result] = {}

    def lasting(batch: Batch[Parsed]) -> bool:
        return not batch.unreadable and not batch.headers.unreadable

    return shelf.fetch(slot, paths, partial(read, task, opened), lasting, opened=opened)


def bad_row(images: ImageTable, image: int, file: str | None, line: int, why: str) -> Problem:
    message = f"{why} Trainers skip the image or crash. boxview leaves it as it is: mend it there."
    return Problem("bad-row", "error", message, file, line, images.name(image), image_index=image)


def lock_bad_file(
    images: ImageTable, image: int, file: str | None, why: str, line: int | None = None
) -> Problem:
    """Report a label file that cannot be read, and keep edits from overwriting it."""
    images.locked[image] = (
        f"{file} cannot be read ({why}), so its image cannot be edited. "
        "Mend or remove the file, then open the dataset again."
    )
    message = (
        f"Cannot read the file: {why}. Trainers skip the image or crash. "
        "boxview leaves it as it is: mend it there."
    )
    return Problem("bad-file", "error", message, file, line, images.name(image), image_index=image)


def lock_shared_stems(layout: PairedLayout, images: ImageTable) -> list[Problem]:
    """Images that would share a label file, as a.jpg and a.png do, cannot both have boxes."""
    if layout.labelled.all():
        return []
    owners = {label[:-4]: image for image, label in enumerate(layout.labels) if label is not None}
    label_folder, problems = cache(layout.label_folder), []
    for image in np.flatnonzero(~layout.labelled).tolist():
        path = images.paths[image]
        folder, _, name = path.rpartition(os.sep)
        owner = owners.setdefault(label_folder(folder) + os.sep + stem_of(name), image)
        if owner != image:
            other = images.paths[owner]
            images.locked[image] = message = (
                f"{name} and {images.name(owner)} differ only in extension, so trainers give both "
                "the same label file. Rename one of them."
                if os.path.dirname(other) == folder
                else f"{path} and {other} would have the same label file. Rename one of them."
            )
            problems.append(
                Problem("duplicate-image", "warning", message, path, None, name, image_index=image)
            )
    return problems

"""Reading any codec's files into the model."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.files.cache import ResultCache
from boxview.files.stamp import Stamp, read_stamped
from boxview.files.text import NotText
from boxview.files.tracked import TrackedFiles
from boxview.files.workers import run_tasks
from boxview.formats.codec import Codec, Findings
from boxview.formats.columns import Columns
from boxview.formats.discovery.layout import Layout
from boxview.formats.image_table import Headers, cache_for, in_batches, read_headers
from boxview.formats.options import Options
from boxview.formats.sources.class_lists import ClassLists
from boxview.formats.sources.source import Source
from boxview.model import geometry, limits
from boxview.model.arrays import Ints
from boxview.model.attributes import AttributePool
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import cause
from boxview.model.images import ImageTable
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_Task = tuple[list[str], list[str | None]]  # images, and label files
_SAMPLED_BOXES = 5000


class Batch(Struct):
    """What a helper process learns from some consecutive files."""

    headers: Headers
    stamps: dict[int, Stamp]
    columns: Columns
    lasting: bool  # every file could be read, so the cache may keep it


def read_batch(
    codec: Codec[Any],
    encoding: str | None,
    task: _Task,
    opened: dict[str, os.stat_result] | None = None,
) -> Batch:
    images, labels = task
    limit = limits.LABEL_FILE_BYTES if codec.per_image else limits.LIST_FILE_BYTES
    texts, stamps, unreadable = [], {}, []
    for index, path in enumerate(labels):
        utf8 = b""
        try:
            if path is not None:
                raw, stamps[index] = read_stamped(path, limit, opened)
                utf8 = codec.carrier.decoded(raw, encoding).utf8
                if not utf8 and not codec.carrier.may_be_empty:
                    raise NotText("it is empty")
        except (OSError, NotText) as error:
            unreadable.append((index, None, cause(error)))
        texts.append(utf8)
    headers, columns = read_headers(images, opened), codec.decode_many(texts)
    columns.bad_files += unreadable
    return Batch(headers, stamps, columns, not unreadable and not headers.unreadable)


def read_batches(
    codec: Codec[Any],
    images: list[str],
    labels: Sequence[str | None],
    encoding: str | None,
    files: TrackedFiles,
    progress: Progress,
) -> tuple[Headers, Any]:
    """Return the headers of some images, if any, and what their own label files hold."""
    batches = in_batches(list(labels)) or [[]]
    tasks = list(zip(in_batches(images) or [[]] * len(batches), batches, strict=True))
    cached = cache_for(images or list(map(str, labels)), codec.name, encoding, labels[:1])
    read = partial(_kept_batch, cached, partial(read_batch, codec, encoding))
    start, headers, parts = 0, [], []
    for own, batch in zip(batches, run_tasks(read, list(enumerate(tasks))), strict=True):
        progress.report("Reading labels", start, len(labels))
        headers.append(batch.headers)
        parts.append(batch.columns)
        files.stamps.update({own[index] or "": stamp for index, stamp in batch.stamps.items()})
        start += len(own)
    return Headers.joined(headers), type(parts[0]).joined(parts)


def _kept_batch(
    cached: ResultCache | None, read: Callable[..., Batch], numbered: tuple[int, _Task]
) -> Batch:
    slot, task = numbered
    if cached is None:
        return read(task)
    paths = [*task[0], *[label or "" for label in task[1]]]
    opened: dict[str, os.stat_result] = {}
    return cached.fetch(
        slot, paths, partial(read, task, opened), lambda b: b.lasting, opened=opened
    )


class Entries(Struct):
    """Where the entries of some columns belong."""

    image: Ints  # of each entry; -1 for one that is not shown
    file: Callable[[int], str | None]  # by entry


def assemble(
    kind: Callable[..., Source],
    codec: Codec[Any],
    layout: Layout,
    options: Options,
    files: TrackedFiles,
    images: ImageTable,
    columns: Columns,
    entries: Entries,
    rest: Columns | None,
) -> Source:
    """Settle what columns mean, and make a kind of Source of them.

    Rest is what the splits that are not open hold, so that classes get the numbers of the whole.
    """
    lists = ClassLists(layout, options, files, codec.holds.by_name)
    names = [*columns.names, *(rest.names if rest else ())]
    listed = lists.listed(names)
    found = Findings(layout, options, images, columns, rest, listed, entries.image)
    reading = codec.settle(found)
    reading.settled = replace(reading.settled, encoding=options.encoding, exif=options.exif)
    faults = codec.to_pixels(columns, images.size[entries.image])
    classes = columns.class_table(listed, names if codec.holds.by_name else ())
    pool = AttributePool()
    boxes, problems = boxes_of(columns, faults, entries, images, classes, pool)
    problems = [*layout.problems, *lists.unreadable, *problems]
    data = Dataset(
        images, boxes, classes, pool, problems, skeletons=codec.skeletons(found, classes)
    )
    source = kind(codec, layout, data, reading, files, lists)
    source.stated |= {"name"} if columns.names else set()
    source.stated |= {"number"} if (columns.label >= 0).any() else set()
    return source


def boxes_of(
    columns: Columns,
    faults: dict[int, str],
    entries: Entries,
    images: ImageTable,
    classes: ClassTable,
    pool: AttributePool,
) -> tuple[BoxTable, list[Problem]]:
    """Return the boxes, and what could not be read. Images whose own file is bad are locked."""
    label = columns.class_ids(classes)
    for index in np.flatnonzero(label < 0).tolist():
        name = columns.names[-1 - columns.label[index]][:40]
        faults[index] = f"{name!r} is not the number or name of a class."
    label[list(faults)] = -1
    bad = [(int(columns.entry[i]), int(columns.record[i]) + 1, why) for i, why in faults.items()]

    def problem(kind: str, entry: int, line: int | None, message: str) -> Problem:
        image = int(entries.image[entry])
        name, shown = (images.name(image), image) if image >= 0 else (None, None)
        return Problem(kind, "error", message, entries.file(entry), line, name, image_index=shown)

    problems = []
    for entry, line, why in sorted(columns.bad_files, key=lambda fault: fault[0]):
        images.locked[int(entries.image[entry])] = (
            f"{entries.file(entry)} cannot be read ({why}), so its image cannot be edited. "
            "Mend or remove the file, then open the dataset again."
        )
        problems.append(problem("bad-file", entry, line, f"Cannot read the file: {why}. {_LEFT}"))
    for entry, line, why in sorted([*columns.bad_records, *bad], key=lambda f: (f[0], f[1] or 0)):
        problems.append(problem("bad-row", entry, line, f"{why} {_LEFT}"))
    return columns.boxes(entries.image[columns.entry], label, pool), problems


_LEFT = "Trainers skip the image or crash. boxview leaves it as it is: mend it there."


def doubts(source: Source) -> list[str]:
    """Notice labels that were read without a fault, and still cannot be what was meant."""
    boxes, notation = source.dataset.boxes, source.reading.notation
    if not len(boxes):
        empty = source.layout.has_labels and not source.dataset.problems
        return ["The label files hold no boxes."] if empty else []
    if notation is None or notation.normalized:
        return []
    step = len(boxes) // _SAMPLED_BOXES + 1
    edges, sizes = boxes.edges[::step], source.dataset.images.size[boxes.image[::step]]
    if edges.max() <= 2:
        return [
            "Every box lies in the first pixel of its image. The files probably hold fractions of "
            "the image's size, where pixels are expected."
        ]
    if notation.anchor == "origin" and (geometry.overshoot(edges, sizes) > 2).mean() > 0.15:
        written = notation.from_edges(edges)
        fitting = (geometry.overshoot(written, sizes) <= 2) & (geometry.extents(written) > 0).all(1)
        if fitting.mean() > 0.99:
            return [
                "Many boxes leave their image, and all would fit as x1 y1 x2 y2. The files "
                "probably hold corners, where x y width height is expected."
            ]
    return []
